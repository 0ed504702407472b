/* The cache of commands for policy. The command counts its runs in a file, and prints them. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "history_fixture.h"
#include "runner/runner.h"

#define COUNT_RUNS "echo >>\"$0/runs\"; wc -l <\"$0/runs\""

static const char *site_variable = "SITE=a";

static int read_count(void *context, char *line, struct error *err)
{
    (void)err;
    *(long *)context = strtol(line, NULL, 10);
    return 0;
}

/* The last number that the script printed. */
static long ask(const char *script, bool may_be_cached, bool records)
{
    long count = 0;
    char *recording = xasprintf("%s/recording", store->path);
    struct command command = {.argv = WORDS("sh", "-c", script, store->path),
                              .need = COMMAND_OPTIONAL,
                              .may_be_cached = may_be_cached,
                              .on_line = read_count,
                              .context = &count};
    struct runner *runner = runner_open(
        &(struct environment){.configured = &site_variable, .configured_count = 1}, 200);
    runner_cache_in(runner, store);
    ck_assert(!records || runner_record(runner, recording, &store_error) == 0);
    ck_assert_int_eq(runner_run(runner, &command, 1, &store_error), 0);
    runner_close(runner);
    free(recording);
    return count;
}

/* Opens the only file of the cache. */
static int open_file(void)
{
    glob_t files;
    char *pattern = xasprintf("%s/policy-*", store->path);
    ck_assert_int_eq(glob(pattern, 0, NULL, &files), 0);
    ck_assert_uint_eq(files.gl_pathc, 1);
    int fd = open(files.gl_pathv[0], O_WRONLY | O_APPEND | O_CLOEXEC);
    globfree(&files);
    free(pattern);
    return fd;
}

static void set_age(int age_s)
{
    int fd = open_file();
    struct timespec then = {.tv_sec = time(NULL) - age_s};
    ck_assert_int_eq(futimens(fd, (struct timespec[]){then, then}), 0);
    close(fd);
}

START_TEST(serves_for_under_ten_minutes)
{
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 1);
    set_age(300);
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 1);
    set_age(600);
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 2);
    set_age(-86400); /* the clock was set back */
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 3);
}
END_TEST

START_TEST(serves_only_the_same_command_of_the_owner)
{
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 1);
    ck_assert_int_eq(ask(COUNT_RUNS, false, false), 2);
    ck_assert_int_eq(ask(COUNT_RUNS, true, true), 3);
    ck_assert_int_eq(ask(COUNT_RUNS " ", true, false), 4);
    store->owned = false;
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 5);
    store->owned = true;
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 1);
    site_variable = "SITE=b";
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 6);
}
END_TEST

static const char *const not_kept[] = {COUNT_RUNS "; exit 1", COUNT_RUNS "; printf cut",
                                       "head -c 17000000 /dev/zero; echo; " COUNT_RUNS};

START_TEST(keeps_no_bad_or_huge_answer)
{
    ck_assert_int_eq(ask(not_kept[_i], true, false), 1);
    ck_assert_int_eq(ask(not_kept[_i], true, false), 2);
}
END_TEST

START_TEST(files_are_private_checked_and_removed)
{
    struct stat status;
    ask(COUNT_RUNS, true, false);
    int fd = open_file();
    ck_assert(fstat(fd, &status) == 0 && (status.st_mode & 0777) == 0600);
    ck_assert_int_eq(write(fd, "9\n", 2), 2);
    close(fd);
    ck_assert_int_eq(ask(COUNT_RUNS, true, false), 2);
    set_age(600);
    ask("echo 7", true, false);
    close(open_file());
}
END_TEST

UNIT_SUITE(cache)
{
    tcase_add_checked_fixture(tests, store_set_up, store_tear_down);
    tcase_add_test(tests, serves_for_under_ten_minutes);
    tcase_add_test(tests, serves_only_the_same_command_of_the_owner);
    ADD_TABLE_TEST(tests, keeps_no_bad_or_huge_answer, not_kept);
    tcase_add_test(tests, files_are_private_checked_and_removed);
}
