#include "estimate/profile.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

static void make_room(struct profile *profile, size_t count)
{
    if (count <= profile->capacity)
        return;
    profile->capacity = 2 * count + 16;
    profile->steps = xreallocarray(profile->steps, profile->capacity, sizeof(*profile->steps));
}

void profile_reset(struct profile *profile, int64_t now, int64_t free_cores)
{
    make_room(profile, 1);
    profile->steps[0] = (struct profile_step){now, free_cores};
    profile->count = 1;
}

void profile_copy(struct profile *to, const struct profile *from)
{
    make_room(to, from->count);
    memcpy(to->steps, from->steps, from->count * sizeof(*from->steps));
    to->count = from->count;
}

void profile_free(struct profile *profile)
{
    free(profile->steps);
    *profile = (struct profile){0};
}

static int64_t end_of(int64_t start, int64_t duration_s)
{
    int64_t end;
    if (duration_s == UNLIMITED || __builtin_add_overflow(start, duration_s, &end))
        return UNLIMITED;
    return end;
}

/* The step that is in force at that time. */
static size_t step_at(const struct profile *profile, int64_t time)
{
    size_t low = 0;
    size_t high = profile->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (profile->steps[middle].time <= time)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* The step that begins at that time, which is added if need be. */
static size_t split_at(struct profile *profile, int64_t time)
{
    size_t at = step_at(profile, time);
    if (profile->steps[at].time >= time)
        return at;
    make_room(profile, profile->count + 1);
    struct profile_step *step = &profile->steps[at];
    memmove(step + 1, step, (profile->count - at) * sizeof(*step));
    profile->count++;
    step[1].time = time;
    return at + 1;
}

static void add_cores(struct profile *profile, int64_t start, int64_t end, int64_t cores)
{
    if (start >= end)
        return;
    size_t first = split_at(profile, start);
    size_t past = end == UNLIMITED ? profile->count : split_at(profile, end);
    for (size_t i = first; i < past; i++)
        profile->steps[i].free_cores += cores;
}

void profile_release(struct profile *profile, int64_t time, int64_t cores)
{
    add_cores(profile, time, UNLIMITED, cores);
}

void profile_reserve(struct profile *profile, int64_t start, int64_t duration_s, int64_t cores)
{
    add_cores(profile, start, end_of(start, duration_s), -cores);
}

int64_t profile_earliest(const struct profile *profile, int64_t not_before, int64_t duration_s,
                         int64_t cores)
{
    const struct profile_step *step = &profile->steps[step_at(profile, not_before)];
    const struct profile_step *past = profile->steps + profile->count;
    for (;;) {
        while (step < past && step->free_cores < cores)
            step++;
        if (step == past)
            return UNLIMITED;
        int64_t start = max64(step->time, not_before);
        int64_t end = end_of(start, duration_s);
        while (step < past && step->time < end && step->free_cores >= cores)
            step++;
        if (step == past || step->time >= end)
            return start;
    }
}

int64_t profile_fewest_free(const struct profile *profile, int64_t start, int64_t duration_s)
{
    int64_t end = end_of(start, duration_s);
    size_t at = step_at(profile, start);
    int64_t fewest = profile->steps[at].free_cores;
    while (++at < profile->count && profile->steps[at].time < end)
        fewest = min64(fewest, profile->steps[at].free_cores);
    return fewest;
}

int64_t profile_hole_length(const struct profile *profile, int64_t start, int64_t cores)
{
    for (size_t at = step_at(profile, start); at < profile->count; at++) {
        if (profile->steps[at].free_cores < cores)
            return max64(0, profile->steps[at].time - start);
    }
    return UNLIMITED;
}
