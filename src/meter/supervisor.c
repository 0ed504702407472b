#include "meter/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "meter/helper.h"
#include "meter/progress.h"
#include "meter/sampler.h"
#include "meter/warn.h"

#define FILTER_PATIENCE_MS 100
#define FILTER_RECENT_MS 1000

/* How long the sampler may hold up the job's start, and its end. */
#define START_PATIENCE_MS 2000
#define END_PATIENCE_MS 10000

/* Terminals and schedulers signal a whole process group or cgroup. The job has such a signal
 * already, and a second copy would make many programs give up their clean exit. The signal
 * filter is an idle process beside the job: what reaches it too is not passed on. */

/* Call with all signals blocked. Returns the filter's id, or -1. */
static pid_t signal_filter_start(struct progress *progress, char **argv)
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

/* Whether it has just had this signal as well. Waits a moment, as senders go one by one. */
static bool signal_filter_saw(struct progress *progress, int signal_number)
{
    int64_t asked_ms = monotonic_ms();
    while (atomic_exchange(&progress->filter_got_ms[signal_number], 0) <
           asked_ms - FILTER_RECENT_MS) {
        if (ms_until(asked_ms + FILTER_PATIENCE_MS) == 0)
            return false;
        poll(NULL, 0, 2);
    }
    return true;
}

struct supervisor {
    struct progress *progress;
    pid_t job, sampler, filter; /* not above 0 when there is none */
    bool job_is_stopped, told_to_stop;
    sigset_t inherited_mask;
    struct sigaction inherited_child_action;
};

static void take_over_signals(struct supervisor *self)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &self->inherited_mask);
    /* If it stayed ignored, the kernel would throw the job's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &self->inherited_child_action);
}

static _Noreturn void become_job(const struct supervisor *self, char **command)
{
    sigaction(SIGCHLD, &self->inherited_child_action, NULL);
    sigprocmask(SIG_SETMASK, &self->inherited_mask, NULL);
    execvp(command[0], command);
    int cause = errno;
    say("cannot run %s: %s", command[0], strerror(cause));
    _exit(cause == ENOENT ? 127 : 126);
}

static void dismiss(pid_t helper)
{
    if (helper > 0 && kill(helper, SIGKILL) == 0)
        waitpid(helper, NULL, 0);
}

static _Noreturn void run_unmetered(const struct supervisor *self, char **command)
{
    say_warning("the job runs unmetered: %s", strerror(errno));
    dismiss(self->sampler);
    dismiss(self->filter);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    become_job(self, command);
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static void add_usage(struct reaped_usage *reaped, const struct rusage *usage)
{
    reaped->user_us += microseconds(usage->ru_utime);
    reaped->system_us += microseconds(usage->ru_stime);
    reaped->minor_faults += usage->ru_minflt;
    reaped->major_faults += usage->ru_majflt;
    reaped->largest_rss_bytes = max64(reaped->largest_rss_bytes, (int64_t)usage->ru_maxrss * 1024);
}

static void note_end(struct supervisor *self, pid_t pid, int status, const struct rusage *usage)
{
    if (pid == self->sampler) {
        self->sampler = 0;
        if (status != 0)
            say_warning("sampling has stopped (%s); the job is not affected",
                        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed");
    } else if (pid == self->filter) {
        self->filter = 0;
    } else {
        add_usage(&self->progress->reaped, usage);
    }
    if (pid == self->job) {
        self->job = 0;
        self->progress->wait_status = status;
    }
}

static void reap(struct supervisor *self)
{
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | WUNTRACED | WCONTINUED, &usage)) > 0;) {
        if (WIFEXITED(status) || WIFSIGNALED(status))
            note_end(self, pid, status, &usage);
        else if (pid == self->job)
            self->job_is_stopped = WIFSTOPPED(status);
    }
}

/* Waits for news from a child, and leaves other signals pending. False at the deadline. */
static bool await_child(struct supervisor *self, int64_t deadline_ms)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int left_ms = ms_until(deadline_ms);
    sigtimedwait(&child, NULL, &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000L});
    reap(self);
    return left_ms > 0;
}

