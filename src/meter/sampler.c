#include "meter/sampler.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "meter/cgroup.h"
#include "meter/gpu.h"
#include "meter/job.h"
#include "meter/meter_sample.h"
#include "meter/network.h"
#include "meter/outputs.h"
#include "meter/process_totals.h"

#define CGROUP "cgroup"
#define PER_PROCESS "processes"

/* After a scheduler's warning, SIGKILL usually follows within this time. */
#define GRACE_MS 60000

/* Makes samples: each figure from the job's cgroup if it has one, and else from its processes. */
struct measurement {
    const struct job *job;
    double interval_s;
    struct buffer scratch;
    struct process_counter counter;
    struct network network;
    struct nvidia nvidia;
    struct cgroup_usage cgroup_before; /* when the job started */
    double memory_limit_bytes;
    struct per_core core_seconds, core_seconds_before;

    struct meter_sample sample; /* the latest */
    struct per_core core_load;  /* that sample's; empty if it has no rates */
    double highest_memory_bytes, highest_unneeded_bytes;
};

static const char *cgroup_or(bool from_cgroup, const char *other)
{
    return from_cgroup ? CGROUP : other;
}

static double growth(double now, double before)
{
    return now < before ? 0 : now - before;
}

static void measure_cpu(struct meter_sample *sample, const struct cgroup_usage *now,
                        const struct cgroup_usage *before, const struct process_totals *processes)
{
    double *value = sample->value;
    value[CGROUP_CPU_SECONDS] = growth(now->cpu_s, before->cpu_s);
    bool owned = is_known(value[CGROUP_CPU_SECONDS]);
    value[CPU_SECONDS] = owned ? value[CGROUP_CPU_SECONDS] : processes->cpu_s;
    value[CPU_USER_SECONDS] = owned ? growth(now->user_s, before->user_s) : processes->user_s;
    value[CPU_SYSTEM_SECONDS] =
        owned ? growth(now->system_s, before->system_s) : processes->system_s;
    sample->source[CPU_SOURCE] = cgroup_or(owned, PER_PROCESS);
}

static void measure_memory(struct meter_sample *sample, const struct cgroup_usage *now,
                           const struct process_totals *processes)
{
    double *value = sample->value;
    const struct resident *resident = &processes->resident;
    double needed = resident->anon + resident->shared_memory;
    bool owned = is_known(now->memory_bytes);
    value[MEMORY_BYTES] = owned ? now->memory_bytes : needed + resident->file;
    value[MEMORY_ANON_BYTES] = owned ? now->anon_bytes : needed;
    value[MEMORY_CACHE_BYTES] = owned ? now->cache_bytes : resident->file;
    value[SWAP_BYTES] = owned ? now->swap_bytes : processes->swap_bytes;
    value[CGROUP_MEMORY_BYTES] = now->memory_bytes;
    value[CGROUP_MEMORY_PEAK_BYTES] = now->peak_bytes;
    sample->source[MEMORY_SOURCE] = cgroup_or(owned, PER_PROCESS);
}

static void find_memory_peak(struct measurement *self, const struct cgroup_usage *now)
{
    double *peak = &self->sample.value[MEMORY_PEAK_BYTES];
    const char **source = &self->sample.source[PEAK_MEMORY_SOURCE];
    *peak = self->highest_memory_bytes =
        larger(self->highest_memory_bytes, self->sample.value[MEMORY_BYTES]);
    *source = "samples";

    /* A peak that has not risen is that of an earlier command of the job. */
    if (now->peak_bytes > self->cgroup_before.peak_bytes) {
        *peak = larger(*peak, now->peak_bytes);
        *source = CGROUP;
    } else if (self->counter.totals.largest_rss_bytes > *peak) {
        *peak = self->counter.totals.largest_rss_bytes;
        *source = "largest_process";
    }
}

/* What the job could not have done without. Between samples only the peak shows that, and the
 * peak may be page cache or other tasks' part of a segment: so it counts without those, and as far
 * as one process has held it. */
