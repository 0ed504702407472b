#include "backends/pbs/queues.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

/* clang-format off */
enum field {
    TYPE, ENABLED, STARTED, PRIORITY, TOTAL, STATES, DESTINATIONS, PARTITION, NEEDNODES, CHUNK,
    ASSIGNED, AVAILABLE, OTHER_JOBS, IDLE_LIMIT, FIRST_LIMIT,
};

static const char *const fields[] = {
    [TYPE] = "queue_type", [ENABLED] = "enabled", [STARTED] = "started", [PRIORITY] = "Priority",
    [TOTAL] = "total_jobs", [STATES] = "state_count", [DESTINATIONS] = "route_destinations",
    [PARTITION] = "partition", [NEEDNODES] = "resources_default.neednodes",
    [CHUNK] = "default_chunk.",
    [ASSIGNED] = "resources_assigned.ncpus", [AVAILABLE] = "resources_available.ncpus",
    [OTHER_JOBS] = "query_other_jobs", [IDLE_LIMIT] = "idle_slot_limit",
    [FIRST_LIMIT] = "resources_max.", "resources_default.", "max_run_res.",
    "max_run", "max_running", "max_user_run", "max_group_run",
    "max_queued", "max_queuable", "queued_jobs_threshold", NULL,
};
/* clang-format on */
_Static_assert(COUNT_OF(fields) <= PBS_FIELD_LIMIT, "a record keeps too few fields");

const char *pbs_partition(const char *attribute, struct arena *arena)
{
    return attribute && !text_equal(attribute, "pbs-default") ? arena_strdup(arena, attribute) : "";
}

static bool is_amount(const char *value)
{
    int64_t amount;
    return pbs_parse_megabytes(value, &amount) || parse_clock_duration(value, &amount);
}

static void add_need(struct pbs_queue *queue, const char *name, const char *value,
                     struct arena *arena)
{
    *APPEND(queue->needs, queue->need_count) =
        (struct pbs_resource){arena_strdup(arena, name), arena_strdup(arena, value)};
}

static int read_limits(struct pbs_queues *queues, const struct pbs_record *record,
                       struct pbs_queue *queue, struct error *err)
{
    for (struct pbs_attribute at = {0}; pbs_record_next(record, &at);) {
        char *name = xasprintf("%s%s", fields[at.field], at.suffix);
        bool good = pbs_read_limit(&queue->limits, name, at.value, &queues->cluster->arena);
        if (!good)
            error_set(err, "'%.80s' has a bad %.80s: '%.80s'", record->name.bytes, name, at.value);
        free(name);
        if (!good)
            return -1;
    }
    return 0;
}

/* Amounts, such as default_chunk.ncpus or ppn=2, say how much a job gets and not where. */
static void read_needs(struct pbs_queues *queues, const struct pbs_record *record,
                       struct pbs_queue *queue)
{
    for (struct pbs_attribute at = {0}; pbs_record_next(record, &at);)
        if (at.field == CHUNK && !is_amount(at.value))
            add_need(queue, at.suffix, at.value, &queues->arena);
    char *cursor = queues->dialect == DIALECT_TORQUE ? pbs_value(record, NEEDNODES) : NULL;
    int64_t count;
    for (char *word; cursor && (word = text_next_word(&cursor, ":"));)
        if (!strchr(word, '=') && !parse_count(word, INT64_MAX, &count))
            add_need(queue, "", word, &queues->arena);
}

/* A switch that was never set is not printed, and is off. */
static int read_switch(const struct pbs_record *record, enum field field, bool *on,
                       struct error *err)
{
    const char *value = pbs_value(record, field);
    *on = false;
    return !value || pbs_parse_boolean(value, on) ? 0 : pbs_record_is_bad(record, field, err);
}

/* Either counter can drift, so only the jobs that both show count. */
static int64_t live_jobs(const struct pbs_record *record)
{
    static const char *const labels[] = {
        "Transit:", "Queued:", "Held:", "Waiting:", "Running:", "Exiting:", "Begun:"};
    const char *states = pbs_value(record, STATES);
    int64_t live = 0;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        live += pbs_labelled_count(states, labels[i]);
    int64_t total = pbs_labelled_count(pbs_value(record, TOTAL), "");
    return max64(min64(live, total - pbs_labelled_count(states, "Complete:")), 0);
}

/* Those at another server, queue@server, are out of our sight. */
static const uint32_t *destinations_of(char *list, struct cluster *cluster, size_t *count)
{
    uint32_t *queues = list ? arena_alloc(&cluster->arena, strlen(list) * sizeof *queues) : NULL;
    *count = 0;
    for (char *name; list && (name = text_next_word(&list, ", "));)
        if (!strchr(name, '@'))
            queues[(*count)++] = cluster_queue(cluster, name);
    return queues;
}

/* The server names it after an advance, standing or maintenance reservation, and sets its size. */
static bool is_reservation(const struct pbs_queues *queues, const struct pbs_record *record)
{
    const char *name = record->name.bytes;
    int64_t number;
    return queues->dialect == DIALECT_OPENPBS && strchr("RSM", name[0]) &&
           parse_count(name + 1, INT64_MAX, &number) && pbs_value(record, AVAILABLE);
}

