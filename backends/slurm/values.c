#include "backends/slurm/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"

int slurm_split(char *line, char **fields, size_t count, struct error *err)
{
    size_t found = text_split(line, '|', fields, count);
    if (found == count)
        return 0;
    for (size_t i = 1; i < found; i++)
        fields[i][-1] = '|';
    return fail(err, "expected %zu fields between '|', found '%.120s'", count, line);
}

/* Most words are of no key, and this tells nearly all of those at once. */
static uint64_t mark_of(const char *key, size_t length)
{
    return UINT64_C(1) << ((unsigned char)*key + 7 * length) % 64;
}

char *slurm_pick(char *line, const char *const *keys, size_t count, char **values)
{
    char *end = line + strlen(line);
    uint64_t marks = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = end;
        marks |= mark_of(keys[i], strlen(keys[i]));
    }
    for (char *next; *line; line = next) {
        if (text_starts_with(line, "Reason=") || text_starts_with(line, "Comment=") ||
            text_starts_with(line, "Extra="))
            break;
        char *blank = strchrnul(line, ' '), *equals = memchr(line, '=', (size_t)(blank - line));
        next = blank + (*blank == ' ');
        *blank = '\0';
        if (!equals || !(marks & mark_of(line, (size_t)(equals - line))))
            continue;
        *equals = '\0';
        for (size_t i = 0; i < count; i++)
            if (values[i] == end && text_equal(line, keys[i]))
                values[i] = equals + 1;
    }
    return line;
}

bool slurm_is_none(const char *text)
{
    return !*text || text_equal(text, "(null)") || text_equal(text, "N/A") ||
           text_equal(text, "NONE");
}

bool slurm_lists(const char *list, const char *word)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(word) && strncasecmp(list, word, length) == 0)
            return true;
    }
    return false;
}

int64_t slurm_amount(const char *text, int64_t otherwise)
{
    static const char units[] = "KMGTP";
    const char *end = text;
    int64_t whole;
    if (!scan_count(&end, &whole))
        return otherwise;
    end += strspn(end, ".0123456789");
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (!unit)
        return whole;
    double mb = strtod(text, NULL) * (double)(INT64_C(1) << 10 * (unit - units)) / 1024;
    return mb < (double)AMOUNT_LIMIT ? (int64_t)mb : AMOUNT_LIMIT;
}

int64_t slurm_amount_in(const char *list, const char *name)
{
    for (; *list; list += strcspn(list, ","), list += *list == ',')
        if (text_starts_with(list, name) && list[strlen(name)] == '=')
            return slurm_amount(list + strlen(name) + 1, UNKNOWN);
    return UNKNOWN;
}

struct slurm_memory slurm_memory_of(const char *per_cpu, const char *per_node)
{
    return (struct slurm_memory){
        min64(slurm_amount(*per_cpu ? per_cpu : per_node, 0), AMOUNT_LIMIT), *per_cpu != '\0'};
}

int64_t slurm_uid_in(const char *user)
{
    const char *bracket = strrchr(user, '(');
    return slurm_amount(bracket ? bracket + 1 : user, UNKNOWN);
}

int slurm_count(const char *text, const char *what, int64_t limit, int64_t *count,
                struct error *err)
{
    return parse_count(text, limit, count) ? 0 : fail(err, "bad %s '%.80s'", what, text);
}

/* Slurm has many words for no value: N/A, n/a, NOT_SET, Unknown, None, Partition_Limit.
 * squeue says INVALID for a limit above a year. */
static bool is_word(const char *text)
{
    return isalpha((unsigned char)*text);
}

int slurm_time_limit(const char *text, int64_t *seconds, struct error *err)
{
    if (is_word(text))
        *seconds =
            !strcasecmp(text, "infinite") || !strcasecmp(text, "unlimited") ? UNLIMITED : UNKNOWN;
    else if (!parse_clock_duration(text, seconds))
        return fail(err, "bad time limit '%.80s'", text);
    return 0;
}

/* sbatch --begin takes any time, and squeue prints -1 for one beyond the calendar. */
int slurm_time(const char *text, int64_t *time, struct error *err)
{
    if (parse_count(text, TIME_LIMIT, time))
        return 0;
    int64_t printed = UNKNOWN;
    if (!is_word(text) && !parse_integer(text, &printed))
        return fail(err, "bad time '%.80s'", text);
    *time = printed < 0 ? UNKNOWN : min64(printed, TIME_LIMIT);
    return 0;
}

