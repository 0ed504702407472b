/* What `glueq check` looks at. No check changes the state or feeds a destination. */
#ifndef GLUEQ_CLI_CHECK_CHECKS_H
#define GLUEQ_CLI_CHECK_CHECKS_H

#include "capacity/capacity.h"
#include "cli/check/findings.h"
#include "config/config.h"
#include "model/cluster.h"
#include "model/snapshot.h"

/* Asks the scheduler, and again from an empty environment. Gives its answer, or NULL. */
struct cluster *check_scheduler(struct findings *findings, const struct config *config);

/* The configuration against a cluster whose owners have their VOs. */
void check_queues(struct findings *findings, const struct config *config,
                  const struct cluster *cluster);
void check_vos(struct findings *findings, const struct cluster *cluster);
/* `snapshot` may be NULL. */
/* What was read of the policy, and what stops each VO's next job in each queue. */
void check_policy(struct findings *findings, struct capacity *capacity,
                  const struct snapshot *snapshot);
void check_placeholders(struct findings *findings, const struct config *config,
                        const struct snapshot *snapshot);

/* `path` is NULL if there is no file. */
void check_config_file(struct findings *findings, const char *path);
void check_state(struct findings *findings, const struct config *config);
void check_destinations(struct findings *findings, const struct config *config);
void check_bdii(struct findings *findings);

#endif
