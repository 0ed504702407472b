#include "estimate/backtest/backtest.h"

#include "base/number.h"
#include "cli/cli.h"
#include "estimate/backtest/swf.h"

#define INTERVAL_LIMIT_S 86400
#define INTERVAL_LEAST_S 10

static enum exit_status run_backtest(struct invocation *call)
{
    bool jobs = cli_value(call, "jobs"), vos = cli_value(call, "vos");
    bool owner = cli_value(call, "owner");
    if (vos && jobs)
        return usage_error(call, "--vos does not go with --jobs; for both, use --jobs --owner");
    if (owner && !jobs)
        return usage_error(call, "--owner needs --jobs");
    enum target unshaped = vos ? TARGET_VO : TARGET_QUEUE,
                shaped = owner ? TARGET_USER : TARGET_JOB;
    struct backtest_options options = {
        .interval_s = REPLAY_INTERVAL_S,
        .stateless = cli_value(call, "stateless") != NULL,
        .finished = cli_value(call, "finished") != NULL,
        .target = jobs ? shaped : unshaped,
        .progress = cli_show_replay,
    };
    const char *interval = cli_value(call, "interval");
    if (interval &&
        (!parse_duration(interval, &options.interval_s) || options.interval_s < INTERVAL_LEAST_S ||
         options.interval_s > INTERVAL_LIMIT_S))
        return usage_error(call, "--interval needs a time from 10s to 1d, not '%s'", interval);

    struct trace trace = {0};
    enum exit_status status = EXIT_FAILED;
    if (swf_read(&trace, call->operands[0], vos || owner ? SWF_GROUPS_ARE_VOS : 0, &call->error) ==
        0) {
        backtest_run(&trace, &options, &call->out);
        cli_show_progress("");
        status = EXIT_DONE;
    }
    trace_free(&trace);
    return status;
}

const struct cli_command command_backtest = {
    .name = "backtest",
    .summary = "run the estimator of response times over a past trace",
    .usage = "TRACE.swf[.gz] [--finished] [--stateless] [--vos | --jobs [--owner]]",
    .description =
        "Replays a log of jobs in the Standard Workload Format (- for standard input)\n"
        "through the code that publishes response times. It starts from nothing, and\n"
        "uses neither the scheduler nor the state directory.\n"
        "Prints TIME, QUEUE, EstimatedResponseTime and WorstResponseTime, between tabs,\n"
        "whenever a queue's values change.\n",
    .options =
        (const struct cli_option[]){
            {"stateless", NULL, "learn nothing, as without a state directory"},
            {"finished", NULL, "jobs that have just ended are listed too, as by Slurm"},
            {"vos", NULL, "print JOB, typical and worst wait, by its queue and group"},
            {"jobs", NULL, "the same, by its queue, cores and walltime"},
            {"owner", NULL, "with --jobs: by its user and group too"},
            {"interval", "TIME", "between two looks at the cluster (default 5m)"},
            {0},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = run_backtest,
};
