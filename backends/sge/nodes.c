/* Hosts as nodes, and queues as the sum of their instances. A node's size is its hardware, but the
 * scheduler goes by slots: its rules say what it adds to that, and what each queue leaves of it. */
#include <math.h>
#include <stdlib.h>

#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

/* A host as all of its queues use it. */
struct host_use {
    const struct sge_instance *best;
    int64_t cpus;
    int64_t usable; /* CPUs within the host's limit on slots */
    int64_t used;
    /* With those that are reserved: */
    int64_t slots_left; /* in all of its queues together */
    int64_t room;       /* under its own limit, if it has one; else the same */
};

static uint32_t index_of(const struct sge_cell *cell, const struct sge_instance *instance)
{
    return (uint32_t)(instance - cell->instances);
}

static int64_t slots_left_in(const struct sge_cell *cell, const struct sge_instance *instance)
{
    if (instance->condition != SGE_OPEN || instance->held)
        return 0;
    const struct sge_supply *own =
        sge_supply(cell, SGE_SLOTS, SGE_IN_QUEUE, index_of(cell, instance));
    int64_t left = sge_in_units(&cell->complexes[SGE_SLOTS], own->left);
    return max64(min64(left, instance->slots - instance->used - instance->reserved), 0);
}

static struct host_use use_of(const struct sge_cell *cell, uint32_t index)
{
    const struct sge_host *host = &cell->hosts[index];
    struct host_use use = {.best = &cell->instances[host->first_instance]};
    int64_t most_slots = 0;
    FOR_INSTANCES (instance, cell, index) {
        use.used += instance->used;
        use.slots_left += slots_left_in(cell, instance) + instance->reserved;
        most_slots = max64(most_slots, instance->slots);
        if (instance->condition > use.best->condition)
            use.best = instance;
    }
    use.cpus = host->cpus == UNKNOWN ? most_slots : host->cpus;
    const struct sge_supply *limit = sge_supply(cell, SGE_SLOTS, SGE_ON_HOST, host->first_instance);
    use.usable = sge_within_host_slots(cell, index, use.cpus);
    use.room = host->held ? 0
               : limit    ? sge_in_units(&cell->complexes[SGE_SLOTS], limit->left)
                          : use.slots_left;
    use.slots_left = min64(use.slots_left, use.room);
    return use;
}

int64_t sge_node_room(const struct sge_cell *cell, uint32_t host, enum resource resource)
{
    return resource == RESOURCE_CORES ? use_of(cell, host).room
                                      : cell->cluster->nodes[host].free.of[resource];
}

static int64_t total_cpus_of(const struct sge_instance *instance, const struct host_use *use)
{
    if (instance->condition == SGE_UNREACHABLE)
        return 0;
    return sge_is_open(instance->condition) ? min64(instance->slots, use->usable)
                                            : min64(instance->used, use->cpus);
}

/* lx-amd64, lx26-x86, darwin-arm64... */
static const char *platform_of(const char *arch)
{
    static const char *const names[][2] = {
        {"amd64", "x86_64"}, {"x86", "i686"}, {"arm64", "aarch64"}};
    const char *machine = strrchr(arch, '-') ? strrchr(arch, '-') + 1 : arch;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(machine, names[i][0]))
            return names[i][1];
    return machine;
}

/* Where an instance has no supply, a default is not taken, and the cell's may serve. */
static bool needs_no_supply(const struct sge_complex *complex)
{
    return complex->default_amount > 0 || complex->supplies[SGE_GLOBAL];
}

/* The host's own supply, or else its instances' together. They share its memory and GPUs. */
static struct sge_supply supply_of_host(const struct sge_cell *cell, uint32_t number, uint32_t host)
{
    const struct sge_complex *complex = &cell->complexes[number];
    const struct sge_supply *own =
        sge_supply(cell, number, SGE_ON_HOST, cell->hosts[host].first_instance);
    if (own)
        return *own;
    bool is_hardware = complex->resource == RESOURCE_MEMORY || sge_is_gpu(cell, complex);
    struct sge_supply all = {0};
    FOR_INSTANCES (instance, cell, host) {
        own = sge_supply(cell, number, SGE_IN_QUEUE, index_of(cell, instance));
        if (!own && !is_hardware && needs_no_supply(complex))
            return (struct sge_supply){true, INFINITY, INFINITY};
        if (own && is_hardware)
            all = (struct sge_supply){true, fmax(all.size, own->size), fmax(all.left, own->left)};
        else if (own)
            all = (struct sge_supply){true, all.size + own->size, all.left + own->left};
    }
    return all;
}

