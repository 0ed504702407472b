#include "meter/summary_text.h"

#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "meter/kernel.h"
#include "meter/warn.h"

struct amount_text describe_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct amount_text out = {"unknown"};
    size_t unit = 0;
    while (bytes >= 1024 && unit + 1 < COUNT_OF(units)) {
        bytes /= 1024;
        unit++;
    }
    if (is_known(bytes))
        snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0 && bytes < 100, bytes, units[unit]);
    return out;
}

static struct duration_text describe_seconds(double seconds)
{
    struct duration_text out;
    if (seconds >= 60 && seconds < 1e15)
        return format_duration((int64_t)seconds);
    snprintf(out.text, sizeof out.text, "%.*fs", seconds < 10 ? 2 : 0, seconds);
    return out;
}

static void add_share(struct buffer *line, double share, const char *booked)
{
    if (is_known(share))
        buffer_printf(line, ", %.0f%% of the %s booked", 100 * share, booked);
}

static void describe_end(struct buffer *line, const struct summary *summary)
{
    if (summary->allocation->job_id)
        buffer_printf(line, "job %s: ", summary->allocation->job_id);
    if (summary->reason == BY_OUT_OF_MEMORY)
        buffer_add_text(line, "out of memory, ");
    if (summary->reason == BY_WALLTIME)
        buffer_add_text(line, "out of walltime, ");
    if (summary->signal)
        buffer_printf(line, "signal %d (%s)", summary->signal, strsignal(summary->signal));
    else
        buffer_printf(line, "exit status %d", summary->exit_status);
    buffer_printf(line, " after %s", describe_seconds(summary->last.elapsed_s).text);
    add_share(line, summary_efficiencies(summary).walltime,
              describe_seconds(summary->allocation->walltime_s).text);
    if (summary->last.value[PROCESSES] > 0)
        buffer_printf(line, "; processes left running: %.0f", summary->last.value[PROCESSES]);
}

static void describe_cpu(struct buffer *line, const struct summary *summary)
{
    double cores = summary->allocation->cores;
    char booked[32];
    snprintf(booked, sizeof booked, "%g core%s", cores, cores == 1 ? "" : "s");
    buffer_printf(line, "CPU     %s", describe_seconds(summary->last.value[CPU_SECONDS]).text);
    add_share(line, summary_efficiencies(summary).cpu, booked);
    if (is_known(summary->peak[CPU_CORES]))
        buffer_printf(line, "; at most %.1f cores at once", summary->peak[CPU_CORES]);
}

static void describe_memory(struct buffer *line, const struct summary *summary)
{
    buffer_printf(line, "memory  %s at peak", describe_bytes(summary->peak[MEMORY_BYTES]).text);
    add_share(line, summary_efficiencies(summary).memory,
              describe_bytes(summary->allocation->memory_bytes).text);
    /* Heavy I/O fills the cache, and would pass for a need of memory. */
    if (summary->peak[MEMORY_CACHE_BYTES] > summary->peak[MEMORY_BYTES] / 10 &&
        is_known(summary->peak[CGROUP_MEMORY_BYTES]))
        buffer_printf(line, "; %s without the page cache",
                      describe_bytes(summary->peak[MEMORY_ANON_BYTES]).text);
    if (summary->peak[SWAP_BYTES] > 0)
        buffer_printf(line, "; %s swapped", describe_bytes(summary->peak[SWAP_BYTES]).text);
}

static void describe_io(struct buffer *line, const struct summary *summary)
{
    buffer_printf(line, "disk    %s read, %s written",
                  describe_bytes(summary->last.value[IO_READ_BYTES]).text,
                  describe_bytes(summary->last.value[IO_WRITE_BYTES]).text);
}

static void describe_gpu(struct buffer *line, const struct summary *summary, size_t at)
{
    const struct gpu *gpu = &summary->last.gpus.of[at];
    const struct gpu_summary *seen = &summary->gpus[at];
    buffer_printf(line, "GPU %-3d ", gpu->index);
    if (seen->utilization_count > 0)
        buffer_printf(line, "%.0f%% busy, ", 100 * seen->utilization_sum / seen->utilization_count);
    buffer_printf(line, "peak memory %s", describe_bytes(seen->peak[GPU_MEMORY]).text);
    if (summary->last.gpu_is_node_scoped || gpu->mig)
        buffer_add_text(line, " (with any other job on it)");
}

void say_summary(const struct summary *summary)
{
    static void (*const parts[])(struct buffer *, const struct summary *) = {
        describe_end, describe_cpu, describe_memory, describe_io};
    struct buffer line = {0};
    for (size_t i = 0; i < COUNT_OF(parts) + summary->last.gpus.count; i++) {
        buffer_truncate(&line, 0);
        if (i < COUNT_OF(parts))
            parts[i](&line, summary);
        else
            describe_gpu(&line, summary, i - COUNT_OF(parts));
        say("%s", line.bytes);
    }
    buffer_free(&line);
}
