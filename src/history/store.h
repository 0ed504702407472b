/* Adds samples to STATE_DIR/history. */
#ifndef GLUEQ_HISTORY_STORE_H
#define GLUEQ_HISTORY_STORE_H

#include <stdint.h>

#include "base/error.h"
#include "model/snapshot.h"
#include "state/directory.h"

struct history_options {
    int64_t keep_s;           /* a day is removed this long after its end; or UNLIMITED */
    int64_t compress_after_s; /* its log is gzipped this long after its end; or UNLIMITED */
    int64_t gap_s;            /* a longer silence after this sample is a gap */
};

/* Adds one sample, whole or not at all, and then tends the old days. Needs the state's lock.
 * A NULL snapshot says that the query failed, and ends every series. */
int history_append(const struct state_dir *state, const struct snapshot *snapshot, int64_t now,
                   const struct history_options *options, struct warnings *warnings,
                   struct error *err);

#endif
