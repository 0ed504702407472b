/* What a scheduler said at one moment, in terms that are the same for all schedulers.
 * The cluster owns every string in it. Times are epoch seconds. Records refer to each other by
 * index, as the arrays move while they grow. */
#ifndef GLUEQ_MODEL_CLUSTER_H
#define GLUEQ_MODEL_CLUSTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/intern.h"
#include "model/policy.h"

#define JOB_RECORD_LIMIT 5000000
/* Bounds that keep every sum and product of them inside int64_t. */
#define ACCOUNT_DEPTH_LIMIT 32 /* accounts above one; owner_name() stops there */
#define CORES_LIMIT 10000000
#define TASKS_LIMIT INT32_MAX
#define TIME_LIMIT (INT64_C(1) << 40)

enum job_state {
    JOB_RUNNING,
    JOB_EXITING, /* ending, but still holds its CPUs */
    JOB_QUEUED,
    JOB_HELD,     /* by a person or a dependency */
    JOB_DEFERRED, /* until a time */
    JOB_SUSPENDED,
    JOB_TRANSITIONING, /* on its way to another queue or server; counts among the others */
    JOB_OTHER,
    JOB_FINISHED, /* not live; kept for its wait where the scheduler lists it */
    JOB_STATE_COUNT,
};

/* What holds a queued job back. A backend sets what the scheduler tells, and capacity/ the rest. */
enum blocked_by {
    BLOCKED_BY_NOTHING, /* it waits for its turn and for CPUs */
    BLOCKED_BY_LIMIT,   /* of its queue, array or owner, or a licence */
    BLOCKED_BY_REQUEST, /* no node that is up can give what it asks for */
};

/* One job, or several array tasks that are alike. */
struct job {
    const char *id;        /* as its owner would name it, without a server's name */
    int64_t submit_time;   /* or UNKNOWN, like the next three */
    int64_t eligible_time; /* when it could first start, or will: the end of a hold or deferral */
    int64_t start_time;    /* for a job that waits, the scheduler's own estimate */
    int64_t walltime_s;    /* requested; may be UNLIMITED */
    double priority;       /* higher starts first; NAN if the scheduler shows none */
    uint32_t tasks;        /* jobs that this record stands for */
    uint32_t cores;        /* of each task */
    uint32_t queues;       /* index in queue_sets: where it runs, or may run */
    uint32_t owner;        /* index in owners */
    uint32_t shape;        /* from cluster_shape(); 0 if it needs nothing but cores */
    uint16_t reason;       /* number in reasons: why it waits, in the scheduler's words */
    uint8_t state;         /* enum job_state */
    uint8_t blocked_by;    /* enum blocked_by */
};

/* What only people ask about a job. It is kept apart, so that other runs do not pay for it. */
struct job_detail {
    const char *name; /* where `id` is not what its owner types: 12_[4-10%3]. Or NULL */
    double age_points, fairshare_points, qos_points; /* parts of its priority, or NAN */
};

/* A group's or user's standing in fair share. Numbers are 0 to 1, or NAN. */
struct fair_share {
    const char *group; /* a VO, a Unix group or the scheduler's account */
    const char *user;  /* "" for the whole group */
    double share, use; /* what is due to it, and its part of the recent use */
    double factor;
};

/* Those who may submit, each as a job that asks for nothing would show them. Indices in owners. */
struct submitters {
    uint32_t *owners;
    size_t count;
};

struct vo {
    const char *name;
    struct job_size job_size; /* of its jobs, from the configuration */
    struct submitters members;
    unsigned known_holders; /* a bit for each enum holder of which `members` show every name */
};

/* Numbers start as UNKNOWN. A time limit that the scheduler shows to be absent is UNLIMITED. */
struct queue {
    const char *name;
    bool listed; /* in the scheduler's list of queues; the jobs of others count in the cluster only
                  */
    enum queue_status status;
    bool routes;                  /* has no nodes, and passes a job on... */
    const uint32_t *destinations; /* ...to the first of these queues that accepts it */
    size_t destination_count;
    bool only_routed;    /* accepts jobs from routing queues alone */
    bool ignores_memory; /* a job's memory must fit a node, and is not booked there */
    int64_t total_cpus, free_cpus;
    int64_t max_walltime_s, default_walltime_s, max_cputime_s, default_cputime_s;
    int64_t priority;
    /* What a job that asks for nothing gets: one core, until the backend says more. `pieces` is 1
     * where every job lies on one node. Its wall time is 0, unless the scheduler keeps reservations
     * clear by another than default_walltime_s. */
    struct shape default_job;
    bool spans_nodes; /* a job that names its cores is not bound to the pieces of the default job */
    bool keeps_default_walltime; /* a lower limit refuses that time, in place of shortening it */
    /* Each may be 0: */
    int64_t cpus_per_gpu, memory_per_gpu_mb; /* of a job that names GPUs, and not these */
    int64_t max_memory_per_cpu_mb;           /* a job that asks for more is given more CPUs */
    struct job_size job_size;                /* of its jobs, from the configuration */
};

