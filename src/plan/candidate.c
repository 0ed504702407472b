#include "plan/candidate.h"

#include "base/number.h"

static bool is_hopeless(const struct candidate *candidate, int64_t start)
{
    return start > candidate->supply->now + PLAN_HORIZON_S || *candidate->supply->step_budget <= 0;
}

static int64_t hole_for(const struct candidate *candidate, int64_t duration_s)
{
    return end_after(candidate->supply->margin_s, duration_s);
}

/* A job keeps its cores, so each part gives only what it has free for the whole run. Until some
 * part gains its share of what is missing, the job cannot fit. */
static int64_t search_parts(const struct candidate *candidate, int64_t start)
{
    const struct reach *reach = candidate->reach;
    int64_t duration_s = hole_for(candidate, candidate->need.duration_s),
            count = (int64_t)reach->part_count;
    if (count == 1)
        return timeline_earliest(&reach->parts[0]->cores, start,
                                 (struct need){candidate->need.units, duration_s});
    while (!is_hopeless(candidate, start)) {
        int64_t missing = candidate->need.units;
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

int64_t candidate_first_cpus(struct candidate *candidate)
{
    int64_t floor = search_cache_find(&candidate->reach->cache, candidate->need,
                                      candidate->supply->step_budget);
    int64_t first = search_parts(candidate, max64(floor, candidate->supply->now));
    if (first > floor && *candidate->supply->step_budget > 0)
        search_cache_raise(&candidate->reach->cache, candidate->need, first);
    return first;
}

int64_t candidate_earliest(struct candidate *candidate, int64_t not_before)
{
    int64_t start = candidate_first_cpus(candidate);
    while (!is_hopeless(candidate, start)) {
        int64_t allowed = max64(start, not_before);
        for (const struct cap *cap = candidate->caps.of;
             cap != END_OF(candidate->caps.of, candidate->caps.count); cap++)
            allowed = timeline_earliest(cap->places, allowed,
                                        (struct need){cap->units, candidate->need.duration_s});
        if (allowed == start)
            return start;
        start = search_parts(candidate, allowed);
    }
    return UNLIMITED;
}

int64_t candidate_room(const struct candidate *candidate, int64_t start, int64_t duration_s)
{
    int64_t cores = 0;
    for (size_t i = 0; i < candidate->reach->part_count; i++)
        cores += timeline_offer(&candidate->reach->parts[i]->cores, start,
                                hole_for(candidate, duration_s));
    int64_t tasks = cores / candidate->need.units;
    for (const struct cap *cap = candidate->caps.of;
         cap != END_OF(candidate->caps.of, candidate->caps.count); cap++)
        tasks = min64(tasks, timeline_offer(cap->places, start, duration_s) / cap->units);
    return tasks;
}

int64_t candidate_longest(const struct candidate *candidate, int64_t start, int64_t tasks,
                          int64_t unit_s, int64_t most)
{
    int64_t fits = 0, fails = most + 1;
    for (int64_t tried = most; fails - fits > 1; tried = fits + (fails - fits) / 2) {
        if (candidate_room(candidate, start, tried * unit_s) >= tasks)
            fits = tried;
        else
            fails = tried;
    }
    return fits;
}

int64_t candidate_width(const struct candidate *candidate)
{
    int64_t tasks = candidate->reach->cpus / candidate->need.units;
    for (size_t i = 0; i < candidate->caps.count; i++)
        tasks = min64(tasks, candidate->caps.of[i].most / candidate->caps.of[i].units);
    return tasks;
}

bool candidate_is_capped(const struct candidate *candidate)
{
    for (size_t i = 0; i < candidate->caps.count; i++)
        if (candidate->caps.of[i].places->profile.steps[0].free_units < candidate->caps.of[i].units)
            return true;
    return false;
}

bool candidate_take(struct candidate *candidate, int64_t start, int64_t duration_s, int64_t tasks)
{
    bool overtakes = false;
    int64_t missing = tasks * candidate->need.units;
    for (size_t i = 0; i < candidate->reach->part_count && missing > 0; i++) {
        struct part *part = candidate->reach->parts[i];
        int64_t cores = i + 1 == candidate->reach->part_count
                            ? missing
                            : min64(missing, timeline_offer(&part->cores, start,
                                                            hole_for(candidate, duration_s)));
        if (cores == 0)
            continue;
        timeline_take(&part->cores, start, (struct need){cores, duration_s});
        overtakes |= part->awaited_until > start;
        missing -= cores;
    }
    for (const struct cap *cap = candidate->caps.of;
         cap != END_OF(candidate->caps.of, candidate->caps.count); cap++)
        timeline_take(cap->places, start, (struct need){tasks * cap->units, duration_s});
    return overtakes;
}

void candidate_await(struct candidate *candidate, int64_t until)
{
    for (size_t i = 0; i < candidate->reach->part_count; i++)
        candidate->reach->parts[i]->awaited_until =
            max64(candidate->reach->parts[i]->awaited_until, until);
}