/* Where one consumable counts all GPUs, sites name their type in a resource of the host. */
static void add_gpu_type(struct sge_cell *cell, uint32_t host, struct node *node)
{
    static const char *const names[] = {"gpu_type", "gputype", "gpu_model"};
    char *type = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !type; i++)
        type = sge_host_value(cell, host, names[i]);
    enum resource resource =
        type ? cluster_resource(cell->cluster, type, NAMED_GPU_TYPE) : RESOURCE_NONE;
    if (resource != RESOURCE_NONE) {
        node->size.of[resource] = node->size.of[RESOURCE_GPUS];
        node->free.of[resource] = node->free.of[RESOURCE_GPUS];
    }
    free(type);
}

static void add_consumables(struct sge_cell *cell, uint32_t host, struct node *node)
{
    node->size.of[RESOURCE_MEMORY] = cell->hosts[host].memory_mb;
    if (!sge_knows(cell, SGE_COMPLEXES) || !sge_knows(cell, SGE_HOSTS))
        return;
    node->size.of[RESOURCE_GPUS] = node->free.of[RESOURCE_GPUS] = 0;
    for (uint32_t i = SGE_BUILTIN_COUNT; i < cell->complex_names.count; i++) {
        const struct sge_complex *complex = &cell->complexes[i];
        enum resource resource = complex->resource;
        if (resource == RESOURCE_NONE)
            continue;
        struct sge_supply supply = supply_of_host(cell, i, host);
        if (supply.exists) {
            node->size.of[resource] = sge_in_units(complex, supply.size);
            node->free.of[resource] = sge_in_units(complex, supply.left);
        }
        if (resource == RESOURCE_GPUS && supply.size > 0) {
            add_gpu_type(cell, host, node);
        } else if (resource != RESOURCE_GPUS && sge_is_gpu(cell, complex)) {
            node->size.of[RESOURCE_GPUS] += node->size.of[resource];
            node->free.of[RESOURCE_GPUS] += node->free.of[resource];
        }
    }
}

/* `members` has room for the host's instances. */
static struct node node_of(struct sge_cell *cell, uint32_t host, const struct host_use *use,
                           uint32_t *members)
{
    static const enum node_state states[] = {[SGE_UNREACHABLE] = NODE_DOWN,
                                             [SGE_FAULTY] = NODE_OTHER,
                                             [SGE_DISABLED] = NODE_OFFLINE,
                                             [SGE_OVERLOADED] = NODE_BUSY,
                                             [SGE_OPEN] = NODE_IDLE};
    static const enum node_availability availabilities[] = {[SGE_UNREACHABLE] = NODE_ABSENT,
                                                            [SGE_FAULTY] = NODE_DRAINING,
                                                            [SGE_DISABLED] = NODE_DRAINING,
                                                            [SGE_OVERLOADED] = NODE_BLOCKED,
                                                            [SGE_OPEN] = NODE_OPEN};
    enum sge_condition best = use->best->condition;
    struct node node = node_of_cpus(sge_host_name(cell, host), use->cpus,
                                    min64(max64(use->usable - use->used, 0), use->slots_left));
    node.reason = use->best->reason;
    node.platform = platform_of(cell->hosts[host].arch);
    node.state = states[best];
    node.availability = availabilities[best];
    node.total_cpus = 0;
    size_t count = 0;
    FOR_INSTANCES (instance, cell, host) {
        if (sge_is_open(instance->condition) || !sge_is_open(best))
            members[count++] = instance->queue;
        node.total_cpus += total_cpus_of(instance, use);
    }
    node.total_cpus = min64(node.total_cpus, sge_is_open(best) ? use->usable : use->cpus);
    node.queues = cluster_queue_set(cell->cluster, members, count);
    add_consumables(cell, host, &node);
    return node;
}

