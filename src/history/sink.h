/* Where a query's stream goes: to a filter, a plot or a file. In a stream time only goes forward,
 * every gap is spelled out as D and C records, and the last time is the last second covered. */
#ifndef GLUEQ_HISTORY_SINK_H
#define GLUEQ_HISTORY_SINK_H

#include "base/error.h"
#include "history/record.h"

/* What a sink returns for a record whose JSON it cannot read. The source words the error. */
#define SINK_MALFORMED (-2)

/* The first member of whatever takes a stream. Each call returns 0, or -1 to end the query. */
struct sink {
    int (*time)(struct sink *sink, int64_t time, struct error *err);
    int (*record)(struct sink *sink, const struct record *record, struct error *err);
    int (*end)(struct sink *sink, struct error *err);
};

/* Writes a stream in the log format. */
struct log_writer {
    struct sink sink;
    int fd;
    const char *name; /* for messages */
    struct buffer pending;
};

struct log_writer log_writer_to(int fd, const char *name);
void log_writer_free(struct log_writer *writer);

#endif
