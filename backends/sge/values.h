/* Numbers, times and wildcard expressions as Grid Engine writes them. */
#ifndef GLUEQ_BACKENDS_SGE_VALUES_H
#define GLUEQ_BACKENDS_SGE_VALUES_H

#include "runner/runner.h"

/* S, H:M:S or D:H:M:S, where an empty part is 0; `infinity` in any case is UNLIMITED. */
bool sge_parse_limit(const char *text, int64_t *seconds);
/* The value of a resource: 8, 8.000000, or -2 where it is overbooked. */
bool sge_parse_amount(const char *text, int64_t *amount);
/* Any value of a resource but a text: 0.5, 2G, 1:00:00, TRUE, infinity, or 2(gpu0 for a map. */
bool sge_parse_number(const char *text, double *number);
/* What a number's last letter stands for: k is 1000 and K is 1024. 1 if it is no unit. */
double sge_unit_of(char letter);
bool sge_is_true(const char *text);
/* A count, time or task number of 32 bits, which qstat prints as negative from 2^31 on. */
bool sge_parse_unsigned(const char *text, int64_t *number);
/* Counts a list of array tasks, such as 7,9,15-19:2 or, for the same reason, -6--2:1. */
bool sge_count_tasks(const char *text, uint32_t *count);
/* 2016-11-01T16:40:15[.092], or epoch seconds, milliseconds or microseconds. Else UNKNOWN. */
int64_t sge_time(const struct runner *runner, const char *text);

/* Shell patterns joined by ! & | and parentheses. A malformed expression matches nothing. */
bool sge_pattern_matches(const char *expression, const char *name);
bool sge_pattern_matches_any_case(const char *expression, const char *name);

#endif
