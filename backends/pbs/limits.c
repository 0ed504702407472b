/* The limits and access lists of the queues and the server, as rows of the model. */
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"

#define ACCESS_PAIRS_LIMIT 10000000 /* each entry that denies is held against all others */
#define IN_ENTITIES HOLDER_COUNT    /* the value names holders: [o:PBS_ALL=500],[g:cms=2] */

/* A row that lacks its queues and resource. */
struct pbs_limit {
    struct limit row;
    const char *resource; /* "" for jobs */
};

/* An attribute that ends in '.' is followed by a resource. Soft limits hold no job back. */
static const struct {
    const char *attribute;
    enum limit_kind kind;
    enum holder holder;
} attributes[] = {
    {"max_run", LIMIT_RUNNING, IN_ENTITIES},
    {"max_run_res.", LIMIT_RUNNING, IN_ENTITIES},
    {"max_queued", LIMIT_TOTAL, IN_ENTITIES}, /* running jobs count too */
    {"max_queued_res.", LIMIT_TOTAL, IN_ENTITIES},
    {"queued_jobs_threshold", LIMIT_WAITING, IN_ENTITIES},
    {"queued_jobs_threshold_res.", LIMIT_WAITING, IN_ENTITIES},
    {"resources_available.", LIMIT_RUNNING, HOLDER_ALL},
    {"resources_max.", LIMIT_PER_JOB, HOLDER_ALL},
    {"resources_min.", LIMIT_LEAST, HOLDER_ALL},
    /* The old syntax, and Torque's: */
    {"max_running", LIMIT_RUNNING, HOLDER_ALL},
    {"max_user_run", LIMIT_RUNNING, HOLDER_USER},
    {"max_group_run", LIMIT_RUNNING, HOLDER_GROUP},
    {"max_user_res.", LIMIT_RUNNING, HOLDER_USER},
    {"max_group_res.", LIMIT_RUNNING, HOLDER_GROUP},
    {"max_queuable", LIMIT_TOTAL, HOLDER_ALL},
    {"max_user_queuable", LIMIT_TOTAL, HOLDER_USER},
};

/* A site's own resource may be a label or a flag, and is then no limit. */
static bool keep_limit(struct pbs_server *server, struct pbs_queue *queue, struct pbs_limit limit,
                       const char *value)
{
    double amount;
    if (!pbs_parse_amount(value, &amount))
        return !text_listed(limit.resource, WORDS("", "ncpus", "mem", "walltime", "cput"));
    limit.row.most = pbs_whole(amount);
    *APPEND(queue->limits, queue->limit_count) = limit;
    if (limit.row.kind != LIMIT_PER_JOB && limit.row.kind != LIMIT_LEAST)
        intern_add(&server->limited, limit.resource);
    return true;
}

/* KIND:NAME=AMOUNT */
static bool read_entity(struct pbs_server *server, struct pbs_queue *queue, struct pbs_limit limit,
                        char *entity)
{
    static const char kinds[] = "ougp";
    static const enum holder holders[] = {HOLDER_ALL, HOLDER_USER, HOLDER_GROUP, HOLDER_ACCOUNT};
    char *equals = strrchr(entity, '=');
    const char *kind = strchr(kinds, entity[0]);
    if (!equals || !kind || entity[1] != ':')
        return false;
    *equals = '\0';
    char *cursor = text_trim(entity + 2);
    const char *name = text_next_word(&cursor, "\"'@");
    if (!name)
        return false;
    limit.row.holder = holders[kind - kinds];
    limit.row.name = *kind == 'o' || text_equal(name, "PBS_GENERIC") ? NULL : name;
    return keep_limit(server, queue, limit, text_trim(equals + 1));
}

