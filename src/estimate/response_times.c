/* Turns the forecasts for queues that start jobs into response times for any queue and VO. */
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "estimate/estimator.h"
#include "estimate/learn/learned_state.h"

/* What makes a VO's wait differ from that of its queue as a whole. */
struct vo_case {
    const struct job_totals *own; /* NULL if it has no job in the queue */
    const struct job_totals *all;
    const struct learned_vo *known; /* may be NULL */
    int64_t max_running_jobs;       /* UNKNOWN if it has no limit of its own */
    bool at_limit;    /* it has no free slot although the queue has, maybe for jobs elsewhere */
    bool clear_road;  /* it has free slots, and only VOs at their limits have queued jobs */
    double runtime_s; /* of the queue's jobs */
    float least;      /* the log wait that no estimate for the queue is below */
};

/* Evidence from this many counts half. */
#define HALF_TRUST_JOBS 3
#define HALF_TRUST_SAMPLES 10

static float trust(double count, double half_trust)
{
    return (float)(count / (count + half_trust));
}

static float mean_log_wait(const struct job_totals *totals)
{
    return (float)(totals->log_waits / totals->running_jobs);
}

/* How much longer than all jobs the VO's have waited: those of the past, and those that run. */
static float usual_shift(const struct vo_case *vo, const struct job_totals *own)
{
    float learned = vo->known ? trust(vo->known->samples, HALF_TRUST_SAMPLES) : 0;
    float shift = vo->known ? vo->known->shift : 0;
    if (own->running_jobs > 0)
        shift += (1 - learned) * trust(own->running_jobs, HALF_TRUST_JOBS) *
                 (mean_log_wait(own) - mean_log_wait(vo->all)) / 2;
    return shift;
}

static struct log_waits vo_adjust(struct log_waits queue, const struct vo_case *vo)
{
    static const struct job_totals no_jobs;
    const struct job_totals *own = vo->own ? vo->own : &no_jobs;
    if (vo->clear_road)
        return (struct log_waits){vo->least, queue.worst};

    /* Shares and priorities matter only while jobs compete. */
    bool contended = own->queued_jobs > 0 || queue.typical >= log_wait_of(MINUTE_S);
    float shift = contended ? usual_shift(vo, own) : 0;

    /* Its jobs stand in line while those of others pass. */
    float stuck = log_wait_of(own->not_overtaken_s);
    float beyond = stuck - fmaxf(queue.typical, log_wait_of(vo->all->not_overtaken_s));
    if (beyond > 0)
        shift = fmaxf(shift, trust(own->not_overtaken_jobs, HALF_TRUST_JOBS) * beyond / 2);

    double running = own->running_jobs;
    if (vo->at_limit && is_finite(vo->max_running_jobs))
        running = fmax(running, (double)vo->max_running_jobs);
    double limit_s = wait_at_limit(running + own->queued_jobs, vo->max_running_jobs, vo->runtime_s);
    float typical = log_wait_of(seconds_of(fmaxf(vo->least, queue.typical + shift)) + limit_s);
    float worst = log_wait_of(seconds_of(queue.worst + fmaxf(0, shift)) + 2 * limit_s);
    return (struct log_waits){typical, fmaxf(worst, stuck)};
}

static const struct wait_estimate unknown_wait = {UNKNOWN, UNKNOWN};

/* A queue that would start the job, and what it promises to no VO in particular. */
struct destination {
    uint32_t queue;
    const struct queue_view *view; /* NULL if the queue is hidden */
    struct log_waits log_waits;
    bool only_limited_wait; /* jobs are queued, but only those of VOs at their limits */
};

static bool is_at_limit(const struct queue_view *queue, const struct vo_view *vo)
{
    return vo->figures.of[FIGURE_FREE_JOB_SLOTS] == 0 &&
           queue->figures.of[FIGURE_FREE_JOB_SLOTS] > 0;
}

static bool only_limited_wait(const struct queue_view *queue)
{
    int64_t limited = 0;
    for (size_t i = 0; i < queue->vo_count; i++)
        if (is_at_limit(queue, &queue->vos[i]))
            limited += queue->vos[i].figures.of[FIGURE_QUEUED_JOBS];
    return limited > 0 && limited == queue->figures.of[FIGURE_QUEUED_JOBS];
}

static bool takes(const struct queue *queue, const struct job_shape *shape)
{
    return shape->cores <= queue->total_cpus && !exceeds(shape->cores, queue->max_job_cores) &&
           !exceeds(shape->walltime_s, queue->max_walltime_s);
}

static bool make_destination(const struct estimator *estimator, uint32_t queue,
                             const struct job_shape *shape, struct destination *destination)
{
    const struct features *features = &estimator->tracked.features;
    const struct queue *facts = &estimator->cluster->queues[queue];
    if (features->queues[queue].pool == NOT_FOUND || (shape && !takes(facts, shape)))
        return false;
    float inputs[JOB_INPUTS];
    struct forecast forecast = forecast_for_queue(&estimator->learned, features, queue, inputs);
    if (shape)
        forecast = forecast_for_job(&estimator->learned, features, queue, max64(1, shape->cores),
                                    assumed_walltime(facts, shape->walltime_s),
                                    shape->planned_wait_s, inputs);
    *destination = (struct destination){.queue = queue, .log_waits = forecast.chosen};
    for (size_t i = 0; estimator->snapshot && i < estimator->snapshot->queue_count; i++)
        if (estimator->snapshot->queues[i].queue == queue)
            destination->view = &estimator->snapshot->queues[i];
    destination->only_limited_wait = destination->view && only_limited_wait(destination->view);
    return true;
}

