#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/task.h"
#include "cli/cli.h"
#include "report/job_log.h"
#include "report/job_page.h"

/* The value of --job, then the operands. */
static const char *log_path(const struct invocation *call, size_t index)
{
    return index == 0 ? cli_value(call, "job") : call->operands[index - 1];
}

static enum exit_status draw_job(struct invocation *call)
{
    struct job_logs *logs = job_logs_new();
    int result = 0;
    for (size_t i = 0; result == 0 && i <= call->operand_count; i++) {
        size_t skipped = logs->skipped_lines;
        result = job_logs_read(logs, log_path(call, i), &call->error);
        if (result == 0 && logs->skipped_lines > skipped)
            warnings_add(&call->warnings, "%s: damaged lines left out: %zu", log_path(call, i),
                         logs->skipped_lines - skipped);
    }
    if (result == 0)
        result = job_page_add(&call->out, logs, &call->error);
    job_logs_free(logs);
    return result == 0 ? EXIT_DONE : EXIT_FAILED;
}

/* The dashboard is for a web server to read. A job's page is as private as its owner's files. */
static mode_t mode_of_page(bool is_job)
{
    mode_t mask = umask(0);
    umask(mask);
    return is_job ? 0666 & ~mask : STATE_PUBLIC;
}

static int check_output(void *context, struct error *err)
{
    const struct invocation *call = context;
    const char *path = cli_value(call, "output");
    if (!file_is_replaceable(path))
        return fail(err, "--output replaces only a plain file, which %s is not", path);
    struct stat old, log;
    for (size_t i = 0; cli_value(call, "job") && i <= call->operand_count; i++)
        if (stat(path, &old) == 0 && stat(log_path(call, i), &log) == 0 &&
            log.st_dev == old.st_dev && log.st_ino == old.st_ino)
            return fail(err, "--output would replace the log %s itself", log_path(call, i));
    return 0;
}

struct page_file {
    const char *path;
    const struct buffer *page;
    mode_t mode;
    int64_t since_ms;
};

static int write_page(void *context, struct error *err)
{
    const struct page_file *file = context;
    file_remove_drafts(file->path);
    return file_replace_older(AT_FDCWD, file->path, file->page, file->mode, file->since_ms, err);
}

static enum exit_status run(struct invocation *call)
{
    const char *job = cli_value(call, "job"), *path = cli_value(call, "output");
    int64_t timeout_s = call->config->scheduler.timeout_s;
    if (!job && call->operand_count > 0)
        return usage_error(call, "unexpected argument '%s'; logs follow --job", call->operands[0]);
    int result = path ? task_run(check_output, call, timeout_s, &call->error) : 0;
    if (result == TASK_HUNG)
        error_add_context(&call->error, "cannot write %s", path);
    if (result < 0)
        return result == TASK_HUNG ? EXIT_FAILED : EXIT_USAGE;

    struct page_file file = {path, &call->out, mode_of_page(job != NULL), monotonic_ms()};
    enum exit_status status = job ? draw_job(call) : cli_print(call);
    if (!path || call->out.length == 0)
        return status;
    struct error err;
    if ((result = task_run(write_page, &file, timeout_s, &err)) == TASK_HUNG)
        error_add_context(&err, "cannot write %s", path);
    if (result < 0) {
        cli_complain("", err.message);
        status = EXIT_FAILED;
    }
    buffer_truncate(&call->out, 0);
    return status;
}

const struct cli_command command_report = {
    .name = "report",
    .summary = "one HTML page: the cluster's dashboard, or what a job used",
    .usage = "[--output FILE]\n--job LOG... [--output FILE]",
    .description =
        "Writes a page that needs no other file and no network: cores, nodes, GPUs and\n"
        "jobs, the queues and VOs with their waits, the nodes that are out of service, the\n"
        "plan, and the last day, week and month of the cluster and of each queue.\n"
        "It names no user and no job. When the scheduler does not answer, the page says\n"
        "so and the exit status is 1. To keep it current, set `report` in [snapshot].\n\n"
        "With --job, judges a job's booking and draws its use, from the logs or summaries\n"
        "that glueq-meter wrote for it: one for each of its tasks or nodes.\n",
    .options =
        (const struct cli_option[]){
            {"output", "FILE", "replace this file in one step, and print nothing"},
            {"job", "LOG", "the meter's log, which may be gzipped; - for stdin"},
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
};
