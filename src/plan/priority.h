/* The order of the waiting jobs: by the scheduler's priority, or by a model where it shows none. */
#ifndef GLUEQ_PLAN_PRIORITY_H
#define GLUEQ_PLAN_PRIORITY_H

#include "config/config.h"
#include "model/cluster.h"

struct ranked_job {
    uint32_t job;                                              /* index in the cluster's jobs */
    double priority, age_points, fairshare_points, qos_points; /* each may be NAN */
    int64_t queue_priority;                                    /* counts before the job's own */
    int64_t submit_time;
};

struct ranking {
    bool modelled;
    bool by_queue; /* the jobs' queues differ in priority */
    /* The model's, or else the scheduler's. Their strings are the cluster's. */
    struct fair_share *shares;
    size_t share_count;
};

/* Gives the waiting jobs, highest first, for the caller to free. `past_use` may be NULL, or holds
 * each VO's core-seconds, decayed by decayed_seconds(). Running jobs' use counts without it. */
struct ranked_job *ranking_make(struct ranking *ranking, const struct cluster *cluster,
                                const struct config *config, const double *past_use, size_t *count);
void ranking_free(struct ranking *ranking);

bool priorities_need_model(const struct cluster *cluster, const struct config *config);
/* Whose fair share the model charges: the owner's VO, or else its group, or else the user. */
const char *share_group_of(const struct cluster *cluster, const struct owner *owner);
/* The seconds between two ages, each counting half for every half-life that it lies back. */
double decayed_seconds(int64_t older_s, int64_t newer_s, int64_t half_life_s);

#endif
