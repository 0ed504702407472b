/* Where a waiting job could run. It belongs to no queue, and competes in each that has an instance
 * which meets its request, however busy that is. Each term of a request is judged once, and gives a
 * set of instances; a job's places are where those of its terms and its owner meet. */
#include <math.h>
#include <stdlib.h>

#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

/* Equal sets are one. */
struct sge_places {
    const uint64_t *bits; /* by instance */
    bool is_summed;
    uint32_t queues;                                /* a queue set */
    int64_t slots, slots_on_a_host, cpus_on_a_host; /* of the open instances */
    bool fills_queues;                              /* it has all of their open instances */
};

/* One resource's values, which few instances differ in. */
struct column {
    struct intern_table kinds;    /* for each level a text, which is empty or starts with a mark */
    uint32_t *kind_of;            /* by instance */
    struct intern_table verdicts; /* a byte for each kind; they number `places` */
    const struct sge_places **places;
};

#define MARK_VALUE '='
#define MARK_ANY '*' /* it is there, and what it is changes or is not known */

struct sge_matcher {
    struct sge_cell *cell;
    size_t words;
    uint64_t *scratch;
    struct intern_table keys; /* of bits; they number `sets` */
    struct sge_places **sets;
    const struct sge_places *all, *batch;
    struct column *columns; /* by complex */
    const struct sge_places **of_terms, **of_requests, **of_owners, **having;
    int64_t *slots_on_a_host; /* by term; 0 until it is asked, UNKNOWN for any number */
    uint32_t *admitted_to_pes;
    uint32_t *open_instances; /* by queue */
};

bool sge_place_is_in(const struct sge_places *places, uint32_t instance)
{
    return places->bits[instance / 64] >> instance % 64 & 1;
}

static void mark(struct sge_matcher *matcher, size_t instance)
{
    matcher->scratch[instance / 64] |= UINT64_C(1) << instance % 64;
}

/* The instances that were marked since the last call. */
static const struct sge_places *marked(struct sge_matcher *matcher)
{
    size_t known = matcher->keys.count, size = matcher->words * sizeof *matcher->scratch;
    uint32_t number = intern_add_bytes(&matcher->keys, matcher->scratch, size);
    if (number == known) {
        struct sge_places *places = arena_alloc(&matcher->cell->arena, sizeof *places);
        places->bits = memcpy(arena_alloc(&matcher->cell->arena, size), matcher->scratch, size);
        *APPEND(matcher->sets, known) = places;
    }
    memset(matcher->scratch, 0, size);
    return matcher->sets[number];
}

static const struct sge_places *combine(struct sge_matcher *matcher, const struct sge_places *a,
                                        char how, const struct sge_places *b)
{
    if (how == '&' && (a == matcher->all || b == matcher->all || a == b))
        return a == matcher->all ? b : a;
    for (size_t i = 0; i < matcher->words; i++)
        matcher->scratch[i] = how == '&'   ? a->bits[i] & b->bits[i]
                              : how == '|' ? a->bits[i] | b->bits[i]
                                           : a->bits[i] & ~b->bits[i];
    return marked(matcher);
}

static struct sge_matcher *matcher_of(struct sge_cell *cell)
{
    if (cell->matcher)
        return cell->matcher;
    struct sge_matcher *matcher = cell->matcher = xcalloc(1, sizeof *matcher);
    struct arena *arena = &cell->arena;
    size_t complexes = cell->complex_names.count, terms = cell->term_keys.count;
    matcher->cell = cell;
    matcher->words = cell->instance_count / 64 + 1;
    matcher->scratch = arena_alloc(arena, matcher->words * sizeof(uint64_t));
    matcher->columns = arena_alloc(arena, complexes * sizeof(struct column));
    matcher->having = arena_alloc(arena, complexes * sizeof(void *));
    matcher->of_terms = arena_alloc(arena, terms * sizeof(void *));
    matcher->slots_on_a_host = arena_alloc(arena, terms * sizeof(int64_t));
    matcher->of_requests = arena_alloc(arena, cell->request_keys.count * sizeof(void *));
    matcher->of_owners = arena_alloc(arena, cell->cluster->owner_count * sizeof(void *));
    const struct intern_table *pes = &cell->config[SGE_PES].names;
    matcher->admitted_to_pes = arena_alloc(arena, pes->count * sizeof(uint32_t));
    for (size_t i = 0; i < pes->count; i++)
        matcher->admitted_to_pes[i] = sge_admitted_by(cell, SGE_PES, pes->items[i].text);

