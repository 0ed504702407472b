/* A job's use over time. */
#ifndef GLUEQ_REPORT_JOB_CHARTS_H
#define GLUEQ_REPORT_JOB_CHARTS_H

#include "report/job_log.h"

struct byte_unit {
    double size;
    const char *name;
};

/* The largest unit that is not above the amount. */
struct byte_unit byte_unit_for(double bytes);

/* The log must have a window. */
void job_charts_add_section(struct buffer *out, const struct job_log *log);

#endif
