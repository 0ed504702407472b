/* Runs commands side by side, without a shell, each in a process group of its own.
 * Internal to the runner. */
#ifndef GLUEQ_RUNNER_PROCESS_H
#define GLUEQ_RUNNER_PROCESS_H

#include "runner/answer.h"
#include "runner/environment.h"

struct process_rules {
    const struct environment *environment;
    int64_t deadline_ms; /* on the monotonic clock */
    int64_t timeout_s;   /* for messages */
    bool to_the_end;     /* go on after a failure, for a complete recording */
};

/* Concludes each answer, or stops at the first fatal one. No process is left either way. */
int processes_run(struct answer *answers, size_t count, const struct process_rules *rules,
                  struct error *err);

#endif
