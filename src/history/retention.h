/* Retention and compression of a history's old days. */
#ifndef GLUEQ_HISTORY_RETENTION_H
#define GLUEQ_HISTORY_RETENTION_H

#include "history/archive.h"

/* Removes the days that ended by `expiry`, and gzips the logs of those that ended by `ripe`.
 * What fails is a warning, and is tried again next time. */
void retention_apply(const struct archive *archive, int64_t expiry, int64_t ripe,
                     struct warnings *warnings);

#endif
