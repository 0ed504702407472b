/* What is free over time: cores, memory, or places under a limit. Times are seconds on any one
 * clock. A profile is the bare step function; a timeline also remembers its searches. */
#ifndef GLUEQ_CAPACITY_TIMELINE_H
#define GLUEQ_CAPACITY_TIMELINE_H

#include <stddef.h>
#include <stdint.h>

#include "model/value.h"

struct profile_step {
    int64_t time;
    int64_t free_units; /* until the next step; after the last one, for ever */
};

/* Starts zeroed; then call profile_reset(). An operation is at worst linear in the steps. */
struct profile {
    struct profile_step *steps; /* by time */
    size_t count, capacity;
};

/* Makes it flat from `now` on. No time given later may lie before `now`. */
void profile_reset(struct profile *profile, int64_t now, int64_t free_units);
void profile_copy(struct profile *to, const struct profile *from);
void profile_free(struct profile *profile);

/* Frees units from `time` on. Cheapest in the order of time. */
void profile_release(struct profile *profile, int64_t time, int64_t units);
/* Takes units for a while, whether they are free or not. Any duration may be UNLIMITED. */
void profile_reserve(struct profile *profile, int64_t start, int64_t duration_s, int64_t units);

/* The first time at or after `not_before` when the units stay free that long, or UNLIMITED. */
int64_t profile_earliest(const struct profile *profile, int64_t not_before, int64_t duration_s,
                         int64_t units);
/* The fewest units that are free during that while. */
int64_t profile_fewest_free(const struct profile *profile, int64_t start, int64_t duration_s);
/* How long the units stay free from `start`: 0 to UNLIMITED. */
int64_t profile_hole_length(const struct profile *profile, int64_t start, int64_t units);

/* Some units for some time. The duration is above 0, and may be UNLIMITED. */
struct need {
    int64_t units, duration_s;
};

/* What searches have found out: no need at least as large as a known one starts before it.
 * Starts zeroed. */
struct search_cache {
    struct cache_row *rows; /* by units */
    size_t row_count;
};

/* The time before which the need cannot start; 0 if nothing is known. */
int64_t search_cache_find(const struct search_cache *cache, struct need need, int64_t *step_budget);
void search_cache_raise(struct search_cache *cache, struct need need, int64_t start);
void search_cache_free(struct search_cache *cache);

/* Units are only ever taken once searches begin. So a hole that was not there before is not there
 * now, and a search resumes where an earlier one ended. Each operation takes the steps that it
 * touched from the budget. */
struct timeline {
    struct profile profile;
    struct search_cache cache;
    int64_t *step_budget;
};

void timeline_open(struct timeline *timeline, int64_t now, int64_t units, int64_t *step_budget);
void timeline_close(struct timeline *timeline);

/* The first start at or after `not_before`, or UNLIMITED. */
int64_t timeline_earliest(struct timeline *timeline, int64_t not_before, struct need need);
/* The units that are free for that whole while; not below 0. */
int64_t timeline_offer(const struct timeline *timeline, int64_t start, int64_t duration_s);
void timeline_take(struct timeline *timeline, int64_t start, struct need need);

static inline int64_t end_after(int64_t start, int64_t duration_s)
{
    return duration_s > UNLIMITED - start ? UNLIMITED : start + duration_s;
}

#endif
