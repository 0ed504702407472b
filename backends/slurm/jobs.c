/* Reads squeue: each job's state and owner, what it asks for, and its nodes. */
#include <stdlib.h>

#include "backends/slurm/slurm.h"
#include "model/tasks.h"

/* A job that came while squeue ran is eligible a moment after `now`, and is not deferred. */
#define ELIGIBLE_SLACK_S 5
#define REQUEST_WIDTH 48
#define BLOCK_LENGTH 16

enum column {
    ID,
    TASKS,
    PARTITIONS,
    STATE,
    CPUS,
    NODES,
    LIMIT,
    SUBMIT,
    ELIGIBLE,
    START,
    PRIORITY,
    GID,
    USER, /* from here on, a plain form may lack it */
    ARRAY,
    NODE_LIST, /* from here on, it does */
    PLANNED_NODES,
    ACCOUNT,
    QOS,
    TRES, /* from here on, the job's request */
    MOST_NODES,
    CPUS_PER_NODE,
    TASK_COUNT,
    JOB_GRES, /* from here on, text that its owner wrote */
    NODE_GRES,
    TASK_GRES,
    LICENCES,
    FEATURES,
    RESERVATION,
    NAMED_NODES,
    COLUMN_COUNT,
};

static const char *const column_names[COLUMN_COUNT] = {
    "JobID",         "ArrayTaskID", "Partition",    "State",       "NumCPUs",      "NumNodes",
    "TimeLimit",     "SubmitTime",  "EligibleTime", "StartTime",   "PriorityLong", "GroupID",
    "UserName",      "ArrayJobID",  "NodeList",     "SchedNodes",  "Account",      "QOS",
    "tres-alloc",    "MaxNodes",    "MinCpus",      "NumTasks",    "tres-per-job", "tres-per-node",
    "tres-per-task", "Licenses",    "Feature",      "Reservation", "ReqNodes"};

struct row {
    char *field[COLUMN_COUNT];    /* the request stays in one piece, as many jobs have the same */
    int64_t number[COLUMN_COUNT]; /* what a field of digits alone says, or UNKNOWN */
    char *reason;
};

struct slurm_jobs {
    /* The form of a row. Reason holds blanks and commas, so it follows the columns. */
    bool has[COLUMN_COUNT];
    size_t count, before_request, before_fixed;
    enum column columns[COLUMN_COUNT]; /* by place in the row */
    struct buffer fixed;               /* the columns of fixed width, as they look when blank */
    struct buffer format;
    const char *argv[10];

    struct line_splitter lines;
    struct row row;       /* the columns that the form lacks stay empty */
    size_t separators;    /* that this row has had, up to the columns of fixed width */
    const char *in_fixed; /* the next byte's place in `fixed`, or NULL */
    bool in_long_reason;  /* the last row's is a burst buffer's message, of any number of lines */

    struct intern_table requests; /* until they are read, a job's `shape` is its number here */
};

static char no_text[] = "";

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

static enum blocked_by blocker_of(const struct job *job, const char *reason)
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
    if (text_listed(reason,
                    WORDS("Priority", "None", "BeginTime"))) /* nearly all, in a deep queue */
        return BLOCKED_BY_NOTHING;
    /* Slurm also says this of nodes that are only busy, planned for another job, or reserved. */
    if (text_starts_with(reason, "ReqNodeNotAvail"))
        return job->start_time != UNKNOWN || strstr(reason, "eserved for") ? BLOCKED_BY_NOTHING
                                                                           : BLOCKED_BY_REQUEST;
    if (text_matches(reason, requests))
        return BLOCKED_BY_REQUEST;
    return text_matches(reason, limits) ? BLOCKED_BY_LIMIT : BLOCKED_BY_NOTHING;
}

static bool is_deferred(const struct job *job, const char *reason, int64_t now)
{
    if (text_equal(reason, "BeginTime"))
        return job->eligible_time > now || job->eligible_time == UNKNOWN;
    return job->eligible_time > max64(now, job->submit_time) + ELIGIBLE_SLACK_S;
}

void slurm_apply_reason(struct cluster *cluster, struct job *job, const char *reason)
{
    job->reason = text_equal(reason, "None") ? 0 : cluster_reason(cluster, reason);
    if (job->state != JOB_QUEUED)
        return;
    if (job->priority == 0 || text_starts_with(reason, "Dependency"))
        job->state = JOB_HELD;
    else if (is_deferred(job, reason, cluster->now))
        job->state = JOB_DEFERRED;
    else
        job->blocked_by = (uint8_t)blocker_of(job, reason);
}

