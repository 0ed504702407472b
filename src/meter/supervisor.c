#include "meter/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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
#include "meter/kernel.h"
#include "meter/progress.h"
#include "meter/sampler.h"
#include "meter/warn.h"

/* How long the sampler may hold up the job's start, and its end. */
#define START_PATIENCE_MS 2000
#define END_PATIENCE_MS 10000

#define SENDER_PATIENCE_MS 100  /* a scheduler signals a job's processes one by one */
#define FILTER_PATIENCE_MS 1000 /* on a busy node a filter waits for a core */
#define RECENT_MS 1000
#define WATCH_MS 50 /* between looks at what sends no signal when it changes */

struct supervisor {
    struct progress *progress;
    pid_t job, sampler; /* not above 0 when there is none */
    int stop_signal;    /* that has just stopped the job, or 0 */
    int terminal;       /* that the job may be given, or -1 */
    pid_t job_group;    /* once it has been given the terminal */
    sigset_t inherited_mask;
    struct sigaction inherited_child_action;
};

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* The next of these signals, or -1 after `wait_ms`. A negative time has no end. */
static int next_signal(sigset_t set, siginfo_t *signal, int wait_ms)
{
    struct timespec wait = {wait_ms / 1000, wait_ms % 1000 * 1000000L};
    return sigtimedwait(&set, signal, wait_ms < 0 ? NULL : &wait);
}

/* Someone may continue or kill the stopped job alone, and a stopped parent would never know. */
static void wake_supervisor_with_job(const struct progress *progress, struct buffer *scratch)
{
    struct process_stat stat;
    if (parse_process_stat(kernel_read(scratch, "/proc/%d/stat", progress->stopped_job), &stat) &&
        stat.state != 'T' && stat.state != 't')
        kill(progress->supervisor, SIGCONT);
}

static _Noreturn void run_filter(struct progress *progress, int kind, char **argv)
{
    /* Whoever signals the meter by its name must miss this process. */
    prctl(PR_SET_NAME, "signal-filter");
    for (; *argv; argv++)
        memset(*argv, 0, strlen(*argv));
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);

    struct signal_filter *filter = &progress->filters[kind];
    struct buffer scratch = {0};
    sigset_t all;
    sigfillset(&all);
    for (;;) {
        int64_t asked = filter->asked;
        int number = next_signal(all, NULL, 0);
        if (number < 0) {
            filter->answered = asked;
            bool watches = kind == FILTER_APART && progress->stopped_job;
            if (watches)
                wake_supervisor_with_job(progress, &scratch);
            number = next_signal(all, NULL, watches ? WATCH_MS : -1);
        }
        if (number > 0) {
            filter->latest_ms[number] = monotonic_ms();
            filter->count[number]++;
        }
    }
}

static void start_filters(struct progress *progress, char **argv)
{
    for (int kind = 0; kind < FILTER_COUNT; kind++) {
        pid_t pid = fork_dependent();
        if (pid == 0)
            run_filter(progress, kind, argv);
        if (pid > 0 && kind == FILTER_APART)
            setpgid(pid, pid);
        progress->filters[kind].pid = pid;
    }
}

static void wake(pid_t helper)
{
    if (helper > 0)
        kill(helper, SIGCHLD);
}

/* How many of the `received` copies of a signal the filter has had as well. */
static int64_t take_from_filter(struct signal_filter *filter, int number, int64_t received,
                                int patience_ms)
{
    if (filter->pid <= 0)
        return 0;
    /* The kernel merges copies of an ordinary signal, so old counts need not match ours. */
    bool is_queued = number >= SIGRTMIN;
    int64_t start_ms = monotonic_ms();
    if (!is_queued && filter->latest_ms[number] < start_ms - RECENT_MS)
        filter->count[number] = 0;

    while (filter->count[number] < received && ms_until(start_ms + patience_ms) > 0)
        poll(NULL, 0, 2);
    if (filter->count[number] < received) {
        filter->asked++;
        wake(filter->pid);
        while (filter->answered != filter->asked && ms_until(start_ms + FILTER_PATIENCE_MS) > 0)
            poll(NULL, 0, 1);
    }
    int64_t count = filter->count[number], taken = min64(count, received);
    filter->count[number] -= is_queued ? taken : count;
    return taken;
}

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

static void dismiss_filters(const struct progress *progress)
{
    for (int kind = 0; kind < FILTER_COUNT; kind++)
        dismiss(progress->filters[kind].pid);
}

static _Noreturn void run_unmetered(const struct supervisor *self, char **command)
{
    say_warning("the job runs unmetered: %s", strerror(errno));
    dismiss(self->sampler);
    if (self->progress != MAP_FAILED)
        dismiss_filters(self->progress);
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
    } else if (pid == self->progress->filters[FILTER_IN_GROUP].pid) {
        self->progress->filters[FILTER_IN_GROUP].pid = 0;
    } else if (pid == self->progress->filters[FILTER_APART].pid) {
        self->progress->filters[FILTER_APART].pid = 0;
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
            self->stop_signal = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    }
}

/* Waits for news from a child, and leaves other signals pending. False at the deadline. */
static bool await_child(struct supervisor *self, int64_t deadline_ms)
{
    int left_ms = ms_until(deadline_ms);
    next_signal(set_of(SIGCHLD), NULL, left_ms);
    reap(self);
    return left_ms > 0;
}

