#include <math.h>
#include <stdlib.h>

#include "aggregate/settings.h"
#include "base/number.h"
#include "model/job_name.h"
#include "plan/plan.h"
#include "unit.h"

#define NOW INT64_C(1800000000)
#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)

static struct cluster *cluster;
static struct config *config;
static struct capacity *capacity;
static struct plan *plan;

static void set_up(void)
{
    cluster = cluster_new(NOW);
    config = config_new();
    capacity = NULL;
    plan = NULL;
}

static void tear_down(void)
{
    plan_free(plan);
    capacity_close(capacity);
    cluster_free(cluster);
    config_free(config);
}

/* Each queue is named by a letter. */
static struct queue *queue(char letter)
{
    uint32_t index = cluster_queue(cluster, (char[]){letter, '\0'});
    struct queue *named = &cluster->queues[index];
    if (!named->listed)
        named->status = STATUS_PRODUCTION;
    named->listed = true;
    return named;
}

static uint32_t set_of(const char *letters)
{
    uint32_t members[8];
    size_t count = 0;
    for (; *letters; letters++)
        members[count++] = cluster_find_queue(cluster, queue(*letters)->name);
    return cluster_queue_set(cluster, members, count);
}

static struct node *nodes(const char *queues, int64_t cpus, int64_t busy)
{
    struct node node = node_of_cpus("", cpus, cpus - busy);
    node.queues = set_of(queues);
    uint32_t index = cluster_add_node(cluster, &node);
    return &cluster->nodes[index];
}

static void limit(const char *queues, enum holder holder, const char *name, enum resource resource,
                  int64_t most)
{
    cluster_add_limit(cluster, &(struct limit){LIMIT_RUNNING, resource, most, set_of(queues),
                                               .holder = holder, .name = name});
}

/* Each has a lower priority than the one before. The address holds until the next. */
static struct job *waits(const char *queues, int64_t cores, int64_t walltime_s)
{
    struct error err;
    struct job job = job_blank();
    job.queues = set_of(queues);
    job.cores = (uint32_t)cores;
    job.walltime_s = walltime_s;
    job.priority = -(double)cluster->job_count;
    ck_assert_int_eq(cluster_add_job(cluster, &job, &err), 0);
    return &cluster->jobs[cluster->job_count - 1];
}

static struct job *runs(const char *queues, int64_t cores, int64_t left_s)
{
    struct job *job = waits(queues, cores, left_s == UNLIMITED ? UNLIMITED : left_s + HOUR);
    job->state = JOB_RUNNING;
    job->start_time = NOW - HOUR;
    return job;
}

static void make_with(struct plan_options options)
{
    cluster_sum_queue_cpus(cluster);
    if (!plan)
        settings_apply_to_model(cluster, config, &(struct warnings){0});
    plan_free(plan);
    capacity_close(capacity);
    capacity = capacity_open(cluster);
    plan = plan_make(capacity, config, options);
}

static struct plan_probe probe_first_queue(int64_t cores, int64_t walltime_s)
{
    struct request request = {
        cluster->owners, 0, {cores, UNKNOWN, UNKNOWN, walltime_s, NULL}, NULL};
    struct verdict verdict = capacity_judge(capacity, request);
    return plan_probe(plan, request, &verdict);
}

static void make(void)
{
    make_with((struct plan_options){0});
}

#define EXPECT_START(place, wait_s, backfilled)                                                    \
    do {                                                                                           \
        ck_assert_int_eq(plan->jobs[place].outcome, PLAN_STARTS);                                  \
        ck_assert_int_eq(plan->jobs[place].start - NOW, wait_s);                                   \
        ck_assert_int_eq(plan->jobs[place].backfills, backfilled);                                 \
    } while (0)

START_TEST(backfills_only_what_delays_no_job_ahead)
{
    nodes("a", 8, 6);
    runs("a", 6, 2 * HOUR);
    waits("a", 8, HOUR);
    waits("a", 2, 2 * HOUR + 1);
    waits("a", 2, 2 * HOUR);
    make();
    EXPECT_START(0, 2 * HOUR, false);
    EXPECT_START(1, 3 * HOUR, false);
    EXPECT_START(2, 0, true);

    struct plan_load loads[3];
    plan_loads(plan, NOW + 4 * HOUR + HOUR / 2, loads, COUNT_OF(loads));
    ck_assert_double_eq_tol(loads[0].running, 6, 1e-9);
    ck_assert_double_eq_tol(loads[1].backfilled, 2.0 / 3, 1e-9);
    ck_assert_double_eq_tol(loads[1].planned, 16.0 / 3, 1e-9);
    ck_assert_double_eq_tol(loads[2].planned, 2, 1e-9);
}
END_TEST