static void find_memory_needed(struct measurement *self, double before)
{
    double *value = self->sample.value;
    double unneeded = either(value[MEMORY_CACHE_BYTES], 0);
    if (self->counter.sharing == SHARING_WITH_TASKS)
        unneeded += value[RSS_BYTES] - value[MEMORY_BYTES];
    self->highest_unneeded_bytes = larger(self->highest_unneeded_bytes, unneeded);
    double sampled = value[MEMORY_ANON_BYTES] + either(value[SWAP_BYTES], 0);
    double unsampled = smaller(value[MEMORY_PEAK_BYTES] - self->highest_unneeded_bytes,
                               self->counter.totals.largest_rss_bytes);
    /* Without the kernel's split of the usage, the need is not known. */
    value[MEMORY_NEEDED_BYTES] =
        larger(before, is_known(sampled) ? larger(sampled, unsampled) : ABSENT);
}

static void measure_io(struct meter_sample *sample, const struct block_io *now,
                       const struct block_io *before, const double io[IO_COUNTER_COUNT])
{
    double *value = sample->value;
    double read = value[CGROUP_IO_READ_BYTES] =
        growth(now->of[BLOCK_READ_BYTES], before->of[BLOCK_READ_BYTES]);
    double written = value[CGROUP_IO_WRITE_BYTES] =
        growth(now->of[BLOCK_WRITE_BYTES], before->of[BLOCK_WRITE_BYTES]);
    value[CGROUP_IO_READ_OPS] = growth(now->of[BLOCK_READ_OPS], before->of[BLOCK_READ_OPS]);
    value[CGROUP_IO_WRITE_OPS] = growth(now->of[BLOCK_WRITE_OPS], before->of[BLOCK_WRITE_OPS]);

    /* A cgroup sees buffered writes only when they reach the disk, and v1 often never does. */
    double kept = growth(io[WRITE_BYTES], io[CANCELLED_BYTES]);
    value[IO_READ_BYTES] = larger(read, io[READ_BYTES]);
    value[IO_WRITE_BYTES] = larger(written, kept);
    bool cgroup_saw_all = value[IO_READ_BYTES] == read && value[IO_WRITE_BYTES] == written;
    sample->source[IO_SOURCE] = cgroup_or(cgroup_saw_all, PER_PROCESS);

    bool owned = is_known(value[CGROUP_IO_READ_OPS]);
    value[IO_READ_OPS] = owned ? value[CGROUP_IO_READ_OPS] : io[READ_CALLS];
    value[IO_WRITE_OPS] = owned ? value[CGROUP_IO_WRITE_OPS] : io[WRITE_CALLS];
    sample->source[IO_OPS_SOURCE] = cgroup_or(owned, "syscalls");

    value[IO_CANCELLED_WRITE_BYTES] = io[CANCELLED_BYTES];
    value[IO_READ_CHARS] = io[READ_CHARS];
    value[IO_WRITE_CHARS] = io[WRITE_CHARS];
}

static void measure_counts(double *value, const struct process_totals *processes)
{
    value[RSS_BYTES] = processes->rss_bytes;
    value[PROCESSES] = processes->processes;
    value[THREADS] = processes->threads;
    value[DESCRIPTORS] = processes->descriptors;
    value[MAJOR_FAULTS] = processes->major_faults;
    value[MINOR_FAULTS] = processes->minor_faults;
}

static void measure_network(struct measurement *self)
{
    network_update(&self->network, &self->scratch);
    double *value = self->sample.value;
    value[NET_RX_BYTES] = self->network.total[RX_BYTES];
    value[NET_TX_BYTES] = self->network.total[TX_BYTES];
    value[NET_RX_PACKETS] = self->network.total[RX_PACKETS];
    value[NET_TX_PACKETS] = self->network.total[TX_PACKETS];
}

static void copy_gpus(struct meter_sample *sample, const struct nvidia *nvidia,
                      const struct allocation *allocation)
{
    sample->gpu_is_node_scoped = !nvidia->visible;
    sample->gpus_are_listed = nvidia->is_listed;
    sample->gpus = nvidia->gpus;
    /* A job that sees more cards than it booked has not been told which are its own. */
    for (size_t i = 0; i < sample->gpus.count; i++)
        sample->gpus.of[i].shared |= !nvidia->visible || allocation->gpus_are_shared ||
                                     (double)sample->gpus.count > allocation->node.gpus;
    sample->value[GPU_AGE_SECONDS] =
        nvidia->read_ms ? (double)(monotonic_ms() - nvidia->read_ms) / 1e3 : ABSENT;
}

