/* A job in one queue: where it fits among that queue's CPUs and run limits. */
#ifndef GLUEQ_PLAN_BERTH_H
#define GLUEQ_PLAN_BERTH_H

#include "plan/caps.h"

struct berth {
    uint32_t queue;
    struct supply *supply;
    struct reach *reach;
    struct job_caps caps;
    struct need need; /* of one task */
};

/* The first start of a task if only CPUs counted, or UNLIMITED. */
int64_t berth_first_cpus(struct berth *berth);
/* The first start at or after `not_before`. UNLIMITED if there is none within the horizon, or once
 * the effort is spent. */
int64_t berth_earliest(struct berth *berth, int64_t not_before);
/* How many tasks could start then and run that long. */
int64_t berth_room(const struct berth *berth, int64_t start, int64_t duration_s);
/* The longest that so many tasks could run from `start`, in whole multiples of `unit_s` up to
 * `most`. */
int64_t berth_longest(const struct berth *berth, int64_t start, int64_t tasks, int64_t unit_s,
                      int64_t most);
/* The most tasks that could ever run at once. */
int64_t berth_width(const struct berth *berth);
/* Whether a run limit is used up now. */
bool berth_is_capped(const struct berth *berth);

/* Takes room that berth_room() has offered. True if a job that was planned earlier waits longer
 * for those CPUs. */
bool berth_take(struct berth *berth, int64_t start, int64_t duration_s, int64_t tasks);
/* Notes that a job waits for the queue's CPUs until then. */
void berth_await(struct berth *berth, int64_t until);

#endif
