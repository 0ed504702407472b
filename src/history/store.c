#include "history/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "history/bookmark.h"
#include "history/retention.h"

/* Runs that overlap may reach the lock in the wrong order; that is not worth a warning. */
#define OVERLAP_S 60
/* Days further ahead come from a wrong clock, and must not hold the history back for ever. */
#define STRAY_AFTER_DAYS 2
#define BOOKMARK_FILE "history.cache"
#define LOG_LIMIT ((size_t)2 << 30)

/* The last day up to `limit` that has a log, or NULL. */
static const struct archive_day *last_logged(const struct archive *archive, int64_t limit)
{
    for (size_t i = archive->day_count; i-- > 0;)
        if (archive->days[i].has_log && archive->days[i].day <= limit)
            return &archive->days[i];
    return NULL;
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

static int write_checkpoint(const struct archive *archive, int64_t day, const struct replay *past,
                            struct error *err)
{
    struct buffer checkpoint = {0};
    series_table_add_checkpoint(&checkpoint,
                                past->damaged ? &(struct series_table){0} : &past->table);
    int result = archive_replace(archive, day, ARCHIVE_CHECKPOINT, &checkpoint, err);
    buffer_free(&checkpoint);
    return result;
}

/* The log appears with its first commit mark, so nobody takes it for another writer's. */
static int start_day(const struct archive *archive, int64_t day, const struct replay *past,
                     const struct buffer *sample, struct error *err)
{
    /* Only at the end of a history do readers pass over a lone checkpoint by themselves. */
    const struct archive_day *newest = last_logged(archive, UNLIMITED);
    bool is_inside = newest && newest->day > day;
    if (remove_lone_checkpoints(archive, err) < 0 ||
        (is_inside && archive_replace(archive, day, ARCHIVE_NEW, &(struct buffer){0}, err) < 0) ||
        write_checkpoint(archive, day, past, err) < 0 ||
        archive_replace(archive, day, ARCHIVE_LOG, sample, err) < 0)
        return -1;
    struct error ignored; /* the next run tries again */
    if (is_inside)
        archive_remove(archive, day, ARCHIVE_NEW, &ignored);
    return 0;
}

/* A new file, since readers take no lock and must not see the old one shrink. */
static int replace_log(const struct archive *archive, int64_t day, const struct buffer *log,
                       struct error *err)
{
    if (archive_replace(archive, day, ARCHIVE_LOG, log, err) < 0)
        return -1;
    return archive_remove(archive, day, ARCHIVE_PACKED_LOG, err);
}

/* For a log that is gzipped, has no commit mark or ends in an unfinished sample. */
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
        result = replace_log(archive, day, &log, err);
    }
    buffer_free(&log);
    return result;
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

/* One sample on its way into the history. */
struct addition {
    const struct state_dir *state;
    const struct snapshot *snapshot;
    int64_t now;
    const struct history_options *options;
    struct warnings *warnings;
    struct archive archive;
    struct series_table present;
};

static void start_replay(const struct addition *adding, struct replay *replay, int64_t until,
                         struct error *err)
{
    replay_init(replay, (struct history_span){UNLIMITED, UNLIMITED, UNLIMITED}, NULL,
                adding->warnings, err);
    replay->pause_after = until;
}

/* The day's table after its samples up to `until`. Without a day, it is empty. */
static void replay_until(const struct addition *adding, struct replay *replay,
                         const struct archive_day *day, int64_t until, struct error *err)
{
    start_replay(adding, replay, until, err);
    if (day)
        replay_day(replay, &adding->archive, day->day);
}

/* It holds for as long as nobody else touches the day's files, and no later day appears. */
static struct bookmark bookmark_of(const struct archive *archive, int64_t day)
{
    static const char *const suffixes[] = {ARCHIVE_CHECKPOINT, ARCHIVE_LOG};
    const struct archive_day *newest = last_logged(archive, UNLIMITED);
    struct buffer facts = {0};
    buffer_printf(&facts, "%" PRId64, newest ? max64(newest->day, day) : day);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        struct error ignored;
        struct stat status;
        int fd = archive_open_file(archive, day, suffixes[i], &ignored);
        if (fd >= 0 && fstat(fd, &status) == 0)
            buffer_printf(&facts, " %ju %jd %jd %ld", (uintmax_t)status.st_ino,
                          (intmax_t)status.st_size, (intmax_t)status.st_mtime,
                          status.st_mtim.tv_nsec);
        if (fd >= 0)
            close(fd);
    }
    struct bookmark bookmark = {.file = BOOKMARK_FILE,
                                .settings = hash_bytes(facts.bytes, facts.length)};
    buffer_free(&facts);
    return bookmark;
}

