#include <stdlib.h>

#include "aggregate/settings.h"
#include "backends/collect.h"
#include "base/number.h"
#include "cli/cli.h"
#include "estimate/backtest/swf.h"
#include "format/training.h"
#include "history/time_args.h"

#define DEFAULT_SPAN_S (INT64_C(28) * DAY_S)
/* An accounting database takes far longer to answer than a scheduler. */
#define DEFAULT_TIMEOUT_S (INT64_C(30) * MINUTE_S)
/* A bare number below this is no epoch time that anyone would mean. */
#define LEAST_TIME 100000000

/* A time, or a duration before now. */
static int parse_since(const char *text, int64_t now, int64_t *since, struct error *err)
{
    int64_t span_s = DEFAULT_SPAN_S;
    bool is_time = text && time_arg_parse(text, since, err) == 0;
    if (text && (is_time ? *since < LEAST_TIME : !parse_duration(text, &span_s)))
        return fail(err,
                    "--since needs a date such as 2026-03-01, or a duration with its unit such as "
                    "28d, not '%s'",
                    text);
    if (!is_time)
        *since = max64(0, now - span_s);
    return *since < now ? 0 : fail(err, "--since: '%s' is not in the past", text);
}

/* Accounting that was begun or rotated lately tells nothing of the time before. */
static int64_t first_finished_job(const struct trace *trace)
{
    for (size_t i = 0; i < trace->job_count; i++)
        if (trace->jobs[i].end_time != UNLIMITED)
            return past_job_ready_time(&trace->jobs[i]);
    return UNKNOWN;
}

static enum exit_status ask_scheduler(struct invocation *call, struct runner *runner,
                                      struct trace *trace, struct training *training)
{
    int64_t now = runner_now(runner), since;
    if (parse_since(cli_value(call, "since"), now, &since, &call->error) < 0)
        return EXIT_USAGE;
    bool ambiguous;
    const struct backend *backend = collect_backend(runner, call->config, &ambiguous, &call->error);
    if (!backend)
        return ambiguous ? EXIT_USAGE : EXIT_FAILED;
    cli_show_progress("Reading the accounting");
    if (collect_trace(backend, runner, call->config, since, trace, &call->warnings, &call->error) <
        0)
        return EXIT_FAILED;
    int64_t first = first_finished_job(trace);
    if (first == UNKNOWN) {
        error_set(&call->error,
                  "the accounting shows this account no job that ended in the last %s",
                  format_duration(now - since).text);
        return EXIT_FAILED;
    }
    settings_apply_to_model(trace->cluster, call->config, &call->warnings);
    training->period = (struct period){min64(max64(since, first), now), now};
    training->ends_now = true;
    return EXIT_DONE;
}

static enum exit_status read_accounting(struct invocation *call, struct trace *trace,
                                        struct training *training)
{
    if (!call->timeout_is_given)
        call->config->scheduler.timeout_s =
            max64(call->config->scheduler.timeout_s, DEFAULT_TIMEOUT_S);
    struct runner *runner = collect_runner(call->config, false, &call->error);
    enum exit_status status = runner ? ask_scheduler(call, runner, trace, training) : EXIT_FAILED;
    runner_close(runner);
    return status;
}

static enum exit_status read_file(struct invocation *call, struct trace *trace,
                                  struct training *training)
{
    if (swf_read(trace, call->operands[0], SWF_GROUPS_ARE_VOS | SWF_REAL_NAMES, &call->error) < 0)
        return EXIT_FAILED;
    training->period = (struct period){past_job_ready_time(trace->jobs),
                                       past_job_ready_time(&trace->jobs[trace->job_count - 1]) + 1};
    return EXIT_DONE;
}

static enum exit_status learn(struct invocation *call, struct state_dir *state)
{
    /* Fails now, and not after the work, for an account that may not write. */
    if (state_lock(state, &call->error) < 0)
        return EXIT_FAILED;
    state_unlock(state);

    struct trace trace = {0};
    struct training training = {.progress = cli_show_replay};
    enum exit_status status =
        (call->operand_count ? read_file : read_accounting)(call, &trace, &training);
    if (status == EXIT_DONE &&
        train_on_trace(&training, &trace, state, &call->warnings, &call->error) < 0)
        status = EXIT_FAILED;
    cli_show_progress("");
    if (status == EXIT_DONE)
        format_training(&training, cli_use_colour(), &call->out);
    trace_free(&trace);
    return status;
}

static enum exit_status run(struct invocation *call)
{
    if (call->operand_count && cli_value(call, "since"))
        return usage_error(call, "--since is for the scheduler's accounting, not for a trace");
    if (!call->config->snapshot.state_dir)
        return usage_error(call, "there is nowhere to keep what is learned: give --state-dir, or "
                                 "set state_dir in [snapshot]");
    struct state_dir *state = state_open(call->config->snapshot.state_dir,
                                         call->config->scheduler.timeout_s, &call->error);
    enum exit_status status = state ? learn(call, state) : EXIT_FAILED;
    state_close(state);
    return status;
}

const struct cli_command command_learn = {
    .name = "learn",
    .summary = "teach the estimator of response times from past jobs",
    .usage = "[--since TIME]\n"
             "TRACE.swf[.gz]",
    .description =
        "Learns the site's waits from the scheduler's accounting, or from a log in the\n"
        "Standard Workload Format (- for standard input), and says how well the last week\n"
        "would have been predicted. Run it as the owner of the state directory.\n"
        "No job counts twice, and the state is written only once all has gone well.\n"
        "The scheduler gets 30 minutes to answer, unless --timeout is given.\n",
    .options =
        (const struct cli_option[]){
            {"since", "TIME", "a date, or a duration before now (default 28d)"},
            {0},
        },
    .max_operands = 1,
    .run = run,
};
