/* A trace in the Standard Workload Format, and a backtest on it. */
#include <stdlib.h>

#include "base/number.h"
#include "estimate/backtest/backtest.h"
#include "tests/fuzz/targets.h"

#define LOOKS 32 /* a backtest's cost grows with the time that it spans */

static void backtest(const struct trace *trace, bool jobs)
{
    int64_t span_s = 0;
    for (size_t i = 0; i < trace->job_count; i++) {
        const struct trace_job *job = &trace->jobs[i];
        EXPECT(job->submit_time >= trace->jobs[0].submit_time);
        span_s =
            max64(span_s, job->submit_time - trace->jobs[0].submit_time + job->wait_s + job->run_s);
    }
    struct buffer out = {0};
    struct backtest_options options = {.interval_s = max64(BACKTEST_INTERVAL_S, span_s / LOOKS),
                                       .jobs = jobs};
    backtest_run(trace, &options, &out);
    buffer_free(&out);
}

bool fuzz_trace(const struct input *input)
{
    const struct input_part *file = input_part(input, "trace.swf");
    char *text = part_copy(file);
    struct trace trace = {0};
    struct error err;
    bool accepted = trace_parse(&trace, text, file->length, &err) == 0;
    for (size_t step = 0; accepted && step < 2; step++)
        if (input_takes_turn(input, step, 2))
            backtest(&trace, step == 1);
    trace_free(&trace);
    free(text);
    return accepted;
}
