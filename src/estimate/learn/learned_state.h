/* What was learned on a site, and the forecasts from it. It holds nothing about single jobs, and
 * any account may read it. */
#ifndef GLUEQ_ESTIMATE_LEARN_LEARNED_STATE_H
#define GLUEQ_ESTIMATE_LEARN_LEARNED_STATE_H

#include "estimate/learn/regression.h"

#define KNOWN_QUEUE_LIMIT 512
#define KNOWN_VO_LIMIT 512

/* Three ways to tell the typical wait. The one that has lately been best is published. */
enum method {
    METHOD_HEURISTIC,
    METHOD_DRAIN, /* first come, first served, at the pace at which jobs end */
    METHOD_REGRESSION,
    METHOD_COUNT,
};

/* A method must prove itself anew for each of these, as the heuristic sees them. */
enum load_class {
    LOAD_QUIET, /* under a minute */
    LOAD_BUSY,
    LOAD_BACKLOG, /* over an hour */
    LOAD_COUNT,
};

/* Brokers ask about any job of a queue, and people about one of known shape. */
enum target {
    TARGET_QUEUE,
    TARGET_JOB,
    TARGET_COUNT,
};

/* By how much, in log waits, each method has lately missed more than the heuristic. */
struct method_errors {
    struct average excess[LOAD_COUNT][METHOD_COUNT];
};

struct learned_queue {
    uint64_t key; /* of its name */
    struct moving_averages averages;
    float drain_offset; /* the log wait that the drain method is typically short by */
    float biases[TARGET_COUNT][THRESHOLDS];
    struct method_errors method_errors[TARGET_COUNT];
};

struct learned_vo {
    uint64_t key;
    float shift;   /* the log wait by which its jobs typically outwait their queues' estimates */
    float samples; /* that it rests on */
};

/* Starts zeroed. */
struct learned_state {
    int64_t time; /* of the last run that taught it; 0 if none has */
    struct regression regressions[TARGET_COUNT];
    struct learned_queue *queues; /* grown by APPEND, like the next */
    size_t queue_count;
    struct learned_vo *vos;
    size_t vo_count;
    struct average unseen; /* how far below a half of the jobs seen the median of all lies */
};

/* NULL if nothing is known. */
struct learned_queue *learned_queue_find(const struct learned_state *learned, uint64_t key);
struct learned_vo *learned_vo_find(const struct learned_state *learned, uint64_t key);
/* A zeroed record in place of NULL. */
const struct learned_queue *learned_queue_or_blank(const struct learned_state *learned,
                                                   uint64_t key);
/* Adds the cluster's queues and VOs. At the limit, queues replace those that are gone. */
void learned_state_add_names(struct learned_state *learned, const struct cluster *cluster);
void learned_state_free(struct learned_state *learned);

/* What each method said, kept so that the real wait can judge them. All are log waits. */
struct forecast {
    struct log_waits heuristic, regression;
    float drain; /* without the queue's drain_offset */
    struct log_waits chosen;
};

/* The queue must start jobs. Both fill their part of `inputs`, which has room for JOB_INPUTS;
 * the second needs the part of the first. */
struct forecast forecast_for_queue(const struct learned_state *learned,
                                   const struct features *features, size_t queue, float *inputs);
struct forecast forecast_for_job(const struct learned_state *learned,
                                 const struct features *features, size_t queue, int64_t cores,
                                 int64_t walltime_s, int64_t planned_wait_s, float *inputs);

struct example example_of(enum target target, const float *inputs);
enum load_class forecast_load_class(const struct forecast *forecast);
float forecast_typical(const struct forecast *forecast, const struct learned_queue *known,
                       enum method method);

#endif
