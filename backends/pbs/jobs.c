#include "backends/pbs/jobs.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

#define DEFAULT_IDLE_TASK_LIMIT 300
#define MERGED_TASKS_LIMIT 100000 /* keeps tasks times cores within the model's bound */

/* What the listed tasks of an array show. */
struct pbs_array {
    int64_t highest_index;
    uint32_t queued, held, deferred;
    bool is_live, has_slot_limit;
};

static uint32_t unstarted_tasks(const struct pbs_array *array)
{
    return array->queued + array->held + array->deferred;
}

static uint32_t array_of(struct pbs_jobs *jobs, const struct pbs_job *read)
{
    uint32_t number = intern_add_bytes(&jobs->array_ids, read->job.id, read->array_id_length);
    if (number == jobs->array_count)
        *APPEND(jobs->arrays, jobs->array_count) = (struct pbs_array){.highest_index = -1};
    return number;
}

static void mark_live(struct pbs_jobs *jobs, struct pbs_array *array)
{
    jobs->cluster->array_parents += !array->is_live;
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

static void inherit(const struct job *parent, struct job *task)
{
    if (task->state != JOB_QUEUED)
        return;
    task->start_time = parent->start_time; /* the estimate is on the parent alone */
    if (parent->state != JOB_QUEUED || parent->blocked_by != BLOCKED_BY_NOTHING) {
        task->reason = parent->reason;
        task->blocked_by = parent->blocked_by;
    }
    if (parent->state == JOB_HELD || parent->state == JOB_DEFERRED)
        task->state = parent->state;
}

static int add_job(struct pbs_jobs *jobs, struct job *job, struct error *err)
{
    job->cores = cap_cores(job->cores, job->tasks);
    jobs->last_array = 0;
    if (job->state == JOB_FINISHED && job->start_time == UNKNOWN)
        return 0; /* it has no wait to learn from */
    return cluster_add_job(jobs->cluster, job, err);
}

static int add_task(struct pbs_jobs *jobs, struct pbs_job *read, struct error *err)
{
    struct job *job = &read->job;
    uint32_t number = array_of(jobs, read);
    struct pbs_array *array = &jobs->arrays[number];
    if (jobs->parent.id.length > 0 && jobs->parent.array == number)
        inherit(&jobs->parent.job, job);
    if (job->state != JOB_FINISHED)
        mark_live(jobs, array);
    array->highest_index = max64(array->highest_index, read->index);
    array->has_slot_limit |= read->held_by_limit;
    array->queued += job->state == JOB_QUEUED;
    array->held += job->state == JOB_HELD;
    array->deferred += job->state == JOB_DEFERRED;
    if (job->state != JOB_QUEUED && job->state != JOB_HELD && job->state != JOB_DEFERRED)
        return add_job(jobs, job, err);

    if (jobs->last_array == number + 1) {
        struct job *last = &jobs->cluster->jobs[jobs->cluster->job_count - 1];
        if (are_alike(last, job) && last->tasks < MERGED_TASKS_LIMIT) {
            last->tasks++;
            return 0;
        }
    }
    jobs->last_array = number + 1;
    return cluster_add_job(jobs->cluster, job, err);
}

static void remember_parent(struct pbs_jobs *jobs, const struct pbs_job *read)
{
    buffer_truncate(&jobs->parent.id, 0);
    if (jobs->dialect != DIALECT_OPENPBS || read->job.state == JOB_FINISHED)
        return;
    buffer_add_text(&jobs->parent.id, read->job.id);
    jobs->parent.job = read->job;
    jobs->parent.array = array_of(jobs, read);
    if (!read->indices || !count_indices(read->indices, -1, &jobs->parent.unstarted))
        jobs->parent.unstarted = 0; /* "-" */
}

static void note_visibility(struct pbs_jobs *jobs, const struct pbs_job *read)
{
    jobs->counted += read->job.state != JOB_FINISHED && !read->is_stand_in;
    jobs->shown_in_full |= read->shown_in_full;
    if (!jobs->first_submitter)
        jobs->first_submitter = xstrdup(read->submitter);
    else if (!jobs->several_owners)
        jobs->several_owners = !text_equal(jobs->first_submitter, read->submitter);
}

static int read_job(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_jobs *jobs = context;
    struct cluster *cluster = jobs->cluster;
    struct pbs_job read;
    if (pbs_read_job(record, jobs->dialect, jobs->query, cluster, &read, err) < 0)
        return -1;
    note_visibility(jobs, &read);
    if (read.moved)
        return 0;
    if (read.kind == PBS_ARRAY_PARENT) {
        remember_parent(jobs, &read);
        return 0;
    }
    if (read.kind == PBS_ARRAY_TASK)
        return add_task(jobs, &read, err);
    if (read.job.state == JOB_FINISHED && cluster->finished_jobs != UNKNOWN)
        cluster->finished_jobs++;
    return add_job(jobs, &read.job, err);
}

const char *const *pbs_jobs_argv(enum pbs_dialect dialect, bool history)
{
    static const char *const torque[] = {"qstat", "-x", "-t", NULL};
    static const char *const live[] = {"qstat", "-f", "-t", "-w", NULL};
    static const char *const all[] = {"qstat", "-fx", "-t", "-w", NULL};
    if (dialect == DIALECT_TORQUE)
        return torque;
    return history ? all : live;
}

struct command pbs_jobs_command(struct pbs_jobs *jobs, bool history)
{
    const char *const *argv = pbs_jobs_argv(jobs->dialect, history);
    pbs_listing_free(&jobs->listing);
    jobs->listing = (struct pbs_listing){
        .record = {.fields = pbs_job_fields}, .handle = read_job, .context = jobs};
    jobs->cluster->finished_jobs = history || jobs->dialect == DIALECT_TORQUE ? 0 : UNKNOWN;
    if (jobs->dialect == DIALECT_TORQUE)
        return pbs_xml_command(&jobs->listing, argv, "Job", "Job_Id");
    return pbs_text_command(&jobs->listing, argv, "Job Id: ");
}

/* Torque keeps a set number of tasks waiting, and creates the next when one starts or is deleted.
 * With clearly fewer, all have been created: higher indices have ended and were purged. */
static bool may_have_uncreated_tasks(const struct pbs_jobs *jobs, const struct pbs_array *array,
                                     int64_t limit)
{
    if (limit <= 0)
        limit = jobs->idle_task_limit > 0 ? jobs->idle_task_limit : DEFAULT_IDLE_TASK_LIMIT;
    return unstarted_tasks(array) >= limit - limit / 10;
}

/* The summary's own state is unreliable, so uncreated tasks are like most of those that wait. */
static enum job_state state_of_uncreated(const struct pbs_array *array)
{
    if (array->has_slot_limit || array->held > array->queued + array->deferred)
        return JOB_HELD;
    return array->deferred > array->queued ? JOB_DEFERRED : JOB_QUEUED;
}

static int read_summary(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_jobs *jobs = context;
    struct pbs_job read;
    if (!strstr(record->name.bytes, "[]"))
        return 0;
    if (pbs_read_job(record, jobs->dialect, jobs->query, jobs->cluster, &read, err) < 0)
        return -1;
    uint32_t number = intern_find_bytes(&jobs->array_ids, read.job.id, read.array_id_length);
    if (number == NOT_FOUND || !read.indices)
        return 0;
    const struct pbs_array *array = &jobs->arrays[number];
    if (!may_have_uncreated_tasks(jobs, array, read.idle_task_limit))
        return 0;

    uint32_t tasks;
    if (!count_indices(read.indices, array->highest_index, &tasks)) {
        warnings_add(jobs->query->warnings, "qstat: of array %.40s, only the created tasks count",
                     read.job.id);
        return 0;
    }
    read.job.state = (uint8_t)state_of_uncreated(array);
    read.job.start_time = UNKNOWN;
    read.job.tasks = tasks;
    return tasks > 0 ? add_job(jobs, &read.job, err) : 0;
}

static int add_uncreated_tasks(struct pbs_jobs *jobs, struct error *err)
{
    jobs->summaries = (struct pbs_listing){
        .record = {.fields = pbs_job_fields}, .handle = read_summary, .context = jobs};
    const char *const *argv = WORDS("qstat", "-x");
    struct command command = pbs_xml_command(&jobs->summaries, argv, "Job", "Job_Id");
    if (runner_run(jobs->query->runner, &command, 1, err) < 0)
        return -1;
    if (jobs->summaries.count > 0)
        return 0;
    error_set(err, "qstat -x lists no jobs, but qstat -x -t lists array tasks");
    return COLLECT_JOBS_HIDDEN;
}

/* No total shows it if OpenPBS's list stops among the waiting tasks of its last array. */
static int complete_last_array(struct pbs_jobs *jobs, struct error *err)
{
    struct pbs_array *array = &jobs->arrays[jobs->parent.array];
    if (jobs->parent.unstarted <= unstarted_tasks(array))
        return 0;
    struct job rest = jobs->parent.job;
    rest.id = jobs->parent.id.bytes;
    rest.tasks = jobs->parent.unstarted - unstarted_tasks(array);
    if (rest.state != JOB_QUEUED && rest.state != JOB_HELD && rest.state != JOB_DEFERRED)
        return 0;
    mark_live(jobs, array);
    return add_job(jobs, &rest, err);
}

int pbs_add_unlisted_tasks(struct pbs_jobs *jobs, int64_t idle_task_limit, struct error *err)
{
    jobs->idle_task_limit = idle_task_limit;
    if (jobs->dialect == DIALECT_OPENPBS)
        return jobs->parent.id.length > 0 ? complete_last_array(jobs, err) : 0;
    bool creates_all_at_once = strverscmp(jobs->cluster->version, "6.1") < 0;
    if (jobs->cluster->array_parents == 0 || creates_all_at_once)
        return 0;
    return add_uncreated_tasks(jobs, err);
}

void pbs_jobs_free(struct pbs_jobs *jobs)
{
    pbs_listing_free(&jobs->listing);
    pbs_listing_free(&jobs->summaries);
    intern_free(&jobs->array_ids);
    buffer_free(&jobs->parent.id);
    free(jobs->arrays);
    free(jobs->first_submitter);
}
