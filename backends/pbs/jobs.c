/* The list of jobs, with the array tasks that it leaves out. */
#include <math.h>
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

#define DEFAULT_IDLE_TASK_LIMIT 300
#define MERGED_TASKS_LIMIT 100000 /* keeps tasks times cores within the model's bound */

/* clang-format off */
enum field {
    STATE, QUEUE, OWNER, USER, GROUP, USER_LIST, GROUP_LIST, PROJECT,
    HOLDS, PRIORITY, COMMENT, DEPEND, SUBSTATE, RERUNABLE,
    CREATED, ELIGIBLE, ELIGIBLE_FOR, NOT_BEFORE, STARTED, TORQUE_STARTED, ESTIMATE,
    WALLTIME, NEEDNODES, REQUEST, TASK_REQUEST, EXEC_HOST, EXEC_GPUS, VNODES, ESTIMATED_VNODES,
    ARRAY_ID, REMAINING, TASK_STATES, RUN_LIMIT, INDICES, IDLE_LIMIT, FIELD_COUNT,
};

static const char *const fields[FIELD_COUNT + 1] = {
    [STATE] = "job_state", [QUEUE] = "queue", [OWNER] = "Job_Owner", [USER] = "euser",
    [GROUP] = "egroup", [USER_LIST] = "User_List", [GROUP_LIST] = "group_list",
    [PROJECT] = "project",
    [HOLDS] = "Hold_Types", [PRIORITY] = "Priority", [COMMENT] = "comment", [DEPEND] = "depend",
    [SUBSTATE] = "substate", [RERUNABLE] = "Rerunable",
    [CREATED] = "ctime", [ELIGIBLE] = "etime", [ELIGIBLE_FOR] = "eligible_time",
    [NOT_BEFORE] = "Execution_Time", [STARTED] = "stime", [TORQUE_STARTED] = "start_time",
    [ESTIMATE] = "estimated.start_time",
    /* The first two differ from job to job, and so are kept out of the request. */
    [WALLTIME] = "Resource_List.walltime", [NEEDNODES] = "Resource_List.neednodes",
    [REQUEST] = "Resource_List.", [TASK_REQUEST] = "L_Request",
    [EXEC_HOST] = "exec_host", [EXEC_GPUS] = "exec_gpus", [VNODES] = "exec_vnode",
    [ESTIMATED_VNODES] = "estimated.exec_vnode",
    [ARRAY_ID] = "array_id", [REMAINING] = "array_indices_remaining",
    [TASK_STATES] = "array_state_count", [RUN_LIMIT] = "max_run_subjobs",
    [INDICES] = "job_array_request", [IDLE_LIMIT] = "idle_slot_limit",
};
/* clang-format on */
_Static_assert(FIELD_COUNT <= PBS_FIELD_LIMIT, "a record keeps too few fields");

/* What one record says. The job's id lasts as long as the record. */
struct entry {
    struct job job;
    struct pbs_job own;
    enum {
        PLAIN_JOB,
        ARRAY_PARENT,
        ARRAY_TASK
    } kind;
    size_t array_id_length; /* of the start of job.id that an array's records share */
    int64_t index;          /* of a task */
    const char *submitter;
    bool held_by_limit; /* Torque holds the tasks beyond an array's slot limit */
};

/* What the listed tasks of an array show. */
struct array {
    int64_t highest_index;
    uint32_t queued, held, deferred;
    bool is_live, has_slot_limit;
};

struct pbs_job_reader {
    struct pbs_server *server;
    struct pbs_listing listing;
    char *first_submitter; /* NULL if no job was listed */
    struct intern_table array_ids;
    struct array *arrays;
    size_t array_count;
    uint32_t last_array; /* 1 + the index of the array of the cluster's last job, or 0 */
    struct {
        struct entry entry;
        struct buffer id;
        uint32_t array, unstarted;
    } parent; /* the last one listed, if `id` is not empty; its tasks follow it */
};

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

/* 12, 12[] or 12[3]. */
static int read_id(const char *id, struct entry *out, struct error *err)
{
    out->job.id = id;
    const char *cursor = strchr(id, '[');
    if (!cursor)
        return 0;
    out->array_id_length = (size_t)(cursor++ - id);
    out->kind = scan_count(&cursor, &out->index) ? ARRAY_TASK : ARRAY_PARENT;
    return *cursor == ']' ? 0 : fail(err, "bad job id '%.80s'", id);
}

