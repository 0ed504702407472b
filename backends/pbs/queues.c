/* The queues, and the server whose settings they fall back on. */
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"

#define ROUTING_QUEUES_LIMIT 1000    /* a job may pass them all */
#define RESOURCE_SETTINGS_LIMIT 2000 /* of a queue or the server: each is looked for among all */

/* clang-format off */
enum field { TYPE, SETTINGS };
static const char *const fields[] = {[TYPE] = "queue_type", [SETTINGS] = "", NULL};
/* clang-format on */

const char *pbs_keep_settings(struct pbs_server *server, const struct pbs_record *record,
                              unsigned field)
{
    buffer_truncate(&server->scratch, 0);
    pbs_record_copy(record, field, &server->scratch);
    return arena_strndup(&server->arena, buffer_text(&server->scratch), server->scratch.length);
}

const char *pbs_partition(struct pbs_server *server, const char *attribute)
{
    bool is_default = !attribute || text_equal(attribute, "pbs-default");
    return is_default ? "" : arena_strdup(&server->arena, attribute);
}

const char *pbs_inherited(const struct pbs_server *server, const struct pbs_queue *queue,
                          const char *prefix, const char *name)
{
    const char *value = pbs_find(queue->settings, prefix, name);
    return value ? value : pbs_find(server->own.settings, prefix, name);
}

uint32_t pbs_queue_alone(const struct pbs_server *server, const struct pbs_queue *queue)
{
    return cluster_queue_set(server->cluster, (uint32_t[]){queue->index}, 1);
}

uint32_t pbs_queues_behind(const struct pbs_server *server, const struct pbs_queue *queue)
{
    uint32_t *members = xcalloc(server->queue_count, sizeof *members);
    size_t count = 0;
    for (uint32_t i = 0; i < server->queue_count; i++) {
        const struct pbs_queue *other = &server->queues[i];
        if (other->priority <= queue->priority && text_equal(other->partition, queue->partition) &&
            !other->is_reservation && !server->cluster->queues[i].routes)
            members[count++] = i;
    }
    uint32_t set = cluster_queue_set(server->cluster, members, count);
    free(members);
    return set;
}

const struct pbs_queue *pbs_queue_of(const struct pbs_server *server, const struct job *job)
{
    uint32_t index = server->cluster->queue_sets[job->queues].members[0];
    return index < server->queue_count ? &server->queues[index] : NULL;
}

/* Either counter can drift, so only the jobs that both show count. */
static int64_t live_jobs(const char *settings)
{
    static const char *const labels[] = {
        "Transit:", "Queued:", "Held:", "Waiting:", "Running:", "Exiting:", "Begun:"};
    const char *states = pbs_find(settings, "", "state_count");
    if (!states)
        return UNKNOWN;
    int64_t live = 0;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        live += pbs_labelled_count(states, labels[i]);
    int64_t total = pbs_labelled_count(pbs_find(settings, "", "total_jobs"), "");
    return max64(min64(live, total - pbs_labelled_count(states, "Complete:")), 0);
}

static int read_settings(struct pbs_server *server, const struct pbs_record *record,
                         struct pbs_queue *queue, struct error *err)
{
    static const char *const switches[] = {"enabled", "started", "query_other_jobs", "scheduling",
                                           NULL};
    queue->settings = pbs_keep_settings(server, record, SETTINGS);
    queue->partition = pbs_partition(server, pbs_find(queue->settings, "", "partition"));
    queue->live_jobs = live_jobs(queue->settings);
    size_t resources = 0;
    for (struct pbs_setting at = {.rest = queue->settings}; pbs_next_setting(&at, "");) {
        if (text_listed(at.name, switches) && !pbs_is_true(at.value) && !pbs_is_false(at.value))
            return fail(err, "'%.80s' has a bad %s: '%.80s'", record->name.bytes, at.name,
                        at.value);
        resources +=
            text_starts_with(at.name, "resources_") || text_starts_with(at.name, "default_chunk.");
    }
    if (resources > RESOURCE_SETTINGS_LIMIT)
        return fail(err, "'%.80s' has more than the limit of %d settings of resources",
                    record->name.bytes, RESOURCE_SETTINGS_LIMIT);
    return pbs_read_limits(server, queue, record->name.bytes, err);
}

/* The server names it after an advance, standing or maintenance reservation, and sets its size. */
static bool is_reservation(const char *name, const char *settings)
{
    int64_t number;
    return strchr("RSM", name[0]) && parse_count(name + 1, INT64_MAX, &number) &&
           pbs_find(settings, "resources_available.", "ncpus");
}

