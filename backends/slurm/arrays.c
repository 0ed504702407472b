/* Names the tasks of arrays, and takes apart the rows in which squeue, from 23.02, merges an
 * array's waiting tasks whatever their states. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/slurm/slurm.h"
#include "model/job_name.h"

#define MIXED_ARRAYS_LIMIT 5000 /* their numbers make one argument */

struct mixed_array {
    uint32_t job;
    struct job rest;       /* the tasks that have not left the array's own record */
    struct buffer indices; /* of those */
    int64_t first, last;   /* of the range that is not yet in `indices`; or UNKNOWN */
};

/* One that has a record of its own. */
struct lone_task {
    struct job job;
    uint32_t array; /* number in array_ids */
    const char *index;
};

struct tasks {
    struct slurm *slurm;
    struct intern_table array_ids;
    struct mixed_array *arrays; /* by number in array_ids */
    struct intern_table ids;    /* of tasks; first those that squeue has listed already */
    struct lone_task *lone;
    size_t lone_count;
};

/* A task that has left its array's record has a JobID of its own, which its owner does not know. */
void slurm_name_tasks(struct cluster *cluster, size_t job, const char *array, const char *tasks)
{
    char *name = xasprintf(strpbrk(tasks, ",-%") ? "%s_[%s]" : "%s_%s", array, tasks);
    cluster_edit_detail(cluster, job)->name = arena_strdup(&cluster->arena, name);
    int64_t throttle = job_name_parse(name).throttle;
    if (throttle != UNLIMITED)
        cluster_add_limit(cluster, &(struct limit){LIMIT_RUNNING, RESOURCE_JOBS, throttle,
                                                   ALL_QUEUES, .holder = HOLDER_ARRAY,
                                                   .name = array, .source = "ArrayTaskThrottle"});
    free(name);
}

static void end_range(struct mixed_array *array)
{
    if (array->first == UNKNOWN)
        return;
    buffer_printf(&array->indices, "%s%" PRId64, array->indices.length ? "," : "", array->first);
    if (array->last > array->first)
        buffer_printf(&array->indices, "-%" PRId64, array->last);
}

static int read_task(void *context, char *line, struct error *err)
{
    enum {
        ID,
        ARRAY,
        INDEX,
        ELIGIBLE,
        PRIORITY,
        REASON,
        FIELD_COUNT
    };
    struct tasks *tasks = context;
    struct slurm *slurm = tasks->slurm;
    char *field[FIELD_COUNT];
    int64_t index, priority, eligible_time;
    if (slurm_split(line, field, FIELD_COUNT, err) < 0 ||
        slurm_count(field[INDEX], "task", TASKS_LIMIT, &index, err) < 0 ||
        slurm_count(field[PRIORITY], "priority", INT64_MAX, &priority, err) < 0 ||
        slurm_time(field[ELIGIBLE], &eligible_time, err) < 0)
        return -1;
    uint32_t number = intern_find(&tasks->array_ids, field[ARRAY]);
    if (number == NOT_FOUND)
        return 0;
    struct mixed_array *array = &tasks->arrays[number];
    struct job job = slurm->cluster->jobs[array->job];
    job.state = JOB_QUEUED;
    job.blocked_by = BLOCKED_BY_NOTHING;
    job.eligible_time = eligible_time;
    job.priority = (double)priority;
    const struct slurm_reason reason = slurm_read_reason(slurm->cluster, field[REASON]);
    slurm_apply_reason(&job, &reason, slurm->cluster->now);

    size_t known = tasks->ids.count;
    if (text_equal(field[ID], job.id)) {
        array->rest = job;
        if (array->first == UNKNOWN || index != array->last + 1) {
            end_range(array);
            array->first = index;
        }
        array->last = index;
    } else if (intern_add(&tasks->ids, field[ID]) == known) {
        job.id = tasks->ids.items[known].text;
        job.tasks = 1;
        job.start_time = UNKNOWN;
        *APPEND(tasks->lone, tasks->lone_count) =
            (struct lone_task){job, number, arena_strdup(&slurm->arena, field[INDEX])};
    }
    return 0;
}

/* The merged row's count stands, as `squeue --array` loses the last task of a stepped array. */
static int add_tasks(struct cluster *cluster, const struct tasks *tasks, struct error *err)
{
    for (size_t i = 0; i < tasks->array_ids.count; i++) {
        struct mixed_array *array = &tasks->arrays[i];
        if (array->first == UNKNOWN)
            continue;
        end_range(array);
        cluster->jobs[array->job] = array->rest;
        slurm_name_tasks(cluster, array->job, tasks->array_ids.items[i].text, array->indices.bytes);
    }
    for (size_t i = 0; i < tasks->lone_count; i++) {
        const struct lone_task *task = &tasks->lone[i];
        struct job *rest = &cluster->jobs[tasks->arrays[task->array].job];
        if (rest->tasks == 1)
            continue;
        rest->tasks--;
        if (cluster_add_job(cluster, &task->job, err) < 0)
            return -1;
        slurm_name_tasks(cluster, cluster->job_count - 1, tasks->array_ids.items[task->array].text,
                         task->index);
    }
    return 0;
}

/* Gives squeue's option for them, for the caller to free. */
static char *list_arrays(struct tasks *tasks)
{
    const struct slurm *slurm = tasks->slurm;
    const struct cluster *cluster = slurm->cluster;
    struct buffer option = {0};
    for (size_t i = 0; i < slurm->mixed_array_count && i < MIXED_ARRAYS_LIMIT; i++) {
        const char *name = cluster_job_detail(cluster, slurm->mixed_arrays[i]).name;
        size_t known = tasks->array_ids.count, length = strspn(name, "0123456789");
        if (intern_add_bytes(&tasks->array_ids, name, length) < known)
            continue;
        buffer_printf(&option, "%s%.*s", known ? "," : "--jobs=", (int)length, name);
        *APPEND(tasks->arrays, known) =
            (struct mixed_array){.job = slurm->mixed_arrays[i], .first = UNKNOWN};
    }
    for (size_t i = 0; i < cluster->detail_count; i++)
        if (cluster->details[i].name)
            intern_add(&tasks->ids, cluster->jobs[i].id);
    return buffer_take(&option);
}

int slurm_split_arrays(struct slurm *slurm, struct error *err)
{
    if (slurm->mixed_array_count == 0)
        return 0;
    struct tasks tasks = {.slurm = slurm};
    char *option = list_arrays(&tasks);
    struct command command = {
        .argv = WORDS("squeue", "--array", "--all", "--local", "--noheader", "--states=PENDING",
                      "--sort=i", option, "-O",
                      "JobID:|,ArrayJobID:|,ArrayTaskID:|,EligibleTime:|,PriorityLong:|,Reason:"),
        .environment = WORDS("SLURM_TIME_FORMAT=%s"),
        .if_none = "Invalid job id", /* the only array has just ended */
        .on_line = read_task,
        .context = &tasks};
    int result = runner_run(slurm->query->runner, &command, 1, err);
    if (result == 0)
        result = add_tasks(slurm->cluster, &tasks, err);
    for (size_t i = 0; i < tasks.array_ids.count; i++)
        buffer_free(&tasks.arrays[i].indices);
    intern_free(&tasks.array_ids);
    intern_free(&tasks.ids);
    free(tasks.arrays);
    free(tasks.lone);
    free(option);
    return result;
}