/* Most of a job's times are that of its submission, and reading one is slow. */
static int64_t time_of(const struct pbs_record *record, enum field field, const struct job *job,
                       const struct query *query)
{
    const char *text = pbs_value(record, field), *created = pbs_value(record, CREATED);
    if (!text || text_equal(text, "UNKNOWN")) /* an estimate that the scheduler withdrew */
        return UNKNOWN;
    if (field != CREATED && created && text_equal(text, created))
        return job->submit_time;
    int64_t time = pbs_time(text, query->runner);
    if (time == UNKNOWN)
        warnings_add(query->warnings, "qstat: some jobs' times cannot be read, and stay unknown");
    return time;
}

static bool has_started(const struct job *job)
{
    return job_holds_cpus(job) || job->state == JOB_SUSPENDED || job->state == JOB_FINISHED;
}

static void read_times(const struct pbs_record *record, const struct query *query, struct job *job)
{
    enum field started = pbs_value(record, STARTED) ? STARTED : TORQUE_STARTED;
    job->submit_time = time_of(record, CREATED, job, query);
    job->eligible_time =
        max64(time_of(record, ELIGIBLE, job, query), time_of(record, NOT_BEFORE, job, query));
    job->start_time = time_of(record, has_started(job) ? started : ESTIMATE, job, query);

    const char *walltime = pbs_value(record, WALLTIME);
    if (!walltime)
        job->walltime_s = UNLIMITED;
    else if (!parse_clock_duration(walltime, &job->walltime_s))
        job->walltime_s = UNKNOWN;
}

/* Torque's running jobs count with what they hold. A requeued job keeps its exec_host. */
static int read_request(struct pbs_server *server, const struct pbs_record *record,
                        struct entry *out, struct error *err)
{
    struct job *job = &out->job;
    bool is_torque = server->dialect == DIALECT_TORQUE, runs = has_started(job);
    char *vnodes = pbs_value(record, is_torque ? EXEC_GPUS : runs ? VNODES : ESTIMATED_VNODES);
    if (vnodes && *vnodes && job->state != JOB_FINISHED)
        out->own.vnodes = arena_strdup(&server->arena, vnodes);

    struct buffer *settings = &server->scratch;
    buffer_truncate(settings, 0);
    pbs_record_copy(record, REQUEST, settings);
    if (pbs_value(record, TASK_REQUEST))
        pbs_add_setting(settings, fields[TASK_REQUEST], pbs_value(record, TASK_REQUEST));
    int64_t gpus;
    if (is_torque && runs && vnodes && pbs_count_exec_host(vnodes, &gpus))
        buffer_printf(settings, "%s%c%d%c", fields[EXEC_GPUS], '\0', (int)gpus, '\0');
    uint32_t queue = server->cluster->queue_sets[job->queues].members[0];
    if (pbs_add_request(server, queue, &out->own.request, err) < 0)
        return fail_within(err, "job %.80s", job->id);

    int64_t cores = server->requests[out->own.request].cores;
    char *hosts = pbs_value(record, EXEC_HOST);
    if (is_torque && runs && hosts && !pbs_count_exec_host(hosts, &cores))
        return pbs_record_is_bad(record, EXEC_HOST, err);
    job->cores = cap_cores(cores, 1);
    return 0;
}

/* Of NAME[@HOST],...: the name for the server's host, or else the one for any. Or `otherwise`. */
static const char *name_for_host(char *list, const char *host, const char *otherwise)
{
    size_t length = strcspn(host, ".");
    for (char *entry, *parts[2]; list && (entry = text_next_word(&list, ", "));)
        if (text_split(entry, '@', parts, 2) == 1)
            otherwise = parts[0];
        else if (strcspn(parts[1], ".") == length && strncmp(parts[1], host, length) == 0)
            return parts[0];
    return otherwise;
}

