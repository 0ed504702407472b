/* What bjobs tells of single jobs, in each shape that sites are known to print. */
#include <stdlib.h>
#include <string.h>

#include "backends/lsf/site.h"
#include "unit.h"

#define NEW_YEAR 1798761600 /* 2027-01-01 00:00 UTC */
#define NOW (NEW_YEAR + 600)
#define HOUR 3600
#define DAY 86400

static struct warnings warnings;
static struct query query;
static struct cluster *cluster;
static struct lsf_site site;

static void set_up(void)
{
    static const struct environment environment;
    query = (struct query){.runner = runner_open(&environment, 1), .warnings = &warnings};
    cluster = cluster_new(NOW);
    lsf_open_site(&site, &query, cluster);
}

static void tear_down(void)
{
    lsf_close_site(&site);
    cluster_free(cluster);
    runner_close(query.runner);
    warnings_free(&warnings);
}

/* The one job of this output, which it frees. */
static const struct job *read_job(struct command command, char *output)
{
    struct error err;
    struct line_splitter lines = {.handle = command.on_line, .context = command.context};
    ck_assert_msg(lines_feed(&lines, output, strlen(output), &err) == 0, "%s", err.message);
    ck_assert_msg(!command.on_end || command.on_end(command.context, &err) == 0, "%s", err.message);
    lines_free(&lines);
    free(output);
    ck_assert_uint_eq(cluster->job_count, 1);
    return cluster->jobs;
}

static const struct job *read_row(char *row)
{
    struct command command = lsf_jobs_command(&site, LSF_ROWS);
    site.listing.has_header = true;
    return read_job(command, row);
}

static const struct {
    const char *text;
    int64_t time;
} times[] = {
    {"Jan  1 00:05", NEW_YEAR + 300},
    {"Jan  1 00:12", NEW_YEAR + 720}, /* a clock that is ahead */
    {"Dec 31 23:00", NEW_YEAR - HOUR},
    {"Dec  31 23:00 L", NEW_YEAR - HOUR},
    {"Dec 31 23:00:07 E", NEW_YEAR - HOUR + 7},
    {"Dec 31 23:00 2025", NEW_YEAR - HOUR - 365 * DAY},
    {"Dec 31 23:00:07 2026 X", NEW_YEAR - HOUR + 7},
    {"Feb 29 00:00", 1709164800},
    {"-", UNKNOWN},
    {"31.12. 23:00", UNKNOWN},
};

START_TEST(reads_times)
{
    const char *text = times[_i].text;
    const struct job *job = read_row(xasprintf("1|0|RUN|q|u|1|%s|%s|-|-|-|-\n", text, text));
    ck_assert_int_eq(job->submit_time, times[_i].time);
    ck_assert_int_eq(job->start_time, times[_i].time);
}

static const struct {
    const char *run_time, *limit;
    int64_t started, walltime_s;
} durations[] = {
    {"79 second(s)", "1440.0", NOW - 79, DAY},
    {"00:01:19", "00:10:00", NOW - 79, 600},
    {"0 second(s)", "2.5/hostA", UNKNOWN, 150},
    {"", "", UNKNOWN, UNKNOWN},
};

START_TEST(reads_durations)
{
    const struct job *job = read_row(
        xasprintf("1|0|RUN|q|u|1|-|-|%s|%s|-|-\n", durations[_i].run_time, durations[_i].limit));
    ck_assert_int_eq(job->start_time, durations[_i].started);
    ck_assert_int_eq(job->walltime_s, durations[_i].walltime_s);
}

static const struct {
    const char *planned, *reason;
    enum job_state state;
    enum blocked_by blocked_by;
    int64_t eligible;
} waits[] = {
    {"-", "Dependency condition invalid or never satisfied;", JOB_HELD, BLOCKED_BY_NOTHING,
     UNKNOWN},
    {"-", "A site's own | text", JOB_QUEUED, BLOCKED_BY_NOTHING, UNKNOWN},
    {"-", "The job array has reached its job slot limit;", JOB_QUEUED, BLOCKED_BY_LIMIT, UNKNOWN},
    {"Jan  5 00:00", "New job is waiting;", JOB_DEFERRED, BLOCKED_BY_NOTHING, NEW_YEAR + 4 * DAY},
    {"Dec 21 00:00", "Job slot limit reached;", JOB_QUEUED, BLOCKED_BY_NOTHING,
     NEW_YEAR - 11 * DAY},
};