/* The table that the sample changes, from the bookmark if that can tell. */
static void replay_past(const struct addition *adding, struct replay *past,
                        const struct archive_day *base, struct error *err)
{
    start_replay(adding, past, adding->now, err);
    if (base) {
        struct bookmark bookmark = bookmark_of(&adding->archive, base->day);
        if (bookmark_resume(adding->state, &bookmark, &adding->archive, base->day * DAY_S, past) !=
            UNKNOWN)
            return;
        replay_day(past, &adding->archive, base->day);
    }
    const struct archive_day *newest = last_logged(&adding->archive, UNLIMITED);
    if (newest && newest->day > adding->now / DAY_S + STRAY_AFTER_DAYS) {
        char *path = archive_path(&adding->archive, newest->day, ARCHIVE_LOG);
        warnings_add(
            adding->warnings,
            "%s lies in the future: set the clock, or if it is right now, remove that day's files",
            path);
        free(path);
    }
}

/* After a sample of that day was written. A bookmark that cannot be had only costs time. */
static void leave_bookmark(const struct addition *adding, const struct replay *past, int64_t day)
{
    struct error ignored;
    struct replay today;
    replay_until(adding, &today, past->day == day ? NULL : &(struct archive_day){.day = day},
                 UNLIMITED, &ignored);
    const struct replay *replay = past->day == day ? past : &today;
    struct bookmark bookmark = bookmark_of(&adding->archive, day);
    if (replay_can_resume(replay))
        bookmark_store(adding->state, &bookmark, &adding->archive, replay, &ignored);
    replay_free(&today);
}

static int append(struct addition *adding, const struct archive_day *base,
                  const struct replay *past, int64_t time, struct error *err)
{
    if (past->damaged)
        warnings_add(adding->warnings, "the history is damaged up to this sample: %s",
                     past->cause.message);
    else
        history_keep_close_waits(&adding->present, &past->table);
    if (write_sample(&adding->archive, base, past, &adding->present, time, err) < 0)
        return -1;
    leave_bookmark(adding, past, time / DAY_S);
    return 0;
}

/* For a clock that shows a time which the history already covers. */
static int append_after_last(struct addition *adding, struct error *err)
{
    const struct archive_day *newest = last_logged(&adding->archive, UNLIMITED);
    if (newest->day > adding->now / DAY_S + STRAY_AFTER_DAYS)
        return fail(err, "the clock was set back by days, to a time that %s already covers",
                    adding->archive.path);
    struct replay past;
    replay_until(adding, &past, newest, UNLIMITED, err);
    if (past.time - adding->now > OVERLAP_S)
        warnings_add(adding->warnings,
                     "the clock is %s behind the history: this sample is dated one second "
                     "after the last",
                     format_duration(past.time - adding->now).text);
    int result = append(adding, newest, &past, max64(past.time + 1, adding->now), err);
    replay_free(&past);
    return result;
}

/* Writes the day's log anew, with the sample before `past->next`, which is then stated in full.
 * For a day's first sample, `yesterday` becomes the checkpoint; the log suits the old one too. */
