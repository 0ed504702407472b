#include "history/replay.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/number.h"
#include "base/text.h"
#include "history/series_table.h"
#include "model/value.h"

static const struct series_table no_series;

void replay_init(struct replay *replay, struct history_span span, struct sink *sink,
                 struct warnings *damage, struct error *err)
{
    *replay = (struct replay){.span = span, .sink = sink, .damage = damage, .err = err};
    replay->time = replay->day = replay->sample_time = UNKNOWN;
    replay->last.time = replay->next.time = UNKNOWN;
    replay->pause_after = UNLIMITED;
}

void replay_free(struct replay *replay)
{
    series_table_free(&replay->table);
    members_free(&replay->members);
    buffer_free(&replay->lines);
}

static bool in_span(const struct replay *replay)
{
    return replay->begun && !replay->ended;
}

/* Whether the sink has the table as it stands, and gets each change. */
static bool is_shown(const struct replay *replay)
{
    return in_span(replay) && !replay->silent && !replay->damaged;
}

static void check_sink(struct replay *replay, int result)
{
    if (result < 0)
        replay->failed = replay->ended = true;
}

static void restate(struct replay *replay, const struct series_table *from,
                    const struct series_table *to)
{
    buffer_truncate(&replay->lines, 0);
    series_table_add_restatement(&replay->lines, from, to);
    char *cursor = buffer_text(&replay->lines), *line;
    struct record record;
    while (!replay->failed && (line = text_next_word(&cursor, "\n")) &&
           record_parse(slice_of(line), &record))
        check_sink(replay, replay->sink->record(replay->sink, &record, replay->err));
}

static void set_unknown(struct replay *replay, bool silent, bool damaged)
{
    bool was_shown = is_shown(replay);
    replay->silent = silent;
    replay->damaged = damaged;
    if (was_shown && !is_shown(replay))
        restate(replay, &replay->table, &no_series);
    else if (!was_shown && is_shown(replay))
        restate(replay, &no_series, &replay->table);
}

static void begin(struct replay *replay)
{
    replay->begun = true;
    replay->time = replay->span.start;
    check_sink(replay, replay->sink->time(replay->sink, replay->time, replay->err));
    if (replay->damaged)
        warnings_add(replay->damage, "%s", replay->cause.message);
    if (is_shown(replay))
        restate(replay, &no_series, &replay->table);
}

/* Time never goes back: what is dated earlier happens now. */
static void move_to(struct replay *replay, int64_t time)
{
    if (!replay->begun && time > replay->span.start)
        begin(replay);
    replay->ended |= time >= replay->span.end;
    if (replay->ended || time <= replay->time)
        return;
    replay->time = time;
    if (replay->begun)
        check_sink(replay, replay->sink->time(replay->sink, time, replay->err));
}

static int64_t allowed_silence_s(const struct replay *replay)
{
    struct slice stated = series_table_value(&replay->table, slice_of(HISTORY_CLUSTER_KEY),
                                             slice_of(HISTORY_GAP_FIELD));
    double gap_s;
    if (!value_number(stated, &gap_s) || gap_s < 0)
        return replay->span.gap_s;
    return gap_s < (double)HISTORY_TIME_LIMIT ? (int64_t)gap_s : UNLIMITED;
}

static void fall_silent(struct replay *replay, int64_t time)
{
    move_to(replay, time);
    set_unknown(replay, true, replay->damaged);
}

/* There is no sample before `time`. If that is too long, the last stands for its own second. */
static void wait_until(struct replay *replay, int64_t time)
{
    if (replay->committed && time - replay->sample_time > allowed_silence_s(replay))
        fall_silent(replay, replay->sample_time + 1);
}

/* Nothing is known from `time` until the next checkpoint or complete sample. */
static void suffer(struct replay *replay, int64_t time, const struct error *cause)
{
    wait_until(replay, time);
    move_to(replay, time);
    if (!replay->damaged) {
        replay->cause = *cause;
        if (in_span(replay))
            warnings_add(replay->damage, "%s", cause->message);
    }
    set_unknown(replay, replay->silent, true);
}

/* The writer creates the cluster only when it creates every series. */
static bool is_complete(const struct sample *sample)
{
    struct record record;
    for (size_t i = 0; sample->committed && i < sample->line_count; i++)
        if (record_parse(sample->lines[i], &record) && record.kind != RECORD_DELETE)
            return record.kind == RECORD_CREATE &&
                   slice_equal(record.key, slice_of(HISTORY_CLUSTER_KEY));
    return false;
}