/* euser and egroup are hidden from an ordinary account, but the lists that set them are not. */
static void read_owner(const struct pbs_record *record, const char *host, struct cluster *cluster,
                       struct entry *out)
{
    char *submitter = pbs_value(record, OWNER);
    if (submitter) {
        submitter[strcspn(submitter, "@")] = '\0';
        out->submitter = submitter;
    }
    struct owner owner = {.user = pbs_value(record, USER),
                          .group = pbs_value(record, GROUP),
                          .account = pbs_value(record, PROJECT)};
    if (!owner.user)
        owner.user = name_for_host(pbs_value(record, USER_LIST), host, out->submitter);
    if (!owner.group)
        owner.group = name_for_host(pbs_value(record, GROUP_LIST), host, "");
    out->job.owner = cluster_add_owner(cluster, &owner);
}

/* OpenPBS prints Q for an array's tasks, whatever keeps the array from running. */
static void settle_queued_state(const struct pbs_record *record, int64_t now, struct entry *out)
{
    const char *holds = pbs_value(record, HOLDS);
    struct job *job = &out->job;
    out->held_by_limit = holds && strchr(holds, 'l');
    if (job->state != JOB_QUEUED || out->kind == PLAIN_JOB)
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
    /* Licences, and the hours of dedicated and prime time, hold a job back like a limit. */
    static const char *const others[] = {"Insufficient amount of server",
                                         "Insufficient amount of queue",
                                         "Dedicated time",
                                         "Job would cross dedicated",
                                         "Job will run in",
                                         "Job will cross into"};
    bool never = text_starts_with(comment, "Can Never Run: ");
    if (!never && !text_starts_with(comment, "Not Running: "))
        return ""; /* about an earlier run, or the array's start */
    char *reason = strchr(comment, ':') + 2;
    char *amounts = strstr(reason, " (R: ");
    if (amounts)
        *amounts = '\0';
    bool limited = strstr(reason, "limit") && text_matches(reason, limits);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        limited |= text_starts_with(reason, others[i]);
    job->blocked_by = never ? BLOCKED_BY_REQUEST : limited ? BLOCKED_BY_LIMIT : BLOCKED_BY_NOTHING;
    return text_trim(reason);
}

