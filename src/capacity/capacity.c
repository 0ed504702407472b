/* Puts admission, the fit on nodes and the limits together into a verdict. */
#include "capacity/capacity.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "capacity/backlog.h"

static void list_rule_sets(struct capacity *capacity)
{
    const struct cluster *cluster = capacity->cluster;
    bool *listed = xcalloc(cluster->owner_set_count, sizeof *listed);
    for (size_t i = 1; i < cluster->node_rule_count; i++) {
        uint32_t set = cluster->node_rules[i].among;
        if (set != EVERYONE && !listed[set])
            *APPEND(capacity->rule_sets, capacity->rule_set_count) = set;
        listed[set] = true;
    }
    free(listed);
}

static struct member_list new_list(struct capacity *capacity, const struct submitters *members)
{
    size_t size = capacity->cluster->queue_count * sizeof(uint32_t);
    return (struct member_list){members, arena_alloc(&capacity->arena, size)};
}

static void list_members(struct capacity *capacity)
{
    const struct cluster *cluster = capacity->cluster;
    for (uint32_t i = 0; i < cluster->owner_count; i++) {
        const struct owner *owner = &cluster->owners[i];
        if (owner->lacks_answer && *owner->user && owner->vo == NOT_FOUND && !owner->foreign)
            *APPEND(capacity->without_group.owners, capacity->without_group.count) = i;
    }
    capacity->of_no_group = new_list(capacity, &capacity->without_group);
    capacity->of_no_vo = new_list(capacity, &cluster->outsiders);
    capacity->of_vo = arena_alloc(&capacity->arena, cluster->vo_count * sizeof *capacity->of_vo);
    for (size_t i = 0; i < cluster->vo_count; i++)
        capacity->of_vo[i] = new_list(capacity, &cluster->vos[i].members);
}

struct capacity *capacity_open(struct cluster *cluster)
{
    struct capacity *capacity = xcalloc(1, sizeof *capacity);
    capacity->cluster = cluster;
    capacity->visits = xcalloc(cluster->queue_count, sizeof *capacity->visits);
    pools_open(&capacity->pools, cluster);
    limits_open(&capacity->limits, cluster);
    list_rule_sets(capacity);
    list_members(capacity);
    backlog_examine(capacity, cluster);
    return capacity;
}

void capacity_close(struct capacity *capacity)
{
    if (!capacity)
        return;
    for (size_t i = 0; i < capacity->fit_keys.count; i++)
        free(capacity->fits[i].batches);
    pools_close(&capacity->pools);
    limits_close(&capacity->limits);
    intern_free(&capacity->fit_keys);
    buffer_free(&capacity->key);
    free(capacity->fits);
    free(capacity->jobs);
    free(capacity->rule_sets);
    free(capacity->visits);
    arena_free(&capacity->arena);
    free(capacity->without_group.owners);
    free(capacity);
}

/* Most owners are alike to the nodes, so a fit is worked out once for them all. */
static const struct queue_fit *find_fit(struct capacity *capacity, const struct placement *job)
{
    const struct cluster *cluster = capacity->cluster;
    const struct shape *shape = &job->shape;
    struct buffer *key = &capacity->key;
    const int64_t head[] = {(int64_t)job->queue << 32 | job->needs,
                            job->pieces << 8 | shape->memory_unit << 4 | shape->apart << 3 |
                                shape->whole_nodes << 2 | (shape->pieces > 0) << 1 | job->is_queued,
                            cluster->node_rule_count > 1 ? job->length_s : 0,
                            cluster->node_rule_count > 1 ? job->asked_s : 0};
    buffer_truncate(key, 0);
    buffer_add(key, head, sizeof head);
    for (enum resource resource = RESOURCE_CORES; job->needs >> resource; resource++)
        if (job->needs >> resource & 1)
            buffer_add(key, &shape->need.of[resource], sizeof(int64_t));
    for (size_t i = 0; i < capacity->rule_set_count; i++)
        buffer_add_char(key, (char)owner_set_holds(cluster, capacity->rule_sets[i], job->owner));
    size_t known = capacity->fit_keys.count;
    uint32_t number = intern_add_bytes(&capacity->fit_keys, key->bytes, key->length);
    if (number == known)
        *APPEND(capacity->fits, known) = fit_now(cluster, &capacity->pools, job);
    return &capacity->fits[number];
}