static int insert(struct addition *adding, const struct archive_day *base,
                  const struct replay *past, const struct replay *yesterday, struct error *err)
{
    struct replay later;
    replay_until(adding, &later, base, past->next.time, err);
    struct buffer old = {0}, log = {0};
    int result = later.damaged
                     ? fail(err, "cannot add to the history: %s", later.cause.message)
                     : archive_read(&adding->archive, base->day, ARCHIVE_LOG, LOG_LIMIT, &old, err);
    size_t rest = later.last.offset + later.last.length;
    if (result == 0 && (rest > old.length || past->next.offset > rest))
        result = fail(err, "cannot add to the history: %s is being changed", adding->archive.path);
    if (result == 0) {
        history_keep_close_waits(&adding->present, &past->table);
        buffer_add(&log, old.bytes, past->next.offset);
        buffer_printf(&log, "T %" PRId64 "\n", adding->now);
        if (yesterday) {
            series_table_add_restatement(&log, &yesterday->table, &adding->present);
            series_table_add_restatement(&log, &past->table, &adding->present);
        } else {
            series_table_add_changes(&log, &past->table, &adding->present);
        }
        buffer_printf(&log, COMMIT_MARK "\nT %" PRId64 "\n", past->next.time);
        series_table_add_restatement(&log, &adding->present, &later.table);
        buffer_add_text(&log, COMMIT_MARK "\n");
        buffer_add(&log, old.bytes + rest, old.length - rest);
        result = replace_log(&adding->archive, base->day, &log, err);
    }
    struct error ignored; /* the sample is stored; the old checkpoint holds for seconds only */
    if (result == 0 && yesterday)
        write_checkpoint(&adding->archive, base->day, yesterday, &ignored);
    buffer_free(&old);
    buffer_free(&log);
    replay_free(&later);
    return result;
}

/* The day's log has later samples. Where the history is silent before them, they come from a clock
 * that was ahead, and this one has room at its own time. Else the clock has gone back. */
static int add_before_later(struct addition *adding, const struct archive_day *base,
                            const struct replay *past, struct error *err)
{
    bool is_first = past->sample_time == UNKNOWN;
    struct replay yesterday;
    replay_until(adding, &yesterday, is_first ? last_logged(&adding->archive, base->day - 1) : NULL,
                 UNLIMITED, err);
    const struct replay *before = is_first ? &yesterday : past;
    bool has_room =
        before->committed && !past->damaged &&
        (past->next_is_complete || past->next.time - before->sample_time > adding->options->gap_s);
    int result = has_room ? insert(adding, base, past, is_first ? &yesterday : NULL, err)
                          : append_after_last(adding, err);
    replay_free(&yesterday);
    return result;
}

/* Sets *previous to the time of the sample before, or UNKNOWN. */
static int add_table(struct addition *adding, int64_t *previous, struct error *err)
{
    int64_t today = adding->now / DAY_S;
    const struct archive_day *base = last_logged(&adding->archive, today);
    struct replay past;
    replay_past(adding, &past, base, err);
    *previous = past.sample_time;

    const struct archive_day *newest = last_logged(&adding->archive, UNLIMITED);
    int result;
    if (past.next.time != UNKNOWN && base->day == today)
        result = add_before_later(adding, base, &past, err);
    else if (past.next.time != UNKNOWN || past.time > adding->now ||
             (!base && newest && newest->day <= today + STRAY_AFTER_DAYS))
        result = append_after_last(adding, err);
    else
        result = append(adding, base, &past, adding->now, err);
    replay_free(&past);
    return result;
}

static int add_and_tend(void *context, struct error *err)
{
    struct addition *adding = context;
    if (archive_open_in(&adding->archive, adding->state, ARCHIVE_WRITE, err) < 0)
        return -1;
    if (adding->snapshot && !adding->snapshot->no_data)
        history_tabulate(&adding->present, adding->snapshot, adding->options->gap_s,
                         adding->warnings);
    int64_t previous;
    int result = add_table(adding, &previous, err);
    series_table_free(&adding->present);

    /* After a silence only the next run can confirm the clock. But if nothing could be written,
     * this may be what makes room on the disk. */
    bool is_trusted =
        result < 0 || (previous != UNKNOWN && adding->now - previous <= adding->options->gap_s);
    retention_apply(&adding->archive, adding->options, adding->now,
                    is_trusted ? adding->now : max64(previous, 0), adding->warnings);
    archive_close(&adding->archive);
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
    struct addition adding = {
        .state = state, .snapshot = snapshot, .now = now, .options = options, .warnings = warnings};
    return state_use(state, add_and_tend, &adding, err);
}
