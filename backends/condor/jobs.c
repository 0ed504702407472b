/* Reads condor_q: the schedd's jobs, the factories that hold jobs not yet materialized, and the
 * jobs of an HTCondor-CE. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/condor/listing.h"
#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

#define FETCH_FAILED "Failed to fetch ads"
#define ROUTER_PERIOD_S 10

enum universe {
    UNIVERSE_SCHEDULER = 7,
    UNIVERSE_GRID = 9,
    UNIVERSE_PARALLEL = 11,
    UNIVERSE_LOCAL = 12,
};

enum factory_mode {
    FACTORY_HELD = 1,
    FACTORY_REMOVED = 3,
};

/* What a job asks for beside cores. As a key, its concurrency limits follow it. */
struct request {
    int64_t memory_mb, disk_mb, gpus, hosts;
    int64_t flags;
};

enum {
    WANTS_WHOLE_NODE = 1,
    RUNS_ELSEWHERE = 2,
    NOT_ROUTED = 4
};

struct condor_jobs {
    struct condor_listing lists[CONDOR_JOB_COMMANDS];
    struct intern_table requests; /* job.shape is a number in this, until shapes are made */
    struct intern_table arrays;
    struct intern_table pair_names;
    struct pair {
        uint32_t original, copy; /* jobs; or NOT_FOUND */
        bool at_ce;
    } * pairs;
    struct buffer key, id;
};

static enum job_state state_of(const struct condor_pool *pool, const char *status)
{
    static const enum job_state states[] = {
        [1] = JOB_QUEUED, [2] = JOB_RUNNING, [3] = JOB_FINISHED,  [4] = JOB_FINISHED,
        [5] = JOB_HELD,   [6] = JOB_EXITING, [7] = JOB_SUSPENDED,
    };
    int64_t number = condor_count(status);
    if (number >= 1 && number < (int64_t)COUNT_OF(states))
        return states[number];
    warnings_add(pool->query->warnings,
                 "condor_q: jobs with the unknown JobStatus '%.40s' count as other", status);
    return JOB_OTHER;
}

/* Owners choose these numbers, and none of theirs may fail the run. */
static int64_t amount_of(const char *text, int64_t least, int64_t most)
{
    return min64(max64(condor_count(text), least), most);
}

static bool has_slot(const struct job *job)
{
    return job_holds_cpus(job) || job->state == JOB_SUSPENDED;
}

static void read_request(const struct condor_listing *list, struct job *job,
                         const char *const *field)
{
    int64_t universe = condor_count(field[UNIVERSE]);
    bool waits = !has_slot(job);
    struct request request = {
        .memory_mb = amount_of(field[MEMORY], 0, INT32_MAX),
        /* In whole GB, as each job has its own. */
        .disk_mb = waits ? (amount_of(field[DISK], 0, AMOUNT_LIMIT) >> 20) * 1024 : 0,
        .gpus = amount_of(field[GPUS], 0, CORES_LIMIT),
        .hosts = universe == UNIVERSE_PARALLEL ? amount_of(field[HOSTS], 1, CORES_LIMIT) : 1,
        .flags = (waits && condor_count(field[WHOLE_NODE]) > 0 ? WANTS_WHOLE_NODE : 0) |
                 (universe == UNIVERSE_GRID ? RUNS_ELSEWHERE : 0) |
                 (list->kind == CE_JOBS ? NOT_ROUTED : 0),
    };
    /* A job that waits again keeps the CpusProvisioned of its last run. */
    bool provisioned = !waits && condor_count(field[PROVISIONED_CPUS]) > 0;
    int64_t cores = amount_of(field[provisioned ? PROVISIONED_CPUS : CPUS], 1, CORES_LIMIT);
    job->cores = cap_cores(min64(cores * request.hosts, CORES_LIMIT), job->tasks);

    struct condor_jobs *jobs = list->pool->jobs;
    const char *limits = field[LIMITS];
    size_t known = jobs->requests.count;
    buffer_truncate(&jobs->key, 0);
    buffer_add(&jobs->key, &request, sizeof request);
    buffer_add_text(&jobs->key, limits);
    job->shape = intern_add_bytes(&jobs->requests, jobs->key.bytes, jobs->key.length);
    if (job->shape == known)
        condor_note_limits(list->pool, limits, false);
}

