#include "format/monalisa.h"

#include <stdlib.h>

static const struct monalisa_node *fill(struct monalisa_node *node, const char *cluster,
                                        const char *name, const struct figures *figures)
{
    node->cluster = cluster;
    node->name = name;
    node->parameter_count = 0;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        int64_t value = figures->of[figure];
        if (is_finite(value))
            node->parameters[node->parameter_count++] = (struct monalisa_parameter){
                figure, figure_table[figure].name,
                figure == FIGURE_STATUS ? status_names[value] : NULL, value};
    }
    return node;
}

int monalisa_visit(const struct snapshot *snapshot, monalisa_visitor *visit, void *context,
                   struct error *err)
{
    struct monalisa_node node = {.time = snapshot->time};
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        const struct queue_view *queue = &snapshot->queues[i];
        if (visit(context, fill(&node, MONALISA_QUEUES, queue->name, &queue->figures), err) < 0)
            return -1;
    }
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        const struct queue_view *queue = &snapshot->queues[i];
        for (size_t vo = 0; vo < queue->vo_count; vo++) {
            char *name = xasprintf("%s/%s", queue->name, queue->vos[vo].name);
            int result =
                visit(context, fill(&node, MONALISA_VOS, name, &queue->vos[vo].figures), err);
            free(name);
            if (result < 0)
                return -1;
        }
    }
    return visit(context, fill(&node, MONALISA_CLUSTER, snapshot->scheduler, &snapshot->cluster),
                 err);
}
