/* The limits as figures, and verdicts in words. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/number.h"
#include "capacity/capacity.h"

static int64_t tighter(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? max64(a, b) : min64(a, b);
}

static int64_t tightest_row(const struct capacity *capacity, uint32_t queue, enum limit_kind kind,
                            enum resource resource)
{
    const struct row_list *rows = &capacity->limits.of_queue[queue];
    int64_t most = UNKNOWN;
    for (size_t i = 0; i < rows->count; i++) {
        const struct limit *limit = &capacity->cluster->limits[rows->rows[i]];
        if (limit->kind == kind && limit->resource == resource && limit_binds_everyone(limit))
            most = tighter(most, limit->most);
    }
    return most;
}

int64_t capacity_most(const struct capacity *capacity, uint32_t queue, enum limit_kind kind,
                      enum resource resource)
{
    const struct queue *facts = &capacity->cluster->queues[queue];
    const struct queue_pools *own = &capacity->pools.of_queue[queue];
    int64_t most = tightest_row(capacity, queue, kind, resource);
    if (kind != LIMIT_PER_JOB)
        return most;
    if (resource == RESOURCE_WALLTIME)
        return tighter(most, facts->max_walltime_s);
    int64_t of_all = tightest_row(capacity, queue, LIMIT_RUNNING, resource);
    most = tighter(most, is_finite(of_all) && of_all > 0 ? of_all : UNKNOWN);
    bool has_nodes = !own->unknown && own->capacity_cpus > 0;
    int64_t on_node = tighter(tightest_row(capacity, queue, LIMIT_PER_NODE, resource),
                              has_nodes ? own->node_most.of[resource] : UNKNOWN);
    if (resource != RESOURCE_CORES)
        return tighter(tighter(most, on_node),
                       tightest_row(capacity, queue, LIMIT_PER_CORE, resource));
    int64_t nodes =
        facts->default_job.pieces == 1 && !facts->default_job.apart && !facts->spans_nodes
            ? 1
            : tightest_row(capacity, queue, LIMIT_PER_JOB, RESOURCE_NODES);
    if (is_finite(nodes) && is_finite(on_node))
        most = tighter(most, capped_product(nodes, on_node));
    return tighter(most, has_nodes ? own->capacity_cpus : UNKNOWN);
}

/* The member's tightest limit on running jobs that holders of one kind have, or NOT_FOUND. */
static uint32_t tightest_usage(const struct limits *limits, enum holder holder)
{
    uint32_t tightest = NOT_FOUND;
    for (size_t i = 0; i < limits->bound_count; i++) {
        const struct limit *limit = limits_bound(limits, i)->limit;
        if (limit->holder == holder && limit->kind == LIMIT_RUNNING &&
            limit->resource == RESOURCE_JOBS && is_finite(limit->most) &&
            (tightest == NOT_FOUND || limit->most < limits->usages[tightest].limit->most))
            tightest = limits->bound[i];
    }
    return tightest;
}

/* Limits of one kind of holder bind a VO if each member has one: it may then run their sum. */
static int64_t sum_over_members(struct capacity *capacity, uint32_t queue, const struct vo *vo,
                                enum holder holder)
{
    struct intern_table counted = {0};
    int64_t sum = vo->members.count ? 0 : UNKNOWN;
    for (size_t i = 0; i < vo->members.count && sum != UNKNOWN; i++) {
        limits_bind(&capacity->limits, &capacity->cluster->owners[vo->members.owners[i]],
                    (struct queue_set){&queue, 1}, NULL);
        uint32_t usage = tightest_usage(&capacity->limits, holder);
        size_t known = counted.count;
        if (usage == NOT_FOUND)
            sum = UNKNOWN;
        else if (intern_add_bytes(&counted, &usage, sizeof usage) == known)
            sum += min64(capacity->limits.usages[usage].limit->most, TASKS_LIMIT);
    }
    intern_free(&counted);
    return sum;
}

int64_t capacity_most_jobs_of_vo(struct capacity *capacity, uint32_t queue, uint32_t vo)
{
    const struct vo *facts = &capacity->cluster->vos[vo];
    int64_t most = tightest_row(capacity, queue, LIMIT_RUNNING, RESOURCE_JOBS);
    unsigned holders = capacity->cluster->holders & facts->known_holders;
    for (enum holder holder = 0; holder < HOLDER_COUNT; holder++)
        if (holders >> holder & 1)
            most = tighter(most, sum_over_members(capacity, queue, facts, holder));
    return most;
}

const char *const limited_by_keys[] = {
    [LIMITED_BY_CPUS] = "cpus",
    [LIMITED_BY_NODES] = "nodes",
    [LIMITED_BY_MEMORY] = "memory",
    [LIMITED_BY_RESOURCE] = "resource",
    [LIMITED_BY_GPUS] = "gpus",
    [LIMITED_BY_PLAN] = "plan",
    [LIMITED_BY_RESERVATION] = "reservation",
    [LIMITED_BY_LIMIT] = "limit",
    [LIMITED_BY_STATUS] = "status",
    [LIMITED_BY_UNKNOWN] = "unknown",
};

