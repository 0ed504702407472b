/* What the last query gave, for other accounts and for outages. STATE_DIR/snapshot.json has the
 * last good figures, and failure.json what went wrong since. docs/dev/state.md has their layouts.
 */
#ifndef GLUEQ_PIPELINE_LAST_SNAPSHOT_H
#define GLUEQ_PIPELINE_LAST_SNAPSHOT_H

#include "model/snapshot.h"
#include "state/directory.h"

/* What is stored beside the figures. */
struct snapshot_notes {
    uint64_t fingerprint;   /* of the configuration that made them */
    const char **unmatched; /* as config_unmatched_queues() gave it; a loaded snapshot owns it */
};

/* NULL if there is none; if there is one that cannot be used, with a warning too. */
struct snapshot *last_snapshot_load(const struct state_dir *state, struct snapshot_notes *notes,
                                    struct warnings *warnings);
/* The same from memory. */
struct snapshot *last_snapshot_parse(const char *bytes, size_t length, struct snapshot_notes *notes,
                                     struct error *err);

struct last_failure {
    int64_t time;         /* when the query gave up */
    uint64_t fingerprint; /* of the settings that lead to the scheduler */
    struct error cause;
};

/* False if the last query did not fail, or that cannot be read. */
bool last_failure_load(const struct state_dir *state, struct last_failure *failure);

/* Both take the lock, and leave alone what a query that started after `since_ms` has stored.
 * Figures end a failure. */
int last_snapshot_store(struct state_dir *state, const struct snapshot *snapshot,
                        struct snapshot_notes notes, int64_t since_ms, struct error *err);
int last_failure_store(struct state_dir *state, const struct last_failure *failure,
                       int64_t since_ms, struct error *err);

#endif
