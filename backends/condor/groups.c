/* Accounting groups: the accounts that jobs have by them, and a queue for each if that is wanted.
 */
#include <stdlib.h>

#include "backends/condor/pool.h"
#include "base/text.h"

#define NOT_DEFINED "Not defined"
#define GROUP_DEPTH_LIMIT 8

static int keep_last_line(void *context, char *line, struct error *err)
{
    (void)err;
    if (*line) {
        buffer_truncate(context, 0);
        buffer_add_text(context, line);
    }
    return 0;
}

static int add_group_queues(struct condor_pool *pool, struct error *err)
{
    struct buffer value = {0};
    struct command command = {.argv = WORDS("condor_config_val", "-negotiator", "GROUP_NAMES"),
                              .need = COMMAND_JUDGED,
                              .on_line = keep_last_line,
                              .context = &value};
    int result = runner_run(pool->query->runner, &command, 1, err);
    char *cursor = buffer_text(&value);
    /* Versions differ in where they say so, and in the exit status. */
    if (result == 0 && !text_starts_with(cursor, NOT_DEFINED) &&
        !strstr(command.errors, NOT_DEFINED)) {
        if (!command.answered)
            result = command_failure(&command, err);
        else if (!*cursor)
            result = fail(err, "condor_config_val printed no value of GROUP_NAMES");
        for (const char *name; (name = text_next_word(&cursor, ", \t"));) {
            size_t known = pool->queue_groups.count;
            if (intern_add(&pool->queue_groups, condor_lower(arena_strdup(&pool->arena, name))) ==
                known)
                *APPEND(pool->queue_sets, known) = cluster_single_queue_set(pool->cluster, name);
        }
    }
    buffer_free(&value);
    return result;
}

int condor_add_queues(struct condor_pool *pool, struct error *err)
{
    bool per_group = pool->settings->queue_per_group;
    pool->ungrouped = cluster_single_queue_set(pool->cluster, per_group ? "default" : "condor");
    return per_group ? add_group_queues(pool, err) : 0;
}

/* Like the negotiator, charges a group that is not listed to its nearest parent that is. */
uint32_t condor_find_group(const struct intern_table *groups, const char *account)
{
    uint32_t found = NOT_FOUND;
    char *name = condor_lower(xstrdup(account));
    for (const char *end = name; *end; end += *end != '\0') {
        end += strcspn(end, ".");
        uint32_t number = *end || end[-1] != '@'
                              ? intern_find_bytes(groups, name, (size_t)(end - name))
                              : NOT_FOUND;
        found = number == NOT_FOUND ? found : number;
    }
    free(name);
    return found;
}

uint32_t condor_queue_set(const struct condor_pool *pool, const char *account)
{
    uint32_t number =
        pool->queue_groups.count ? condor_find_group(&pool->queue_groups, account) : NOT_FOUND;
    return number == NOT_FOUND ? pool->ungrouped : pool->queue_sets[number];
}

const char *condor_account(struct condor_pool *pool, const char *submitter)
{
    struct buffer *name = &pool->account;
    size_t length = strspn(submitter, CONDOR_NAME_LETTERS);
    if (length == 0 || (submitter[length] && !memchr(submitter, '.', length)))
        return "";
    buffer_truncate(name, 0);
    buffer_add(name, submitter, length);
    buffer_add_char(name, '@');
    return name->bytes;
}

void condor_add_parents(struct condor_pool *pool, const char *account)
{
    char *group = condor_lower(xstrdup(account)), *end = strrchr(group, '.');
    if (text_ends_with(group, "@"))
        *(end ? end : strrchr(group, '@')) = '\0';
    const char *parent = NULL;
    end = group;
    for (int depth = 0; *end && depth < GROUP_DEPTH_LIMIT; depth++) {
        end += 1 + strcspn(end + 1, ".");
        const char *name = arena_strndup(&pool->arena, group, (size_t)(end - group));
        if (parent)
            cluster_set_parent_account(pool->cluster, name, parent);
        parent = name;
    }
    if (parent)
        cluster_set_parent_account(pool->cluster, account, parent);
    free(group);
}

void condor_describe_accounts(struct condor_pool *pool)
{
    const struct config *config = pool->query->config;
    for (size_t i = 0; i < pool->cluster->owner_count; i++) {
        struct owner *owner = &pool->cluster->owners[i];
        condor_add_parents(pool, owner->account);
        if (*owner->account && !owner->foreign && condor_site_assigns_groups(pool))
            owner->registration = REGISTERED_DEFAULT;
    }
    for (size_t i = 0; i < config->vo_count; i++)
        for (const char **name = config->vos[i].accounts; name && *name; name++)
            condor_add_parents(pool, *name);
}