START_TEST(queues_delay_each_other_only_on_shared_nodes)
{
    nodes("a", 4, 0);
    nodes("ab", 4, 0);
    nodes("b", 4, 0);
    nodes("c", 4, 0);
    waits("a", 8, HOUR);
    waits("b", 8, HOUR);
    waits("b", 4, HOUR);
    waits("c", 4, 5 * HOUR);
    waits("ac", 4, HOUR);
    make();
    EXPECT_START(0, 0, false);
    EXPECT_START(1, HOUR, false);
    EXPECT_START(2, 0, true);
    EXPECT_START(3, 0, false);
    EXPECT_START(4, HOUR, false);
    ck_assert_str_eq(cluster->queues[plan->allocations[4].queue].name, "a");
}
END_TEST

START_TEST(running_jobs_are_found_on_their_own_queues_nodes)
{
    nodes("ab", 4, 4);
    nodes("a", 4, 4);
    runs("a", 4, HOUR);
    runs("b", 4, 3 * HOUR);
    waits("b", 4, HOUR);
    waits("a", 4, 9 * HOUR);
    make();
    EXPECT_START(0, 3 * HOUR, false);
    EXPECT_START(1, HOUR, false);
}
END_TEST

START_TEST(draining_and_reserved_cpus_never_come_back)
{
    nodes("a", 4, 4)->availability = NODE_DRAINING;
    nodes("a", 4, 4)->state = NODE_IDLE;
    nodes("a", 2, 0);
    runs("a", 4, HOUR);
    waits("a", 3, HOUR);
    make();
    ck_assert_int_eq(plan->jobs[0].outcome, PLAN_NODES_DOWN);
}
END_TEST

START_TEST(missing_walltimes_come_from_the_queue_or_end_the_plan)
{
    nodes("a", 1, 0);
    nodes("b", 1, 1);
    queue('a')->default_walltime_s = HOUR;
    queue('a')->max_walltime_s = 5 * HOUR;
    runs("b", 1, UNLIMITED);
    waits("a", 1, UNKNOWN);
    waits("a", 1, UNLIMITED);
    waits("a", 1, HOUR);
    waits("b", 1, HOUR);
    make();
    EXPECT_START(1, HOUR, false);
    EXPECT_START(2, 6 * HOUR, false);
    ck_assert_int_eq(plan->jobs[3].outcome, PLAN_BEYOND_HORIZON);
    cluster->assumed_walltime_s = 3 * HOUR;
    make();
    EXPECT_START(3, 2 * HOUR, false);
}
END_TEST

START_TEST(jobs_that_cannot_start_say_why_and_delay_nobody)
{
    nodes("as", 4, 0);
    nodes("u", 4, 0)->free.of[RESOURCE_CORES] = UNKNOWN;
    queue('a')->max_walltime_s = DAY;
    queue('s')->status = STATUS_QUEUEING;
    waits("a", 5, HOUR);
    waits("a", 4, DAY + 1);
    waits("s", 4, HOUR);
    waits("u", 4, HOUR);
    waits("", 4, HOUR);
    waits("a", 4, HOUR)->state = JOB_HELD;
    waits("a", 4, HOUR)->blocked_by = BLOCKED_BY_LIMIT;
    waits("a", 4, HOUR)->blocked_by = BLOCKED_BY_REQUEST;
    struct job *deferred = waits("a", 4, HOUR);
    deferred->state = JOB_DEFERRED;
    deferred->eligible_time = NOW + HOUR;
    waits("a", 4, 2 * HOUR);
    make();
    const enum plan_outcome expected[] = {PLAN_TOO_WIDE,     PLAN_TOO_LONG, PLAN_QUEUE_STOPPED,
                                          PLAN_CPUS_UNKNOWN, PLAN_NO_QUEUE, PLAN_NOT_ELIGIBLE,
                                          PLAN_AT_LIMIT,     PLAN_UNMET};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        ck_assert_int_eq(plan->jobs[i].outcome, expected[i]);
        ck_assert_int_eq(plan->jobs[i].start, UNKNOWN);
    }
    EXPECT_START(8, 2 * HOUR, false);
    EXPECT_START(9, 0, false);
}
END_TEST

