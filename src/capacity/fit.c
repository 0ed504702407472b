#include "capacity/fit.h"

#include <stdlib.h>

#include "base/number.h"

/* After this many reservations in a row, the wait is called unknown. */
#define RESERVATIONS_TO_PASS 64

void placement_divide(struct placement *job, const struct cluster *cluster)
{
    const int64_t *need = job->shape.need.of;
    int64_t cores = max64(need[RESOURCE_CORES], 1);
    if (job->shape.uneven) {
        job->shape.apart = false;
        job->shape.pieces = 0;
        job->pieces = cores;
        job->piece = (struct resources){{1, 1}};
        job->needs = 1U << RESOURCE_JOBS | 1U << RESOURCE_CORES;
        return;
    }
    /* A job whose cores may lie anywhere still has its share of them beside each GPU. */
    job->pieces = job->shape.pieces         ? min64(job->shape.pieces, cores)
                  : need[RESOURCE_GPUS] > 0 ? min64(cores, need[RESOURCE_GPUS])
                                            : cores;
    job->piece = (struct resources){{1, cores / job->pieces}};
    job->needs = 1U << RESOURCE_JOBS | 1U << RESOURCE_CORES;
    for (enum resource resource = RESOURCE_MEMORY; resource < cluster->resource_count; resource++) {
        bool on_nodes = resource < RESOURCE_NAMED
                            ? resource <= RESOURCE_GPUS
                            : cluster->resources[resource].kind != NAMED_SHARED;
        if (need[resource] <= 0 || !on_nodes)
            continue;
        job->piece.of[resource] = divide_up(need[resource], job->pieces);
        job->needs |= 1U << resource;
    }
    if (job->shape.memory_unit == MEMORY_WHOLE_NODE)
        job->needs |= 1U << RESOURCE_MEMORY;
}

static bool is_about(const struct cluster *cluster, const struct node_rule *rule,
                     const struct placement *job)
{
    return !(rule->new_jobs_only && job->is_queued) &&
           cluster_set_holds(cluster, rule->queues, job->queue) &&
           owner_set_holds(cluster, rule->among, job->owner);
}

static bool keeps_room(const struct node_rule *rule, const struct placement *job,
                       enum node_view view, int64_t at)
{
    bool counts = rule->kind == NODE_RESERVES ||
                  (rule->kind == NODE_PLANS && view == AS_IT_IS && !job->is_queued);
    return counts && at != UNKNOWN && runs_into(at, job->length_s, rule->from, rule->until);
}

/* What is kept from the job at one moment, beyond what running jobs have given back by then. */
static int64_t kept_at(const struct cluster *cluster, const struct placement *job,
                       const struct node *node, enum resource resource, enum node_view view,
                       int64_t moment)
{
    int64_t kept = 0;
    for (const struct node_rule *rule = node_rule_at(cluster, node->rules); rule;
         rule = node_rule_at(cluster, rule->next)) {
        if (rule->from > moment || rule->resource != resource || !is_finite(rule->amount) ||
            !is_about(cluster, rule, job))
            continue;
        if (rule->kind == NODE_REGAINS && view == AS_IT_IS && moment > cluster->now)
            kept -= rule->amount;
        else if (keeps_room(rule, job, view, moment))
            kept += rule->amount;
    }
    return kept;
}

#define KEPT_PARTS_LIMIT 256 /* of one node: each is held against all others */

static bool has_too_many_parts(const struct cluster *cluster, const struct node *node)
{
    size_t parts = 0;
    for (const struct node_rule *rule = node_rule_at(cluster, node->rules); rule;
         rule = node_rule_at(cluster, rule->next))
        parts += (rule->kind == NODE_RESERVES || rule->kind == NODE_PLANS) &&
                 rule->resource == RESOURCE_CORES && is_finite(rule->amount);
    return parts > KEPT_PARTS_LIMIT;
}

/* What a node's rules make of one resource. */
struct offer {
    int64_t room; /* for all queues */
    int64_t left; /* for this job */
    bool unknown;
    enum limited_by kept_by; /* LIMITED_BY_CPUS if no reservation or plan lowers it */
};

