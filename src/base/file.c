#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int write_all(int fd, const void *bytes, size_t length)
{
    for (const char *next = bytes; length > 0;) {
        ssize_t written = write(fd, next, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return -1;
        next += written;
        length -= (size_t)written;
    }
    return 0;
}

int read_all(int fd, size_t limit, struct buffer *out)
{
    char chunk[16384];
    for (size_t total = 0;;) {
        ssize_t length = read(fd, chunk, sizeof chunk);
        if (length < 0 && errno == EINTR)
            continue;
        if (length <= 0)
            return (int)length;
        total += (size_t)length;
        if (total > limit) {
            errno = EFBIG;
            return -1;
        }
        buffer_add(out, chunk, (size_t)length);
    }
}

static int fail_on(const char *action, const char *path, int cause, struct error *err)
{
    error_set(err, "cannot %s %s: %s", action, path, strerror(cause));
    errno = cause;
    return -1;
}

int file_read(int directory, const char *path, size_t limit, struct buffer *out, struct error *err)
{
    int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_on("read", path, errno, err);
    int cause = read_all(fd, limit, out) < 0 ? errno : 0;
    close(fd);
    return cause ? fail_on("read", path, cause, err) : 0;
}

bool file_is_replaceable(const char *path)
{
    struct stat status;
    return lstat(path, &status) < 0 || S_ISREG(status.st_mode);
}

/* Returns 0 or an errno value. */
static int write_new(int directory, const char *path, const struct buffer *content, mode_t mode)
{
    unlinkat(directory, path, 0); /* left by a killed process that had our id */
    int fd = openat(directory, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;
    int cause = 0;
    if (fchmod(fd, mode) < 0 || write_all(fd, content->bytes, content->length) < 0 || fsync(fd) < 0)
        cause = errno;
    if (close(fd) < 0 && !cause)
        cause = errno;
    return cause;
}

int file_replace(int directory, const char *path, const struct buffer *content, mode_t mode,
                 struct error *err)
{
    char *draft = xasprintf("%s.%ld.tmp", path, (long)getpid());
    int cause = write_new(directory, draft, content, mode);
    if (!cause && renameat(directory, draft, directory, path) < 0)
        cause = errno;
    if (cause)
        unlinkat(directory, draft, 0);
    free(draft);
    return cause ? fail_on("write", path, cause, err) : 0;
}
