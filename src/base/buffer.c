#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPILL_BYTES ((size_t)8 << 20)

static void reserve(struct buffer *buffer, size_t more)
{
    if (buffer->bytes && buffer->capacity - buffer->length > more)
        return;
    buffer->capacity = 2 * buffer->capacity + more + 64;
    buffer->bytes = xreallocarray(buffer->bytes, buffer->capacity, 1);
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    reserve(buffer, length);
    if (length > 0)
        memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

void *buffer_extend(struct buffer *buffer, size_t length)
{
    reserve(buffer, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
    return buffer->bytes + buffer->length - length;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char byte)
{
    reserve(buffer, 1);
    buffer->bytes[buffer->length++] = byte;
    buffer->bytes[buffer->length] = '\0';
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t needed = 0;;) {
        reserve(buffer, needed);
        size_t room = buffer->capacity - buffer->length;
        va_list args;
        va_start(args, format);
        int length = vsnprintf(buffer->bytes + buffer->length, room, format, args);
        va_end(args);
        if (length < 0)
            out_of_memory();
        needed = (size_t)length;
        if (needed < room) {
            buffer->length += needed;
            return;
        }
    }
}

char *buffer_text(struct buffer *buffer)
{
    buffer_add(buffer, "", 0);
    return buffer->bytes;
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer_text(buffer);
    *buffer = (struct buffer){0};
    return text;
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->bytes[length] = '\0';
    }
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_spill(struct buffer *buffer, FILE *overflow)
{
    if (!overflow || buffer->length <= SPILL_BYTES)
        return;
    fwrite(buffer->bytes, 1, buffer->length, overflow);
    buffer_truncate(buffer, 0);
}
