#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/cli.h"
#include "history/filter.h"
#include "history/replay.h"
#include "history/rows.h"
#include "history/series_table.h"
#include "history/time_args.h"

#define OUTPUT_NAME "the output"

static enum exit_status print_span(struct invocation *call, const struct archive *archive,
                                   struct history_span span)
{
    struct log_writer writer = log_writer_to(STDOUT_FILENO, OUTPUT_NAME);
    struct warnings damage = {0};
    bool failed = history_select(archive, span, &writer.sink, &damage, &call->error) < 0;
    for (size_t i = 0; i < damage.count; i++)
        cli_complain("damaged history: ", damage.messages[i]);
    if (damage.count == WARNINGS_MAX)
        cli_complain("damaged history: ", "further damage is not listed");
    failed |= damage.count > 0;
    warnings_free(&damage);
    log_writer_free(&writer);
    return failed ? EXIT_FAILED : EXIT_DONE;
}

/* Such as 20250301, which is epoch seconds. */
static void warn_if_outside(struct invocation *call, const struct archive *archive,
                            struct history_span span)
{
    int64_t first = archive->days[0].day * DAY_S,
            last = archive->days[archive->day_count - 1].day * DAY_S;
    if (span.end > first && span.start < last + DAY_S)
        return;
    char dates[2][32] = {""};
    struct tm utc;
    for (size_t i = 0; i < COUNT_OF(dates); i++)
        if (gmtime_r(&(time_t){i ? last : first}, &utc))
            strftime(dates[i], sizeof dates[i], "%Y-%m-%d", &utc);
    warnings_add(&call->warnings, "the span lies outside the history, which goes from %s to %s",
                 dates[0], dates[1]);
}

static enum exit_status run_select(struct invocation *call, const char **operands, size_t count)
{
    struct history_span span = {.end = UNLIMITED, .gap_s = call->config->history.gap_s};
    if (time_arg_parse(operands[1], &span.start, &call->error) < 0 ||
        (count == 3 && time_arg_parse_end(operands[2], span.start, &span.end, &call->error) < 0))
        return EXIT_USAGE;

    struct archive archive;
    const char *path = operands[0];
    if (archive_open(&archive, AT_FDCWD, path, path, ARCHIVE_ANYWHERE, &call->error) < 0)
        return EXIT_FAILED;
    enum exit_status status = EXIT_FAILED;
    if (archive.day_count > 0) {
        warn_if_outside(call, &archive, span);
        status = print_span(call, &archive, span);
    } else {
        error_set(&call->error, "%s has no YEAR/DAY.log files; snapshot keeps them in STATE_DIR/%s",
                  path, HISTORY_DIRECTORY);
    }
    archive_close(&archive);
    return status;
}

static enum exit_status read_input(struct invocation *call, struct sink *sink)
{
    if (isatty(STDIN_FILENO))
        return usage_error(call, "history %s reads a pipe: put `glueq history select` before it",
                           call->operands[0]);
    struct log_reader log;
    log_open(&log, STDIN_FILENO);
    int result =
        history_read_stream(&log, "the input", call->config->history.gap_s, sink, &call->error);
    log_close(&log);
    return result < 0 ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status print_filtered(struct invocation *call, const struct condition *conditions,
                                       size_t count)
{
    struct log_writer writer = log_writer_to(STDOUT_FILENO, OUTPUT_NAME);
    enum filter_kind kind = cli_value(call, "dynamic") ? FILTER_DYNAMIC : FILTER_STATIC;
    struct sink *filter = filter_new(kind, conditions, count, &writer.sink, &call->error);
    if (!filter)
        return EXIT_FAILED;
    enum exit_status status = read_input(call, filter);
    filter_free(filter);
    log_writer_free(&writer);
    return status;
}

static enum exit_status run_filter(struct invocation *call, const char **operands, size_t count)
{
    struct condition *conditions = xcalloc(count, sizeof *conditions);
    size_t parsed = 0;
    while (parsed < count &&
           condition_parse(operands[parsed], &conditions[parsed], &call->error) == 0)
        parsed++;
    enum exit_status status = parsed < count ? EXIT_USAGE : print_filtered(call, conditions, count);
    free(conditions);
    return status;
}

static enum exit_status print_rows(struct invocation *call, struct rows *rows)
{
    for (size_t i = 0; i < rows->column_count; i++)
        if (rows->format == ROWS_SVG && rows->columns[i].reduction == REDUCE_LIST)
            return usage_error(call, "--svg draws numbers, and LIST gives text");
    struct sink *plot = plot_new(&(struct plot_options){
        rows->window_s, rows->columns, rows->column_count, rows_add, rows, &call->warnings});
    enum exit_status status = read_input(call, plot);
    if (status == EXIT_DONE && rows_finish(rows, &call->error) < 0)
        status = EXIT_FAILED;
    plot_free(plot);
    rows_free(rows);
    return status;
}

static enum exit_status run_plot(struct invocation *call, const char **operands, size_t count)
{
    bool csv = cli_value(call, "csv"), svg = cli_value(call, "svg");
    struct rows rows = {.format = svg ? ROWS_SVG : csv ? ROWS_CSV : ROWS_GNUPLOT};
    if (csv && svg)
        return usage_error(call, "give --csv or --svg, not both");
    if (!parse_duration(operands[0], &rows.window_s) || rows.window_s < 1 ||
        rows.window_s > HISTORY_TIME_LIMIT)
        return usage_error(call, "bad window '%s': give seconds, or a duration such as 15m",
                           operands[0]);

