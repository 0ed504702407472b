/* Resource quota sets. All sets apply, and in each the first rule that fits a job, on an instance.
 * A rule has one counter; or one for each user, project, queue or host whose filter is in braces.
 */
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

#define RULES_LIMIT 1000 /* in a set: each binds whom none before it does */
#define LIMITS_IN_A_RULE 16

enum filter {
    USERS,
    PROJECTS,
    QUEUES,
    HOSTS,
    PES,
    FILTER_COUNT
};

struct rule {
    const char *source;
    const char *filters[FILTER_COUNT]; /* without braces; NULL if it has none */
    bool each[FILTER_COUNT];
    struct quota {
        uint32_t complex;
        const char *value;
    } limits[LIMITS_IN_A_RULE];
    size_t limit_count;

    uint32_t owners; /* an owner set */
    bool *queues, *hosts;
    signed char *holds_owner; /* by owner: 1, -1, or 0 until it is asked */
};

/* What running jobs hold under a rule. */
struct counter {
    const char *user, *project; /* NULL unless the rule counts each */
    double used[LIMITS_IN_A_RULE];
    uint32_t next; /* of the same rule and place, or NOT_FOUND */
};

struct quota_set {
    struct sge_cell *cell;
    size_t number;
    struct intern_table *shared; /* numbers the amounts that nodes share, in all sets */
    struct rule *rules;
    size_t rule_count;
    bool by_host_or_pe, by_queue;                 /* in the rules that were described so far */
    struct intern_table counter_keys, place_keys; /* they number the next two */
    struct counter *counters;
    uint32_t *first_counters;
    uint32_t *rest; /* by instance, the owners whom no earlier rule fits there */
};

/* Filters. */

/* Some entry must match, if there are any without !, and none with it. */
static bool passes(const char *filter, const char *name)
{
    char *copy = xstrdup(filter ? filter : ""), *cursor = copy;
    bool includes = false, included = false, excluded = false;
    for (const char *entry; (entry = text_next_word(&cursor, ","));) {
        bool matches = *name && fnmatch(entry + (*entry == '!'), name, 0) == 0;
        includes |= *entry != '!';
        *(*entry == '!' ? &excluded : &included) |= matches;
    }
    free(copy);
    return !excluded && (included || !includes);
}

static void set_hosts(const struct sge_cell *cell, const char *pattern, bool *hosts, bool value)
{
    for (size_t i = 0; *pattern == '@' && i < cell->group_names.count; i++)
        if (fnmatch(pattern, cell->group_names.items[i].text, FNM_CASEFOLD) == 0)
            for (size_t member = 0; member < cell->groups[i].host_count; member++)
                hosts[cell->groups[i].hosts[member]] = value;
    for (uint32_t host = 0; *pattern != '@' && host < cell->host_names.count; host++)
        if (fnmatch(pattern, sge_host_name(cell, host), FNM_CASEFOLD) == 0)
            hosts[host] = value;
}

static bool *hosts_of(struct sge_cell *cell, const char *filter)
{
    bool *hosts = arena_alloc(&cell->arena, cell->host_names.count), includes = false;
    struct intern_table entries = {0};
    sge_add_words(&entries, filter ? filter : "");
    for (size_t i = 0; i < entries.count; i++)
        if (*entries.items[i].text != '!') {
            set_hosts(cell, entries.items[i].text, hosts, true);
            includes = true;
        }
    if (!includes)
        memset(hosts, true, cell->host_names.count);
    for (size_t i = 0; i < entries.count; i++)
        if (*entries.items[i].text == '!')
            set_hosts(cell, entries.items[i].text + 1, hosts, false);
    intern_free(&entries);
    return hosts;
}

/* NOT_FOUND if it names an access list that could not be read. */
static uint32_t owners_of(struct sge_cell *cell, const char *filter, enum holder holder,
                          uint32_t within)
{
    if (!filter || within == NOT_FOUND || (holder == HOLDER_USER && text_equal(filter, "*")))
        return within;
    char *cursor = arena_strdup(&cell->arena, filter);
    struct owner_term *terms = NULL;
    size_t count = 0;
    bool includes = false, includes_some = false, known = true;
    for (const char *entry; (entry = text_next_word(&cursor, ","));) {
        bool excludes = *entry == '!';
        size_t before = count;
        entry += excludes;
        if (*entry == '@' && holder == HOLDER_USER)
            known &= sge_add_list_terms(cell, entry + 1, excludes, &terms, &count);
        else /* of projects, * is any but none */
            *APPEND(terms, count) = (struct owner_term){
                holder, holder == HOLDER_ACCOUNT && text_equal(entry, "*") ? "?*" : entry,
                excludes};
        includes |= !excludes;
        includes_some |= !excludes && count > before;
    }
    uint32_t set = includes && !includes_some
                       ? cluster_owner_set_without(cell->cluster, within, EVERYONE)
                       : cluster_owner_set(cell->cluster, terms, count, within);
    free(terms);
    return known ? set : NOT_FOUND;
}

