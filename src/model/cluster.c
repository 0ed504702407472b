#include "model/cluster.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/number.h"
#include "base/text.h"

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
    cluster->resource_count = RESOURCE_NAMED;
    cluster->default_account = "";
    cluster->assumed_walltime_s = UNLIMITED;
    cluster_shape(cluster, &(struct shape){0});
    cluster_owner_set(cluster, NULL, 0, EVERYONE);
    APPEND(cluster->node_rules, cluster->node_rule_count)->next = 0;
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    for (size_t i = 0; i < cluster->vo_count; i++)
        free(cluster->vos[i].members.owners);
    free(cluster->outsiders.owners);
    free(cluster->queues);
    free(cluster->queue_sets);
    free(cluster->nodes);
    free(cluster->shapes);
    free(cluster->limits);
    free(cluster->owner_sets);
    free(cluster->node_rules);
    free(cluster->notes);
    free(cluster->parent_accounts);
    free(cluster->jobs);
    free(cluster->owners);
    free(cluster->vos);
    free(cluster->details);
    free(cluster->fair_shares);
    intern_free(&cluster->reasons);
    intern_free(&cluster->queue_names);
    intern_free(&cluster->queue_set_keys);
    intern_free(&cluster->owner_keys);
    intern_free(&cluster->shape_keys);
    intern_free(&cluster->owner_set_keys);
    intern_free(&cluster->node_rule_keys);
    intern_free(&cluster->words);
    intern_free(&cluster->accounts);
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
            .priority = UNKNOWN,
            .default_job.need.of[RESOURCE_CORES] = 1,
            .job_size = DEFAULT_JOB,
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

bool cluster_set_holds(const struct cluster *cluster, uint32_t set, uint32_t queue)
{
    return set == ALL_QUEUES || queue_set_holds(&cluster->queue_sets[set], queue);
}

uint32_t cluster_add_owner(struct cluster *cluster, const struct owner *owner)
{
    /* The key is the strings up to the last that is set, each with its NUL, and the owner points
     * into it. */
    const char *parts[] = {owner->user, owner->group, owner->vo_label, owner->account, owner->qos};
    struct buffer *key = &cluster->owner_key;
    buffer_truncate(key, 0);
    size_t count = COUNT_OF(parts);
    while (count > 0 && !owner->foreign && !(parts[count - 1] && *parts[count - 1]))
        count--;
    for (size_t i = 0; i < count; i++)
        buffer_add(key, parts[i] ? parts[i] : "", parts[i] ? strlen(parts[i]) + 1 : 1);
    if (owner->foreign || count == 0)
        buffer_add_char(key, (char)owner->foreign);
    uint32_t index = intern_add_bytes(&cluster->owner_keys, key->bytes, key->length);

    if (index == cluster->owner_count) {
        parts[0] = cluster->owner_keys.items[index].text;
        for (size_t i = 1; i < COUNT_OF(parts); i++)
            parts[i] = i < count ? strchr(parts[i - 1], '\0') + 1 : "";
        struct owner added = {parts[0],     parts[1],   parts[2],
                              parts[3],     parts[4],   owner->foreign,
                              UNREGISTERED, owner->gid, owner->other_groups,
                              NOT_FOUND,    false,      false};
        *APPEND(cluster->owners, cluster->owner_count) = added;
    }
    if (owner->registration > cluster->owners[index].registration)
        cluster->owners[index].registration = owner->registration;
    return index;
}

uint32_t cluster_owner(struct cluster *cluster, const char *user, const char *group,
                       const char *vo_label)
{
    return cluster_add_owner(cluster,
                             &(struct owner){.user = user, .group = group, .vo_label = vo_label});
}

uint32_t cluster_shape(struct cluster *cluster, const struct shape *shape)
{
    struct shape kept = *shape;
    int64_t *need = kept.need.of;
    need[RESOURCE_JOBS] = need[RESOURCE_CORES] = need[RESOURCE_NODES] = need[RESOURCE_WALLTIME] = 0;
    kept.pieces = (uint32_t)min64(kept.pieces, CORES_LIMIT);
    /* Most needs are 0, so the key lists the others. */
    int64_t key[RESOURCE_COUNT + 1] = {(int64_t)kept.pieces << 8 | kept.uneven << 7 |
                                       kept.memory_unit << 3 | kept.apart << 2 |
                                       kept.whole_nodes << 1 | kept.constrained};
    size_t length = 1;
    for (enum resource resource = 0; resource < cluster->resource_count; resource++)
        if ((need[resource] = min64(max64(need[resource], 0), AMOUNT_LIMIT)) > 0)
            key[length++] = need[resource] * RESOURCE_COUNT + resource;
    uint32_t index = intern_add_bytes(&cluster->shape_keys, key, length * sizeof *key);
    if (index == cluster->shape_count)
        *APPEND(cluster->shapes, cluster->shape_count) = kept;
    return index;
}

enum resource cluster_find_resource(const struct cluster *cluster, const char *name,
                                    enum named_kind kind)
{
    for (enum resource resource = RESOURCE_NAMED; resource < cluster->resource_count; resource++)
        if (cluster->resources[resource].kind == kind &&
            text_equal(cluster->resources[resource].name, name))
            return resource;
    return RESOURCE_NONE;
}

enum resource cluster_resource(struct cluster *cluster, const char *name, enum named_kind kind)
{
    enum resource resource = cluster_find_resource(cluster, name, kind);
    if (resource != RESOURCE_NONE || cluster->resource_count == RESOURCE_COUNT)
        return resource;
    cluster->resources[cluster->resource_count] =
        (struct named_resource){arena_strdup(&cluster->arena, name), kind};
    return cluster->resource_count++;
}

uint16_t cluster_reason(struct cluster *cluster, const char *text)
{
    size_t length = strnlen(text, REASON_LENGTH_LIMIT);
    if (cluster->reasons.count < REASON_COUNT_LIMIT)
        return (uint16_t)intern_add_bytes(&cluster->reasons, text, length);
    uint32_t known = intern_find_bytes(&cluster->reasons, text, length);
    return known == NOT_FOUND ? 0 : (uint16_t)known;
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

static const struct job_detail no_detail = {
    .age_points = NAN, .fairshare_points = NAN, .qos_points = NAN};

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

struct shape cluster_job_shape(const struct cluster *cluster, const struct job *job)
{
    struct shape shape = cluster->shapes[job->shape];
    shape.need.of[RESOURCE_JOBS] = 1;
    shape.need.of[RESOURCE_CORES] = job->cores;
    shape.need.of[RESOURCE_NODES] = shape.apart ? max64(shape.pieces, 1) : 1;
    shape.need.of[RESOURCE_WALLTIME] = job->walltime_s;
    return shape;
}

int64_t cluster_job_length(const struct cluster *cluster, uint32_t queue, int64_t walltime_s)
{
    if (queue != NOT_FOUND && (walltime_s == UNKNOWN || walltime_s == 0))
        walltime_s = cluster->queues[queue].default_walltime_s;
    if (queue != NOT_FOUND && !is_finite(walltime_s))
        walltime_s = cluster->queues[queue].max_walltime_s;
    if (!is_finite(walltime_s) || walltime_s == 0)
        walltime_s = cluster->assumed_walltime_s;
    return walltime_s > TIME_LIMIT ? UNLIMITED : max64(walltime_s, 1);
}
