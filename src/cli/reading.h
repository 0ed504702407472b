/* How a command comes by its figures: from the scheduler, from a fresh stored snapshot, or in an
 * outage from the last good one. */
#ifndef GLUEQ_CLI_READING_H
#define GLUEQ_CLI_READING_H

#include "backends/backend.h"
#include "cli/cli.h"
#include "model/snapshot.h"
#include "state/directory.h"

struct reading_request {
    unsigned wants;     /* enum want, beyond what the configuration needs */
    bool needs_cluster; /* ask the scheduler even if the stored snapshot is within max_age */
    bool read_only;     /* use the state, but leave it as it is */
};

struct reading {
    enum exit_status status;
    struct error failure; /* unless the status is EXIT_DONE */
    int64_t now;
    struct state_dir *state; /* NULL when stateless */
    /* NULL on failure, and where a stored snapshot answered. Owners have their VOs, and queues
     * their configured status and limits. */
    struct cluster *cluster;
    /* NULL on failure. */
    struct snapshot *snapshot;
    /* Only on failure, and only with state: the last good snapshot, or once that is older than
     * stale_after, its queues with `no_data`. */
    struct snapshot *fallback;
    int64_t last_answer_time; /* of the snapshot that `fallback` came from, or UNKNOWN */
    bool not_stored;          /* the state directory refused the snapshot; a warning says why */
};

/* Always fills the reading, which must be freed. Gives its status, and copies a failure to the
 * call's error. The owner of the state directory also stores the snapshot and learns from it. */
enum exit_status reading_take(struct invocation *call, struct reading_request request,
                              struct reading *reading);
void reading_free(struct reading *reading);

/* Adds a format's text for any reading, a failed one too, to `out`. That may be nothing. */
typedef int reading_renderer(struct invocation *call, const struct reading *reading,
                             struct buffer *out, struct error *err);

/* The whole of a command that prints a format. */
enum exit_status reading_print(struct invocation *call, struct reading_request request,
                               reading_renderer *render);

#endif
