/* Work that may hang, such as a call to a dead file server or resolver. No signal handler ends such
 * a call, so it runs in a thread that can be left behind.
 *
 * A task that is given up is frozen: it runs no further instruction, even if its call returns. So
 * it may use its caller's memory, as long as the caller leaves that alone while it waits. */
#ifndef GLUEQ_BASE_TASK_H
#define GLUEQ_BASE_TASK_H

#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"

#define TASK_HUNG (-2)

/* Returns -1 or more. */
typedef int task_function(void *context, struct error *err);

/* The task has `seconds` from now. */
struct task *task_start(task_function *function, void *context, int64_t seconds) NEVER_NULL;
/* Gives the function's result, error and errno; or TASK_HUNG, ETIMEDOUT and an error that says how
 * long it had. The task is gone either way. */
int task_await(struct task *task, struct error *err);
int task_run(task_function *function, void *context, int64_t seconds, struct error *err);

#endif
