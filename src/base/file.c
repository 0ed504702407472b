#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#define DRAFT_SUFFIX ".tmp"
#define UNDATED (-1)
#define ROUNDING_MS 2 /* of two clocks to milliseconds */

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

static int64_t ms_of(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* What the wall clock, as it is set now, showed at that moment. */
static int64_t wall_ms_at(int64_t moment_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return ms_of(now) - (monotonic_ms() - moment_ms);
}

/* A date in the future is from before a step of the clock, and proves nothing. */
bool file_is_newer(int directory, const char *path, int64_t since_ms)
{
    struct stat status;
    return fstatat(directory, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           ms_of(status.st_mtim) > wall_ms_at(since_ms) + ROUNDING_MS &&
           ms_of(status.st_mtim) <= wall_ms_at(monotonic_ms()) + ROUNDING_MS;
}

/* Returns 0 or an errno value. */
static int write_new(int directory, const char *path, const struct buffer *content, mode_t mode,
                     int64_t since_ms)
{
    unlinkat(directory, path, 0); /* left by a killed process that had our id */
    int fd = openat(directory, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;
    int cause = 0;
    if (fchmod(fd, mode) < 0 || write_all(fd, content->bytes, content->length) < 0 || fsync(fd) < 0)
        cause = errno;
    if (since_ms != UNDATED) {
        int64_t ms = wall_ms_at(since_ms);
        futimens(fd,
                 (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {ms / 1000, ms % 1000 * 1000000}});
    }
    if (close(fd) < 0 && !cause)
        cause = errno;
    return cause;
}

int file_replace_older(int directory, const char *path, const struct buffer *content, mode_t mode,
                       int64_t since_ms, struct error *err)
{
    char *draft = xasprintf("%s.%ld" DRAFT_SUFFIX, path, (long)getpid());
    int cause = write_new(directory, draft, content, mode, since_ms);
    bool is_newer = since_ms != UNDATED && file_is_newer(directory, path, since_ms);
    if (!cause && !is_newer && renameat(directory, draft, directory, path) < 0)
        cause = errno;
    if (cause || is_newer)
        unlinkat(directory, draft, 0);
    free(draft);
    return is_newer ? FILE_IS_NEWER : cause ? fail_on("write", path, cause, err) : 0;
}

int file_replace(int directory, const char *path, const struct buffer *content, mode_t mode,
                 struct error *err)
{
    return file_replace_older(directory, path, content, mode, UNDATED, err);
}

/* Whether `name` is a draft of `file` whose writer is gone. Its process id may have been taken
 * again, so age counts too. */
static bool is_left_draft(int directory, const char *name, const char *file)
{
    if (!text_starts_with(name, file) || name[strlen(file)] != '.')
        return false;
    const char *rest = name + strlen(file) + 1;
    int64_t writer;
    struct stat status;
    if (!scan_count(&rest, &writer) || writer > INT32_MAX || !text_equal(rest, DRAFT_SUFFIX) ||
        fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    return (kill((pid_t)writer, 0) < 0 && errno == ESRCH) ||
           llabs(time(NULL) - status.st_mtime) > HOUR_S;
}

void file_remove_drafts(const char *path)
{
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    char *parent = xasprintf("%.*s.", (int)(file - path), path);
    DIR *folder = opendir(parent);
    free(parent);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_left_draft(dirfd(folder), entry->d_name, file))
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}
