#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/number.h"

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return text;
}

char *text_lower(char *text)
{
    for (char *letter = text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return text;
}

size_t text_split(char *text, char separator, char **fields, size_t limit)
{
    size_t count = 0;
    fields[count++] = text;
    while (count < limit && (text = strchr(text, separator)))
        fields[count++] = ++text;
    /* Afterwards, as strchr()'s wide read would stall on a NUL that was just written. */
    for (size_t i = 1; i < count; i++)
        fields[i][-1] = '\0';
    return count;
}

char *text_next_word(char **cursor, const char *separators)
{
    return strtok_r(*cursor, separators, cursor);
}

bool text_listed(const char *text, const char *const *list)
{
    for (; list && *list; list++)
        if (text_equal(text, *list))
            return true;
    return false;
}

bool text_matches(const char *text, const char *const *patterns)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

static int64_t edit_distance(const char *a, const char *b)
{
    size_t width = strlen(b);
    int64_t *row = xcalloc(width + 1, sizeof *row);
    for (size_t j = 0; j <= width; j++)
        row[j] = (int64_t)j;
    for (; *a; a++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            bool differs = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            int64_t best = min64(diagonal + differs, min64(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    int64_t distance = row[width];
    free(row);
    return distance;
}

const char *text_nearest(const char *text, const char *const *list)
{
    const char *nearest = NULL;
    for (int64_t least = INT64_MAX; list && *list; list++) {
        int64_t distance = edit_distance(text, *list);
        if (distance < least) {
            least = distance;
            nearest = *list;
        }
    }
    return nearest;
}

void percent_encode(struct buffer *out, const char *text, const char *keep)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if ((byte < 0x80 && isalnum(byte)) || strchr(keep, byte))
            buffer_add_char(out, *text);
        else
            buffer_printf(out, "%%%02X", byte);
    }
}

char *percent_decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        long byte = 0;
        if (in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]))
            byte = strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
        *out = (char)(byte ? byte : *in);
        in += byte ? 3 : 1;
    }
    *out = '\0';
    return text;
}
