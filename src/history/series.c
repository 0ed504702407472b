#include "history/series.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

#define KEY_PUNCTUATION "-._~"
#define NAME_LENGTH_MAX 1024 /* keeps a line well under the 64 KiB that CCTools reads */

char *history_key(const char *queue, const char *vo)
{
    struct buffer key = {0};
    buffer_add_text(&key, vo ? "vo:" : "queue:");
    percent_encode(&key, queue, KEY_PUNCTUATION);
    if (vo) {
        buffer_add_char(&key, ':');
        percent_encode(&key, vo, KEY_PUNCTUATION);
    }
    return buffer_take(&key);
}

static void set_text(struct series *series, const char *name, const char *text)
{
    struct buffer json = {0};
    value_add_quoted(&json, slice_of(text));
    series_set(series, slice_of(name), slice_of_buffer(&json));
    buffer_free(&json);
}

static void set_value(struct series *series, const char *name, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    series_set(series, slice_of(name), slice_of(value == UNLIMITED ? "\"unlimited\"" : digits));
}

static void set_figures(struct series *series, const struct figures *figures, enum scope scope)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        int64_t value = figures->of[figure];
        if (!figure_applies(figure, scope) || value == UNKNOWN)
            continue;
        if (figure_table[figure].unit == UNIT_STATUS)
            set_text(series, figure_table[figure].name, status_names[value]);
        else
            set_value(series, figure_table[figure].name, value);
    }
}

static void add_view(struct series_table *table, const char *queue, const char *vo,
                     const struct figures *figures, struct warnings *warnings)
{
    if (strlen(queue) > NAME_LENGTH_MAX || (vo && strlen(vo) > NAME_LENGTH_MAX)) {
        warnings_add(warnings, "the history leaves out queues and VOs with names over %d bytes",
                     NAME_LENGTH_MAX);
        return;
    }
    char *key = history_key(queue, vo);
    struct series *series = series_table_create(table, slice_of(key));
    free(key);
    set_text(series, "type", vo ? "vo" : "queue");
    set_text(series, "name", vo ? vo : queue);
    if (vo)
        set_text(series, "queue", queue);
    set_figures(series, figures, vo ? SCOPE_VO : SCOPE_QUEUE);
}

void history_tabulate(struct series_table *table, const struct snapshot *snapshot, int64_t gap_s,
                      struct warnings *warnings)
{
    struct series *cluster = series_table_create(table, slice_of(HISTORY_CLUSTER_KEY));
    set_text(cluster, "type", "cluster");
    if (gap_s != HISTORY_DEFAULT_GAP_S)
        set_value(cluster, HISTORY_GAP_FIELD, gap_s);
    set_figures(cluster, &snapshot->cluster, SCOPE_CLUSTER);

    for (size_t i = 0; i < snapshot->queue_count; i++) {
        const struct queue_view *queue = &snapshot->queues[i];
        add_view(table, queue->name, NULL, &queue->figures, warnings);
        for (size_t j = 0; j < queue->vo_count; j++)
            add_view(table, queue->name, queue->vos[j].name, &queue->vos[j].figures, warnings);
    }
}
