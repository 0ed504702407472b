/* The files of a history: YEAR/N.ckpt and YEAR/N.log, each perhaps with .gz.
 * N is the UTC day of the year, from 0. Here a day is a count of days since 1970. */
#ifndef GLUEQ_HISTORY_ARCHIVE_H
#define GLUEQ_HISTORY_ARCHIVE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "state/directory.h"

#define HISTORY_DIRECTORY "history" /* in the state directory */
#define ARCHIVE_LOG ".log"
#define ARCHIVE_PACKED_LOG ".log.gz"
#define ARCHIVE_CHECKPOINT ".ckpt"
#define ARCHIVE_PACKED_CHECKPOINT ".ckpt.gz"
/* An empty file: the day is being made, so a checkpoint without a log is no damage. */
#define ARCHIVE_NEW ".new"

struct archive_day {
    int64_t day;
    bool has_log, has_plain_log;
};

enum archive_access {
    ARCHIVE_ANYWHERE, /* a directory that the user names */
    ARCHIVE_READ,     /* in the state directory: links are not followed */
    ARCHIVE_WRITE,    /* the same with the lock: makes it, and clears away killed runs' drafts */
};

struct archive {
    char *path;
    int fd;
    enum archive_access access;
    struct archive_day *days; /* those that had any file at the opening, oldest first */
    size_t day_count;
};

/* Opens `name` in the directory `parent` (or AT_FDCWD); messages call it `path`.
 * On failure errno tells the cause too. */
int archive_open(struct archive *archive, int parent, const char *name, const char *path,
                 enum archive_access access, struct error *err);
/* The same for the history of a state directory. */
int archive_open_in(struct archive *archive, const struct state_dir *state,
                    enum archive_access access, struct error *err);
void archive_close(struct archive *archive);

/* The count of days without those at the end that have no log: a day that is being made. */
size_t archive_logged_count(const struct archive *archive);

/* The path for messages, for the caller to free. */
char *archive_path(const struct archive *archive, int64_t day, const char *suffix) NEVER_NULL;
/* A descriptor of the file, or else of its .gz; or -1 with errno. */
int archive_open_file(const struct archive *archive, int64_t day, const char *suffix,
                      struct error *err);
/* The same file's content, unpacked. */
int archive_read(const struct archive *archive, int64_t day, const char *suffix, size_t limit,
                 struct buffer *out, struct error *err);

/* These need ARCHIVE_WRITE. What they write is on the disk when they return. */
int archive_replace(const struct archive *archive, int64_t day, const char *suffix,
                    const struct buffer *content, struct error *err);
/* Adds all of the content, or nothing. */
int archive_append(const struct archive *archive, int64_t day, const char *suffix,
                   const struct buffer *content, struct error *err);
/* A file that is absent is no failure. A year's last file takes the folder with it. */
int archive_remove(const struct archive *archive, int64_t day, const char *suffix,
                   struct error *err);

#endif
