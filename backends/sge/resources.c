/* Complexes: what each resource is, what jobs ask of it, and what the cell, hosts and queues have
 * of the consumable ones. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

/* Grid Engine has no one name for memory. The first of these that hosts give out is taken. */
static const char *const memory_names[] = {
    "h_vmem", "m_mem_free", "mem_free", "virtual_free", "h_rss",     "s_vmem", "h_data",
    "memory", "mem",        "ram",      "ram_free",     "mem_total", NULL};
static const char *const untyped_gpu_names[] = {"gpu",      "gpus",       "ngpus", "num_gpus",
                                                "gpu_card", "nvidia_gpu", "cuda",  NULL};

static struct sge_complex *add_complex(struct sge_cell *cell, const char *name)
{
    size_t known = cell->complex_names.count;
    uint32_t number = intern_add(&cell->complex_names, name);
    if (number == known)
        *APPEND(cell->complexes, known) =
            (struct sge_complex){.name = cell->complex_names.items[number].text,
                                 .relation = "<=",
                                 .resource = RESOURCE_NONE};
    return &cell->complexes[number];
}

static enum sge_type type_of(const char *word)
{
    if (text_equal(word, "MEMORY"))
        return SGE_BYTES;
    if (text_equal(word, "HOST"))
        return SGE_HOST_NAME;
    if (text_equal(word, "CSTRING"))
        return SGE_TEXT_ANY_CASE;
    return text_ends_with(word, "STRING") ? SGE_TEXT : SGE_NUMBER;
}

/* The columns of qconf -sc that follow the name. */
enum column {
    SHORTCUT,
    TYPE,
    RELATION,
    REQUESTABLE,
    CONSUMABLE,
    DEFAULT,
    COLUMN_COUNT
};

