#include "history/series_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

struct field {
    struct buffer name, value; /* a field that was removed keeps its place, with an empty value */
};

struct series {
    struct field *fields;
    size_t count;
    size_t next; /* after the field set last: records name their fields in much the same order */
};

static void series_free(struct series *series)
{
    if (!series)
        return;
    for (size_t i = 0; i < series->count; i++) {
        buffer_free(&series->fields[i].name);
        buffer_free(&series->fields[i].value);
    }
    free(series->fields);
    free(series);
}

/* The field's index, or the count. */
static inline size_t find_field(const struct series *series, struct slice name, size_t from)
{
    for (size_t tried = 0, at = from; tried < series->count; tried++, at++) {
        if (at >= series->count)
            at = 0;
        if (slice_equal(slice_of_buffer(&series->fields[at].name), name))
            return at;
    }
    return series->count;
}

static struct slice series_value(const struct series *series, struct slice name, size_t from)
{
    size_t at = series ? find_field(series, name, from) : 0;
    return series && at < series->count ? slice_of_buffer(&series->fields[at].value) : slice_of("");
}

static inline void overwrite(struct buffer *buffer, struct slice value)
{
    if (value.length >= buffer->capacity) {
        buffer_truncate(buffer, 0);
        buffer_add(buffer, value.bytes, value.length);
        return;
    }
    memcpy(buffer->bytes, value.bytes, value.length);
    buffer->bytes[value.length] = '\0';
    buffer->length = value.length;
}

bool series_set(struct series *series, struct slice name, struct slice value)
{
    size_t at = find_field(series, name, series->next);
    if (at == series->count) {
        if (at == SERIES_FIELDS_MAX)
            return false;
        buffer_add(&APPEND(series->fields, series->count)->name, name.bytes, name.length);
    }
    overwrite(&series->fields[at].value, value);
    series->next = at + 1;
    return true;
}

struct series *series_table_create(struct series_table *table, struct slice key)
{
    struct series *series = xcalloc(1, sizeof *series);
    series_free(series_map_remove(&table->series, key));
    series_map_add(&table->series, key, series);
    return series;
}

struct slice series_table_value(const struct series_table *table, struct slice key,
                                struct slice name)
{
    return series_value(series_map_find(&table->series, key), name, 0);
}

void series_table_free(struct series_table *table)
{
    for (size_t i = 0; i < table->series.keys.count; i++)
        series_free(table->series.items[i]);
    series_map_free(&table->series);
}

void series_table_copy_fields(struct series_table *to, const struct series_table *from,
                              const char *const *fields)
{
    for (size_t i = 0; i < from->series.keys.count; i++) {
        const struct series *series = from->series.items[i];
        if (!series)
            continue;
        struct slice key = series_map_key(&from->series, i);
        struct series *copy = series_table_create(to, key);
        bool is_cluster = slice_equal(key, slice_of(HISTORY_CLUSTER_KEY));
        for (size_t j = 0; j < series->count; j++)
            if (is_cluster || text_listed(series->fields[j].name.bytes, fields))
                series_set(copy, slice_of_buffer(&series->fields[j].name),
                           slice_of_buffer(&series->fields[j].value));
    }
}

static bool set_members(struct series *series, const struct members *members)
{
    for (size_t i = 0; i < members->count; i++)
        if (!series_set(series, members->items[i].name, members->items[i].value))
            return false;
    return true;
}

enum series_table_result series_table_apply(struct series_table *table, const struct record *record,
                                            const struct members *members)
{
    if (record->kind == RECORD_DELETE) {
        series_free(series_map_remove(&table->series, record->key));
        return TABLE_APPLIED;
    }
    struct series *series = record->kind == RECORD_CREATE
                                ? series_table_create(table, record->key)
                                : series_map_find(&table->series, record->key);
    if (!series)
        return TABLE_NO_SERIES;
    return set_members(series, members) ? TABLE_APPLIED : TABLE_TOO_MANY_FIELDS;
}

/* Adds an object of the fields that `old`, which may be NULL, does not have the same.
 * Returns their count. */
static size_t add_object(struct buffer *out, const struct series *old, const struct series *series)
{
    size_t added = 0;
    buffer_add_char(out, '{');
    for (size_t i = 0; i < series->count; i++) {
        struct slice name = slice_of_buffer(&series->fields[i].name);
        struct slice value = slice_of_buffer(&series->fields[i].value);
        if (value.length == 0 || slice_equal(value, series_value(old, name, i)))
            continue;
        buffer_add_text(out, added++ ? ",\"" : "\"");
        buffer_add(out, name.bytes, name.length);
        buffer_add_text(out, "\":");
        buffer_add(out, value.bytes, value.length);
    }
    buffer_add_char(out, '}');
    return added;
}

