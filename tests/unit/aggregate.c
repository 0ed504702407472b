#include <stdio.h>
#include <string.h>

#include "aggregate/aggregate.h"
#include "aggregate/node_groups.h"
#include "aggregate/settings.h"
#include "config/file.h"
#include "tests/unit/unit.h"

static struct cluster *cluster;
static struct config *config;
static struct snapshot *snapshot;

static void add_running(const char *user, const char *group, const char *label, uint32_t cores)
{
    struct job job = job_blank();
    struct error err;
    job.state = JOB_RUNNING;
    job.cores = cores;
    job.queues = cluster_single_queue_set(cluster, "q");
    job.owner = cluster_owner(cluster, user, group, label);
    ck_assert_int_eq(cluster_add_job(cluster, &job, &err), 0);
}

/* One queue on one node of 64 CPUs. Two jobs of atlas and one of cms use 8 of them. */
static void set_up(void)
{
    cluster = cluster_new(1000);
    config = config_new();
    add_running("a1", "atlas", "", 2);
    add_running("a2", "atlas", "", 2);
    add_running("c1", "cms", "", 4);
    cluster->queues[0].listed = true;
    cluster->queues[0].status = STATUS_PRODUCTION;
    struct node node = node_of_cpus("n", 64, 56);
    node.queues = cluster->jobs[0].queues;
    cluster_add_node(cluster, &node);
    cluster_sum_queue_cpus(cluster);
}

static void tear_down(void)
{
    snapshot_free(snapshot);
    config_free(config);
    cluster_free(cluster);
}

static const struct queue_view *publish(const char *settings)
{
    struct error err;
    ck_assert_int_eq(config_parse(config, "f", settings, strlen(settings), &err), 0);
    settings_apply_to_model(cluster, config, &(struct warnings){0});
    struct capacity *capacity = capacity_open(cluster);
    snapshot = aggregate(capacity, config);
    capacity_close(capacity);
    return snapshot->queues;
}

static const struct {
    const char *settings;
    int64_t max_running_cores, slots;
} slot_cases[] = {
    {"", UNKNOWN, 56},
    {"", 10, 2},
    {"[queue q]\nMaxRunningJobs = 10", UNLIMITED, 7},
    {"[queue q]\nMaxRunningJobs = 2", UNLIMITED, 0},
    {"[queue q]\nMaxTotalJobs = 4", UNLIMITED, 1},
    {"[queue q]\nStatus = Draining", UNLIMITED, 0},
};

START_TEST(free_slots_keep_to_status_and_limits)
{
    if (slot_cases[_i].max_running_cores != UNKNOWN)
        cluster_add_limit(cluster,
                          &(struct limit){LIMIT_RUNNING, RESOURCE_CORES,
                                          slot_cases[_i].max_running_cores, .queues = ALL_QUEUES});
    const struct queue_view *queue = publish(slot_cases[_i].settings);
    ck_assert_int_eq(queue->figures.of[FIGURE_FREE_JOB_SLOTS], slot_cases[_i].slots);
    ck_assert_int_eq(snapshot->cluster.of[FIGURE_FREE_JOB_SLOTS], slot_cases[_i].slots);
    ck_assert_int_eq(queue->figures.of[FIGURE_FREE_CPUS], 56);
}
END_TEST

START_TEST(a_vo_has_the_slots_that_its_limits_leave)
{
    struct limit each = {LIMIT_RUNNING, RESOURCE_JOBS, 5, ALL_QUEUES, .holder = HOLDER_GROUP},
                 cms = each;
    cms.name = "cms";
    cms.most = 1;
    cluster_add_limit(cluster, &cms);
    cluster_add_limit(cluster, &each);
    cluster_owner(cluster, "", "atlasprd", "");
    const struct vo_view *vos = publish("[vo atlas]\ngroups = atlas, atlasprd\n[vo cms]\n"
                                        "[vo ops]\nmax_running_jobs = 3\n[vo any]\ngroups = x*")
                                    ->vos;
    ck_assert_int_eq(vos[0].figures.of[FIGURE_FREE_JOB_SLOTS], 5);
    ck_assert_int_eq(vos[0].figures.of[FIGURE_MAX_RUNNING_JOBS], 10);
    ck_assert_int_eq(vos[1].figures.of[FIGURE_FREE_JOB_SLOTS], 0);
    ck_assert_int_eq(vos[2].figures.of[FIGURE_FREE_JOB_SLOTS], 3);
    ck_assert_int_eq(vos[3].figures.of[FIGURE_FREE_JOB_SLOTS], 5);
    ck_assert_int_eq(vos[3].figures.of[FIGURE_MAX_RUNNING_JOBS], UNKNOWN);
}
END_TEST

