/* Sinks that pass on some of a stream's series, and all of its times. */
#ifndef GLUEQ_HISTORY_FILTER_H
#define GLUEQ_HISTORY_FILTER_H

#include "history/condition.h"
#include "history/sink.h"

enum filter_kind {
    /* Keeps a series while its fields at creation, or at the last checkpoint, meet them all. */
    FILTER_STATIC,
    /* Drops the whole of a series that ever meets one. That is known only at the end, so the
     * stream waits in a nameless file in TMPDIR. */
    FILTER_DYNAMIC,
};

/* The conditions and `next` must outlive it. NULL on failure. */
struct sink *filter_new(enum filter_kind kind, const struct condition *conditions, size_t count,
                        struct sink *next, struct error *err);
void filter_free(struct sink *sink);

#endif
