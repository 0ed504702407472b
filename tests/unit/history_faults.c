/* No fault may lose a committed sample or leave the history unreadable. */
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/number.h"
#include "history_fixture.h"

#define LAST_SAMPLE (NEW_YEAR - 300)
#define LAST_LOG "2024/365.log"

/* The ways in which a sample gets written. */
static const struct situation {
    int64_t time;
    bool after_torn_write;
} situations[] = {
    {NEW_YEAR - 200, false},
    {NEW_YEAR - 200, true},
    {NEW_YEAR + 100, false}, /* starts a day and a year, removes one day and gzips another */
};

static void prepare(const struct situation *situation)
{
    store_clear();
    store_options.keep_s = DAY_S;
    store_options.compress_after_s = 0;
    store_add(LAST_SAMPLE - DAY_S, 1);
    store_add(LAST_SAMPLE - 300, 2);
    store_add(LAST_SAMPLE, 3);
    if (situation->after_torn_write) {
        char *torn = xasprintf("%sT 1735689350\nM cluster {\"Runn", store_text(LAST_LOG));
        store_write(LAST_LOG, torn, strlen(torn));
        free(torn);
    }
}

static void assert_no_drafts(void)
{
    char *pattern = xasprintf("%s/history/*/*.tmp", store->path);
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), GLOB_NOMATCH);
    free(pattern);
}

/* After an attempt to add the value 4. Returns whether that was stored. */
static bool check_and_go_on(const struct situation *situation)
{
    int64_t seen = store_value_at(situation->time);
    ck_assert(seen == 3 || seen == 4);
    for (int pass = 0; pass < 2; pass++) {
        store_value_at(LAST_SAMPLE - DAY_S); /* expired or not, it must not seem damaged */
        ck_assert_int_eq(store_value_at(LAST_SAMPLE - 300), 2);
        ck_assert_int_eq(store_value_at(LAST_SAMPLE), 3);
        ck_assert_int_eq(store_value_at(situation->time), seen);
        store_add(situation->time + 60, 5);
    }
    ck_assert_int_eq(store_value_at(situation->time + 60), 5);
    ck_assert_msg(store_warnings.count == 0, "%s", store_warnings.messages[0]);
    assert_no_drafts();
    return seen == 4;
}

static bool is_about_to_change(pid_t writer)
{
    static const uint64_t harmless[] = {SYS_read,       SYS_close, SYS_lseek,
                                        SYS_getdents64, SYS_fcntl, SYS_newfstatat,
                                        SYS_umask,      SYS_brk,   SYS_munmap};
    struct __ptrace_syscall_info call = {0};
    ck_assert_int_gt(ptrace(PTRACE_GET_SYSCALL_INFO, writer, sizeof call, &call), 0);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (call.entry.nr == harmless[i])
            return false;
    return call.op == PTRACE_SYSCALL_INFO_ENTRY;
}

/* Files change only in system calls, so a kill before each that may change one stands for every
 * moment. False if the writer got to its end first. */
static bool kill_writer_at(int64_t time, int system_call)
{
    pid_t writer = fork();
    if (writer == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0)
            _exit(2);
        _exit(store_try(time, 4) < 0);
    }
    int status;
    waitpid(writer, &status, 0);
    ck_assert_int_eq(ptrace(PTRACE_SETOPTIONS, writer, NULL, PTRACE_O_TRACESYSGOOD), 0);
    for (int seen = 0; seen < system_call && WIFSTOPPED(status);) {
        ck_assert_int_eq(ptrace(PTRACE_SYSCALL, writer, NULL, NULL), 0);
        waitpid(writer, &status, 0);
        seen += WIFSTOPPED(status) && is_about_to_change(writer);
    }
    if (!WIFSTOPPED(status)) {
        ck_assert_int_eq(status, 0);
        return false;
    }
    kill(writer, SIGKILL);
    waitpid(writer, &status, 0);
    return true;
}

START_TEST(survives_a_kill_at_every_system_call)
{
    int outcomes[2] = {0};
    for (bool killed = true; killed;) {
        prepare(&situations[_i]);
        killed = kill_writer_at(situations[_i].time, outcomes[0] + outcomes[1]);
        outcomes[check_and_go_on(&situations[_i])]++;
    }
    ck_assert_int_gt(outcomes[false], 10);
    ck_assert_int_gt(outcomes[true], 1);
}
END_TEST

/* A day is started, or one that has a stray sample gets one before that. */
START_TEST(survives_a_kill_before_a_stray_sample)
{
    int64_t stray = NEW_YEAR + (_i ? 5 * HOUR_S : DAY_S + 5 * HOUR_S), time = NEW_YEAR + 100;
    int system_call = 0;
    for (bool killed = true; killed; system_call++) {
        store_clear();
        store_add(LAST_SAMPLE, 3);
        store_add(stray, 9);
        killed = kill_writer_at(time, system_call);
        int64_t seen = store_value_at(time);
        ck_assert(seen == 4 || (killed && (seen == NO_VALUE || seen == 3)));
        store_add(time + 60, 5);
        ck_assert_int_eq(store_value_at(LAST_SAMPLE), 3);
        ck_assert_int_eq(store_value_at(time + 60), 5);
        ck_assert_int_eq(store_value_at(stray), 9);
        ck_assert_msg(store_warnings.count == 0, "%s", store_warnings.messages[0]);
        ck_assert(!store_has("2025/0.new"));
    }
    ck_assert_int_gt(system_call, 10);
}
END_TEST