START_TEST(a_label_beats_a_user_who_beats_a_group)
{
    add_running("a1", "atlas", "CMS", 1);
    add_running("a1", "atlas", "/atlas/Role=pilot/Capability=NULL", 1);
    add_running("x", "x", "/atlas/Role=pilots", 1);
    const struct vo_view *vos = publish("[vo atlas]\n[vo cms]\n[vo pilot]\nusers = a2\n"
                                        "fqans = /atlas/Role=pilot")
                                    ->vos;
    ck_assert_int_eq(vos[0].figures.of[FIGURE_RUNNING_CORES], 2 + 1);
    ck_assert_int_eq(vos[1].figures.of[FIGURE_RUNNING_CORES], 4 + 1);
    ck_assert_int_eq(vos[2].figures.of[FIGURE_RUNNING_CORES], 2 + 1);
}
END_TEST

START_TEST(unknown_cpus_give_unknown_slots)
{
    cluster->queues[0].free_cpus = UNKNOWN;
    const struct queue_view *queue = publish("[queue q]\nMaxRunningJobs = 10\n[vo cms]");
    ck_assert_int_eq(queue->figures.of[FIGURE_FREE_JOB_SLOTS], UNKNOWN);
    ck_assert_int_eq(queue->vos[0].figures.of[FIGURE_FREE_JOB_SLOTS], UNKNOWN);
    ck_assert_int_eq(snapshot->cluster.of[FIGURE_FREE_JOB_SLOTS], UNKNOWN);
}
END_TEST

static struct node idle_node(const char *name, int64_t cpus, int64_t memory_mb)
{
    struct node node = node_of_cpus(name, cpus, cpus);
    node.size.of[RESOURCE_MEMORY] = node.free.of[RESOURCE_MEMORY] = memory_mb;
    node.size.of[RESOURCE_GPUS] = node.free.of[RESOURCE_GPUS] = 0;
    node.queues = cluster->jobs[0].queues;
    return node;
}

START_TEST(nodes_that_differ_slightly_are_one_kind)
{
    for (int i = 0; i < 300; i++) {
        struct node node = idle_node("w", i < 200 ? 16 : 17, i % 3 ? 64000 - i : 128000 + i);
        node.queues = i < 200 ? node.queues : NO_QUEUES;
        cluster_add_node(cluster, &node);
    }
    publish("");
    const int64_t expected[][4] = {{133, 16, 63801, true},
                                   {67, 16, 128000, true},
                                   {67, 17, 63701, false},
                                   {33, 17, 128201, false},
                                   {1, 64, UNKNOWN, true}};
    ck_assert_uint_eq(snapshot->kind_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct node_kind *kind = &snapshot->kinds[i];
        const int64_t found[] = {kind->nodes, kind->cpus, kind->memory_mb, kind->serves[0]};
        ck_assert_mem_eq(found, expected[i], sizeof found);
    }
    ck_assert_int_eq(snapshot->cluster.of[FIGURE_NODE_MEMORY], 63801);
}
END_TEST

START_TEST(any_site_has_few_kinds_and_none_promises_too_much)
{
    for (int64_t i = 0; i < 2000; i++) {
        struct node node = idle_node("w", 1 + i * 7 % 256, 1000 + i * i);
        cluster_add_node(cluster, &node);
    }
    publish("");
    ck_assert_uint_le(snapshot->kind_count, 8 + 1);
    ck_assert_uint_gt(snapshot->kind_count, 2);
    for (size_t i = 0; i < cluster->node_count; i++) {
        struct node_kind *kind = &snapshot->kinds[snapshot->kind_of_node[i]];
        ck_assert_int_le(kind->cpus, cluster->nodes[i].size.of[RESOURCE_CORES]);
        ck_assert_int_le(kind->memory_mb, cluster->nodes[i].size.of[RESOURCE_MEMORY]);
        kind->nodes--;
        kind->capacity_cpus -= cluster->nodes[i].size.of[RESOURCE_CORES];
    }
    for (size_t i = 0; i < snapshot->kind_count; i++)
        ck_assert(snapshot->kinds[i].nodes == 0 && snapshot->kinds[i].capacity_cpus == 0);
}
END_TEST

static void add_gpu_node(const char *type, int64_t gpus, int64_t idle,
                         enum node_availability availability)
{
    struct node node = idle_node("g", 8, 1000);
    enum resource named = type ? cluster_resource(cluster, type, NAMED_GPU_TYPE) : RESOURCE_GPUS;
    node.size.of[RESOURCE_GPUS] = node.size.of[named] = gpus;
    node.free.of[RESOURCE_GPUS] = node.free.of[named] = idle;
    node.availability = availability;
    cluster_add_node(cluster, &node);
}