static struct offer apply_rules(const struct cluster *cluster, const struct placement *job,
                                const struct node *node, enum resource resource, int64_t amount,
                                enum node_view view, int64_t at)
{
    if (cluster->node_rule_count > KEPT_PARTS_LIMIT && has_too_many_parts(cluster, node))
        return (struct offer){amount, amount, .unknown = true};
    struct offer offer = {.left = UNLIMITED};
    int64_t added = 0, kept = 0, for_all = UNLIMITED;
    for (const struct node_rule *rule = node_rule_at(cluster, node->rules); rule;
         rule = node_rule_at(cluster, rule->next)) {
        bool keeps = keeps_room(rule, job, view, at);
        bool whole_node = keeps && rule->amount == UNLIMITED;
        if ((whole_node ? RESOURCE_CORES : rule->resource) != resource ||
            !is_about(cluster, rule, job))
            continue;
        if (keeps) {
            kept = max64(kept, whole_node ? UNLIMITED
                                          : kept_at(cluster, job, node, resource, view,
                                                    max64(rule->from, at)));
            if (offer.kept_by != LIMITED_BY_RESERVATION)
                offer.kept_by = rule->kind == NODE_PLANS ? LIMITED_BY_PLAN : LIMITED_BY_RESERVATION;
        } else if (view == AS_IT_IS && rule->kind == NODE_ADDS) {
            added = capped_sum(added, max64(rule->amount, 0));
        } else if (view == AS_IT_IS && rule->kind == NODE_LEAVES) {
            offer.left = rule->amount == UNKNOWN ? offer.left : min64(offer.left, rule->amount);
            if (rule->queues == ALL_QUEUES && rule->among == EVERYONE && rule->amount != UNKNOWN)
                for_all = min64(for_all, rule->amount);
        } else {
            continue;
        }
        offer.unknown |= rule->amount == UNKNOWN;
    }
    offer.room = min64(max64(capped_sum(amount, added) - kept, 0), for_all);
    offer.left = min64(offer.left, offer.room);
    return offer;
}

static int64_t asks_for(const struct placement *job, const struct resources *need,
                        enum resource resource)
{
    return resource == RESOURCE_WALLTIME ? job->asked_s : need->of[resource];
}

static bool is_refused(const struct cluster *cluster, const struct placement *job,
                       const struct node *node)
{
    for (const struct node_rule *rule = node_rule_at(cluster, node->rules); rule;
         rule = node_rule_at(cluster, rule->next))
        if ((rule->kind == NODE_REFUSES ||
             (rule->kind == NODE_DEMANDS &&
              asks_for(job, &job->shape.need, rule->resource) < rule->amount) ||
             (rule->kind == NODE_ALLOWS &&
              asks_for(job, &job->piece, rule->resource) > rule->amount)) &&
            is_about(cluster, rule, job))
            return true;
    return false;
}

/* Sets what a piece takes of this node. False if the node is too small for one. */
static bool size_piece(const struct placement *job, const struct node *node, struct node_fit *fit)
{
    const struct shape *shape = &job->shape;
    int64_t threads = max64(node->cpus_per_core, 1);
    fit->cores = job->piece.of[RESOURCE_CORES];
    /* Single cores of one job share a core's threads. */
    if (job->pieces == 1 || shape->pieces > 0)
        fit->cores = divide_up(fit->cores, threads) * threads;
    fit->whole = node->exclusive || shape->whole_nodes;
    int64_t cpus = node_usable(node, RESOURCE_CORES), memory = node_usable(node, RESOURCE_MEMORY);
    if (exceeds(fit->cores, cpus))
        return false;
    bool alone = job->pieces == 1 || shape->apart;
    if (fit->whole && alone && cpus != UNKNOWN)
        fit->cores = cpus;

    fit->memory_mb = job->piece.of[RESOURCE_MEMORY];
    if (shape->memory_unit == MEMORY_PER_CPU) {
        int64_t per_cpu = shape->need.of[RESOURCE_MEMORY];
        fit->memory_mb = capped_product(per_cpu, fit->cores);
        if (fit->whole && memory >= per_cpu) /* it gets no more than there is */
            fit->memory_mb = min64(fit->memory_mb, memory);
    } else if (shape->memory_unit == MEMORY_WHOLE_NODE) {
        fit->memory_mb = max64(memory, 0) / (alone ? 1 : max64(cpus / fit->cores, 1));
    }
    for (enum resource resource = RESOURCE_MEMORY; job->needs >> resource; resource++)
        if (exceeds(piece_takes(job, fit->cores, fit->memory_mb, resource),
                    node_usable(node, resource)))
            return false;
    return true;
}

