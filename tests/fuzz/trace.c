/* A trace in the Standard Workload Format, and a backtest on it. */
#include <stdlib.h>

#include "base/number.h"
#include "estimate/backtest/backtest.h"
#include "estimate/backtest/swf.h"
#include "tests/fuzz/targets.h"

#define LOOKS 32 /* a backtest's cost grows with the time that it spans */

static void backtest(const struct trace *trace, enum target target)
{
    int64_t first_time = past_job_ready_time(trace->jobs), span_s = 0;
    for (size_t i = 0; i < trace->job_count; i++) {
        EXPECT(past_job_ready_time(&trace->jobs[i]) >= first_time);
        span_s = max64(span_s, trace->jobs[i].end_time - first_time);
    }
    struct buffer out = {0};
    struct backtest_options options = {.interval_s = max64(REPLAY_INTERVAL_S, span_s / LOOKS),
                                       .finished = target >= TARGET_VO,
                                       .target = target};
    backtest_run(trace, &options, &out);
    buffer_free(&out);
}

void fuzz_backtests(const struct input *input, const struct trace *trace)
{
    for (enum target target = 0; target < TARGET_COUNT; target++)
        if (input_takes_turn(input, target, TARGET_COUNT))
            backtest(trace, target);
}

bool fuzz_trace(const struct input *input)
{
    const struct input_part *file = input_part(input, "trace.swf");
    char *text = part_copy(file);
    struct trace trace = {0};
    struct error err;
    bool accepted =
        swf_parse(&trace, text, file->length, SWF_GROUPS_ARE_VOS | SWF_REAL_NAMES, &err) == 0;
    if (accepted)
        fuzz_backtests(input, &trace);
    trace_free(&trace);
    free(text);
    return accepted;
}
