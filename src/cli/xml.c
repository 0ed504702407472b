#include "format/xml.h"
#include "cli/outputs.h"

int render_xml(struct invocation *call, const struct reading *reading, struct buffer *out,
               struct error *err)
{
    (void)call;
    return reading->snapshot ? format_xml(reading->snapshot, out, err) : 0;
}

static enum exit_status run(struct invocation *call)
{
    return reading_print(call, (struct reading_request){0}, render_xml);
}

const struct cli_command command_xml = {
    .name = "xml",
    .summary = "XML for glueq's MonALISA module",
    .description =
        "Prints the figures as MonALISA's clusters, nodes and parameters: a node for each\n"
        "queue in the cluster Queues. Unknown and unlimited figures are left out.\n",
    .run = run,
};
