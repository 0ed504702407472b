#include "backends/pbs/job.h"

#include "backends/common/dates.h"
#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

/* clang-format off */
enum field {
    STATE, QUEUE, OWNER, USER, GROUP, HOLDS, PRIORITY, COMMENT, DEPEND, SUBSTATE,
    CREATED, ELIGIBLE, NOT_BEFORE, STARTED, TORQUE_STARTED, ESTIMATE, WALLTIME,
    NCPUS, PROCS, NODES, TASK_REQUEST, EXEC_HOST,
    ARRAY_ID, REMAINING, TASK_STATES, RUN_LIMIT, INDICES, IDLE_LIMIT, FIELD_COUNT,
};

const char *const pbs_job_fields[FIELD_COUNT + 1] = {
    [STATE] = "job_state", [QUEUE] = "queue",
    [OWNER] = "Job_Owner", [USER] = "euser", [GROUP] = "egroup",
    [HOLDS] = "Hold_Types", [PRIORITY] = "Priority", [COMMENT] = "comment", [DEPEND] = "depend",
    [SUBSTATE] = "substate",
    [CREATED] = "ctime", [ELIGIBLE] = "etime", [NOT_BEFORE] = "Execution_Time",
    [STARTED] = "stime", [TORQUE_STARTED] = "start_time", [ESTIMATE] = "estimated.start_time",
    [WALLTIME] = "Resource_List.walltime",
    [NCPUS] = "Resource_List.ncpus", [PROCS] = "Resource_List.procs",
    [NODES] = "Resource_List.nodes", [TASK_REQUEST] = "L_Request", [EXEC_HOST] = "exec_host",
    [ARRAY_ID] = "array_id", [REMAINING] = "array_indices_remaining",
    [TASK_STATES] = "array_state_count", [RUN_LIMIT] = "max_run_subjobs",
    [INDICES] = "job_array_request", [IDLE_LIMIT] = "idle_slot_limit",
};
/* clang-format on */
_Static_assert(FIELD_COUNT <= PBS_FIELD_LIMIT, "a record keeps too few fields");

static enum job_state state_named(const char *letter, struct warnings *warnings)
{
    static const struct {
        char letter;
        enum job_state state;
    } states[] = {
        {'Q', JOB_QUEUED},   {'R', JOB_RUNNING},   {'H', JOB_HELD},      {'W', JOB_DEFERRED},
        {'E', JOB_EXITING},  {'S', JOB_SUSPENDED}, {'U', JOB_SUSPENDED}, {'T', JOB_TRANSITIONING},
        {'C', JOB_FINISHED}, {'F', JOB_FINISHED},  {'X', JOB_FINISHED},  {'M', JOB_FINISHED},
        {'B', JOB_QUEUED}, /* an array that has begun: the state of its remaining tasks */
    };
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (letter[0] == states[i].letter && !letter[1])
            return states[i].state;
    warnings_add(warnings, "qstat: jobs in the unknown state '%.40s' count as other", letter);
    return JOB_OTHER;
}

/* 12.server, 12[].server or 12[3].server. */
static int read_id(char *id, struct pbs_job *out, struct error *err)
{
    id[strcspn(id, ".")] = '\0';
    out->job.id = id;
    const char *cursor = strchr(id, '[');
    if (!cursor)
        return 0;
    out->array_id_length = (size_t)(cursor++ - id);
    out->kind = scan_count(&cursor, &out->index) ? PBS_ARRAY_TASK : PBS_ARRAY_PARENT;
    return *cursor == ']' ? 0 : fail(err, "bad job id '%.80s'", id);
}

/* Epoch seconds in XML, local time in text. */
static int64_t time_of(const char *text, const struct query *query)
{
    int64_t time;
    struct tm date;
    if (!text || text_equal(text, "UNKNOWN")) /* an estimate that the scheduler withdrew */
        return UNKNOWN;
    if (parse_count(text, TIME_LIMIT, &time))
        return time;
    if (scan_date(&text, &date) && date.tm_year != DATE_NO_YEAR)
        return runner_epoch(query->runner, date);
    warnings_add(query->warnings, "qstat: some jobs' times cannot be read, and stay unknown");
    return UNKNOWN;
}

