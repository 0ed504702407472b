#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void error_set(struct error *err, const char *format, ...)
{
    struct error worded; /* an argument may be the old message */
    va_list args;
    va_start(args, format);
    vsnprintf(worded.message, sizeof worded.message, format, args);
    va_end(args);
    worded.kind = ERROR_OTHER;
    *err = worded;
}

void error_add_context(struct error *err, const char *format, ...)
{
    char context[sizeof err->message / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    enum error_kind kind = err->kind;
    error_set(err, "%s: %s", context, err->message);
    err->kind = kind;
}

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    if (warnings->count == WARNINGS_MAX)
        return;

    struct error worded;
    va_list args;
    va_start(args, format);
    vsnprintf(worded.message, sizeof worded.message, format, args);
    va_end(args);

    for (size_t i = 0; i < warnings->count; i++)
        if (strcmp(warnings->messages[i], worded.message) == 0)
            return;
    warnings->messages[warnings->count++] = xstrdup(worded.message);
}

void warnings_free(struct warnings *warnings)
{
    while (warnings->count > 0)
        free(warnings->messages[--warnings->count]);
}
