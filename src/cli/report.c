#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/cli.h"
#include "report/job_log.h"
#include "report/job_page.h"

static enum exit_status draw_job(struct invocation *call, const char *path)
{
    struct job_log *log = job_log_new();
    int result = job_log_read(log, path, &call->error);
    if (result == 0 && log->skipped_lines > 0)
        warnings_add(&call->warnings, "%s: damaged lines left out: %zu", path, log->skipped_lines);
    if (result == 0)
        job_page_add(&call->out, log);
    job_log_free(log);
    return result == 0 ? EXIT_DONE : EXIT_FAILED;
}

/* The dashboard is for a web server to read. A job's page is as private as its owner's files. */
static mode_t mode_of_page(bool is_job)
{
    mode_t mask = umask(0);
    umask(mask);
    return is_job ? 0666 & ~mask : STATE_PUBLIC;
}

static enum exit_status run(struct invocation *call)
{
    const char *job = cli_value(call, "job"), *path = cli_value(call, "output");
    if (path && !file_is_replaceable(path))
        return usage_error(call, "--output replaces only a plain file, which %s is not", path);
    struct stat old, log;
    if (path && job && stat(path, &old) == 0 && stat(job, &log) == 0 && log.st_dev == old.st_dev &&
        log.st_ino == old.st_ino)
        return usage_error(call, "--output would replace the log %s itself", job);

    enum exit_status status = job ? draw_job(call, job) : cli_print(call);
    if (!path || call->out.length == 0)
        return status;
    struct error err;
    if (file_replace(AT_FDCWD, path, &call->out, mode_of_page(job != NULL), &err) < 0) {
        cli_complain("", err.message);
        status = EXIT_FAILED;
    }
    buffer_truncate(&call->out, 0);
    return status;
}

const struct cli_command command_report = {
    .name = "report",
    .summary = "one HTML page: the cluster's dashboard, or what a job used",
    .usage = "[--output FILE]\n--job LOG [--output FILE]",
    .description =
        "Writes a page that needs no other file and no network: cores, nodes and jobs,\n"
        "the queues and VOs with their waits, the plan, and the last day, week and month.\n"
        "It names no user and no job. When the scheduler does not answer, the page says\n"
        "so and the exit status is 1. To keep it current, set `report` in [snapshot].\n\n"
        "With --job, draws a job's use from the log or summary of glueq-meter instead.\n",
    .options =
        (const struct cli_option[]){
            {"output", "FILE", "replace this file in one step, and print nothing"},
            {"job", "LOG", "the meter's log, which may be gzipped; - for stdin"},
            {0},
        },
    .run = run,
};
