/* Runs the estimator over a trace as cron would have run it, from a cold start. */
#ifndef GLUEQ_ESTIMATE_BACKTEST_BACKTEST_H
#define GLUEQ_ESTIMATE_BACKTEST_BACKTEST_H

#include "estimate/backtest/trace_replay.h"
#include "estimate/estimator.h"

typedef void replay_progress(size_t submitted, size_t job_count);

struct backtest_options {
    int64_t interval_s; /* between runs, which fall on its multiples */
    bool stateless, finished;
    enum target target;        /* what is known of the job that is asked about */
    replay_progress *progress; /* after each run; may be NULL */
};

/* Adds lines of TIME QUEUE ERT WRT for the values that change; for any target but the queue, of
 * JOB ERT WRT. */
void backtest_run(const struct trace *trace, const struct backtest_options *options,
                  struct buffer *out);

/* What would have been published, or told to its owner, for a job that is about to come. */
struct wait_estimate backtest_ask(const struct estimator *estimator, const struct trace *trace,
                                  const struct past_job *past, enum target target);

#endif
