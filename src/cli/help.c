#include "cli/help.h"

#include <stdlib.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/commands.h"

static void add_options(struct buffer *out, const char *title, const struct cli_option *options)
{
    buffer_printf(out, "\n%s:\n", title);
    for (const struct cli_option *option = options; option->name; option++) {
        const char *letter = option == &common_options[OPTION_CONFIG] ? "-c, "
                             : option == &common_options[OPTION_HELP] ? "-h, "
                                                                      : "";
        char *form =
            xasprintf("%s--%s %s", letter, option->name, option->value ? option->value : "");
        buffer_printf(out, "  %-21s %s\n", form, option->help);
        free(form);
    }
}

void help_for_program(struct buffer *out)
{
    buffer_add_text(out, "Usage: glueq [OPTION...] [COMMAND]\n\n"
                         "Asks PBS, Slurm, LSF, Grid Engine or HTCondor how its queues are doing,\n"
                         "and publishes the answer in GLUE terms.\n\nCommands:\n");
    for (size_t i = 0; i < cli_command_count; i++)
        buffer_printf(out, "  %-11s %s\n", cli_commands[i]->name, cli_commands[i]->summary);
    add_options(out, "Options, before or after the command", common_options);
    buffer_add_text(out,
                    "\nExit status: 0 done, 1 the scheduler, a file or a destination failed,\n"
                    "2 wrong usage or configuration. See also glueq COMMAND --help, glueq(1).\n");
}

void help_for_command(struct buffer *out, const struct cli_command *command)
{
    const char *form = command->usage ? command->usage : "", *lead = "Usage:";
    do {
        int length = (int)strcspn(form, "\n");
        buffer_printf(out, "%6s glueq %s%s%.*s\n", lead, command->name, length ? " " : "", length,
                      form);
        form += length + (form[length] == '\n');
        lead = "";
    } while (*form);
    buffer_printf(out, "\n%s", command->description);
    if (command->options)
        add_options(out, "Options", command->options);
    add_options(out, "Options of every command", common_options);
}
