#include "meter/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "meter/warn.h"

static void note_failure(struct sink *sink)
{
    struct error err;
    error_set(&err, "cannot write %s: %s", sink->path, strerror(errno));
    warn_once(&sink->warned, &err);
}

int sink_stream_at(const char *path)
{
    struct stat named, stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &named) == 0 && S_ISREG(named.st_mode) && fstat(fd, &stream) == 0 &&
            named.st_dev == stream.st_dev && named.st_ino == stream.st_ino)
            return fd;
    return -1;
}

void sink_open(struct sink *sink, const char *path)
{
    *sink = (struct sink){.path = path, .fd = -1};
    if (!path)
        return;
    /* Opening the job's own output again would empty it, and then write over it. */
    int stream = sink_stream_at(path);
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    sink->fd = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(path, flags, 0666);
    struct stat status;
    if (sink->fd < 0)
        note_failure(sink);
    else
        sink->is_own_file = stream < 0 && fstat(sink->fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* False if some is left. */
static bool flush(struct sink *sink)
{
    while (sink->sent < sink->line.length) {
        ssize_t length =
            write(sink->fd, sink->line.bytes + sink->sent, sink->line.length - sink->sent);
        if (length <= 0) {
            note_failure(sink);
            return false;
        }
        sink->sent += (size_t)length;
    }
    return true;
}

/* Leaves the file with whole lines only. A pipe gets the rest of its line later. */
static void take_back(struct sink *sink)
{
    struct stat status;
    if (sink->sent == 0 || (sink->is_own_file && fstat(sink->fd, &status) == 0 &&
                            ftruncate(sink->fd, status.st_size - (off_t)sink->sent) == 0))
        sink->sent = sink->line.length;
}

void sink_write(struct sink *sink, const struct buffer *line)
{
    if (sink->fd < 0 || !flush(sink))
        return;
    buffer_truncate(&sink->line, 0);
    buffer_add(&sink->line, line->bytes, line->length);
    sink->sent = 0;
    if (!flush(sink))
        take_back(sink);
}

void sink_close(struct sink *sink)
{
    if (sink->fd >= 0 && close(sink->fd) < 0) /* NFS reports a full disk only now */
        note_failure(sink);
    buffer_free(&sink->line);
}
