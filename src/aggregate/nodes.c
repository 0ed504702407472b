#include "aggregate/nodes.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

/* For each platform and set of GPUs. With more, nodes that differ more become one kind. */
#define KINDS_MAX 8
/* Nodes that were built alike report memory that differs by up to this part. */
#define MEMORY_SPREAD 0.05

static bool is_gpu_type(const struct cluster *cluster, enum resource resource)
{
    return resource >= RESOURCE_NAMED && cluster->resources[resource].kind == NAMED_GPU_TYPE;
}

struct node_sums {
    struct resources size, total, free;
};

static void add_to_sums(struct node_sums *sums, enum resource resource, int64_t size, int64_t total,
                        int64_t left)
{
    sums->size.of[resource] += max64(size, 0);
    sums->total.of[resource] = sum_if_known(sums->total.of[resource], total);
    sums->free.of[resource] = sum_if_known(sums->free.of[resource], left);
}

static void add_node(const struct cluster *cluster, struct node_sums *sums, const struct node *node)
{
    for (enum resource resource = RESOURCE_CORES; resource < cluster->resource_count; resource++) {
        if (resource > RESOURCE_GPUS && !is_gpu_type(cluster, resource))
            continue;
        int64_t left = node_free(cluster, node, resource);
        /* A reservation may name GPUs and no type. */
        if (resource > RESOURCE_GPUS && left > 0)
            left = min64(left, node_free(cluster, node, RESOURCE_GPUS));
        add_to_sums(sums, resource, node->size.of[resource], node_total(node, resource), left);
    }
}

static void add_sums(const struct cluster *cluster, struct node_sums *sums,
                     const struct node_sums *more)
{
    for (enum resource resource = RESOURCE_CORES; resource < cluster->resource_count; resource++)
        add_to_sums(sums, resource, more->size.of[resource], more->total.of[resource],
                    more->free.of[resource]);
}

static int64_t less_if_known(int64_t all, int64_t part)
{
    return all == UNKNOWN || part == UNKNOWN ? UNKNOWN : max64(all - part, 0);
}

static int compare_types(const void *a, const void *b)
{
    return strcmp(((const struct gpu_count *)a)->type, ((const struct gpu_count *)b)->type);
}

static struct gpu_counts list_gpus(const struct cluster *cluster, const struct node_sums *sums,
                                   struct snapshot *snapshot)
{
    struct gpu_counts gpus = {0};
    struct gpu_count untyped = {"", sums->total.of[RESOURCE_GPUS], sums->free.of[RESOURCE_GPUS]};
    int64_t untyped_size = sums->size.of[RESOURCE_GPUS];
    if (untyped_size <= 0 || untyped.total == UNKNOWN)
        return gpus;
    gpus.types = arena_alloc(&snapshot->arena, cluster->resource_count * sizeof *gpus.types);
    for (enum resource type = RESOURCE_NAMED; type < cluster->resource_count; type++) {
        if (!is_gpu_type(cluster, type) || sums->size.of[type] <= 0)
            continue;
        gpus.types[gpus.count++] =
            (struct gpu_count){snapshot_keep(snapshot, cluster->resources[type].name),
                               sums->total.of[type], sums->free.of[type]};
        untyped_size -= sums->size.of[type];
        untyped.total = less_if_known(untyped.total, sums->total.of[type]);
        untyped.free = less_if_known(untyped.free, sums->free.of[type]);
    }
    qsort(gpus.types, gpus.count, sizeof *gpus.types, compare_types);
    if (untyped_size > 0)
        gpus.types[gpus.count++] = untyped;
    return gpus;
}

static void set_sums(struct figures *figures, const struct node_sums *sums)
{
    figures->of[FIGURE_TOTAL_GPUS] = sums->total.of[RESOURCE_GPUS];
    figures->of[FIGURE_FREE_GPUS] = sums->free.of[RESOURCE_GPUS];
    figures->of[FIGURE_TOTAL_MEMORY] = sums->total.of[RESOURCE_MEMORY];
    figures->of[FIGURE_FREE_MEMORY] = sums->free.of[RESOURCE_MEMORY];
}

