/* The layout of the estimator's two state files. */
#ifndef GLUEQ_ESTIMATE_LEARN_STATE_FILE_H
#define GLUEQ_ESTIMATE_LEARN_STATE_FILE_H

#include "base/buffer.h"
#include "estimate/learn/tracked_jobs.h"

#define LEARNED_STATE_FILE "waits"
#define TRACKED_JOBS_FILE "watched-jobs"
/* Of both. It must change with the layout, and with the meaning of any input or key. */
#define STATE_FILE_VERSION 2
#define STATE_FILE_SIZE_LIMIT ((size_t)8 << 20)

void learned_state_encode(struct learned_state *learned, struct buffer *out);
void tracked_jobs_encode(struct tracked_jobs *tracked, struct buffer *out);

/* These read every version. They fill a zeroed structure, and leave it so on failure. */
int learned_state_decode(struct learned_state *learned, const char *bytes, size_t length,
                         struct error *err);
int tracked_jobs_decode(struct tracked_jobs *tracked, const char *bytes, size_t length,
                        struct error *err);

#endif