    matcher->open_instances = arena_alloc(arena, cell->cluster->queue_count * sizeof(uint32_t));
    for (size_t i = 0; i < cell->instance_count; i++) {
        matcher->open_instances[cell->instances[i].queue] +=
            sge_is_open(cell->instances[i].condition);
        mark(matcher, i);
    }
    matcher->all = marked(matcher);
    for (size_t i = 0; i < cell->instance_count; i++)
        if (cell->instances[i].batch)
            mark(matcher, i);
    matcher->batch = marked(matcher);
    return matcher;
}

void sge_matcher_free(struct sge_matcher *matcher)
{
    if (!matcher)
        return;
    for (size_t i = 0; i < matcher->cell->complex_names.count; i++) {
        intern_free(&matcher->columns[i].kinds);
        intern_free(&matcher->columns[i].verdicts);
        free(matcher->columns[i].places);
    }
    intern_free(&matcher->keys);
    free(matcher->sets);
    free(matcher);
}

/* -q QUEUE, QUEUE@HOST or QUEUE@@GROUP. */

static void mark_host(struct sge_matcher *matcher, const bool *queues, uint32_t host)
{
    FOR_INSTANCES (instance, matcher->cell, host)
        if (queues[instance->queue])
            mark(matcher, (size_t)(instance - matcher->cell->instances));
}

/* Compares each host's name up to the first of `ends`. Gives whether any matched. */
static bool mark_matching_hosts(struct sge_matcher *matcher, const bool *queues,
                                const char *expression, const char *ends)
{
    bool found = false;
    for (uint32_t host = 0; host < matcher->cell->host_names.count; host++) {
        const char *full = sge_host_name(matcher->cell, host);
        char *name = xstrndup(full, strcspn(full, ends));
        if (sge_pattern_matches_any_case(expression, name)) {
            mark_host(matcher, queues, host);
            found = true;
        }
        free(name);
    }
    return found;
}

/* `hosts` may be NULL, for all. */
static const struct sge_places *places_named(struct sge_matcher *matcher, const char *queue_part,
                                             const char *hosts)
{
    const struct sge_cell *cell = matcher->cell;
    const struct cluster *cluster = cell->cluster;
    bool *queues = xcalloc(cluster->queue_count, sizeof *queues);
    for (size_t i = 0; i < cluster->queue_count; i++)
        queues[i] = sge_pattern_matches(queue_part, cluster->queues[i].name);
    uint32_t named = hosts ? intern_find(&cell->host_names, hosts) : NOT_FOUND;
    if (!hosts) {
        for (uint32_t host = 0; host < cell->host_names.count; host++)
            mark_host(matcher, queues, host);
    } else if (*hosts == '@') {
        for (size_t i = 0; i < cell->group_names.count; i++)
            if (sge_pattern_matches_any_case(hosts, cell->group_names.items[i].text))
                for (size_t member = 0; member < cell->groups[i].host_count; member++)
                    mark_host(matcher, queues, cell->groups[i].hosts[member]);
    } else if (named != NOT_FOUND) {
        mark_host(matcher, queues, named);
    } else if (!mark_matching_hosts(matcher, queues, hosts, "")) {
        mark_matching_hosts(matcher, queues, hosts, "."); /* a cell with ignore_fqdn */
    }
    free(queues);
    return marked(matcher);
}

/* -l NAME=VALUE */

static void add_level(struct buffer *key, char mark, const char *value)
{
    if (value)
        buffer_printf(key, "%c%s", mark, mark == MARK_VALUE ? value : "");
    buffer_add_char(key, '\0');
}

/* How much is left of a consumable narrows nothing, and neither does a load that comes and goes. */
static void add_host_level(const struct sge_cell *cell, const struct sge_complex *complex,
                           const char *host, struct buffer *key)
{
    const struct sge_objects *hosts = &cell->config[SGE_HOSTS];
    char *value = sge_find_assignment(sge_value(hosts, host, "complex_values"), complex->name);
    bool is_steady = complex->use == SGE_FIXED;
    if (!value) {
        value = sge_find_assignment(sge_value(hosts, host, "load_values"), complex->name);
        is_steady &=
            complex->type >= SGE_TEXT || text_ends_with(complex->name, "_total") ||
            text_listed(complex->name, WORDS("num_proc", "m_core", "m_socket", "m_thread"));
    }
    add_level(key, is_steady ? MARK_VALUE : MARK_ANY, value);
    free(value);
}

