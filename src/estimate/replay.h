/* Turns a trace into the clusters that a scheduler would have shown, moment by moment. A cluster
 * holds only what happened before its time. All queues share all CPUs. */
#ifndef GLUEQ_ESTIMATE_REPLAY_H
#define GLUEQ_ESTIMATE_REPLAY_H

#include "estimate/trace.h"
#include "model/cluster.h"

struct replay {
    const struct trace *trace;
    struct cluster *cluster; /* its queues are named by their numbers */
    size_t submitted;        /* the trace's jobs before this one were submitted before now */
    size_t *origins;         /* for each of the cluster's jobs, its index in the trace */
    size_t room;             /* in both of those arrays */
};

void replay_open(struct replay *replay, const struct trace *trace);
/* Time only goes forward. */
void replay_advance(struct replay *replay, int64_t now);
/* The index of the job's queue in the cluster. */
uint32_t replay_queue(const struct replay *replay, const struct trace_job *job);
void replay_close(struct replay *replay);

#endif
