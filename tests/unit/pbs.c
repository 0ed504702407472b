/* What the PBS backend tells about single jobs and nodes, which no figure shows. */
#include "unit.h"

#include <stdio.h>

#include "backends/collect.h"
#include "base/text.h"

extern const struct backend backend_pbs;

static struct cluster *replay(const char *capture)
{
    char directory[4096];
    snprintf(directory, sizeof directory, TEST_DATA "/pbs/%s", capture);
    struct config *config = collect_config_new();
    config->scheduler.replay = directory;
    struct warnings warnings = {0};
    struct error err;
    struct runner *runner = collect_runner(config, false, &err);
    ck_assert_msg(runner, "%s", err.message);
    struct cluster *cluster =
        collect_cluster(&backend_pbs, runner, config, 0, NULL, &warnings, &err);
    ck_assert_msg(cluster, "%s", err.message);
    ck_assert_uint_eq(warnings.count, 0);
    runner_close(runner);
    config_free(config);
    return cluster;
}

static const struct job *job_named(const struct cluster *cluster, const char *id)
{
    const struct job *job = cluster->jobs;
    while (job < cluster->jobs + cluster->job_count && !text_equal(job->id, id))
        job++;
    ck_assert_msg(job < cluster->jobs + cluster->job_count, "no job %s", id);
    return job;
}

static const struct {
    const char *capture, *id, *user, *reason;
    int64_t walltime_s;
    uint32_t tasks;
    enum blocked_by blocked_by;
} jobs[] = {
    {"openpbs-busy", "15", "ops001", "", UNLIMITED, 1, BLOCKED_BY_NOTHING},
    {"openpbs-busy", "17", "atlas001", "Insufficient amount of resource: ncpus", 3600, 1,
     BLOCKED_BY_NOTHING},
    {"openpbs-busy", "10[6]", "alice001", "Number of concurrent running subjobs limit reached",
     3600, 5, BLOCKED_BY_LIMIT},
    {"openpbs-busy", "21", "cms001", "Queue limited job limit reached for group cms", 3600, 1,
     BLOCKED_BY_LIMIT},
    {"openpbs-busy", "22", "atlas001", "Queue limited job limit has been reached.", 3600, 1,
     BLOCKED_BY_NOTHING},
    {"openpbs-busy", "24", "atlas001", "Dependency", 3600, 1, BLOCKED_BY_NOTHING},
    {"openpbs-busy-user", "25[1]", "cms001", "User hold", 3600, 4, BLOCKED_BY_NOTHING},
    {"torque-busy", "31[2]", "alice001", "Array slot limit", 3600, 2, BLOCKED_BY_NOTHING},
    {"torque-bigarray", "0[]", "cms001", "", 3600, 697, BLOCKED_BY_NOTHING},
};

START_TEST(tells_why_jobs_wait)
{
    struct cluster *cluster = replay(jobs[_i].capture);
    const struct job *job = job_named(cluster, jobs[_i].id);
    ck_assert_str_eq(cluster->owners[job->owner].user, jobs[_i].user);
    ck_assert_str_eq(cluster->reasons.items[job->reason].text, jobs[_i].reason);
    ck_assert_int_eq(job->walltime_s, jobs[_i].walltime_s);
    ck_assert_uint_eq(job->tasks, jobs[_i].tasks);
    ck_assert_uint_eq(job->blocked_by, jobs[_i].blocked_by);
    ck_assert_double_eq(job->priority, 0);
    cluster_free(cluster);
}

/* The times are date(1)'s for what qstat printed, in the recording's zone. */
static const struct {
    const char *capture, *id;
    int64_t submit, eligible, start;
} times[] = {
    {"openpbs-busy", "10[3]", 1798177868, 1798177868, 1798177872},
    {"openpbs-busy", "10[6]", 1798177868, 1798177868, 1798181474}, /* its parent's estimate */
    {"openpbs-busy", "26", 1798177875, 1798264260, UNKNOWN},
    {"openpbs-awkward", "0", 1798177852, 1798177852, 1798177852},
    {"torque-busy", "10[3]", 1798178108, 1798178108, 1798178110},
    {"torque-busy", "26", 1798178112, 1798264500, UNKNOWN},
};

START_TEST(reads_times)
{
    struct cluster *cluster = replay(times[_i].capture);
    const struct job *job = job_named(cluster, times[_i].id);
    ck_assert_int_eq(job->submit_time, times[_i].submit);
    ck_assert_int_eq(job->eligible_time, times[_i].eligible);
    ck_assert_int_eq(job->start_time, times[_i].start);
    cluster_free(cluster);
}

static const struct {
    const char *capture, *name, *reason, *platform;
    enum node_availability availability;
} nodes[] = {
    {"openpbs-busy", "wn001", "", "", NODE_OPEN},
    {"openpbs-busy", "wn005", "disk replacement", "", NODE_DRAINING},
    {"openpbs-busy", "wn011", "power supply", "", NODE_ABSENT},
    {"torque-busy", "wn010", "kernel update", "x86_64", NODE_DRAINING},
    {"torque-busy", "wn008", "", "", NODE_ABSENT},
};

START_TEST(describes_nodes)
{
    struct cluster *cluster = replay(nodes[_i].capture);
    const struct node *node = cluster->nodes;
    while (node < cluster->nodes + cluster->node_count - 1 &&
           !text_equal(node->name, nodes[_i].name))
        node++;
    ck_assert_str_eq(node->name, nodes[_i].name);
    ck_assert_str_eq(node->reason, nodes[_i].reason);
    ck_assert_str_eq(node->platform, nodes[_i].platform);
    ck_assert_int_eq(node->availability, nodes[_i].availability);
    cluster_free(cluster);
}

static const char *const products[][3] = {
    {"openpbs-idle", "openpbs", "23.06.06"},
    {"torque-idle", "torque", "6.1.3"},
};

START_TEST(names_the_product)
{
    struct cluster *cluster = replay(products[_i][0]);
    ck_assert_str_eq(cluster->product, products[_i][1]);
    ck_assert_str_eq(cluster->version, products[_i][2]);
    ck_assert_int_eq(cluster->nodes[0].size.of[RESOURCE_MEMORY], 24681188 / 1024);
    cluster_free(cluster);
}

UNIT_SUITE(pbs)
{
    ADD_TABLE_TEST(tests, tells_why_jobs_wait, jobs);
    ADD_TABLE_TEST(tests, reads_times, times);
    ADD_TABLE_TEST(tests, describes_nodes, nodes);
    ADD_TABLE_TEST(tests, names_the_product, products);
}
