#include "history/rows.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "chart/chart.h"
#include "model/figure.h"

#define FLUSH_SIZE 16384
#define TITLE_FIELDS_LENGTH 50
#define CHART_WINDOWS_MAX 200000

static int flush(struct rows *rows, struct error *err)
{
    if (write_all(rows->fd, rows->pending.bytes, rows->pending.length) < 0)
        return fail(err, "cannot write the plot: %s", strerror(errno));
    buffer_truncate(&rows->pending, 0);
    return 0;
}

static void add_header(struct rows *rows)
{
    bool csv = rows->format == ROWS_CSV;
    buffer_add_text(&rows->pending, csv ? "time" : "# time");
    for (size_t i = 0; i < rows->column_count; i++) {
        buffer_printf(&rows->pending, "%cSUM.%s@", csv ? ',' : '\t',
                      reduction_names[rows->columns[i].reduction]);
        percent_encode(&rows->pending, rows->columns[i].field, "-._:/");
    }
    buffer_add_char(&rows->pending, '\n');
}

/* A spreadsheet takes a cell that starts with one of these for a formula, and some split at ';'. */
static void add_list_for_csv(struct buffer *out, const char *list)
{
    bool is_number = *list == '-' && list[1] && !list[1 + strspn(list + 1, "0123456789.")];
    buffer_add_char(out, '"');
    for (const char *next = list; *next; next++) {
        if (*next == ';' || (next == list && strchr("=+-@", *next) && !is_number))
            buffer_printf(out, "%%%02X", *next);
        else
            buffer_add_char(out, *next);
    }
    buffer_add_char(out, '"');
}

static void add_cell(struct buffer *out, bool csv, enum reduction reduction,
                     const struct cell *cell)
{
    buffer_add_char(out, csv ? ',' : '\t');
    if (isnan(cell->number)) {
        buffer_add_text(out, csv ? "" : "NaN");
    } else if (reduction == REDUCE_LIST && csv) {
        add_list_for_csv(out, cell->list.bytes);
    } else if (reduction == REDUCE_LIST) {
        buffer_add_text(out, cell->list.bytes);
    } else if (reduction == REDUCE_AVG && isfinite(cell->number)) {
        buffer_printf(out, "%.6f", cell->number);
        for (int dropped = 0; dropped < 5 && out->bytes[out->length - 1] == '0'; dropped++)
            buffer_truncate(out, out->length - 1);
    } else {
        buffer_printf(out, "%.16g", cell->number);
    }
}

static int keep_row(struct rows *rows, const struct cell *cells, struct error *err)
{
    if (rows->count == CHART_WINDOWS_MAX)
        return fail(err, "a chart takes at most %d windows: make them longer", CHART_WINDOWS_MAX);
    rows->kept = array_grow(rows->kept, rows->count, rows->column_count * sizeof *rows->kept);
    for (size_t i = 0; i < rows->column_count; i++)
        rows->kept[rows->count * rows->column_count + i] = cells[i].number;
    rows->count++;
    return 0;
}

int rows_add(void *context, int64_t start, const struct cell *cells, struct error *err)
{
    struct rows *rows = context;
    if (rows->count == 0)
        rows->start = start;
    if (rows->format == ROWS_SVG)
        return keep_row(rows, cells, err);
    if (rows->count++ == 0)
        add_header(rows);
    buffer_printf(&rows->pending, "%" PRId64, start);
    for (size_t i = 0; i < rows->column_count; i++)
        add_cell(&rows->pending, rows->format == ROWS_CSV, rows->columns[i].reduction, &cells[i]);
    buffer_add_char(&rows->pending, '\n');
    return rows->pending.length < FLUSH_SIZE ? 0 : flush(rows, err);
}

/* "" where it has none, or the field is no figure of ours. */
static const char *unit_of(const struct column *column)
{
    static const char *const names[] = {
        [UNIT_STATUS] = "",      [UNIT_JOBS] = "jobs",   [UNIT_CORES] = "cores",
        [UNIT_GPUS] = "GPUs",    [UNIT_NODES] = "nodes", [UNIT_SECONDS] = "seconds",
        [UNIT_MEGABYTES] = "MB", [UNIT_NONE] = "",
    };
    enum figure figure = figure_named(column->field);
    if (column->reduction == REDUCE_COUNT)
        return "values";
    return figure < FIGURE_COUNT ? names[figure_table[figure].unit] : "";
}

/* NULL if the columns differ in it. */
static const char *shared_unit(const struct rows *rows)
{
    const char *unit = unit_of(&rows->columns[0]);
    for (size_t i = 1; i < rows->column_count; i++)
        if (!text_equal(unit, unit_of(&rows->columns[i])))
            return NULL;
    return unit;
}

static const char *legend_of(const struct column *column, bool with_unit, struct arena *arena)
{
    struct buffer label = {0};
    buffer_printf(&label, "SUM.%s@%s", reduction_names[column->reduction], column->field);
    if (with_unit && *unit_of(column))
        buffer_printf(&label, " (%s)", unit_of(column));
    const char *kept = arena_strdup(arena, label.bytes);
    buffer_free(&label);
    return kept;
}

/* The distinct fields if they fit, and the window. */
static char *chart_title(const struct rows *rows)
{
    struct buffer title = {0};
    for (size_t i = 0; i < rows->column_count; i++) {
        size_t first = 0;
        while (!text_equal(rows->columns[first].field, rows->columns[i].field))
            first++;
        if (first == i)
            buffer_printf(&title, "%s%s", i ? ", " : "", rows->columns[i].field);
    }
    if (title.length > TITLE_FIELDS_LENGTH) {
        buffer_truncate(&title, 0);
        buffer_add_text(&title, "History");
    }
    buffer_printf(&title, " in windows of %s", format_duration(rows->window_s).text);
    return buffer_take(&title);
}

static void add_chart(struct rows *rows)
{
    struct arena arena = {0};
    struct chart_series *series = arena_alloc(&arena, rows->column_count * sizeof *series);
    char *title = chart_title(rows);
    const char *unit = shared_unit(rows);
    bool in_seconds = unit && text_equal(unit, "seconds");
    struct chart chart = {.title = title,
                          .start = rows->start,
                          .window_s = rows->window_s,
                          .window_count = rows->count,
                          .series = series,
                          .series_count = rows->column_count,
                          .in_seconds = in_seconds,
                          .unit = in_seconds ? "duration" : unit};
    for (size_t i = 0; i < rows->column_count; i++) {
        const struct column *column = &rows->columns[i];
        double *values = arena_alloc(&arena, rows->count * sizeof *values);
        for (size_t row = 0; row < rows->count; row++)
            values[row] = rows->kept[row * rows->column_count + i];
        series[i] = (struct chart_series){legend_of(column, !unit, &arena), values, CHART_LINE,
                                          (enum chart_colour)(i % CHART_COLOUR_COUNT)};
    }
    chart_add_document(&rows->pending, &chart);
    free(title);
    arena_free(&arena);
}

int rows_finish(struct rows *rows, struct error *err)
{
    if (rows->format == ROWS_SVG)
        add_chart(rows);
    return flush(rows, err);
}

void rows_free(struct rows *rows)
{
    free(rows->kept);
    buffer_free(&rows->pending);
}