static void define_complex(struct sge_cell *cell, const char *name)
{
    char *line = arena_strdup(&cell->arena, sge_value(&cell->config[SGE_COMPLEXES], "", name));
    const char *columns[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (!(columns[column] = text_next_word(&line, " \t")))
            return;
    struct sge_complex *complex = add_complex(cell, name);
    complex->type = type_of(columns[TYPE]);
    complex->relation = columns[RELATION];
    complex->forced = text_equal(columns[REQUESTABLE], "FORCED");
    if (text_equal(columns[CONSUMABLE], "NO") || complex < cell->complexes + SGE_BUILTIN_COUNT)
        return;
    complex->use = text_equal(columns[RELATION], "EXCL")    ? SGE_EXCLUSIVE
                   : text_equal(columns[CONSUMABLE], "YES") ? SGE_PER_SLOT
                                                            : SGE_PER_JOB;
    /* A default does not stand in for a request that is forced. */
    if (complex->forced || !sge_parse_number(columns[DEFAULT], &complex->default_amount))
        complex->default_amount = 0;
}

void sge_define_complexes(struct sge_cell *cell)
{
    static const char *const builtins[SGE_BUILTIN_COUNT] = {"slots", "h_rt", "s_rt", "h_cpu",
                                                            "s_cpu"};
    for (size_t i = 0; i < SGE_BUILTIN_COUNT; i++)
        add_complex(cell, builtins[i]);
    const struct intern_table *names = &cell->config[SGE_COMPLEXES].keys;
    for (size_t i = 0; sge_knows(cell, SGE_COMPLEXES) && i < names->count; i++)
        define_complex(cell, names->items[i].text);
    cell->complexes[SGE_SLOTS] = (struct sge_complex){.name = "slots",
                                                      .relation = "<=",
                                                      .use = SGE_PER_SLOT,
                                                      .default_amount = 1,
                                                      .resource = RESOURCE_CORES};
}

uint32_t sge_find_complex(const struct sge_cell *cell, const char *name)
{
    uint32_t number = intern_find(&cell->complex_names, name);
    size_t length = strlen(name);
    for (uint32_t i = 0; number == NOT_FOUND && length && i < cell->complex_names.count; i++) {
        const char *line = sge_value(&cell->config[SGE_COMPLEXES], "", cell->complexes[i].name);
        if (strncmp(line, name, length) == 0 && line[length] == ' ')
            number = i;
    }
    return number;
}

/* Requests. */

void sge_add_term(struct sge_cell *cell, enum sge_term_kind kind, const char *name,
                  const char *value)
{
    buffer_truncate(&cell->key, 0);
    buffer_add_char(&cell->key, (char)kind);
    buffer_add(&cell->key, name, strlen(name) + 1);
    buffer_add_text(&cell->key, value);
    size_t known = cell->term_keys.count;
    uint32_t number = intern_add_bytes(&cell->term_keys, cell->key.bytes, cell->key.length);
    buffer_add(&cell->next_request, &number, sizeof number);
    if (number < known)
        return;
    struct sge_term *term = APPEND(cell->terms, known);
    *term = (struct sge_term){kind, cell->term_keys.items[number].text + strlen(name) + 2,
                              sge_find_complex(cell, name), NAN};
    if (kind == SGE_ASKS_RESOURCE && !sge_parse_number(value, &term->amount))
        term->amount = NAN;
}

uint32_t sge_end_request(struct sge_cell *cell)
{
    struct buffer *terms = &cell->next_request;
    size_t known = cell->request_keys.count;
    uint32_t number = intern_add_bytes(&cell->request_keys, buffer_text(terms), terms->length);
    if (number == known)
        *APPEND(cell->requests, known) = (struct sge_request){
            memcpy(arena_alloc(&cell->arena, terms->length), buffer_text(terms), terms->length),
            terms->length / sizeof(uint32_t)};
    buffer_truncate(terms, 0);
    return number;
}

const struct sge_term *sge_find_term(const struct sge_cell *cell, uint32_t request,
                                     enum sge_term_kind kind, uint32_t complex)
{
    for (size_t i = cell->requests[request].count; i-- > 0;) {
        const struct sge_term *term = &cell->terms[cell->requests[request].terms[i]];
        if (term->kind == kind && term->complex == complex)
            return term;
    }
    return NULL;
}

double sge_amount(const struct sge_cell *cell, uint32_t request, uint32_t complex, int64_t slots,
                  bool first)
{
    if (complex == SGE_SLOTS)
        return (double)slots;
    const struct sge_term *term = sge_find_term(cell, request, SGE_ASKS_RESOURCE, complex);
    double each = fmax(term ? term->amount : cell->complexes[complex].default_amount, 0);
    return cell->complexes[complex].use == SGE_PER_SLOT ? each * (double)slots : first ? each : 0;
}

/* Rounding down keeps it true that a host of 16g holds eight jobs of 2g. */
int64_t sge_in_units(const struct sge_complex *complex, double amount)
{
    double units = complex->type == SGE_BYTES             ? amount / (1 << 20)
                   : fmod(complex->default_amount, 1) > 0 ? amount * 1000
                                                          : amount;
    return (int64_t)fmin(fmax(units + 1e-6, 0), (double)AMOUNT_LIMIT);
}

static bool is_counted(const struct sge_complex *complex)
{
    return complex->use == SGE_PER_SLOT || complex->use == SGE_PER_JOB;
}

static bool has_gpu_name(const struct sge_complex *complex)
{
    return is_counted(complex) && complex->type == SGE_NUMBER &&
           (strcasestr(complex->name, "gpu") || strcasecmp(complex->name, "cuda") == 0) &&
           !strcasestr(complex->name, "mem");
}

bool sge_is_gpu(const struct sge_cell *cell, const struct sge_complex *complex)
{
    return complex->resource == RESOURCE_GPUS ||
           (complex->resource >= RESOURCE_NAMED && complex->resource != RESOURCE_NONE &&
            cell->cluster->resources[complex->resource].kind == NAMED_GPU_TYPE);
}

struct shape sge_shape(const struct sge_cell *cell, uint32_t request, int64_t slots)
{
    struct shape shape = {0};
    for (uint32_t i = SGE_BUILTIN_COUNT; i < cell->complex_names.count; i++) {
        const struct sge_complex *complex = &cell->complexes[i];
        if (complex->use == SGE_FIXED)
            continue;
        double amount = sge_amount(cell, request, i, slots, true);
        if (amount > 0 && complex->use == SGE_EXCLUSIVE)
            shape.whole_nodes = true;
        if (!(amount > 0) || complex->resource == RESOURCE_NONE)
            continue;
        int64_t units = max64(sge_in_units(complex, amount), 1);
        shape.need.of[complex->resource] = units;
        if (sge_is_gpu(cell, complex) && complex->resource != RESOURCE_GPUS)
            shape.need.of[RESOURCE_GPUS] += units;
    }
    return shape;
}

/* Each name adds a line for each instance. So the listing shows what a default job takes, and
 * what the figures count; the use of the others is added up from the jobs. */
void sge_add_watched_names(const struct sge_cell *cell, struct buffer *names)
{
    if (intern_find(&cell->complex_names, "mem_total") != NOT_FOUND)
        buffer_add_text(names, ",mem_total");
    for (uint32_t i = SGE_BUILTIN_COUNT; i < cell->complex_names.count; i++) {
        const struct sge_complex *complex = &cell->complexes[i];
        if (is_counted(complex) && !text_equal(complex->name, "mem_total") &&
            (sge_amount(cell, cell->default_request, i, 1, true) > 0 || has_gpu_name(complex) ||
             text_listed(complex->name, memory_names)))
            buffer_printf(names, ",%s", complex->name);
    }
}

/* Supplies. */

char *sge_host_value(const struct sge_cell *cell, uint32_t host, const char *name)
{
    const struct sge_objects *hosts = &cell->config[SGE_HOSTS];
    const char *host_name = sge_host_name(cell, host);
    char *value = sge_find_assignment(sge_value(hosts, host_name, "complex_values"), name);
    return value ? value : sge_find_assignment(sge_value(hosts, host_name, "load_values"), name);
}

static size_t place_of(const struct sge_cell *cell, enum sge_level level, uint32_t instance)
{
    return level == SGE_GLOBAL    ? 0
           : level == SGE_ON_HOST ? cell->instances[instance].host
                                  : instance;
}

struct sge_supply *sge_supply(const struct sge_cell *cell, uint32_t complex, enum sge_level level,
                              uint32_t instance)
{
    struct sge_supply *supplies = cell->complexes[complex].supplies[level];
    struct sge_supply *supply = supplies ? &supplies[place_of(cell, level, instance)] : NULL;
    return supply && supply->exists ? supply : NULL;
}

int64_t sge_within_host_slots(const struct sge_cell *cell, uint32_t host, int64_t slots)
{
    const struct sge_supply *limit =
        sge_supply(cell, SGE_SLOTS, SGE_ON_HOST, cell->hosts[host].first_instance);
    return limit ? min64(slots, sge_in_units(&cell->complexes[SGE_SLOTS], limit->size)) : slots;
}

static struct sge_supply *make_room(struct sge_cell *cell, uint32_t complex, enum sge_level level,
                                    uint32_t instance)
{
    const size_t counts[SGE_LEVEL_COUNT] = {1, cell->host_names.count, cell->instance_count};
    struct sge_supply **supplies = &cell->complexes[complex].supplies[level];
    if (!*supplies)
        *supplies = arena_alloc(&cell->arena, counts[level] * sizeof **supplies);
    return &(*supplies)[place_of(cell, level, instance)];
}

/* NAME=VALUE,... A resource map's value is followed by its ids: gpu=2(gpu0 gpu1). */
static void add_supplies(struct sge_cell *cell, const char *list, enum sge_level level,
                         uint32_t instance)
{
    if (!*list)
        return;
    char *copy = xstrdup(list), *cursor = copy;
    for (char *word, *parts[2]; (word = text_next_word(&cursor, ", "));) {
        if (text_split(word, '=', parts, 2) < 2)
            continue;
        uint32_t complex = sge_find_complex(cell, parts[0]);
        double size;
        if (complex != NOT_FOUND && cell->complexes[complex].use != SGE_FIXED &&
            sge_parse_number(parts[1], &size))
            *make_room(cell, complex, level, instance) = (struct sge_supply){true, size, size};
    }
    free(copy);
}

static void configure_supplies(struct sge_cell *cell)
{
    const struct sge_objects *hosts = &cell->config[SGE_HOSTS];
    const char *const *of_queues = sge_settings(cell, "complex_values");
    add_supplies(cell, sge_value(hosts, "global", "complex_values"), SGE_GLOBAL, 0);
    for (uint32_t host = 0; host < cell->host_names.count; host++)
        add_supplies(cell, sge_value(hosts, sge_host_name(cell, host), "complex_values"),
                     SGE_ON_HOST, cell->hosts[host].first_instance);
    for (uint32_t i = 0; i < cell->instance_count; i++) {
        double slots = (double)cell->instances[i].slots;
        add_supplies(cell, of_queues[i], SGE_IN_QUEUE, i);
        *make_room(cell, SGE_SLOTS, SGE_IN_QUEUE, i) = (struct sge_supply){true, slots, slots};
    }
    /* Without the configuration, the listing still shows the tightest. Its size is set later. */
    for (size_t i = 0; i < cell->reading_count; i++) {
        const struct sge_reading *reading = &cell->readings[i];
        if (!reading->is_load)
            make_room(cell, reading->complex, reading->level, reading->instance)->exists = true;
    }
}

static void take(struct sge_cell *cell, uint32_t complex, uint32_t instance, double amount)
{
    for (enum sge_level level = 0; level < SGE_LEVEL_COUNT; level++) {
        struct sge_supply *supply = sge_supply(cell, complex, level, instance);
        if (supply)
            supply->left -= amount;
    }
}

static bool has_supply(const struct sge_complex *complex)
{
    return complex->supplies[SGE_GLOBAL] || complex->supplies[SGE_ON_HOST] ||
           complex->supplies[SGE_IN_QUEUE];
}

static void take_for_jobs(struct sge_cell *cell, uint32_t complex)
{
    bool exclusive = cell->complexes[complex].use == SGE_EXCLUSIVE;
    for (size_t i = 0; i < cell->share_count; i++) {
        const struct sge_share *share = &cell->shares[i];
        struct sge_instance *instance = &cell->instances[share->instance];
        double amount =
            sge_amount(cell, share->request, complex, share->job.cores, share->first || exclusive);
        if (amount > 0 && exclusive) {
            cell->hosts[instance->host].held |=
                !!sge_supply(cell, complex, SGE_ON_HOST, share->instance);
            instance->held |= !!sge_supply(cell, complex, SGE_IN_QUEUE, share->instance);
        } else if (amount > 0) {
            take(cell, complex, share->instance, amount * share->job.tasks);
        }
    }
}

/* The scheduler's own word is newer than the configuration, but rounded. */
static void apply_reading(struct sge_cell *cell, const struct sge_reading *reading)
{
    struct sge_supply *supply =
        sge_supply(cell, reading->complex, reading->level, reading->instance);
    if (!supply || fabs(supply->left - reading->value) <= reading->precision)
        return;
    if (reading->is_load) {
        supply->left = fmin(supply->left, reading->value);
        return;
    }
    double taken = supply->size - supply->left;
    supply->left = reading->value;
    if (supply->size == 0 || reading->complex == SGE_SLOTS)
        supply->size = reading->value + taken;
    supply->size = fmax(supply->size, supply->left);
}

static bool is_on_nodes(const struct sge_complex *complex)
{
    return is_counted(complex) &&
           (complex->supplies[SGE_ON_HOST] || complex->supplies[SGE_IN_QUEUE]);
}

enum resource sge_resource(struct sge_cell *cell, uint32_t number)
{
    struct sge_complex *complex = &cell->complexes[number];
    if (complex->resource == RESOURCE_NONE)
        complex->resource = cluster_resource(cell->cluster, complex->name,
                                             is_on_nodes(complex) ? NAMED_ON_NODES : NAMED_SHARED);
    if (complex->resource == RESOURCE_NONE)
        cluster_note_policy(cell->cluster, POLICY_UNJUDGED,
                            "the consumable %s: the cell has too many", complex->name);
    return complex->resource;
}

static void choose_memory(struct sge_cell *cell)
{
    for (int with_default = 1; with_default >= 0; with_default--)
        for (const char *const *name = memory_names; *name; name++) {
            uint32_t i = intern_find(&cell->complex_names, *name);
            if (i == NOT_FOUND || !is_on_nodes(&cell->complexes[i]) ||
                cell->complexes[i].type != SGE_BYTES ||
                (with_default && !(sge_amount(cell, cell->default_request, i, 1, true) > 0)))
                continue;
            cell->complexes[i].resource = RESOURCE_MEMORY;
            cluster_note_policy(cell->cluster, POLICY_READ, "memory is the consumable %s", *name);
            return;
        }
}

/* One consumable counts all GPUs, or else there is one for each type. */
static void choose_gpus(struct sge_cell *cell)
{
    struct sge_complex *untyped = NULL, *end = cell->complexes + cell->complex_names.count;
    for (struct sge_complex *complex = cell->complexes; complex != end && !untyped; complex++)
        for (const char *const *name = untyped_gpu_names; *name; name++)
            if (is_on_nodes(complex) && strcasecmp(complex->name, *name) == 0)
                untyped = complex;
    for (struct sge_complex *complex = cell->complexes; complex != end; complex++) {
        if (untyped ? complex != untyped : !is_on_nodes(complex) || !has_gpu_name(complex))
            continue;
        complex->resource = untyped
                                ? RESOURCE_GPUS
                                : cluster_resource(cell->cluster, complex->name, NAMED_GPU_TYPE);
        cluster_note_policy(cell->cluster, POLICY_READ, "GPUs are the consumable %s",
                            complex->name);
    }
}

static bool is_limited(const struct sge_cell *cell, const struct sge_complex *complex)
{
    return is_counted(complex) &&
           (has_supply(complex) ||
            sge_any_value_holds(&cell->config[SGE_QUOTAS], "limit", complex->name));
}

void sge_count_supplies(struct sge_cell *cell)
{
    size_t count = cell->complex_names.count;
    configure_supplies(cell);
    for (uint32_t i = 0; i < cell->instance_count; i++)
        take(cell, SGE_SLOTS, i, (double)cell->instances[i].used);
    for (uint32_t i = SGE_BUILTIN_COUNT; i < count; i++)
        if (has_supply(&cell->complexes[i]))
            take_for_jobs(cell, i);
    for (size_t i = 0; i < cell->reading_count; i++)
        apply_reading(cell, &cell->readings[i]);

    /* The model has room for only so many: first those that a default job takes. */
    choose_memory(cell);
    choose_gpus(cell);
    for (uint32_t i = SGE_BUILTIN_COUNT; i < count; i++)
        if (is_limited(cell, &cell->complexes[i]) &&
            sge_amount(cell, cell->default_request, i, 1, true) > 0 &&
            sge_resource(cell, i) == RESOURCE_NONE)
            sge_doubt(cell, ALL_QUEUES);
    bool *asked_for = xcalloc(count, sizeof *asked_for);
    for (size_t i = 0; i < cell->term_keys.count; i++)
        if (cell->terms[i].complex != NOT_FOUND)
            asked_for[cell->terms[i].complex] = true;
    for (uint32_t i = SGE_BUILTIN_COUNT; i < count; i++)
        if (asked_for[i] && is_limited(cell, &cell->complexes[i]))
            sge_resource(cell, i);
    free(asked_for);
}