struct queue_set {
    const uint32_t *members; /* indices in queues, ascending */
    size_t count;
};

#define NO_QUEUES 0 /* the index of the empty set */

enum node_state {
    NODE_BUSY, /* no CPU left */
    NODE_FREE, /* some CPUs in use and some not */
    NODE_IDLE, /* none in use */
    NODE_DOWN,
    NODE_OFFLINE, /* closed by an administrator, or being provisioned */
    NODE_OTHER,
    NODE_STATE_COUNT,
};

enum node_availability {
    NODE_OPEN,
    NODE_BLOCKED,  /* up, but starts no job for now: completing, overloaded */
    NODE_DRAINING, /* only its busy CPUs and GPUs count, and no job follows them */
    NODE_ABSENT,   /* nothing of it counts */
};

struct node {
    const char *name;
    const char *reason;   /* the administrator's, for its state; or "" */
    const char *platform; /* such as x86_64; or "" */
    uint32_t queues;      /* index in queue_sets: whose jobs may run here */
    uint32_t rules;       /* index of the first in node_rules, or 0: see cluster_add_node_rule() */
    enum node_state state;
    enum node_availability availability;
    bool exclusive;                        /* any job takes all of it */
    uint32_t cpus_per_core;                /* a job's CPUs are rounded up to a multiple of this */
    int64_t total_cpus;                    /* its part of TotalCPUs. May be UNKNOWN */
    int64_t system_cpus, system_memory_mb; /* of its size, what no job gets */
    /* Its hardware, and what neither jobs nor the system have booked of that. Cores, memory and
     * GPUs may be UNKNOWN. A reservation is a rule, and does not lower `free`. */
    struct resources size, free;
    /* Where no job can span them, as with HTCondor's slots: see cluster_divide_node(). */
    const struct node *parts;
    size_t part_count;
};

/* What the backend supplies. Without one of these, the figures that need it are unknown. */
enum known_facts {
    KNOWS_JOB_GPUS = 1,
    KNOWS_BLOCKED_JOBS = 2, /* by the scheduler's reasons, or by rows for all of its limits */
    /* The rows say what the scheduler keeps for waiting jobs. So a slot that is free goes to a new
     * job, whatever waits. */
    KNOWS_PLANS = 4,
    KNOWS_ORDER = 8,      /* queues' and jobs' priorities, then age: no model is needed */
    KNOWS_ALL_USERS = 16, /* only registered owners may submit */
};

struct cluster {
    int64_t now;
    const char *scheduler; /* the backend's name */
    const char *product;   /* in lower case: slurm, openpbs, torque... */
    const char *version;   /* NULL if unknown */
    unsigned knows;        /* enum known_facts */

    struct queue *queues;
    size_t queue_count;
    struct queue_set *queue_sets;
    size_t queue_set_count;
    struct node *nodes;
    size_t node_count;
    struct job *jobs;
    size_t job_count;
    struct owner *owners; /* the first is nobody */
    size_t owner_count;
    struct intern_table reasons; /* the first is "" */
    struct vo *vos;              /* the configured ones, in that order */
    size_t vo_count;
    struct submitters outsiders; /* of no VO */
    struct shape *shapes;        /* without cores and wall time, which are the job's own */
    size_t shape_count;
    struct named_resource resources[RESOURCE_COUNT];
    enum resource resource_count;

    struct limit *limits;
    size_t limit_count;
    struct owner_set *owner_sets;
    size_t owner_set_count;
    struct node_rule *node_rules; /* the first is none */
    size_t node_rule_count;
    struct policy_note *notes;
    size_t note_count;
    unsigned holders;            /* a bit for each enum holder that the policy uses */
    const char *default_account; /* of a job that names none, unless its owner is registered */
    struct intern_table accounts;
    uint32_t *parent_accounts; /* by number in accounts, or NOT_FOUND */

    struct job_detail *details; /* of the first jobs: see cluster_job_detail() */
    size_t detail_count;
    struct fair_share *fair_shares; /* the scheduler's own; grown by APPEND */
    size_t fair_share_count;
    /* The scheduler keeps room for jobs from a multiple of this on, and others must end before
     * that. 0 if it is not known to. */
    int64_t backfill_resolution_s;
    /* A job gets a multiple of this, or what is left if that covers its request. Or 0. */
    int64_t memory_step_mb;
    int64_t assumed_walltime_s; /* of jobs that have no limit; may be UNLIMITED */

    int64_t finished_jobs; /* UNKNOWN unless the scheduler listed them */
    int64_t array_parents; /* arrays that have live tasks */

