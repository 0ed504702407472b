#include "meter/jsonline.h"

#include <math.h>
#include <stdlib.h>

#include "base/utf8.h"

static void add_key(struct buffer *out, const char *key)
{
    if (out->length > 0 && out->bytes[out->length - 1] != '{' && out->bytes[out->length - 1] != '[')
        buffer_add_char(out, ',');
    if (key)
        buffer_printf(out, "\"%s\":", key);
}

void jsonline_open(struct buffer *out, const char *key, char bracket)
{
    add_key(out, key);
    buffer_add_char(out, bracket);
}

void jsonline_text(struct buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    char *printable = utf8_printable(text);
    add_key(out, key);
    buffer_add_char(out, '"');
    for (const char *next = printable; *next; next++) {
        if (*next == '"' || *next == '\\')
            buffer_add_char(out, '\\');
        buffer_add_char(out, *next);
    }
    buffer_add_char(out, '"');
    free(printable);
}

void jsonline_number(struct buffer *out, const char *key, double number, int decimals)
{
    if (!isfinite(number))
        return;
    add_key(out, key);
    buffer_printf(out, "%.*f", decimals, number);
    for (; decimals > 0 && out->bytes[out->length - 1] == '0'; decimals--)
        buffer_truncate(out, out->length - 1);
    if (out->bytes[out->length - 1] == '.')
        buffer_truncate(out, out->length - 1);
}

void jsonline_flag(struct buffer *out, const char *key, bool flag)
{
    add_key(out, key);
    buffer_add_text(out, flag ? "true" : "false");
}
