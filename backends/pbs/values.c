#include "backends/pbs/values.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "backends/common/dates.h"
#include "base/number.h"
#include "base/text.h"
#include "model/cluster.h"
#include "model/tasks.h"

#define WORD_BYTES 8

void pbs_add_setting(struct buffer *settings, const char *name, const char *value)
{
    if (!*name)
        return;
    buffer_add(settings, name, strlen(name) + 1);
    buffer_add(settings, value, strlen(value) + 1);
}

bool pbs_next_setting(struct pbs_setting *at, const char *prefix)
{
    while (*at->rest) {
        const char *name = at->rest;
        at->value = strchr(name, '\0') + 1;
        at->rest = strchr(at->value, '\0') + 1;
        if (text_starts_with(name, prefix)) {
            at->name = name + strlen(prefix);
            return true;
        }
    }
    return false;
}

const char *pbs_find(const char *settings, const char *prefix, const char *name)
{
    for (struct pbs_setting at = {.rest = settings}; pbs_next_setting(&at, prefix);)
        if (text_equal(at.name, name))
            return at.value;
    return NULL;
}

bool pbs_is_true(const char *text)
{
    return text && strcasecmp(text, "True") == 0;
}

bool pbs_is_false(const char *text)
{
    return text && strcasecmp(text, "False") == 0;
}

bool pbs_is_size(const char *text)
{
    return *text && strchr("bBwW", text[strlen(text) - 1]);
}

bool pbs_parse_amount(const char *text, double *amount)
{
    int64_t units;
    if (!text || (pbs_is_size(text) && strlen(text) >= 32))
        return false;
    if (pbs_is_size(text)) {
        char size[32];
        bool in_words = strchr("wW", text[strlen(text) - 1]);
        snprintf(size, sizeof size, "%.*s", (int)(strlen(text) - in_words), text);
        if (!parse_size(size, &units))
            return false;
        *amount = (double)units * (in_words ? WORD_BYTES : 1) / (1 << 20);
    } else if (parse_clock_duration(text, &units)) {
        *amount = (double)units;
    } else {
        return parse_real(text, amount);
    }
    return true;
}

int64_t pbs_whole(double amount)
{
    return (int64_t)fmin(fmax(amount, 0), (double)AMOUNT_LIMIT);
}

int64_t pbs_amount_asked(const char *text)
{
    double amount;
    return pbs_parse_amount(text, &amount) ? pbs_whole(ceil(amount)) : UNKNOWN;
}

int64_t pbs_time(const char *text, const struct runner *runner)
{
    int64_t time;
    struct tm date;
    if (text && parse_count(text, TIME_LIMIT, &time))
        return time;
    if (text && scan_date(&text, &date) && date.tm_year != DATE_NO_YEAR)
        return max64(runner_epoch(runner, date), UNKNOWN);
    return UNKNOWN;
}

int64_t pbs_labelled_count(const char *counts, const char *label)
{
    const char *cursor = counts ? strstr(counts, label) : NULL;
    int64_t count;
    if (!cursor)
        return 0;
    cursor += strlen(label);
    return scan_count(&cursor, &count) ? min64(count, TASKS_LIMIT) : 0;
}

bool pbs_list_has(const char *list, const char *item)
{
    for (;;) {
        const char *wanted = item;
        while (*wanted && *list == *wanted) {
            list++;
            wanted++;
        }
        if (!*wanted && (!*list || *list == ','))
            return true;
        list = strchr(list, ',');
        if (!list)
            return false;
        list++;
    }
}

static int64_t add_cores(int64_t sum, int64_t count, int64_t each)
{
    return min64(sum + min64(count, CORES_LIMIT) * min64(each, CORES_LIMIT), CORES_LIMIT);
}

static bool add_slots(const char *list, int64_t *slots)
{
    uint32_t count;
    if (!count_indices(list, -1, &count))
        return false;
    *slots = add_cores(*slots, count, 1);
    return true;
}

bool pbs_count_exec_host(char *text, int64_t *slots)
{
    *slots = 0;
    for (char *host; (host = text_next_word(&text, "+"));) {
        const char *slash = strchr(host, '/');
        if (!add_slots(slash ? slash + 1 : "0", slots))
            return false;
    }
    return true;
}

bool pbs_count_node_jobs(char *text, int64_t *slots)
{
    *slots = 0;
    for (char *range; (range = text_next_word(&text, ", "));) {
        range[strcspn(range, "/")] = '\0';
        if (!add_slots(range, slots))
            return false;
    }
    return true;
}

/* Of COUNT:WORD:WORD..., where one word may be `key` with the cores of each. */
static void add_chunk(struct pbs_chunks *sum, char *chunk, const char *key)
{
    int64_t count = 1, cores = 1, gpus = 0, number;
    bool is_first = true;
    for (char *word; (word = text_next_word(&chunk, ":")); is_first = false) {
        const char *equals = strchr(word, '=');
        if (!parse_count(equals ? equals + 1 : word, INT64_MAX, &number))
            continue;
        if (is_first && !equals)
            count = number;
        else if (text_starts_with(word, key))
            cores = number;
        else if (text_starts_with(word, "gpus="))
            gpus = number;
    }
    sum->uneven |= sum->count > 0;
    sum->count = add_cores(sum->count, count, 1);
    sum->cores = add_cores(sum->cores, count, cores);
    sum->gpus = add_cores(sum->gpus, count, gpus);
}

struct pbs_chunks pbs_count_node_request(const char *text)
{
    struct pbs_chunks sum = {0};
    char *copy = xstrndup(text, strcspn(text, "#")), *cursor = copy; /* then properties of all */
    for (char *chunk; (chunk = text_next_word(&cursor, "+"));)
        add_chunk(&sum, chunk, "ppn=");
    free(copy);
    return sum;
}

struct pbs_chunks pbs_count_task_request(const char *text)
{
    static const char start[] = "tasks=";
    struct pbs_chunks sum = {0};
    char *copy = xstrdup(text), *cursor = copy;
    for (char *word; (word = text_next_word(&cursor, " "));)
        if (text_starts_with(word, start))
            add_chunk(&sum, word + strlen(start), "lprocs=");
    free(copy);
    return sum;
}
