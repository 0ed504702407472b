/* The times that people type for a query. */
#ifndef GLUEQ_HISTORY_TIME_ARGS_H
#define GLUEQ_HISTORY_TIME_ARGS_H

#include <stdint.h>

#include "base/error.h"

/* Epoch seconds, YYYY-MM-DD[-HH[-MM[-SS]]] or ISO 8601; UTC unless it names a zone. */
int time_arg_parse(const char *text, int64_t *time, struct error *err);
/* The same, or a duration from `start`: +180 s180 m45 h8 d16 w3 y2. It must be after `start`. */
int time_arg_parse_end(const char *text, int64_t start, int64_t *end, struct error *err);

#endif