static int read_count(const struct row *row, enum column column, const char *what, int64_t limit,
                      int64_t *count, struct error *err)
{
    *count = row->number[column];
    return *count >= 0 && *count <= limit
               ? 0
               : slurm_count(row->field[column], what, limit, count, err);
}

static int read_time(const struct row *row, enum column column, int64_t *time, struct error *err)
{
    *time = min64(row->number[column], TIME_LIMIT);
    return *time >= 0 ? 0 : slurm_time(row->field[column], time, err);
}

static int read_numbers(const struct row *row, struct job *job, struct error *err)
{
    int64_t id, cores, priority, gid;
    if (read_count(row, ID, "job id", INT64_MAX, &id, err) < 0 ||
        read_count(row, CPUS, "CPU count", INT64_MAX, &cores, err) < 0 ||
        read_count(row, PRIORITY, "priority", INT64_MAX, &priority, err) < 0 ||
        read_count(row, GID, "group id", UINT32_MAX, &gid, err) < 0 ||
        slurm_time_limit(row->field[LIMIT], &job->walltime_s, err) < 0 ||
        read_time(row, SUBMIT, &job->submit_time, err) < 0 ||
        read_time(row, ELIGIBLE, &job->eligible_time, err) < 0 ||
        read_time(row, START, &job->start_time, err) < 0)
        return -1;
    const char *tasks = row->field[TASKS];
    if (!text_equal(tasks, "N/A") && !count_indices(tasks, -1, &job->tasks))
        return fail(err, "bad list of array tasks '%.80s'", tasks);
    job->cores = cap_cores(cores, job->tasks);
    job->priority = (double)priority;
    return 0;
}

/* Gives the end of a field. Most are numbers, which are read on the way, and the others are too
 * short for strchr() to pay. */
static char *scan_field(char *text, int64_t *number)
{
    const char *end = text;
    if (!scan_count(&end, number) || *end != '|')
        *number = UNKNOWN;
    while (*end != '|' && *end)
        end++;
    return text + (end - text);
}

static int split_row(struct slurm_jobs *jobs, char *line, struct error *err)
{
    struct row *row = &jobs->row;
    char *next = line;
    for (size_t place = 0; place < jobs->count; place++) {
        enum column column = jobs->columns[place];
        row->field[column] = next;
        next = column == TRES ? strchrnul(next, '|') : scan_field(next, &row->number[column]);
        if (!*next++)
            return fail(err, "expected %zu fields between '|', found '%.120s'", jobs->count + 1,
                        line);
    }
    for (size_t place = 1; place < jobs->count && place <= jobs->before_request; place++)
        row->field[jobs->columns[place]][-1] = '\0';
    next[-1] = '\0';
    row->reason = next;
    return 0;
}

static void remember(struct slurm *slurm, char *const *field)
{
    struct slurm_jobs *jobs = slurm->jobs;
    uint32_t index = (uint32_t)slurm->cluster->job_count - 1;
    struct job *job = &slurm->cluster->jobs[index];
    job->shape = intern_add(&jobs->requests, field[TRES]);
    const char *nodes = field[job->state == JOB_QUEUED ? PLANNED_NODES : NODE_LIST];
    if (job->state != JOB_FINISHED && !slurm_is_none(nodes))
        *APPEND(slurm->places, slurm->place_count) =
            (struct slurm_place){index, false, arena_strdup(&slurm->arena, nodes)};
}

