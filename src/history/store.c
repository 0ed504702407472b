#include "history/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "base/number.h"
#include "history/archive.h"
#include "history/record.h"
#include "history/replay.h"
#include "history/series_table.h"

/* Retention and compression of a history's old days. */

/* Bytes after which a run leaves further logs to the next, since it holds the lock. */
#define COMPRESSION_BUDGET ((size_t)32 << 20)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

/* The log goes first: readers pass over a lone checkpoint at the start of a history. */
static int remove_day(const struct archive *archive, int64_t day, struct error *err)
{
    static const char *const suffixes[] = {ARCHIVE_PACKED_LOG, ARCHIVE_LOG,
                                           ARCHIVE_PACKED_CHECKPOINT, ARCHIVE_CHECKPOINT};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (archive_remove(archive, day, suffixes[i], err) < 0)
            return -1;
    return 0;
}

static void add_deflated(struct buffer *out, z_stream *stream, int flush)
{
    unsigned char chunk[16384];
    do {
        stream->next_out = chunk;
        stream->avail_out = sizeof chunk;
        deflate(stream, flush);
        buffer_add(out, chunk, sizeof chunk - stream->avail_out);
    } while (stream->avail_out == 0);
}

/* The count of bytes read, or -1. */
static ssize_t add_gzipped(struct buffer *out, int fd)
{
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    unsigned char chunk[16384];
    ssize_t got, total = 0;
    for (; (got = read(fd, chunk, sizeof chunk)) > 0; total += got) {
        stream.next_in = chunk;
        stream.avail_in = (unsigned)got;
        add_deflated(out, &stream, Z_NO_FLUSH);
    }
    add_deflated(out, &stream, Z_FINISH);
    deflateEnd(&stream);
    return got < 0 ? -1 : total;
}

/* Readers prefer the plain log, which stays until its copy is whole. */
static int compress_log(const struct archive *archive, int64_t day, size_t *spent,
                        struct error *err)
{
    int fd = archive_open_file(archive, day, ARCHIVE_LOG, err);
    if (fd < 0)
        return -1;
    struct buffer packed = {0};
    ssize_t length = add_gzipped(&packed, fd);
    close(fd);
    int result = length < 0 ? fail(err, "cannot read a log in %s to compress it", archive->path)
                            : archive_replace(archive, day, ARCHIVE_PACKED_LOG, &packed, err);
    buffer_free(&packed);
    if (result < 0)
        return -1;
    *spent += (size_t)length;
    return archive_remove(archive, day, ARCHIVE_LOG, err);
}

/* Removes the days that ended by `expiry`, and gzips the logs of those that ended by `ripe`.
 * What fails is a warning, and is tried again next time. */
static void retention_apply(const struct archive *archive, int64_t expiry, int64_t ripe,
                            struct warnings *warnings)
{
    size_t spent = 0;
    for (size_t i = 0; i < archive->day_count; i++) {
        const struct archive_day *day = &archive->days[i];
        int64_t end = (day->day + 1) * DAY_S;
        struct error err;
        int result = 0;
        if (end <= expiry)
            result = remove_day(archive, day->day, &err);
        else if (end <= ripe && day->has_plain_log && spent < COMPRESSION_BUDGET)
            result = compress_log(archive, day->day, &spent, &err);
        if (result < 0) {
            warnings_add(warnings, "%s", err.message);
            spent = COMPRESSION_BUDGET; /* a full disk would fail them all */
        }
    }
}

/* Runs that overlap may reach the lock in the wrong order; that is not worth a warning. */
#define OVERLAP_S 60
/* Days further ahead come from a wrong clock, and must not hold the history back for ever. */
#define STRAY_AFTER_DAYS 2
#define LOG_LIMIT ((size_t)2 << 30)

/* The last day up to `limit` that has a log, or NULL. */
static const struct archive_day *last_logged(const struct archive *archive, int64_t limit)
{
    for (size_t i = archive->day_count; i-- > 0;)
        if (archive->days[i].has_log && archive->days[i].day <= limit)
            return &archive->days[i];
    return NULL;
}

/* The day whose table the new sample changes, or NULL. */
static const struct archive_day *choose_base(const struct archive *archive, int64_t now,
                                             struct warnings *warnings)
{
    const struct archive_day *newest = last_logged(archive, UNLIMITED);
    if (!newest || newest->day <= now / DAY_S + STRAY_AFTER_DAYS)
        return newest;
    char *path = archive_path(archive, newest->day, ARCHIVE_LOG);
    warnings_add(warnings, "%s lies in the future: the clock is or was wrong", path);
    free(path);
    return last_logged(archive, now / DAY_S);
}

static void add_sample(struct buffer *out, const struct replay *past,
                       const struct series_table *present, int64_t time)
{
    buffer_printf(out, "T %" PRId64 "\n", time);
    if (past->damaged)
        series_table_add_restatement(out, &past->table, present);
    else
        series_table_add_changes(out, &past->table, present);
    buffer_add_text(out, COMMIT_MARK "\n");
}

