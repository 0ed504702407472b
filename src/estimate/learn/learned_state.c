#include "estimate/learn/learned_state.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

static int64_t gap_after(const struct period *period)
{
    return period[1].from - period->until;
}

void periods_add(struct periods *periods, struct period period)
{
    struct period *items = periods->items;
    size_t place = periods->count++;
    for (; place > 0 && items[place - 1].from > period.from; place--)
        items[place] = items[place - 1];
    items[place] = period;
    while (periods->count > 1) {
        struct period *nearest = items;
        for (size_t i = 1; i + 1 < periods->count; i++)
            if (gap_after(&items[i]) < gap_after(nearest))
                nearest = &items[i];
        if (gap_after(nearest) > 0 && periods->count <= PERIOD_LIMIT)
            return;
        nearest->until = max64(nearest->until, nearest[1].until);
        periods->count--;
        memmove(nearest + 1, nearest + 2,
                (size_t)(items + periods->count - nearest - 1) * sizeof period);
    }
}

bool periods_hold(const struct periods *periods, int64_t time)
{
    for (size_t i = 0; i < periods->count; i++)
        if (time >= periods->items[i].from && time < periods->items[i].until)
            return true;
    return false;
}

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

struct learned_vo *learned_vo_add(struct learned_state *learned, uint64_t key)
{
    struct learned_vo *vo = learned_vo_find(learned, key);
    if (vo)
        return vo;
    if (learned->vo_count < KNOWN_VO_LIMIT)
        vo = APPEND(learned->vos, learned->vo_count);
    else
        for (size_t i = 0; i < learned->vo_count; i++)
            vo = !vo || learned->vos[i].samples < vo->samples ? &learned->vos[i] : vo;
    *vo = (struct learned_vo){.key = key};
    return vo;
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

void learned_state_add_queues(struct learned_state *learned, const struct cluster *cluster)
{
    if (learned->queue_count == KNOWN_QUEUE_LIMIT)
        forget_gone_queues(learned, cluster);
    for (size_t i = 0; i < cluster->queue_count && learned->queue_count < KNOWN_QUEUE_LIMIT; i++) {
        uint64_t key = key_of_name(cluster->queues[i].name);
        if (cluster->queues[i].total_cpus > 0 && !learned_queue_find(learned, key))
            APPEND(learned->queues, learned->queue_count)->key = key;
    }
}

void learned_state_free(struct learned_state *learned)
{
    free(learned->queues);
    free(learned->vos);
    recent_waits_free(&learned->recent);
    *learned = (struct learned_state){0};
}
