#include "capacity/limits.h"

#include <stdlib.h>

#include "base/number.h"
#include "model/job_name.h"

/* The rows of one holder's name, or NULL. */
static struct row_list *rows_named(struct limits *limits, enum holder holder, const char *name,
                                   size_t length, bool add)
{
    struct buffer *key = &limits->key;
    buffer_truncate(key, 0);
    buffer_add_char(key, (char)holder);
    buffer_add(key, name, length);
    size_t known = limits->names.count;
    uint32_t number = add ? intern_add_bytes(&limits->names, key->bytes, key->length)
                          : intern_find_bytes(&limits->names, key->bytes, key->length);
    if (number == known)
        APPEND(limits->of_name, known)->count = 0;
    return number == NOT_FOUND ? NULL : &limits->of_name[number];
}

static void add_row(struct row_list *list, uint32_t row)
{
    *APPEND(list->rows, list->count) = row;
}

void limits_open(struct limits *limits, const struct cluster *cluster)
{
    *limits = (struct limits){.cluster = cluster,
                              .of_queue = xcalloc(cluster->queue_count, sizeof *limits->of_queue)};
    for (uint32_t row = 0; row < cluster->limit_count; row++) {
        const struct limit *limit = &cluster->limits[row];
        *APPEND(limits->usages, limits->usage_count) =
            (struct usage){.limit = limit, .used = limit->use_is_given ? max64(limit->used, 0) : 0};
        if (limit->name && limit->holder != HOLDER_ALL)
            add_row(rows_named(limits, limit->holder, limit->name, strlen(limit->name), true), row);
        else if (limit->queues == ALL_QUEUES)
            for (size_t queue = 0; queue < cluster->queue_count; queue++)
                add_row(&limits->of_queue[queue], row);
        else
            for (size_t i = 0; i < cluster->queue_sets[limit->queues].count; i++)
                add_row(&limits->of_queue[cluster->queue_sets[limit->queues].members[i]], row);
    }
}

void limits_close(struct limits *limits)
{
    for (size_t i = 0; i < limits->cluster->queue_count; i++)
        free(limits->of_queue[i].rows);
    for (size_t i = 0; i < limits->names.count; i++)
        free(limits->of_name[i].rows);
    free(limits->of_queue);
    free(limits->of_name);
    free(limits->usages);
    free(limits->bound);
    intern_free(&limits->names);
    intern_free(&limits->holder_keys);
    buffer_free(&limits->key);
}

static void bind_usage(struct limits *limits, uint32_t index)
{
    if (limits->usages[index].visit == limits->visit)
        return;
    limits->usages[index].visit = limits->visit;
    if (limits->bound_count == limits->bound_room) {
        limits->bound_room = 2 * limits->bound_room + 16;
        limits->bound = xreallocarray(limits->bound, limits->bound_room, sizeof *limits->bound);
    }
    limits->bound[limits->bound_count++] = index;
}

static bool is_among(const struct cluster *cluster, const struct limit *limit,
                     const struct owner *owner)
{
    return !(limit->own_jobs_only && owner->foreign) &&
           owner_set_holds(cluster, limit->among, owner);
}

static void bind_named(struct limits *limits, const struct row_list *list,
                       const struct owner *owner, struct queue_set queues)
{
    const struct cluster *cluster = limits->cluster;
    for (size_t i = 0; list && i < list->count; i++) {
        const struct limit *limit = &cluster->limits[list->rows[i]];
        bool in_queue = false;
        for (size_t member = 0; member < queues.count && !in_queue; member++)
            in_queue = cluster_set_holds(cluster, limit->queues, queues.members[member]);
        if (in_queue && is_among(cluster, limit, owner))
            bind_usage(limits, list->rows[i]);
    }
}

