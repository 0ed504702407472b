/* Whole files. `directory` is a descriptor as for openat(), or AT_FDCWD.
 * On failure errno tells the cause too. */
#ifndef GLUEQ_BASE_FILE_H
#define GLUEQ_BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>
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

#endif
