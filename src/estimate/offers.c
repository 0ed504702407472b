/* Turns the forecasts for queues that start jobs into answers for any queue and VO. */
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "estimate/estimator.h"
#include "estimate/vo.h"

static const struct wait_estimate unknown_wait = {UNKNOWN, UNKNOWN};

/* A queue that would start the job, and what it promises to no VO in particular. */
struct offer {
    uint32_t queue;
    const struct queue_view *view; /* NULL if the queue is hidden */
    struct levels levels;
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

static bool make_offer(const struct estimator *estimator, uint32_t queue,
                       const struct job_shape *shape, struct offer *offer)
{
    const struct survey *survey = &estimator->watch.survey;
    const struct queue *facts = &estimator->cluster->queues[queue];
    if (survey->situations[queue].pool == NOT_FOUND || (shape && !takes(facts, shape)))
        return false;
    float inputs[JOB_INPUTS];
    struct forecast forecast = forecast_for_queue(&estimator->knowledge, survey, queue, inputs);
    if (shape)
        forecast = forecast_for_job(&estimator->knowledge, survey, queue, max64(1, shape->cores),
                                    assumed_walltime(facts, shape->walltime_s),
                                    shape->planned_wait_s, inputs);
    *offer = (struct offer){.queue = queue, .levels = forecast.chosen};
    for (size_t i = 0; estimator->snapshot && i < estimator->snapshot->queue_count; i++)
        if (estimator->snapshot->queues[i].queue == queue)
            offer->view = &estimator->snapshot->queues[i];
    offer->only_limited_wait = offer->view && only_limited_wait(offer->view);
    return true;
}

struct offers {
    struct offer *items; /* the caller frees them */
    size_t count;
};

/* The queue's own, or those of all that it routes to, through any chain of open queues. */
static struct offers collect_offers(const struct estimator *estimator, uint32_t queue,
                                    const struct job_shape *shape)
{
    const struct cluster *cluster = estimator->cluster;
    struct offers offers = {0};
    struct intern_table reached = {0};
    struct offer offer;
    if (make_offer(estimator, queue, shape, &offer))
        *APPEND(offers.items, offers.count) = offer;
    else
        intern_add_bytes(&reached, &queue, sizeof queue);
    for (size_t i = 0; i < reached.count; i++) {
        memcpy(&queue, reached.items[i].text, sizeof queue);
        const struct queue *facts = &cluster->queues[queue];
        if (facts->routes && facts->status == STATUS_PRODUCTION) {
            const struct queue_set *set = &cluster->queue_sets[facts->destinations];
            for (size_t member = 0; member < set->count; member++)
                intern_add_bytes(&reached, &set->members[member], sizeof queue);
        } else if (make_offer(estimator, queue, shape, &offer)) {
            *APPEND(offers.items, offers.count) = offer;
        }
    }
    intern_free(&reached);
    return offers;
}

/* False if the VO may not use the queue. */
static bool offer_to_vo(const struct estimator *estimator, const struct offer *offer, uint32_t vo,
                        struct levels *levels)
{
    const struct vo_view *view = NULL;
    for (size_t i = 0; offer->view && !view && i < offer->view->vo_count; i++)
        if (offer->view->vos[i].vo == vo)
            view = &offer->view->vos[i];
    if (offer->view && !view)
        return false;

    const struct survey *survey = &estimator->watch.survey;
    const struct situation *situation = &survey->situations[offer->queue];
    const struct queue_census *census = &estimator->census.queues[offer->queue];
    int64_t limit = view ? view->figures.of[FIGURE_MAX_RUNNING_JOBS] : UNKNOWN;
    bool at_limit = view && is_at_limit(offer->view, view);
    bool limit_is_own =
        at_limit || limit != estimator->cluster->queues[offer->queue].max_running_jobs;
    const struct vo_case facts = {
        .own = census->vos ? &census->vos[vo] : NULL,
        .all = &census->all,
        .known = knowledge_of_vo(&estimator->knowledge, key_of_name(estimator->cluster->vos[vo])),
        .max_running_jobs = limit_is_own ? limit : UNKNOWN,
        .at_limit = at_limit,
        .clear_road = offer->only_limited_wait && !at_limit,
        .runtime_s = estimator->runtimes_s[offer->queue],
        .least = least_level(situation, &survey->outlooks[situation->pool]),
    };
    *levels = vo_adjust(offer->levels, &facts);
    return true;
}

static int64_t whole_seconds(float level)
{
    return llround(seconds_of(clamp(level, 0, level_of(HORIZON_S))));
}

static struct wait_estimate best_wait(const struct estimator *estimator,
                                      const struct offers *offers, uint32_t vo)
{
    struct wait_estimate best = unknown_wait;
    for (size_t i = 0; i < offers->count; i++) {
        struct levels levels = offers->items[i].levels;
        if (vo != NOT_FOUND && !offer_to_vo(estimator, &offers->items[i], vo, &levels))
            continue;
        int64_t typical_s = whole_seconds(levels.typical);
        int64_t worst_s = max64(typical_s, whole_seconds(levels.worst));
        if (best.typical_s == UNKNOWN || typical_s < best.typical_s ||
            (typical_s == best.typical_s && worst_s < best.worst_s))
            best = (struct wait_estimate){typical_s, worst_s};
    }
    return best;
}

struct wait_estimate estimator_job_wait(struct estimator *estimator, const struct job_shape *shape)
{
    struct offers offers = collect_offers(estimator, shape->queue, shape);
    struct wait_estimate wait = best_wait(estimator, &offers, shape->vo);
    free(offers.items);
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
        struct offers offers = {0};
        if (view->figures.of[FIGURE_STATUS] == STATUS_PRODUCTION)
            offers = collect_offers(estimator, view->queue, NULL);
        set_figures(&view->figures, best_wait(estimator, &offers, NOT_FOUND));
        for (size_t vo = 0; vo < view->vo_count; vo++) {
            struct figures *figures = &view->vos[vo].figures;
            bool open = figures->of[FIGURE_STATUS] == STATUS_PRODUCTION;
            set_figures(figures,
                        open ? best_wait(estimator, &offers, view->vos[vo].vo) : unknown_wait);
        }
        free(offers.items);
    }
}
