#include "plan/priority.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/number.h"

const char *share_group_of(const struct cluster *cluster, const struct owner *owner)
{
    if (owner->vo != NOT_FOUND)
        return cluster->vos[owner->vo].name;
    return *owner->group ? owner->group : owner->user;
}

double decayed_seconds(int64_t older_s, int64_t newer_s, int64_t half_life_s)
{
    double half_life = (double)half_life_s;
    return half_life / M_LN2 *
           (exp2((double)-newer_s / half_life) - exp2((double)-older_s / half_life));
}

static bool is_waiting(const struct job *job)
{
    return !job_holds_cpus(job) && job->state != JOB_FINISHED;
}

static uint32_t add_group(struct ranking *ranking, struct intern_table *groups, const char *name,
                          double share)
{
    uint32_t group = intern_add(groups, name);
    if (group == ranking->share_count)
        *APPEND(ranking->shares, ranking->share_count) =
            (struct fair_share){.group = name, .user = "", .share = share};
    return group;
}

/* Turns raw shares and use into parts of the whole. A group that uses just its share gets 0.5. */
static void set_factors(struct ranking *ranking)
{
    double all_shares = 0, all_use = 0;
    for (size_t i = 0; i < ranking->share_count; i++) {
        all_shares += ranking->shares[i].share;
        all_use += ranking->shares[i].use;
    }
    for (size_t i = 0; i < ranking->share_count; i++) {
        struct fair_share *group = &ranking->shares[i];
        group->share = all_shares > 0 ? group->share / all_shares : 0;
        group->use = all_use > 0 ? group->use / all_use : 0;
        group->factor = group->share > 0 ? exp2(-group->use / group->share) : 0;
    }
}

/* Gives the index in ranking->shares of each owner of a live job, for the caller to free. */
static uint32_t *model_shares(struct ranking *ranking, const struct cluster *cluster,
                              const struct config *config, const double *past_use)
{
    struct intern_table groups = {0};
    uint32_t *group_of = xcalloc(cluster->owner_count, sizeof *group_of);
    for (size_t vo = 0; vo < cluster->vo_count; vo++)
        add_group(ranking, &groups, cluster->vos[vo].name, config->vos[vo].share);
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        if (job->state == JOB_FINISHED)
            continue;
        const char *name = share_group_of(cluster, &cluster->owners[job->owner]);
        uint32_t group = group_of[job->owner] = add_group(ranking, &groups, name, 1);
        if (!job_holds_cpus(job))
            continue;
        /* A job that has only just started, or at an unknown time, still counts for a little. */
        int64_t run_s = job->start_time == UNKNOWN ? 1 : max64(cluster->now - job->start_time, 1);
        ranking->shares[group].use += (double)job->cores * job->tasks *
                                      decayed_seconds(run_s, 0, config->priority.half_life_s);
    }
    /* The past holds the running jobs too, as far back as it goes. */
    for (size_t vo = 0; past_use && vo < cluster->vo_count; vo++)
        ranking->shares[vo].use = fmax(ranking->shares[vo].use, past_use[vo]);
    set_factors(ranking);
    intern_free(&groups);
    return group_of;
}

/* A job ages only while it may start. */
static double age_factor(const struct job *job, int64_t now, int64_t max_age_s)
{
    int64_t since = max64(job->submit_time, job->eligible_time);
    if (job->state != JOB_QUEUED || since == UNKNOWN || since > now)
        return 0;
    return (double)min64(now - since, max_age_s) / (double)max_age_s;
}

static int64_t queue_priority_of(const struct cluster *cluster, const struct job *job)
{
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    int64_t highest = set->count ? INT64_MIN : 0;
    for (size_t i = 0; i < set->count; i++) {
        int64_t priority = cluster->queues[set->members[i]].priority;
        highest = max64(highest, priority == UNKNOWN ? 0 : priority);
    }
    return highest;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_job *a = left, *b = right;
    if (a->queue_priority != b->queue_priority)
        return a->queue_priority > b->queue_priority ? -1 : 1;
    double first = isnan(a->priority) ? -INFINITY : a->priority;
    double second = isnan(b->priority) ? -INFINITY : b->priority;
    if (first != second)
        return first > second ? -1 : 1;
    if (a->submit_time != b->submit_time)
        return a->submit_time < b->submit_time ? -1 : 1;
    return (a->job > b->job) - (a->job < b->job);
}

/* Some schedulers show a priority of 0 for every job that was given none. */
bool priorities_need_model(const struct cluster *cluster, const struct config *config)
{
    if (config->priority.always_model)
        return true;
    if (cluster->knows & KNOWS_ORDER)
        return false;
    bool any_queued = false, any_shown = false;
    for (const struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count);
         job++) {
        if (!isnan(job->priority) && job->priority != 0)
            return false;
        any_queued |= job->state == JOB_QUEUED;
        any_shown |= !isnan(job->priority);
    }
    return any_queued || !any_shown;
}

static void model_priorities(struct ranking *ranking, struct ranked_job *ranks, size_t count,
                             const struct cluster *cluster, const struct config *config,
                             const double *past_use)
{
    const struct priority_config *model = &config->priority;
    uint32_t *group_of = model_shares(ranking, cluster, config, past_use);
    for (struct ranked_job *rank = ranks; rank != END_OF(ranks, count); rank++) {
        const struct job *job = &cluster->jobs[rank->job];
        rank->age_points = model->weight_age * age_factor(job, cluster->now, model->max_age_s);
        rank->fairshare_points =
            model->weight_fairshare * ranking->shares[group_of[job->owner]].factor;
        rank->qos_points = NAN;
        rank->priority = fmin(rank->age_points + rank->fairshare_points, DBL_MAX);
    }
    free(group_of);
}

struct ranked_job *ranking_make(struct ranking *ranking, const struct cluster *cluster,
                                const struct config *config, const double *past_use, size_t *count)
{
    struct ranked_job *ranks = NULL;
    *ranking = (struct ranking){0};
    *count = 0;
    for (uint32_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        if (!is_waiting(job))
            continue;
        struct job_detail detail = cluster_job_detail(cluster, i);
        *APPEND(ranks, *count) = (struct ranked_job){
            .job = i,
            .priority = job->priority,
            .age_points = detail.age_points,
            .fairshare_points = detail.fairshare_points,
            .qos_points = detail.qos_points,
            .queue_priority = queue_priority_of(cluster, job),
            .submit_time = job->submit_time,
        };
    }
    if (*count == 0)
        return NULL;

    ranking->modelled = priorities_need_model(cluster, config);
    if (ranking->modelled)
        model_priorities(ranking, ranks, *count, cluster, config, past_use);
    for (size_t i = 0; !ranking->modelled && i < cluster->fair_share_count; i++)
        *APPEND(ranking->shares, ranking->share_count) = cluster->fair_shares[i];
    qsort(ranks, *count, sizeof *ranks, compare_ranks);
    ranking->by_queue = ranks[0].queue_priority != ranks[*count - 1].queue_priority;
    return ranks;
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->shares);
}
