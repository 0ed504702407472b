/* qconf takes an option many times, so one command shows all objects of a kind. */
#include "backends/sge/qconf.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

#define NAMES_IN_AN_ARGUMENT 500

static const struct kind {
    const char *words, *option;
    const char *first_key; /* whose value names an object */
    const char *last_key;  /* that every version shows; NULL for a list of names */
    const char *if_none;
    bool takes_list; /* NAME,NAME */
} kinds[SGE_KIND_COUNT] = {
    [SGE_COMPLEXES] = {"resources", "-sc", NULL, "slots"},
    [SGE_CONFIGURATION] = {"the cell's configuration", "-sconf", NULL, "max_jobs"},
    [SGE_SCHEDULER] = {"the scheduler's configuration", "-ssconf", NULL, "default_duration"},
    [SGE_QUEUES] = {"queues", "-sq", "qname", "h_vmem"},
    [SGE_QUOTAS] = {"resource quota sets", "-srqs", "name", "}", "No resource quota set"},
    [SGE_GROUP_NAMES] = {"host groups", "-shgrpl", .if_none = "list defined"},
    [SGE_LIST_NAMES] = {"access lists", "-sul", .if_none = "list defined"},
    [SGE_PROJECT_NAMES] = {"projects", "-sprjl", .if_none = "list defined"},
    [SGE_USER_NAMES] = {"users", "-suserl", .if_none = "list defined"},
    [SGE_CALENDARS] = {"calendars", "-scal", "calendar_name", "week"},
    [SGE_GROUPS] = {"host groups", "-shgrp", "group_name", "hostlist"},
    [SGE_HOSTS] = {"hosts", "-se", "hostname", "xprojects"},
    [SGE_LISTS] = {"access lists", "-su", "name", "entries", .takes_list = true},
    [SGE_PES] = {"parallel environments", "-sp", "pe_name", "allocation_rule"},
    [SGE_PROJECTS] = {"projects", "-sprj", "name", "xacl"},
    [SGE_USERS] = {"users", "-suser", "name", "default_project", .takes_list = true},
};

const char *sge_kind_words(enum sge_kind kind)
{
    return kinds[kind].words;
}

static const char *find_value(const struct sge_objects *objects, const char *name, const char *key)
{
    const uint32_t pair[] = {intern_find(&objects->names, name), intern_find(&objects->keys, key)};
    uint32_t number = intern_find_bytes(&objects->pairs, pair, sizeof pair);
    return number == NOT_FOUND ? NULL : objects->values[number].bytes;
}

bool sge_has_object(const struct sge_objects *objects, const char *name)
{
    return objects->names.count > 0 && find_value(objects, name, kinds[objects->kind].last_key);
}

const char *sge_value(const struct sge_objects *objects, const char *name, const char *key)
{
    const char *value = find_value(objects, name, key);
    return value && strcasecmp(value, "NONE") != 0 ? value : "";
}

bool sge_any_value_holds(const struct sge_objects *objects, const char *key, const char *part)
{
    for (size_t i = 0; i < objects->names.count; i++) {
        const char *value = sge_value(objects, objects->names.items[i].text, key);
        if (*value && strstr(value, part))
            return true;
    }
    return false;
}

static void add_setting(struct sge_objects *objects, char *line)
{
    const struct kind *kind = &kinds[objects->kind];
    const char *key = text_next_word(&line, " \t");
    if (!key || *key == '#')
        return;
    char *value = text_trim(line);
    if (!kind->first_key)
        objects->current = intern_add(&objects->names, "");
    else if (text_equal(key, kind->first_key))
        objects->current =
            intern_add(&objects->names, objects->kind == SGE_HOSTS ? text_lower(value) : value);
    if (objects->current == NOT_FOUND)
        return;

    const uint32_t pair[] = {objects->current, intern_add(&objects->keys, key)};
    size_t known = objects->pairs.count;
    uint32_t number = intern_add_bytes(&objects->pairs, pair, sizeof pair);
    if (number == known)
        APPEND(objects->values, known)->length = 0;
    else
        buffer_add_char(&objects->values[number], '\n');
    buffer_add_text(&objects->values[number], value);
}

