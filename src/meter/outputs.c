#include "meter/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "meter/kernel.h"
#include "meter/log_line.h"
#include "meter/summary_text.h"
#include "meter/warn.h"

/* The summary is rewritten when the run has grown by a tenth, within these bounds. */
#define SHORTEST_SUMMARY_GAP_S 0.5
#define LONGEST_SUMMARY_GAP_S 30

static void note_failure(struct line_file *file)
{
    struct error err;
    error_set(&err, "cannot write %s: %s", file->path, strerror(errno));
    warn_once(&file->warned, &err);
}

/* The job's stdout or stderr, if that is a regular file and the path leads to it, or -1. */
static int line_file_stream_at(const char *path)
{
    struct stat named, stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &named) == 0 && S_ISREG(named.st_mode) && fstat(fd, &stream) == 0 &&
            named.st_dev == stream.st_dev && named.st_ino == stream.st_ino)
            return fd;
    return -1;
}

/* Empties the file. With no path, nothing is written. */
static void line_file_open(struct line_file *file, const char *path)
{
    *file = (struct line_file){.path = path, .fd = -1};
    if (!path)
        return;
    /* Opening the job's own output again would empty it, and then write over it. */
    int stream = line_file_stream_at(path);
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    file->fd = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(path, flags, 0666);
    struct stat status;
    if (file->fd < 0)
        note_failure(file);
    else
        file->is_own_file = stream < 0 && fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* False if some is left. */
static bool flush(struct line_file *file)
{
    while (file->sent < file->line.length) {
        ssize_t length =
            write(file->fd, file->line.bytes + file->sent, file->line.length - file->sent);
        if (length <= 0) {
            note_failure(file);
            return false;
        }
        file->sent += (size_t)length;
    }
    return true;
}

/* Leaves the file with whole lines only. A pipe gets the rest of its line later. */
static void take_back(struct line_file *file)
{
    struct stat status;
    if (file->sent == 0 || (file->is_own_file && fstat(file->fd, &status) == 0 &&
                            ftruncate(file->fd, status.st_size - (off_t)file->sent) == 0))
        file->sent = file->line.length;
}

static void line_file_write(struct line_file *file, const struct buffer *line)
{
    if (file->fd < 0 || !flush(file))
        return;
    buffer_truncate(&file->line, 0);
    buffer_add(&file->line, line->bytes, line->length);
    file->sent = 0;
    if (!flush(file))
        take_back(file);
}

static void line_file_close(struct line_file *file)
{
    if (file->fd >= 0 && close(file->fd) < 0) /* NFS reports a full disk only now */
        note_failure(file);
    buffer_free(&file->line);
}

static void replace_summary(struct outputs *outputs, const struct summary *summary)
{
    if (!outputs->summary_path)
        return;
    struct error err;
    log_line_of_summary(&outputs->line, summary);
    if (file_replace(AT_FDCWD, outputs->summary_path, &outputs->line, outputs->summary_mode, &err))
        warn_once(&outputs->summary_warned, &err);
}

/* A rename would put a file in place of a device, a pipe or the job's own output. */
static char *replaceable_path(const char *path)
{
    struct stat status;
    if (!path || line_file_stream_at(path) >= 0)
        return NULL;
    if (lstat(path, &status) < 0)
        return xstrdup(path);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

void outputs_open(struct outputs *outputs, const struct summary *summary)
{
    const struct meter_options *options = summary->options;
    mode_t mask = umask(0);
    umask(mask);
    *outputs = (struct outputs){
        .summary_path = replaceable_path(options->summary),
        .summary_mode = 0666 & ~mask,
    };
    line_file_open(&outputs->log, options->log);
    line_file_open(&outputs->summary_stream, outputs->summary_path ? NULL : options->summary);
    /* From here on only the job holds its stdout. The sampler's stdin is /dev/null. */
    dup2(STDIN_FILENO, STDOUT_FILENO);
    apmon_relay_open(&outputs->relay, options, summary->allocation);
    replace_summary(outputs, summary);
}

void outputs_write(struct outputs *outputs, const struct summary *summary,
                   const struct per_core *core_load, bool soon)
{
    if (outputs->log.fd >= 0) {
        log_line_of_sample(&outputs->line, summary->allocation, &summary->last, core_load);
        line_file_write(&outputs->log, &outputs->line);
    }
    apmon_relay_send(&outputs->relay, &summary->last);

    double elapsed_s = summary->last.elapsed_s;
    if (summary->reason == STILL_RUNNING && (soon || elapsed_s >= outputs->summary_due_s)) {
        replace_summary(outputs, summary);
        outputs->summary_due_s = elapsed_s + smaller(larger(elapsed_s / 10, SHORTEST_SUMMARY_GAP_S),
                                                     LONGEST_SUMMARY_GAP_S);
    }
}

void outputs_close(struct outputs *outputs, const struct summary *summary)
{
    log_line_of_summary(&outputs->line, summary);
    line_file_write(&outputs->log, &outputs->line);
    line_file_write(&outputs->summary_stream, &outputs->line);
    replace_summary(outputs, summary);
    line_file_close(&outputs->log);
    line_file_close(&outputs->summary_stream);
    apmon_relay_close(&outputs->relay);
    if (summary->reason != STILL_RUNNING)
        say_summary(summary);
    free(outputs->summary_path);
    buffer_free(&outputs->line);
}
