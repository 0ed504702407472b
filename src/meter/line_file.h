/* A file or pipe that takes whole lines. What it has no room for is dropped, with one warning,
 * and later lines are tried again. */
#ifndef GLUEQ_METER_LINE_FILE_H
#define GLUEQ_METER_LINE_FILE_H

#include <stdbool.h>

#include "base/buffer.h"

struct line_file {
    const char *path;
    int fd;             /* -1 if it takes nothing */
    bool is_own_file;   /* a regular file that is not the job's stdout or stderr */
    struct buffer line; /* the latest */
    size_t sent;        /* how much of it is done with */
    bool warned;
};

/* The job's stdout or stderr, if that is a regular file and the path leads to it, or -1. */
int line_file_stream_at(const char *path);

/* Empties the file. With no path, nothing is written. */
void line_file_open(struct line_file *file, const char *path);
void line_file_write(struct line_file *file, const struct buffer *line);
void line_file_close(struct line_file *file);

#endif
