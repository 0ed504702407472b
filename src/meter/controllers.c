#include "meter/controllers.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "meter/kernel.h"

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

/* The path down to the job's own cgroup, so without its steps and tasks, or NULL. */
static char *job_path(const char *path, const struct allocation *allocation)
{
    char *copy = xstrdup(path), *names = copy, *found = NULL;
    const char *parent = "";
    for (const char *name; !found && (name = text_next_word(&names, "/")); parent = name) {
        if (text_equal(name, "..")) /* outside our cgroup namespace */
            break;
        if (allocation_owns_cgroup(allocation, parent, name))
            found = xstrndup(path, (size_t)(name - copy) + strlen(name));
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
    controller->directory = xasprintf("%s%s%s", sysroot, unescape(mount[4]), below);
    controller->mount_length = strlen(controller->directory) - strlen(below);
}

static void find_directory(struct controller *controller, const char *path, const char *sysroot,
                           const char *mounts)
{
    char *copy = xstrdup(mounts), *lines = copy;
    for (char *line; !controller->directory && (line = text_next_word(&lines, "\n"));)
        try_mount(controller, line, path, sysroot);
    free(copy);
}

static void require_file(struct controller *controller, const char *name)
{
    char *file = xasprintf("%s/%s", controller->directory, name);
    if (access(file, R_OK) < 0) {
        free(controller->directory);
        controller->directory = NULL;
        controller->problem = "not enabled for this job";
    }
    free(file);
}

static struct controller locate(enum controller_kind kind, int version,
                                const struct allocation *allocation, const char *sysroot,
                                const char *cgroups, const char *mounts)
{
    struct controller controller = {.name = kinds[kind][version].name, .version = version};
    controller.path = own_path(&controller, cgroups);
    char *path = controller.path ? job_path(controller.path, allocation) : NULL;
    if (!controller.path) {
        controller.version = 0;
        controller.problem = "not in this kernel";
    } else if (!path) {
        controller.problem = "not this job's";
    } else {
        find_directory(&controller, path, sysroot, mounts);
        if (controller.directory)
            require_file(&controller, kinds[kind][version].file);
        else
            controller.problem = "not mounted here";
    }
    free(path);
    return controller;
}

static void controller_free(struct controller *controller)
{
    free(controller->path);
    free(controller->directory);
}

void controllers_locate(struct controllers *found, const struct allocation *allocation,
                        const char *sysroot, const char *cgroups, const char *mounts)
{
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