static void start_helpers(struct supervisor *self, const struct meter_options *options)
{
    self->progress->supervisor = getpid();
    self->filter = self->progress->filter = signal_filter_start(self->progress, options->argv);
    self->sampler = fork();
    if (self->sampler < 0)
        run_unmetered(self, options->command);
    if (self->sampler == 0) {
        run_sampler(options, self->progress);
        exit(EXIT_SUCCESS);
    }
    int64_t deadline_ms = monotonic_ms() + START_PATIENCE_MS;
    while (self->sampler > 0 && !self->progress->ready && await_child(self, deadline_ms))
        continue;
}

static void wake_sampler(const struct supervisor *self)
{
    if (self->sampler > 0)
        kill(self->sampler, SIGCHLD);
}

static void start_job(struct supervisor *self, char **command)
{
    int64_t start_ms = monotonic_ms();
    self->job = fork();
    if (self->job < 0)
        run_unmetered(self, command);
    if (self->job == 0)
        become_job(self, command);

    /* What the filter has had until now, the job has not. */
    for (int number = 1; number < NSIG; number++)
        self->progress->filter_got_ms[number] = 0;
    self->progress->start_ms = start_ms;
    wake_sampler(self);
    /* The other end of a pipe should notice when the job closes it. */
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
}

static void pass_on(struct supervisor *self, const siginfo_t *signal)
{
    int number = signal->si_signo;
    if (signal->si_code == SI_USER && signal->si_pid == getpid())
        return; /* SIGPIPE or SIGXFSZ, from a warning of our own */

    if (number == SIGTERM || number == SIGINT || number == SIGUSR1 || number == SIGUSR2)
        self->progress->told_to_end_ms = monotonic_ms();
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
        self->told_to_stop = number != SIGCONT;

    bool is_beside_filter = self->filter > 0 && getpgid(self->job) == getpgrp();
    if (!is_beside_filter || !signal_filter_saw(self->progress, number))
        kill(self->job, number);
}

static void follow_job(struct supervisor *self)
{
    sigset_t all;
    sigfillset(&all);
    while (self->job > 0) {
        siginfo_t signal;
        int number = sigwaitinfo(&all, &signal);
        if (number == SIGCHLD)
            reap(self);
        else if (number > 0)
            pass_on(self, &signal);

        /* After Ctrl-Z the shell waits for its own child to stop. */
        if (self->told_to_stop && self->job_is_stopped) {
            self->told_to_stop = false;
            raise(SIGSTOP);
        }
    }
    self->progress->end_ms = monotonic_ms();
}

static void stop_helpers(struct supervisor *self)
{
    wake_sampler(self);
    int64_t deadline_ms = monotonic_ms() + END_PATIENCE_MS;
    while (self->sampler > 0 && await_child(self, deadline_ms))
        continue;
    if (self->sampler > 0) {
        kill(self->sampler, SIGKILL); /* and no waiting: it may hang on a dead file server */
        say_warning("sampling is stuck, so the log and the summary may be incomplete");
    }
    dismiss(self->filter);
}

static int end_like_job(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);

    int number = WTERMSIG(status);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, number);
    prctl(PR_SET_DUMPABLE, 0); /* a core of ours would replace the job's */
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    return 128 + number; /* process 1 of a container cannot kill itself */
}

int supervise(const struct meter_options *options)
{
    struct supervisor self = {0};
    take_over_signals(&self);
    self.progress = mmap(NULL, sizeof *self.progress, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (self.progress == MAP_FAILED)
        run_unmetered(&self, options->command);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        say_warning("orphaned processes will not be counted: %s", strerror(errno));

    start_helpers(&self, options);
    start_job(&self, options->command);
    follow_job(&self);
    stop_helpers(&self);
    return end_like_job(self.progress->wait_status);
}
