/* Bytes that grow in memory. */
#ifndef GLUEQ_BASE_BUFFER_H
#define GLUEQ_BASE_BUFFER_H

#include <stddef.h>
#include <stdio.h>

#include "base/memory.h"

/* Starts zeroed. Once anything was added, `bytes` ends in a NUL that `length` leaves out. */
struct buffer {
    char *bytes;
    size_t length, capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
/* Adds so many bytes, for the caller to fill. */
void *buffer_extend(struct buffer *buffer, size_t length) NEVER_NULL;
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The content as a string that the buffer still owns. */
char *buffer_text(struct buffer *buffer) NEVER_NULL;
/* The content as a string for the caller to free. Leaves the buffer empty. */
char *buffer_take(struct buffer *buffer) NEVER_NULL;
/* Shortens the content and keeps the memory. */
void buffer_truncate(struct buffer *buffer, size_t length);
/* Empties a buffer of over 8 MiB into `overflow`, unless that is NULL. Its owner checks for errors.
 */
void buffer_spill(struct buffer *buffer, FILE *overflow);
void buffer_free(struct buffer *buffer);

#endif
