/* The estimate that needs no memory. */
#ifndef GLUEQ_ESTIMATE_RULE_H
#define GLUEQ_ESTIMATE_RULE_H

#include "estimate/scale.h"
#include "estimate/survey.h"

/* When a job would start ahead of the queued jobs and after them, as levels. */
struct starts {
    float first, last;
};

struct starts starts_of_job(const struct outlook *outlook, int64_t cores, int64_t walltime_s);
/* The medians over the shapes of the queue's newest jobs. */
struct starts starts_of_usual_job(const struct situation *situation, const struct outlook *outlook);
/* The level at which a short job of one core would start after the queued jobs. */
float start_of_small_job(const struct outlook *outlook);

/* No estimate is below this: a minute, if the queue has no room for a job now. */
float least_level(const struct situation *situation, const struct outlook *outlook);

struct levels rule_for_queue(const struct situation *situation, const struct outlook *outlook,
                             struct starts usual);
struct levels rule_for_job(const struct situation *situation, const struct outlook *outlook,
                           struct starts own);

#endif
