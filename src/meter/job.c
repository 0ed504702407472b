#include "meter/job.h"

#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "meter/kernel.h"
#include "meter/qstat.h"
#include "meter/warn.h"

#define ANCESTOR_LIMIT 100
#define MOST_TASKS_THAT_ASK 64 /* of more, one on each node asks the scheduler */

static pid_t find_outer_meter(pid_t pid, struct buffer *scratch)
{
    struct process_stat stat;
    for (int i = 0; i < ANCESTOR_LIMIT; i++) {
        if (!parse_process_stat(kernel_read(scratch, "/proc/%d/stat", pid), &stat))
            break;
        if (i > 0 && text_equal(stat.name, METER_NAME))
            return pid;
        pid = stat.parent;
    }
    return 0;
}

void job_find(struct job *job, pid_t meter, const struct meter_options *options)
{
    struct buffer scratch = {0};
    *job = (struct job){.meter = meter, .outer_meter = find_outer_meter(meter, &scratch)};
    buffer_free(&scratch);
    allocation_read(&job->allocation);
    controllers_find(&job->controllers, &job->allocation, options->sysroot);
}

void job_ask_scheduler(struct job *job)
{
    struct allocation *allocation = &job->allocation;
    const struct task *task = &allocation->task;
    struct error err;
    if (!allocation->scheduler || !text_equal(allocation->scheduler, "pbs") ||
        !is_known(leading_count(allocation->job_id)) ||
        (task->count > MOST_TASKS_THAT_ASK && task->rank_here != 0))
        return;
    if (qstat_ask(allocation, &err) < 0)
        say_warning("the booking is only what the environment tells: %s", err.message);
}

static double given_or(int64_t option, double otherwise)
{
    return option > 0 ? (double)option : otherwise;
}

void job_settle(struct job *job, const struct meter_options *options)
{
    struct allocation *allocation = &job->allocation;
    struct booked *node = &allocation->node, *own = &allocation->own;
    struct buffer scratch = {0};
    node->cores = either(node->cores, cgroup_core_count(&job->controllers, &scratch));
    node->memory_bytes = either(node->memory_bytes, cgroup_own_limit(&job->controllers, &scratch));
    buffer_free(&scratch);

    const struct task *task = &allocation->task;
    double parts = is_known(task->rank) ? task->count_here : 1;
    own->cores = given_or(options->cores, either(task->cores, node->cores / parts));
    own->memory_bytes =
        given_or(options->memory_bytes, either(task->memory_bytes, node->memory_bytes / parts));
    own->gpus = node->gpus / parts;
    if (!is_known(task->rank))
        *node = *own;

    /* A job cannot be running long past its end: a clock or a time zone is wrong. */
    if (!((double)time(NULL) < allocation->start_time + allocation->walltime_s + HOUR_S / 2.0))
        allocation->start_time = ABSENT;
    allocation->walltime_s = given_or(options->walltime_s, allocation->walltime_s);
}

void job_warn_of_gaps(const struct job *job)
{
    if (job->allocation.task.rank > 0) /* the first task says it for all */
        return;
    struct buffer gaps = {0};
    for (size_t kind = 0; kind < CONTROLLER_COUNT; kind++) {
        const struct controller *controller = &job->controllers.of[kind];
        if (!controller->directory && kind != CONTROLLER_CPUSET)
            buffer_printf(&gaps, "%s%s (%s)", gaps.length ? ", " : "", controller->name,
                          controller->problem);
    }
    if (gaps.length > 0)
        say_warning("per-process counters stand in for cgroup %s", gaps.bytes);
    buffer_free(&gaps);
}

void job_free(struct job *job)
{
    allocation_free(&job->allocation);
    controllers_free(&job->controllers);
}
