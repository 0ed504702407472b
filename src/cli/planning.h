/* What the commands that show a plan have in common. */
#ifndef GLUEQ_CLI_PLANNING_H
#define GLUEQ_CLI_PLANNING_H

#include "cli/reading.h"
#include "plan/plan.h"

#define PLANNING_REQUEST                                                                           \
    ((struct reading_request){.wants = WANT_DETAILS | WANT_USERS | WANT_GROUPS,                    \
                              .needs_cluster = true})

/* The plan of a reading that has a cluster. A modelled fair share draws on the history. */
struct plan *planning_make(struct invocation *call, const struct reading *reading,
                           const struct job *focus) NEVER_NULL;

/* The index of what --vo or --queue names, or NOT_FOUND without the option. False, with the
 * call's error, if there is no such thing. */
bool planning_vo(struct invocation *call, uint32_t *vo);
bool planning_queue(struct invocation *call, const struct cluster *cluster, uint32_t *queue);

#endif
