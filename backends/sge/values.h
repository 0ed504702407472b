/* Numbers and times as Grid Engine prints them. */
#ifndef GLUEQ_BACKENDS_SGE_VALUES_H
#define GLUEQ_BACKENDS_SGE_VALUES_H

#include "runner/runner.h"

/* S, H:M:S or D:H:M:S, where an empty part is 0; `infinity` in any case is UNLIMITED. */
bool sge_parse_limit(const char *text, int64_t *seconds);
/* The value of a resource: 8, 8.000000, or -2 where it is overbooked. */
bool sge_parse_amount(const char *text, int64_t *amount);
/* A count, time or task number of 32 bits, which qstat prints as negative from 2^31 on. */
bool sge_parse_unsigned(const char *text, int64_t *number);
/* Counts a list of array tasks, such as 7,9,15-19:2 or, for the same reason, -6--2:1. */
bool sge_count_tasks(const char *text, uint32_t *count);
/* 2016-11-01T16:40:15[.092], or epoch seconds, milliseconds or microseconds. Else UNKNOWN. */
int64_t sge_time(const struct runner *runner, const char *text);

#endif
