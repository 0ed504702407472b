/* A file or pipe that takes whole lines. What it has no room for is dropped, with one warning,
 * and later lines are tried again. */
#ifndef GLUEQ_METER_SINK_H
#define GLUEQ_METER_SINK_H

#include <stdbool.h>

#include "base/buffer.h"

struct sink {
    const char *path;
    int fd;             /* -1 if it takes nothing */
    bool is_own_file;   /* a regular file that is not the job's stdout or stderr */
    struct buffer line; /* the latest */
    size_t sent;        /* how much of it is done with */
    bool warned;
};

/* The job's stdout or stderr, if that is a regular file and the path leads to it, or -1. */
int sink_stream_at(const char *path);

/* Empties the file. With no path the sink takes nothing. */
void sink_open(struct sink *sink, const char *path);
void sink_write(struct sink *sink, const struct buffer *line);
void sink_close(struct sink *sink);

#endif
