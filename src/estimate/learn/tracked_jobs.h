/* Follows a sample of jobs from run to run, and learns from their waits. It is about single jobs
 * and users, and so private. */
#ifndef GLUEQ_ESTIMATE_LEARN_TRACKED_JOBS_H
#define GLUEQ_ESTIMATE_LEARN_TRACKED_JOBS_H

#include "estimate/learn/forecast.h"

/* A job whose wait is compared with what was forecast before it came. */
struct training_sample {
    uint64_t job_key, queue_key, vo_key; /* the last is 0 for none */
    int64_t ready_time;
    float weight; /* the jobs that came to a queue between two runs share a weight of 1 */
    struct shape_class shape;
    uint32_t thresholds_trained;
    bool judged; /* the methods' errors have it */
    /* A limit has held it back that does not bind its whole queue, so that its wait says nothing
     * about the jobs of other owners. */
    bool at_own_limit;
    float inputs[INPUT_COUNT];
    struct guesses guesses[TARGET_COUNT];
    float published; /* the typical log wait that was chosen for its queue */
};

#define SAMPLE_LIMIT 1024

/* Starts zeroed. */
struct tracked_jobs {
    struct features features;        /* of the last run; without queues if there was none */
    struct training_sample *samples; /* of jobs that still waited then; grown by APPEND */
    size_t sample_count;
    struct recent_waits users;
};

/* Learns from what has happened since the last features, which must be earlier than the cluster.
 * Jobs that were submitted in the `skipped` periods are left out. */
void tracked_jobs_learn(struct tracked_jobs *tracked, struct learned_state *learned,
                        const struct capacity *capacity, const struct jobs_by_age *by_age,
                        const struct periods *skipped);
void tracked_jobs_free(struct tracked_jobs *tracked);

#endif
