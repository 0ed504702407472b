/* A job may wait in hundreds of queues. So jobs are summed by queue set first, and each sum is
 * then added to the set's queues. */
#include "estimate/census.h"

#include <stdlib.h>

#include "base/number.h"
#include "estimate/scale.h"

struct counter {
    struct census *census;
    const struct cluster *cluster;
    struct intern_table vo_groups; /* numbers the groups of single VOs */
};

static uint32_t min32(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint32_t first_queue(const struct cluster *cluster, const struct job *job)
{
    return cluster->queue_sets[job->queues].members[0];
}

int64_t census_walltime(const struct cluster *cluster, const struct job *job)
{
    return assumed_walltime(&cluster->queues[first_queue(cluster, job)], job->walltime_s);
}

static struct tally *tally_of(struct counter *counter, uint32_t queue, uint32_t vo)
{
    struct queue_census *census = &counter->census->queues[queue];
    if (vo == NOT_FOUND)
        return &census->all;
    if (!census->vos)
        census->vos = xcalloc(counter->cluster->vo_count, sizeof *census->vos);
    return &census->vos[vo];
}

static void add_group(struct counter *counter, uint32_t set, uint32_t vo)
{
    struct job_group group = {.set = set, .vo = vo, .passed_s = HORIZON_S};
    const struct queue_set *queues = &counter->cluster->queue_sets[set];
    for (size_t i = 0; i < queues->count; i++) {
        const struct tally *tally = tally_of(counter, queues->members[i], vo);
        if (tally->running_jobs > 0)
            group.passed_s = min32(group.passed_s, tally->newest_running_s);
    }
    *APPEND(counter->census->groups, counter->census->group_count) = group;
}

static struct job_group *vo_group(struct counter *counter, uint32_t set, uint32_t vo)
{
    const uint32_t key[] = {set, vo};
    size_t index =
        counter->cluster->queue_set_count + intern_add_bytes(&counter->vo_groups, key, sizeof key);
    if (index == counter->census->group_count)
        add_group(counter, set, vo);
    return &counter->census->groups[index];
}

static void add_tally(struct tally *sum, const struct tally *part)
{
    if (sum->running_jobs == 0)
        sum->newest_running_s = part->newest_running_s;
    sum->running_jobs += part->running_jobs;
    sum->running_cores += part->running_cores;
    sum->elapsed_work += part->elapsed_work;
    sum->remaining_work += part->remaining_work;
    sum->wait_levels += part->wait_levels;
    sum->queued_jobs += part->queued_jobs;
    sum->queued_cores += part->queued_cores;
    sum->queued_work += part->queued_work;
    sum->unpassed_jobs += part->unpassed_jobs;
    sum->unpassed_cores += part->unpassed_cores;
    if (part->unpassed_s > sum->unpassed_s)
        sum->unpassed_s = part->unpassed_s;
}

/* Four bins for each doubling. */
static size_t ending_bin(int64_t left_s)
{
    int doublings = 63 - __builtin_clzll((uint64_t)left_s);
    return (size_t)(INT64_C(4) * (doublings - 2) + (left_s >> (doublings - 2)) % 4);
}

static int64_t time_left(const struct cluster *cluster, const struct job *job, int64_t elapsed_s)
{
    int64_t left_s = census_walltime(cluster, job) - elapsed_s;
    /* With no limit to meet, a job is as likely to be in its first half as in its second. */
    if (!is_finite(job->walltime_s) && left_s <= 0)
        left_s = elapsed_s;
    return job->state == JOB_EXITING ? MINUTE_S : max64(left_s, MINUTE_S);
}

static void count_started(struct counter *counter, struct lineup_entry entry, int64_t since)
{
    const struct cluster *cluster = counter->cluster;
    const struct job *job = &cluster->jobs[entry.job];
    uint32_t index = first_queue(cluster, job);
    struct queue_census *queue = &counter->census->queues[index];
    double cores = (double)job->cores * job->tasks;
    int64_t elapsed_s = 0;
    if (job->start_time != UNKNOWN) {
        elapsed_s = min64(max64(0, cluster->now - job->start_time), HORIZON_S);
        queue->since_start_s = min32(queue->since_start_s, (uint32_t)elapsed_s);
    }
    if (job->state == JOB_FINISHED)
        return;

    queue->lasting_cores += job->start_time < since ? cores : 0;
    uint32_t wait_s = (uint32_t)lineup_wait(cluster, entry);
    if (queue->all.running_jobs == 0)
        queue->newest_wait_s = queue->least_wait_s = wait_s;
    queue->least_wait_s = min32(queue->least_wait_s, wait_s);
    int64_t left_s = time_left(cluster, job, elapsed_s);
    const struct tally own = {
        .running_jobs = job->tasks,
        .running_cores = cores,
        .elapsed_work = cores * (double)elapsed_s,
        .remaining_work = cores * (double)left_s,
        .wait_levels = (double)level_of(wait_s) * job->tasks,
        .newest_running_s = entry.age_s,
    };
    struct ending *ending = &queue->endings[ending_bin(left_s)];
    ending->cores += (float)cores;
    ending->work += (float)own.remaining_work;
    add_tally(&queue->all, &own);
    add_tally(&counter->census->all, &own);
    uint32_t vo = cluster->owners[job->owner].vo;
    if (vo != NOT_FOUND)
        add_tally(tally_of(counter, index, vo), &own);
}

static void add_queued(struct job_group *group, const struct job *job, uint32_t age_s,
                       int64_t walltime_s)
{
    struct tally *tally = &group->tally;
    double cores = (double)job->cores * job->tasks;
    tally->queued_jobs += job->tasks;
    tally->queued_cores += cores;
    tally->queued_work += cores * (double)walltime_s;
    if (age_s > group->passed_s)
        return;
    tally->unpassed_jobs += job->tasks;
    tally->unpassed_cores += cores;
    tally->unpassed_s = age_s;
}

static void count_queued(struct counter *counter, struct lineup_entry entry)
{
    const struct job *job = &counter->cluster->jobs[entry.job];
    int64_t walltime_s = census_walltime(counter->cluster, job);
    /* A job at a run limit delays only those that may share the limit. */
    if (job->obstacle != OBSTACLE_LIMIT)
        add_queued(&counter->census->groups[job->queues], job, entry.age_s, walltime_s);
    uint32_t vo = counter->cluster->owners[job->owner].vo;
    if (vo != NOT_FOUND)
        add_queued(vo_group(counter, job->queues, vo), job, entry.age_s, walltime_s);
}

static void note_recent(struct counter *counter, struct lineup_entry entry)
{
    const struct cluster *cluster = counter->cluster;
    const struct job *job = &cluster->jobs[entry.job];
    struct job_group *group = &counter->census->groups[job->queues];
    bool queued = job->state == JOB_QUEUED;
    if (group->recent_count == RECENT_JOBS || (queued && job->obstacle == OBSTACLE_LIMIT))
        return;
    group->recent_count++;
    const struct recent_job recent = {
        .cores = (uint32_t)max64(1, job->cores),
        .walltime_s = (uint32_t)census_walltime(cluster, job),
        .age_s = entry.age_s,
        .wait_s = (uint32_t)lineup_wait(cluster, entry),
        .queued = queued,
    };
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    for (size_t i = 0; i < set->count; i++) {
        struct queue_census *queue = &counter->census->queues[set->members[i]];
        if (queue->recent_count < RECENT_JOBS)
            queue->recent[queue->recent_count++] = recent;
    }
}

void census_take(struct census *census, const struct cluster *cluster, const struct lineup *lineup,
                 int64_t since)
{
    *census = (struct census){
        .queues = xcalloc(cluster->queue_count, sizeof *census->queues),
        .queue_count = cluster->queue_count,
    };
    struct counter counter = {.census = census, .cluster = cluster};
    for (size_t i = 0; i < cluster->queue_count; i++)
        census->queues[i].since_start_s = HORIZON_S;
    for (size_t i = 0; i < lineup->count; i++)
        if (lineup_job(lineup, cluster, i)->state != JOB_QUEUED)
            count_started(&counter, lineup->entries[i], since);

    for (uint32_t set = 0; set < cluster->queue_set_count; set++)
        add_group(&counter, set, NOT_FOUND);
    for (size_t i = 0; i < lineup->count; i++) {
        if (lineup_job(lineup, cluster, i)->state == JOB_QUEUED)
            count_queued(&counter, lineup->entries[i]);
        note_recent(&counter, lineup->entries[i]);
    }

    for (size_t i = 0; i < census->group_count; i++) {
        const struct job_group *group = &census->groups[i];
        const struct queue_set *set = &cluster->queue_sets[group->set];
        if (i < cluster->queue_set_count)
            add_tally(&census->all, &group->tally);
        for (size_t member = 0; group->tally.queued_jobs > 0 && member < set->count; member++)
            add_tally(tally_of(&counter, set->members[member], group->vo), &group->tally);
    }
    intern_free(&counter.vo_groups);
}

void census_free(struct census *census)
{
    for (size_t i = 0; i < census->queue_count; i++)
        free(census->queues[i].vos);
    free(census->queues);
    free(census->groups);
}
