/* What is published without state. */
#include "estimate_site.h"

static struct cluster *site;

static void open_site(void)
{
    site = site_new(SITE_TIME);
}

static void close_site(void)
{
    cluster_free(site);
}

static int64_t typical(const char *queue, const char *vo)
{
    return site_wait(site, queue, vo).typical_s;
}

/* Queue `a` fills 100 CPUs that serve these queues, with jobs that are half done. */
static void saturate(const char *queues)
{
    site_nodes(site, queues, 100, 0);
    site_running(site, "a", 100, 0, INT64_C(2) * HOUR_S);
}

START_TEST(an_idle_cluster_starts_jobs_at_once)
{
    site_nodes(site, "a", 100, 100);
    ck_assert_int_eq(typical("a", NULL), 0);
    ck_assert_int_eq(typical("a", "cms"), 0);
    ck_assert_int_le(site_wait(site, "a", NULL).worst_s, 300);
}
END_TEST

static const int64_t walltimes[] = {HOUR_S, DAY_S, UNKNOWN, UNLIMITED};

START_TEST(a_cluster_that_has_just_filled_says_minutes_or_more)
{
    site_nodes(site, "a", 100, 0);
    site_running(site, "a", 100, 0, 3)->walltime_s = walltimes[_i];
    int64_t full_s = typical("a", NULL);
    ck_assert_int_ge(full_s, 300);
    site_queued(site, "a", 5000, 2)->walltime_s = walltimes[_i];
    ck_assert_int_gt(typical("a", NULL), 10 * full_s);
}
END_TEST

START_TEST(a_full_cluster_says_a_minute_even_if_its_jobs_are_overdue)
{
    site_nodes(site, "a", 100, 0);
    site_running(site, "a", 100, 0, DAY_S);
    ck_assert_int_ge(typical("a", NULL), 60);
    ck_assert_int_ge(typical("a", "cms"), 60);
}
END_TEST

/* Five waves of jobs that run four hours stand in line, and the running ones waited as long. */
START_TEST(a_steady_backlog_gives_about_its_drain_time)
{
    const int64_t truth_s = INT64_C(20) * HOUR_S;
    site_nodes(site, "a", 100, 0);
    for (int64_t i = 0; i < 100; i++)
        site_running(site, "a", 1, truth_s, 144 * i);
    for (int64_t i = 0; i < 500; i++)
        site_queued(site, "a", 1, 144 * i);
    struct wait_estimate wait = site_wait(site, "a", NULL);
    ck_assert_int_gt(wait.typical_s, truth_s * 2 / 3);
    ck_assert_int_lt(wait.typical_s, truth_s * 3 / 2);
    ck_assert_int_gt(wait.worst_s, truth_s);
}
END_TEST

START_TEST(only_open_queues_with_cpus_have_response_times)
{
    site_nodes(site, "queueing,draining,closed", 8, 8);
    site_nodes(site, "down", 0, 0);
    site_nodes(site, "unknown", UNKNOWN, UNKNOWN);
    site_queue(site, "queueing")->status = STATUS_QUEUEING;
    site_queue(site, "draining")->status = STATUS_DRAINING;
    site_queue(site, "closed")->status = STATUS_CLOSED;
    for (size_t i = 0; i < site->queue_count; i++) {
        ck_assert_int_eq(typical(site->queues[i].name, NULL), UNKNOWN);
        ck_assert_int_eq(typical(site->queues[i].name, "cms"), UNKNOWN);
    }
}
END_TEST

START_TEST(jobs_that_cannot_start_delay_nobody)
{
    saturate("a,paused");
    site_nodes(site, "elsewhere", 100, 0);
    site_queue(site, "paused")->status = STATUS_QUEUEING;
    struct wait_estimate before = site_wait(site, "a", NULL);
    site_queued(site, "a", 9000, HOUR_S)->state = JOB_HELD;
    site_queued(site, "a", 9000, HOUR_S)->state = JOB_DEFERRED;
    site_queued(site, "a", 9000, HOUR_S)->blocked_by = BLOCKED_BY_REQUEST;
    site_queued(site, "a", 9000, HOUR_S)->blocked_by = BLOCKED_BY_LIMIT;
    site_queued(site, "a", 9000, HOUR_S)->cores = 101;
    site_queued(site, "paused", 9000, HOUR_S);
    site_queued(site, "elsewhere", 9000, HOUR_S);
    ck_assert_int_eq(typical("a", NULL), before.typical_s);
    ck_assert_int_eq(site_wait(site, "a", NULL).worst_s, before.worst_s);
    site_queued(site, "a", 9000, HOUR_S);
    ck_assert_int_gt(typical("a", NULL), 5 * before.typical_s);
}
END_TEST