static void add_levels(struct sge_cell *cell, uint32_t number, uint32_t index, struct buffer *key)
{
    const struct sge_complex *complex = &cell->complexes[number];
    const struct sge_instance *instance = &cell->instances[index];
    if (number < SGE_BUILTIN_COUNT) {
        int64_t limit_s = instance->limits_s[number];
        buffer_printf(key, is_finite(limit_s) ? "=%.0f" : "*", (double)limit_s);
        buffer_add_char(key, '\0');
        return;
    }
    if (!sge_knows(cell, SGE_HOSTS) || !sge_knows(cell, SGE_QUEUES)) {
        add_level(key, MARK_ANY, "");
        return;
    }
    add_host_level(cell, complex, "global", key);
    add_host_level(cell, complex, sge_host_name(cell, instance->host), key);
    char *value = sge_find_assignment(sge_settings(cell, "complex_values")[index], complex->name);
    add_level(key, complex->use == SGE_FIXED ? MARK_VALUE : MARK_ANY, value);
    free(value);
    /* The keys of a queue's definition, such as its limit h_vmem, are resources too. */
    if (intern_find(&cell->config[SGE_QUEUES].keys, complex->name) != NOT_FOUND)
        add_level(key, MARK_VALUE, sge_settings(cell, complex->name)[index]);
}

static struct column *column_of(struct sge_matcher *matcher, uint32_t complex)
{
    struct sge_cell *cell = matcher->cell;
    struct column *column = &matcher->columns[complex];
    if (column->kind_of)
        return column;
    column->kind_of = arena_alloc(&cell->arena, cell->instance_count * sizeof *column->kind_of);
    struct buffer key = {0};
    for (uint32_t i = 0; i < cell->instance_count; i++) {
        buffer_truncate(&key, 0);
        add_levels(cell, complex, i, &key);
        column->kind_of[i] = intern_add_bytes(&column->kinds, key.bytes, key.length);
    }
    buffer_free(&key);
    return column;
}

static bool meets(const struct sge_complex *complex, const struct sge_term *term, const char *value)
{
    const char *relation = complex->relation;
    if (complex->type >= SGE_TEXT) {
        bool matches = complex->type == SGE_TEXT ? sge_pattern_matches(term->value, value)
                                                 : sge_pattern_matches_any_case(term->value, value);
        return text_equal(relation, "!=") ? !matches : matches || !text_equal(relation, "==");
    }
    double offered;
    if (isnan(term->amount) || !sge_parse_number(value, &offered))
        return true;
    if (text_equal(relation, "!="))
        return term->amount != offered;
    return strchr(relation, term->amount < offered ? '<' : term->amount > offered ? '>' : '=');
}

/* Some level must have the resource, and each that has it must meet the term, if there is one. */
static const struct sge_places *places_with(struct sge_matcher *matcher, uint32_t complex,
                                            const struct sge_term *term)
{
    const struct sge_cell *cell = matcher->cell;
    struct column *column = column_of(matcher, complex);
    bool *verdicts = xcalloc(column->kinds.count, sizeof *verdicts);
    for (size_t i = 0; i < column->kinds.count; i++) {
        const struct intern_key *kind = &column->kinds.items[i];
        bool fails = false;
        for (const char *level = kind->text; level < kind->text + kind->length;
             level += strlen(level) + 1) {
            verdicts[i] |= *level != '\0';
            fails |=
                term && *level == MARK_VALUE && !meets(&cell->complexes[complex], term, level + 1);
        }
        verdicts[i] &= !fails;
    }
    size_t known = column->verdicts.count;
    uint32_t number = intern_add_bytes(&column->verdicts, verdicts, column->kinds.count);
    if (number == known) {
        for (size_t i = 0; i < cell->instance_count; i++)
            if (verdicts[column->kind_of[i]])
                mark(matcher, i);
        *APPEND(column->places, known) = marked(matcher);
    }
    free(verdicts);
    return column->places[number];
}

const struct sge_places *sge_places_having(struct sge_cell *cell, uint32_t complex)
{
    struct sge_matcher *matcher = matcher_of(cell);
    if (!matcher->having[complex])
        matcher->having[complex] = places_with(matcher, complex, NULL);
    return matcher->having[complex];
}

