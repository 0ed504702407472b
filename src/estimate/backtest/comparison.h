/* Scores glueq's response times against real waits, beside the formulas of other providers. */
#ifndef GLUEQ_ESTIMATE_BACKTEST_COMPARISON_H
#define GLUEQ_ESTIMATE_BACKTEST_COMPARISON_H

#include "estimate/backtest/backtest.h"

enum rival {
    RIVAL_GLUEQ,       /* as published for a queue */
    RIVAL_GLUEQ_OWNER, /* as `estimate --user` tells it */
    RIVAL_CREAM,       /* dynsched-generic 2.5 */
    RIVAL_CREAM_2012,
    RIVAL_GIP,
    RIVAL_ARC,
    RIVAL_COUNT,
};

/* Means over the jobs. Those that came to a queue between two runs share one weight. */
struct score {
    double log_error;    /* of the typical wait */
    double within_two;   /* the share of jobs for which that is under a factor of 2 */
    double within_worst; /* and the share that met the worst wait */
};

struct scores {
    size_t jobs;
    struct score of[RIVAL_COUNT];
};

struct comparison *comparison_new(const struct trace_replay *replay) NEVER_NULL;
/* Call after each step of the replay. */
void comparison_look(struct comparison *comparison);
/* Then scores the jobs that came before the next step, and have started. */
void comparison_score(struct comparison *comparison, const struct estimator *estimator,
                      int64_t next_time);
/* Frees it. */
struct scores comparison_end(struct comparison *comparison);

#endif