/* Queues share nodes, so the cluster's figures are no sums over queues. */
static void count_resources(const struct capacity *capacity, struct snapshot *snapshot)
{
    const struct cluster *cluster = capacity->cluster;
    struct node_sums all = {0}, *of_set = xcalloc(cluster->queue_set_count, sizeof *of_set);
    struct node_sums *of_queue = xcalloc(cluster->queue_count, sizeof *of_queue);
    for (size_t i = 0; i < cluster->node_count; i++)
        add_node(cluster, &of_set[cluster->nodes[i].queues], &cluster->nodes[i]);
    for (size_t set = 0; set < cluster->queue_set_count; set++) {
        add_sums(cluster, &all, &of_set[set]);
        for (size_t i = 0; i < cluster->queue_sets[set].count; i++)
            add_sums(cluster, &of_queue[cluster->queue_sets[set].members[i]], &of_set[set]);
    }
    set_sums(&snapshot->cluster, &all);
    snapshot->cluster.of[FIGURE_TOTAL_CPUS] = all.total.of[RESOURCE_CORES];
    snapshot->cluster.of[FIGURE_FREE_CPUS] = all.free.of[RESOURCE_CORES];
    snapshot->gpus = list_gpus(cluster, &all, snapshot);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *queue = &snapshot->queues[i];
        const struct queue_pools *own = &capacity->pools.of_queue[queue->queue];
        if (own->unknown || own->node_most.of[RESOURCE_CORES] == UNKNOWN)
            continue;
        set_sums(&queue->figures, &of_queue[queue->queue]);
        queue->gpus = list_gpus(cluster, &of_queue[queue->queue], snapshot);
    }
    free(of_queue);
    free(of_set);
}

static void count_nodes(const struct cluster *cluster, int64_t *of)
{
    static const enum figure figure_of[NODE_STATE_COUNT] = {
        [NODE_BUSY] = FIGURE_BUSY_NODES,       [NODE_FREE] = FIGURE_FREE_NODES,
        [NODE_IDLE] = FIGURE_IDLE_NODES,       [NODE_DOWN] = FIGURE_DOWN_NODES,
        [NODE_OFFLINE] = FIGURE_OFFLINE_NODES, [NODE_OTHER] = FIGURE_OTHER_NODES,
    };
    for (size_t state = 0; state < NODE_STATE_COUNT; state++)
        of[figure_of[state]] = 0;
    of[FIGURE_CAPACITY_CPUS] = 0;
    for (const struct node *node = cluster->nodes;
         node != END_OF(cluster->nodes, cluster->node_count); node++) {
        of[figure_of[node->state]]++;
        of[FIGURE_CAPACITY_CPUS] =
            sum_if_known(of[FIGURE_CAPACITY_CPUS], node->size.of[RESOURCE_CORES]);
    }
}

/* Nodes of exactly one size. Only those of one family may become one kind. */
struct size {
    struct size_key {
        int64_t family, cpus, memory_mb;
    } key;
    uint32_t first_node; /* an index in the cluster's nodes */
    uint32_t number;     /* in the order in which they were found */
    int64_t nodes;
};

/* The sizes that one kind spans. */
struct span {
    struct size_key least, most;
    uint32_t first_node, number;
    int64_t nodes, capacity_cpus;
};

/* A node that is down may show none, and then counts as one of the only platform. */
static bool has_several_platforms(const struct cluster *cluster)
{
    const char *seen = "";
    for (size_t i = 0; i < cluster->node_count; i++) {
        const char *platform = cluster->nodes[i].platform;
        if (*seen && *platform && strcmp(seen, platform) != 0)
            return true;
        seen = *platform ? platform : seen;
    }
    return false;
}

