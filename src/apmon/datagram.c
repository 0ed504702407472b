#include "apmon/datagram.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"

#define VERSION_PREFIX "v:2.2.8p:"
#define PLAIN_PUNCTUATION " !\"#$&'()*+,-./:;<=>?@[\\]^_`{|}~"
#define WORD_SIZE sizeof(uint32_t)

static void add_word(struct buffer *out, uint32_t word)
{
    word = htobe32(word);
    buffer_add(out, &word, sizeof word);
}

static void set_word(struct buffer *out, size_t at, size_t value)
{
    uint32_t word = htobe32((uint32_t)value);
    memcpy(out->bytes + at, &word, sizeof word);
}

/* Adds a word to be set later, and returns its place. */
static size_t reserve_word(struct buffer *out)
{
    add_word(out, 0);
    return out->length - WORD_SIZE;
}

static void end_string(struct buffer *out, size_t length_at)
{
    set_word(out, length_at, out->length - length_at - WORD_SIZE);
    while (out->length % WORD_SIZE != 0)
        buffer_add_char(out, '\0');
}

static void add_string(struct buffer *out, const char *text)
{
    size_t length_at = reserve_word(out);
    percent_encode(out, text, PLAIN_PUNCTUATION);
    end_string(out, length_at);
}

static void add_header(struct buffer *out, const struct apmon_header *header)
{
    size_t length_at = reserve_word(out);
    buffer_printf(out, VERSION_PREFIX "%s", header->password ? header->password : "");
    end_string(out, length_at);
    add_word(out, header->instance);
    add_word(out, header->sequence);
}

static bool fits_int32(double number)
{
    return number >= INT32_MIN && number <= INT32_MAX && (int32_t)number == number;
}

static void add_parameter(struct buffer *out, const struct apmon_parameter *parameter)
{
    add_string(out, parameter->name);
    if (parameter->type == APMON_STRING) {
        add_word(out, APMON_STRING);
        add_string(out, parameter->text);
    } else if (parameter->type == APMON_INT32 && fits_int32(parameter->number)) {
        add_word(out, APMON_INT32);
        add_word(out, (uint32_t)(int32_t)parameter->number);
    } else {
        uint64_t bits;
        memcpy(&bits, &parameter->number, sizeof bits);
        add_word(out, APMON_REAL64);
        add_word(out, (uint32_t)(bits >> 32));
        add_word(out, (uint32_t)bits);
    }
}

static bool time_fits(const struct buffer *out)
{
    return out->length + WORD_SIZE <= APMON_DATAGRAM_LIMIT;
}

int apmon_encode(const struct apmon_header *header, const struct apmon_message *message,
                 struct buffer *out, size_t *taken, struct error *err)
{
    buffer_truncate(out, 0);
    add_header(out, header);
    add_string(out, message->cluster);
    add_string(out, message->node);
    size_t count_at = reserve_word(out);

    for (*taken = 0; *taken < message->count; ++*taken) {
        size_t before = out->length;
        add_parameter(out, &message->parameters[*taken]);
        if (!time_fits(out)) {
            buffer_truncate(out, before);
            break;
        }
    }
    if (!time_fits(out) || (*taken == 0 && message->count > 0))
        return fail(err, "the figures of '%.80s' do not fit in an ApMon datagram of %d bytes",
                    message->node, APMON_DATAGRAM_LIMIT);

    set_word(out, count_at, *taken);
    /* With 0 the listener takes the time of arrival. */
    add_word(out, message->time > 0 && message->time <= INT32_MAX ? (uint32_t)message->time : 0);
    return 0;
}
