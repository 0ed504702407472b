#include "backends/collect.h"

#include <stdlib.h>

#include "backends/list.h"
#include "base/text.h"
#include "runner/accounts.h"

#define FINISHED_WITHIN_S 900

struct config *collect_config_new(void)
{
    struct config *config = config_new();
    for (size_t i = 0; backends[i]; i++)
        config_allow_backend(config, backends[i]->name, backends[i]->section);
    return config;
}

struct runner *collect_runner(const struct config *config, bool bare, struct error *err)
{
    struct environment environment = {
        .directories = config->scheduler.path,
        .configured = config->environment,
        .configured_count = config->environment_count,
        .bare = bare,
    };
    struct runner *runner = runner_open(&environment, config->scheduler.timeout_s);
    if (config->scheduler.replay && runner_replay(runner, config->scheduler.replay, err) < 0) {
        runner_close(runner);
        return NULL;
    }
    return runner;
}

static bool is_present(const struct backend *backend, const struct runner *runner)
{
    for (const char *const *program = backend->programs; *program; program++)
        if (!runner_has_program(runner, *program))
            return false;
    return true;
}

const struct backend *collect_backend(const struct runner *runner, const struct config *config,
                                      bool *ambiguous, struct error *err)
{
    /* A query that failed early has not run all of its backend's programs. */
    const char *chosen =
        config->scheduler.backend ? config->scheduler.backend : runner_recorded_backend(runner);
    const struct backend *found = NULL;
    struct buffer names = {0};
    *ambiguous = false;
    for (size_t i = 0; backends[i]; i++) {
        if (chosen ? !text_equal(chosen, backends[i]->name) : !is_present(backends[i], runner))
            continue;
        buffer_printf(&names, "%s%s", found ? ", " : "", backends[i]->name);
        *ambiguous = found != NULL;
        found = backends[i];
    }

    char *source = runner_describe_source(runner);
    if (*ambiguous)
        error_set(err,
                  "found several schedulers (%s): choose one with --backend, or with "
                  "backend in [scheduler]",
                  names.bytes);
    else if (!found)
        error_set(err, "found no scheduler's commands in %.600s%s", source,
                  config->scheduler.replay ? ""
                                           : ": name their directory with path in [scheduler]");
    free(source);
    buffer_free(&names);
    return *ambiguous ? NULL : found;
}

static unsigned configured_wants(const struct config *config)
{
    unsigned wants = config->scheduler.finished_jobs ? WANT_FINISHED : 0;
    for (size_t i = 0; i < config->vo_count; i++)
        wants |= WANT_GROUPS | WANT_VO_LABELS | (config->vos[i].users ? WANT_USERS : 0);
    return wants;
}

/* So that they are looked up, and known as members, even without jobs. */
static void add_named_owners(struct cluster *cluster, const struct config *config)
{
    for (const struct vo_config *vo = config->vos; vo != END_OF(config->vos, config->vo_count);
         vo++) {
        for (const char **user = vo->users; user && *user; user++)
            if (!name_is_pattern(*user))
                cluster_owner(cluster, *user, "", "");
        for (const char **group = vo->groups; group && *group; group++)
            if (!name_is_pattern(*group))
                cluster_owner(cluster, "", *group, "");
        if (!vo->users && !vo->groups)
            cluster_owner(cluster, "", vo->name, "");
    }
}

static bool names_group_by_number(const struct config *config)
{
    for (size_t i = 0; i < config->vo_count; i++)
        for (const char **group = config->vos[i].groups; group && *group; group++)
            if (!(*group)[strspn(*group, "0123456789")])
                return true;
    return false;
}

/* They only improve what is learned, so a failure is no matter. */
static void add_finished_jobs(const struct backend *backend, const struct query *query,
                              struct cluster *cluster)
{
    struct trace trace = {.cluster = cluster};
    struct error ignored;
    size_t live_owners = cluster->owner_count;
    backend->read_past_jobs(query, cluster->now - FINISHED_WITHIN_S, &trace, &ignored);
    /* Free slots must not depend on whether a run learns, so these are no members to judge. */
    for (size_t i = live_owners; i < cluster->owner_count; i++)
        cluster->owners[i].foreign = true;
    for (size_t i = 0; i < trace.job_count; i++) {
        struct job *job = &trace.jobs[i].job;
        job->state = JOB_FINISHED;
        if (trace.jobs[i].end_time >= cluster->now - FINISHED_WITHIN_S)
            cluster_add_job(cluster, job, &ignored);
    }
    free(trace.jobs);
}

struct cluster *collect_cluster(const struct backend *backend, struct runner *runner,
                                const struct config *config, unsigned wants, const char *user,
                                struct warnings *warnings, struct error *err)
{
    const struct query query = {runner, config, config_of_backend(config, backend->name),
                                wants | configured_wants(config), warnings};

    struct cluster *cluster = NULL;
    int result = COLLECT_ASK_AGAIN;
    for (int attempt = 0; attempt < 2 && result == COLLECT_ASK_AGAIN; attempt++) {
        cluster_free(cluster);
        if (runner_begin_query(runner, backend->name, backend->scrubbed, err) < 0)
            return NULL;
        cluster = cluster_new(runner_now(runner));
        cluster->scheduler = cluster->product = backend->name;
        add_named_owners(cluster, config);
        if (user)
            cluster_owner(cluster, user, "", "");
        result = backend->collect(&query, cluster, err);
    }
    if (result == 0 && query.wants & WANT_WAITS && backend->past_jobs_are_cheap)
        add_finished_jobs(backend, &query, cluster);
    bool judges_groups = cluster->holders & (1U << HOLDER_GROUP | 1U << HOLDER_ANY_GROUP);
    if (result == 0 && (query.wants & WANT_GROUPS || judges_groups))
        result = accounts_resolve(runner, cluster, names_group_by_number(config), warnings, err);
    if (result == 0)
        return cluster;
    cluster_free(cluster);
    return NULL;
}

/* A trace has no holds, so a job that is held now is left out. */
static int add_live_jobs(struct trace *trace, struct error *err)
{
    const struct cluster *cluster = trace->cluster;
    for (size_t i = 0; i < cluster->job_count; i++) {
        struct job job = cluster->jobs[i];
        bool queued = job.state == JOB_QUEUED && job.blocked_by != BLOCKED_BY_REQUEST;
        if (queued)
            job.start_time = UNKNOWN; /* it was the scheduler's estimate */
        if ((queued || (job_holds_cpus(&job) && job.start_time != UNKNOWN)) &&
            trace_add_job(trace, &job, UNLIMITED, err) < 0)
            return -1;
    }
    return 0;
}

int collect_trace(const struct backend *backend, struct runner *runner, const struct config *config,
                  int64_t since, struct trace *trace, struct warnings *warnings, struct error *err)
{
    if (!backend->read_past_jobs)
        return fail(err, "cannot read the accounting of %s: give a trace", backend->name);
    const struct query query = {runner, config, config_of_backend(config, backend->name),
                                WANT_USERS | configured_wants(config), warnings};
    trace->cluster = collect_cluster(backend, runner, config, WANT_USERS, NULL, warnings, err);
    if (!trace->cluster || backend->read_past_jobs(&query, since, trace, err) < 0 ||
        add_live_jobs(trace, err) < 0)
        return -1;
    trace_sort(trace);
    return query.wants & WANT_GROUPS
               ? accounts_resolve(runner, trace->cluster, names_group_by_number(config), warnings,
                                  err)
               : 0;
}