static bool read_limit(struct pbs_server *server, struct pbs_queue *queue, struct pbs_limit limit,
                       const char *value)
{
    if (limit.row.holder != IN_ENTITIES)
        return keep_limit(server, queue, limit, value);
    char *cursor = arena_strdup(&server->arena, value);
    for (char *entity; (entity = text_next_word(&cursor, "[],"));) {
        entity = text_trim(entity);
        if (*entity && !read_entity(server, queue, limit, entity))
            return false;
    }
    return true;
}

int pbs_read_limits(struct pbs_server *server, struct pbs_queue *queue, const char *name,
                    struct error *err)
{
    for (struct pbs_setting at = {.rest = queue->settings}; pbs_next_setting(&at, "");)
        for (size_t i = 0; i < COUNT_OF(attributes); i++) {
            const char *attribute = attributes[i].attribute;
            if (!text_starts_with(at.name, attribute))
                continue;
            struct pbs_limit limit = {
                {.kind = attributes[i].kind, .holder = attributes[i].holder, .source = at.name},
                at.name + strlen(attribute),
            };
            if ((*limit.resource != '\0') == text_ends_with(attribute, ".") &&
                !read_limit(server, queue, limit, at.value))
                return fail(err, "'%.80s' has a bad %.80s: '%.80s'", name, at.name, at.value);
        }
    return 0;
}

static void add_row(struct pbs_server *server, struct limit row, uint32_t queues,
                    enum resource resource)
{
    row.queues = queues;
    row.resource = resource;
    row.counts_requests = true;
    if (resource != RESOURCE_NONE)
        cluster_add_limit(server->cluster, &row);
}

void pbs_add_unknown_limit(struct pbs_server *server, uint32_t queues, const char *source)
{
    add_row(server, (struct limit){.kind = LIMIT_RUNNING, .most = UNKNOWN, .source = source},
            queues, RESOURCE_JOBS);
}

/* resources_max and resources_min. The most wall time is a member of the queue. */
static void add_job_limit(struct pbs_server *server, const struct pbs_queue *own,
                          const struct pbs_limit *limit)
{
    const struct queue *queue = &server->cluster->queues[own->index];
    bool is_least = limit->row.kind == LIMIT_LEAST;
    enum resource resource = pbs_resource(server, limit->resource);
    if (text_equal(limit->resource, "nodect")) /* each chunk has a core at least */
        resource = is_least ? RESOURCE_CORES : RESOURCE_NODES;
    else if (is_least && text_equal(limit->resource, "walltime"))
        resource = queue->default_walltime_s == UNKNOWN ? RESOURCE_NONE : RESOURCE_WALLTIME;
    else if (is_least && resource != RESOURCE_NONE && queue->default_job.need.of[resource] == 0)
        return; /* a job that does not ask for a resource passes its minimum */
    add_row(server, limit->row, pbs_queue_alone(server, own), resource);
}

static bool all_jobs_have_a_walltime(const struct cluster *cluster, uint32_t queues)
{
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        if (cluster_set_holds(cluster, queues, i) && cluster->queues[i].listed &&
            !cluster->queues[i].routes && !is_finite(cluster->queues[i].default_walltime_s))
            return false;
    return true;
}

static uint32_t queues_outside_reservations(const struct pbs_server *server)
{
    uint32_t *members = xcalloc(server->queue_count, sizeof *members);
    size_t count = 0;
    for (uint32_t i = 0; i < server->queue_count; i++)
        if (!server->queues[i].is_reservation)
            members[count++] = i;
    uint32_t set = cluster_queue_set(server->cluster, members, count);
    free(members);
    return set;
}

/* Of all jobs together. A reservation takes its part of the server's resources as a whole, so its
 * jobs are free of that limit. Torque's counters leave out what a job asks for as nodes. */
