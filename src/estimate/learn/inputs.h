/* What the regressions are told about a job to come. Each input is scaled to about -1 to 1. */
#ifndef GLUEQ_ESTIMATE_LEARN_INPUTS_H
#define GLUEQ_ESTIMATE_LEARN_INPUTS_H

#include "estimate/features/heuristic.h"
#include "estimate/learn/moving_averages.h"
#include "estimate/learn/recent_waits.h"

/* What is known of the job. Each has a regression, and a block of inputs, of its own. */
enum target {
    TARGET_QUEUE,
    TARGET_JOB, /* its cores and walltime */
    TARGET_VO,
    TARGET_USER, /* and all the above */
    TARGET_COUNT,
};

/* The stored weights depend on the order: new inputs go to the end of their block. */
enum {
    QUEUE_INPUTS = 41,
    JOB_INPUTS = 27,
    VO_INPUTS = 18,
    USER_INPUTS = 16,
    INPUT_COUNT = QUEUE_INPUTS + JOB_INPUTS + VO_INPUTS + USER_INPUTS,
};

struct input_range {
    size_t first, past;
};

struct input_range input_block(enum target block);

static inline bool target_uses(enum target target, enum target block)
{
    return block == TARGET_QUEUE || block == target || target == TARGET_USER;
}

static inline float log_wait_input(float log_wait)
{
    return log_wait / 3 - 1;
}

/* Of weighted submissions: three points of their log waits, and two shares. */
struct wait_summary {
    float low, median, high;
    float prompt, queued;
};

/* The latest jobs of a queue, a VO or a user. */
struct past {
    const struct activity *activity;
    const struct wait_list *waits;
};

struct inputs {
    /* Set by the caller: */
    const struct features *features;
    const struct queue_features *queue;
    const struct pool_forecast *pool;
    const struct moving_averages *averages;
    const struct recent_waits *queue_waits, *user_waits;
    int64_t end_time; /* when a job was last seen to have ended */

    float values[INPUT_COUNT];

    /* What later blocks build on: */
    struct past of_queue, of_vo;
    struct wait_summary queue_summary, shape_summary;
    struct submission job;
    float queue_slots, vo_slots;
};

/* Each fills its block, and needs those that its target uses. Where a key is 0, the VO's jobs stand
 * in for the user's, and the queue's for the VO's. */
void inputs_of_queue(struct inputs *inputs, struct starts usual);
void inputs_of_job(struct inputs *inputs, int64_t cores, int64_t walltime_s);
void inputs_of_vo(struct inputs *inputs, uint64_t vo_key);
void inputs_of_user(struct inputs *inputs, uint64_t user_key);
/* It has no job in the queue, now or lately. All such VOs have the same inputs. */
bool vo_is_absent(const struct inputs *inputs, uint64_t vo_key);

#endif
