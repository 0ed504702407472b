/* select, filter and plot, on a history's files and on the part "stream". The part "query" holds
 * the arguments, one a line: start, end, condition, window and column. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "history/filter.h"
#include "history/replay.h"
#include "history/rows.h"
#include "history/series_table.h"
#include "history/time_args.h"
#include "model/value.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/targets.h"

#define ROW_LIMIT 50 /* a plot has as many rows as its user asks for */

enum argument {
    START,
    END,
    CONDITION,
    WINDOW,
    COLUMN,
    REST,
    ARGUMENT_COUNT
};

enum step {
    STEP_STATIC,
    STEP_DYNAMIC,
    STEP_TABLE,
    STEP_CHART,
    STEP_COUNT
};

struct query {
    struct history_span span;
    struct condition condition;
    int64_t window_s;
    struct column column;
};

static bool parse_query(char *text, struct query *query)
{
    char *words[ARGUMENT_COUNT];
    struct error err;
    struct history_span *span = &query->span;
    *span = (struct history_span){.end = UNLIMITED, .gap_s = HISTORY_DEFAULT_GAP_S};
    return text_split(text, '\n', words, ARGUMENT_COUNT) > COLUMN &&
           time_arg_parse(words[START], &span->start, &err) == 0 &&
           (!*words[END] || time_arg_parse_end(words[END], span->start, &span->end, &err) == 0) &&
           condition_parse(words[CONDITION], &query->condition, &err) == 0 &&
           parse_duration(words[WINDOW], &query->window_s) && query->window_s >= 1 &&
           query->window_s <= HISTORY_TIME_LIMIT &&
           column_parse(words[COLUMN], &query->column, &err) == 0;
}

/* Takes over the reader. */
static bool read_stream(struct log_reader *log, struct sink *sink)
{
    struct error err;
    int result = history_read_stream(log, "the stream", HISTORY_DEFAULT_GAP_S, sink, &err);
    log_close(log);
    return result == 0;
}

static int add_row(void *context, int64_t start, const struct cell *cells, struct error *err)
{
    const struct rows *rows = context;
    return rows->count < ROW_LIMIT ? rows_add(context, start, cells, err) : fail(err, "enough");
}

static void plot(struct log_reader *log, const struct query *query, bool chart, int output)
{
    bool lists = query->column.reduction == REDUCE_LIST;
    struct rows rows = {.format = !chart  ? ROWS_GNUPLOT
                                  : lists ? ROWS_CSV
                                          : ROWS_SVG,
                        .fd = output,
                        .window_s = query->window_s,
                        .columns = &query->column,
                        .column_count = 1};
    struct warnings warnings = {0};
    struct error err;
    struct sink *sink = plot_new(
        &(struct plot_options){query->window_s, &query->column, 1, add_row, &rows, &warnings});
    if (read_stream(log, sink))
        rows_finish(&rows, &err);
    plot_free(sink);
    rows_free(&rows);
    warnings_free(&warnings);
}

static void filter(struct log_reader *log, const struct query *query, bool dynamic, int output)
{
    struct log_writer writer = log_writer_to(output, "the output");
    struct error err;
    struct sink *sink = filter_new(dynamic ? FILTER_DYNAMIC : FILTER_STATIC, &query->condition, 1,
                                   &writer.sink, &err);
    EXPECT(sink);
    read_stream(log, sink);
    filter_free(sink);
    log_writer_free(&writer);
}

static void pipe_on(const struct input *input, struct slice stream, const struct query *query)
{
    int output = open("/dev/null", O_WRONLY);
    for (enum step step = 0; step < STEP_COUNT; step++) {
        if (!input_takes_turn(input, step, STEP_COUNT))
            continue;
        struct log_reader log;
        log_open_bytes(&log, stream);
        if (step < STEP_TABLE)
            filter(&log, query, step == STEP_DYNAMIC, output);
        else
            plot(&log, query, step == STEP_CHART, output);
    }
    close(output);
}

/* Whatever the damage, what `select` writes must be readable. */
static void check_readable(struct slice stream)
{
    struct log_writer writer = log_writer_to(open("/dev/null", O_WRONLY), "the output");
    struct log_reader log;
    log_open_bytes(&log, stream);
    EXPECT(read_stream(&log, &writer.sink));
    close(writer.fd);
    log_writer_free(&writer);
}

static void select_span(const struct input *input, struct history_span span, struct buffer *out)
{
    char *path = scratch_unpack(input);
    struct archive archive;
    struct error err;
    if (archive_open(&archive, AT_FDCWD, path, path, ARCHIVE_ANYWHERE, &err) == 0) {
        struct log_writer writer = log_writer_to(memfd_create("stream", 0), "the output");
        struct warnings damage = {0};
        if (archive.day_count > 0)
            EXPECT(history_select(&archive, span, &writer.sink, &damage, &err) == 0);
        EXPECT(lseek(writer.fd, 0, SEEK_SET) == 0 && read_all(writer.fd, SIZE_MAX, out) == 0);
        close(writer.fd);
        warnings_free(&damage);
        log_writer_free(&writer);
        archive_close(&archive);
    }
    scratch_remove(path);
}

bool fuzz_history(const struct input *input)
{
    char *text = part_copy(input_part(input, "query"));
    const struct input_part *stream = input_part(input, "stream");
    struct query query;
    bool accepted = parse_query(text, &query);
    if (accepted && stream->length > 0) {
        pipe_on(input, (struct slice){stream->bytes, stream->length}, &query);
    } else if (accepted) {
        struct buffer selected = {0};
        select_span(input, query.span, &selected);
        check_readable(slice_of_buffer(&selected));
        pipe_on(input, slice_of_buffer(&selected), &query);
        buffer_free(&selected);
    }
    free(text);
    return accepted;
}
