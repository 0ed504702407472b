#include "format/json.h"
#include "cli/outputs.h"

int render_json(struct invocation *call, const struct reading *reading, struct buffer *out,
                struct error *err)
{
    (void)call, (void)err;
    if (reading->snapshot)
        json_add_document(out, json_of_snapshot(reading->snapshot), JSON_INDENT(2));
    return 0;
}

static enum exit_status run(struct invocation *call)
{
    return reading_print(call, (struct reading_request){0}, render_json);
}

const struct cli_command command_json = {
    .name = "json",
    .summary = "every figure, for scripts",
    .description =
        "Prints the figures of the cluster, each queue and each VO as one JSON document.\n"
        "An unknown figure is null, and an absent limit \"unlimited\". Times are seconds.\n",
    .run = run,
};