/* What is wrong with the line, or NULL. */
static const char *play_line(struct replay *replay, struct slice line, bool committed)
{
    struct record record;
    if (!record_parse(line, &record) || !record_members(&record, &replay->members))
        return "malformed record";
    switch (series_table_apply(&replay->table, &record, &replay->members)) {
    case TABLE_TOO_MANY_FIELDS:
        return "too many fields in one series";
    case TABLE_NO_SERIES: /* CCTools passes over these */
        return committed ? "change to a series that was not created" : NULL;
    case TABLE_APPLIED:
        break;
    }
    if (is_shown(replay))
        check_sink(replay, replay->sink->record(replay->sink, &record, replay->err));
    return NULL;
}

/* Another writer's clock may pass midnight between choosing the file and dating a record. */
static bool fits_day(const struct replay *replay, const struct sample *sample)
{
    int64_t slack = sample->committed ? 0 : 1;
    return replay->day == UNKNOWN || llabs(sample->time / DAY_S - replay->day) <= slack;
}

static int64_t after_last_sample(const struct replay *replay)
{
    return max64(replay->sample_time + 1, replay->time);
}

static void play_sample(struct replay *replay, const struct sample *sample, const char *name)
{
    struct error cause;
    bool dated = sample->time != UNKNOWN;
    if (dated && !fits_day(replay, sample)) {
        error_set(&cause, "%s: line %zu: the time is of another day", name, sample->first_line - 1);
        suffer(replay, after_last_sample(replay), &cause);
        return;
    }
    if (dated) {
        wait_until(replay, sample->time);
        move_to(replay, sample->time);
        replay->sample_time = max64(replay->sample_time, sample->time);
        /* After our samples a missing mark is damage, and must not turn the gap rule off. */
        replay->committed = sample->committed || (replay->committed && replay->log_is_open);
    }
    if (dated && replay->damaged && is_complete(sample)) {
        series_table_free(&replay->table);
        set_unknown(replay, replay->silent, false);
    }
    for (size_t i = 0; !replay->ended && i < sample->line_count; i++) {
        if (sample->lines[i].length == 0)
            continue;
        const char *problem = dated ? play_line(replay, sample->lines[i], sample->committed)
                                    : "no time record comes before this";
        if (problem && !replay->damaged) {
            sample_blame(sample, i, problem, &cause);
            error_add_context(&cause, "%s", name);
            suffer(replay, dated ? replay->time : after_last_sample(replay), &cause);
        }
    }
    if (dated)
        set_unknown(replay, false, replay->damaged);
}

/* `status`, `sample` and `cause` are what log_next() gave first. */
static void play_samples(struct replay *replay, struct log_reader *log, int status,
                         struct sample *sample, struct error *cause, const char *name, bool resumed)
{
    for (replay->log_is_open = resumed; status > 0 && !replay->ended;) {
        struct log_place place = {replay->day, sample->time, sample->offset, sample->length,
                                  sample->first_line - 2};
        if (sample->time > replay->pause_after && fits_day(replay, sample)) {
            replay->next = place;
            replay->next_is_complete = is_complete(sample);
            replay->ended = true;
            break;
        }
        play_sample(replay, sample, name);
        replay->last = place;
        replay->log_is_open = log->has_marks;
        status = log_next(log, sample, cause);
    }
    if (status < 0) {
        error_add_context(cause, "%s", name);
        bool dated = sample->time != UNKNOWN && fits_day(replay, sample);
        suffer(replay, dated ? sample->time : after_last_sample(replay), cause);
    }
    if (!log->fault)
        replay->log_length = log->length;
    replay->log_is_open &= status == 0 && log->unread.length == 0;
}

void replay_log(struct replay *replay, struct log_reader *log, struct sample *first,
                const char *name)
{
    struct error cause;
    play_samples(replay, log, 1, first, &cause, name, false);
}

static int read_checkpoint(const struct archive *archive, int64_t day, struct series_table *table,
                           struct error *err)
{
    struct buffer text = {0};
    int result = archive_read(archive, day, ARCHIVE_CHECKPOINT, RECORD_LIMIT, &text, err);
    if (result == 0 && !series_table_load_checkpoint(table, slice_of_buffer(&text))) {
        char *path = archive_path(archive, day, ARCHIVE_CHECKPOINT);
        result = fail(err, "%s: not a whole JSON object of series", path);
        free(path);
    }
    buffer_free(&text);
    return result;
}

