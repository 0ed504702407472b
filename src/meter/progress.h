/* What the meter's processes know of the job, in memory that they share. SIGCHLD tells
 * the other side to look. */
#ifndef GLUEQ_METER_PROGRESS_H
#define GLUEQ_METER_PROGRESS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Of the supervisor's children that have ended, with all that they had reaped. */
struct reaped_usage {
    _Atomic int64_t user_us, system_us, minor_faults, major_faults, largest_rss_bytes;
};

/* Terminals and schedulers signal a whole process group or cgroup. The job has such a signal
 * already, and a second copy would make many programs give up their clean exit. A filter is an
 * idle process that notes the signals which reach it too. The supervisor takes its counts. */
struct signal_filter {
    _Atomic pid_t pid; /* not above 0 when there is none */
    _Atomic int64_t count[NSIG], latest_ms[NSIG];
    _Atomic int64_t asked, answered; /* equal when it has noted all that came before the question */
};

enum {
    FILTER_IN_GROUP, /* in the meter's process group */
    FILTER_APART,    /* in its own: what reaches it was sent to every process of the job */
    FILTER_COUNT
};

struct progress {
    pid_t supervisor;
    struct signal_filter filters[FILTER_COUNT];

    /* From the sampler: it has read the counters that the job starts from. */
    _Atomic bool ready;

    /* From the supervisor. Times are monotonic, and 0 until then. */
    struct reaped_usage reaped;
    _Atomic int64_t start_ms, end_ms;
    _Atomic int wait_status;
    _Atomic int64_t told_to_end_ms; /* the latest signal of the kind that schedulers warn with */
    _Atomic pid_t stopped_job;      /* the job, while the supervisor has stopped along with it */
};

#endif
