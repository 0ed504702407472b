/* The plan of the waiting jobs, for `pending`, `estimate` and the dashboard. */
#ifndef GLUEQ_PIPELINE_PLANNING_H
#define GLUEQ_PIPELINE_PLANNING_H

#include "pipeline/query.h"
#include "plan/plan.h"

#define PLANNING_REQUEST                                                                           \
    ((struct query_request){.wants = WANT_DETAILS | WANT_USERS | WANT_GROUPS,                      \
                            .needs_cluster = true,                                                 \
                            .always_asks = true})

/* The result must have a cluster. A modelled fair share draws on the history, which gives the
 * options their `past_use`. */
struct plan *planning_make(const struct query_result *result,
                           struct plan_options options) NEVER_NULL;
/* For the owner of the state, after it has added to the history: spares the next plan, whoever
 * asks for it, the reading of weeks. */
void planning_note_use(const struct query_result *result);

#endif
