#include "meter/cgroup.h"

#include <fts.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "meter/kernel.h"

/* v1 writes "no limit" as 2^63 less a page. */
#define NO_LIMIT_FROM 4e18

/* By cgroup version: the controller's name, and a file that shows it to be switched on. */
static const struct {
    const char *name, *file;
} kinds[CONTROLLER_COUNT][3] = {
    [CONTROLLER_CPU] = {[1] = {"cpuacct", "cpuacct.usage"}, {"cpu", "cpu.stat"}},
    [CONTROLLER_MEMORY] = {[1] = {"memory", "memory.usage_in_bytes"}, {"memory", "memory.current"}},
    [CONTROLLER_IO] = {[1] = {"blkio", "blkio.throttle.io_service_bytes"}, {"io", "io.stat"}},
    [CONTROLLER_CPUSET] = {[1] = {"cpuset", "cpuset.effective_cpus"},
                           {"cpuset", "cpuset.cpus.effective"}},
};

/* Cuts the list up. */
static bool lists(char *list, const char *name)
{
    for (const char *word; (word = text_next_word(&list, ","));)
        if (text_equal(word, name))
            return true;
    return false;
}

/* Lines are ID:CONTROLLERS:PATH, with no controllers for v2. */
static char *own_path(const struct controller *controller, const char *cgroups)
{
    char *copy = xstrdup(cgroups), *lines = copy, *path = NULL, *field[3];
    for (char *line; !path && (line = text_next_word(&lines, "\n"));)
        if (text_split(line, ':', field, 3) == 3 &&
            (controller->version == 2 ? !*field[1] : lists(field[1], controller->name)))
            path = xstrdup(field[2]);
    free(copy);
    return path;
}

/* The path down to the job's own cgroup, so without its steps and tasks, or NULL. `task_end` is
 * set to the length of the path of our task's own cgroup, if it has one. */
static char *job_path(const char *path, const struct allocation *allocation, size_t *task_end)
{
    char *copy = xstrdup(path), *names = copy, *found = NULL;
    const char *parent = "";
    for (const char *name; (name = text_next_word(&names, "/")); parent = name) {
        size_t end = (size_t)(name - copy) + strlen(name);
        if (text_equal(name, "..")) /* outside our cgroup namespace */
            break;
        if (found && task_owns_cgroup(&allocation->task, name))
            *task_end = end;
        if (!found && allocation_owns_cgroup(allocation, parent, name))
            found = xstrndup(path, end);
    }
    free(copy);
    return found;
}

/* mountinfo writes blanks and backslashes as \OOO. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++, out++) {
        *out = *in;
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        }
    }
    *out = '\0';
    return text;
}

/* ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE CONTROLLERS */
static void try_mount(struct controller *controller, char *line, const char *path,
                      const char *sysroot)
{
    char *dash = strstr(line, " - "), *mount[6], *system[3];
    if (!dash)
        return;
    *dash = '\0';
    if (text_split(line, ' ', mount, 6) < 5 || text_split(dash + 3, ' ', system, 3) < 3 ||
        !text_equal(system[0], controller->version == 2 ? "cgroup2" : "cgroup") ||
        (controller->version == 1 && !lists(system[2], controller->name)))
        return;

    /* In a container the mount may show only a part of the hierarchy. */
    const char *root = text_equal(mount[3], "/") ? "" : unescape(mount[3]);
    if (!text_starts_with(path, root))
        return;
    const char *below = path + strlen(root);
    if (*below && *below != '/')
        return;
    controller->job_directory = xasprintf("%s%s%s", sysroot, unescape(mount[4]), below);
    controller->mount_length = strlen(controller->job_directory) - strlen(below);
}

static void find_directory(struct controller *controller, const char *path, const char *sysroot,
                           const char *mounts)
{
    char *copy = xstrdup(mounts), *lines = copy;
    for (char *line; !controller->job_directory && (line = text_next_word(&lines, "\n"));)
        try_mount(controller, line, path, sysroot);
    free(copy);
}

/* Uses the cgroup at the first `length` bytes of `below`, if it has this file. */
static void use_directory(struct controller *controller, const char *below, size_t length,
                          const char *name)
{
    char *directory = xasprintf("%s%.*s", controller->job_directory, (int)length, below);
    char *file = xasprintf("%s/%s", directory, name);
    if (access(file, R_OK) == 0) {
        controller->directory = directory;
    } else {
        controller->problem = length ? "not enabled for this task" : "not enabled for this job";
        free(directory);
    }
    free(file);
}

static struct controller locate(enum controller_kind kind, int version,
                                const struct allocation *allocation, const char *sysroot,
                                const char *cgroups, const char *mounts)
{
    struct controller controller = {.name = kinds[kind][version].name, .version = version};
    controller.path = own_path(&controller, cgroups);
    size_t task_end = 0;
    char *path = controller.path ? job_path(controller.path, allocation, &task_end) : NULL;
    if (!controller.path) {
        controller.version = 0;
        controller.problem = "not in this kernel";
    } else if (!path) {
        controller.problem = "not this job's";
    } else {
        find_directory(&controller, path, sysroot, mounts);
        if (!controller.job_directory)
            controller.problem = "not mounted here";
        else if (is_known(allocation->task.rank) && !task_end)
            controller.problem = "shared with other tasks";
        else
            use_directory(&controller, controller.path + strlen(path),
                          task_end ? task_end - strlen(path) : 0, kinds[kind][version].file);
    }
    free(path);
    return controller;
}

