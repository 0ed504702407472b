#include "plan/timeline.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"

#define WIDEST_ROW 128 /* which also holds all wider needs */
#define FLOORS_IN_A_ROW 64
/* Costs, in steps looked at. */
#define CALL_COST 140
#define STEPS_MOVED_AT_A_TIME 4

struct floor {
    struct need need;
    int64_t start;
};

struct floor_row {
    struct floor *floors;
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

int64_t floors_find(const struct floors *floors, struct need need, int64_t *effort)
{
    if (row_of(need) >= floors->row_count)
        return 0;
    const struct floor_row *row = &floors->rows[row_of(need)];
    int64_t latest = 0;
    for (size_t i = 0; i < row->count; i++)
        if (is_within(row->floors[i].need, need))
            latest = max64(latest, row->floors[i].start);
    *effort -= 2 * (int64_t)row->count;
    return latest;
}

void floors_raise(struct floors *floors, struct need need, int64_t start)
{
    while (floors->row_count <= row_of(need))
        APPEND(floors->rows, floors->row_count)->count = 0;
    struct floor_row *row = &floors->rows[row_of(need)];
    size_t kept = 0;
    /* A full row forgets its oldest. */
    for (size_t i = row->count == FLOORS_IN_A_ROW; i < row->count; i++)
        if (!is_within(need, row->floors[i].need) || row->floors[i].start > start)
            row->floors[kept++] = row->floors[i];
    if (kept == row->count)
        row->floors = xreallocarray(row->floors, kept + 1, sizeof *row->floors);
    row->floors[kept] = (struct floor){need, start};
    row->count = kept + 1;
}

void floors_free(struct floors *floors)
{
    for (size_t i = 0; i < floors->row_count; i++)
        free(floors->rows[i].floors);
    free(floors->rows);
}

void timeline_open(struct timeline *timeline, int64_t now, int64_t units, int64_t *effort)
{
    *timeline = (struct timeline){.effort = effort};
    profile_reset(&timeline->profile, now, units);
}

void timeline_close(struct timeline *timeline)
{
    profile_free(&timeline->profile);
    floors_free(&timeline->floors);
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
    *timeline->effort -=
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
    int64_t floor = floors_find(&timeline->floors, need, timeline->effort);
    int64_t first = search(timeline, max64(floor, timeline->profile.steps[0].time), need);
    if (first > floor)
        floors_raise(&timeline->floors, need, first);
    return first >= not_before ? first : search(timeline, not_before, need);
}

int64_t timeline_offer(const struct timeline *timeline, int64_t start, int64_t duration_s)
{
    if (floors_find(&timeline->floors, (struct need){1, duration_s}, timeline->effort) > start)
        return 0;
    charge(timeline, start, end_after(start, duration_s));
    return max64(profile_fewest_free(&timeline->profile, start, duration_s), 0);
}

void timeline_take(struct timeline *timeline, int64_t start, struct need need)
{
    int64_t end = end_after(start, need.duration_s);
    charge(timeline, start, end);
    *timeline->effort -= steps_after(&timeline->profile, end) / STEPS_MOVED_AT_A_TIME;
    profile_reserve(&timeline->profile, start, need.duration_s, need.units);
}
