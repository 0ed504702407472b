#include "config/ini.h"

#include <ctype.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/text.h"

#define APOSTROPHE "\u2019" /* the closing single quote too */

/* What word processors and web pages put in place of plain blanks and line ends. */
static const struct {
    const char *typeset, *plain;
} lookalikes[] = {
    {"\r\n", "\n"}, {"\r", "\n"}, {"\ufeff", ""}, {"\u200b", ""}, {"\u00a0", " "}, {"\u202f", " "},
};

/* Notepad and PowerShell save UTF-16 with a byte order mark. Other text is added as it is. */
static void add_as_utf8(struct buffer *out, const char *bytes, size_t length)
{
    bool wide = length >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
    iconv_t converter = wide ? iconv_open("UTF-8", "UTF-16") : NULL;
    if (!wide || (intptr_t)converter == -1) {
        buffer_add(out, bytes, length);
        return;
    }
    size_t room = 2 * length;
    char *narrow = xcalloc(room, 1), *end = narrow, *next = (char *)bytes;
    iconv(converter, &next, &length, &end, &room);
    buffer_add(out, narrow, (size_t)(end - narrow));
    buffer_add(out, next, length); /* what did not convert is refused as a line */
    iconv_close(converter);
    free(narrow);
}

/* No replacement is longer than what it replaces. */
static void make_plain(char *text)
{
    char *out = text;
    while (*text) {
        size_t i = 0;
        while (i < COUNT_OF(lookalikes) && !text_starts_with(text, lookalikes[i].typeset))
            i++;
        if (i == COUNT_OF(lookalikes)) {
            *out++ = *text++;
            continue;
        }
        text += strlen(lookalikes[i].typeset);
        out = mempcpy(out, lookalikes[i].plain, strlen(lookalikes[i].plain));
    }
    *out = '\0';
}

size_t ini_quote_length(const char *text)
{
    static const char *const quotes[] = {"\"", "'", "\u201c", "\u201d", "\u2018", APOSTROPHE};
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (text_starts_with(text, quotes[i]))
            return strlen(quotes[i]);
    return 0;
}

static bool is_double_quote(const char *quote)
{
    return *quote == '"' || text_starts_with(quote, "\u201c") || text_starts_with(quote, "\u201d");
}

/* The next quote of the same kind, or NULL. An apostrophe before a letter is part of its word. */
static char *closing_quote(char *opening)
{
    for (char *next = opening + ini_quote_length(opening); *next; next++) {
        if (ini_quote_length(next) == 0 || is_double_quote(next) != is_double_quote(opening))
            continue;
        unsigned char after = (unsigned char)next[ini_quote_length(next)];
        if (!text_starts_with(next, APOSTROPHE) || !(isalpha(after) || after >= 0x80))
            return next;
    }
    return NULL;
}

/* Comments and quotes open only at the start of a word: a#b and it's are plain text. */
static int cut_comment(char *line, struct error *err)
{
    const char *after_quote = NULL;
    for (char *next = line; *next; next++) {
        bool after_blank = next == line || isspace((unsigned char)next[-1]);
        if ((*next == '#' || *next == ';') &&
            (after_blank || next == after_quote || strchr("]\"'", next[-1]))) {
            *next = '\0';
            break;
        }
        if (ini_quote_length(next) == 0 || !(after_blank || strchr("=:,[", next[-1])))
            continue;
        char *closing = closing_quote(next);
        if (!closing && !text_starts_with(next, APOSTROPHE))
            return fail(err, "a quote is not closed in '%s'", text_trim(line));
        if (closing) {
            next = closing + ini_quote_length(closing) - 1;
            after_quote = next + 1;
        }
    }
    return 0;
}

char *ini_unquote(char *text)
{
    text = text_trim(text);
    char *closing = ini_quote_length(text) > 0 ? closing_quote(text) : NULL;
    if (!closing || closing[ini_quote_length(closing)] != '\0')
        return text;
    *closing = '\0';
    return text + ini_quote_length(text);
}

bool ini_same_key(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_- \t");
        b += strspn(b, "_- \t");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

static int split_entry(char *line, struct ini_entry *entry, struct error *err)
{
    entry->is_header = *line == '[';
    if (entry->is_header) {
        if (!text_ends_with(line, "]"))
            return fail(err, "expected [SECTION], found '%s'", line);
        line[strlen(line) - 1] = '\0';
        line = text_trim(line + 1);
    }
    char *separator = line + strcspn(line, entry->is_header ? " \t:" : "=:");
    if (!entry->is_header && (!*separator || separator == line))
        return fail(err, "expected KEY = VALUE, found '%s'", line);
    entry->value = ini_unquote(*separator ? separator + 1 : separator);
    *separator = '\0';
    entry->key = ini_unquote(line);
    return 0;
}

/* After a comma: whether the next line opens a section or sets a key. An item of a list can look
 * much the same, as do /atlas/Role=pilot and an indented host:8884. */
static bool starts_entry(const char *line)
{
    const char *first = line + strspn(line, " \t"), *end = first;
    while (isalnum((unsigned char)*end) || (*end && strchr("_- \t", *end)) || ini_quote_length(end))
        end += ini_quote_length(end) ? ini_quote_length(end) : 1;
    return *first == '[' || *end == '=' || (*end == ':' && !isdigit((unsigned char)end[1])) ||
           (*end == ':' && first == line);
}

/* Joins a line that ends in a backslash to the next, and one that ends in a comma to a next
 * line that is no entry of its own. */
static int next_line(char **cursor, size_t *number, struct buffer *joined, struct error *err)
{
    buffer_truncate(joined, 0);
    for (bool goes_on = true; goes_on && *cursor;) {
        char *line = strsep(cursor, "\n");
        ++*number;
        if (cut_comment(line, err) < 0)
            return -1;
        if (joined->length > 0 && isblank((unsigned char)*line) &&
            !strchr(" \t,", joined->bytes[joined->length - 1]))
            buffer_add_char(joined, ' ');
        line = text_trim(line);
        bool escaped = text_ends_with(line, "\\");
        buffer_add(joined, line, strlen(line) - escaped);
        goes_on = escaped ||
                  (text_ends_with(buffer_text(joined), ",") && *cursor && !starts_entry(*cursor));
    }
    return 0;
}

static int parse_lines(char *text, size_t *number, ini_handler *handle, void *context,
                       struct error *err)
{
    struct buffer joined = {0};
    int result = 0;
    while (text && result == 0) {
        struct ini_entry entry = {.line = *number + 1, .indented = *text == ' ' || *text == '\t'};
        result = next_line(&text, number, &joined, err);
        if (result < 0 || joined.length == 0)
            continue;
        if (split_entry(joined.bytes, &entry, err) < 0 || handle(context, &entry, err) < 0) {
            *number = entry.line;
            result = -1;
        }
    }
    buffer_free(&joined);
    return result;
}

int ini_parse(const char *path, const char *bytes, size_t length, ini_handler *handle,
              void *context, struct error *err)
{
    struct buffer text = {0};
    add_as_utf8(&text, bytes, length);
    size_t number = 0;
    int result;
    if (strlen(text.bytes) < text.length) {
        number = 1;
        for (const char *next = text.bytes; *next; next++)
            number += *next == '\n';
        result = fail(err, "a NUL byte: save the file as UTF-8 text");
    } else {
        make_plain(text.bytes);
        result = parse_lines(text.bytes, &number, handle, context, err);
    }
    buffer_free(&text);
    return result < 0 ? fail_within(err, "%s:%zu", path, number) : 0;
}
