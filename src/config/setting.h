/* A section of the configuration is a struct and a table of its keys. */
#ifndef GLUEQ_CONFIG_SETTING_H
#define GLUEQ_CONFIG_SETTING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* Reads `text`, which it may change, into the member at `field`. Strings go into the arena.
 * An error says what was expected; the caller adds file, line and key. */
typedef int setting_parser(struct arena *arena, char *text, void *field, struct error *err);

struct setting {
    const char *key;
    setting_parser *parse;
    size_t offset;
};

/* The key has the member's name, or another. */
#define SETTING(type, member, parse) SETTING_AS(#member, type, member, parse)
#define SETTING_AS(key, type, member, parse)                                                       \
    {                                                                                              \
        key, parse, offsetof(struct type, member)                                                  \
    }

struct section {
    const char *name;
    const struct setting *settings; /* ends in {0} */
    const void *defaults;           /* the struct as it is without a file */
    size_t size;
};

setting_parser setting_text;     /* const char *, not empty */
setting_parser setting_list;     /* const char **, ending in NULL; commas or blanks separate */
setting_parser setting_flag;     /* bool: yes, no, true, false, on, off, 1, 0 */
setting_parser setting_count;    /* int64_t */
setting_parser setting_limit;    /* int64_t: a count, or UNLIMITED */
setting_parser setting_real;     /* double, not negative */
setting_parser setting_duration; /* int64_t seconds, or UNLIMITED */
setting_parser setting_interval; /* int64_t seconds, finite and above 0 */
setting_parser setting_memory;   /* int64_t MB: a bare number of them, or a size such as 4G */

/* Sets *value to UNLIMITED if the text is a word for that. */
bool setting_is_unlimited(const char *text, int64_t *value);
/* The index of `text` in a list that ends in NULL, ignoring case. -1 names the choices. */
int setting_choice(const char *text, const char *const *choices, struct error *err);

#endif
