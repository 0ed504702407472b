#include "aggregate/aggregate.h"

#include <stdlib.h>
#include <string.h>

#include "aggregate/facts.h"
#include "aggregate/jobs.h"
#include "aggregate/nodes.h"
#include "aggregate/slots.h"

static void copy_queue_facts(struct queue queue, int64_t *of)
{
    of[FIGURE_STATUS] = queue.status;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        const int64_t *fact = queue_fact(&queue, figure);
        if (fact && *fact >= 0) /* a priority can be negative, which no format can say */
            of[figure] = *fact;
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct queue_view *)a)->name, ((const struct queue_view *)b)->name);
}

static void add_views(const struct cluster *cluster, const struct config *config,
                      struct snapshot *snapshot)
{
    for (uint32_t index = 0; index < cluster->queue_count; index++) {
        const struct queue *queue = &cluster->queues[index];
        const struct queue_config *settings = config_find_queue(config, queue->name);
        if (!queue->listed || (settings && settings->hidden))
            continue;
        struct queue_view *view = snapshot_add_queue(snapshot, queue->name);
        view->queue = index;
        copy_queue_facts(*queue, view->figures.of);
        for (uint32_t vo = 0; vo < cluster->vo_count; vo++) {
            if (!config_queue_admits(settings, cluster->vos[vo].name))
                continue;
            struct vo_view *vo_view = snapshot_add_vo(snapshot, view, cluster->vos[vo].name);
            vo_view->vo = vo;
            vo_view->figures.of[FIGURE_STATUS] = queue->status;
        }
    }
    if (snapshot->queue_count > 0)
        qsort(snapshot->queues, snapshot->queue_count, sizeof *snapshot->queues, compare_names);
}

struct snapshot *aggregate(const struct cluster *cluster, const struct config *config)
{
    struct snapshot *snapshot =
        snapshot_new(cluster->now, cluster->scheduler, cluster->product, cluster->version);
    add_views(cluster, config, snapshot);
    count_jobs(cluster, snapshot);
    count_nodes(cluster, &snapshot->cluster);
    count_free_slots(cluster, config, snapshot);
    return snapshot;
}
