/* How a VO's wait differs from that of its queue as a whole. */
#ifndef GLUEQ_ESTIMATE_VO_H
#define GLUEQ_ESTIMATE_VO_H

#include "estimate/knowledge.h"

struct vo_case {
    const struct tally *own; /* NULL if it has no job in the queue */
    const struct tally *all;
    const struct vo_knowledge *known; /* may be NULL */
    int64_t max_running_jobs;         /* UNKNOWN if it has no limit of its own */
    bool at_limit;    /* it has no free slot although the queue has, maybe for jobs elsewhere */
    bool clear_road;  /* it has free slots, and only VOs at their limits have queued jobs */
    double runtime_s; /* of the queue's jobs */
    float least;      /* the level that no estimate for the queue is below */
};

struct levels vo_adjust(struct levels queue, const struct vo_case *vo);

#endif
