/* On random clusters, the figures agree with a scheduler that starts one job at a time, and with
 * each other. */
#include <stdlib.h>

#include "aggregate/aggregate.h"
#include "aggregate/settings.h"
#include "base/number.h"
#include "estimate/estimator.h"
#include "plan/what_if.h"
#include "unit.h"

#define NOW INT64_C(1800000000)
#define SEEDS 150 /* those from here to twice as many have a learned state */
#define QUEUES 3
#define VOS 3
#define MOST_NODES 6
#define MOST_LIMITS 4

static const char *const vo_names[VOS] = {"atlas", "cms", "alice"};
static const enum resource counted[] = {RESOURCE_JOBS, RESOURCE_CORES, RESOURCE_MEMORY,
                                        RESOURCE_GPUS};

/* What was set up, apart from the model. Each VO has one user. */
struct site {
    unsigned seed, state_seed; /* the latter is 0 for no state */
    struct cluster *cluster;
    struct config *config;
    uint32_t owners[VOS];
    int64_t walltime_s[QUEUES], memory_mb[QUEUES], gpus[VOS];
    struct site_node {
        unsigned queues; /* bits */
        struct resources left;
        int64_t reserved_from, reserved_until;
    } nodes[MOST_NODES];
    size_t node_count;
    struct site_limit {
        unsigned queues, vos; /* bits */
        enum resource resource;
        int64_t most, used;
    } limits[MOST_LIMITS];
    size_t limit_count;

    struct capacity *capacity;
    struct snapshot *snapshot;
    struct estimator *estimator;
    struct plan *plan;
};

static int64_t pick(struct site *site, int64_t low, int64_t high)
{
    return low + rand_r(&site->seed) % (high - low + 1);
}

static uint32_t set_of(struct cluster *cluster, unsigned bits)
{
    uint32_t members[QUEUES];
    size_t count = 0;
    for (uint32_t i = 0; i < QUEUES; i++)
        if (bits >> i & 1)
            members[count++] = i;
    return cluster_queue_set(cluster, members, count);
}

static bool binds(const struct site_limit *limit, size_t queue, size_t vo)
{
    return limit->queues >> queue & 1 && limit->vos >> vo & 1;
}

/* The scheduler: starts the job on the first node that has room, if no limit is in the way. */
static bool start_job(struct site *site, size_t queue, size_t vo, struct resources need,
                      int64_t walltime_s)
{
    for (size_t i = 0; i < site->limit_count; i++)
        if (binds(&site->limits[i], queue, vo) &&
            site->limits[i].used + need.of[site->limits[i].resource] > site->limits[i].most)
            return false;
    for (struct site_node *node = site->nodes; node < site->nodes + site->node_count; node++) {
        bool fits = node->queues >> queue & 1 && NOW + walltime_s <= node->reserved_from;
        for (size_t i = 0; i < COUNT_OF(counted); i++)
            fits = fits && need.of[counted[i]] <= node->left.of[counted[i]];
        if (!fits)
            continue;
        for (size_t i = 1; i < COUNT_OF(counted); i++)
            node->left.of[counted[i]] -= need.of[counted[i]];
        for (size_t i = 0; i < site->limit_count; i++)
            if (binds(&site->limits[i], queue, vo))
                site->limits[i].used += need.of[site->limits[i].resource];
        return true;
    }
    return false;
}

static int64_t probe(struct site site, size_t queue, size_t vo)
{
    const struct resources need = {{1, 1, site.memory_mb[queue], site.gpus[vo]}};
    int64_t count = 0;
    while (start_job(&site, queue, vo, need, site.walltime_s[queue]))
        count++;
    return count;
}

static struct job *add_job(struct site *site, size_t queue, uint32_t owner, struct resources need,
                           int64_t walltime_s)
{
    struct error err;
    struct job job = job_blank();
    job.queues = set_of(site->cluster, 1U << queue);
    job.owner = owner;
    job.cores = (uint32_t)need.of[RESOURCE_CORES];
    job.shape = cluster_shape(site->cluster, &(struct shape){need, .pieces = 1});
    job.walltime_s = walltime_s;
    job.submit_time = NOW - pick(site, HOUR_S, DAY_S);
    job.priority = (double)pick(site, 1, 1000);
    ck_assert_int_eq(cluster_add_job(site->cluster, &job, &err), 0);
    return &site->cluster->jobs[site->cluster->job_count - 1];
}

