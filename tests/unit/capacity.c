/* The engine's verdicts on small clusters, each at the edge of one comparison. */
#include <stdlib.h>

#include "aggregate/aggregate.h"
#include "aggregate/settings.h"
#include "base/clock.h"
#include "base/number.h"
#include "config/file.h"
#include "unit.h"

#define NOW INT64_C(1800000000)
#define A 0 /* the queues */
#define B 1

static struct cluster *cluster;
static struct config *config;
static struct capacity *capacity;
static uint32_t ann, bob, in_a, in_b, in_both;

static void set_up(void)
{
    cluster = cluster_new(NOW);
    config = config_new();
    capacity = NULL;
    in_a = cluster_single_queue_set(cluster, "a");
    in_b = cluster_single_queue_set(cluster, "b");
    in_both = cluster_queue_set(cluster, (uint32_t[]){A, B}, 2);
    for (size_t i = 0; i < cluster->queue_count; i++) {
        cluster->queues[i].listed = true;
        cluster->queues[i].status = STATUS_PRODUCTION;
        cluster->queues[i].default_walltime_s = HOUR_S;
    }
    ann = cluster_add_owner(
        cluster,
        &(struct owner){.user = "ann", .group = "atlas", .account = "higgs", .qos = "low"});
    bob = cluster_owner(cluster, "bob", "cms", "");
    cluster_set_parent_account(cluster, "higgs", "physics");
}

static void tear_down(void)
{
    capacity_close(capacity);
    cluster_free(cluster);
    config_free(config);
}

/* The address holds until the next. */
static struct node *node(uint32_t queues, int64_t cpus, int64_t free_cpus)
{
    struct node added = node_of_cpus("n", cpus, free_cpus);
    added.queues = queues;
    added.size.of[RESOURCE_GPUS] = added.free.of[RESOURCE_GPUS] = 0;
    uint32_t index = cluster_add_node(cluster, &added);
    return &cluster->nodes[index];
}

static struct node *with(struct node *one, enum resource resource, int64_t size, int64_t left)
{
    one->size.of[resource] = size;
    one->free.of[resource] = left;
    return one;
}

/* For the last node. */
static void rule(struct node_rule added)
{
    added.queues = added.queues ? added.queues : ALL_QUEUES;
    cluster_add_node_rule(cluster, (uint32_t)cluster->node_count - 1, added);
}

static void limit(struct limit added)
{
    added.queues = added.queues ? added.queues : ALL_QUEUES;
    cluster_add_limit(cluster, &added);
}

static uint32_t only(enum holder holder, const char *name)
{
    return cluster_owner_set(cluster, &(struct owner_term){holder, name, false}, 1, EVERYONE);
}

static struct job *jobs(enum job_state state, uint32_t owner, uint32_t queues, uint32_t tasks,
                        uint32_t cores)
{
    struct error err;
    struct job job = job_blank();
    job.state = (uint8_t)state;
    job.owner = owner;
    job.queues = queues;
    job.tasks = tasks;
    job.cores = cores;
    ck_assert_int_eq(cluster_add_job(cluster, &job, &err), 0);
    return &cluster->jobs[cluster->job_count - 1];
}

static void reopen(void)
{
    cluster_sum_queue_cpus(cluster);
    if (!capacity)
        settings_apply_to_model(cluster, config, &(struct warnings){0});
    capacity_close(capacity);
    capacity = capacity_open(cluster);
}

static struct verdict ask(uint32_t owner, uint32_t queue, struct job_size size)
{
    reopen();
    return capacity_judge(capacity, (struct request){&cluster->owners[owner], queue, size, NULL});
}

static struct job_size sized(int64_t cores, int64_t memory_mb, int64_t walltime_s)
{
    return (struct job_size){cores, memory_mb, UNKNOWN, walltime_s, NULL};
}

static int64_t slots(uint32_t owner, uint32_t queue)
{
    return ask(owner, queue, DEFAULT_JOB).starts_now;
}

static struct snapshot *publish(const char *settings)
{
    struct error err;
    ck_assert_int_eq(config_parse(config, "f", settings, strlen(settings), &err), 0);
    reopen();
    return aggregate(capacity, config);
}

static int64_t cluster_figure(enum figure figure)
{
    struct snapshot *snapshot = publish("");
    int64_t value = snapshot->cluster.of[figure];
    snapshot_free(snapshot);
    return value;
}

#define EXPECT_VERDICT(question, count, by)                                                        \
    do {                                                                                           \
        const struct verdict got = question;                                                       \
        ck_assert_int_eq(got.refusal, REFUSAL_NONE);                                               \
        ck_assert_int_eq(got.starts_now, count);                                                   \
        ck_assert_int_eq(got.limited_by, by);                                                      \
    } while (0)

#define EXPECT_REFUSAL(question, kind, amount)                                                     \
    do {                                                                                           \
        const struct verdict got = question;                                                       \
        ck_assert_int_eq(got.refusal, kind);                                                       \
        ck_assert_int_eq(got.most, amount);                                                        \
        ck_assert_int_eq(got.starts_now, 0);                                                       \
    } while (0)

START_TEST(each_node_gives_the_least_of_its_resources)
{
    with(node(in_a, 8, 8), RESOURCE_MEMORY, 16000, 5999);
    with(node(in_a, 8, 1), RESOURCE_MEMORY, 32000, 6000);
    EXPECT_VERDICT(ask(ann, A, DEFAULT_JOB), 9, LIMITED_BY_CPUS);
    EXPECT_VERDICT(ask(ann, A, sized(1, 2000, HOUR_S)), 2 + 1, LIMITED_BY_MEMORY);
    EXPECT_VERDICT(ask(ann, A, sized(1, 6000, HOUR_S)), 1, LIMITED_BY_MEMORY);
    EXPECT_VERDICT(ask(ann, A, sized(1, 32000, HOUR_S)), 0, LIMITED_BY_MEMORY);
    EXPECT_REFUSAL(ask(ann, A, sized(1, 32001, HOUR_S)), REFUSAL_TOO_LARGE, 32000);
    cluster->queues[A].ignores_memory = true;
    EXPECT_VERDICT(ask(ann, A, sized(1, 16000, HOUR_S)), 9, LIMITED_BY_CPUS);
    EXPECT_VERDICT(ask(ann, A, sized(1, 16001, HOUR_S)), 1, LIMITED_BY_CPUS);
}
END_TEST

START_TEST(threads_count_as_cpus_for_memory_and_limits)
{
    with(node(in_both, 16, 16), RESOURCE_MEMORY, 12000, 12000)->cpus_per_core = 2;
    ck_assert_int_eq(slots(ann, A), 8);
    cluster->queues[A].default_job.memory_unit = MEMORY_PER_CPU;
    cluster->queues[A].default_job.need.of[RESOURCE_MEMORY] = 1000;
    ck_assert_int_eq(slots(ann, A), 6);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_CORES, 7, .queues = in_b});
    EXPECT_VERDICT(ask(ann, B, DEFAULT_JOB), 3, LIMITED_BY_LIMIT);
}
END_TEST

