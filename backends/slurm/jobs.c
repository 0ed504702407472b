#include "backends/slurm/jobs.h"

#include <stdlib.h>

#include "backends/slurm/values.h"
#include "base/number.h"
#include "base/text.h"
#include "model/job_name.h"
#include "model/tasks.h"

/* `Field:|` is the field at its full width, then '|'. No field is free text of the job's owner.
 * Reason holds blanks and commas, so it comes last. */
#define LEADING_FIELDS                                                                             \
    "JobID:|,ArrayTaskID:|,Partition:|,State:|,NumCPUs:|,NumNodes:|,TimeLimit:|,SubmitTime:|,"     \
    "EligibleTime:|,StartTime:|,PriorityLong:|,GroupID:|,"

/* A job that came while squeue ran is eligible a moment after `now`, and is not deferred. */
#define ELIGIBLE_SLACK_S 5

enum field {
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
    USER, /* only when asked for, like the next */
    ARRAY,
    FIELD_COUNT = ARRAY + 2,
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
    {"REQUEUED", JOB_OTHER},     {"REQUEUE_FED", JOB_OTHER},   {"REVOKED", JOB_OTHER},
    {"EXPEDITING", JOB_OTHER},
};

static enum job_state state_named(const struct slurm_jobs *jobs, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(name, states[i].name))
            return states[i].state;
    warnings_add(jobs->warnings, "squeue: jobs in the unknown state '%.40s' count as other", name);
    return JOB_OTHER;
}