START_TEST(survives_a_write_cut_at_every_byte)
{
    prepare(&situations[0]);
    size_t committed = strlen(store_text(LAST_LOG));
    store_add(situations[0].time, 4);
    char *whole = xstrdup(store_text(LAST_LOG));
    for (size_t length = committed; length <= strlen(whole); length++) {
        store_write(LAST_LOG, whole, length);
        ck_assert_int_eq(check_and_go_on(&situations[0]), length == strlen(whole));
    }
    free(whole);
}
END_TEST

/* A limit on file size makes a write stop part of the way, as a full disk does. */
START_TEST(survives_a_full_disk)
{
    int failures = 0;
    for (rlim_t room = 0;; room += 13, failures++) {
        prepare(&situations[_i]);
        char *before = xstrdup(store_text(LAST_LOG));
        pid_t writer = fork();
        if (writer == 0) {
            signal(SIGXFSZ, SIG_IGN);
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
            _exit(store_try(situations[_i].time, 4) == 0          ? 0
                  : strstr(store_error.message, "File too large") ? 1
                                                                  : 2);
        }
        int status;
        waitpid(writer, &status, 0);
        ck_assert(WIFEXITED(status) && WEXITSTATUS(status) < 2);
        if (status != 0 && store_has(LAST_LOG))
            ck_assert_str_eq(store_text(LAST_LOG), before);
        free(before);
        ck_assert_int_eq(check_and_go_on(&situations[_i]), status == 0);
        if (status == 0)
            break;
    }
    ck_assert_int_gt(failures, 5);
}
END_TEST

START_TEST(survives_a_clock_stepped_back)
{
    store_add(NEW_YEAR - 100, 1);
    store_add(NEW_YEAR + 100, 2);
    store_add(NEW_YEAR - 3500, 3);
    ck_assert_uint_eq(store_warnings.count, 1);
    ck_assert_ptr_nonnull(strstr(store_warnings.messages[0], "clock is 1h behind"));
    store_add(NEW_YEAR + 200, 4);
    const int64_t expected[][2] = {{-3500, NO_VALUE}, {99, 1}, {100, 2}, {101, 3}, {200, 4}};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        ck_assert_int_eq(store_value_at(NEW_YEAR + expected[i][0]), expected[i][1]);
    ck_assert_uint_eq(store_warnings.count, 1);
}
END_TEST

START_TEST(goes_on_after_a_clock_that_was_years_ahead)
{
    store_add(NEW_YEAR + 100, 1);
    store_add(NEW_YEAR + 3000 * DAY_S, 2);
    store_add(NEW_YEAR + 200, 3);
    ck_assert_int_eq(store_try(NEW_YEAR + 150, 4), -1);
    ck_assert_ptr_nonnull(strstr(store_error.message, "set back"));
    ck_assert_int_eq(store_value_at(NEW_YEAR + 150), 1);
    ck_assert_int_eq(store_value_at(NEW_YEAR + 200), 3);
    ck_assert_int_eq(store_value_at(NEW_YEAR + 3000 * DAY_S), 2);
    ck_assert_uint_eq(store_warnings.count, 1);
    ck_assert_ptr_nonnull(strstr(store_warnings.messages[0], "future"));
}
END_TEST

static const int64_t clock_errors[] = {DAY_S, 2 * DAY_S, 30 * DAY_S, 365 * DAY_S};

/* The history is full, and its oldest day has hours to live. */
START_TEST(a_wrong_clock_removes_no_day)
{
    store_options.keep_s = 10 * DAY_S;
    int64_t now = NEW_YEAR + 10 * DAY_S + HOUR_S;
    for (int64_t time = NEW_YEAR + HOUR_S; time <= now; time += DAY_S)
        store_add(time, 1);
    /* A day's error that lasts cannot be told from a day's break. */
    for (int64_t run = 0; run < (_i == 0 ? 1 : 5); run++)
        store_add(now + clock_errors[_i] + 60 * run, 2);
    store_add(now + 600, 3);
    ck_assert_int_eq(store_value_at(NEW_YEAR + HOUR_S), 1);
    ck_assert_int_eq(store_value_at(now + 600), 3);
}
END_TEST

START_TEST(a_long_break_counts_after_a_week)
{
    store_options.keep_s = 100 * DAY_S;
    store_options.gap_s = DAY_S;
    store_add(NEW_YEAR, 1);
    for (int64_t day = 0; day <= 7; day++) {
        ck_assert(store_has("2025/0.log"));
        store_add(NEW_YEAR + (200 + day) * DAY_S, 2);
    }
    ck_assert(!store_has("2025/0.log"));
}
END_TEST

