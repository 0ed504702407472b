/* What was learned on a site. It holds nothing about single jobs, and any account may read it. */
#ifndef GLUEQ_ESTIMATE_KNOWLEDGE_H
#define GLUEQ_ESTIMATE_KNOWLEDGE_H

#include "estimate/model.h"

#define KNOWN_QUEUE_LIMIT 512
#define KNOWN_VO_LIMIT 512

/* Three ways to tell the typical wait. The one that has lately been best is published. */
enum method {
    METHOD_RULE,
    METHOD_DRAIN, /* first come, first served, at the pace at which jobs end */
    METHOD_MODEL,
    METHOD_COUNT,
};

/* A method must prove itself anew for each of these, as the rule sees them. */
enum regime {
    REGIME_QUIET, /* under a minute */
    REGIME_BUSY,
    REGIME_BACKLOG, /* over an hour */
    REGIME_COUNT,
};

/* Brokers ask about any job of a queue, and people about one of known shape. */
enum question {
    ASK_QUEUE,
    ASK_JOB,
    QUESTION_COUNT,
};

/* By how much, in levels, each method has lately missed more than the rule. */
struct standings {
    struct average excess[REGIME_COUNT][METHOD_COUNT];
};

struct queue_knowledge {
    uint64_t key; /* of its name */
    struct habits habits;
    float drain_offset; /* the level that the drain method is typically short by */
    float biases[QUESTION_COUNT][THRESHOLDS];
    struct standings standings[QUESTION_COUNT];
};

struct vo_knowledge {
    uint64_t key;
    float shift;   /* the level by which its jobs typically outwait their queues' estimates */
    float lessons; /* that it rests on */
};

/* Starts zeroed. */
struct knowledge {
    int64_t time; /* of the last run that taught it; 0 if none has */
    struct model models[QUESTION_COUNT];
    struct queue_knowledge *queues; /* grown by APPEND, like the next */
    size_t queue_count;
    struct vo_knowledge *vos;
    size_t vo_count;
    struct average unseen; /* how far below a half of the jobs seen the median of all lies */
};

/* NULL if nothing is known. */
struct queue_knowledge *knowledge_of_queue(const struct knowledge *knowledge, uint64_t key);
struct vo_knowledge *knowledge_of_vo(const struct knowledge *knowledge, uint64_t key);
/* A zeroed record in place of NULL. */
const struct queue_knowledge *known_or_nothing(const struct knowledge *knowledge, uint64_t key);
/* Adds the cluster's queues and VOs. At the limit, queues replace those that are gone. */
void knowledge_enrol(struct knowledge *knowledge, const struct cluster *cluster);
void knowledge_free(struct knowledge *knowledge);

#endif
