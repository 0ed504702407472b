#include "capacity/timeline.h"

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

void profile_reset(struct profile *profile, int64_t now, int64_t free_units)
{
    make_room(profile, 1);
    profile->steps[0] = (struct profile_step){now, free_units};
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

static void add_units(struct profile *profile, int64_t start, int64_t end, int64_t units)
{
    if (start >= end)
        return;
    size_t first = split_at(profile, start);
    size_t past = end == UNLIMITED ? profile->count : split_at(profile, end);
    for (size_t i = first; i < past; i++)
        profile->steps[i].free_units += units;
}

void profile_release(struct profile *profile, int64_t time, int64_t units)
{
    add_units(profile, time, UNLIMITED, units);
}

void profile_reserve(struct profile *profile, int64_t start, int64_t duration_s, int64_t units)
{
    add_units(profile, start, end_after(start, duration_s), -units);
}

int64_t profile_earliest(const struct profile *profile, int64_t not_before, int64_t duration_s,
                         int64_t units)
{
    const struct profile_step *step = &profile->steps[step_at(profile, not_before)];
    const struct profile_step *past = profile->steps + profile->count;
    for (;;) {
        while (step < past && step->free_units < units)
            step++;
        if (step == past)
            return UNLIMITED;
        int64_t start = max64(step->time, not_before);
        int64_t end = end_after(start, duration_s);
        while (step < past && step->time < end && step->free_units >= units)
            step++;
        if (step == past || step->time >= end)
            return start;
    }
}

int64_t profile_fewest_free(const struct profile *profile, int64_t start, int64_t duration_s)
{
    int64_t end = end_after(start, duration_s);
    size_t at = step_at(profile, start);
    int64_t fewest = profile->steps[at].free_units;
    while (++at < profile->count && profile->steps[at].time < end)
        fewest = min64(fewest, profile->steps[at].free_units);
    return fewest;
}

int64_t profile_hole_length(const struct profile *profile, int64_t start, int64_t units)
{
    for (size_t at = step_at(profile, start); at < profile->count; at++) {
        if (profile->steps[at].free_units < units)
            return max64(0, profile->steps[at].time - start);
    }
    return UNLIMITED;
}

#define WIDEST_ROW 128 /* which also holds all wider needs */
#define SEARCHES_IN_A_ROW 64
/* Costs, in steps looked at. */
#define CALL_COST 140
#define STEPS_MOVED_AT_A_TIME 4

struct past_search {
    struct need need;
    int64_t start;
};

struct cache_row {
    struct past_search *searches;
    size_t count;
};

static bool is_within(struct need small, struct need large)
{
    return small.units <= large.units && small.duration_s <= large.duration_s;
}

static size_t row_of(struct need need)
{
    return (size_t)min64(need.units, WIDEST_ROW);
}

int64_t search_cache_find(const struct search_cache *cache, struct need need, int64_t *step_budget)
{
    if (row_of(need) >= cache->row_count)
        return 0;
    const struct cache_row *row = &cache->rows[row_of(need)];
    int64_t latest = 0;
    for (size_t i = 0; i < row->count; i++)
        if (is_within(row->searches[i].need, need))
            latest = max64(latest, row->searches[i].start);
    *step_budget -= 2 * (int64_t)row->count;
    return latest;
}

void search_cache_raise(struct search_cache *cache, struct need need, int64_t start)
{
    while (cache->row_count <= row_of(need))
        APPEND(cache->rows, cache->row_count)->count = 0;
    struct cache_row *row = &cache->rows[row_of(need)];
    size_t kept = 0;
    /* A full row forgets its oldest. */
    for (size_t i = row->count == SEARCHES_IN_A_ROW; i < row->count; i++)
        if (!is_within(need, row->searches[i].need) || row->searches[i].start > start)
            row->searches[kept++] = row->searches[i];
    if (kept == row->count)
        row->searches = xreallocarray(row->searches, kept + 1, sizeof *row->searches);
    row->searches[kept] = (struct past_search){need, start};
    row->count = kept + 1;
}

void search_cache_free(struct search_cache *cache)
{
    for (size_t i = 0; i < cache->row_count; i++)
        free(cache->rows[i].searches);
    free(cache->rows);
}

void timeline_open(struct timeline *timeline, int64_t now, int64_t units, int64_t *step_budget)
{
    *timeline = (struct timeline){.step_budget = step_budget};
    profile_reset(&timeline->profile, now, units);
}

void timeline_close(struct timeline *timeline)
{
    profile_free(&timeline->profile);
    search_cache_free(&timeline->cache);
}

static int64_t steps_after(const struct profile *profile, int64_t time)
{
    const struct profile_step *first = profile->steps;
    for (size_t count = profile->count; count > 1; count -= count / 2)
        first += first[count / 2].time <= time ? count / 2 : 0;
    return profile->steps + profile->count - first;
}

static void charge(const struct timeline *timeline, int64_t from, int64_t to)
{
    *timeline->step_budget -=
        CALL_COST + steps_after(&timeline->profile, from) - steps_after(&timeline->profile, to);
}

static int64_t search(const struct timeline *timeline, int64_t from, struct need need)
{
    if (from == UNLIMITED)
        return UNLIMITED;
    int64_t start = profile_earliest(&timeline->profile, from, need.duration_s, need.units);
    charge(timeline, from, end_after(start, need.duration_s));
    return start;
}

int64_t timeline_earliest(struct timeline *timeline, int64_t not_before, struct need need)
{
    int64_t floor = search_cache_find(&timeline->cache, need, timeline->step_budget);
    int64_t first = search(timeline, max64(floor, timeline->profile.steps[0].time), need);
    if (first > floor)
        search_cache_raise(&timeline->cache, need, first);
    return first >= not_before ? first : search(timeline, not_before, need);
}

int64_t timeline_offer(const struct timeline *timeline, int64_t start, int64_t duration_s)
{
    if (search_cache_find(&timeline->cache, (struct need){1, duration_s}, timeline->step_budget) >
        start)
        return 0;
    charge(timeline, start, end_after(start, duration_s));
    return max64(profile_fewest_free(&timeline->profile, start, duration_s), 0);
}

void timeline_take(struct timeline *timeline, int64_t start, struct need need)
{
    int64_t end = end_after(start, need.duration_s);
    charge(timeline, start, end);
    *timeline->step_budget -= steps_after(&timeline->profile, end) / STEPS_MOVED_AT_A_TIME;
    profile_reserve(&timeline->profile, start, need.duration_s, need.units);
}