static void read_reason(const struct pbs_record *record, struct cluster *cluster, struct job *job)
{
    char *comment = pbs_value(record, COMMENT);
    int64_t run_limit = pbs_labelled_count(pbs_value(record, RUN_LIMIT), "");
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

/* Changes the record. Adds the job's queue, owner and reason to the cluster, but not the job. */
static int read_entry(struct pbs_server *server, struct pbs_record *record, struct entry *out,
                      struct error *err)
{
    struct cluster *cluster = server->cluster;
    *out = (struct entry){.job = job_blank(), .submitter = ""};
    struct job *job = &out->job;
    const char *state = pbs_value(record, STATE);
    const char *queue = pbs_value(record, QUEUE);
    if (!state || !queue)
        return pbs_record_lacks(record, state ? QUEUE : STATE, err);
    job->state = (uint8_t)state_named(state, server->query->warnings);
    job->queues = cluster_single_queue_set(cluster, queue);
    char *id[2];
    bool names_server = text_split(record->name.bytes, '.', id, 2) == 2;
    if (read_id(id[0], out, err) < 0 || read_request(server, record, out, err) < 0)
        return -1;
    read_owner(record, names_server ? id[1] : "", cluster, out);
    read_times(record, server->query, job);
    settle_queued_state(record, cluster->now, out);
    read_reason(record, cluster, job);

    int64_t number;
    if (pbs_value(record, PRIORITY) && parse_integer(pbs_value(record, PRIORITY), &number))
        job->priority = (double)number;
    number = pbs_amount_asked(pbs_value(record, ELIGIBLE_FOR));
    out->own.eligible_s = (uint32_t)min64(max64(number, 0), INT32_MAX) & INT32_MAX;
    out->own.rerunable = pbs_is_true(pbs_value(record, RERUNABLE));
    return 0;
}

static uint32_t unstarted_tasks(const struct array *array)
{
    return array->queued + array->held + array->deferred;
}

static bool is_unstarted(const struct job *job)
{
    return job->state == JOB_QUEUED || job->state == JOB_HELD || job->state == JOB_DEFERRED;
}

static uint32_t array_of(struct pbs_job_reader *reader, const struct entry *entry)
{
    uint32_t number = intern_add_bytes(&reader->array_ids, entry->job.id, entry->array_id_length);
    if (number == reader->array_count)
        *APPEND(reader->arrays, reader->array_count) = (struct array){.highest_index = -1};
    return number;
}

static void mark_live(struct pbs_job_reader *reader, struct array *array)
{
    reader->server->cluster->array_parents += !array->is_live;
    array->is_live = true;
}

static bool are_alike(const struct job *a, const struct job *b)
{
    return a->state == b->state && a->cores == b->cores && a->queues == b->queues &&
           a->owner == b->owner && a->reason == b->reason && a->blocked_by == b->blocked_by &&
           a->walltime_s == b->walltime_s && a->submit_time == b->submit_time &&
           a->eligible_time == b->eligible_time && a->start_time == b->start_time &&
           !islessgreater(a->priority, b->priority);
}

/* The estimate is on the parent alone, and its nodes are those of one task. */
static void inherit(struct entry *parent, struct entry *task)
{
    if (task->job.state != JOB_QUEUED)
        return;
    task->job.start_time = parent->job.start_time;
    task->own.vnodes = parent->own.vnodes;
    parent->own.vnodes = NULL;
    if (parent->job.state != JOB_QUEUED || parent->job.blocked_by != BLOCKED_BY_NOTHING) {
        task->job.reason = parent->job.reason;
        task->job.blocked_by = parent->job.blocked_by;
    }
    if (parent->job.state == JOB_HELD || parent->job.state == JOB_DEFERRED)
        task->job.state = parent->job.state;
}

static int add_job(struct pbs_job_reader *reader, struct entry *entry, struct error *err)
{
    struct pbs_server *server = reader->server;
    struct job *job = &entry->job;
    job->cores = cap_cores(job->cores, job->tasks);
    reader->last_array = 0;
    if (job->state == JOB_FINISHED && job->start_time == UNKNOWN)
        return 0; /* it has no wait to learn from */
    *APPEND(server->jobs, server->job_count) = entry->own;
    return cluster_add_job(server->cluster, job, err);
}

static int add_task(struct pbs_job_reader *reader, struct entry *entry, struct error *err)
{
    const struct pbs_server *server = reader->server;
    struct job *job = &entry->job;
    uint32_t number = array_of(reader, entry);
    struct array *array = &reader->arrays[number];
    if (reader->parent.id.length > 0 && reader->parent.array == number)
        inherit(&reader->parent.entry, entry);
    if (job->state != JOB_FINISHED)
        mark_live(reader, array);
    array->highest_index = max64(array->highest_index, entry->index);
    array->has_slot_limit |= entry->held_by_limit;
    array->queued += job->state == JOB_QUEUED;
    array->held += job->state == JOB_HELD;
    array->deferred += job->state == JOB_DEFERRED;
    if (!is_unstarted(job))
        return add_job(reader, entry, err);

    if (reader->last_array == number + 1) {
        struct job *last = &server->cluster->jobs[server->job_count - 1];
        if (are_alike(last, job) && last->tasks < MERGED_TASKS_LIMIT &&
            server->jobs[server->job_count - 1].request == entry->own.request) {
            last->tasks++;
            return 0;
        }
    }
    int result = add_job(reader, entry, err);
    reader->last_array = number + 1;
    return result;
}

static void remember_parent(struct pbs_job_reader *reader, const struct entry *entry,
                            const char *remaining)
{
    buffer_truncate(&reader->parent.id, 0);
    if (reader->server->dialect != DIALECT_OPENPBS || entry->job.state == JOB_FINISHED)
        return;
    buffer_add_text(&reader->parent.id, entry->job.id);
    reader->parent.entry = *entry;
    reader->parent.array = array_of(reader, entry);
    if (!remaining || !count_indices(remaining, -1, &reader->parent.unstarted))
        reader->parent.unstarted = 0; /* "-" */
}

/* No counter includes the tasks that OpenPBS has not made yet, and prints from their parent. */
static void note_visibility(struct pbs_job_reader *reader, const struct pbs_record *record,
                            const struct entry *entry)
{
    struct pbs_server *server = reader->server;
    bool is_stand_in = server->dialect == DIALECT_OPENPBS && entry->kind == ARRAY_TASK &&
                       text_equal(pbs_value(record, STATE), "Q") && !pbs_value(record, ARRAY_ID);
    server->listed_jobs++;
    server->counted_jobs += entry->job.state != JOB_FINISHED && !is_stand_in;
    server->shown_in_full |= pbs_value(record, SUBSTATE) != NULL;
    if (!reader->first_submitter)
        reader->first_submitter = xstrdup(entry->submitter);
    else if (!server->several_owners)
        server->several_owners = !text_equal(reader->first_submitter, entry->submitter);
}

static int read_job(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_job_reader *reader = context;
    struct cluster *cluster = reader->server->cluster;
    struct entry entry;
    if (read_entry(reader->server, record, &entry, err) < 0)
        return -1;
    note_visibility(reader, record, &entry);
    if (text_equal(pbs_value(record, STATE), "M")) /* another server answers for it now */
        return 0;
    if (entry.kind == ARRAY_PARENT) {
        remember_parent(reader, &entry, pbs_value(record, REMAINING));
        return 0;
    }
    if (entry.kind == ARRAY_TASK)
        return add_task(reader, &entry, err);
    if (entry.job.state == JOB_FINISHED && cluster->finished_jobs != UNKNOWN)
        cluster->finished_jobs++;
    return add_job(reader, &entry, err);
}

/* With `history`, OpenPBS lists its finished jobs too. Torque always does. */
static const char *const *jobs_argv(enum pbs_dialect dialect, bool history)
{
    static const char *const torque[] = {"qstat", "-x", "-t", NULL};
    static const char *const live[] = {"qstat", "-f", "-t", "-w", NULL};
    static const char *const all[] = {"qstat", "-fx", "-t", "-w", NULL};
    if (dialect == DIALECT_TORQUE)
        return torque;
    return history ? all : live;
}

static struct command jobs_command(struct pbs_job_reader *reader, bool history,
                                   pbs_record_handler *handle)
{
    enum pbs_dialect dialect = reader->server->dialect;
    pbs_listing_free(&reader->listing);
    reader->listing =
        (struct pbs_listing){.record.fields = fields, .handle = handle, .context = reader};
    if (dialect == DIALECT_TORQUE)
        return pbs_xml_command(&reader->listing, jobs_argv(dialect, history), "Job", "Job_Id");
    return pbs_text_command(&reader->listing, jobs_argv(dialect, history), "Job Id: ");
}

/* A recording may have been made with other wants. */
static bool asks_for_history(const struct query *query)
{
    bool wanted = query->wants & WANT_FINISHED;
    if (runner_can_answer(query->runner, jobs_argv(DIALECT_OPENPBS, wanted)))
        return wanted;
    return !wanted && runner_can_answer(query->runner, jobs_argv(DIALECT_OPENPBS, true));
}

int pbs_list_jobs(struct pbs_job_reader *reader, struct command *other, struct error *err)
{
    const struct pbs_server *server = reader->server;
    const struct query *query = server->query;
    bool history = server->dialect == DIALECT_OPENPBS && asks_for_history(query);
    struct command commands[] = {jobs_command(reader, history, read_job), *other};
    commands[0].need = history ? COMMAND_JUDGED : COMMAND_REQUIRED;
    server->cluster->finished_jobs = history || server->dialect == DIALECT_TORQUE ? 0 : UNKNOWN;
    if (runner_run(query->runner, commands, COUNT_OF(commands), err) < 0)
        return -1;
    *other = commands[1];

    /* OpenPBS refuses -x unless it keeps finished jobs, but exits 0 all the same. */
    if (server->listed_jobs > 0 || !strstr(commands[0].errors, "job history"))
        return commands[0].answered ? 0 : command_failure(&commands[0], err);
    warnings_add(query->warnings,
                 "finished jobs are unknown, since the server's job_history_enable is off");
    server->cluster->finished_jobs = UNKNOWN;
    struct command again = jobs_command(reader, false, read_job);
    return runner_run(query->runner, &again, 1, err);
}

/* Torque keeps a set number of tasks waiting, and creates the next when one starts or is deleted.
 * With clearly fewer, all have been created: higher indices have ended and were purged. */
static bool may_have_uncreated_tasks(const struct pbs_server *server,
                                     const struct pbs_record *record, const struct array *array)
{
    int64_t limit = pbs_labelled_count(pbs_value(record, IDLE_LIMIT), "");
    if (limit == 0)
        limit = pbs_labelled_count(pbs_find(server->own.settings, "", fields[IDLE_LIMIT]), "");
    if (limit == 0)
        limit = DEFAULT_IDLE_TASK_LIMIT;
    return unstarted_tasks(array) >= limit - limit / 10;
}

/* The summary's own state is unreliable, so uncreated tasks are like most of those that wait. */
static enum job_state state_of_uncreated(const struct array *array)
{
    if (array->has_slot_limit || array->held > array->queued + array->deferred)
        return JOB_HELD;
    return array->deferred > array->queued ? JOB_DEFERRED : JOB_QUEUED;
}

static int read_summary(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_job_reader *reader = context;
    struct entry entry;
    if (!strstr(record->name.bytes, "[]"))
        return 0;
    if (read_entry(reader->server, record, &entry, err) < 0)
        return -1;
    const char *indices = pbs_value(record, INDICES);
    uint32_t number = intern_find_bytes(&reader->array_ids, entry.job.id, entry.array_id_length);
    if (number == NOT_FOUND || !indices)
        return 0;
    const struct array *array = &reader->arrays[number];
    if (!may_have_uncreated_tasks(reader->server, record, array))
        return 0;

    if (!count_indices(indices, array->highest_index, &entry.job.tasks)) {
        warnings_add(reader->server->query->warnings,
                     "qstat: of array %.40s, only the created tasks count", entry.job.id);
        return 0;
    }
    entry.job.state = (uint8_t)state_of_uncreated(array);
    entry.job.start_time = UNKNOWN;
    return entry.job.tasks > 0 ? add_job(reader, &entry, err) : 0;
}

/* The last array may have ended since its tasks were listed, so the query is worth repeating. */
static int add_uncreated_tasks(struct pbs_job_reader *reader, struct error *err)
{
    struct command command = jobs_command(reader, false, read_summary);
    command.argv = WORDS("qstat", "-x");
    if (runner_run(reader->server->query->runner, &command, 1, err) < 0)
        return -1;
    if (reader->listing.count > 0)
        return 0;
    error_set(err, "qstat -x lists no jobs, but qstat -x -t lists array tasks");
    return COLLECT_ASK_AGAIN;
}

/* No total shows it if OpenPBS's list stops among the waiting tasks of its last array. */
static int complete_last_array(struct pbs_job_reader *reader, struct error *err)
{
    struct array *array = &reader->arrays[reader->parent.array];
    struct entry *rest = &reader->parent.entry;
    if (reader->parent.unstarted <= unstarted_tasks(array) || !is_unstarted(&rest->job))
        return 0;
    rest->job.id = reader->parent.id.bytes;
    rest->job.tasks = reader->parent.unstarted - unstarted_tasks(array);
    mark_live(reader, array);
    return add_job(reader, rest, err);
}

int pbs_add_unlisted_tasks(struct pbs_job_reader *reader, struct error *err)
{
    const struct cluster *cluster = reader->server->cluster;
    if (reader->server->dialect == DIALECT_OPENPBS)
        return reader->parent.id.length > 0 ? complete_last_array(reader, err) : 0;
    bool creates_all_at_once = strverscmp(cluster->version, "6.1") < 0;
    if (cluster->array_parents == 0 || creates_all_at_once)
        return 0;
    return add_uncreated_tasks(reader, err);
}

struct pbs_job_reader *pbs_job_reader_new(struct pbs_server *server)
{
    struct pbs_job_reader *reader = xcalloc(1, sizeof *reader);
    reader->server = server;
    return reader;
}

void pbs_job_reader_free(struct pbs_job_reader *reader)
{
    pbs_listing_free(&reader->listing);
    intern_free(&reader->array_ids);
    buffer_free(&reader->parent.id);
    free(reader->arrays);
    free(reader->first_submitter);
    free(reader);
}