static enum blocked_by blocker_of(const struct job *job, const char *reason)
{
    static const char *const requests[] = {"BadConstraints",     "PartitionConfig",
                                           "PartitionNodeLimit", "PartitionTimeLimit",
                                           "Invalid*",           "*NotAllowed",
                                           "*PerJob*",           "QOSMin*",
                                           "*PerNode",           NULL};
    static const char *const limits[] = {"JobArrayTaskLimit", "Assoc*", "QOS*", "Max*", NULL};
    if (text_equal(reason, "Priority")) /* nearly all, in a deep queue */
        return BLOCKED_BY_NOTHING;
    /* Slurm also says this of nodes that are only busy or planned for another job. */
    if (text_starts_with(reason, "ReqNodeNotAvail"))
        return job->start_time != UNKNOWN || strstr(reason, "for other job") ? BLOCKED_BY_NOTHING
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

static void classify_pending(struct job *job, const char *reason, int64_t now)
{
    if (job->priority == 0 || text_starts_with(reason, "Dependency"))
        job->state = JOB_HELD;
    else if (is_deferred(job, reason, now))
        job->state = JOB_DEFERRED;
    else
        job->blocked_by = (uint8_t)blocker_of(job, reason);
}

/* A pending job has the list as it was typed: "short,long", even "grid,,grid,". */
static uint32_t queue_set_of(struct slurm_jobs *jobs, char *partitions)
{
    size_t known = jobs->partition_lists.count, count = 0;
    uint32_t number = intern_add(&jobs->partition_lists, partitions), *members = NULL;
    if (number < known)
        return jobs->queue_sets[number];
    for (char *name; (name = text_next_word(&partitions, ","));)
        *APPEND(members, count) = cluster_queue(jobs->cluster, name);
    *APPEND(jobs->queue_sets, known) = cluster_queue_set(jobs->cluster, members, count);
    free(members);
    return jobs->queue_sets[number];
}

static int read_numbers(char *const *field, struct job *job, struct error *err)
{
    int64_t id, cores, priority, gid;
    if (slurm_count(field[ID], "job id", INT64_MAX, &id, err) < 0 ||
        slurm_count(field[CPUS], "CPU count", INT64_MAX, &cores, err) < 0 ||
        slurm_count(field[PRIORITY], "priority", INT64_MAX, &priority, err) < 0 ||
        slurm_count(field[GID], "group id", UINT32_MAX, &gid, err) < 0 ||
        slurm_time_limit(field[LIMIT], &job->walltime_s, err) < 0 ||
        slurm_time(field[SUBMIT], &job->submit_time, err) < 0 ||
        slurm_time(field[ELIGIBLE], &job->eligible_time, err) < 0 ||
        slurm_time(field[START], &job->start_time, err) < 0)
        return -1;
    if (!text_equal(field[TASKS], "N/A") && !count_indices(field[TASKS], -1, &job->tasks))
        return fail(err, "bad list of array tasks '%.80s'", field[TASKS]);
    job->cores = cap_cores(cores, job->tasks);
    job->priority = (double)priority;
    return 0;
}

/* A task that has left its array's record has a JobID of its own, which its owner does not know. */
static void name_tasks(const struct slurm_jobs *jobs, char *const *field, const struct job *job)
{
    bool told = jobs->form == ROWS_WITH_ARRAYS, several = job->tasks > 1;
    if (text_equal(field[TASKS], "N/A") || !(told || several))
        return;
    struct cluster *cluster = jobs->cluster;
    char *name = xasprintf(strpbrk(field[TASKS], ",-%") ? "%s_[%s]" : "%s_%s",
                           field[told ? ARRAY : ID], field[TASKS]);
    cluster_edit_detail(cluster, cluster->job_count - 1)->name =
        arena_strdup(&cluster->arena, name);
    struct job_name parsed = job_name_parse(name);
    name[parsed.base_length] = '\0';
    if (parsed.throttle != UNLIMITED)
        cluster_add_limit(cluster, &(struct limit){LIMIT_RUNNING, RESOURCE_JOBS, parsed.throttle,
                                                   ALL_QUEUES, .holder = HOLDER_ARRAY, .name = name,
                                                   .source = "ArrayTaskThrottle"});
    free(name);
}

static int read_row(void *context, char *line, struct error *err)
{
    struct slurm_jobs *jobs = context;
    struct cluster *cluster = jobs->cluster;
    if (!*line)
        return 0;
    char *field[FIELD_COUNT];
    size_t count = USER + 1 + jobs->form;
    struct job job = job_blank();
    if (slurm_split(line, field, count, err) < 0 || read_numbers(field, &job, err) < 0)
        return jobs->in_long_reason ? 0 : -1;
    if (!*field[STATE] || !*field[PARTITIONS])
        return fail(err, "job %s has no state or no partition", field[ID]);

    const char *reason = field[count - 1];
    jobs->in_long_reason = text_starts_with(reason, "burst_buffer/");
    job.id = field[ID];
    job.queues = queue_set_of(jobs, field[PARTITIONS]);
    job.owner = cluster_owner(cluster, jobs->form != ROWS_PLAIN ? field[USER] : "", field[GID], "");
    job.reason = text_equal(reason, "None") ? 0 : cluster_reason(cluster, reason);
    job.state = (uint8_t)state_named(jobs, field[STATE]);
    if (job.state == JOB_QUEUED)
        classify_pending(&job, reason, cluster->now);
    if (cluster_add_job(cluster, &job, err) < 0)
        return -1;
    if (jobs->names_tasks || strchr(field[TASKS], '%')) /* every plan needs a throttle */
        name_tasks(jobs, field, &job);

    if (job.state == JOB_FINISHED)
        cluster->finished_jobs += cluster->finished_jobs == UNKNOWN ? 0 : job.tasks;
    else
        cluster->array_parents += job.tasks > 1;
    if (job_holds_cpus(&job) || job.state == JOB_SUSPENDED || job.state == JOB_OTHER)
        jobs->occupying_cores += job.cores;
    return 0;
}

static void choose_form(struct slurm_jobs *jobs, enum slurm_row_form form, bool finished)
{
    static const char *const fields[] = {
        [ROWS_PLAIN] = LEADING_FIELDS "Reason:",
        [ROWS_WITH_USERS] = LEADING_FIELDS "UserName:|,Reason:",
        [ROWS_WITH_ARRAYS] = LEADING_FIELDS "UserName:|,ArrayJobID:|,Reason:",
    };
    const char **word = jobs->argv;
    *word++ = "squeue";
    *word++ = "--all"; /* hidden and restricted partitions too */
    *word++ = "--local";
    *word++ = "--noheader";
    if (finished)
        *word++ = "--states=all";
    *word++ = "--sort=i";
    *word++ = "-O";
    *word++ = fields[form];
    *word = NULL;
    jobs->form = form;
    jobs->cluster->finished_jobs = finished ? 0 : UNKNOWN;
}

struct command slurm_jobs_command(struct slurm_jobs *jobs, const struct query *query,
                                  struct cluster *cluster)
{
    /* Without BITSTR_LEN a list of tasks is cut at 64 characters. Without ARRAY_UNIQUE, which
     * 23.02 drops, held tasks merge into their array's row. */
    static const char *const environment[] = {"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0",
                                              "SQUEUE_ARRAY_UNIQUE=1", NULL};
    *jobs = (struct slurm_jobs){.cluster = cluster, .warnings = query->warnings};
    bool users = query->wants & WANT_USERS, finished = query->wants & WANT_FINISHED;
    jobs->names_tasks = query->wants & WANT_DETAILS;
    unsigned wanted = jobs->names_tasks ? ROWS_WITH_ARRAYS : users ? ROWS_WITH_USERS : ROWS_PLAIN;
    /* A recording may have been made with other wants. Those with users are tried first, and the
     * last try is the first again. */
    static const enum slurm_row_form forms[ROW_FORM_COUNT][ROW_FORM_COUNT] = {
        {ROWS_PLAIN, ROWS_WITH_USERS, ROWS_WITH_ARRAYS},
        {ROWS_WITH_USERS, ROWS_WITH_ARRAYS, ROWS_PLAIN},
        {ROWS_WITH_ARRAYS, ROWS_WITH_USERS, ROWS_PLAIN},
    };
    for (unsigned try = 0; try <= 2 * ROW_FORM_COUNT; try++) {
        choose_form(jobs, forms[wanted][try % ROW_FORM_COUNT],
                    finished != (try / ROW_FORM_COUNT == 1));
        if (runner_can_answer(query->runner, jobs->argv))
            break;
    }
    if (users && jobs->form == ROWS_PLAIN)
        warnings_add(query->warnings, "the recording has no user names");
    return (struct command){
        .argv = jobs->argv, .environment = environment, .on_line = read_row, .context = jobs};
}

void slurm_jobs_free(struct slurm_jobs *jobs)
{
    intern_free(&jobs->partition_lists);
    free(jobs->queue_sets);
}
