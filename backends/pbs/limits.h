/* The limits that a queue or the whole server sets. */
#ifndef GLUEQ_BACKENDS_PBS_LIMITS_H
#define GLUEQ_BACKENDS_PBS_LIMITS_H

#include "model/cluster.h"

enum pbs_limit {
    /* Of one job. A queue's own replaces the server's. */
    PBS_MAX_WALLTIME,
    PBS_DEFAULT_WALLTIME,
    PBS_MAX_CPUTIME,
    PBS_DEFAULT_CPUTIME,
    PBS_MAX_JOB_CORES,
    PBS_MAX_JOB_MEMORY,
    /* Of all jobs together. Both the queue's and the server's hold. */
    PBS_MAX_RUNNING_JOBS,
    PBS_MAX_WAITING_JOBS,
    PBS_MAX_TOTAL_JOBS,
    PBS_MAX_RUNNING_CORES,
    PBS_LIMIT_COUNT,
};

struct pbs_limits {
    int64_t of[PBS_LIMIT_COUNT]; /* UNKNOWN if not set */
    struct limit *rules;         /* for the owner to free */
    size_t rule_count;
};

struct pbs_limits pbs_no_limits(void);
/* Takes one attribute, of any kind. Names in rules go to `arena`. False if it is malformed. */
bool pbs_read_limit(struct pbs_limits *limits, const char *attribute, const char *value,
                    struct arena *arena);
/* `server` is NULL if it did not answer: what the queue does not set is then unknown. */
void pbs_apply_limits(const struct pbs_limits *own, const struct pbs_limits *server,
                      struct cluster *cluster, uint32_t queue);
/* Adds the limits that all queues share. */
void pbs_share_limits(const struct pbs_limits *server, struct cluster *cluster);

#endif