static void add_rule(struct sge_cell *cell, const struct sge_instance *instance,
                     struct node_rule rule)
{
    rule.queues = sge_queue_alone(cell, instance->queue);
    cluster_add_node_rule(cell->cluster, instance->host, rule);
}

/* A load threshold may name a consumable. The alarm comes once no more than that is left, and the
 * scheduler looks after each job. Gives the default jobs that start until then, or UNLIMITED. */
static int64_t jobs_until_alarm(struct sge_cell *cell, uint32_t index)
{
    int64_t jobs = UNLIMITED;
    char *copy = xstrdup(sge_settings(cell, "load_thresholds")[index]), *cursor = copy;
    for (char *word, *parts[2]; (word = text_next_word(&cursor, ", "));) {
        double threshold;
        if (text_split(word, '=', parts, 2) < 2 || !sge_parse_number(parts[1], &threshold))
            continue;
        uint32_t complex = sge_find_complex(cell, parts[0]);
        for (enum sge_level level = 0; complex != NOT_FOUND && level < SGE_LEVEL_COUNT; level++) {
            const struct sge_supply *supply = sge_supply(cell, complex, level, index);
            double each = sge_amount(cell, cell->default_request, complex, 1, true);
            if (supply && each > 0)
                jobs = min64(jobs, (int64_t)fmin(fmax(ceil((supply->left - threshold) / each), 0),
                                                 CORES_LIMIT));
        }
    }
    free(copy);
    return jobs;
}

static void add_supply_rules(struct sge_cell *cell, const struct sge_instance *instance,
                             int64_t room)
{
    uint32_t index = index_of(cell, instance);
    int64_t left = min64(slots_left_in(cell, instance), jobs_until_alarm(cell, index));
    if (left < room)
        add_rule(cell, instance, (struct node_rule){NODE_LEAVES, RESOURCE_CORES, .amount = left});
    for (uint32_t i = SGE_BUILTIN_COUNT; i < cell->complex_names.count; i++) {
        const struct sge_complex *complex = &cell->complexes[i];
        if (complex->resource == RESOURCE_NONE || !complex->supplies[SGE_IN_QUEUE])
            continue;
        const struct sge_supply *own = sge_supply(cell, i, SGE_IN_QUEUE, index);
        if (own || !(needs_no_supply(complex) || sge_supply(cell, i, SGE_ON_HOST, index)))
            add_rule(cell, instance,
                     (struct node_rule){NODE_LEAVES, complex->resource,
                                        .amount = own ? sge_in_units(complex, own->left) : 0});
    }
}

/* The slots and consumables of an advance reservation that has begun still show as left. */
static void add_reserved_rules(struct sge_cell *cell, const struct sge_instance *instance)
{
    struct node_rule rule = {NODE_RESERVES, RESOURCE_CORES, instance->reserved, ALL_QUEUES,
                             .until = instance->reserved_until};
    if (sge_supply(cell, SGE_SLOTS, SGE_ON_HOST, index_of(cell, instance)))
        cluster_add_node_rule(cell->cluster, instance->host, rule);
    else
        add_rule(cell, instance, rule);

    uint32_t request = instance->reserved_for;
    for (uint32_t i = SGE_BUILTIN_COUNT; request != NOT_FOUND && i < cell->complex_names.count;
         i++) {
        const struct sge_complex *complex = &cell->complexes[i];
        rule.resource = complex->resource;
        rule.amount = sge_in_units(complex, sge_amount(cell, request, i, instance->reserved,
                                                       instance->reserved == instance->granted));
        if (rule.resource != RESOURCE_NONE && rule.amount > 0 &&
            sge_supply(cell, i, SGE_ON_HOST, index_of(cell, instance)))
            cluster_add_node_rule(cell->cluster, instance->host, rule);
    }
}

