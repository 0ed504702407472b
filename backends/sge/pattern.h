/* Grid Engine's wildcard expressions: shell patterns joined by ! & | and parentheses. */
#ifndef GLUEQ_BACKENDS_SGE_PATTERN_H
#define GLUEQ_BACKENDS_SGE_PATTERN_H

#include <stdbool.h>

/* A malformed expression matches nothing. */
bool sge_pattern_matches(const char *expression, const char *name);
/* The same for a host or host group, whose names ignore case. */
bool sge_pattern_matches_host(const char *expression, const char *name);
/* Whether the expression is just a name. */
bool sge_pattern_is_plain(const char *expression);

#endif
