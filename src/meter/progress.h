/* What the meter's processes know of the job, in memory that they share. Each member has one
 * writer, and SIGCHLD tells the other side to look. */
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

struct progress {
    pid_t supervisor, filter;

    /* From the sampler: it has read the counters that the job starts from. */
    _Atomic bool ready;

    /* From the supervisor. Times are monotonic, and 0 until then. */
    struct reaped_usage reaped;
    _Atomic int64_t start_ms, end_ms;
    _Atomic int wait_status;
    _Atomic int64_t told_to_end_ms; /* the latest signal of the kind that schedulers warn with */

    /* From the filter: when it last got each signal. */
    _Atomic int64_t filter_got_ms[NSIG];
};

#endif
