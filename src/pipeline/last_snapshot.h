/* STATE_DIR/snapshot.json: the last good figures, for other accounts and for outages.
 * It is the document of `glueq json`, with the fingerprint of the configuration that made it. */
#ifndef GLUEQ_PIPELINE_LAST_SNAPSHOT_H
#define GLUEQ_PIPELINE_LAST_SNAPSHOT_H

#include "model/snapshot.h"
#include "state/directory.h"

/* NULL if there is none; if there is one that cannot be used, with a warning too. */
struct snapshot *last_snapshot_load(const struct state_dir *state, uint64_t *fingerprint,
                                    struct warnings *warnings);
/* The same from memory. */
struct snapshot *last_snapshot_parse(const char *bytes, size_t length, uint64_t *fingerprint,
                                     struct error *err);
/* Takes the lock. */
int last_snapshot_store(struct state_dir *state, const struct snapshot *snapshot,
                        uint64_t fingerprint, struct error *err);

#endif