static void derive_rates(struct measurement *self, const double *before, double seconds)
{
    static const struct {
        enum metric rate, total;
    } rates[] = {
        {CPU_CORES, CPU_SECONDS},    {IO_READ_RATE, IO_READ_BYTES}, {IO_WRITE_RATE, IO_WRITE_BYTES},
        {NET_RX_RATE, NET_RX_BYTES}, {NET_TX_RATE, NET_TX_BYTES},
    };
    double *value = self->sample.value;
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        value[rates[i].rate] =
            growth(value[rates[i].total], larger(before[rates[i].total], 0)) / seconds;
    value[CPU_EFFICIENCY] = value[CPU_CORES] / self->job->allocation.own.cores;

    self->core_load.count = 0;
    for (size_t core = 0; core < self->core_seconds.count; core++) {
        double now = self->core_seconds.of[core];
        double *then = per_core_at(&self->core_seconds_before, core);
        /* A thread that has moved brings the time from its other cores along. */
        if (is_known(seconds))
            *per_core_at(&self->core_load, core) = smaller(1, larger((now - *then) / seconds, 0));
        *then = now;
    }
}

static double epoch_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void measurement_take(struct measurement *self, double time, double elapsed_s)
{
    struct meter_sample *sample = &self->sample, before = *sample;
    sample->time = time;
    sample->elapsed_s = elapsed_s;

    const struct controllers *controllers = &self->job->controllers;
    const struct cgroup_usage *start = &self->cgroup_before;
    struct cgroup_usage now = cgroup_read(controllers, &self->scratch);
    bool cgroup_has_cores = cgroup_read_cores(controllers, &self->scratch, &self->core_seconds);
    sample->source[PER_CORE_SOURCE] = cgroup_or(cgroup_has_cores, "threads");
    process_counter_update(&self->counter, cgroup_has_cores ? NULL : &self->core_seconds,
                           &self->scratch);

    const struct process_totals *processes = &self->counter.totals;
    measure_cpu(sample, &now, start, processes);
    measure_memory(sample, &now, processes);
    find_memory_peak(self, &now);
    find_memory_needed(self, before.value[MEMORY_NEEDED_BYTES]);
    sample->misses_tasks |=
        processes->has_launcher && (is_known(self->job->allocation.task.rank) ||
                                    !is_known(now.cpu_s) || !is_known(now.memory_bytes));
    sample->value[CGROUP_MEMORY_LIMIT_BYTES] = self->memory_limit_bytes;
    /* In v1 a step's count goes with its cgroup. */
    sample->value[CGROUP_OOM_KILLS] =
        larger(before.value[CGROUP_OOM_KILLS], growth(now.oom_kills, start->oom_kills));
    measure_io(sample, &now.io, &start->io, processes->io);
    measure_counts(sample->value, processes);
    measure_network(self);
    copy_gpus(sample, &self->nvidia, &self->job->allocation);

    /* Over a very short time the counters' steps would make false peaks. */
    double seconds = elapsed_s - before.elapsed_s;
    derive_rates(self, before.value, seconds >= self->interval_s / 2 ? seconds : ABSENT);
}

/* Reads the counters that the job starts from, and makes a sample with no figures. */
static void measurement_open(struct measurement *self, const struct job *job,
                             const struct meter_options *options, const struct progress *progress)
{
    *self = (struct measurement){.job = job, .interval_s = (double)options->interval_ms / 1e3};
    const struct controllers *controllers = &job->controllers;
    self->memory_limit_bytes = cgroup_effective_limit(controllers, &self->scratch);
    network_open(&self->network, options->sysroot, &self->scratch);
    nvidia_open(&self->nvidia, options->interval_ms);
    process_counter_open(&self->counter, progress,
                         controllers->of[CONTROLLER_MEMORY].directory ? SHARING_IGNORED
                         : job->allocation.task.count_here > 1        ? SHARING_WITH_TASKS
                                                                      : SHARING_WITHIN,
                         &self->scratch);
    cgroup_read_cores(controllers, &self->scratch, &self->core_seconds_before);
    self->cgroup_before = cgroup_read(controllers, &self->scratch);

    self->sample.time = epoch_seconds();
    for (size_t i = 0; i < METRIC_COUNT; i++)
        self->sample.value[i] = ABSENT;
    copy_gpus(&self->sample, &self->nvidia, &job->allocation);
}

