/* The summary in a few lines for people. */
#ifndef GLUEQ_METER_SUMMARY_TEXT_H
#define GLUEQ_METER_SUMMARY_TEXT_H

#include "meter/summary.h"

struct amount_text {
    char text[32];
};

/* Such as 512 B or 3.2 GiB; "unknown" for ABSENT. */
struct amount_text describe_bytes(double bytes);

/* To stderr. */
void say_summary(const struct summary *summary);

#endif