static bool read_limits(const struct sge_cell *cell, struct rule *rule, char *list)
{
    for (char *word, *parts[2]; (word = text_next_word(&list, ", \t"));) {
        if (text_split(word, '=', parts, 2) < 2 || rule->limit_count == LIMITS_IN_A_RULE)
            return false;
        rule->limits[rule->limit_count++] =
            (struct quota){sge_find_complex(cell, parts[0]), parts[1]};
    }
    return rule->limit_count > 0;
}

/* [name NAME] [users FILTER] [projects FILTER]... to NAME=VALUE,... */
static bool read_rule(struct sge_cell *cell, struct rule *rule, char *line)
{
    static const char *const keys[FILTER_COUNT] = {"users", "projects", "queues", "hosts", "pes"};
    for (char *key; (key = text_next_word(&line, " \t")) && !text_equal(key, "to");) {
        char *value = text_next_word(&line, " \t");
        enum filter filter = 0;
        while (filter < FILTER_COUNT && !text_equal(key, keys[filter]))
            filter++;
        if (!value || (filter == FILTER_COUNT && !text_equal(key, "name")))
            return false;
        if (filter == FILTER_COUNT)
            continue;
        rule->each[filter] = *value == '{';
        value[strcspn(value, "}")] = '\0';
        rule->filters[filter] = value + rule->each[filter];
    }
    const struct cluster *cluster = cell->cluster;
    rule->owners = owners_of(cell, rule->filters[USERS], HOLDER_USER,
                             owners_of(cell, rule->filters[PROJECTS], HOLDER_ACCOUNT, EVERYONE));
    rule->hosts = hosts_of(cell, rule->filters[HOSTS]);
    rule->queues = arena_alloc(&cell->arena, cluster->queue_count);
    for (size_t i = 0; i < cluster->queue_count; i++)
        rule->queues[i] = passes(rule->filters[QUEUES], cluster->queues[i].name);
    rule->holds_owner = arena_alloc(&cell->arena, cluster->owner_count);
    return read_limits(cell, rule, line);
}

/* Use. */

static bool fits_share(const struct sge_cell *cell, const struct rule *rule,
                       const struct sge_share *share)
{
    const struct sge_instance *instance = &cell->instances[share->instance];
    signed char *holds = &rule->holds_owner[share->job.owner];
    if (!rule->queues[instance->queue] || !rule->hosts[instance->host])
        return false;
    if (*holds == 0)
        *holds =
            owner_set_holds(cell->cluster, rule->owners, &cell->cluster->owners[share->job.owner])
                ? 1
                : -1;
    if (*holds < 0 || !rule->filters[PES])
        return *holds > 0;
    const struct sge_term *pe = sge_find_term(cell, share->request, SGE_HAS_PE, NOT_FOUND);
    return passes(rule->filters[PES], pe ? pe->value : "");
}

/* Numbers the rule's counters that bind on an instance. */
static uint32_t place_of(struct quota_set *set, const struct rule *rule,
                         const struct sge_instance *instance)
{
    const uint32_t key[] = {(uint32_t)(rule - set->rules), rule->each[QUEUES] ? instance->queue : 0,
                            rule->each[HOSTS] ? instance->host : 0};
    size_t known = set->place_keys.count;
    uint32_t place = intern_add_bytes(&set->place_keys, key, sizeof key);
    if (place == known)
        *APPEND(set->first_counters, known) = NOT_FOUND;
    return place;
}

