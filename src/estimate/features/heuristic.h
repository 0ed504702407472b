/* The estimate that needs no state. */
#ifndef GLUEQ_ESTIMATE_FEATURES_HEURISTIC_H
#define GLUEQ_ESTIMATE_FEATURES_HEURISTIC_H

#include "estimate/features/features.h"
#include "estimate/features/log_wait.h"

/* When a job would start ahead of the queued jobs and after them, as log waits. */
struct starts {
    float first, last;
};

struct starts starts_of_job(const struct pool_forecast *pool, int64_t cores, int64_t walltime_s);
/* The medians over the shapes of the queue's newest jobs. */
struct starts starts_of_usual_job(const struct queue_features *queue,
                                  const struct pool_forecast *pool);
/* The log wait at which a short job of one core would start after the queued jobs. */
float start_of_small_job(const struct pool_forecast *pool);

/* No estimate is below this: a minute, if the queue has no room for a job now. */
float least_log_wait(const struct queue_features *queue, const struct pool_forecast *pool);

#define NEWEST_FEW 5

/* The mean over so many of the queue's newest jobs. */
float newest_log_wait(const struct queue_features *queue, size_t newest);

/* From the jobs that stand in line alone. */
struct log_waits heuristic_by_line(const struct queue_features *queue,
                                   const struct pool_forecast *pool, struct starts usual);
struct log_waits heuristic_for_queue(const struct queue_features *queue,
                                     const struct pool_forecast *pool, struct starts usual);
struct log_waits heuristic_for_job(const struct queue_features *queue,
                                   const struct pool_forecast *pool, struct starts own);

#endif
