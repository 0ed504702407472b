#include "meter/nvidia.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "meter/helper.h"
#include "meter/warn.h"

#define NEVER INT64_MAX
#define DEADLINE_MS 10000
#define OUTPUT_LIMIT ((size_t)1 << 20)
#define NOT_INSTALLED 127

/* A run costs far more than a sample, so there is one in four samples, or one in two seconds. */
#define SAMPLES_A_RUN 4
#define USUAL_GAP_MS 2000
#define LONGEST_RETRY_MS 300000

void nvidia_open(struct nvidia *nvidia, int64_t interval_ms)
{
    *nvidia = (struct nvidia){.visible = getenv("CUDA_VISIBLE_DEVICES"), .fd = -1};
    nvidia->gap_ms = max64(interval_ms, min64(SAMPLES_A_RUN * interval_ms, USUAL_GAP_MS));
    nvidia->retry_ms = nvidia->gap_ms;
    nvidia->is_listed = gpus_are_hidden(nvidia->visible);
    nvidia->due_ms = nvidia->is_listed ? NEVER : 0;
}

static _Noreturn void become_nvidia_smi(const struct nvidia *nvidia, int output)
{
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0); /* it may be a script with children */
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);

    struct buffer uuids = {0};
    for (size_t i = 0; i < nvidia->gpus.count; i++)
        buffer_printf(&uuids, "%s%s", i ? "," : "", nvidia->gpus.of[i].uuid);
    if (!nvidia->is_listed)
        execlp("nvidia-smi", "nvidia-smi", "-L", NULL);
    else /* without -i it reads them all */
        execlp("nvidia-smi", "nvidia-smi", GPU_QUERY, "--format=csv,noheader,nounits",
               nvidia->visible ? "-i" : NULL, uuids.bytes, NULL);
    _exit(NOT_INSTALLED);
}

static void note_failure(struct nvidia *nvidia, const char *what)
{
    if (!nvidia->warned)
        say_warning("no GPU figures: nvidia-smi %s", what);
    nvidia->warned = true;
    gpus_forget_figures(&nvidia->gpus);
    nvidia->read_ms = 0;
    nvidia->due_ms = monotonic_ms() + nvidia->retry_ms;
    nvidia->retry_ms = min64(2 * nvidia->retry_ms, max64(LONGEST_RETRY_MS, nvidia->gap_ms));
}

static void close_output(struct nvidia *nvidia)
{
    if (nvidia->fd >= 0)
        close(nvidia->fd);
    nvidia->fd = -1;
}

static void start(struct nvidia *nvidia)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        note_failure(nvidia, "cannot be started");
        return;
    }
    pid_t pid = fork_dependent();
    if (pid == 0)
        become_nvidia_smi(nvidia, ends[1]);
    close(ends[1]);
    nvidia->fd = ends[0];
    if (pid < 0) {
        close_output(nvidia);
        note_failure(nvidia, "cannot be started");
        return;
    }
    setpgid(pid, pid);
    fcntl(nvidia->fd, F_SETFL, O_NONBLOCK);
    buffer_truncate(&nvidia->output, 0);
    nvidia->pid = pid;
    nvidia->due_ms = monotonic_ms() + DEADLINE_MS;
}

static void take_listing(struct nvidia *nvidia, const char *listing)
{
    struct error err;
    if (gpus_select(&nvidia->gpus, listing, nvidia->visible, &err) < 0)
        say_warning("%s", err.message);
    const char *order = getenv("CUDA_DEVICE_ORDER");
    if (gpus_order_is_unsure(listing, nvidia->visible) &&
        !(order && text_equal(order, "PCI_BUS_ID")))
        say_warning("this node has GPUs of several models, so the indices in CUDA_VISIBLE_DEVICES "
                    "may mean other cards to the job; set CUDA_DEVICE_ORDER=PCI_BUS_ID");
    nvidia->is_listed = true;
    nvidia->due_ms = nvidia->gpus.count > 0 ? 0 : NEVER;
}

static void take_answer(struct nvidia *nvidia, int status)
{
    char *output = buffer_text(&nvidia->output);
    struct error problem;
    error_set(&problem, "%s: %.*s", status ? "failed" : "gave an unknown answer",
              (int)min64((int64_t)strcspn(output, "\r\n"), 200), output);

    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_INSTALLED) {
        nvidia->warned |= !nvidia->visible; /* most nodes have no GPU */
        note_failure(nvidia, "is not on PATH");
        nvidia->due_ms = NEVER;
    } else if (!nvidia->is_listed && status == 0) {
        take_listing(nvidia, output);
    } else if (status == 0 && gpus_parse_figures(&nvidia->gpus, output)) {
        nvidia->read_ms = monotonic_ms();
        nvidia->due_ms = nvidia->read_ms + nvidia->gap_ms;
        nvidia->retry_ms = nvidia->gap_ms;
    } else {
        note_failure(nvidia, problem.message);
    }
}

/* Closing the pipe ends a flood too. */
static void drain(struct nvidia *nvidia)
{
    if (nvidia->fd >= 0 &&
        (read_all(nvidia->fd, OUTPUT_LIMIT - nvidia->output.length, &nvidia->output) == 0 ||
         errno != EAGAIN))
        close_output(nvidia);
}

/* Also reaps what earlier runs have left behind. */
static bool has_ended(pid_t run, int *status)
{
    pid_t pid;
    do
        pid = waitpid(-1, status, WNOHANG);
    while (pid > 0 && pid != run);
    return pid == run;
}

static void follow(struct nvidia *nvidia)
{
    int status;
    bool ended = has_ended(nvidia->pid, &status);
    drain(nvidia);
    if (ended) {
        nvidia->pid = 0;
        close_output(nvidia);
        take_answer(nvidia, status);
    } else if (ms_until(nvidia->due_ms) == 0) {
        kill(-nvidia->pid, SIGKILL);
        note_failure(nvidia, "does not answer");
        nvidia->due_ms = NEVER; /* until it has died: in a hung driver they would pile up */
    }
}

void nvidia_advance(struct nvidia *nvidia)
{
    if (nvidia->pid > 0)
        follow(nvidia);
    if (nvidia->pid == 0 && ms_until(nvidia->due_ms) == 0)
        start(nvidia);
}

void nvidia_close(struct nvidia *nvidia)
{
    if (nvidia->pid > 0)
        kill(-nvidia->pid, SIGKILL);
    close_output(nvidia);
    buffer_free(&nvidia->output);
}
