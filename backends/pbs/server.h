/* What the commands said of one server, and the steps that put it into the model.
 * Strings that are called settings are lists as in values.h. */
#ifndef GLUEQ_BACKENDS_PBS_SERVER_H
#define GLUEQ_BACKENDS_PBS_SERVER_H

#include "backends/backend.h"
#include "backends/pbs/listing.h"
#include "backends/pbs/values.h"

/* A queue, or the server, whose settings the queues fall back on. */
struct pbs_queue {
    uint32_t index;        /* in the cluster's queues */
    const char *settings;  /* all of its attributes */
    const char *defaults;  /* settings: the resources of a job that asks for nothing */
    const char *partition; /* "" for the default scheduler's */
    int64_t priority;      /* may be below 0 */
    int64_t live_jobs;     /* by its own counters, or UNKNOWN */
    bool is_reservation;
    struct pbs_limit *limits;
    size_t limit_count;
};

/* A node; on OpenPBS, a vnode. It has the same index in the cluster. */
struct pbs_node {
    const char *available, *assigned; /* settings */
    const char *queue;                /* the only one that it serves, or "" */
    const char *partition, *properties, *reason, *platform;
    uint32_t host;       /* the first of its host's vnodes */
    uint32_t next;       /* the next of them, or NOT_FOUND */
    unsigned conditions; /* its states, as nodes.c knows them */
    int64_t cpus, used_cpus, jobs;
    int64_t used_gpus;                               /* on Torque */
    int64_t max_jobs, max_user_jobs, max_group_jobs; /* or UNLIMITED */
    bool exclusive, exclusive_host, is_reserved;
};

/* What a job of the cluster has beyond the model's members. It has the same index. */
struct pbs_job {
    /* Where it runs or, for a top job, will: exec_vnode. On Torque, exec_gpus. Or NULL. */
    const char *vnodes;
    uint32_t request;         /* number in `requests` */
    unsigned eligible_s : 31; /* the time that the server has counted for the sort formula */
    bool rerunable : 1;
};

/* The resources that jobs of one queue ask for, but for their wall time. */
struct pbs_request {
    const char *settings;
    uint32_t queue; /* in the cluster's */
    int64_t cores;
};

/* Set the first three members and zero the rest. */
struct pbs_server {
    const struct query *query;
    struct cluster *cluster;
    enum pbs_dialect dialect;

    struct pbs_queue *queues; /* the cluster's first queues, in that order */
    size_t queue_count, routing_count;
    struct pbs_queue own;        /* empty, unless `is_read` */
    bool is_read, own_failed;    /* neither, where a recording lacks the command */
    struct intern_table limited; /* the resources that some limit on all jobs counts */

    struct pbs_node *nodes;
    size_t node_count;
    struct intern_table node_names, host_names;
    uint32_t *hosts;        /* the first vnode of each */
    bool mapping_is_hidden; /* which nodes the queues have */
    /* The resources that some node has; has an amount of; and shows as assigned. */
    struct intern_table on_nodes, amounts_on_nodes, assigned_on_nodes;

    struct pbs_job *jobs;
    size_t job_count;
    struct pbs_request *requests;
    struct intern_table request_keys;
    int64_t counted_jobs; /* live records that the queues' own counters include */
    size_t listed_jobs;
    bool several_owners; /* so this account is not confined to its own jobs */
    bool shown_in_full;  /* so this account is a manager or an operator */

    const char **schedulers; /* the settings of each */
    size_t scheduler_count;
    struct pbs_reservation *reservations;
    size_t reservation_count;
    bool schedulers_failed, reservations_failed;

    struct buffer scratch;
    struct arena arena;
};

/* The commands use a listing that starts zeroed, and that the caller frees. */

/* queues.c */
struct command pbs_queues_command(struct pbs_server *server, struct pbs_listing *listing);
struct command pbs_server_command(struct pbs_server *server, struct pbs_listing *listing);
/* Gives the cluster's queues their times and destinations. */
void pbs_finish_queues(struct pbs_server *server);
/* The settings that a field of the record has kept, for as long as the server lasts. */
const char *pbs_keep_settings(struct pbs_server *server, const struct pbs_record *record,
                              unsigned field);