static void measurement_close(struct measurement *self)
{
    nvidia_close(&self->nvidia);
    process_counter_free(&self->counter);
    network_free(&self->network);
    buffer_free(&self->scratch);
    free(self->core_seconds.of);
    free(self->core_seconds_before.of);
    free(self->core_load.of);
}

struct sampler {
    const struct progress *progress;
    struct job job;
    struct measurement measurement;
    struct summary summary;
    struct outputs outputs;
};

static void wake_up(int signal_number)
{
    (void)signal_number;
}

/* Lets go of the job's stdin. If a stream is closed, no file of ours may get its number. */
static void settle_streams(void)
{
    close(STDIN_FILENO);
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

/* Until the deadline, SIGCHLD, or input on `fd` unless that is -1. */
static void wait_for_news(int fd, int64_t deadline_ms)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGCHLD);
    int left_ms = ms_until(deadline_ms);
    ppoll(&(struct pollfd){fd, POLLIN, 0}, 1,
          &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000L}, &blocked);
}

static bool is_orphan(const struct progress *progress)
{
    return getppid() != progress->supervisor;
}

static void take_sample(struct sampler *self)
{
    const struct progress *progress = self->progress;
    int64_t end_ms = progress->end_ms, now_ms = end_ms ? end_ms : monotonic_ms();
    /* The last sample is dated at the end of the command, however late it is taken. */
    measurement_take(&self->measurement, epoch_seconds() - (double)(monotonic_ms() - now_ms) / 1e3,
                     (double)(now_ms - progress->start_ms) / 1e3);
    summary_add(&self->summary, &self->measurement.sample, &self->measurement.core_load);
    if (end_ms)
        summary_end(&self->summary, progress);
    outputs_write(&self->outputs, &self->summary, &self->measurement.core_load,
                  progress->told_to_end_ms && now_ms - progress->told_to_end_ms < GRACE_MS);
}

/* Without the supervisor the job's processes cannot be told from others, so that ends it too. */
static void sample_until_the_end(struct sampler *self, int64_t interval_ms)
{
    const struct progress *progress = self->progress;
    while (!progress->start_ms && !is_orphan(progress))
        wait_for_news(-1, INT64_MAX);

    struct nvidia *nvidia = &self->measurement.nvidia;
    int64_t due_ms = progress->start_ms + interval_ms;
    while (self->summary.reason == STILL_RUNNING && !is_orphan(progress)) {
        nvidia_advance(nvidia);
        if (progress->end_ms || ms_until(due_ms) == 0) {
            take_sample(self);
            /* After a delay, go on from here and do not catch up. */
            due_ms = max64(due_ms + interval_ms, monotonic_ms() + interval_ms * 3 / 4);
        } else {
            wait_for_news(nvidia->fd, min64(due_ms, nvidia->due_ms));
        }
    }
}

void run_sampler(const struct meter_options *options, struct progress *progress)
{
    prctl(PR_SET_NAME, "glueq-sampler");
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* or what nvidia-smi leaves would count as the job's */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake_up}, NULL);
    settle_streams();

    struct sampler self = {.progress = progress};
    job_find(&self.job, progress->supervisor, options);
    job_warn_of_gaps(&self.job);
    measurement_open(&self.measurement, &self.job, options, progress);
    progress->ready = true;
    kill(progress->supervisor, SIGCHLD);

    job_ask_scheduler(&self.job);
    job_settle(&self.job, options);
    summary_open(&self.summary, &self.job, options, &self.measurement.sample);
    outputs_open(&self.outputs, &self.summary);
    sample_until_the_end(&self, options->interval_ms);
    measurement_close(&self.measurement);
    outputs_close(&self.outputs, &self.summary);
    summary_free(&self.summary);
    job_free(&self.job);
}
