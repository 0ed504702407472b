#include "base/lines.h"

#include <string.h>

static int hand_over(struct line_splitter *lines, char *line, size_t length, struct error *err)
{
    if (length > 0 && line[length - 1] == '\r' && !lines->keeps_cr)
        length--;
    line[length] = '\0';
    lines->length = length;
    lines->number++;
    if (lines->handle(lines->context, line, err) < 0)
        return fail_within(err, "line %zu", lines->number);
    return 0;
}

static int keep(struct line_splitter *lines, const char *bytes, size_t length, struct error *err)
{
    if (lines->partial.length + length > RECORD_LIMIT)
        return fail(err, "line %zu is longer than the limit of %d MiB for one record",
                    lines->number + 1, RECORD_LIMIT_MIB);
    buffer_add(&lines->partial, bytes, length);
    return 0;
}

int lines_feed(struct line_splitter *lines, char *bytes, size_t length, struct error *err)
{
    char *end = bytes + length;
    for (char *nul = bytes; (nul = memchr(nul, '\0', (size_t)(end - nul)));)
        *nul = '?';

    for (char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes)));
         bytes = newline + 1) {
        size_t line_length = (size_t)(newline - bytes);
        if (lines->partial.length == 0) {
            if (hand_over(lines, bytes, line_length, err) < 0)
                return -1;
        } else if (keep(lines, bytes, line_length, err) < 0 || lines_flush(lines, err) < 0) {
            return -1;
        }
    }
    return keep(lines, bytes, (size_t)(end - bytes), err);
}

int lines_flush(struct line_splitter *lines, struct error *err)
{
    if (lines->partial.length == 0)
        return 0;
    int result = hand_over(lines, lines->partial.bytes, lines->partial.length, err);
    buffer_truncate(&lines->partial, 0);
    return result;
}

void lines_free(struct line_splitter *lines)
{
    buffer_free(&lines->partial);
}
