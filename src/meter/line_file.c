#include "meter/line_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "meter/warn.h"

static void note_failure(struct line_file *file)
{
    struct error err;
    error_set(&err, "cannot write %s: %s", file->path, strerror(errno));
    warn_once(&file->warned, &err);
}

int line_file_stream_at(const char *path)
{
    struct stat named, stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &named) == 0 && S_ISREG(named.st_mode) && fstat(fd, &stream) == 0 &&
            named.st_dev == stream.st_dev && named.st_ino == stream.st_ino)
            return fd;
    return -1;
}

void line_file_open(struct line_file *file, const char *path)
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

void line_file_write(struct line_file *file, const struct buffer *line)
{
    if (file->fd < 0 || !flush(file))
        return;
    buffer_truncate(&file->line, 0);
    buffer_add(&file->line, line->bytes, line->length);
    file->sent = 0;
    if (!flush(file))
        take_back(file);
}

void line_file_close(struct line_file *file)
{
    if (file->fd >= 0 && close(file->fd) < 0) /* NFS reports a full disk only now */
        note_failure(file);
    buffer_free(&file->line);
}
