#include "meter/sampler.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/number.h"
#include "meter/measure.h"
#include "meter/outputs.h"

/* After a scheduler's warning, SIGKILL usually follows within this time. */
#define GRACE_MS 60000

struct sampler {
    const struct progress *progress;
    struct job job;
    struct measurement measurement;
    struct summary summary;
    struct outputs outputs;
};

static void wake_up(int signal_number)
{
    (void)signal_number;
}

/* Lets go of the job's stdin. If a stream is closed, no file of ours may get its number. */
static void settle_streams(void)
{
    close(STDIN_FILENO);
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

/* Until the deadline, SIGCHLD, or input on `fd` unless that is -1. */
static void wait_for_news(int fd, int64_t deadline_ms)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGCHLD);
    int left_ms = ms_until(deadline_ms);
    ppoll(&(struct pollfd){fd, POLLIN, 0}, 1,
          &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000L}, &blocked);
}

static bool is_orphan(const struct progress *progress)
{
    return getppid() != progress->supervisor;
}

static void take_sample(struct sampler *self)
{
    const struct progress *progress = self->progress;
    int64_t end_ms = progress->end_ms, now_ms = end_ms ? end_ms : monotonic_ms();
    measurement_take(&self->measurement, (double)(now_ms - progress->start_ms) / 1e3);
    summary_add(&self->summary, &self->measurement.sample, &self->measurement.core_load);
    if (end_ms)
        summary_end(&self->summary, progress);
    outputs_write(&self->outputs, &self->summary, &self->measurement.core_load,
                  progress->told_to_end_ms && now_ms - progress->told_to_end_ms < GRACE_MS);
}

/* Without the supervisor the job's processes cannot be told from others, so that ends it too. */
static void sample_until_the_end(struct sampler *self, int64_t interval_ms)
{
    const struct progress *progress = self->progress;
    while (!progress->start_ms && !is_orphan(progress))
        wait_for_news(-1, INT64_MAX);

    struct nvidia *nvidia = &self->measurement.nvidia;
    int64_t due_ms = progress->start_ms + interval_ms;
    while (self->summary.reason == STILL_RUNNING && !is_orphan(progress)) {
        nvidia_advance(nvidia);
        if (progress->end_ms || ms_until(due_ms) == 0) {
            take_sample(self);
            /* After a delay, go on from here and do not catch up. */
            due_ms = max64(due_ms + interval_ms, monotonic_ms() + interval_ms * 3 / 4);
        } else {
            wait_for_news(nvidia->fd, min64(due_ms, nvidia->due_ms));
        }
    }
}

void run_sampler(const struct meter_options *options, struct progress *progress)
{
    prctl(PR_SET_NAME, "glueq-sampler");
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* or what nvidia-smi leaves would count as the job's */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake_up}, NULL);
    settle_streams();

    struct sampler self = {.progress = progress};
    job_find(&self.job, options);
    job_warn_of_gaps(&self.job);
    measurement_open(&self.measurement, &self.job, options, progress);
    progress->ready = true;
    kill(progress->supervisor, SIGCHLD);

    summary_open(&self.summary, &self.job.allocation, options, &self.measurement.sample);
    outputs_open(&self.outputs, &self.summary);
    sample_until_the_end(&self, options->interval_ms);
    measurement_close(&self.measurement);
    outputs_close(&self.outputs, &self.summary);
    summary_free(&self.summary);
    job_free(&self.job);
}
