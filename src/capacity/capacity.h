/* The one answer to: how many jobs of this shape, from this owner, start in this queue now, and
 * what stops the next? It reads the model alone. docs/dev/architecture.md gives the method. */
#ifndef GLUEQ_CAPACITY_CAPACITY_H
#define GLUEQ_CAPACITY_CAPACITY_H

#include "capacity/fit.h"
#include "capacity/limits.h"

/* Jobs that differ in nothing that the figures count. */
struct alike_jobs {
    uint32_t job;       /* the one of them with the shortest wall time */
    uint8_t blocked_by; /* enum blocked_by */
    int64_t tasks;
    int64_t eligible_time; /* the earliest, or UNKNOWN */
};

struct member_list {
    const struct submitters *members;
    uint32_t *best; /* for the default job, by queue: an index in owners, plus 1; 0 until known */
};

struct capacity {
    const struct cluster *cluster;
    struct pools pools;
    struct limits limits;
    struct alike_jobs *jobs; /* all live ones */
    size_t job_count;
    struct submitters without_group; /* users of no known group, who may be any VO's */

    /* Answers that are kept, and scratch: */
    struct intern_table fit_keys;
    struct queue_fit *fits;
    uint32_t *rule_sets; /* the owner sets that nodes' rules name */
    size_t rule_set_count;
    uint64_t *visits, turn; /* for each queue, the last turn whose route came by it */
    struct member_list *of_vo, of_no_vo, of_no_group;
    struct arena arena;
    struct buffer key;
};

/* The cluster, whose owners have their VOs, must outlive it and not change meanwhile. Sets
 * blocked_by of the queued jobs that a limit holds back, or that no node could hold. */
struct capacity *capacity_open(struct cluster *cluster) NEVER_NULL;
void capacity_close(struct capacity *capacity);

struct request {
    const struct owner *owner;
    uint32_t queue;
    struct job_size size;
    /* One of the cluster's, in place of `size`. It is in its queue, so is not refused entry. */
    const struct job *job;
};

/* Where there are several, the later entry counts. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_FULL,
    REFUSAL_CLOSED,
    REFUSAL_ROUTE, /* from here on, waiting does not help */
    REFUSAL_TOO_SMALL,
    REFUSAL_TOO_LARGE, /* in `resource`, which is none of the next two */
    REFUSAL_WALLTIME,
    REFUSAL_CORES,
    REFUSAL_ACCESS,
    REFUSAL_COUNT,
};

struct verdict {
    struct placement job; /* in the queue that would run it, with all its defaults */
    enum refusal refusal;
    int64_t most; /* the amount that it is refused by, or UNKNOWN */

    int64_t starts_now; /* if many were submitted; or UNKNOWN */
    int64_t at_most;    /* if that is UNKNOWN: what the rest of the policy allows, or UNKNOWN */
    enum limited_by limited_by;
    enum resource resource;    /* that is short, or too much */
    const struct limit *limit; /* that refuses it or stops the next, or NULL */
    bool starts_first;         /* the scheduler gives the free slot to no job that waits already */
    int64_t not_before;        /* the end of a certain wait, or now; UNKNOWN if none is in sight */
    /* How often all jobs under a limit of its owner's, or on more than jobs and cores, must end
     * before it is their turn. */
    double own_rounds;
};

struct verdict capacity_judge(struct capacity *capacity, struct request request);
/* Its first part: `job`, a refusal, and LIMITED_BY_STATUS. Leaves the job's limits bound. */
struct verdict capacity_admit(struct capacity *capacity, struct request request);
/* For the best placed member of a VO or, with NOT_FOUND, for the best placed owner of all. */
struct verdict capacity_judge_vo(struct capacity *capacity, uint32_t queue, uint32_t vo,
                                 struct job_size size);
/* The same among chosen owners. */
struct verdict capacity_judge_best(struct capacity *capacity, uint32_t queue,
                                   const struct submitters *owners, struct job_size size);

/* The most jobs that start in all of the verdicts' queues together, or UNKNOWN. */
int64_t capacity_together(struct capacity *capacity, const struct verdict *verdicts, size_t count);

/* Of the limits on running jobs that bind everyone in a queue. */
struct queue_limits {
    bool reached;
    double rounds; /* as verdict.own_rounds */
};

struct queue_limits capacity_queue_limits(const struct capacity *capacity, uint32_t queue);
/* The tightest limit that binds everyone in the queue, with its nodes' sizes for LIMIT_PER_JOB.
 * UNLIMITED if the scheduler shows that there is none, and UNKNOWN if it shows nothing. */
int64_t capacity_most(const struct capacity *capacity, uint32_t queue, enum limit_kind kind,
                      enum resource resource);
/* The most jobs that a VO's members may run together in the queue; likewise. */
int64_t capacity_most_jobs_of_vo(struct capacity *capacity, uint32_t queue, uint32_t vo);

/* A key for scripts: cpus, memory, limit... */
extern const char *const limited_by_keys[LIMITED_BY_COUNT];
/* For people, and for the caller to free: "has no memory left", "allows a walltime of at most 2h".
 * It follows a queue's name, and names no user. */
char *verdict_words(const struct cluster *cluster, const struct verdict *verdict) NEVER_NULL;

#endif