START_TEST(a_job_that_takes_a_whole_node_needs_an_empty_one)
{
    with(node(in_both, 8, 6), RESOURCE_MEMORY, 9000, 8000)->system_cpus = 2;
    cluster->nodes[0].system_memory_mb = 1000;
    with(node(in_both, 8, 7), RESOURCE_MEMORY, 9000, 9000);
    with(node(in_both, 8, 8), RESOURCE_MEMORY, 9000, 8999);
    cluster->queues[A].default_job.whole_nodes = true;
    cluster->queues[B].default_job.memory_unit = MEMORY_WHOLE_NODE;
    EXPECT_VERDICT(ask(ann, A, DEFAULT_JOB), 2, LIMITED_BY_CPUS);
    EXPECT_VERDICT(ask(ann, B, DEFAULT_JOB), 2, LIMITED_BY_MEMORY);
    ck_assert_int_eq(ask(ann, A, sized(9, UNKNOWN, HOUR_S)).starts_now, 1);
    cluster->nodes[2].exclusive = true;
    ck_assert_int_eq(ask(ann, B, sized(1, 100, HOUR_S)).starts_now, 6 + 7 + 1);
}
END_TEST

START_TEST(cores_lie_anywhere_unless_the_job_is_in_pieces)
{
    node(in_a, 8, 7);
    node(in_a, 8, 3);
    node(in_a, 8, 2);
    ck_assert_int_eq(ask(ann, A, sized(4, UNKNOWN, HOUR_S)).starts_now, 3);
    EXPECT_VERDICT(ask(ann, A, sized(24, UNKNOWN, HOUR_S)), 0, LIMITED_BY_CPUS);
    EXPECT_REFUSAL(ask(ann, A, sized(25, UNKNOWN, HOUR_S)), REFUSAL_CORES, 24);
    cluster->queues[A].default_job.pieces = 1;
    ck_assert_int_eq(ask(ann, A, sized(4, UNKNOWN, HOUR_S)).starts_now, 1);
    EXPECT_REFUSAL(ask(ann, A, sized(9, UNKNOWN, HOUR_S)), REFUSAL_CORES, 8);
    cluster->queues[A].default_job = (struct shape){{{0, 2}}, .pieces = 2, .apart = true};
    ck_assert_int_eq(slots(ann, A), 3 + 2);
    cluster->queues[A].default_job = (struct shape){{{0, 4}}, .pieces = 4, .apart = true};
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).refusal, REFUSAL_TOO_LARGE);
}
END_TEST

START_TEST(memory_may_be_needed_whole_on_each_node)
{
    for (int i = 0; i < 3; i++)
        with(node(in_a, 4, 4), RESOURCE_MEMORY, 24000, 21000);
    struct shape *job = &cluster->queues[A].default_job;
    job->need.of[RESOURCE_CORES] = 2;
    job->need.of[RESOURCE_MEMORY] = 12000;
    ck_assert_int_eq(slots(ann, A), 4);
    job->memory_unit = MEMORY_ON_EACH_NODE;
    ck_assert_int_eq(slots(ann, A), 3);
    job->need.of[RESOURCE_MEMORY] = 24001;
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).refusal, REFUSAL_TOO_LARGE);
}
END_TEST

START_TEST(a_limit_that_may_not_exist_hides_the_slots_and_not_the_wait)
{
    node(in_both, 4, 4);
    limit((struct limit){.most = UNKNOWN, .queues = in_a, .keeps_waits = true});
    limit((struct limit){.most = UNKNOWN, .queues = in_b});
    ck_assert_int_eq(slots(ann, A), UNKNOWN);
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).not_before, NOW);
    ck_assert_int_eq(ask(ann, B, DEFAULT_JOB).not_before, UNKNOWN);
}
END_TEST

START_TEST(a_queued_job_that_a_closing_keeps_out_claims_no_cpu)
{
    cluster->knows = KNOWS_PLANS;
    node(in_a, 1, 1);
    limit((struct limit){.kind = LIMIT_CLOSED, .from = NOW + 2 * HOUR_S, .until = NOW + DAY_S});
    jobs(JOB_QUEUED, bob, in_a, 1, 1)->walltime_s = 2 * HOUR_S + 1;
    ck_assert(ask(ann, A, DEFAULT_JOB).starts_first);
    cluster->jobs[0].walltime_s = 2 * HOUR_S;
    ck_assert(!ask(ann, A, DEFAULT_JOB).starts_first);
}
END_TEST

START_TEST(gpus_are_asked_for_by_type_or_as_any)
{
    enum resource a100 = cluster_resource(cluster, "a100", NAMED_GPU_TYPE);
    enum resource t4 = cluster_resource(cluster, "t4", NAMED_GPU_TYPE);
    with(with(with(node(in_a, 8, 8), RESOURCE_GPUS, 5, 4), a100, 2, 1), t4, 3, 3);
    node(in_a, 64, 64);
    EXPECT_VERDICT(ask(ann, A, (struct job_size){1, UNKNOWN, 1, HOUR_S, NULL}), 4, LIMITED_BY_GPUS);
    EXPECT_VERDICT(ask(ann, A, (struct job_size){1, UNKNOWN, 1, HOUR_S, "t4"}), 3, LIMITED_BY_GPUS);
    EXPECT_VERDICT(ask(ann, A, (struct job_size){1, UNKNOWN, 2, HOUR_S, "a100"}), 0,
                   LIMITED_BY_GPUS);
    EXPECT_REFUSAL(ask(ann, A, (struct job_size){1, UNKNOWN, 3, HOUR_S, "a100"}), REFUSAL_TOO_LARGE,
                   2);
    EXPECT_REFUSAL(ask(ann, A, (struct job_size){1, UNKNOWN, 1, HOUR_S, "h100"}), REFUSAL_TOO_LARGE,
                   0);
    limit((struct limit){LIMIT_RUNNING, t4, 2, .holder = HOLDER_USER});
    EXPECT_VERDICT(ask(ann, A, (struct job_size){1, UNKNOWN, 1, HOUR_S, "t4"}), 2,
                   LIMITED_BY_LIMIT);
    ck_assert_int_eq(slots(ann, A), 72);
}
END_TEST

