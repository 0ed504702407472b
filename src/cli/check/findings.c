#include "cli/check/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "format/table.h"

#define LABEL_WIDTH 9

__attribute__((format(printf, 2, 0))) static void add_text(struct buffer *out, const char *format,
                                                           va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0)
        out_of_memory();
    utf8_add_printable(out, text);
    buffer_add_char(out, '\n');
    free(text);
}

void finding(struct findings *findings, enum severity severity, const char *format, ...)
{
    static const char *const labels[] = {"ok", "warning", "problem"};
    static const char *const colours[] = {COLOUR_GREEN, COLOUR_YELLOW, COLOUR_RED};
    findings->counts[severity]++;
    buffer_printf(findings->out, "%s%-*s%s", findings->colour ? colours[severity] : "", LABEL_WIDTH,
                  labels[severity], findings->colour ? COLOUR_RESET : "");
    va_list args;
    va_start(args, format);
    add_text(findings->out, format, args);
    va_end(args);
}

void remedy(struct findings *findings, const char *format, ...)
{
    buffer_printf(findings->out, "%*s-> ", LABEL_WIDTH, "");
    va_list args;
    va_start(args, format);
    add_text(findings->out, format, args);
    va_end(args);
}
