#include "base/utf8.h"

#include <string.h>

int utf8_decode(const char *bytes, size_t length, uint32_t *code_point)
{
    static const uint32_t least_of_size[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t value = (unsigned char)bytes[0];
    if (value < 0x80) {
        *code_point = value;
        return 1;
    }
    if (value < 0xc2 || value > 0xf4)
        return 0;

    size_t size = value < 0xe0 ? 2 : value < 0xf0 ? 3 : 4;
    value &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if (i == length)
            return -1;
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < least_of_size[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return (int)size;
}

bool utf8_is_printable(uint32_t code_point)
{
    bool control = code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
    bool breaks_or_reorders = (code_point >= 0x2028 && code_point <= 0x202e) ||
                              (code_point >= 0x2066 && code_point <= 0x2069);
    return !control && !breaks_or_reorders && code_point != 0xfffe && code_point != 0xffff;
}

void utf8_add_printable(struct buffer *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        const char *plain = text;
        while (*text >= ' ' && *text <= '~')
            text++;
        buffer_add(out, plain, (size_t)(text - plain));
        if (text == end)
            break;
        uint32_t code_point;
        int size = utf8_decode(text, (size_t)(end - text), &code_point);
        if (size > 0 && utf8_is_printable(code_point)) {
            buffer_add(out, text, (size_t)size);
            text += size;
        } else {
            buffer_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

char *utf8_printable(const char *text)
{
    struct buffer out = {0};
    utf8_add_printable(&out, text);
    return buffer_take(&out);
}