static bool takes_jobs(const struct node *node, enum node_view view)
{
    return view == AS_HARDWARE ||
           (node->total_cpus != 0 &&
            node->availability <= (view == AS_IT_IS ? NODE_OPEN : NODE_BLOCKED));
}

static enum limited_by lack_of(const struct cluster *cluster, enum resource resource)
{
    if (resource == RESOURCE_CORES)
        return LIMITED_BY_CPUS;
    if (resource == RESOURCE_MEMORY)
        return LIMITED_BY_MEMORY;
    bool is_gpu =
        resource == RESOURCE_GPUS ||
        (resource >= RESOURCE_NAMED && cluster->resources[resource].kind == NAMED_GPU_TYPE);
    return is_gpu ? LIMITED_BY_GPUS : LIMITED_BY_RESOURCE;
}

static void limit_fit(struct node_fit *fit, int64_t pieces, enum limited_by by,
                      enum resource resource)
{
    if (pieces < fit->pieces || (pieces == fit->pieces && resource == RESOURCE_CORES)) {
        fit->pieces = pieces;
        fit->limited_by = by;
        fit->resource = resource;
    }
}

/* Rounds a piece's memory up to the scheduler's step. Gives what the last one may do without. */
static int64_t round_memory(const struct cluster *cluster, const struct node *node,
                            struct node_fit *fit)
{
    int64_t asked = fit->memory_mb, step = cluster->memory_step_mb;
    if (step > 0 && asked <= node_usable(node, RESOURCE_MEMORY))
        fit->memory_mb = min64(divide_up(asked, step) * step, node_usable(node, RESOURCE_MEMORY));
    return fit->memory_mb - asked;
}

void fit_on_node(const struct cluster *cluster, const struct placement *job,
                 const struct node *node, enum node_view view, int64_t at, struct node_fit *fit)
{
    fit->pieces = 0;
    fit->limited_by = LIMITED_BY_CPUS;
    fit->resource = RESOURCE_CORES;
    if (!takes_jobs(node, view) || !size_piece(job, node, fit))
        return;
    bool has_rules = node->rules && view != AS_HARDWARE, unknown = false;
    if (has_rules && is_refused(cluster, job, node)) {
        fit->limited_by = node->free.of[RESOURCE_CORES] > 0 ? LIMITED_BY_NODES : LIMITED_BY_CPUS;
        return;
    }

    fit->pieces = AMOUNT_LIMIT;
    fit->room.of[RESOURCE_CORES] = 0;
    int64_t spare_mb = round_memory(cluster, node, fit);
    bool books_memory = !cluster->queues[job->queue].ignores_memory;
    for (enum resource resource = 0; job->needs >> resource; resource++) {
        int64_t takes = piece_takes(job, fit->cores, fit->memory_mb, resource);
        int64_t usable = node_usable(node, resource);
        int64_t amount = view == AS_IT_IS ? node->free.of[resource] : usable;
        fit->room.of[resource] = UNLIMITED;
        /* Memory that the scheduler does not show is not judged. */
        unknown |= amount == UNKNOWN && takes > 0 && resource != RESOURCE_MEMORY;
        if (takes == 0 || amount == UNKNOWN || (resource == RESOURCE_MEMORY && !books_memory))
            continue;
        struct offer offer = {amount, amount, false, LIMITED_BY_CPUS};
        if (has_rules)
            offer = apply_rules(cluster, job, node, resource, amount, view, at);
        unknown |= offer.unknown;
        fit->room.of[resource] = offer.room;
        /* A job that takes the node, or all of its memory, shares it with no other. */
        bool needs_all =
            (resource == RESOURCE_CORES && fit->whole) ||
            (resource == RESOURCE_MEMORY && job->shape.memory_unit == MEMORY_WHOLE_NODE);
        int64_t left = resource == RESOURCE_MEMORY ? offer.left + spare_mb : offer.left;
        int64_t pieces = needs_all && offer.room < usable ? 0 : left / takes;
        if (resource >= RESOURCE_MEMORY && job->shape.memory_unit == MEMORY_ON_EACH_NODE)
            pieces = capped_product(left / job->shape.need.of[resource], job->pieces);
        /* A node's count of jobs does not bound the pieces of one job. */
        if (resource == RESOURCE_JOBS && !job->shape.apart)
            pieces = capped_product(pieces, job->pieces);
        bool kept = offer.kept_by != LIMITED_BY_CPUS && pieces < amount / takes;
        limit_fit(fit, pieces, kept ? offer.kept_by : lack_of(cluster, resource), resource);
    }
    fit->whole |= job->shape.memory_unit == MEMORY_WHOLE_NODE && books_memory &&
                  node->size.of[RESOURCE_MEMORY] != UNKNOWN;
    if (unknown && fit->pieces > 0)
        fit->pieces = UNKNOWN;
}

