/* Reads squeue: each job's state and owner, what it asks for, and its nodes. */
#include <stdlib.h>

#include "backends/slurm/squeue.h"
#include "model/tasks.h"

/* A job that came while squeue ran is eligible a moment after `now`, and is not deferred. */
#define ELIGIBLE_SLACK_S 5
#define KINDS_KEPT 4096

/* What the rows with the same squeue.kind have in common. A deep queue has few kinds, and each is
 * read once. */
struct kind {
    struct job job; /* until the requests are read, its `shape` is a number in `requests` */
    int64_t cores;
    struct slurm_reason reason;
    bool is_revoked; /* it runs on another cluster of the federation */
};

struct slurm_jobs {
    struct squeue squeue;
    struct line_splitter lines;
    bool in_long_reason; /* the last row's */
    struct intern_table kind_keys, requests;
    struct kind *kinds;
};

static const struct {
    const char *name;
    enum job_state state;
} states[] = {
    {"PENDING", JOB_QUEUED},     {"RUNNING", JOB_RUNNING},     {"CONFIGURING", JOB_RUNNING},
    {"RESIZING", JOB_RUNNING},   {"SIGNALING", JOB_RUNNING},   {"COMPLETING", JOB_EXITING},
    {"STAGE_OUT", JOB_EXITING},  {"SUSPENDED", JOB_SUSPENDED}, {"STOPPED", JOB_SUSPENDED},
    {"SPECIAL_EXIT", JOB_HELD},  {"REQUEUE_HOLD", JOB_HELD},   {"RESV_DEL_HOLD", JOB_HELD},
    {"COMPLETED", JOB_FINISHED}, {"FAILED", JOB_FINISHED},     {"CANCELLED", JOB_FINISHED},
    {"TIMEOUT", JOB_FINISHED},   {"NODE_FAIL", JOB_FINISHED},  {"PREEMPTED", JOB_FINISHED},
    {"BOOT_FAIL", JOB_FINISHED}, {"DEADLINE", JOB_FINISHED},   {"OUT_OF_MEMORY", JOB_FINISHED},
    {"REQUEUED", JOB_OTHER},     {"REQUEUE_FED", JOB_OTHER},   {"EXPEDITING", JOB_OTHER},
};

static enum job_state state_named(const struct slurm *slurm, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(name, states[i].name))
            return states[i].state;
    warnings_add(slurm->query->warnings, "squeue: jobs in the unknown state '%.40s' count as other",
                 name);
    return JOB_OTHER;
}

static enum blocked_by blocker_of(const char *reason)
{
    static const char *const requests[] = {"BadConstraints",
                                           "PartitionConfig",
                                           "PartitionNodeLimit",
                                           "PartitionTimeLimit",
                                           "Invalid*",
                                           "*NotAllowed",
                                           "*PerJob*",
                                           "QOSMin*",
                                           "*PerNode",
                                           "MaxMemPerLimit",
                                           NULL};
    static const char *const limits[] = {
        "JobArrayTaskLimit", "Licenses", "Assoc*", "QOS*", "Max*", NULL};
    if (text_listed(reason, WORDS("Priority", "None", "BeginTime"))) /* nearly all */
        return BLOCKED_BY_NOTHING;
    if (text_matches(reason, requests))
        return BLOCKED_BY_REQUEST;
    return text_matches(reason, limits) ? BLOCKED_BY_LIMIT : BLOCKED_BY_NOTHING;
}

struct slurm_reason slurm_read_reason(struct cluster *cluster, const char *text)
{
    bool of_nodes = text_starts_with(text, "ReqNodeNotAvail");
    return (struct slurm_reason){
        .number = text_equal(text, "None") ? 0 : cluster_reason(cluster, text),
        .blocked_by = of_nodes ? BLOCKED_BY_NOTHING : blocker_of(text),
        .lacks_nodes = of_nodes && !strstr(text, "eserved for"),
        .is_dependency = text_starts_with(text, "Dependency"),
        .is_begin_time = text_equal(text, "BeginTime"),
        .mixes_states =
            strchr(text, ',') &&
            text_matches(text, WORDS("*Held*", "*Hold*", "*BeginTime*", "*Dependency*")),
        .is_long = text_starts_with(text, "burst_buffer/"),
    };
}

