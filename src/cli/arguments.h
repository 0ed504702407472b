/* The command line and its help. Options go before or after the command. */
#ifndef GLUEQ_CLI_ARGUMENTS_H
#define GLUEQ_CLI_ARGUMENTS_H

#include "cli/cli.h"

enum common_option {
    OPTION_CONFIG,
    OPTION_BACKEND,
    OPTION_REPLAY,
    OPTION_TIMEOUT,
    OPTION_STATE_DIR,
    OPTION_NO_STATE,
    OPTION_HELP,
    OPTION_VERSION,
    COMMON_OPTION_COUNT,
};

struct arguments {
    const char *values[COMMON_OPTION_COUNT];
    bool command_named;
};

/* Sets the call's command, operands and option values. */
int arguments_parse(char **argv, struct arguments *arguments, struct invocation *call);
/* Reads the configuration and lays the common options over it. */
enum exit_status arguments_configure(const struct arguments *arguments, struct invocation *call);

void help_for_program(struct buffer *out);
void help_for_command(struct buffer *out, const struct cli_command *command);

#endif
