#include <unistd.h>

#include "cli/cli.h"
#include "ldif/ldif.h"
#include "ldif/plugin.h"
#include "pipeline/plugin_site.h"

#define USUAL_SCHEDULER_CONF "/etc/lrms/scheduler.conf"

static int choose_glue(struct invocation *call, enum glue_versions *versions)
{
    const char *glue = cli_value(call, "glue");
    if (glue && setting_glue_versions(NULL, arena_strdup(&call->config->arena, glue), versions,
                                      &call->error) < 0)
        return fail_within(&call->error, "--glue");
    return 0;
}

/* Whole entries or, with static ones, their updates. */
static enum exit_status print_entries(struct invocation *call, const struct static_entries *statics)
{
    if (statics && statics->count == 0)
        return usage_error(call, "the static LDIF holds no GlueCE and no GLUE2ComputingShare for "
                                 "the chosen versions of GLUE");
    struct query_result result;
    enum exit_status status = cli_query(call, (struct query_request){0}, &result);
    const struct snapshot *snapshot = status == EXIT_USAGE ? NULL : query_published(&result);
    call->print_on_failure = true;
    if (snapshot && statics)
        format_plugin(snapshot, call->config, statics, &call->out, &call->warnings);
    else if (snapshot)
        format_ldif(snapshot, call->config, &call->out, stdout);
    query_result_free(&result);
    return status;
}

static enum exit_status run_plugin(struct invocation *call)
{
    const struct ce_config *ce = &call->config->ce;
    struct plugin_choice choice = {.scheduler_conf = cli_value(call, "scheduler-conf"),
                                   .files = call->operands,
                                   .file_count = call->operand_count};
    if (choose_glue(call, &choice.glue) < 0)
        return EXIT_USAGE;
    if (!choice.scheduler_conf && choice.file_count == 0 && !ce->scheduler_conf &&
        !ce->static_ldif && access(USUAL_SCHEDULER_CONF, F_OK) == 0)
        choice.scheduler_conf = USUAL_SCHEDULER_CONF;

    struct plugin_site site = {0};
    enum exit_status status =
        cli_status(plugin_site_read(&site, call->config, choice, &call->warnings, &call->error));
    if (status == EXIT_DONE)
        status = print_entries(call, &site.statics);
    plugin_site_free(&site);
    return status;
}

static enum exit_status run(struct invocation *call)
{
    if (cli_value(call, "plugin"))
        return run_plugin(call);
    if (call->operand_count > 0 || cli_value(call, "scheduler-conf"))
        return usage_error(call, "static files and --scheduler-conf go with --plugin");
    if (choose_glue(call, &call->config->ce.glue) < 0)
        return EXIT_USAGE;
    return print_entries(call, NULL);
}

static const struct cli_option options[] = {
    {"glue", "1|2|both", "the versions of GLUE; default both"},
    {"plugin", NULL, "print only what changes, for the entries of static LDIF"},
    {"scheduler-conf", "FILE", "static files and vomap of lcg-info-dynamic-scheduler"},
    {0},
};

const struct cli_command command_ldif = {
    .name = "ldif",
    .summary = "GLUE 1.3 and GLUE 2 for BDII and MDS",
    .usage = "[--glue 1|2|both]\n"
             "--plugin [--glue 1|2|both] [--scheduler-conf FILE] [STATIC.ldif...]",
    .description =
        "Prints whole entries, as a BDII provider, or with --plugin the figures for the\n"
        "entries of a site's static LDIF. If the scheduler fails and there is a state\n"
        "directory, it prints the last good figures, and later the queues as closed.\n",
    .options = options,
    .max_operands = SIZE_MAX,
    .run = run,
};