/* ann runs 3 jobs of 2 cores and 500 MB in a, and has 1 held there. bob runs 1 of 1 core in b. */
static const struct {
    struct limit limit;
    int64_t of_ann, of_bob;
} limit_cases[] = {
    {{LIMIT_RUNNING, RESOURCE_JOBS, 5, .holder = HOLDER_ALL}, 1, 1},
    {{LIMIT_RUNNING, RESOURCE_JOBS, 4, .holder = HOLDER_ALL}, 0, 0},
    {{LIMIT_RUNNING, RESOURCE_JOBS, 2, .holder = HOLDER_ALL}, 0, 0},
    {{LIMIT_RUNNING, RESOURCE_CORES, 9, .holder = HOLDER_ALL}, 2, 2},
    {{LIMIT_RUNNING, RESOURCE_MEMORY, 1799, .holder = HOLDER_ALL}, 2, 2},
    {{LIMIT_RUNNING, RESOURCE_JOBS, 5, .holder = HOLDER_USER}, 2, 4},
    {{LIMIT_RUNNING, RESOURCE_JOBS, 5, .holder = HOLDER_USER, .name = "ann"}, 2, 50},
    {{LIMIT_RUNNING, RESOURCE_CORES, 7, .holder = HOLDER_GROUP}, 1, 6},
    {{LIMIT_RUNNING, RESOURCE_CORES, 7, .holder = HOLDER_VO, .name = "cms"}, 50, 6},
    {{LIMIT_RUNNING, RESOURCE_JOBS, 4, .holder = HOLDER_ACCOUNT, .name = "physics"}, 1, 50},
    {{LIMIT_RUNNING, RESOURCE_JOBS, 4, .holder = HOLDER_QOS, .name = "low"}, 1, 50},
    {{LIMIT_RUNNING, RESOURCE_JOBS, 9, .use_is_given = true, .used = 2}, 7, 7},
    {{LIMIT_RUNNING, RESOURCE_JOBS, UNLIMITED, .holder = HOLDER_ALL}, 50, 50},
    {{LIMIT_RUNNING, RESOURCE_JOBS, UNKNOWN, .holder = HOLDER_USER, .name = "ann"}, UNKNOWN, 50},
    {{LIMIT_RUNNING, RESOURCE_GPUS, UNKNOWN, .holder = HOLDER_ALL}, 50, 50},
    {{LIMIT_TOTAL, RESOURCE_JOBS, 6, .holder = HOLDER_ALL}, 1, 1},
    {{LIMIT_TOTAL, RESOURCE_JOBS, 4, .holder = HOLDER_USER}, 0, 3},
    {{LIMIT_WAITING, RESOURCE_JOBS, 2, .holder = HOLDER_ALL}, 50, 50},
    {{LIMIT_WAITING, RESOURCE_JOBS, 1, .holder = HOLDER_USER}, 0, 50},
    {{LIMIT_BUDGET, RESOURCE_CORES, 4 * HOUR_S, .use_is_given = true, .used = HOUR_S}, 3, 3},
    {{LIMIT_BUDGET, RESOURCE_CORES, 4 * HOUR_S, .use_is_given = true, .used = HOUR_S + 1}, 2, 2},
    {{LIMIT_LEAST, RESOURCE_CORES, 1, .holder = HOLDER_ALL}, 50, 50},
    {{LIMIT_LEAST, RESOURCE_CORES, 2, .holder = HOLDER_ALL}, 0, 0},
    {{LIMIT_PER_JOB, RESOURCE_MEMORY, 100, .holder = HOLDER_ALL}, 50, 50},
    {{LIMIT_PER_NODE, RESOURCE_MEMORY, 99, .holder = HOLDER_USER, .name = "bob"}, 50, 0},
    {{LIMIT_ACCESS, .holder = HOLDER_ACCOUNT, .name = "physics"}, 0, 50},
    {{LIMIT_CLOSED, .from = NOW + HOUR_S, .until = UNKNOWN}, 50, 50},
    {{LIMIT_CLOSED, .from = NOW + HOUR_S - 1, .until = UNKNOWN}, 0, 0},
    {{LIMIT_CLOSED, .from = NOW - HOUR_S, .until = NOW}, 50, 50},
};

START_TEST(a_limit_leaves_what_its_holder_has_not_used)
{
    node(in_both, 57, 50);
    config_vo(config, "cms");
    jobs(JOB_RUNNING, ann, in_a, 3, 2)->shape =
        cluster_shape(cluster, &(struct shape){.need.of[RESOURCE_MEMORY] = 500});
    jobs(JOB_HELD, ann, in_a, 1, 1);
    jobs(JOB_EXITING, bob, in_b, 1, 1);
    jobs(JOB_FINISHED, bob, in_b, 9, 1);
    limit(limit_cases[_i].limit);
    ck_assert_int_eq(ask(ann, A, sized(1, 100, HOUR_S)).starts_now, limit_cases[_i].of_ann);
    ck_assert_int_eq(ask(bob, A, sized(1, 100, HOUR_S)).starts_now, limit_cases[_i].of_bob);
}
END_TEST

START_TEST(a_holders_own_row_replaces_the_one_for_each)
{
    node(in_both, 50, 50);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 2, in_a, .holder = HOLDER_USER});
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 9, in_a, .holder = HOLDER_USER,
                         .name = "ann"});
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 7, ALL_QUEUES, .holder = HOLDER_USER});
    jobs(JOB_RUNNING, ann, in_b, 1, 1);
    ck_assert_int_eq(slots(ann, A), 6);
    ck_assert_int_eq(slots(bob, A), 2);
    ck_assert_int_eq(slots(bob, B), 7);
}
END_TEST

START_TEST(suspended_jobs_count_only_where_the_row_says_so)
{
    node(in_both, 50, 50);
    jobs(JOB_SUSPENDED, ann, in_both, 1, 3);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_CORES, 5, in_a, .counts_suspended = true});
    limit((struct limit){LIMIT_RUNNING, RESOURCE_CORES, 5, .queues = in_b});
    ck_assert_int_eq(slots(ann, A), 2);
    ck_assert_int_eq(slots(ann, B), 5);
}
END_TEST

START_TEST(a_size_at_the_limit_is_taken_and_one_above_is_refused)
{
    node(in_a, 50, 50);
    cluster->queues[A].max_walltime_s = DAY_S;
    limit((struct limit){LIMIT_PER_JOB, RESOURCE_CORES, 8, .holder = HOLDER_ALL});
    limit((struct limit){LIMIT_RUNNING, RESOURCE_CORES, 6, .holder = HOLDER_USER, .name = "bob"});
    limit((struct limit){LIMIT_PER_JOB, RESOURCE_WALLTIME, 600, .holder = HOLDER_USER,
                         .name = "bob"});
    ck_assert_int_eq(ask(ann, A, sized(8, UNKNOWN, DAY_S)).starts_now, 6);
    EXPECT_REFUSAL(ask(ann, A, sized(9, UNKNOWN, DAY_S)), REFUSAL_CORES, 8);
    EXPECT_REFUSAL(ask(ann, A, sized(8, UNKNOWN, DAY_S + 1)), REFUSAL_WALLTIME, DAY_S);
    EXPECT_REFUSAL(ask(ann, A, sized(8, UNKNOWN, UNLIMITED)), REFUSAL_WALLTIME, DAY_S);
    ck_assert_int_eq(ask(bob, A, sized(6, UNKNOWN, 600)).starts_now, 1);
    EXPECT_REFUSAL(ask(bob, A, sized(9, UNKNOWN, 600)), REFUSAL_CORES, 6);
    EXPECT_REFUSAL(ask(bob, A, sized(1, UNKNOWN, 601)), REFUSAL_WALLTIME, 600);
    ck_assert_int_eq(ask(bob, A, DEFAULT_JOB).job.length_s, 600);
}
END_TEST

START_TEST(access_lists_admit_by_any_group_pattern_and_exception)
{
    static const char *const others[] = {"lhc", NULL};
    node(in_both, 4, 4);
    cluster->owners[ann].other_groups = cluster->owners[bob].other_groups = others;
    const struct owner_term terms[] = {{HOLDER_ANY_GROUP, "lhc", false}, {HOLDER_USER, "b*", true}};
    cluster_admit_only(cluster, in_a, terms, 2, "acl");
    cluster_admit_only(cluster, in_b, &(struct owner_term){HOLDER_GROUP, "lhc", false}, 1, "acl");
    ck_assert_int_eq(slots(ann, A), 4);
    EXPECT_REFUSAL(ask(bob, A, DEFAULT_JOB), REFUSAL_ACCESS, UNKNOWN);
    EXPECT_REFUSAL(ask(0, A, DEFAULT_JOB), REFUSAL_ACCESS, UNKNOWN);
    EXPECT_REFUSAL(ask(ann, B, DEFAULT_JOB), REFUSAL_ACCESS, UNKNOWN);
    ck_assert_int_eq(capacity_judge_vo(capacity, B, NOT_FOUND, DEFAULT_JOB).starts_now, 4);
}
END_TEST