/* The same platform and GPUs, with CPUs and memory that are known or not. */
static uint32_t family_of(const struct cluster *cluster, const struct node *node, bool by_platform,
                          struct intern_table *families, struct buffer *key)
{
    const int64_t *size = node->size.of;
    const int64_t head[] = {size[RESOURCE_GPUS], min64(size[RESOURCE_CORES], 1),
                            min64(size[RESOURCE_MEMORY], 1)};
    buffer_truncate(key, 0);
    buffer_add(key, head, sizeof head);
    for (enum resource type = RESOURCE_NAMED; type < cluster->resource_count; type++)
        if (is_gpu_type(cluster, type))
            buffer_add(key, &size[type], sizeof size[type]);
    buffer_add_text(key, by_platform ? node->platform : "");
    return intern_add_bytes(families, key->bytes, key->length);
}

/* Gives each node the number of its size. */
static struct size *list_sizes(const struct cluster *cluster, uint32_t *of_node, size_t *count)
{
    struct intern_table families = {0}, keys = {0};
    struct buffer scratch = {0};
    struct size *sizes = xcalloc(cluster->node_count, sizeof *sizes);
    bool by_platform = has_several_platforms(cluster);
    for (uint32_t i = 0; i < cluster->node_count; i++) {
        const struct node *node = &cluster->nodes[i];
        struct size_key key = {family_of(cluster, node, by_platform, &families, &scratch),
                               node->size.of[RESOURCE_CORES], node->size.of[RESOURCE_MEMORY]};
        struct size *size = &sizes[of_node[i] = intern_add_bytes(&keys, &key, sizeof key)];
        if (size->nodes++ == 0)
            *size = (struct size){key, i, of_node[i], 1};
    }
    *count = keys.count;
    buffer_free(&scratch);
    intern_free(&keys);
    intern_free(&families);
    return sizes;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct size_key *a = left, *b = right;
    int64_t difference = a->family != b->family ? a->family - b->family
                         : a->cpus != b->cpus   ? a->cpus - b->cpus
                                                : a->memory_mb - b->memory_mb;
    return (difference > 0) - (difference < 0);
}

static bool stays_within(int64_t least, int64_t most, int64_t amount, double spread)
{
    least = min64(least, amount);
    return (double)(max64(most, amount) - least) <= spread * (double)max64(least, 0);
}

static bool takes_size(const struct span *span, struct size_key size, double spread)
{
    return stays_within(span->least.cpus, span->most.cpus, size.cpus, spread - MEMORY_SPREAD) &&
           stays_within(span->least.memory_mb, span->most.memory_mb, size.memory_mb, spread);
}

/* Sorts the sizes of one family into spans from `first` on, and gives their number. 0 if that
 * would be too many. */
static uint32_t span_family(const struct size *sizes, size_t count, double spread,
                            struct span *spans, uint32_t first, uint32_t *span_of_size)
{
    uint32_t end = first;
    for (const struct size *size = sizes; size != sizes + count; size++) {
        uint32_t at = first;
        while (at < end && !takes_size(&spans[at], size->key, spread))
            at++;
        if (at == first + KINDS_MAX)
            return 0;
        if (at == end)
            spans[end++] = (struct span){size->key, size->key, size->first_node, at, 0, 0};
        struct span *span = &spans[span_of_size[size->number] = at];
        span->most.cpus = size->key.cpus;
        span->least.memory_mb = min64(span->least.memory_mb, size->key.memory_mb);
        span->most.memory_mb = max64(span->most.memory_mb, size->key.memory_mb);
        span->first_node = (uint32_t)min64(span->first_node, size->first_node);
        span->nodes += size->nodes;
        span->capacity_cpus += size->nodes * max64(size->key.cpus, 0);
    }
    return end - first;
}

static int most_common_first(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int difference = (b->least.cpus > 0) - (a->least.cpus > 0);
    if (difference == 0)
        difference = (b->nodes > a->nodes) - (b->nodes < a->nodes);
    return difference ? difference : a->first_node < b->first_node ? -1 : 1;
}

