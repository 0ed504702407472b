/* The last day, week and month of the cluster and of each queue, as means, and when runs were
 * missed. A month of a large history takes seconds to read, so a bookmark keeps them. */
#ifndef GLUEQ_REPORT_TREND_H
#define GLUEQ_REPORT_TREND_H

#include "model/figure.h"
#include "state/directory.h"

#define TREND_SPAN_COUNT 3
#define TREND_WINDOWS_MAX 168
#define TREND_QUEUE_FIGURE_COUNT 7

/* Windows start at multiples of their length. The last is the one that is still open. */
struct trend_span {
    const char *id, *label;
    int64_t window_s;
    size_t window_count;
};

extern const struct trend_span trend_spans[TREND_SPAN_COUNT];
/* What is kept of a queue. Of the cluster, it is the figures of all categories. */
extern const enum figure trend_queue_figures[TREND_QUEUE_FIGURE_COUNT];

struct trend;

/* The time before `now`. Trouble costs a warning, and leaves it empty. */
struct trend *trend_read(struct state_dir *state, int64_t now, int64_t gap_s,
                         struct warnings *warnings) NEVER_NULL;
void trend_free(struct trend *trend);

/* Of the span's first window. */
int64_t trend_start(const struct trend *trend, size_t span);
/* Fills a value for each window, NAN where the figure was never known. False if all are NAN.
 * `queue` is NULL for the cluster. */
bool trend_means(const struct trend *trend, const char *queue, enum figure figure, size_t span,
                 double *means);
/* Fills in the seconds of each window for which runs failed or were missed. */
void trend_missing(const struct trend *trend, size_t span, double *missing_s);
/* The usual time from one run to the next, or UNKNOWN. */
int64_t trend_interval_s(const struct trend *trend);
/* With runs at that interval, a longer silence means that one was missed. */
int64_t trend_missed_after_s(int64_t interval_s);

#endif