/* -pe NAME */

static const struct sge_places *places_offering(struct sge_matcher *matcher, const char *expression)
{
    struct sge_cell *cell = matcher->cell;
    const char *const *lists = sge_settings(cell, "pe_list");
    bool offers = false;
    for (size_t i = 0; i < cell->instance_count; i++) {
        if (i == 0 || lists[i] != lists[i - 1]) {
            struct intern_table names = {0};
            sge_add_words(&names, lists[i]);
            offers = !sge_knows(cell, SGE_QUEUES);
            for (size_t name = 0; name < names.count; name++)
                offers |= sge_pattern_matches(expression, names.items[name].text);
            intern_free(&names);
        }
        if (offers && cell->instances[i].parallel)
            mark(matcher, i);
    }
    return marked(matcher);
}

int64_t sge_allocation_of(const struct sge_cell *cell, const char *pe)
{
    const char *rule = sge_value(&cell->config[SGE_PES], pe, "allocation_rule");
    int64_t slots;
    return text_equal(rule, "$pe_slots")            ? UNLIMITED
           : parse_count(rule, CORES_LIMIT, &slots) ? slots
                                                    : 0;
}

/* Where a pattern names environments that differ, the job may lie anywhere. */
int64_t sge_slots_on_a_host(struct sge_cell *cell, uint32_t request)
{
    const struct sge_term *term = sge_find_term(cell, request, SGE_ASKS_PE, NOT_FOUND);
    if (!term)
        return 0;
    const struct intern_table *names = &cell->config[SGE_PES].names;
    int64_t *kept = &matcher_of(cell)->slots_on_a_host[term - cell->terms], slots = UNKNOWN;
    for (size_t i = 0; *kept == 0 && i < names->count; i++)
        if (sge_pattern_matches(term->value, names->items[i].text)) {
            int64_t own = sge_allocation_of(cell, names->items[i].text);
            slots = slots == UNKNOWN || slots == own ? own : 0;
        }
    if (*kept == 0)
        *kept = slots > 0 ? slots : UNKNOWN;
    return max64(*kept, 0);
}

/* Requests and jobs. */

static const struct sge_places *places_of_term(struct sge_matcher *matcher, uint32_t number)
{
    const struct sge_term *term = &matcher->cell->terms[number];
    const struct sge_places **places = &matcher->of_terms[number];
    if (*places)
        return *places;
    if (term->kind == SGE_ASKS_PE)
        return *places = places_offering(matcher, term->value);
    if (term->kind == SGE_ASKS_QUEUE) {
        char *queue_part = xstrdup(term->value), *hosts = strchr(queue_part, '@');
        if (hosts)
            *hosts++ = '\0';
        *places = places_named(matcher, queue_part, hosts);
        free(queue_part);
        return *places;
    }
    if (term->complex == NOT_FOUND || term->complex == SGE_SLOTS)
        return *places = matcher->all;
    const char *name = matcher->cell->complexes[term->complex].name;
    if (text_equal(name, "hostname"))
        return *places = places_named(matcher, "*", term->value);
    if (text_equal(name, "qname"))
        return *places = places_named(matcher, term->value, NULL);
    return *places = places_with(matcher, term->complex, term);
}

static const struct sge_places *places_by_name(struct sge_matcher *matcher, uint32_t number)
{
    const struct sge_request *request = &matcher->cell->requests[number];
    const struct sge_places *places = NULL;
    for (size_t i = 0; i < request->count; i++) {
        if (matcher->cell->terms[request->terms[i]].kind != SGE_ASKS_QUEUE)
            continue;
        const struct sge_places *own = places_of_term(matcher, request->terms[i]);
        places = places ? combine(matcher, places, '|', own) : own;
    }
    return places ? places : matcher->all;
}

/* The engine judges these of a new job, which may name other amounts than the default. */
static bool is_sized(const struct sge_cell *cell, uint32_t complex)
{
    return complex == SGE_H_RT || complex == SGE_S_RT ||
           (complex != NOT_FOUND && (cell->complexes[complex].resource == RESOURCE_MEMORY ||
                                     sge_is_gpu(cell, &cell->complexes[complex])));
}

