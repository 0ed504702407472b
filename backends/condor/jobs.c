#include "backends/condor/jobs.h"

#include <inttypes.h>
#include <stdio.h>

#include "backends/condor/settings.h"
#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

#define FETCH_FAILED "Failed to fetch ads"

enum job_column {
    CLUSTER,
    PROC,
    STATUS,
    UNIVERSE,
    OWNER,
    SUBMITTED,
    SERVER_TIME,
    STARTED,
    PROVISIONED_CPUS,
    REQUESTED_CPUS,
    HOSTS,
    DEFERRAL,
    GROUP,
};

enum factory_column {
    FACTORY_CLUSTER,
    FACTORY_OWNER,
    FACTORY_SUBMITTED,
    FACTORY_PROCS,
    FACTORY_NEXT_PROC,
    FACTORY_CPUS,
    FACTORY_GROUP,
};

enum universe {
    UNIVERSE_SCHEDULER = 7,
    UNIVERSE_GRID = 9,
    UNIVERSE_PARALLEL = 11,
    UNIVERSE_LOCAL = 12,
};

static enum job_state state_of(const struct condor_jobs *jobs, const char *status)
{
    static const enum job_state states[] = {
        [1] = JOB_QUEUED, [2] = JOB_RUNNING, [3] = JOB_FINISHED,  [4] = JOB_FINISHED,
        [5] = JOB_HELD,   [6] = JOB_EXITING, [7] = JOB_SUSPENDED,
    };
    int64_t number = condor_count(status);
    if (number >= 1 && number < (int64_t)COUNT_OF(states))
        return states[number];
    warnings_add(jobs->query->warnings,
                 "condor_q: jobs with the unknown JobStatus '%.40s' count as other", status);
    return JOB_OTHER;
}

/* Owners choose these numbers, and none of theirs may fail the run. */
static int64_t at_least_one(const char *text)
{
    return min64(max64(condor_count(text), 1), CORES_LIMIT);
}

static bool has_slot(const struct job *job)
{
    return job_holds_cpus(job) || job->state == JOB_SUSPENDED;
}

/* A job that waits again keeps the CpusProvisioned of its last run. */
static uint32_t cores_of(const struct job *job, char *const *field, bool parallel)
{
    bool provisioned = has_slot(job) && condor_count(field[PROVISIONED_CPUS]) > 0;
    int64_t cores = at_least_one(field[provisioned ? PROVISIONED_CPUS : REQUESTED_CPUS]);
    return (uint32_t)min64(cores * (parallel ? at_least_one(field[HOSTS]) : 1), CORES_LIMIT);
}

static void read_details(struct cluster *cluster, struct job *job, char *const *field)
{
    int64_t priority, hold_code = condor_count(field[1]);
    if (parse_integer(field[0], &priority))
        job->priority = (double)priority;
    if (job->state == JOB_HELD && hold_code != UNKNOWN) {
        char reason[40];
        snprintf(reason, sizeof reason, "HoldReasonCode %" PRId64, hold_code);
        job->reason = cluster_reason(cluster, reason);
    }
}

/* Reads the columns that jobs and factories end in: the group, then the extras. */
static void read_tail(const struct condor_list *list, struct job *job, const char *user,
                      char *const *field)
{
    struct cluster *cluster = list->jobs->cluster;
    unsigned extras = list->request.extras;
    job->queues = condor_queue_set(list->jobs->groups, *field++);
    const char *label = extras & EXTRA_VO ? *field++ : "";
    if (*label && text_listed(label, WORDS("undefined", "error")))
        label = "";
    job->owner = cluster_owner(cluster, text_equal(user, "undefined") ? "" : user, "", label);
    if (extras & EXTRA_WALLTIME) {
        int64_t seconds = condor_count(*field++);
        job->walltime_s = seconds > 0 ? seconds : UNKNOWN;
    }
    if (extras & EXTRA_DETAILS)
        read_details(cluster, job, field);
}

/* Cluster numbers repeat between schedds; the owner tells most of those apart. */
static void note_array(struct condor_jobs *jobs, int64_t number, const struct job *job)
{
    uint32_t key[] = {(uint32_t)number, job->owner};
    intern_add_bytes(&jobs->arrays, key, sizeof key);
}

static void read_times(struct job *job, char *const *field, int64_t now)
{
    int64_t deferral = condor_count(field[DEFERRAL]), server = condor_count(field[SERVER_TIME]);
    job->submit_time = condor_count(field[SUBMITTED]);
    if (deferral > job->submit_time)
        job->eligible_time = deferral;
    if (job->state == JOB_QUEUED && deferral > (server == UNKNOWN ? now : server))
        job->state = JOB_DEFERRED;
    if (has_slot(job) || job->state == JOB_FINISHED)
        job->start_time = condor_count(field[STARTED]);
}