/* Another writer leaves no files for a day on which nothing changed. So did anything? */
static void check_skipped_days(struct replay *replay, const struct archive *archive,
                               const struct series_table *checkpoint)
{
    buffer_truncate(&replay->lines, 0);
    series_table_add_changes(&replay->lines, &replay->table, checkpoint);
    if (replay->lines.length == 0)
        return;
    struct error cause;
    char *path = archive_path(archive, replay->day + 1, ARCHIVE_LOG);
    error_set(&cause, "%s is missing, and the next checkpoint shows changes", path);
    free(path);
    suffer(replay, (replay->day + 1) * DAY_S, &cause);
}

/* A catalog_server writes no checkpoint on the day that it is started. Its log of that day creates
 * every series that it changes, which one whose checkpoint was lost does not. */
static bool starts_from_nothing(const struct archive *archive, int64_t day)
{
    struct error ignored;
    int fd = archive_open_file(archive, day, ARCHIVE_CHECKPOINT, &ignored);
    if (fd >= 0)
        close(fd);
    if (fd >= 0 || errno != ENOENT ||
        (fd = archive_open_file(archive, day, ARCHIVE_LOG, &ignored)) < 0)
        return false;
    struct intern_table created = {0};
    struct log_reader log;
    struct sample sample;
    struct record record;
    bool is_whole = true;
    for (log_open(&log, fd); is_whole && log_next(&log, &sample, &ignored) > 0;) {
        is_whole = !sample.committed;
        for (size_t i = 0; is_whole && i < sample.line_count; i++) {
            if (!record_parse(sample.lines[i], &record))
                continue;
            if (record.kind == RECORD_CREATE)
                intern_add_bytes(&created, record.key.bytes, record.key.length);
            is_whole =
                intern_find_bytes(&created, record.key.bytes, record.key.length) != NOT_FOUND;
        }
    }
    is_whole &= created.count > 0;
    log_close(&log);
    intern_free(&created);
    return is_whole;
}

static void play_checkpoint(struct replay *replay, const struct archive *archive, int64_t day)
{
    bool is_first = replay->day == UNKNOWN, follows = !is_first && replay->day == day - 1;
    struct series_table checkpoint = {0};
    struct error cause;
    if (read_checkpoint(archive, day, &checkpoint, &cause) < 0 &&
        !starts_from_nothing(archive, day)) {
        move_to(replay, day * DAY_S);
        if (!follows) /* else the day before has brought us to the same table */
            suffer(replay, day * DAY_S, &cause);
        if (!replay->ended && (day + 1) * DAY_S > replay->span.start)
            warnings_add(replay->damage, "%s", cause.message);
        return;
    }
    if (!is_first && !follows && !replay->committed)
        check_skipped_days(replay, archive, &checkpoint);
    move_to(replay, day * DAY_S);
    if (is_shown(replay))
        restate(replay, &replay->table, &checkpoint);
    series_table_free(&replay->table);
    replay->table = checkpoint;
    set_unknown(replay, replay->silent, false);
}

void replay_day(struct replay *replay, const struct archive *archive, int64_t day)
{
    struct error cause;
    replay->log_length = SIZE_MAX;
    int fd = archive_open_file(archive, day, ARCHIVE_LOG, &cause);
    if (fd < 0) {
        suffer(replay, day * DAY_S, &cause);
        replay->day = day;
        return;
    }
    struct log_reader log;
    struct sample sample;
    log_open(&log, fd);
    int status = log_next(&log, &sample, &cause);

    /* A checkpoint of ours is as old as the sample before it, so it ends no silence. */
    if (status > 0 && sample.committed && !replay->committed && replay->sample_time == UNKNOWN)
        set_unknown(replay, true, replay->damaged);
    wait_until(replay, status > 0 && sample.time / DAY_S == day ? sample.time : day * DAY_S);
    play_checkpoint(replay, archive, day);
    replay->day = day;

    char *path = archive_path(archive, day, ARCHIVE_LOG);
    play_samples(replay, &log, status, &sample, &cause, path, false);
    free(path);
    log_close(&log);
}

bool replay_find(const struct archive *archive, struct log_place place, struct log_reader *log)
{
    struct error ignored; /* a replay of the whole day will tell */
    int fd = archive_open_file(archive, place.day, ARCHIVE_LOG, &ignored);
    if (fd < 0)
        return false;
    log_open(log, fd);
    log_seek(log, place.offset, place.lines_before);
    struct sample sample;
    if (log_next(log, &sample, &ignored) > 0 && sample.committed && sample.time == place.time &&
        sample.length == place.length)
        return true;
    log_close(log);
    return false;
}

