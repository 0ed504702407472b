/* One field of one series, and what it did in the current window of a plot. */
#ifndef GLUEQ_HISTORY_WINDOW_H
#define GLUEQ_HISTORY_WINDOW_H

#include "history/record.h"

enum reduction {
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_AVG,
    REDUCE_FIRST,
    REDUCE_LAST,
    REDUCE_COUNT,
    REDUCE_INC,
    REDUCE_LIST,
};

/* Starts zeroed, but for the first two members. */
struct window {
    bool counts, lists; /* whether COUNT or LIST is wanted: they cost a copy of each value */

    bool is_known, is_number;
    double number;
    struct buffer value;
    int64_t since;

    /* Of the window. A value that lasts no time takes no part, except in the growth. */
    int64_t number_s, text_s; /* how long it was a number, and how long anything else */
    double max, min, first, last, area, growth;
    size_t count;
    struct buffer last_counted, list;
};

/* `value` is JSON, or empty if there is none from now on. */
void window_set(struct window *window, int64_t now, struct slice value);
/* Brings the window up to `now`. */
void window_settle(struct window *window, int64_t now);
/* The window's result; false if there is none. LIST gives its count, and the text is in `list`. */
bool window_result(const struct window *window, enum reduction reduction, double *result);
void window_restart(struct window *window);
void window_free(struct window *window);

#endif