static void start_helpers(struct supervisor *self, const struct meter_options *options)
{
    self->progress->supervisor = getpid();
    start_filters(self->progress, options->argv);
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

static void start_job(struct supervisor *self, char **command)
{
    /* What the filters have had until now, the job has not. */
    for (int kind = 0; kind < FILTER_COUNT; kind++)
        for (int number = 1; number < NSIG; number++)
            self->progress->filters[kind].count[number] = 0;

    int64_t start_ms = monotonic_ms();
    self->job = fork();
    if (self->job < 0)
        run_unmetered(self, command);
    if (self->job == 0)
        become_job(self, command);

    self->progress->start_ms = start_ms;
    wake(self->sampler);
    /* The other end of a pipe should notice when the job closes it. */
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
}

/* Without the meter the job would lead this process group, and so could not leave it. */
static bool stands_in_for_group(const struct supervisor *self)
{
    return getpgrp() == getpid() && getpgid(self->job) == self->job &&
           getsid(self->job) == getsid(0);
}

/* Takes the waiting copies of a signal, and passes on at once those that carry a value: they can
 * be sent to one process only. Returns the number of the others. */
static int64_t take_copies(const struct supervisor *self, siginfo_t signal)
{
    int number = signal.si_signo;
    int64_t copies = 0;
    do
        if (signal.si_code == SI_QUEUE)
            sigqueue(self->job, number, signal.si_value);
        else
            copies++;
    while (number >= SIGRTMIN && next_signal(set_of(number), &signal, 0) > 0);
    return copies;
}

static void pass_on(struct supervisor *self, const siginfo_t *signal)
{
    struct signal_filter *filters = self->progress->filters;
    int number = signal->si_signo;
    if (signal->si_code == SI_USER && signal->si_pid > 0 &&
        (signal->si_pid == getpid() || signal->si_pid == filters[FILTER_APART].pid))
        return; /* our own, such as the SIGPIPE of a warning */
    if (number == SIGTERM || number == SIGINT || number == SIGUSR1 || number == SIGUSR2)
        self->progress->told_to_end_ms = monotonic_ms();

    int64_t copies = take_copies(self, *signal);
    bool shares_group = getpgid(self->job) == getpgrp();
    int64_t had = take_from_filter(&filters[shares_group ? FILTER_IN_GROUP : FILTER_APART], number,
                                   copies, SENDER_PATIENCE_MS);
    if (had > 0 && number < SIGRTMIN) /* the filter may have had the next copy merged into this */
        next_signal(set_of(number), NULL, 0);
    int64_t to_group = take_from_filter(&filters[shares_group ? FILTER_APART : FILTER_IN_GROUP],
                                        number, copies, 0);
    for (; had < copies; had++)
        kill(had < to_group && stands_in_for_group(self) ? -self->job : self->job, number);
}

/* Stops as the job has, since a shell waits for its own child to stop. */
static void stop_like_job(struct supervisor *self)
{
    int number = self->stop_signal;
    pid_t watcher = self->progress->filters[FILTER_APART].pid;
    self->stop_signal = 0;
    if (watcher <= 0)
        return;
    self->progress->stopped_job = self->job;
    wake(watcher);
    sigset_t stop = set_of(number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    self->progress->stopped_job = 0;
}

/* For a job such as timeout(1), which makes a process group of its own and so loses the terminal.
 * True if it was given the terminal now. */
static bool hand_over_terminal(struct supervisor *self)
{
    if (self->terminal < 0 || !stands_in_for_group(self) ||
        tcgetpgrp(self->terminal) != getpgrp() || tcsetpgrp(self->terminal, self->job) < 0)
        return false;
    self->job_group = self->job;
    self->stop_signal = 0;
    kill(-self->job, SIGCONT); /* it may have been stopped for reading too early */
    return true;
}

/* For good. True if the job had it. */
static bool take_back_terminal(struct supervisor *self)
{
    if (self->terminal < 0 || !self->job_group || tcgetpgrp(self->terminal) != self->job_group)
        return false;
    tcsetpgrp(self->terminal, getpgrp());
    close(self->terminal);
    self->terminal = -1;
    return true;
}

static bool is_from_terminal_use(int number)
{
    return number == SIGTTIN || number == SIGTTOU;
}

static void follow_job(struct supervisor *self)
{
    self->terminal = getpgrp() == getpid() ? open("/dev/tty", O_RDONLY | O_NONBLOCK) : -1;
    sigset_t all;
    sigfillset(&all);
    while (self->job > 0) {
        siginfo_t signal;
        int number = next_signal(all, &signal, self->terminal >= 0 ? WATCH_MS : -1);
        if (number == SIGCHLD)
            reap(self);
        else if (is_from_terminal_use(number) && take_back_terminal(self))
            kill(0, SIGCONT); /* a pager in the same pipeline needs it */
        else if (number > 0 && !(number == SIGCONT && hand_over_terminal(self)))
            pass_on(self, &signal);

        if (self->job > 0 && (!self->stop_signal || is_from_terminal_use(self->stop_signal)))
            hand_over_terminal(self);
        if (self->job > 0 && self->stop_signal)
            stop_like_job(self);
    }
    self->progress->end_ms = monotonic_ms();
    take_back_terminal(self);
}

static void stop_helpers(struct supervisor *self)
{
    wake(self->sampler);
    int64_t deadline_ms = monotonic_ms() + END_PATIENCE_MS;
    while (self->sampler > 0 && await_child(self, deadline_ms))
        continue;
    if (self->sampler > 0) {
        kill(self->sampler, SIGKILL); /* and no waiting: it may hang on a dead file server */
        say_warning("sampling is stuck, so the log and the summary may be incomplete");
    }
    dismiss_filters(self->progress);
}

static int end_like_job(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);

    int number = WTERMSIG(status);
    sigset_t fatal = set_of(number);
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
