#include "meter/job.h"

#include "meter/cgroup.h"
#include "meter/kernel.h"
#include "meter/warn.h"

static void settle(double *booked, int64_t option, double limit)
{
    if (option > 0)
        *booked = (double)option;
    else if (!is_known(*booked))
        *booked = limit;
}

void job_find(struct job *job, const struct meter_options *options)
{
    struct allocation *allocation = &job->allocation;
    allocation_read(allocation);
    controllers_find(&job->controllers, allocation, options->sysroot);

    struct buffer scratch = {0};
    settle(&allocation->cores, options->cores, cgroup_core_count(&job->controllers, &scratch));
    settle(&allocation->memory_bytes, options->memory_bytes,
           cgroup_own_limit(&job->controllers, &scratch));
    settle(&allocation->walltime_s, options->walltime_s, ABSENT);
    buffer_free(&scratch);
}

void job_warn_of_gaps(const struct job *job)
{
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
