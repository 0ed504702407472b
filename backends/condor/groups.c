#include "backends/condor/groups.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "backends/condor/settings.h"
#include "base/text.h"

#define NOT_DEFINED "Not defined"

static int keep_last_line(void *context, char *line, struct error *err)
{
    (void)err;
    if (*line) {
        buffer_truncate(context, 0);
        buffer_add_text(context, line);
    }
    return 0;
}

static void add_group(struct condor_groups *groups, struct cluster *cluster, const char *name)
{
    char *lower = xstrdup(name);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    size_t known = groups->names.count;
    if (intern_add(&groups->names, lower) == known)
        *APPEND(groups->queue_sets, known) = cluster_single_queue_set(cluster, name);
    free(lower);
}

static int add_groups(struct condor_groups *groups, struct runner *runner, struct cluster *cluster,
                      struct error *err)
{
    struct buffer value = {0};
    struct command command = {.argv = WORDS("condor_config_val", "-negotiator", "GROUP_NAMES"),
                              .need = COMMAND_JUDGED,
                              .on_line = keep_last_line,
                              .context = &value};
    int result = runner_run(runner, &command, 1, err);
    char *cursor = buffer_text(&value);
    /* Versions differ in where they say so, and in the exit status. */
    if (result == 0 && !text_starts_with(cursor, NOT_DEFINED) &&
        !strstr(command.errors, NOT_DEFINED)) {
        if (!command.answered)
            result = command_failure(&command, err);
        else if (!*cursor)
            result = fail(err, "condor_config_val printed no value of GROUP_NAMES");
        for (char *name; (name = text_next_word(&cursor, ", \t"));)
            add_group(groups, cluster, name);
    }
    buffer_free(&value);
    return result;
}

int condor_add_queues(struct condor_groups *groups, const struct query *query,
                      struct cluster *cluster, struct error *err)
{
    const struct condor_settings *settings = query->settings;
    groups->ungrouped =
        cluster_single_queue_set(cluster, settings->queue_per_group ? "default" : "condor");
    return settings->queue_per_group ? add_groups(groups, query->runner, cluster, err) : 0;
}

/* Like the negotiator, charges a group that is not configured to its nearest parent that is. */
uint32_t condor_queue_set(const struct condor_groups *groups, const char *group)
{
    uint32_t set = groups->ungrouped;
    for (const char *end = group; groups->names.count > 0; end++) {
        end += strcspn(end, ".");
        uint32_t number = intern_find_bytes(&groups->names, group, (size_t)(end - group));
        if (number != NOT_FOUND)
            set = groups->queue_sets[number];
        if (!*end || end - group > NAME_MAX)
            break;
    }
    return set;
}

void condor_groups_free(struct condor_groups *groups)
{
    intern_free(&groups->names);
    free(groups->queue_sets);
}
