#include "runner/command.h"

#define COLLECT_LIMIT 65536

int command_failure(const struct command *command, struct error *err)
{
    *err = command->problem;
    return -1;
}

int collect_lines(void *context, char *line, struct error *err)
{
    (void)err;
    struct buffer *text = context;
    if (text->length < COLLECT_LIMIT)
        buffer_printf(text, "%.*s\n", COLLECT_LIMIT, line);
    return 0;
}
