/* Concurrency limits: jobs name them, claimed slots show their use, and the negotiator's
 * configuration has their sizes. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "backends/condor/pool.h"
#include "base/number.h"
#include "base/text.h"

#define NO_LIMIT 2308032 /* HTCondor's own CONCURRENCY_LIMIT_DEFAULT */

struct condor_limit {
    double used;
    int64_t most;
    enum resource resource; /* RESOURCE_NONE if it has no row */
    const char *knob;
};

static uint32_t add_limit(struct condor_pool *pool, const char *name)
{
    size_t known = pool->limit_names.count;
    uint32_t index = intern_add(&pool->limit_names, name);
    if (index == known)
        *APPEND(pool->limits, known) = (struct condor_limit){0, UNLIMITED, RESOURCE_NONE, ""};
    return index;
}

/* The next "name" or "name:amount" of a list, or NULL. */
static struct condor_limit *next_limit(struct condor_pool *pool, char **cursor, double *amount)
{
    char *word = text_next_word(cursor, ", "), *part[2];
    if (!word)
        return NULL;
    if (text_split(word, ':', part, 2) < 2 || !parse_real(part[1], amount) || *amount <= 0)
        *amount = 1;
    *amount = fmin(*amount, INT32_MAX);
    uint32_t index = add_limit(pool, condor_lower(word));
    return &pool->limits[index];
}

void condor_note_limits(struct condor_pool *pool, const char *list, bool in_use)
{
    if (!*list)
        return;
    char *copy = xstrdup(list), *cursor = copy;
    double amount;
    for (struct condor_limit *limit; (limit = next_limit(pool, &cursor, &amount));)
        limit->used += in_use ? amount : 0;
    free(copy);
}

static int64_t used_of(const struct condor_limit *limit)
{
    return (int64_t)ceil(limit->used);
}

/* A knob of the limit's own, else that of its set (a.b is in a), else the default. */
static void find_size(struct condor_pool *pool, size_t index, bool own_knob)
{
    struct condor_limit *limit = &pool->limits[index];
    const char *name = pool->limit_names.items[index].text, *dot = strrchr(name, '.');
    char *knobs[] = {xasprintf("%s_LIMIT", name),
                     xasprintf("CONCURRENCY_LIMIT_DEFAULT_%.*s", dot ? (int)(dot - name) : 0, name),
                     xstrdup("CONCURRENCY_LIMIT_DEFAULT")};
    for (size_t i = 0; i < COUNT_OF(knobs); i++) {
        int64_t most = condor_number(condor_knob(&pool->limit_knobs, "%s", knobs[i]), UNKNOWN);
        if (most != UNKNOWN && !*limit->knob && own_knob == (i == 0)) {
            limit->most = most == NO_LIMIT ? UNLIMITED : most;
            limit->knob = arena_strdup(&pool->arena, knobs[i]);
        }
        free(knobs[i]);
    }
}

/* Those that the site has named come first: owners can invent any number of others. */
void condor_describe_limits(struct condor_pool *pool)
{
    const struct config *config = pool->query->config;
    for (size_t i = 0; condor_site_sets(pool, "ConcurrencyLimits") && i < config->vo_count; i++)
        condor_note_limits(pool, config->vos[i].name, false);
    for (int own_knob = 1; own_knob >= 0; own_knob--)
        for (size_t i = 0; i < pool->limit_names.count; i++) {
            struct condor_limit *limit = &pool->limits[i];
            find_size(pool, i, own_knob);
            if (limit->most == UNLIMITED || limit->resource != RESOURCE_NONE)
                continue;
            limit->resource =
                cluster_resource(pool->cluster, pool->limit_names.items[i].text, NAMED_SHARED);
            if (limit->resource != RESOURCE_NONE)
                cluster_add_limit(pool->cluster, &(struct limit){.resource = limit->resource,
                                                                 .most = limit->most,
                                                                 .queues = ALL_QUEUES,
                                                                 .use_is_given = true,
                                                                 .used = used_of(limit),
                                                                 .source = limit->knob});
        }
}

