#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/number.h"
#include "history_fixture.h"

static void append(const struct snapshot *snapshot, int64_t now)
{
    ck_assert_int_eq(state_lock(store, &store_error), 0);
    ck_assert_int_eq(
        history_append(store, snapshot, now, &store_options, &store_warnings, &store_error), 0);
    state_unlock(store);
}

START_TEST(writes_version_1_byte_for_byte)
{
    struct snapshot *snapshot = snapshot_new(0, "pbs", "PBS", NULL);
    struct queue_view *queue = snapshot_add_queue(snapshot, "a \"b\":é");
    int64_t *of = queue->figures.of;
    snapshot_add_vo(snapshot, queue, "atlas")->figures.of[FIGURE_RUNNING_JOBS] = 4;
    snapshot->cluster.of[FIGURE_RUNNING_JOBS] = of[FIGURE_RUNNING_JOBS] = 10;
    of[FIGURE_STATUS] = STATUS_PRODUCTION;
    of[FIGURE_ESTIMATED_RESPONSE_TIME] = 60;
    of[FIGURE_MAX_WALL_TIME] = UNLIMITED;
    append(snapshot, NEW_YEAR - 600);
    append(snapshot, NEW_YEAR - 300);
    snapshot->cluster.of[FIGURE_RUNNING_JOBS] = of[FIGURE_RUNNING_JOBS] = 7;
    of[FIGURE_STATUS] = STATUS_DRAINING;
    of[FIGURE_ESTIMATED_RESPONSE_TIME] = UNKNOWN;
    queue->vo_count = 0;
    store_options.gap_s = 3600;
    append(snapshot, NEW_YEAR + 60);
    append(NULL, NEW_YEAR + 1800);
    snapshot_free(snapshot);

    const char *files[] = {"2024/365.ckpt", "2024/365.log", "2025/0.ckpt", "2025/0.log"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *path = xasprintf(TEST_DATA "/history/version-1/%s", files[i]);
        struct buffer expected = {0};
        ck_assert_int_eq(file_read(AT_FDCWD, path, SIZE_MAX, &expected, &store_error), 0);
        ck_assert_str_eq(store_text(files[i]), expected.bytes);
        buffer_free(&expected);
        free(path);
    }
}
END_TEST

START_TEST(others_can_read_whatever_the_umask)
{
    mode_t mask = umask(077);
    store_options.compress_after_s = 0;
    store_add(NEW_YEAR, 1);
    store_add(NEW_YEAR + DAY_S, 2);
    ck_assert_int_eq(umask(mask), 077);
    const char *paths[] = {"history", "history/2025", "history/2025/0.log.gz",
                           "history/2025/1.ckpt", "history/2025/1.log"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status;
        ck_assert_int_eq(fstatat(store->fd, paths[i], &status, 0), 0);
        ck_assert_int_eq(status.st_mode & 07777, i < 2 ? 0755 : 0644);
    }
}
END_TEST

START_TEST(follows_no_link)
{
    store_add(NEW_YEAR, 1);
    const char *paths[] = {"history", "history/2025", "history/2025/0.log"};
    ck_assert_int_eq(renameat(store->fd, paths[_i], store->fd, "elsewhere"), 0);
    char *target = xasprintf("%s/elsewhere", store->path);
    ck_assert_int_eq(symlinkat(target, store->fd, paths[_i]), 0);
    free(target);
    ck_assert_int_eq(store_try(NEW_YEAR + 60, 2), -1);
    ck_assert_ptr_nonnull(strstr(store_error.message, paths[_i]));
    ck_assert_ptr_null(strstr(store_text("2025/0.log"), "T 1735689660"));
}
END_TEST

START_TEST(needs_the_lock)
{
    ck_assert_int_eq(
        history_append(store, NULL, NEW_YEAR, &store_options, &store_warnings, &store_error), -1);
    ck_assert(!store_has(""));
}
END_TEST

START_TEST(averages_are_weighted_and_outages_are_gaps)
{
    store_add(NEW_YEAR - 60, 10);
    store_add(NEW_YEAR + 450, 30);
    append(NULL, NEW_YEAR + 900);
    append(NULL, NEW_YEAR + 1500);
    store_add(NEW_YEAR + 2100, 0);
    double running[5];
    for (int64_t i = 0; i < 5; i++)
        running[i] = store_mean("queue:long", "RunningJobs", NEW_YEAR + 600 * i,
                                min64(NEW_YEAR + 600 * (i + 1), NEW_YEAR + 2900));
    ck_assert(isnan(store_mean("queue:long", "FreeCPUs", NEW_YEAR, NEW_YEAR + 600)));
    ck_assert(running[0] == 15 && running[1] == 30 && isnan(running[2]));
    ck_assert(running[3] == 0 && running[4] == 0);
    ck_assert_uint_eq(store_warnings.count, 0);
}
END_TEST