static const struct sge_places *places_by_terms(struct sge_matcher *matcher, uint32_t number,
                                                bool is_new)
{
    struct sge_cell *cell = matcher->cell;
    const struct sge_request *request = &cell->requests[number];
    const struct sge_places *places = matcher->all;
    for (size_t i = 0; i < request->count; i++) {
        const struct sge_term *term = &cell->terms[request->terms[i]];
        if (term->kind != SGE_ASKS_QUEUE && !(is_new && is_sized(cell, term->complex)))
            places = combine(matcher, places, '&', places_of_term(matcher, request->terms[i]));
    }
    for (uint32_t i = 0; i < cell->complex_names.count; i++)
        if (cell->complexes[i].forced && !(is_new && is_sized(cell, i)) &&
            !sge_find_term(cell, number, SGE_ASKS_RESOURCE, i))
            places = combine(matcher, places, '-', sge_places_having(cell, i));
    return places;
}

const struct sge_places *sge_places_of_new_job(struct sge_cell *cell)
{
    return places_by_terms(matcher_of(cell), cell->default_request, true);
}

static const struct sge_places *places_of_request(struct sge_matcher *matcher, uint32_t number)
{
    const struct sge_places **places = &matcher->of_requests[number];
    if (*places)
        return *places;
    *places = combine(matcher, places_by_name(matcher, number), '&',
                      places_by_terms(matcher, number, false));
    if (!sge_find_term(matcher->cell, number, SGE_ASKS_PE, NOT_FOUND))
        *places = combine(matcher, *places, '&', matcher->batch);
    return *places;
}

/* An owner whose group could not be looked up may be in any list of groups. */
static bool may_be_in(const struct cluster *cluster, uint32_t set, const struct owner *owner)
{
    return (!*owner->group && cluster->owner_sets[set].holders >> HOLDER_GROUP & 1) ||
           owner_set_holds(cluster, set, owner);
}

static const struct sge_places *places_of_owner(struct sge_matcher *matcher, uint32_t number)
{
    const struct sge_cell *cell = matcher->cell;
    const struct cluster *cluster = cell->cluster;
    if (matcher->of_owners[number])
        return matcher->of_owners[number];
    uint32_t last = EVERYONE;
    bool admitted = true;
    for (size_t i = 0; i < cell->instance_count; i++) {
        if (cell->instances[i].admitted != last) {
            last = cell->instances[i].admitted;
            admitted = may_be_in(cluster, last, &cluster->owners[number]);
        }
        if (admitted)
            mark(matcher, i);
    }
    return matcher->of_owners[number] = marked(matcher);
}

static bool is_admitted_to_pe(const struct sge_matcher *matcher, uint32_t request,
                              const struct owner *owner)
{
    const struct sge_cell *cell = matcher->cell;
    const struct sge_term *term = sge_find_term(cell, request, SGE_ASKS_PE, NOT_FOUND);
    const struct intern_table *names = &cell->config[SGE_PES].names;
    for (size_t i = 0; term && i < names->count; i++)
        if (may_be_in(cell->cluster, matcher->admitted_to_pes[i], owner) &&
            sge_pattern_matches(term->value, names->items[i].text))
            return true;
    return !term || !sge_knows(cell, SGE_PES);
}

const struct sge_places *sge_places_of_job(struct sge_cell *cell, uint32_t index)
{
    struct sge_matcher *matcher = matcher_of(cell);
    uint32_t request = cell->requests_of_jobs[index], owner = cell->cluster->jobs[index].owner;
    if (!is_admitted_to_pe(matcher, request, &cell->cluster->owners[owner]))
        return marked(matcher);
    return combine(matcher, places_of_request(matcher, request), '&',
                   places_of_owner(matcher, owner));
}

/* The first of the places from that instance on, or NOT_FOUND. */
static uint32_t next_place(const struct sge_matcher *matcher, const struct sge_places *places,
                           uint32_t from)
{
    for (uint32_t word = from / 64; word < matcher->words; word++) {
        uint64_t bits =
            places->bits[word] & (word == from / 64 ? UINT64_MAX << from % 64 : UINT64_MAX);
        if (bits)
            return word * 64 + (uint32_t)__builtin_ctzll(bits);
    }
    return NOT_FOUND;
}