/* Reads what jobs and factories have in common. */
static void read_common(const struct condor_listing *list, struct job *job,
                        const char *const *field)
{
    struct cluster *cluster = list->pool->cluster;
    const char *group = field[GROUP];
    /* The older forms ask for AcctGroup, which names no user. */
    struct owner owner = {
        .user = field[OWNER],
        .vo_label = field[VO],
        .account = list->form == CURRENT    ? condor_account(list->pool, group)
                   : text_equal(group, "-") ? ""
                                            : group,
    };
    if (*owner.account && *field[ROUTED_FROM])
        owner.registration = REGISTERED_DEFAULT; /* a route chose the group */
    job->owner = cluster_add_owner(cluster, &owner);
    job->queues = condor_queue_set(list->pool, owner.account);
    job->submit_time = condor_count(field[SUBMITTED]);
    read_request(list, job, field);

    int64_t priority, seconds = condor_count(field[WALLTIME]),
                      code = condor_count(field[HOLD_CODE]);
    job->walltime_s = seconds > 0 ? seconds : UNKNOWN;
    if (parse_integer(field[PRIORITY], &priority))
        job->priority = (double)priority;
    if (job->state == JOB_HELD && code != UNKNOWN) {
        char reason[40];
        snprintf(reason, sizeof reason, "HoldReasonCode %" PRId64, code);
        job->reason = cluster_reason(cluster, reason);
    }
}

/* Cluster numbers repeat between schedds; the owner tells most of those apart. */
static void note_array(struct condor_jobs *jobs, int64_t number, const struct job *job)
{
    uint32_t key[] = {(uint32_t)number, job->owner};
    intern_add_bytes(&jobs->arrays, key, sizeof key);
}

/* Enters the job that is added next. Both halves of a pair must name it alike, so that nobody can
 * hide another's job. */
static void note_pair(const struct condor_listing *list, const char *first, const char *second,
                      bool is_copy)
{
    struct condor_jobs *jobs = list->pool->jobs;
    if (!*first || !*second)
        return;
    size_t known = jobs->pair_names.count;
    buffer_truncate(&jobs->key, 0);
    buffer_printf(&jobs->key, "%s\t%s", first, second);
    uint32_t index = intern_add(&jobs->pair_names, jobs->key.bytes);
    if (index == known)
        *APPEND(jobs->pairs, known) = (struct pair){NOT_FOUND, NOT_FOUND, false};
    struct pair *pair = &jobs->pairs[index];
    if (!is_copy && pair->at_ce)
        return;
    *(is_copy ? &pair->copy : &pair->original) = (uint32_t)list->pool->cluster->job_count;
    pair->at_ce |= list->kind == CE_JOBS;
}

static void read_times(struct job *job, const char *const *field, int64_t now)
{
    int64_t deferral = condor_count(field[DEFERRAL]), server = condor_count(field[SERVER_TIME]);
    if (deferral > job->submit_time)
        job->eligible_time = deferral;
    if (job->state == JOB_QUEUED && deferral > (server == UNKNOWN ? now : server))
        job->state = JOB_DEFERRED;
    if (has_slot(job) || job->state == JOB_FINISHED)
        job->start_time = condor_count(field[STARTED]);
}

static const char *join_id(struct buffer *id, const char *const *field)
{
    buffer_truncate(id, 0);
    buffer_add_text(id, field[CLUSTER]);
    buffer_add_text(id, ".");
    buffer_add_text(id, field[PROC]);
    return id->bytes;
}

static int read_job(const struct condor_listing *list, const char *const *field, struct error *err)
{
    struct condor_pool *pool = list->pool;
    int64_t number = condor_count(field[CLUSTER]), proc = condor_count(field[PROC]);
    int64_t universe = condor_count(field[UNIVERSE]);
    if (number == UNKNOWN || proc == UNKNOWN)
        return fail(err, "bad job id '%.40s.%.40s'", field[CLUSTER], field[PROC]);

    struct job job = job_blank();
    job.state = (uint8_t)state_of(pool, field[STATUS]);
    bool at_ce = list->kind == CE_JOBS, finished = job.state == JOB_FINISHED;
    pool->tally.rows += !at_ce;
    pool->tally.live_rows += !at_ce && !finished;
    if (universe == UNIVERSE_SCHEDULER || universe == UNIVERSE_LOCAL) /* run beside the schedd */
        return 0;
    if (finished && (at_ce || !(pool->query->wants & WANT_FINISHED)))
        return 0;

    job.id = join_id(&pool->jobs->id, field);
    read_common(list, &job, field);
    read_times(&job, field, pool->cluster->now);
    const char *copy = field[ROUTED_TO];
    note_pair(list, job.id, copy, false);
    if (at_ce && *copy) {
        pool->tally.routed++;
        job.queues = NO_QUEUES;
    } else if (!at_ce) {
        note_pair(list, field[ROUTED_FROM], job.id, true);
        note_pair(list, field[OWNER], field[FORWARDED], universe != UNIVERSE_GRID);
        pool->tally.on_slots += has_slot(&job) && universe != UNIVERSE_GRID && !*copy;
    }
    if (proc > 0 && !finished && !*copy)
        note_array(pool->jobs, number, &job);
    return cluster_add_job(pool->cluster, &job, err);
}

