/* Where samples and summaries go. A fault in one costs a warning and leaves the others alone. */
#ifndef GLUEQ_METER_OUTPUTS_H
#define GLUEQ_METER_OUTPUTS_H

#include "base/buffer.h"
#include "meter/apmon.h"
#include "meter/summary.h"

/* A file or pipe that takes whole lines. What it has no room for is dropped, with one warning,
 * and later lines are tried again. */
struct line_file {
    const char *path;
    int fd;             /* -1 if it takes nothing */
    bool is_own_file;   /* a regular file that is not the job's stdout or stderr */
    struct buffer line; /* the latest */
    size_t sent;        /* how much of it is done with */
    bool warned;
};

struct outputs {
    struct buffer line;
    struct line_file log;
    struct apmon_relay relay;

    char *summary_path;              /* of a file that can be replaced by rename, or NULL... */
    struct line_file summary_stream; /* ...and else this takes the last summary */
    mode_t summary_mode;
    double summary_due_s;
    bool summary_warned;
};

/* Writes a first summary, so that none of an earlier run is left. */
void outputs_open(struct outputs *outputs, const struct summary *summary);
/* The summary's last sample, and now and then the summary. `soon`: the job may be killed. */
void outputs_write(struct outputs *outputs, const struct summary *summary,
                   const struct per_core *core_load, bool soon);
/* Writes the last summary everywhere. */
void outputs_close(struct outputs *outputs, const struct summary *summary);

#endif