static void count_share(struct quota_set *set, const struct rule *rule,
                        const struct sge_share *share)
{
    struct sge_cell *cell = set->cell;
    const struct owner *owner = &cell->cluster->owners[share->job.owner];
    /* A serial job has a counter of its own among those for each environment. */
    if (rule->each[PES] && sge_find_term(cell, share->request, SGE_HAS_PE, NOT_FOUND))
        return;
    uint32_t place = place_of(set, rule, &cell->instances[share->instance]);
    struct counter blank = {rule->each[USERS] ? owner->user : NULL,
                            rule->each[PROJECTS] ? owner->account : NULL,
                            .next = set->first_counters[place]};
    buffer_truncate(&cell->key, 0);
    buffer_printf(&cell->key, "%u %s %s", place, blank.user ? blank.user : "",
                  blank.project ? blank.project : "");
    size_t known = set->counter_keys.count;
    uint32_t number = intern_add(&set->counter_keys, cell->key.bytes);
    if (number == known) {
        *APPEND(set->counters, known) = blank;
        set->first_counters[place] = number;
    }
    for (size_t i = 0; i < rule->limit_count; i++)
        if (rule->limits[i].complex != NOT_FOUND)
            set->counters[number].used[i] +=
                share->job.tasks * sge_amount(cell, share->request, rule->limits[i].complex,
                                              share->job.cores, share->first);
}

static void count_use(struct quota_set *set)
{
    const struct sge_cell *cell = set->cell;
    for (size_t i = 0; i < cell->share_count; i++)
        for (const struct rule *rule = set->rules; rule != END_OF(set->rules, set->rule_count);
             rule++)
            if (fits_share(cell, rule, &cell->shares[i])) {
                count_share(set, rule, &cell->shares[i]);
                break;
            }
}

/* Rows and nodes' rules. */

/* A number, or a sum of terms such as $num_proc*2. NAN if the host lacks a value. */
static double evaluate(const struct sge_cell *cell, const char *formula, uint32_t host)
{
    double sum = 0, product = 1, factor;
    for (const char *at = formula; *at;) {
        size_t length = strcspn(at, "+-*");
        char *word = xstrndup(at, length);
        char *value = *word == '$' ? sge_host_value(cell, host, word + 1) : xstrdup(word);
        product *= value && sge_parse_number(value, &factor) ? factor : NAN;
        free(value);
        free(word);
        at += length;
        if (*at != '*') {
            sum += product;
            product = *at == '-' ? -1 : 1;
        }
        at += *at != '\0';
    }
    return sum;
}

static int64_t in_units(const struct sge_complex *complex, double amount)
{
    return isnan(amount) ? UNKNOWN : sge_in_units(complex, amount);
}

/* One limit of a rule, where it binds alike. */
struct binding {
    const struct rule *rule;
    size_t limit;
    const struct sge_instance *instance; /* any of those that it binds on */
    uint32_t queues, among;
    enum {
        COUNTED_FROM_JOBS,
        AS_ROWS,
        ON_NODE,
    } form;
};

static void add_counter(struct quota_set *set, const struct binding *binding, uint32_t number,
                        struct limit row, double used)
{
    struct sge_cell *cell = set->cell;
    const struct quota *quota = &binding->rule->limits[binding->limit];
    const struct sge_complex *complex = &cell->complexes[quota->complex];
    double most = evaluate(cell, quota->value, binding->instance->host);
    if (binding->form != ON_NODE) {
        row.most = in_units(complex, most);
        row.used = sge_in_units(complex, used);
        cluster_add_limit(cell->cluster, &row);
        return;
    }
    struct node_rule rule = {NODE_LEAVES, row.resource, in_units(complex, most - used),
                             .queues = row.queues, .among = row.among};
    if (!binding->rule->each[HOSTS]) {
        const size_t key[] = {set->number, place_of(set, binding->rule, binding->instance),
                              binding->limit, number};
        rule.shared_as = intern_add_bytes(set->shared, key, sizeof key) + 1;
    }
    cluster_add_node_rule(cell->cluster, binding->instance->host, rule);
}

static uint32_t only(struct cluster *cluster, uint32_t among, enum holder holder, const char *name)
{
    return name ? cluster_owner_set(cluster, &(struct owner_term){holder, name, false}, 1, among)
                : among;
}

/* A rule for each user is one row for those who run nothing, and one for each who does. */
static void add_consumable(struct quota_set *set, const struct binding *binding,
                           enum resource resource)
{
    struct cluster *cluster = set->cell->cluster;
    const struct rule *rule = binding->rule;
    struct limit row = {
        .kind = LIMIT_RUNNING,
        .resource = resource,
        .queues = binding->queues,
        .among = binding->among,
        .holder = rule->each[USERS]      ? HOLDER_USER
                  : rule->each[PROJECTS] ? HOLDER_ACCOUNT
                                         : HOLDER_ALL,
        .counts_suspended = true,
        .use_is_given = binding->form != COUNTED_FROM_JOBS,
        .source = rule->source,
    };
    uint32_t place = place_of(set, rule, binding->instance);
    uint32_t number = row.use_is_given ? set->first_counters[place] : NOT_FOUND;
    if (row.holder != HOLDER_ALL || number == NOT_FOUND)
        add_counter(set, binding, NOT_FOUND, row, 0);
    for (; number != NOT_FOUND; number = set->counters[number].next) {
        const struct counter *counter = &set->counters[number];
        row.name = counter->user ? counter->user : counter->project;
        row.among = only(cluster, only(cluster, binding->among, HOLDER_ACCOUNT, counter->project),
                         HOLDER_USER, counter->user);
        add_counter(set, binding, number, row, counter->used[binding->limit]);
    }
}

