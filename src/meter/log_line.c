#include "meter/log_line.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "meter/kernel.h"

#define FORMAT_VERSION 1
#define LEAST_CORE_LOAD 0.0005 /* less would be written as 0 */

/* Writes compact JSON with libc alone. `key` is NULL in an array and at the top. */

static void add_key(struct buffer *out, const char *key)
{
    if (out->length > 0 && out->bytes[out->length - 1] != '{' && out->bytes[out->length - 1] != '[')
        buffer_add_char(out, ',');
    if (key)
        buffer_printf(out, "\"%s\":", key);
}

/* `bracket` is '{' or '['. The caller adds the closing one. */
static void jsonline_open(struct buffer *out, const char *key, char bracket)
{
    add_key(out, key);
    buffer_add_char(out, bracket);
}

/* Nothing for NULL. */
static void jsonline_text(struct buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    char *printable = utf8_printable(text);
    add_key(out, key);
    buffer_add_char(out, '"');
    for (const char *next = printable; *next; next++) {
        if (*next == '"' || *next == '\\')
            buffer_add_char(out, '\\');
        buffer_add_char(out, *next);
    }
    buffer_add_char(out, '"');
    free(printable);
}

/* Nothing for a number that is not finite. */
static void jsonline_number(struct buffer *out, const char *key, double number, int decimals)
{
    if (!isfinite(number))
        return;
    add_key(out, key);
    buffer_printf(out, "%.*f", decimals, number);
    for (; decimals > 0 && out->bytes[out->length - 1] == '0'; decimals--)
        buffer_truncate(out, out->length - 1);
    if (out->bytes[out->length - 1] == '.')
        buffer_truncate(out, out->length - 1);
}

static void jsonline_flag(struct buffer *out, const char *key, bool flag)
{
    add_key(out, key);
    buffer_add_text(out, flag ? "true" : "false");
}

static void add_allocation(struct buffer *out, const struct allocation *allocation)
{
    jsonline_text(out, "host", allocation->host);
    jsonline_text(out, "node_name", allocation->node_name);
    jsonline_text(out, "scheduler", allocation->scheduler);
    jsonline_text(out, "scheduler_variant", allocation->is_torque ? "torque" : NULL);
    jsonline_text(out, "job_id", allocation->job_id);
    jsonline_text(out, "queue", allocation->queue);
    jsonline_text(out, "parallel_environment", allocation->parallel_environment);
    jsonline_text(out, "walltime_attribute", allocation->walltime_attribute);
    jsonline_number(out, "job_start_time", allocation->start_time, 0);
    jsonline_number(out, "nodes", allocation->nodes, 0);
    jsonline_text(out, "node_list", allocation->node_list);
    jsonline_number(out, "booked_tasks", allocation->tasks, 0);
    jsonline_number(out, "booked_cores", allocation->own.cores, 3);
    jsonline_number(out, "booked_memory_bytes", allocation->own.memory_bytes, 0);
    jsonline_number(out, "booked_gpus", allocation->own.gpus, 3);
    jsonline_number(out, "booked_walltime_seconds", allocation->walltime_s, 0);
}

static void add_task(struct buffer *out, const struct job *job)
{
    const struct allocation *allocation = &job->allocation;
    jsonline_number(out, "meter_pid", job->meter, 0);
    jsonline_number(out, "outer_meter_pid", job->outer_meter ? job->outer_meter : ABSENT, 0);
    if (!is_known(allocation->task.rank))
        return;
    jsonline_text(out, "step", allocation->task.step);
    jsonline_number(out, "task", allocation->task.rank, 0);
    jsonline_number(out, "tasks", allocation->task.count, 0);
    jsonline_number(out, "node_booked_cores", allocation->node.cores, 3);
    jsonline_number(out, "node_booked_memory_bytes", allocation->node.memory_bytes, 0);
    jsonline_number(out, "node_booked_gpus", allocation->node.gpus, 3);
}

static void add_sources(struct buffer *out, const struct meter_sample *sample)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        jsonline_text(out, source_names[i], sample->source[i]);
    if (sample->misses_tasks)
        jsonline_flag(out, "misses_tasks", true);
    jsonline_flag(out, "net_is_node_scoped", true);
    jsonline_flag(out, "gpu_is_node_scoped", sample->gpu_is_node_scoped);
    if (!sample->gpus_are_listed)
        return;
    jsonline_open(out, "gpu_indices", '[');
    for (size_t i = 0; i < sample->gpus.count; i++)
        jsonline_number(out, NULL, sample->gpus.of[i].index, 0);
    buffer_add_char(out, ']');
    jsonline_open(out, "gpu_uuids", '[');
    for (size_t i = 0; i < sample->gpus.count; i++)
        jsonline_text(out, NULL, sample->gpus.of[i].uuid);
    buffer_add_char(out, ']');
}

static void open_line(struct buffer *out, const char *type, const struct job *job,
                      const struct meter_sample *sample)
{
    buffer_truncate(out, 0);
    jsonline_open(out, NULL, '{');
    jsonline_number(out, "version", FORMAT_VERSION, 0);
    jsonline_text(out, "type", type);
    jsonline_number(out, "time", sample->time, 3);
    jsonline_number(out, "elapsed_seconds", sample->elapsed_s, 3);
    add_allocation(out, &job->allocation);
    add_task(out, job);
    add_sources(out, sample);
}

