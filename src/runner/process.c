#include "runner/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"

#define RUNNING_AT_ONCE 8
/* A command whose output was refused gets this long to exit: its status says more than its text. */
#define REFUSED_GRACE_MS 300
/* A killed process that is stuck in the kernel must not hold us past the deadline for long. */
#define REAP_WAIT_MS 250
#define PIPE_BYTES (256 << 10)
/* Commands write 4 KiB at a time. To wake for each would cost them and us more than the parsing. */
#define NAP_MS 2
#define NAP_BELOW_PART_OF_PIPE 8
#define EXIT_CANNOT_RUN 126

enum {
    STDOUT,
    STDERR,
    STREAMS
};

struct child {
    struct answer *answer; /* NULL while the slot is free */
    pid_t pid;
    int fds[STREAMS]; /* -1 after the end */
    int64_t deadline_ms;
};

struct batch {
    const struct process_rules *rules;
    struct child children[RUNNING_AT_ONCE];
    int signal_fd;
    sigset_t old_mask;
    int ending_signal;
    bool failed;
    bool trickles; /* the last wait ended for only a little output */
};

static _Noreturn void become_command(const struct batch *batch, const struct command *command,
                                     const char *file, const int *write_ends, pid_t parent)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, &batch->old_mask, NULL);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (getppid() != parent || dup2(write_ends[STDOUT], STDOUT_FILENO) < 0 ||
        dup2(write_ends[STDERR], STDERR_FILENO) < 0 || dup2(nothing, STDIN_FILENO) < 0)
        _exit(EXIT_CANNOT_RUN);
    if (command->in_child)
        _exit(command->in_child(command->context));
    environment_apply(batch->rules->environment, command->environment);
    execv(file, (char *const *)command->argv);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", file, strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

static void close_all(int *fds)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        if (fds[stream] >= 0)
            close(fds[stream]);
        fds[stream] = -1;
    }
}

/* 0, or an errno value. */
static int spawn(const struct batch *batch, struct child *child, const char *file)
{
    int write_ends[STREAMS] = {-1, -1}, cause = 0;
    for (int stream = 0; stream < STREAMS && !cause; stream++) {
        int ends[2] = {-1, -1};
        if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
            cause = errno;
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES); /* a wish: fewer switches between us two */
        child->fds[stream] = ends[0];
        write_ends[stream] = ends[1];
    }
    pid_t parent = getpid();
    if (!cause && (child->pid = fork()) < 0)
        cause = errno;
    if (!cause && child->pid == 0)
        become_command(batch, child->answer->command, file, write_ends, parent);
    close_all(write_ends);
    if (cause)
        close_all(child->fds);
    else
        setpgid(child->pid, child->pid); /* whichever of us two comes first */
    return cause;
}

static void start(struct batch *batch, struct child *child, struct answer *answer)
{
    const struct command *command = answer->command;
    const struct environment *environment = batch->rules->environment;
    char *file = command->in_child ? xstrdup("") : environment_find(environment, command->argv[0]);
    if (answer->caching == CACHE_LOADED) {
        answer_add_output(answer, buffer_text(&answer->cached), answer->cached.length);
        answer_exited(answer, 0);
    } else if (!file) {
        const char *lack = errno == ETIMEDOUT ? "cannot be looked for: there is no answer"
                           : errno == EACCES  ? "is not executable"
                                              : "was not found";
        char *path = environment_search_path(environment);
        answer_broken(answer, "%s in %s", lack, path);
        free(path);
    } else {
        *child = (struct child){answer, 0, {-1, -1}, batch->rules->deadline_ms};
        if (command->limit_s > 0)
            child->deadline_ms =
                min64(child->deadline_ms, monotonic_ms() + command->limit_s * 1000);
        if (command->leaves_time)
            child->deadline_ms -= (child->deadline_ms - monotonic_ms()) / 3 * 2;
        int cause = spawn(batch, child, file);
        answer->started = !cause;
        if (cause) {
            answer_broken(answer, "cannot be started: %s", strerror(cause));
            child->answer = NULL;
        }
    }
    free(file);
    batch->failed |= answer_is_fatal(answer);
}

/* Gives the number of bytes read. */
static size_t read_stream(const struct batch *batch, struct child *child, int stream)
{
    char chunk[PIPE_BYTES];
    ssize_t length = child->fds[stream] < 0 ? 0 : read(child->fds[stream], chunk, sizeof chunk);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (length <= 0) {
        if (child->fds[stream] >= 0)
            close(child->fds[stream]);
        child->fds[stream] = -1;
        return 0;
    }
    struct answer *answer = child->answer;
    if (stream == STDOUT)
        answer_add_output(answer, chunk, (size_t)length);
    else
        answer_add_errors(answer, chunk, (size_t)length);
    if (answer->too_long)
        child->deadline_ms = 0;
    else if (answer->unreadable && !batch->rules->to_the_end)
        child->deadline_ms = min64(child->deadline_ms, monotonic_ms() + REFUSED_GRACE_MS);
    return (size_t)length;
}

/* Whether a nap might stall a command that has just written so much. The pipe may be far smaller
 * than we wished: 8 KiB or less once the account's pipes exceed fs.pipe-user-pages-soft. */
static bool presses(int fd, size_t bytes)
{
    return bytes > 0 && (int)bytes >= fcntl(fd, F_GETPIPE_SZ) / NAP_BELOW_PART_OF_PIPE;
}