static void add_time_limit(struct sge_cell *cell, const struct binding *binding, int64_t seconds)
{
    if (binding->form == ON_NODE)
        cluster_add_node_rule(cell->cluster, binding->instance->host,
                              (struct node_rule){NODE_ALLOWS, RESOURCE_WALLTIME, seconds,
                                                 .queues = binding->queues,
                                                 .among = binding->among});
    else
        cluster_add_limit(cell->cluster, &(struct limit){LIMIT_PER_JOB, RESOURCE_WALLTIME, seconds,
                                                         binding->queues, binding->among,
                                                         .source = binding->rule->source});
}

static void add_limits(struct quota_set *set, struct binding binding)
{
    struct sge_cell *cell = set->cell;
    for (; binding.limit < binding.rule->limit_count; binding.limit++) {
        const struct quota *quota = &binding.rule->limits[binding.limit];
        enum sge_use use =
            quota->complex == NOT_FOUND ? SGE_FIXED : cell->complexes[quota->complex].use;
        enum resource resource = use == SGE_PER_SLOT || use == SGE_PER_JOB
                                     ? sge_resource(cell, quota->complex)
                                     : RESOURCE_NONE;
        int64_t seconds;
        if (resource != RESOURCE_NONE)
            add_consumable(set, &binding, resource);
        else if ((quota->complex == SGE_H_RT || quota->complex == SGE_S_RT) &&
                 sge_parse_limit(quota->value, &seconds))
            add_time_limit(cell, &binding, seconds);
        else
            cluster_note_policy(cell->cluster, POLICY_UNJUDGED,
                                "%s: a limit on a resource that is not consumable",
                                binding.rule->source);
    }
}

/* How a rule binds in one queue. */
struct in_queue {
    const struct sge_instance *instance; /* the first, or NULL */
    uint32_t among;                      /* NOT_FOUND where it does not */
    bool by_instance;
};

/* Sets the owners whom the rule binds on each instance, and takes them from the rest. */
static void apply_rule(struct quota_set *set, const struct rule *rule, uint32_t *among,
                       struct in_queue *queues)
{
    const struct sge_cell *cell = set->cell;
    uint32_t nobody = cluster_owner_set_without(cell->cluster, EVERYONE, EVERYONE);
    uint32_t before = NOT_FOUND, bound = NOT_FOUND, after = NOT_FOUND;
    for (size_t i = 0; i < cell->instance_count; i++) {
        const struct sge_instance *instance = &cell->instances[i];
        bool fits = rule->queues[instance->queue] && rule->hosts[instance->host];
        if (fits && set->rest[i] != before) {
            before = set->rest[i];
            bound = cluster_owner_set_of_both(cell->cluster, before, rule->owners);
            after = cluster_owner_set_without(cell->cluster, before, rule->owners);
        }
        among[i] = fits && bound != nobody ? bound : NOT_FOUND;
        set->rest[i] = fits ? after : set->rest[i];
        struct in_queue *queue = &queues[instance->queue];
        if (!queue->instance)
            *queue = (struct in_queue){instance, among[i], rule->each[HOSTS]};
        queue->by_instance |= queue->among != among[i];
    }
}

