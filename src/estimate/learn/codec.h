/* Reads or writes a state file through the same calls, so that the two cannot disagree. Each value
 * has a range: writing forces it into the range, and reading fails outside it. */
#ifndef GLUEQ_ESTIMATE_LEARN_CODEC_H
#define GLUEQ_ESTIMATE_LEARN_CODEC_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct codec {
    struct buffer *out; /* NULL while reading */
    const unsigned char *next, *end;
    int version;
    bool failed; /* from then on, reading gives the lowest value of each range */
};

/* A file is the line "glueq KIND VERSION", the values, and a CRC-32 of all before it. */
void codec_begin_writing(struct codec *codec, struct buffer *out, const char *kind, int version);
void codec_end_writing(struct codec *codec);
/* Takes any version from 1 to `newest`. */
int codec_begin_reading(struct codec *codec, const char *bytes, size_t length, const char *kind,
                        int newest, struct error *err);
int codec_end_reading(const struct codec *codec, struct error *err);

/* Integers are LEB128, and floats IEEE 754 singles, low byte first. */
void codec_key(struct codec *codec, uint64_t *value);
void codec_int64(struct codec *codec, int64_t *value, int64_t low, int64_t high);
void codec_uint32(struct codec *codec, uint32_t *value, uint32_t low, uint32_t high);
void codec_flag(struct codec *codec, bool *value);
void codec_float(struct codec *codec, float *value, float low, float high);
void codec_floats(struct codec *codec, float *values, size_t count, float low, float high);
/* The count of an array's items that are in the file. */
size_t codec_count(struct codec *codec, size_t count, size_t limit);

#endif