struct destinations {
    struct destination *items; /* the caller frees them */
    size_t count;
};

/* The queue's own, or those of all that it routes to, through any chain of open queues. */
static struct destinations find_destinations(const struct estimator *estimator, uint32_t queue,
                                             const struct job_shape *shape)
{
    const struct cluster *cluster = estimator->cluster;
    struct destinations destinations = {0};
    struct intern_table reached = {0};
    struct destination destination;
    if (make_destination(estimator, queue, shape, &destination))
        *APPEND(destinations.items, destinations.count) = destination;
    else
        intern_add_bytes(&reached, &queue, sizeof queue);
    for (size_t i = 0; i < reached.count; i++) {
        memcpy(&queue, reached.items[i].text, sizeof queue);
        const struct queue *facts = &cluster->queues[queue];
        if (facts->routes && facts->status == STATUS_PRODUCTION) {
            const struct queue_set *set = &cluster->queue_sets[facts->destinations];
            for (size_t member = 0; member < set->count; member++)
                intern_add_bytes(&reached, &set->members[member], sizeof queue);
        } else if (make_destination(estimator, queue, shape, &destination)) {
            *APPEND(destinations.items, destinations.count) = destination;
        }
    }
    intern_free(&reached);
    return destinations;
}

/* False if the VO may not use the queue. */
static bool waits_of_vo(const struct estimator *estimator, const struct destination *destination,
                        uint32_t vo, struct log_waits *log_waits)
{
    const struct vo_view *view = NULL;
    for (size_t i = 0; destination->view && !view && i < destination->view->vo_count; i++)
        if (destination->view->vos[i].vo == vo)
            view = &destination->view->vos[i];
    if (destination->view && !view)
        return false;

    const struct features *features = &estimator->tracked.features;
    const struct queue_features *own = &features->queues[destination->queue];
    const struct queue_stats *stats = &estimator->stats.queues[destination->queue];
    int64_t limit = view ? view->figures.of[FIGURE_MAX_RUNNING_JOBS] : UNKNOWN;
    bool at_limit = view && is_at_limit(destination->view, view);
    bool limit_is_own =
        at_limit || limit != estimator->cluster->queues[destination->queue].max_running_jobs;
    const struct vo_case facts = {
        .own = stats->vos ? &stats->vos[vo] : NULL,
        .all = &stats->all,
        .known =
            learned_vo_find(&estimator->learned, key_of_name(estimator->cluster->vos[vo].name)),
        .max_running_jobs = limit_is_own ? limit : UNKNOWN,
        .at_limit = at_limit,
        .clear_road = destination->only_limited_wait && !at_limit,
        .runtime_s = estimator->runtimes_s[destination->queue],
        .least = least_log_wait(own, &features->pools[own->pool]),
    };
    *log_waits = vo_adjust(destination->log_waits, &facts);
    return true;
}

static int64_t whole_seconds(float log_wait)
{
    return llround(seconds_of(clamp(log_wait, 0, log_wait_of(HORIZON_S))));
}

static struct wait_estimate best_wait(const struct estimator *estimator,
                                      const struct destinations *destinations, uint32_t vo)
{
    struct wait_estimate best = unknown_wait;
    for (size_t i = 0; i < destinations->count; i++) {
        struct log_waits log_waits = destinations->items[i].log_waits;
        if (vo != NOT_FOUND && !waits_of_vo(estimator, &destinations->items[i], vo, &log_waits))
            continue;
        int64_t typical_s = whole_seconds(log_waits.typical);
        int64_t worst_s = max64(typical_s, whole_seconds(log_waits.worst));
        if (best.typical_s == UNKNOWN || typical_s < best.typical_s ||
            (typical_s == best.typical_s && worst_s < best.worst_s))
            best = (struct wait_estimate){typical_s, worst_s};
    }
    return best;
}

struct wait_estimate estimator_job_wait(struct estimator *estimator, const struct job_shape *shape)
{
    struct destinations destinations = find_destinations(estimator, shape->queue, shape);
    struct wait_estimate wait = best_wait(estimator, &destinations, shape->vo);
    free(destinations.items);
    return wait;
}

static void set_figures(struct figures *figures, struct wait_estimate wait)
{
    figures->of[FIGURE_ESTIMATED_RESPONSE_TIME] = wait.typical_s;
    figures->of[FIGURE_WORST_RESPONSE_TIME] = wait.worst_s;
}

void estimator_publish(const struct estimator *estimator, struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *view = &snapshot->queues[i];
        struct destinations destinations = {0};
        if (view->figures.of[FIGURE_STATUS] == STATUS_PRODUCTION)
            destinations = find_destinations(estimator, view->queue, NULL);
        set_figures(&view->figures, best_wait(estimator, &destinations, NOT_FOUND));
        for (size_t vo = 0; vo < view->vo_count; vo++) {
            struct figures *figures = &view->vos[vo].figures;
            bool open = figures->of[FIGURE_STATUS] == STATUS_PRODUCTION;
            set_figures(figures, open ? best_wait(estimator, &destinations, view->vos[vo].vo)
                                      : unknown_wait);
        }
        free(destinations.items);
    }
}
