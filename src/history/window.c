#include "history/window.h"

#include "base/text.h"

/* All but white space, quotes, commas and what starts a comment or an escape. */
#define LIST_PUNCTUATION "!$&()*+-./:;<=>?@[]^_{|}~"

static void count_value(struct window *window)
{
    struct slice value = slice_of_buffer(&window->value);
    if (window->count > 0 && slice_equal(value, slice_of_buffer(&window->last_counted)))
        return;
    buffer_truncate(&window->last_counted, 0);
    buffer_add(&window->last_counted, value.bytes, value.length);
    window->count++;
    if (!window->lists)
        return;
    struct buffer text = {0};
    value_add_text(&text, value);
    if (window->count > 1)
        buffer_add_char(&window->list, ',');
    percent_encode(&window->list, text.length > 0 ? text.bytes : "-", LIST_PUNCTUATION);
    buffer_free(&text);
}

void window_settle(struct window *window, int64_t now)
{
    int64_t held_s = now - window->since;
    window->since = now;
    if (!window->is_known || held_s <= 0)
        return;
    if (window->counts)
        count_value(window);
    if (!window->is_number) {
        window->text_s += held_s;
        return;
    }
    double number = window->number;
    if (window->number_s == 0)
        window->first = window->max = window->min = number;
    window->max = number > window->max ? number : window->max;
    window->min = number < window->min ? number : window->min;
    window->last = number;
    window->area += number * (double)held_s;
    window->number_s += held_s;
}

void window_set(struct window *window, int64_t now, struct slice value)
{
    window_settle(window, now);
    double before = window->number;
    bool was_number = window->is_number;
    window->is_known = value_is_known(value);
    window->is_number = window->is_known && value_number(value, &window->number);
    /* A counter that falls has started again from 0. */
    if (was_number && window->is_number && window->number != before)
        window->growth += window->number > before ? window->number - before : window->number;
    if (window->counts) {
        buffer_truncate(&window->value, 0);
        buffer_add(&window->value, value.bytes, value.length);
    }
}

bool window_result(const struct window *window, enum reduction reduction, double *result)
{
    if (reduction == REDUCE_COUNT || reduction == REDUCE_LIST) {
        *result = (double)window->count;
        return window->count > 0;
    }
    if (window->number_s == 0)
        return false;
    const double results[] = {
        [REDUCE_MAX] = window->max,
        [REDUCE_MIN] = window->min,
        [REDUCE_AVG] = window->area / (double)window->number_s,
        [REDUCE_FIRST] = window->first,
        [REDUCE_LAST] = window->last,
        [REDUCE_INC] = window->growth,
    };
    *result = results[reduction];
    return true;
}

void window_restart(struct window *window)
{
    window->number_s = window->text_s = 0;
    window->area = window->growth = 0;
    window->count = 0;
    buffer_truncate(&window->list, 0);
}

void window_free(struct window *window)
{
    buffer_free(&window->value);
    buffer_free(&window->last_counted);
    buffer_free(&window->list);
}
