/* Cuts bytes into lines as they arrive. */
#ifndef GLUEQ_BASE_LINES_H
#define GLUEQ_BASE_LINES_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

#define RECORD_LIMIT_MIB 64
#define RECORD_LIMIT ((size_t)RECORD_LIMIT_MIB << 20)

/* Gets a line without its LF or CRLF, and may change it in place. A NUL in it has become '?'. */
typedef int line_handler(void *context, char *line, struct error *err);

/* Set the first members and zero the rest. */
struct line_splitter {
    line_handler *handle;
    void *context;
    bool keeps_cr;         /* for a handler that counts bytes */
    size_t length;         /* of the line that is being handled */
    size_t number;         /* lines seen */
    struct buffer partial; /* the start of a line whose end has not come */
};

/* Changes `bytes`. An error of the handler gets "line N: " put before it. */
int lines_feed(struct line_splitter *lines, char *bytes, size_t length, struct error *err);
/* Hands over a last line that lacks its end. */
int lines_flush(struct line_splitter *lines, struct error *err);
void lines_free(struct line_splitter *lines);

#endif
