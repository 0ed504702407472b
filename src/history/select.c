#include "history/select.h"

#include "model/value.h"

int history_select(const struct archive *archive, struct history_span span, struct sink *sink,
                   struct warnings *damage, struct error *err)
{
    /* A lone checkpoint at either end is a day that is being made or removed. */
    const struct archive_day *days = archive->days;
    size_t first = 0, count = archive->day_count;
    while (count > 0 && !days[count - 1].has_log)
        count--;
    /* From the day before: only its last sample tells whether the span starts in a gap. */
    for (size_t i = 0; i < count; i++)
        if (!days[first].has_log || (days[i].has_log && days[i].day < span.start / DAY_S))
            first = i;

    struct replay replay;
    replay_init(&replay, span, sink, damage, err);
    for (size_t i = first; i < count && !replay.ended; i++)
        replay_day(&replay, archive, days[i].day);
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
