#include "estimate/learn/codec.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/number.h"
#include "estimate/features/log_wait.h"

#define WORD_BYTES 4

static uint32_t checksum(const void *bytes, size_t length)
{
    return (uint32_t)crc32_z(0, bytes, length);
}

static void put_word(unsigned char *bytes, uint32_t word)
{
    bytes[0] = (unsigned char)word;
    bytes[1] = (unsigned char)(word >> 8);
    bytes[2] = (unsigned char)(word >> 16);
    bytes[3] = (unsigned char)(word >> 24);
}

static uint32_t word_at(const unsigned char *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

void codec_begin_writing(struct codec *codec, struct buffer *out, const char *kind, int version)
{
    *codec = (struct codec){.out = out, .version = version};
    buffer_printf(out, "glueq %s %d\n", kind, version);
}

void codec_end_writing(struct codec *codec)
{
    uint32_t sum = checksum(codec->out->bytes, codec->out->length);
    put_word(buffer_extend(codec->out, WORD_BYTES), sum);
}

int codec_begin_reading(struct codec *codec, const char *bytes, size_t length, const char *kind,
                        int newest, struct error *err)
{
    const unsigned char *start = (const unsigned char *)bytes;
    for (int version = 1; version <= newest; version++) {
        char header[64];
        size_t size = (size_t)snprintf(header, sizeof header, "glueq %s %d\n", kind, version);
        if (length < size + WORD_BYTES || memcmp(bytes, header, size) != 0)
            continue;
        *codec = (struct codec){
            .next = start + size, .end = start + length - WORD_BYTES, .version = version};
        if (word_at(codec->end) != checksum(start, length - WORD_BYTES))
            return fail(err, "its checksum is wrong");
        return 0;
    }
    return fail(err, "it is not a file of %s in version 1 to %d", kind, newest);
}

int codec_end_reading(const struct codec *codec, struct error *err)
{
    return codec->failed || codec->next != codec->end ? fail(err, "it holds impossible values") : 0;
}

static bool can_read(struct codec *codec, ptrdiff_t length)
{
    codec->failed = codec->failed || codec->end - codec->next < length;
    return !codec->failed;
}

void codec_key(struct codec *codec, uint64_t *value)
{
    if (codec->out) {
        uint64_t rest = *value;
        for (; rest >= 0x80; rest >>= 7)
            buffer_add_char(codec->out, (char)(rest | 0x80));
        buffer_add_char(codec->out, (char)rest);
        return;
    }
    *value = 0;
    for (int shift = 0; shift < 64 && can_read(codec, 1); shift += 7) {
        *value |= (uint64_t)(*codec->next & 0x7f) << shift;
        if (*codec->next++ < 0x80)
            return;
    }
    codec->failed = true;
}

void codec_int64(struct codec *codec, int64_t *value, int64_t low, int64_t high)
{
    uint64_t number = codec->out ? (uint64_t)min64(max64(low, *value), high) : 0;
    codec_key(codec, &number);
    if (codec->out)
        return;
    codec->failed = codec->failed || number < (uint64_t)low || number > (uint64_t)high;
    *value = codec->failed ? low : (int64_t)number;
}

void codec_uint32(struct codec *codec, uint32_t *value, uint32_t low, uint32_t high)
{
    int64_t number = *value;
    codec_int64(codec, &number, low, high);
    *value = (uint32_t)number;
}

size_t codec_count(struct codec *codec, size_t count, size_t limit)
{
    int64_t number = (int64_t)(count < limit ? count : limit);
    codec_int64(codec, &number, 0, (int64_t)limit);
    return (size_t)number;
}

void codec_flag(struct codec *codec, bool *value)
{
    *value = codec_count(codec, *value, 1);
}

union float_bits {
    float real;
    uint32_t word;
};

void codec_floats(struct codec *codec, float *values, size_t count, float low, float high)
{
    if (codec->out) {
        unsigned char *bytes = buffer_extend(codec->out, count * WORD_BYTES);
        for (size_t i = 0; i < count; i++)
            put_word(bytes + i * WORD_BYTES, (union float_bits){clamp(values[i], low, high)}.word);
        return;
    }
    bool valid = can_read(codec, (ptrdiff_t)(count * WORD_BYTES));
    for (size_t i = 0; valid && i < count; i++, codec->next += WORD_BYTES) {
        values[i] = (union float_bits){.word = word_at(codec->next)}.real;
        valid = values[i] >= low && values[i] <= high;
    }
    codec->failed = !valid;
    for (size_t i = 0; !valid && i < count; i++)
        values[i] = low;
}

void codec_float(struct codec *codec, float *value, float low, float high)
{
    codec_floats(codec, value, 1, low, high);
}
