#include "estimate/learn/learned_state.h"

#include <stdlib.h>

struct learned_queue *learned_queue_find(const struct learned_state *learned, uint64_t key)
{
    for (size_t i = 0; i < learned->queue_count; i++)
        if (learned->queues[i].key == key)
            return &learned->queues[i];
    return NULL;
}

const struct learned_queue *learned_queue_or_blank(const struct learned_state *learned,
                                                   uint64_t key)
{
    static const struct learned_queue nothing;
    const struct learned_queue *known = learned_queue_find(learned, key);
    return known ? known : &nothing;
}

struct learned_vo *learned_vo_find(const struct learned_state *learned, uint64_t key)
{
    for (size_t i = 0; i < learned->vo_count; i++)
        if (learned->vos[i].key == key)
            return &learned->vos[i];
    return NULL;
}

static void forget_gone_queues(struct learned_state *learned, const struct cluster *cluster)
{
    bool present[KNOWN_QUEUE_LIMIT] = {false};
    for (size_t i = 0; i < cluster->queue_count; i++) {
        const struct learned_queue *known =
            learned_queue_find(learned, key_of_name(cluster->queues[i].name));
        if (known)
            present[known - learned->queues] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < learned->queue_count; i++)
        if (present[i])
            learned->queues[kept++] = learned->queues[i];
    learned->queue_count = kept;
}

void learned_state_add_names(struct learned_state *learned, const struct cluster *cluster)
{
    if (learned->queue_count == KNOWN_QUEUE_LIMIT)
        forget_gone_queues(learned, cluster);
    for (size_t i = 0; i < cluster->queue_count && learned->queue_count < KNOWN_QUEUE_LIMIT; i++) {
        uint64_t key = key_of_name(cluster->queues[i].name);
        if (cluster->queues[i].total_cpus > 0 && !learned_queue_find(learned, key))
            APPEND(learned->queues, learned->queue_count)->key = key;
    }
    for (size_t i = 0; i < cluster->vo_count && learned->vo_count < KNOWN_VO_LIMIT; i++) {
        uint64_t key = key_of_name(cluster->vos[i].name);
        if (!learned_vo_find(learned, key))
            APPEND(learned->vos, learned->vo_count)->key = key;
    }
}

void learned_state_free(struct learned_state *learned)
{
    free(learned->queues);
    free(learned->vos);
    *learned = (struct learned_state){0};
}

/* The samples that a load class needs before anything but the heuristic is published in it. */
#define PROOF_WEIGHT 20
/* The regression's worst wait is hedged with this much of the heuristic's, and keeps a distance in
 * log waits. */
#define WORST_HEDGE 0.2F
#define WORST_LEAST_MARGIN 0.2F

struct example example_of(enum target target, const float *inputs)
{
    return (struct example){inputs, target == TARGET_JOB ? JOB_INPUTS : QUEUE_INPUTS};
}

enum load_class forecast_load_class(const struct forecast *forecast)
{
    if (forecast->heuristic.typical < log_wait_of(MINUTE_S))
        return LOAD_QUIET;
    return forecast->heuristic.typical < log_wait_of(HOUR_S) ? LOAD_BUSY : LOAD_BACKLOG;
}

float forecast_typical(const struct forecast *forecast, const struct learned_queue *known,
                       enum method method)
{
    if (method == METHOD_DRAIN)
        return forecast->drain > 0 ? fmaxf(0, forecast->drain + known->drain_offset) : 0;
    return method == METHOD_REGRESSION ? forecast->regression.typical : forecast->heuristic.typical;
}

static struct log_waits choose(const struct forecast *forecast, const struct learned_queue *known,
                               enum target target, float least)
{
    const struct average *excess =
        known->method_errors[target].excess[forecast_load_class(forecast)];
    if (excess[METHOD_HEURISTIC].weight < PROOF_WEIGHT)
        return forecast->heuristic;
    enum method best = METHOD_HEURISTIC;
    for (enum method method = METHOD_HEURISTIC; method < METHOD_COUNT; method++)
        if (excess[method].mean < excess[best].mean)
            best = method;
    float typical = fmaxf(least, forecast_typical(forecast, known, best));
    float worst =
        (1 - WORST_HEDGE) * forecast->regression.worst + WORST_HEDGE * forecast->heuristic.worst;
    return (struct log_waits){typical, fmaxf(worst, typical + WORST_LEAST_MARGIN)};
}

/* What all methods go by. */
struct basis {
    const struct learned_state *learned;
    const struct learned_queue *known;
    const struct queue_features *queue;
    const struct pool_forecast *pool;
};

static struct basis basis_of(const struct learned_state *learned, const struct features *features,
                             size_t index)
{
    const struct queue_features *queue = &features->queues[index];
    return (struct basis){learned, learned_queue_or_blank(learned, queue->key), queue,
                          &features->pools[queue->pool]};
}

static struct forecast complete(const struct basis *basis, enum target target,
                                struct log_waits heuristic, const float *inputs)
{
    float share = 0.5F - basis->learned->unseen.mean;
    struct forecast forecast = {
        .heuristic = heuristic,
        .regression =
            regression_predict(&basis->learned->regressions[target], basis->known->biases[target],
                               example_of(target, inputs), share),
        .drain = log_wait_of(basis->pool->drain_s),
    };
    forecast.chosen =
        choose(&forecast, basis->known, target, least_log_wait(basis->queue, basis->pool));
    return forecast;
}

struct forecast forecast_for_queue(const struct learned_state *learned,
                                   const struct features *features, size_t index, float *inputs)
{
    struct basis basis = basis_of(learned, features, index);
    struct starts usual = starts_of_usual_job(basis.queue, basis.pool);
    inputs_of_queue(inputs, basis.queue, basis.pool, &basis.known->averages, usual);
    return complete(&basis, TARGET_QUEUE, heuristic_for_queue(basis.queue, basis.pool, usual),
                    inputs);
}

struct forecast forecast_for_job(const struct learned_state *learned,
                                 const struct features *features, size_t index, int64_t cores,
                                 int64_t walltime_s, int64_t planned_wait_s, float *inputs)
{
    struct basis basis = basis_of(learned, features, index);
    struct starts own = starts_of_job(basis.pool, cores, walltime_s);
    own.last = fmaxf(own.last, log_wait_of((double)planned_wait_s));
    inputs_of_job(inputs, basis.queue, basis.pool, &basis.known->averages, cores, walltime_s);
    return complete(&basis, TARGET_JOB, heuristic_for_job(basis.queue, basis.pool, own), inputs);
}
