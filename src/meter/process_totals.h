/* Adds up the job's processes. Reaping adds a child's counters to its parent's, so the living,
 * the zombies and what the supervisor has reaped come to everything once. */
#ifndef GLUEQ_METER_PROCESS_TOTALS_H
#define GLUEQ_METER_PROCESS_TOTALS_H

#include <stddef.h>
#include <sys/types.h>

#include "meter/process.h"
#include "meter/progress.h"

/* Keeps track of which of the node's processes descend from the supervisor. Not every kernel
 * lists a process's children, so this lists /proc and looks once at each newcomer. */
struct tree {
    pid_t root;
    pid_t helpers[1 + FILTER_COUNT]; /* children of the root that are no part of the job */
    struct tree_entry *entries;      /* the node's processes, by id */
    size_t entry_count;
    struct process **members; /* the root's descendants, each after its ancestors */
    size_t member_count;
};

struct process_totals {
    /* Since the counter was opened. I/O is ABSENT if the kernel does not count it. */
    double cpu_s, user_s, system_s, minor_faults, major_faults, io[IO_COUNTER_COUNT];
    /* Now. */
    double processes, threads, descriptors, rss_bytes, swap_bytes;
    bool has_launcher;        /* a program that has the scheduler start tasks, outside our tree */
    struct resident resident; /* with what they share counted once */
    double largest_rss_bytes; /* the kernel's peak for any process that has been reaped */
};

/* How far to find out which memory the processes share, which costs time. */
enum sharing {
    SHARING_IGNORED,    /* `resident` is a plain sum */
    SHARING_WITHIN,     /* a page counts once */
    SHARING_WITH_TASKS, /* and one that the job's other tasks have too, in part */
};

/* Mapped files and shared memory, as last measured. */
struct mapped_memory {
    struct resident plain_sum, once;
    double credit_ms; /* CPU time that measuring may take */
    int64_t credited_ms;
};

struct process_counter {
    const struct progress *progress;
    struct tree tree;
    enum sharing sharing;
    /* When what forks inherited may be measured again, and the job as it was the last time. */
    int64_t next_inherited_ms;
    double inherited_faults;
    size_t inherited_members;
    struct mapped_memory mapped;
    double io_before[IO_COUNTER_COUNT];
    struct process_totals totals;
};

void process_counter_open(struct process_counter *counter, const struct progress *progress,
                          enum sharing sharing, struct buffer *scratch);
/* Adds the time run on each core to `core_seconds`, unless that is NULL. */
void process_counter_update(struct process_counter *counter, struct per_core *core_seconds,
                            struct buffer *scratch);
void process_counter_free(struct process_counter *counter);

#endif