START_TEST(a_nodes_rules_bind_their_queues_and_owners_alone)
{
    node(in_both, 8, 4);
    rule((struct node_rule){NODE_LEAVES, RESOURCE_CORES, 1, .queues = in_a});
    node(in_both, 8, 0);
    rule((struct node_rule){NODE_ADDS, RESOURCE_CORES, 8, .queues = in_b});
    node(in_both, 16, 16);
    rule((struct node_rule){NODE_REFUSES, .among = only(HOLDER_USER, "bob")});
    node(in_both, 32, 32);
    rule((struct node_rule){NODE_DEMANDS, RESOURCE_CORES, 2, .among = EVERYONE});
    with(node(in_both, 64, 64), RESOURCE_JOBS, 3, 2);
    ck_assert_int_eq(slots(ann, A), 1 + 16 + 2);
    ck_assert_int_eq(slots(ann, B), 4 + 8 + 16 + 2);
    ck_assert_int_eq(slots(bob, A), 1 + 2);
    cluster->queues[A].default_job.pieces = 1;
    ck_assert_int_eq(ask(bob, A, sized(2, UNKNOWN, HOUR_S)).starts_now, 16 + 2);
    rule((struct node_rule){NODE_LEAVES, RESOURCE_CORES, UNKNOWN, .queues = in_a});
    EXPECT_VERDICT(ask(ann, A, DEFAULT_JOB), UNKNOWN, LIMITED_BY_UNKNOWN);
}
END_TEST

START_TEST(a_node_may_bound_a_size_from_above_and_bind_new_jobs_alone)
{
    node(in_a, 8, 8);
    rule((struct node_rule){NODE_ALLOWS, RESOURCE_CORES, 2, .new_jobs_only = true});
    rule((struct node_rule){NODE_ALLOWS, RESOURCE_CORES, .amount = 4});
    cluster->queues[A].default_job.pieces = 1;
    for (uint32_t cores = 4; cores <= 5; cores++)
        jobs(JOB_QUEUED, ann, in_a, 1, cores)->shape =
            cluster_shape(cluster, &(struct shape){.pieces = 1});
    EXPECT_VERDICT(ask(ann, A, sized(2, UNKNOWN, UNKNOWN)), 4, LIMITED_BY_CPUS);
    EXPECT_VERDICT(ask(ann, A, sized(3, UNKNOWN, UNKNOWN)), 0, LIMITED_BY_NODES);
    ck_assert_int_eq(cluster->jobs[0].blocked_by, BLOCKED_BY_NOTHING);
    ck_assert_int_eq(cluster->jobs[1].blocked_by, BLOCKED_BY_REQUEST);
}

START_TEST(no_job_spans_the_parts_of_a_node)
{
    struct node parts[] = {node_of_cpus("", 4, 4), node_of_cpus("", 4, 4)};
    node(in_a, 8, 8);
    parts[0].queues = parts[1].queues = in_a;
    cluster_divide_node(cluster, 0, parts, 2);
    cluster->queues[A].default_job.pieces = 1;
    ck_assert_int_eq(slots(ann, A), 8);
    EXPECT_VERDICT(ask(ann, A, sized(3, UNKNOWN, UNKNOWN)), 2, LIMITED_BY_CPUS);
    EXPECT_REFUSAL(ask(ann, A, sized(5, UNKNOWN, UNKNOWN)), REFUSAL_CORES, 4);
}

START_TEST(memory_is_booked_in_steps_but_for_the_last_job)
{
    cluster->memory_step_mb = 128;
    with(node(in_a, 8, 8), RESOURCE_MEMORY, 16000, 3 * 2048 + 1999);
    with(node(in_b, 8, 8), RESOURCE_MEMORY, 16000, 3 * 2048 + 2000);
    EXPECT_VERDICT(ask(ann, A, sized(1, 2000, UNKNOWN)), 3, LIMITED_BY_MEMORY);
    EXPECT_VERDICT(ask(ann, B, sized(1, 2000, UNKNOWN)), 4, LIMITED_BY_MEMORY);
}

START_TEST(a_vos_unknown_slots_are_the_queues_only_if_they_may_be_the_most)
{
    node(in_both, 8, 8);
    limit((struct limit){.most = UNKNOWN, .holder = HOLDER_VO, .name = "cms"});
    uint32_t others =
        cluster_owner_set(cluster, &(struct owner_term){HOLDER_VO, "cms", true}, 1, EVERYONE);
    limit((struct limit){.most = 7, .queues = in_b, .among = others});
    snapshot_free(publish("[vo atlas]\n[vo cms]\n"));
    ck_assert_int_eq(capacity_judge_vo(capacity, A, 1, DEFAULT_JOB).starts_now, UNKNOWN);
    ck_assert_int_eq(capacity_judge_vo(capacity, A, NOT_FOUND, DEFAULT_JOB).starts_now, 8);
    ck_assert_int_eq(capacity_judge_vo(capacity, B, NOT_FOUND, DEFAULT_JOB).starts_now, UNKNOWN);
}

START_TEST(foreign_jobs_count_unless_the_limit_is_on_own_jobs)
{
    uint32_t guest = cluster_add_owner(cluster, &(struct owner){.user = "eve", .foreign = true});
    node(in_both, 20, 17);
    jobs(JOB_RUNNING, guest, in_both, 3, 1);
    limit((struct limit){.most = 5, .queues = in_a});
    limit((struct limit){.most = 5, .queues = in_b, .own_jobs_only = true});
    ck_assert_int_eq(slots(ann, A), 2);
    ck_assert_int_eq(slots(ann, B), 5);
}

START_TEST(a_job_must_end_before_a_reservation_or_wait_for_its_end)
{
    node(in_a, 8, 8);
    rule((struct node_rule){NODE_RESERVES, RESOURCE_CORES, UNLIMITED, .from = NOW + HOUR_S,
                            .until = NOW + DAY_S});
    rule((struct node_rule){NODE_RESERVES, RESOURCE_CORES, UNLIMITED,
                            .from = NOW + DAY_S + 2 * HOUR_S, .until = NOW + 2 * DAY_S});
    EXPECT_VERDICT(ask(ann, A, sized(1, UNKNOWN, HOUR_S)), 8, LIMITED_BY_CPUS);
    EXPECT_VERDICT(ask(ann, A, sized(1, UNKNOWN, HOUR_S + 1)), 0, LIMITED_BY_RESERVATION);
    ck_assert_int_eq(ask(ann, A, sized(1, UNKNOWN, 2 * HOUR_S)).not_before, NOW + DAY_S);
    ck_assert_int_eq(ask(ann, A, sized(1, UNKNOWN, 2 * HOUR_S + 1)).not_before, NOW + 2 * DAY_S);
    ck_assert_int_eq(cluster->queues[A].free_cpus, 8);
    rule((struct node_rule){NODE_RESERVES, RESOURCE_CORES, 3, .among = only(HOLDER_USER, "bob"),
                            .from = NOW, .until = UNKNOWN});
    ck_assert_int_eq(slots(ann, A), 8);
    EXPECT_VERDICT(ask(bob, A, DEFAULT_JOB), 5, LIMITED_BY_RESERVATION);
    ck_assert_int_eq(cluster->queues[A].free_cpus, 5);
    ck_assert_int_eq(ask(bob, A, sized(6, UNKNOWN, 60)).not_before, UNKNOWN);
}
END_TEST

START_TEST(a_plan_keeps_nodes_from_new_jobs_but_is_no_certain_wait)
{
    node(in_a, 8, 8);
    rule((struct node_rule){NODE_PLANS, RESOURCE_CORES, UNLIMITED, .from = NOW + 600,
                            .until = NOW + DAY_S});
    EXPECT_VERDICT(ask(ann, A, DEFAULT_JOB), 0, LIMITED_BY_PLAN);
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).not_before, NOW);
    ck_assert_int_eq(ask(ann, A, sized(1, UNKNOWN, 600)).starts_now, 8);
}
END_TEST