START_TEST(time_spent_on_hold_is_no_wait)
{
    saturate("a");
    site_queued(site, "a", 50, 60);
    int64_t fresh_s = typical("a", NULL);
    site->jobs[1].eligible_time = site->jobs[1].submit_time;
    site->jobs[1].submit_time -= HOUR_S;
    ck_assert_int_eq(typical("a", NULL), fresh_s);
}
END_TEST

START_TEST(queues_delay_each_other_as_far_as_they_share_nodes)
{
    saturate("a,same,half");
    site_nodes(site, "half,apart", 100, 0);
    site_running(site, "apart", 100, 0, INT64_C(2) * HOUR_S);
    int64_t before_s = typical("apart", NULL);
    ck_assert_int_eq(typical("same", NULL), before_s);
    site_queued(site, "a", 2000, HOUR_S);
    ck_assert_int_eq(typical("apart", NULL), before_s);
    ck_assert_int_gt(typical("half", NULL), before_s);
    ck_assert_int_gt(typical("same", NULL), typical("half", NULL));
}
END_TEST

START_TEST(jobs_that_wait_in_a_lower_queue_are_no_backlog)
{
    saturate("a,high,low");
    site_queue(site, "a")->priority = 5;
    site_queue(site, "high")->priority = 9;
    int64_t before_s = typical("high", NULL);
    site_queued(site, "a", 2000, HOUR_S);
    ck_assert_int_eq(typical("high", NULL), before_s);
    ck_assert_int_gt(typical("low", NULL), 2 * before_s);
}
END_TEST

START_TEST(a_job_in_several_queues_counts_once)
{
    saturate("a,b");
    site_queued(site, "a", 2000, HOUR_S);
    int64_t alone_s = typical("a", NULL);
    site->jobs[1].queues = site->nodes[0].queues;
    ck_assert_double_eq_tol((double)typical("a", NULL) / (double)alone_s, 1, 0.3);
}
END_TEST

START_TEST(a_queue_at_its_run_limit_waits_alone)
{
    site_nodes(site, "a,b", 100, 90);
    cluster_add_limit(site, &(struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 10,
                                            .queues = cluster_single_queue_set(site, "a")});
    site_running(site, "a", 10, 0, HOUR_S);
    site_queued(site, "a", 500, 30);
    ck_assert_int_gt(typical("a", NULL), DAY_S);
    ck_assert_int_eq(typical("b", NULL), 0);
}
END_TEST

START_TEST(a_vo_whose_jobs_are_passed_over_waits_longer)
{
    site_nodes(site, "a", 100, 0);
    site_give(site, site_running(site, "a", 100, 60, 600), "cms");
    site_give(site, site_queued(site, "a", 20, 30), "cms");
    site_give(site, site_queued(site, "a", 200, DAY_S), "atlas");
    ck_assert_int_gt(typical("a", "atlas"), 3 * typical("a", "cms"));
    ck_assert_int_gt(site_wait(site, "a", "atlas").worst_s, DAY_S / 2);
}
END_TEST

START_TEST(a_vo_that_is_new_to_a_backlog_waits_like_the_rest)
{
    saturate("a");
    site_give(site, site_queued(site, "a", 2000, HOUR_S), "atlas");
    site_give(site, site_queued(site, "a", 5, 1), "cms");
    ck_assert_int_eq(typical("a", "cms"), typical("a", NULL));
}
END_TEST

START_TEST(a_routing_queue_gives_the_first_destination_that_accepts)
{
    saturate("a");
    site_nodes(site, "idle", 8, 8);
    site_route(site, "front", "a,back");
    site_route(site, "back", "front,idle");
    site_route(site, "loop", "loop");
    ck_assert_int_eq(typical("front", NULL), typical("a", NULL));
    site_queue(site, "a")->status = STATUS_DRAINING;
    ck_assert_int_eq(typical("front", NULL), 0);
    ck_assert_int_eq(typical("front", "cms"), 0);
    ck_assert_int_eq(typical("loop", NULL), UNKNOWN);
    site_queue(site, "back")->status = STATUS_QUEUEING;
    ck_assert_int_eq(typical("back", NULL), UNKNOWN);
    ck_assert_int_eq(typical("front", NULL), UNKNOWN);
}
END_TEST