static void add_host(struct sge_cell *cell, uint32_t host, uint32_t *members)
{
    struct cluster *cluster = cell->cluster;
    struct host_use use = use_of(cell, host);
    struct node described = node_of(cell, host, &use, members);
    cluster_add_node(cluster, &described);
    int64_t beyond_cpus = use.room - described.free.of[RESOURCE_CORES];
    if (beyond_cpus > 0 && described.availability == NODE_OPEN)
        cluster_add_node_rule(cluster, host,
                              (struct node_rule){NODE_ADDS, RESOURCE_CORES, .amount = beyond_cpus,
                                                 .queues = ALL_QUEUES});
    FOR_INSTANCES (instance, cell, host) {
        if (instance->reserved > 0)
            add_reserved_rules(cell, instance);
        if (sge_is_open(instance->condition))
            add_supply_rules(cell, instance, use.room);
    }

    struct node *node = &cluster->nodes[host];
    int64_t free_cpus = node_free(cluster, node, RESOURCE_CORES);
    if (use.best->condition == SGE_OPEN)
        node->state = node_state_by_use(use.used, use.used + free_cpus);
    FOR_INSTANCES (instance, cell, host) {
        cluster->queues[instance->queue].total_cpus += total_cpus_of(instance, &use);
        cluster->queues[instance->queue].free_cpus +=
            min64(slots_left_in(cell, instance), free_cpus);
    }
}

int64_t sge_lower_limit(const struct sge_instance *instance, enum sge_builtin hard)
{
    int64_t a = instance->limits_s[hard], b = instance->limits_s[hard + 1];
    return a == UNKNOWN || b == UNKNOWN ? max64(a, b) : min64(a, b);
}

/* The lower of the default request's hard and soft limit, or UNKNOWN. */
static int64_t default_limit(const struct sge_cell *cell, enum sge_builtin hard)
{
    int64_t lowest = UNKNOWN, seconds;
    for (uint32_t limit = hard; limit <= hard + 1; limit++) {
        const struct sge_term *term =
            sge_find_term(cell, cell->default_request, SGE_ASKS_RESOURCE, limit);
        if (term && sge_parse_limit(term->value, &seconds))
            lowest = lowest == UNKNOWN ? seconds : min64(lowest, seconds);
    }
    return lowest;
}

/* A job that asks for no time gets the limit of its instance, but the scheduler plans with
 * default_duration. One that asks for the hard limit is stopped by a lower soft one. */
static void set_default_job(const struct sge_cell *cell, struct queue *queue, int64_t hard_limit_s)
{
    int64_t walltime_s = default_limit(cell, SGE_H_RT), cputime_s = default_limit(cell, SGE_H_CPU);
    queue->default_cputime_s = cputime_s == UNKNOWN ? queue->max_cputime_s : cputime_s;
    queue->default_walltime_s = walltime_s == UNKNOWN ? queue->max_walltime_s
                                : walltime_s <= hard_limit_s
                                    ? min64(walltime_s, queue->max_walltime_s)
                                    : walltime_s;
    queue->keeps_default_walltime = walltime_s != UNKNOWN;
    struct shape *shape = &queue->default_job;
    *shape = sge_shape(cell, cell->default_request, 1);
    shape->need.of[RESOURCE_JOBS] = shape->need.of[RESOURCE_CORES] = 1;
    shape->need.of[RESOURCE_WALLTIME] = walltime_s == UNKNOWN ? cell->default_duration_s : 0;
    for (size_t i = 0; i < cell->complex_names.count; i++)
        if (cell->complexes[i].resource == RESOURCE_MEMORY &&
            cell->complexes[i].use == SGE_PER_SLOT)
            shape->memory_unit = MEMORY_PER_CPU;
}