static bool is_deferred(const struct job *job, const struct slurm_reason *reason, int64_t now)
{
    if (reason->is_begin_time)
        return job->eligible_time > now || job->eligible_time == UNKNOWN;
    return job->eligible_time > max64(now, job->submit_time) + ELIGIBLE_SLACK_S;
}

void slurm_apply_reason(struct job *job, const struct slurm_reason *reason, int64_t now)
{
    job->reason = reason->number;
    if (job->state != JOB_QUEUED)
        return;
    if (job->priority == 0 || reason->is_dependency)
        job->state = JOB_HELD;
    else if (is_deferred(job, reason, now))
        job->state = JOB_DEFERRED;
    /* Slurm also says so of nodes that are only busy or planned for another job. */
    else if (reason->lacks_nodes && job->start_time == UNKNOWN)
        job->blocked_by = BLOCKED_BY_REQUEST;
    else
        job->blocked_by = (uint8_t)reason->blocked_by;
}

static const char *name_in(const struct squeue *row, enum column column)
{
    const char *name = squeue_field(row, column);
    return name && !slurm_is_none(name) ? name : "";
}

static int read_kind(struct slurm *slurm, struct kind *kind, struct error *err)
{
    struct squeue *row = &slurm->jobs->squeue;
    const char *state = squeue_field(row, STATE), *request, *reason;
    struct job *job = &kind->job;
    *kind = (struct kind){job_blank(), .is_revoked = text_equal(state, "REVOKED")};
    int64_t gid;
    if (squeue_split_rest(row, &request, &reason, err) < 0 ||
        slurm_count(squeue_field(row, CPUS), "CPU count", INT64_MAX, &kind->cores, err) < 0 ||
        slurm_count(squeue_field(row, GID), "group id", UINT32_MAX, &gid, err) < 0 ||
        slurm_time_limit(squeue_field(row, LIMIT), &job->walltime_s, err) < 0)
        return -1;
    if (!*state || !*squeue_field(row, PARTITIONS))
        return fail(err, "job %s has no state or no partition", squeue_field(row, ID));
    kind->reason = slurm_read_reason(slurm->cluster, reason);
    if (kind->is_revoked)
        return 0;

    job->queues = slurm_queue_set(slurm, squeue_field(row, PARTITIONS));
    job->owner = cluster_add_owner(
        slurm->cluster, &(struct owner){squeue_field(row, USER), squeue_field(row, GID), "",
                                        name_in(row, ACCOUNT), .qos = name_in(row, QOS)});
    job->state = (uint8_t)state_named(slurm, state);
    job->shape = intern_add(&slurm->jobs->requests, request);
    return 0;
}

/* Of the last row, or NULL. It holds until the next call. */
static const struct kind *find_kind(struct slurm *slurm, struct error *err)
{
    struct slurm_jobs *jobs = slurm->jobs;
    const struct buffer *key = &jobs->squeue.kind;
    uint32_t number = intern_find_bytes(&jobs->kind_keys, key->bytes, key->length);
    if (number != NOT_FOUND)
        return &jobs->kinds[number];
    if (jobs->kind_keys.count == KINDS_KEPT)
        intern_free(&jobs->kind_keys);
    struct kind *kind = &jobs->kinds[jobs->kind_keys.count];
    if (read_kind(slurm, kind, err) < 0)
        return NULL;
    intern_add_bytes(&jobs->kind_keys, key->bytes, key->length);
    return kind;
}

/* The numbers that differ from job to job. */
struct numbers {
    int64_t id, priority, submit_time, eligible_time, start_time;
    uint32_t tasks;
};

static int read_numbers(const struct squeue *row, struct numbers *numbers, struct error *err)
{
    const char *tasks = squeue_field(row, TASKS);
    numbers->tasks = 1;
    if (slurm_count(squeue_field(row, ID), "job id", INT64_MAX, &numbers->id, err) < 0 ||
        slurm_count(squeue_field(row, PRIORITY), "priority", INT64_MAX, &numbers->priority, err) <
            0 ||
        slurm_time(squeue_field(row, SUBMIT), &numbers->submit_time, err) < 0 ||
        slurm_time(squeue_field(row, ELIGIBLE), &numbers->eligible_time, err) < 0 ||
        slurm_time(squeue_field(row, START), &numbers->start_time, err) < 0)
        return -1;
    if (!text_equal(tasks, "N/A") && !count_indices(tasks, -1, &numbers->tasks))
        return fail(err, "bad list of array tasks '%.80s'", tasks);
    return 0;
}