START_TEST(waits_are_kept_to_within_five_percent)
{
    static const int64_t given_and_kept[][2] = {
        {1000, 1000}, {1052, 1000}, {1053, 1053}, {1003, 1053}, {1002, 1002},
        {8, 8},       {3, 8},       {2, 2},       {0, 0},       {1, 1}};
    struct snapshot *snapshot = snapshot_new(0, "pbs", "PBS", NULL);
    int64_t *of = snapshot_add_queue(snapshot, "q")->figures.of;
    for (size_t i = 0; i < COUNT_OF(given_and_kept); i++) {
        int64_t now = NEW_YEAR + (int64_t)i, given = given_and_kept[i][0];
        of[FIGURE_LONGEST_WAIT] = of[FIGURE_MAX_WALL_TIME] = of[FIGURE_WAITING_JOBS] = given;
        append(snapshot, now);
        ck_assert_int_eq((int64_t)store_mean("queue:q", "LongestWait", now, now + 1),
                         given_and_kept[i][1]);
        ck_assert_int_eq((int64_t)store_mean("queue:q", "MaxWallTime", now, now + 1), given);
        ck_assert_int_eq((int64_t)store_mean("queue:q", "WaitingJobs", now, now + 1), given);
    }
    snapshot_free(snapshot);
}
END_TEST

START_TEST(a_sample_carries_its_gap_setting)
{
    store_options.gap_s = 3600;
    store_add(NEW_YEAR - 1800, 1);
    store_options.gap_s = 900;
    store_add(NEW_YEAR + 1800, 2);
    store_add(NEW_YEAR + 5400, 3);
    ck_assert_int_eq(store_value_at(NEW_YEAR + 1799), 1);
    ck_assert_int_eq(store_value_at(NEW_YEAR + 1801), NO_VALUE);
}
END_TEST

START_TEST(old_days_are_gzipped_and_then_removed)
{
    store_options.gap_s = DAY_S;
    store_options.keep_s = 3 * DAY_S;
    store_options.compress_after_s = DAY_S;
    for (int64_t day = -1; day <= 4; day++)
        store_add(NEW_YEAR + day * DAY_S, 10 + day);
    ck_assert(!store_has("2024") && !store_has("2025/0.ckpt") && !store_has("2025/0.log.gz"));
    ck_assert(store_has("2025/2.log.gz") && !store_has("2025/2.log") && store_has("2025/3.log"));
    ck_assert_mem_eq(store_text("2025/2.log.gz"), "\x1f\x8b", 2);
    for (int64_t day = 0; day <= 4; day++)
        ck_assert_int_eq(store_value_at(NEW_YEAR + day * DAY_S), day > 0 ? 10 + day : NO_VALUE);
    ck_assert_uint_eq(store_warnings.count, 0);
}
END_TEST

START_TEST(continues_a_log_without_marks)
{
    const char foreign[] = "T 1735689600\nC cluster {\"RunningJobs\":5}\n"
                           "C queue:long {\"RunningJobs\":5}\nt 5000\nC other {}";
    store_add(NEW_YEAR, 1);
    store_write("2025/0.log", foreign, strlen(foreign));
    store_add(NEW_YEAR + 9000, 6);
    ck_assert_mem_eq(store_text("2025/0.log"), foreign, strlen(foreign));
    ck_assert_int_eq(store_value_at(NEW_YEAR + 8999), 5);
    ck_assert_int_eq(store_value_at(NEW_YEAR + 9000), 6);
    ck_assert_uint_eq(store_warnings.count, 0);
}
END_TEST

UNIT_SUITE(history_store)
{
    tcase_add_checked_fixture(tests, store_set_up, store_tear_down);
    tcase_add_test(tests, writes_version_1_byte_for_byte);
    tcase_add_test(tests, others_can_read_whatever_the_umask);
    tcase_add_loop_test(tests, follows_no_link, 0, 3);
    tcase_add_test(tests, needs_the_lock);
    tcase_add_test(tests, averages_are_weighted_and_outages_are_gaps);
    tcase_add_test(tests, waits_are_kept_to_within_five_percent);
    tcase_add_test(tests, a_sample_carries_its_gap_setting);
    tcase_add_test(tests, old_days_are_gzipped_and_then_removed);
    tcase_add_test(tests, continues_a_log_without_marks);
}