static void add_shared_limit(struct pbs_server *server, const struct pbs_queue *own,
                             const struct pbs_limit *limit, uint32_t queues)
{
    struct limit row = limit->row;
    enum resource resource =
        *limit->resource ? pbs_resource(server, limit->resource) : RESOURCE_JOBS;
    if (text_equal(limit->resource, "walltime")) {
        resource =
            all_jobs_have_a_walltime(server->cluster, queues) ? RESOURCE_WALLTIME : RESOURCE_NONE;
        if (resource == RESOURCE_NONE)
            cluster_note_policy(server->cluster, POLICY_UNJUDGED,
                                "%s, where jobs need have no wall time", row.source);
    }
    if (text_starts_with(row.source, "resources_available.")) {
        if (own->is_reservation && resource >= RESOURCE_NAMED)
            return; /* it lists all that it was asked with, and not amounts alone */
        if (own == &server->own)
            queues = queues_outside_reservations(server);
        row.used =
            pbs_amount_asked(pbs_find(own->settings, "resources_assigned.", limit->resource));
        row.use_is_given = row.used != UNKNOWN && server->dialect == DIALECT_OPENPBS;
    }
    add_row(server, row, queues, resource);
}

static bool is_of_one_job(const struct pbs_limit *limit)
{
    return limit->row.kind == LIMIT_PER_JOB || limit->row.kind == LIMIT_LEAST;
}

/* The entries of acl_users or acl_groups. */
struct access_list {
    struct owner_term *terms; /* in the server's order. Those with a '-' exclude */
    size_t count;
    bool admits_others; /* it has a lone '+' */
};

/* The host in user@host is that of qsub, which may be any. */
static void read_entries(struct pbs_server *server, struct access_list *list, const char *entries,
                         enum holder holder)
{
    char *cursor = arena_strdup(&server->arena, entries ? entries : "");
    for (char *entry; (entry = text_next_word(&cursor, ", \""));) {
        char sign = *entry;
        entry += sign == '+' || sign == '-';
        entry[strcspn(entry, "@")] = '\0';
        if (*entry)
            *APPEND(list->terms, list->count) = (struct owner_term){holder, entry, sign == '-'};
        else
            list->admits_others = sign == '+';
    }
}

/* Refuses those whom `denied` names, or with NULL everyone, but for those admitted before `end`. */
static void refuse(struct pbs_server *server, const struct access_list *list, size_t end,
                   const struct owner_term *denied, struct limit row)
{
    struct owner_term *terms = xcalloc(end + 1, sizeof *terms);
    size_t count = 0;
    for (size_t i = 0; i < end; i++)
        if (!list->terms[i].excludes)
            terms[count++] = (struct owner_term){list->terms[i].holder, list->terms[i].name, true};
    if (denied)
        terms[count++] = (struct owner_term){denied->holder, denied->name, false};
    row.among = cluster_owner_set(server->cluster, terms, count, EVERYONE);
    cluster_add_limit(server->cluster, &row);
    free(terms);
}

/* A user who is both admitted and denied is so by host, and has a way in. */
static bool denies(const struct access_list *list, size_t entry)
{
    const struct owner_term *term = &list->terms[entry];
    return term->excludes && (term->holder != HOLDER_USER || list->admits_others);
}

/* The first entry that matches decides, and who matches none is refused. Empties the list. */
static void add_access_rows(struct pbs_server *server, struct access_list *list, uint32_t queues,
                            const char *source)
{
    const struct limit row = {.kind = LIMIT_ACCESS, .queues = queues, .source = source};
    size_t denials = 0;
    for (size_t i = 0; i < list->count; i++)
        denials += denies(list, i);
    bool is_judged = denials * list->count <= ACCESS_PAIRS_LIMIT;
    if (!is_judged) {
        pbs_add_unknown_limit(server, queues, source);
        cluster_note_policy(server->cluster, POLICY_UNREAD,
                            "%s: more than the limit of %d denials times entries", source,
                            ACCESS_PAIRS_LIMIT);
    }
    for (size_t i = 0; is_judged && i < list->count; i++)
        if (denies(list, i))
            refuse(server, list, list->terms[i].holder == HOLDER_USER ? list->count : i,
                   &list->terms[i], row);
    if (!list->admits_others)
        refuse(server, list, list->count, NULL, row);
    free(list->terms);
    *list = (struct access_list){0};
}

