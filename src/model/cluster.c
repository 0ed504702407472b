#include "model/cluster.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

#define REASON_LENGTH_LIMIT 200
#define REASON_COUNT_LIMIT 4096
#define JOB_ID_LENGTH_LIMIT 40

struct cluster *cluster_new(int64_t now)
{
    struct cluster *cluster = xcalloc(1, sizeof *cluster);
    cluster->now = now;
    cluster->scheduler = cluster->product = "";
    cluster->finished_jobs = UNKNOWN;
    cluster_queue_set(cluster, (uint32_t[]){0}, 0);
    cluster_owner(cluster, "", "", "");
    cluster_reason(cluster, "");
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    for (size_t i = 0; i < cluster->queue_count; i++)
        free(cluster->queues[i].run_limits);
    free(cluster->queues);
    free(cluster->queue_sets);
    free(cluster->node_groups);
    free(cluster->jobs);
    free(cluster->owners);
    free(cluster->vos);
    free(cluster->details);
    free(cluster->fair_shares);
    intern_free(&cluster->reasons);
    intern_free(&cluster->queue_names);
    intern_free(&cluster->queue_set_keys);
    intern_free(&cluster->owner_keys);
    buffer_free(&cluster->owner_key);
    arena_free(&cluster->arena);
    free(cluster);
}

uint32_t cluster_queue(struct cluster *cluster, const char *name)
{
    uint32_t index = intern_add(&cluster->queue_names, name);
    if (index == cluster->queue_count)
        *APPEND(cluster->queues, cluster->queue_count) = (struct queue){
            .name = cluster->queue_names.items[index].text,
            .status = STATUS_CLOSED,
            .total_cpus = UNKNOWN,
            .free_cpus = UNKNOWN,
            .max_walltime_s = UNKNOWN,
            .default_walltime_s = UNKNOWN,
            .max_cputime_s = UNKNOWN,
            .default_cputime_s = UNKNOWN,
            .max_running_jobs = UNKNOWN,
            .max_waiting_jobs = UNKNOWN,
            .max_total_jobs = UNKNOWN,
            .max_running_cores = UNKNOWN,
            .max_job_cores = UNKNOWN,
            .max_job_memory_mb = UNKNOWN,
            .priority = UNKNOWN,
        };
    return index;
}

uint32_t cluster_find_queue(const struct cluster *cluster, const char *name)
{
    return intern_find(&cluster->queue_names, name);
}