static bool is_replaced(const struct limits *limits, size_t named_count, const struct limit *each)
{
    for (size_t i = 0; i < named_count; i++) {
        const struct limit *own = limits_bound(limits, i)->limit;
        if (own->holder == each->holder && own->kind == each->kind &&
            own->resource == each->resource && own->queues == each->queues &&
            own->among == each->among)
            return true;
    }
    return false;
}

static uint32_t usage_of_holder(struct limits *limits, uint32_t row, const char *name)
{
    struct buffer *key = &limits->key;
    buffer_truncate(key, 0);
    buffer_add(key, &row, sizeof row);
    buffer_add_text(key, name);
    size_t index = limits->cluster->limit_count +
                   intern_add_bytes(&limits->holder_keys, key->bytes, key->length);
    if (index == limits->usage_count)
        APPEND(limits->usages, limits->usage_count)->limit = &limits->cluster->limits[row];
    return (uint32_t)index;
}

void limits_bind(struct limits *limits, const struct owner *owner, struct queue_set queues,
                 const struct job *job)
{
    const struct cluster *cluster = limits->cluster;
    limits->bound_count = 0;
    limits->visit++;
    const char *name;
    for (enum holder holder = HOLDER_VO; limits->names.count && holder < HOLDER_ARRAY; holder++)
        for (size_t nth = 0;
             cluster->holders >> holder & 1 && (name = owner_name(cluster, owner, holder, nth));
             nth++)
            bind_named(limits, rows_named(limits, holder, name, strlen(name), false), owner,
                       queues);
    if (job && cluster->holders >> HOLDER_ARRAY & 1) {
        name = cluster_job_detail(cluster, (size_t)(job - cluster->jobs)).name;
        bind_named(limits,
                   rows_named(limits, HOLDER_ARRAY, name, job_name_parse(name).base_length, false),
                   owner, queues);
    }

    size_t named_count = limits->bound_count;
    for (size_t member = 0; member < queues.count; member++) {
        const struct row_list *list = &limits->of_queue[queues.members[member]];
        for (size_t i = 0; i < list->count; i++) {
            const struct limit *limit = &cluster->limits[list->rows[i]];
            if (limit->most == UNLIMITED || !is_among(cluster, limit, owner))
                continue;
            if (limit->holder == HOLDER_ALL)
                bind_usage(limits, list->rows[i]);
            else if ((name = owner_name(cluster, owner, limit->holder, 0)) && (*name || !job) &&
                     !is_replaced(limits, named_count, limit))
                bind_usage(limits, usage_of_holder(limits, list->rows[i], name));
        }
    }
}

int64_t shape_amount(const struct shape *shape, enum resource resource)
{
    int64_t amount = max64(shape->need.of[resource], 0);
    if (resource == RESOURCE_MEMORY && shape->memory_unit == MEMORY_PER_CPU)
        return capped_product(amount, shape->need.of[RESOURCE_CORES]);
    return amount;
}

int64_t usage_left(const struct usage *usage)
{
    int64_t most = usage->limit->most;
    return is_finite(most) ? max64(most - usage->used, 0) - usage->claimed : UNLIMITED;
}

static int64_t share_of(const struct usage *usage, const struct shape *shape)
{
    return limit_has_shared_room(usage->limit) ? shape_amount(shape, usage->limit->resource) : 0;
}

int64_t limits_room(const struct limits *limits, const struct shape *shape)
{
    int64_t jobs = UNLIMITED;
    for (size_t i = 0; i < limits->bound_count; i++) {
        const struct usage *usage = limits_bound(limits, i);
        int64_t takes = share_of(usage, shape);
        if (takes > 0)
            jobs = min64(jobs, (usage_left(usage) - usage->starting) / takes);
    }
    return jobs;
}

void limits_add_starting(struct limits *limits, const struct shape *shape, int64_t jobs)
{
    for (size_t i = 0; i < limits->bound_count; i++)
        limits_bound(limits, i)->starting += jobs * share_of(limits_bound(limits, i), shape);
}
