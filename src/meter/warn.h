/* The meter's messages share the job's stderr, so each is one line in one write. */
#ifndef GLUEQ_METER_WARN_H
#define GLUEQ_METER_WARN_H

#include <stdbool.h>

#include "base/error.h"

#define METER_NAME "glueq-meter"

/* Neither allocates nor waits for long: a line that stderr has no room for is dropped. */
void say(const char *format, ...) PRINTF_LIKE(1);
#define say_warning(...) say("warning: " __VA_ARGS__)

/* For a fault that would come back with every sample. */
void warn_once(bool *warned, const struct error *err);

#endif
