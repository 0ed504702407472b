#include "backends/sge/groups.h"

#include <stdlib.h>

#include "backends/sge/pattern.h"
#include "base/text.h"

#define COMMANDS_AT_ONCE 8
/* Past this, the names are checked against the list of groups first: owners can make them up. */
#define UNCHECKED_NAMES_LIMIT 32

struct selection {
    const struct intern_table *expressions;
    struct intern_table *chosen;
    bool saw_group;
};

static int select_group(void *context, char *line, struct error *err)
{
    struct selection *selection = context;
    if (*line != '@')
        return *line ? fail(err, "expected a host group, found '%.80s'", line) : 0;
    selection->saw_group = true;
    for (size_t i = 0; i < selection->expressions->count; i++)
        if (sge_pattern_matches_host(selection->expressions->items[i].text, line)) {
            intern_add(selection->chosen, line);
            break;
        }
    return 0;
}

static int require_group(void *context, struct error *err)
{
    const struct selection *selection = context;
    return selection->saw_group ? 0 : fail(err, "the output is empty");
}

static int choose_groups(struct intern_table *chosen, const struct intern_table *expressions,
                         struct runner *runner, struct error *err)
{
    bool all_plain = expressions->count <= UNCHECKED_NAMES_LIMIT;
    for (size_t i = 0; i < expressions->count; i++)
        all_plain &= sge_pattern_is_plain(expressions->items[i].text);
    if (all_plain) {
        for (size_t i = 0; i < expressions->count; i++)
            intern_add(chosen, expressions->items[i].text);
        return 0;
    }
    struct command list = {.argv = WORDS("qconf", "-shgrpl"),
                           .need = COMMAND_JUDGED,
                           .on_line = select_group,
                           .on_end = require_group,
                           .context = &(struct selection){expressions, chosen, false}};
    if (runner_run(runner, &list, 1, err) < 0)
        return -1;
    return list.answered || strstr(list.errors, "list defined") ? 0 : command_failure(&list, err);
}

static int read_members(void *context, char *line, struct error *err)
{
    (void)err;
    struct sge_group *group = context;
    for (char *name; (name = text_next_word(&line, " \t,\\"));) {
        uint32_t host = intern_find(&group->known->names, sge_fold_host(name));
        if (host != NOT_FOUND)
            *APPEND(group->hosts, group->host_count) = host;
        group->has_members = true;
    }
    return 0;
}

static int read_definition(void *context, char *line, struct error *err)
{
    (void)err;
    const char *key = text_next_word(&line, " \t"), *first = text_next_word(&line, " \t,");
    if (key && first && text_equal(key, "hostlist"))
        *(bool *)context = *first == '@' || text_equal(first, "NONE");
    return 0;
}

/* An empty group prints nothing, just as a command whose output was lost. */
static int confirm_empty(const char *name, struct runner *runner, struct error *err)
{
    bool names_no_host = false;
    struct command show = {.argv = WORDS("qconf", "-shgrp", name),
                           .on_line = read_definition,
                           .context = &names_no_host};
    if (runner_run(runner, &show, 1, err) < 0)
        return fail_within(err, "qconf -shgrp_resolved %.80s printed nothing", name);
    return names_no_host ? 0 : fail(err, "qconf -shgrp_resolved %.80s printed nothing", name);
}

static int resolve_some(struct sge_groups *groups, size_t first, size_t count,
                        struct runner *runner, struct error *err)
{
    const char *argv[COMMANDS_AT_ONCE][4] = {{NULL}};
    struct command commands[COMMANDS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        argv[i][0] = "qconf";
        argv[i][1] = "-shgrp_resolved";
        argv[i][2] = groups->names.items[first + i].text;
        commands[i] = (struct command){.argv = argv[i],
                                       .need = COMMAND_JUDGED,
                                       .on_line = read_members,
                                       .context = &groups->items[first + i]};
    }
    if (runner_run(runner, commands, count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        /* A group can be deleted while a job still asks for it. */
        if (!commands[i].answered && !strstr(commands[i].errors, "does not exist"))
            return command_failure(&commands[i], err);
        if (commands[i].answered && !groups->items[first + i].has_members &&
            confirm_empty(argv[i][2], runner, err) < 0)
            return -1;
    }
    return 0;
}

int sge_resolve_groups(struct sge_groups *groups, const struct intern_table *expressions,
                       const struct sge_hosts *hosts, struct runner *runner, struct error *err)
{
    if (choose_groups(&groups->names, expressions, runner, err) < 0)
        return -1;
    size_t count = groups->names.count;
    groups->items = xcalloc(count, sizeof *groups->items);
    for (size_t i = 0; i < count; i++)
        groups->items[i].known = hosts;
    for (size_t first = 0; first < count; first += COMMANDS_AT_ONCE) {
        size_t some = count - first < COMMANDS_AT_ONCE ? count - first : COMMANDS_AT_ONCE;
        if (resolve_some(groups, first, some, runner, err) < 0)
            return -1;
    }
    return 0;
}

void sge_groups_free(struct sge_groups *groups)
{
    for (size_t i = 0; groups->items && i < groups->names.count; i++)
        free(groups->items[i].hosts);
    free(groups->items);
    intern_free(&groups->names);
}
