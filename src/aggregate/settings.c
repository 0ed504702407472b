#include "aggregate/settings.h"

#include <stdlib.h>

#include "aggregate/aggregate.h"
#include "aggregate/vos.h"
#include "base/number.h"

int settings_check_gpu_type(const struct cluster *cluster, const char *type, struct error *err)
{
    if (!type || cluster_find_resource(cluster, type, NAMED_GPU_TYPE) != RESOURCE_NONE)
        return 0;
    struct buffer types = {0};
    for (enum resource resource = RESOURCE_NAMED; resource < cluster->resource_count; resource++)
        if (cluster->resources[resource].kind == NAMED_GPU_TYPE)
            buffer_printf(&types, "%s%s", types.length ? ", " : "",
                          cluster->resources[resource].name);
    if (types.length)
        error_set(err, "no node has GPUs of type '%.100s'; the types are %.600s", type,
                  types.bytes);
    else
        error_set(err,
                  "no node has GPUs of type '%.100s'; the scheduler shows no types, so give a "
                  "number alone",
                  type);
    buffer_free(&types);
    return -1;
}

static void warn_of_gpu_type(const struct cluster *cluster, const char *section, const char *name,
                             struct job_size size, struct warnings *warnings)
{
    struct error err;
    if (settings_check_gpu_type(cluster, size.gpu_type, &err) < 0)
        warnings_add(warnings, "[%s %s] job_gpus: %s", section, name, err.message);
}

static void limit_vo(struct cluster *cluster, const char *vo, enum resource resource, int64_t most,
                     const char *key)
{
    if (is_finite(most))
        cluster_add_limit(cluster, &(struct limit){.kind = LIMIT_RUNNING,
                                                   .resource = resource,
                                                   .most = most,
                                                   .queues = ALL_QUEUES,
                                                   .holder = HOLDER_VO,
                                                   .name = vo,
                                                   .source = key});
}

static void admit_vos(struct cluster *cluster, uint32_t queues, const char *const *vos)
{
    struct owner_term *terms = NULL;
    size_t count = 0;
    for (; vos && *vos; vos++)
        *APPEND(terms, count) = (struct owner_term){HOLDER_VO, *vos, false};
    cluster_admit_only(cluster, queues, terms, count, "vos");
    free(terms);
}

/* It takes the place of the queue's own. A limit that queues share still holds. */
static void override_limit(struct cluster *cluster, uint32_t queues, const struct limit_figure *row,
                           int64_t most)
{
    for (struct limit *limit = cluster->limits;
         limit != END_OF(cluster->limits, cluster->limit_count); limit++)
        if (limit->queues == queues && limit->kind == row->kind &&
            limit->resource == row->resource && limit_binds_everyone(limit))
            limit->most = UNLIMITED;
    cluster_add_limit(cluster, &(struct limit){.kind = row->kind,
                                               .resource = row->resource,
                                               .most = most,
                                               .queues = queues,
                                               .source = figure_table[row->figure].name});
}

static void override_cpus(struct cluster *cluster, struct queue *queue, uint32_t queues,
                          const int64_t *set)
{
    int64_t shown = queue->free_cpus;
    if (set[FIGURE_FREE_CPUS] != UNKNOWN)
        queue->free_cpus = set[FIGURE_FREE_CPUS];
    if (set[FIGURE_TOTAL_CPUS] != UNKNOWN) {
        queue->total_cpus = set[FIGURE_TOTAL_CPUS];
        queue->free_cpus = min64(queue->free_cpus, queue->total_cpus);
    }
    /* Its nodes have more, so the rest counts as used. */
    if (queue->free_cpus < shown)
        cluster_add_limit(cluster, &(struct limit){.kind = LIMIT_RUNNING,
                                                   .resource = RESOURCE_CORES,
                                                   .most = AMOUNT_LIMIT,
                                                   .queues = queues,
                                                   .use_is_given = true,
                                                   .used = AMOUNT_LIMIT - queue->free_cpus,
                                                   .source = "FreeCPUs"});
}

