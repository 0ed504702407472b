/* Sends samples to MonALISA from a process of its own, since looking a name up can hang. */
#ifndef GLUEQ_METER_APMON_H
#define GLUEQ_METER_APMON_H

#include <sys/types.h>

#include "meter/allocation.h"
#include "meter/meter_sample.h"
#include "meter/options.h"

struct apmon_relay {
    pid_t pid; /* 0 without --apmon */
    int fd;
};

void apmon_relay_open(struct apmon_relay *relay, const struct meter_options *options,
                      const struct allocation *allocation);
/* Never waits: a sample is dropped if too many are unsent. */
void apmon_relay_send(const struct apmon_relay *relay, const struct meter_sample *sample);
/* Waits a moment for the last ones to leave. */
void apmon_relay_close(struct apmon_relay *relay);

#endif
