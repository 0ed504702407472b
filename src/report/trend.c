#include "report/trend.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "history/bookmark.h"
#include "report/categories.h"

#define MONTH_S (30 * DAY_S)
#define SPACINGS 9       /* the latest of them give the usual interval */
#define SPACINGS_LEAST 3 /* to call a silence a gap */
#define LATENESS_S 90    /* of a run that is slow, but not missed */

const struct trend_span trend_spans[] = {
    {"day", "Day", 10 * MINUTE_S, 144},
    {"week", "Week", HOUR_S, 168},
    {"month", "Month", 6 * HOUR_S, 120},
};

const enum figure trend_queue_figures[] = {
    FIGURE_RUNNING_CORES,           FIGURE_TOTAL_CPUS,  FIGURE_RUNNING_JOBS, FIGURE_WAITING_JOBS,
    FIGURE_ESTIMATED_RESPONSE_TIME, FIGURE_RECENT_WAIT, FIGURE_RUNNING_GPUS,
};

/* One figure of one series. It is brought up to date only when it changes or is read. */
struct track {
    uint64_t id; /* see id_of() */
    int64_t since;
    double value; /* from then on; NAN while unknown */
    struct ring {
        double area, known_s;           /* of the open window, up to `since` */
        float means[TREND_WINDOWS_MAX]; /* of those that have ended; see slot_of() */
    } rings[TREND_SPAN_COUNT];
};

/* What a bookmark keeps. */
struct sums {
    int64_t spacings_s[SPACINGS]; /* between samples, the latest first; 0 for none */
    struct track missing; /* 1 while runs fail or are missed, else 0. NAN before the first */
    struct track tracks[];
};

struct trend {
    struct sink sink;
    int64_t time; /* the sink's; UNKNOWN before the first */
    int64_t now, first_time;
    struct buffer sums;      /* one struct sums */
    struct intern_table ids; /* numbers its tracks */
    struct kept_figures {
        enum figure figures[CATEGORY_COUNT];
        struct slice names[CATEGORY_COUNT];
        size_t count;
    } of_cluster, of_queue;
    struct members members;
};

static struct sums *sums_of(const struct trend *trend)
{
    return (struct sums *)trend->sums.bytes;
}

static size_t slot_of(const struct trend_span *span, int64_t time)
{
    return (size_t)(time / span->window_s) % span->window_count;
}

static float open_mean(const struct ring *ring)
{
    return ring->known_s > 0 ? (float)(ring->area / ring->known_s) : NAN;
}

static void track_set(struct track *track, int64_t time, double value)
{
    for (size_t i = 0; i < TREND_SPAN_COUNT; i++) {
        const struct trend_span *span = &trend_spans[i];
        struct ring *ring = &track->rings[i];
        /* The slots of older windows would be written over. */
        int64_t oldest = time - span->window_s * (int64_t)(span->window_count + 2);
        for (int64_t from = max64(track->since, max64(oldest, 0)), until; from < time;
             from = until) {
            int64_t window_end = from - from % span->window_s + span->window_s;
            until = min64(time, window_end);
            if (!isnan(track->value)) {
                ring->area += track->value * (double)(until - from);
                ring->known_s += (double)(until - from);
            }
            if (until == window_end) {
                ring->means[slot_of(span, from)] = open_mean(ring);
                ring->area = ring->known_s = 0;
            }
        }
    }
    track->since = max64(track->since, time);
    track->value = value;
}

static struct track empty_track(uint64_t id, int64_t since)
{
    struct track track = {.id = id, .since = since, .value = NAN};
    for (size_t i = 0; i < TREND_SPAN_COUNT; i++)
        for (size_t slot = 0; slot < TREND_WINDOWS_MAX; slot++)
            track.rings[i].means[slot] = NAN;
    return track;
}

static void empty_sums(struct trend *trend)
{
    buffer_truncate(&trend->sums, 0);
    buffer_add(&trend->sums, &(struct sums){.missing = empty_track(0, 0)}, sizeof(struct sums));
}

static uint64_t id_of(struct slice key, enum figure figure)
{
    return hash_bytes(key.bytes, key.length) + figure;
}

/* NULL if the figure has had no value. */
static struct track *find_track(const struct trend *trend, uint64_t id)
{
    uint32_t number = intern_find_bytes(&trend->ids, &id, sizeof id);
    return number == NOT_FOUND ? NULL : &sums_of(trend)->tracks[number];
}

