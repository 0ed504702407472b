/* All that one look at the cluster says about waits. It refers to no cluster, so that it can be
 * kept until the next run. */
#ifndef GLUEQ_ESTIMATE_SURVEY_H
#define GLUEQ_ESTIMATE_SURVEY_H

#include "estimate/outlook.h"

/* A queue's place in it. Floats are seconds, counts or levels, as their names say. */
struct situation {
    uint64_t key;  /* of the queue's name */
    uint32_t pool; /* index in outlooks; NOT_FOUND if the queue starts no jobs */
    float running_jobs, queued_jobs, unpassed_jobs, unpassed_s;
    float newest_wait_s, least_wait_s, wait_level; /* of the running jobs; the last is a mean */
    float since_start_s;
    float own_drain_s; /* for its own unpassed jobs, if they had all its CPUs */
    float limit_s;     /* until the queue's run limits admit one more job */
    struct recent_job recent[RECENT_JOBS];
    size_t recent_count;
};

struct survey {
    int64_t time;
    struct situation *situations; /* one for each of the cluster's queues */
    size_t situation_count;
    struct outlook *outlooks;
    size_t outlook_count;
};

/* `runtimes_s` says for each queue how long its jobs really run. */
void survey_take(struct survey *survey, const struct cluster *cluster, const struct lineup *lineup,
                 const struct census *census, const double *runtimes_s);
void survey_free(struct survey *survey);

/* How long jobs run, to judge by those that run now. */
double runtime_at_a_glance(const struct tally *tally);
/* Until a limit admits one more, when so many jobs or cores already run or wait under it. */
double wait_at_limit(double wanted, int64_t limit, double runtime_s);

uint64_t key_of_name(const char *name);

#endif
