#include "cli/check/checks.h"
#include "cli/cli.h"

static enum exit_status run(struct invocation *call)
{
    const struct config *config = call->config;
    struct findings findings = {.out = &call->out, .colour = cli_use_colour()};
    check_config_file(&findings, call->config_path);

    struct cluster *cluster = check_scheduler(&findings, config);
    struct snapshot *snapshot = NULL;
    if (cluster) {
        snapshot = query_compute(cluster, config, NULL, &call->warnings);
        check_queues(&findings, config, cluster);
        check_vos(&findings, cluster);
    }
    check_placeholders(&findings, config, snapshot);
    snapshot_free(snapshot);
    cluster_free(cluster);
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
        "the queues, VOs, state directory, files and BDII. Changes nothing. Exits 1 for a\n"
        "problem, and 0 for warnings alone. Run it as each account that runs glueq.\n",
    .run = run,
};