static void set_figure(struct trend *trend, uint64_t id, double value)
{
    struct track *track = find_track(trend, id);
    if (track) {
        track_set(track, trend->time, value);
    } else if (!isnan(value)) {
        struct track first = empty_track(id, trend->time);
        first.value = value;
        intern_add_bytes(&trend->ids, &id, sizeof id);
        buffer_add(&trend->sums, &first, sizeof first);
    }
}

/* Numbers the tracks of a bookmark, and forgets those of queues that are long gone. Each day's
 * checkpoint brings the others up to date. */
static void take_stored_tracks(struct trend *trend)
{
    if (trend->sums.length < sizeof(struct sums))
        empty_sums(trend);
    struct track *tracks = sums_of(trend)->tracks;
    size_t count = (trend->sums.length - sizeof(struct sums)) / sizeof *tracks;
    for (size_t i = 0; i < count; i++) {
        if (isnan(tracks[i].value) && tracks[i].since < trend->now - MONTH_S)
            continue;
        uint32_t number = intern_add_bytes(&trend->ids, &tracks[i].id, sizeof tracks[i].id);
        if (number != i)
            tracks[number] = tracks[i];
    }
    buffer_truncate(&trend->sums, sizeof(struct sums) + trend->ids.count * sizeof *tracks);
}

static int longest_first(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a < b) - (a > b);
}

/* The median in whole minutes, so that neither a missed run nor one by hand changes it. */
int64_t trend_interval_s(const struct trend *trend)
{
    int64_t sorted[SPACINGS];
    memcpy(sorted, sums_of(trend)->spacings_s, sizeof sorted);
    qsort(sorted, SPACINGS, sizeof *sorted, longest_first);
    size_t count = 0;
    while (count < SPACINGS && sorted[count] > 0)
        count++;
    if (count == 0)
        return UNKNOWN;
    int64_t minutes = (min64(sorted[(count - 1) / 2], MONTH_S) + MINUTE_S / 2) / MINUTE_S;
    return max64(minutes, 1) * MINUTE_S;
}

int64_t trend_missed_after_s(int64_t interval_s)
{
    return interval_s + max64(interval_s / 2, LATENESS_S);
}

/* The history holds figures over a silence shorter than its `gap`, but the reader should see it. */
static void note_spacing(struct trend *trend, int64_t time)
{
    struct sums *sums = sums_of(trend);
    int64_t spacing_s = time - trend->time, interval_s = trend_interval_s(trend);
    if (sums->spacings_s[SPACINGS_LEAST - 1] > 0 && spacing_s > trend_missed_after_s(interval_s)) {
        double before = sums->missing.value;
        track_set(&sums->missing, trend->time + interval_s, 1);
        track_set(&sums->missing, time, before);
    }
    memmove(sums->spacings_s + 1, sums->spacings_s, (SPACINGS - 1) * sizeof *sums->spacings_s);
    sums->spacings_s[0] = spacing_s;
}

static int on_time(struct sink *sink, int64_t time, struct error *err)
{
    (void)err;
    struct trend *trend = (struct trend *)sink;
    /* A step of one second is no run: it is where a longer silence begins. */
    if (trend->time == UNKNOWN)
        take_stored_tracks(trend);
    else if (time - trend->time > 1 && !isnan(sums_of(trend)->missing.value))
        note_spacing(trend, time);
    trend->time = time;
    return 0;
}

static int on_record(struct sink *sink, const struct record *record, struct error *err)
{
    (void)err;
    static const char queue_prefix[] = "queue:";
    struct trend *trend = (struct trend *)sink;
    struct slice key = record->key, prefix = slice_of(queue_prefix);
    bool is_cluster = slice_equal(key, slice_of(HISTORY_CLUSTER_KEY));
    if (!is_cluster &&
        (key.length < prefix.length || memcmp(key.bytes, prefix.bytes, prefix.length) != 0))
        return 0;
    const struct kept_figures *kept = is_cluster ? &trend->of_cluster : &trend->of_queue;
    if (record->kind == RECORD_CREATE || record->kind == RECORD_DELETE) {
        for (size_t i = 0; i < kept->count; i++)
            set_figure(trend, id_of(key, kept->figures[i]), NAN);
        if (is_cluster)
            track_set(&sums_of(trend)->missing, trend->time, record->kind == RECORD_DELETE);
    }
    if (!record_members(record, &trend->members))
        return SINK_MALFORMED;
    for (size_t m = 0; m < trend->members.count; m++) {
        const struct member *member = &trend->members.items[m];
        double value;
        for (size_t i = 0; i < kept->count; i++)
            if (slice_equal(member->name, kept->names[i]))
                set_figure(trend, id_of(key, kept->figures[i]),
                           value_number(member->value, &value) ? value : NAN);
    }
    return 0;
}

