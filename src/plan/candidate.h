/* A job in one queue: where it fits in that queue's pools and limits, over time. */
#ifndef GLUEQ_PLAN_CANDIDATE_H
#define GLUEQ_PLAN_CANDIDATE_H

#include "capacity/schedule.h"

/* Starts zeroed, and keeps its memory from one job to the next. */
struct candidate {
    struct schedule *schedule;
    struct placement job;
    int64_t duration_s;
    struct search_cache *cache; /* shared by jobs whose pieces are alike in this queue; or NULL */
    struct pool_use {
        struct pool_schedule *pool;
        uint32_t needs;           /* those of the job's that the pool books */
        int64_t cores, memory_mb; /* of a piece */
        int64_t most;             /* pieces that it could ever hold */
        int64_t offer;            /* scratch, for a search */
    } * pools;
    size_t pool_count;
    struct limit_use {
        struct timeline *places;
        int64_t units; /* that one task takes */
        int64_t most;  /* units in all */
    } * limits;
    size_t limit_count;
};

/* The job's limits must be bound, as capacity_admit() leaves them. False if no pool that will have
 * CPUs free could hold it. */
bool candidate_set(struct candidate *candidate, struct schedule *schedule,
                   const struct placement *job, int64_t duration_s, struct search_cache *cache);
void candidate_free(struct candidate *candidate);

/* The first start of a task if only the nodes counted, or UNLIMITED. */
int64_t candidate_first_room(struct candidate *candidate);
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
/* Whether a limit is used up now. */
bool candidate_is_capped(const struct candidate *candidate);
/* When a job first gives back CPUs in its pools, or UNLIMITED. */
int64_t candidate_next_release(const struct candidate *candidate);

/* Takes room that candidate_room() has offered. True if a job that was planned earlier waits longer
 * for those CPUs. */
bool candidate_take(struct candidate *candidate, int64_t start, int64_t duration_s, int64_t tasks);
/* Notes that a job waits for the queue's CPUs until then. */
void candidate_await(struct candidate *candidate, int64_t until);

#endif
