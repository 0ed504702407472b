#include "config/config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/intern.h"
#include "base/text.h"

static void set_defaults(void *values, const struct section *section)
{
    memcpy(values, section->defaults, section->size);
}

struct config *config_new(void)
{
    struct config *config = xcalloc(1, sizeof *config);
    set_defaults(&config->ce, &ce_section);
    set_defaults(&config->scheduler, &scheduler_section);
    set_defaults(&config->snapshot, &snapshot_section);
    set_defaults(&config->history, &history_section);
    set_defaults(&config->ldap, &ldap_section);
    set_defaults(&config->priority, &priority_section);
    return config;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    free(config->environment);
    free(config->queues);
    free(config->vos);
    free(config->backends);
    arena_free(&config->arena);
    free(config);
}

void config_allow_backend(struct config *config, const char *name, const struct section *section)
{
    void *values = section ? arena_alloc(&config->arena, section->size) : NULL;
    if (section)
        set_defaults(values, section);
    *APPEND(config->backends, config->backend_count) =
        (struct backend_config){name, section, values};
}

int config_choose_backend(struct config *config, const char *name, struct error *err)
{
    const char **names = arena_alloc(&config->arena, (config->backend_count + 1) * sizeof *names);
    for (size_t i = 0; i < config->backend_count; i++)
        names[i] = config->backends[i].backend;
    int index = setting_choice(name, names, err);
    if (index < 0)
        return -1;
    config->scheduler.backend = names[index];
    return 0;
}

const void *config_of_backend(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->backend_count; i++)
        if (text_equal(config->backends[i].backend, name))
            return config->backends[i].values;
    return NULL;
}

const struct queue_config *config_find_queue(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->queue_count; i++)
        if (text_equal(config->queues[i].name, name))
            return &config->queues[i];
    return NULL;
}

struct queue_config *config_queue(struct config *config, const char *name)
{
    const struct queue_config *known = config_find_queue(config, name);
    if (known)
        return &config->queues[known - config->queues];
    struct queue_config *queue = APPEND(config->queues, config->queue_count);
    queue->name = arena_strdup(&config->arena, name);
    queue->overrides = figures_unknown();
    return queue;
}

struct vo_config *config_vo(struct config *config, const char *name)
{
    for (size_t i = 0; i < config->vo_count; i++)
        if (strcasecmp(config->vos[i].name, name) == 0)
            return &config->vos[i];
    struct vo_config *vo = APPEND(config->vos, config->vo_count);
    set_defaults(vo, &vo_section);
    vo->name = arena_strdup(&config->arena, name);
    return vo;
}

bool config_queue_admits(const struct queue_config *queue, const char *vo)
{
    if (!queue || !queue->vos)
        return true;
    for (const char **name = queue->vos; *name; name++)
        if (strcasecmp(*name, vo) == 0)
            return true;
    return false;
}

static void describe_list(struct buffer *out, const char *const *list)
{
    for (; list && *list; list++)
        buffer_printf(out, "%s,", *list);
    buffer_add_char(out, '\n');
}

static void describe_size(struct buffer *text, const struct job_size *size)
{
    buffer_printf(text, "%" PRId64 " %" PRId64 " %" PRId64 ":%s ", size->memory_mb,
                  size->walltime_s, size->gpus, size->gpu_type ? size->gpu_type : "");
}

uint64_t config_fingerprint(const struct config *config)
{
    struct buffer text = {0};
    for (size_t i = 0; i < config->queue_count; i++) {
        const struct queue_config *queue = &config->queues[i];
        buffer_printf(&text, "%s %d ", queue->name, queue->hidden);
        buffer_add(&text, &queue->overrides, sizeof queue->overrides);
        describe_list(&text, queue->vos);
        describe_list(&text, queue->nodes);
        describe_size(&text, &queue->job_size);
    }
    for (size_t i = 0; i < config->vo_count; i++) {
        const struct vo_config *vo = &config->vos[i];
        buffer_printf(&text, "%s %" PRId64 " %" PRId64 " ", vo->name, vo->max_running_jobs,
                      vo->max_running_cores);
        describe_list(&text, vo->groups);
        describe_list(&text, vo->users);
        describe_list(&text, vo->fqans);
        describe_list(&text, vo->accounts);
        describe_list(&text, vo->issuers);
        describe_size(&text, &vo->job_size);
    }
    buffer_printf(&text, "%" PRId64, config->priority.assumed_walltime_s);
    uint64_t fingerprint = hash_bytes(text.bytes, text.length);
    buffer_free(&text);
    return fingerprint;
}
