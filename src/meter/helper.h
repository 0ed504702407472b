/* Starts the meter's helper processes. */
#ifndef GLUEQ_METER_HELPER_H
#define GLUEQ_METER_HELPER_H

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Like fork(), but the child does not outlive its parent. */
static inline pid_t fork_dependent(void)
{
    pid_t parent = getpid(), pid = fork();
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(1);
    return pid;
}

#endif