static struct job job_of(const struct slurm *slurm, const struct kind *kind,
                         const struct numbers *numbers)
{
    const struct squeue *row = &slurm->jobs->squeue;
    struct job job = kind->job;
    job.id = squeue_field(row, ID);
    job.submit_time = numbers->submit_time;
    job.eligible_time = numbers->eligible_time;
    job.start_time = numbers->start_time;
    job.priority = (double)numbers->priority;
    job.tasks = numbers->tasks;
    job.cores = cap_cores(kind->cores, job.tasks);
    /* A job that was cancelled as it waited has that time as its start, but no nodes. */
    if (job.state == JOB_FINISHED && row->has[NODE_LIST] && !*name_in(row, NODE_LIST))
        job.start_time = UNKNOWN;
    slurm_apply_reason(&job, &kind->reason, slurm->cluster->now);
    return job;
}

static void count_job(struct slurm *slurm, const struct job *job)
{
    struct cluster *cluster = slurm->cluster;
    slurm->listed_jobs += job->tasks;
    if (job->state == JOB_FINISHED) {
        cluster->finished_jobs += cluster->finished_jobs == UNKNOWN ? 0 : job->tasks;
        return;
    }
    slurm->live_jobs += job->tasks;
    cluster->array_parents += job->tasks > 1;
    if (job_holds_cpus(job) || job->state == JOB_SUSPENDED || job->state == JOB_OTHER)
        slurm->occupied_cpus += job->cores;
}

/* Of the job that was added last. */
static void note_tasks_and_nodes(struct slurm *slurm, const struct kind *kind)
{
    const struct squeue *row = &slurm->jobs->squeue;
    struct cluster *cluster = slurm->cluster;
    uint32_t index = (uint32_t)cluster->job_count - 1;
    const struct job *job = &cluster->jobs[index];
    const char *tasks = squeue_field(row, TASKS);
    if (!text_equal(tasks, "N/A") && (row->has[ARRAY] || job->tasks > 1))
        slurm_name_tasks(cluster, index, squeue_field(row, row->has[ARRAY] ? ARRAY : ID), tasks);
    if (row->has[TRES] && job->tasks > 1 && kind->reason.mixes_states)
        *APPEND(slurm->mixed_arrays, slurm->mixed_array_count) = index;
    const char *nodes = name_in(row, job->state == JOB_QUEUED ? PLANNED_NODES : NODE_LIST);
    if (*nodes && job->state != JOB_FINISHED)
        *APPEND(slurm->places, slurm->place_count) =
            (struct slurm_place){index, false, arena_strdup(&slurm->arena, nodes)};
}

static int read_row(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    struct slurm_jobs *jobs = slurm->jobs;
    int result = squeue_split(&jobs->squeue, line, jobs->lines.length, err);
    if (result == 0)
        return 0;
    struct numbers numbers;
    const struct kind *kind;
    if (result < 0 || read_numbers(&jobs->squeue, &numbers, err) < 0 ||
        !(kind = find_kind(slurm, err)))
        return jobs->in_long_reason ? 0 : -1;
    jobs->in_long_reason = kind->reason.is_long;
    if (kind->is_revoked)
        return 0;
    struct job job = job_of(slurm, kind, &numbers);
    if (cluster_add_job(slurm->cluster, &job, err) < 0)
        return -1;
    count_job(slurm, &job);
    note_tasks_and_nodes(slurm, kind);
    return 0;
}

static int read_bytes(void *context, char *bytes, size_t length, struct error *err)
{
    return lines_feed(&((struct slurm *)context)->jobs->lines, bytes, length, err);
}

static int check_whole(void *context, struct error *err)
{
    const struct slurm_jobs *jobs = ((struct slurm *)context)->jobs;
    const struct line_splitter *lines = &jobs->lines;
    if (lines->partial.length > 0)
        return fail(err, "the output is cut in the middle of line %zu: '%.80s'", lines->number + 1,
                    lines->partial.bytes);
    if (jobs->squeue.least_length > 0)
        return fail(err, "the output is cut in the middle of the row '%.80s'",
                    jobs->squeue.joined.bytes);
    return 0;
}

