/* The schedulers: whether they run, whom they preempt, and what their comments on waiting jobs
 * reveal of the settings that an ordinary account cannot read. */
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"

#define DEFAULT_EXPRESS_PRIORITY 150
#define NOT_EXPRESS INT64_MIN

/* clang-format off */
enum field { HOST, SETTINGS };
static const char *const fields[] = {[HOST] = "sched_host", [SETTINGS] = "", NULL};
/* clang-format on */

static int read_scheduler(void *context, struct pbs_record *record, struct error *err)
{
    (void)err;
    struct pbs_server *server = context;
    struct buffer *settings = &server->scratch;
    buffer_truncate(settings, 0);
    if (text_equal(record->name.bytes, "default")) /* which older servers show without one */
        pbs_add_setting(settings, "partition", "pbs-default");
    pbs_record_copy(record, SETTINGS, settings);
    *APPEND(server->schedulers, server->scheduler_count) =
        arena_strndup(&server->arena, buffer_text(settings), settings->length);
    return 0;
}

struct command pbs_schedulers_command(struct pbs_server *server, struct pbs_listing *listing)
{
    static const char *const argv[] = {"qmgr", "-c", "list sched", NULL};
    *listing =
        (struct pbs_listing){.record.fields = fields, .handle = read_scheduler, .context = server};
    return pbs_text_command(listing, argv, "Sched ");
}

/* The settings of the queue's scheduler, or NULL. */
static const char *scheduler_of(const struct pbs_server *server, const struct pbs_queue *queue)
{
    for (size_t i = 0; i < server->scheduler_count && !server->schedulers_failed; i++) {
        const char *served = pbs_find(server->schedulers[i], "", "partition");
        if (served && pbs_list_has(served, *queue->partition ? queue->partition : "pbs-default"))
            return server->schedulers[i];
    }
    return NULL;
}

/* The server's own switch is that of the default scheduler. */
static bool is_scheduled(const struct pbs_server *server, const struct pbs_queue *queue)
{
    const char *scheduler = scheduler_of(server, queue);
    if (!*queue->partition && pbs_is_false(pbs_find(server->own.settings, "", "scheduling")))
        return false;
    if (!scheduler)
        return !*queue->partition || server->scheduler_count == 0 || server->schedulers_failed;
    const char *state = pbs_find(scheduler, "", "state");
    return !pbs_is_false(pbs_find(scheduler, "", "scheduling")) &&
           !(state && text_equal(state, "down"));
}

/* It is the server that routes, so a routing queue works while any scheduler does. */
static void stop_unscheduled_queues(struct pbs_server *server)
{
    bool any_works = false;
    for (size_t i = 0; i < server->queue_count; i++)
        any_works |= !server->cluster->queues[i].routes && is_scheduled(server, &server->queues[i]);
    for (size_t i = 0; i < server->queue_count; i++) {
        struct queue *queue = &server->cluster->queues[i];
        if (!is_scheduled(server, &server->queues[i]) && !(queue->routes && any_works))
            queue->status = queue_status_of(status_accepts(queue->status), false);
    }
}

/* What the comments on a queue's waiting jobs say. Times are UNLIMITED where none says so. */
struct comments {
    int64_t closed_from;       /* for jobs that would run at that time */
    const char *closed_by;     /* the comment */
    int64_t dedicated_from;    /* the same of dedicated time, which closes other queues too */
    int64_t dedicated_since;   /* when the last job that it holds back became eligible */
    int64_t kept_from;         /* its nodes, for a reservation or top job */
    bool lacks_hidden;         /* a small job lacks a resource or priority that is not shown */
    bool small_job_lacks_room; /* so none is preempted for it */
    bool breaks_order;
    int64_t tried; /* waiting jobs that the scheduler has come to */
    int64_t last_start;
};

/* Whether the job asks for no more than the default job, but maybe for more time. */
static bool is_small(const struct cluster *cluster, const struct job *job,
                     const struct queue *queue)
{
    const struct shape *shape = &cluster->shapes[job->shape], *usual = &queue->default_job;
    if (shape->constrained || shape->whole_nodes > usual->whole_nodes ||
        shape->apart > usual->apart || shape->pieces > usual->pieces ||
        job->cores > usual->need.of[RESOURCE_CORES])
        return false;
    for (enum resource resource = 0; resource < cluster->resource_count; resource++)
        if (shape->need.of[resource] > usual->need.of[resource])
            return false;
    return true;
}

