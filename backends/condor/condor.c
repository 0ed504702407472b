#include <inttypes.h>

#include "backends/condor/settings.h"
#include "backends/condor/slots.h"
#include "backends/condor/verify.h"
#include "base/text.h"

#define VERSION_LENGTH_LIMIT 40

struct condor_pool {
    const struct query *query;
    struct cluster *cluster;
    struct condor_groups groups;
    struct condor_slots slots;
    struct condor_schedds schedds;
    /* The first, and perhaps one after a bad row and one after the totals are compared. */
    struct condor_jobs readings[3];
    size_t reading_count;
    const struct condor_jobs *jobs; /* the reading that counts */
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

static int check_fetched(const struct command *commands, struct error *err)
{
    for (size_t i = 0; i < CONDOR_JOB_COMMANDS; i++)
        if (condor_check_fetched(&commands[i], err) < 0)
            return -1;
    return 0;
}

static int ask(struct condor_pool *pool, struct error *err)
{
    const struct condor_settings *settings = pool->query->settings;
    struct command commands[] = {
        [CONDOR_JOB_COMMANDS] = condor_max_submitted_command(&pool->schedds),
        condor_slots_command(&pool->slots),
        condor_schedds_command(&pool->schedds),
        {.argv = WORDS("condor_version"),
         .need = COMMAND_OPTIONAL,
         .on_line = read_version,
         .context = pool->cluster},
    };
    struct condor_jobs *jobs = &pool->readings[pool->reading_count++];
    condor_jobs_begin(jobs, pool->query, pool->cluster, &pool->groups, false, commands);
    pool->jobs = jobs;
    if (runner_run(pool->query->runner, commands, COUNT_OF(commands), err) < 0 ||
        check_fetched(commands, err) < 0)
        return -1;
    /* A host that watches all schedds need not have one. */
    const struct command *max_submitted = &commands[CONDOR_JOB_COMMANDS];
    if (!max_submitted->answered && !settings->all_schedds)
        return command_failure(max_submitted, err);
    if (!max_submitted->answered)
        warnings_add(pool->query->warnings, "taking it that jobs are accepted: %s",
                     max_submitted->problem.message);
    return 0;
}

/* An owner can put tabs and newlines into some columns, to break the list or to forge rows. This
 * reads the jobs again in a form that has no such hole. If that fails, the last reading stands. */
static int read_guarded(struct condor_pool *pool, struct error *err)
{
    struct cluster *cluster = pool->cluster;
    struct command commands[CONDOR_JOB_COMMANDS];
    struct condor_jobs *jobs = &pool->readings[pool->reading_count++];
    condor_jobs_begin(jobs, pool->query, cluster, &pool->groups, true, commands);
    if (!jobs->recorded)
        return 0;
    size_t earlier = cluster->job_count;
    commands[0].need = commands[1].need = COMMAND_OPTIONAL;
    if (runner_run(pool->query->runner, commands, COUNT_OF(commands), err) < 0 ||
        check_fetched(commands, err) < 0)
        return -1;
    if (!commands[0].answered || !commands[1].answered) {
        cluster->job_count = earlier;
        return 0;
    }
    cluster->job_count -= earlier;
    if (cluster->job_count > 0)
        memmove(cluster->jobs, cluster->jobs + earlier, cluster->job_count * sizeof *cluster->jobs);
    pool->jobs = jobs;
    return 0;
}

/* The ad of the schedds that were asked. All together stop starting jobs if the local one does,
 * as that is where new jobs arrive. */
static int find_ad(const struct condor_pool *pool, struct condor_schedd *ad, bool *starts,
                   struct error *err)
{
    const struct condor_settings *settings = pool->query->settings;
    const struct condor_schedd *local =
        condor_local_schedd(&pool->schedds, pool->query, pool->jobs->live_rows);
    if (!local && settings->schedd)
        return fail(err, "the collector lists no schedd '%.200s', which [condor] names",
                    settings->schedd);
    if (!local && !settings->all_schedds)
        return fail(err,
                    "cannot tell which of the pool's %zu schedds is the local one: name it "
                    "with schedd in [condor]",
                    pool->schedds.count);
    *ad = settings->all_schedds ? condor_sum_schedds(&pool->schedds) : *local;
    *starts = (local ? local : ad)->max_running != 0;
    return 0;
}

static void add_limit(struct cluster *cluster, enum limit_kind kind, int64_t jobs,
                      const char *source)
{
    if (jobs != UNKNOWN)
        cluster_add_limit(
            cluster,
            &(struct limit){.kind = kind, .most = jobs, .queues = ALL_QUEUES, .source = source});
}

static void describe_queues(const struct condor_pool *pool, const struct condor_schedd *ad,
                            bool starts)
{
    const struct condor_settings *settings = pool->query->settings;
    int64_t max_submitted = pool->schedds.max_submitted;
    add_limit(pool->cluster, LIMIT_RUNNING, ad->max_running, "MAX_JOBS_RUNNING");
    if (!settings->all_schedds)
        add_limit(pool->cluster, LIMIT_TOTAL, max_submitted, "MAX_JOBS_SUBMITTED");
    for (size_t i = 0; i < pool->cluster->queue_count; i++) {
        struct queue *queue = &pool->cluster->queues[i];
        queue->listed = true;
        queue->status = queue_status_of(max_submitted != 0, starts);
    }
}

static int verify_jobs(struct condor_pool *pool, struct error *err)
{
    const struct condor_jobs *plain = pool->jobs;
    bool reread = plain->unreadable || plain->materialized.rows.extra_fields ||
                  plain->factories.rows.extra_fields;
    if (reread && read_guarded(pool, err) < 0)
        return -1;
    if (pool->jobs->unreadable)
        return fail(err, "%s", pool->jobs->problem.message);

    struct condor_schedd ad;
    bool starts;
    if (find_ad(pool, &ad, &starts, err) < 0)
        return -1;
    describe_queues(pool, &ad, starts);
    int64_t total;
    int result = condor_verify(pool->jobs, &ad, &total, err);
    if (result <= 0)
        return result;
    /* While jobs are being submitted, each list is short of the next count, but not of the last. */
    if (read_guarded(pool, err) < 0)
        return -1;
    if (pool->jobs->unreadable)
        return fail(err, "%s", pool->jobs->problem.message);
    return result == LIST_SHORT ? condor_check_whole(pool->jobs, total, err) : 0;
}

static int survey(struct condor_pool *pool, struct error *err)
{
    if (condor_add_queues(&pool->groups, pool->query, pool->cluster, err) < 0 || ask(pool, err) < 0)
        return -1;
    int result = verify_jobs(pool, err);
    if (result < 0)
        return result;
    if (pool->slots.rows.count == 0 && pool->jobs->on_slots > 0)
        return fail(err, "condor_status lists no slot, although %" PRId64 " jobs hold one",
                    pool->jobs->on_slots);
    if (pool->slots.rows.count == 0)
        warnings_add(pool->query->warnings, "condor_status lists no slot");
    condor_rows_warn(&pool->schedds.rows, "condor_status", pool->query->warnings);
    condor_jobs_finish(pool->jobs, condor_add_machines(&pool->slots, pool->cluster));
    return 0;
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    struct condor_pool pool = {
        .query = query, .cluster = cluster, .slots.warnings = query->warnings};
    cluster->product = "htcondor";
    int result = survey(&pool, err);
    for (size_t i = 0; i < pool.reading_count; i++)
        condor_jobs_free(&pool.readings[i]);
    condor_schedds_free(&pool.schedds);
    condor_slots_free(&pool.slots);
    condor_groups_free(&pool.groups);
    return result;
}

const struct backend backend_condor = {
    .name = "condor",
    .programs = WORDS("condor_q", "condor_status"),
    .scrubbed = WORDS("_[Cc][Oo][Nn][Dd][Oo][Rr]_*"),
    .section = &condor_section,
    .collect = collect,
};