START_TEST(what_is_kept_counts_at_its_peak_and_comes_first_out_of_jobs_that_end)
{
    node(in_a, 16, 8);
    rule((struct node_rule){NODE_RESERVES, RESOURCE_CORES, 3, .from = NOW + 100,
                            .until = NOW + 200});
    rule((struct node_rule){NODE_PLANS, RESOURCE_CORES, 4, .from = NOW + 200, .until = NOW + 400});
    ck_assert_int_eq(slots(ann, A), 8 - 4);
    rule((struct node_rule){NODE_RESERVES, RESOURCE_CORES, 2, .from = NOW + 399, .until = UNKNOWN});
    ck_assert_int_eq(slots(ann, A), 8 - 4 - 2);
    rule((struct node_rule){NODE_REGAINS, RESOURCE_CORES, 1, .from = NOW + 400});
    ck_assert_int_eq(slots(ann, A), 8 - 4 - 2);
    rule((struct node_rule){NODE_REGAINS, RESOURCE_CORES, 2, .from = NOW + 399});
    ck_assert_int_eq(slots(ann, A), 8 - 4);
    rule((struct node_rule){NODE_REGAINS, RESOURCE_CORES, 5, .from = NOW + 100});
    ck_assert_int_eq(slots(ann, A), 8);
}
END_TEST

START_TEST(a_limit_may_count_the_request_of_a_job_that_is_given_a_whole_node)
{
    for (int i = 0; i < 4; i++)
        node(in_both, 4, 4)->exclusive = true;
    limit((struct limit){LIMIT_RUNNING, RESOURCE_CORES, 9, .queues = in_a});
    limit(
        (struct limit){LIMIT_RUNNING, RESOURCE_CORES, 3, .queues = in_b, .counts_requests = true});
    ck_assert_int_eq(slots(ann, A), 2);
    ck_assert_int_eq(slots(ann, B), 3);
}
END_TEST

START_TEST(only_the_default_job_of_a_queue_that_spans_nodes_lies_on_one)
{
    node(in_a, 8, 3);
    node(in_a, 8, 5);
    cluster->queues[A].default_job = (struct shape){.need.of[RESOURCE_CORES] = 4, .pieces = 1};
    EXPECT_REFUSAL(ask(ann, A, sized(9, UNKNOWN, 60)), REFUSAL_CORES, 8);
    cluster->queues[A].spans_nodes = true;
    ck_assert_int_eq(slots(ann, A), 1);
    ck_assert_int_eq(ask(ann, A, sized(8, UNKNOWN, 60)).starts_now, 1);
    ck_assert_int_eq(capacity_most(capacity, A, LIMIT_PER_JOB, RESOURCE_CORES), 16);
}
END_TEST

START_TEST(a_job_of_uneven_parts_needs_only_its_cores_to_be_runnable)
{
    with(node(in_a, 2, 0), RESOURCE_GPUS, 1, 0);
    node(in_a, 16, 0);
    struct shape shape = {.need.of[RESOURCE_GPUS] = 1, .pieces = 2};
    jobs(JOB_QUEUED, ann, in_a, 1, 18)->shape = cluster_shape(cluster, &shape);
    shape.uneven = true;
    jobs(JOB_QUEUED, ann, in_a, 1, 18)->shape = cluster_shape(cluster, &shape);
    jobs(JOB_QUEUED, ann, in_a, 1, 19)->shape = cluster_shape(cluster, &shape);
    reopen();
    ck_assert_int_eq(cluster->jobs[0].blocked_by, BLOCKED_BY_REQUEST);
    ck_assert_int_eq(cluster->jobs[1].blocked_by, BLOCKED_BY_NOTHING);
    ck_assert_int_eq(cluster->jobs[2].blocked_by, BLOCKED_BY_REQUEST);
}
END_TEST

START_TEST(a_licence_that_everyone_shares_is_waited_for)
{
    enum resource licence = cluster_resource(cluster, "abaqus", NAMED_SHARED);
    node(in_a, 8, 6);
    cluster->queues[A].default_job.need.of[licence] = 1;
    limit((struct limit){LIMIT_RUNNING, licence, .most = 2});
    ck_assert_double_eq(ask(ann, A, DEFAULT_JOB).own_rounds, 0);
    jobs(JOB_RUNNING, bob, in_a, 2, 1)->shape =
        cluster_shape(cluster, &cluster->queues[A].default_job);
    ck_assert_double_eq(ask(ann, A, DEFAULT_JOB).own_rounds, 0.5);
}
END_TEST

START_TEST(closings_in_a_row_give_the_end_of_the_last)
{
    node(in_a, 8, 8);
    limit((struct limit){LIMIT_CLOSED, .from = NOW + DAY_S + 60, .until = NOW + 2 * DAY_S});
    limit((struct limit){LIMIT_CLOSED, .from = NOW - 60, .until = NOW + DAY_S});
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).not_before, NOW + 2 * DAY_S);
    ck_assert_int_eq(ask(ann, A, sized(1, UNKNOWN, 60)).not_before, NOW + DAY_S);
}
END_TEST

START_TEST(no_end_is_in_sight_of_a_spent_budget_a_limit_of_zero_or_nodes_that_are_down)
{
    node(in_a, 8, 8);
    node(in_b, 8, 0)->availability = NODE_DRAINING;
    limit((struct limit){LIMIT_BUDGET, RESOURCE_CORES, HOUR_S - 1, in_a, .holder = HOLDER_USER,
                         .name = "ann"});
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 0, in_a, .holder = HOLDER_USER,
                         .name = "bob"});
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).not_before, UNKNOWN);
    ck_assert_int_eq(ask(bob, A, DEFAULT_JOB).not_before, UNKNOWN);
    ck_assert_int_eq(ask(0, A, DEFAULT_JOB).not_before, NOW);
    EXPECT_VERDICT(ask(0, B, DEFAULT_JOB), 0, LIMITED_BY_NODES);
    ck_assert_int_eq(ask(0, B, DEFAULT_JOB).not_before, UNKNOWN);
}
END_TEST

START_TEST(a_routing_queue_starts_what_the_first_destination_that_accepts_does)
{
    static const uint32_t destinations[] = {A, B};
    uint32_t entry = cluster_queue(cluster, "entry");
    cluster->queues[entry].listed = cluster->queues[entry].routes = true;
    cluster->queues[entry].status = STATUS_PRODUCTION;
    cluster->queues[entry].destinations = destinations;
    cluster->queues[entry].destination_count = 2;
    cluster->queues[A].only_routed = true;
    cluster->queues[A].max_walltime_s = HOUR_S;
    cluster->queues[B].max_walltime_s = DAY_S;
    node(in_a, 4, 2);
    node(in_b, 8, 8);
    ck_assert_int_eq(slots(ann, entry), 2);
    EXPECT_REFUSAL(ask(ann, A, DEFAULT_JOB), REFUSAL_ACCESS, UNKNOWN);
    ck_assert_int_eq(ask(ann, entry, sized(1, UNKNOWN, DAY_S)).starts_now, 8);
    EXPECT_REFUSAL(ask(ann, entry, sized(1, UNKNOWN, DAY_S + 1)), REFUSAL_ROUTE, UNKNOWN);
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_JOB_SLOTS), 2 + 8);
    cluster->queues[A].status = cluster->queues[B].status = STATUS_CLOSED;
    EXPECT_VERDICT(ask(ann, entry, DEFAULT_JOB), 0, LIMITED_BY_STATUS);
}
END_TEST

