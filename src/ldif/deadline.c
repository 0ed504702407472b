#include "ldif/deadline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

#define DONE '+'
#define FAILED '-' /* the message follows */

/* The child keeps its own time, so it ends even if the parent was killed. */
static _Noreturn void run_child(bounded_task *task, const void *context, int64_t seconds, int fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm((unsigned)seconds);
    struct error err = {""};
    char outcome = task(context, &err) == 0 ? DONE : FAILED;
    bool told =
        write_all(fd, &outcome, 1) == 0 && write_all(fd, err.message, strlen(err.message)) == 0;
    _exit(told ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int await_child(pid_t child, int fd, int64_t seconds, struct error *err)
{
    struct buffer answer = {0};
    read_all(fd, sizeof err->message, &answer);
    int status = 0, result = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (*buffer_text(&answer) == DONE)
        result = 0;
    else if (*answer.bytes == FAILED)
        error_set(err, "%s", answer.bytes + 1);
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        error_set(err, "timed out after %" PRId64 " s", seconds);
    else
        error_set(err, "the sending process ended early: %s",
                  WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no reason");
    buffer_free(&answer);
    return result;
}

int run_with_deadline(bounded_task *task, const void *context, int64_t seconds, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(err, "cannot make a pipe: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0)
        run_child(task, context, seconds, ends[1]);
    int result = child < 0 ? fail(err, "cannot start a process: %s", strerror(errno)) : 0;
    close(ends[1]);
    if (result == 0)
        result = await_child(child, ends[0], seconds, err);
    close(ends[0]);
    return result;
}
