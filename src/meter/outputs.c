#include "meter/outputs.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "meter/kernel.h"
#include "meter/log_line.h"
#include "meter/summary_text.h"
#include "meter/warn.h"

/* The summary is rewritten when the run has grown by a tenth, within these bounds. */
#define SHORTEST_SUMMARY_GAP_S 0.5
#define LONGEST_SUMMARY_GAP_S 30

/* The logs of a job's tasks together take one part in this many of the room on their disk. */
#define DISK_PARTS 20
/* Every sample gets a line until the log has filled this share of its room. Over the rest, the
 * samples for each line double so many times: enough for years at the default interval. */
#define FULL_RATE_SHARE 0.25
#define DOUBLINGS 18

static void forget_unlogged(struct outputs *outputs)
{
    outputs->unlogged_count = outputs->unlogged_rate_s = 0;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        outputs->unlogged[i] = ABSENT;
}

static void note_unlogged(struct outputs *outputs, const struct meter_sample *sample)
{
    double seconds = sample->elapsed_s - outputs->latest_s;
    outputs->latest_s = sample->elapsed_s;
    outputs->unlogged_count++;
    if (is_known(sample->value[CPU_CORES]))
        outputs->unlogged_rate_s += seconds;
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        double *kept = &outputs->unlogged[i];
        if (metrics[i].kind == METRIC_LEVEL)
            *kept = larger(*kept, sample->value[i]);
        else if (metrics[i].kind == METRIC_RATE && is_known(sample->value[i]))
            *kept = either(*kept, 0) + sample->value[i] * seconds;
    }
}

/* One line for the samples since the last, with their mean rates and their highest levels. */
static void make_line(struct outputs *outputs, const struct summary *summary,
                      const struct per_core *core_load)
{
    struct meter_sample sample = summary->last;
    bool merges = outputs->unlogged_count > 1;
    for (size_t i = 0; merges && i < METRIC_COUNT; i++)
        if (metrics[i].kind == METRIC_LEVEL)
            sample.value[i] = outputs->unlogged[i];
        else if (metrics[i].kind == METRIC_RATE)
            sample.value[i] = outputs->unlogged[i] / outputs->unlogged_rate_s;
    log_line_of_sample(&outputs->line, summary->job, &sample, merges ? NULL : core_load);
}

/* The bytes that the log may grow to. It is less when the job fills the disk. */
static double find_room(const struct outputs *outputs, const struct summary *summary)
{
    const struct allocation *allocation = &summary->job->allocation;
    double limit = (double)summary->options->log_limit_bytes;
    struct stat status;
    struct statvfs disk;
    if (fstat(outputs->log.fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        fstatvfs(outputs->log.fd, &disk) < 0 || disk.f_blocks == 0)
        return limit;
    double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize;
    return smaller(limit, (free_bytes + outputs->log_bytes) / DISK_PARTS /
                              either(allocation->task.count, 1));
}

static void log_sample(struct outputs *outputs, const struct summary *summary,
                       const struct per_core *core_load)
{
    note_unlogged(outputs, &summary->last);
    double room = find_room(outputs, summary);
    double past_full_rate = (outputs->log_bytes / room - FULL_RATE_SHARE) / (1 - FULL_RATE_SHARE);
    int doublings =
        past_full_rate > 0 ? 1 + (int)(smaller(past_full_rate, 1) * (DOUBLINGS - 1)) : 0;
    if (outputs->unlogged_count < (1 << doublings) && summary->reason == STILL_RUNNING)
        return;

    make_line(outputs, summary, core_load);
    /* The summary must fit after it: a first one, with the figures of up to two lines. */
    bool fits =
        outputs->log_bytes + 3 * (double)outputs->line.length + outputs->summary_bytes <= room;
    if ((doublings > 0 || !fits) && room < (double)summary->options->log_limit_bytes) {
        struct error err;
        error_set(&err, "little room is left for %s, so it gets fewer samples", outputs->log.path);
        warn_once(&outputs->warned_of_room, &err);
    }
    if (!fits)
        return;
    output_file_write(&outputs->log, &outputs->line);
    outputs->log_bytes += (double)outputs->line.length;
    forget_unlogged(outputs);
}

void outputs_open(struct outputs *outputs, const struct summary *summary)
{
    const struct meter_options *options = summary->options;
    *outputs = (struct outputs){0};
    forget_unlogged(outputs);
    log_line_of_summary(&outputs->line, summary);
    outputs->summary_bytes = (double)outputs->line.length;
    output_file_open(&outputs->log, options->log, summary->job, outputs->line.bytes);
    output_file_open(&outputs->summary, options->summary, summary->job, outputs->line.bytes);
    if (outputs->summary.is_own_file)
        output_file_write(&outputs->summary, &outputs->line);
    /* From here on only the job holds its stdout. The sampler's stdin is /dev/null. */
    dup2(STDIN_FILENO, STDOUT_FILENO);
    apmon_relay_open(&outputs->relay, options, &summary->job->allocation);
}

void outputs_write(struct outputs *outputs, const struct summary *summary,
                   const struct per_core *core_load, bool soon)
{
    if (outputs->log.fd >= 0)
        log_sample(outputs, summary, core_load);
    apmon_relay_send(&outputs->relay, &summary->last);

    double elapsed_s = summary->last.elapsed_s;
    if (outputs->summary.is_own_file && summary->reason == STILL_RUNNING &&
        (soon || elapsed_s >= outputs->summary_due_s)) {
        log_line_of_summary(&outputs->line, summary);
        output_file_replace(&outputs->summary, &outputs->line);
        outputs->summary_due_s = elapsed_s + smaller(larger(elapsed_s / 10, SHORTEST_SUMMARY_GAP_S),
                                                     LONGEST_SUMMARY_GAP_S);
    }
}

void outputs_close(struct outputs *outputs, const struct summary *summary)
{
    log_line_of_summary(&outputs->line, summary);
    (outputs->summary.is_own_file ? output_file_replace : output_file_write)(&outputs->summary,
                                                                             &outputs->line);
    output_file_write(&outputs->log, &outputs->line);
    output_file_close(&outputs->log);
    output_file_close(&outputs->summary);
    apmon_relay_close(&outputs->relay);
    if (summary->reason != STILL_RUNNING)
        say_summary(summary);
    buffer_free(&outputs->line);
}
