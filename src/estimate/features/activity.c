#include "estimate/features/activity.h"

#include <stdlib.h>
#include <string.h>

#include "estimate/features/log_wait.h"

#define SUBMISSION_S (INT64_C(5) * MINUTE_S)

static uint64_t key_of_pair(uint64_t first, uint64_t second)
{
    uint64_t mixed = (first ^ second * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xff51afd7ed558ccd);
    return mixed ^ mixed >> 32;
}

uint64_t key_of_name(const char *name)
{
    return hash_bytes(name, strlen(name));
}

/* A user may have the name of a queue. */
uint64_t key_of_user(const char *name)
{
    return name && *name ? key_of_pair(key_of_name(name), 0) : 0;
}

uint64_t key_of_vo_in_queue(uint64_t vo, uint64_t queue)
{
    return key_of_pair(vo, queue);
}

struct job_keys job_keys_of(const struct cluster *cluster, uint32_t queue, uint32_t vo,
                            const char *user)
{
    return (struct job_keys){key_of_name(cluster->queues[queue].name),
                             vo == NOT_FOUND ? 0 : key_of_name(cluster->vos[vo].name),
                             key_of_user(user)};
}

static uint8_t steps_of(int64_t number)
{
    return (uint8_t)(STEPS_PER_DOUBLING * log2f(clamp((float)number, 1, 0x1p30F)) + 0.5F);
}

struct submission submission_of(uint64_t queue_key, int64_t time, int64_t cores, int64_t walltime_s)
{
    return (struct submission){
        .time = time,
        .jobs = 1,
        .queue = (uint16_t)queue_key,
        .cores = steps_of(cores),
        .walltime = steps_of(walltime_s),
    };
}

bool submissions_are_one(const struct submission *a, const struct submission *b)
{
    return a->cores == b->cores && a->walltime == b->walltime && a->queue == b->queue &&
           a->time / SUBMISSION_S == b->time / SUBMISSION_S;
}

int64_t submission_cores(const struct submission *submission)
{
    return llroundf(exp2f((float)submission->cores / STEPS_PER_DOUBLING));
}

int64_t submission_walltime(const struct submission *submission)
{
    return llroundf(exp2f((float)submission->walltime / STEPS_PER_DOUBLING));
}

struct activity *activity_add(struct activities *activities, uint64_t key)
{
    uint32_t index = intern_add_bytes(&activities->index, &key, sizeof key);
    if (index == activities->count)
        *APPEND(activities->items, activities->count) =
            (struct activity){.key = key, .free_slots = UNKNOWN};
    return &activities->items[index];
}

struct activity *activity_find(const struct activities *activities, uint64_t key)
{
    uint32_t index = intern_find_bytes(&activities->index, &key, sizeof key);
    return index == NOT_FOUND ? NULL : &activities->items[index];
}

void activities_free(struct activities *activities)
{
    free(activities->items);
    intern_free(&activities->index);
    arena_free(&activities->arena);
    *activities = (struct activities){0};
}

/* Where an owner's jobs are counted: kept, as most jobs are like their owner's last. */
struct owner_rows {
    struct job_keys keys; /* zeroed until its first job */
    uint32_t queue;
    uint32_t vo_row, user_row; /* indices in the activities, or NOT_FOUND */
};

static uint32_t row_of(struct activities *activities, uint64_t key)
{
    const struct activity *activity = activity_add(activities, key);
    return (uint32_t)(activity - activities->items);
}

static void find_rows(struct owner_rows *rows, struct activities *activities,
                      const struct cluster *cluster, const struct owner *owner, uint32_t queue)
{
    if (!rows->keys.queue) {
        rows->keys = job_keys_of(cluster, queue, owner->vo, owner->user);
        rows->user_row = rows->keys.user ? row_of(activities, rows->keys.user) : NOT_FOUND;
    } else if (rows->queue == queue) {
        return;
    }
    rows->queue = queue;
    rows->keys.queue = activities->items[queue].key;
    rows->vo_row = rows->keys.vo
                       ? row_of(activities, key_of_vo_in_queue(rows->keys.vo, rows->keys.queue))
                       : NOT_FOUND;
}

