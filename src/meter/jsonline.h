/* Writes compact JSON with libc alone. `key` is NULL in an array and at the top. */
#ifndef GLUEQ_METER_JSONLINE_H
#define GLUEQ_METER_JSONLINE_H

#include <stdbool.h>

#include "base/buffer.h"

/* `bracket` is '{' or '['. The caller adds the closing one. */
void jsonline_open(struct buffer *out, const char *key, char bracket);
/* Nothing for NULL. */
void jsonline_text(struct buffer *out, const char *key, const char *text);
/* Nothing for a number that is not finite. */
void jsonline_number(struct buffer *out, const char *key, double number, int decimals);
void jsonline_flag(struct buffer *out, const char *key, bool flag);

#endif
