/* The layout of the estimator's two state files. */
#ifndef GLUEQ_ESTIMATE_STORED_H
#define GLUEQ_ESTIMATE_STORED_H

#include "base/buffer.h"
#include "estimate/watch.h"

#define KNOWLEDGE_FILE "waits"
#define WATCH_FILE "watched-jobs"
/* Of both. It must change with the layout, and with the meaning of any input or key. */
#define STORED_VERSION 1
#define STORED_SIZE_LIMIT ((size_t)4 << 20)

void knowledge_encode(struct knowledge *knowledge, struct buffer *out);
void watch_encode(struct watch *watch, struct buffer *out);

/* These fill a zeroed structure, and leave it so on failure. */
int knowledge_decode(struct knowledge *knowledge, const char *bytes, size_t length,
                     struct error *err);
int watch_decode(struct watch *watch, const char *bytes, size_t length, struct error *err);

#endif