static int64_t job_takes(const struct placement *job, const struct batch *batch,
                         const struct limit *limit)
{
    int64_t amount = limit->resource == RESOURCE_CORES ? batch->cores
                     : limit->resource == RESOURCE_MEMORY
                         ? batch->memory_mb
                         : shape_amount(&job->shape, limit->resource);
    if (limit->counts_requests)
        amount = shape_amount(&job->shape, limit->resource);
    return limit->kind == LIMIT_BUDGET ? capped_product(amount, job->length_s) : amount;
}

static struct batch as_asked(const struct placement *job, int64_t jobs)
{
    return (struct batch){jobs, shape_amount(&job->shape, RESOURCE_CORES),
                          shape_amount(&job->shape, RESOURCE_MEMORY)};
}

/* How many of the jobs that fit, taken in their order, the limit lets start. */
static int64_t jobs_within(const struct placement *job, const struct batch *batches, size_t count,
                           const struct usage *usage)
{
    int64_t jobs = 0, left = usage_left(usage);
    for (size_t i = 0; i < count; i++) {
        int64_t takes = job_takes(job, &batches[i], usage->limit);
        int64_t more = takes > 0 ? min64(batches[i].jobs, left / takes) : batches[i].jobs;
        jobs += more;
        left -= more * takes;
    }
    return jobs;
}

/* How often all the jobs under a limit must end before one more has its turn. */
static double rounds_at(const struct usage *usage, int64_t amount)
{
    double most = (double)usage->limit->most;
    return fmax((double)usage->used + (double)usage->queued + (double)amount - most, 0) /
           fmax(most, 1);
}

static bool caps_jobs(const struct limit *limit)
{
    return limit->kind == LIMIT_RUNNING || limit->kind == LIMIT_TOTAL ||
           limit->kind == LIMIT_BUDGET;
}

/* True if a limit of unknown size may bind. */
static bool apply_limits(const struct limits *limits, const struct queue_fit *fit,
                         struct verdict *verdict)
{
    const struct placement *job = &verdict->job;
    const struct batch one = as_asked(job, 1);
    bool unknown = false, hides_count = false;
    for (size_t i = 0; i < limits->bound_count; i++) {
        const struct usage *usage = limits_bound(limits, i);
        const struct limit *limit = usage->limit;
        int64_t takes = job_takes(job, &one, limit);
        if (!caps_jobs(limit) || (limit->kind == LIMIT_TOTAL && job->is_queued) || takes == 0 ||
            limit->most == UNLIMITED)
            continue;
        hides_count |= limit->most == UNKNOWN;
        unknown |= limit->most == UNKNOWN && !limit->keeps_waits;
        if (limit->most == UNKNOWN)
            continue;
        bool reached = usage_left(usage) < takes;
        int64_t jobs = reached || fit->jobs == UNKNOWN
                           ? 0
                           : jobs_within(job, fit->batches, fit->batch_count, usage);
        if (reached || jobs < verdict->starts_now) {
            verdict->starts_now = jobs;
            verdict->limited_by = LIMITED_BY_LIMIT;
            verdict->resource = limit->resource;
            verdict->limit = limit;
        }
        /* No job's end gives a budget back. */
        if (reached && (limit->kind == LIMIT_BUDGET || limit->most == 0))
            verdict->not_before = UNKNOWN;
        /* capacity_queue_limits() has the others. */
        if (limit->kind == LIMIT_RUNNING &&
            (!limit_binds_everyone(limit) || limit->resource > RESOURCE_CORES))
            verdict->own_rounds = fmax(verdict->own_rounds, rounds_at(usage, takes));
    }
    if (hides_count && verdict->starts_now != 0)
        verdict->starts_now = UNKNOWN;
    return unknown;
}

/* Moves the start past each closing that the job would run into. */
static void apply_closings(const struct limits *limits, struct verdict *verdict)
{
    for (size_t i = 0; i < limits->bound_count && verdict->not_before != UNKNOWN; i++) {
        const struct limit *limit = limits_bound(limits, i)->limit;
        if (limit->kind != LIMIT_CLOSED ||
            !runs_into(verdict->not_before, verdict->job.length_s, limit->from, limit->until))
            continue;
        verdict->starts_now = 0;
        verdict->limited_by = LIMITED_BY_LIMIT;
        verdict->limit = limit;
        verdict->not_before = is_finite(limit->until) ? limit->until : UNKNOWN;
        i = (size_t)-1; /* an earlier row may close the later time */
    }
}

