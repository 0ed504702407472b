/* The lines of a deltadb log, and the JSON in them. Nothing is copied or decoded until it is
 * needed: a general JSON parser would cost ten times as much as a whole query. */
#ifndef GLUEQ_HISTORY_RECORD_H
#define GLUEQ_HISTORY_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"

#define HISTORY_TIME_LIMIT INT64_C(253402300800) /* the year 10000 */
#define COMMIT_MARK "t 0"

/* Bytes that someone else owns, with no NUL at their end. */
struct slice {
    const char *bytes;
    size_t length;
};

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline struct slice slice_of_buffer(const struct buffer *buffer)
{
    return (struct slice){buffer->bytes ? buffer->bytes : "", buffer->length};
}

/* Keys and names are short, and a compare of a fixed size needs no call. */
static inline bool slice_equal(struct slice a, struct slice b)
{
    enum {
        STEP = sizeof(uint64_t)
    };
    if (a.length != b.length || a.length < STEP)
        return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
    size_t last = a.length - STEP;
    for (size_t at = 0; at < last; at += STEP)
        if (memcmp(a.bytes + at, b.bytes + at, STEP) != 0)
            return false;
    return memcmp(a.bytes + last, b.bytes + last, STEP) == 0;
}

enum record_kind {
    RECORD_CREATE = 'C', /* C KEY {all fields}; replaces a series that exists */
    RECORD_MERGE = 'M',  /* M KEY {changed fields} */
    RECORD_UPDATE = 'U', /* U KEY FIELD VALUE */
    RECORD_REMOVE = 'R', /* R KEY FIELD */
    RECORD_DELETE = 'D', /* D KEY */
};

struct record {
    enum record_kind kind;
    struct slice line, key;
    struct slice field; /* of U and R */
    struct slice json;  /* of C, M and U; record_members() checks it */
};

bool record_parse(struct slice line, struct record *record);
/* Reads "T EPOCH", or "t SECONDS" after `previous`. */
bool record_parse_time(struct slice line, int64_t previous, int64_t *time);

struct member {
    struct slice name;  /* without its quotes */
    struct slice value; /* JSON; empty for a field that is removed */
};

/* Starts zeroed, and is meant to be used again. */
struct members {
    struct member *items;
    size_t count, capacity;
};

/* The fields that a record sets or removes. False if its JSON is malformed. */
bool record_members(const struct record *record, struct members *members);
bool object_members(struct slice object, struct members *members);
void members_free(struct members *members);

/* A number, quoted or not. "unlimited" is infinite. */
bool value_number(struct slice value, double *number);
/* Whether there is a value, and it is not null. */
bool value_is_known(struct slice value);
/* Adds a string's decoded content, or any other value as it stands. */
void value_add_text(struct buffer *out, struct slice value);
void value_add_quoted(struct buffer *out, struct slice text);

#endif
