/* Resource requirements, such as select[fs] rusage[mem=2000:lic=1] span[hosts=1], and the shapes
 * of the jobs that have them. */
#include <math.h>
#include <stdlib.h>

#include "backends/lsf/site.h"
#include "base/number.h"
#include "base/text.h"

#define LEAST_USAGE 0.01 /* LSF ignores less */

enum lsf_trend lsf_trend_of(const char *name)
{
    if (text_listed(name, WORDS("r15s", "r1m", "r15m", "ut", "pg", "io", "ls")))
        return LSF_RISES;
    return text_listed(name, WORDS("it", "tmp", "swp", "mem", "slots")) ? LSF_FALLS : LSF_OWN_INDEX;
}

uint32_t lsf_index(struct lsf_site *site, const char *name, bool add)
{
    if (strstr(name, "gpu") && text_listed(name, WORDS("ngpus_physical", "ngpu", "gpus", "gpu")))
        return LSF_GPUS;
    if (text_equal(name, "swap"))
        name = "swp";
    return add && site->indices.count < LSF_INDEX_LIMIT ? intern_add(&site->indices, name)
                                                        : intern_find(&site->indices, name);
}

/* mem=4G/task:duration=10, lic=1 */
static void parse_usage(struct lsf_site *site, char *text, struct lsf_requirement *requirement,
                        struct lsf_amount *usage)
{
    requirement->unjudged |= strstr(text, "||") != NULL;
    for (char *part; !requirement->unjudged && (part = text_next_word(&text, ":,"));) {
        char *field[2];
        if (text_split(part, '=', field, 2) < 2 ||
            text_listed(text_trim(field[0]), WORDS("duration", "decay", "threshold")))
            continue;
        struct lsf_amount amount = {.per_task = strstr(field[1], "/task") != NULL};
        field[1][strcspn(field[1], "/")] = '\0';
        amount.value = lsf_parse_amount(text_trim(field[1]));
        if (amount.value >= 0 && requirement->usage_count < LSF_INDEX_LIMIT &&
            (amount.index = lsf_index(site, text_trim(field[0]), true)) != NOT_FOUND)
            usage[requirement->usage_count++] = amount;
    }
}

/* hosts=1, ptile=4, or what leaves the hosts open. */
static int64_t parse_span(const char *text)
{
    const char *value = text + strcspn(text, "=");
    value += strspn(value, "= ");
    int64_t count;
    if (!scan_count(&value, &count))
        return 0;
    if (strstr(text, "hosts"))
        return count == 1 ? UNLIMITED : 0;
    return strstr(text, "ptile") ? count : 0;
}

static bool selects_any_host(const char *condition)
{
    char bare[sizeof "type==local"];
    size_t length = 0;
    for (; *condition && length < sizeof bare; condition++)
        if (!strchr(" ()", *condition))
            bare[length++] = *condition;
    if (length == sizeof bare)
        return false;
    bare[length] = '\0';
    return text_listed(bare, WORDS("", "type==any", "type==local", "type=any"));
}

static void add_condition(struct buffer *select, char *condition)
{
    if (!selects_any_host(condition))
        buffer_printf(select, "%sselect[%s]", select->length ? " " : "", condition);
}

struct lsf_requirement lsf_parse_requirement(struct lsf_site *site, const char *text)
{
    struct lsf_requirement requirement = {.unjudged = strchr(text, '{') != NULL};
    struct lsf_amount usage[LSF_INDEX_LIMIT];
    struct buffer select = {0};
    char *copy = xstrdup(requirement.unjudged ? "" : text), *rest = copy;
    for (char *open, *close; (open = strchr(rest, '[')) && (close = strchr(open, ']'));
         rest = close + 1) {
        *open++ = *close = '\0';
        char *blank = strrchr(rest, ' '), *name = blank ? blank + 1 : rest;
        if (blank && rest == copy) { /* a condition that comes first needs no select[] */
            *blank = '\0';
            add_condition(&select, text_trim(rest));
        }
        if (text_equal(name, "select")) {
            add_condition(&select, open);
        } else if (text_equal(name, "rusage")) {
            parse_usage(site, open, &requirement, usage);
        } else if (text_equal(name, "span")) {
            requirement.has_span = true;
            requirement.slots_per_host = parse_span(open);
        }
    }
    if (rest == copy)
        add_condition(&select, text_trim(rest));
    if (select.length > 0)
        requirement.select = arena_strdup(&site->arena, select.bytes);
    size_t size = requirement.usage_count * sizeof *usage;
    requirement.usage = memcpy(arena_alloc(&site->arena, size), usage, size);
    buffer_free(&select);
    free(copy);
    return requirement;
}

#define OPERATORS " []()&|!=<>+-*/"

bool lsf_selects_more(const char *select, const char *of_queue)
{
    char *copy = xstrdup(select ? select : ""), *rest = copy, *word;
    while ((word = text_next_word(&rest, OPERATORS)) &&
           (text_listed(word, WORDS("select", "type", "any", "local")) ||
            !isnan(lsf_parse_amount(word)) || (of_queue && strstr(of_queue, word))))
        continue;
    bool more = word != NULL;
    free(copy);
    return more;
}

bool lsf_selects_by_load(const char *select)
{
    char *copy = xstrdup(select), *rest = copy, *word;
    while ((word = text_next_word(&rest, OPERATORS)) && lsf_trend_of(word) == LSF_OWN_INDEX)
        continue;
    bool by_load = word != NULL;
    free(copy);
    return by_load;
}

/* What a host has is reserved on each of a job's hosts, and what hosts share once for the job. */
static void add_usage(const struct lsf_site *site, const struct lsf_requirement *requirement,
                      int64_t slots, struct shape *shape)
{
    for (size_t i = 0; requirement && i < requirement->usage_count; i++) {
        const struct lsf_amount *amount = &requirement->usage[i];
        enum resource resource = site->resources[amount->index];
        if (resource == RESOURCE_NONE)
            continue;
        bool shared =
            resource >= RESOURCE_NAMED && site->cluster->resources[resource].kind == NAMED_SHARED;
        int64_t times = amount->per_task ? slots : shared ? 1 : max64(shape->pieces, 1);
        if (resource == RESOURCE_MEMORY && amount->per_task) {
            shape->memory_unit = MEMORY_PER_CPU;
            times = 1;
        } else if (resource == RESOURCE_MEMORY ||
                   (!shared && shape->memory_unit != MEMORY_PER_CPU)) {
            bool anywhere = !amount->per_task && shape->pieces == 0 && slots > 1;
            shape->memory_unit = anywhere ? MEMORY_ON_EACH_NODE : MEMORY_PER_JOB;
        }
        double need = amount->value < LEAST_USAGE ? 0 : ceil(amount->value * (double)times);
        shape->need.of[resource] = (int64_t)fmin(need, (double)AMOUNT_LIMIT);
    }
}

struct shape lsf_shape(const struct lsf_site *site, const struct lsf_requirement *of_queue,
                       const struct lsf_requirement *own, int64_t slots)
{
    struct shape shape = {.need.of[RESOURCE_CORES] = slots};
    int64_t per_host = (own && own->has_span ? own : of_queue)->slots_per_host;
    if (per_host > 0 && (slots > 1 || per_host == UNLIMITED)) {
        shape.pieces = per_host >= slots ? 1 : (uint32_t)divide_up(slots, per_host);
        shape.apart = shape.pieces > 1;
    }
    add_usage(site, of_queue, slots, &shape);
    add_usage(site, own, slots, &shape);
    return shape;
}
