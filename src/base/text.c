#include "base/text.h"

#include <ctype.h>
#include <endian.h>
#include <fnmatch.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/memory.h"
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

#define BLOCK_BYTES 64

/* A bit for each byte of the block that is `wanted`. */
static uint64_t matches_in_block(const char *block, char wanted)
{
    typedef char bytes __attribute__((vector_size(16)));
    uint64_t words[BLOCK_BYTES / 8], matches = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < BLOCK_BYTES; at += sizeof(bytes)) {
        bytes part;
        memcpy(&part, block + at, sizeof part);
        part = part == wanted;
        memcpy((char *)words + at, &part, sizeof part);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        /* Each byte keeps a bit of its own, and the product sums them in its top byte. */
        uint64_t bits = le64toh(words[i]) & UINT64_C(0x8040201008040201);
        matches |= bits * UINT64_C(0x0101010101010101) >> 56 << 8 * i;
    }
    return matches;
}

size_t text_find_fields(char *text, size_t length, char separator, char **fields, size_t limit)
{
    char short_text[BLOCK_BYTES] = {0};
    const char *bytes = length < BLOCK_BYTES ? memcpy(short_text, text, length) : text;
    size_t count = 0, last_block = length < BLOCK_BYTES ? 0 : length - BLOCK_BYTES;
    fields[count++] = text;
    for (size_t at = 0; at < length && count < limit; at += BLOCK_BYTES) {
        size_t overlap = at > last_block ? at - last_block : 0;
        uint64_t matches = matches_in_block(bytes + at - overlap, separator) >> overlap;
        for (; matches && count < limit; matches &= matches - 1)
            fields[count++] = text + at + __builtin_ctzll(matches) + 1;
    }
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