START_TEST(queues_share_their_nodes_and_limits_in_the_clusters_slots)
{
    node(in_both, 8, 8);
    node(in_a, 4, 4);
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_JOB_SLOTS), 12);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 3, .queues = in_a});
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_JOB_SLOTS), 3 + 8);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 5, .queues = in_b});
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_JOB_SLOTS), 3 + 5);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_CORES, 7, .queues = in_both});
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_JOB_SLOTS), 7);
}
END_TEST

START_TEST(a_queued_job_is_blocked_only_if_it_is_in_each_of_its_queues)
{
    cluster->knows = KNOWS_BLOCKED_JOBS;
    node(in_a, 8, 6);
    node(in_b, 4, 0);
    node(in_b, 64, 0)->total_cpus = 0;
    cluster->queues[A].max_walltime_s = HOUR_S;
    limit((struct limit){LIMIT_RUNNING, RESOURCE_CORES, 4, in_a, .holder = HOLDER_USER});
    jobs(JOB_RUNNING, ann, in_a, 1, 2);
    jobs(JOB_QUEUED, ann, in_a, 1, 2)->walltime_s = HOUR_S;
    jobs(JOB_QUEUED, ann, in_a, 2, 3);
    jobs(JOB_QUEUED, ann, in_both, 4, 3);
    jobs(JOB_QUEUED, bob, in_a, 8, 3);
    jobs(JOB_QUEUED, bob, in_a, 16, 1)->walltime_s = HOUR_S + 1;
    jobs(JOB_QUEUED, bob, in_b, 32, 5);
    jobs(JOB_HELD, bob, in_b, 64, 5);
    ck_assert_int_eq(cluster_figure(FIGURE_LIMITED_JOBS), 2);
    ck_assert_int_eq(cluster_figure(FIGURE_UNRUNNABLE_JOBS), 16 + 32);
    cluster->knows = 0;
    ck_assert_int_eq(cluster_figure(FIGURE_LIMITED_JOBS), UNKNOWN);
}
END_TEST

START_TEST(queued_jobs_that_fit_go_first)
{
    cluster->knows = KNOWS_PLANS;
    node(in_both, 8, 4);
    jobs(JOB_QUEUED, bob, in_b, 100, 5);
    jobs(JOB_QUEUED, bob, in_b, 100, 1)->shape =
        cluster_shape(cluster, &(struct shape){.constrained = true});
    jobs(JOB_QUEUED, bob, in_b, 3, 1);
    ck_assert(ask(ann, A, DEFAULT_JOB).starts_first);
    jobs(JOB_QUEUED, ann, in_b, 1, 1);
    ck_assert(!ask(ann, A, DEFAULT_JOB).starts_first);
    ck_assert_int_eq(slots(ann, A), 4);
}
END_TEST

START_TEST(the_default_job_is_the_vos_then_the_queues_then_the_schedulers)
{
    with(node(in_both, 64, 64), RESOURCE_MEMORY, 24000, 24000);
    cluster->queues[A].default_job.need.of[RESOURCE_MEMORY] = 1000;
    cluster->queues[B].default_job.need.of[RESOURCE_MEMORY] = 1000;
    struct snapshot *snapshot =
        publish("[vo atlas]\njob_memory = 6000\n[vo cms]\nmax_running_cores = 20\n[queue "
                "a]\njob_memory = 2000");
    const int64_t expected[][3] = {{12, 4, 12}, {24, 4, 20}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct queue_view *queue = &snapshot->queues[i];
        ck_assert_int_eq(queue->figures.of[FIGURE_FREE_JOB_SLOTS], expected[i][0]);
        ck_assert_int_eq(queue->vos[0].figures.of[FIGURE_FREE_JOB_SLOTS], expected[i][1]);
        ck_assert_int_eq(queue->vos[1].figures.of[FIGURE_FREE_JOB_SLOTS], expected[i][2]);
    }
    snapshot_free(snapshot);
}
END_TEST

START_TEST(a_vo_has_the_slots_of_its_best_placed_member)
{
    node(in_a, 64, 60);
    jobs(JOB_RUNNING, ann, in_a, 3, 1);
    jobs(JOB_RUNNING, cluster_owner(cluster, "amy", "atlas", ""), in_a, 1, 1);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 4, .holder = HOLDER_USER});
    limit((struct limit){LIMIT_ACCESS, .holder = HOLDER_GROUP, .name = "cms"});
    struct snapshot *snapshot = publish("[vo atlas]\n[vo cms]");
    const struct vo_view *vos = snapshot->queues[0].vos;
    ck_assert_int_eq(vos[0].figures.of[FIGURE_FREE_JOB_SLOTS], 3);
    ck_assert(!vos[0].refused && vos[1].refused);
    ck_assert_int_eq(snapshot->queues[0].figures.of[FIGURE_FREE_JOB_SLOTS], 4);
    snapshot_free(snapshot);
}
END_TEST

START_TEST(where_all_users_are_registered_only_their_accounts_count)
{
    cluster->knows = KNOWS_ALL_USERS;
    node(in_a, 64, 64);
    cluster_add_owner(cluster, &(struct owner){"amy", "atlas", .account = "small",
                                               .registration = REGISTERED_DEFAULT});
    cluster_add_owner(cluster, &(struct owner){"amy", "atlas", .account = "large",
                                               .registration = REGISTERED_ON_REQUEST});
    cluster_add_owner(cluster, &(struct owner){"amy", "atlas", .account = "higgs",
                                               .registration = REGISTERED_ON_REQUEST});
    limit(
        (struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 2, .holder = HOLDER_ACCOUNT, .name = "small"});
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 5, .holder = HOLDER_ACCOUNT,
                         .name = "physics"});
    struct snapshot *snapshot = publish("[vo atlas]\n[vo lhc]\naccounts = phys*\n[vo cms]");
    const struct vo_view *vos = snapshot->queues[0].vos;
    ck_assert_int_eq(vos[0].figures.of[FIGURE_FREE_JOB_SLOTS], 2);
    ck_assert_int_eq(vos[1].figures.of[FIGURE_FREE_JOB_SLOTS], 5);
    ck_assert_int_eq(vos[1].figures.of[FIGURE_MAX_RUNNING_JOBS], 5);
    ck_assert(vos[2].refused);
    snapshot_free(snapshot);
}
END_TEST

START_TEST(memory_and_gpus_add_up_by_the_nodes_states)
{
    with(with(node(in_a, 8, 4), RESOURCE_MEMORY, 1000, 600), RESOURCE_GPUS, 4, 3);
    with(with(node(in_a, 8, 4), RESOURCE_MEMORY, 2000, 0), RESOURCE_GPUS, 0, 0);
    with(with(node(in_b, 8, 4), RESOURCE_MEMORY, 4000, 900), RESOURCE_GPUS, 8, 6)->availability =
        NODE_DRAINING;
    with(with(node(in_b, 8, 8), RESOURCE_MEMORY, 8000, 8000), RESOURCE_GPUS, 16, 16)->availability =
        NODE_ABSENT;
    ck_assert_int_eq(cluster_figure(FIGURE_TOTAL_MEMORY), 7000);
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_MEMORY), 600);
    ck_assert_int_eq(cluster_figure(FIGURE_TOTAL_GPUS), 4 + 2);
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_GPUS), 3);
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_CPUS), 4);
    node(in_b, 8, 8);
    struct snapshot *snapshot = publish("");
    ck_assert_int_eq(snapshot->queues[A].figures.of[FIGURE_TOTAL_MEMORY], 3000);
    ck_assert_int_eq(snapshot->queues[A].figures.of[FIGURE_MAX_MAIN_MEMORY], 2000);
    ck_assert_int_eq(snapshot->queues[B].figures.of[FIGURE_TOTAL_MEMORY], UNKNOWN);
    snapshot_free(snapshot);
}
END_TEST

