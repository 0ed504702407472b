/* What condor_q tells of single jobs. */
#include <string.h>

#include "backends/condor/jobs.h"
#include "backends/condor/settings.h"
#include "unit.h"

static void feed(const struct command *command, char *output)
{
    struct error err;
    struct line_splitter lines = {.handle = command->on_line, .context = command->context};
    ck_assert_msg(lines_feed(&lines, output, strlen(output), &err) == 0, "%s", err.message);
    lines_free(&lines);
}

START_TEST(reads_times_details_and_obstacles)
{
    const struct environment environment = {0};
    const struct condor_settings settings = {.walltime_attribute = "MaxRuntime"};
    struct warnings warnings = {0};
    const struct query query = {runner_open(&environment, 1), NULL, &settings, WANT_DETAILS,
                                &warnings};
    struct cluster *cluster = cluster_new(1000);
    struct condor_groups groups = {0};
    struct condor_jobs jobs;
    struct command commands[CONDOR_JOB_COMMANDS];
    condor_jobs_begin(&jobs, &query, cluster, &groups, false, commands);
    feed(&commands[0],
         (char[]){"7\t2\t2\t5\tu\t100\t1000\t200\t4\t1\t1\tundefined\t\t3600\t-3\t15\n"
                  "8\t0\t5\t5\tu\t100\t1000\t200\t4\t1\t1\tundefined\t\terror\t0\t15\n"
                  "9\t0\t1\t5\tu\t100\t1000\t200\t4\t1\t1\t5000\t\t0\t0\tundefined\n"
                  "10\t0\t1\t5\tu\t100\t1000\t0\t0\t16\t1\t0\t\t0\t0\tundefined\n"
                  "11\t0\t1\t11\tu\t100\t1000\t0\t0\t8\t2\t0\t\t0\t0\tundefined\n"});
    feed(&commands[1], (char[]){"12\tu\t100\t20\t3\t8\t\t60\t0\tundefined\n"});
    condor_jobs_finish(&jobs, 8);

    const struct job *job = cluster->jobs;
    ck_assert_uint_eq(cluster->job_count, 6);
    ck_assert_str_eq(job[0].id, "7.2");
    ck_assert(job[0].submit_time == 100 && job[0].start_time == 200 && job[0].cores == 4);
    ck_assert(job[0].walltime_s == 3600 && job[0].priority == -3 && job[0].reason == 0);
    ck_assert(job[1].start_time == UNKNOWN && job[1].walltime_s == UNKNOWN && job[1].cores == 1);
    ck_assert_str_eq(cluster->reasons.items[job[1].reason].text, "HoldReasonCode 15");
    ck_assert(job[2].state == JOB_DEFERRED && job[2].eligible_time == 5000);
    ck_assert(job[3].cores == 16 && job[3].blocked_by == BLOCKED_BY_REQUEST);
    ck_assert(job[4].cores == 16 && job[4].blocked_by == BLOCKED_BY_NOTHING);
    ck_assert(job[5].tasks == 17 && job[5].walltime_s == 60 &&
              job[5].blocked_by == BLOCKED_BY_NOTHING);

    condor_jobs_free(&jobs);
    cluster_free(cluster);
    runner_close(query.runner);
}

UNIT_SUITE(condor)
{
    tcase_add_test(tests, reads_times_details_and_obstacles);
}
