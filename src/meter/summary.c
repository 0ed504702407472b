#include "meter/summary.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "meter/kernel.h"

/* The job's clock starts before ours, and schedulers warn a little early. */
#define WALLTIME_MARGIN 0.05
#define LONGEST_WALLTIME_MARGIN_S 60

void summary_open(struct summary *summary, const struct job *job,
                  const struct meter_options *options, const struct meter_sample *blank)
{
    *summary = (struct summary){.job = job, .options = options, .last = *blank};
    for (size_t i = 0; i < METRIC_COUNT; i++)
        summary->peak[i] = ABSENT;
    for (size_t i = 0; i < GPU_LIMIT; i++)
        for (size_t figure = 0; figure < GPU_FIGURE_COUNT; figure++)
            summary->gpus[i].peak[figure] = ABSENT;
}

static void add_gpu(struct gpu_summary *summary, const struct gpu *gpu)
{
    for (size_t i = 0; i < GPU_FIGURE_COUNT; i++)
        summary->peak[i] = larger(summary->peak[i], gpu->figures[i]);
    if (is_known(gpu->figures[GPU_UTILIZATION])) {
        summary->utilization_sum += gpu->figures[GPU_UTILIZATION];
        summary->utilization_count++;
    }
}

void summary_add(struct summary *summary, const struct meter_sample *sample,
                 const struct per_core *core_load)
{
    summary->samples++;
    summary->last = *sample;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        summary->peak[i] = larger(summary->peak[i], sample->value[i]);
    summary->peak[MEMORY_BYTES] = sample->value[MEMORY_PEAK_BYTES];
    for (size_t core = 0; core < core_load->count; core++) {
        double *peak = per_core_at(&summary->peak_core_load, core);
        *peak = larger(*peak, core_load->of[core]);
    }
    for (size_t i = 0; i < sample->gpus.count; i++)
        add_gpu(&summary->gpus[i], &sample->gpus.of[i]);
}

static bool was_told_to_end(const struct summary *summary, const struct progress *progress)
{
    int signal = summary->signal;
    if (signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGUSR1 ||
        signal == SIGUSR2)
        return true;
    /* It may have caught the signal and left by itself. */
    return progress->told_to_end_ms > 0 &&
           progress->end_ms - progress->told_to_end_ms <= (int64_t)LONGEST_WALLTIME_MARGIN_S * 1000;
}

static bool reached_walltime(const struct summary *summary)
{
    double limit_s = summary->job->allocation.walltime_s;
    double used_s =
        larger(summary->last.elapsed_s, summary->last.time - summary->job->allocation.start_time);
    return used_s >= limit_s - smaller(limit_s * WALLTIME_MARGIN, LONGEST_WALLTIME_MARGIN_S);
}

void summary_end(struct summary *summary, const struct progress *progress)
{
    int status = progress->wait_status;
    summary->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    summary->exit_status = summary->signal ? 128 + summary->signal : WEXITSTATUS(status);

    /* When the kernel kills a script's child, the script fails with a status of its own. */
    bool may_be_out_of_memory = summary->signal ? summary->signal == SIGKILL : status != 0;
    if (may_be_out_of_memory && summary->last.value[CGROUP_OOM_KILLS] > 0)
        summary->reason = BY_OUT_OF_MEMORY;
    else if (was_told_to_end(summary, progress) && reached_walltime(summary))
        summary->reason = BY_WALLTIME;
    else
        summary->reason = summary->signal ? BY_SIGNAL : BY_EXIT;
}

struct efficiencies summary_efficiencies(const struct summary *summary)
{
    const struct meter_sample *last = &summary->last;
    return (struct efficiencies){
        .cpu = last->value[CPU_SECONDS] / (summary->job->allocation.own.cores * last->elapsed_s),
        .memory = summary->peak[MEMORY_BYTES] / summary->job->allocation.own.memory_bytes,
        .walltime = last->elapsed_s / summary->job->allocation.walltime_s,
    };
}

void summary_free(struct summary *summary)
{
    free(summary->peak_core_load.of);
}
