#include "meter/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/number.h"

#define FILE_LIMIT ((size_t)16 << 20)
#define PF_FORKNOEXEC 0x40

/* As proc(5) numbers them. */
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS,
    STAT_REAPED_MINOR_FAULTS,
    STAT_MAJOR_FAULTS,
    STAT_REAPED_MAJOR_FAULTS,
    STAT_USER,
    STAT_SYSTEM,
    STAT_REAPED_USER,
    STAT_REAPED_SYSTEM,
    STAT_THREADS = 20,
    STAT_VIRTUAL_BYTES = 23,
    STAT_STACK_ADDRESS = 28,
    STAT_CORE = 39,
};

char *kernel_read(struct buffer *scratch, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    int length = vsnprintf(path, sizeof path, path_format, args);
    va_end(args);

    buffer_truncate(scratch, 0);
    int fd = length < PATH_MAX ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd >= 0) {
        if (read_all(fd, FILE_LIMIT, scratch) < 0)
            buffer_truncate(scratch, 0);
        close(fd);
    }
    return buffer_text(scratch);
}

double leading_count(const char *text)
{
    int64_t count;
    text += strspn(text, " \t");
    return scan_count(&text, &count) ? (double)count : ABSENT;
}

double keyed_count(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length)
        if ((at == text || at[-1] == '\n') && (at[length] == ' ' || at[length] == '\t'))
            return leading_count(at + length);
    return ABSENT;
}

double seconds_from_ticks(double ticks)
{
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

bool parse_process_stat(const char *text, struct process_stat *stat)
{
    const char *name_end = strrchr(text, ')'), *next = name_end; /* the name can hold anything */
    if (!next || next[1] != ' ' || !next[2])
        return false;
    char state = next[2];
    next += 3;

    double field[STAT_CORE + 1];
    for (int i = STAT_PARENT; i <= STAT_CORE; i++) {
        int64_t count;
        if (*next++ != ' ')
            return false;
        field[i] = scan_count(&next, &count) ? (double)count : 0;
        while (*next && *next != ' ') /* negative or huge: none that we use */
            next++;
    }
    if (field[STAT_PARENT] > INT_MAX || field[STAT_FLAGS] > UINT_MAX || field[STAT_CORE] > INT_MAX)
        return false;

    *stat = (struct process_stat){
        .state = state,
        .parent = (pid_t)field[STAT_PARENT],
        .only_forked = (unsigned)field[STAT_FLAGS] & PF_FORKNOEXEC,
        .user = seconds_from_ticks(field[STAT_USER]),
        .system = seconds_from_ticks(field[STAT_SYSTEM]),
        .reaped_user = seconds_from_ticks(field[STAT_REAPED_USER]),
        .reaped_system = seconds_from_ticks(field[STAT_REAPED_SYSTEM]),
        .minor_faults = field[STAT_MINOR_FAULTS] + field[STAT_REAPED_MINOR_FAULTS],
        .major_faults = field[STAT_MAJOR_FAULTS] + field[STAT_REAPED_MAJOR_FAULTS],
        .threads = field[STAT_THREADS],
        .virtual_bytes = field[STAT_VIRTUAL_BYTES],
        .stack_address = field[STAT_STACK_ADDRESS],
        .core = (int)field[STAT_CORE],
    };
    const char *name = strchr(text, '(');
    if (name && name < name_end)
        memcpy(stat->name, name + 1, (size_t)min64(name_end - name - 1, sizeof stat->name - 1));
    return true;
}
