#include "ldif/environments.h"

#include <inttypes.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "ldif/attributes.h"

/* For a site that describes its nodes itself, and for a stored snapshot without kinds. */
static struct node_kind kind_of_all(const struct snapshot *snapshot, const struct ce_config *ce)
{
    const int64_t *of = snapshot->cluster.of;
    struct node_kind kind = {
        .nodes = UNKNOWN,
        .capacity_cpus = of[FIGURE_CAPACITY_CPUS],
        .cpus = known_or(ce->node_cpus, of[FIGURE_NODE_CPUS]),
        .memory_mb = known_or(ce->node_memory_mb, of[FIGURE_NODE_MEMORY]),
        .platform = snapshot->kind_count ? snapshot->kinds->platform : "",
    };
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (figure_table[figure].unit == UNIT_NODES && of[figure] != UNKNOWN)
            kind.nodes = capped_sum(known_or(kind.nodes, 0), of[figure]);
    return kind;
}

/* A node that is down may show no memory, which both schemas demand. It is published among the
 * commonest nodes that are otherwise like it. Gives their index, or the kind's own. */
static size_t published_kind(const struct snapshot *snapshot, size_t index)
{
    const struct node_kind *own = &snapshot->kinds[index];
    for (size_t i = 0; own->memory_mb == UNKNOWN && i < snapshot->kind_count; i++) {
        const struct node_kind *other = &snapshot->kinds[i];
        if (other->memory_mb != UNKNOWN && other->cpus == own->cpus && other->gpus == own->gpus &&
            (!*own->platform || text_equal(other->platform, own->platform)))
            return i;
    }
    return index;
}

static void add_kinds(struct environments *all, const struct snapshot *snapshot)
{
    const struct node_kind *kinds = snapshot->kinds;
    for (size_t i = 0; i < snapshot->kind_count; i++) {
        if (kinds[i].cpus <= 0 || published_kind(snapshot, i) != i)
            continue;
        struct node_kind kind = kinds[i];
        for (size_t other = 0; other < snapshot->kind_count; other++)
            if (other != i && published_kind(snapshot, other) == i) {
                kind.nodes = capped_sum(kind.nodes, kinds[other].nodes);
                kind.capacity_cpus = capped_sum(kind.capacity_cpus, kinds[other].capacity_cpus);
            }
        all->items[all->count++].kind = kind;
    }
}

/* ARC's client judges every job by the first environment alone. */
static void put_largest_first(struct environments all, size_t queue_count)
{
    struct environment *largest = NULL;
    for (struct environment *one = all.items; one != all.items + all.count; one++)
        if (memchr(one->kind.serves, true, queue_count) &&
            (!largest || one->kind.memory_mb > largest->kind.memory_mb))
            largest = one;
    if (!largest)
        return;
    struct environment first = *all.items;
    *all.items = *largest;
    *largest = first;
}

/* Accounting adds up the SubClusters, so a figure of all nodes is divided by their CPUs. The first
 * takes what rounding leaves. */
static int64_t part_of(struct environments all, size_t index, int64_t whole)
{
    double cpus = 0;
    for (size_t i = 0; i < all.count; i++)
        cpus += (double)max64(all.items[i].kind.capacity_cpus, 1);
    int64_t left = whole;
    for (size_t i = 1; i < all.count && whole != UNKNOWN; i++) {
        double share = (double)max64(all.items[i].kind.capacity_cpus, 1) / cpus;
        int64_t part = (int64_t)((double)min64(whole, INT32_MAX) * share);
        if (i == index)
            return part;
        left -= part;
    }
    return left;
}

static const char *glue2_platform(const char *platform)
{
    static const char *const names[][2] = {
        {"x86_64", "amd64"}, {"i686", "i386"}, {"ppc64", "powerpc"}, {"ppc64le", "powerpc"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(platform, names[i][0]))
            return names[i][1];
    return platform;
}

/* The configured platform cannot be that of nodes which the scheduler shows to differ. */
static void name_platforms(struct environments all, const char *configured)
{
    const char *seen = "";
    bool mixed = false;
    for (size_t i = 0; i < all.count; i++) {
        const char *platform = all.items[i].kind.platform;
        mixed |= *seen && *platform && !text_equal(seen, platform);
        seen = *platform ? platform : seen;
    }
    for (struct environment *one = all.items; one != all.items + all.count; one++) {
        bool own = *one->kind.platform && (mixed || !configured);
        one->glue1_platform = own ? one->kind.platform : configured;
        one->glue2_platform = own ? glue2_platform(one->kind.platform) : configured;
    }
}

/* By the hardware, so that an ID stays when another kind comes or goes. */
static void add_suffix(struct buffer *out, const struct node_kind *kind,
                       const struct node_kind *first, struct identity *identity)
{
    buffer_printf(out, "-%" PRId64 "cpu", kind->cpus);
    if (kind->memory_mb != UNKNOWN)
        buffer_printf(out, "-%" PRId64 "mb", kind->memory_mb);
    for (size_t i = 0; i < kind->gpu_types.count; i++) {
        const struct gpu_count *gpus = &kind->gpu_types.types[i];
        buffer_printf(out, "-%" PRId64 "x%s", gpus->total,
                      *gpus->type ? identity_word(identity, gpus->type) : "gpu");
    }
    if (*kind->platform && !text_equal(kind->platform, first->platform))
        buffer_printf(out, "-%s", identity_word(identity, kind->platform));
}

static void name_environments(struct environments all, struct identity *identity)
{
    struct intern_table subclusters = {0}, ids = {0};
    struct buffer suffix = {0};
    for (struct environment *one = all.items; one != all.items + all.count; one++) {
        buffer_truncate(&suffix, 0);
        if (one != all.items)
            add_suffix(&suffix, &one->kind, &all.items->kind, identity);
        one->subcluster_id =
            identity_join(identity, &subclusters, identity->subcluster_id, buffer_text(&suffix));
        one->id = identity_join(identity, &ids, identity->environment_id, buffer_text(&suffix));
    }
    buffer_free(&suffix);
    intern_free(&subclusters);
    intern_free(&ids);
}

struct environments environments_list(const struct snapshot *snapshot, struct identity *identity)
{
    const struct ce_config *ce = identity->ce;
    struct environments all = {
        arena_alloc(&identity->arena, (snapshot->kind_count + 1) * sizeof *all.items), 0};
    if (ce->node_cpus == UNKNOWN && ce->node_memory_mb == UNKNOWN)
        add_kinds(&all, snapshot);
    if (ce->flavour == FLAVOUR_ARC)
        put_largest_first(all, snapshot->queue_count);
    if (all.count == 0)
        all.items[all.count++].kind = kind_of_all(snapshot, ce);

    for (size_t i = 0; i < all.count; i++) {
        all.items[i].physical_cpus = part_of(all, i, ce->physical_cpus);
        all.items[i].logical_cpus =
            known_or(part_of(all, i, ce->logical_cpus), all.items[i].kind.capacity_cpus);
        bool too_little = ce->node_virtual_memory_mb < all.items[i].kind.memory_mb && all.count > 1;
        all.items[i].virtual_memory_mb = too_little ? UNKNOWN : ce->node_virtual_memory_mb;
    }
    name_platforms(all, ce->platform);
    name_environments(all, identity);
    return all;
}

bool environment_serves(struct environments all, const struct environment *one, size_t queue)
{
    if (!one->kind.serves || one->kind.serves[queue])
        return true;
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].kind.serves[queue])
            return false;
    return true;
}
