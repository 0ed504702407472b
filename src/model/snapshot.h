/* The figures of one moment: all that a format needs, and nothing about single jobs.
 * Its names are printable UTF-8, and it owns them. */
#ifndef GLUEQ_MODEL_SNAPSHOT_H
#define GLUEQ_MODEL_SNAPSHOT_H

#include <stddef.h>

#include "base/arena.h"
#include "model/figure.h"

struct vo_view {
    const char *name;
    uint32_t vo; /* index in the cluster's vos; NOT_FOUND in a stored snapshot */
    struct figures figures;
    bool refused;             /* the scheduler takes no job of it in this queue */
    const char *why_no_slots; /* as for the queue */
};

struct queue_view {
    const char *name;
    uint32_t queue; /* index in the cluster's queues; NOT_FOUND in a stored snapshot */
    struct figures figures;
    struct vo_view *vos; /* those that may use the queue, in the configuration's order */
    size_t vo_count;
    /* Where CPUs are idle and no job would start: "runs out of memory". Else "". */
    const char *why_no_slots;
};

struct snapshot {
    int64_t time;
    const char *scheduler, *product;
    const char *version; /* the scheduler's; NULL if unknown */
    /* The scheduler has not answered for long: Status is Closed and the counts are UNKNOWN. */
    bool no_data;
    struct figures cluster;
    struct queue_view *queues; /* the published ones, sorted by name */
    size_t queue_count;
    struct arena arena;
};

/* Every figure of a new snapshot, queue or VO is UNKNOWN. */
struct snapshot *snapshot_new(int64_t time, const char *scheduler, const char *product,
                              const char *version) NEVER_NULL;
/* The address holds until the next one is added. */
struct queue_view *snapshot_add_queue(struct snapshot *snapshot, const char *name) NEVER_NULL;
struct vo_view *snapshot_add_vo(struct snapshot *snapshot, struct queue_view *queue,
                                const char *name) NEVER_NULL;
void snapshot_free(struct snapshot *snapshot);

/* Makes it a `no_data` snapshot of time `now`. Names, limits and hardware stay. */
void snapshot_forget_state(struct snapshot *snapshot, int64_t now);

#endif
