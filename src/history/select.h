/* The two sources of a stream: a span of a history, and a log that is piped in. */
#ifndef GLUEQ_HISTORY_SELECT_H
#define GLUEQ_HISTORY_SELECT_H

#include "history/replay.h"

/* Gives the state at the span's start, then the changes. Each day's checkpoint creates every
 * series anew. Damage is no failure here: it makes a gap, and is listed in `damage`. */
int history_select(const struct archive *archive, struct history_span span, struct sink *sink,
                   struct warnings *damage, struct error *err);

/* Gives what `select` or `filter` wrote, or a log as it is stored. Fails on any damage. */
int history_read_stream(struct log_reader *log, const char *name, int64_t gap_s, struct sink *sink,
                        struct error *err);

#endif
