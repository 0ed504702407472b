/* Grid Engine: the order of the commands, and of the steps that describe the cell. */
#include <ctype.h>
#include <stdlib.h>

#include "backends/common/xml_stream.h"
#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"
#include "runner/accounts.h"

/* The scheduler adds this to each job's time, unless DURATION_OFFSET says otherwise. */
#define DURATION_MARGIN_S 60

/* "SGE 8.1.9", "GE 6.2u5", "OGS/GE 2011.11p1", "UGE 8.6.4" or "AGE 2023.1.0 (8.8.0)". */
static int read_version(void *context, char *line, struct error *err)
{
    (void)err;
    struct cluster *cluster = context;
    const char *product = text_next_word(&line, " "), *version = text_next_word(&line, " ");
    if (!cluster->version && version && isdigit((unsigned char)*version) &&
        (text_ends_with(product, "GE") || text_ends_with(product, "CS")))
        cluster->version = arena_strndup(&cluster->arena, version, strnlen(version, 40));
    return 0;
}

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

/* What the listing's own arguments depend on, and what needs no names. */
static int read_first_policy(struct sge_cell *cell, struct error *err)
{
    if (SGE_ASK(cell, err, SGE_COMPLEXES, SGE_PROJECT_NAMES, SGE_CONFIGURATION, SGE_SCHEDULER,
                SGE_QUOTAS, SGE_QUEUES) < 0)
        return -1;
    sge_define_complexes(cell);

    const struct sge_objects *scheduler = &cell->config[SGE_SCHEDULER];
    if (!sge_parse_limit(sge_value(scheduler, "", "default_duration"), &cell->default_duration_s))
        cell->default_duration_s = UNLIMITED;
    parse_count(sge_value(scheduler, "", "max_reservation"), INT32_MAX, &cell->max_reservations);
    char *margin = sge_find_assignment(sge_value(scheduler, "", "params"), "DURATION_OFFSET");
    if (!margin || !parse_count(margin, INT32_MAX, &cell->duration_margin_s))
        cell->duration_margin_s = DURATION_MARGIN_S;
    free(margin);
    return sge_read_default_request(cell, err);
}

/* The answers of the commands that are never cached. They run beside the listing. */
struct present {
    struct intern_table queue_names;
    struct sge_numbers deferred;
    bool lists_clients, lists_scheduler;
    bool stopped; /* qmaster takes jobs even while its scheduler thread is stopped */
};

/* ID NAME HOST. The scheduler is the event client 1. qconf -sss would not do: it shows the host of
 * any client, such as a qsub -sync. */
static int read_client(void *context, char *line, struct error *err)
{
    (void)err;
    struct present *present = context;
    const char *id = text_next_word(&line, " \t");
    present->lists_scheduler |= id && text_equal(id, "1");
    present->lists_clients |= id && text_equal(id, "ID");
    return 0;
}

static void judge_scheduler(struct sge_cell *cell, struct present *present, struct command *command)
{
    if (!runner_can_answer(cell->query->runner, command->argv))
        return;
    if (command->answered &&
        (present->lists_clients || strstr(command->errors, "no event clients"))) {
        present->stopped = !present->lists_scheduler;
        return;
    }
    if (command->answered)
        error_set(&command->problem, "qconf -secl: the output lacks its heading");
    sge_note_unread(cell, "the scheduler's state", &command->problem);
    sge_doubt(cell, ALL_QUEUES);
}

static int read_present(struct sge_cell *cell, struct present *present, struct error *err)
{
    struct command commands[] = {
        {0}, /* the listing */
        {.argv = WORDS("qconf", "-sql"),
         .if_none = "no cqueue list defined",
         .on_line = read_queue_name,
         .on_end = require_queue_name,
         .context = &present->queue_names},
        sge_deferred_command(&present->deferred),
        {.argv = WORDS("qstat", "-help"),
         .need = COMMAND_OPTIONAL,
         .may_be_cached = true,
         .leaves_time = true,
         .on_line = read_version,
         .context = cell->cluster},
        {.argv = WORDS("qconf", "-secl"),
         .need = COMMAND_OPTIONAL,
         .leaves_time = true,
         .on_line = read_client,
         .context = present},
        sge_reservations_command(cell),
    };
    struct command *deferred = &commands[2], *clients = &commands[4], *reservations = &commands[5];
    int result = sge_read_listing(cell, commands, COUNT_OF(commands), err);
    if (result == 0)
        result = sge_defer_jobs(cell, &present->deferred, err);
    if (result == 0)
        sge_count_reserved(cell);
    if (result == 0)
        result = sge_read_reservations(cell, reservations, err);
    judge_scheduler(cell, present, clients);
    xml_stream_free(deferred->context);
    sge_reservations_free(reservations->context);
    return result;
}

/* Which queues a waiting job counts in, and which quota a running one uses, may rest on a group. */
static int look_up_groups(struct sge_cell *cell, struct error *err)
{
    const struct sge_objects *lists = &cell->config[SGE_LISTS];
    for (size_t i = 0; i < lists->names.count; i++)
        if (strchr(sge_value(lists, lists->names.items[i].text, "entries"), '@'))
            return accounts_resolve(cell->query->runner, cell->cluster, false,
                                    cell->query->warnings, err);
    return 0;
}