static int read_line(void *context, char *line, struct error *err)
{
    struct sge_objects *objects = context;
    line = text_trim(line);
    if (!kinds[objects->kind].last_key) {
        if (strpbrk(line, " \t") || (objects->kind == SGE_GROUP_NAMES && *line && *line != '@'))
            return fail(err, "expected a name, found '%.80s'", line);
        if (*line)
            intern_add(&objects->names, line);
        return 0;
    }
    /* A long line is broken after a comma or at a blank, and ends in " \". */
    bool goes_on = text_ends_with(line, "\\");
    buffer_add(&objects->line, line, strlen(line) - goes_on - text_ends_with(line, ", \\"));
    if (objects->line.length > RECORD_LIMIT)
        return fail(err, "more than the limit of %d MiB for one record", RECORD_LIMIT_MIB);
    if (!goes_on) {
        add_setting(objects, buffer_text(&objects->line));
        buffer_truncate(&objects->line, 0);
    }
    return 0;
}

static int check_complete(void *context, struct error *err)
{
    const struct sge_objects *objects = context;
    /* Users that the cell made by itself expire. */
    bool may_lack = objects->kind == SGE_USERS;
    if (objects->names.count == 0 && !may_lack)
        return fail(err, "the output shows no %s", kinds[objects->kind].words);
    const struct intern_table *names =
        objects->wanted.count && !may_lack ? &objects->wanted : &objects->names;
    for (size_t i = 0; kinds[objects->kind].last_key && i < names->count; i++)
        if (!sge_has_object(objects, names->items[i].text))
            return fail(err, "the output lacks '%s'%s%.80s", kinds[objects->kind].last_key,
                        *names->items[i].text ? " of " : "", names->items[i].text);
    return 0;
}

static void add_arguments(struct sge_objects *objects)
{
    const struct kind *kind = &kinds[objects->kind];
    const struct intern_table *wanted = &objects->wanted;
    struct buffer list = {0};
    const char **next = objects->argv =
        arena_alloc(&objects->arena, (2 * wanted->count + 4) * sizeof *next);
    *next++ = "qconf";
    if (wanted->count == 0)
        *next++ = kind->option;
    if (objects->kind == SGE_QUEUES)
        *next++ = "*";
    for (size_t i = 1; i <= wanted->count; i++) {
        buffer_printf(&list, "%s%s", list.length ? "," : "", wanted->items[i - 1].text);
        if (kind->takes_list && i < wanted->count && i % NAMES_IN_AN_ARGUMENT != 0)
            continue;
        *next++ = kind->option;
        *next++ = arena_strdup(&objects->arena, list.bytes);
        buffer_truncate(&list, 0);
    }
    buffer_free(&list);
}

bool sge_objects_command(struct sge_objects *objects, enum sge_kind kind,
                         const struct runner *runner, struct command *command)
{
    struct intern_table wanted = objects->wanted;
    objects->wanted = (struct intern_table){0};
    sge_objects_free(objects);
    objects->kind = kind;
    objects->wanted = wanted;
    objects->current = NOT_FOUND;
    if (kind >= SGE_CALENDARS && wanted.count == 0)
        return false;
    add_arguments(objects);
    *command = (struct command){.argv = objects->argv,
                                .need = COMMAND_OPTIONAL,
                                .may_be_cached = true,
                                .leaves_time = true,
                                .if_none = kinds[kind].if_none,
                                .on_line = read_line,
                                .on_end = check_complete,
                                .context = objects};
    return runner_can_answer(runner, objects->argv);
}

void sge_objects_conclude(struct sge_objects *objects, const struct command *command)
{
    objects->answer = command->answered ? SGE_READ : SGE_FAILED;
    objects->problem = command->problem;
}

void sge_objects_free(struct sge_objects *objects)
{
    for (size_t i = 0; i < objects->pairs.count; i++)
        buffer_free(&objects->values[i]);
    intern_free(&objects->wanted);
    intern_free(&objects->names);
    intern_free(&objects->keys);
    intern_free(&objects->pairs);
    arena_free(&objects->arena);
    buffer_free(&objects->line);
    free(objects->values);
    *objects = (struct sge_objects){0};
}

void sge_add_words(struct intern_table *words, const char *list)
{
    for (size_t length; *(list += strspn(list, " \t,")); list += length) {
        length = strcspn(list, " \t,");
        intern_add_bytes(words, list, length);
    }
}

char *sge_find_assignment(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at++)
        if (at[length] == '=' && (at == list || strchr(", ", at[-1])))
            return xstrndup(at + length + 1, strcspn(at + length + 1, ", "));
    return NULL;
}