void replay_resume(struct replay *replay, const struct archive *archive, struct log_place place,
                   struct log_reader *log)
{
    replay->last = place;
    replay->day = place.day;
    replay->time = replay->sample_time = place.time;
    replay->committed = true;
    replay->log_length = SIZE_MAX;
    if (replay->sink) {
        replay->span.start = place.time;
        begin(replay);
    }
    struct error cause;
    struct sample sample;
    char *path = archive_path(archive, place.day, ARCHIVE_LOG);
    play_samples(replay, log, log_next(log, &sample, &cause), &sample, &cause, path, true);
    free(path);
    log_close(log);
}

bool replay_can_resume(const struct replay *replay)
{
    return replay->committed && !replay->damaged && !replay->silent && !replay->failed &&
           replay->last.day == replay->day && replay->last.time == replay->time;
}

int replay_finish(struct replay *replay)
{
    if (replay->span.end == UNLIMITED)
        replay->span.end = max64(replay->time, replay->span.start) + 1;
    int64_t end = replay->span.end, midnight = (replay->day + 1) * DAY_S;
    wait_until(replay, end);
    /* Another writer logs only changes, so its last values hold to the end of its last file. */
    if (!replay->committed && replay->day != UNKNOWN && midnight < end)
        fall_silent(replay, midnight);

    if (!replay->begun)
        begin(replay);
    if (!replay->failed && replay->time < end - 1)
        check_sink(replay, replay->sink->time(replay->sink, end - 1, replay->err));
    return replay->failed ? -1 : replay->sink->end(replay->sink, replay->err);
}

/* From the day before: only its last sample tells whether the span starts in a gap. A lone
 * checkpoint at the start is a day that is being removed. */
size_t replay_first_day(const struct archive *archive, int64_t start)
{
    const struct archive_day *days = archive->days;
    size_t first = 0;
    for (size_t i = 0; i < archive->day_count; i++)
        if (!days[first].has_log || (days[i].has_log && days[i].day < start / DAY_S))
            first = i;
    return first;
}

int history_select(const struct archive *archive, struct history_span span, struct sink *sink,
                   struct warnings *damage, struct error *err)
{
    struct replay replay;
    replay_init(&replay, span, sink, damage, err);
    size_t count = archive_logged_count(archive);
    for (size_t i = replay_first_day(archive, span.start); i < count && !replay.ended; i++)
        replay_day(&replay, archive, archive->days[i].day);
    int result = replay_finish(&replay);
    replay_free(&replay);
    return result;
}

static int replay_stored(struct log_reader *log, struct sample *first, const char *name,
                         int64_t gap_s, struct sink *sink, struct error *err)
{
    struct warnings damage = {0};
    struct replay replay;
    replay_init(&replay, (struct history_span){first->time, UNLIMITED, gap_s}, sink, &damage, err);
    replay_log(&replay, log, first, name);
    int result = replay_finish(&replay);
    if (result == 0 && damage.count > 0)
        result = fail(err, "%s", damage.messages[0]);
    replay_free(&replay);
    warnings_free(&damage);
    return result;
}

static int pass_on(const struct sample *sample, int64_t *time, const char *name, struct sink *sink,
                   struct error *err)
{
    if (sample->time > *time) {
        *time = sample->time;
        if (sink->time(sink, *time, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < sample->line_count; i++) {
        if (sample->lines[i].length == 0)
            continue;
        struct record record;
        bool valid = record_parse(sample->lines[i], &record);
        if (!valid || *time == UNKNOWN) {
            sample_blame(sample, i, valid ? "no time record comes before this" : "malformed record",
                         err);
            return fail_within(err, "%s", name);
        }
        int result = sink->record(sink, &record, err);
        if (result == SINK_MALFORMED) {
            sample_blame(sample, i, "malformed record", err);
            return fail_within(err, "%s", name);
        }
        if (result < 0)
            return -1;
    }
    return 0;
}

int history_read_stream(struct log_reader *log, const char *name, int64_t gap_s, struct sink *sink,
                        struct error *err)
{
    struct sample sample;
    int status = log_next(log, &sample, err);
    if (status > 0 && sample.committed && sample.time != UNKNOWN)
        return replay_stored(log, &sample, name, gap_s, sink, err);

    for (int64_t time = UNKNOWN; status > 0; status = log_next(log, &sample, err))
        if (pass_on(&sample, &time, name, sink, err) < 0)
            return -1;
    return status < 0 ? fail_within(err, "%s", name) : sink->end(sink, err);
}