static void controller_free(struct controller *controller)
{
    free(controller->path);
    free(controller->job_directory);
    free(controller->directory);
}

void controllers_locate(struct controllers *found, const struct allocation *allocation,
                        const char *sysroot, const char *cgroups, const char *mounts)
{
    found->sysroot = sysroot;
    for (enum controller_kind kind = 0; kind < CONTROLLER_COUNT; kind++) {
        struct controller v1 = locate(kind, 1, allocation, sysroot, cgroups, mounts);
        struct controller v2 = locate(kind, 2, allocation, sysroot, cgroups, mounts);
        /* On a hybrid host v2 still counts CPU time, even while v1 holds the controller. */
        bool use_v1 = v1.directory || (v1.path && !v2.directory);
        found->of[kind] = use_v1 ? v1 : v2;
        controller_free(use_v1 ? &v2 : &v1);
    }
}

void controllers_find(struct controllers *found, const struct allocation *allocation,
                      const char *sysroot)
{
    struct buffer cgroups = {0}, mounts = {0};
    controllers_locate(found, allocation, sysroot,
                       kernel_read(&cgroups, "%s/proc/self/cgroup", sysroot),
                       kernel_read(&mounts, "%s/proc/self/mountinfo", sysroot));
    buffer_free(&cgroups);
    buffer_free(&mounts);
}

void controllers_free(struct controllers *found)
{
    for (size_t kind = 0; kind < CONTROLLER_COUNT; kind++)
        controller_free(&found->of[kind]);
}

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
static double count_oom_kills(char *directory, int version, struct buffer *scratch)
{
    const char *name = version == 1 ? "memory.oom_control" : "memory.events";
    double kills = keyed_count(kernel_read(scratch, "%s/%s", directory, name), "oom_kill");
    FTS *walk = version == 1 ? fts_open((char *[]){directory, NULL},
                                        FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL)
                             : NULL;
    if (!walk)
        return kills;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D && entry->fts_level > FTS_ROOTLEVEL) {
            const char *text = kernel_read(scratch, "%s/%s", entry->fts_path, name);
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
    split_memory(read_file(memory, "memory.stat", scratch), "anon", "file", "shmem", out);
}

static void read_blkio(const struct controller *io, const char *name, enum block_figure read,
                       struct block_devices *devices, struct buffer *scratch)
{
    char *text = kernel_read(scratch, "%s/blkio.throttle.%s_recursive", io->directory, name);
    if (!*text) /* an old kernel */
        text = kernel_read(scratch, "%s/blkio.throttle.%s", io->directory, name);
    parse_blkio(text, read, devices);
}

static struct block_io read_io(const struct controllers *controllers, struct buffer *scratch)
{
    const struct controller *io = &controllers->of[CONTROLLER_IO];
    struct block_devices devices = {0};
    if (io->directory && io->version == 1) {
        read_blkio(io, "io_service_bytes", BLOCK_READ_BYTES, &devices, scratch);
        read_blkio(io, "io_serviced", BLOCK_READ_OPS, &devices, scratch);
    } else if (io->directory) {
        parse_io_stat(read_file(io, "io.stat", scratch), &devices);
    }
    struct block_io total = block_io_total(&devices, controllers->sysroot, scratch);
    free(devices.of);
    return total;
}

struct cgroup_usage cgroup_read(const struct controllers *controllers, struct buffer *scratch)
{
    struct cgroup_usage out;
    out.cpu_s = out.user_s = out.system_s = out.memory_bytes = out.peak_bytes = ABSENT;
    out.anon_bytes = out.cache_bytes = out.swap_bytes = out.oom_kills = ABSENT;
    out.io = read_io(controllers, scratch);

    if (controllers->of[CONTROLLER_CPU].directory)
        read_cpu(&controllers->of[CONTROLLER_CPU], scratch, &out);

    const struct controller *memory = &controllers->of[CONTROLLER_MEMORY];
    if (memory->directory)
        (memory->version == 1 ? read_memory_v1 : read_memory_v2)(memory, scratch, &out);
    /* A task without a cgroup of its own is killed for the job's. */
    if (memory->job_directory)
        out.oom_kills =
            count_oom_kills(memory->directory ? memory->directory : memory->job_directory,
                            memory->version, scratch);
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
        leading_count(kernel_read(scratch, "%.*s/%s", (int)length, memory->job_directory, name));
    return limit > 0 && limit < NO_LIMIT_FROM ? limit : ABSENT;
}

double cgroup_own_limit(const struct controllers *controllers, struct buffer *scratch)
{
    const struct controller *memory = &controllers->of[CONTROLLER_MEMORY];
    return memory->job_directory ? limit_at(memory, strlen(memory->job_directory), scratch)
                                 : ABSENT;
}

double cgroup_effective_limit(const struct controllers *controllers, struct buffer *scratch)
{
    const struct controller *memory = &controllers->of[CONTROLLER_MEMORY];
    double lowest = cgroup_own_limit(controllers, scratch);
    for (size_t at = memory->mount_length; memory->job_directory && memory->job_directory[at]; at++)
        if (memory->job_directory[at] == '/')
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
    if (!cpuset->job_directory)
        return ABSENT;
    return parse_core_list(kernel_read(scratch, "%s/%s", cpuset->job_directory,
                                       kinds[CONTROLLER_CPUSET][cpuset->version].file));
}
