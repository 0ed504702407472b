#include <stdlib.h>

#include "estimate_site.h"

#define TRUE_WAIT_S 1800

static struct estimator *estimator;

static void open_estimator(void)
{
    estimator = xcalloc(1, sizeof *estimator);
}

static void close_estimator(void)
{
    estimator_close(estimator);
}

/* Runs on a steady site, and gives the last estimate. `change` may alter each cluster. */
static struct wait_estimate run(int64_t start, int runs, int64_t interval_s, int64_t wait_s,
                                void (*change)(struct cluster *))
{
    struct wait_estimate wait = {UNKNOWN, UNKNOWN};
    for (int i = 0; i < runs; i++) {
        struct cluster *site = steady_site(start + i * interval_s, wait_s, wait_s);
        if (change)
            change(site);
        wait = site_train(estimator, site, NULL);
    }
    return wait;
}

static void assert_near(struct wait_estimate wait, int64_t truth_s)
{
    ck_assert_int_gt(wait.typical_s, truth_s * 2 / 3);
    ck_assert_int_lt(wait.typical_s, truth_s * 3 / 2);
    ck_assert_int_ge(wait.worst_s, truth_s);
}

static const int64_t intervals[] = {60, 300, 1700, HOUR_S};

START_TEST(learns_at_any_interval)
{
    struct cluster *site = steady_site(SITE_TIME + DAY_S, TRUE_WAIT_S, TRUE_WAIT_S);
    ck_assert_int_lt(site_wait(site, "q", NULL).typical_s, 60);
    cluster_free(site);
    assert_near(run(SITE_TIME, 400, intervals[_i], TRUE_WAIT_S, NULL), TRUE_WAIT_S);
}
END_TEST

START_TEST(publishes_the_heuristic_until_it_has_proof)
{
    struct cluster *site = steady_site(SITE_TIME + INT64_C(14) * 300, TRUE_WAIT_S, TRUE_WAIT_S);
    struct wait_estimate stateless = site_wait(site, "q", NULL);
    struct wait_estimate young = run(SITE_TIME, 15, 300, TRUE_WAIT_S, NULL);
    ck_assert_int_lt(young.typical_s, 60);
    ck_assert_mem_eq(&young, &stateless, sizeof young);
    cluster_free(site);
}
END_TEST

START_TEST(follows_a_change_of_the_site)
{
    run(SITE_TIME, 300, 300, TRUE_WAIT_S, NULL);
    ck_assert_int_lt(run(SITE_TIME + INT64_C(300) * 300, 600, 300, 5, NULL).typical_s, 60);
}
END_TEST

START_TEST(a_first_backlog_is_not_judged_by_quiet_times)
{
    ck_assert_int_lt(run(SITE_TIME, 200, 300, 5, NULL).typical_s, 60);
    struct cluster *site = site_new(SITE_TIME + INT64_C(200) * 300);
    site_nodes(site, "q", 100, 0);
    site_running(site, "q", 100, 0, 100);
    site_queued(site, "q", 10000, 90);
    ck_assert_int_gt(site_train(estimator, site, NULL).typical_s, HOUR_S);
}
END_TEST

static void hide_submit_times(struct cluster *site)
{
    for (size_t i = 0; i < site->job_count; i++)
        if (site->jobs[i].state == JOB_RUNNING)
            site->jobs[i].submit_time = UNKNOWN;
}

/* Jobs end as soon as they start, and are still listed. */
static void finish_jobs(struct cluster *site)
{
    site->finished_jobs = 0;
    for (size_t i = 0; i < site->job_count; i++)
        if (site->jobs[i].state == JOB_RUNNING) {
            site->jobs[i].state = JOB_FINISHED;
            site->finished_jobs++;
        }
}

/* Each queued job is the rest of an array, whose id changes from run to run. */
static void make_arrays(struct cluster *site)
{
    for (size_t i = 0; i < site->job_count; i++) {
        struct job *job = &site->jobs[i];
        char *id = job->state == JOB_QUEUED
                       ? xasprintf("%s_[%d-999]", job->id, (int)(site->now / 300 % 900))
                       : xasprintf("%s_0", job->id);
        job->id = arena_strdup(&site->arena, id);
        free(id);
    }
}

static void (*const changes[])(struct cluster *) = {hide_submit_times, finish_jobs, make_arrays};

START_TEST(learns_from_what_each_scheduler_shows)
{
    assert_near(run(SITE_TIME, 300, 300, TRUE_WAIT_S, changes[_i]), TRUE_WAIT_S);
}
END_TEST

static void hold_until_start(struct cluster *site)
{
    for (size_t i = 0; i < site->job_count; i++) {
        struct job *job = &site->jobs[i];
        if (job->state == JOB_QUEUED)
            job->state = JOB_HELD;
        else
            job->eligible_time = job->start_time;
    }
}

START_TEST(holds_teach_no_wait)
{
    ck_assert_int_lt(run(SITE_TIME, 300, 300, TRUE_WAIT_S, hold_until_start).typical_s, 60);
}
END_TEST

static const int64_t favoured_waits[] = {5, 600};

