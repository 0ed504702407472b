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
#include "model/value.h"

#define JOB_RECORD_LIMIT 5000000
/* Bounds that keep every sum and product of them inside int64_t. */
#define CORES_LIMIT 10000000
#define TASKS_LIMIT INT32_MAX
#define TIME_LIMIT (INT64_C(1) << 40)

#define ALL_QUEUES NOT_FOUND /* in place of a queue: the limits that they share */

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

/* What stops a queued job, where the scheduler tells. */
enum blocked_by {
    BLOCKED_BY_NOTHING, /* it waits for its turn and for CPUs */
    BLOCKED_BY_LIMIT,   /* a run limit of its array, owner or group */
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
    uint32_t reason;       /* number in reasons: why it waits, in the scheduler's words */
    uint8_t state;         /* enum job_state */
    uint8_t blocked_by;    /* enum blocked_by */
};

/* What only people ask about a job. It is kept apart, so that other runs do not pay for it. */
struct job_detail {
    const char *name; /* where `id` is not what its owner types: 12_[4-10%3]. Or NULL */
    double age_points, fairshare_points; /* parts of its priority, or NAN */
};

/* A group's or user's standing in fair share. Numbers are 0 to 1, or NAN. */
struct fair_share {
    const char *group; /* a VO, a Unix group or the scheduler's account */
    const char *user;  /* "" for the whole group */
    double share, use; /* what is due to it, and its part of the recent use */
    double factor;
};

/* Whose job it is. A string is "" where the scheduler does not tell. */
struct owner {
    const char *user;
    const char *group;    /* Unix group; a number, or "", until accounts are looked up */
    const char *gid;      /* that number, once the look-up has replaced it; else NULL */
    const char *vo_label; /* a VO's name or FQAN that the job itself carries */
    uint32_t vo;          /* index in vos, or NOT_FOUND */
};

struct vo {
    const char *name;
};

/* A cap on the running jobs of one Unix group or user in a queue. */
struct run_limit {
    enum {
        LIMIT_GROUP,
        LIMIT_USER
    } kind;
    const char *name; /* NULL: for each one that has no limit of its own */
    int64_t max_running_jobs;
};

/* Numbers start as UNKNOWN. A limit that the scheduler shows to be absent is UNLIMITED. */
struct queue {
    const char *name;
    bool listed; /* in the scheduler's list of queues; the jobs of others count in the cluster only
                  */
    enum queue_status status;
    bool routes;           /* has no nodes, and passes jobs on */
    uint32_t destinations; /* index in queue_sets: where it routes to */
    int64_t total_cpus, free_cpus;
    int64_t max_walltime_s, default_walltime_s, max_cputime_s, default_cputime_s;
    int64_t max_running_jobs, max_waiting_jobs, max_total_jobs;
    int64_t max_running_cores; /* of all its jobs together */
    int64_t max_job_cores, max_job_memory_mb;
    int64_t priority;
    struct run_limit *run_limits; /* grown by APPEND */
    size_t run_limit_count;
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

/* One node, or several of the same size and state. No node is in two groups. */
struct node_group {
    uint32_t nodes;
    uint32_t queues; /* index in queue_sets: whose jobs may run here */
    enum node_state state;
    int64_t memory_mb; /* of each node, or UNKNOWN */
    /* Sums over the group: */
    int64_t capacity_cpus; /* whatever the state */
    int64_t total_cpus;    /* up; a draining node counts its busy ones. May be UNKNOWN */
    int64_t free_cpus;     /* that a new job could use. May be UNKNOWN */
};

struct cluster {
    int64_t now;
    const char *scheduler; /* the backend's name */
    const char *product;   /* in lower case: slurm, openpbs, torque... */
    const char *version;   /* NULL if unknown */

    struct queue *queues;
    size_t queue_count;
    /* Limits on the jobs of all queues together: only the max_running_ and max_total_ members and
     * run_limits count. NULL if there are none. */
    const struct queue *shared_limits;
    struct queue_set *queue_sets;
    size_t queue_set_count;
    struct node_group *node_groups;
    size_t node_group_count;
    struct job *jobs;
    size_t job_count;
    struct owner *owners; /* the first is nobody */
    size_t owner_count;
    struct intern_table reasons; /* the first is "" */
    struct vo *vos;              /* the configured ones, in that order */
    size_t vo_count;
    struct job_detail *details; /* of the first jobs: see cluster_job_detail() */
    size_t detail_count;
    struct fair_share *fair_shares; /* the scheduler's own; grown by APPEND */
    size_t fair_share_count;
    /* The scheduler keeps room for jobs from a multiple of this on, and others must end before
     * that. 0 if it is not known to. */
    int64_t backfill_resolution_s;

    int64_t finished_jobs; /* UNKNOWN unless the scheduler listed them */
    int64_t array_parents; /* arrays that have live tasks */

    struct arena arena; /* for the strings above */
    struct intern_table queue_names, queue_set_keys, owner_keys;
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
/* Long reasons are cut, and new ones become "" once there are thousands: memory stays bounded. */
uint32_t cluster_reason(struct cluster *cluster, const char *text);

/* The queue's index, or NOT_FOUND. */
uint32_t cluster_find_queue(const struct cluster *cluster, const char *name);
bool queue_set_holds(const struct queue_set *set, uint32_t queue);
/* The queue's cap on the running jobs of a group or user (LIMIT_GROUP, LIMIT_USER), or UNLIMITED.
 */
int64_t queue_run_limit(const struct queue *queue, int kind, const char *name);

/* One queued task of one core, with nothing else known. */
struct job job_blank(void);
/* Copies the job and its id. Fails past the limits at the top of this file. */
int cluster_add_job(struct cluster *cluster, const struct job *job, struct error *err);
/* For a backend to fill in. The address holds until the next call. */
struct job_detail *cluster_edit_detail(struct cluster *cluster, size_t job) NEVER_NULL;
/* Of any job. Its name is never NULL. */
struct job_detail cluster_job_detail(const struct cluster *cluster, size_t job);
void cluster_add_nodes(struct cluster *cluster, const struct node_group *group);
/* Sets each queue's total_cpus and free_cpus to the sums over its node groups. */
void cluster_sum_queue_cpus(struct cluster *cluster);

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
