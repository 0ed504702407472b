#ifndef GLUEQ_CLI_COMMANDS_H
#define GLUEQ_CLI_COMMANDS_H

#include "cli/cli.h"

/* In the order of the help. The first is the default. */
extern const struct cli_command *const cli_commands[];
extern const size_t cli_command_count;

#endif
