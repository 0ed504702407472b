#include "history/bookmark.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "base/number.h"

#define BOOKMARK_VERSION 2
#define FILE_LIMIT ((size_t)256 << 20)
/* Sums are made anew if the log of one of so many days before the bookmark has changed. */
#define DAYS_WATCHED 36
/* A shorter way is cheaper to read again than to store. */
#define LEAST_MOVE_S 300

/* The sums follow it, and then the table as a checkpoint. */
struct header {
    uint64_t checksum; /* of all that follows */
    uint64_t version, settings, sums_size;
    struct log_place place;
    uint32_t
        log_sizes[DAYS_WATCHED]; /* unpacked, so that gzip changes none; the day before first */
};

static uint64_t checksum_of(const struct buffer *file)
{
    size_t skipped = offsetof(struct header, version);
    return crc32_z(0, (const Bytef *)file->bytes + skipped, file->length - skipped);
}

static uint32_t log_size(const struct archive *archive, int64_t day)
{
    struct error ignored;
    int fd = archive_open_file(archive, day, ARCHIVE_LOG, &ignored);
    if (fd < 0)
        return 0;
    uint32_t size = gzip_unpacked_size(fd);
    close(fd);
    return size;
}

/* Days that `keep` has removed are no change. */
static bool earlier_days_stand(const struct archive *archive, const struct header *header)
{
    for (int64_t i = 0; i < DAYS_WATCHED; i++) {
        int64_t day = header->place.day - 1 - i;
        if (day >= archive->days[0].day && header->log_sizes[i] != log_size(archive, day))
            return false;
    }
    return true;
}

static bool read_header(const struct buffer *file, const struct bookmark *bookmark,
                        struct header *header)
{
    if (file->length < sizeof *header)
        return false;
    memcpy(header, file->bytes, sizeof *header);
    return header->version == BOOKMARK_VERSION && header->settings == bookmark->settings &&
           header->sums_size <= file->length - sizeof *header &&
           (bookmark->sums ? header->sums_size % bookmark->sum_size : header->sums_size) == 0 &&
           header->checksum == checksum_of(file);
}

int64_t bookmark_resume(const struct state_dir *state, const struct bookmark *bookmark,
                        const struct archive *archive, int64_t earliest, struct replay *replay)
{
    struct buffer file = {0};
    struct error ignored;
    struct header header;
    struct log_reader log;
    bool valid = archive->day_count > 0 &&
                 state_read(state, bookmark->file, FILE_LIMIT, &file, &ignored) > 0 &&
                 read_header(&file, bookmark, &header) && header.place.time >= earliest &&
                 header.place.time <= replay->pause_after &&
                 header.place.day == header.place.time / DAY_S &&
                 (!replay->sink || earlier_days_stand(archive, &header)) &&
                 replay_find(archive, header.place, &log);
    size_t start = valid ? sizeof header + header.sums_size : 0;
    if (valid && !series_table_load_checkpoint(
                     &replay->table, (struct slice){file.bytes + start, file.length - start})) {
        log_close(&log);
        valid = false;
    }
    if (valid && header.sums_size > 0) {
        buffer_truncate(bookmark->sums, 0);
        buffer_add(bookmark->sums, file.bytes + sizeof header, header.sums_size);
    }
    buffer_free(&file);
    if (!valid)
        return UNKNOWN;
    replay_resume(replay, archive, header.place, &log);
    return header.place.time;
}

int bookmark_store(const struct state_dir *state, const struct bookmark *bookmark,
                   const struct archive *archive, const struct replay *replay, struct error *err)
{
    struct header header = {.version = BOOKMARK_VERSION,
                            .settings = bookmark->settings,
                            .sums_size = bookmark->sums ? bookmark->sums->length : 0,
                            .place = replay->last};
    struct series_table needed = {0};
    if (replay->sink) {
        series_table_copy_fields(&needed, &replay->table, bookmark->fields);
        for (int64_t i = 0; i < DAYS_WATCHED && i < header.place.day; i++)
            header.log_sizes[i] = log_size(archive, header.place.day - 1 - i);
    }
    struct buffer file = {0};
    buffer_add(&file, &header, sizeof header);
    if (header.sums_size > 0)
        buffer_add(&file, bookmark->sums->bytes, header.sums_size);
    series_table_add_checkpoint(&file, replay->sink ? &needed : &replay->table);
    header.checksum = checksum_of(&file);
    memcpy(file.bytes, &header, sizeof header);

    int result = state_replace(state, bookmark->file, &file, STATE_PUBLIC, err);
    series_table_free(&needed);
    buffer_free(&file);
    return result;
}

struct summing {
    struct state_dir *state;
    struct summed_span *sum;
    struct warnings *warnings;
};

/* False if it runs out of time: the bookmark then lets the next run go on. */
static bool play_days(struct replay *replay, const struct archive *archive, int64_t timeout_s)
{
    int64_t deadline_ms = timeout_s ? monotonic_ms() + timeout_s * 1000 / 2 : INT64_MAX;
    size_t count = archive_logged_count(archive);
    for (size_t i = replay_first_day(archive, replay->span.start); i < count && !replay->ended;
         i++) {
        int64_t day = archive->days[i].day;
        if (day <= replay->day || day > replay->pause_after / DAY_S)
            continue;
        if (replay->begun && ms_until(deadline_ms) == 0)
            return false;
        replay_day(replay, archive, day);
    }
    return true;
}

static void move_bookmark(const struct summing *job, const struct archive *archive,
                          const struct replay *replay)
{
    struct error err;
    if (state_lock(job->state, &err) < 0 ||
        bookmark_store(job->state, &job->sum->bookmark, archive, replay, &err) < 0)
        warnings_add(job->warnings, "%s", err.message);
    state_unlock(job->state);
}

static int add_up(void *context, struct error *err)
{
    const struct summing *job = context;
    struct summed_span *sum = job->sum;
    struct archive archive;
    if (archive_open_in(&archive, job->state, ARCHIVE_READ, err) < 0 && errno != ENOENT)
        return -1;
    sum->first_time = archive.day_count > 0 ? archive.days[0].day * DAY_S : UNLIMITED;

    struct replay replay;
    replay_init(&replay, sum->span, sum->sink, job->warnings, err);
    replay.pause_after = sum->span.end - 1;
    int64_t marked =
        bookmark_resume(job->state, &sum->bookmark, &archive, sum->span.start, &replay);
    bool complete = play_days(&replay, &archive, job->state->timeout_s);
    if (job->state->owned && replay.begun && replay_can_resume(&replay) &&
        (marked == UNKNOWN || replay.time - marked >= LEAST_MOVE_S))
        move_bookmark(job, &archive, &replay);

    replay.ended = replay.failed; /* a pause is no end for the sink */
    int result = replay_finish(&replay);
    if (result == 0 && !complete)
        result = fail(err, "%s takes too long to read at once; glueq snapshot reads on in each run",
                      archive.path);
    replay_free(&replay);
    archive_close(&archive);
    return result;
}

bool history_sum(struct state_dir *state, struct summed_span *sum, struct warnings *warnings)
{
    struct error err;
    if (state_use(state, add_up, &(struct summing){state, sum, warnings}, &err) == 0)
        return true;
    warnings_add(warnings, "%s", err.message);
    return false;
}