static int read_queue(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_queues *queues = context;
    struct cluster *cluster = queues->cluster;
    struct pbs_queue *own = APPEND(queues->queues, queues->count);
    *own = (struct pbs_queue){
        .index = cluster_queue(cluster, record->name.bytes),
        .limits = pbs_no_limits(),
        .partition = pbs_partition(pbs_value(record, PARTITION), &queues->arena),
        .is_reservation = is_reservation(queues, record),
        .assigned_cpus = pbs_labelled_count(pbs_value(record, ASSIGNED), ""),
    };
    if (cluster->queues[own->index].listed)
        return fail(err, "queue '%.80s' is listed twice", record->name.bytes);
    bool accepts;
    bool starts;
    if (read_switch(record, ENABLED, &accepts, err) < 0 ||
        read_switch(record, STARTED, &starts, err) < 0 || read_limits(queues, record, own, err) < 0)
        return -1;
    read_needs(queues, record, own);
    queues->total_jobs += live_jobs(record);

    const char *type = pbs_value(record, TYPE);
    const char *priority = pbs_value(record, PRIORITY);
    size_t destination_count;
    const uint32_t *destinations =
        destinations_of(pbs_value(record, DESTINATIONS), cluster, &destination_count);
    struct queue *queue = &cluster->queues[own->index];
    queue->listed = true;
    queue->status = queue_status_of(accepts, starts);
    queue->routes = type && (type[0] == 'R' || type[0] == 'r');
    queue->destinations = destinations;
    queue->destination_count = destination_count;
    if (!priority || !parse_count(priority, INT32_MAX, &queue->priority))
        queue->priority = UNKNOWN;
    return 0;
}

static int read_server(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_queues *queues = context;
    if (read_limits(queues, record, &queues->server, err) < 0 ||
        read_switch(record, OTHER_JOBS, &queues->shows_other_jobs, err) < 0)
        return -1;
    read_needs(queues, record, &queues->server);
    return pbs_record_count(record, IDLE_LIMIT, TASKS_LIMIT, &queues->idle_task_limit, err);
}

struct command pbs_queues_command(struct pbs_queues *queues)
{
    static const char *const argv[][4] = {
        [DIALECT_OPENPBS] = {"qstat", "-Qf", "-w"}, [DIALECT_TORQUE] = {"qstat", "-Qf", "-1"}};
    queues->listing =
        (struct pbs_listing){.record = {.fields = fields}, .handle = read_queue, .context = queues};
    return pbs_text_command(&queues->listing, argv[queues->dialect], "Queue: ");
}

struct command pbs_server_command(struct pbs_queues *queues)
{
    static const char *const argv[][4] = {
        [DIALECT_OPENPBS] = {"qstat", "-Bf", "-w"}, [DIALECT_TORQUE] = {"qstat", "-Bf", "-1"}};
    queues->server.limits = pbs_no_limits();
    queues->idle_task_limit = UNKNOWN;
    queues->server_listing = (struct pbs_listing){
        .record = {.fields = fields}, .handle = read_server, .context = queues};
    struct command command =
        pbs_text_command(&queues->server_listing, argv[queues->dialect], "Server: ");
    command.need = COMMAND_OPTIONAL;
    return command;
}

static void inherit_needs(struct pbs_queue *queue, const struct pbs_queue *server)
{
    size_t own_count = queue->need_count;
    for (size_t i = 0; i < server->need_count; i++) {
        bool is_set = false;
        for (size_t own = 0; own < own_count; own++)
            is_set |= text_equal(queue->needs[own].name, server->needs[i].name);
        if (!is_set)
            *APPEND(queue->needs, queue->need_count) = server->needs[i];
    }
}

int pbs_finish_queues(struct pbs_queues *queues, bool server_answered, struct error *err)
{
    if (queues->count == 0)
        return fail(err, "qstat -Qf lists no queues");
    server_answered = server_answered && queues->server_listing.count > 0;
    if (server_answered)
        pbs_share_limits(&queues->server.limits, queues->cluster);
    for (struct pbs_queue *own = queues->queues; own != END_OF(queues->queues, queues->count);
         own++) {
        pbs_apply_limits(&own->limits, server_answered ? &queues->server.limits : NULL,
                         queues->cluster, own->index);
        if (server_answered)
            inherit_needs(own, &queues->server);
    }
    return 0;
}

static void free_queue(struct pbs_queue *queue)
{
    free(queue->limits.rules);
    free(queue->needs);
}

void pbs_queues_free(struct pbs_queues *queues)
{
    for (size_t i = 0; i < queues->count; i++)
        free_queue(&queues->queues[i]);
    free_queue(&queues->server);
    free(queues->queues);
    pbs_listing_free(&queues->listing);
    pbs_listing_free(&queues->server_listing);
    arena_free(&queues->arena);
}
