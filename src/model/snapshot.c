#include "model/snapshot.h"

#include <stdlib.h>

#include "base/intern.h"
#include "base/utf8.h"

const char *snapshot_keep(struct snapshot *snapshot, const char *text)
{
    if (!*text)
        return "";
    char *printable = utf8_printable(text);
    const char *kept = arena_strdup(&snapshot->arena, printable);
    free(printable);
    return kept;
}

struct snapshot *snapshot_new(int64_t time, const char *scheduler, const char *product,
                              const char *version)
{
    struct snapshot *snapshot = xcalloc(1, sizeof *snapshot);
    snapshot->time = time;
    snapshot->scheduler = snapshot_keep(snapshot, scheduler);
    snapshot->product = snapshot_keep(snapshot, product);
    snapshot->version = version ? snapshot_keep(snapshot, version) : NULL;
    snapshot->cluster = figures_unknown();
    return snapshot;
}

struct queue_view *snapshot_add_queue(struct snapshot *snapshot, const char *name)
{
    struct queue_view *queue = APPEND(snapshot->queues, snapshot->queue_count);
    queue->name = snapshot_keep(snapshot, name);
    queue->queue = NOT_FOUND;
    queue->why_no_slots = "";
    queue->figures = figures_unknown();
    return queue;
}

struct vo_view *snapshot_add_vo(struct snapshot *snapshot, struct queue_view *queue,
                                const char *name)
{
    struct vo_view *vo = APPEND(queue->vos, queue->vo_count);
    *vo = (struct vo_view){.name = snapshot_keep(snapshot, name),
                           .vo = NOT_FOUND,
                           .figures = figures_unknown(),
                           .why_no_slots = ""};
    return vo;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->queue_count; i++)
        free(snapshot->queues[i].vos);
    free(snapshot->queues);
    free(snapshot->kinds);
    arena_free(&snapshot->arena);
    free(snapshot);
}

static void forget_state(struct figures *figures, enum scope scope)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (!figure_is_lasting(figure))
            figures->of[figure] = UNKNOWN;
    if (figure_applies(FIGURE_STATUS, scope))
        figures->of[FIGURE_STATUS] = STATUS_CLOSED;
}

void snapshot_forget_state(struct snapshot *snapshot, int64_t now)
{
    snapshot->time = now;
    snapshot->no_data = true;
    forget_state(&snapshot->cluster, SCOPE_CLUSTER);
    snapshot->gpus.count = 0;
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *queue = &snapshot->queues[i];
        forget_state(&queue->figures, SCOPE_QUEUE);
        queue->why_no_slots = "";
        queue->gpus.count = queue->shorter_jobs.count = 0;
        queue->elsewhere = (struct counted_elsewhere){0};
        for (size_t vo = 0; vo < queue->vo_count; vo++) {
            forget_state(&queue->vos[vo].figures, SCOPE_VO);
            queue->vos[vo].why_no_slots = "";
            queue->vos[vo].shorter_jobs.count = 0;
            queue->vos[vo].elsewhere = (struct counted_elsewhere){0};
        }
    }
}
