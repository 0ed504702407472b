#include "history/plot.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "history/record.h"
#include "history/series_map.h"
#include "model/figure.h"

/* One field of one series, and what it did in the current window of a plot. */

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

/* All but white space, quotes, commas and what starts a comment or an escape. */
#define LIST_PUNCTUATION "!$&()*+-./:;<=>?@[]^_{|}~"

static void count_value(struct window *window)
{
    struct slice value = slice_of_buffer(&window->value);
    if (window->count > 0 && slice_equal(value, slice_of_buffer(&window->last_counted)))
        return;
    buffer_truncate(&window->last_counted, 0);
    buffer_add(&window->last_counted, value.bytes, value.length);
    window->count++;
    if (!window->lists)
        return;
    struct buffer text = {0};
    value_add_text(&text, value);
    if (window->count > 1)
        buffer_add_char(&window->list, ',');
    percent_encode(&window->list, text.length > 0 ? text.bytes : "-", LIST_PUNCTUATION);
    buffer_free(&text);
}

/* Brings the window up to `now`. */
static void window_settle(struct window *window, int64_t now)
{
    int64_t held_s = now - window->since;
    window->since = now;
    if (!window->is_known || held_s <= 0)
        return;
    if (window->counts)
        count_value(window);
    if (!window->is_number) {
        window->text_s += held_s;
        return;
    }
    double number = window->number;
    if (window->number_s == 0)
        window->first = window->max = window->min = number;
    window->max = number > window->max ? number : window->max;
    window->min = number < window->min ? number : window->min;
    window->last = number;
    window->area += number * (double)held_s;
    window->number_s += held_s;
}

/* `value` is JSON, or empty if there is none from now on. */
static void window_set(struct window *window, int64_t now, struct slice value)
{
    window_settle(window, now);
    double before = window->number;
    bool was_number = window->is_number;
    window->is_known = value_is_known(value);
    window->is_number = window->is_known && value_number(value, &window->number);
    /* A counter that falls has started again from 0. */
    if (was_number && window->is_number && window->number != before)
        window->growth += window->number > before ? window->number - before : window->number;
    if (window->counts) {
        buffer_truncate(&window->value, 0);
        buffer_add(&window->value, value.bytes, value.length);
    }
}

/* The window's result; false if there is none. LIST gives its count, and the text is in `list`. */
static bool window_result(const struct window *window, enum reduction reduction, double *result)
{
    if (reduction == REDUCE_COUNT || reduction == REDUCE_LIST) {
        *result = (double)window->count;
        return window->count > 0;
    }
    if (window->number_s == 0)
        return false;
    const double results[] = {
        [REDUCE_MAX] = window->max,
        [REDUCE_MIN] = window->min,
        [REDUCE_AVG] = window->area / (double)window->number_s,
        [REDUCE_FIRST] = window->first,
        [REDUCE_LAST] = window->last,
        [REDUCE_INC] = window->growth,
    };
    *result = results[reduction];
    return true;
}

static void window_restart(struct window *window)
{
    window->number_s = window->text_s = 0;
    window->area = window->growth = 0;
    window->count = 0;
    buffer_truncate(&window->list, 0);
}

static void window_free(struct window *window)
{
    buffer_free(&window->value);
    buffer_free(&window->last_counted);
    buffer_free(&window->list);
}

#define COLUMN_PREFIX "SUM."

const char *const reduction_names[] = {"MAX",   "MIN", "AVG",  "FIRST", "LAST",
                                       "COUNT", "INC", "LIST", NULL};

struct plotted_series {
    enum scope scope; /* 0 if its type is none of ours */
    bool deleted;
    struct window windows[]; /* one for each of the plot's fields */
};

struct plotted_field {
    struct slice name;
    bool counts, lists;
};

/* What a column has met so far. */
struct column_state {
    size_t field;
    bool had_value, had_text, added_several, added_levels;
};

struct plot {
    struct sink sink;
    struct plot_options options;
    struct plotted_field *fields;
    size_t field_count;
    struct column_state *states;
    struct cell *cells;
    struct series_map series;
    struct members members;
    int64_t start, now; /* the window's start is UNKNOWN before the first time */
};

