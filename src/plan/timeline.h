/* Free units over time, cores or a limit's places, that are only ever taken once searches begin.
 * So a hole that was not there before is not there now, and a search resumes where an earlier one
 * ended. Each operation takes the steps that it touched from `effort`. */
#ifndef GLUEQ_PLAN_TIMELINE_H
#define GLUEQ_PLAN_TIMELINE_H

#include "estimate/profile.h"

/* Some units for some time. The duration is above 0, and may be UNLIMITED. */
struct need {
    int64_t units, duration_s;
};

/* What searches have found out: no need at least as large as a known one starts before it.
 * Starts zeroed. */
struct floors {
    struct floor_row *rows; /* by units */
    size_t row_count;
};

/* The time before which the need cannot start; 0 if nothing is known. */
int64_t floors_find(const struct floors *floors, struct need need, int64_t *effort);
void floors_raise(struct floors *floors, struct need need, int64_t start);
void floors_free(struct floors *floors);

struct timeline {
    struct profile profile;
    struct floors floors;
    int64_t *effort;
};

void timeline_open(struct timeline *timeline, int64_t now, int64_t units, int64_t *effort);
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
