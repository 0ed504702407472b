#include "history/averages.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "history/plot.h"
#include "history/replay.h"
#include "history/series_table.h"

struct collector {
    const struct averages_query *query;
    struct averages *averages;
};

static int collect_row(void *context, int64_t start, const struct cell *cells, struct error *err)
{
    (void)err;
    const struct collector *to = context;
    size_t window = (size_t)((start - to->query->start) / to->query->window_s);
    for (size_t i = 0; i < to->query->field_count; i++)
        to->averages->values[i * to->averages->window_count + window] = cells[i].number;
    return 0;
}

static int collect(const struct archive *archive, struct collector collector,
                   struct warnings *damage, struct error *err)
{
    const struct averages_query *query = collector.query;
    struct column *columns = xcalloc(query->field_count, sizeof *columns);
    for (size_t i = 0; i < query->field_count; i++)
        columns[i] = (struct column){REDUCE_AVG, query->fields[i]};
    struct warnings advice = {0}; /* for people who type queries */
    struct sink *plot =
        plot_new(&(struct plot_options){query->window_s, columns, query->field_count, query->key,
                                        collect_row, &collector, &advice});
    struct history_span span = {query->start, query->end, query->gap_s};
    int result = history_select(archive, span, plot, damage, err);
    plot_free(plot);
    warnings_free(&advice);
    free(columns);
    return result;
}

int history_averages(const struct state_dir *state, const struct averages_query *query,
                     struct averages *averages, struct warnings *warnings, struct error *err)
{
    *averages = (struct averages){0};
    if (query->start < 0 || query->end <= query->start || query->end > HISTORY_TIME_LIMIT ||
        query->window_s < 1)
        return fail(err, "the span to read from the history is empty or out of range");

    struct archive archive;
    char *path = xasprintf("%s/" HISTORY_DIRECTORY, state->path);
    int result = archive_open(&archive, state->fd, HISTORY_DIRECTORY, path, ARCHIVE_READ, err);
    bool absent = result < 0 && errno == ENOENT;
    free(path);
    if (result < 0 && !absent)
        return -1;

    averages->window_count = (size_t)((query->end - query->start - 1) / query->window_s + 1);
    averages->values = xcalloc(averages->window_count, query->field_count * sizeof(double));
    for (size_t i = 0; i < averages->window_count * query->field_count; i++)
        averages->values[i] = NAN;
    if (absent)
        return 0;
    result = collect(&archive, (struct collector){query, averages}, warnings, err);
    archive_close(&archive);
    return result;
}
