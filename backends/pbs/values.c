#include "backends/pbs/values.h"

#include <stdio.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "model/cluster.h"
#include "model/tasks.h"

#define WORD_BYTES 8

bool pbs_parse_boolean(const char *text, bool *value)
{
    *value = strcasecmp(text, "True") == 0;
    return *value || strcasecmp(text, "False") == 0;
}

bool pbs_parse_megabytes(const char *text, int64_t *megabytes)
{
    char size[32];
    size_t length = strlen(text);
    if (length == 0 || length >= sizeof size)
        return false;
    bool in_words = text[length - 1] == 'w' || text[length - 1] == 'W';
    snprintf(size, sizeof size, "%.*s", (int)(length - in_words), text);
    int64_t units;
    if (!parse_size(size, &units))
        return false;
    *megabytes = units / ((1 << 20) / (in_words ? WORD_BYTES : 1));
    return true;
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
static int64_t add_chunk(int64_t sum, char *chunk, const char *key)
{
    int64_t count = 1;
    int64_t each = 1;
    int64_t number;
    bool is_first = true;
    for (char *word; (word = text_next_word(&chunk, ":")); is_first = false) {
        if (is_first && parse_count(word, INT64_MAX, &number))
            count = number;
        else if (text_starts_with(word, key) && parse_count(word + strlen(key), INT64_MAX, &number))
            each = number;
    }
    return add_cores(sum, count, each);
}

int64_t pbs_count_node_request(char *text)
{
    int64_t cores = 0;
    text[strcspn(text, "#")] = '\0'; /* properties of all the nodes */
    for (char *chunk; (chunk = text_next_word(&text, "+"));)
        cores = add_chunk(cores, chunk, "ppn=");
    return cores;
}

int64_t pbs_count_task_request(char *text)
{
    static const char start[] = "tasks=";
    int64_t cores = 0;
    for (char *word; (word = text_next_word(&text, " "));)
        if (text_starts_with(word, start))
            cores = add_chunk(cores, word + strlen(start), "lprocs=");
    return cores;
}
