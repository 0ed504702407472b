#include "chart/axis.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/memory.h"

#define VALUE_STEPS 6
#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define WEEK (7 * DAY)
#define FIRST_MONDAY (4 * DAY)

struct scale {
    double size;
    const char *suffix;
};

/* 1, 2 or 5 times a power of ten. */
static double round_up(double least)
{
    double power = pow(10, floor(log10(least))), lead = least / power;
    return power * (lead <= 1 ? 1 : lead <= 2 ? 2 : lead <= 5 ? 5 : 10);
}

/* The round duration that is next up, or 0 if it would be more than a week. */
static int64_t round_up_duration(double least_s)
{
    static const int64_t steps[] = {
        1,          2,          5,           10,          15,          30,      MINUTE,
        2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR,    2 * HOUR,
        3 * HOUR,   4 * HOUR,   6 * HOUR,    12 * HOUR,   DAY,         2 * DAY, WEEK};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if ((double)steps[i] >= least_s)
            return steps[i];
    return 0;
}

static struct scale scale_of(double step, bool in_seconds)
{
    static const struct scale durations[] = {{DAY, "d"}, {HOUR, "h"}, {MINUTE, "m"}, {1, "s"}};
    static const struct scale counts[] = {{1e12, "T"}, {1e9, "G"}, {1e6, "M"}, {1e3, "k"}};
    const struct scale *scales = in_seconds ? durations : counts;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (step >= scales[i].size)
            return scales[i];
    return (struct scale){1, ""};
}

struct axis axis_of_values(double low, double high, bool in_seconds)
{
    /* The bounds keep the arithmetic finite; what lies beyond is drawn at the edge. */
    low = fmax(fmin(low, 0), -1e300);
    high = fmin(fmax(high, 0), 1e300);
    if (high - low < 1e-300)
        high = 1;
    double least = (high - low) / VALUE_STEPS;
    double step = round_up(high - low >= 1 ? fmax(least, 1) : least);
    if (in_seconds)
        step = least > DAY ? DAY * round_up(least / DAY) : (double)round_up_duration(least);

    struct scale scale = scale_of(step, in_seconds);
    int first = (int)floor(low / step), last = (int)ceil(high / step);
    struct axis axis = {.low = first * step, .high = last * step};
    for (int i = first; i <= last && axis.count < AXIS_TICKS_MAX; i++) {
        struct tick *tick = &axis.ticks[axis.count++];
        tick->value = i * step;
        snprintf(tick->label, sizeof tick->label, "%g%s", tick->value / scale.size,
                 i ? scale.suffix : "");
    }
    return axis;
}

static void add_time(struct axis *axis, time_t time, int64_t step_s)
{
    struct tm date = {0};
    gmtime_r(&time, &date);
    struct tick *tick = &axis->ticks[axis->count++];
    tick->value = (double)time;
    if (step_s > WEEK && date.tm_mon == 0) {
        strftime(tick->label, sizeof tick->label, "%Y", &date);
    } else if (step_s > WEEK) {
        strftime(tick->label, sizeof tick->label, "%b", &date);
    } else if (time % DAY == 0) {
        size_t length = (size_t)snprintf(tick->label, sizeof tick->label, "%d ", date.tm_mday);
        strftime(tick->label + length, sizeof tick->label - length, "%b", &date);
    } else {
        strftime(tick->label, sizeof tick->label, step_s < MINUTE ? "%H:%M:%S" : "%H:%M", &date);
    }
}

static void add_months(struct axis *axis, time_t start, int64_t end)
{
    double least = (double)(end - start) / (AXIS_TICKS_MAX - 1) / (30 * DAY);
    int months = least <= 3   ? (int)ceil(least)
                 : least <= 6 ? 6
                              : 12 * (int)round_up(fmax(least / 12, 1));
    struct tm date = {0};
    gmtime_r(&start, &date);
    for (int month = (date.tm_year + 1900) * 12 / months * months; axis->count < AXIS_TICKS_MAX;
         month += months) {
        time_t time =
            timegm(&(struct tm){.tm_year = month / 12 - 1900, .tm_mon = month % 12, .tm_mday = 1});
        if (time >= end)
            break;
        if (time >= start)
            add_time(axis, time, 2 * WEEK);
    }
}

struct axis axis_of_times(int64_t start, int64_t end)
{
    struct axis axis = {.low = (double)start, .high = (double)end};
    int64_t step_s = round_up_duration((double)(end - start) / AXIS_TICKS_MAX);
    if (step_s == 0) {
        add_months(&axis, start, end);
        return axis;
    }
    int64_t late_s = (start + (step_s == WEEK ? WEEK - FIRST_MONDAY : 0)) % step_s;
    for (int64_t time = start + (late_s ? step_s - late_s : 0);
         time < end && axis.count < AXIS_TICKS_MAX; time += step_s)
        add_time(&axis, time, step_s);
    return axis;
}

struct axis axis_of_elapsed(int64_t end_s)
{
    struct axis axis = axis_of_values(0, (double)end_s, true);
    axis.high = (double)end_s;
    while (axis.ticks[axis.count - 1].value > axis.high)
        axis.count--;
    return axis;
}
