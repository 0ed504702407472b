/* Looks up Unix groups: under the deadline, since a directory service can hang, and through
 * the runner, so that a recording keeps the answers. The state directory remembers them. */
#ifndef GLUEQ_RUNNER_ACCOUNTS_H
#define GLUEQ_RUNNER_ACCOUNTS_H

#include "model/cluster.h"
#include "runner/runner.h"

/* Gives each owner a group's name: that of its group number, or else of its user's primary group.
 * One that is not known stays as it is. Also sets `gid`, for a named group only `with_numbers`,
 * and `other_groups` if the policy needs them.
 *
 * With a state directory, a failed look-up costs a warning, and leaves those owners `unresolved`
 * who are not remembered. Without, it is a failure. */
int accounts_resolve(struct runner *runner, struct cluster *cluster, bool with_numbers,
                     struct warnings *warnings, struct error *err);

#endif
