#include "cli/check/checks.h"
#include "cli/cli.h"

static enum exit_status run(struct invocation *call)
{
    const struct config *config = call->config;
    struct findings findings = {.out = &call->out, .colour = cli_use_colour()};
    check_config_file(&findings, call->config_path);

    struct query_result result = {.config = config, .warnings = &call->warnings};
    if ((result.cluster = check_scheduler(&findings, config))) {
        query_compute(&result);
        check_queues(&findings, config, result.cluster);
        check_vos(&findings, result.cluster);
        check_policy(&findings, result.capacity, result.snapshot);
    }
    check_placeholders(&findings, config, result.snapshot);
    query_result_free(&result);
    check_state(&findings, config);
    check_destinations(&findings, config);
    check_bdii(&findings);

    size_t problems = findings.counts[SEVERITY_PROBLEM];
    call->print_on_failure = true;
    if (problems > 0)
        error_set(&call->error, "found %zu problem%s", problems, problems == 1 ? "" : "s");
    return problems > 0 ? EXIT_FAILED : EXIT_DONE;
}

const struct cli_command command_check = {
    .name = "check",
    .summary = "say what is wrong with the set-up, and how to mend it",
    .description =
        "Asks the scheduler, also from an empty environment as under cron, and looks at\n"
        "the queues, VOs, policy, state directory, files and BDII. Changes nothing. Exits\n"
        "1 for a problem, 0 for warnings alone. Run it as each account that runs glueq.\n",
    .run = run,
};
