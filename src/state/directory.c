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

struct state_health {
    bool in_use, lock_refused;
    struct error hang; /* empty while it answers */
    int64_t lost_ms;
};

int state_use(const struct state_dir *state, task_function *work, void *context, struct error *err)
{
    struct state_health *health = state->health;
    if (state->timeout_s == 0 || health->in_use)
        return work(context, err);
    if (!*health->hang.message) {
        health->in_use = true;
        int64_t began_ms = monotonic_ms();
        int result = task_run(work, context, state->timeout_s, err);
        health->in_use = false;
        if (result != TASK_HUNG)
            return result;
        health->lost_ms = monotonic_ms() - began_ms;
        error_set(&health->hang, "the state directory %s hangs: %s", state->path, err->message);
    }
    *err = health->hang;
    errno = ETIMEDOUT;
    return -1;
}

int64_t state_lost_ms(const struct state_dir *state)
{
    return state->health->lost_ms;
}

static int open_directory(void *context, struct error *err)
{
    struct state_dir *state = context;
    bool made = mkdir(state->path, 0755) == 0;
    int cause = made || errno == EEXIST ? 0 : errno;
    state->fd = open(state->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (state->fd < 0 || fstat(state->fd, &status) < 0)
        return fail(err, "cannot open the state directory %s: %s", state->path,
                    strerror(cause ? cause : errno));
    if (made)
        fchmod(state->fd, 0755); /* other accounts read it, whatever the umask */
    state->owned = status.st_uid == geteuid();
    return 0;
}

struct state_dir *state_open(const char *path, int64_t timeout_s, struct error *err)
{
    struct state_dir *state = xcalloc(1, sizeof *state);
    *state = (struct state_dir){.path = xstrdup(path),
                                .fd = -1,
                                .lock_fd = -1,
                                .timeout_s = timeout_s,
                                .health = xcalloc(1, sizeof *state->health)};
    if (state_use(state, open_directory, state, err) == 0)
        return state;
    state_close(state);
    return NULL;
}

void state_close(struct state_dir *state)
{
    if (!state)
        return;
    state_unlock(state);
    if (state->fd >= 0)
        close(state->fd);
    free(state->health);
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

/* 1 if the lock is ours, 0 if another run holds it. */
static int try_lock(void *context, struct error *err)
{
    struct state_dir *state = context;
    /* Private, or any account could hold the lock for ever. */
    int fd = openat(state->fd, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, STATE_PRIVATE);
    if (fd < 0)
        return fail(err, "cannot write %s/lock: %s", state->path, strerror(errno));
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        int cause = errno;
        close(fd);
        return cause == EWOULDBLOCK ? 0
                                    : fail(err, "cannot lock %s: %s", state->path, strerror(cause));
    }
    state->lock_fd = fd;
    remove_drafts(state);
    return 1;
}

int state_lock(struct state_dir *state, struct error *err)
{
    if (!state->owned)
        return fail(err, "%s belongs to another account, and only its owner writes there",
                    state->path);
    /* A run waits once, and not at each of its writes. */
    int64_t deadline_ms = monotonic_ms() + (state->health->lock_refused ? 0 : LOCK_WAIT_S * 1000);
    int result;
    while ((result = state_use(state, try_lock, state, err)) == 0 && ms_until(deadline_ms) > 0)
        poll(NULL, 0, LOCK_RETRY_MS);
    state->health->lock_refused = result == 0;
    if (result == 0)
        return fail(err, "cannot lock %s: another run holds the lock", state->path);
    return result < 0 ? -1 : 0;
}

static int close_lock(void *context, struct error *err)
{
    (void)err;
    close(((const struct state_dir *)context)->lock_fd);
    return 0;
}

void state_unlock(struct state_dir *state)
{
    struct error ignored; /* the next use tells */
    if (state->lock_fd >= 0)
        state_use(state, close_lock, state, &ignored);
    state->lock_fd = -1;
}

/* The arguments of a use of one file. */
struct access {
    const struct state_dir *state;
    const char *name;
    size_t limit;
    struct buffer *out;
    const struct buffer *content;
    mode_t mode;
    const int64_t *since_ms; /* NULL for a file that is replaced in any case */
};

static int read_file(void *context, struct error *err)
{
    const struct access *file = context;
    /* O_NONBLOCK: a FIFO in the file's place must not hang us. */
    int fd = openat(file->state->fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int cause = fd < 0 || read_all(fd, file->limit, file->out) < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    if (cause == 0 || cause == ENOENT)
        return cause == 0;
    error_set(err, "cannot read %s/%s: %s", file->state->path, file->name,
              cause == ELOOP ? "it is a link" : strerror(cause));
    errno = cause;
    return -1;
}

int state_read(const struct state_dir *state, const char *name, size_t limit, struct buffer *out,
               struct error *err)
{
    return state_use(state, read_file, &(struct access){state, name, .limit = limit, .out = out},
                     err);
}

static int replace_file(void *context, struct error *err)
{
    const struct access *file = context;
    int directory = file->state->fd;
    int result = file->since_ms
                     ? file_replace_older(directory, file->name, file->content, file->mode,
                                          *file->since_ms, err)
                     : file_replace(directory, file->name, file->content, file->mode, err);
    if (result < 0)
        error_set(err, "cannot write %s/%s: %s", file->state->path, file->name, strerror(errno));
    return result;
}

int state_replace(const struct state_dir *state, const char *name, const struct buffer *content,
                  mode_t mode, struct error *err)
{
    struct access file = {state, name, .content = content, .mode = mode};
    return state_use(state, replace_file, &file, err);
}

int state_replace_older(const struct state_dir *state, const char *name,
                        const struct buffer *content, int64_t since_ms, struct error *err)
{
    struct access file = {state, name, .content = content, .mode = STATE_PUBLIC,
                          .since_ms = &since_ms};
    return state_use(state, replace_file, &file, err);
}

static int set_aside(void *context, struct error *err)
{
    const struct access *file = context;
    char *aside = xasprintf("%s.damaged", file->name);
    int result = renameat(file->state->fd, file->name, file->state->fd, aside);
    if (result < 0)
        error_set(err, "cannot set %s/%s aside: %s", file->state->path, file->name,
                  strerror(errno));
    free(aside);
    return result;
}

int state_set_aside(const struct state_dir *state, const char *name, struct error *err)
{
    return state_use(state, set_aside, &(struct access){.state = state, .name = name}, err);
}
