/* Writes a recording. Internal to the runner. */
#ifndef GLUEQ_RUNNER_RECORDER_H
#define GLUEQ_RUNNER_RECORDER_H

#include "runner/answer.h"

struct recorder;

/* Makes the directory, with mode 0700. It must be new. */
struct recorder *recorder_create(const char *path, int64_t now, const char *zone, const char *host,
                                 struct error *err);
void recorder_close(struct recorder *recorder);

/* Before the first commands. It drops those of an earlier query. */
int recorder_begin_query(struct recorder *recorder, const char *backend, struct error *err);
/* Around each run of commands, with the same answers. The recording is whole after each. */
int recorder_begin(struct recorder *recorder, struct answer *answers, size_t count,
                   struct error *err);
int recorder_end(struct recorder *recorder, struct answer *answers, size_t count,
                 struct error *err);

#endif
