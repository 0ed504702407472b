#include "report/trend.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/number.h"
#include "history/archive.h"
#include "history/averages.h"
#include "history/record.h"
#include "history/series_table.h"

#define CACHE_NAME "report.cache"
#define CACHE_VERSION 1
#define SPAN_S ((int64_t)TREND_WINDOWS * TREND_WINDOW_S)

/* A struct trend follows it in the file. */
struct cache_header {
    uint64_t version, fingerprint, checksum;
};

static int64_t last_day_of(const struct trend *trend)
{
    return (trend->end - 1) / DAY_S;
}

/* Adds what shows a change to a day's log. The last day's may grow. */
static void describe_day(struct buffer *out, const struct archive *archive, int64_t day,
                         bool is_last)
{
    struct error ignored; /* reading the history will tell */
    struct stat status;
    int fd = archive_open_file(archive, day, ARCHIVE_LOG, &ignored);
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0)
        buffer_printf(out, " %" PRId64 ":%ju:%jd:%jd", day, (uintmax_t)status.st_ino,
                      is_last ? 0 : (intmax_t)status.st_size,
                      is_last ? 0 : (intmax_t)status.st_mtime);
    close(fd);
}

/* Of all that the windows before the last day depend on. 0 if there is no history to read. */
static uint64_t fingerprint_of(const struct state_dir *state, int64_t last_day, int64_t gap_s)
{
    struct archive archive;
    struct error ignored;
    if (archive_open(&archive, state->fd, HISTORY_DIRECTORY, "", ARCHIVE_READ, &ignored) < 0)
        return 0;
    struct buffer facts = {0};
    buffer_printf(&facts, "%" PRId64 " %" PRId64, last_day, gap_s);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        buffer_add_text(&facts, figure_table[categories[category].figure].name);
    for (size_t i = 0; i < archive.day_count; i++) {
        int64_t day = archive.days[i].day;
        if (day <= last_day && day >= last_day - SPAN_S / DAY_S - 1)
            describe_day(&facts, &archive, day, day == last_day);
    }
    uint64_t fingerprint = hash_bytes(facts.bytes, facts.length);
    buffer_free(&facts);
    archive_close(&archive);
    return fingerprint;
}

static struct cache_header header_for(const void *trend, uint64_t fingerprint)
{
    return (struct cache_header){CACHE_VERSION, fingerprint,
                                 hash_bytes(trend, sizeof(struct trend))};
}

/* A cache that is of no use, for whatever reason, is passed over in silence. */
static bool load(const struct state_dir *state, uint64_t fingerprint, struct trend *trend)
{
    struct cache_header header;
    struct buffer file = {0};
    struct error ignored;
    size_t size = sizeof header + sizeof *trend;
    bool valid = state_read(state, CACHE_NAME, size, &file, &ignored) > 0 && file.length == size;
    if (valid) {
        header = header_for(file.bytes + sizeof header, fingerprint);
        valid = memcmp(&header, file.bytes, sizeof header) == 0;
    }
    if (valid)
        memcpy(trend, file.bytes + sizeof header, sizeof *trend);
    buffer_free(&file);
    return valid;
}

static void store(struct state_dir *state, uint64_t fingerprint, const struct trend *trend,
                  struct warnings *warnings)
{
    struct cache_header header = header_for(trend, fingerprint);
    struct buffer file = {0};
    struct error err;
    buffer_add(&file, &header, sizeof header);
    buffer_add(&file, trend, sizeof *trend);
    int result = state_lock(state, &err);
    if (result == 0) {
        result = state_replace(state, CACHE_NAME, &file, STATE_PUBLIC, &err);
        state_unlock(state);
    }
    if (result < 0)
        warnings_add(warnings, "%s", err.message);
    buffer_free(&file);
}

/* Fills the windows from `start` on. */
static int read_history(const struct state_dir *state, int64_t start, int64_t gap_s,
                        struct trend *trend, struct warnings *warnings, struct error *err)
{
    const char *fields[CATEGORY_COUNT];
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        fields[category] = figure_table[categories[category].figure].name;
    struct averages_query query = {HISTORY_CLUSTER_KEY, fields,         CATEGORY_COUNT, start,
                                   trend->end,          TREND_WINDOW_S, gap_s};
    struct averages averages;
    int result = history_averages(state, &query, &averages, warnings, err);
    size_t count = averages.window_count;
    for (enum category category = 0; result == 0 && category < CATEGORY_COUNT; category++)
        for (size_t i = 0; i < count; i++)
            trend->values[category][TREND_WINDOWS - count + i] =
                (float)averages.values[category * count + i];
    free(averages.values);
    return result;
}

/* Keeps the windows that are still in the span, and leaves the new ones unknown. */
static void move_end(struct trend *trend, int64_t end, size_t kept)
{
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        for (size_t i = 0; i < TREND_WINDOWS; i++)
            trend->values[category][i] =
                i < kept ? trend->values[category][i + TREND_WINDOWS - kept] : NAN;
    trend->end = end;
}

struct trend *trend_read(struct state_dir *state, int64_t now, int64_t gap_s,
                         struct warnings *warnings)
{
    struct trend *trend = xcalloc(1, sizeof *trend);
    int64_t end = trend->end = now - now % TREND_WINDOW_S, last_day = last_day_of(trend);
    uint64_t fingerprint = fingerprint_of(state, last_day, gap_s);
    bool cached = load(state, fingerprint, trend) && last_day_of(trend) == last_day &&
                  trend->end > 0 && trend->end <= end;
    if (cached && trend->end == end)
        return trend;

    move_end(trend, end, cached ? TREND_WINDOWS - (size_t)(end - trend->end) / TREND_WINDOW_S : 0);
    /* A day's log is read from its start in any case, and a silence may have become a gap. */
    int64_t start = cached ? last_day * DAY_S : max64(end - SPAN_S, 0);
    struct error err;
    if (read_history(state, start, gap_s, trend, warnings, &err) < 0)
        warnings_add(warnings, "%s", err.message);
    else if (state->owned && fingerprint)
        store(state, fingerprint, trend, warnings);
    return trend;
}
