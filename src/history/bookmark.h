/* A bookmark is a file in the state directory with which a replay goes on where the last one ended,
 * so that the cost of a run does not grow with the history. It is a cache: one that is absent,
 * damaged or outdated is passed over in silence. docs/dev/state.md has its layout. */
#ifndef GLUEQ_HISTORY_BOOKMARK_H
#define GLUEQ_HISTORY_BOOKMARK_H

#include "history/replay.h"

struct bookmark {
    const char *file;
    uint64_t settings; /* a hash of whatever else it depends on */
    /* What the replay's sink has added up. At each sample it covers the time up to that. It is
     * replaced only with whole items of `sum_size`. Both are 0 without a sink. */
    size_t sum_size;
    struct buffer *sums;
    /* All that the sink needs of series other than the cluster. Ends in NULL, or is NULL. */
    const char *const *fields;
};

/* Takes a replay that has played nothing through the rest of the bookmark's day. That must lie at
 * or after `earliest`, and not after the replay's pause. Gives the bookmark's time, or UNKNOWN. */
int64_t bookmark_resume(const struct state_dir *state, const struct bookmark *bookmark,
                        const struct archive *archive, int64_t earliest, struct replay *replay);
/* Needs the lock, and a replay that can be resumed. Without a sink, it keeps every field. */
int bookmark_store(const struct state_dir *state, const struct bookmark *bookmark,
                   const struct archive *archive, const struct replay *replay, struct error *err);

struct summed_span {
    struct history_span span;
    struct sink *sink;
    struct bookmark bookmark;
    int64_t first_time; /* set: nothing older is left in the history; UNLIMITED if it is empty */
};

/* Gives the span of the state's history to the sink, but for what the bookmark has added up, and
 * moves the bookmark if this account may. False, with a warning, unless the sums are complete. */
bool history_sum(struct state_dir *state, struct summed_span *sum, struct warnings *warnings);

#endif
