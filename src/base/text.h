/* Strings. Functions that take a `char *` work in place. */
#ifndef GLUEQ_BASE_TEXT_H
#define GLUEQ_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/buffer.h"

/* A constant's value as a string. */
#define TEXT_OF(constant) SPELLED(constant)
#define SPELLED(value) #value

static inline bool text_equal(const char *a, const char *b)
{
    return *a == *b && strcmp(a, b) == 0; /* parsers try name after name, and most differ at once */
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return !*prefix || (*text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0);
}

bool text_ends_with(const char *text, const char *suffix);

/* Drops white space at both ends. */
char *text_trim(char *text);
/* Of ASCII letters. */
char *text_lower(char *text);
/* Cuts at `separator` into at most `limit` fields; the last keeps the rest. Returns their count. */
size_t text_split(char *text, char separator, char **fields, size_t limit);
/* Where those fields start, with the text left as it is. Faster for many short fields. */
size_t text_find_fields(char *text, size_t length, char separator, char **fields, size_t limit);
/* The next word between any of `separators`, or NULL. Empty words are skipped. */
char *text_next_word(char **cursor, const char *separators);

/* Whether a list that ends in NULL holds the text. A NULL list is empty. */
bool text_listed(const char *text, const char *const *list);
/* Whether any of a list of shell patterns matches the text. */
bool text_matches(const char *text, const char *const *patterns);
/* The entry of such a list that is the fewest edits away, ignoring case. NULL if it is empty. */
const char *text_nearest(const char *text, const char *const *list);

/* Writes each byte but ASCII letters, digits and those in `keep` as %XX. */
void percent_encode(struct buffer *out, const char *text, const char *keep);
/* Undoes that. A malformed escape, or %00, stays as it is. */
char *percent_decode(char *text);

#endif
