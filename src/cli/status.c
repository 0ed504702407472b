#include "format/status.h"
#include "cli/reading.h"

static int render_status(struct invocation *call, const struct reading *reading, struct buffer *out,
                         struct error *err)
{
    (void)err;
    struct status_style style = {cli_use_colour(), cli_value(call, "all-vos") != NULL};
    if (reading->snapshot)
        format_status(reading->snapshot, style, out);
    return 0;
}

static enum exit_status run(struct invocation *call)
{
    return reading_print(call, (struct reading_request){0}, render_status);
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
        "  SLOTS            one-core jobs that could start now\n"
        "  TYPICAL, WORST   the wait of a new job: median, and a bound that 95% meet\n"
        "  MAX WALL         the longest wall time that a job may ask for\n",
    .options = (const struct cli_option[]){{"all-vos", NULL, "show VOs without jobs too"}, {0}},
    .run = run,
};