/* What a queue or node keeps of its partition attribute, which may be NULL. */
const char *pbs_partition(struct pbs_server *server, const char *attribute);
/* The queue's setting, or else the server's, or NULL. */
const char *pbs_inherited(const struct pbs_server *server, const struct pbs_queue *queue,
                          const char *prefix, const char *name);
/* The set of this queue alone. */
uint32_t pbs_queue_alone(const struct pbs_server *server, const struct pbs_queue *queue);
/* The set of the execution queues of that queue's scheduler whose priority is no higher. */
uint32_t pbs_queues_behind(const struct pbs_server *server, const struct pbs_queue *queue);
/* NULL for a queue that is not listed. */
const struct pbs_queue *pbs_queue_of(const struct pbs_server *server, const struct job *job);

/* limits.c */
int pbs_read_limits(struct pbs_server *server, struct pbs_queue *queue, const char *name,
                    struct error *err);
/* Adds the rows for limits and access lists. Call once the requests have their shapes. */
void pbs_add_limits(struct pbs_server *server);
/* Makes the slots of a queue set unknown, wherever there would be any. */
void pbs_add_unknown_limit(struct pbs_server *server, uint32_t queues, const char *source);

/* requests.c */
/* The number of a request, whose settings are in `scratch`. Fails if its cores cannot be read. */
int pbs_add_request(struct pbs_server *server, uint32_t queue, uint32_t *number, struct error *err);
/* Sets the default job of each queue and the shape of each job, and names the resources in use. */
void pbs_shape_requests(struct pbs_server *server);
/* RESOURCE_NONE for one that no job asks for, or that neither nodes nor limits count. */
enum resource pbs_resource(const struct pbs_server *server, const char *name);

/* jobs.c */
struct pbs_job_reader *pbs_job_reader_new(struct pbs_server *server) NEVER_NULL;
void pbs_job_reader_free(struct pbs_job_reader *reader);
/* Runs the command that lists jobs, side by side with another. */
int pbs_list_jobs(struct pbs_job_reader *reader, struct command *other, struct error *err);
/* Adds the array tasks that the list leaves out. Call after the server is read. */
int pbs_add_unlisted_tasks(struct pbs_job_reader *reader, struct error *err);

/* nodes.c */
/* A judged command: pbs_judge_nodes tells whether it gave an answer. */
struct command pbs_nodes_command(struct pbs_server *server, struct pbs_listing *listing);
int pbs_judge_nodes(const struct pbs_server *server, const struct command *command,
                    struct error *err);
/* Of the node at an index, for the model; but without its queues. */
struct node pbs_describe_node(const struct pbs_server *server, uint32_t index);

/* A job's or reservation's part of one node. */
struct pbs_share {
    uint32_t node;
    struct resources amounts;
};

/* Of an exec_vnode, for the caller to free: (a:ncpus=2:mem=1gb+b:ncpus=1)+(c:ncpus=3). */
struct pbs_share *pbs_shares_of(const struct pbs_server *server, const char *vnodes, size_t *count);
/* Adds a rule for each resource of the share, like `rule` in all else. */
void pbs_add_share_rules(struct pbs_server *server, const struct pbs_share *share,
                         struct node_rule rule);

/* placement.c */
/* Adds the nodes to the cluster. Call once the requests have their shapes. */
void pbs_add_nodes(struct pbs_server *server);
/* Sets each queue's CPUs. Call once the nodes have their rules. */
void pbs_sum_cpus(struct pbs_server *server);

/* reservations.c */
struct command pbs_reservations_command(struct pbs_server *server, struct pbs_listing *listing);
/* Adds the nodes' rules for reservations and top jobs. */
void pbs_add_reservations(struct pbs_server *server);

/* scheduler.c */
struct command pbs_schedulers_command(struct pbs_server *server, struct pbs_listing *listing);
/* Stops the queues that have no scheduler, and adds preemption and what comments reveal. */
void pbs_add_scheduling(struct pbs_server *server);

/* accounting.c */
past_jobs_reader pbs_read_past_jobs;

/* order.c */
/* Gives the jobs the priorities by which the scheduler sorts them within a queue. */
void pbs_order_jobs(struct pbs_server *server);

#endif
