#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "base/utf8.h"

const char *cli_value(const struct invocation *call, const char *name)
{
    const struct cli_option *options = call->command->options;
    for (size_t i = 0; options && options[i].name; i++)
        if (text_equal(options[i].name, name))
            return call->option_values[i];
    return NULL;
}

void cli_complain(const char *prefix, const char *message)
{
    char *printable = utf8_printable(message);
    fprintf(stderr, "glueq: %s%s\n", prefix, printable);
    free(printable);
}

bool cli_use_colour(void)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && text_equal(terminal, "dumb"));
}
