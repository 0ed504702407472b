/* OpenPBS, PBS Pro and Torque: asks the server, checks that its answers are whole, and puts them
 * into the model. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"

#define VERSION_LENGTH_LIMIT 40
/* So many jobs may come and go while they are listed: one in this number. */
#define CHURN_DIVISOR 50

/* clang-format off */
enum listing { QUEUES, NODES, SERVER, SCHEDULERS, RESERVATIONS, LISTING_COUNT };
/* clang-format on */

/* The word after a label that starts a line, or NULL. */
static const char *version_after(const char *label, const char *text, struct arena *arena)
{
    for (const char *at = text; (at = strstr(at, label)); at++) {
        if (at != text && at[-1] != '\n')
            continue;
        at += strlen(label);
        return arena_strndup(arena, at,
                             (size_t)min64((int64_t)strcspn(at, " \r\n"), VERSION_LENGTH_LIMIT));
    }
    return NULL;
}

/* OpenPBS began at 20. PBS Pro had PBSPro_13.1, then 14 to 19, then years. */
static void name_pbs_product(struct cluster *cluster)
{
    static const char prefix[] = "PBSPro_";
    if (text_starts_with(cluster->version, prefix))
        cluster->version += strlen(prefix);
    int64_t major = pbs_labelled_count(cluster->version, "");
    cluster->product = major >= 20 && major < 2000 ? "openpbs" : "pbspro";
}

static int read_version(const char *text, struct cluster *cluster, enum pbs_dialect *dialect,
                        struct error *err)
{
    cluster->version = version_after("pbs_version = ", text, &cluster->arena);
    if (cluster->version) {
        *dialect = DIALECT_OPENPBS;
        name_pbs_product(cluster);
        return 0;
    }
    *dialect = DIALECT_TORQUE;
    cluster->product = "torque";
    cluster->version = version_after("Version: ", text, &cluster->arena);
    if (!cluster->version)
        cluster->version = version_after("version: ", text, &cluster->arena);
    if (cluster->version)
        return 0;
    return fail(err, "qstat --version names neither PBS nor Torque: '%.*s'",
                (int)min64((int64_t)strcspn(text, "\n"), 80), text);
}

/* Each dialect refuses the other's options, or gives them another meaning. */
static int identify(struct runner *runner, struct cluster *cluster, enum pbs_dialect *dialect,
                    struct error *err)
{
    struct buffer text = {0};
    struct command command = {
        .argv = WORDS("qstat", "--version"), .on_line = collect_lines, .context = &text};
    int result = runner_run(runner, &command, 1, err);
    buffer_add_text(&text, command.errors); /* where Torque 4.2 and older print it */
    if (result == 0)
        result = read_version(buffer_text(&text), cluster, dialect, err);
    buffer_free(&text);
    return result;
}

static bool shows_reservations(const struct pbs_server *server)
{
    for (size_t i = 0; i < server->queue_count; i++)
        if (server->queues[i].is_reservation)
            return true;
    for (size_t i = 0; i < server->node_count; i++)
        if (server->nodes[i].is_reserved)
            return true;
    return false;
}

/* No command for policy fails the run. One that a recording lacks is not missed. */
static int ask_for_policy(struct pbs_server *server, struct pbs_listing *listings,
                          struct error *err)
{
    const struct query *query = server->query;
    bool is_openpbs = server->dialect == DIALECT_OPENPBS;
    const struct {
        struct command command;
        bool is_needed;
        bool *failed;
        const char *tells;
    } policy[] = {
        {pbs_server_command(server, &listings[SERVER]), true, &server->own_failed,
         "the server's limits"},
        {pbs_schedulers_command(server, &listings[SCHEDULERS]), is_openpbs,
         &server->schedulers_failed, "the schedulers' state and preemption"},
        {pbs_reservations_command(server, &listings[RESERVATIONS]),
         is_openpbs && shows_reservations(server), &server->reservations_failed, "reservations"},
    };
    struct command commands[COUNT_OF(policy)];
    size_t asked[COUNT_OF(policy)], count = 0;
    for (size_t i = 0; i < COUNT_OF(policy); i++)
        if (policy[i].is_needed && runner_can_answer(query->runner, policy[i].command.argv)) {
            asked[count] = i;
            commands[count] = policy[i].command;
            commands[count].leaves_time = true;
            commands[count++].need = COMMAND_OPTIONAL;
        }
    if (runner_run(query->runner, commands, count, err) < 0)
        return -1;

    struct buffer unread = {0};
    const char *problem = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *tells = policy[asked[i]].tells;
        if (commands[i].answered)
            continue;
        *policy[asked[i]].failed = true;
        cluster_note_policy(server->cluster, POLICY_UNREAD, "%s: %.600s", tells,
                            commands[i].problem.message);
        buffer_printf(&unread, "%s%s", problem ? ", and " : "", tells);
        problem = problem ? problem : commands[i].problem.message;
    }
    if (problem)
        warnings_add(query->warnings, "%s are unknown: %.600s", unread.bytes, problem);
    buffer_free(&unread);

    server->is_read = !server->own_failed && listings[SERVER].count > 0;
    if (!server->is_read) {
        free(server->own.limits);
        server->own = (struct pbs_queue){.settings = "", .live_jobs = UNKNOWN};
    }
    return 0;
}

