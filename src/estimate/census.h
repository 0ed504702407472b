/* Sums over the jobs of each queue, and of each VO in it. */
#ifndef GLUEQ_ESTIMATE_CENSUS_H
#define GLUEQ_ESTIMATE_CENSUS_H

#include "estimate/lineup.h"

#define RECENT_JOBS 32
#define ENDING_BINS 96

/* Jobs are counted by task. A queued job is "unpassed" while no newer one runs: those that others
 * have overtaken may be stuck, and say little about the next job. */
struct tally {
    double running_jobs, running_cores;
    double elapsed_work, remaining_work; /* core-seconds of running jobs, by their walltimes */
    double wait_levels;                  /* summed over running jobs */
    double queued_jobs, queued_cores, queued_work;
    double unpassed_jobs, unpassed_cores;
    uint32_t unpassed_s;       /* the age of the oldest of them */
    uint32_t newest_running_s; /* the age of that job, if any runs */
};

struct recent_job {
    uint32_t cores, walltime_s;
    uint32_t age_s, wait_s; /* equal if it is queued */
    bool queued;
};

struct queue_census {
    struct tally all;
    struct tally *vos; /* one for each of the cluster's VOs; NULL if none has a job here */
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
    uint32_t passed_s; /* queued jobs older than this were overtaken */
    uint32_t recent_count;
    struct tally tally;
};

struct census {
    struct tally all; /* each job once */
    struct queue_census *queues;
    size_t queue_count;
    struct job_group *groups; /* begins with one for all VOs of each queue set */
    size_t group_count;
};

void census_take(struct census *census, const struct cluster *cluster, const struct lineup *lineup,
                 int64_t since);
void census_free(struct census *census);

/* A job's walltime as the census takes it. */
int64_t census_walltime(const struct cluster *cluster, const struct job *job);

#endif
