/* Round numbers and round times to mark an axis with. */
#ifndef GLUEQ_CHART_AXIS_H
#define GLUEQ_CHART_AXIS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AXIS_TICKS_MAX 8

struct tick {
    double value;
    char label[32];
};

struct axis {
    double low, high;
    struct tick ticks[AXIS_TICKS_MAX];
    size_t count;
};

/* Widens the range to take in 0 and to end on ticks. */
struct axis axis_of_values(double low, double high, bool in_seconds);
/* In UTC. */
struct axis axis_of_times(int64_t start, int64_t end);
/* From 0 to a duration. */
struct axis axis_of_elapsed(int64_t end_s);

/* From 0 at the low end to 1 at the high end. */
static inline double axis_position(const struct axis *axis, double value)
{
    return (value - axis->low) / (axis->high - axis->low);
}

#endif