int column_parse(const char *text, struct column *column, struct error *err)
{
    const char *at = strchr(text, '@');
    if (strncasecmp(text, COLUMN_PREFIX, strlen(COLUMN_PREFIX)) != 0 || !at || !at[1])
        return fail(err, "bad column '%s': write SUM.OP@FIELD, as in SUM.AVG@RunningJobs", text);
    const char *name = text + strlen(COLUMN_PREFIX);
    size_t length = (size_t)(at - name);
    for (enum reduction i = 0; reduction_names[i]; i++) {
        if (strlen(reduction_names[i]) == length &&
            strncasecmp(reduction_names[i], name, length) == 0) {
            *column = (struct column){i, at + 1};
            return 0;
        }
    }
    return fail(err, "bad column '%s': the operators are MAX MIN AVG FIRST LAST COUNT INC LIST",
                text);
}

static void fill_cell(struct plot *plot, size_t index)
{
    enum reduction reduction = plot->options.columns[index].reduction;
    struct column_state *state = &plot->states[index];
    struct cell *cell = &plot->cells[index];
    size_t added = 0;
    unsigned scopes = 0;
    double sum = 0, result;
    buffer_truncate(&cell->list, 0);
    for (size_t i = 0; i < plot->series.keys.count; i++) {
        const struct plotted_series *series = plot->series.items[i];
        if (!series)
            continue;
        const struct window *window = &series->windows[state->field];
        state->had_text |= window->text_s > 0;
        if (!window_result(window, reduction, &result))
            continue;
        if (reduction == REDUCE_LIST)
            buffer_printf(&cell->list, "%s%s", added ? "," : "", window->list.bytes);
        sum += result;
        added++;
        scopes |= series->scope;
    }
    cell->number = added ? sum : NAN;
    state->had_value |= added > 0;
    state->added_several |= added > 1;
    state->added_levels |= __builtin_popcount(scopes) > 1;
}

static void series_free(const struct plot *plot, struct plotted_series *series)
{
    for (size_t i = 0; series && i < plot->field_count; i++)
        window_free(&series->windows[i]);
    free(series);
}

static int close_window(struct plot *plot, int64_t end, struct error *err)
{
    for (size_t i = 0; i < plot->series.keys.count; i++) {
        struct plotted_series *series = plot->series.items[i];
        for (size_t j = 0; series && j < plot->field_count; j++)
            window_settle(&series->windows[j], end);
    }
    for (size_t i = 0; i < plot->options.column_count; i++)
        fill_cell(plot, i);
    for (size_t i = 0; i < plot->series.keys.count; i++) {
        struct plotted_series *series = plot->series.items[i];
        for (size_t j = 0; series && j < plot->field_count; j++)
            window_restart(&series->windows[j]);
        if (series && series->deleted)
            series_free(plot, series_map_remove(&plot->series, series_map_key(&plot->series, i)));
    }
    return plot->options.handle(plot->options.context, plot->start, plot->cells, err);
}

static int plot_time(struct sink *sink, int64_t time, struct error *err)
{
    struct plot *plot = (struct plot *)sink;
    if (plot->start == UNKNOWN)
        plot->start = time;
    for (; time - plot->start >= plot->options.window_s; plot->start += plot->options.window_s)
        if (close_window(plot, plot->start + plot->options.window_s, err) < 0)
            return -1;
    plot->now = time;
    return 0;
}

static const struct member *find_member(const struct members *members, struct slice name)
{
    for (size_t i = members->count; i-- > 0;)
        if (slice_equal(members->items[i].name, name))
            return &members->items[i];
    return NULL;
}

static enum scope scope_of(const struct members *fields)
{
    const struct member *type = find_member(fields, slice_of("type"));
    if (type && slice_equal(type->value, slice_of("\"cluster\"")))
        return SCOPE_CLUSTER;
    if (type && slice_equal(type->value, slice_of("\"queue\"")))
        return SCOPE_QUEUE;
    return type && slice_equal(type->value, slice_of("\"vo\"")) ? SCOPE_VO : 0;
}

static struct plotted_series *add_series(struct plot *plot, struct slice key)
{
    struct plotted_series *series =
        xcalloc(1, sizeof *series + plot->field_count * sizeof *series->windows);
    for (size_t i = 0; i < plot->field_count; i++) {
        series->windows[i].counts = plot->fields[i].counts;
        series->windows[i].lists = plot->fields[i].lists;
    }
    series_map_add(&plot->series, key, series);
    return series;
}