static int compare_indices(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

uint32_t cluster_queue_set(struct cluster *cluster, uint32_t *members, size_t count)
{
    if (count == 0 && cluster->queue_set_count > 0)
        return NO_QUEUES;
    if (count > 1)
        qsort(members, count, sizeof *members, compare_indices);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (distinct == 0 || members[i] != members[distinct - 1])
            members[distinct++] = members[i];

    size_t size = distinct * sizeof *members;
    uint32_t index = intern_add_bytes(&cluster->queue_set_keys, members, size);
    if (index == cluster->queue_set_count)
        *APPEND(cluster->queue_sets, cluster->queue_set_count) = (struct queue_set){
            .members = memcpy(arena_alloc(&cluster->arena, size), members, size),
            .count = distinct,
        };
    return index;
}

uint32_t cluster_single_queue_set(struct cluster *cluster, const char *name)
{
    uint32_t queue = cluster_queue(cluster, name);
    return cluster_queue_set(cluster, &queue, 1);
}

bool queue_set_holds(const struct queue_set *set, uint32_t queue)
{
    return bsearch(&queue, set->members, set->count, sizeof queue, compare_indices) != NULL;
}

int64_t queue_run_limit(const struct queue *queue, int kind, const char *name)
{
    int64_t for_each = UNLIMITED;
    for (size_t i = 0; i < queue->run_limit_count; i++) {
        const struct run_limit *rule = &queue->run_limits[i];
        if ((int)rule->kind == kind && !rule->name)
            for_each = rule->max_running_jobs;
        else if ((int)rule->kind == kind && strcmp(rule->name, name) == 0)
            return rule->max_running_jobs;
    }
    return for_each;
}

uint32_t cluster_owner(struct cluster *cluster, const char *user, const char *group,
                       const char *vo_label)
{
    /* The key is the three strings, each with its NUL, and the owner points into it. */
    size_t group_at = strlen(user) + 1, label_at = group_at + strlen(group) + 1;
    struct buffer *key = &cluster->owner_key;
    buffer_truncate(key, 0);
    buffer_add(key, user, group_at);
    buffer_add(key, group, label_at - group_at);
    buffer_add_text(key, vo_label);
    uint32_t index = intern_add_bytes(&cluster->owner_keys, key->bytes, key->length);

    if (index == cluster->owner_count) {
        const char *kept = cluster->owner_keys.items[index].text;
        *APPEND(cluster->owners, cluster->owner_count) = (struct owner){
            .user = kept, .group = kept + group_at, .vo_label = kept + label_at, .vo = NOT_FOUND};
    }
    return index;
}

uint32_t cluster_reason(struct cluster *cluster, const char *text)
{
    size_t length = strnlen(text, REASON_LENGTH_LIMIT);
    if (cluster->reasons.count < REASON_COUNT_LIMIT)
        return intern_add_bytes(&cluster->reasons, text, length);
    uint32_t known = intern_find_bytes(&cluster->reasons, text, length);
    return known == NOT_FOUND ? 0 : known;
}

struct job job_blank(void)
{
    return (struct job){
        .id = "",
        .submit_time = UNKNOWN,
        .eligible_time = UNKNOWN,
        .start_time = UNKNOWN,
        .walltime_s = UNKNOWN,
        .priority = NAN,
        .tasks = 1,
        .cores = 1,
        .state = JOB_QUEUED,
    };
}

static int64_t plausible_time(int64_t time)
{
    return time >= 0 && time <= TIME_LIMIT ? time : UNKNOWN;
}

int cluster_add_job(struct cluster *cluster, const struct job *job, struct error *err)
{
    if (cluster->job_count == JOB_RECORD_LIMIT)
        return fail(err, "more than the limit of %d million job records",
                    JOB_RECORD_LIMIT / 1000000);
    /* The product's bound holds the sum over all records below 2^63. */
    if (job->cores > CORES_LIMIT || job->tasks > TASKS_LIMIT ||
        (int64_t)job->cores * job->tasks > INT64_MAX / JOB_RECORD_LIMIT)
        return fail(err, "job %.40s has an impossible size: %u tasks of %u cores", job->id,
                    job->tasks, job->cores);

    struct job *kept = APPEND(cluster->jobs, cluster->job_count);
    *kept = *job;
    kept->id = arena_strndup(&cluster->arena, job->id, strnlen(job->id, JOB_ID_LENGTH_LIMIT));
    kept->submit_time = plausible_time(job->submit_time);
    kept->eligible_time = plausible_time(job->eligible_time);
    kept->start_time = plausible_time(job->start_time);
    if (job->walltime_s > TIME_LIMIT)
        kept->walltime_s = UNLIMITED;
    return 0;
}

static const struct job_detail no_detail = {.age_points = NAN, .fairshare_points = NAN};

struct job_detail *cluster_edit_detail(struct cluster *cluster, size_t job)
{
    while (cluster->detail_count <= job)
        *APPEND(cluster->details, cluster->detail_count) = no_detail;
    return &cluster->details[job];
}

struct job_detail cluster_job_detail(const struct cluster *cluster, size_t job)
{
    struct job_detail detail = job < cluster->detail_count ? cluster->details[job] : no_detail;
    if (!detail.name)
        detail.name = cluster->jobs[job].id;
    return detail;
}

void cluster_add_nodes(struct cluster *cluster, const struct node_group *group)
{
    *APPEND(cluster->node_groups, cluster->node_group_count) = *group;
}

void cluster_sum_queue_cpus(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->queue_count; i++)
        cluster->queues[i].total_cpus = cluster->queues[i].free_cpus = 0;
    for (size_t i = 0; i < cluster->node_group_count; i++) {
        const struct node_group *group = &cluster->node_groups[i];
        const struct queue_set *set = &cluster->queue_sets[group->queues];
        for (size_t member = 0; member < set->count; member++) {
            struct queue *queue = &cluster->queues[set->members[member]];
            queue->total_cpus = sum_if_known(queue->total_cpus, group->total_cpus);
            queue->free_cpus = sum_if_known(queue->free_cpus, group->free_cpus);
        }
    }
}