static int read_factory(const struct condor_listing *list, const char *const *field,
                        struct error *err)
{
    struct condor_pool *pool = list->pool;
    int64_t number = condor_count(field[CLUSTER]), mode = condor_count(field[PAUSED]);
    if (number == UNKNOWN)
        return fail(err, "bad cluster id '%.40s'", field[CLUSTER]);
    pool->tally.factory_rows++;
    int64_t tasks = condor_count(field[PROCS]) - max64(condor_count(field[NEXT_PROC]), 0);
    if (tasks <= 0 || mode == FACTORY_REMOVED)
        return 0;

    struct job job = job_blank();
    job.id = field[CLUSTER];
    /* Below 0, it has failed and makes no job. */
    job.state = mode == FACTORY_HELD || *field[PAUSED] == '-' ? JOB_HELD : JOB_QUEUED;
    job.tasks = (uint32_t)min64(tasks, TASKS_LIMIT);
    job.reason = cluster_reason(pool->cluster, "Not materialized yet");
    read_common(list, &job, field);
    note_array(pool->jobs, number, &job);
    pool->tally.unmaterialized += job.tasks;
    return cluster_add_job(pool->cluster, &job, err);
}

static int read_line(void *context, char *line, struct error *err)
{
    struct condor_listing *list = context;
    const char *field[FIELD_COUNT];
    int result = condor_split_job(list, line, field, err);
    if (result <= 0)
        return result;
    return list->kind == FACTORIES ? read_factory(list, field, err) : read_job(list, field, err);
}

size_t condor_job_commands(struct condor_pool *pool, struct command *commands)
{
    condor_jobs_free(pool->jobs);
    struct condor_jobs *jobs = pool->jobs = xcalloc(1, sizeof *jobs);
    pool->cluster->job_count = 0;
    pool->tally = (struct condor_tally){0};
    size_t count = pool->settings->ce.host ? CE_JOBS + 1 : CE_JOBS;
    for (enum listing_kind kind = 0; kind < count; kind++) {
        struct condor_listing *list = &jobs->lists[kind];
        *list = (struct condor_listing){
            .pool = pool, .kind = kind, .global = pool->settings->all_schedds};
        /* A recording's local factories will do if no other schedd has any. */
        if (!condor_choose_listing(list) && kind == FACTORIES && list->global) {
            list->global = false;
            pool->tally.factories_are_local = true;
            condor_choose_listing(list);
        }
        commands[kind] =
            (struct command){.argv = list->argv, .on_line = read_line, .context = list};
    }
    pool->has_policy = jobs->lists[JOBS].form == CURRENT;
    return count;
}

int condor_check_fetched(const struct command *commands, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        const char *failure = strstr(commands[i].errors, FETCH_FAILED);
        if (failure)
            return fail(err, "condor_q: a schedd did not answer: %.*s",
                        (int)strcspn(failure, "\r\n"), failure);
    }
    return 0;
}

/* Only the CE's schedd has seen the token, so its word on the VO goes to the copy. */
static void pass_label(struct cluster *cluster, const struct job *original, struct job *copy)
{
    struct owner owner = cluster->owners[copy->owner];
    const char *label = cluster->owners[original->owner].vo_label;
    if (!*label)
        return;
    owner.vo_label = label;
    copy->owner = cluster_add_owner(cluster, &owner);
}

void condor_pair_jobs(struct condor_pool *pool)
{
    struct cluster *cluster = pool->cluster;
    const struct condor_jobs *jobs = pool->jobs;
    for (size_t i = 0; i < jobs->pair_names.count; i++) {
        const struct pair *pair = &jobs->pairs[i];
        if (pair->original == NOT_FOUND || pair->copy == NOT_FOUND)
            continue;
        if (pair->at_ce)
            pass_label(cluster, &cluster->jobs[pair->original], &cluster->jobs[pair->copy]);
        cluster->jobs[pair->original].queues = NO_QUEUES;
    }
    size_t kept = 0;
    int64_t finished = 0;
    for (size_t i = 0; i < cluster->job_count; i++)
        if (cluster->jobs[i].queues != NO_QUEUES) {
            finished += cluster->jobs[i].state == JOB_FINISHED;
            cluster->jobs[kept++] = cluster->jobs[i];
        }
    cluster->job_count = kept;
    cluster->array_parents = (int64_t)jobs->arrays.count;
    if (pool->query->wants & WANT_FINISHED)
        cluster->finished_jobs = finished;
    for (size_t i = 0; i < CONDOR_JOB_COMMANDS; i++)
        condor_rows_warn(&jobs->lists[i].rows, "condor_q", pool->query->warnings);
}

