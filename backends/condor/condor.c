/* Runs HTCondor's commands, and has their answers described in the order in which they build on
 * each other. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/condor/match.h"
#include "base/text.h"

#define VERSION_LENGTH_LIMIT 40

/* The commands of a run. One that is not run has no argv. */
struct answers {
    struct command max_submitted, schedd_knobs, ce_knobs, limit_knobs, daemons, priorities;
};

/* "$CondorVersion: 25.7.2 2026-03-16 $" */
static int read_version(void *context, char *line, struct error *err)
{
    (void)err;
    struct cluster *cluster = context;
    const char *label = text_next_word(&line, " "), *version = text_next_word(&line, " ");
    if (label && version && text_equal(label, "$CondorVersion:"))
        cluster->version =
            arena_strndup(&cluster->arena, version, strnlen(version, VERSION_LENGTH_LIMIT));
    return 0;
}

static int ask(struct condor_pool *pool, struct answers *answers, struct error *err)
{
    struct command commands[CONDOR_JOB_COMMANDS + 8];
    struct command *kept[COUNT_OF(commands)] = {0};
    size_t count = condor_job_commands(pool, commands), lists = count;
    kept[count] = &answers->max_submitted;
    commands[count++] = condor_max_submitted_command(pool);
    commands[count++] = condor_slots_command(pool);
    commands[count++] = condor_schedds_command(pool);
    commands[count++] = (struct command){.argv = WORDS("condor_version"),
                                         .need = COMMAND_OPTIONAL,
                                         .on_line = read_version,
                                         .context = pool->cluster};
    if (pool->has_policy) {
        kept[count] = &answers->schedd_knobs;
        commands[count++] = condor_schedd_knobs_command(pool);
        kept[count] = &answers->daemons;
        commands[count++] = condor_daemons_command(pool);
        kept[count] = &answers->priorities;
        commands[count++] = condor_priorities_command(pool);
    }
    if (pool->has_policy && pool->settings->ce.host) {
        kept[count] = &answers->ce_knobs;
        commands[count++] = condor_ce_knobs_command(pool);
    }
    if (runner_run(pool->query->runner, commands, count, err) < 0 ||
        condor_check_fetched(commands, lists, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (kept[i])
            *kept[i] = commands[i];

    /* A host that watches all schedds need not have one. */
    if (answers->max_submitted.answered)
        return 0;
    if (!pool->settings->all_schedds)
        return command_failure(&answers->max_submitted, err);
    warnings_add(pool->query->warnings, "taking it that jobs are accepted: %s",
                 answers->max_submitted.problem.message);
    answers->schedd_knobs.argv = NULL;
    return 0;
}

static bool failed(const struct command *command)
{
    return command->argv && !command->answered;
}

/* `binds` says that what it would have told may keep a new job from starting. */
static void report_failure(const struct condor_pool *pool, const struct command *command,
                           const char *subject, bool binds)
{
    if (!failed(command))
        return;
    warnings_add(pool->query->warnings, "cannot read %s: %s", subject, command->problem.message);
    cluster_note_policy(pool->cluster, POLICY_UNREAD, "%s: %s", subject, command->problem.message);
    if (binds)
        cluster_add_limit(
            pool->cluster,
            &(struct limit){.most = UNKNOWN, .queues = ALL_QUEUES, .source = subject});
}

static void drop_if_failed(struct condor_knobs *knobs, const struct command *command)
{
    if (!command->answered) {
        condor_knobs_free(knobs);
        *knobs = (struct condor_knobs){0};
    }
}

static int ask_for_limits(struct condor_pool *pool, struct answers *answers, struct error *err)
{
    if (pool->limit_names.count == 0 && !condor_site_sets(pool, "ConcurrencyLimits"))
        return 0;
    answers->limit_knobs = condor_limit_knobs_command(pool);
    if (runner_run(pool->query->runner, &answers->limit_knobs, 1, err) < 0)
        return -1;
    drop_if_failed(&pool->limit_knobs, &answers->limit_knobs);
    return 0;
}

static void describe(struct condor_pool *pool, const struct answers *answers, bool negotiates)
{
    struct cluster *cluster = pool->cluster;
    struct matcher matcher;
    condor_pair_jobs(pool);
    condor_describe_accounts(pool);
    matcher_open(&matcher, pool);
    condor_describe_slots(pool, &matcher);
    condor_describe_schedds(pool, &matcher);
    matcher_close(&matcher);
    condor_describe_limits(pool);
    condor_describe_jobs(pool);
    condor_limit_new_jobs(pool);
    bool has_shares = condor_describe_shares(pool, answers->priorities.answered);
    condor_describe_accounts(pool); /* those of other schedds, and of ceilings */

    for (size_t i = 0; i < cluster->queue_count; i++) {
        cluster->queues[i].listed = true;
        cluster->queues[i].status =
            queue_status_of(pool->accepts_jobs, pool->starts_jobs && negotiates);
    }
    report_failure(pool, &answers->schedd_knobs, "the schedd's configuration", true);
    report_failure(pool, &answers->ce_knobs, "the CE's configuration", true);
    report_failure(pool, &answers->daemons, "the other schedds' jobs",
                   !answers->priorities.answered);
    if (negotiates && !failed(&answers->daemons))
        report_failure(pool, &answers->priorities, "the negotiator's priorities", !has_shares);
    if (negotiates)
        report_failure(pool, &answers->limit_knobs, "the concurrency limits",
                       condor_site_sets(pool, "ConcurrencyLimits"));
    else
        warnings_add(pool->query->warnings, "the negotiator has stopped, so no job is matched");
    if (pool->has_policy)
        cluster->knows |= KNOWS_JOB_GPUS | KNOWS_PLANS;
    if (has_shares && !failed(&answers->limit_knobs) &&
        (negotiates || pool->limit_names.count == 0))
        cluster->knows |= KNOWS_BLOCKED_JOBS;
}

static int survey(struct condor_pool *pool, struct answers *answers, struct error *err)
{
    if (condor_add_queues(pool, err) < 0 || ask(pool, answers, err) < 0)
        return -1;
    int result = condor_verify_jobs(pool, err);
    if (result < 0)
        return result;
    if (pool->slot_count == 0 && pool->tally.on_slots > 0)
        return fail(err, "condor_status lists no slot, although %" PRId64 " jobs hold one",
                    pool->tally.on_slots);
    if (pool->slot_count == 0)
        warnings_add(pool->query->warnings, "condor_status lists no slot");

    drop_if_failed(&pool->schedd_knobs, &answers->schedd_knobs);
    drop_if_failed(&pool->ce_knobs, &answers->ce_knobs);
    condor_study_knobs(pool);
    bool negotiates =
        condor_negotiates(pool, answers->priorities.answered) || !answers->daemons.answered;
    if (pool->has_policy && negotiates && ask_for_limits(pool, answers, err) < 0)
        return -1;
    describe(pool, answers, negotiates);
    return 0;
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    struct condor_pool pool = {.query = query,
                               .settings = query->settings,
                               .cluster = cluster,
                               .negotiator = condor_negotiator_new()};
    struct answers answers = {0};
    cluster->product = "htcondor";
    int result = survey(&pool, &answers, err);
    condor_jobs_free(pool.jobs);
    condor_slots_free(pool.slots);
    condor_negotiator_free(pool.negotiator);
    condor_knobs_free(&pool.schedd_knobs);
    condor_knobs_free(&pool.ce_knobs);
    condor_knobs_free(&pool.limit_knobs);
    intern_free(&pool.site_attributes);
    intern_free(&pool.limit_names);
    intern_free(&pool.queue_groups);
    buffer_free(&pool.account);
    free(pool.queue_sets);
    free(pool.limits);
    free(pool.schedds);
    arena_free(&pool.arena);
    return result;
}

const struct backend backend_condor = {
    .name = "condor",
    .programs = WORDS("condor_q", "condor_status"),
    .scrubbed = WORDS("_[Cc][Oo][Nn][Dd][Oo][Rr]_*"),
    .section = &condor_section,
    .collect = collect,
    .read_past_jobs = condor_read_past_jobs,
    .past_jobs_are_cheap = true,
};
