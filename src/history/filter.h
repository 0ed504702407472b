/* Sinks that pass on some of a stream's series, and all of its times. */
#ifndef GLUEQ_HISTORY_FILTER_H
#define GLUEQ_HISTORY_FILTER_H

#include "base/error.h"
#include "history/record.h"
#include "history/sink.h"

/* A test of one field, such as type=queue or WaitingJobs>100. */

struct condition {
    struct slice field, value; /* in the text that was parsed */
    bool if_less, if_equal, if_greater;
    bool is_number;
    double number;
};

int condition_parse(const char *text, struct condition *condition, struct error *err);
/* Whether these fields meet it. Numbers compare as numbers and texts byte by byte; a number and a
 * text are only unequal. A field that is absent or null meets no condition. */
bool condition_holds(const struct condition *condition, const struct members *fields);

enum filter_kind {
    /* Keeps a series while its fields at creation, or at the last checkpoint, meet them all. */
    FILTER_STATIC,
    /* Drops the whole of a series that ever meets one. That is known only at the end, so the
     * stream waits in a nameless file in TMPDIR. */
    FILTER_DYNAMIC,
};

/* The conditions and `next` must outlive it. NULL on failure. */
struct sink *filter_new(enum filter_kind kind, const struct condition *conditions, size_t count,
                        struct sink *next, struct error *err);
void filter_free(struct sink *sink);

#endif