/* A run that is killed between a day's two files leaves a checkpoint without a log. */
static int remove_lone_checkpoints(const struct archive *archive, struct error *err)
{
    for (size_t i = archive->day_count; i-- > 0 && !archive->days[i].has_log;)
        if (archive_remove(archive, archive->days[i].day, ARCHIVE_CHECKPOINT, err) < 0)
            return -1;
    return 0;
}

/* The log appears with its first commit mark, so nobody takes it for another writer's. */
static int start_day(const struct archive *archive, int64_t day, const struct replay *past,
                     const struct buffer *sample, struct error *err)
{
    struct buffer checkpoint = {0};
    series_table_add_checkpoint(&checkpoint,
                                past->damaged ? &(struct series_table){0} : &past->table);
    int result = remove_lone_checkpoints(archive, err);
    if (result == 0)
        result = archive_replace(archive, day, ARCHIVE_CHECKPOINT, &checkpoint, err);
    buffer_free(&checkpoint);
    return result < 0 ? -1 : archive_replace(archive, day, ARCHIVE_LOG, sample, err);
}

/* For a log that is gzipped, has no commit mark or ends in an unfinished sample.
 * A new file, since readers take no lock and must not see the old one shrink. */
static int rewrite_log(const struct archive *archive, int64_t day, size_t length,
                       const struct buffer *sample, struct error *err)
{
    struct buffer log = {0};
    int result = archive_read(archive, day, ARCHIVE_LOG, LOG_LIMIT, &log, err);
    if (result == 0) {
        buffer_truncate(&log, length);
        if (log.length > 0 && log.bytes[log.length - 1] != '\n')
            buffer_add_char(&log, '\n');
        buffer_add(&log, sample->bytes, sample->length);
        result = archive_replace(archive, day, ARCHIVE_LOG, &log, err);
    }
    buffer_free(&log);
    return result < 0 ? -1 : archive_remove(archive, day, ARCHIVE_PACKED_LOG, err);
}

static int write_sample(const struct archive *archive, const struct archive_day *base,
                        const struct replay *past, const struct series_table *present, int64_t time,
                        struct error *err)
{
    struct buffer sample = {0};
    add_sample(&sample, past, present, time);
    int result;
    if (!base || base->day != time / DAY_S)
        result = start_day(archive, time / DAY_S, past, &sample, err);
    else if (base->has_plain_log && past->log_is_open)
        result = archive_append(archive, base->day, ARCHIVE_LOG, &sample, err);
    else
        result = rewrite_log(archive, base->day, past->log_length, &sample, err);
    buffer_free(&sample);
    return result;
}

static int add_table(const struct archive *archive, const struct series_table *present, int64_t now,
                     struct warnings *warnings, struct error *err)
{
    const struct archive_day *base = choose_base(archive, now, warnings);
    struct replay past;
    replay_init(&past, (struct history_span){UNLIMITED, UNLIMITED, UNLIMITED}, NULL, warnings, err);
    if (base)
        replay_day(&past, archive, base->day);
    if (past.damaged)
        warnings_add(warnings, "the history is damaged up to this sample: %s", past.cause.message);

    int64_t behind_s = past.time - now;
    int result;
    if (behind_s > 0 && base != last_logged(archive, UNLIMITED)) {
        result = fail(err, "the clock was set back by days, to a time that %s already covers",
                      archive->path);
    } else {
        if (behind_s > OVERLAP_S)
            warnings_add(warnings,
                         "the clock is %s behind the history: this sample is dated one second "
                         "after the last",
                         format_duration(behind_s).text);
        result =
            write_sample(archive, base, &past, present, behind_s > 0 ? past.time + 1 : now, err);
    }
    replay_free(&past);
    return result;
}

int history_append(const struct state_dir *state, const struct snapshot *snapshot, int64_t now,
                   const struct history_options *options, struct warnings *warnings,
                   struct error *err)
{
    if (state->lock_fd < 0)
        return fail(err, "cannot add to the history: %s is not locked", state->path);
    if (now < 0 || now >= HISTORY_TIME_LIMIT)
        return fail(err, "cannot add to the history: the time %" PRId64 " is out of range", now);

    struct archive archive;
    char *path = xasprintf("%s/" HISTORY_DIRECTORY, state->path);
    int result = archive_open(&archive, state->fd, HISTORY_DIRECTORY, path, ARCHIVE_WRITE, err);
    free(path);
    if (result < 0)
        return -1;

    struct series_table present = {0};
    if (snapshot && !snapshot->no_data)
        history_tabulate(&present, snapshot, options->gap_s, warnings);
    result = add_table(&archive, &present, now, warnings, err);
    series_table_free(&present);

    /* After a failure too: this may be what makes room on the disk. */
    retention_apply(&archive, now - options->keep_s, now - options->compress_after_s, warnings);
    archive_close(&archive);
    return result;
}
