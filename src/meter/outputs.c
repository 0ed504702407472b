#include "meter/outputs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "meter/kernel.h"
#include "meter/log_line.h"
#include "meter/summary_text.h"
#include "meter/warn.h"

/* The summary is rewritten when the run has grown by a tenth, within these bounds. */
#define SHORTEST_SUMMARY_GAP_S 0.5
#define LONGEST_SUMMARY_GAP_S 30

static void replace_summary(struct outputs *outputs, const struct summary *summary)
{
    if (!outputs->summary_path)
        return;
    struct error err;
    log_line_of_summary(&outputs->line, summary);
    if (file_replace(AT_FDCWD, outputs->summary_path, &outputs->line, outputs->summary_mode, &err))
        warn_once(&outputs->summary_warned, &err);
}

/* A rename would put a file in place of a device, a pipe or the job's own output. */
static char *replaceable_path(const char *path)
{
    struct stat status;
    if (!path || line_file_stream_at(path) >= 0)
        return NULL;
    if (lstat(path, &status) < 0)
        return xstrdup(path);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

void outputs_open(struct outputs *outputs, const struct summary *summary)
{
    const struct meter_options *options = summary->options;
    mode_t mask = umask(0);
    umask(mask);
    *outputs = (struct outputs){
        .summary_path = replaceable_path(options->summary),
        .summary_mode = 0666 & ~mask,
    };
    line_file_open(&outputs->log, options->log);
    line_file_open(&outputs->summary_stream, outputs->summary_path ? NULL : options->summary);
    /* From here on only the job holds its stdout. The sampler's stdin is /dev/null. */
    dup2(STDIN_FILENO, STDOUT_FILENO);
    apmon_relay_open(&outputs->relay, options, summary->allocation);
    replace_summary(outputs, summary);
}

void outputs_write(struct outputs *outputs, const struct summary *summary,
                   const struct per_core *core_load, bool soon)
{
    if (outputs->log.fd >= 0) {
        log_line_of_sample(&outputs->line, summary->allocation, &summary->last, core_load);
        line_file_write(&outputs->log, &outputs->line);
    }
    apmon_relay_send(&outputs->relay, &summary->last);

    double elapsed_s = summary->last.elapsed_s;
    if (summary->reason == STILL_RUNNING && (soon || elapsed_s >= outputs->summary_due_s)) {
        replace_summary(outputs, summary);
        outputs->summary_due_s = elapsed_s + smaller(larger(elapsed_s / 10, SHORTEST_SUMMARY_GAP_S),
                                                     LONGEST_SUMMARY_GAP_S);
    }
}

void outputs_close(struct outputs *outputs, const struct summary *summary)
{
    log_line_of_summary(&outputs->line, summary);
    line_file_write(&outputs->log, &outputs->line);
    line_file_write(&outputs->summary_stream, &outputs->line);
    replace_summary(outputs, summary);
    line_file_close(&outputs->log);
    line_file_close(&outputs->summary_stream);
    apmon_relay_close(&outputs->relay);
    if (summary->reason != STILL_RUNNING)
        say_summary(summary);
    free(outputs->summary_path);
    buffer_free(&outputs->line);
}
