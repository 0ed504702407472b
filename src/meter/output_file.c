#include "meter/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "meter/warn.h"

#define OPEN_FLAGS (O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define HEAD_BYTES 4096 /* of a line, which hold the keys that say whose it is */

static void note_failure(struct output_file *file)
{
    struct error err;
    error_set(&err, "cannot write %s: %s", file->path, strerror(errno));
    warn_once(&file->warned, &err);
}

/* False for a letter that stands for nothing. */
static bool add_field(struct buffer *path, char letter, const struct job *job)
{
    const struct allocation *allocation = &job->allocation;
    if (letter == 'j' && allocation->job_id)
        percent_encode(path, allocation->job_id, "._-[]");
    else if (letter == 'j')
        buffer_add_text(path, "nojob");
    else if (letter == 'h' || letter == 'N')
        percent_encode(path, allocation->node_name ? allocation->node_name : allocation->host,
                       "._-");
    else if (letter == 's')
        buffer_add_text(path, allocation->task.step ? allocation->task.step : "batch");
    else if (letter == 't')
        buffer_printf(path, "%.0f", either(allocation->task.rank, 0));
    else if (letter == '%')
        buffer_add_char(path, '%');
    else
        return false;
    return true;
}

static char *expand(const char *pattern, const struct job *job)
{
    struct buffer path = {0};
    for (const char *at = pattern; *at; at++)
        if (*at == '%' && add_field(&path, at[1], job))
            at++;
        else
            buffer_add_char(&path, *at);
    return buffer_take(&path);
}

/* The job's stdout or stderr, if that is this file, or -1. */
static int find_stream(const struct stat *named)
{
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && named->st_dev == stream.st_dev &&
            named->st_ino == stream.st_ino)
            return fd;
    return -1;
}

/* Whether two of our lines have the same plain value for a key such as "host":, or both none. */
static bool agree_on(const char *key, const char *a, const char *b)
{
    a = strstr(a, key);
    b = strstr(b, key);
    return a && b ? strncmp(a, b, strcspn(a, ",") + 1) == 0 : a == b;
}

/* Whether the line is of the same job as ours, but of another of its tasks, steps or nodes. */
static bool is_of_other_task(const char *line, const char *own_line)
{
    bool names_job = strstr(own_line, "\"job_id\":") || strstr(own_line, "\"task\":");
    return names_job && agree_on("\"job_id\":", line, own_line) &&
           !(agree_on("\"host\":", line, own_line) && agree_on("\"node_name\":", line, own_line) &&
             agree_on("\"step\":", line, own_line) && agree_on("\"task\":", line, own_line));
}

/* Locks the open file. False if it is another meter's, which may have ended already. */
static bool claim(const struct output_file *file, bool is_new, const char *own_line)
{
    bool is_locked = flock(file->fd, LOCK_EX | LOCK_NB) == 0;
    if (!is_locked && errno == EWOULDBLOCK)
        return false;
    struct stat opened, named;
    if (fstat(file->fd, &opened) < 0 || stat(file->path, &named) < 0 ||
        opened.st_ino != named.st_ino)
        return false; /* its meter has just replaced it */

    char head[HEAD_BYTES] = "";
    ssize_t length = pread(file->fd, head, sizeof head - 1, 0);
    head[strcspn(head, "\n")] = '\0';
    /* Some file systems have no locks. There an empty file may be one that a task has just made. */
    if (length == 0)
        return is_locked || is_new || !strstr(own_line, "\"task\":");
    if (!text_starts_with(head, "{\"version\":"))
        return true;
    if (is_of_other_task(head, own_line))
        return false;
    say("replacing %s, which an earlier run wrote", file->path);
    return true;
}

/* False if the file is another meter's. Any other failure leaves `fd` at -1. */
static bool open_own(struct output_file *file, const char *own_line)
{
    file->fd = open(file->path, O_RDWR | O_EXCL | OPEN_FLAGS, 0666);
    bool is_new = file->fd >= 0;
    if (!is_new && errno == EEXIST)
        file->fd = open(file->path, O_RDWR | OPEN_FLAGS, 0666);
    if (file->fd >= 0 && !claim(file, is_new, own_line)) {
        close(file->fd);
        file->fd = -1;
        errno = EBUSY;
        return false;
    }
    if (file->fd >= 0 && ftruncate(file->fd, 0) < 0)
        note_failure(file);
    return true;
}

/* job.json becomes job.HOST-PID.json. */
static char *name_aside(const char *path, const struct job *job)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    const char *ending = dot && dot > name ? dot : strchr(name, '\0');
    return xasprintf("%.*s.%s-%d%s", (int)(ending - path), path, job->allocation.host, job->meter,
                     ending);
}

void output_file_open(struct output_file *file, const char *pattern, const struct job *job,
                      const char *own_line)
{
    *file = (struct output_file){.fd = -1};
    if (!pattern)
        return;
    file->path = expand(pattern, job);
    struct stat status;
    bool exists = stat(file->path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        file->fd = open(file->path, O_WRONLY | OPEN_FLAGS, 0666);
    } else if (exists && find_stream(&status) >= 0) {
        /* Opening the job's own output again would empty it, and then write over it. */
        file->fd = fcntl(find_stream(&status), F_DUPFD_CLOEXEC, 0);
    } else {
        if (!open_own(file, own_line)) {
            char *taken = file->path;
            file->path = name_aside(taken, job);
            say_warning("%s is another meter's, so this one writes %s; put %%j, %%s, %%t or %%h in "
                        "the name",
                        taken, file->path);
            free(taken);
            open_own(file, own_line);
        }
        file->is_own_file = file->fd >= 0;
    }
    if (file->fd < 0)
        note_failure(file);
}

/* The new file is locked before it gets the name. A symbolic link to it stays one. */
void output_file_replace(struct output_file *file, const struct buffer *line)
{
    char *real = realpath(file->path, NULL);
    const char *target = real ? real : file->path;
    char *draft = xasprintf("%s.%d.tmp", target, getpid());
    unlink(draft); /* left by a killed process that had our id */
    int fd = open(draft, O_WRONLY | O_EXCL | OPEN_FLAGS, 0666);
    if (fd >= 0)
        flock(fd, LOCK_EX | LOCK_NB);
    if (fd >= 0 && write_all(fd, line->bytes, line->length) == 0 && fsync(fd) == 0 &&
        rename(draft, target) == 0) {
        close(file->fd);
        file->fd = fd;
    } else {
        note_failure(file);
        if (fd >= 0)
            close(fd);
        unlink(draft);
    }
    free(draft);
    free(real);
}

/* False if some is left. */
static bool flush(struct output_file *file)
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
static void take_back(struct output_file *file)
{
    struct stat status;
    if (file->sent == 0 || (file->is_own_file && fstat(file->fd, &status) == 0 &&
                            ftruncate(file->fd, status.st_size - (off_t)file->sent) == 0))
        file->sent = file->line.length;
}

void output_file_write(struct output_file *file, const struct buffer *line)
{
    if (file->fd < 0 || !flush(file))
        return;
    buffer_truncate(&file->line, 0);
    buffer_add(&file->line, line->bytes, line->length);
    file->sent = 0;
    if (!flush(file))
        take_back(file);
}

void output_file_close(struct output_file *file)
{
    if (file->fd >= 0 && close(file->fd) < 0) /* NFS reports a full disk only now */
        note_failure(file);
    buffer_free(&file->line);
    free(file->path);
}
