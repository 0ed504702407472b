#include "meter/cgroup.h"

#include <fts.h>

#include "base/number.h"
#include "base/text.h"
#include "meter/kernel.h"

/* v1 writes "no limit" as 2^63 less a page. */
#define NO_LIMIT_FROM 4e18

static char *read_file(const struct controller *controller, const char *name,
                       struct buffer *scratch)
{
    return kernel_read(scratch, "%s/%s", controller->directory, name);
}

static double read_count(const struct controller *controller, const char *name,
                         struct buffer *scratch)
{
    return leading_count(read_file(controller, name, scratch));
}

static void read_cpu(const struct controller *cpu, struct buffer *scratch, struct cgroup_usage *out)
{
    if (cpu->version == 1) {
        out->cpu_s = read_count(cpu, "cpuacct.usage", scratch) / 1e9;
        const char *stat = read_file(cpu, "cpuacct.stat", scratch);
        out->user_s = seconds_from_ticks(keyed_count(stat, "user"));
        out->system_s = seconds_from_ticks(keyed_count(stat, "system"));
    } else {
        const char *stat = read_file(cpu, "cpu.stat", scratch);
        out->cpu_s = keyed_count(stat, "usage_usec") / 1e6;
        out->user_s = keyed_count(stat, "user_usec") / 1e6;
        out->system_s = keyed_count(stat, "system_usec") / 1e6;
    }
}

/* The kernel counts shared memory as cache, but cannot drop it. */
static void split_memory(const char *stat, const char *anon, const char *cache, const char *shared,
                         struct cgroup_usage *out)
{
    double shared_bytes = larger(keyed_count(stat, shared), 0);
    out->anon_bytes = keyed_count(stat, anon) + shared_bytes;
    out->cache_bytes = keyed_count(stat, cache) - shared_bytes;
    if (out->cache_bytes < 0)
        out->cache_bytes = 0;
}

