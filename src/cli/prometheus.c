#include "format/prometheus.h"
#include "cli/outputs.h"

int render_prometheus(struct invocation *call, const struct reading *reading, struct buffer *out,
                      struct error *err)
{
    (void)call, (void)err;
    format_prometheus(reading->snapshot, out);
    return 0;
}

static enum exit_status run(struct invocation *call)
{
    return reading_print(call, (struct reading_request){0}, render_prometheus);
}

const struct cli_command command_prometheus = {
    .name = "prometheus",
    .summary = "metrics for node_exporter's textfile collector",
    .description = "Prints every known figure as a gauge. When the scheduler does not answer, it\n"
                   "prints only glueq_up 0, and exits 1.\n",
    .run = run,
};
