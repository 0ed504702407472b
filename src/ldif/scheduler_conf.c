#include "ldif/scheduler_conf.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "config/ini.h"

#define FILE_LIMIT (1 << 20)

struct reader {
    struct config *config;
    bool in_main, in_vomap;
    struct intern_table groups;
    const char **vos; /* by number in groups */
    size_t vo_count;
    const char **files[GLUE_2 + 1]; /* by version */
};

static void append(struct arena *arena, const char ***list, const char *text)
{
    size_t count = 0;
    while (*list && (*list)[count])
        count++;
    const char **longer = arena_alloc(arena, (count + 2) * sizeof *longer);
    for (size_t i = 0; i < count; i++)
        longer[i] = (*list)[i];
    longer[count] = arena_strdup(arena, text);
    *list = longer;
}

/* A group's last line counts, as it did. */
static int note_mapping(struct reader *reader, const char *group, const char *vo, struct error *err)
{
    if (!*group || !*vo)
        return fail(err, "expected GROUP:VO in the vomap, found '%s:%s'", group, vo);
    uint32_t number = intern_add(&reader->groups, group);
    if (number == reader->vo_count)
        *APPEND(reader->vos, reader->vo_count) = NULL;
    reader->vos[number] = arena_strdup(&reader->groups.arena, vo);
    return 0;
}

static int start_vomap(struct reader *reader, char *first_line, struct error *err)
{
    char *pair[2];
    reader->in_vomap = true;
    if (!*first_line)
        return 0;
    if (text_split(first_line, ':', pair, 2) < 2)
        return fail(err, "expected GROUP:VO in the vomap, found '%s'", first_line);
    return note_mapping(reader, text_trim(pair[0]), text_trim(pair[1]), err);
}

static int take_entry(void *context, struct ini_entry *entry, struct error *err)
{
    struct reader *reader = context;
    struct config *config = reader->config;
    if (reader->in_vomap && entry->indented && !entry->is_header)
        return note_mapping(reader, entry->key, entry->value, err);
    reader->in_vomap = false;
    if (entry->is_header)
        reader->in_main = strcasecmp(entry->key, "Main") == 0;
    if (entry->is_header || !reader->in_main)
        return 0;

    if (ini_same_key(entry->key, "vomap"))
        return start_vomap(reader, entry->value, err);
    if (strncasecmp(entry->key, "static_", strlen("static_")) == 0 && *entry->value)
        append(&config->arena, &reader->files[strcasestr(entry->key, "glue2") ? GLUE_2 : GLUE_1],
               entry->value);
    if (ini_same_key(entry->key, "outputformat")) {
        static const char *const formats[] = {"glue1", "glue2", "both", NULL};
        int index = setting_choice(entry->value, formats, err);
        if (index < 0)
            return fail_within(err, "outputformat");
        config->ce.glue = (enum glue_versions)(index + 1);
    }
    return 0;
}

/* The old plugin never opened the files of a version that it did not print. */
static void add_files(const struct reader *reader)
{
    struct config *config = reader->config;
    for (enum glue_versions version = GLUE_1; version <= GLUE_2; version++)
        for (const char **path = reader->files[version]; path && *path; path++)
            if ((config->ce.glue & version) || access(*path, F_OK) == 0)
                append(&config->arena, &config->ce.static_ldif, *path);
}

/* Gives the VO the groups of the vomap, from `first` on, that are its. A group that the vomap
 * leaves out stays with the VO of its own name. */
static void add_groups(const struct reader *reader, struct vo_config *vo, size_t first,
                       const size_t *next)
{
    struct arena *arena = &reader->config->arena;
    if (!vo->groups && !vo->users && intern_find(&reader->groups, vo->name) == NOT_FOUND)
        append(arena, &vo->groups, vo->name);
    struct intern_table groups = {0};
    for (const char **group = vo->groups; group && *group; group++)
        intern_add(&groups, *group);
    for (size_t i = first; i < reader->vo_count; i = next[i])
        intern_add(&groups, reader->groups.items[i].text);
    vo->groups = arena_alloc(arena, (groups.count + 1) * sizeof *vo->groups);
    for (size_t i = 0; i < groups.count; i++)
        vo->groups[i] = arena_strdup(arena, groups.items[i].text);
    intern_free(&groups);
    if (*vo->name == '/' && !vo->fqans)
        append(arena, &vo->fqans, vo->name);
}

static void apply_vomap(const struct reader *reader)
{
    struct config *config = reader->config;
    size_t count = reader->vo_count;
    for (size_t i = 0; i < count; i++)
        config_vo(config, reader->vos[i]);
    /* Each VO's lines as a chain, which ends in `count`. */
    size_t *first = xcalloc(config->vo_count, sizeof *first), *next = xcalloc(count, sizeof *next);
    for (size_t vo = 0; vo < config->vo_count; vo++)
        first[vo] = count;
    for (size_t i = count; i-- > 0;) {
        size_t vo = (size_t)(config_vo(config, reader->vos[i]) - config->vos);
        next[i] = first[vo];
        first[vo] = i;
    }
    for (size_t vo = 0; vo < config->vo_count; vo++)
        if (first[vo] < count)
            add_groups(reader, &config->vos[vo], first[vo], next);
    free(first);
    free(next);
}

int scheduler_conf_parse(struct config *config, const char *path, const char *bytes, size_t length,
                         struct error *err)
{
    struct reader reader = {.config = config};
    int result = ini_parse(path, bytes, length, take_entry, &reader, err);
    if (result == 0) {
        add_files(&reader);
        apply_vomap(&reader);
    }
    intern_free(&reader.groups);
    free(reader.vos);
    return result;
}

int scheduler_conf_read(struct config *config, const char *path, struct error *err)
{
    struct buffer text = {0};
    int result = file_read(AT_FDCWD, path, FILE_LIMIT, &text, err);
    if (result == 0)
        result = scheduler_conf_parse(config, path, buffer_text(&text), text.length, err);
    buffer_free(&text);
    return result;
}
