#include "base/gzip.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"

#define CHUNK_SIZE 65536

struct gzip_reader gzip_open(int fd)
{
    struct gzip_reader reader = {.file = gzdopen(fd, "rb")};
    if (!reader.file)
        out_of_memory();
    return reader;
}

struct gzip_reader gzip_open_path(const char *path)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? (struct gzip_reader){.fault = strerror(errno)} : gzip_open(fd);
}

void gzip_close(struct gzip_reader *reader)
{
    if (reader->file)
        gzclose(reader->file);
    free(reader->chunk);
    reader->file = NULL;
    reader->chunk = NULL;
}

void gzip_seek(struct gzip_reader *reader, size_t offset)
{
    gzdirect(reader->file); /* zlib reads up to the offset unless it knows that the file is plain */
    if (gzseek(reader->file, (z_off_t)offset, SEEK_SET) < 0)
        reader->fault = "it cannot be read from the middle";
}

uint32_t gzip_unpacked_size(int fd)
{
    struct stat status;
    char magic[2];
    uint32_t size;
    if (fstat(fd, &status) < 0)
        return 0;
    bool is_packed =
        pread(fd, magic, sizeof magic, 0) == sizeof magic &&
        memcmp(magic, "\x1f\x8b", sizeof magic) == 0 &&
        pread(fd, &size, sizeof size, status.st_size - (off_t)sizeof size) == sizeof size;
    return is_packed ? le32toh(size) : (uint32_t)status.st_size;
}

size_t gzip_read(struct gzip_reader *reader, char *bytes, size_t size)
{
    if (reader->fault)
        return 0;
    int got = gzread(reader->file, bytes, (unsigned)size), cause = errno, status;
    size_t length = got > 0 ? (size_t)got : 0;
    gzerror(reader->file, &status);
    if (length < size && status != Z_OK) {
        reader->fault = status == Z_ERRNO ? strerror(cause) : "the gzip data is cut or damaged";
        reader->is_cut = status == Z_BUF_ERROR;
    }
    return length;
}

size_t gzip_next(struct gzip_reader *reader)
{
    if (!reader->chunk)
        reader->chunk = xreallocarray(NULL, CHUNK_SIZE, 1);
    return gzip_read(reader, reader->chunk, CHUNK_SIZE);
}