/* Adds the host's slots among the places, if this is its last instance there. */
static void add_host_slots(const struct sge_cell *cell, struct sge_places *places, uint32_t index)
{
    uint32_t host = cell->instances[index].host;
    int64_t slots = 0;
    FOR_INSTANCES (instance, cell, host) {
        uint32_t other = (uint32_t)(instance - cell->instances);
        if (!sge_place_is_in(places, other))
            continue;
        if (other > index)
            return;
        slots += sge_is_open(instance->condition) ? instance->slots : 0;
    }
    slots = sge_within_host_slots(cell, host, slots);
    places->slots += slots;
    places->slots_on_a_host = max64(places->slots_on_a_host, slots);
    places->cpus_on_a_host = max64(
        places->cpus_on_a_host, min64(slots, cell->cluster->nodes[host].size.of[RESOURCE_CORES]));
}

static const struct sge_places *summed(const struct sge_cell *cell, const struct sge_places *given)
{
    const struct sge_matcher *matcher = cell->matcher;
    struct sge_places *places = (struct sge_places *)given;
    if (places->is_summed)
        return places;
    struct cluster *cluster = cell->cluster;
    uint32_t *queues = xcalloc(cluster->queue_count, sizeof *queues);
    int64_t open_lacking = 0;
    for (uint32_t i = 0; (i = next_place(matcher, places, i)) != NOT_FOUND; i++) {
        queues[cell->instances[i].queue] = true;
        open_lacking -= sge_is_open(cell->instances[i].condition);
        add_host_slots(cell, places, i);
    }
    size_t count = 0;
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        if (queues[i]) {
            queues[count++] = i;
            open_lacking += matcher->open_instances[i];
        }
    places->queues = cluster_queue_set(cluster, queues, count);
    places->fills_queues = open_lacking == 0;
    places->is_summed = true;
    free(queues);
    return places;
}

static int64_t longest_time(const struct cluster *cluster, uint32_t queues)
{
    const struct queue_set *set = &cluster->queue_sets[queues];
    int64_t longest_s = 0;
    for (size_t i = 0; i < set->count; i++) {
        int64_t limit_s = cluster->queues[set->members[i]].max_walltime_s;
        longest_s = max64(longest_s, limit_s == UNKNOWN ? UNLIMITED : limit_s);
    }
    return longest_s;
}

/* What a job's shape rests on, beside its request. */
struct layout {
    uint32_t cores, pieces;
    bool constrained;
};

static struct layout place_job(struct sge_cell *cell, uint32_t index)
{
    struct job *job = &cell->cluster->jobs[index];
    uint32_t request = cell->requests_of_jobs[index];
    const struct sge_places *places = summed(cell, sge_places_of_job(cell, index));
    job->queues = places->queues;
    if (places->queues == NO_QUEUES)
        job->queues = summed(cell, places_by_name(cell->matcher, request))->queues;
    else /* a soft limit of the queue may be lower than the hard one that it asks for */
        job->walltime_s = min64(job->walltime_s, longest_time(cell->cluster, job->queues));
    int64_t on_a_host = min64(sge_slots_on_a_host(cell, request), job->cores);
    if (job->state == JOB_QUEUED &&
        (max64(job->cores, 1) > places->slots || on_a_host > places->slots_on_a_host))
        job->blocked_by = BLOCKED_BY_REQUEST;
    /* The engine holds a piece against a node's CPUs, and a host may have more slots than those. */
    bool in_pieces = on_a_host > 0 && job->cores > 1 && on_a_host <= places->cpus_on_a_host;
    return (struct layout){job->cores, in_pieces ? (uint32_t)divide_up(job->cores, on_a_host) : 0,
                           !places->fills_queues};
}

void sge_match_jobs(struct sge_cell *cell)
{
    struct cluster *cluster = cell->cluster;
    struct of_request {
        struct layout layout;
        uint32_t shape;
    } *latest = xcalloc(cell->request_keys.count, sizeof *latest);
    for (uint32_t i = 0; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        struct of_request *last = &latest[cell->requests_of_jobs[i]];
        struct layout layout =
            i < cell->placed_count ? (struct layout){.cores = job->cores} : place_job(cell, i);
        if (layout.cores != last->layout.cores || layout.pieces != last->layout.pieces ||
            layout.constrained != last->layout.constrained) {
            struct shape shape = sge_shape(cell, cell->requests_of_jobs[i], job->cores);
            shape.pieces = layout.pieces;
            shape.apart = layout.pieces > 1;
            shape.constrained = layout.constrained;
            *last = (struct of_request){layout, cluster_shape(cluster, &shape)};
        }
        job->shape = last->shape;
    }
    free(latest);
}
