/* Finds the cgroup controllers that belong to the job. */
#ifndef GLUEQ_METER_CONTROLLERS_H
#define GLUEQ_METER_CONTROLLERS_H

#include <stddef.h>

#include "meter/allocation.h"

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
    char *directory;     /* of the job's cgroup, or NULL if it cannot be used... */
    const char *problem; /* ...for this reason */
    size_t mount_length; /* how much of `directory` is the mount point */
};

struct controllers {
    struct controller of[CONTROLLER_COUNT];
};

void controllers_find(struct controllers *found, const struct allocation *allocation,
                      const char *sysroot);
/* The same from the texts of /proc/self/cgroup and /proc/self/mountinfo. */
void controllers_locate(struct controllers *found, const struct allocation *allocation,
                        const char *sysroot, const char *cgroups, const char *mounts);
void controllers_free(struct controllers *found);

#endif