static const int64_t stray_times[] = {NEW_YEAR + 5 * HOUR_S, NEW_YEAR + DAY_S + 5 * HOUR_S,
                                      NEW_YEAR + 365 * DAY_S + 5 * HOUR_S};

START_TEST(samples_keep_their_times_up_to_a_stray_one_and_after_it)
{
    int64_t stray = stray_times[_i], first = max64(stray - 6 * HOUR_S, NEW_YEAR + 700);
    store_add(NEW_YEAR + 100, 1);
    store_add(stray, 2);
    for (int64_t time = first + 1; time < stray + HOUR_S; time += 600)
        store_add(time, time - first + 10);
    size_t warnings = store_warnings.count;
    ck_assert_uint_le(warnings, 1);
    for (int64_t time = first + 1; time < stray + HOUR_S; time += 600) {
        ck_assert_int_eq(store_value_at(time), time - first + 10);
        if (time > stray || time + 599 < stray)
            ck_assert_int_eq(store_value_at(time + 599), time - first + 10);
    }
    ck_assert_int_eq(store_value_at(stray), 2);
    ck_assert_uint_eq(store_warnings.count, warnings);
}
END_TEST

START_TEST(a_stray_day_is_named_once)
{
    store_add(NEW_YEAR + 100, 1);
    store_add(NEW_YEAR + 200, 1);
    store_add(NEW_YEAR + 365 * DAY_S, 2);
    store_add(NEW_YEAR + 300, 3);
    ck_assert_uint_eq(store_warnings.count, 1);
    warnings_free(&store_warnings);
    for (int64_t time = NEW_YEAR + 400; time < NEW_YEAR + 3 * DAY_S; time += 5 * HOUR_S)
        store_add(time, 4);
    ck_assert_uint_eq(store_warnings.count, 0);
}
END_TEST

START_TEST(writers_at_once_each_commit_a_whole_sample)
{
    enum {
        WRITERS = 12
    };
    for (int i = 0; i < WRITERS; i++)
        if (fork() == 0)
            _exit(store_try(NEW_YEAR + (i % 2 ? i : -i), i) < 0);
    for (int status; wait(&status) > 0;)
        ck_assert_int_eq(status, 0);

    char *logs = xstrdup(store_has(LAST_LOG) ? store_text(LAST_LOG) : "");
    for (int i = 0; i < WRITERS; i++) {
        char *ending = xasprintf("\"RunningJobs\":%d}\nt 0\n", i);
        ck_assert(strstr(logs, ending) || strstr(store_text("2025/0.log"), ending));
        free(ending);
    }
    free(logs);
    for (int64_t time = NEW_YEAR - 20; time < NEW_YEAR + 20; time++)
        store_value_at(time);
    ck_assert_uint_eq(store_warnings.count, 0);
}
END_TEST

START_TEST(damage_is_reported_and_the_next_sample_ends_it)
{
    int64_t next = _i ? NEW_YEAR + 100 : NEW_YEAR - 100;
    prepare(&situations[0]);
    char *log = xstrdup(store_text(LAST_LOG));
    *strrchr(log, '{') = '#';
    store_write(LAST_LOG, log, strlen(log));
    free(log);
    store_add(next, 3);
    ck_assert_uint_eq(store_warnings.count, 1);
    ck_assert_ptr_nonnull(strstr(store_warnings.messages[0], LAST_LOG ": line 7"));

    store_add(next + 10, 4);
    ck_assert_int_eq(store_value_at(LAST_SAMPLE - 1), 2);
    ck_assert_int_eq(store_value_at(next), 3);
    ck_assert_int_eq(store_value_at(next + 10), 4);
    ck_assert_uint_eq(store_warnings.count, 1);
    ck_assert_int_eq(store_value_at(LAST_SAMPLE + 10), NO_VALUE);
    ck_assert_uint_eq(store_warnings.count, 2);
}
END_TEST

UNIT_SUITE(history_faults)
{
    tcase_set_timeout(tests, 300);
    tcase_add_checked_fixture(tests, store_set_up, store_tear_down);
    ADD_TABLE_TEST(tests, survives_a_kill_at_every_system_call, situations);
    tcase_add_loop_test(tests, survives_a_kill_before_a_stray_sample, 0, 2);
    tcase_add_test(tests, survives_a_write_cut_at_every_byte);
    ADD_TABLE_TEST(tests, survives_a_full_disk, situations);
    tcase_add_test(tests, survives_a_clock_stepped_back);
    tcase_add_test(tests, goes_on_after_a_clock_that_was_years_ahead);
    ADD_TABLE_TEST(tests, a_wrong_clock_removes_no_day, clock_errors);
    tcase_add_test(tests, a_long_break_counts_after_a_week);
    ADD_TABLE_TEST(tests, samples_keep_their_times_up_to_a_stray_one_and_after_it, stray_times);
    tcase_add_test(tests, a_stray_day_is_named_once);
    tcase_add_test(tests, writers_at_once_each_commit_a_whole_sample);
    tcase_add_loop_test(tests, damage_is_reported_and_the_next_sample_ends_it, 0, 2);
}
