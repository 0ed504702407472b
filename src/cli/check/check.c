#include "cli/check/checks.h"
#include "cli/cli.h"

typedef void host_check(struct findings *findings, const struct config *config);

struct timed_check {
    struct findings *findings;
    const struct config *config;
    host_check *check;
};

static int run_check(void *context, struct error *err)
{
    (void)err;
    const struct timed_check *timed = context;
    timed->check(timed->findings, timed->config);
    return 0;
}

static void check_in_time(struct findings *findings, const struct config *config, host_check *check,
                          const char *what)
{
    struct error err;
    if (task_run(run_check, &(struct timed_check){findings, config, check},
                 config->scheduler.timeout_s, &err) < 0) {
        finding(findings, SEVERITY_PROBLEM, "%s hangs: %s", what, err.message);
        remedy(findings, "mend its file server, or move it to a local disk");
    }
}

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
    check_in_time(&findings, config, check_state, "the state directory");
    check_in_time(&findings, config, check_destinations, "a destination or password file");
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
