#include "aggregate/overrides.h"

#include "aggregate/facts.h"
#include "base/number.h"

void overrides_apply_to_model(struct cluster *cluster, const struct config *config)
{
    for (size_t i = 0; i < config->queue_count; i++) {
        uint32_t index = cluster_find_queue(cluster, config->queues[i].name);
        if (index == NOT_FOUND)
            continue;
        struct queue *queue = &cluster->queues[index];
        const int64_t *set = config->queues[i].overrides.of;
        if (set[FIGURE_STATUS] != UNKNOWN)
            queue->status = (enum queue_status)set[FIGURE_STATUS];
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
            int64_t *fact = queue_fact(queue, figure);
            if (fact && set[figure] != UNKNOWN)
                *fact = set[figure];
        }
        if (set[FIGURE_TOTAL_CPUS] != UNKNOWN)
            queue->free_cpus = min64(queue->free_cpus, queue->total_cpus);
    }
}

static void override_queue(struct queue_view *queue, enum figure figure, int64_t value)
{
    queue->figures.of[figure] = value;
    /* A VO has its own share of a count, but the queue's wait, and no more slots than it. */
    for (size_t vo = 0; vo < queue->vo_count; vo++) {
        int64_t *of = queue->vos[vo].figures.of;
        if (figure == FIGURE_ESTIMATED_RESPONSE_TIME || figure == FIGURE_WORST_RESPONSE_TIME)
            of[figure] = value;
        else if (figure == FIGURE_FREE_JOB_SLOTS)
            of[figure] = min64(of[figure], value);
    }
}

/* Keeps the typical wait within the worst, by moving the one that was not set. */
static void order_response_times(int64_t *of, const int64_t *set)
{
    int64_t *typical = &of[FIGURE_ESTIMATED_RESPONSE_TIME],
            *worst = &of[FIGURE_WORST_RESPONSE_TIME];
    if (*worst == UNKNOWN || *typical <= *worst)
        return;
    if (set[FIGURE_ESTIMATED_RESPONSE_TIME] == UNKNOWN)
        *typical = *worst;
    else
        *worst = *typical;
}

static void add_up_jobs(int64_t *of, const int64_t *set)
{
    int64_t running = of[FIGURE_RUNNING_JOBS], waiting = of[FIGURE_WAITING_JOBS];
    if (set[FIGURE_TOTAL_JOBS] == UNKNOWN && running != UNKNOWN && waiting != UNKNOWN)
        of[FIGURE_TOTAL_JOBS] = min64(capped_sum(running, waiting), UNLIMITED - 1);
}

void overrides_apply_to_figures(struct snapshot *snapshot, const struct config *config)
{
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *queue = &snapshot->queues[i];
        const struct queue_config *settings = config_find_queue(config, queue->name);
        if (!settings)
            continue;
        const int64_t *set = settings->overrides.of;
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
            if (set[figure] != UNKNOWN)
                override_queue(queue, figure, set[figure]);
        add_up_jobs(queue->figures.of, set);
        order_response_times(queue->figures.of, set);
        for (size_t vo = 0; vo < queue->vo_count; vo++)
            order_response_times(queue->vos[vo].figures.of, set);
    }
}