START_TEST(routing_queues_pass_jobs_on_even_in_a_loop)
{
    nodes("a", 4, 0);
    nodes("b", 4, 0);
    queue('a')->max_walltime_s = HOUR;
    static const uint32_t destinations[] = {2, 0, 1};
    queue('r')->routes = true;
    queue('r')->destinations = destinations;
    queue('r')->destination_count = COUNT_OF(destinations);
    waits("r", 4, 2 * HOUR)->tasks = 2;
    make();
    ck_assert_int_eq(plan_task_start(plan, &plan->jobs[0], 1), NOW + 2 * HOUR);
}
END_TEST

START_TEST(run_limits_hold_jobs_back)
{
    nodes("abcd", 100, 3);
    limit("a", HOLDER_ALL, NULL, RESOURCE_JOBS, 1);
    limit("b", HOLDER_USER, NULL, RESOURCE_JOBS, 1);
    limit("d", HOLDER_ARRAY, "7", RESOURCE_JOBS, 3);
    config_vo(config, "cms")->max_running_jobs = 1;
    uint32_t ann = cluster_owner(cluster, "ann", "", ""),
             cms = cluster_owner(cluster, "", "cms", "");
    runs("a", 1, HOUR);
    runs("b", 1, 2 * HOUR)->owner = ann;
    runs("c", 1, 3 * HOUR)->owner = cms;
    waits("a", 1, HOUR)->blocked_by = BLOCKED_BY_LIMIT;
    waits("b", 1, HOUR)->owner = ann;
    waits("d", 1, HOUR)->owner = cms;
    waits("b", 1, HOUR)->owner = cluster_owner(cluster, "bob", "", "");
    struct job *array = waits("d", 1, HOUR);
    array->id = "7_[1-10%3]";
    array->tasks = 10;
    make();
    EXPECT_START(0, HOUR, false);
    EXPECT_START(1, 2 * HOUR, false);
    EXPECT_START(2, 3 * HOUR, false);
    EXPECT_START(3, 0, false);
    ck_assert_int_eq(plan_task_start(plan, &plan->jobs[4], 9), NOW + 3 * HOUR);
}
END_TEST

START_TEST(a_million_tasks_take_a_few_allocations)
{
    nodes("a", 1000, 0);
    waits("a", 1, HOUR)->tasks = 1000000;
    waits("a", 1, HOUR);
    waits("a", 1000, DAY)->tasks = 1000000;
    make();
    ck_assert_uint_lt(plan->allocation_count, 250);
    ck_assert_int_eq(plan_task_start(plan, &plan->jobs[0], 999999), NOW + 999 * HOUR);
    EXPECT_START(1, 1000 * HOUR, false);
    ck_assert_int_eq(plan->jobs[2].outcome, PLAN_BEYOND_HORIZON);
    ck_assert_int_eq(plan->jobs[2].planned_tasks, (PLAN_HORIZON_S - 1001 * HOUR) / DAY + 1);
}
END_TEST

START_TEST(a_spent_budget_leaves_the_last_jobs_unplanned)
{
    nodes("a", 1, 0);
    for (int i = 0; i < 100; i++)
        waits("a", 1, HOUR);
    make_with((struct plan_options){.step_budget = 20000});
    size_t planned = plan->allocation_count;
    ck_assert(planned > 0 && planned < 100);
    EXPECT_START(planned - 1, (int64_t)(planned - 1) * HOUR, false);
    for (size_t i = planned; i < 100; i++)
        ck_assert_int_eq(plan->jobs[i].outcome, PLAN_CUT_SHORT);
    ck_assert_int_eq(probe_first_queue(1, HOUR).outcome, PLAN_CUT_SHORT);
}
END_TEST

START_TEST(a_probe_finds_the_hole_that_is_open_now)
{
    nodes("a", 8, 6);
    runs("a", 6, HOUR + 59);
    waits("a", 8, HOUR);
    make_with((struct plan_options){.focus = waits("a", 1, DAY)});
    ck_assert_int_eq(plan->focus_hole_s, HOUR);
    struct plan_probe probe = probe_first_queue(2, DAY);
    ck_assert_int_eq(probe.start, NOW + 2 * HOUR + 59);
    ck_assert_int_eq(probe.hole_s, HOUR);
    ck_assert_int_eq(probe_first_queue(2, HOUR).start, NOW);
    ck_assert_int_eq(probe_first_queue(3, DAY).hole_s, 0);
}
END_TEST

