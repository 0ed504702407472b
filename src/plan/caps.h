/* Run limits over time: those of the scheduler, queues, VOs, groups, users and arrays. */
#ifndef GLUEQ_PLAN_CAPS_H
#define GLUEQ_PLAN_CAPS_H

#include "plan/supply.h"

#define CAPS_PER_JOB 10

struct cap {
    struct timeline *places;
    int64_t units; /* that one task takes */
    int64_t most;  /* units in all */
};

struct job_caps {
    struct cap of[CAPS_PER_JOB];
    size_t count;
};

struct caps {
    const struct cluster *cluster;
    const struct config *config;
    const struct supply *supply;
    struct intern_table keys;
    struct timeline **timelines; /* by number in keys */
    size_t timeline_count;
    struct intern_table throttled; /* arrays */
    int64_t *throttles;
};

/* `running` is in the order of its ends. */
void caps_open(struct caps *caps, const struct cluster *cluster, const struct config *config,
               const struct supply *supply, const struct allocation *running, size_t running_count);
void caps_close(struct caps *caps);

/* The limits that bind a job in a queue. Its name may be "". */
struct job_caps caps_of_job(struct caps *caps, uint32_t queue, const struct owner *owner,
                            const char *name, int64_t cores);

#endif
