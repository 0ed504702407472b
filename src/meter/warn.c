#include "meter/warn.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"

#define PATIENCE_MS 200

static void mask_unprintable(char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t code_point;
        int size = utf8_decode(text + at, length - at, &code_point);
        if (size > 0 && utf8_is_printable(code_point))
            at += (size_t)size;
        else
            text[at++] = '?';
    }
}

void say(const char *format, ...)
{
    char line[2048] = METER_NAME ": ";
    size_t length = strlen(line);
    va_list args;
    va_start(args, format);
    vsnprintf(line + length, sizeof line - length, format, args);
    va_end(args);

    length = strlen(line);
    mask_unprintable(line, length);
    line[length++] = '\n';
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, PATIENCE_MS) > 0)
        write_all(STDERR_FILENO, line, length);
}

void warn_once(bool *warned, const struct error *err)
{
    if (!*warned)
        say_warning("%s", err->message);
    *warned = true;
}
