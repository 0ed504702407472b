/* The syntax of INI files, as people and their editors write them. */
#ifndef GLUEQ_CONFIG_INI_H
#define GLUEQ_CONFIG_INI_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The strings last as long as the call that gets them. */
struct ini_entry {
    size_t line;
    bool is_header; /* [key value]; `value` is "" where the section has no name */
    bool indented;
    char *key, *value; /* without comments, outer blanks and outer quotes */
};

typedef int ini_handler(void *context, struct ini_entry *entry, struct error *err);

/* Every error, the handler's too, starts with "PATH:LINE: ". */
int ini_parse(const char *path, const char *bytes, size_t length, ini_handler *handle,
              void *context, struct error *err);

/* The bytes of the plain or typographic quote that the text starts with, or 0. */
size_t ini_quote_length(const char *text);
/* Takes off blanks and one pair of quotes around the whole text. */
char *ini_unquote(char *text);
/* Whether two keys are the same but for case, '_', '-' and blanks. */
bool ini_same_key(const char *a, const char *b);

#endif
