/* The cluster's CPUs over time. Nodes that serve the same queues form a part, and each queue draws
 * on the parts that serve it. A job may take cores from several. */
#ifndef GLUEQ_PLAN_SUPPLY_H
#define GLUEQ_PLAN_SUPPLY_H

#include "capacity/timeline.h"
#include "plan/plan.h"

struct part {
    struct timeline cores;
    int64_t cpus;          /* that will be free in the end */
    int64_t busy_cpus;     /* that no running job has been found for yet */
    int64_t last_end;      /* of the running jobs that may be here */
    int64_t demand;        /* cores that its queues' jobs want: the least wanted are taken first */
    int64_t awaited_until; /* the latest start of a planned job that waits for it */
    int64_t offer;         /* scratch, for a search */
    bool leaving;          /* its nodes take no new job */
};

struct reach {
    struct part **parts;
    size_t part_count;
    int64_t cpus;          /* that jobs can be planned on */
    int64_t capacity_cpus; /* with the nodes that are down */
    bool unknown;          /* the scheduler does not tell which of its CPUs are free */
    struct search_cache cache;
};

struct supply {
    struct part *parts;
    size_t part_count;
    struct reach *reaches; /* one for each of the cluster's queues */
    size_t reach_count;
    int64_t now;
    int64_t margin_s; /* by which a hole must outlast a job */
    int64_t *step_budget;
};

/* `running` is in the order of its ends. */
void supply_open(struct supply *supply, const struct cluster *cluster,
                 const struct allocation *running, size_t running_count, int64_t *step_budget);
void supply_close(struct supply *supply);

#endif
