/* glueq-meter: its command line, and what --check prints. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "advice/job_verdict.h"
#include "base/number.h"
#include "base/utf8.h"
#include "meter/cgroup.h"
#include "meter/gpu.h"
#include "meter/job.h"
#include "meter/kernel.h"
#include "meter/network.h"
#include "meter/options.h"
#include "meter/supervisor.h"
#include "meter/warn.h"

#define POLL_MS 10
#define EXIT_USAGE 2

/* Empties `text`. */
static void print_row(const char *label, struct buffer *text)
{
    char *printable = utf8_printable(buffer_text(text));
    printf("%-9s %s\n", label, printable);
    free(printable);
    buffer_truncate(text, 0);
}

static void describe_job(struct buffer *text, const struct allocation *allocation)
{
    if (!allocation->scheduler) {
        buffer_add_text(text, "none: no scheduler's variables are set");
        return;
    }
    buffer_printf(text, "%s %s", allocation->scheduler,
                  allocation->job_id ? allocation->job_id : "(no id)");
    if (is_known(allocation->task.rank))
        buffer_printf(text, ", task %.0f", allocation->task.rank);
    if (allocation->queue)
        buffer_printf(text, " in queue %s", allocation->queue);
    if (allocation->node_list)
        buffer_printf(text, " on %s", allocation->node_list);
}

static void describe_allocation(struct buffer *text, const struct allocation *allocation)
{
    if (is_known(allocation->own.cores))
        buffer_printf(text, "cores %g", allocation->own.cores);
    else
        buffer_add_text(text, "cores unknown");
    buffer_printf(
        text, ", memory %s, walltime %s", describe_bytes(allocation->own.memory_bytes).text,
        allocation->walltime_s < 1e15 ? format_duration((int64_t)allocation->walltime_s).text
                                      : "unknown");
}

static void describe_controller(struct buffer *text, const struct controller *controller,
                                const char *otherwise)
{
    if (controller->directory)
        buffer_printf(text, "owned: using cgroup v%d %s", controller->version,
                      controller->directory);
    else if (controller->path)
        buffer_printf(text, "%s (cgroup v%d %s): %s", controller->problem, controller->version,
                      controller->path, otherwise);
    else
        buffer_printf(text, "%s: %s", controller->problem, otherwise);
}

static void describe_peak(struct buffer *text, const struct controllers *controllers,
                          struct buffer *scratch)
{
    buffer_add_text(text, is_known(cgroup_read(controllers, scratch).peak_bytes)
                              ? "the kernel's peak of the cgroup's memory"
                              : "the highest sample of memory, or the largest process's own peak");
}

static void describe_network(struct buffer *text, const char *sysroot, struct buffer *scratch)
{
    struct network network = {0};
    network_open(&network, sysroot, scratch);
    buffer_add_text(text, network.interfaces.count > 0 ? "node-wide:" : "no interface");
    for (size_t i = 0; i < network.interfaces.count; i++)
        buffer_printf(text, " %s", network.interfaces.items[i].text);
    network_free(&network);
}

static void describe_gpus(struct buffer *text, int64_t interval_ms)
{
    struct nvidia nvidia;
    nvidia_open(&nvidia, interval_ms);
    for (nvidia_advance(&nvidia); !nvidia.is_listed && !nvidia.warned; nvidia_advance(&nvidia))
        poll(NULL, 0, POLL_MS);

    if (gpus_are_hidden(nvidia.visible))
        buffer_add_text(text, "none: CUDA_VISIBLE_DEVICES hides them all");
    else if (nvidia.gpus.count == 0)
        buffer_printf(text, "none: %s", nvidia.is_listed ? "no such GPU" : "no working nvidia-smi");
    else
        buffer_add_text(text, nvidia.visible ? "the job's:" : "node-wide:");
    for (size_t i = 0; i < nvidia.gpus.count; i++)
        buffer_printf(text, "%s %d (%s)", i ? "," : "", nvidia.gpus.of[i].index,
                      nvidia.gpus.of[i].uuid);
    nvidia_close(&nvidia);
}

/* Prints the job, its allocation, and where each figure would come from. */
static void print_check(const struct meter_options *options)
{
    struct job job;
    struct buffer text = {0}, scratch = {0};
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the status of helpers would be lost */
    job_find(&job, getpid(), options);
    job_ask_scheduler(&job);
    job_settle(&job, options);
    describe_job(&text, &job.allocation);
    print_row("job", &text);
    describe_allocation(&text, &job.allocation);
    print_row("booked", &text);
    for (size_t kind = 0; kind < CONTROLLER_COUNT; kind++) {
        describe_controller(&text, &job.controllers.of[kind],
                            kind == CONTROLLER_CPUSET ? "not used" : "using per-process counters");
        print_row(job.controllers.of[kind].name, &text);
    }
    describe_peak(&text, &job.controllers, &scratch);
    print_row("peak", &text);
    describe_network(&text, options->sysroot, &scratch);
    print_row("network", &text);
    describe_gpus(&text, options->interval_ms);
    print_row("GPUs", &text);
    buffer_free(&text);
    buffer_free(&scratch);
    job_free(&job);
}

int main(int argc, char **argv)
{
    struct meter_options options;
    struct error err;
    if (meter_options_parse(argc, argv, &options, &err) < 0) {
        say("%s (see --help)", err.message);
        return EXIT_USAGE;
    }

    switch (options.action) {
    case METER_RUN:
        return supervise(&options);
    case METER_CHECK:
        print_check(&options);
        break;
    case METER_HELP:
        fputs(meter_usage, stdout);
        break;
    case METER_VERSION:
        puts(METER_NAME " " PACKAGE_VERSION);
        break;
    }
    if (ferror(stdout) || fclose(stdout) != 0) {
        say("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
