/* Which limits bind a job, and how much of each is in use. */
#ifndef GLUEQ_CAPACITY_LIMITS_H
#define GLUEQ_CAPACITY_LIMITS_H

#include "model/cluster.h"

/* One holder's use of one limit. */
struct usage {
    const struct limit *limit;
    int64_t used;
    int64_t claimed;  /* of the rest, by jobs that it has held back and that start next */
    int64_t starting; /* of what is then left, by other queued jobs that fit on free nodes */
    int64_t queued;   /* what its queued jobs ask for, but those that something else holds back */
    uint64_t visit;
};

struct limits {
    const struct cluster *cluster;
    /* The first are those of the cluster's rows. Each holder of a row for each has a later one. */
    struct usage *usages;
    size_t usage_count;
    struct intern_table holder_keys; /* of those later ones */
    struct row_list {
        uint32_t *rows;
        size_t count;
    } * of_queue, *of_name; /* rows without a name; the others, by number in `names` */
    struct intern_table names;
    struct buffer key;
    uint64_t visit;

    uint32_t *bound; /* the answer of limits_bind(): indices in usages */
    size_t bound_count, bound_room;
};

void limits_open(struct limits *limits, const struct cluster *cluster);
void limits_close(struct limits *limits);

/* Finds the limits on an owner's job in any of the queues, each once. `job` may be NULL, or tells
 * the array. A job that is not yet submitted may be anyone's where its owner has no name. */
void limits_bind(struct limits *limits, const struct owner *owner, struct queue_set queues,
                 const struct job *job);

static inline struct usage *limits_bound(const struct limits *limits, size_t nth)
{
    return &limits->usages[limits->bound[nth]];
}

/* What a job counts against a limit on that resource. */
int64_t shape_amount(const struct shape *shape, enum resource resource);
/* Not below 0. UNLIMITED for a limit of unknown size. */
int64_t usage_left(const struct usage *usage);

/* How many such jobs the bound limits on running jobs take beside those that are starting. */
int64_t limits_room(const struct limits *limits, const struct shape *shape);
void limits_add_starting(struct limits *limits, const struct shape *shape, int64_t jobs);

/* A known limit on running jobs, for whose room jobs compete. An array's is its own affair. */
static inline bool limit_has_shared_room(const struct limit *limit)
{
    return limit->kind == LIMIT_RUNNING && is_finite(limit->most) && limit->holder != HOLDER_ARRAY;
}

/* Whether it is a LIMIT_REACHED, and the job is no smaller than the one that was held back. */
static inline bool limit_is_met_by(const struct limit *limit, const struct shape *shape)
{
    return limit->kind == LIMIT_REACHED && shape_amount(shape, limit->resource) >= limit->most;
}

static inline bool limit_binds_everyone(const struct limit *limit)
{
    return limit->holder == HOLDER_ALL && limit->among == EVERYONE;
}

#endif