static void add_unit(struct buffer *out, const struct cluster *cluster, enum resource resource,
                     bool several)
{
    static const char *const units[RESOURCE_NAMED] = {"job", "core", "MB", "GPU", "node", "second"};
    const struct named_resource *named = &cluster->resources[resource];
    if (resource >= RESOURCE_NAMED)
        buffer_printf(out, named->kind == NAMED_GPU_TYPE ? "%s GPU" : "%s", named->name);
    else
        buffer_add_text(out, units[resource]);
    bool countable =
        resource < RESOURCE_NAMED ? resource != RESOURCE_MEMORY : named->kind == NAMED_GPU_TYPE;
    if (several && countable)
        buffer_add_char(out, 's');
}

static void add_amount(struct buffer *out, const struct cluster *cluster, enum resource resource,
                       int64_t amount)
{
    buffer_printf(out, "%" PRId64 " ", amount);
    add_unit(out, cluster, resource, amount != 1);
}

static void add_refusal(struct buffer *out, const struct cluster *cluster,
                        const struct verdict *verdict)
{
    static const char *const words[] = {
        [REFUSAL_FULL] = "is full, at its limit of ",
        [REFUSAL_CLOSED] = "accepts no jobs at present",
        [REFUSAL_ROUTE] = "routes to no queue that would take it",
        [REFUSAL_TOO_SMALL] = "takes only jobs of at least ",
        [REFUSAL_TOO_LARGE] = "can give a job at most ",
        [REFUSAL_WALLTIME] = "allows a walltime of at most ",
        [REFUSAL_CORES] = "can give a job at most ",
        [REFUSAL_ACCESS] = "is not open to that VO or user",
    };
    if (verdict->refusal == REFUSAL_TOO_LARGE && verdict->most == UNKNOWN) {
        buffer_add_text(out, "has too few nodes with all that the job needs");
        return;
    }
    buffer_add_text(out, words[verdict->refusal]);
    if (verdict->refusal == REFUSAL_WALLTIME)
        buffer_add_text(out, format_duration(verdict->most).text);
    else if (verdict->most != UNKNOWN)
        add_amount(out, cluster, verdict->resource, verdict->most);
}

static void add_limit(struct buffer *out, const struct cluster *cluster, const struct limit *limit)
{
    static const char *const holders[HOLDER_COUNT] = {
        "a",         "the VO's",     "a group's",    "a group's",
        "a user's",  "an account's", "an account's", "a QOS's",
        "an array's"};
    if (limit->kind == LIMIT_CLOSED) {
        buffer_add_text(out, limit->from > cluster->now ? "closes before the job would end"
                                                        : "starts no job at this time");
    } else if (limit->kind == LIMIT_REACHED) {
        buffer_add_text(out, "holds back a like job at a limit");
    } else if (limit->kind == LIMIT_BUDGET) {
        buffer_printf(out, "is bound by %s budget", holders[limit->holder]);
    } else {
        buffer_printf(out, "is bound by %s limit", holders[limit->holder]);
        if (limit->most < CORES_LIMIT || limit->resource != RESOURCE_CORES) {
            buffer_add_text(out, " of ");
            add_amount(out, cluster, limit->resource, limit->most);
        }
    }
}

char *verdict_words(const struct cluster *cluster, const struct verdict *verdict)
{
    static const char *const words[LIMITED_BY_COUNT] = {
        [LIMITED_BY_CPUS] = "runs out of CPUs",
        [LIMITED_BY_NODES] = "runs out of nodes that are up and open to the job",
        [LIMITED_BY_MEMORY] = "runs out of memory",
        [LIMITED_BY_PLAN] = "keeps nodes for a waiting job",
        [LIMITED_BY_RESERVATION] = "has reserved nodes",
        [LIMITED_BY_STATUS] = "starts no jobs at present",
        [LIMITED_BY_UNKNOWN] = "has CPUs or policy that cannot be read",
    };
    struct buffer out = {0};
    if (verdict->refusal != REFUSAL_NONE) {
        add_refusal(&out, cluster, verdict);
    } else if (verdict->limited_by == LIMITED_BY_LIMIT) {
        add_limit(&out, cluster, verdict->limit);
    } else if (words[verdict->limited_by]) {
        buffer_add_text(&out, words[verdict->limited_by]);
    } else {
        buffer_add_text(&out, verdict->resource == RESOURCE_JOBS ? "runs out of places for "
                                                                 : "runs out of ");
        add_unit(&out, cluster, verdict->resource, true);
    }
    if (verdict->limit && *verdict->limit->source && verdict->limited_by != LIMITED_BY_UNKNOWN)
        buffer_printf(&out, " (%s)", verdict->limit->source);
    return out.bytes;
}