/* The last time of a stream is the last second that it covers. */
static int on_end(struct sink *sink, struct error *err)
{
    (void)err;
    struct trend *trend = (struct trend *)sink;
    struct sums *sums = sums_of(trend);
    for (size_t i = 0; i <= trend->ids.count; i++) {
        struct track *track = i < trend->ids.count ? &sums->tracks[i] : &sums->missing;
        track_set(track, trend->time + 1, NAN);
        track_set(track, trend->now, NAN);
    }
    return 0;
}

static void keep_figure(struct kept_figures *kept, enum figure figure, struct buffer *settings)
{
    kept->figures[kept->count] = figure;
    kept->names[kept->count++] = slice_of(figure_table[figure].name);
    buffer_printf(settings, "%s=%u ", figure_table[figure].name, (unsigned)figure);
}

struct trend *trend_read(struct state_dir *state, int64_t now, int64_t gap_s,
                         struct warnings *warnings)
{
    struct trend *trend = xcalloc(1, sizeof *trend);
    *trend = (struct trend){.sink = {on_time, on_record, on_end}, .time = UNKNOWN, .now = now};
    empty_sums(trend);

    struct buffer settings = {0};
    const char *fields[TREND_QUEUE_FIGURE_COUNT + 1] = {0};
    for (enum category i = 0; i < CATEGORY_COUNT; i++)
        keep_figure(&trend->of_cluster, categories[i].figure, &settings);
    for (size_t i = 0; i < TREND_QUEUE_FIGURE_COUNT; i++) {
        keep_figure(&trend->of_queue, trend_queue_figures[i], &settings);
        fields[i] = figure_table[trend_queue_figures[i]].name;
    }
    const int64_t sizes[] = {gap_s, sizeof(struct sums)};
    buffer_add(&settings, sizes, sizeof sizes);
    struct summed_span sum = {
        .span = {max64(now - MONTH_S, 0), now, gap_s},
        .sink = &trend->sink,
        .bookmark = {"report.cache", hash_bytes(settings.bytes, settings.length), 1, &trend->sums,
                     fields},
    };
    buffer_free(&settings);
    if (now > 0 && history_sum(state, &sum, warnings)) {
        trend->first_time = sum.first_time;
    } else {
        trend->first_time = UNLIMITED;
        empty_sums(trend);
        intern_free(&trend->ids);
        trend->ids = (struct intern_table){0};
    }
    return trend;
}

void trend_free(struct trend *trend)
{
    if (!trend)
        return;
    members_free(&trend->members);
    intern_free(&trend->ids);
    buffer_free(&trend->sums);
    free(trend);
}

int64_t trend_start(const struct trend *trend, size_t span)
{
    int64_t window_s = trend_spans[span].window_s;
    return (divide_up(trend->now, window_s) - (int64_t)trend_spans[span].window_count) * window_s;
}

static bool read_track(const struct trend *trend, const struct track *track, size_t index,
                       double *means)
{
    const struct trend_span *span = &trend_spans[index];
    int64_t start = trend_start(trend, index);
    bool any = false;
    for (size_t i = 0; i < span->window_count; i++, start += span->window_s) {
        if (!track || start < trend->first_time)
            means[i] = NAN;
        else if (start + span->window_s > trend->now)
            means[i] = open_mean(&track->rings[index]);
        else
            means[i] = track->rings[index].means[slot_of(span, start)];
        any |= !isnan(means[i]);
    }
    return any;
}

bool trend_means(const struct trend *trend, const char *queue, enum figure figure, size_t span,
                 double *means)
{
    char *key = queue ? history_key(queue, NULL) : NULL;
    uint64_t id = id_of(slice_of(key ? key : HISTORY_CLUSTER_KEY), figure);
    free(key);
    return read_track(trend, find_track(trend, id), span, means);
}

void trend_missing(const struct trend *trend, size_t span, double *missing_s)
{
    read_track(trend, &sums_of(trend)->missing, span, missing_s);
    int64_t start = trend_start(trend, span), window_s = trend_spans[span].window_s;
    for (size_t i = 0; i < trend_spans[span].window_count; i++, start += window_s)
        missing_s[i] = round(missing_s[i] * (double)min64(window_s, trend->now - start));
}
