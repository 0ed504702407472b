/* A cgroup's block I/O. The kernel charges a request to every device that it passes, such as a
 * logical volume and the disk beneath it, so the devices' lines cannot simply be added. */
#ifndef GLUEQ_METER_BLOCK_IO_H
#define GLUEQ_METER_BLOCK_IO_H

#include <stdbool.h>

#include "base/buffer.h"

/* Each figure of writes follows that of reads. */
enum block_figure {
    BLOCK_READ_BYTES,
    BLOCK_WRITE_BYTES,
    BLOCK_READ_OPS,
    BLOCK_WRITE_OPS,
    BLOCK_FIGURE_COUNT
};

struct block_io {
    double of[BLOCK_FIGURE_COUNT];
};

/* Starts zeroed; free `of`. */
struct block_devices {
    struct block_device *of;
    size_t count;
    bool is_known[BLOCK_FIGURE_COUNT];
};

/* These cut their text up: v2's io.stat, and a file of v1 that has `read` and its writes. */
void parse_io_stat(char *text, struct block_devices *devices);
void parse_blkio(char *text, enum block_figure read, struct block_devices *devices);

/* With each request counted at the topmost device that it passed. ABSENT where nothing was read. */
struct block_io block_io_total(struct block_devices *devices, const char *sysroot,
                               struct buffer *scratch);

#endif
