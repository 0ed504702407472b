/* The cluster's page. It is public: nothing about a single job or user goes in, and so no message
 * of the scheduler's. */
#ifndef GLUEQ_REPORT_DASHBOARD_H
#define GLUEQ_REPORT_DASHBOARD_H

#include "config/config.h"
#include "model/snapshot.h"
#include "plan/plan.h"
#include "report/trend.h"

struct dashboard {
    const struct config *config;
    int64_t now;
    /* Both NULL when the scheduler gave no answer. */
    const struct plan *plan;
    const struct snapshot *snapshot;
    int64_t last_answer_time;  /* then this tells since when; or UNKNOWN */
    const struct trend *trend; /* NULL where no history is kept */
};

void dashboard_add_page(struct buffer *out, const struct dashboard *dashboard);

#endif