/* A queue's h_vmem bounds what a job asks for each slot, but not a default. */
static void add_memory_limit(struct sge_cell *cell, uint32_t queue, double bytes)
{
    int64_t by_default = cell->cluster->queues[queue].default_job.need.of[RESOURCE_MEMORY];
    if (bytes > 0 && isfinite(bytes))
        cluster_add_limit(
            cell->cluster,
            &(struct limit){.kind = LIMIT_PER_CORE,
                            .resource = RESOURCE_MEMORY,
                            .most =
                                max64(sge_in_units(&(struct sge_complex){.type = SGE_BYTES}, bytes),
                                      by_default),
                            .queues = sge_queue_alone(cell, queue),
                            .source = "h_vmem"});
}

static void describe_queues(struct sge_cell *cell)
{
    struct cluster *cluster = cell->cluster;
    const char *const *memory_limits = sge_settings(cell, "h_vmem");
    struct largest {
        int64_t hard_limit_s;
        double bytes;
    } *largest = xcalloc(cluster->queue_count, sizeof *largest);
    for (size_t i = 0; i < cell->instance_count; i++) {
        const struct sge_instance *instance = &cell->instances[i];
        struct queue *queue = &cluster->queues[instance->queue];
        struct largest *own = &largest[instance->queue];
        queue->listed = true;
        if (queue->status != STATUS_PRODUCTION)
            queue->status = queue_status_of(true, sge_is_open(instance->condition));
        queue->max_walltime_s = max64(queue->max_walltime_s, sge_lower_limit(instance, SGE_H_RT));
        queue->max_cputime_s = max64(queue->max_cputime_s, sge_lower_limit(instance, SGE_H_CPU));
        own->hard_limit_s = max64(own->hard_limit_s, instance->limits_s[SGE_H_RT]);
        double bytes;
        own->bytes =
            fmax(own->bytes, sge_parse_number(memory_limits[i], &bytes) ? bytes : INFINITY);
    }
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        cluster->queues[i].total_cpus = cluster->queues[i].free_cpus = 0;
        set_default_job(cell, &cluster->queues[i], largest[i].hard_limit_s);
        add_memory_limit(cell, i, largest[i].bytes);
    }
    free(largest);
}

/* What a new job can name by itself. Other forced resources are part of its places. */
static void add_demands(struct sge_cell *cell, uint32_t number)
{
    const struct sge_complex *complex = &cell->complexes[number];
    enum resource resource = number == SGE_H_RT || number == SGE_S_RT ? RESOURCE_WALLTIME
                             : sge_is_gpu(cell, complex)              ? RESOURCE_GPUS
                                                                      : complex->resource;
    if (!complex->forced || resource >= RESOURCE_NAMED)
        return;
    const struct sge_places *having = sge_places_having(cell, number);
    for (uint32_t i = 0; i < cell->instance_count; i++)
        if (sge_place_is_in(having, i))
            add_rule(cell, &cell->instances[i],
                     (struct node_rule){NODE_DEMANDS, resource, .amount = 1});
}

static void add_admission_rules(struct sge_cell *cell)
{
    const struct sge_places *places = sge_places_of_new_job(cell);
    for (uint32_t i = 0; i < cell->instance_count; i++) {
        const struct sge_instance *instance = &cell->instances[i];
        int64_t limit_s = instance->limits_s[SGE_H_RT];
        if (is_finite(limit_s) && limit_s < cell->cluster->queues[instance->queue].max_walltime_s)
            add_rule(cell, instance,
                     (struct node_rule){NODE_ALLOWS, RESOURCE_WALLTIME, .amount = limit_s});
        if (!sge_place_is_in(places, i) || (!instance->batch && !instance->parallel))
            add_rule(cell, instance, (struct node_rule){NODE_REFUSES, .new_jobs_only = true});
        else if (!instance->batch)
            add_rule(cell, instance,
                     (struct node_rule){NODE_DEMANDS, RESOURCE_CORES, 2, .new_jobs_only = true});
    }
    for (uint32_t i = 0; i < cell->complex_names.count; i++)
        add_demands(cell, i);
}

void sge_describe_nodes(struct sge_cell *cell)
{
    uint32_t *members = xcalloc(cell->instance_count, sizeof *members);
    describe_queues(cell);
    for (uint32_t host = 0; host < cell->host_names.count; host++)
        add_host(cell, host, members);
    add_admission_rules(cell);
    free(members);
}
