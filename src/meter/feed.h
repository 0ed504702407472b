/* Sends samples to MonALISA from a process of its own, since looking a name up can hang. */
#ifndef GLUEQ_METER_FEED_H
#define GLUEQ_METER_FEED_H

#include <sys/types.h>

#include "meter/booking.h"
#include "meter/options.h"
#include "meter/sample.h"

struct feed {
    pid_t pid; /* 0 without --apmon */
    int fd;
};

void feed_open(struct feed *feed, const struct meter_options *options,
               const struct booking *booking);
/* Never waits: a sample is dropped if too many are unsent. */
void feed_send(const struct feed *feed, const struct sample *sample);
/* Waits a moment for the last ones to leave. */
void feed_close(struct feed *feed);

#endif
