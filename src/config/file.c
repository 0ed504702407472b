#include "config/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "config/ini.h"

#define FILE_LIMIT (1 << 20)

/* Its keys are free, so it has no table. */
static const struct section environment_section = {.name = "environment"};

struct place {
    const struct section *section;
    void *values;     /* NULL in the list of places, for a section that has a name */
    const char *name; /* of the queue or VO */
};

/* A name in `vos`, to be checked once every [vo] section is known. */
struct vo_reference {
    const char *name;
    size_t line;
};

struct reader {
    struct config *config;
    struct place *places, open;
    size_t place_count;
    struct intern_table keys_set;
    size_t *lines_set, line_count; /* by number in keys_set */
    struct vo_reference *references;
    size_t reference_count;
};

static void list_places(struct reader *reader)
{
    struct config *config = reader->config;
    const struct place fixed[] = {
        {&ce_section, &config->ce, ""},
        {&scheduler_section, &config->scheduler, ""},
        {&environment_section, config, ""},
        {&queue_section, NULL, ""},
        {&vo_section, NULL, ""},
        {&snapshot_section, &config->snapshot, ""},
        {&history_section, &config->history, ""},
        {&ldap_section, &config->ldap, ""},
        {&priority_section, &config->priority, ""},
    };
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        *APPEND(reader->places, reader->place_count) = fixed[i];
    for (size_t i = 0; i < config->backend_count; i++)
        if (config->backends[i].section)
            *APPEND(reader->places, reader->place_count) =
                (struct place){config->backends[i].section, config->backends[i].values, ""};
}

static int open_named(struct reader *reader, const char *name, struct error *err)
{
    if (reader->open.section == &queue_section) {
        struct queue_config *queue = config_queue(reader->config, name);
        reader->open = (struct place){&queue_section, queue, queue->name};
        return 0;
    }
    for (const char *next = name; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr(".-_", *next))
            return fail(err, "a VO's name has letters, digits, '.', '-' and '_' only, not '%s'",
                        name);
    struct vo_config *vo = config_vo(reader->config, name);
    reader->open = (struct place){&vo_section, vo, vo->name};
    return 0;
}

static int open_section(struct reader *reader, const struct ini_entry *entry, struct error *err)
{
    const char **names =
        arena_alloc(&reader->keys_set.arena, (reader->place_count + 1) * sizeof *names);
    for (size_t i = 0; i < reader->place_count; i++) {
        reader->open = reader->places[i];
        names[i] = reader->open.section->name;
        if (strcasecmp(entry->key, names[i]) != 0)
            continue;
        if (reader->open.values)
            return *entry->value ? fail(err, "[%s] takes no name", names[i]) : 0;
        if (!*entry->value)
            return fail(err, "this section needs a name: [%s NAME]", names[i]);
        return open_named(reader, entry->value, err);
    }
    return fail(err, "unknown section [%s]; did you mean [%s]?", entry->key,
                text_nearest(entry->key, names));
}

/* Neither the first nor the last of two values is surely the one that was meant. */
static int set_once(struct reader *reader, const char *key, size_t line, struct error *err)
{
    char *full = xasprintf("%s %s %s", reader->open.section->name, reader->open.name, key);
    uint32_t number = intern_add(&reader->keys_set, full);
    free(full);
    if (number < reader->line_count)
        return fail(err, "%s is already set on line %zu", key, reader->lines_set[number]);
    *APPEND(reader->lines_set, reader->line_count) = line;
    return 0;
}

static int set_variable(struct config *config, const struct ini_entry *entry, struct error *err)
{
    for (const char *next = entry->key; *next; next++)
        if (!isalnum((unsigned char)*next) && *next != '_')
            return fail(err, "'%s' is not the name of a variable", entry->key);
    for (const char *next = entry->value; (next = strchr(next, '$')); next++)
        if (isalpha((unsigned char)next[1]) || next[1] == '{')
            return fail(err, "%s: no shell reads this file, so write out '%s'", entry->key, next);
    char *variable = xasprintf("%s=%s", entry->key, entry->value);
    *APPEND(config->environment, config->environment_count) =
        arena_strdup(&config->arena, variable);
    /* Letter case makes no difference in keys, and schedulers read upper case. Others do not. */
    for (char *next = variable; *next != '='; next++)
        *next = (char)toupper((unsigned char)*next);
    if (!text_equal(variable, config->environment[config->environment_count - 1]))
        *APPEND(config->environment, config->environment_count) =
            arena_strdup(&config->arena, variable);
    free(variable);
    return 0;
}

static const struct setting *find_setting(const struct section *section, const char *key)
{
    for (const struct setting *setting = section->settings; setting && setting->key; setting++)
        if (ini_same_key(key, setting->key))
            return setting;
    return NULL;
}

static bool can_override(const struct reader *reader, enum figure figure)
{
    return reader->open.section == &queue_section && figure_applies(figure, SCOPE_QUEUE);
}

