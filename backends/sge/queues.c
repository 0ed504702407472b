#include "backends/sge/queues.h"

#include <stdlib.h>

#include "backends/sge/groups.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

#define FILTER_HINT "is there a filter in an sge_qstat file?"

static int read_queue_name(void *context, char *line, struct error *err)
{
    line = text_trim(line);
    if (strpbrk(line, " \t@:/*"))
        return fail(err, "expected a queue's name, found '%.80s'", line);
    if (*line)
        intern_add(context, line);
    return 0;
}

static int require_queue_name(void *context, struct error *err)
{
    const struct intern_table *names = context;
    return names->count > 0 ? 0 : fail(err, "the output is empty");
}

struct command sge_queue_names_command(struct sge_queues *queues)
{
    static const char *const argv[] = {"qconf", "-sql", NULL};
    return (struct command){.argv = argv,
                            .need = COMMAND_JUDGED,
                            .on_line = read_queue_name,
                            .on_end = require_queue_name,
                            .context = &queues->names};
}

static void read_hostlist(struct sge_queues *queues, char *list)
{
    for (char *word; (word = text_next_word(&list, " \t,"));)
        if (*word == '@')
            intern_add(&queues->groups, word);
        else if (!text_equal(word, "NONE"))
            queues->with_host = queues->queue->name;
}

static int read_limit(struct sge_queues *queues, const char *key, char *value, struct error *err)
{
    struct queue *queue = queues->queue;
    int64_t seconds,
        *limit = text_ends_with(key, "_rt") ? &queue->max_walltime_s : &queue->max_cputime_s;
    value[strcspn(value, ",")] = '\0'; /* what follows is for single hosts, and it has none */
    if (!sge_parse_limit(text_trim(value), &seconds))
        return fail(err, "bad %s '%.80s'", key, value);
    *limit = *limit == UNKNOWN ? seconds : min64(*limit, seconds);
    queue->default_walltime_s = queue->max_walltime_s;
    queue->default_cputime_s = queue->max_cputime_s;
    queue->listed = ++queues->limits_seen >= 4;
    return 0;
}

static int read_setting(struct sge_queues *queues, char *line, struct error *err)
{
    char *value = line + strcspn(line, " \t");
    if (*value)
        *value++ = '\0';
    if (text_equal(line, "qname")) {
        struct cluster *cluster = queues->listing->hosts.cluster;
        const char *name = text_trim(value);
        bool known = intern_find(&queues->names, name) != NOT_FOUND;
        uint32_t index = known ? cluster_queue(cluster, name) : NOT_FOUND;
        bool needed = index != NOT_FOUND && !cluster->queues[index].listed;
        queues->queue = needed ? &cluster->queues[index] : NULL;
        queues->limits_seen = 0;
    } else if (queues->queue && text_equal(line, "hostlist")) {
        read_hostlist(queues, value);
    } else if (queues->queue && text_listed(line, WORDS("h_rt", "s_rt", "h_cpu", "s_cpu"))) {
        return read_limit(queues, line, value, err);
    }
    return 0;
}

static int read_definition_line(void *context, char *line, struct error *err)
{
    struct sge_queues *queues = context;
    bool goes_on = text_ends_with(line, "\\");
    buffer_add(&queues->line, line, strlen(line) - goes_on);
    if (queues->line.length > RECORD_LIMIT)
        return fail(err, "more than the limit of %d MiB for one record", RECORD_LIMIT_MIB);
    if (goes_on)
        return 0;
    int result = read_setting(queues, queues->line.bytes, err);
    buffer_truncate(&queues->line, 0);
    return result;
}

/* A queue that has hosts and no instance in the listing was filtered out, perhaps with jobs. */
static int check_hostless(const struct sge_queues *queues, struct runner *runner, struct error *err)
{
    const struct sge_hosts *hosts = &queues->listing->hosts;
    if (queues->with_host) {
        error_set(err, "qstat does not show the queue %.80s, which has hosts; " FILTER_HINT,
                  queues->with_host);
        return COLLECT_JOBS_HIDDEN;
    }
    /* No figure needs these answers, and a recording may lack them. */
    struct sge_groups groups = {0};
    bool resolved = sge_resolve_groups(&groups, &queues->groups, hosts, runner, err) == 0;
    int result = 0;
    for (size_t i = 0; resolved && i < groups.names.count && result == 0; i++)
        if (groups.items[i].has_members) {
            error_set(err, "qstat does not show a queue on the hosts of %.80s; " FILTER_HINT,
                      groups.names.items[i].text);
            result = COLLECT_JOBS_HIDDEN;
        }
    sge_groups_free(&groups);
    return result;
}

static bool listing_lacks_a_queue(const void *context)
{
    const struct sge_queues *queues = context;
    return queues->names_command->answered && queues->listing->part >= SGE_AFTER_INSTANCES &&
           queues->names.count > queues->listing->hosts.cluster->queue_count;
}

struct command sge_queue_definitions_command(struct sge_queues *queues)
{
    static const char *const argv[] = {"qconf", "-sq", "*", NULL};
    return (struct command){.argv = argv,
                            .on_line = read_definition_line,
                            .is_due = listing_lacks_a_queue,
                            .context = queues};
}

int sge_check_queues(const struct sge_queues *queues, struct runner *runner, struct error *err)
{
    const struct cluster *cluster = queues->listing->hosts.cluster;
    const struct command *names_command = queues->names_command;
    if (!names_command->answered && !strstr(names_command->errors, "no cqueue list defined"))
        return command_failure(names_command, err);
    for (size_t i = 0; i < cluster->queue_count; i++)
        if (intern_find(&queues->names, cluster->queues[i].name) == NOT_FOUND) {
            error_set(err, "qstat shows the queue %.80s, but qconf -sql does not",
                      cluster->queues[i].name);
            return COLLECT_JOBS_HIDDEN;
        }
    for (size_t i = 0; i < queues->names.count; i++) {
        const char *name = queues->names.items[i].text;
        uint32_t index = cluster_find_queue(cluster, name);
        if (index == NOT_FOUND || !cluster->queues[index].listed) {
            error_set(err, "qconf -sql names the queue '%.80s', but qconf -sq does not define it",
                      name);
            return COLLECT_JOBS_HIDDEN;
        }
    }
    return check_hostless(queues, runner, err);
}

void sge_queues_free(struct sge_queues *queues)
{
    intern_free(&queues->names);
    intern_free(&queues->groups);
    buffer_free(&queues->line);
}