static void started(uint32_t tasks, int64_t ago_s, int64_t wait_s)
{
    struct job *job = jobs(JOB_RUNNING, ann, in_a, tasks, 1);
    job->start_time = NOW - ago_s;
    job->submit_time = job->start_time - wait_s;
}

START_TEST(waits_are_the_oldest_eligible_and_the_median_of_a_day)
{
    node(in_both, 8, 0);
    started(1, DAY_S, 10);
    started(1, 60, 30);
    started(3, 60, 500);
    started(2, 0, 20);
    started(50, DAY_S + 1, 9000);
    jobs(JOB_HELD, ann, in_a, 1, 1)->submit_time = NOW - DAY_S;
    jobs(JOB_QUEUED, ann, in_a, 1, 1)->submit_time = NOW - 70;
    struct job *released = jobs(JOB_QUEUED, bob, in_a, 1, 1);
    released->submit_time = NOW - DAY_S;
    released->eligible_time = NOW - 50;
    struct snapshot *snapshot = publish("[vo cms]");
    const struct queue_view *queues = snapshot->queues;
    ck_assert_int_eq(queues[A].figures.of[FIGURE_RECENT_WAIT], 30);
    ck_assert_int_eq(queues[A].figures.of[FIGURE_LONGEST_WAIT], 70);
    ck_assert_int_eq(queues[A].vos[0].figures.of[FIGURE_LONGEST_WAIT], 50);
    ck_assert_int_eq(queues[A].vos[0].figures.of[FIGURE_RECENT_WAIT], UNKNOWN);
    ck_assert_int_eq(queues[B].figures.of[FIGURE_LONGEST_WAIT], 0);
    snapshot_free(snapshot);
}
END_TEST

START_TEST(a_limit_of_an_own_account_spares_those_beneath_it)
{
    node(in_both, 8, 8);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 2, .holder = HOLDER_OWN_ACCOUNT,
                         .name = "physics"});
    ck_assert_int_eq(slots(ann, A), 8);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 3, .holder = HOLDER_OWN_ACCOUNT,
                         .name = "higgs"});
    ck_assert_int_eq(slots(ann, A), 3);
}
END_TEST

START_TEST(a_default_time_that_is_kept_is_refused_by_a_lower_limit)
{
    node(in_both, 8, 8);
    cluster->queues[A].keeps_default_walltime = true;
    limit((struct limit){LIMIT_PER_JOB, RESOURCE_WALLTIME, .most = HOUR_S - 1});
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).refusal, REFUSAL_WALLTIME);
    ck_assert_int_eq(ask(ann, A, sized(1, UNKNOWN, HOUR_S - 1)).starts_now, 8);
    ck_assert_int_eq(slots(ann, B), 8);
}
END_TEST

START_TEST(gpus_bring_cpus_and_memory_and_memory_brings_cpus)
{
    with(with(node(in_both, 12, 12), RESOURCE_GPUS, 8, 8), RESOURCE_MEMORY, 48000, 48000);
    struct job_size one_gpu = {UNKNOWN, UNKNOWN, 1, UNKNOWN, NULL};
    cluster->queues[A].cpus_per_gpu = 2;
    ck_assert_int_eq(ask(ann, A, one_gpu).starts_now, 6);
    ck_assert_int_eq(slots(ann, A), 12);
    cluster->queues[A].memory_per_gpu_mb = 12000;
    ck_assert_int_eq(ask(ann, A, one_gpu).starts_now, 4);
    cluster->queues[B].max_memory_per_cpu_mb = 1000;
    ck_assert_int_eq(ask(ann, B, sized(1, 2000, UNKNOWN)).starts_now, 6);
    ck_assert_int_eq(ask(ann, B, sized(1, 2001, UNKNOWN)).starts_now, 4);
}
END_TEST

START_TEST(owner_sets_combine)
{
    uint32_t of_ann = only(HOLDER_USER, "ann"), of_physics = only(HOLDER_ACCOUNT, "physics");
    uint32_t eve = cluster_add_owner(cluster, &(struct owner){"eve", .account = "physics"});
    const uint32_t owners[] = {ann, bob, eve};
    const struct {
        uint32_t set;
        const char *holds;
    } cases[] = {
        {cluster_owner_set_without(cluster, of_physics, of_ann), "001"},
        {cluster_owner_set_without(cluster, EVERYONE, of_physics), "010"},
        {cluster_owner_set_without(cluster, of_ann, EVERYONE), "000"},
        {cluster_owner_set_of_both(cluster, of_physics, of_ann), "100"},
        {cluster_owner_set_of_both(cluster, EVERYONE, of_physics), "101"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t owner = 0; owner < COUNT_OF(owners); owner++)
            ck_assert_int_eq(
                owner_set_holds(cluster, cases[i].set, &cluster->owners[owners[owner]]),
                cases[i].holds[owner] == '1');
}
END_TEST

START_TEST(nodes_may_share_what_a_rule_leaves)
{
    for (int64_t free_cpus = 3; free_cpus <= 5; free_cpus++) {
        node(in_a, 8, min64(free_cpus, 4));
        rule((struct node_rule){NODE_LEAVES, RESOURCE_CORES, 6, .among = only(HOLDER_USER, "ann"),
                                .shared_as = 1});
    }
    node(in_a, 8, 1);
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).starts_now, 7);
    ck_assert_int_eq(ask(ann, A, sized(2, UNKNOWN, UNKNOWN)).starts_now, 3);
    ck_assert_int_eq(ask(bob, A, DEFAULT_JOB).starts_now, 12);
}
END_TEST

START_TEST(what_a_node_leaves_to_all_binds_its_queues_together)
{
    node(in_both, 8, 8);
    rule((struct node_rule){NODE_LEAVES, RESOURCE_CORES, .amount = 5});
    const struct verdict verdicts[] = {ask(ann, A, DEFAULT_JOB), ask(ann, B, DEFAULT_JOB)};
    ck_assert_int_eq(capacity_together(capacity, verdicts, 2), 5);
}
END_TEST

START_TEST(a_node_bounds_only_a_time_that_the_job_names)
{
    cluster->queues[A].default_job.need.of[RESOURCE_WALLTIME] = UNLIMITED;
    node(in_a, 1, 1);
    rule((struct node_rule){NODE_ALLOWS, RESOURCE_WALLTIME, .amount = 600});
    node(in_a, 2, 2);
    rule((struct node_rule){NODE_DEMANDS, RESOURCE_WALLTIME, .amount = 1});
    ck_assert_int_eq(ask(ann, A, DEFAULT_JOB).starts_now, 1);
    ck_assert_int_eq(ask(ann, A, sized(1, UNKNOWN, 600)).starts_now, 3);
    ck_assert_int_eq(ask(ann, A, sized(1, UNKNOWN, 601)).starts_now, 2);
}
END_TEST

