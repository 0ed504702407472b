/* OpenPBS, PBS Pro and Torque. */
#include <inttypes.h>

#include "backends/pbs/jobs.h"
#include "backends/pbs/placement.h"
#include "base/number.h"
#include "base/text.h"

#define VERSION_LENGTH_LIMIT 40
/* One in so many jobs may end between two commands that run side by side. */
#define CHURN_DIVISOR 50

struct parts {
    struct pbs_jobs jobs;
    struct pbs_queues queues;
    struct pbs_nodes nodes;
};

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

/* A recording may have been made with other wants. */
static bool asks_for_history(const struct query *query, enum pbs_dialect dialect)
{
    bool wanted = query->wants & WANT_FINISHED;
    if (runner_can_answer(query->runner, pbs_jobs_argv(dialect, wanted)))
        return wanted;
    return !wanted && runner_can_answer(query->runner, pbs_jobs_argv(dialect, true));
}

/* OpenPBS refuses -x unless it keeps finished jobs, but exits 0 all the same. */
static int judge_jobs(struct pbs_jobs *jobs, const struct command *command, struct error *err)
{
    if (jobs->listing.count > 0 || !strstr(command->errors, "job history"))
        return command->answered ? 0 : command_failure(command, err);
    warnings_add(jobs->query->warnings,
                 "finished jobs are unknown, since the server's job_history_enable is off");
    struct command again = pbs_jobs_command(jobs, false);
    return runner_run(jobs->query->runner, &again, 1, err);
}

/* An ordinary account is shown only its own jobs, with status 0, unless query_other_jobs is set.
 * And unlike XML, text that stops between two records looks whole. */
static int check_jobs_complete(const struct parts *parts, struct error *err)
{
    const struct pbs_jobs *jobs = &parts->jobs;
    int64_t total = parts->queues.total_jobs;
    int64_t missing = total - jobs->counted;
    bool may_be_confined = !parts->queues.shows_other_jobs && !jobs->several_owners;
    bool may_be_cut = jobs->dialect == DIALECT_OPENPBS || jobs->listing.count == 0;
    if (may_be_confined ? missing <= 0 : !may_be_cut || missing <= total / CHURN_DIVISOR)
        return 0;
    error_set(err, "jobs are %s: the queues hold %" PRId64 ", but qstat lists %" PRId64 "%s",
              may_be_confined ? "hidden" : "missing", total, jobs->counted,
              may_be_confined ? "; set query_other_jobs = True on the server, or make glueq's "
                                "account a PBS manager"
                              : "");
    return COLLECT_JOBS_HIDDEN;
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
        return COLLECT_JOBS_HIDDEN; /* the queue may be a moment old */
    }
    return 0;
}

static int ask(const struct query *query, struct parts *parts, struct error *err)
{
    struct pbs_jobs *jobs = &parts->jobs;
    enum {
        QUEUES,
        JOBS,
        NODES,
        SERVER
    };
    struct command commands[] = {
        [QUEUES] = pbs_queues_command(&parts->queues),
        [JOBS] = pbs_jobs_command(jobs, asks_for_history(query, jobs->dialect)),
        [NODES] = pbs_nodes_command(&parts->nodes),
        [SERVER] = pbs_server_command(&parts->queues),
    };
    if (commands[JOBS].argv != pbs_jobs_argv(jobs->dialect, false))
        commands[JOBS].need = COMMAND_JUDGED;
    if (runner_run(query->runner, commands, COUNT_OF(commands), err) < 0 ||
        judge_jobs(jobs, &commands[JOBS], err) < 0 ||
        pbs_judge_nodes(&parts->nodes, &commands[NODES], err) < 0 ||
        pbs_finish_queues(&parts->queues, commands[SERVER].answered, err) < 0)
        return -1;

    int result = check_jobs_complete(parts, err);
    if (result == 0)
        result = check_queues_complete(jobs->cluster, err);
    if (result == 0)
        result = pbs_add_unlisted_tasks(jobs, parts->queues.idle_task_limit, err);
    if (result == 0)
        pbs_place_nodes(query, &parts->queues, &parts->nodes,
                        jobs->dialect == DIALECT_TORQUE && jobs->listing.count > 0 &&
                            !jobs->shown_in_full);
    return result;
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    enum pbs_dialect dialect = DIALECT_OPENPBS;
    if (identify(query->runner, cluster, &dialect, err) < 0)
        return -1;
    struct parts parts = {
        .jobs = {.query = query, .cluster = cluster, .dialect = dialect},
        .queues = {.cluster = cluster, .dialect = dialect},
        .nodes = {.warnings = query->warnings, .dialect = dialect},
    };
    int result = ask(query, &parts, err);
    pbs_jobs_free(&parts.jobs);
    pbs_queues_free(&parts.queues);
    pbs_nodes_free(&parts.nodes);
    return result;
}

const struct backend backend_pbs = {
    .name = "pbs",
    .programs = WORDS("qstat", "pbsnodes"),
    .scrubbed = WORDS("PBS_QSTAT_*", "PBSDEBUG"),
    .collect = collect,
};
