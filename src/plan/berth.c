#include "plan/berth.h"

#include "base/number.h"

static bool is_hopeless(const struct berth *berth, int64_t start)
{
    return start > berth->supply->now + PLAN_HORIZON_S || *berth->supply->effort <= 0;
}

static int64_t hole_for(const struct berth *berth, int64_t duration_s)
{
    return end_after(berth->supply->margin_s, duration_s);
}

/* A job keeps its cores, so each part gives only what it has free for the whole run. Until some
 * part gains its share of what is missing, the job cannot fit. */
static int64_t search_parts(const struct berth *berth, int64_t start)
{
    const struct reach *reach = berth->reach;
    int64_t duration_s = hole_for(berth, berth->need.duration_s),
            count = (int64_t)reach->part_count;
    if (count == 1)
        return timeline_earliest(&reach->parts[0]->cores, start,
                                 (struct need){berth->need.units, duration_s});
    while (!is_hopeless(berth, start)) {
        int64_t missing = berth->need.units;
        for (int64_t i = 0; i < count && missing > 0; i++) {
            reach->parts[i]->offer = timeline_offer(&reach->parts[i]->cores, start, duration_s);
            missing -= reach->parts[i]->offer;
        }
        if (missing <= 0)
            return start;
        int64_t next = UNLIMITED;
        for (int64_t i = 0; i < count; i++) {
            struct part *part = reach->parts[i];
            struct need more = {part->offer + (missing + count - 1) / count, duration_s};
            if (more.units <= part->cpus)
                next = min64(next, timeline_earliest(&part->cores, start, more));
        }
        start = next;
    }
    return UNLIMITED;
}

int64_t berth_first_cpus(struct berth *berth)
{
    int64_t floor = floors_find(&berth->reach->floors, berth->need, berth->supply->effort);
    int64_t first = search_parts(berth, max64(floor, berth->supply->now));
    if (first > floor && *berth->supply->effort > 0)
        floors_raise(&berth->reach->floors, berth->need, first);
    return first;
}

int64_t berth_earliest(struct berth *berth, int64_t not_before)
{
    int64_t start = berth_first_cpus(berth);
    while (!is_hopeless(berth, start)) {
        int64_t allowed = max64(start, not_before);
        for (const struct cap *cap = berth->caps.of;
             cap != END_OF(berth->caps.of, berth->caps.count); cap++)
            allowed = timeline_earliest(cap->places, allowed,
                                        (struct need){cap->units, berth->need.duration_s});
        if (allowed == start)
            return start;
        start = search_parts(berth, allowed);
    }
    return UNLIMITED;
}

int64_t berth_room(const struct berth *berth, int64_t start, int64_t duration_s)
{
    int64_t cores = 0;
    for (size_t i = 0; i < berth->reach->part_count; i++)
        cores += timeline_offer(&berth->reach->parts[i]->cores, start, hole_for(berth, duration_s));
    int64_t tasks = cores / berth->need.units;
    for (const struct cap *cap = berth->caps.of; cap != END_OF(berth->caps.of, berth->caps.count);
         cap++)
        tasks = min64(tasks, timeline_offer(cap->places, start, duration_s) / cap->units);
    return tasks;
}

int64_t berth_longest(const struct berth *berth, int64_t start, int64_t tasks, int64_t unit_s,
                      int64_t most)
{
    int64_t fits = 0, fails = most + 1;
    for (int64_t tried = most; fails - fits > 1; tried = fits + (fails - fits) / 2) {
        if (berth_room(berth, start, tried * unit_s) >= tasks)
            fits = tried;
        else
            fails = tried;
    }
    return fits;
}

int64_t berth_width(const struct berth *berth)
{
    int64_t tasks = berth->reach->cpus / berth->need.units;
    for (size_t i = 0; i < berth->caps.count; i++)
        tasks = min64(tasks, berth->caps.of[i].most / berth->caps.of[i].units);
    return tasks;
}

bool berth_is_capped(const struct berth *berth)
{
    for (size_t i = 0; i < berth->caps.count; i++)
        if (berth->caps.of[i].places->profile.steps[0].free_cores < berth->caps.of[i].units)
            return true;
    return false;
}

bool berth_take(struct berth *berth, int64_t start, int64_t duration_s, int64_t tasks)
{
    bool overtakes = false;
    int64_t missing = tasks * berth->need.units;
    for (size_t i = 0; i < berth->reach->part_count && missing > 0; i++) {
        struct part *part = berth->reach->parts[i];
        int64_t cores =
            i + 1 == berth->reach->part_count
                ? missing
                : min64(missing, timeline_offer(&part->cores, start, hole_for(berth, duration_s)));
        if (cores == 0)
            continue;
        timeline_take(&part->cores, start, (struct need){cores, duration_s});
        overtakes |= part->awaited_until > start;
        missing -= cores;
    }
    for (const struct cap *cap = berth->caps.of; cap != END_OF(berth->caps.of, berth->caps.count);
         cap++)
        timeline_take(cap->places, start, (struct need){tasks * cap->units, duration_s});
    return overtakes;
}

void berth_await(struct berth *berth, int64_t until)
{
    for (size_t i = 0; i < berth->reach->part_count; i++)
        berth->reach->parts[i]->awaited_until = max64(berth->reach->parts[i]->awaited_until, until);
}
