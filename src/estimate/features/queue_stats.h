/* The jobs that bear on waits, by age, and sums over those of each queue and of each VO in it. */
#ifndef GLUEQ_ESTIMATE_FEATURES_QUEUE_STATS_H
#define GLUEQ_ESTIMATE_FEATURES_QUEUE_STATS_H

#include "model/cluster.h"

struct aged_job {
    uint32_t job : 31; /* index in the cluster's jobs */
    uint32_t is_queued : 1;
    uint32_t age_s; /* since it was submitted or released; 0 if there is no telling */
};

/* Running, finished, and queued with a chance to run; newest first. */
struct jobs_by_age {
    struct aged_job *entries;
    size_t count;
    struct aged_job *started; /* those of them that are not queued */
    size_t started_count;
};

struct jobs_by_age jobs_by_age_of(const struct cluster *cluster);
void jobs_by_age_free(struct jobs_by_age *by_age);

/* For loops from the newest on: the jobs may lie in any order, so later ones are fetched early. */
static inline const struct job *job_at_place(const struct jobs_by_age *by_age,
                                             const struct cluster *cluster, size_t place)
{
    if (place + 8 < by_age->count) {
        const struct job *later = &cluster->jobs[by_age->entries[place + 8].job];
        __builtin_prefetch(&later->submit_time);
        __builtin_prefetch(&later->state);
    }
    return &cluster->jobs[by_age->entries[place].job];
}

/* What a queued job has waited so far, or what another waited until its start. */
int64_t aged_job_wait(const struct cluster *cluster, struct aged_job entry);
/* cluster_job_length(), within HORIZON_S; an hour where that is unlimited. */
int64_t assumed_walltime(const struct cluster *cluster, uint32_t queue, int64_t requested_s);

#define RECENT_JOBS 32
#define ENDING_BINS 96

/* Jobs are counted by task. A queued job is "not overtaken" while no newer one runs: those that
 * others have overtaken may be stuck, and say little about the next job. */
struct job_totals {
    double running_jobs, running_cores;
    double elapsed_work, remaining_work; /* core-seconds of running jobs, by their walltimes */
    double log_waits;                    /* summed over running jobs */
    double queued_jobs, queued_cores, queued_work;
    double not_overtaken_jobs, not_overtaken_cores;
    uint32_t not_overtaken_s;  /* the age of the oldest of them */
    uint32_t newest_running_s; /* the age of that job, if any runs */
};

struct recent_job {
    uint32_t cores, walltime_s;
    uint32_t age_s, wait_s; /* equal if it is queued */
    bool queued;
};

struct queue_stats {
    struct job_totals all;
    struct job_totals *vos; /* one for each of the cluster's VOs; NULL if none has a job here */
    struct recent_job recent[RECENT_JOBS]; /* newest first */
    size_t recent_count;
    double lasting_cores;   /* of running jobs that started before the given time */
    uint32_t since_start_s; /* since its latest start; HORIZON_S if none is seen */
    uint32_t least_wait_s;  /* of its running jobs */
    uint32_t newest_wait_s; /* of the newest of them */
    struct ending {         /* running jobs by the time that they have left, shortest first */
        float cores, work;
    } endings[ENDING_BINS];
};

/* The jobs of one queue set, of all VOs or of one. */
struct job_group {
    uint32_t set, vo;
    uint32_t overtaken_s; /* queued jobs older than this were overtaken */
    uint32_t recent_count;
    struct job_totals totals;
};

struct job_stats {
    struct job_totals all; /* each job once */
    struct queue_stats *queues;
    size_t queue_count;
    struct job_group *groups; /* begins with one for all VOs of each queue set */
    size_t group_count;
};

void job_stats_take(struct job_stats *stats, const struct cluster *cluster,
                    const struct jobs_by_age *by_age, int64_t since);
void job_stats_free(struct job_stats *stats);

/* assumed_walltime() in the job's first queue. */
int64_t job_assumed_walltime(const struct cluster *cluster, const struct job *job);

#endif