/* An ordinary account is shown only its own jobs, with status 0, unless query_other_jobs is set.
 * And unlike XML, text that stops between two records looks whole. The queues were counted before
 * the list and the server after it, so a job that only came or only went is in just one count. */
static int check_jobs_complete(const struct pbs_server *server, struct error *err)
{
    int64_t total = 0;
    for (size_t i = 0; i < server->queue_count; i++)
        total += max64(server->queues[i].live_jobs, 0);
    if (server->own.live_jobs != UNKNOWN)
        total = min64(total, server->own.live_jobs);
    int64_t missing = total - server->counted_jobs;
    bool may_be_confined = !pbs_is_true(pbs_find(server->own.settings, "", "query_other_jobs")) &&
                           !server->several_owners;
    bool may_be_cut = server->dialect == DIALECT_OPENPBS || server->listed_jobs == 0;
    if (may_be_confined ? missing <= 0 : !may_be_cut || missing <= total / CHURN_DIVISOR)
        return 0;
    if (may_be_confined)
        return fail_hidden(
            err,
            "jobs are hidden: the queues hold %" PRId64 ", but qstat lists %" PRId64
            "; set query_other_jobs = True on the server, or make glueq's account a PBS manager",
            total, server->counted_jobs);
    error_set(err, "jobs are missing: the queues hold %" PRId64 ", but qstat lists %" PRId64, total,
              server->counted_jobs);
    return COLLECT_ASK_AGAIN;
}

static int check_queues_complete(const struct cluster *cluster, struct error *err)
{
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        const struct queue *queue = &cluster->queues[cluster->queue_sets[job->queues].members[0]];
        if (queue->listed || job->state == JOB_FINISHED || job->state == JOB_TRANSITIONING)
            continue;
        error_set(err, "job %s is in the queue '%.80s', which qstat -Qf does not list", job->id,
                  queue->name);
        return COLLECT_ASK_AGAIN; /* the queue may be a moment old */
    }
    return 0;
}

static int ask(struct pbs_server *server, struct pbs_listing *listings,
               struct pbs_job_reader *reader, struct error *err)
{
    struct command queues = pbs_queues_command(server, &listings[QUEUES]);
    struct command nodes = pbs_nodes_command(server, &listings[NODES]);
    if (runner_run(server->query->runner, &queues, 1, err) < 0)
        return -1;
    if (server->queue_count == 0)
        return fail(err, "qstat -Qf lists no queues");
    if (pbs_list_jobs(reader, &nodes, err) < 0 || pbs_judge_nodes(server, &nodes, err) < 0 ||
        ask_for_policy(server, listings, err) < 0)
        return -1;
    int result = check_jobs_complete(server, err);
    if (result == 0)
        result = check_queues_complete(server->cluster, err);
    return result == 0 ? pbs_add_unlisted_tasks(reader, err) : result;
}

static void describe(struct pbs_server *server)
{
    struct cluster *cluster = server->cluster;
    pbs_finish_queues(server);
    pbs_shape_requests(server);
    pbs_add_limits(server);
    pbs_add_nodes(server);
    pbs_add_reservations(server);
    pbs_add_scheduling(server);
    pbs_sum_cpus(server);
    pbs_order_jobs(server);

    cluster->knows |= KNOWS_JOB_GPUS | (server->is_read ? KNOWS_BLOCKED_JOBS : 0);
    bool is_openpbs = server->dialect == DIALECT_OPENPBS;
    if (is_openpbs) {
        cluster->knows |= KNOWS_PLANS;
        cluster->default_account = "_pbs_project_default";
    }
    if (server->is_read)
        cluster_note_policy(cluster, POLICY_READ, "access lists, limits and defaults; but %s",
                            is_openpbs ? "no hook, and of sched_priv only what comments reveal"
                                       : "no submit filter, and nothing of Maui or Moab");
}

static void free_server(struct pbs_server *server)
{
    for (size_t i = 0; i < server->queue_count; i++)
        free(server->queues[i].limits);
    free(server->own.limits);
    free(server->queues);
    free(server->nodes);
    free(server->hosts);
    free(server->jobs);
    free(server->requests);
    free(server->schedulers);
    free(server->reservations);
    intern_free(&server->limited);
    intern_free(&server->node_names);
    intern_free(&server->host_names);
    intern_free(&server->on_nodes);
    intern_free(&server->amounts_on_nodes);
    intern_free(&server->assigned_on_nodes);
    intern_free(&server->request_keys);
    buffer_free(&server->scratch);
    arena_free(&server->arena);
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    struct pbs_server server = {.query = query, .cluster = cluster};
    if (identify(query->runner, cluster, &server.dialect, err) < 0)
        return -1;
    struct pbs_listing listings[LISTING_COUNT] = {0};
    struct pbs_job_reader *reader = pbs_job_reader_new(&server);
    int result = ask(&server, listings, reader, err);
    pbs_job_reader_free(reader);
    for (size_t i = 0; i < LISTING_COUNT; i++)
        pbs_listing_free(&listings[i]);
    if (result == 0)
        describe(&server);
    free_server(&server);
    return result;
}

const struct backend backend_pbs = {
    .name = "pbs",
    .programs = WORDS("qstat", "pbsnodes"),
    .scrubbed = WORDS("PBS_QSTAT_*", "PBSDEBUG"),
    .collect = collect,
    .read_past_jobs = pbs_read_past_jobs,
};