static bool has_started(const struct job *job)
{
    return job_holds_cpus(job) || job->state == JOB_SUSPENDED || job->state == JOB_FINISHED;
}

static void read_times(const struct pbs_record *record, const struct query *query, struct job *job)
{
    enum field started = pbs_value(record, STARTED) ? STARTED : TORQUE_STARTED;
    job->submit_time = time_of(pbs_value(record, CREATED), query);
    job->eligible_time = max64(time_of(pbs_value(record, ELIGIBLE), query),
                               time_of(pbs_value(record, NOT_BEFORE), query));
    job->start_time = time_of(pbs_value(record, has_started(job) ? started : ESTIMATE), query);

    const char *walltime = pbs_value(record, WALLTIME);
    if (!walltime)
        job->walltime_s = UNLIMITED;
    else if (!parse_clock_duration(walltime, &job->walltime_s))
        job->walltime_s = UNKNOWN;
}

/* Torque takes nearly any text for a request, and no job's owner may fail the query. */
static int64_t requested_count(const char *text)
{
    int64_t count;
    return text && parse_count(text, INT64_MAX, &count) ? min64(count, CORES_LIMIT) : 0;
}

/* A queue's defaults can stand beside the job's own request, so the largest one counts. */
static int64_t torque_request(const struct pbs_record *record)
{
    char *nodes = pbs_value(record, NODES);
    char *tasks = pbs_value(record, TASK_REQUEST);
    int64_t cores =
        max64(requested_count(pbs_value(record, PROCS)), requested_count(pbs_value(record, NCPUS)));
    cores = max64(cores, nodes ? pbs_count_node_request(nodes) : 0);
    cores = max64(cores, tasks ? pbs_count_task_request(tasks) : 0);
    return max64(cores, 1);
}

static int read_cores(const struct pbs_record *record, enum pbs_dialect dialect, struct job *job,
                      struct error *err)
{
    int64_t cores = 1;
    char *hosts = pbs_value(record, EXEC_HOST);
    if (dialect == DIALECT_OPENPBS) {
        const char *sum = pbs_value(record, NCPUS);
        if (sum && !parse_integer(sum, &cores))
            return pbs_record_is_bad(record, NCPUS, err);
        if (cores < 0) /* the server's sum over the chunks has overflowed */
            cores = INT64_MAX;
    } else if (!hosts || !has_started(job)) { /* a requeued job keeps its exec_host */
        cores = torque_request(record);
    } else if (!pbs_count_exec_host(hosts, &cores)) {
        return pbs_record_is_bad(record, EXEC_HOST, err);
    }
    job->cores = cap_cores(cores, 1);
    return 0;
}

static void read_owner(const struct pbs_record *record, struct cluster *cluster,
                       struct pbs_job *out)
{
    char *owner = pbs_value(record, OWNER);
    const char *user = pbs_value(record, USER);
    const char *group = pbs_value(record, GROUP);
    if (owner)
        owner[strcspn(owner, "@")] = '\0';
    out->submitter = owner ? owner : "";
    out->job.owner = cluster_owner(cluster, user ? user : out->submitter, group ? group : "", "");
}

/* OpenPBS prints Q for an array's tasks, whatever keeps the array from running. */
static void settle_queued_state(const struct pbs_record *record, int64_t now, struct pbs_job *out)
{
    const char *holds = pbs_value(record, HOLDS);
    struct job *job = &out->job;
    out->held_by_limit = holds && strchr(holds, 'l');
    if (job->state != JOB_QUEUED || out->kind == PBS_PLAIN_JOB)
        return;
    if (holds && *holds && !text_equal(holds, "n"))
        job->state = JOB_HELD;
    else if (pbs_value(record, NOT_BEFORE) && job->eligible_time > now)
        job->state = JOB_DEFERRED;
}