static int read_row(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    struct slurm_jobs *jobs = slurm->jobs;
    struct cluster *cluster = slurm->cluster;
    if (!*line)
        return 0;
    struct job job = job_blank();
    if (split_row(jobs, line, err) < 0 || read_numbers(&jobs->row, &job, err) < 0)
        return jobs->in_long_reason ? 0 : -1;
    char *const *field = jobs->row.field, *reason = jobs->row.reason;
    if (!*field[STATE] || !*field[PARTITIONS])
        return fail(err, "job %s has no state or no partition", field[ID]);
    jobs->in_long_reason = text_starts_with(reason, "burst_buffer/");
    if (text_equal(field[STATE], "REVOKED")) /* it runs on another cluster of the federation */
        return 0;

    job.id = field[ID];
    job.queues = slurm_queue_set(slurm, field[PARTITIONS]);
    job.owner = cluster_add_owner(
        cluster, &(struct owner){field[USER], field[GID], "",
                                 slurm_is_none(field[ACCOUNT]) ? "" : field[ACCOUNT],
                                 .qos = slurm_is_none(field[QOS]) ? "" : field[QOS]});
    job.state = (uint8_t)state_named(slurm, field[STATE]);
    /* A job that was cancelled as it waited has that time as its start, but no nodes. */
    if (job.state == JOB_FINISHED && jobs->has[NODE_LIST] && slurm_is_none(field[NODE_LIST]))
        job.start_time = UNKNOWN;
    slurm_apply_reason(cluster, &job, reason);
    if (cluster_add_job(cluster, &job, err) < 0)
        return -1;
    if (!text_equal(field[TASKS], "N/A") && (jobs->has[ARRAY] || job.tasks > 1))
        slurm_name_tasks(cluster, cluster->job_count - 1, field[jobs->has[ARRAY] ? ARRAY : ID],
                         field[TASKS]);
    if (jobs->has[TRES])
        remember(slurm, field);
    if (jobs->has[TRES] && job.tasks > 1 && slurm_mixes_states(reason))
        *APPEND(slurm->mixed_arrays, slurm->mixed_array_count) = (uint32_t)cluster->job_count - 1;
    if (job.state == JOB_FINISHED)
        cluster->finished_jobs += cluster->finished_jobs == UNKNOWN ? 0 : job.tasks;
    else
        cluster->array_parents += job.tasks > 1;
    return 0;
}

/* A loop of fixed length, which the compiler turns into vector code. */
static size_t separators_in_block(const char *block)
{
    unsigned char count = 0;
    for (size_t i = 0; i < BLOCK_LENGTH; i++)
        count = (unsigned char)(count + (block[i] == '|'));
    return count;
}

/* Passes over a row's bytes, up to its end or its columns of fixed width. */
static char *skip_free_columns(struct slurm_jobs *jobs, char *byte, char *end)
{
    char *newline = memchr(byte, '\n', (size_t)(end - byte)), *stop = newline ? newline : end;
    size_t left = jobs->before_fixed - jobs->separators;
    for (size_t count; stop - byte >= BLOCK_LENGTH && (count = separators_in_block(byte)) < left;
         byte += BLOCK_LENGTH)
        left -= count;
    for (; left > 0 && byte != stop; byte++)
        left -= *byte == '|';
    bool has_reached = left == 0 && jobs->separators < jobs->before_fixed;
    jobs->separators = newline && !has_reached ? 0 : jobs->before_fixed - left;
    jobs->in_fixed = has_reached ? jobs->fixed.bytes : NULL;
    return has_reached ? byte : stop + (newline != NULL);
}

static char *guard_fixed_columns(struct slurm_jobs *jobs, char *byte, const char *end)
{
    const char *form = jobs->in_fixed;
    for (; byte != end && (*form == ' ' || *form == *byte) && *form; byte++, form++)
        if (*form == ' ' && (*byte == '|' || *byte == '\n'))
            *byte = '?';
    jobs->in_fixed = byte == end ? form : NULL;
    return byte;
}

/* sbatch takes line ends and '|' in the type of a GPU, and squeue prints them. So each column of an
 * owner's text has a fixed width, within which nothing counts as a separator. */
static int read_bytes(void *context, char *bytes, size_t length, struct error *err)
{
    struct slurm_jobs *jobs = ((struct slurm *)context)->jobs;
    for (char *byte = bytes, *end = bytes + length; jobs->has[TRES] && byte != end;)
        byte = jobs->in_fixed ? guard_fixed_columns(jobs, byte, end)
                              : skip_free_columns(jobs, byte, end);
    return lines_feed(&jobs->lines, bytes, length, err);
}

static int check_whole(void *context, struct error *err)
{
    const struct line_splitter *lines = &((struct slurm *)context)->jobs->lines;
    if (lines->partial.length > 0)
        return fail(err, "the output is cut in the middle of line %zu: '%.80s'", lines->number + 1,
                    lines->partial.bytes);
    return 0;
}

/* Where Slurm does not check an account or QOS, it prints it as it was typed. */
static bool has_use_for(const struct slurm_config *config, enum column column)
{
    if (column >= TASK_COUNT && column <= TASK_GRES)
        return config->has_gpus;
    return column == ACCOUNT ? config->enforces_associations
                             : column != QOS || config->enforces_qos;
}

/* `Field:|` is the field at its full width, then '|'. Of some, it only matters whether they are
 * set. */
