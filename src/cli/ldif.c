#include "format/ldif/ldif.h"
#include "cli/outputs.h"

int render_ldif(struct invocation *call, const struct reading *reading, struct buffer *out,
                struct error *err)
{
    (void)err;
    const struct snapshot *snapshot = reading->snapshot ? reading->snapshot : reading->fallback;
    if (snapshot)
        format_ldif(snapshot, call->config, out);
    return 0;
}

static enum exit_status run(struct invocation *call)
{
    struct config *config = call->config;
    const char *glue = cli_value(call, "glue");
    if (glue && setting_glue_versions(NULL, arena_strdup(&config->arena, glue), &config->ce.glue,
                                      &call->error) < 0) {
        error_add_context(&call->error, "--glue");
        return EXIT_USAGE;
    }
    return reading_print(call, (struct reading_request){0}, render_ldif);
}

const struct cli_command command_ldif = {
    .name = "ldif",
    .summary = "GLUE 1.3 and GLUE 2 for BDII and MDS",
    .usage = "[--glue 1|2|both]",
    .description = "Prints whole entries, as a BDII provider.\n",
    .options = (const struct cli_option[]){{"glue", "1|2|both", "the schemas; default both"}, {0}},
    .run = run,
};
