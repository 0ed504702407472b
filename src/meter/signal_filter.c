#include "meter/signal_filter.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "meter/helper.h"

#define PATIENCE_MS 100
#define RECENT_MS 1000

pid_t signal_filter_start(struct progress *progress, char **argv)
{
    pid_t pid = fork_dependent();
    if (pid != 0)
        return pid;

    /* Whoever signals the meter by its name must miss this process. */
    prctl(PR_SET_NAME, "signal-witness");
    for (; *argv; argv++)
        memset(*argv, 0, strlen(*argv));
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);

    sigset_t all;
    sigfillset(&all);
    for (;;) {
        int signal_number = sigwaitinfo(&all, NULL);
        if (signal_number > 0)
            progress->filter_got_ms[signal_number] = monotonic_ms();
    }
}

bool signal_filter_saw(struct progress *progress, int signal_number)
{
    int64_t asked_ms = monotonic_ms();
    while (atomic_exchange(&progress->filter_got_ms[signal_number], 0) < asked_ms - RECENT_MS) {
        if (ms_until(asked_ms + PATIENCE_MS) == 0)
            return false;
        poll(NULL, 0, 2);
    }
    return true;
}
