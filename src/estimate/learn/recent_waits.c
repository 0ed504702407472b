#include "estimate/learn/recent_waits.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "estimate/features/log_wait.h"

#define PEAK_MEMORY_S (14.0F * DAY_S)

struct wait_list *wait_list_add(struct recent_waits *waits, uint64_t key)
{
    uint32_t index = intern_add_bytes(&waits->index, &key, sizeof key);
    if (index == waits->count)
        APPEND(waits->lists, waits->count)->key = key;
    return &waits->lists[index];
}

const struct wait_list *wait_list_find(const struct recent_waits *waits, uint64_t key)
{
    static const struct wait_list empty;
    uint32_t index = intern_find_bytes(&waits->index, &key, sizeof key);
    return index == NOT_FOUND ? &empty : &waits->lists[index];
}

void recent_waits_free(struct recent_waits *waits)
{
    for (size_t i = 0; i < waits->count; i++)
        free(waits->lists[i].started);
    free(waits->lists);
    intern_free(&waits->index);
    *waits = (struct recent_waits){0};
}

static void add_start(struct wait_list *list, uint32_t limit, struct submission start)
{
    uint32_t place = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        struct submission *known = &list->started[i];
        if (submissions_are_one(known, &start)) {
            known->jobs = (uint16_t)min64(known->jobs + 1, UINT16_MAX);
            known->log_wait += (start.log_wait - known->log_wait) / (float)known->jobs;
            return;
        }
        place += known->time >= start.time;
    }
    if (place >= limit)
        return;
    if (list->count < limit)
        list->started = xreallocarray(list->started, ++list->count, sizeof start);
    memmove(&list->started[place + 1], &list->started[place],
            (list->count - place - 1) * sizeof start);
    list->started[place] = start;
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct wait_list *a = left, *b = right;
    int64_t a_time = a->count ? a->started[0].time : 0, b_time = b->count ? b->started[0].time : 0;
    if (a_time != b_time)
        return a_time > b_time ? -1 : 1;
    return (a->key > b->key) - (a->key < b->key);
}

/* A quarter goes at once, so that this is seldom needed. */
static void drop_oldest_lists(struct recent_waits *waits)
{
    struct recent_waits kept = {.time = waits->time};
    qsort(waits->lists, waits->count, sizeof *waits->lists, compare_newest_first);
    for (size_t i = 0; i < WAIT_LIST_LIMIT - WAIT_LIST_LIMIT / 4; i++) {
        *wait_list_add(&kept, waits->lists[i].key) = waits->lists[i];
        waits->lists[i].started = NULL;
    }
    recent_waits_free(waits);
    *waits = kept;
}

static void add_starts(struct recent_waits *waits, const struct cluster *cluster,
                       const struct jobs_by_age *by_age, bool of_users)
{
    /* After the clock was set back, the old jobs would stay the newest. */
    if (waits->time > cluster->now + DAY_S)
        recent_waits_free(waits);
    for (size_t i = 0; i < by_age->started_count; i++) {
        const struct job *job = &cluster->jobs[by_age->started[i].job];
        if (job->start_time < waits->time || job->start_time >= cluster->now)
            continue;
        const struct owner *owner = &cluster->owners[job->owner];
        struct job_keys keys = job_keys_of(cluster, cluster->queue_sets[job->queues].members[0],
                                           owner->vo, owner->user);
        struct submission start = submission_of(keys.queue, cluster->now - by_age->started[i].age_s,
                                                job->cores, job_assumed_walltime(cluster, job));
        start.log_wait = log_wait_of((double)aged_job_wait(cluster, by_age->started[i]));
        if (of_users && keys.user)
            add_start(wait_list_add(waits, keys.user), STARTED_OWN_SUBMISSIONS, start);
        if (!of_users)
            add_start(wait_list_add(waits, keys.queue), STARTED_SUBMISSIONS, start);
        if (!of_users && keys.vo)
            add_start(wait_list_add(waits, key_of_vo_in_queue(keys.vo, keys.queue)),
                      STARTED_OWN_SUBMISSIONS, start);
    }
    if (waits->count > WAIT_LIST_LIMIT)
        drop_oldest_lists(waits);
    waits->time = max64(waits->time, cluster->now);
}

void recent_waits_of_queues(struct recent_waits *waits, const struct cluster *cluster,
                            const struct jobs_by_age *by_age, const struct activities *activities)
{
    float kept = expf(-(float)max64(0, cluster->now - waits->time) / PEAK_MEMORY_S);
    add_starts(waits, cluster, by_age, false);
    for (size_t i = 0; i < waits->count; i++)
        waits->lists[i].peak_cores *= kept;
    for (size_t i = 0; i < activities->count; i++) {
        const struct activity *now = &activities->items[i];
        uint32_t list = intern_find_bytes(&waits->index, &now->key, sizeof now->key);
        if (list != NOT_FOUND)
            waits->lists[list].peak_cores =
                fmaxf(waits->lists[list].peak_cores, now->running_cores);
    }
}

void recent_waits_of_users(struct recent_waits *waits, const struct cluster *cluster,
                           const struct jobs_by_age *by_age)
{
    add_starts(waits, cluster, by_age, true);
}