bool condor_need_limits(struct condor_pool *pool, const char *list, struct shape *shape)
{
    char *copy = xstrdup(list), *cursor = copy;
    bool has_room = true;
    double amount;
    for (struct condor_limit *limit; (limit = next_limit(pool, &cursor, &amount));) {
        if (limit->resource != RESOURCE_NONE)
            shape->need.of[limit->resource] = (int64_t)ceil(amount);
        else
            has_room &= limit->used + amount <= (double)limit->most;
    }
    free(copy);
    return has_room;
}

/* The least of a limit that a user's jobs take: of those that run, and of all. */
struct least_use {
    int64_t running, any;
};

static void add_row(struct condor_pool *pool, const struct condor_limit *limit,
                    struct owner_term whose, int64_t amount)
{
    struct limit row = {.most = UNKNOWN,
                        .queues = ALL_QUEUES,
                        .among = cluster_owner_set(pool->cluster, &whose, 1, EVERYONE),
                        .own_jobs_only = true,
                        .use_is_given = true,
                        .source = limit->knob};
    if (amount != UNKNOWN) {
        row.used = used_of(limit) / amount;
        row.most = row.used + max64(limit->most - used_of(limit), 0) / amount;
    }
    cluster_add_limit(pool->cluster, &row);
}

static void limit_users(struct condor_pool *pool, const struct condor_limit *limit,
                        const struct intern_table *users, const uint32_t *user_of_owner)
{
    const struct cluster *cluster = pool->cluster;
    struct least_use *least = xcalloc(users->count, sizeof *least);
    for (size_t i = 0; i < users->count; i++)
        least[i] = (struct least_use){UNLIMITED, UNLIMITED};
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        struct least_use *own = &least[user_of_owner[job->owner]];
        int64_t amount = cluster->shapes[job->shape].need.of[limit->resource];
        own->any = min64(own->any, amount);
        own->running = job_holds_cpus(job) ? min64(own->running, amount) : own->running;
    }
    for (size_t i = 0; i < users->count; i++) {
        struct owner_term user = {HOLDER_USER, users->items[i].text, false};
        /* Jobs that only wait may have asked for the limit themselves. */
        bool runs = least[i].running != UNLIMITED;
        if (runs ? least[i].running > 0
                 : least[i].any > 0 && least[i].any != UNLIMITED &&
                       used_of(limit) + least[i].any > limit->most)
            add_row(pool, limit, user, runs ? least[i].running : UNKNOWN);
    }
    free(least);
}

/* What a transform or route sets cannot be read. So a VO is taken to get the limit of its name, and
 * a user those that all of their running jobs have. */
void condor_limit_new_jobs(struct condor_pool *pool)
{
    const struct config *config = pool->query->config;
    if (!condor_site_sets(pool, "ConcurrencyLimits"))
        return;
    struct intern_table users = {0};
    uint32_t *user_of_owner = xcalloc(pool->cluster->owner_count, sizeof *user_of_owner);
    for (size_t i = 0; i < pool->cluster->owner_count; i++)
        user_of_owner[i] = intern_add(&users, pool->cluster->owners[i].user);
    for (size_t i = 0; i < pool->limit_names.count; i++) {
        const struct condor_limit *limit = &pool->limits[i];
        if (limit->resource == RESOURCE_NONE)
            continue;
        limit_users(pool, limit, &users, user_of_owner);
        for (size_t vo = 0; vo < config->vo_count; vo++)
            if (strcasecmp(config->vos[vo].name, pool->limit_names.items[i].text) == 0)
                add_row(pool, limit, (struct owner_term){HOLDER_VO, config->vos[vo].name, false},
                        1);
    }
    free(user_of_owner);
    intern_free(&users);
}