START_TEST(gpus_are_counted_by_type)
{
    cluster->nodes[0].size.of[RESOURCE_GPUS] = cluster->nodes[0].free.of[RESOURCE_GPUS] = 0;
    add_gpu_node("v100", 2, 2, NODE_ABSENT);
    add_gpu_node("a100", 4, 1, NODE_OPEN);
    add_gpu_node("a100", 4, 3, NODE_DRAINING);
    add_gpu_node(NULL, 4, 2, NODE_OPEN);
    const struct gpu_count expected[] = {{"a100", 5, 1}, {"v100", 0, 0}, {"", 4, 2}};
    struct gpu_counts of_queue = publish("")->gpus, gpus = _i ? of_queue : snapshot->gpus;
    ck_assert_uint_eq(gpus.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        ck_assert_str_eq(gpus.types[i].type, expected[i].type);
        ck_assert_int_eq(gpus.types[i].total, expected[i].total);
        ck_assert_int_eq(gpus.types[i].free, expected[i].free);
    }
    ck_assert_uint_eq(snapshot->kind_count, 4);
    ck_assert_int_eq(snapshot->kinds->gpu_types.types->total, 4);
}
END_TEST

static const struct {
    const char *names, *folded;
} folds[] = {
    {"wn003 wn001 wn002 wn007", "wn[001-003,007]"},
    {"wn10 wn9 wn8 wn", "wn,wn[8-10]"},
    {"wn099 wn100 wn9 wn010", "wn[9,010,099-100]"},
    {"r1n1 r1n2 r2n1", "r1n[1-2],r2n1"},
    {"a1-ib.x2.org a2-ib.x2.org a3-ib.x3.org", "a[1-2]-ib.x2.org,a3-ib.x3.org"},
    {"host[0] host[1]", "host[0],host[1]"},
    {"a99999999999999999998 a99999999999999999999", "a99999999999999999998,a99999999999999999999"},
    {"\033x1 \033x2", "\\x1bx[1-2]"},
};

START_TEST(names_fold_into_ranges)
{
    char names[100];
    snprintf(names, sizeof names, "%s", folds[_i].names);
    for (char *rest = names, *name; (name = strsep(&rest, " "));) {
        struct node node = idle_node(name, 4, 1000);
        node.state = NODE_DOWN;
        cluster_add_node(cluster, &node);
    }
    publish("");
    struct node_groups groups = node_groups_find(cluster, snapshot, NOT_FOUND);
    ck_assert_uint_eq(groups.count, 2);
    ck_assert_str_eq(groups.items[0].names, folds[_i].folded);
    ck_assert_str_eq(groups.items[1].names, "n");
    node_groups_free(&groups);
}
END_TEST

/* Six more nodes of 4 CPUs are reserved from 1, 2... 6 hours and 30 s ahead. */
START_TEST(shorter_jobs_get_the_nodes_that_are_reserved_later)
{
    for (int64_t hours = 1; hours <= 6; hours++) {
        struct node node = idle_node("r", 4, 1000);
        cluster_add_node_rule(cluster, cluster_add_node(cluster, &node),
                              (struct node_rule){.kind = NODE_RESERVES,
                                                 .amount = UNLIMITED,
                                                 .queues = ALL_QUEUES,
                                                 .from = cluster->now + hours * 3600 + 30,
                                                 .until = UNKNOWN});
    }
    cluster_sum_queue_cpus(cluster);
    const struct queue_view *queue =
        publish("[vo atlas]\njob_walltime = 2h\n[vo cms]\nmax_running_jobs = 3\n[vo lhcb]");
    const struct slots_for expected[] = {{21600, 60}, {18000, 64}, {14400, 68}, {3600, 80}};
    ck_assert_uint_eq(queue->vos[2].shorter_jobs.count, COUNT_OF(expected));
    ck_assert_mem_eq(queue->vos[2].shorter_jobs.steps, expected, sizeof expected);
    ck_assert_uint_eq(queue->vos[0].shorter_jobs.count, 1);
    ck_assert_mem_eq(queue->vos[0].shorter_jobs.steps, &expected[3], sizeof *expected);
    ck_assert_uint_eq(queue->vos[1].shorter_jobs.count, 0);
}
END_TEST

UNIT_SUITE(aggregate)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, free_slots_keep_to_status_and_limits, slot_cases);
    tcase_add_test(tests, a_vo_has_the_slots_that_its_limits_leave);
    tcase_add_test(tests, a_label_beats_a_user_who_beats_a_group);
    tcase_add_test(tests, unknown_cpus_give_unknown_slots);
    tcase_add_test(tests, nodes_that_differ_slightly_are_one_kind);
    tcase_add_test(tests, any_site_has_few_kinds_and_none_promises_too_much);
    tcase_add_loop_test(tests, gpus_are_counted_by_type, 0, 2);
    ADD_TABLE_TEST(tests, names_fold_into_ranges, folds);
    tcase_add_test(tests, shorter_jobs_get_the_nodes_that_are_reserved_later);
}