static void add_nodes(struct site *site)
{
    bool maintenance = pick(site, 0, 5) == 0;
    int64_t from = NOW + pick(site, 0, 8) * HOUR_S, until = from + pick(site, 1, 30) * HOUR_S;
    site->node_count = (size_t)pick(site, 2, MOST_NODES);
    for (uint32_t i = 0; i < site->node_count; i++) {
        struct site_node *own = &site->nodes[i];
        own->queues = i == 0 ? (1U << QUEUES) - 1 : (unsigned)pick(site, 1, (1 << QUEUES) - 1);
        own->left.of[RESOURCE_JOBS] = UNLIMITED;
        own->left.of[RESOURCE_CORES] = 4 * pick(site, 1, 4);
        own->left.of[RESOURCE_MEMORY] = 4000 * pick(site, 1, 8);
        own->left.of[RESOURCE_GPUS] = i == 0 ? 2 : max64(pick(site, -4, 4), 0);
        struct node node = node_of_cpus("n", own->left.of[RESOURCE_CORES], 0);
        node.size = own->left;
        node.queues = set_of(site->cluster, own->queues);
        cluster_add_node(site->cluster, &node);
        own->reserved_from = UNLIMITED;
        if (!maintenance && pick(site, 0, 4) > 0)
            continue;
        own->reserved_from = from;
        own->reserved_until = until;
        cluster_add_node_rule(site->cluster, i,
                              (struct node_rule){NODE_RESERVES, RESOURCE_CORES, UNLIMITED,
                                                 ALL_QUEUES, .from = from, .until = until});
    }
}

static void add_limits(struct site *site)
{
    static const enum holder holders[] = {HOLDER_ALL, HOLDER_VO, HOLDER_GROUP, HOLDER_USER,
                                          HOLDER_ACCOUNT};
    site->limit_count = (size_t)pick(site, 0, MOST_LIMITS);
    for (struct site_limit *own = site->limits; own < site->limits + site->limit_count; own++) {
        enum holder holder = holders[pick(site, 0, COUNT_OF(holders) - 1)];
        int64_t vo = pick(site, 0, VOS - 1);
        own->queues = (unsigned)pick(site, 1, (1 << QUEUES) - 1);
        own->vos = holder == HOLDER_ALL ? ~0U : 1U << vo;
        own->resource = counted[pick(site, 0, COUNT_OF(counted) - 1)];
        own->most = pick(site, 4, 16) * (own->resource == RESOURCE_MEMORY ? 1000 : 1);
        cluster_add_limit(site->cluster, &(struct limit){LIMIT_RUNNING, own->resource, own->most,
                                                         set_of(site->cluster, own->queues),
                                                         .holder = holder, .name = vo_names[vo]});
    }
}

static void add_jobs(struct site *site)
{
    bool backlog = pick(site, 0, 2) > 0;
    for (int64_t count = pick(site, 0, 40); count > 0; count--) {
        size_t queue = (size_t)pick(site, 0, QUEUES - 1), vo = (size_t)pick(site, 0, VOS - 1);
        struct resources need = {{1}};
        need.of[RESOURCE_CORES] = pick(site, 1, 4);
        need.of[RESOURCE_MEMORY] = 1000 * pick(site, 1, 4);
        need.of[RESOURCE_GPUS] = pick(site, 0, 4) == 0;
        int64_t walltime_s = pick(site, 1, 72) * HOUR_S / 2;
        bool runs = start_job(site, queue, vo, need, walltime_s);
        if (!runs && !backlog)
            continue;
        struct job *job = add_job(site, queue, site->owners[vo], need, walltime_s);
        job->state = runs ? JOB_RUNNING : JOB_QUEUED;
        job->start_time = runs ? NOW : UNKNOWN;
    }
    for (size_t i = 0; i < site->node_count; i++) {
        struct node *node = &site->cluster->nodes[i];
        node->free = site->nodes[i].left;
        node->state =
            node_state_by_use(node->total_cpus - node->free.of[RESOURCE_CORES], node->total_cpus);
    }
}