static int plot_record(struct sink *sink, const struct record *record, struct error *err)
{
    (void)err;
    struct plot *plot = (struct plot *)sink;
    if (!record_members(record, &plot->members))
        return SINK_MALFORMED;
    struct plotted_series *series = series_map_find(&plot->series, record->key);
    if (record->kind == RECORD_CREATE) {
        series = series ? series : add_series(plot, record->key);
        series->scope = scope_of(&plot->members);
    } else if (!series || series->deleted) {
        return 0;
    }
    series->deleted = record->kind == RECORD_DELETE;

    bool replaces_all = record->kind == RECORD_CREATE || record->kind == RECORD_DELETE;
    for (size_t i = 0; i < plot->field_count; i++) {
        const struct member *member = find_member(&plot->members, plot->fields[i].name);
        if (member || replaces_all)
            window_set(&series->windows[i], plot->now, member ? member->value : slice_of(""));
    }
    return 0;
}

static void warn_of_absence(struct warnings *warnings, const char *field)
{
    const char *names[FIGURE_COUNT + 1] = {0};
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        names[figure] = figure_table[figure].name;
    if (text_listed(field, names))
        warnings_add(warnings, "no series has %s in this span", field);
    else
        warnings_add(warnings, "no series has %s in this span; the nearest figure is %s", field,
                     text_nearest(field, names));
}

static void warn_of_column(struct warnings *warnings, const struct column *column,
                           const struct column_state *state)
{
    if (!state->had_value && !state->had_text)
        warn_of_absence(warnings, column->field);
    if (column->reduction == REDUCE_COUNT || column->reduction == REDUCE_LIST)
        return;
    enum figure figure = figure_named(column->field);
    if (state->had_text)
        warnings_add(warnings, "values of %s that are not numbers are left out; LIST shows them",
                     column->field);
    if (state->added_several && figure < FIGURE_COUNT && !figure_table[figure].adds_up)
        warnings_add(warnings,
                     "%s does not add up across queues, so its SUM misleads; filter for one series",
                     column->field);
    if (state->added_levels)
        warnings_add(warnings, "the SUM counts the same jobs in the cluster, its queues or their "
                               "VOs; filter for one type");
}

static int plot_end(struct sink *sink, struct error *err)
{
    struct plot *plot = (struct plot *)sink;
    if (plot->start == UNKNOWN)
        return fail(err, "there is nothing to plot: the input is empty");
    if (close_window(plot, plot->now + 1, err) < 0)
        return -1;
    for (size_t i = 0; i < plot->options.column_count; i++)
        warn_of_column(plot->options.warnings, &plot->options.columns[i], &plot->states[i]);
    return 0;
}

static size_t add_field(struct plot *plot, const struct column *column)
{
    size_t at = 0;
    while (at < plot->field_count && !slice_equal(plot->fields[at].name, slice_of(column->field)))
        at++;
    if (at == plot->field_count)
        APPEND(plot->fields, plot->field_count)->name = slice_of(column->field);
    plot->fields[at].lists |= column->reduction == REDUCE_LIST;
    plot->fields[at].counts |= column->reduction == REDUCE_COUNT || plot->fields[at].lists;
    return at;
}

struct sink *plot_new(const struct plot_options *options)
{
    struct plot *plot = xcalloc(1, sizeof *plot);
    *plot = (struct plot){{plot_time, plot_record, plot_end}, *options, .start = UNKNOWN};
    plot->states = xcalloc(options->column_count, sizeof *plot->states);
    plot->cells = xcalloc(options->column_count, sizeof *plot->cells);
    for (size_t i = 0; i < options->column_count; i++)
        plot->states[i].field = add_field(plot, &options->columns[i]);
    return &plot->sink;
}

void plot_free(struct sink *sink)
{
    struct plot *plot = (struct plot *)sink;
    for (size_t i = 0; i < plot->series.keys.count; i++)
        series_free(plot, plot->series.items[i]);
    for (size_t i = 0; i < plot->options.column_count; i++)
        buffer_free(&plot->cells[i].list);
    series_map_free(&plot->series);
    members_free(&plot->members);
    free(plot->fields);
    free(plot->states);
    free(plot->cells);
    free(plot);
}
