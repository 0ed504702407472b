/* Turns a trace into the clusters that a scheduler would have shown, moment by moment. A cluster
 * holds only what happened before its time. */
#ifndef GLUEQ_ESTIMATE_BACKTEST_TRACE_REPLAY_H
#define GLUEQ_ESTIMATE_BACKTEST_TRACE_REPLAY_H

#include "capacity/capacity.h"
#include "model/trace.h"

#define REPLAY_INTERVAL_S 300

struct trace_replay {
    const struct trace *trace;
    bool lists_finished;       /* the jobs that have ended since the last step */
    struct cluster *cluster;   /* the trace's */
    struct capacity *capacity; /* of the last step */
    size_t submitted;          /* the trace's jobs before this one were ready before now */
    size_t *origins;           /* for each of the cluster's jobs, its index in the trace */
    size_t room;               /* in both of those arrays */
    int64_t *used_cores;       /* for each queue */
};

/* The trace must be sorted. Its cluster loses its jobs and its policy, whose past is not known:
 * what is left are open queues and their CPUs. */
void trace_replay_open(struct trace_replay *replay, const struct trace *trace, bool lists_finished);
/* Time only goes forward. */
void trace_replay_advance(struct trace_replay *replay, int64_t now);
/* True once all jobs have come, and have gone or are too old to matter. */
bool trace_replay_is_over(const struct trace_replay *replay);
void trace_replay_close(struct trace_replay *replay);

/* The first of a job's queues. */
uint32_t past_job_queue(const struct trace *trace, const struct past_job *past);

#endif
