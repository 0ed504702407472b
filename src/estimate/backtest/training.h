/* Teaches the state directory's estimator from past jobs, as runs of `snapshot` would have. */
#ifndef GLUEQ_ESTIMATE_BACKTEST_TRAINING_H
#define GLUEQ_ESTIMATE_BACKTEST_TRAINING_H

#include "estimate/backtest/comparison.h"

struct training {
    /* Set by the caller: */
    struct period period; /* the jobs to learn from, by their ready times */
    bool ends_now; /* the replay stops with the period; else it follows each job to its end */
    replay_progress *progress;

    size_t new_jobs, known_jobs; /* in the period; the state had learned from the latter */
    /* Of the period's last week, by an estimator that knew only the days before each job. */
    struct scores scores;
};

/* The state is written once, at the end, and only if there are new jobs. */
int train_on_trace(struct training *training, const struct trace *trace, struct state_dir *state,
                   struct warnings *warnings, struct error *err);

#endif
