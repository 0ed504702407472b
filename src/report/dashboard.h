/* The cluster's page. It is public: nothing about a single job or user goes in, and so no message
 * of the scheduler's but its codes for why jobs wait, and the administrator's reasons for nodes. */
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
    const struct trend *trend; /* NULL where no history is kept */
    /* Without an answer: */
    int64_t last_answer_time;             /* or UNKNOWN */
    const struct snapshot *last_snapshot; /* for the names of the queues; or NULL */
    bool jobs_are_hidden;
};

void dashboard_add_page(struct buffer *out, const struct dashboard *dashboard);

#endif
