/* Reads files that may be gzipped. It needs zlib, so it is no part of libbase.a. */
#ifndef GLUEQ_BASE_GZIP_H
#define GLUEQ_BASE_GZIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gzip_reader {
    struct gzFile_s *file;
    const char *fault; /* why it ended early; else NULL */
    bool is_cut;       /* that is the fault: what came before is good */
    char *chunk;       /* of gzip_next() */
};

/* Takes over the descriptor. */
struct gzip_reader gzip_open(int fd);
/* The same for a path, where "-" is stdin. If it cannot be opened, that is the fault. */
struct gzip_reader gzip_open_path(const char *path);
void gzip_close(struct gzip_reader *reader);

/* Before any read: goes to an offset in the unpacked bytes. */
void gzip_seek(struct gzip_reader *reader, size_t offset);
/* The count of unpacked bytes, modulo 2^32, without reading them. */
uint32_t gzip_unpacked_size(int fd);

/* Gives fewer than `size` bytes only at the end, or at a fault. */
size_t gzip_read(struct gzip_reader *reader, char *bytes, size_t size);
/* Reads the next bytes into `chunk`, and gives their number: 0 at the end, or at a fault. */
size_t gzip_next(struct gzip_reader *reader);

#endif
