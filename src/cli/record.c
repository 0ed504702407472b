#include "backends/collect.h"
#include "cli/cli.h"

static enum exit_status record(struct invocation *call, struct runner *runner)
{
    const char *directory = call->operands[0];
    bool ambiguous;
    const struct backend *backend = collect_backend(runner, call->config, &ambiguous, &call->error);
    if (!backend)
        return ambiguous ? EXIT_USAGE : EXIT_FAILED;
    if (runner_record(runner, directory, &call->error) < 0)
        return EXIT_FAILED;
    warnings_add(
        &call->warnings,
        "%s can hold users' names and their jobs' environments: read it before you share it",
        directory);

    unsigned wants = cli_value(call, "details") ? WANT_USERS | WANT_DETAILS : 0;
    struct cluster *cluster = collect_cluster(backend, runner, call->config, wants | WANT_GROUPS,
                                              NULL, &call->warnings, &call->error);
    enum exit_status status = cluster ? EXIT_DONE : EXIT_FAILED;
    cluster_free(cluster);
    return status;
}

static enum exit_status run(struct invocation *call)
{
    struct runner *runner = collect_runner(call->config, false, &call->error);
    enum exit_status status = runner ? record(call, runner) : EXIT_FAILED;
    runner_close(runner);
    return status;
}

const struct cli_command command_record = {
    .name = "record",
    .summary = "save the scheduler's raw output, for --replay",
    .usage = "[--details] DIR",
    .description =
        "Asks the scheduler once, and saves each command's output and the look-ups of\n"
        "accounts in the new directory DIR, with mode 0700. glueq --replay DIR then gives\n"
        "the same figures on any machine. A failed query is recorded too, and exits 1.\n",
    .options =
        (const struct cli_option[]){{"details", NULL, "also what `pending` and `estimate` ask for"},
                                    {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
