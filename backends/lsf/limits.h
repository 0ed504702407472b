/* Limits in bqueues -l and bjobs -UF: a line of headings, then a line of their values. */
#ifndef GLUEQ_BACKENDS_LSF_LIMITS_H
#define GLUEQ_BACKENDS_LSF_LIMITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define LSF_HEADINGS_MAX 16

enum lsf_limit {
    LSF_RUN_SECONDS,
    LSF_CPU_SECONDS,
    LSF_JOB_SLOTS,
    LSF_MEMORY_MB,
    LSF_OTHER_LIMIT,
    LSF_LIMIT_COUNT,
};

/* Starts zeroed. */
struct lsf_headings {
    enum lsf_limit limits[LSF_HEADINGS_MAX];
    size_t count; /* above 0 while their values are due */
};

/* Takes a line of headings, or the values that are due, into `values`; other lines are left as
 * they are. Gives 1 if it took the line. */
int lsf_read_limits(struct lsf_headings *headings, char *line, int64_t values[LSF_LIMIT_COUNT],
                    struct error *err);

/* Minutes with a fraction, as LSF prints time limits. */
bool lsf_parse_minutes(const char *text, int64_t *seconds);

#endif
