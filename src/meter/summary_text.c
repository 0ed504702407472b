#include "meter/summary_text.h"

#include <stdio.h>
#include <string.h>

#include "advice/job_verdict.h"
#include "meter/kernel.h"
#include "meter/warn.h"

static void add_share(struct buffer *line, double share, const char *booked)
{
    if (is_known(share))
        buffer_printf(line, ", %.0f%% of the %s booked", 100 * share, booked);
}

static void describe_task(struct buffer *line, const struct allocation *allocation)
{
    if (allocation->job_id)
        buffer_printf(line, "job %s%s", allocation->job_id,
                      is_known(allocation->task.rank) ? ", " : ": ");
    if (is_known(allocation->task.rank))
        buffer_printf(line, "task %.0f: ", allocation->task.rank);
}

static void describe_end(struct buffer *line, const struct summary *summary)
{
    describe_task(line, &summary->job->allocation);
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
              describe_seconds(summary->job->allocation.walltime_s).text);
    if (summary->last.value[PROCESSES] > 0)
        buffer_printf(line, "; processes left running: %.0f", summary->last.value[PROCESSES]);
}

static void describe_cpu(struct buffer *line, const struct summary *summary)
{
    double cores = summary->job->allocation.own.cores;
    char booked[32];
    snprintf(booked, sizeof booked, "%g core%s", cores, cores == 1 ? "" : "s");
    buffer_printf(line, "CPU     %s", describe_seconds(summary->last.value[CPU_SECONDS]).text);
    add_share(line, summary_efficiencies(summary).cpu, booked);
    if (is_known(summary->peak[CPU_CORES]))
        buffer_printf(line, "; at most %.1f cores at once", summary->peak[CPU_CORES]);
}

static void describe_memory(struct buffer *line, const struct summary *summary)
{
    double needed = summary->last.value[MEMORY_NEEDED_BYTES],
           booked = summary->job->allocation.own.memory_bytes;
    buffer_printf(line, "memory  %s needed", describe_bytes(needed).text);
    add_share(line, needed / booked, describe_bytes(booked).text);
    if (summary->peak[MEMORY_BYTES] > 1.1 * needed)
        buffer_printf(line, "; %s at peak with the page cache",
                      describe_bytes(summary->peak[MEMORY_BYTES]).text);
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
    if (gpu->shared)
        buffer_add_text(line, " (the whole card, with any other job on it)");
    else if (summary->job->allocation.task.count_here > 1)
        buffer_add_text(line, " (the whole card, with any other task on it)");
}

static enum job_end end_of(const struct summary *summary)
{
    if (summary->reason == BY_OUT_OF_MEMORY)
        return JOB_OUT_OF_MEMORY;
    if (summary->reason == BY_WALLTIME)
        return JOB_OUT_OF_TIME;
    return summary->exit_status == 0 ? JOB_SUCCEEDED : JOB_FAILED;
}

static struct job_use use_of(const struct summary *summary)
{
    const struct allocation *allocation = &summary->job->allocation;
    const struct meter_sample *last = &summary->last;
    bool is_part = allocation->nodes > 1 || allocation->task.count > 1 ||
                   allocation->own.cores < allocation->node.cores;
    struct job_use use = {
        .scheduler = allocation->scheduler,
        .parallel_environment = allocation->parallel_environment,
        .walltime_attribute = allocation->walltime_attribute,
        .is_torque = allocation->is_torque,
        .end = end_of(summary),
        .is_part = is_part,
        .misses_tasks = last->misses_tasks,
        .nodes = allocation->nodes,
        .tasks = allocation->tasks,
        .cores = allocation->own.cores,
        .cpu_s = last->value[CPU_SECONDS],
        .peak_cores = summary->peak[CPU_CORES],
        .busiest_task_cores = ABSENT,
        .memory_bytes = allocation->own.memory_bytes,
        .needed_bytes = last->value[MEMORY_NEEDED_BYTES],
        .booked_gpus = allocation->own.gpus,
        .walltime_s = allocation->walltime_s,
        .elapsed_s = last->elapsed_s,
        .earlier_s = last->time - last->elapsed_s - allocation->start_time,
    };
    for (size_t i = 0; i < last->gpus.count; i++)
        job_use_add_gpu(&use, last->gpus.of[i].shared,
                        summary->gpus[i].utilization_sum / summary->gpus[i].utilization_count,
                        summary->gpus[i].peak[GPU_UTILIZATION]);
    return use;
}

static void say_verdict(const struct summary *summary)
{
    struct job_use use = use_of(summary);
    struct job_verdict verdict;
    job_verdict_make(&verdict, &use);
    double rank = summary->job->allocation.task.rank;
    if (is_known(rank))
        say("verdict on task %.0f: %s", rank, verdict.headline.bytes);
    else
        say("verdict: %s", verdict.headline.bytes);
    if (verdict.advice.length > 0)
        say("next time: %s", verdict.advice.bytes);
    else if (verdict.no_advice && use.scheduler && !(rank > 0))
        say("no advice, as %s", verdict.no_advice);
    job_verdict_free(&verdict);
}

void say_summary(const struct summary *summary)
{
    say_verdict(summary);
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
