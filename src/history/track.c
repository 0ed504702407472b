#include "history/track.h"

#include "base/text.h"

/* All but white space, quotes, commas and what starts a comment or an escape. */
#define LIST_PUNCTUATION "!$&()*+-./:;<=>?@[]^_{|}~"

static void count_value(struct track *track)
{
    struct slice value = slice_of_buffer(&track->value);
    if (track->count > 0 && slice_equal(value, slice_of_buffer(&track->last_counted)))
        return;
    buffer_truncate(&track->last_counted, 0);
    buffer_add(&track->last_counted, value.bytes, value.length);
    track->count++;
    if (!track->lists)
        return;
    struct buffer text = {0};
    value_add_text(&text, value);
    if (track->count > 1)
        buffer_add_char(&track->list, ',');
    percent_encode(&track->list, text.length > 0 ? text.bytes : "-", LIST_PUNCTUATION);
    buffer_free(&text);
}

void track_settle(struct track *track, int64_t now)
{
    int64_t held_s = now - track->since;
    track->since = now;
    if (!track->is_known || held_s <= 0)
        return;
    if (track->counts)
        count_value(track);
    if (!track->is_number) {
        track->text_s += held_s;
        return;
    }
    double number = track->number;
    if (track->number_s == 0)
        track->first = track->max = track->min = number;
    track->max = number > track->max ? number : track->max;
    track->min = number < track->min ? number : track->min;
    track->last = number;
    track->area += number * (double)held_s;
    track->number_s += held_s;
}

void track_set(struct track *track, int64_t now, struct slice value)
{
    track_settle(track, now);
    double before = track->number;
    bool was_number = track->is_number;
    track->is_known = value_is_known(value);
    track->is_number = track->is_known && value_number(value, &track->number);
    /* A counter that falls has started again from 0. */
    if (was_number && track->is_number && track->number != before)
        track->growth += track->number > before ? track->number - before : track->number;
    if (track->counts) {
        buffer_truncate(&track->value, 0);
        buffer_add(&track->value, value.bytes, value.length);
    }
}

bool track_result(const struct track *track, enum reduction reduction, double *result)
{
    if (reduction == REDUCE_COUNT || reduction == REDUCE_LIST) {
        *result = (double)track->count;
        return track->count > 0;
    }
    if (track->number_s == 0)
        return false;
    const double results[] = {
        [REDUCE_MAX] = track->max,
        [REDUCE_MIN] = track->min,
        [REDUCE_AVG] = track->area / (double)track->number_s,
        [REDUCE_FIRST] = track->first,
        [REDUCE_LAST] = track->last,
        [REDUCE_INC] = track->growth,
    };
    *result = results[reduction];
    return true;
}

void track_start_window(struct track *track)
{
    track->number_s = track->text_s = 0;
    track->area = track->growth = 0;
    track->count = 0;
    buffer_truncate(&track->list, 0);
}

void track_free(struct track *track)
{
    buffer_free(&track->value);
    buffer_free(&track->last_counted);
    buffer_free(&track->list);
}
