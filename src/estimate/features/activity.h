/* What each queue, each VO in a queue, and each user has running and queued. */
#ifndef GLUEQ_ESTIMATE_FEATURES_ACTIVITY_H
#define GLUEQ_ESTIMATE_FEATURES_ACTIVITY_H

#include "capacity/capacity.h"
#include "estimate/features/queue_stats.h"

#define QUEUED_SUBMISSIONS 16 /* of a queue */
#define QUEUED_OWN_SUBMISSIONS 4
#define ACTIVITY_LIMIT 1024 /* that are judged, and stored */
#define STEPS_PER_DOUBLING 8

/* The jobs of one size and length that came to a queue within the same five minutes. They count as
 * one, so that a burst of a thousand does not drown the other evidence. */
struct submission {
    int64_t time;
    float log_wait; /* their mean; their age while they are queued */
    uint16_t jobs;
    uint16_t queue;          /* the low bits of its key */
    uint8_t cores, walltime; /* in steps */
    bool queued;
};

/* Whose jobs: each is a key, and 0 where a job has no such owner. */
struct job_keys {
    uint64_t queue, vo, user;
};

struct activity {
    uint64_t key; /* of a queue, of a user, or from key_of_vo_in_queue() */
    float running_jobs, running_cores, queued_jobs;
    float free_slots; /* the capacity engine's verdict on a default job, or UNKNOWN */
    uint32_t oldest_s, oldest_cores; /* of the queued jobs */
    uint32_t queued_count;
    struct submission *queued; /* newest first */
    const struct job *newest;  /* of the cluster that it was taken from; or NULL */
};

/* Starts zeroed. */
struct activities {
    struct activity *items; /* those of queues, then by their newest jobs; grown by APPEND */
    size_t count;
    struct intern_table index;
    struct arena arena; /* for their submissions */
};

uint64_t key_of_name(const char *name);
uint64_t key_of_user(const char *name);
uint64_t key_of_vo_in_queue(uint64_t vo, uint64_t queue);
/* `vo` may be NOT_FOUND, and `user` NULL or empty. */
struct job_keys job_keys_of(const struct cluster *cluster, uint32_t queue, uint32_t vo,
                            const char *user);

struct submission submission_of(uint64_t queue_key, int64_t time, int64_t cores,
                                int64_t walltime_s);
bool submissions_are_one(const struct submission *a, const struct submission *b);
int64_t submission_cores(const struct submission *submission);
int64_t submission_walltime(const struct submission *submission);

void activities_take(struct activities *activities, struct capacity *capacity,
                     const struct jobs_by_age *by_age);
/* The address holds until the next is added. */
struct activity *activity_add(struct activities *activities, uint64_t key) NEVER_NULL;
/* NULL for one that has no jobs. */
struct activity *activity_find(const struct activities *activities, uint64_t key);
void activities_free(struct activities *activities);

#endif
