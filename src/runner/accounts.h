/* Looks up Unix groups: under the deadline, since a directory service can hang, and through
 * the runner, so that a recording keeps the answers. */
#ifndef GLUEQ_RUNNER_ACCOUNTS_H
#define GLUEQ_RUNNER_ACCOUNTS_H

#include "model/cluster.h"
#include "runner/runner.h"

/* Gives each owner a group's name: that of its group number, or else of its user's primary
 * group. An account is looked up once. One that is not known stays as it is. */
int accounts_resolve(struct runner *runner, struct cluster *cluster, struct error *err);

#endif
