/* A job in one queue: where it fits among that queue's CPUs and run limits. */
#ifndef GLUEQ_PLAN_CANDIDATE_H
#define GLUEQ_PLAN_CANDIDATE_H

#include "plan/caps.h"

struct candidate {
    uint32_t queue;
    struct supply *supply;
    struct reach *reach;
    struct job_caps caps;
    struct need need; /* of one task */
};

/* The first start of a task if only CPUs counted, or UNLIMITED. */
int64_t candidate_first_cpus(struct candidate *candidate);
/* The first start at or after `not_before`. UNLIMITED if there is none within the horizon, or once
 * the budget is spent. */
int64_t candidate_earliest(struct candidate *candidate, int64_t not_before);
/* How many tasks could start then and run that long. */
int64_t candidate_room(const struct candidate *candidate, int64_t start, int64_t duration_s);
/* The longest that so many tasks could run from `start`, in whole multiples of `unit_s` up to
 * `most`. */
int64_t candidate_longest(const struct candidate *candidate, int64_t start, int64_t tasks,
                          int64_t unit_s, int64_t most);
/* The most tasks that could ever run at once. */
int64_t candidate_width(const struct candidate *candidate);
/* Whether a run limit is used up now. */
bool candidate_is_capped(const struct candidate *candidate);

/* Takes room that candidate_room() has offered. True if a job that was planned earlier waits longer
 * for those CPUs. */
bool candidate_take(struct candidate *candidate, int64_t start, int64_t duration_s, int64_t tasks);
/* Notes that a job waits for the queue's CPUs until then. */
void candidate_await(struct candidate *candidate, int64_t until);

#endif
