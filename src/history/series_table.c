#include "history/series_table.h"

#include <stdlib.h>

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
