/* Finds the cgroup controllers that belong to the job, v1 or v2, and reads them. */
#ifndef GLUEQ_METER_CGROUP_H
#define GLUEQ_METER_CGROUP_H

#include <stddef.h>

#include "base/buffer.h"
#include "meter/allocation.h"
#include "meter/block_io.h"
#include "meter/kernel.h"

enum controller_kind {
    CONTROLLER_CPU,
    CONTROLLER_MEMORY,
    CONTROLLER_IO,
    CONTROLLER_CPUSET,
    CONTROLLER_COUNT
};

struct controller {
    const char *name;    /* as its cgroup version calls it */
    int version;         /* 1 or 2; 0 if the kernel has neither */
    char *path;          /* of our own cgroup, or NULL */
    char *job_directory; /* of the job's cgroup, or NULL */
    size_t mount_length; /* how much of that is the mount point */
    char *directory;     /* the same, or a task's own; NULL if there is none to use... */
    const char *problem; /* ...for this reason */
};

struct controllers {
    struct controller of[CONTROLLER_COUNT];
    const char *sysroot;
};

void controllers_find(struct controllers *found, const struct allocation *allocation,
                      const char *sysroot);
/* The same from the texts of /proc/self/cgroup and /proc/self/mountinfo. */
void controllers_locate(struct controllers *found, const struct allocation *allocation,
                        const char *sysroot, const char *cgroups, const char *mounts);
void controllers_free(struct controllers *found);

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

/* The size of a list such as 0-3,8. */
double parse_core_list(const char *text);

#endif
