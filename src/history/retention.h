/* Removal and compression of a history's old days. */
#ifndef GLUEQ_HISTORY_RETENTION_H
#define GLUEQ_HISTORY_RETENTION_H

#include "history/archive.h"
#include "history/store.h"

/* Removes the days that have expired at `trusted`, a time that surely has come, and gzips the logs
 * that are ripe at `now`. What fails is a warning, and is tried again next time. */
void retention_apply(const struct archive *archive, const struct history_options *options,
                     int64_t now, int64_t trusted, struct warnings *warnings);

#endif
