#include "report/trend.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "history/bookmark.h"

#define SPAN_S ((int64_t)TREND_WINDOWS * TREND_WINDOW_S)

/* What a bookmark keeps. */
struct sums {
    double area[CATEGORY_COUNT], known_s[CATEGORY_COUNT]; /* of the window that has not ended */
    float means[CATEGORY_COUNT][TREND_WINDOWS];           /* a ring; see slot_of() */
};

struct trend_sink {
    struct sink sink;
    struct buffer sums;            /* one struct sums */
    int64_t time;                  /* UNKNOWN before the first */
    double values[CATEGORY_COUNT]; /* NAN while unknown */
    struct members members;
};

static size_t slot_of(int64_t time)
{
    return (size_t)(time / TREND_WINDOW_S % TREND_WINDOWS);
}

static int on_time(struct sink *sink, int64_t time, struct error *err)
{
    (void)err;
    struct trend_sink *to = (struct trend_sink *)sink;
    struct sums *sums = (struct sums *)to->sums.bytes;
    while (to->time != UNKNOWN && to->time < time) {
        int64_t window_end = to->time - to->time % TREND_WINDOW_S + TREND_WINDOW_S;
        int64_t until = min64(time, window_end);
        for (enum category i = 0; i < CATEGORY_COUNT; i++) {
            if (!isnan(to->values[i])) {
                sums->area[i] += to->values[i] * (double)(until - to->time);
                sums->known_s[i] += (double)(until - to->time);
            }
            if (until == window_end) {
                sums->means[i][slot_of(to->time)] =
                    sums->known_s[i] > 0 ? (float)(sums->area[i] / sums->known_s[i]) : NAN;
                sums->area[i] = sums->known_s[i] = 0;
            }
        }
        to->time = until;
    }
    to->time = time;
    return 0;
}

static void forget_values(struct trend_sink *to)
{
    for (enum category i = 0; i < CATEGORY_COUNT; i++)
        to->values[i] = NAN;
}

static int on_record(struct sink *sink, const struct record *record, struct error *err)
{
    (void)err;
    struct trend_sink *to = (struct trend_sink *)sink;
    if (!slice_equal(record->key, slice_of(HISTORY_CLUSTER_KEY)))
        return 0;
    if (record->kind == RECORD_CREATE || record->kind == RECORD_DELETE)
        forget_values(to);
    if (!record_members(record, &to->members))
        return SINK_MALFORMED;
    for (size_t m = 0; m < to->members.count; m++) {
        const struct member *member = &to->members.items[m];
        for (enum category i = 0; i < CATEGORY_COUNT; i++)
            if (slice_equal(member->name, slice_of(figure_table[categories[i].figure].name)) &&
                !value_number(member->value, &to->values[i]))
                to->values[i] = NAN;
    }
    return 0;
}

/* The last time of a stream is the last second that it covers. */
static int on_end(struct sink *sink, struct error *err)
{
    return on_time(sink, ((struct trend_sink *)sink)->time + 1, err);
}

static uint64_t hash_settings(int64_t gap_s)
{
    struct buffer facts = {0};
    buffer_add(&facts, &gap_s, sizeof gap_s);
    for (enum category i = 0; i < CATEGORY_COUNT; i++)
        buffer_add_text(&facts, figure_table[categories[i].figure].name);
    uint64_t hash = hash_bytes(facts.bytes, facts.length);
    buffer_free(&facts);
    return hash;
}

struct trend *trend_read(struct state_dir *state, int64_t now, int64_t gap_s,
                         struct warnings *warnings)
{
    struct trend *trend = xcalloc(1, sizeof *trend);
    trend->end = now - now % TREND_WINDOW_S;
    struct trend_sink *sink = xcalloc(1, sizeof *sink);
    sink->sink = (struct sink){on_time, on_record, on_end};
    sink->time = UNKNOWN;
    forget_values(sink);
    struct sums *empty = xcalloc(1, sizeof *empty);
    for (enum category i = 0; i < CATEGORY_COUNT; i++)
        for (size_t slot = 0; slot < TREND_WINDOWS; slot++)
            empty->means[i][slot] = NAN;
    buffer_add(&sink->sums, empty, sizeof *empty);
    free(empty);
    struct summed_span sum = {
        .span = {max64(trend->end - SPAN_S, 0), trend->end, gap_s},
        .sink = &sink->sink,
        .bookmark = {"report.cache", hash_settings(gap_s), sizeof(struct sums), &sink->sums, NULL},
    };
    bool is_read = trend->end > 0 && history_sum(state, &sum, warnings);

    const struct sums *sums = (const struct sums *)sink->sums.bytes;
    for (size_t window = 0; window < TREND_WINDOWS; window++) {
        int64_t start = trend->end - SPAN_S + (int64_t)window * TREND_WINDOW_S;
        for (enum category i = 0; i < CATEGORY_COUNT; i++)
            trend->values[i][window] =
                is_read && start >= sum.first_time ? sums->means[i][slot_of(start)] : NAN;
    }
    members_free(&sink->members);
    buffer_free(&sink->sums);
    free(sink);
    return trend;
}
