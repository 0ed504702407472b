/* Numbers and times as Grid Engine prints them. */
#ifndef GLUEQ_BACKENDS_SGE_VALUES_H
#define GLUEQ_BACKENDS_SGE_VALUES_H

#include "runner/runner.h"

/* S, H:M:S or D:H:M:S, where an empty part is 0; `infinity` in any case is UNLIMITED. */
bool sge_parse_limit(const char *text, int64_t *seconds);
/* The value of a resource: 8, 8.000000, or -2 where it is overbooked. */
bool sge_parse_amount(const char *text, int64_t *amount);
/* 2016-11-01T16:40:15[.092], or epoch seconds, milliseconds or microseconds. Else UNKNOWN. */
int64_t sge_time(const struct runner *runner, const char *text);

#endif
