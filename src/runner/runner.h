/* The one way to the scheduler: its live commands, or a recording of them. */
#ifndef GLUEQ_RUNNER_RUNNER_H
#define GLUEQ_RUNNER_RUNNER_H

#include <stdint.h>
#include <time.h>

#include "base/memory.h"
#include "runner/command.h"
#include "runner/environment.h"

struct runner;
struct state_dir;

/* The deadline starts here. Live commands get LC_ALL=C and TZ=UTC0.
 * What `environment` points to must outlast the runner. */
struct runner *runner_open(const struct environment *environment, int64_t timeout_s) NEVER_NULL;
/* Answers from a recording, and moves this process to its time zone. */
int runner_replay(struct runner *runner, const char *directory, struct error *err);
/* Saves all later commands in a new directory. */
int runner_record(struct runner *runner, const char *directory, struct error *err);
/* Where the commands that may be cached are. It may be NULL, and must outlast the runner. */
void runner_cache_in(struct runner *runner, struct state_dir *state);
/* That directory; but NULL for a recording, which must hold every answer itself. */
struct state_dir *runner_state(const struct runner *runner);
void runner_close(struct runner *runner);

/* Commands lose the inherited variables whose names match a pattern of `scrubbed`. A second query
 * has the same deadline, and takes the place of the first in a recording. */
int runner_begin_query(struct runner *runner, const char *backend, const char *const *scrubbed,
                       struct error *err);

/* Runs the commands side by side, so their handlers are called in no fixed order. */
int runner_run(struct runner *runner, struct command *commands, size_t count, struct error *err);

bool runner_has_program(const struct runner *runner, const char *program);
/* The path of a live program, for the caller to free; or NULL. */
char *runner_locate(const struct runner *runner, const char *program);
/* The backend that a recording names, or NULL. */
const char *runner_recorded_backend(const struct runner *runner);
/* False only for a command that a recording lacks. */
bool runner_can_answer(const struct runner *runner, const char *const *argv);
/* Where programs are looked for, in words, for the caller to free. */
char *runner_describe_source(const struct runner *runner) NEVER_NULL;

/* The time of the query: the clock's, or the recording's. */
int64_t runner_now(const struct runner *runner);
/* The host that the commands ran on. */
const char *runner_host(const struct runner *runner);
/* The account that they ran as; -1 if a recording does not tell. */
int64_t runner_uid(const struct runner *runner);
/* Epoch seconds of a date and time that a command printed without a zone. */
int64_t runner_epoch(const struct runner *runner, struct tm printed);

#endif
