#include "base/task.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FREEZE_SIGNAL SIGRTMIN
#define STACK_SIZE (1 << 20)
/* With a shorter timeout, a busy disk would pass for a dead one. */
#define LEAST_SECONDS 3

struct task {
    task_function *function;
    void *context;
    int64_t seconds;
    struct timespec deadline;
    bool has_thread;
    pthread_t thread;
    int result, cause;
    struct error err;
};

static void freeze(int number)
{
    (void)number;
    for (;;)
        pause();
}

static void *perform(void *argument)
{
    struct task *task = argument;
    task->result = task->function(task->context, &task->err);
    task->cause = errno;
    return NULL;
}

/* Every other signal is for the main thread. */
static bool start_thread(struct task *task)
{
    sigset_t blocked, old;
    sigfillset(&blocked);
    sigdelset(&blocked, FREEZE_SIGNAL);
    pthread_sigmask(SIG_SETMASK, &blocked, &old);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    bool started = pthread_create(&task->thread, &attributes, perform, task) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return started;
}

struct task *task_start(task_function *function, void *context, int64_t seconds)
{
    struct task *task = xcalloc(1, sizeof *task);
    task->function = function;
    task->context = context;
    task->seconds = seconds < LEAST_SECONDS ? LEAST_SECONDS : seconds;
    clock_gettime(CLOCK_MONOTONIC, &task->deadline);
    task->deadline.tv_sec += task->seconds;
    task->has_thread = start_thread(task);
    if (!task->has_thread) /* at the account's limit of processes */
        perform(task);
    return task;
}

int task_await(struct task *task, struct error *err)
{
    if (task->has_thread &&
        pthread_clockjoin_np(task->thread, NULL, CLOCK_MONOTONIC, &task->deadline) != 0) {
        signal(FREEZE_SIGNAL, freeze);
        pthread_kill(task->thread, FREEZE_SIGNAL);
        error_set(err, "no answer within %" PRId64 " s", task->seconds);
        errno = ETIMEDOUT;
        return TASK_HUNG; /* the thread keeps the task */
    }
    int result = task->result, cause = task->cause;
    if (result < 0)
        *err = task->err;
    free(task);
    errno = cause;
    return result;
}

int task_run(task_function *function, void *context, int64_t seconds, struct error *err)
{
    return task_await(task_start(function, context, seconds), err);
}