/* As one that a script reports to the scheduler: server_dyn_res. */
static bool names_hidden_resource(const struct pbs_server *server, const char *comment)
{
    static const char start[] = "Insufficient amount of server resource: ";
    return text_starts_with(comment, start) &&
           !pbs_find(server->own.settings, "resources_available.", comment + strlen(start));
}

static void close_from(struct comments *said, int64_t from, const char *comment)
{
    if (from < said->closed_from) {
        said->closed_from = from;
        said->closed_by = comment;
    }
}

/* If a job would run into something, that starts before the job's end, and stops longer jobs too.
 */
static void read_comment(const struct pbs_server *server, const struct job *job,
                         const struct queue *queue, struct comments *said)
{
    const struct cluster *cluster = server->cluster;
    const char *comment = cluster->reasons.items[job->reason].text;
    int64_t now = cluster->now;
    int64_t last_second =
        now + (is_finite(job->walltime_s) ? min64(max64(job->walltime_s - 1, 0), TIME_LIMIT)
                                          : TIME_LIMIT);
    bool breaks_order = text_equal(comment, "Job would break strict sorted order");
    said->breaks_order |= breaks_order;
    said->tried += !breaks_order;
    if (text_equal(comment, "Dedicated time conflict")) {
        close_from(said, now, comment);
        said->dedicated_from = now;
        said->dedicated_since = max64(said->dedicated_since, job->eligible_time);
    } else if (text_equal(comment, "Job would cross dedicated time boundary")) {
        close_from(said, last_second, comment);
        said->dedicated_from = min64(said->dedicated_from, last_second);
    } else if (text_starts_with(comment, "Job will run in ")) { /* primetime, or nonprimetime */
        close_from(said, now, comment);
    } else if (text_starts_with(comment, "Job will cross into ")) {
        close_from(said, last_second, comment);
    } else if (breaks_order || !is_small(cluster, job, queue)) {
        return;
    } else if (text_starts_with(comment, "Job would conflict with reservation") ||
               text_starts_with(comment, "Job would interfere with a ")) {
        said->kept_from = min64(said->kept_from, last_second);
    } else if (job->blocked_by == BLOCKED_BY_REQUEST && !strstr(comment, "limit")) {
        close_from(said, now, "Can Never Run");
    } else if (names_hidden_resource(server, comment) || strstr(comment, "formula threshold")) {
        said->lacks_hidden = true;
    } else {
        said->small_job_lacks_room |=
            job->blocked_by == BLOCKED_BY_NOTHING && !strstr(comment, "limit");
    }
}

/* For each queue, and for the caller to free. */
static struct comments *read_comments(const struct pbs_server *server)
{
    const struct cluster *cluster = server->cluster;
    struct comments *said = xcalloc(server->queue_count, sizeof *said);
    for (size_t i = 0; i < server->queue_count; i++)
        said[i].closed_from = said[i].dedicated_from = said[i].kept_from = UNLIMITED;
    for (const struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count);
         job++) {
        const struct pbs_queue *own = pbs_queue_of(server, job);
        if (own && job_holds_cpus(job))
            said[own->index].last_start = max64(said[own->index].last_start, job->start_time);
        else if (own && job->state == JOB_QUEUED && job->reason &&
                 status_starts(cluster->queues[own->index].status))
            read_comment(server, job, &cluster->queues[own->index], &said[own->index]);
    }
    return said;
}

static bool is_for_dedicated_time(const struct queue *queue)
{
    return text_starts_with(queue->name, "ded");
}

/* Dedicated time stops all queues of a scheduler but those for it, which it alone opens. A site may
 * name those otherwise, and then the rest go on starting jobs while one waits. */
static void spread_dedicated_time(const struct pbs_server *server, struct comments *said,
                                  size_t index)
{
    const struct queue *queues = server->cluster->queues;
    const struct comments *first = &said[index];
    for (size_t i = 0; i < server->queue_count && first->dedicated_since > 0; i++)
        if (said[i].dedicated_from == UNLIMITED && said[i].last_start > first->dedicated_since &&
            !is_for_dedicated_time(&queues[i]) && !is_for_dedicated_time(&queues[index]))
            return;
    for (size_t i = 0; i < server->queue_count; i++)
        if (!queues[i].routes && !server->queues[i].is_reservation &&
            text_equal(server->queues[i].partition, server->queues[index].partition) &&
            is_for_dedicated_time(&queues[i]) == is_for_dedicated_time(&queues[index]))
            close_from(&said[i], first->dedicated_from, "dedicated time");
}

