#include "config/config.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/intern.h"
#include "base/text.h"

/* The answers of config_find_queue() so far. */
struct merged_queues {
    struct intern_table names;
    const struct queue_config **settings; /* by number in names */
};

static void forget_merged(struct merged_queues *merged)
{
    intern_free(&merged->names);
    free(merged->settings);
    *merged = (struct merged_queues){0};
}

static void set_defaults(void *values, const struct section *section)
{
    memcpy(values, section->defaults, section->size);
}

struct config *config_new(void)
{
    struct config *config = xcalloc(1, sizeof *config);
    config->merged = xcalloc(1, sizeof *config->merged);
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
    forget_merged(config->merged);
    free(config->merged);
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

enum match {
    MATCH_NONE,
    MATCH_PATTERN,
    MATCH_LISTED,
    MATCH_WHOLE, /* so a name with a comma or a star still has its own section */
};

static enum match match_of(const struct queue_config *section, const char *queue)
{
    return text_equal(section->name, queue)         ? MATCH_WHOLE
           : text_listed(queue, section->patterns)  ? MATCH_LISTED
           : text_matches(queue, section->patterns) ? MATCH_PATTERN
                                                    : MATCH_NONE;
}

static void start_queue(struct queue_config *queue, const char *name)
{
    set_defaults(queue, &queue_section);
    queue->name = name;
    queue->overrides = figures_unknown();
}

static void lay_over(struct queue_config *queue, const struct queue_config *section,
                     struct arena *arena)
{
    struct error none; /* the same text was read before */
    for (const struct typed_setting *key = section->typed; key; key = key->next)
        key->setting->parse(arena, arena_strdup(arena, key->text),
                            (char *)queue + key->setting->offset, &none);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (section->overrides.of[figure] != UNKNOWN)
            queue->overrides.of[figure] = section->overrides.of[figure];
}

static const struct queue_config *merge_sections(const struct config *config, const char *name,
                                                 struct arena *arena)
{
    struct queue_config *queue = NULL;
    for (enum match match = MATCH_PATTERN; match <= MATCH_WHOLE; match++)
        for (size_t i = config->queue_count; i-- > 0;) {
            if (match_of(&config->queues[i], name) != match)
                continue;
            if (!queue)
                start_queue(queue = arena_alloc(arena, sizeof *queue), name);
            lay_over(queue, &config->queues[i], arena);
        }
    return queue;
}

const struct queue_config *config_find_queue(const struct config *config, const char *name)
{
    struct merged_queues *merged = config->merged;
    size_t known = merged->names.count;
    uint32_t number = intern_add(&merged->names, name);
    if (number == known)
        *APPEND(merged->settings, known) =
            merge_sections(config, merged->names.items[number].text, &merged->names.arena);
    return merged->settings[number];
}

static bool covers_any(const char *pattern, const char *const *queues)
{
    while (*queues && !text_equal(pattern, *queues) && fnmatch(pattern, *queues, 0) != 0)
        queues++;
    return *queues != NULL;
}

const char **config_unmatched_queues(const struct config *config, const char *const *queues)
{
    const char **unmatched = NULL;
    size_t count = 0;
    for (size_t i = 0; i < config->queue_count; i++) {
        const struct queue_config *section = &config->queues[i];
        if (section->is_static || text_listed(section->name, queues))
            continue;
        for (const char **pattern = section->patterns; *pattern; pattern++)
            if (!covers_any(*pattern, queues))
                *APPEND(unmatched, count) = *pattern;
    }
    *APPEND(unmatched, count) = NULL;
    return unmatched;
}

struct queue_config *config_queue(struct config *config, const char *name)
{
    forget_merged(config->merged);
    for (size_t i = 0; i < config->queue_count; i++)
        if (text_equal(config->queues[i].name, name))
            return &config->queues[i];
    struct queue_config *queue = APPEND(config->queues, config->queue_count);
    start_queue(queue, arena_strdup(&config->arena, name));
    struct error no_list;
    if (setting_list(&config->arena, arena_strdup(&config->arena, name), &queue->patterns,
                     &no_list) < 0) {
        queue->patterns = arena_alloc(&config->arena, 2 * sizeof *queue->patterns);
        queue->patterns[0] = queue->name;
    }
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

uint64_t config_scheduler_fingerprint(const struct config *config)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s ", config->scheduler.backend ? config->scheduler.backend : "");
    describe_list(&text, config->scheduler.path);
    for (size_t i = 0; i < config->environment_count; i++)
        buffer_printf(&text, "%s\n", config->environment[i]);
    uint64_t fingerprint = hash_bytes(text.bytes, text.length);
    buffer_free(&text);
    return fingerprint;
}
