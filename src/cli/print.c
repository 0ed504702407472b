/* The commands that only print the figures. */
#include "cli/cli.h"
#include "format/monalisa.h"
#include "format/status.h"
#include "pipeline/delivery.h"

static enum exit_status run_status(struct invocation *call)
{
    struct status_style style = {cli_use_colour(), cli_value(call, "all-vos") != NULL};
    struct query_result result;
    enum exit_status status = cli_query(call, (struct query_request){0}, &result);
    if (result.snapshot)
        format_status(result.snapshot, style, &call->out);
    query_result_free(&result);
    return status;
}

const struct cli_command command_status = {
    .name = "status",
    .summary = "the cluster and its queues at a glance (the default)",
    .usage = "[--all-vos]",
    .description =
        "Prints a summary of the cluster, a row for each queue, and beneath it a row for\n"
        "each VO that has jobs there. A dash stands for an unknown figure.\n\n"
        "  RUN, WAIT        jobs that hold CPUs; all other live jobs\n"
        "  CPUS, FREE       CPUs that are up; those that a new job could use\n"
        "  SLOTS            default jobs that could start now; what stops them is below\n"
        "  TYPICAL, WORST   the wait of a new job: median, and a bound that 95% meet\n"
        "  MAX WALL         the longest wall time that a job may ask for\n"
        "  GPUS, FREE GPUS  as for CPUs, where there are any\n",
    .options = (const struct cli_option[]){{"all-vos", NULL, "show VOs without jobs too"}, {0}},
    .run = run_status,
};

static enum exit_status run_statuscmd(struct invocation *call)
{
    static const char *const clusters[] = {MONALISA_QUEUES, MONALISA_VOS, MONALISA_CLUSTER, NULL};
    const char *name = cli_value(call, "cluster");
    int index = name ? setting_choice(name, clusters, &call->error) : 0;
    if (index < 0) {
        error_add_context(&call->error, "--cluster");
        return EXIT_USAGE;
    }
    struct query_result result;
    enum exit_status status = cli_query(call, (struct query_request){0}, &result);
    call->print_on_failure = status != EXIT_USAGE;
    format_statuscmd(monalisa_news_of(&result), clusters[index], &call->out);
    query_result_free(&result);
    return status;
}

const struct cli_command command_statuscmd = {
    .name = "statuscmd",
    .summary = "text for MonALISA's stock module monStatusCmd",
    .usage = "[--cluster NAME]",
    .description =
        "Prints a line of names and values for each queue, then DONE. Unknown and\n"
        "unlimited figures are left out. In an outage it prints only Up 0, and exits 1.\n",
    .options =
        (const struct cli_option[]){
            {"cluster", "NAME", "Queues (the default), QueueVOs or Scheduler"}, {0}},
    .run = run_statuscmd,
};

const struct cli_command command_json = {
    .name = "json",
    .summary = "every figure, for scripts",
    .description =
        "Prints the figures of the cluster, each queue and each VO as one JSON document.\n"
        "An unknown figure is null, and an absent limit \"unlimited\". Times are seconds.\n",
    .run = cli_print,
};

const struct cli_command command_xml = {
    .name = "xml",
    .summary = "XML for glueq's MonALISA module",
    .description =
        "Prints the figures as MonALISA's clusters, nodes and parameters: a node for each\n"
        "queue in the cluster Queues. Unknown and unlimited figures are left out.\n",
    .run = cli_print,
};

const struct cli_command command_prometheus = {
    .name = "prometheus",
    .summary = "metrics for node_exporter's textfile collector",
    .description = "Prints every known figure as a gauge. When the scheduler does not answer, it\n"
                   "prints only glueq_up 0 and the query's time and duration, and exits 1.\n",
    .run = cli_print,
};