/* v1 counts a kill only in the victim's own cgroup, which may be that of a step or a task. */
static double count_oom_kills_v1(const struct controller *memory, struct buffer *scratch)
{
    double kills = keyed_count(read_file(memory, "memory.oom_control", scratch), "oom_kill");
    FTS *walk = fts_open((char *[]){memory->directory, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return kills;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D && entry->fts_level > FTS_ROOTLEVEL) {
            const char *text = kernel_read(scratch, "%s/memory.oom_control", entry->fts_path);
            kills += larger(keyed_count(text, "oom_kill"), 0);
        }
    fts_close(walk);
    return kills;
}

static void read_memory_v1(const struct controller *memory, struct buffer *scratch,
                           struct cgroup_usage *out)
{
    out->memory_bytes = read_count(memory, "memory.usage_in_bytes", scratch);
    out->peak_bytes = read_count(memory, "memory.max_usage_in_bytes", scratch);
    out->oom_kills = count_oom_kills_v1(memory, scratch);

    /* Only the total_ keys include the cgroups of steps and tasks. */
    const char *stat = read_file(memory, "memory.stat", scratch);
    split_memory(stat, "total_rss", "total_cache", "total_shmem", out);
    out->swap_bytes = keyed_count(stat, "total_swap");
    if (!is_known(out->swap_bytes))
        out->swap_bytes =
            read_count(memory, "memory.memsw.usage_in_bytes", scratch) - out->memory_bytes;
    if (out->swap_bytes < 0)
        out->swap_bytes = 0;
}

static void read_memory_v2(const struct controller *memory, struct buffer *scratch,
                           struct cgroup_usage *out)
{
    out->memory_bytes = read_count(memory, "memory.current", scratch);
    out->peak_bytes = read_count(memory, "memory.peak", scratch); /* from Linux 5.19 on */
    out->swap_bytes = read_count(memory, "memory.swap.current", scratch);
    out->oom_kills = keyed_count(read_file(memory, "memory.events", scratch), "oom_kill");
    split_memory(read_file(memory, "memory.stat", scratch), "anon", "file", "shmem", out);
}

struct block_io parse_io_stat(char *text)
{
    struct block_io io = {0};
    const struct {
        const char *key;
        double *sum;
    } keys[] = {{"rbytes=", &io.read_bytes},
                {"wbytes=", &io.write_bytes},
                {"rios=", &io.read_ops},
                {"wios=", &io.write_ops}};
    for (const char *word; (word = text_next_word(&text, " \n"));)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (text_starts_with(word, keys[i].key))
                *keys[i].sum += leading_count(word + strlen(keys[i].key));
    return io;
}

void parse_blkio(char *text, double *read, double *write)
{
    *read = *write = *text ? 0 : ABSENT; /* an idle cgroup still has its line "Total 0" */
    for (char *line, *field[3]; (line = text_next_word(&text, "\n"));) {
        if (text_split(line, ' ', field, 3) < 3)
            continue;
        if (text_equal(field[1], "Read"))
            *read += leading_count(field[2]);
        else if (text_equal(field[1], "Write"))
            *write += leading_count(field[2]);
    }
}

static void read_blkio(const struct controller *io, const char *name, struct buffer *scratch,
                       double *read, double *write)
{
    char *text = kernel_read(scratch, "%s/blkio.throttle.%s_recursive", io->directory, name);
    if (!*text) /* an old kernel */
        text = kernel_read(scratch, "%s/blkio.throttle.%s", io->directory, name);
    parse_blkio(text, read, write);
}

struct cgroup_usage cgroup_read(const struct controllers *controllers, struct buffer *scratch)
{
    struct cgroup_usage out;
    out.cpu_s = out.user_s = out.system_s = out.memory_bytes = out.peak_bytes = ABSENT;
    out.anon_bytes = out.cache_bytes = out.swap_bytes = out.oom_kills = ABSENT;
    out.io = (struct block_io){ABSENT, ABSENT, ABSENT, ABSENT};

    if (controllers->of[CONTROLLER_CPU].directory)
        read_cpu(&controllers->of[CONTROLLER_CPU], scratch, &out);

    const struct controller *memory = &controllers->of[CONTROLLER_MEMORY];
    if (memory->directory)
        (memory->version == 1 ? read_memory_v1 : read_memory_v2)(memory, scratch, &out);

    const struct controller *io = &controllers->of[CONTROLLER_IO];
    if (io->directory && io->version == 1) {
        read_blkio(io, "io_service_bytes", scratch, &out.io.read_bytes, &out.io.write_bytes);
        read_blkio(io, "io_serviced", scratch, &out.io.read_ops, &out.io.write_ops);
    } else if (io->directory) {
        out.io = parse_io_stat(read_file(io, "io.stat", scratch));
    }
    return out;
}

bool cgroup_read_cores(const struct controllers *controllers, struct buffer *scratch,
                       struct per_core *seconds)
{
    const struct controller *cpu = &controllers->of[CONTROLLER_CPU];
    if (!cpu->directory || cpu->version != 1)
        return false;
    char *text = read_file(cpu, "cpuacct.usage_percpu", scratch);
    size_t core = 0;
    for (const char *word; core < CORE_LIMIT && (word = text_next_word(&text, " \n")); core++)
        *per_core_at(seconds, core) = leading_count(word) / 1e9;
    return core > 0;
}

/* Of the cgroup whose directory is the first `length` bytes of the job's. */
static double limit_at(const struct controller *memory, size_t length, struct buffer *scratch)
{
    const char *name = memory->version == 1 ? "memory.limit_in_bytes" : "memory.max";
    double limit =
        leading_count(kernel_read(scratch, "%.*s/%s", (int)length, memory->directory, name));
    return limit > 0 && limit < NO_LIMIT_FROM ? limit : ABSENT;
}

double cgroup_own_limit(const struct controllers *controllers, struct buffer *scratch)
{
    const struct controller *memory = &controllers->of[CONTROLLER_MEMORY];
    return memory->directory ? limit_at(memory, strlen(memory->directory), scratch) : ABSENT;
}

double cgroup_effective_limit(const struct controllers *controllers, struct buffer *scratch)
{
    const struct controller *memory = &controllers->of[CONTROLLER_MEMORY];
    double lowest = cgroup_own_limit(controllers, scratch);
    for (size_t at = memory->mount_length; memory->directory && memory->directory[at]; at++)
        if (memory->directory[at] == '/')
            lowest = smaller(lowest, limit_at(memory, at, scratch));
    return lowest;
}

double parse_core_list(const char *text)
{
    double count = 0;
    for (int64_t first, last; scan_count(&text, &first); text += *text == ',') {
        last = first;
        if (*text == '-') {
            text++;
            if (!scan_count(&text, &last) || last < first)
                return ABSENT;
        }
        count += (double)(last - first) + 1;
    }
    return count > 0 ? count : ABSENT;
}

double cgroup_core_count(const struct controllers *controllers, struct buffer *scratch)
{
    const struct controller *cpuset = &controllers->of[CONTROLLER_CPUSET];
    if (!cpuset->directory)
        return ABSENT;
    return parse_core_list(read_file(
        cpuset, cpuset->version == 1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective", scratch));
}