static void add_line_start(struct buffer *out, enum record_kind kind, struct slice key)
{
    buffer_printf(out, "%c %.*s%s", kind, (int)key.length, key.bytes,
                  kind == RECORD_DELETE ? "\n" : " ");
}

static void add_series(struct buffer *out, struct slice key, const struct series *old,
                       const struct series *series)
{
    for (size_t i = 0; old && i < old->count; i++) {
        const struct field *field = &old->fields[i];
        if (field->value.length > 0 &&
            series_value(series, slice_of_buffer(&field->name), i).length == 0) {
            add_line_start(out, RECORD_REMOVE, key);
            buffer_printf(out, "%s\n", field->name.bytes);
        }
    }
    size_t start = out->length;
    add_line_start(out, old ? RECORD_MERGE : RECORD_CREATE, key);
    if (add_object(out, old, series) == 0 && old)
        buffer_truncate(out, start);
    else
        buffer_add_char(out, '\n');
}

static void add_lines(struct buffer *out, const struct series_table *from,
                      const struct series_table *to, bool in_full)
{
    for (size_t i = 0; i < from->series.keys.count; i++)
        if (from->series.items[i] &&
            !series_map_find(&to->series, series_map_key(&from->series, i)))
            add_line_start(out, RECORD_DELETE, series_map_key(&from->series, i));
    for (size_t i = 0; i < to->series.keys.count; i++) {
        struct slice key = series_map_key(&to->series, i);
        if (to->series.items[i])
            add_series(out, key, in_full ? NULL : series_map_find(&from->series, key),
                       to->series.items[i]);
    }
}

void series_table_add_changes(struct buffer *out, const struct series_table *from,
                              const struct series_table *to)
{
    add_lines(out, from, to, false);
}

void series_table_add_restatement(struct buffer *out, const struct series_table *from,
                                  const struct series_table *to)
{
    add_lines(out, from, to, true);
}

void series_table_add_checkpoint(struct buffer *out, const struct series_table *table)
{
    const char *separator = "\n";
    buffer_add_char(out, '{');
    for (size_t i = 0; i < table->series.keys.count; i++) {
        if (!table->series.items[i])
            continue;
        buffer_add_text(out, separator);
        value_add_quoted(out, series_map_key(&table->series, i));
        buffer_add_char(out, ':');
        add_object(out, NULL, table->series.items[i]);
        separator = ",\n";
    }
    buffer_add_text(out, "\n}\n");
}

/* Makes the C line of a checkpoint's member, so that one parser checks both. */
static void add_creation(struct buffer *line, const struct member *member)
{
    buffer_add_text(line, "C ");
    value_add_text(line, (struct slice){member->name.bytes - 1, member->name.length + 2});
    buffer_add_char(line, ' ');
    size_t start = line->length;
    buffer_add(line, member->value.bytes, member->value.length);
    for (char *next = line->bytes + start; (next = strchr(next, '\n'));)
        *next = ' ';
}

bool series_table_load_checkpoint(struct series_table *table, struct slice text)
{
    struct members all = {0}, fields = {0};
    struct buffer line = {0};
    bool valid = object_members(text, &all);
    for (size_t i = 0; valid && i < all.count; i++) {
        struct record record;
        buffer_truncate(&line, 0);
        add_creation(&line, &all.items[i]);
        valid = record_parse(slice_of_buffer(&line), &record) && record_members(&record, &fields) &&
                series_table_apply(table, &record, &fields) == TABLE_APPLIED;
    }
    if (!valid)
        series_table_free(table);
    buffer_free(&line);
    members_free(&all);
    members_free(&fields);
    return valid;
}

#define WAIT_TOLERANCE 0.05
#define WAIT_TOLERANCE_S 5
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

static bool is_close(struct slice stored, struct slice exact)
{
    double old, wait;
    return value_number(stored, &old) && value_number(exact, &wait) && old > 0 && wait > 0 &&
           isfinite(wait) && fabs(wait - old) <= fmax(WAIT_TOLERANCE * wait, WAIT_TOLERANCE_S);
}

void history_keep_close_waits(struct series_table *table, const struct series_table *stored)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figure_table[figure].unit != UNIT_SECONDS || figure_is_lasting(figure))
            continue;
        struct slice name = slice_of(figure_table[figure].name);
        for (size_t i = 0; i < table->series.keys.count; i++) {
            struct series *series = table->series.items[i];
            struct slice old = series_table_value(stored, series_map_key(&table->series, i), name);
            if (is_close(old, series_value(series, name, 0)))
                series_set(series, name, old);
        }
    }
}