bool fits_at_all(const struct cluster *cluster, const struct pools *pools,
                 const struct placement *job, enum node_view view, int64_t at)
{
    const struct queue_pools *own = &pools->of_queue[job->queue];
    int64_t missing = job->pieces;
    if (view == WHEN_EMPTY &&
        exceeds(job->shape.need.of[RESOURCE_CORES], cluster->queues[job->queue].total_cpus))
        return false;
    for (size_t i = 0; i < own->count; i++) {
        const struct pool *pool = &pools->items[own->pools[i]];
        struct node_fit fit;
        if (!size_piece(job, &pool->largest, &fit))
            continue;
        for (size_t place = 0; place < pool->class_count; place++) {
            fit_on_node(cluster, job, pool->classes[place].node, view, at, &fit);
            int64_t each = job->shape.apart ? min64(fit.pieces, 1) : fit.pieces;
            missing -= each * pool->classes[place].count;
            if (fit.pieces == UNKNOWN || missing <= 0)
                return true;
        }
    }
    return false;
}

/* The first end of a reservation that a job would run into, or UNLIMITED. */
static int64_t next_end(const struct cluster *cluster, const struct placement *job, int64_t at)
{
    int64_t first = UNLIMITED;
    for (size_t i = 1; i < cluster->node_rule_count; i++) {
        const struct node_rule *rule = &cluster->node_rules[i];
        if (keeps_room(rule, job, WHEN_EMPTY, at) && rule->until != UNKNOWN)
            first = min64(first, rule->until);
    }
    return first;
}

static void find_certain_wait(const struct cluster *cluster, const struct pools *pools,
                              const struct placement *job, struct queue_fit *fit)
{
    if (!fits_at_all(cluster, pools, job, WHEN_EMPTY, UNKNOWN)) {
        fit->limited_by = LIMITED_BY_NODES;
        fit->not_before = UNKNOWN;
        return;
    }
    for (int passed = 0; !fits_at_all(cluster, pools, job, WHEN_EMPTY, fit->not_before); passed++) {
        fit->limited_by = LIMITED_BY_RESERVATION;
        fit->not_before = next_end(cluster, job, fit->not_before);
        if (fit->not_before == UNLIMITED || passed == RESERVATIONS_TO_PASS) {
            fit->not_before = UNKNOWN;
            return;
        }
    }
}

static void add_batch(struct queue_fit *fit, struct batch batch)
{
    struct batch *last = fit->batch_count ? &fit->batches[fit->batch_count - 1] : NULL;
    fit->jobs += batch.jobs;
    if (last && last->cores == batch.cores && last->memory_mb == batch.memory_mb)
        last->jobs += batch.jobs;
    else if (batch.jobs > 0)
        *APPEND(fit->batches, fit->batch_count) = batch;
}

/* Room for the pieces of jobs that span nodes. */
struct spread {
    struct share {
        int64_t pieces, nodes; /* on each of so many */
    } * shares;
    size_t share_count;
    int64_t pieces;
    int64_t whole_jobs, begun; /* on nodes that serve one job each, and the next one's pieces */
    int64_t cores, memory_mb;  /* the most that a piece takes */
};

static void add_room(struct spread *spread, const struct placement *job, const struct node_fit *fit,
                     int64_t nodes)
{
    spread->cores = max64(spread->cores, fit->cores);
    spread->memory_mb = max64(spread->memory_mb, fit->memory_mb);
    if (!fit->whole || job->shape.apart) {
        *APPEND(spread->shares, spread->share_count) = (struct share){fit->pieces, nodes};
        spread->pieces += fit->pieces * nodes;
        return;
    }
    int64_t to_finish = divide_up(job->pieces - spread->begun, fit->pieces);
    if (nodes >= to_finish) {
        int64_t for_each = divide_up(job->pieces, fit->pieces);
        spread->whole_jobs += 1 + (nodes - to_finish) / for_each;
        spread->begun = 0;
        nodes = (nodes - to_finish) % for_each;
    }
    spread->begun += nodes * fit->pieces;
}