static int read_job(struct condor_list *list, char **field, struct error *err)
{
    struct condor_jobs *jobs = list->jobs;
    int64_t number = condor_count(field[CLUSTER]), proc = condor_count(field[PROC]);
    int64_t universe = condor_count(field[UNIVERSE]);
    if (number == UNKNOWN || proc == UNKNOWN)
        return fail(err, "bad job id '%.40s.%.40s'", field[CLUSTER], field[PROC]);

    struct job job = job_blank();
    job.state = (uint8_t)state_of(jobs, field[STATUS]);
    jobs->live_rows += job.state != JOB_FINISHED;
    jobs->scheduler_rows += universe == UNIVERSE_SCHEDULER;
    if (universe == UNIVERSE_SCHEDULER || universe == UNIVERSE_LOCAL) /* run beside the schedd */
        return 0;
    if (job.state == JOB_FINISHED && !(jobs->query->wants & WANT_FINISHED))
        return 0;

    field[PROC][-1] = '.'; /* joins the first two fields */
    job.id = field[CLUSTER];
    read_times(&job, field, jobs->cluster->now);
    job.cores = cores_of(&job, field, universe == UNIVERSE_PARALLEL);
    read_tail(list, &job, field[OWNER], field + GROUP);
    bool needs_one_machine = universe != UNIVERSE_PARALLEL && universe != UNIVERSE_GRID;
    if (job.state == JOB_QUEUED && needs_one_machine)
        job.blocked_by = BLOCKED_BY_REQUEST; /* until a machine is found that is large enough */
    jobs->on_slots += has_slot(&job) && universe != UNIVERSE_GRID;
    jobs->finished += job.state == JOB_FINISHED;
    if (proc > 0 && job.state != JOB_FINISHED)
        note_array(jobs, number, &job);
    return cluster_add_job(jobs->cluster, &job, err);
}

static int read_factory(struct condor_list *list, char **field, struct error *err)
{
    struct cluster *cluster = list->jobs->cluster;
    int64_t number = condor_count(field[FACTORY_CLUSTER]);
    if (number == UNKNOWN)
        return fail(err, "bad cluster id '%.40s'", field[FACTORY_CLUSTER]);
    int64_t tasks =
        condor_count(field[FACTORY_PROCS]) - max64(condor_count(field[FACTORY_NEXT_PROC]), 0);
    if (tasks <= 0)
        return 0;

    struct job job = job_blank();
    job.id = field[FACTORY_CLUSTER];
    job.tasks = (uint32_t)min64(tasks, TASKS_LIMIT);
    job.cores = cap_cores(at_least_one(field[FACTORY_CPUS]), job.tasks);
    job.submit_time = condor_count(field[FACTORY_SUBMITTED]);
    job.reason = cluster_reason(cluster, "Not materialized yet");
    job.blocked_by = BLOCKED_BY_REQUEST;
    read_tail(list, &job, field[FACTORY_OWNER], field + FACTORY_GROUP);
    note_array(list->jobs, number, &job);
    list->jobs->unmaterialized += job.tasks;
    return cluster_add_job(cluster, &job, err);
}

static int read_line(void *context, char *line, struct error *err)
{
    struct condor_list *list = context;
    struct condor_jobs *jobs = list->jobs;
    list->line++;
    if (jobs->unreadable)
        return 0;
    char *field[CONDOR_WORDS_MAX];
    int result = condor_split_row(&list->rows, line, field, list->request.columns, err);
    if (result > 0)
        result = (list->request.factories ? read_factory : read_job)(list, field, err);
    if (result == 0 || jobs->cluster->job_count == JOB_RECORD_LIMIT)
        return result;
    jobs->unreadable = true;
    error_set(&jobs->problem, "condor_q%s: line %zu: %.900s",
              list->request.factories ? " -factory" : "", list->line, err->message);
    return 0;
}

void condor_jobs_begin(struct condor_jobs *jobs, const struct query *query, struct cluster *cluster,
                       const struct condor_groups *groups, bool guarded,
                       struct command commands[CONDOR_JOB_COMMANDS])
{
    const struct condor_settings *settings = query->settings;
    *jobs = (struct condor_jobs){
        .query = query, .cluster = cluster, .groups = groups, .recorded = true};
    struct condor_list *lists[CONDOR_JOB_COMMANDS] = {&jobs->materialized, &jobs->factories};
    for (size_t i = 0; i < CONDOR_JOB_COMMANDS; i++) {
        struct condor_request *request = &lists[i]->request;
        *request = (struct condor_request){
            .factories = i > 0, .global = settings->all_schedds, .guarded = guarded};
        bool recorded = condor_request_prepare(request, query);
        /* The local factories will do if no other schedd has any, which verify.c checks. */
        if (!recorded && request->factories && request->global) {
            condor_request_free(request);
            request->global = false;
            recorded = condor_request_prepare(request, query);
        }
        jobs->recorded &= recorded;
        lists[i]->jobs = jobs;
        commands[i] =
            (struct command){.argv = request->argv, .on_line = read_line, .context = lists[i]};
    }
}

int condor_check_fetched(const struct command *command, struct error *err)
{
    const char *failure = strstr(command->errors, FETCH_FAILED);
    if (!failure)
        return 0;
    return fail(err, "condor_q: a schedd did not answer: %.*s", (int)strcspn(failure, "\r\n"),
                failure);
}

void condor_jobs_finish(const struct condor_jobs *jobs, int64_t largest_machine)
{
    struct cluster *cluster = jobs->cluster;
    for (size_t i = 0; i < cluster->job_count; i++)
        if (cluster->jobs[i].cores <= largest_machine)
            cluster->jobs[i].blocked_by = BLOCKED_BY_NOTHING;
    cluster->array_parents = (int64_t)jobs->arrays.count;
    if (jobs->query->wants & WANT_FINISHED)
        cluster->finished_jobs = jobs->finished;
    condor_rows_warn(&jobs->materialized.rows, "condor_q", jobs->query->warnings);
    condor_rows_warn(&jobs->factories.rows, "condor_q", jobs->query->warnings);
}

void condor_jobs_free(struct condor_jobs *jobs)
{
    condor_request_free(&jobs->materialized.request);
    condor_request_free(&jobs->factories.request);
    intern_free(&jobs->arrays);
}
