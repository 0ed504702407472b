/* The checked parsers for numbers, durations and sizes. None accepts blanks around its text. */
#ifndef GLUEQ_BASE_NUMBER_H
#define GLUEQ_BASE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For numbers that are not negative and come from a file: the sum stops at INT64_MAX. */
static inline int64_t capped_sum(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static inline int64_t capped_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

/* For numbers that are not negative, and a divisor above 0. */
static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

/* Reads the digits at *cursor and moves past them. False if there are none, or too many. */
static inline bool scan_count(const char **cursor, int64_t *count)
{
    const char *next = *cursor;
    uint64_t value = 0;
    for (uint64_t digit; (digit = (unsigned char)*next - (uint64_t)'0') < 10; next++) {
        if (value > INT64_MAX / 10)
            return false;
        value = value * 10 + digit;
    }
    if (next == *cursor || value > INT64_MAX)
        return false;
    *cursor = next;
    *count = (int64_t)value;
    return true;
}

/* Digits only, at most `limit`. */
bool parse_count(const char *text, int64_t limit, int64_t *count);
/* Digits after an optional sign. */
bool parse_integer(const char *text, int64_t *integer);
/* A finite decimal number. */
bool parse_real(const char *text, double *real);

/* As schedulers print it: S, M:S, H:M:S or D-H:M:S. A fraction of a second is dropped. */
bool parse_clock_duration(const char *text, int64_t *seconds);
/* As people type it: also 90s, 45 min, 1.5h, 2 days, 1d12h. M:S is refused, as it may mean H:M. */
bool parse_duration(const char *text, int64_t *seconds);
/* Bytes, or a number with K, M, G, T or P (powers of 1024; any case; B or iB may follow). */
bool parse_size(const char *text, int64_t *bytes);

struct duration_text {
    char text[32];
};

/* For people, in the two largest units: 45s, 12m 30s, 3h, 2d 4h. */
struct duration_text format_duration(int64_t seconds);

#endif
