/* glueq-meter --check */
#ifndef GLUEQ_METER_CHECK_H
#define GLUEQ_METER_CHECK_H

#include "meter/options.h"

/* Prints the job, its allocation, and where each figure would come from. */
void print_check(const struct meter_options *options);

#endif