START_TEST(learns_which_vo_waits_longer)
{
    const int64_t starved_s = INT64_C(3) * HOUR_S, favoured_s = favoured_waits[_i];
    int64_t now = SITE_TIME;
    for (; now < SITE_TIME + DAY_S; now += 300)
        site_train(estimator, steady_site(now, starved_s, favoured_s), NULL);
    assert_near(site_train(estimator, steady_site(now, starved_s, favoured_s), "atlas"), starved_s);
    ck_assert_int_lt(
        site_train(estimator, steady_site(now, starved_s, favoured_s), "cms").typical_s,
        2 * favoured_s + 60);
}
END_TEST

/* atlas may run the 24 jobs that it does, so its others are held back, for ten hours each. */
static struct cluster *capped_site(int64_t now)
{
    struct cluster *site = steady_site(now, INT64_C(10) * HOUR_S, 5);
    cluster_add_limit(site, &(struct limit){LIMIT_RUNNING, RESOURCE_JOBS, 24, ALL_QUEUES,
                                            .holder = HOLDER_VO, .name = "atlas"});
    /* With a job in line that is not held back, no rule makes the others' waits short. */
    site_give(site, site_queued(site, "q", 1, now - SITE_TIME + DAY_S), "cms");
    return site;
}

START_TEST(a_vo_at_its_limit_learns_its_own_wait_and_delays_nobody)
{
    int64_t now = SITE_TIME + DAY_S;
    for (; now < SITE_TIME + INT64_C(4) * DAY_S; now += 300)
        site_train(estimator, capped_site(now), NULL);
    assert_near(site_train(estimator, capped_site(now), "atlas"), INT64_C(10) * HOUR_S);
    ck_assert_int_lt(site_train(estimator, capped_site(now), "cms").worst_s, 600);
    ck_assert_int_lt(site_train(estimator, capped_site(now), NULL).worst_s, 600);
}
END_TEST

START_TEST(a_certain_wait_is_a_floor_under_what_was_learned)
{
    const int64_t now = SITE_TIME + INT64_C(200) * 300;
    ck_assert_int_lt(run(SITE_TIME, 200, 300, 5, NULL).typical_s, 60);
    struct cluster *site = steady_site(now, 5, 5);
    cluster_add_limit(site, &(struct limit){LIMIT_CLOSED, .queues = ALL_QUEUES, .from = now - 60,
                                            .until = now + DAY_S});
    ck_assert_int_ge(site_train(estimator, site, "cms").typical_s, DAY_S);
}
END_TEST

START_TEST(periods_join_and_stay_few)
{
    struct periods periods = {0};
    periods_add(&periods, (struct period){30, 40});
    periods_add(&periods, (struct period){10, 20});
    for (int64_t time = 0; time < 50; time++)
        ck_assert(periods_hold(&periods, time) == (time / 10 % 2 == 1));
    periods_add(&periods, (struct period){20, 35});
    ck_assert_uint_eq(periods.count, 1);
    for (int64_t i = 10; i < 200; i++)
        periods_add(&periods, (struct period){i * i, i * i + 1});
    ck_assert_uint_eq(periods.count, PERIOD_LIMIT);
    for (int64_t i = 10; i < 200; i++)
        ck_assert(periods_hold(&periods, i * i));
    ck_assert(!periods_hold(&periods, 199 * 199 - 1));
}
END_TEST

START_TEST(goes_on_after_the_clock_is_set_back)
{
    const int64_t later = SITE_TIME + INT64_C(30) * DAY_S;
    run(later, 300, 300, TRUE_WAIT_S, NULL);
    int64_t last_time = estimator->learned.time;
    run(last_time - 5, 1, 300, TRUE_WAIT_S, NULL);
    ck_assert_int_eq(estimator->learned.time, last_time);
    assert_near(run(SITE_TIME + DAY_S, 1, 300, TRUE_WAIT_S, NULL), TRUE_WAIT_S);
    ck_assert_int_eq(estimator->learned.time, SITE_TIME + DAY_S);
    ck_assert_uint_eq(estimator->tracked.sample_count, 0);
}
END_TEST

START_TEST(watches_a_bounded_number_of_jobs)
{
    run(SITE_TIME, 800, 300, INT64_C(10) * DAY_S, NULL);
    ck_assert_uint_gt(estimator->tracked.sample_count, SAMPLE_LIMIT / 2);
    ck_assert_uint_le(estimator->tracked.sample_count, SAMPLE_LIMIT);
}
END_TEST

UNIT_SUITE(estimate_learning)
{
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, open_estimator, close_estimator);
    ADD_TABLE_TEST(tests, learns_at_any_interval, intervals);
    tcase_add_test(tests, publishes_the_heuristic_until_it_has_proof);
    tcase_add_test(tests, follows_a_change_of_the_site);
    tcase_add_test(tests, a_first_backlog_is_not_judged_by_quiet_times);
    ADD_TABLE_TEST(tests, learns_from_what_each_scheduler_shows, changes);
    tcase_add_test(tests, holds_teach_no_wait);
    ADD_TABLE_TEST(tests, learns_which_vo_waits_longer, favoured_waits);
    tcase_add_test(tests, a_vo_at_its_limit_learns_its_own_wait_and_delays_nobody);
    tcase_add_test(tests, a_certain_wait_is_a_floor_under_what_was_learned);
    tcase_add_test(tests, periods_join_and_stay_few);
    tcase_add_test(tests, goes_on_after_the_clock_is_set_back);
    tcase_add_test(tests, watches_a_bounded_number_of_jobs);
}
