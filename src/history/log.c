#include "history/log.h"

#include <stdlib.h>

#include "base/lines.h"
#include "base/utf8.h"
#include "model/value.h"

#define WINDOW_SIZE ((size_t)128 << 10)
#define QUOTED_LENGTH 60

void log_open(struct log_reader *log, int fd)
{
    *log = (struct log_reader){.file = gzip_open(fd), .unread = {"", 0}, .time = UNKNOWN};
}

void log_seek(struct log_reader *log, size_t offset, size_t line_count)
{
    gzip_seek(&log->file, offset);
    log->length = offset;
    log->line_count = line_count;
}

void log_open_bytes(struct log_reader *log, struct slice bytes)
{
    *log = (struct log_reader){.unread = bytes, .at_end = true, .time = UNKNOWN};
}

void log_close(struct log_reader *log)
{
    gzip_close(&log->file);
    free(log->window);
    free(log->lines);
    *log = (struct log_reader){0};
}

static void read_more(struct log_reader *log)
{
    size_t kept = log->unread.length;
    if (kept >= RECORD_LIMIT) {
        log->fault = "a sample is larger than 64 MiB";
        log->at_end = true;
        return;
    }
    if (kept > 0)
        memmove(log->window, log->unread.bytes, kept);
    if (2 * kept >= log->capacity) {
        log->capacity = log->capacity ? 2 * log->capacity : WINDOW_SIZE;
        log->window = xreallocarray(log->window, log->capacity, 1);
    }
    size_t length = gzip_read(&log->file, log->window + kept, log->capacity - kept);
    log->unread = (struct slice){log->window, kept + length};
    log->at_end = log->unread.length < log->capacity;
    log->fault = log->file.fault;
}

static bool may_be_time(const char *line)
{
    return *line == 'T' || *line == 't';
}

/* How far the next sample reaches in the unread bytes. */
struct extent {
    size_t length, line_count;
    bool closed; /* by a commit mark or by the next time record */
};

static void add_line(struct log_reader *log, struct sample *sample, struct slice line)
{
    if (sample->line_count == log->line_capacity) {
        log->line_capacity = 2 * log->line_capacity + 64;
        log->lines = xreallocarray(log->lines, log->line_capacity, sizeof *log->lines);
    }
    log->lines[sample->line_count++] = line;
    sample->lines = log->lines;
}

/* Debian 12's catalog_server ends no R line, so the next record's letter sticks to the name of the
 * field. Gives that letter, or NULL. */
static const char *record_after_removal(const char *line, const char *end)
{
    const char *blank = line;
    for (int i = 0; i < 3 && blank; i++)
        blank = memchr(blank + 1, ' ', (size_t)(end - blank - 1));
    return blank && blank[-2] != ' ' && blank[-1] && strchr("CMURDTt", blank[-1]) ? blank - 1
                                                                                  : NULL;
}

static struct extent cut_sample(struct log_reader *log, struct sample *sample)
{
    const char *start = log->unread.bytes, *end = start + log->unread.length, *newline = NULL;
    struct extent extent = {0};
    *sample = (struct sample){.time = UNKNOWN, .first_line = log->line_count + 1};
    for (const char *at = start; !extent.closed; at = start + extent.length) {
        if ((!newline || newline < at) && !(newline = memchr(at, '\n', (size_t)(end - at))))
            break;
        const char *joined =
            *at == RECORD_REMOVE && !log->has_marks ? record_after_removal(at, newline) : NULL;
        const char *stop = joined ? joined : newline;
        int64_t time, previous = sample->time == UNKNOWN ? log->time : sample->time;
        struct slice line = {at, (size_t)(stop - at) - (stop > at && stop[-1] == '\r')};
        if (!may_be_time(at) || !record_parse_time(line, previous, &time)) {
            add_line(log, sample, line);
        } else if (slice_equal(line, slice_of(COMMIT_MARK))) {
            extent.closed = sample->committed = true;
        } else if (at > start) {
            extent.closed = true;
            break;
        } else {
            sample->time = time;
            sample->first_line++;
        }
        extent.length = (size_t)(stop - start) + !joined;
        extent.line_count += !joined;
    }
    return extent;
}

static bool is_well_formed(const struct sample *sample)
{
    struct members members = {0};
    struct record record;
    bool valid = true;
    for (size_t i = 0; valid && i < sample->line_count; i++)
        valid = sample->lines[i].length == 0 ||
                (record_parse(sample->lines[i], &record) && record_members(&record, &members));
    members_free(&members);
    return valid;
}

/* Adds the last line of a log, which has no end, if it is whole. Only a closing brace shows that;
 * but an R line need have no end. */
static bool add_unended(struct log_reader *log, struct sample *sample, struct slice line)
{
    const char *at = line.bytes, *end = at + line.length;
    for (const char *joined;
         at < end && *at == RECORD_REMOVE && (joined = record_after_removal(at, end)); at = joined)
        add_line(log, sample, (struct slice){at, (size_t)(joined - at)});
    struct slice last = {at, (size_t)(end - at)};
    struct record record;
    bool is_whole =
        at < end && (end[-1] == '}' || (*at == RECORD_REMOVE && record_parse(last, &record)));
    if (is_whole)
        add_line(log, sample, last);
    return is_whole;
}

int log_next(struct log_reader *log, struct sample *sample, struct error *err)
{
    struct extent extent;
    while (!(extent = cut_sample(log, sample)).closed && !log->at_end)
        read_more(log);

    if (!extent.closed) {
        struct slice rest = log->unread;
        if (log->fault)
            return fail(err, "after line %zu: %s", log->line_count, log->fault);
        /* Whole lines that make no sense are damage, which a cut-off write cannot explain. */
        if (rest.length == 0 || (log->has_marks && is_well_formed(sample)))
            return 0;
        if (!log->has_marks &&
            add_unended(log, sample,
                        (struct slice){rest.bytes + extent.length, rest.length - extent.length}))
            extent.length = rest.length;
        /* A cut time record belongs to the next sample, and spares this one. */
        if (extent.length == 0 ||
            (extent.length < rest.length && !may_be_time(rest.bytes + extent.length)))
            return fail(err, "line %zu is cut short", log->line_count + extent.line_count + 1);
    }
    sample->offset = log->length;
    sample->length = extent.length;
    log->unread.bytes += extent.length;
    log->unread.length -= extent.length;
    log->length += extent.length;
    log->line_count += extent.line_count;
    log->has_marks |= sample->committed;
    if (sample->time != UNKNOWN)
        log->time = sample->time;
    return 1;
}

void sample_blame(const struct sample *sample, size_t index, const char *problem, struct error *err)
{
    struct slice line = sample->lines[index];
    char *start = xstrndup(line.bytes, line.length < QUOTED_LENGTH ? line.length : QUOTED_LENGTH);
    char *quoted = utf8_printable(start);
    error_set(err, "line %zu: %s: '%s'", sample->first_line + index, problem, quoted);
    free(quoted);
    free(start);
}
