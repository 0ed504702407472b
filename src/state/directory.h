/* The state directory. Only the account that owns it writes there; all others, root included,
 * only read. Links in it are not followed.
 *
 * Its file server may be dead, so each use is a task. Once one has hung, all others fail at once.
 */
#ifndef GLUEQ_STATE_DIRECTORY_H
#define GLUEQ_STATE_DIRECTORY_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/task.h"

#define STATE_PUBLIC 0644  /* figures only */
#define STATE_PRIVATE 0600 /* anything about single jobs */

struct state_dir {
    char *path;
    int fd;
    bool owned;        /* by this account */
    int lock_fd;       /* -1 unless locked */
    int64_t timeout_s; /* for each use */
    struct state_health *health;
};

/* Makes the directory if only its last part is missing. With a timeout of 0, there are no tasks. */
struct state_dir *state_open(const char *path, int64_t timeout_s, struct error *err);
void state_close(struct state_dir *state);

/* For whatever uses `fd` itself. The work may call the functions below. Gives its result, or -1. */
int state_use(const struct state_dir *state, task_function *work, void *context, struct error *err);
/* How long this run has waited for it in vain: 0 unless it hangs. */
int64_t state_lost_ms(const struct state_dir *state);

/* Takes the writers' lock, which a run holds only while it reads and writes here.
 * Waits a few seconds at most. Fails for any account but the owner. */
int state_lock(struct state_dir *state, struct error *err);
void state_unlock(struct state_dir *state);

/* 1 if it was read, 0 if there is no such file, -1 on failure (EACCES in errno, for one). */
int state_read(const struct state_dir *state, const char *name, size_t limit, struct buffer *out,
               struct error *err);
/* These need the lock. */
int state_replace(const struct state_dir *state, const char *name, const struct buffer *content,
                  mode_t mode, struct error *err);
/* A public file, by the rule of file_replace_older(). */
int state_replace_older(const struct state_dir *state, const char *name,
                        const struct buffer *content, int64_t since_ms, struct error *err);
/* Renames a damaged file to NAME.damaged. */
int state_set_aside(const struct state_dir *state, const char *name, struct error *err);

#endif
