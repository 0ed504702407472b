/* One of the job's processes, as /proc shows it. */
#ifndef GLUEQ_METER_PROCESS_H
#define GLUEQ_METER_PROCESS_H

#include "meter/kernel.h"

enum io_counter {
    READ_CHARS,
    WRITE_CHARS,
    READ_CALLS,
    WRITE_CALLS,
    READ_BYTES,
    WRITE_BYTES,
    CANCELLED_BYTES,
    IO_COUNTER_COUNT
};

/* Bytes. */
struct resident {
    double anon, file, shared_memory;
};

struct process {
    pid_t pid;
    pid_t shown_by; /* in /proc: itself, or another thread once its first has ended */
    int depth;
    struct process_stat stat;
    double cpu_s;                /* its own, to the nanosecond */
    double io[IO_COUNTER_COUNT]; /* with that of its reaped children */
    struct resident resident;
    double swap_bytes, descriptors;

    double inherited_bytes; /* anonymous memory that it shared when that was last measured */
    bool inherited_is_measured;
    bool borrows_memory; /* it runs in its parent's, between vfork and exec */

    int idle_samples;
    struct thread_time *threads; /* by id, as of the last sample in which it ran */
    size_t thread_count;
};

struct process *process_new(pid_t pid, int depth) NEVER_NULL;
/* False if it has gone. Adds the time that it has run to `core_seconds`, unless that is NULL. */
bool process_update(struct process *process, struct per_core *core_seconds, struct buffer *scratch);
/* Sets `inherited_bytes`, and returns its share of what it maps: a page counts in equal parts for
 * the processes that have it. The kernel walks all its pages for this, so it is dear. */
struct resident process_measure_sharing(struct process *process, struct buffer *scratch);
/* Brings `resident` up to date. */
void process_read_memory(struct process *process, struct buffer *scratch);
bool process_is_alive(const struct process *process);
void process_free(struct process *process);

/* The text of /proc/PID/io. */
void parse_process_io(const char *text, double io[IO_COUNTER_COUNT]);

#endif
