#include "estimate/learn/moving_averages.h"

#include <stdlib.h>
#include <string.h>

#include "estimate/features/features.h"
#include "estimate/features/log_wait.h"

/* In samples. */
#define LATEST_MEMORY 3
#define USUAL_MEMORY 30
#define SHAPE_MEMORY 3

#define TURNOVER_MEMORY_S DAY_S
/* What the running jobs suggest weighs as much as this many that were seen to end. */
#define GLANCE_JOBS 20

void average_add(struct average *average, float value, float weight, float memory)
{
    average->weight = fminf(average->weight + weight, memory);
    if (average->weight > 0)
        average->mean += (value - average->mean) * fminf(1, weight / average->weight);
}

static uint32_t half_doublings(int64_t number)
{
    return (uint32_t)lroundf(2 * log2f(fmaxf(1, (float)number)));
}

struct shape_class shape_class_of(int64_t cores, int64_t walltime_s)
{
    return (struct shape_class){half_doublings(cores), half_doublings(walltime_s)};
}

float shape_distance(struct shape_class a, struct shape_class b)
{
    return (fabsf((float)a.cores - (float)b.cores) + fabsf((float)a.walltime - (float)b.walltime)) /
           2;
}

/* Moves the class to the front; a new one pushes out the stalest. */
static struct shape_average *touch_shape(struct moving_averages *averages, struct shape_class shape)
{
    struct shape_average average = {.shape = shape};
    size_t place = 0;
    while (place < averages->shape_count &&
           shape_distance(averages->shapes[place].shape, shape) > 0)
        place++;
    if (place < averages->shape_count)
        average = averages->shapes[place];
    else if (place < SHAPE_CLASSES)
        averages->shape_count++;
    else
        place--;
    memmove(&averages->shapes[1], &averages->shapes[0], place * sizeof average);
    averages->shapes[0] = average;
    return &averages->shapes[0];
}

void averages_note_start(struct moving_averages *averages, struct shape_class shape, float log_wait,
                         float weight)
{
    average_add(&averages->latest, log_wait, weight, LATEST_MEMORY);
    average_add(&averages->usual, log_wait, weight, USUAL_MEMORY);
    average_add(&averages->prompt, log_wait < log_wait_of(PROMPT_S) ? 1 : 0, weight, USUAL_MEMORY);
    average_add(&touch_shape(averages, shape)->log_wait, log_wait, weight, SHAPE_MEMORY);
}

/* Follows the cores that were in use at the last run. If hardly any of those jobs can have lasted
 * the interval, it says nothing about their length. */
bool averages_note_turnover(struct moving_averages *averages, const struct queue_stats *stats,
                            int64_t interval_s)
{
    float before = averages->running_cores;
    float ended = clamp(before - (float)stats->lasting_cores, 0, before);
    float kept = expf(-(float)interval_s / TURNOVER_MEMORY_S);
    bool telling = (double)interval_s <= fmax(HOUR_S, averages_runtime(averages, &stats->all));
    averages->ended_cores *= kept;
    averages->used_core_s *= kept;
    if (interval_s > 0 && telling) {
        averages->ended_cores += ended;
        averages->used_core_s += (float)interval_s * (before - ended / 2);
    }
    averages->running_cores = (float)stats->all.running_cores;
    return ended > 0;
}

double averages_runtime(const struct moving_averages *averages, const struct job_totals *totals)
{
    double cores = GLANCE_JOBS * fmax(1, totals->running_cores / fmax(1, totals->running_jobs));
    double runtime_s = (averages->used_core_s + cores * runtime_at_a_glance(totals)) /
                       (averages->ended_cores + cores);
    return fmin(runtime_s, HORIZON_S);
}
