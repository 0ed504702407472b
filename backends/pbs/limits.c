#include "backends/pbs/limits.h"

#include <stdlib.h>

#include "backends/pbs/values.h"
#include "base/number.h"
#include "base/text.h"

enum form {
    DURATION,
    SIZE,
    COUNT,
    ENTITIES, /* [o:PBS_ALL=500],[u:PBS_GENERIC=20],[g:cms=2] */
    COUNT_FOR_EACH_USER,
    COUNT_FOR_EACH_GROUP,
};

static const struct {
    const char *attribute;
    enum form form;
    enum pbs_limit limit;
} attributes[] = {
    {"resources_max.walltime", DURATION, PBS_MAX_WALLTIME},
    {"resources_default.walltime", DURATION, PBS_DEFAULT_WALLTIME},
    {"resources_max.cput", DURATION, PBS_MAX_CPUTIME},
    {"resources_default.cput", DURATION, PBS_DEFAULT_CPUTIME},
    {"resources_max.ncpus", COUNT, PBS_MAX_JOB_CORES},
    {"resources_max.procct", COUNT, PBS_MAX_JOB_CORES},
    {"resources_max.mem", SIZE, PBS_MAX_JOB_MEMORY},
    {"max_running", COUNT, PBS_MAX_RUNNING_JOBS},
    {"max_run", ENTITIES, PBS_MAX_RUNNING_JOBS},
    {"max_user_run", COUNT_FOR_EACH_USER, PBS_MAX_RUNNING_JOBS},
    {"max_group_run", COUNT_FOR_EACH_GROUP, PBS_MAX_RUNNING_JOBS},
    {"queued_jobs_threshold", ENTITIES, PBS_MAX_WAITING_JOBS},
    {"max_queued", ENTITIES, PBS_MAX_TOTAL_JOBS}, /* running jobs count too */
    {"max_queuable", COUNT, PBS_MAX_TOTAL_JOBS},
    {"max_run_res.ncpus", ENTITIES, PBS_MAX_RUNNING_CORES},
    {"resources_available.ncpus", COUNT, PBS_MAX_RUNNING_CORES},
};

struct pbs_limits pbs_no_limits(void)
{
    struct pbs_limits limits = {0};
    for (size_t i = 0; i < PBS_LIMIT_COUNT; i++)
        limits.of[i] = UNKNOWN;
    return limits;
}

static int64_t tighter(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? max64(a, b) : min64(a, b);
}

static void add_rule(struct pbs_limits *limits, bool for_user, const char *name, int64_t jobs)
{
    *APPEND(limits->rules, limits->rule_count) =
        (struct limit){.kind = LIMIT_RUNNING,
                       .most = jobs,
                       .holder = for_user ? HOLDER_USER : HOLDER_GROUP,
                       .name = name,
                       .source = "max_run"};
}

/* KIND:NAME=COUNT. Limits of projects bind no VO, and are left out. */
static bool read_entity(struct pbs_limits *limits, enum pbs_limit limit, char *entity,
                        struct arena *arena)
{
    char *equals = strrchr(entity, '=');
    int64_t count;
    if (!equals || entity[1] != ':' || !parse_count(text_trim(equals + 1), INT64_MAX, &count))
        return false;
    *equals = '\0';
    char *cursor = text_trim(entity + 2);
    const char *name = text_next_word(&cursor, "\"'@");
    if (entity[0] == 'o')
        limits->of[limit] = tighter(limits->of[limit], count);
    else if (limit == PBS_MAX_RUNNING_JOBS && name && (entity[0] == 'u' || entity[0] == 'g'))
        add_rule(limits, entity[0] == 'u',
                 text_equal(name, "PBS_GENERIC") ? NULL : arena_strdup(arena, name), count);
    return true;
}

static bool read_entities(struct pbs_limits *limits, enum pbs_limit limit, const char *value,
                          struct arena *arena)
{
    char *copy = xstrdup(value);
    char *cursor = copy;
    bool good = true;
    for (char *entity; good && (entity = text_next_word(&cursor, "[],"));) {
        entity = text_trim(entity);
        good = !*entity || read_entity(limits, limit, entity, arena);
    }
    free(copy);
    return good;
}