static void add_to_all_nodes(struct pbs_server *server, struct node_rule rule)
{
    for (uint32_t i = 0; i < server->node_count; i++)
        cluster_add_node_rule(server->cluster, i, rule);
}

static void keep_all_nodes(struct pbs_server *server, uint32_t queues, int64_t from)
{
    add_to_all_nodes(server, (struct node_rule){.kind = NODE_PLANS,
                                                .resource = RESOURCE_CORES,
                                                .amount = UNLIMITED,
                                                .queues = queues,
                                                .from = from,
                                                .until = UNKNOWN});
}

static bool has_no_backfill(const char *settings)
{
    return pbs_amount_asked(pbs_find(settings, "", "backfill_depth")) == 0;
}

/* Under strict_ordering without backfill, nothing starts behind the first job that waits: in its
 * queue, if that has the backfill_depth of 0, and else in all. Only a second job tells. */
static void add_strict_order(struct pbs_server *server, const struct comments *said, size_t index)
{
    const struct pbs_queue *queue = &server->queues[index];
    bool alone = has_no_backfill(queue->settings), is_strict = false;
    uint32_t behind = alone ? pbs_queue_alone(server, queue) : pbs_queues_behind(server, queue);
    int64_t tried = 0;
    for (uint32_t i = 0; i < server->queue_count; i++) {
        const struct pbs_queue *other = &server->queues[i];
        if (i != index && (alone || !text_equal(other->partition, queue->partition)))
            continue;
        is_strict |= said[i].breaks_order && (alone || !has_no_backfill(other->settings));
        tried += said[i].tried;
    }
    if (is_strict) {
        keep_all_nodes(server, behind, server->cluster->now);
    } else if (tried == 1 && (alone || has_no_backfill(server->own.settings))) {
        pbs_add_unknown_limit(server, behind, "backfill_depth");
        cluster_note_policy(server->cluster, POLICY_UNREAD,
                            "whether a waiting job stops those behind it: backfill_depth is 0");
    }
}

static void add_comments(struct pbs_server *server, struct comments *said)
{
    for (size_t i = 0; i < server->queue_count; i++)
        if (said[i].dedicated_from != UNLIMITED)
            spread_dedicated_time(server, said, i);
    for (size_t i = 0; i < server->queue_count; i++) {
        uint32_t alone = pbs_queue_alone(server, &server->queues[i]);
        if (said[i].closed_from != UNLIMITED)
            cluster_add_limit(server->cluster, &(struct limit){.kind = LIMIT_CLOSED,
                                                               .queues = alone,
                                                               .from = said[i].closed_from,
                                                               .until = UNKNOWN,
                                                               .source = said[i].closed_by});
        if (said[i].kept_from != UNLIMITED)
            keep_all_nodes(server, alone, said[i].kept_from);
        if (said[i].lacks_hidden)
            add_to_all_nodes(server, (struct node_rule){.kind = NODE_LEAVES,
                                                        .resource = RESOURCE_JOBS,
                                                        .amount = 0,
                                                        .queues = alone});
        if ((said[i].tried > 0 || said[i].breaks_order) && !server->queues[i].is_reservation)
            add_strict_order(server, said, i);
    }
}

/* The priority of an express queue, or NOT_EXPRESS. Its jobs preempt those of any lower level. */
static int64_t express_level(const struct pbs_server *server, const struct pbs_queue *queue)
{
    const char *scheduler = scheduler_of(server, queue);
    int64_t least = server->schedulers_failed ? DEFAULT_EXPRESS_PRIORITY : UNLIMITED;
    if (scheduler) {
        const char *priority = pbs_find(scheduler, "", "preempt_queue_prio");
        const char *levels = pbs_find(scheduler, "", "preempt_prio");
        const char *express = levels ? strstr(levels, "express_queue") : NULL;
        const char *normal = levels ? strstr(levels, "normal_jobs") : NULL;
        if (!priority || !express || (normal && normal < express) ||
            !parse_integer(priority, &least))
            return NOT_EXPRESS;
    }
    return queue->priority >= least && least != UNLIMITED ? queue->priority : NOT_EXPRESS;
}

/* What preempting the job gives back of its share, by the first of the scheduler's methods that
 * works on it: suspend, requeue or delete. Whether it can be checkpointed is not shown. */
