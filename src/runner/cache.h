/* Keeps the output of commands for rarely changing policy in the state directory, for less than ten
 * minutes. Internal to the runner. Trouble with the files costs only a run of the command. */
#ifndef GLUEQ_RUNNER_CACHE_H
#define GLUEQ_RUNNER_CACHE_H

#include "runner/answer.h"
#include "runner/environment.h"
#include "state/directory.h"

/* Before the command runs: fills answer->cached, or has the answer collect its output there. */
void cache_load(const struct state_dir *state, const struct environment *environment,
                struct answer *answer);
/* After it: stores a good answer, and removes the files that are too old. */
void cache_store(struct state_dir *state, const struct environment *environment,
                 const struct answer *answer);

#endif
