/* Free cores over time, as a step function. Times are seconds on any one clock. */
#ifndef GLUEQ_ESTIMATE_PROFILE_H
#define GLUEQ_ESTIMATE_PROFILE_H

#include <stddef.h>
#include <stdint.h>

#include "model/value.h"

struct profile_step {
    int64_t time;
    int64_t free_cores; /* until the next step; after the last one, for ever */
};

/* Starts zeroed; then call profile_reset(). An operation is at worst linear in the steps. */
struct profile {
    struct profile_step *steps; /* by time */
    size_t count, capacity;
};

/* Makes it flat from `now` on. No time given later may lie before `now`. */
void profile_reset(struct profile *profile, int64_t now, int64_t free_cores);
void profile_copy(struct profile *to, const struct profile *from);
void profile_free(struct profile *profile);

/* Frees cores from `time` on. Cheapest in the order of time. */
void profile_release(struct profile *profile, int64_t time, int64_t cores);
/* Takes cores for a while, whether they are free or not. Any duration may be UNLIMITED. */
void profile_reserve(struct profile *profile, int64_t start, int64_t duration_s, int64_t cores);

/* The first time at or after `not_before` when the cores stay free that long, or UNLIMITED. */
int64_t profile_earliest(const struct profile *profile, int64_t not_before, int64_t duration_s,
                         int64_t cores);
/* The fewest cores that are free during that while. */
int64_t profile_fewest_free(const struct profile *profile, int64_t start, int64_t duration_s);
/* How long the cores stay free from `start`: 0 to UNLIMITED. */
int64_t profile_hole_length(const struct profile *profile, int64_t start, int64_t cores);

#endif