START_TEST(classifies_pending_jobs)
{
    const struct job *job =
        read_row(xasprintf(" 12 |3|PEND |q|a_long_user_name|  -  |Dec 20 10:00|-|-|-|%s|%s\n",
                           waits[_i].planned, waits[_i].reason));
    ck_assert_str_eq(job->id, "12[3]");
    ck_assert_uint_eq(job->cores, 1);
    ck_assert_str_eq(cluster->owners[job->owner].user, "a_long_user_name");
    ck_assert_str_eq(cluster->reasons.items[job->reason].text, waits[_i].reason);
    ck_assert_int_eq(job->state, waits[_i].state);
    ck_assert_int_eq(job->blocked_by, waits[_i].blocked_by);
    ck_assert_int_eq(job->eligible_time, waits[_i].eligible);
}

static const struct {
    const char *year, *request, *start;
    uint32_t cores;
} records[] = {
    {"", "", "Started on <9h>, Execution Home </h>", 1},
    {" 2026", ", 2 Processors Requested", "Started on 2 Hosts/Processors <a> <b>", 2},
    {"", ", 2-6 Task(s)", "[7] started 5 Task(s) on Host(s) <5*a>", 5},
    {"", ", Re-runnable, 2 Task(s)", "Started 2 Task(s) on Host(s) <2*a>, Allocated 8 Slot(s) on",
     8},
    {"", ", Output File <a, 9 Task(s)>, Exclusive Execution, 3 Task(s)", "Dispatched to <a>", 3},
};

START_TEST(reads_records)
{
    char *output = xasprintf(
        "Job <5>, User <u>, Project <a b>, User Group <g>, Status <RUN>, Queue <q>, Interactive "
        "mode, Command <#!/bin/sh;a>b>, Share group charged </u>\n"
        "Thu Dec 31 22:00:00%s: Submitted from host <ce>, CWD <$HOME>%s;\n\n"
        " RUNLIMIT\n 480.0 min of a\n"
        "Thu Dec 31 23:00:00%s: %s;\n",
        records[_i].year, records[_i].request, records[_i].year, records[_i].start);
    const struct job *job = read_job(lsf_jobs_command(&site, LSF_RECORDS), output);
    ck_assert_uint_eq(job->cores, records[_i].cores);
    ck_assert_int_eq(job->submit_time, NEW_YEAR - 2 * HOUR);
    ck_assert_int_eq(job->start_time, NEW_YEAR - HOUR);
    ck_assert_int_eq(job->walltime_s, 28800);
    ck_assert_str_eq(cluster->queues[0].name, "q");
}

START_TEST(describes_hosts)
{
    extern const struct backend backend_lsf;
    struct error err;
    ck_assert_int_eq(runner_replay(query.runner, TEST_DATA "/lsf-policy/ibm", &err), 0);
    ck_assert_msg(backend_lsf.collect(&query, cluster, &err) == 0, "%s", err.message);
    const struct node *gpu = &cluster->nodes[0], *closed = &cluster->nodes[3];
    ck_assert_str_eq(gpu->name, "gn1");
    ck_assert_str_eq(gpu->platform, "ppc64le");
    ck_assert_str_eq(gpu->reason, "");
    ck_assert_int_eq(gpu->size.of[RESOURCE_GPUS], 4);
    ck_assert_int_eq(gpu->size.of[RESOURCE_MEMORY], 262144);
    ck_assert_str_eq(closed->platform, "x86_64");
    ck_assert_str_eq(closed->reason, "disk swap");
    ck_assert_int_eq(closed->availability, NODE_DRAINING);
}

UNIT_SUITE(lsf)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, reads_times, times);
    ADD_TABLE_TEST(tests, reads_durations, durations);
    ADD_TABLE_TEST(tests, classifies_pending_jobs, waits);
    ADD_TABLE_TEST(tests, reads_records, records);
    tcase_add_test(tests, describes_hosts);
}
