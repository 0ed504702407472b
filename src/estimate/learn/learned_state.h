/* What was learned on a site, for any account to read. It says nothing of users, and names no job.
 */
#ifndef GLUEQ_ESTIMATE_LEARN_LEARNED_STATE_H
#define GLUEQ_ESTIMATE_LEARN_LEARNED_STATE_H

#include "estimate/learn/regression.h"

#define KNOWN_QUEUE_LIMIT 512
#define KNOWN_VO_LIMIT 512
#define PERIOD_LIMIT 32

/* Three ways to tell the typical wait. The one that has lately been best is published. */
enum method {
    METHOD_HEURISTIC,
    METHOD_DRAIN, /* first come, first served, at the pace at which jobs end */
    METHOD_REGRESSION,
    METHOD_COUNT,
};

/* A method must prove itself anew for each of these, as the heuristic sees them. */
enum load_class {
    LOAD_QUIET, /* under a minute */
    LOAD_BUSY,
    LOAD_BACKLOG, /* over an hour */
    LOAD_COUNT,
};

/* By how much, in log waits, each method has lately missed more than the heuristic. */
struct method_errors {
    struct average excess[LOAD_COUNT][METHOD_COUNT];
};

struct learned_queue {
    uint64_t key; /* of its name */
    struct moving_averages averages;
    float drain_offset; /* the log wait that the drain method is typically short by */
    struct queue_weights weights[TARGET_COUNT];
    struct method_errors method_errors[TARGET_COUNT];
};

struct learned_vo {
    uint64_t key;
    float shift;   /* the log wait by which its jobs typically outwait their queues' estimates */
    float samples; /* that it rests on */
};

/* Times of submission, in order. Starts zeroed. */
struct periods {
    struct period {
        int64_t from, until; /* the end is not part of it */
    } items[PERIOD_LIMIT + 1];
    size_t count;
};

/* At the limit, the two nearest periods become one. */
void periods_add(struct periods *periods, struct period period);
bool periods_hold(const struct periods *periods, int64_t time);

/* Starts zeroed. */
struct learned_state {
    int64_t time;           /* of the last run that taught it; 0 if none has */
    struct periods periods; /* whose jobs it has learned from */
    struct regression regressions[TARGET_COUNT];
    struct method_errors method_errors[TARGET_COUNT]; /* over all queues */
    struct recent_waits recent;                       /* of queues and VOs */
    int64_t end_time;             /* of the last run that saw that a job had ended */
    int64_t finished_time;        /* of the last run whose scheduler listed a finished job */
    struct learned_queue *queues; /* grown by APPEND, like the next */
    size_t queue_count;
    struct learned_vo *vos;
    size_t vo_count;
    struct average unseen; /* how far below a half of the jobs seen the median of all lies */
};

/* NULL if nothing is known. */
struct learned_queue *learned_queue_find(const struct learned_state *learned, uint64_t key);
struct learned_vo *learned_vo_find(const struct learned_state *learned, uint64_t key);
/* A zeroed record in place of NULL. */
const struct learned_queue *learned_queue_or_blank(const struct learned_state *learned,
                                                   uint64_t key);
/* At the limit, a new one replaces that of the fewest samples. */
struct learned_vo *learned_vo_add(struct learned_state *learned, uint64_t key) NEVER_NULL;
/* At the limit, the cluster's queues replace those that are gone. */
void learned_state_add_queues(struct learned_state *learned, const struct cluster *cluster);
void learned_state_free(struct learned_state *learned);

#endif
