#include "estimate/backtest/backtest.h"

#include <stdio.h>
#include <unistd.h>

#include "base/number.h"
#include "cli/cli.h"

#define INTERVAL_LIMIT_S 86400
#define INTERVAL_LEAST_S 10

static void show_progress(size_t submitted, size_t job_count)
{
    static int shown = -1;
    int percent = (int)(100 * submitted / job_count);
    if (percent != shown)
        fprintf(stderr, "\rReplaying %zu jobs: %d%%", job_count, percent);
    shown = percent;
}

static enum exit_status run_backtest(struct invocation *call)
{
    struct backtest_options options = {
        .interval_s = BACKTEST_INTERVAL_S,
        .stateless = cli_value(call, "stateless") != NULL,
        .jobs = cli_value(call, "jobs") != NULL,
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
    };
    const char *interval = cli_value(call, "interval");
    if (interval &&
        (!parse_duration(interval, &options.interval_s) || options.interval_s < INTERVAL_LEAST_S ||
         options.interval_s > INTERVAL_LIMIT_S))
        return usage_error(call, "--interval needs a time from 10s to 1d, not '%s'", interval);

    struct trace trace = {0};
    enum exit_status status = EXIT_FAILED;
    if (trace_read(&trace, call->operands[0], &call->error) == 0) {
        backtest_run(&trace, &options, &call->out);
        if (options.progress)
            fputs("\r\033[K", stderr);
        status = EXIT_DONE;
    }
    trace_free(&trace);
    return status;
}

const struct cli_command command_backtest = {
    .name = "backtest",
    .summary = "run the estimator of response times over a past trace",
    .usage = "TRACE.swf[.gz] [--stateless] [--jobs] [--interval TIME]",
    .description =
        "Replays a log of jobs in the Standard Workload Format (- for standard input)\n"
        "through the code that publishes response times. It starts from nothing, and\n"
        "uses neither the scheduler nor the state directory.\n"
        "Prints TIME, QUEUE, EstimatedResponseTime and WorstResponseTime, between tabs,\n"
        "whenever a queue's values change.\n",
    .options =
        (const struct cli_option[]){
            {"stateless", NULL, "learn nothing, as without a state directory"},
            {"jobs", NULL, "print JOB, typical and worst wait for each job's own shape"},
            {"interval", "TIME", "between two looks at the cluster (default 5m)"},
            {0},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = run_backtest,
};
