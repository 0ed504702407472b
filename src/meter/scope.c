#include "meter/scope.h"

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

void scope_find(struct scope *scope, const struct meter_options *options)
{
    struct booking *booking = &scope->booking;
    booking_read(booking);
    controllers_find(&scope->controllers, booking, options->sysroot);

    struct buffer scratch = {0};
    settle(&booking->cores, options->cores, cgroup_core_count(&scope->controllers, &scratch));
    settle(&booking->memory_bytes, options->memory_bytes,
           cgroup_own_limit(&scope->controllers, &scratch));
    settle(&booking->walltime_s, options->walltime_s, ABSENT);
    buffer_free(&scratch);
}

void scope_warn_of_gaps(const struct scope *scope)
{
    struct buffer gaps = {0};
    for (size_t kind = 0; kind < CONTROLLER_COUNT; kind++) {
        const struct controller *controller = &scope->controllers.of[kind];
        if (!controller->directory && kind != CONTROLLER_CPUSET)
            buffer_printf(&gaps, "%s%s (%s)", gaps.length ? ", " : "", controller->name,
                          controller->problem);
    }
    if (gaps.length > 0)
        say_warning("per-process counters stand in for cgroup %s", gaps.bytes);
    buffer_free(&gaps);
}

void scope_free(struct scope *scope)
{
    booking_free(&scope->booking);
    controllers_free(&scope->controllers);
}
