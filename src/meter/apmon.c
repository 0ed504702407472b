#include "meter/apmon.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "apmon/sender.h"
#include "base/file.h"
#include "meter/helper.h"
#include "meter/kernel.h"
#include "meter/warn.h"

#define CLUSTER "Jobs"
#define PASSWORD_LIMIT 4096
#define END_PATIENCE_MS 1000

struct parameters {
    struct apmon_parameter *of;
    size_t count;
    struct arena names;
};

static void add_number(struct parameters *list, const char *name, double number)
{
    if (is_known(number))
        *APPEND(list->of, list->count) =
            (struct apmon_parameter){name, APMON_REAL64, .number = number};
}

static void add_text(struct parameters *list, const char *name, const char *text)
{
    if (text)
        *APPEND(list->of, list->count) = (struct apmon_parameter){name, APMON_STRING, .text = text};
}

static void add_gpu_number(struct parameters *list, const struct gpu *gpu, const char *figure,
                           double number)
{
    char name[64];
    snprintf(name, sizeof name, "gpu%d_%s", gpu->index, figure);
    add_number(list, arena_strdup(&list->names, name), number);
}

static void add_sample(struct parameters *list, const struct meter_sample *sample)
{
    add_number(list, "elapsed_seconds", sample->elapsed_s);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        add_number(list, metrics[i].name, sample->value[i]);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        add_text(list, source_names[i], sample->source[i]);
    add_number(list, "net_is_node_scoped", true);
    add_number(list, "gpu_is_node_scoped", sample->gpu_is_node_scoped);

    for (const struct gpu *gpu = sample->gpus.of;
         gpu != END_OF(sample->gpus.of, sample->gpus.count); gpu++) {
        for (size_t i = 0; i < GPU_FIGURE_COUNT; i++)
            add_gpu_number(list, gpu, gpu_figure_names[i], gpu->figures[i]);
        add_gpu_number(list, gpu, "shared", gpu->shared);
    }
}

static int send_sample(struct apmon_sender *sender, const char *node,
                       const struct allocation *allocation, const struct meter_sample *sample,
                       struct error *err)
{
    struct parameters list = {0};
    add_text(&list, "host", allocation->host);
    add_text(&list, "queue", allocation->queue);
    add_number(&list, "booked_cores", allocation->own.cores);
    add_number(&list, "booked_memory_bytes", allocation->own.memory_bytes);
    add_number(&list, "booked_walltime_seconds", allocation->walltime_s);
    add_sample(&list, sample);

    struct apmon_message message = {CLUSTER, node, list.of, list.count, (int64_t)sample->time};
    int status = apmon_send(sender, &message, err);
    free(list.of);
    arena_free(&list.names);
    return status;
}

static int open_sender(struct apmon_sender *sender, const struct meter_options *options,
                       struct buffer *password, struct error *err)
{
    if (options->apmon_password_file &&
        file_read(AT_FDCWD, options->apmon_password_file, PASSWORD_LIMIT, password, err) < 0)
        return -1;
    buffer_truncate(password, strcspn(buffer_text(password), "\r\n"));
    return apmon_open(sender, &options->apmon, password->bytes, err);
}

/* Each task, and each node of a parallel job, has figures of its own. */
static char *name_node(const struct allocation *allocation)
{
    if (!allocation->job_id)
        return xasprintf("%d@%s", getppid(), allocation->host);
    struct buffer name = {0};
    const struct task *task = &allocation->task;
    buffer_add_text(&name, allocation->job_id);
    if (task->step)
        buffer_printf(&name, ".%s", task->step);
    if (is_known(task->rank))
        buffer_printf(&name, ".%.0f", task->rank);
    if (allocation->nodes > 1)
        buffer_printf(&name, "@%s", allocation->host);
    return buffer_take(&name);
}

static _Noreturn void run_relay(int fd, const struct meter_options *options,
                                const struct allocation *allocation)
{
    struct apmon_sender sender;
    struct buffer password = {0};
    struct error err;
    if (open_sender(&sender, options, &password, &err) < 0) {
        say_warning("nothing goes to MonALISA: %s", err.message);
        _exit(1);
    }

    const char *node = name_node(allocation);
    struct meter_sample sample;
    bool warned = false;
    while (recv(fd, &sample, sizeof sample, 0) == sizeof sample)
        if (send_sample(&sender, node, allocation, &sample, &err) < 0)
            warn_once(&warned, &err);
    _exit(0);
}

void apmon_relay_open(struct apmon_relay *relay, const struct meter_options *options,
                      const struct allocation *allocation)
{
    *relay = (struct apmon_relay){0};
    if (!*options->apmon.host)
        return;
    int ends[2] = {-1, -1};
    bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    pid_t pid = paired ? fork_dependent() : -1;
    if (pid == 0) {
        close(ends[0]);
        run_relay(ends[1], options, allocation);
    }
    if (pid > 0) {
        *relay = (struct apmon_relay){pid, ends[0]};
    } else {
        say_warning("nothing goes to MonALISA: %s", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
}

void apmon_relay_send(const struct apmon_relay *relay, const struct meter_sample *sample)
{
    if (relay->pid > 0)
        send(relay->fd, sample, sizeof *sample, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void apmon_relay_close(struct apmon_relay *relay)
{
    if (relay->pid == 0)
        return;
    shutdown(relay->fd, SHUT_WR);
    if (poll(&(struct pollfd){relay->fd, POLLIN, 0}, 1, END_PATIENCE_MS) > 0) {
        waitpid(relay->pid, NULL, 0);
    } else {
        say_warning("not all samples went to MonALISA: sending is stuck");
        kill(relay->pid, SIGKILL);
    }
    close(relay->fd);
}