/* A job must pass each list that is enabled; with Torque's acl_logic_or, one of them. */
static void add_access_lists(struct pbs_server *server, const struct pbs_queue *own,
                             uint32_t queues)
{
    const char *settings = own->settings;
    bool by_user = pbs_is_true(pbs_find(settings, "", "acl_user_enable"));
    bool by_group = pbs_is_true(pbs_find(settings, "", "acl_group_enable"));
    bool by_either = by_group && pbs_is_true(pbs_inherited(server, own, "", "acl_logic_or"));
    bool any_group = server->dialect == DIALECT_OPENPBS ||
                     pbs_is_true(pbs_inherited(server, own, "", "acl_group_sloppy"));
    struct access_list list = {0};
    if (by_user)
        read_entries(server, &list, pbs_find(settings, "", "acl_users"), HOLDER_USER);
    if (by_user && !by_either)
        add_access_rows(server, &list, queues, "acl_users");
    if (by_group) {
        read_entries(server, &list, pbs_find(settings, "", "acl_groups"),
                     any_group ? HOLDER_ANY_GROUP : HOLDER_GROUP);
        add_access_rows(server, &list, queues, "acl_groups");
    }

    const char *types = pbs_find(settings, "", "disallowed_types");
    if (types && pbs_list_has(types, "batch"))
        add_access_rows(server, &list, queues, "disallowed_types");
    if (pbs_is_true(pbs_find(settings, "", "acl_host_enable")))
        cluster_note_policy(server->cluster, POLICY_UNJUDGED,
                            "acl_hosts: the hosts from which jobs may be submitted");
}

/* The Max figures tell a limit that is absent from one that was not read. */
static void show_absent_limits(struct pbs_server *server)
{
    static const struct {
        enum limit_kind kind;
        enum resource resource;
    } absent[] = {
        {LIMIT_RUNNING, RESOURCE_JOBS},  {LIMIT_RUNNING, RESOURCE_CORES},
        {LIMIT_WAITING, RESOURCE_JOBS},  {LIMIT_TOTAL, RESOURCE_JOBS},
        {LIMIT_PER_JOB, RESOURCE_CORES}, {LIMIT_PER_JOB, RESOURCE_MEMORY},
    };
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        add_row(server, (struct limit){.kind = absent[i].kind, .most = UNLIMITED}, ALL_QUEUES,
                absent[i].resource);
}

/* Of one job, a queue's limit replaces the server's. Of all jobs together, both hold. */
void pbs_add_limits(struct pbs_server *server)
{
    const struct pbs_queue *outer = &server->own;
    for (const struct pbs_queue *own = server->queues; own != server->queues + server->queue_count;
         own++) {
        uint32_t alone = pbs_queue_alone(server, own);
        for (size_t i = 0; i < own->limit_count; i++)
            if (is_of_one_job(&own->limits[i]))
                add_job_limit(server, own, &own->limits[i]);
            else
                add_shared_limit(server, own, &own->limits[i], alone);
        for (size_t i = 0; i < outer->limit_count; i++)
            if (is_of_one_job(&outer->limits[i]) &&
                !pbs_find(own->settings, "", outer->limits[i].row.source))
                add_job_limit(server, own, &outer->limits[i]);
        add_access_lists(server, own, alone);
    }
    if (server->own_failed)
        add_row(server, (struct limit){.kind = LIMIT_RUNNING, .most = UNKNOWN, .keeps_waits = true},
                ALL_QUEUES, RESOURCE_JOBS);
    if (!server->is_read)
        return;
    for (size_t i = 0; i < outer->limit_count; i++)
        if (!is_of_one_job(&outer->limits[i]))
            add_shared_limit(server, outer, &outer->limits[i], ALL_QUEUES);
    add_access_lists(server, outer, ALL_QUEUES);
    show_absent_limits(server);
}
