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
        names_add(context, line);
    return 0;
}

static int require_queue_name(void *context, struct error *err)
{
    const struct names *names = context;
    return names->count > 0 ? 0 : fail(err, "the output is empty");
}

struct command sge_queue_names_command(struct names *names)
{
    static const char *const argv[] = {"qconf", "-sql", NULL};
    return (struct command){.argv = argv,
                            .need = COMMAND_JUDGED,
                            .on_line = read_queue_name,
                            .on_end = require_queue_name,
                            .context = names};
}

/* The answer of qconf -sq '*'. */
struct definitions {
    struct cluster *cluster;
    struct queue *queue; /* the one being defined, if it has no instance */
    unsigned limits_seen;
    struct buffer line;  /* lines that end in a backslash go on */
    struct names groups; /* in the host lists of those queues */
    const char *with_host;
};

static void read_hostlist(struct definitions *definitions, char *list)
{
    for (char *word; (word = text_next_word(&list, " \t,"));)
        if (*word == '@')
            names_add(&definitions->groups, word);
        else if (!text_equal(word, "NONE"))
            definitions->with_host = definitions->queue->name;
}

static int read_limit(struct definitions *definitions, const char *key, char *value,
                      struct error *err)
{
    struct queue *queue = definitions->queue;
    int64_t seconds,
        *limit = text_ends_with(key, "_rt") ? &queue->max_walltime_s : &queue->max_cputime_s;
    value[strcspn(value, ",")] = '\0'; /* what follows is for single hosts, and it has none */
    if (!sge_parse_limit(text_trim(value), &seconds))
        return fail(err, "bad %s '%.80s'", key, value);
    *limit = *limit == UNKNOWN ? seconds : min64(*limit, seconds);
    queue->default_walltime_s = queue->max_walltime_s;
    queue->default_cputime_s = queue->max_cputime_s;
    queue->listed = ++definitions->limits_seen >= 4;
    return 0;
}

static int read_setting(struct definitions *definitions, char *line, struct error *err)
{
    char *value = line + strcspn(line, " \t");
    if (*value)
        *value++ = '\0';
    if (text_equal(line, "qname")) {
        struct cluster *cluster = definitions->cluster;
        uint32_t index = cluster_find_queue(cluster, text_trim(value));
        bool needed = index != NOT_FOUND && !cluster->queues[index].listed;
        definitions->queue = needed ? &cluster->queues[index] : NULL;
        definitions->limits_seen = 0;
    } else if (definitions->queue && text_equal(line, "hostlist")) {
        read_hostlist(definitions, value);
    } else if (definitions->queue && text_listed(line, WORDS("h_rt", "s_rt", "h_cpu", "s_cpu"))) {
        return read_limit(definitions, line, value, err);
    }
    return 0;
}

static int read_definition_line(void *context, char *line, struct error *err)
{
    struct definitions *definitions = context;
    bool goes_on = text_ends_with(line, "\\");
    buffer_add(&definitions->line, line, strlen(line) - goes_on);
    if (definitions->line.length > RECORD_LIMIT)
        return fail(err, "more than the limit of %d MiB for one record", RECORD_LIMIT_MIB);
    if (goes_on)
        return 0;
    int result = read_setting(definitions, definitions->line.bytes, err);
    buffer_truncate(&definitions->line, 0);
    return result;
}

/* A queue that has hosts and no instance in the listing was filtered out, perhaps with jobs. */
static int check_hostless(const struct definitions *definitions, const struct sge_hosts *hosts,
                          struct runner *runner, struct error *err)
{
    if (definitions->with_host) {
        error_set(err, "qstat does not show the queue %.80s, which has hosts; " FILTER_HINT,
                  definitions->with_host);
        return COLLECT_JOBS_HIDDEN;
    }
    /* No figure needs these answers, and a recording may lack them. */
    struct sge_groups groups = {0};
    bool resolved = sge_resolve_groups(&groups, &definitions->groups, hosts, runner, err) == 0;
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

static int define_hostless(const struct sge_hosts *hosts, struct runner *runner, struct error *err)
{
    struct cluster *cluster = hosts->cluster;
    struct definitions definitions = {.cluster = cluster};
    struct command command = {.argv = WORDS("qconf", "-sq", "*"),
                              .on_line = read_definition_line,
                              .context = &definitions};
    int result = runner_run(runner, &command, 1, err);
    for (size_t i = 0; i < cluster->queue_count && result == 0; i++)
        if (!cluster->queues[i].listed) {
            error_set(err, "qconf -sql names the queue '%.80s', but qconf -sq does not define it",
                      cluster->queues[i].name);
            result = COLLECT_JOBS_HIDDEN;
        }
    if (result == 0)
        result = check_hostless(&definitions, hosts, runner, err);
    buffer_free(&definitions.line);
    names_free(&definitions.groups);
    return result;
}

int sge_complete_queues(const struct command *names_command, const struct sge_hosts *hosts,
                        struct runner *runner, struct error *err)
{
    struct cluster *cluster = hosts->cluster;
    const struct names *names = names_command->context;
    if (!names_command->answered && !strstr(names_command->errors, "no cqueue list defined"))
        return command_failure(names_command, err);
    size_t with_instances = cluster->queue_count;
    for (size_t i = 0; i < with_instances; i++)
        if (names_find(names, cluster->queues[i].name) == NOT_FOUND) {
            error_set(err, "qstat shows the queue %.80s, but qconf -sql does not",
                      cluster->queues[i].name);
            return COLLECT_JOBS_HIDDEN;
        }
    for (size_t i = 0; i < names->count; i++)
        cluster_queue(cluster, names->items[i].text);
    return cluster->queue_count > with_instances ? define_hostless(hosts, runner, err) : 0;
}
