/* A scheduler's accounting, as `learn` reads it. The part "backend" names the scheduler. */
#include "aggregate/settings.h"
#include "backends/collect.h"
#include "base/clock.h"
#include "base/number.h"
#include "tests/fuzz/site.h"
#include "tests/fuzz/targets.h"

#define SPAN_S (INT64_C(28) * DAY_S)

/* A backtest follows each job to its end. */
static void end_live_jobs(struct trace *trace)
{
    for (struct past_job *past = trace->jobs; past != END_OF(trace->jobs, trace->job_count);
         past++) {
        int64_t last_seen = max64(past_job_ready_time(past), past->job.start_time);
        EXPECT(past->job.cores > 0 && past_job_ready_time(past) >= 0 &&
               past->end_time >= last_seen);
        if (past->end_time == UNLIMITED)
            past->end_time = last_seen;
    }
}

bool fuzz_accounting(const struct input *input)
{
    struct site site;
    struct trace trace = {0};
    struct error err = {0};
    const struct backend *backend = NULL;
    if (site_configure(&site, input))
        backend = site_find_backend(&site, input_part(input, "backend")->bytes);
    bool accepted = backend && collect_trace(backend, site.runner, site.config,
                                             max64(runner_now(site.runner) - SPAN_S, 0), &trace,
                                             &site.warnings, &err) == 0;
    EXPECT(!backend || accepted || err.message[0]);
    accepted &= trace.job_count > 0;
    if (accepted) {
        settings_apply_to_model(trace.cluster, site.config, &site.warnings);
        end_live_jobs(&trace);
        fuzz_backtests(input, &trace);
    }
    trace_free(&trace);
    site_free(&site);
    return accepted;
}