static void add_released(const struct pbs_server *server, const struct pbs_job *job,
                         const char *methods, const struct pbs_share *share, struct resources *sum)
{
    const char *method = strpbrk(methods, job->rerunable ? "SRD" : "SD");
    const char *only = pbs_find(server->own.settings, "", "restrict_res_to_release_on_suspend");
    const char *const names[RESOURCE_NAMED] = {"", "ncpus", "mem", "ngpus", "", ""};
    for (enum resource resource = 0; method && resource < server->cluster->resource_count;
         resource++) {
        const char *name =
            resource < RESOURCE_NAMED ? names[resource] : server->cluster->resources[resource].name;
        if (*method != 'S' || !only || !*name || pbs_list_has(only, name))
            sum->of[resource] = capped_sum(sum->of[resource], share->amounts.of[resource]);
    }
}

static void add_preemption(struct pbs_server *server, const struct pbs_queue *queue,
                           const int64_t *levels)
{
    struct cluster *cluster = server->cluster;
    const char *scheduler = scheduler_of(server, queue);
    const char *methods = scheduler ? pbs_find(scheduler, "", "preempt_order") : NULL;
    struct pbs_share *sums = xcalloc(server->node_count, sizeof *sums);
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct pbs_queue *other = pbs_queue_of(server, &cluster->jobs[i]);
        if (cluster->jobs[i].state != JOB_RUNNING || !other || other->is_reservation ||
            levels[other->index] >= levels[queue->index])
            continue;
        size_t count;
        struct pbs_share *shares = pbs_shares_of(server, server->jobs[i].vnodes, &count);
        for (size_t at = 0; at < count; at++)
            add_released(server, &server->jobs[i], methods ? methods : "SCR", &shares[at],
                         &sums[shares[at].node].amounts);
        free(shares);
    }

    bool is_unknown = !scheduler || pbs_find(queue->defaults, "", "preempt_targets");
    struct node_rule rule = {.kind = NODE_ADDS,
                             .resource = RESOURCE_CORES,
                             .amount = UNKNOWN,
                             .queues = pbs_queue_alone(server, queue)};
    for (uint32_t i = 0; i < server->node_count; i++) {
        const struct node *node = &cluster->nodes[i];
        int64_t *amounts = sums[i].amounts.of;
        if (amounts[RESOURCE_CORES] == 0)
            continue;
        /* A job that has a node to itself gives back more than it was assigned. */
        if (amounts[RESOURCE_CORES] >= server->nodes[i].used_cpus)
            amounts[RESOURCE_CORES] = server->nodes[i].cpus - node->free.of[RESOURCE_CORES];
        sums[i].node = i;
        pbs_add_share_rules(server, &sums[i], rule);
        if (is_unknown)
            cluster_add_node_rule(cluster, i, rule);
    }
    free(sums);
}

static void add_express_queues(struct pbs_server *server, const struct comments *said)
{
    int64_t *levels = xcalloc(server->queue_count, sizeof *levels);
    for (size_t i = 0; i < server->queue_count; i++)
        levels[i] = express_level(server, &server->queues[i]);
    for (size_t i = 0; i < server->queue_count; i++) {
        const struct queue *queue = &server->cluster->queues[i];
        if (levels[i] == NOT_EXPRESS || queue->routes || said[i].small_job_lacks_room)
            continue;
        add_preemption(server, &server->queues[i], levels);
        cluster_note_policy(server->cluster, POLICY_READ, "preemption by the express queue %.80s",
                            queue->name);
    }
    free(levels);
}

static void note_unjudged(struct pbs_server *server, const char *scheduler)
{
    const char *levels = pbs_find(scheduler, "", "preempt_prio");
    if (levels && (strstr(levels, "softlimits") || strstr(levels, "fairshare")))
        cluster_note_policy(server->cluster, POLICY_UNJUDGED,
                            "preemption by soft limits or fair share: preempt_prio");
    if (pbs_find(scheduler, "", "job_sort_formula_threshold"))
        cluster_note_policy(server->cluster, POLICY_UNJUDGED, "job_sort_formula_threshold");
}

void pbs_add_scheduling(struct pbs_server *server)
{
    stop_unscheduled_queues(server);
    if (server->dialect == DIALECT_TORQUE)
        return;
    struct comments *said = read_comments(server);
    add_comments(server, said);
    add_express_queues(server, said);
    free(said);
    for (size_t i = 0; i < server->scheduler_count; i++)
        note_unjudged(server, server->schedulers[i]);
    for (size_t i = 0; i < server->queue_count; i++)
        if (text_matches(server->cluster->queues[i].name, WORDS("ded*", "p_*", "np_*")))
            cluster_note_policy(server->cluster, POLICY_UNJUDGED,
                                "the hours of %.80s, which is named as a queue for dedicated or "
                                "prime time, until a job waits there",
                                server->cluster->queues[i].name);
}