static int64_t count_spread_jobs(const struct spread *spread, const struct placement *job)
{
    int64_t fit = 0, most = (spread->pieces + spread->begun) / job->pieces;
    if (!job->shape.apart)
        return spread->whole_jobs + most;
    /* A node gives each job one piece at most. */
    while (fit < most) {
        int64_t tried = most - (most - fit) / 2, pieces = 0;
        for (size_t i = 0; i < spread->share_count; i++)
            pieces += min64(spread->shares[i].pieces, tried) * spread->shares[i].nodes;
        if (pieces / job->pieces >= tried)
            fit = tried;
        else
            most = tried - 1;
    }
    return fit;
}

/* What jobs have taken of the amounts that nodes share. */
struct shared_use {
    struct intern_table numbers; /* of shared_as; they number `taken` */
    int64_t *taken;
};

/* Takes as many pieces as the node's shared amounts still leave, and gives their number. */
static int64_t take_shared(const struct cluster *cluster, const struct placement *job,
                           const struct node *node, const struct node_fit *fit, int64_t pieces,
                           struct shared_use *use)
{
    for (int pass = 0; pass < 2; pass++)
        for (const struct node_rule *rule = node_rule_at(cluster, node->rules); rule;
             rule = node_rule_at(cluster, rule->next)) {
            int64_t takes = piece_takes(job, fit->cores, fit->memory_mb, rule->resource);
            if (!rule->shared_as || takes == 0 || !is_about(cluster, rule, job))
                continue;
            size_t known = use->numbers.count;
            uint32_t at = intern_add_bytes(&use->numbers, &rule->shared_as, sizeof rule->shared_as);
            if (at == known)
                *APPEND(use->taken, known) = 0;
            if (pass == 0)
                pieces = min64(pieces, max64(rule->amount - use->taken[at], 0) / takes);
            else
                use->taken[at] += pieces * takes;
        }
    return pieces;
}

struct queue_fit fit_now(const struct cluster *cluster, const struct pools *pools,
                         const struct placement *job)
{
    const struct queue_pools *own = &pools->of_queue[job->queue];
    struct queue_fit all = {.resource = RESOURCE_CORES, .not_before = cluster->now};
    struct spread spread = {0};
    struct shared_use shared = {0};
    bool unknown = own->unknown;
    int64_t unclaimed = 0;
    for (size_t i = 0; i < own->count && !unknown; i++) {
        const struct pool *pool = &pools->items[own->pools[i]];
        for (const struct node_class *alike = pool->classes;
             alike != pool->classes + pool->class_count; alike++) {
            struct node_fit fit;
            fit_on_node(cluster, job, alike->node, AS_IT_IS, cluster->now, &fit);
            unknown |= fit.pieces == UNKNOWN;
            if (fit.limited_by > all.limited_by) {
                all.limited_by = fit.limited_by;
                all.resource = fit.resource;
            }
            if (fit.pieces <= 0)
                continue;
            int64_t cpus = capped_product(fit.room.of[RESOURCE_CORES], alike->count);
            unclaimed += min64(max64(cpus - alike->claimed_cpus, 0) / fit.cores, AMOUNT_LIMIT);
            int64_t pieces =
                take_shared(cluster, job, alike->node, &fit, fit.pieces * alike->count, &shared);
            if (job->pieces == 1) {
                add_batch(&all, (struct batch){pieces, fit.cores, fit.memory_mb});
                continue;
            }
            add_room(&spread, job, &fit, pieces / fit.pieces);
            if ((fit.pieces = pieces % fit.pieces) > 0)
                add_room(&spread, job, &fit, 1);
        }
    }
    if (job->pieces > 1)
        add_batch(&all, (struct batch){count_spread_jobs(&spread, job), spread.cores * job->pieces,
                                       capped_product(spread.memory_mb, job->pieces)});
    free(spread.shares);
    free(shared.taken);
    intern_free(&shared.numbers);
    all.unclaimed = unclaimed >= job->pieces;
    if (unknown)
        all.jobs = UNKNOWN;
    else if (all.jobs == 0)
        find_certain_wait(cluster, pools, job, &all);
    return all;
}
