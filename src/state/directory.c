#include "state/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define LOCK_WAIT_S 5
#define LOCK_RETRY_MS 5

struct state_dir *state_open(const char *path, struct error *err)
{
    bool made = mkdir(path, 0755) == 0;
    int cause = made || errno == EEXIST ? 0 : errno;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set(err, "cannot open the state directory %s: %s", path,
                  strerror(cause ? cause : errno));
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    if (made)
        fchmod(fd, 0755); /* other accounts read it, whatever the umask */

    struct state_dir *state = xcalloc(1, sizeof *state);
    *state = (struct state_dir){xstrdup(path), fd, status.st_uid == geteuid(), -1};
    return state;
}

void state_close(struct state_dir *state)
{
    if (!state)
        return;
    state_unlock(state);
    close(state->fd);
    free(state->path);
    free(state);
}

/* Drafts of file_replace() that a killed run left. With the lock held, none is in use. */
static void remove_drafts(const struct state_dir *state)
{
    struct dirent **entries;
    int count = scandirat(state->fd, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        if (text_matches(entries[i]->d_name, (const char *const[]){"*.[0-9]*.tmp", NULL}))
            unlinkat(state->fd, entries[i]->d_name, 0);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

int state_lock(struct state_dir *state, struct error *err)
{
    if (!state->owned)
        return fail(err, "%s belongs to another account, and only its owner writes there",
                    state->path);
    /* Private, or any account could hold the lock for ever. */
    int fd = openat(state->fd, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, STATE_PRIVATE);
    if (fd < 0)
        return fail(err, "cannot write %s/lock: %s", state->path, strerror(errno));

    int64_t deadline_ms = monotonic_ms() + LOCK_WAIT_S * INT64_C(1000);
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || ms_until(deadline_ms) == 0) {
            error_set(err, "cannot lock %s: %s", state->path,
                      errno == EWOULDBLOCK ? "another run holds the lock" : strerror(errno));
            close(fd);
            return -1;
        }
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    state->lock_fd = fd;
    remove_drafts(state);
    return 0;
}

void state_unlock(struct state_dir *state)
{
    if (state->lock_fd >= 0)
        close(state->lock_fd);
    state->lock_fd = -1;
}

int state_read(const struct state_dir *state, const char *name, size_t limit, struct buffer *out,
               struct error *err)
{
    /* O_NONBLOCK: a FIFO in the file's place must not hang us. */
    int fd = openat(state->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int cause = fd < 0 || read_all(fd, limit, out) < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    if (cause == 0 || cause == ENOENT)
        return cause == 0;
    error_set(err, "cannot read %s/%s: %s", state->path, name,
              cause == ELOOP ? "it is a link" : strerror(cause));
    errno = cause;
    return -1;
}

int state_replace(const struct state_dir *state, const char *name, const struct buffer *content,
                  mode_t mode, struct error *err)
{
    if (file_replace(state->fd, name, content, mode, err) < 0)
        return fail(err, "cannot write %s/%s: %s", state->path, name, strerror(errno));
    return 0;
}

int state_set_aside(const struct state_dir *state, const char *name, struct error *err)
{
    char *aside = xasprintf("%s.damaged", name);
    int result = renameat(state->fd, name, state->fd, aside);
    if (result < 0)
        error_set(err, "cannot set %s/%s aside: %s", state->path, name, strerror(errno));
    free(aside);
    return result;
}