static void note_submission(struct activities *activities, struct activity *activity, size_t limit,
                            const struct submission *submission)
{
    for (size_t i = 0; i < activity->queued_count; i++)
        if (submissions_are_one(&activity->queued[i], submission))
            return;
    if (!activity->queued)
        activity->queued = arena_alloc(&activities->arena, limit * sizeof *submission);
    activity->queued[activity->queued_count++] = *submission;
}

static void count_job(struct activities *activities, const struct owner_rows *rows,
                      const struct cluster *cluster, struct aged_job entry)
{
    const struct job *job = &cluster->jobs[entry.job];
    /* A job at a run limit says nothing about the waits of other owners. */
    bool limited = job->state == JOB_QUEUED && job->blocked_by == BLOCKED_BY_LIMIT;
    const uint32_t counted_in[] = {limited ? NOT_FOUND : rows->queue, rows->vo_row, rows->user_row};
    struct submission submission = {0};
    for (size_t i = 0; i < COUNT_OF(counted_in); i++) {
        if (counted_in[i] == NOT_FOUND)
            continue;
        struct activity *activity = &activities->items[counted_in[i]];
        activity->newest = activity->newest ? activity->newest : job;
        if (job->state != JOB_QUEUED) {
            activity->running_jobs += (float)job->tasks;
            activity->running_cores += (float)job->tasks * (float)job->cores;
            continue;
        }
        activity->queued_jobs += (float)job->tasks;
        activity->oldest_s = entry.age_s;
        activity->oldest_cores = job->cores;
        size_t limit = i == 0 ? QUEUED_SUBMISSIONS : QUEUED_OWN_SUBMISSIONS;
        if (activity->queued_count == limit)
            continue;
        if (!submission.queued) {
            submission = submission_of(rows->keys.queue, cluster->now - entry.age_s, job->cores,
                                       job_assumed_walltime(cluster, job));
            submission.log_wait = log_wait_of(entry.age_s);
            submission.queued = true;
        }
        note_submission(activities, activity, limit, &submission);
    }
}

/* Each is asked as the owner of its newest job. Owners differ only where the policy names some. */
static void judge_activities(struct activities *activities, struct capacity *capacity)
{
    const struct cluster *cluster = capacity->cluster;
    size_t count =
        cluster->holders & ~(1U << HOLDER_ALL) ? activities->count : cluster->queue_count;
    for (uint32_t i = 0; i < count && i < ACTIVITY_LIMIT; i++) {
        struct activity *activity = &activities->items[i];
        if (!activity->newest)
            continue;
        uint32_t queue =
            i < cluster->queue_count ? i : cluster->queue_sets[activity->newest->queues].members[0];
        const struct request request = {&cluster->owners[activity->newest->owner], queue,
                                        DEFAULT_JOB, NULL};
        activity->free_slots = (float)capacity_judge(capacity, request).starts_now;
    }
}

void activities_take(struct activities *activities, struct capacity *capacity,
                     const struct jobs_by_age *by_age)
{
    const struct cluster *cluster = capacity->cluster;
    *activities = (struct activities){0};
    for (size_t i = 0; i < cluster->queue_count; i++)
        activity_add(activities, key_of_name(cluster->queues[i].name));
    struct owner_rows *owners = xcalloc(cluster->owner_count, sizeof *owners);
    for (size_t i = 0; i < by_age->count; i++) {
        const struct job *job = job_at_place(by_age, cluster, i);
        if (job->state == JOB_FINISHED)
            continue;
        /* A job that may run in several queues stands for one of them, by chance. */
        const struct queue_set *set = &cluster->queue_sets[job->queues];
        uint32_t queue = set->members[set->count == 1 ? 0 : by_age->entries[i].job % set->count];
        find_rows(&owners[job->owner], activities, cluster, &cluster->owners[job->owner], queue);
        count_job(activities, &owners[job->owner], cluster, by_age->entries[i]);
    }
    free(owners);
    judge_activities(activities, capacity);
}
