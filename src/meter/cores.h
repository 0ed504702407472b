/* A figure for each core, by the kernel's number for it. */
#ifndef GLUEQ_METER_CORES_H
#define GLUEQ_METER_CORES_H

#include <stddef.h>

#include "base/memory.h"

#define CORE_LIMIT 8192 /* the most that Linux can be built for */

/* Starts zeroed; free `of`. */
struct per_core {
    double *of;
    size_t count;
};

/* The place of a core below CORE_LIMIT. A new one holds 0. */
static inline double *per_core_at(struct per_core *cores, size_t core)
{
    while (cores->count <= core)
        *APPEND(cores->of, cores->count) = 0;
    return &cores->of[core];
}

#endif