static void apply_to_queue(struct cluster *cluster, uint32_t index,
                           const struct queue_config *settings)
{
    uint32_t queues = cluster_queue_set(cluster, (uint32_t[]){index}, 1);
    struct queue *queue = &cluster->queues[index];
    const int64_t *set = settings->overrides.of;
    const struct {
        enum figure figure;
        int64_t *member;
    } facts[] = {
        {FIGURE_MAX_WALL_TIME, &queue->max_walltime_s},
        {FIGURE_DEFAULT_WALL_TIME, &queue->default_walltime_s},
        {FIGURE_MAX_CPU_TIME, &queue->max_cputime_s},
        {FIGURE_DEFAULT_CPU_TIME, &queue->default_cputime_s},
        {FIGURE_PRIORITY, &queue->priority},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (set[facts[i].figure] != UNKNOWN)
            *facts[i].member = set[facts[i].figure];
    /* The published limit may be below the default of a scheduler that does not know of it. */
    if (set[FIGURE_MAX_WALL_TIME] != UNKNOWN)
        queue->default_walltime_s = min64(queue->default_walltime_s, queue->max_walltime_s);
    for (size_t i = 0; i < LIMIT_FIGURE_COUNT; i++)
        if (set[limit_figures[i].figure] != UNKNOWN)
            override_limit(cluster, queues, &limit_figures[i], set[limit_figures[i].figure]);
    if (set[FIGURE_STATUS] != UNKNOWN)
        queue->status = (enum queue_status)set[FIGURE_STATUS];
    override_cpus(cluster, queue, queues, set);
    admit_vos(cluster, queues, settings->vos);
    queue->job_size = settings->job_size;
}

void settings_apply_to_model(struct cluster *cluster, const struct config *config,
                             struct warnings *warnings)
{
    vos_assign(cluster, config);
    cluster->assumed_walltime_s = config->priority.assumed_walltime_s;
    for (const struct vo_config *vo = config->vos; vo != END_OF(config->vos, config->vo_count);
         vo++) {
        limit_vo(cluster, vo->name, RESOURCE_JOBS, vo->max_running_jobs, "max_running_jobs");
        limit_vo(cluster, vo->name, RESOURCE_CORES, vo->max_running_cores, "max_running_cores");
        warn_of_gpu_type(cluster, "vo", vo->name, vo->job_size, warnings);
    }
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        const struct queue_config *settings = config_find_queue(config, cluster->queues[i].name);
        if (!settings)
            continue;
        apply_to_queue(cluster, i, settings);
        warn_of_gpu_type(cluster, "queue", cluster->queues[i].name, settings->job_size, warnings);
    }
}

static void override_queue(struct queue_view *queue, enum figure figure, int64_t value)
{
    queue->figures.of[figure] = value;
    if (figure == FIGURE_FREE_JOB_SLOTS)
        queue->shorter_jobs.count = 0;
    /* A VO has its own share of a count, but the queue's wait, and no more slots than it. */
    for (size_t vo = 0; vo < queue->vo_count; vo++) {
        int64_t *of = queue->vos[vo].figures.of;
        if (figure == FIGURE_ESTIMATED_RESPONSE_TIME || figure == FIGURE_WORST_RESPONSE_TIME) {
            of[figure] = value;
        } else if (figure == FIGURE_FREE_JOB_SLOTS) {
            of[figure] = min64(of[figure], value);
            queue->vos[vo].shorter_jobs.count = 0;
        }
    }
}

/* Keeps the typical wait within the worst, by moving the one that was not set. */
static void order_response_times(int64_t *of, const int64_t *set)
{
    int64_t *typical = &of[FIGURE_ESTIMATED_RESPONSE_TIME],
            *worst = &of[FIGURE_WORST_RESPONSE_TIME];
    if (*worst == UNKNOWN || *typical <= *worst)
        return;
    if (set[FIGURE_ESTIMATED_RESPONSE_TIME] == UNKNOWN)
        *typical = *worst;
    else
        *worst = *typical;
}

static void add_up_jobs(int64_t *of, const int64_t *set)
{
    int64_t running = of[FIGURE_RUNNING_JOBS], waiting = of[FIGURE_WAITING_JOBS];
    if (set[FIGURE_TOTAL_JOBS] == UNKNOWN && running != UNKNOWN && waiting != UNKNOWN)
        of[FIGURE_TOTAL_JOBS] = min64(capped_sum(running, waiting), UNLIMITED - 1);
}

void settings_apply_to_figures(struct snapshot *snapshot, const struct config *config)
{
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *queue = &snapshot->queues[i];
        const struct queue_config *settings = config_find_queue(config, queue->name);
        if (!settings)
            continue;
        const int64_t *set = settings->overrides.of;
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
            if (set[figure] != UNKNOWN)
                override_queue(queue, figure, set[figure]);
        add_up_jobs(queue->figures.of, set);
        order_response_times(queue->figures.of, set);
        for (size_t vo = 0; vo < queue->vo_count; vo++)
            order_response_times(queue->vos[vo].figures.of, set);
    }
}
