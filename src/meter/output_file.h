/* A file or pipe that takes whole lines. What it has no room for is dropped, with one warning,
 * and later lines are tried again. A plain file is locked, so that it belongs to one meter. */
#ifndef GLUEQ_METER_OUTPUT_FILE_H
#define GLUEQ_METER_OUTPUT_FILE_H

#include "base/buffer.h"
#include "meter/job.h"

struct output_file {
    char *path;
    int fd;             /* -1 if it takes nothing */
    bool is_own_file;   /* a regular file that is not the job's stdout or stderr */
    struct buffer line; /* the latest */
    size_t sent;        /* how much of it is done with */
    bool warned;
};

/* Empties the file that the pattern names, or takes another name if that is another meter's.
 * `own_line` is any line of this meter's. With no pattern, nothing is written. */
void output_file_open(struct output_file *file, const char *pattern, const struct job *job,
                      const char *own_line);
void output_file_write(struct output_file *file, const struct buffer *line);
/* Puts a new file of this line in the place of an own one: readers see the old or the new. */
void output_file_replace(struct output_file *file, const struct buffer *line);
void output_file_close(struct output_file *file);

#endif
