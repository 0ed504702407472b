/* One job's page: what it used, against what it booked. */
#ifndef GLUEQ_REPORT_JOB_PAGE_H
#define GLUEQ_REPORT_JOB_PAGE_H

#include "report/job_log.h"

/* The log must be finished. */
void job_page_add(struct buffer *out, const struct job_log *log);

#endif
