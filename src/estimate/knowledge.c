#include "estimate/knowledge.h"

#include <stdlib.h>

struct queue_knowledge *knowledge_of_queue(const struct knowledge *knowledge, uint64_t key)
{
    for (size_t i = 0; i < knowledge->queue_count; i++)
        if (knowledge->queues[i].key == key)
            return &knowledge->queues[i];
    return NULL;
}

const struct queue_knowledge *known_or_nothing(const struct knowledge *knowledge, uint64_t key)
{
    static const struct queue_knowledge nothing;
    const struct queue_knowledge *known = knowledge_of_queue(knowledge, key);
    return known ? known : &nothing;
}

struct vo_knowledge *knowledge_of_vo(const struct knowledge *knowledge, uint64_t key)
{
    for (size_t i = 0; i < knowledge->vo_count; i++)
        if (knowledge->vos[i].key == key)
            return &knowledge->vos[i];
    return NULL;
}

static void forget_gone_queues(struct knowledge *knowledge, const struct cluster *cluster)
{
    bool present[KNOWN_QUEUE_LIMIT] = {false};
    for (size_t i = 0; i < cluster->queue_count; i++) {
        const struct queue_knowledge *known =
            knowledge_of_queue(knowledge, key_of_name(cluster->queues[i].name));
        if (known)
            present[known - knowledge->queues] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < knowledge->queue_count; i++)
        if (present[i])
            knowledge->queues[kept++] = knowledge->queues[i];
    knowledge->queue_count = kept;
}

void knowledge_enrol(struct knowledge *knowledge, const struct cluster *cluster)
{
    if (knowledge->queue_count == KNOWN_QUEUE_LIMIT)
        forget_gone_queues(knowledge, cluster);
    for (size_t i = 0; i < cluster->queue_count && knowledge->queue_count < KNOWN_QUEUE_LIMIT;
         i++) {
        uint64_t key = key_of_name(cluster->queues[i].name);
        if (cluster->queues[i].total_cpus > 0 && !knowledge_of_queue(knowledge, key))
            APPEND(knowledge->queues, knowledge->queue_count)->key = key;
    }
    for (size_t i = 0; i < cluster->vo_count && knowledge->vo_count < KNOWN_VO_LIMIT; i++) {
        uint64_t key = key_of_name(cluster->vos[i]);
        if (!knowledge_of_vo(knowledge, key))
            APPEND(knowledge->vos, knowledge->vo_count)->key = key;
    }
}

void knowledge_free(struct knowledge *knowledge)
{
    free(knowledge->queues);
    free(knowledge->vos);
    *knowledge = (struct knowledge){0};
}