static const char *reason_for_hold(const struct pbs_record *record)
{
    const char *holds = pbs_value(record, HOLDS);
    switch (holds ? holds[0] : 'n') {
    case 'u':
        return "User hold";
    case 'o':
        return "Operator hold";
    case 's':
        return pbs_value(record, DEPEND) ? "Dependency" : "System hold";
    case 'l':
        return "Array slot limit";
    default:
        return "";
    }
}

/* The scheduler's comment, without its prefix and the amounts that differ from job to job. */
static const char *reason_in_comment(char *comment, struct job *job)
{
    static const char *const limits[] = {
        "*limit reached for *", "User has reached *",  "Group has reached *", "Project has *",
        "* per-* limit *",      "would exceed [gpu]*", "* subjobs limit *",   NULL};
    bool never = text_starts_with(comment, "Can Never Run: ");
    if (!never && !text_starts_with(comment, "Not Running: "))
        return ""; /* about an earlier run, or the array's start */
    char *reason = strchr(comment, ':') + 2;
    char *amounts = strstr(reason, " (R: ");
    if (amounts)
        *amounts = '\0';
    if (never)
        job->blocked_by = BLOCKED_BY_REQUEST;
    else if (strstr(reason, "limit") && text_matches(reason, limits))
        job->blocked_by = BLOCKED_BY_LIMIT;
    return text_trim(reason);
}

static void read_reason(const struct pbs_record *record, struct cluster *cluster, struct job *job)
{
    char *comment = pbs_value(record, COMMENT);
    int64_t run_limit = requested_count(pbs_value(record, RUN_LIMIT));
    const char *reason = "";
    if (job->state == JOB_HELD) {
        reason = reason_for_hold(record);
    } else if (job->state != JOB_QUEUED) {
        return;
    } else if (run_limit > 0 &&
               pbs_labelled_count(pbs_value(record, TASK_STATES), "Running:") >= run_limit) {
        reason = "Number of concurrent running subjobs limit reached";
        job->blocked_by = BLOCKED_BY_LIMIT;
    } else if (comment) {
        reason = reason_in_comment(comment, job);
    }
    job->reason = cluster_reason(cluster, reason);
}

int pbs_read_job(struct pbs_record *record, enum pbs_dialect dialect, const struct query *query,
                 struct cluster *cluster, struct pbs_job *out, struct error *err)
{
    *out = (struct pbs_job){.job = job_blank(), .idle_task_limit = UNKNOWN};
    struct job *job = &out->job;
    const char *state = pbs_value(record, STATE);
    const char *queue = pbs_value(record, QUEUE);
    if (!state || !queue)
        return pbs_record_lacks(record, state ? QUEUE : STATE, err);
    job->state = (uint8_t)state_named(state, query->warnings);
    if (read_id(record->name.bytes, out, err) < 0 || read_cores(record, dialect, job, err) < 0)
        return -1;
    job->queues = cluster_single_queue_set(cluster, queue);
    read_owner(record, cluster, out);
    read_times(record, query, job);
    settle_queued_state(record, cluster->now, out);
    read_reason(record, cluster, job);

    int64_t number;
    if (pbs_value(record, PRIORITY) && parse_integer(pbs_value(record, PRIORITY), &number))
        job->priority = (double)number;
    if (pbs_value(record, IDLE_LIMIT) && parse_integer(pbs_value(record, IDLE_LIMIT), &number))
        out->idle_task_limit = min64(max64(number, UNKNOWN), TASKS_LIMIT);
    out->indices = pbs_value(record, dialect == DIALECT_TORQUE ? INDICES : REMAINING);
    out->moved = text_equal(state, "M");
    out->is_stand_in = dialect == DIALECT_OPENPBS && out->kind == PBS_ARRAY_TASK &&
                       text_equal(state, "Q") && !pbs_value(record, ARRAY_ID);
    out->shown_in_full = pbs_value(record, SUBSTATE) != NULL;
    return 0;
}