static bool has_claims(const struct limits *limits, enum resource resource)
{
    for (size_t i = 0; i < limits->bound_count; i++)
        if (limits_bound(limits, i)->claimed > 0 &&
            limits_bound(limits, i)->limit->resource == resource)
            return true;
    return false;
}

/* Where the count lets a job start whose like the scheduler holds back, and no limit that has just
 * made room explains that, the scheduler is right. */
static void apply_schedulers_word(const struct limits *limits, struct verdict *verdict)
{
    for (size_t i = 0; i < limits->bound_count && verdict->starts_now != 0; i++) {
        const struct limit *limit = limits_bound(limits, i)->limit;
        if (!limit_is_met_by(limit, &verdict->job.shape) || has_claims(limits, limit->resource))
            continue;
        verdict->starts_now = 0;
        verdict->limited_by = LIMITED_BY_LIMIT;
        verdict->limit = limit;
        verdict->not_before = UNKNOWN;
    }
}

struct verdict capacity_judge(struct capacity *capacity, struct request request)
{
    const struct cluster *cluster = capacity->cluster;
    struct verdict verdict = capacity_admit(capacity, request);
    if (verdict.refusal > REFUSAL_FULL || verdict.limited_by == LIMITED_BY_STATUS)
        return verdict;
    if (verdict.refusal == REFUSAL_FULL) {
        verdict.limited_by = LIMITED_BY_LIMIT;
        verdict.not_before = verdict.most > 0 ? cluster->now : UNKNOWN;
        return verdict;
    }

    bool unknown = verdict.limited_by == LIMITED_BY_UNKNOWN;
    const struct queue_fit *fit = find_fit(capacity, &verdict.job);
    verdict.starts_now = fit->jobs;
    verdict.limited_by = fit->limited_by;
    verdict.resource = fit->resource;
    verdict.not_before = fit->not_before;
    unknown |= apply_limits(&capacity->limits, fit, &verdict);
    apply_closings(&capacity->limits, &verdict);
    apply_schedulers_word(&capacity->limits, &verdict);
    verdict.at_most = verdict.starts_now;
    if (unknown && verdict.starts_now != 0)
        verdict.starts_now = verdict.not_before = UNKNOWN;
    if (verdict.starts_now == UNKNOWN)
        verdict.limited_by = LIMITED_BY_UNKNOWN;
    verdict.starts_first = verdict.starts_now > 0 && cluster->knows & KNOWS_PLANS &&
                           fit->unclaimed && limits_room(&capacity->limits, &verdict.job.shape) > 0;
    return verdict;
}

static bool verdict_is_better(const struct verdict *a, const struct verdict *b)
{
    if (a->refusal != b->refusal)
        return a->refusal < b->refusal;
    /* As unsigned numbers, an unknown count may be the highest, and an unknown time the latest. */
    if (a->starts_now != b->starts_now)
        return (uint64_t)a->starts_now > (uint64_t)b->starts_now;
    if (a->not_before != b->not_before)
        return (uint64_t)a->not_before < (uint64_t)b->not_before;
    return a->own_rounds < b->own_rounds;
}

/* Whether another owner with a job of the same size could do no better. */
static bool holds_for_everyone(const struct capacity *capacity, const struct verdict *verdict)
{
    if (verdict->limit ? !limit_binds_everyone(verdict->limit) : verdict->refusal != REFUSAL_NONE)
        return false;
    return verdict->starts_now != UNKNOWN && verdict->own_rounds == 0 &&
           capacity->rule_set_count == 0;
}

struct verdict capacity_judge_best(struct capacity *capacity, uint32_t queue,
                                   const struct submitters *owners, struct job_size size)
{
    const struct cluster *cluster = capacity->cluster;
    struct verdict best = {.job = {cluster->owners, queue},
                           .refusal = REFUSAL_ACCESS,
                           .most = UNKNOWN,
                           .not_before = UNKNOWN};
    for (size_t i = 0; i < owners->count; i++) {
        struct verdict verdict = capacity_judge(
            capacity, (struct request){&cluster->owners[owners->owners[i]], queue, size, NULL});
        if (i == 0 || verdict_is_better(&verdict, &best))
            best = verdict;
        if (!cluster->queues[queue].routes && holds_for_everyone(capacity, &verdict))
            break;
    }
    return best;
}

