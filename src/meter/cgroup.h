/* Reads the job's cgroup, v1 or v2. */
#ifndef GLUEQ_METER_CGROUP_H
#define GLUEQ_METER_CGROUP_H

#include "base/buffer.h"
#include "meter/controllers.h"
#include "meter/cores.h"

struct block_io {
    double read_bytes, write_bytes, read_ops, write_ops;
};

/* Over the cgroup's whole life. ABSENT without the controller or the file. */
struct cgroup_usage {
    double cpu_s, user_s, system_s;
    double memory_bytes, peak_bytes, anon_bytes, cache_bytes, swap_bytes, oom_kills;
    struct block_io io;
};

struct cgroup_usage cgroup_read(const struct controllers *controllers, struct buffer *scratch);
/* Sets the seconds used on each core. False unless it is v1, which alone counts them. */
bool cgroup_read_cores(const struct controllers *controllers, struct buffer *scratch,
                       struct per_core *seconds);

/* The memory limit of the job's cgroup, or ABSENT. */
double cgroup_own_limit(const struct controllers *controllers, struct buffer *scratch);
/* The lowest of that and the limits of the cgroups above it, which other jobs share. */
double cgroup_effective_limit(const struct controllers *controllers, struct buffer *scratch);
/* How many cores the job is confined to, or ABSENT. */
double cgroup_core_count(const struct controllers *controllers, struct buffer *scratch);

/* The parsers, which sum over devices and cut their text up. */
struct block_io parse_io_stat(char *text);
void parse_blkio(char *text, double *read, double *write);
/* The size of a list such as 0-3,8. */
double parse_core_list(const char *text);

#endif
