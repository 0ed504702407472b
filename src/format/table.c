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

struct table {
    struct libscols_table *columns;
    struct libscols_line *row;
    size_t width, cells;
};

struct table *table_new(const struct table_column *columns, size_t count, bool colour)
{
    struct table *table = xcalloc(1, sizeof *table);
    table->columns = scols_new_table();
    table->width = count;
    if (!table->columns)
        out_of_memory();
    scols_table_enable_colors(table->columns, colour);
    scols_table_set_column_separator(table->columns, "  ");
    /* Never cut a figure to fit the window. */
    scols_table_set_termforce(table->columns, SCOLS_TERMFORCE_NEVER);
    for (size_t i = 0; i < count; i++) {
        struct libscols_column *column = scols_table_new_column(
            table->columns, columns[i].heading, 0, columns[i].right ? SCOLS_FL_RIGHT : 0);
        if (!column)
            out_of_memory();
        scols_column_set_safechars(column, "\\"); /* of our own \xNN */
        scols_cell_set_color(scols_column_get_header(column), COLOUR_BOLD);
    }
    return table;
}

void table_text(struct table *table, const char *colour, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);

    size_t column = table->cells++ % table->width;
    if (column == 0)
        table->row = scols_table_new_line(table->columns, NULL);
    if (length < 0 || !table->row)
        out_of_memory();
    scols_line_refer_data(table->row, column, utf8_printable(text));
    if (colour)
        scols_cell_set_color(scols_line_get_cell(table->row, column), colour);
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

void table_finish(struct table *table, struct buffer *out)
{
    /* Only here does the user's locale count: it gives the characters' widths. */
    setlocale(LC_CTYPE, "");
    char *text = NULL;
    if (table->cells > 0 && scols_print_table_to_string(table->columns, &text) < 0)
        out_of_memory();
    setlocale(LC_CTYPE, "C");

    for (const char *line = text; line && *line;) {
        size_t length = strcspn(line, "\n"), shown = length;
        while (shown > 0 && line[shown - 1] == ' ')
            shown--;
        buffer_printf(out, "%.*s\n", (int)shown, line);
        line += length + (line[length] == '\n');
    }
    free(text);
    scols_unref_table(table->columns);
    free(table);
}