/* Without BITSTR_LEN a list of tasks is cut at 64 characters. Without ARRAY_UNIQUE, which 23.02
 * drops, held tasks merge into their array's row. */
static const char *const environment[] = {"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0",
                                          "SQUEUE_ARRAY_UNIQUE=1", NULL};

struct command slurm_jobs_command(struct slurm *slurm, bool plain)
{
    slurm_jobs_free(slurm->jobs);
    struct slurm_jobs *jobs = slurm->jobs = xcalloc(1, sizeof *jobs);
    jobs->lines = (struct line_splitter){.handle = read_row, .context = slurm, .keeps_cr = true};
    jobs->kinds = xcalloc(KINDS_KEPT, sizeof *jobs->kinds);
    slurm->cluster->finished_jobs = squeue_choose_form(&jobs->squeue, slurm, plain) ? 0 : UNKNOWN;
    if (slurm->query->wants & WANT_USERS && !jobs->squeue.has[USER])
        warnings_add(slurm->query->warnings, "the recording has no user names");
    return (struct command){.argv = jobs->squeue.argv,
                            .environment = environment,
                            .need = jobs->squeue.has[TRES] ? COMMAND_JUDGED : COMMAND_REQUIRED,
                            .on_bytes = read_bytes,
                            .on_end = check_whole,
                            .context = slurm};
}

bool slurm_jobs_are_plain(const struct slurm *slurm)
{
    return !slurm->jobs->squeue.has[TRES];
}

/* tres-alloc has GPUs only where AccountingStorageTRES does; the owner's own words always have. */
static bool read_gpus(struct cluster *cluster, char *const *field, int64_t nodes,
                      struct resources *need)
{
    const int64_t times[] = {1, nodes, max64(slurm_amount(field[TASK_COUNT], 1), 1)};
    bool all_known = true;
    for (enum column column = JOB_GRES; column <= TASK_GRES && need->of[RESOURCE_GPUS] == 0;
         column++)
        all_known = slurm_add_gpus(cluster, field[column], times[column - JOB_GRES], false, need);
    int64_t booked = slurm_amount_in(field[TRES], "gres/gpu");
    if (need->of[RESOURCE_GPUS] == 0)
        slurm_add_gpus(cluster, field[TRES], 1, false, need);
    if (booked != UNKNOWN)
        need->of[RESOURCE_GPUS] = booked;
    return all_known;
}

/* NAME[:COUNT], between commas or semicolons. False if one is not among the cluster's. */
static bool read_licences(const struct cluster *cluster, char *list, struct resources *need)
{
    bool all_known = true;
    for (char *item, *part[2]; (item = text_next_word(&list, ",;"));) {
        int64_t count = text_split(item, ':', part, 2) == 2 ? slurm_amount(part[1], 1) : 1;
        enum resource licence = cluster_find_resource(cluster, part[0], NAMED_SHARED);
        if (licence != RESOURCE_NONE)
            need->of[licence] = count;
        all_known &= licence != RESOURCE_NONE;
    }
    return all_known;
}

struct request {
    uint32_t shape;
    bool in_reservation;
};

/* For the caller to free; `field` points into it. */
static char *split_request(const struct slurm_jobs *jobs, size_t number, char **field)
{
    char *text = xstrdup(jobs->requests.items[number].text);
    squeue_split_request(&jobs->squeue, text, field);
    return text;
}

static struct request read_request(struct slurm *slurm, size_t number)
{
    char *field[COLUMN_COUNT], *text = split_request(slurm->jobs, number, field);
    int64_t nodes = min64(max64(slurm_amount_in(field[TRES], "node"), 1), CORES_LIMIT);
    int64_t cpus = slurm_amount_in(field[TRES], "cpu");
    struct shape shape = {.need.of[RESOURCE_MEMORY] = slurm_amount_in(field[TRES], "mem")};
    /* Otherwise Slurm may spread it over more nodes, or unevenly. */
    if (slurm_amount(field[MOST_NODES], 0) == nodes &&
        (nodes == 1 || capped_product(slurm_amount(field[CPUS_PER_NODE], 0), nodes) == cpus))
        shape.pieces = (uint32_t)nodes;
    shape.apart = shape.pieces > 1;
    shape.constrained = !read_gpus(slurm->cluster, field, nodes, &shape.need);
    if (!slurm_is_none(field[LICENCES]))
        shape.constrained |= !read_licences(slurm->cluster, field[LICENCES], &shape.need);
    for (enum column column = FEATURES; column < COLUMN_COUNT; column++)
        shape.constrained |= !slurm_is_none(field[column]);
    struct request request = {cluster_shape(slurm->cluster, &shape),
                              !slurm_is_none(field[RESERVATION])};
    free(text);
    return request;
}

