/* A job whose wait is compared with what was forecast before it came. */
#ifndef GLUEQ_ESTIMATE_LESSON_H
#define GLUEQ_ESTIMATE_LESSON_H

#include "estimate/forecast.h"

struct lesson {
    uint64_t job_key, queue_key, vo_key; /* the last is 0 for none */
    int64_t ready_time;
    float weight; /* the jobs that came to a queue between two runs share a weight of 1 */
    struct shape_class shape;
    uint32_t thresholds_taught;
    bool judged; /* the methods' standings have it */
    float inputs[JOB_INPUTS];
    struct forecast forecasts[QUESTION_COUNT];
};

/* Teaches what is new since the last call. If the job has not started, `wait_s` is its age. */
void lesson_teach(struct lesson *lesson, struct knowledge *knowledge, int64_t wait_s, bool started);

#endif