static void add_prefixed(struct buffer *out, const char *prefix, const char *name, double number,
                         int decimals)
{
    char key[64];
    snprintf(key, sizeof key, "%s%s", prefix, name);
    jsonline_number(out, key, number, decimals);
}

static void add_cores(struct buffer *out, const char *key, const struct per_core *load)
{
    jsonline_open(out, key, '{');
    for (size_t core = 0; core < load->count; core++) {
        char number[24];
        if (load->of[core] < LEAST_CORE_LOAD)
            continue;
        snprintf(number, sizeof number, "%zu", core);
        jsonline_number(out, number, load->of[core], 3);
    }
    buffer_add_char(out, '}');
}

/* With `summaries`, their peaks in place of the latest figures. */
static void add_gpus(struct buffer *out, const struct meter_sample *sample,
                     const struct gpu_summary *summaries)
{
    const struct gpus *gpus = &sample->gpus;
    if (gpus->count == 0)
        return;
    jsonline_open(out, "gpus", '[');
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->of[i];
        jsonline_open(out, NULL, '{');
        jsonline_number(out, "index", gpu->index, 0);
        jsonline_text(out, "uuid", gpu->uuid);
        jsonline_text(out, "name", gpu->name);
        jsonline_flag(out, "mig", gpu->mig);
        if (!sample->gpu_is_node_scoped) /* which says that of them all */
            jsonline_flag(out, "shared", gpu->shared);
        const double *figures = summaries ? summaries[i].peak : gpu->figures;
        for (size_t figure = 0; figure < GPU_FIGURE_COUNT; figure++)
            add_prefixed(out, summaries ? "peak_" : "", gpu_figure_names[figure], figures[figure],
                         3);
        if (summaries)
            jsonline_number(out, "mean_utilization",
                            summaries[i].utilization_sum / summaries[i].utilization_count, 3);
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ']');
}

void log_line_of_sample(struct buffer *out, const struct job *job,
                        const struct meter_sample *sample, const struct per_core *core_load)
{
    open_line(out, "sample", job, sample);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        jsonline_number(out, metrics[i].name, sample->value[i], metrics[i].decimals);
    if (core_load && is_known(sample->value[CPU_CORES]))
        add_cores(out, "cpu_per_core", core_load);
    add_gpus(out, sample, NULL);
    buffer_add_text(out, "}\n");
}

static void add_run(struct buffer *out, const struct summary *summary)
{
    static const char *const reasons[] = {
        [BY_EXIT] = "exit",
        [BY_SIGNAL] = "signal",
        [BY_OUT_OF_MEMORY] = "out_of_memory",
        [BY_WALLTIME] = "walltime",
    };
    jsonline_open(out, "command", '[');
    for (char **word = summary->options->command; *word; word++)
        jsonline_text(out, NULL, *word);
    buffer_add_char(out, ']');
    jsonline_number(out, "start_time", summary->last.time - summary->last.elapsed_s, 3);
    jsonline_number(out, "interval_seconds", (double)summary->options->interval_ms / 1e3, 3);
    jsonline_number(out, "samples", (double)summary->samples, 0);
    jsonline_flag(out, "partial", summary->reason == STILL_RUNNING);
    if (summary->reason == STILL_RUNNING)
        return;
    jsonline_number(out, "exit_status", summary->exit_status, 0);
    jsonline_text(out, "exit_reason", reasons[summary->reason]);
    if (summary->signal)
        jsonline_number(out, "signal", summary->signal, 0);
    jsonline_number(out, "processes_left", summary->last.value[PROCESSES], 0);
}

static void add_account(struct buffer *out, const struct summary *summary)
{
    double used_s = summary->last.value[CPU_SECONDS];
    double booked_s = summary->job->allocation.own.cores * summary->last.elapsed_s;
    jsonline_number(out, "core_seconds", used_s, 3);
    jsonline_number(out, "core_hours", used_s / HOUR_S, 7);
    jsonline_number(out, "booked_core_seconds", booked_s, 3);
    jsonline_number(out, "booked_core_hours", booked_s / HOUR_S, 7);

    struct efficiencies efficiency = summary_efficiencies(summary);
    jsonline_number(out, "cpu_efficiency", efficiency.cpu, 4);
    jsonline_number(out, "memory_efficiency", efficiency.memory, 4);
    jsonline_number(out, "walltime_efficiency", efficiency.walltime, 4);
}

void log_line_of_summary(struct buffer *out, const struct summary *summary)
{
    open_line(out, "summary", summary->job, &summary->last);
    add_run(out, summary);
    add_account(out, summary);
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        if (metrics[i].kind == METRIC_TOTAL)
            jsonline_number(out, metrics[i].name, summary->last.value[i], metrics[i].decimals);
        else if (metrics[i].kind != METRIC_IN_SAMPLES_ONLY)
            add_prefixed(out, "peak_", metrics[i].name, summary->peak[i], metrics[i].decimals);
    }
    add_cores(out, "peak_cpu_per_core", &summary->peak_core_load);
    add_gpus(out, &summary->last, summary->gpus);
    buffer_add_text(out, "}\n");
}