static void note_what_is_known(struct sge_cell *cell)
{
    struct cluster *cluster = cell->cluster;
    static const enum sge_kind rules[] = {SGE_QUOTAS, SGE_LISTS, SGE_PROJECTS, SGE_PES,
                                          SGE_CALENDARS};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (sge_knows(cell, rules[i]) && cell->config[rules[i]].names.count > 0)
            cluster_note_policy(cluster, POLICY_READ, "%s: %zu", sge_kind_words(rules[i]),
                                cell->config[rules[i]].names.count);
    if (*sge_value(&cell->config[SGE_CONFIGURATION], "", "jsv_url"))
        cluster_note_policy(cluster, POLICY_UNJUDGED,
                            "jsv_url: a script may change or refuse new jobs");
    const char *const *subordinates = sge_settings(cell, "subordinate_list");
    const char *const *thresholds = sge_settings(cell, "load_thresholds");
    bool adjusts = *sge_value(&cell->config[SGE_SCHEDULER], "", "job_load_adjustments");
    bool slotwise = false, may_overload = false;
    for (size_t i = 0; i < cell->instance_count; i++) {
        slotwise |= text_starts_with(subordinates[i], "slots=");
        may_overload |= adjusts && *thresholds[i];
    }
    if (slotwise)
        cluster_note_policy(cluster, POLICY_UNJUDGED,
                            "subordinate_list with slots=: a new job may be suspended at once");
    if (may_overload)
        cluster_note_policy(cluster, POLICY_UNJUDGED,
                            "job_load_adjustments: new jobs may raise a load alarm");

    if (!sge_knows(cell, SGE_COMPLEXES) || !sge_knows(cell, SGE_HOSTS))
        return;
    cluster->knows |= KNOWS_JOB_GPUS;
    if (!cell->in_doubt)
        cluster->knows |= KNOWS_BLOCKED_JOBS | KNOWS_PLANS;
}

static void describe(struct sge_cell *cell, bool stopped)
{
    struct cluster *cluster = cell->cluster;
    sge_count_supplies(cell);
    sge_describe_nodes(cell);
    sge_describe_access(cell);
    sge_describe_limits(cell);
    sge_describe_quotas(cell);
    sge_describe_calendars(cell);
    sge_match_jobs(cell);
    for (size_t i = 0; stopped && i < cluster->queue_count; i++)
        if (cluster->queues[i].status == STATUS_PRODUCTION)
            cluster->queues[i].status = STATUS_QUEUEING;
    if (!stopped)
        sge_describe_plan(cell);
    note_what_is_known(cell);
}

static void free_cell(struct sge_cell *cell)
{
    sge_matcher_free(cell->matcher);
    for (size_t i = 0; i < cell->group_names.count; i++)
        free(cell->groups[i].hosts);
    for (size_t i = 0; cell->calendars && i < cell->config[SGE_CALENDARS].names.count; i++)
        free(cell->calendars[i].items);
    for (enum sge_kind kind = 0; kind < SGE_KIND_COUNT; kind++)
        sge_objects_free(&cell->config[kind]);
    struct intern_table *tables[] = {&cell->complex_names, &cell->term_keys,   &cell->request_keys,
                                     &cell->host_names,    &cell->group_names, &cell->setting_keys};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        intern_free(tables[i]);
    void *arrays[] = {cell->complexes, cell->terms,    cell->requests, cell->hosts,
                      cell->instances, cell->readings, cell->shares,   cell->requests_of_jobs,
                      cell->groups,    cell->settings, cell->grants,   cell->calendars};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    buffer_free(&cell->unread);
    buffer_free(&cell->key);
    buffer_free(&cell->next_request);
    arena_free(&cell->arena);
    free(cell);
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    if (!query->config->scheduler.replay && sge_check_qstat_defaults(query->config, err) < 0)
        return -1;

    struct sge_cell *cell = xcalloc(1, sizeof *cell);
    cell->query = query;
    cell->cluster = cluster;
    struct present present = {0};
    int result = read_first_policy(cell, err);
    if (result == 0)
        result = read_present(cell, &present, err);
    if (result == 0)
        result = sge_read_config(cell, &present.queue_names, err);
    if (result == 0)
        result = sge_read_calendars(cell, err);
    if (result == 0)
        result = look_up_groups(cell, err);
    if (result == 0)
        describe(cell, present.stopped);

    if (result == 0 && cell->unread.length > 0)
        warnings_add(query->warnings, "some figures are unknown, for want of %s: %s",
                     cell->unread.bytes, cell->first_problem.message);
    intern_free(&present.queue_names);
    free(present.deferred.items);
    free_cell(cell);
    return result;
}

const struct backend backend_sge = {
    .name = "sge",
    .programs = WORDS("qstat", "qconf"),
    .scrubbed = WORDS("SGE_QSTAT_*", "SGE_LONG_*", "SGE_DEBUG_*", "SGE_ND", "SGE_SINGLE_LINE",
                      "SGE_GDI_REQUEST_REDUCE_LEVEL", "MORE_INFO"),
    .collect = collect,
    .read_past_jobs = sge_read_past_jobs,
};