struct shapes {
    uint32_t plain, constrained; /* indices in the cluster's */
    int64_t flags;
    bool at_limit;
};

static struct shapes shapes_of(struct condor_pool *pool, const char *key)
{
    struct request request;
    memcpy(&request, key, sizeof request);
    struct shape shape = {.whole_nodes = request.flags & WANTS_WHOLE_NODE};
    struct shapes shapes = {.flags = request.flags};
    shape.need.of[RESOURCE_GPUS] = request.gpus * request.hosts;
    if (!(request.flags & RUNS_ELSEWHERE)) {
        shape.pieces = (uint32_t)request.hosts;
        shape.need.of[RESOURCE_MEMORY] = request.memory_mb * request.hosts;
        shape.need.of[pool->disk] = request.disk_mb * request.hosts;
        shapes.at_limit = !condor_need_limits(pool, key + sizeof request, &shape);
    }
    shapes.plain = cluster_shape(pool->cluster, &shape);
    shape.constrained = true;
    shapes.constrained = cluster_shape(pool->cluster, &shape);
    return shapes;
}

/* A job's Requirements are not read. They show where it leaves a slot idle that would hold it. */
static bool was_passed_over(const struct condor_pool *pool, const struct job *job)
{
    const struct cluster *cluster = pool->cluster;
    const int64_t *need = cluster->shapes[job->shape].need.of, *room = pool->unwanted.of;
    int64_t since = max64(job->submit_time, job->eligible_time);
    return job->cores <= room[RESOURCE_CORES] && need[RESOURCE_MEMORY] <= room[RESOURCE_MEMORY] &&
           need[RESOURCE_GPUS] <= room[RESOURCE_GPUS] &&
           cluster->now - since > condor_settle_s(pool);
}

/* A job that the router has passed twice waits for a route that is full, or fits none. */
static void hold_at_ce(struct condor_pool *pool, struct job *job, struct intern_table *users)
{
    struct cluster *cluster = pool->cluster;
    const char *period = condor_knob(&pool->ce_knobs, "JOB_ROUTER_POLLING_PERIOD");
    job->reason = cluster_reason(cluster, "Not routed yet");
    if (cluster->now - job->submit_time <= 2 * condor_number(period, ROUTER_PERIOD_S) + 1)
        return;
    job->blocked_by = BLOCKED_BY_LIMIT;
    size_t known = users->count;
    struct owner_term user = {HOLDER_USER, cluster->owners[job->owner].user, false};
    if (intern_add(users, user.name) == known)
        cluster_add_limit(cluster,
                          &(struct limit){.most = UNKNOWN,
                                          .queues = ALL_QUEUES,
                                          .among = cluster_owner_set(cluster, &user, 1, EVERYONE),
                                          .source = "the CE's routes"});
}

void condor_describe_jobs(struct condor_pool *pool)
{
    struct cluster *cluster = pool->cluster;
    const struct intern_table *requests = &pool->jobs->requests;
    struct intern_table unrouted = {0};
    struct shapes *all = xcalloc(requests->count, sizeof *all);
    for (size_t i = 0; i < requests->count; i++)
        all[i] = shapes_of(pool, requests->items[i].text);
    for (struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count); job++) {
        const struct shapes *shapes = &all[job->shape];
        job->shape = shapes->plain;
        if (shapes->flags & WANTS_WHOLE_NODE) /* its RequestCpus depends on the slot */
            job->cores = cap_cores(max64(job->cores, pool->usual_cpus), job->tasks);
        if (job->state != JOB_QUEUED)
            continue;
        if (shapes->flags & RUNS_ELSEWHERE || was_passed_over(pool, job))
            job->shape = shapes->constrained;
        if (shapes->at_limit)
            job->blocked_by = BLOCKED_BY_LIMIT;
        if (shapes->flags & NOT_ROUTED)
            hold_at_ce(pool, job, &unrouted);
    }
    free(all);
    intern_free(&unrouted);
}

void condor_jobs_free(struct condor_jobs *jobs)
{
    if (!jobs)
        return;
    intern_free(&jobs->requests);
    intern_free(&jobs->arrays);
    intern_free(&jobs->pair_names);
    buffer_free(&jobs->key);
    buffer_free(&jobs->id);
    free(jobs->pairs);
    free(jobs);
}
