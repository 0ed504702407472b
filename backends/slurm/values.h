/* How Slurm prints values. */
#ifndef GLUEQ_BACKENDS_SLURM_VALUES_H
#define GLUEQ_BACKENDS_SLURM_VALUES_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Cuts a row at '|' into exactly `count` fields; the last keeps any further '|'. */
int slurm_split(char *line, char **fields, size_t count, struct error *err);

/* `what` names the value in an error. */
int slurm_count(const char *text, const char *what, int64_t limit, int64_t *count,
                struct error *err);
/* A duration, UNLIMITED or UNKNOWN. */
int slurm_time_limit(const char *text, int64_t *seconds, struct error *err);
/* Epoch seconds or UNKNOWN. */
int slurm_time(const char *text, int64_t *time, struct error *err);

#endif