    struct arena arena; /* for the strings above */
    struct intern_table queue_names, queue_set_keys, owner_keys, shape_keys, owner_set_keys,
        node_rule_keys, words;
    struct buffer owner_key; /* scratch, to save an allocation for each job */
};

struct cluster *cluster_new(int64_t now) NEVER_NULL;
void cluster_free(struct cluster *cluster);

/* These give the index of a record, and add it if it is new. */
uint32_t cluster_queue(struct cluster *cluster, const char *name);
/* Sorts `members` in place. Repeats count once. */
uint32_t cluster_queue_set(struct cluster *cluster, uint32_t *members, size_t count);
/* The set that holds just the named queue. */
uint32_t cluster_single_queue_set(struct cluster *cluster, const char *name);
uint32_t cluster_owner(struct cluster *cluster, const char *user, const char *group,
                       const char *vo_label);
/* The same with all that a backend may know of one. Strings that are NULL count as "". */
uint32_t cluster_add_owner(struct cluster *cluster, const struct owner *owner);
/* For job.shape. Its need of jobs, cores, nodes and wall time is ignored. */
uint32_t cluster_shape(struct cluster *cluster, const struct shape *shape);
/* RESOURCE_NONE once there is no room for another: the backend then leaves it unjudged. */
enum resource cluster_resource(struct cluster *cluster, const char *name, enum named_kind kind);
/* Long reasons are cut, and new ones become "" once there are thousands: memory stays bounded. */
uint16_t cluster_reason(struct cluster *cluster, const char *text);

/* The queue's index, or NOT_FOUND. */
uint32_t cluster_find_queue(const struct cluster *cluster, const char *name);
bool queue_set_holds(const struct queue_set *set, uint32_t queue);
/* Also takes ALL_QUEUES. */
bool cluster_set_holds(const struct cluster *cluster, uint32_t set, uint32_t queue);
/* The resource of that name and kind, or RESOURCE_NONE. */
enum resource cluster_find_resource(const struct cluster *cluster, const char *name,
                                    enum named_kind kind);

/* One queued task of one core, with nothing else known. */
struct job job_blank(void);
/* Copies the job and its id. Fails past the limits at the top of this file. */
int cluster_add_job(struct cluster *cluster, const struct job *job, struct error *err);
/* For a backend to fill in. The address holds until the next call. */
struct job_detail *cluster_edit_detail(struct cluster *cluster, size_t job) NEVER_NULL;
/* Of any job. Its name is never NULL. */
struct job_detail cluster_job_detail(const struct cluster *cluster, size_t job);
/* All that a task of the job needs. */
struct shape cluster_job_shape(const struct cluster *cluster, const struct job *job);
/* How long a job is taken to run in a queue, which may be NOT_FOUND: what it asks for, else the
 * queue's default, else its limit, else assumed_walltime_s. Above 0, and may be UNLIMITED. */
int64_t cluster_job_length(const struct cluster *cluster, uint32_t queue, int64_t walltime_s);

/* Open, in no queue, with the CPUs given, which may be UNKNOWN, and nothing else known. */
struct node node_of_cpus(const char *name, int64_t cpus, int64_t free_cpus);
/* Copies the node and its strings, and gives its index. No node may be added twice. */
uint32_t cluster_add_node(struct cluster *cluster, const struct node *node);
/* Jobs are then placed on these, with their own rules, and the node stays their sum for the
 * figures. Copies them, under the node's name. */
void cluster_divide_node(struct cluster *cluster, uint32_t node, const struct node *parts,
                         size_t count);
/* The node's parts of the Total and Free figures, of cores, memory or GPUs. May be UNKNOWN. */
int64_t node_total(const struct node *node, enum resource resource);
int64_t node_free(const struct cluster *cluster, const struct node *node, enum resource resource);
/* Sets each queue's total_cpus and free_cpus to the sums over its nodes, which have their rules. */
void cluster_sum_queue_cpus(struct cluster *cluster);

/* For loops over a node's rules: from `node->rules`, on to each rule's `next`, until NULL. */
static inline const struct node_rule *node_rule_at(const struct cluster *cluster, uint32_t index)
{
    return index ? &cluster->node_rules[index] : NULL;
}

static inline bool job_holds_cpus(const struct job *job)
{
    return job->state == JOB_RUNNING || job->state == JOB_EXITING;
}

/* The state of a node that is up and open. */
static inline enum node_state node_state_by_use(int64_t used_cpus, int64_t cpus)
{
    return used_cpus <= 0 ? NODE_IDLE : used_cpus < cpus ? NODE_FREE : NODE_BUSY;
}

/* A sum that is UNKNOWN if either part is. */
static inline int64_t sum_if_known(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : a + b;
}

#endif
