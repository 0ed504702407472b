/* Whole files. `directory` is a descriptor as for openat(), or AT_FDCWD.
 * On failure errno tells the cause too. */
#ifndef GLUEQ_BASE_FILE_H
#define GLUEQ_BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* 0, or -1 with errno. */
int write_all(int fd, const void *bytes, size_t length);
/* Appends all that is left to read. 0, or -1 with errno: EFBIG past `limit` bytes. */
int read_all(int fd, size_t limit, struct buffer *out);

int file_read(int directory, const char *path, size_t limit, struct buffer *out, struct error *err);
/* Whether `path` is a plain file, or absent. file_replace() would put a file in place of a device
 * or a link too, such as /dev/stdout. */
bool file_is_replaceable(const char *path);
/* Writes and syncs a new file beside `path`, then renames it: readers see the old or the new. */
int file_replace(int directory, const char *path, const struct buffer *content, mode_t mode,
                 struct error *err);

/* Removes what killed runs of file_replace() left beside `path`. */
void file_remove_drafts(const char *path);

/* Runs that overlap can end in the wrong order. So a file of figures is dated with the start of
 * their query, `since_ms` on the clock of monotonic_ms(), and only a later query replaces it. */
#define FILE_IS_NEWER 1
bool file_is_newer(int directory, const char *path, int64_t since_ms);
/* file_replace() with that rule. Returns 0, FILE_IS_NEWER or -1. */
int file_replace_older(int directory, const char *path, const struct buffer *content, mode_t mode,
                       int64_t since_ms, struct error *err);

#endif