static struct verdict judge_members(struct capacity *capacity, uint32_t queue,
                                    const struct member_list *list, struct job_size size)
{
    const struct cluster *cluster = capacity->cluster;
    const struct submitters *members = list->members;
    uint32_t *known = &list->best[queue];
    if (!job_size_is_default(size) || members->count == 0)
        return capacity_judge_best(capacity, queue, members, size);
    if (*known)
        return capacity_judge(capacity,
                              (struct request){&cluster->owners[*known - 1], queue, size, NULL});
    struct verdict best = capacity_judge_best(capacity, queue, members, size);
    *known = (uint32_t)(best.job.owner - cluster->owners) + 1;
    return best;
}

/* Each job takes an idle CPU, unless a node adds some. */
static int64_t most_on_cpus(const struct cluster *cluster, uint32_t queue)
{
    for (size_t i = 1; i < cluster->node_rule_count; i++)
        if (cluster->node_rules[i].kind == NODE_ADDS)
            return UNKNOWN;
    return cluster->queues[queue].free_cpus;
}

/* Whether a count that is unknown may be above a known one. */
static bool may_exceed(const struct cluster *cluster, const struct verdict *open,
                       const struct verdict *known)
{
    int64_t most =
        open->at_most == UNKNOWN ? most_on_cpus(cluster, open->job.queue) : open->at_most;
    return most == UNKNOWN || known->starts_now <= 0 || most > known->starts_now;
}

/* A VO is refused only if nobody gets in who might be its member. */
static struct verdict judge_possible_members(struct capacity *capacity, uint32_t queue, uint32_t vo,
                                             struct job_size size)
{
    struct verdict known = judge_members(capacity, queue, &capacity->of_vo[vo], size);
    if (known.refusal != REFUSAL_ACCESS)
        return known;
    struct verdict other = judge_members(capacity, queue, &capacity->of_no_group, size);
    if (other.refusal != REFUSAL_NONE)
        return known;
    if (other.limited_by == LIMITED_BY_STATUS)
        return other;
    return (struct verdict){.job = other.job,
                            .most = UNKNOWN,
                            .starts_now = UNKNOWN,
                            .at_most = other.starts_now,
                            .limited_by = LIMITED_BY_UNKNOWN,
                            .not_before = UNKNOWN};
}

struct verdict capacity_judge_vo(struct capacity *capacity, uint32_t queue, uint32_t vo,
                                 struct job_size size)
{
    size_t vo_count = capacity->cluster->vo_count;
    if (vo != NOT_FOUND)
        return judge_possible_members(capacity, queue, vo, size);
    struct verdict best = judge_members(capacity, queue, &capacity->of_no_vo, size), open = best;
    for (size_t i = 0; i < vo_count; i++) {
        struct verdict verdict = judge_members(capacity, queue, &capacity->of_vo[i], size);
        if (verdict.starts_now != UNKNOWN) {
            if (best.starts_now == UNKNOWN || verdict_is_better(&verdict, &best))
                best = verdict;
        } else if (open.starts_now != UNKNOWN ||
                   (uint64_t)verdict.at_most > (uint64_t)open.at_most) {
            open = verdict;
        }
    }
    return open.starts_now == UNKNOWN && may_exceed(capacity->cluster, &open, &best) ? open : best;
}

/* A queue's turn to take its slots. */
struct turn {
    const struct verdict *verdict;
    struct batch job;
    int64_t spare; /* the jobs that would fit beyond its limits */
};

/* Small jobs go first, as more of them start; then the queues that have the least choice. */
static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    const int64_t differences[] = {a->job.cores - b->job.cores, a->job.memory_mb - b->job.memory_mb,
                                   a->spare - b->spare, a->verdict - b->verdict};
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i] != 0)
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

/* Takes room for some pieces from what earlier queues left of a class, and gives their number. */
static int64_t take_room(const struct cluster *cluster, const struct placement *job,
                         const struct node_class *alike, int64_t wanted, int64_t *taken)
{
    struct node_fit fit;
    fit_on_node(cluster, job, alike->node, AS_IT_IS, cluster->now, &fit);
    int64_t pieces = min64(wanted, max64(fit.pieces, 0) * alike->count);
    for (int pass = 0; pass < 2 && pieces > 0; pass++)
        for (enum resource resource = 0; job->needs >> resource; resource++) {
            int64_t takes = piece_takes(job, fit.cores, fit.memory_mb, resource);
            if (takes == 0 || fit.room.of[resource] == UNLIMITED)
                continue;
            int64_t room = capped_product(fit.room.of[resource], alike->count);
            if (pass == 0)
                pieces = min64(pieces, max64(room - taken[resource], 0) / takes);
            else
                taken[resource] += pieces * takes;
        }
    return pieces;
}

