/* The pools and limits over time, for a plan to book: running jobs give back what they hold when
 * their time is up, and reservations take theirs. Within a pool, room is not tied to nodes. */
#ifndef GLUEQ_CAPACITY_SCHEDULE_H
#define GLUEQ_CAPACITY_SCHEDULE_H

#include "capacity/capacity.h"
#include "capacity/timeline.h"

/* Tasks of one job that start together. Each is followed at once by another, `rounds` in all. */
struct allocation {
    uint32_t job;   /* index in the cluster's jobs */
    uint32_t queue; /* index in its queues */
    uint32_t tasks, rounds;
    int64_t start, end; /* of all rounds; the end may be UNLIMITED */
    int64_t cores;      /* of the tasks together */
    bool backfills;     /* starts before a job ahead of it that waits for the same nodes */
};

struct pool_schedule {
    const struct pool *pool;
    struct timeline *of;   /* for each of the cluster's resources */
    uint32_t shown;        /* a bit for each resource that its nodes tell */
    struct resources most; /* that will be free in the end */
    struct resources busy; /* that no running job has been found for yet */
    int64_t reserved_from; /* when all its nodes are next reserved, or UNLIMITED */
    int64_t last_end;      /* of the running jobs that may be here */
    int64_t demand;        /* cores that its queues' jobs want: the least wanted are taken first */
    int64_t awaited_until; /* the latest start of a planned job that waits for it */
};

struct queue_schedule {
    struct pool_schedule **pools; /* that will have CPUs free */
    size_t pool_count;
    int64_t cpus;
    struct timeline *own_cpus; /* NULL unless the queue has fewer than its nodes */
};

struct schedule {
    struct capacity *capacity;
    struct pool_schedule *pools;
    struct queue_schedule *queues;
    struct limit_schedule {
        struct timeline *places; /* NULL until it is needed */
        int64_t held;            /* that no running job has been found for yet */
    } * limits;                  /* by index in the capacity's usages */
    size_t limit_count;
    int64_t now;
    int64_t margin_s; /* by which a hole must outlast a job */
    int64_t *step_budget;
};

/* `running` is in the order of its ends. */
void schedule_open(struct schedule *schedule, struct capacity *capacity,
                   const struct allocation *running, size_t running_count, int64_t *step_budget);
void schedule_close(struct schedule *schedule);

/* What is left over time of a limit on running jobs, or of a closing. */
struct timeline *schedule_limit(struct schedule *schedule, uint32_t usage);

#endif