START_TEST(a_scheduler_with_a_resolution_needs_holes_longer_than_the_job)
{
    cluster->backfill_resolution_s = 300;
    nodes("a", 8, 6);
    runs("a", 6, HOUR + 240);
    waits("a", 8, HOUR);
    waits("a", 2, HOUR + 240);
    make();
    EXPECT_START(1, 2 * HOUR + 240, false);
    ck_assert_int_eq(probe_first_queue(2, DAY).hole_s, HOUR - 60);
}
END_TEST

START_TEST(the_model_adds_capped_age_and_fair_share)
{
    nodes("a", 4, 4);
    config_vo(config, "atlas")->share = 3;
    config_vo(config, "cms");
    config->priority.weight_age = 100;
    uint32_t atlas = cluster_owner(cluster, "", "atlas", ""),
             cms = cluster_owner(cluster, "", "cms", "");
    runs("a", 4, HOUR)->owner = atlas;
    const int64_t ages_s[] = {70 * DAY, 7 * DAY / 2, 0};
    for (size_t i = 0; i < COUNT_OF(ages_s); i++) {
        struct job *job = waits("a", 1, HOUR);
        job->priority = NAN;
        job->submit_time = NOW - ages_s[i];
        job->owner = i < 2 ? atlas : cms;
    }
    make();
    ck_assert(plan->ranking.modelled);
    ck_assert_double_eq_tol(plan->jobs[0].rank.priority, 1000, 1e-6);
    ck_assert_double_eq_tol(plan->jobs[1].rank.priority, 100 + 1000 * exp2(-4.0 / 3), 1e-6);
    ck_assert_double_eq_tol(plan->jobs[2].rank.age_points, 50, 1e-6);

    make_with((struct plan_options){.past_use = (double[]){3e9, 1e9}});
    ck_assert_double_eq_tol(plan->jobs[2].rank.priority, 500, 1e-6);
    ck_assert_double_eq_tol(decayed_seconds(DAY + 60, DAY, DAY), 30, 0.01);
}
END_TEST

static int64_t pick(int64_t low, int64_t high, unsigned *seed)
{
    return low + rand_r(seed) % (high - low + 1);
}

#define SLOTS 4000

static int64_t take_first_fit(int64_t *used, int64_t cpus, const struct job *job)
{
    int64_t hours = job->walltime_s / HOUR, start = 0;
    for (int64_t at = 0; at < start + hours; at++)
        if (used[at] + job->cores > cpus)
            start = at + 1;
    for (int64_t at = start; at < start + hours; at++)
        used[at] += job->cores;
    return start * HOUR;
}

/* The reference lays out one task at a time, hour by hour. A cap on cores is the same thing. */
START_TEST(random_jobs_start_as_in_a_plain_simulation)
{
    unsigned seed = (unsigned)_i;
    int64_t used[SLOTS] = {0}, cpus = pick(8, 40, &seed), busy = 0;
    for (int64_t cores; (cores = pick(1, 4, &seed)) <= cpus - busy; busy += cores) {
        int64_t hours = pick(1, 9, &seed);
        runs("a", cores, hours * HOUR);
        for (int64_t at = 0; at < hours; at++)
            used[at] += cores;
    }
    nodes("a", _i % 2 ? cpus : 100, busy);
    limit("a", HOLDER_ALL, NULL, RESOURCE_CORES, _i % 2 ? UNLIMITED : cpus);
    for (int i = 0; i < 40; i++) {
        int64_t cores = pick(1, 8, &seed), hours = pick(1, 6, &seed);
        waits("a", cores, hours * HOUR)->tasks = i % 5 ? 1 : (uint32_t)pick(2, 60, &seed);
    }
    make();
    for (const struct planned_job *job = plan->jobs; job < plan->jobs + plan->job_count; job++)
        for (uint32_t task = 0; task < cluster->jobs[job->rank.job].tasks; task++)
            ck_assert_int_eq(plan_task_start(plan, job, task) - NOW,
                             take_first_fit(used, cpus, &cluster->jobs[job->rank.job]));
}
END_TEST

