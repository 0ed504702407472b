#include "meter/process.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/number.h"

/* A process that has not run has the same counters. Only its memory can shrink meanwhile. */
#define IDLE_SAMPLES_UNREAD 10

struct thread_time {
    pid_t id;
    double cpu_s;
};

struct process *process_new(pid_t pid, int depth)
{
    struct process *process = xcalloc(1, sizeof *process);
    process->pid = process->shown_by = pid;
    process->depth = depth;
    process->idle_samples = IDLE_SAMPLES_UNREAD;
    return process;
}

void process_free(struct process *process)
{
    if (process)
        free(process->threads);
    free(process);
}

bool process_is_alive(const struct process *process)
{
    return process->stat.state != 'Z' && process->stat.state != 'X';
}

void parse_process_io(const char *text, double io[IO_COUNTER_COUNT])
{
    static const char *const keys[IO_COUNTER_COUNT] = {
        "rchar:",
        "wchar:",
        "syscr:",
        "syscw:",
        "read_bytes:",
        "write_bytes:",
        "cancelled_write_bytes:",
    };
    for (size_t i = 0; i < IO_COUNTER_COUNT; i++)
        io[i] = keyed_count(text, keys[i]);
}

static double cpu_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return ABSENT;
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static double count_descriptors(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > 0) /* from Linux 6.2 on */
        return (double)status.st_size;

    double count = 0;
    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    for (const struct dirent *file; (file = readdir(directory));)
        count += file->d_name[0] != '.';
    closedir(directory);
    return count;
}

/* A zombie has no such lines. */
static double kib_line(const char *text, const char *key)
{
    return larger(keyed_count(text, key) * 1024, 0);
}

void process_read_memory(struct process *process, struct buffer *scratch)
{
    const char *status = kernel_read(scratch, "/proc/%d/status", process->shown_by);
    process->resident = (struct resident){
        kib_line(status, "RssAnon:"), kib_line(status, "RssFile:"), kib_line(status, "RssShmem:")};
    process->swap_bytes = kib_line(status, "VmSwap:");
}

/* Before Linux 5.3 the file has one proportional size for all kinds of memory. */
static double share_of(const char *rollup, const char *key, double resident)
{
    double share = keyed_count(rollup, key) * 1024;
    if (!is_known(share))
        share = resident * kib_line(rollup, "Pss:") / kib_line(rollup, "Rss:");
    return smaller(share, resident);
}

struct resident process_measure_sharing(struct process *process, struct buffer *scratch)
{
    const struct resident *all = &process->resident;
    const char *text = kernel_read(scratch, "/proc/%d/smaps_rollup", process->shown_by);
    struct resident share = {.file = share_of(text, "Pss_File:", all->file),
                             .shared_memory = share_of(text, "Pss_Shmem:", all->shared_memory)};
    double shared = kib_line(text, "Shared_Clean:") + kib_line(text, "Shared_Dirty:");
    /* The file does not say which kind is shared. A shared page counts half at most. */
    double mapped = smaller(all->file, 2 * (all->file - share.file)) +
                    smaller(all->shared_memory, 2 * (all->shared_memory - share.shared_memory));
    process->inherited_bytes = larger(shared - mapped, 0);
    process->inherited_is_measured = true;
    /* It may have called exec or ended since its size was read. */
    process_read_memory(process, scratch);
    return share;
}

/* The entry of a first thread that has ended shows no memory and no files. */
static void follow_live_thread(struct process *process, struct buffer *scratch)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", process->pid);
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *file; (file = readdir(directory));) {
        int64_t id;
        struct process_stat stat;
        if (parse_count(file->d_name, INT_MAX, &id) && id != process->pid &&
            parse_process_stat(kernel_read(scratch, "/proc/%s/stat", file->d_name), &stat)) {
            process->shown_by = (pid_t)id;
            stat.only_forked = process->stat.only_forked;
            memcpy(stat.name, process->stat.name, sizeof stat.name);
            stat.threads--;
            process->stat = stat;
            break;
        }
    }
    closedir(directory);
}

static void credit_core(struct per_core *core_seconds, int core, double seconds)
{
    if (core < CORE_LIMIT && seconds > 0)
        *per_core_at(core_seconds, (size_t)core) += seconds;
}

static int by_id(const void *a, const void *b)
{
    return ((const struct thread_time *)a)->id - ((const struct thread_time *)b)->id;
}

static double thread_growth(const struct process *process, struct thread_time now)
{
    const struct thread_time *before =
        process->thread_count == 0
            ? NULL
            : bsearch(&now, process->threads, process->thread_count, sizeof now, by_id);
    return now.cpu_s - (before ? before->cpu_s : 0);
}

/* Shares out the seconds that the process has run since the last sample. */
static void credit_threads(struct process *process, double seconds, struct per_core *core_seconds,
                           struct buffer *scratch)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", process->pid);
    DIR *directory = opendir(path);
    if (!directory)
        return;

    struct thread_time *threads = NULL;
    size_t count = 0;
    for (const struct dirent *file; (file = readdir(directory));) {
        int64_t id;
        struct process_stat stat;
        if (!parse_count(file->d_name, INT_MAX, &id) ||
            !parse_process_stat(kernel_read(scratch, "%s/%s/stat", path, file->d_name), &stat))
            continue;
        struct thread_time now = {(pid_t)id, stat.user + stat.system};
        credit_core(core_seconds, stat.core, smaller(thread_growth(process, now), seconds));
        *APPEND(threads, count) = now;
    }
    closedir(directory);

    if (count > 0)
        qsort(threads, count, sizeof *threads, by_id);
    free(process->threads);
    process->threads = threads;
    process->thread_count = count;
}

static void credit_only_thread(struct process *process, double seconds,
                               struct per_core *core_seconds)
{
    credit_core(core_seconds, process->stat.core, seconds);
    process->threads = xreallocarray(process->threads, 1, sizeof *process->threads);
    process->threads[0] = (struct thread_time){process->pid, process->cpu_s};
    process->thread_count = 1;
}

bool process_update(struct process *process, struct per_core *core_seconds, struct buffer *scratch)
{
    double cpu_s = cpu_seconds(process->pid);
    if (cpu_s == process->cpu_s && process->idle_samples++ < IDLE_SAMPLES_UNREAD)
        return true;
    if (!parse_process_stat(kernel_read(scratch, "/proc/%d/stat", process->pid), &process->stat)) {
        process->stat = (struct process_stat){.state = 'X'};
        return false;
    }
    process->shown_by = process->pid;
    if (process->stat.state == 'Z' && process->stat.threads > 1)
        follow_live_thread(process, scratch);
    if (!is_known(cpu_s))
        cpu_s = process->stat.user + process->stat.system;
    double ran_s = cpu_s - process->cpu_s;
    process->cpu_s = cpu_s;
    process->idle_samples = 0;

    parse_process_io(kernel_read(scratch, "/proc/%d/io", process->shown_by), process->io);
    process_read_memory(process, scratch);
    process->descriptors = count_descriptors(process->shown_by);
    if (core_seconds && ran_s > 0 && process->stat.threads > 1)
        credit_threads(process, ran_s, core_seconds, scratch);
    else if (core_seconds && ran_s > 0)
        credit_only_thread(process, ran_s, core_seconds);
    return true;
}
