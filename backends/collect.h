/* One look at the scheduler: picks the backend, asks it, and completes the model. */
#ifndef GLUEQ_BACKENDS_COLLECT_H
#define GLUEQ_BACKENDS_COLLECT_H

#include "backends/backend.h"

/* A configuration at its defaults that knows each backend's name and section. */
struct config *collect_config_new(void) NEVER_NULL;

/* Live, or on the configured recording. With `bare`, commands inherit no variables. */
struct runner *collect_runner(const struct config *config, bool bare, struct error *err);

/* The configured or recorded backend, or else the only one whose programs the runner has.
 * `ambiguous` tells a choice that the user must make from the lack of any scheduler. */
const struct backend *collect_backend(const struct runner *runner, const struct config *config,
                                      bool *ambiguous, struct error *err);

/* `wants` adds to what the configuration needs. `user`, unless NULL, becomes an owner whether
 * or not it has jobs. NULL on failure. */
struct cluster *collect_cluster(const struct backend *backend, struct runner *runner,
                                const struct config *config, unsigned wants, const char *user,
                                struct warnings *warnings, struct error *err);

/* Fills a zeroed trace, which must be freed after a failure too, with the cluster, its live jobs,
 * and those of its accounting that have ended since a time. */
int collect_trace(const struct backend *backend, struct runner *runner, const struct config *config,
                  int64_t since, struct trace *trace, struct warnings *warnings, struct error *err);

#endif
