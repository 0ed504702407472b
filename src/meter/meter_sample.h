/* What the job has used at one moment. One table names the metrics for the log, the summary and
 * MonALISA. */
#ifndef GLUEQ_METER_METER_SAMPLE_H
#define GLUEQ_METER_METER_SAMPLE_H

#include <stdbool.h>

#include "meter/gpu.h"

enum metric {
    CPU_SECONDS,
    CPU_USER_SECONDS,
    CPU_SYSTEM_SECONDS,
    CPU_CORES,
    CPU_EFFICIENCY,
    MEMORY_BYTES,
    MEMORY_PEAK_BYTES,
    MEMORY_NEEDED_BYTES,
    MEMORY_ANON_BYTES,
    MEMORY_CACHE_BYTES,
    SWAP_BYTES,
    RSS_BYTES,
    IO_READ_BYTES,
    IO_WRITE_BYTES,
    IO_CANCELLED_WRITE_BYTES,
    IO_READ_OPS,
    IO_WRITE_OPS,
    IO_READ_CHARS,
    IO_WRITE_CHARS,
    IO_READ_RATE,
    IO_WRITE_RATE,
    PROCESSES,
    THREADS,
    DESCRIPTORS,
    MAJOR_FAULTS,
    MINOR_FAULTS,
    NET_RX_BYTES,
    NET_TX_BYTES,
    NET_RX_PACKETS,
    NET_TX_PACKETS,
    NET_RX_RATE,
    NET_TX_RATE,
    CGROUP_CPU_SECONDS,
    CGROUP_MEMORY_BYTES,
    CGROUP_MEMORY_PEAK_BYTES,
    CGROUP_MEMORY_LIMIT_BYTES,
    CGROUP_OOM_KILLS,
    CGROUP_IO_READ_BYTES,
    CGROUP_IO_WRITE_BYTES,
    CGROUP_IO_READ_OPS,
    CGROUP_IO_WRITE_OPS,
    GPU_AGE_SECONDS,
    METRIC_COUNT
};

/* The summary has the last value of a total, and the highest of a level or a rate. */
enum metric_kind {
    METRIC_TOTAL,
    METRIC_LEVEL,
    METRIC_RATE,
    METRIC_IN_SAMPLES_ONLY
};

extern const struct metric_definition {
    const char *name;
    enum metric_kind kind;
    int decimals;
} metrics[METRIC_COUNT];

/* Where a group of metrics comes from. */
enum source {
    CPU_SOURCE,
    PER_CORE_SOURCE,
    MEMORY_SOURCE,
    PEAK_MEMORY_SOURCE,
    IO_SOURCE,
    IO_OPS_SOURCE,
    SOURCE_COUNT
};

extern const char *const source_names[SOURCE_COUNT];

/* Its only pointers are to literals, so it can be copied to a forked process. */
struct meter_sample {
    double time, elapsed_s;
    double value[METRIC_COUNT]; /* or ABSENT */
    const char *source[SOURCE_COUNT];
    bool misses_tasks; /* it has started some that are not its descendants */
    bool gpu_is_node_scoped, gpus_are_listed;
    struct gpus gpus;
};

#endif