/* `item` is what follows "gpu": nothing, :2, =2, :a100, :a100:2 or :a100=2. */
static bool add_gpu_item(struct cluster *cluster, char *item, int64_t times, bool adds_types,
                         struct resources *gpus)
{
    int64_t count = 1, number;
    const char *type = NULL;
    for (char *word; (word = text_next_word(&item, ":="));)
        if (parse_count(word, INT64_MAX, &number))
            count = number;
        else if (!text_equal(word, "no_consume"))
            type = word;
    count = min64(capped_product(count, times), CORES_LIMIT);
    gpus->of[RESOURCE_GPUS] += count;
    if (!type || count == 0)
        return true;
    enum resource resource = adds_types ? cluster_resource(cluster, type, NAMED_GPU_TYPE)
                                        : cluster_find_resource(cluster, type, NAMED_GPU_TYPE);
    if (resource != RESOURCE_NONE)
        gpus->of[resource] += count;
    return resource != RESOURCE_NONE;
}

bool slurm_add_gpus(struct cluster *cluster, const char *list, int64_t times, bool adds_types,
                    struct resources *gpus)
{
    if (!strstr(list, "gpu"))
        return true;
    char *items = xstrdup(list), *kept = items;
    bool in_brackets = false, all_known = true;
    for (; *list; list++) {
        in_brackets |= *list == '(';
        if (!in_brackets)
            *kept++ = *list;
        in_brackets &= *list != ')';
    }
    *kept = '\0';
    for (char *cursor = items, *item; (item = text_next_word(&cursor, ", "));) {
        if (text_starts_with(item, "gres:") || text_starts_with(item, "gres/"))
            item += strlen("gres:");
        if (text_starts_with(item, "gpu") && strchr(":=", item[3]))
            all_known &= add_gpu_item(cluster, item + 3, times, adds_types, gpus);
    }
    free(items);
    return all_known;
}

/* Lists of hosts. */

#define HOST_LENGTH_LIMIT 255

struct expansion {
    host_handler *handle;
    void *context;
    const char *list;
    struct buffer host;
    const char *pattern_end; /* of the pattern that gave the last host */
};

struct range {
    int64_t first, last;
    int width; /* numbers are filled with zeros up to it */
};

static int refuse(const struct expansion *expansion, struct error *err)
{
    return fail(err, "bad list of nodes '%.80s'", expansion->list);
}

/* Reads 7 or 001-003, and stops at the ',' or ']' that must follow. */
static bool scan_range(const char **cursor, struct range *range)
{
    const char *digits = *cursor;
    if (!scan_count(cursor, &range->first))
        return false;
    range->width = (int)min64(*cursor - digits, HOST_LENGTH_LIMIT + 1);
    range->last = range->first;
    if (**cursor == '-') {
        ++*cursor;
        if (!scan_count(cursor, &range->last))
            return false;
    }
    return range->first <= range->last && range->last < INT64_MAX &&
           (**cursor == ',' || **cursor == ']');
}

/* Completes the host in every way that the rest of its pattern allows. */
/* NOLINTNEXTLINE(misc-no-recursion): each level adds to a name of bounded length */
static int expand(struct expansion *expansion, const char *pattern, struct error *err)
{
    struct buffer *host = &expansion->host;
    const char *next = pattern + strcspn(pattern, "[,");
    buffer_add(host, pattern, (size_t)(next - pattern));
    if (host->length > HOST_LENGTH_LIMIT || (*next != '[' && host->length == 0))
        return refuse(expansion, err);
    if (*next != '[') {
        expansion->pattern_end = next;
        return expansion->handle(expansion->context, host->bytes, err);
    }

    const char *closing = strchr(next, ']');
    for (size_t stem = host->length; next != closing;) {
        struct range range;
        next++;
        if (!closing || !scan_range(&next, &range))
            return refuse(expansion, err);
        for (int64_t number = range.first; number <= range.last; number++) {
            buffer_truncate(host, stem);
            buffer_printf(host, "%0*" PRId64, range.width, number);
            if (expand(expansion, closing + 1, err) < 0)
                return -1;
        }
    }
    return 0;
}

int slurm_expand_hosts(const char *list, host_handler *handle, void *context, struct error *err)
{
    struct expansion expansion = {handle, context, list, {0}, list};
    int result = 0;
    while (*list && result == 0) {
        buffer_truncate(&expansion.host, 0);
        result = expand(&expansion, list, err);
        list = expansion.pattern_end + (*expansion.pattern_end == ',');
    }
    buffer_free(&expansion.host);
    return result;
}