static void site_make(struct site *site, int seed)
{
    *site =
        (struct site){.seed = (unsigned)seed, .cluster = cluster_new(NOW), .config = config_new()};
    struct cluster *cluster = site->cluster;
    site->state_seed = seed < SEEDS ? 0 : (unsigned)seed;
    cluster->knows = seed % 2 ? KNOWS_PLANS : 0;
    for (size_t i = 0; i < QUEUES; i++) {
        uint32_t index = cluster_queue(cluster, (char[]){(char)('a' + i), '\0'});
        struct queue *queue = &cluster->queues[index];
        queue->listed = true;
        queue->status = STATUS_PRODUCTION;
        queue->default_job.pieces = 1;
        queue->default_walltime_s = site->walltime_s[i] = pick(site, 1, 12) * HOUR_S;
        queue->default_job.need.of[RESOURCE_MEMORY] = site->memory_mb[i] = 1000 * pick(site, 0, 4);
    }
    for (size_t i = 0; i < VOS; i++) {
        const char *name = vo_names[i];
        site->owners[i] =
            cluster_add_owner(cluster, &(struct owner){name, name, .account = name,
                                                       .registration = REGISTERED_DEFAULT});
        config_vo(site->config, name)->job_size.gpus = site->gpus[i] = pick(site, 0, 3) == 0;
    }
    add_nodes(site);
    add_limits(site);
    add_jobs(site);
}

/* The rules hold whatever was learned: its weights are random, and its regressions have won. */
static struct estimator *random_estimator(struct capacity *capacity, unsigned seed)
{
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    struct learned_state *learned = &estimator->learned;
    learned->time = NOW - 300;
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        for (size_t i = 0; i < INPUT_COUNT; i++) {
            float weight = (float)(rand_r(&seed) % 201 - 100) / 200;
            for (size_t k = 0; k < THRESHOLDS; k++)
                learned->regressions[target].weights[i][k] = weight;
        }
        for (enum load_class load = 0; load < LOAD_COUNT; load++) {
            struct average *excess = learned->method_errors[target].excess[load];
            excess[METHOD_HEURISTIC] = (struct average){0, 100};
            excess[METHOD_REGRESSION] = (struct average){-1, 100};
        }
    }
    estimator_look(estimator, capacity, false);
    return estimator;
}

static void site_judge(struct site *site)
{
    struct warnings warnings = {0};
    cluster_sum_queue_cpus(site->cluster);
    settings_apply_to_model(site->cluster, site->config, &warnings);
    site->capacity = capacity_open(site->cluster);
    site->snapshot = aggregate(site->capacity, site->config);
    site->estimator = site->state_seed ? random_estimator(site->capacity, site->state_seed)
                                       : estimator_open(site->capacity, NULL, &warnings);
    estimator_publish(site->estimator, site->snapshot);
    site->plan = plan_make(site->capacity, site->config, (struct plan_options){0});
    ck_assert_uint_eq(warnings.count, 0);
}

static void site_free(struct site *site)
{
    plan_free(site->plan);
    estimator_close(site->estimator);
    snapshot_free(site->snapshot);
    capacity_close(site->capacity);
    cluster_free(site->cluster);
    config_free(site->config);
}

static const int64_t *figures_of(const struct site *site, size_t queue, size_t vo)
{
    return site->snapshot->queues[queue].vos[vo].figures.of;
}

static struct queue_answer what_if(const struct site *site, size_t queue, size_t vo,
                                   struct job_size size)
{
    struct what_if all =
        what_if_submitted(site->plan, site->snapshot, site->estimator,
                          (struct new_job){size, (uint32_t)queue, (uint32_t)vo, NULL});
    struct queue_answer answer = all.queues[0];
    free(all.queues);
    return answer;
}

#define FOR_EACH_VIEW(queue, vo)                                                                   \
    for (size_t queue = 0; (queue) < QUEUES; (queue)++)                                            \
        for (size_t vo = 0; (vo) < VOS; (vo)++)

