/* Whole files. `directory` is a descriptor as for openat(), or AT_FDCWD.
 * On failure errno tells the cause too. */
#ifndef GLUEQ_BASE_FILE_H
#define GLUEQ_BASE_FILE_H

#include <stddef.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* 0, or -1 with errno. */
int write_all(int fd, const void *bytes, size_t length);
/* Appends all that is left to read. 0, or -1 with errno: EFBIG past `limit` bytes. */
int read_all(int fd, size_t limit, struct buffer *out);

int file_read(int directory, const char *path, size_t limit, struct buffer *out, struct error *err);
/* Writes and syncs a new file beside `path`, then renames it: readers see the old or the new. */
int file_replace(int directory, const char *path, const struct buffer *content, mode_t mode,
                 struct error *err);

#endif
