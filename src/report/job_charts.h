/* A job's use over time. */
#ifndef GLUEQ_REPORT_JOB_CHARTS_H
#define GLUEQ_REPORT_JOB_CHARTS_H

#include "report/job_sum.h"

/* Such as "GPU 0", with the node if the job has several. */
void job_card_add_label(struct buffer *out, const struct job_sum *sum, const struct job_card *card);

/* The sum must have a window. */
void job_charts_add_section(struct buffer *out, const struct job_sum *sum);

#endif