static int refuse_key(struct reader *reader, const char *key, struct error *err)
{
    const struct section *section = reader->open.section;
    for (size_t i = 0; i < reader->place_count; i++)
        if (find_setting(reader->places[i].section, key))
            return fail(err, "the key '%s' belongs in the section [%s%s]", key,
                        reader->places[i].section->name, reader->places[i].values ? "" : " NAME");
    if (!section)
        return fail(err, "the key '%s' stands before any [SECTION]", key);

    const char **keys = NULL;
    size_t count = 0;
    for (const struct setting *setting = section->settings; setting->key; setting++)
        *APPEND(keys, count) = setting->key;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (can_override(reader, figure))
            *APPEND(keys, count) = figure_table[figure].name;
    *APPEND(keys, count) = NULL;
    error_set(err, "unknown key '%s' in [%s]; did you mean '%s'?", key, section->name,
              text_nearest(key, keys));
    free(keys);
    return -1;
}

static int set_override(struct reader *reader, struct ini_entry *entry, struct error *err)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        const char *name = figure_table[figure].name;
        if (!can_override(reader, figure) || !ini_same_key(entry->key, name))
            continue;
        struct queue_config *queue = reader->open.values;
        if (set_once(reader, name, entry->line, err) < 0)
            return -1;
        if (setting_figure(figure, entry->value, &queue->overrides.of[figure], err) < 0)
            return fail_within(err, "%s", name);
        return 0;
    }
    return refuse_key(reader, entry->key, err);
}

static int set_value(struct reader *reader, const struct setting *setting, struct ini_entry *entry,
                     struct error *err)
{
    struct config *config = reader->config;
    void *field = (char *)reader->open.values + setting->offset;
    if (field == &config->scheduler.backend)
        return config_choose_backend(config, entry->value, err);
    if (reader->open.section == &queue_section) {
        struct queue_config *queue = reader->open.values;
        struct typed_setting *typed = arena_alloc(&config->arena, sizeof *typed);
        *typed = (struct typed_setting){setting, arena_strdup(&config->arena, entry->value),
                                        queue->typed};
        queue->typed = typed;
    }
    if (setting->parse(&config->arena, entry->value, field, err) < 0)
        return -1;
    if (reader->open.section == &queue_section && text_equal(setting->key, "vos"))
        for (const char **name = *(const char ***)field; *name; name++)
            *APPEND(reader->references, reader->reference_count) =
                (struct vo_reference){*name, entry->line};
    return 0;
}

static int read_entry(void *context, struct ini_entry *entry, struct error *err)
{
    struct reader *reader = context;
    if (entry->is_header)
        return open_section(reader, entry, err);
    if (!reader->open.section)
        return refuse_key(reader, entry->key, err);
    if (reader->open.section == &environment_section)
        return set_once(reader, entry->key, entry->line, err) < 0
                   ? -1
                   : set_variable(reader->config, entry, err);

    const struct setting *setting = find_setting(reader->open.section, entry->key);
    if (!setting)
        return set_override(reader, entry, err);
    if (set_once(reader, setting->key, entry->line, err) < 0)
        return -1;
    return set_value(reader, setting, entry, err) < 0 ? fail_within(err, "%s", setting->key) : 0;
}

static int check_references(struct reader *reader, const char *path, struct error *err)
{
    const struct config *config = reader->config;
    const char **vos = arena_alloc(&reader->keys_set.arena, (config->vo_count + 1) * sizeof *vos);
    for (size_t i = 0; i < config->vo_count; i++)
        vos[i] = config->vos[i].name;
    for (size_t i = 0; i < reader->reference_count; i++) {
        const struct vo_reference *reference = &reader->references[i];
        const char *nearest = text_nearest(reference->name, vos);
        if (!nearest || strcasecmp(nearest, reference->name) != 0)
            return fail(err, "%s:%zu: vos: there is no section [vo %s]%s%s", path, reference->line,
                        reference->name, nearest ? "; the nearest is " : "",
                        nearest ? nearest : "");
    }
    return 0;
}

int config_parse(struct config *config, const char *path, const char *bytes, size_t length,
                 struct error *err)
{
    struct reader reader = {.config = config};
    list_places(&reader);
    int result = ini_parse(path, bytes, length, read_entry, &reader, err);
    if (result == 0)
        result = check_references(&reader, path, err);
    if (result == 0 && ce_complete(&config->ce, err) < 0)
        result = fail_within(err, "%s: [ce]", path);
    free(reader.places);
    free(reader.lines_set);
    free(reader.references);
    intern_free(&reader.keys_set);
    return result;
}

int config_read(struct config *config, const char *path, struct error *err)
{
    struct buffer text = {0};
    int result = file_read(AT_FDCWD, path, FILE_LIMIT, &text, err);
    if (result == 0)
        result = config_parse(config, path, text.bytes, text.length, err);
    buffer_free(&text);
    return result;
}
