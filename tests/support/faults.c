/* Preloaded into glueq, and not into its commands, to put it on a host that has faults.
 *
 *   FAULT_HANG      a path, host or group that holds this text is on a dead server
 *   FAULT_KILL_AT   the process is killed before that many syncs and renames are complete
 *   FAULT_TIME      time() gives this; the finer clock is off by FAULT_OFFSET seconds
 *   FAULT_ACCOUNTS  the directory of accounts: hang, fail, empty, or a prefix for groups' names
 *   FAULT_LOOK_UPS  a file that gets a byte for each look-up */
#undef _FORTIFY_SOURCE
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REPLACES(symbol) __asm__(#symbol)

int faulty_open(const char *path, int flags, mode_t mode) REPLACES(open);
int faulty_openat(int directory, const char *path, int flags, mode_t mode) REPLACES(openat);
int fortified_openat(int directory, const char *path, int flags) REPLACES(__openat_2);
int faulty_stat(const char *path, struct stat *status) REPLACES(stat);
int faulty_fsync(int fd) REPLACES(fsync);
int faulty_fdatasync(int fd) REPLACES(fdatasync);
int faulty_renameat(int from, const char *old, int to, const char *new) REPLACES(renameat);
time_t faulty_time(time_t *out) REPLACES(time);
int faulty_clock(clockid_t clock, struct timespec *now) REPLACES(clock_gettime);
int faulty_resolver(const char *host) REPLACES(getaddrinfo);
struct group *faulty_getgrgid(gid_t gid) REPLACES(getgrgid);
struct passwd *faulty_getpwnam(const char *name) REPLACES(getpwnam);

__attribute__((constructor)) static void spare_commands(void)
{
    unsetenv("LD_PRELOAD");
}

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

static void reach(const char *path)
{
    const char *dead = getenv("FAULT_HANG");
    while (dead && strstr(path, dead))
        pause();
}

int faulty_openat(int directory, const char *path, int flags, mode_t mode)
{
    reach(path);
    return (int)syscall(SYS_openat, directory, path, flags, mode);
}

int faulty_open(const char *path, int flags, mode_t mode)
{
    return faulty_openat(AT_FDCWD, path, flags, mode);
}

int fortified_openat(int directory, const char *path, int flags)
{
    return faulty_openat(directory, path, flags, 0);
}

int faulty_stat(const char *path, struct stat *status)
{
    reach(path);
    return fstatat(AT_FDCWD, path, status, 0);
}

/* Every host is unknown. */
int faulty_resolver(const char *host)
{
    reach(host);
    return EAI_NONAME;
}

static void step(void)
{
    static _Atomic long steps;
    if (++steps == number_in("FAULT_KILL_AT"))
        kill(getpid(), SIGKILL);
}

/* No test loses power, so none need wait for the disk. */
int faulty_fsync(int fd)
{
    (void)fd;
    step();
    return 0;
}

int faulty_fdatasync(int fd)
{
    return faulty_fsync(fd);
}

int faulty_renameat(int from, const char *old, int to, const char *new)
{
    step();
    return renameat2(from, old, to, new, 0);
}

int faulty_clock(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME)
        now->tv_sec += number_in("FAULT_OFFSET");
    return result;
}

time_t faulty_time(time_t *out)
{
    struct timespec now;
    faulty_clock(CLOCK_REALTIME, &now);
    time_t time = getenv("FAULT_TIME") ? number_in("FAULT_TIME") : now.tv_sec;
    if (out)
        *out = time;
    return time;
}

/* The prefix of groups' names, or NULL with errno. */
static const char *ask_directory(void)
{
    const char *state = getenv("FAULT_ACCOUNTS"), *path = getenv("FAULT_LOOK_UPS");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fputc('.', log);
        fclose(log);
    }
    if (!state)
        return "g";
    while (strcmp(state, "hang") == 0)
        pause();
    errno = strcmp(state, "fail") == 0 ? EIO : 0;
    return errno || strcmp(state, "empty") == 0 ? NULL : state;
}

struct group *faulty_getgrgid(gid_t gid)
{
    static char name[64];
    static struct group group = {.gr_name = name};
    const char *prefix = ask_directory();
    if (prefix)
        snprintf(name, sizeof name, "%s%u", prefix, gid);
    reach(name);
    group.gr_gid = gid;
    return prefix ? &group : NULL;
}

struct passwd *faulty_getpwnam(const char *name)
{
    (void)name;
    static struct passwd user = {.pw_gid = 61001};
    return ask_directory() ? &user : NULL;
}
