#include "estimate/estimate.h"

#include <stdlib.h>

#include "base/number.h"

#define ASSUMED_WALLTIME_S 3600

struct estimator {
    const struct cluster *cluster;
    double *work; /* for each queue: core-seconds that running and queued jobs ask for */
    int64_t *queued_cores;
};

struct estimator *estimator_open(const struct cluster *cluster, const struct state_dir *state,
                                 const struct snapshot *snapshot, struct warnings *warnings)
{
    (void)state, (void)snapshot, (void)warnings;
    struct estimator *estimator = xcalloc(1, sizeof(*estimator));
    estimator->cluster = cluster;
    estimator->work = xcalloc(cluster->queue_count + 1, sizeof(double));
    estimator->queued_cores = xcalloc(cluster->queue_count + 1, sizeof(int64_t));
    for (const struct job *job = cluster->jobs; job < cluster->jobs + cluster->job_count; job++) {
        if (job->state != JOB_QUEUED && !job_holds_cpus(job))
            continue;
        const struct queue_set *set = &cluster->queue_sets[job->queues];
        int64_t cores = (int64_t)job->cores * job->tasks;
        int64_t walltime_s = is_finite(job->walltime_s) ? job->walltime_s : ASSUMED_WALLTIME_S;
        for (size_t i = 0; i < set->count; i++) {
            estimator->work[set->members[i]] += (double)cores * (double)walltime_s / 2;
            estimator->queued_cores[set->members[i]] += job->state == JOB_QUEUED ? cores : 0;
        }
    }
    return estimator;
}

static struct wait_estimate wait_in(const struct estimator *estimator, uint32_t index,
                                    int64_t cores, bool *seen)
{
    const struct cluster *cluster = estimator->cluster;
    const struct queue *queue = &cluster->queues[index];
    struct wait_estimate best = {UNKNOWN, UNKNOWN};
    if (seen[index] || queue->status != STATUS_PRODUCTION)
        return best;
    seen[index] = true;
    if (queue->routes) {
        const struct queue_set *set = &cluster->queue_sets[queue->destinations];
        for (size_t i = 0; i < set->count; i++) {
            struct wait_estimate wait = wait_in(estimator, set->members[i], cores, seen);
            if (wait.typical_s != UNKNOWN &&
                (best.typical_s == UNKNOWN || wait.typical_s < best.typical_s))
                best = wait;
        }
    } else if (queue->total_cpus >= cores) {
        bool fits = queue->free_cpus >= estimator->queued_cores[index] + cores;
        double drain_s = estimator->work[index] / (double)queue->total_cpus;
        best.typical_s = fits ? 0 : (int64_t)(drain_s < 1e9 ? drain_s : 1e9);
        best.worst_s = 3 * best.typical_s + 120;
    }
    return best;
}

struct wait_estimate estimator_job_wait(struct estimator *estimator, const struct job_shape *shape)
{
    bool *seen = xcalloc(estimator->cluster->queue_count, sizeof(*seen));
    struct wait_estimate wait = wait_in(estimator, shape->queue, max64(1, shape->cores), seen);
    free(seen);
    return wait;
}

void estimator_close(struct estimator *estimator)
{
    free(estimator->work);
    free(estimator->queued_cores);
    free(estimator);
}

static void publish(struct figures *figures, struct wait_estimate wait)
{
    figures->of[FIGURE_ESTIMATED_RESPONSE_TIME] = wait.typical_s;
    figures->of[FIGURE_WORST_RESPONSE_TIME] = wait.worst_s;
}

void estimate_response_times(const struct cluster *cluster, struct state_dir *state,
                             struct snapshot *snapshot, struct warnings *warnings)
{
    struct estimator *estimator = estimator_open(cluster, state, snapshot, warnings);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *view = &snapshot->queues[i];
        struct job_shape shape = {view->queue, NOT_FOUND, 1, UNKNOWN};
        struct wait_estimate wait = estimator_job_wait(estimator, &shape);
        publish(&view->figures, wait);
        for (size_t v = 0; v < view->vo_count; v++)
            publish(&view->vos[v].figures, wait);
    }
    estimator_close(estimator);
}