/* Queues in which it binds the same owners share their rows. */
static void add_rows(struct quota_set *set, const struct rule *rule, struct in_queue *queues)
{
    struct cluster *cluster = set->cell->cluster;
    uint32_t *members = xcalloc(cluster->queue_count, sizeof *members);
    size_t bound_queues = 0;
    for (size_t i = 0; i < cluster->queue_count; i++)
        bound_queues += queues[i].instance && queues[i].among != NOT_FOUND;
    for (uint32_t first = 0; first < cluster->queue_count; first++) {
        const struct in_queue queue = queues[first];
        if (!queue.instance || queue.by_instance || queue.among == NOT_FOUND)
            continue;
        size_t count = 0;
        for (uint32_t i = first; i < (rule->each[QUEUES] ? first + 1 : cluster->queue_count); i++)
            if (queues[i].instance && !queues[i].by_instance && queues[i].among == queue.among) {
                members[count++] = i;
                queues[i].among = NOT_FOUND;
            }
        /* The engine counts by itself where one row has all that the counter does. */
        bool is_whole = !set->by_host_or_pe && !(rule->each[USERS] && rule->each[PROJECTS]) &&
                        (rule->each[QUEUES] || count == bound_queues);
        add_limits(set, (struct binding){rule, 0, queue.instance,
                                         cluster_queue_set(cluster, members, count), queue.among,
                                         is_whole ? COUNTED_FROM_JOBS : AS_ROWS});
    }
    free(members);
}

static void describe_rule(struct quota_set *set, const struct rule *rule)
{
    struct sge_cell *cell = set->cell;
    struct cluster *cluster = cell->cluster;
    set->by_host_or_pe |= rule->filters[HOSTS] || rule->filters[PES];
    if (!passes(rule->filters[PES], "")) {
        cluster_note_policy(cluster, POLICY_UNJUDGED, "%s: it binds parallel jobs alone",
                            rule->source);
        return;
    }
    set->by_queue |= rule->filters[QUEUES] != NULL;
    uint32_t *among = xcalloc(cell->instance_count, sizeof *among);
    struct in_queue *queues = xcalloc(cluster->queue_count, sizeof *queues);
    apply_rule(set, rule, among, queues);
    bool whole_hosts = rule->each[HOSTS] && !set->by_queue;
    for (size_t i = 0; i < cell->instance_count; i++) {
        const struct sge_instance *instance = &cell->instances[i];
        uint32_t queue = instance->queue;
        if (among[i] != NOT_FOUND && queues[queue].by_instance &&
            (!whole_hosts || instance->next == NOT_FOUND))
            add_limits(set,
                       (struct binding){rule, 0, instance,
                                        whole_hosts ? ALL_QUEUES : sge_queue_alone(cell, queue),
                                        among[i], ON_NODE});
    }
    add_rows(set, rule, queues);
    free(queues);
    free(among);
}

static bool read_set(struct quota_set *set, const char *name)
{
    struct sge_cell *cell = set->cell;
    char *lines = arena_strdup(&cell->arena, sge_value(&cell->config[SGE_QUOTAS], name, "limit"));
    for (char *line; (line = text_next_word(&lines, "\n"));) {
        struct rule *rule = APPEND(set->rules, set->rule_count);
        buffer_truncate(&cell->key, 0);
        buffer_printf(&cell->key, "quota %s/%zu", name, set->rule_count);
        rule->source = arena_strdup(&cell->arena, cell->key.bytes);
        if (set->rule_count > RULES_LIMIT || !read_rule(cell, rule, line)) {
            struct error problem;
            error_set(&problem, "qconf -srqs shows %s",
                      set->rule_count > RULES_LIMIT
                          ? "more than the limit of " TEXT_OF(RULES_LIMIT) " rules in a set"
                          : "a rule in an unknown form");
            sge_note_unread(cell, rule->source, &problem);
            sge_doubt(cell, ALL_QUEUES);
            return false;
        }
        if (rule->owners == NOT_FOUND && cell->config[SGE_LISTS].answer == SGE_FAILED)
            sge_doubt(cell, ALL_QUEUES);
        if (rule->owners == NOT_FOUND)
            return false;
    }
    return true;
}

void sge_describe_quotas(struct sge_cell *cell)
{
    const struct sge_objects *sets = &cell->config[SGE_QUOTAS];
    struct intern_table shared = {0};
    for (size_t i = 0; sets->answer == SGE_READ && i < sets->names.count; i++) {
        const char *name = sets->names.items[i].text;
        struct quota_set set = {.cell = cell,
                                .number = i,
                                .shared = &shared,
                                .rest = xcalloc(cell->instance_count, sizeof *set.rest)};
        if (sge_is_true(sge_value(sets, name, "enabled")) && read_set(&set, name)) {
            count_use(&set);
            for (size_t rule = 0; rule < set.rule_count; rule++)
                describe_rule(&set, &set.rules[rule]);
        }
        intern_free(&set.counter_keys);
        intern_free(&set.place_keys);
        free(set.counters);
        free(set.first_counters);
        free(set.rules);
        free(set.rest);
    }
    intern_free(&shared);
}