static int read_queue(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_server *server = context;
    uint32_t index = cluster_queue(server->cluster, record->name.bytes);
    if (index != server->queue_count)
        return fail(err, "queue '%.80s' is listed twice", record->name.bytes);
    struct pbs_queue *own = APPEND(server->queues, server->queue_count);
    own->index = index;
    if (read_settings(server, record, own, err) < 0)
        return -1;
    own->is_reservation =
        server->dialect == DIALECT_OPENPBS && is_reservation(record->name.bytes, own->settings);

    const char *type = pbs_value(record, TYPE);
    const char *priority = pbs_find(own->settings, "", "Priority");
    struct queue *queue = &server->cluster->queues[index];
    queue->listed = true;
    /* A switch that was never set is not printed, and is off. */
    queue->status = queue_status_of(pbs_is_true(pbs_find(own->settings, "", "enabled")),
                                    pbs_is_true(pbs_find(own->settings, "", "started")));
    queue->routes = type && (type[0] == 'R' || type[0] == 'r');
    if (queue->routes && ++server->routing_count > ROUTING_QUEUES_LIMIT)
        return fail(err, "more than the limit of %d routing queues", ROUTING_QUEUES_LIMIT);
    queue->only_routed = pbs_is_true(pbs_find(own->settings, "", "from_route_only"));
    if (!priority || !parse_integer(priority, &own->priority))
        own->priority = 0;
    else if (own->priority >= 0 && own->priority <= INT32_MAX)
        queue->priority = own->priority;
    return 0;
}

static int read_server(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_server *server = context;
    return read_settings(server, record, &server->own, err);
}

struct command pbs_queues_command(struct pbs_server *server, struct pbs_listing *listing)
{
    static const char *const argv[][4] = {
        [DIALECT_OPENPBS] = {"qstat", "-Qf", "-w"}, [DIALECT_TORQUE] = {"qstat", "-Qf", "-1"}};
    *listing =
        (struct pbs_listing){.record.fields = fields, .handle = read_queue, .context = server};
    return pbs_text_command(listing, argv[server->dialect], "Queue: ");
}

struct command pbs_server_command(struct pbs_server *server, struct pbs_listing *listing)
{
    static const char *const argv[][4] = {
        [DIALECT_OPENPBS] = {"qstat", "-Bf", "-w"}, [DIALECT_TORQUE] = {"qstat", "-Bf", "-1"}};
    *listing =
        (struct pbs_listing){.record.fields = fields, .handle = read_server, .context = server};
    return pbs_text_command(listing, argv[server->dialect], "Server: ");
}

/* Those at another server, queue@server, are out of our sight. */
static void set_destinations(struct pbs_server *server, const struct pbs_queue *own)
{
    struct cluster *cluster = server->cluster;
    const char *list = pbs_find(own->settings, "", "route_destinations");
    if (!list)
        return;
    uint32_t *destinations = arena_alloc(&cluster->arena, strlen(list) * sizeof *destinations);
    size_t count = 0;
    char *cursor = arena_strdup(&server->arena, list);
    for (char *name; (name = text_next_word(&cursor, ", "));) {
        uint32_t index = cluster_find_queue(cluster, name);
        if (index < server->queue_count)
            destinations[count++] = index;
    }
    cluster->queues[own->index].destinations = destinations;
    cluster->queues[own->index].destination_count = count;
}

/* A job that asks for no time gets the default, or else the maximum. */
static void set_times(const struct pbs_server *server, const struct pbs_queue *own,
                      const char *name, int64_t *max_s, int64_t *default_s)
{
    const char *most = pbs_inherited(server, own, "resources_max.", name);
    const char *given = pbs_inherited(server, own, "resources_default.", name);
    if (!most || !parse_clock_duration(most, max_s))
        *max_s = !most && server->is_read ? UNLIMITED : UNKNOWN;
    if (!given || !parse_clock_duration(given, default_s))
        *default_s = !given && server->is_read ? *max_s : UNKNOWN;
}

void pbs_finish_queues(struct pbs_server *server)
{
    for (size_t i = 0; i < server->queue_count; i++) {
        const struct pbs_queue *own = &server->queues[i];
        struct queue *queue = &server->cluster->queues[i];
        set_destinations(server, own);
        set_times(server, own, "walltime", &queue->max_walltime_s, &queue->default_walltime_s);
        set_times(server, own, "cput", &queue->max_cputime_s, &queue->default_cputime_s);
    }
}