START_TEST(the_order_of_records_makes_no_difference)
{
    saturate("a");
    for (int64_t i = 0; i < 600; i++)
        site_queued(site, "a", 1, i * 7919 % 100003)->cores = (uint32_t)(1 + i % 9);
    struct wait_estimate before = site_wait(site, "a", NULL);
    for (size_t i = 0; i < site->job_count / 2; i++) {
        struct job job = site->jobs[i];
        site->jobs[i] = site->jobs[site->job_count - 1 - i];
        site->jobs[site->job_count - 1 - i] = job;
    }
    ck_assert_int_eq(typical("a", NULL), before.typical_s);
    ck_assert_int_eq(site_wait(site, "a", NULL).worst_s, before.worst_s);
}
END_TEST

START_TEST(extremes_stay_within_the_horizon)
{
    saturate("a");
    site_queued(site, "a", 1, SITE_TIME)->walltime_s = TIME_LIMIT;
    site_queued(site, "a", TASKS_LIMIT, 60)->walltime_s = TIME_LIMIT;
    site_queued(site, "a", TASKS_LIMIT, -DAY_S)->cores = 0;
    site_queued(site, "a", 1, 0)->submit_time = UNKNOWN;
    struct job *vague = site_running(site, "a", 1, 0, 0);
    vague->submit_time = vague->start_time = UNKNOWN;
    ck_assert_int_gt(typical("a", NULL), DAY_S);
    ck_assert_int_le(site_wait(site, "a", NULL).worst_s, HORIZON_S + 100);
}
END_TEST

static struct wait_estimate wait_of_cores(int64_t cores)
{
    cluster_sum_queue_cpus(site);
    struct capacity *capacity = capacity_open(site);
    struct estimator *estimator = estimator_open(capacity, NULL, &(struct warnings){0});
    struct verdict verdict = capacity_judge_vo(
        capacity, 0, NOT_FOUND, (struct job_size){cores, UNKNOWN, UNKNOWN, HOUR_S, NULL});
    struct wait_estimate wait =
        estimator_job_wait(estimator, &verdict, (struct submitter){NOT_FOUND, NULL}, 0);
    estimator_close(estimator);
    capacity_close(capacity);
    return wait;
}

START_TEST(a_job_of_known_shape_waits_for_its_cores)
{
    site_nodes(site, "a", 100, 10);
    site_running(site, "a", 90, 0, HOUR_S);
    ck_assert_int_eq(wait_of_cores(10).typical_s, 0);
    ck_assert_int_gt(wait_of_cores(11).typical_s, 300);
    ck_assert_int_ge(wait_of_cores(11).worst_s, INT64_C(3) * HOUR_S);
    ck_assert_int_eq(wait_of_cores(101).typical_s, UNKNOWN);
}
END_TEST

UNIT_SUITE(estimate_heuristic)
{
    tcase_add_checked_fixture(tests, open_site, close_site);
    tcase_add_test(tests, an_idle_cluster_starts_jobs_at_once);
    ADD_TABLE_TEST(tests, a_cluster_that_has_just_filled_says_minutes_or_more, walltimes);
    tcase_add_test(tests, a_full_cluster_says_a_minute_even_if_its_jobs_are_overdue);
    tcase_add_test(tests, a_steady_backlog_gives_about_its_drain_time);
    tcase_add_test(tests, only_open_queues_with_cpus_have_response_times);
    tcase_add_test(tests, jobs_that_cannot_start_delay_nobody);
    tcase_add_test(tests, time_spent_on_hold_is_no_wait);
    tcase_add_test(tests, queues_delay_each_other_as_far_as_they_share_nodes);
    tcase_add_test(tests, jobs_that_wait_in_a_lower_queue_are_no_backlog);
    tcase_add_test(tests, a_job_in_several_queues_counts_once);
    tcase_add_test(tests, a_queue_at_its_run_limit_waits_alone);
    tcase_add_test(tests, a_vo_whose_jobs_are_passed_over_waits_longer);
    tcase_add_test(tests, a_vo_that_is_new_to_a_backlog_waits_like_the_rest);
    tcase_add_test(tests, a_routing_queue_gives_the_first_destination_that_accepts);
    tcase_add_test(tests, the_order_of_records_makes_no_difference);
    tcase_add_test(tests, extremes_stay_within_the_horizon);
    tcase_add_test(tests, a_job_of_known_shape_waits_for_its_cores);
}
