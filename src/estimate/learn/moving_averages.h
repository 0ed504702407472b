/* Running averages of how a queue has behaved. Zeroed, they say nothing. */
#ifndef GLUEQ_ESTIMATE_LEARN_MOVING_AVERAGES_H
#define GLUEQ_ESTIMATE_LEARN_MOVING_AVERAGES_H

#include "estimate/features/queue_stats.h"

#define SHAPE_CLASSES 32
#define PROMPT_S 120 /* a wait below this is short */

/* A mean that forgets. */
struct average {
    float mean, weight;
};

/* The weight tops out at `memory`. */
void average_add(struct average *average, float value, float weight, float memory);

/* Cores and walltime, each in half doublings. */
struct shape_class {
    uint32_t cores, walltime;
};

struct moving_averages {
    /* Of the waits of started jobs, as log waits: the last few, many, and the share that is short.
     */
    struct average latest, usual, prompt;
    struct shape_average {
        struct shape_class shape;
        struct average log_wait;
    } shapes[SHAPE_CLASSES]; /* the one that started last comes first */
    size_t shape_count;

    /* By Little's law, core-seconds used for each core that is given back is the mean run time. */
    float running_cores; /* at the last run */
    float used_core_s, ended_cores;
};

struct shape_class shape_class_of(int64_t cores, int64_t walltime_s);
/* In doublings of cores and of walltime, added. */
float shape_distance(struct shape_class a, struct shape_class b);

void averages_note_start(struct moving_averages *averages, struct shape_class shape, float log_wait,
                         float weight);
/* `interval_s` has passed since the last run; 0 if there was none. True if a job has ended. */
bool averages_note_turnover(struct moving_averages *averages, const struct queue_stats *stats,
                            int64_t interval_s);
/* How long the queue's jobs run. */
double averages_runtime(const struct moving_averages *averages, const struct job_totals *totals);

#endif