START_TEST(a_limit_for_each_core_grows_with_the_job)
{
    node(in_a, 8, 8);
    limit((struct limit){LIMIT_PER_CORE, RESOURCE_MEMORY, .most = 1000});
    ck_assert_int_eq(ask(ann, A, sized(2, 2000, UNKNOWN)).refusal, REFUSAL_NONE);
    ck_assert_int_eq(ask(ann, A, sized(2, 2001, UNKNOWN)).refusal, REFUSAL_TOO_LARGE);
    ck_assert_int_eq(capacity_most(capacity, A, LIMIT_PER_JOB, RESOURCE_MEMORY), 1000);
}
END_TEST

START_TEST(a_rule_that_takes_no_slot_is_not_named_as_the_cause)
{
    cluster->queues[A].default_job.pieces = 1;
    node(in_a, 8, 5);
    rule((struct node_rule){NODE_RESERVES, RESOURCE_CORES, 1, .from = NOW + 60, .until = UNKNOWN});
    limit((struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 2, .holder = HOLDER_ALL});
    EXPECT_VERDICT(ask(ann, A, sized(2, UNKNOWN, HOUR_S)), 2, LIMITED_BY_CPUS);
    EXPECT_VERDICT(ask(ann, A, sized(5, UNKNOWN, HOUR_S)), 0, LIMITED_BY_RESERVATION);
}
END_TEST

START_TEST(a_limit_of_no_cores_holds_jobs_back_and_refuses_none)
{
    node(in_a, 8, 8);
    limit((struct limit){LIMIT_RUNNING, RESOURCE_CORES, 0, .holder = HOLDER_ALL});
    EXPECT_VERDICT(ask(ann, A, DEFAULT_JOB), 0, LIMITED_BY_LIMIT);
}
END_TEST

START_TEST(what_is_unknown_matters_only_to_jobs_that_need_it)
{
    enum resource disk = cluster_resource(cluster, "disk", NAMED_ON_NODES);
    with(with(node(in_a, 8, 8), RESOURCE_GPUS, UNKNOWN, UNKNOWN), disk, 30, 30);
    cluster->queues[A].default_job.need.of[disk] = 10;
    EXPECT_VERDICT(ask(ann, A, DEFAULT_JOB), 3, LIMITED_BY_RESOURCE);
    EXPECT_VERDICT(ask(ann, A, (struct job_size){1, UNKNOWN, 1, HOUR_S, NULL}), UNKNOWN,
                   LIMITED_BY_UNKNOWN);

    node(in_b, 8, UNKNOWN);
    ck_assert_int_eq(cluster_figure(FIGURE_FREE_JOB_SLOTS), UNKNOWN);
    cluster->queues[B].free_cpus = 0;
    capacity_close(capacity);
    capacity = capacity_open(cluster);
    struct snapshot *snapshot = aggregate(capacity, config);
    ck_assert_int_eq(snapshot->cluster.of[FIGURE_FREE_JOB_SLOTS], 3);
    snapshot_free(snapshot);
}
END_TEST

UNIT_SUITE(capacity)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, each_node_gives_the_least_of_its_resources);
    tcase_add_test(tests, threads_count_as_cpus_for_memory_and_limits);
    tcase_add_test(tests, a_job_that_takes_a_whole_node_needs_an_empty_one);
    tcase_add_test(tests, cores_lie_anywhere_unless_the_job_is_in_pieces);
    tcase_add_test(tests, a_limit_of_an_own_account_spares_those_beneath_it);
    tcase_add_test(tests, a_default_time_that_is_kept_is_refused_by_a_lower_limit);
    tcase_add_test(tests, gpus_bring_cpus_and_memory_and_memory_brings_cpus);
    tcase_add_test(tests, memory_may_be_needed_whole_on_each_node);
    tcase_add_test(tests, a_limit_that_may_not_exist_hides_the_slots_and_not_the_wait);
    tcase_add_test(tests, a_queued_job_that_a_closing_keeps_out_claims_no_cpu);
    tcase_add_test(tests, gpus_are_asked_for_by_type_or_as_any);
    ADD_TABLE_TEST(tests, a_limit_leaves_what_its_holder_has_not_used, limit_cases);
    tcase_add_test(tests, a_holders_own_row_replaces_the_one_for_each);
    tcase_add_test(tests, suspended_jobs_count_only_where_the_row_says_so);
    tcase_add_test(tests, a_size_at_the_limit_is_taken_and_one_above_is_refused);
    tcase_add_test(tests, access_lists_admit_by_any_group_pattern_and_exception);
    tcase_add_test(tests, a_nodes_rules_bind_their_queues_and_owners_alone);
    tcase_add_test(tests, a_node_may_bound_a_size_from_above_and_bind_new_jobs_alone);
    tcase_add_test(tests, no_job_spans_the_parts_of_a_node);
    tcase_add_test(tests, memory_is_booked_in_steps_but_for_the_last_job);
    tcase_add_test(tests, a_vos_unknown_slots_are_the_queues_only_if_they_may_be_the_most);
    tcase_add_test(tests, foreign_jobs_count_unless_the_limit_is_on_own_jobs);
    tcase_add_test(tests, a_job_must_end_before_a_reservation_or_wait_for_its_end);
    tcase_add_test(tests, a_plan_keeps_nodes_from_new_jobs_but_is_no_certain_wait);
    tcase_add_test(tests, what_is_kept_counts_at_its_peak_and_comes_first_out_of_jobs_that_end);
    tcase_add_test(tests, a_limit_may_count_the_request_of_a_job_that_is_given_a_whole_node);
    tcase_add_test(tests, only_the_default_job_of_a_queue_that_spans_nodes_lies_on_one);
    tcase_add_test(tests, a_job_of_uneven_parts_needs_only_its_cores_to_be_runnable);
    tcase_add_test(tests, a_licence_that_everyone_shares_is_waited_for);
    tcase_add_test(tests, closings_in_a_row_give_the_end_of_the_last);
    tcase_add_test(tests,
                   no_end_is_in_sight_of_a_spent_budget_a_limit_of_zero_or_nodes_that_are_down);
    tcase_add_test(tests, a_routing_queue_starts_what_the_first_destination_that_accepts_does);
    tcase_add_test(tests, queues_share_their_nodes_and_limits_in_the_clusters_slots);
    tcase_add_test(tests, a_queued_job_is_blocked_only_if_it_is_in_each_of_its_queues);
    tcase_add_test(tests, queued_jobs_that_fit_go_first);
    tcase_add_test(tests, owner_sets_combine);
    tcase_add_test(tests, nodes_may_share_what_a_rule_leaves);
    tcase_add_test(tests, what_a_node_leaves_to_all_binds_its_queues_together);
    tcase_add_test(tests, a_node_bounds_only_a_time_that_the_job_names);
    tcase_add_test(tests, a_limit_for_each_core_grows_with_the_job);
    tcase_add_test(tests, the_default_job_is_the_vos_then_the_queues_then_the_schedulers);
    tcase_add_test(tests, a_vo_has_the_slots_of_its_best_placed_member);
    tcase_add_test(tests, where_all_users_are_registered_only_their_accounts_count);
    tcase_add_test(tests, memory_and_gpus_add_up_by_the_nodes_states);
    tcase_add_test(tests, waits_are_the_oldest_eligible_and_the_median_of_a_day);
    tcase_add_test(tests, a_rule_that_takes_no_slot_is_not_named_as_the_cause);
    tcase_add_test(tests, a_limit_of_no_cores_holds_jobs_back_and_refuses_none);
    tcase_add_test(tests, what_is_unknown_matters_only_to_jobs_that_need_it);
}