static void choose_form(struct slurm *slurm, enum column end, bool finished)
{
    struct slurm_jobs *jobs = slurm->jobs;
    buffer_truncate(&jobs->format, 0);
    buffer_truncate(&jobs->fixed, 0);
    jobs->count = jobs->before_request = jobs->before_fixed = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        jobs->row.field[column] = no_text;
        if (!(jobs->has[column] = column < end && has_use_for(&slurm->config, column)))
            continue;
        bool is_read = column < LICENCES || (column == LICENCES && slurm->config.has_licences);
        int width = column < JOB_GRES ? 0 : is_read ? REQUEST_WIDTH : 1;
        jobs->columns[jobs->count++] = column;
        buffer_printf(&jobs->format, "%s:%.0d|,", column_names[column], width);
        if (width > 0)
            buffer_printf(&jobs->fixed, "%*s|", width, "");
        jobs->before_request += column < TRES;
        jobs->before_fixed += width == 0;
    }
    buffer_add_text(&jobs->format, "Reason:");

    const char **word = jobs->argv;
    *word++ = "squeue";
    *word++ = "--all"; /* hidden and restricted partitions too */
    *word++ = "--local";
    *word++ = "--noheader";
    if (finished)
        *word++ = "--states=all";
    *word++ = "--sort=i";
    *word++ = "-O";
    *word++ = jobs->format.bytes;
    *word = NULL;
}

/* The jobs that have just ended come with the same request to the controller, and teach the
 * estimator. A recording of the first release may have been made with other wants, so each of its
 * forms is tried; the last try is the first again. */
static void choose_answered_form(struct slurm *slurm, bool plain)
{
    static const enum column plain_ends[][3] = {
        {USER, ARRAY, NODE_LIST}, {ARRAY, NODE_LIST, USER}, {NODE_LIST, ARRAY, USER}};
    const struct runner *runner = slurm->query->runner;
    unsigned wants = slurm->query->wants;
    const enum column *ends = plain_ends[wants & WANT_DETAILS ? 2 : wants & WANT_USERS ? 1 : 0];
    bool finished = wants & WANT_FINISHED;
    choose_form(slurm, COLUMN_COUNT, true);
    slurm->cluster->finished_jobs = finished ? 0 : UNKNOWN;
    if (!plain && slurm->config.known && runner_can_answer(runner, slurm->jobs->argv))
        return;
    for (int try = 0; try <= 6; try++) {
        bool lists_finished = finished != (try / 3 == 1);
        choose_form(slurm, ends[try % 3], lists_finished);
        slurm->cluster->finished_jobs = lists_finished ? 0 : UNKNOWN;
        if (runner_can_answer(runner, slurm->jobs->argv))
            return;
    }
}

/* Without BITSTR_LEN a list of tasks is cut at 64 characters. Without ARRAY_UNIQUE, which 23.02
 * drops, held tasks merge into their array's row. */
static const char *const environment[] = {"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0",
                                          "SQUEUE_ARRAY_UNIQUE=1", NULL};

struct command slurm_jobs_command(struct slurm *slurm, bool plain)
{
    slurm_jobs_free(slurm->jobs);
    slurm->jobs = xcalloc(1, sizeof *slurm->jobs);
    slurm->jobs->lines = (struct line_splitter){.handle = read_row, .context = slurm};
    choose_answered_form(slurm, plain);
    if (slurm->query->wants & WANT_USERS && !slurm->jobs->has[USER])
        warnings_add(slurm->query->warnings, "the recording has no user names");
    return (struct command){.argv = slurm->jobs->argv,
                            .environment = environment,
                            .need = slurm->jobs->has[TRES] ? COMMAND_JUDGED : COMMAND_REQUIRED,
                            .on_bytes = read_bytes,
                            .on_end = check_whole,
                            .context = slurm};
}

bool slurm_jobs_are_plain(const struct slurm *slurm)
{
    return !slurm->jobs->has[TRES];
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
    char *text = xstrdup(jobs->requests.items[number].text), *parts[COLUMN_COUNT];
    size_t count = text_split(text, '|', parts, COLUMN_COUNT);
    for (enum column column = TRES; column < COLUMN_COUNT; column++)
        field[column] = no_text;
    for (size_t i = 0; i < count; i++)
        field[jobs->columns[jobs->before_request + i]] = text_trim(parts[i]);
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
    if (jobs->has[TRES] || slurm->config.lacks_gpus)
        cluster->knows |= KNOWS_JOB_GPUS;
    if (!jobs->has[TRES])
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
    buffer_free(&jobs->format);
    buffer_free(&jobs->fixed);
    lines_free(&jobs->lines);
    intern_free(&jobs->requests);
    free(jobs);
}
