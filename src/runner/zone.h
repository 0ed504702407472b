/* The time zone of a recording. */
#ifndef GLUEQ_RUNNER_ZONE_H
#define GLUEQ_RUNNER_ZONE_H

#include "base/error.h"

/* Moves this process to a zone, given as TZ takes it. Fails for one that this machine does not
 * know, which the C library would take for UTC without a word. */
int zone_enter(const char *zone, struct error *err);

#endif