struct licences {
    struct cluster *cluster;
    struct intern_table named; /* by jobs: the cluster has room for only a few */
};

static int read_licence(void *context, char *line, struct error *err)
{
    (void)err;
    static const char *const keys[] = {"LicenseName", "Total", "Free"};
    struct licences *licences = context;
    char *field[COUNT_OF(keys)];
    slurm_pick(line, keys, COUNT_OF(keys), field);
    int64_t total = slurm_amount(field[1], UNKNOWN), left = slurm_amount(field[2], UNKNOWN);
    if (intern_find(&licences->named, field[0]) == NOT_FOUND || total == UNKNOWN || left == UNKNOWN)
        return 0;
    enum resource licence = cluster_resource(licences->cluster, field[0], NAMED_SHARED);
    if (licence != RESOURCE_NONE)
        cluster_add_limit(licences->cluster,
                          &(struct limit){LIMIT_RUNNING, licence, total, ALL_QUEUES,
                                          .use_is_given = true, .used = total - left,
                                          .source = "Licenses"});
    return 0;
}

/* Without an answer, the jobs' reasons still tell which of them wait for a licence. */
static int ask_for_licences(struct slurm *slurm, struct error *err)
{
    struct licences licences = {.cluster = slurm->cluster};
    for (size_t i = 0; slurm->config.has_licences && i < slurm->jobs->requests.count; i++) {
        char *field[COLUMN_COUNT], *text = split_request(slurm->jobs, i, field);
        for (char *name;
             !slurm_is_none(field[LICENCES]) && (name = text_next_word(&field[LICENCES], ",;:"));)
            intern_add(&licences.named, name);
        free(text);
    }
    struct command command = {.argv = WORDS("scontrol", "--oneliner", "show", "licenses"),
                              .need = COMMAND_OPTIONAL,
                              .leaves_time = true,
                              .on_line = read_licence,
                              .context = &licences};
    int result = licences.named.count ? runner_run(slurm->query->runner, &command, 1, err) : 0;
    if (command.answered)
        cluster_note_policy(slurm->cluster, POLICY_READ, "licences");
    else if (licences.named.count)
        cluster_note_policy(slurm->cluster, POLICY_UNREAD, "licences: %s", command.problem.message);
    intern_free(&licences.named);
    return result;
}

int slurm_describe_jobs(struct slurm *slurm, struct error *err)
{
    struct cluster *cluster = slurm->cluster;
    const struct slurm_jobs *jobs = slurm->jobs;
    cluster->knows |= KNOWS_BLOCKED_JOBS;
    if (jobs->squeue.has[TRES] || slurm->config.lacks_gpus)
        cluster->knows |= KNOWS_JOB_GPUS;
    if (!jobs->squeue.has[TRES])
        return 0;
    if (ask_for_licences(slurm, err) < 0)
        return -1;
    struct request *requests = xcalloc(jobs->requests.count, sizeof *requests);
    for (size_t i = 0; i < jobs->requests.count; i++)
        requests[i] = read_request(slurm, i);
    for (size_t i = 0; i < slurm->place_count; i++)
        slurm->places[i].in_reservation =
            requests[cluster->jobs[slurm->places[i].job].shape].in_reservation;
    for (size_t i = 0; i < cluster->job_count; i++)
        cluster->jobs[i].shape = requests[cluster->jobs[i].shape].shape;
    free(requests);
    return 0;
}

void slurm_jobs_free(struct slurm_jobs *jobs)
{
    if (!jobs)
        return;
    squeue_free(&jobs->squeue);
    intern_free(&jobs->kind_keys);
    free(jobs->kinds);
    lines_free(&jobs->lines);
    intern_free(&jobs->requests);
    free(jobs);
}
