/* The nodes that OpenPBS keeps for reservations and for top jobs, as rules of the model. */
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"

/* The server keeps the estimate of a job that is a top job no more. The scheduler renews the others
 * in each cycle, so by default after this time at the latest. */
#define ESTIMATE_LIFE_S 600

/* clang-format off */
enum field { STATE, START, END, QUEUE, PLACE, NODES };
static const char *const fields[] = {
    [STATE] = "reserve_state", [START] = "reserve_start", [END] = "reserve_end", [QUEUE] = "queue",
    [PLACE] = "Resource_List.place", [NODES] = "resv_nodes", NULL,
};
/* clang-format on */

/* Of a standing reservation, its next or present time. */
struct pbs_reservation {
    uint32_t queue;
    const char *vnodes, *place;
    int64_t from, until;
};

/* The owner's environment is printed raw, and may look like another record. A real one has a queue
 * of its own. */
static int read_reservation(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_server *server = context;
    const char *state = pbs_value(record, STATE), *name = pbs_value(record, QUEUE);
    const char *vnodes = pbs_value(record, NODES), *place = pbs_value(record, PLACE);
    uint32_t queue = name ? cluster_find_queue(server->cluster, name) : NOT_FOUND;
    if (!state || !vnodes || queue >= server->queue_count ||
        text_matches(state, WORDS("*UNCONFIRMED", "*FINISHED", "*DELET*")))
        return 0;
    for (size_t i = 0; i < server->reservation_count; i++)
        if (server->reservations[i].queue == queue)
            return 0;

    struct pbs_reservation reservation = {
        queue,
        arena_strdup(&server->arena, vnodes),
        arena_strdup(&server->arena, place ? place : ""),
        pbs_time(pbs_value(record, START), server->query->runner),
        pbs_time(pbs_value(record, END), server->query->runner),
    };
    if (reservation.from == UNKNOWN || reservation.until == UNKNOWN)
        return fail(err, "the times of '%.80s' cannot be read", record->name.bytes);
    if (text_ends_with(state, "RUNNING")) { /* whatever the two clocks say */
        reservation.from = min64(reservation.from, server->cluster->now);
        reservation.until = max64(reservation.until, server->cluster->now + 1);
    }
    *APPEND(server->reservations, server->reservation_count) = reservation;
    return 0;
}

struct command pbs_reservations_command(struct pbs_server *server, struct pbs_listing *listing)
{
    static const char *const argv[] = {"pbs_rstat", "-f", NULL};
    *listing = (struct pbs_listing){
        .record.fields = fields, .handle = read_reservation, .context = server, .unindented = true};
    return pbs_text_command(listing, argv, "Resv ID: ");
}

static bool takes_node(const struct pbs_node *node, const char *place)
{
    return node->exclusive || strstr(place, "excl");
}

/* Notes in `last_start` the latest time from which a part of each node is kept. */
static void keep_share(struct pbs_server *server, const struct pbs_share *share, const char *place,
                       struct node_rule rule, int64_t *last_start)
{
    const struct pbs_node *node = &server->nodes[share->node];
    bool takes_host = strstr(place, "exclhost") || node->exclusive_host;
    if (!takes_node(node, place)) {
        pbs_add_share_rules(server, share, rule);
        last_start[share->node] = max64(last_start[share->node], rule.from);
        return;
    }
    rule.resource = RESOURCE_CORES;
    rule.amount = UNLIMITED;
    for (uint32_t i = takes_host ? node->host : share->node; i != NOT_FOUND;
         i = takes_host ? server->nodes[i].next : NOT_FOUND)
        cluster_add_node_rule(server->cluster, i, rule);
}

/* A node shows a running reservation as assigned, but in the model it is a rule alone. A job in it
 * may have the node to itself, and then the other CPUs stay taken. */
static void unbook(struct pbs_server *server, const struct pbs_share *share, bool is_exclusive)
{
    struct pbs_node *own = &server->nodes[share->node];
    struct node *node = &server->cluster->nodes[share->node];
    for (enum resource resource = RESOURCE_MEMORY; resource < RESOURCE_COUNT; resource++)
        if (node->free.of[resource] != UNKNOWN)
            node->free.of[resource] = min64(node->free.of[resource] + share->amounts.of[resource],
                                            node->size.of[resource]);
    own->used_cpus = max64(own->used_cpus - share->amounts.of[RESOURCE_CORES], 0);
    int64_t idle = max64(own->cpus - own->used_cpus, 0), *left = &node->free.of[RESOURCE_CORES];
    *left = is_exclusive ? idle : min64(*left + share->amounts.of[RESOURCE_CORES], idle);
}

