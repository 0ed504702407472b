#include "cli/cli.h"
#include "pipeline/delivery.h"

static enum exit_status run(struct invocation *call)
{
    struct query_result result;
    struct warnings failures = {0};
    enum exit_status status = cli_query(
        call, (struct query_request){.needs_cluster = true, .always_asks = true}, &result);
    if (!deliver(&result, &failures) && status == EXIT_DONE)
        status = EXIT_FAILED;
    for (size_t i = 0; i < failures.count; i++)
        cli_complain("", failures.messages[i]);
    warnings_free(&failures);
    query_result_free(&result);
    return status;
}

const struct cli_command command_snapshot = {
    .name = "snapshot",
    .summary = "for cron: one query for the state, the history and all destinations",
    .description =
        "Asks the scheduler once. Stores the figures and adds them to the history, then\n"
        "writes each file and feeds each destination that [snapshot] names. One that\n"
        "fails does not stop the others. Prints nothing when all is well.\n\n"
        "With --replay, the configured files and destinations are left alone.\n",
    .run = run,
};
