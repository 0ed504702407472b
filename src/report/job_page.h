/* One job's page: what it used, against what it booked. */
#ifndef GLUEQ_REPORT_JOB_PAGE_H
#define GLUEQ_REPORT_JOB_PAGE_H

#include "report/job_log.h"

/* Fails if the logs are of different jobs. There must be one at least, and their files finished. */
int job_page_add(struct buffer *out, struct job_logs *logs, struct error *err);

#endif