static bool parse_amount(enum form form, const char *value, int64_t *amount)
{
    if (form == DURATION)
        return parse_clock_duration(value, amount);
    return form == SIZE ? pbs_parse_megabytes(value, amount)
                        : parse_count(value, INT64_MAX, amount);
}

bool pbs_read_limit(struct pbs_limits *limits, const char *attribute, const char *value,
                    struct arena *arena)
{
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        if (!text_equal(attribute, attributes[i].attribute))
            continue;
        enum form form = attributes[i].form;
        enum pbs_limit limit = attributes[i].limit;
        int64_t amount;
        if (form == ENTITIES)
            return read_entities(limits, limit, value, arena);
        if (!parse_amount(form, value, &amount))
            return false;
        if (form == COUNT_FOR_EACH_USER || form == COUNT_FOR_EACH_GROUP)
            add_rule(limits, form == COUNT_FOR_EACH_USER, NULL, amount);
        else
            limits->of[limit] = tighter(limits->of[limit], amount);
    }
    return true;
}

static const struct {
    enum limit_kind kind;
    enum resource resource;
} rows[PBS_LIMIT_COUNT] = {
    [PBS_MAX_JOB_CORES] = {LIMIT_PER_JOB, RESOURCE_CORES},
    [PBS_MAX_JOB_MEMORY] = {LIMIT_PER_JOB, RESOURCE_MEMORY},
    [PBS_MAX_RUNNING_JOBS] = {LIMIT_RUNNING, RESOURCE_JOBS},
    [PBS_MAX_WAITING_JOBS] = {LIMIT_WAITING, RESOURCE_JOBS},
    [PBS_MAX_TOTAL_JOBS] = {LIMIT_TOTAL, RESOURCE_JOBS},
    [PBS_MAX_RUNNING_CORES] = {LIMIT_RUNNING, RESOURCE_CORES},
};

static void add_rows(struct cluster *cluster, uint32_t queues, const int64_t *of,
                     enum pbs_limit first, const struct pbs_limits *limits)
{
    for (enum pbs_limit i = first; i < PBS_LIMIT_COUNT; i++)
        if (of[i] != UNKNOWN)
            cluster_add_limit(cluster, &(struct limit){.kind = rows[i].kind,
                                                       .resource = rows[i].resource,
                                                       .most = of[i],
                                                       .queues = queues});
    for (size_t i = 0; i < limits->rule_count; i++) {
        struct limit rule = limits->rules[i];
        rule.queues = queues;
        cluster_add_limit(cluster, &rule);
    }
}

/* A job that asks for no time gets the default, or else the maximum. */
static int64_t default_or(int64_t given, int64_t maximum)
{
    return given == UNLIMITED ? maximum : given;
}

void pbs_apply_limits(const struct pbs_limits *own, const struct pbs_limits *server,
                      struct cluster *cluster, uint32_t index)
{
    struct queue *queue = &cluster->queues[index];
    const struct pbs_limits none = pbs_no_limits();
    const struct pbs_limits *outer = server ? server : &none;
    int64_t of[PBS_LIMIT_COUNT];
    for (size_t i = 0; i < PBS_LIMIT_COUNT; i++) {
        of[i] = i < PBS_MAX_RUNNING_JOBS && own->of[i] == UNKNOWN ? outer->of[i] : own->of[i];
        if (of[i] == UNKNOWN && server)
            of[i] = UNLIMITED;
    }
    queue->max_walltime_s = of[PBS_MAX_WALLTIME];
    queue->default_walltime_s = default_or(of[PBS_DEFAULT_WALLTIME], of[PBS_MAX_WALLTIME]);
    queue->max_cputime_s = of[PBS_MAX_CPUTIME];
    queue->default_cputime_s = default_or(of[PBS_DEFAULT_CPUTIME], of[PBS_MAX_CPUTIME]);
    add_rows(cluster, cluster_queue_set(cluster, &index, 1), of, PBS_MAX_JOB_CORES, own);
}

void pbs_share_limits(const struct pbs_limits *server, struct cluster *cluster)
{
    add_rows(cluster, ALL_QUEUES, server->of, PBS_MAX_RUNNING_JOBS, server);
}
