/* Reads a log, gzipped or not, one sample at a time: a time record and the lines after it. */
#ifndef GLUEQ_HISTORY_LOG_H
#define GLUEQ_HISTORY_LOG_H

#include "base/error.h"
#include "base/gzip.h"
#include "history/record.h"

struct sample {
    int64_t time;              /* UNKNOWN if no time record opens it */
    bool committed;            /* it ends in our commit mark */
    const struct slice *lines; /* without their ends, perhaps empty; valid until the next read */
    size_t line_count;
    size_t first_line;     /* the number of the first of them */
    size_t offset, length; /* of its bytes in the log */
};

struct log_reader {
    struct gzip_reader file; /* unused for bytes in memory */
    char *window;
    size_t capacity;
    struct slice unread;
    struct slice *lines; /* of the last sample */
    size_t line_capacity;
    bool at_end;
    const char *fault; /* what is wrong after the unread bytes, if anything */
    int64_t time;
    size_t line_count;
    size_t length;  /* of the samples given so far */
    bool has_marks; /* one of them was committed */
};

/* Takes over the descriptor. */
void log_open(struct log_reader *log, int fd);
/* Before any read: goes to the sample at that offset, which has `line_count` lines before it. */
void log_seek(struct log_reader *log, size_t offset, size_t line_count);
void log_open_bytes(struct log_reader *log, struct slice bytes);
void log_close(struct log_reader *log);

/* 1 for a sample, 0 at the end, -1 if the rest cannot be read; the sample's time then tells from
 * when. In a log with commit marks, an unfinished last sample is a write that is under way or was
 * cut off: it stays in `unread`. */
int log_next(struct log_reader *log, struct sample *sample, struct error *err);

/* Words an error about one of the sample's lines. */
void sample_blame(const struct sample *sample, size_t index, const char *problem,
                  struct error *err);

#endif