START_TEST(free_slots_are_the_jobs_that_start)
{
    struct site site;
    site_make(&site, _i);
    site_judge(&site);
    int64_t in_cluster = site.snapshot->cluster.of[FIGURE_FREE_JOB_SLOTS];
    FOR_EACH_VIEW (queue, vo) {
        int64_t slots = figures_of(&site, queue, vo)[FIGURE_FREE_JOB_SLOTS];
        int64_t in_queue = site.snapshot->queues[queue].figures.of[FIGURE_FREE_JOB_SLOTS];
        ck_assert_int_eq(slots, probe(site, queue, vo));
        ck_assert(slots <= in_queue && in_queue <= in_cluster);
    }
    ck_assert_int_le(in_cluster, site.snapshot->cluster.of[FIGURE_TOTAL_CPUS] -
                                     site.snapshot->cluster.of[FIGURE_RUNNING_CORES]);
    site_free(&site);
}
END_TEST

START_TEST(a_short_wait_goes_with_a_free_slot)
{
    struct site site;
    site_make(&site, _i);
    site_judge(&site);
    bool has_backlog = site.snapshot->cluster.of[FIGURE_QUEUED_JOBS] > 0;
    FOR_EACH_VIEW (queue, vo) {
        const int64_t *of = figures_of(&site, queue, vo);
        int64_t typical_s = of[FIGURE_ESTIMATED_RESPONSE_TIME];
        ck_assert(typical_s != UNKNOWN && typical_s <= of[FIGURE_WORST_RESPONSE_TIME]);
        if (of[FIGURE_FREE_JOB_SLOTS] == 0) {
            ck_assert_int_ge(typical_s, MINUTE_S);
            ck_assert_int_ne(what_if(&site, queue, vo, DEFAULT_JOB).probe.start, NOW);
        } else if (!has_backlog || site.cluster->knows & KNOWS_PLANS) {
            ck_assert_int_lt(typical_s, MINUTE_S);
        }
    }
    site_free(&site);
}
END_TEST

START_TEST(a_maintenance_is_a_floor_under_the_waits_and_the_plan)
{
    struct site site;
    site_make(&site, _i);
    for (uint32_t i = 0; i < site.node_count; i++)
        cluster_add_node_rule(site.cluster, i,
                              (struct node_rule){NODE_RESERVES, RESOURCE_CORES, UNLIMITED,
                                                 ALL_QUEUES, .from = NOW + 600,
                                                 .until = NOW + 5 * DAY_S});
    site_judge(&site);
    FOR_EACH_VIEW (queue, vo) {
        ck_assert_int_ge(figures_of(&site, queue, vo)[FIGURE_ESTIMATED_RESPONSE_TIME], 5 * DAY_S);
        ck_assert_int_ge(what_if(&site, queue, vo, DEFAULT_JOB).probe.start, NOW + 5 * DAY_S);
    }
    for (size_t i = 0; i < site.plan->allocation_count; i++)
        ck_assert_int_ge(site.plan->allocations[i].start, NOW + 5 * DAY_S);
    site_free(&site);
}
END_TEST

START_TEST(blocked_jobs_delay_nobody_else)
{
    struct site sites[2];
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        struct site *site = &sites[i];
        site_make(site, _i);
        uint32_t guest = cluster_owner(site->cluster, "guest", "guests", "");
        cluster_add_limit(site->cluster,
                          &(struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 0, ALL_QUEUES,
                                          .holder = HOLDER_USER, .name = "guest"});
        for (size_t queue = 0; i == 1 && queue < QUEUES; queue++) {
            add_job(site, queue, guest, (struct resources){{1, 1}}, DAY_S)->tasks = 500;
            add_job(site, queue, site->owners[queue], (struct resources){{1, 1, 99000}}, DAY_S)
                ->tasks = 500;
        }
        site_judge(site);
    }
    FOR_EACH_VIEW (queue, vo) {
        const int64_t *without = figures_of(&sites[0], queue, vo),
                      *with = figures_of(&sites[1], queue, vo);
        ck_assert_int_eq(with[FIGURE_FREE_JOB_SLOTS], without[FIGURE_FREE_JOB_SLOTS]);
        ck_assert_int_eq(with[FIGURE_ESTIMATED_RESPONSE_TIME],
                         without[FIGURE_ESTIMATED_RESPONSE_TIME]);
        ck_assert_int_eq(with[FIGURE_WORST_RESPONSE_TIME], without[FIGURE_WORST_RESPONSE_TIME]);
        ck_assert_int_eq(what_if(&sites[1], queue, vo, DEFAULT_JOB).probe.start,
                         what_if(&sites[0], queue, vo, DEFAULT_JOB).probe.start);
    }
    site_free(&sites[0]);
    site_free(&sites[1]);
}
END_TEST

