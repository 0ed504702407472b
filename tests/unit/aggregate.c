#include <string.h>

#include "aggregate/aggregate.h"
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

UNIT_SUITE(aggregate)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, free_slots_keep_to_status_and_limits, slot_cases);
    tcase_add_test(tests, a_vo_has_the_slots_that_its_limits_leave);
    tcase_add_test(tests, a_label_beats_a_user_who_beats_a_group);
    tcase_add_test(tests, unknown_cpus_give_unknown_slots);
}
