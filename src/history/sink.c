#include "history/sink.h"

#include <errno.h>
#include <inttypes.h>

#include "base/file.h"

#define FLUSH_SIZE ((size_t)60 << 10) /* fits in a pipe */

static int flush(struct sink *sink, struct error *err)
{
    struct log_writer *writer = (struct log_writer *)sink;
    if (write_all(writer->fd, writer->pending.bytes, writer->pending.length) < 0)
        return fail(err, "cannot write %s: %s", writer->name, strerror(errno));
    buffer_truncate(&writer->pending, 0);
    return 0;
}

static int write_time(struct sink *sink, int64_t time, struct error *err)
{
    struct log_writer *writer = (struct log_writer *)sink;
    buffer_printf(&writer->pending, "T %" PRId64 "\n", time);
    return writer->pending.length < FLUSH_SIZE ? 0 : flush(sink, err);
}

static int write_record(struct sink *sink, const struct record *record, struct error *err)
{
    struct log_writer *writer = (struct log_writer *)sink;
    buffer_add(&writer->pending, record->line.bytes, record->line.length);
    buffer_add_char(&writer->pending, '\n');
    return writer->pending.length < FLUSH_SIZE ? 0 : flush(sink, err);
}

struct log_writer log_writer_to(int fd, const char *name)
{
    return (struct log_writer){{write_time, write_record, flush}, fd, name, {0}};
}

void log_writer_free(struct log_writer *writer)
{
    buffer_free(&writer->pending);
}