static void keep(struct pbs_server *server, const char *vnodes, const char *place,
                 struct node_rule rule, int64_t *last_start)
{
    size_t count;
    struct pbs_share *shares = pbs_shares_of(server, vnodes, &count);
    for (size_t i = 0; i < count; i++) {
        shares[i].amounts.of[RESOURCE_JOBS] = 0;
        if (rule.kind == NODE_RESERVES && rule.from <= server->cluster->now)
            unbook(server, &shares[i], takes_node(&server->nodes[shares[i].node], place));
        keep_share(server, &shares[i], place, rule, last_start);
    }
    free(shares);
}

/* The scheduler comes to a queue of higher priority first, so a top job keeps nothing from it. */
static void keep_for_top_job(struct pbs_server *server, size_t index, int64_t *last_start)
{
    const struct job *job = &server->cluster->jobs[index];
    const struct pbs_job *own = &server->jobs[index];
    const struct pbs_queue *queue = pbs_queue_of(server, job);
    int64_t now = server->cluster->now;
    if (job->start_time < now - ESTIMATE_LIFE_S || job->start_time == UNKNOWN ||
        job->blocked_by == BLOCKED_BY_REQUEST || !queue || queue->is_reservation ||
        !status_starts(server->cluster->queues[queue->index].status))
        return;
    const char *place = pbs_find(server->requests[own->request].settings, "", "place");
    struct node_rule rule = {
        .kind = NODE_PLANS,
        .queues = pbs_queues_behind(server, queue),
        .from = max64(job->start_time, now),
        .until = UNKNOWN,
    };
    if (is_finite(job->walltime_s))
        rule.until = rule.from + min64(job->walltime_s, TIME_LIMIT);
    keep(server, own->vnodes, place ? place : "", rule, last_start);
}

/* What is kept on a node comes first out of the jobs that end there in time. */
static void add_job_ends(struct pbs_server *server, const int64_t *last_start)
{
    const struct cluster *cluster = server->cluster;
    int64_t latest = 0;
    for (size_t i = 0; i < server->node_count; i++)
        latest = max64(latest, last_start[i]);
    for (size_t i = 0; i < cluster->job_count && latest > cluster->now; i++) {
        const struct job *job = &cluster->jobs[i];
        const struct pbs_queue *queue = pbs_queue_of(server, job);
        if (!job_holds_cpus(job) || job->start_time == UNKNOWN || !is_finite(job->walltime_s) ||
            job->walltime_s > latest - job->start_time || !queue || queue->is_reservation)
            continue;
        const struct node_rule rule = {
            .kind = NODE_REGAINS, .queues = ALL_QUEUES, .from = job->start_time + job->walltime_s};
        size_t count;
        struct pbs_share *shares = pbs_shares_of(server, server->jobs[i].vnodes, &count);
        for (size_t share = 0; share < count; share++)
            if (rule.from <= last_start[shares[share].node])
                pbs_add_share_rules(server, &shares[share], rule);
        free(shares);
    }
}

void pbs_add_reservations(struct pbs_server *server)
{
    struct cluster *cluster = server->cluster;
    if (server->dialect == DIALECT_TORQUE)
        return;
    int64_t *last_start = xcalloc(server->node_count, sizeof *last_start);
    for (size_t i = 0; i < server->reservation_count && !server->reservations_failed; i++) {
        const struct pbs_reservation *reservation = &server->reservations[i];
        if (reservation->until > cluster->now)
            keep(server, reservation->vnodes, reservation->place,
                 (struct node_rule){.kind = NODE_RESERVES,
                                    .queues = ALL_QUEUES,
                                    .from = reservation->from,
                                    .until = reservation->until},
                 last_start);
        cluster_note_policy(cluster, POLICY_READ, "reservations");
    }
    for (uint32_t i = 0; i < server->node_count && server->reservations_failed; i++)
        if (server->nodes[i].is_reserved)
            cluster_add_node_rule(cluster, i,
                                  (struct node_rule){.kind = NODE_LEAVES,
                                                     .resource = RESOURCE_CORES,
                                                     .amount = UNKNOWN,
                                                     .queues = ALL_QUEUES});
    for (size_t i = 0; i < cluster->job_count; i++)
        if (cluster->jobs[i].state == JOB_QUEUED && server->jobs[i].vnodes)
            keep_for_top_job(server, i, last_start);
    add_job_ends(server, last_start);
    free(last_start);
}
