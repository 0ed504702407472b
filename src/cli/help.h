#ifndef GLUEQ_CLI_HELP_H
#define GLUEQ_CLI_HELP_H

#include "cli/cli.h"

void help_for_program(struct buffer *out);
void help_for_command(struct buffer *out, const struct cli_command *command);

#endif