/* `charged` has, for each of the cluster's rows, what earlier queues took of it. */
static int64_t take_turn(struct capacity *capacity, const struct turn *turn, int64_t *taken,
                         int64_t *charged)
{
    const struct cluster *cluster = capacity->cluster;
    const struct placement *job = &turn->verdict->job;
    const struct row_list *rows = &capacity->limits.of_queue[job->queue];
    int64_t jobs = turn->verdict->starts_now;
    for (size_t i = 0; i < rows->count; i++) {
        const struct usage *usage = &capacity->limits.usages[rows->rows[i]];
        int64_t takes = job_takes(job, &turn->job, usage->limit);
        if (caps_jobs(usage->limit) && limit_binds_everyone(usage->limit) && takes > 0)
            jobs = min64(jobs, max64(usage_left(usage) - charged[rows->rows[i]], 0) / takes);
    }

    const struct queue_pools *own = &capacity->pools.of_queue[job->queue];
    int64_t wanted = jobs * job->pieces, pieces = 0;
    for (size_t i = 0; i < own->count && pieces < wanted; i++) {
        const struct pool *pool = &capacity->pools.items[own->pools[i]];
        for (const struct node_class *alike = pool->classes;
             alike != pool->classes + pool->class_count; alike++)
            pieces += take_room(cluster, job, alike, wanted - pieces,
                                &taken[(size_t)alike->number * cluster->resource_count]);
    }
    jobs = pieces / job->pieces;
    for (size_t i = 0; i < rows->count; i++) {
        int64_t takes = job_takes(job, &turn->job, &cluster->limits[rows->rows[i]]);
        charged[rows->rows[i]] = capped_sum(charged[rows->rows[i]], capped_product(takes, jobs));
    }
    return jobs;
}

int64_t capacity_together(struct capacity *capacity, const struct verdict *verdicts, size_t count)
{
    const struct cluster *cluster = capacity->cluster;
    for (size_t i = 0; i < count; i++)
        if (verdicts[i].starts_now == UNKNOWN ||
            (verdicts[i].starts_now > 0 &&
             capacity->pools.of_queue[verdicts[i].job.queue].stands_in))
            return UNKNOWN;

    struct turn *turns = xcalloc(count, sizeof *turns);
    size_t turn_count = 0;
    int64_t together = 0, most_alone = 0;
    for (const struct verdict *verdict = verdicts; verdict != END_OF(verdicts, count); verdict++) {
        if (verdict->starts_now == 0)
            continue;
        const struct queue_fit *fit = find_fit(capacity, &verdict->job);
        turns[turn_count++] =
            (struct turn){verdict, fit->batches[0], fit->jobs - verdict->starts_now};
        most_alone = max64(most_alone, verdict->starts_now);
    }
    qsort(turns, turn_count, sizeof *turns, compare_turns);
    int64_t *taken = xcalloc(capacity->pools.class_count * cluster->resource_count, sizeof *taken);
    int64_t *charged = xcalloc(cluster->limit_count, sizeof *charged);
    for (size_t i = 0; i < turn_count; i++)
        together += take_turn(capacity, &turns[i], taken, charged);
    free(charged);
    free(taken);
    free(turns);
    return max64(together, most_alone);
}

struct queue_limits capacity_queue_limits(const struct capacity *capacity, uint32_t queue)
{
    const struct row_list *rows = &capacity->limits.of_queue[queue];
    struct queue_limits state = {false, 0};
    for (size_t i = 0; i < rows->count; i++) {
        const struct usage *usage = &capacity->limits.usages[rows->rows[i]];
        const struct limit *limit = usage->limit;
        if (limit->kind != LIMIT_RUNNING || limit->resource > RESOURCE_CORES ||
            !limit_binds_everyone(limit) || !is_finite(limit->most))
            continue;
        state.reached |= usage_left(usage) == 0;
        state.rounds = fmax(state.rounds, rounds_at(usage, 1));
    }
    return state;
}
