#include "estimate/habits.h"

#include <stdlib.h>
#include <string.h>

#include "estimate/scale.h"
#include "estimate/survey.h"

/* In lessons. */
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
static struct shape_habit *touch_shape(struct habits *habits, struct shape_class shape)
{
    struct shape_habit habit = {.shape = shape};
    size_t place = 0;
    while (place < habits->shape_count && shape_distance(habits->shapes[place].shape, shape) > 0)
        place++;
    if (place < habits->shape_count)
        habit = habits->shapes[place];
    else if (place < SHAPE_CLASSES)
        habits->shape_count++;
    else
        place--;
    memmove(&habits->shapes[1], &habits->shapes[0], place * sizeof habit);
    habits->shapes[0] = habit;
    return &habits->shapes[0];
}

void habits_note_start(struct habits *habits, struct shape_class shape, float level, float weight)
{
    average_add(&habits->latest, level, weight, LATEST_MEMORY);
    average_add(&habits->usual, level, weight, USUAL_MEMORY);
    average_add(&habits->prompt, level < level_of(2 * MINUTE_S) ? 1 : 0, weight, USUAL_MEMORY);
    average_add(&touch_shape(habits, shape)->level, level, weight, SHAPE_MEMORY);
}

/* Follows the cores that were in use at the last run. If hardly any of those jobs can have lasted
 * the interval, it says nothing about their length. */
void habits_note_turnover(struct habits *habits, const struct queue_census *census,
                          int64_t interval_s)
{
    float before = habits->running_cores;
    float ended = clamp(before - (float)census->lasting_cores, 0, before);
    float kept = expf(-(float)interval_s / TURNOVER_MEMORY_S);
    bool telling = (double)interval_s <= fmax(HOUR_S, habits_runtime(habits, &census->all));
    habits->ended_cores *= kept;
    habits->used_core_s *= kept;
    if (interval_s > 0 && telling) {
        habits->ended_cores += ended;
        habits->used_core_s += (float)interval_s * (before - ended / 2);
    }
    habits->running_cores = (float)census->all.running_cores;
}

double habits_runtime(const struct habits *habits, const struct tally *tally)
{
    double cores = GLANCE_JOBS * fmax(1, tally->running_cores / fmax(1, tally->running_jobs));
    double runtime_s =
        (habits->used_core_s + cores * runtime_at_a_glance(tally)) / (habits->ended_cores + cores);
    return fmin(runtime_s, HORIZON_S);
}