static void add_kind(const struct cluster *cluster, const struct span *span,
                     struct snapshot *snapshot)
{
    const struct node *node = &cluster->nodes[span->first_node];
    struct node_sums one = {node->size, node->size, {{0}}};
    struct node_kind kind = {
        .nodes = span->nodes,
        .capacity_cpus = span->least.cpus == UNKNOWN ? UNKNOWN : span->capacity_cpus,
        .cpus = span->least.cpus,
        .memory_mb = span->least.memory_mb,
        .gpus = node->size.of[RESOURCE_GPUS],
        .gpu_types = list_gpus(cluster, &one, snapshot),
        .platform = "",
        .serves = arena_alloc(&snapshot->arena, snapshot->queue_count + 1),
    };
    for (size_t i = 0; i < kind.gpu_types.count; i++)
        kind.gpu_types.types[i].free = UNKNOWN;
    *APPEND(snapshot->kinds, snapshot->kind_count) = kind;
}

static void find_kinds(const struct cluster *cluster, struct snapshot *snapshot)
{
    uint32_t *of_node = arena_alloc(&snapshot->arena, (cluster->node_count + 1) * sizeof *of_node);
    size_t size_count;
    struct size *sizes = list_sizes(cluster, of_node, &size_count);
    struct span *spans = xcalloc(size_count, sizeof *spans);
    uint32_t *span_of_size = xcalloc(size_count, sizeof *span_of_size), span_count = 0;
    qsort(sizes, size_count, sizeof *sizes, compare_sizes);
    for (size_t first = 0, end = 0; first < size_count; first = end) {
        while (end < size_count && sizes[end].key.family == sizes[first].key.family)
            end++;
        uint32_t added;
        double spread = MEMORY_SPREAD;
        while (!(added = span_family(sizes + first, end - first, spread, spans, span_count,
                                     span_of_size)))
            spread *= 1.5;
        span_count += added;
    }

    qsort(spans, span_count, sizeof *spans, most_common_first);
    uint32_t *kind_of_span = xcalloc(span_count, sizeof *kind_of_span);
    for (uint32_t i = 0; i < span_count; i++) {
        kind_of_span[spans[i].number] = i;
        add_kind(cluster, &spans[i], snapshot);
    }
    for (size_t i = 0; i < cluster->node_count; i++) {
        of_node[i] = kind_of_span[span_of_size[of_node[i]]];
        struct node_kind *kind = &snapshot->kinds[of_node[i]];
        if (!*kind->platform)
            kind->platform = snapshot_keep(snapshot, cluster->nodes[i].platform);
    }
    snapshot->kind_of_node = of_node;
    free(kind_of_span);
    free(span_of_size);
    free(spans);
    free(sizes);
}

static void link_kinds(const struct cluster *cluster, struct snapshot *snapshot)
{
    size_t *place = xcalloc(cluster->queue_count, sizeof *place); /* in the snapshot, plus 1 */
    for (size_t i = 0; i < snapshot->queue_count; i++)
        place[snapshot->queues[i].queue] = i + 1;
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct queue_set *set = &cluster->queue_sets[cluster->nodes[i].queues];
        for (size_t member = 0; member < set->count; member++)
            if (place[set->members[member]])
                snapshot->kinds[snapshot->kind_of_node[i]].serves[place[set->members[member]] - 1] =
                    true;
    }
    free(place);
}

void aggregate_nodes(const struct capacity *capacity, struct snapshot *snapshot)
{
    count_nodes(capacity->cluster, snapshot->cluster.of);
    count_resources(capacity, snapshot);
    find_kinds(capacity->cluster, snapshot);
    link_kinds(capacity->cluster, snapshot);
    if (snapshot->kind_count > 0 && snapshot->kinds->cpus > 0) {
        snapshot->cluster.of[FIGURE_NODE_CPUS] = snapshot->kinds->cpus;
        snapshot->cluster.of[FIGURE_NODE_MEMORY] = snapshot->kinds->memory_mb;
    }
}
