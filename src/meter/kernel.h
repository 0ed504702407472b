/* Reads and parses the small text files of /proc and /sys. */
#ifndef GLUEQ_METER_KERNEL_H
#define GLUEQ_METER_KERNEL_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/memory.h"

/* Figures are doubles. An unknown one is NaN, and so is all that is computed from it. */
#define ABSENT ((double)NAN)

static inline bool is_known(double figure)
{
    return isfinite(figure);
}

/* The first if it is known. */
static inline double either(double first, double second)
{
    return is_known(first) ? first : second;
}

/* The larger of those that are known. */
static inline double larger(double a, double b)
{
    return a > b || !is_known(b) ? a : b;
}

static inline double smaller(double a, double b)
{
    return a < b || !is_known(b) ? a : b;
}

/* The file's text, which lasts until `scratch` is used again. Empty if it cannot be read. */
char *kernel_read(struct buffer *scratch, const char *path_format, ...) PRINTF_LIKE(2) NEVER_NULL;

/* The count after any blanks at the start of the text, or ABSENT. */
double leading_count(const char *text);
/* The count on the first line that starts with `key` and a blank, or ABSENT. */
double keyed_count(const char *text, const char *key);

/* From /proc/PID/stat. Times are in seconds. */
struct process_stat {
    char name[16], state;
    pid_t parent;
    bool only_forked; /* it has not called exec */
    double user, system, reaped_user, reaped_system;
    double minor_faults, major_faults; /* with those of its reaped children */
    double threads, virtual_bytes;
    double stack_address; /* random for each exec, and kept by fork */
    int core;
};

bool parse_process_stat(const char *text, struct process_stat *stat);
double seconds_from_ticks(double ticks);

#define CORE_LIMIT 8192 /* the most that Linux can be built for */

/* A figure for each core, by the kernel's number for it. Starts zeroed; free `of`. */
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