/* Kills the whole group. As their subreaper we also collect the command's orphans. */
static void stop(struct child *child)
{
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL); /* in case it has left the group */
    close_all(child->fds);
    int64_t deadline_ms = monotonic_ms() + REAP_WAIT_MS;
    for (pid_t reaped; (reaped = waitpid(-child->pid, NULL, WNOHANG)) >= 0;)
        if (reaped == 0 && (ms_until(deadline_ms) == 0 || poll(NULL, 0, 1) < 0))
            break;
    child->answer = NULL;
}

/* An exit alone is no end while stdout is open: a child of the command may have more to say. */
static void conclude_if_over(struct batch *batch, struct child *child)
{
    /* WNOWAIT: the group's id must stay taken until stop() has signalled it. */
    siginfo_t end = {0};
    bool late = ms_until(child->deadline_ms) == 0;
    waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    bool ended = end.si_pid != 0, killed = ended && end.si_code != CLD_EXITED;
    if (!late && !killed && !(ended && child->fds[STDOUT] < 0))
        return;

    struct answer *answer = child->answer;
    read_stream(batch, child, STDERR);
    answer->timed_out = ms_until(batch->rules->deadline_ms) == 0 ||
                        (late && answer->command->leaves_time && !answer->unreadable);
    if (killed)
        answer_broken(answer, "was killed by signal %d (%s)", end.si_status,
                      strsignal(end.si_status));
    else if (ended && child->fds[STDOUT] < 0)
        answer_exited(answer, end.si_status);
    else
        answer_broken(answer, "%s within %sthe timeout of %" PRId64 " s",
                      ended ? "left a child that did not close its output" : "did not finish",
                      answer->command->leaves_time ? "its part of " : "", batch->rules->timeout_s);
    stop(child);
    batch->failed |= answer_is_fatal(answer);
}

/* Waits for output, an exit or a deadline, and deals with it. False if nothing is running. */
static bool serve(struct batch *batch)
{
    struct pollfd polls[RUNNING_AT_ONCE * STREAMS + 1] = {{batch->signal_fd, POLLIN, 0}};
    struct child *running[RUNNING_AT_ONCE];
    size_t count = 0;
    int64_t deadline_ms = INT64_MAX;
    for (struct child *child = batch->children; child < batch->children + RUNNING_AT_ONCE;
         child++) {
        if (!child->answer)
            continue;
        for (size_t stream = 0; stream < STREAMS; stream++)
            polls[1 + count * STREAMS + stream] = (struct pollfd){child->fds[stream], POLLIN, 0};
        running[count++] = child;
        deadline_ms = min64(deadline_ms, child->deadline_ms);
    }
    if (count == 0)
        return false;
    if (batch->trickles)
        poll(polls, 1, NAP_MS); /* an exit still wakes us */
    poll(polls, 1 + count * STREAMS, ms_until(deadline_ms));

    struct signalfd_siginfo caught;
    while (polls[0].revents && read(batch->signal_fd, &caught, sizeof caught) == sizeof caught)
        if (caught.ssi_signo != SIGCHLD)
            batch->ending_signal = (int)caught.ssi_signo;
    bool has_read = false, pressed = false;
    for (size_t i = 0; i < count; i++) {
        for (int stream = 0; stream < STREAMS; stream++) {
            if (!polls[1 + i * STREAMS + (size_t)stream].revents)
                continue;
            size_t bytes = read_stream(batch, running[i], stream);
            has_read |= bytes > 0;
            pressed |= presses(running[i]->fds[stream], bytes);
        }
        if (polls[0].revents || running[i]->fds[STDOUT] < 0 ||
            ms_until(running[i]->deadline_ms) == 0)
            conclude_if_over(batch, running[i]);
    }
    batch->trickles = has_read && !pressed && !polls[0].revents;
    return true;
}

/* Signals that would end us wait until the commands are stopped. */
static int take_signals(struct batch *batch, struct error *err)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, exit statuses would be lost */
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&taken, endings[i]);
    }
    batch->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (batch->signal_fd < 0)
        return fail(err, "cannot watch the scheduler's commands: %s", strerror(errno));
    sigprocmask(SIG_BLOCK, &taken, &batch->old_mask);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return 0;
}

static bool goes_on(const struct batch *batch)
{
    return !batch->ending_signal && (!batch->failed || batch->rules->to_the_end);
}

int processes_run(struct answer *answers, size_t count, const struct process_rules *rules,
                  struct error *err)
{
    struct batch batch = {.rules = rules};
    if (take_signals(&batch, err) < 0)
        return -1;

    size_t next = 0;
    do {
        for (size_t slot = 0; slot < RUNNING_AT_ONCE; slot++)
            while (!batch.children[slot].answer && next < count && goes_on(&batch))
                start(&batch, &batch.children[slot], &answers[next++]);
    } while (goes_on(&batch) && serve(&batch));

    for (size_t slot = 0; slot < RUNNING_AT_ONCE; slot++)
        if (batch.children[slot].answer)
            stop(&batch.children[slot]);
    close(batch.signal_fd);
    sigprocmask(SIG_SETMASK, &batch.old_mask, NULL);
    if (!batch.ending_signal)
        return 0;
    raise(batch.ending_signal);
    return fail(err, "ended by signal %d", batch.ending_signal);
}
