/* Reads the use that the model of fair share needs from the history. */
#ifndef GLUEQ_CLI_PAST_USE_H
#define GLUEQ_CLI_PAST_USE_H

#include "config/config.h"
#include "model/cluster.h"
#include "state/directory.h"

/* Each VO's decayed core-seconds, for the caller to free. A gap counts as no use, and so does a
 * history that is absent. Trouble is a warning. */
double *past_use_of_vos(const struct state_dir *state, const struct cluster *cluster,
                        const struct config *config, struct warnings *warnings) NEVER_NULL;

#endif