    struct column *columns = xcalloc(count, sizeof *columns);
    size_t parsed = 0;
    while (parsed < count - 1 &&
           column_parse(operands[parsed + 1], &columns[parsed], &call->error) == 0)
        parsed++;
    rows.fd = STDOUT_FILENO;
    rows.columns = columns;
    rows.column_count = parsed;
    enum exit_status status = parsed < count - 1 ? EXIT_USAGE : print_rows(call, &rows);
    free(columns);
    return status;
}

#define SELECT_USAGE "select DIR START [END]"
#define FILTER_USAGE "filter [-dynamic] CONDITION..."
#define PLOT_USAGE "plot [--csv|--svg] SECONDS SUM.OP@FIELD..."

static const struct stage {
    const char *name, *usage;
    const char *options[3];
    size_t min_operands, max_operands;
    enum exit_status (*run)(struct invocation *call, const char **operands, size_t count);
} stages[] = {
    {"select", SELECT_USAGE, {NULL}, 2, 3, run_select},
    {"filter", FILTER_USAGE, {"dynamic"}, 1, SIZE_MAX, run_filter},
    {"plot", PLOT_USAGE, {"csv", "svg"}, 2, SIZE_MAX, run_plot},
};

static enum exit_status run_stage(struct invocation *call, const struct stage *stage)
{
    size_t count = call->operand_count - 1;
    if (count < stage->min_operands || count > stage->max_operands)
        return usage_error(call, "usage: glueq history %s", stage->usage);
    for (const struct cli_option *option = call->command->options; option->name; option++)
        if (cli_value(call, option->name) && !text_listed(option->name, stage->options))
            return usage_error(call, "history %s has no option --%s", stage->name, option->name);
    signal(SIGPIPE, SIG_DFL); /* as any filter: `| head` ends it without a word */
    return stage->run(call, call->operands + 1, count);
}

static enum exit_status run(struct invocation *call)
{
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        if (text_equal(call->operands[0], stages[i].name))
            return run_stage(call, &stages[i]);
    return usage_error(call, "history has select, filter and plot, but no '%s'", call->operands[0]);
}

const struct cli_command command_history = {
    .name = "history",
    .summary = "query the past: select, filter and plot, joined by pipes",
    .usage = SELECT_USAGE "\n" FILTER_USAGE "\n" PLOT_USAGE,
    .description =
        "select prints the state at START, then the changes before END. Times are epoch\n"
        "seconds, YYYY-MM-DD[-HH[-MM[-SS]]] or ISO 8601, in UTC unless they name a zone.\n"
        "END may be a duration: +180 s180 m45 h8 d16 w3 y2.\n"
        "\n"
        "filter keeps the series that meet every CONDITION when they are created or at a\n"
        "checkpoint. A condition is a field, one of = != < <= > >=, and a value.\n"
        "\n"
        "plot prints a row for each window of SECONDS. OP reduces a series' FIELD within\n"
        "the window, and SUM adds the series: MAX MIN AVG FIRST LAST COUNT INC LIST.\n"
        "\n"
        "  glueq history select /var/lib/glueq/history 2025-03-01 w1 |\n"
        "    glueq history filter type=queue |\n"
        "    glueq history plot 3600 SUM.AVG@RunningJobs SUM.AVG@WaitingJobs\n",
    .options =
        (const struct cli_option[]){
            {"dynamic", NULL, "filter: drop each series that ever meets a condition"},
            {"csv", NULL, "plot: print comma-separated values"},
            {"svg", NULL, "plot: draw a chart"},
            {0},
        },
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