START_TEST(estimate_gives_the_published_figures_and_follows_the_plan)
{
    struct site site;
    site_make(&site, _i);
    site_judge(&site);
    FOR_EACH_VIEW (queue, vo) {
        const int64_t *of = figures_of(&site, queue, vo);
        const struct job_size sizes[] = {
            DEFAULT_JOB,
            {1, UNKNOWN, UNKNOWN, site.walltime_s[queue], NULL},
            {pick(&site, 1, 4), 3000, UNKNOWN, 3 * DAY_S, NULL},
        };
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct queue_answer answer = what_if(&site, queue, vo, sizes[i]);
            ck_assert(answer.probe.start <= NOW + DAY_S || answer.wait.typical_s >= MINUTE_S);
            ck_assert(answer.probe.start != NOW || answer.verdict.starts_now > 0);
            if (i == 2)
                continue;
            ck_assert_int_eq(answer.verdict.starts_now, of[FIGURE_FREE_JOB_SLOTS]);
            ck_assert_int_eq(answer.wait.typical_s, of[FIGURE_ESTIMATED_RESPONSE_TIME]);
            ck_assert_int_eq(answer.wait.worst_s, of[FIGURE_WORST_RESPONSE_TIME]);
        }
    }
    site_free(&site);
}
END_TEST

/* What the running and planned jobs of some queues and VOs hold at a time. */
static int64_t held_at(const struct site *site, int64_t time, struct site_limit scope)
{
    const struct plan *plan = site->plan;
    int64_t held = 0;
    for (size_t i = 0; i < plan->running_count + plan->allocation_count; i++) {
        const struct allocation *one = i < plan->running_count
                                           ? &plan->running[i]
                                           : &plan->allocations[i - plan->running_count];
        const struct job *job = &site->cluster->jobs[one->job];
        if (one->start <= time && time < one->end &&
            binds(&scope, one->queue, site->cluster->owners[job->owner].vo))
            held += cluster_job_shape(site->cluster, job).need.of[scope.resource];
    }
    return held;
}

/* None of the queued jobs could start when it came, and since then room has only been taken. */
START_TEST(the_plan_keeps_within_every_resource_and_limit)
{
    struct site site;
    site_make(&site, _i);
    site_judge(&site);
    for (size_t i = 0; i < site.plan->job_count; i++)
        ck_assert_int_gt(site.plan->jobs[i].start, NOW);
    for (size_t i = 0; i < site.plan->allocation_count; i++) {
        int64_t time = site.plan->allocations[i].start;
        for (size_t row = 0; row < site.limit_count; row++)
            ck_assert_int_le(held_at(&site, time, site.limits[row]), site.limits[row].most);
        for (size_t row = 1; row < COUNT_OF(counted); row++) {
            int64_t there = 0;
            for (size_t node = 0; node < site.node_count; node++)
                if (time < site.nodes[node].reserved_from ||
                    time >= site.nodes[node].reserved_until)
                    there += site.cluster->nodes[node].size.of[counted[row]];
            ck_assert_int_le(
                held_at(&site, time, (struct site_limit){~0U, ~0U, counted[row], 0, 0}), there);
        }
    }
    site_free(&site);
}
END_TEST

UNIT_SUITE(agreement)
{
    tcase_add_loop_test(tests, free_slots_are_the_jobs_that_start, 0, SEEDS);
    tcase_add_loop_test(tests, a_short_wait_goes_with_a_free_slot, 0, 2 * SEEDS);
    tcase_add_loop_test(tests, a_maintenance_is_a_floor_under_the_waits_and_the_plan, 0, 2 * SEEDS);
    tcase_add_loop_test(tests, blocked_jobs_delay_nobody_else, 0, 2 * SEEDS);
    tcase_add_loop_test(tests, estimate_gives_the_published_figures_and_follows_the_plan, 0,
                        2 * SEEDS);
    tcase_add_loop_test(tests, the_plan_keeps_within_every_resource_and_limit, 0, SEEDS);
}