/* No choice of queues ever holds more cores than its nodes have. */
START_TEST(random_overlapping_queues_are_never_overbooked)
{
    static const char *const sets[] = {"a",  "b",  "ab", "c",
                                       "ac", "bc", "abc"}; /* by bits, from 1 */
    unsigned seed = (unsigned)_i;
    int64_t cpus[COUNT_OF(sets)];
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        nodes(sets[i], cpus[i] = pick(2, 8, &seed), 0);
    for (int i = 0; i < 60; i++) {
        struct job *job = waits(sets[pick(0, 6, &seed)], 1, HOUR);
        job->cores = (uint32_t)pick(1, 8, &seed);
        job->walltime_s *= pick(1, 6, &seed);
        job->tasks = i == 20 ? 1000 : i % 7 ? 1 : 30;
    }
    make();
    for (size_t i = 0; i < plan->job_count; i++)
        ck_assert_int_eq(plan->jobs[i].outcome, PLAN_STARTS);
    const struct allocation *past = plan->allocations + plan->allocation_count;
    for (size_t chosen = 1; chosen <= COUNT_OF(sets); chosen++) {
        int64_t reached = 0, most = 0;
        for (size_t i = 0; i < COUNT_OF(sets); i++)
            reached += (i + 1) & chosen ? cpus[i] : 0;
        for (const struct allocation *at = plan->allocations; at < past; at++) {
            int64_t held = 0;
            for (const struct allocation *one = plan->allocations; one < past; one++)
                if (chosen >> one->queue & 1 && one->start <= at->start && at->start < one->end)
                    held += one->cores;
            most = max64(most, held);
        }
        ck_assert_int_le(most, reached);
    }
}
END_TEST

static const struct {
    const char *record;
    uint32_t tasks;
    const char *typed;
    enum name_match match;
    uint32_t nth;
} names[] = {
    {"12", 1, "12", MATCH_EXACT, 0},
    {"12", 1, "12.server.example.org", MATCH_JOB, 0},
    {"12", 1, "1", MATCH_NONE, 0},
    {"12", 1, "12_3", MATCH_NONE, 0},
    {"12_[4-10%3]", 7, "12_6", MATCH_EXACT, 2},
    {"12_[4-10%3]", 7, "12_3", MATCH_NONE, 0},
    {"12_[0-999:3]", 334, "12_999", MATCH_EXACT, 333},
    {"12_[0-999:3]", 334, "12_0", MATCH_EXACT, 0},
    {"12[3]", 1, "12[3].server", MATCH_EXACT, 0},
    {"12[3]", 1, "12[]", MATCH_JOB, 0},
    {"12[6]", 5, "12[8]", MATCH_ARRAY, 0},
    {"12[6]", 5, "12[5]", MATCH_NONE, 0},
    {"12[]", 700, "12[400]", MATCH_ARRAY, 0},
    {"12.7,9,15-19:2", 5, "12.17", MATCH_EXACT, 3},
    {"12.0", 1, "12", MATCH_JOB, 0},
    {"12.0", 1, "12.1", MATCH_NONE, 0},
    {"12.0", 1, "12.99999999999999999999999", MATCH_NONE, 0},
};

START_TEST(tasks_answer_to_their_owners_names)
{
    struct job *job = waits("a", 1, HOUR);
    job->id = names[_i].record;
    job->tasks = names[_i].tasks;
    uint32_t nth;
    ck_assert_int_eq(job_name_match(cluster, 0, names[_i].typed, &nth), names[_i].match);
    ck_assert_uint_eq(nth, names[_i].nth);
}
END_TEST

UNIT_SUITE(plan)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, backfills_only_what_delays_no_job_ahead);
    tcase_add_test(tests, queues_delay_each_other_only_on_shared_nodes);
    tcase_add_test(tests, running_jobs_are_found_on_their_own_queues_nodes);
    tcase_add_test(tests, draining_and_reserved_cpus_never_come_back);
    tcase_add_test(tests, missing_walltimes_come_from_the_queue_or_end_the_plan);
    tcase_add_test(tests, jobs_that_cannot_start_say_why_and_delay_nobody);
    tcase_add_test(tests, routing_queues_pass_jobs_on_even_in_a_loop);
    tcase_add_test(tests, run_limits_hold_jobs_back);
    tcase_add_test(tests, a_million_tasks_take_a_few_allocations);
    tcase_add_test(tests, a_spent_budget_leaves_the_last_jobs_unplanned);
    tcase_add_test(tests, a_probe_finds_the_hole_that_is_open_now);
    tcase_add_test(tests, a_scheduler_with_a_resolution_needs_holes_longer_than_the_job);
    tcase_add_test(tests, the_model_adds_capped_age_and_fair_share);
    tcase_add_loop_test(tests, random_jobs_start_as_in_a_plain_simulation, 0, 40);
    tcase_add_loop_test(tests, random_overlapping_queues_are_never_overbooked, 0, 20);
    ADD_TABLE_TEST(tests, tasks_answer_to_their_owners_names, names);
}
