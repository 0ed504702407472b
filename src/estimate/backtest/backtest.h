/* Runs the estimator over a trace as cron would have run it, from a cold start. */
#ifndef GLUEQ_ESTIMATE_BACKTEST_BACKTEST_H
#define GLUEQ_ESTIMATE_BACKTEST_BACKTEST_H

#include "base/buffer.h"
#include "estimate/backtest/trace.h"

#define BACKTEST_INTERVAL_S 300

struct backtest_options {
    int64_t interval_s; /* between runs, which fall on its multiples */
    bool stateless;
    bool jobs; /* an estimate for each job's own shape, in place of the published ones */
    void (*progress)(size_t submitted, size_t job_count); /* after each run; may be NULL */
};

/* Adds lines of TIME QUEUE ERT WRT for the values that change, or of JOB ERT WRT. */
void backtest_run(const struct trace *trace, const struct backtest_options *options,
                  struct buffer *out);

#endif
