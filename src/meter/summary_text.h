/* The summary in a few lines for people. */
#ifndef GLUEQ_METER_SUMMARY_TEXT_H
#define GLUEQ_METER_SUMMARY_TEXT_H

#include "meter/summary.h"

/* To stderr. */
void say_summary(const struct summary *summary);

#endif
