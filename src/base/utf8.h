/* Makes outside text safe to print. */
#ifndef GLUEQ_BASE_UTF8_H
#define GLUEQ_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* The length of the character that starts `bytes`, which holds at least one byte:
 * 0 if it is not valid UTF-8, -1 if `length` ends inside it. */
int utf8_decode(const char *bytes, size_t length, uint32_t *code_point);

/* Whether terminals and XML take the character as plain text. Tab and newline are not. */
bool utf8_is_printable(uint32_t code_point);

/* Adds the text, with \xNN for each byte of a character that is invalid or not printable. */
void utf8_add_printable(struct buffer *out, const char *text);
/* The same as a string for the caller to free. */
char *utf8_printable(const char *text) NEVER_NULL;

#endif
