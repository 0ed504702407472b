#include "format/table.h"

#include <inttypes.h>
#include <libsmartcols.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/utf8.h"
#include "model/value.h"

/* libsmartcols takes 2 kB for a row, so it gets a long table in parts. */
#define ROWS_AT_ONCE 1000

struct table {
    struct table_column *columns;
    size_t *widths; /* in characters: what every part gives a column at least */
    size_t column_count, cell_count;
    struct buffer cells; /* of each: colour NUL text NUL */
    bool colour;
};

struct table *table_new(const struct table_column *columns, size_t count, bool colour)
{
    struct table *table = xcalloc(1, sizeof *table);
    *table = (struct table){xcalloc(count, sizeof *columns), xcalloc(count, sizeof *table->widths),
                            count, .colour = colour};
    memcpy(table->columns, columns, count * sizeof *columns);
    return table;
}

void table_text(struct table *table, const char *colour, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        out_of_memory();

    struct buffer *cells = &table->cells;
    buffer_add_text(cells, colour && table->colour ? colour : "");
    buffer_add_char(cells, '\0');
    size_t start = cells->length, characters = 0;
    utf8_add_printable(cells, text);
    for (size_t i = start; i < cells->length; i++)
        characters += (cells->bytes[i] & 0xc0) != 0x80;
    buffer_add_char(cells, '\0');
    size_t *width = &table->widths[table->cell_count++ % table->column_count];
    *width = characters > *width ? characters : *width;
    free(text);
}

static void add_placeholder(struct table *table, int64_t value)
{
    table_text(table, COLOUR_DIM, "%s", value == UNKNOWN ? "-" : "unlimited");
}

void table_count(struct table *table, int64_t count)
{
    if (is_finite(count))
        table_text(table, count == 0 ? COLOUR_DIM : NULL, "%" PRId64, count);
    else
        add_placeholder(table, count);
}

void table_duration(struct table *table, int64_t seconds)
{
    if (is_finite(seconds))
        table_text(table, NULL, "%s", format_duration(seconds).text);
    else
        add_placeholder(table, seconds);
}

static struct libscols_table *new_part(const struct table *table, bool is_first)
{
    struct libscols_table *part = scols_new_table();
    if (!part)
        out_of_memory();
    scols_table_enable_colors(part, table->colour);
    scols_table_enable_noheadings(part, !is_first);
    scols_table_set_column_separator(part, "  ");
    /* Never cut a figure to fit the window. */
    scols_table_set_termforce(part, SCOLS_TERMFORCE_NEVER);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *wish = &table->columns[i];
        /* Unless it is strict, a width is ignored where the heading is wider than every cell. */
        int flags = (wish->right ? SCOLS_FL_RIGHT : 0) |
                    (table->widths[i] > strlen(wish->heading) ? SCOLS_FL_STRICTWIDTH : 0);
        struct libscols_column *column =
            scols_table_new_column(part, wish->heading, (double)table->widths[i], flags);
        if (!column)
            out_of_memory();
        scols_column_set_safechars(column, "\\"); /* of our own \xNN */
        scols_cell_set_color(scols_column_get_header(column), COLOUR_BOLD);
    }
    return part;
}

/* Gives the cell after the row. */
static const char *add_row(const struct table *table, struct libscols_table *part, const char *cell)
{
    struct libscols_line *row = scols_table_new_line(part, NULL);
    const char *end = table->cells.bytes + table->cells.length;
    for (size_t i = 0; i < table->column_count && cell != end; i++) {
        const char *text = strchr(cell, '\0') + 1;
        if (!row || scols_line_set_data(row, i, text) < 0)
            out_of_memory();
        if (*cell)
            scols_cell_set_color(scols_line_get_cell(row, i), cell);
        cell = strchr(text, '\0') + 1;
    }
    return cell;
}

static void print_part(struct libscols_table *part, struct buffer *out)
{
    char *text = NULL;
    if (scols_print_table_to_string(part, &text) < 0)
        out_of_memory();
    for (const char *line = text; line && *line;) {
        size_t length = strcspn(line, "\n"), shown = length;
        while (shown > 0 && line[shown - 1] == ' ')
            shown--;
        buffer_printf(out, "%.*s\n", (int)shown, line);
        line += length + (line[length] == '\n');
    }
    free(text);
    scols_unref_table(part);
}

void table_finish(struct table *table, struct buffer *out)
{
    /* Only here does the user's locale count: it gives the characters' widths. */
    setlocale(LC_CTYPE, "");
    const char *cell = table->cells.bytes;
    size_t rows = (table->cell_count + table->column_count - 1) / table->column_count;
    for (size_t row = 0; row < rows;) {
        struct libscols_table *part = new_part(table, row == 0);
        do
            cell = add_row(table, part, cell);
        while (++row < rows && row % ROWS_AT_ONCE != 0);
        print_part(part, out);
    }
    setlocale(LC_CTYPE, "C");
    buffer_free(&table->cells);
    free(table->columns);
    free(table->widths);
    free(table);
}
