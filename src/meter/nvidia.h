/* Runs nvidia-smi beside the sampling and never waits for it: once to list the GPUs, then again
 * and again for their figures. */
#ifndef GLUEQ_METER_NVIDIA_H
#define GLUEQ_METER_NVIDIA_H

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "meter/gpu.h"

struct nvidia {
    const char *visible; /* CUDA_VISIBLE_DEVICES; NULL if it is unset */
    bool is_listed;      /* `gpus` says which they are */
    struct gpus gpus;
    int64_t read_ms; /* when their figures came, or 0 if they have none */

    pid_t pid; /* of the run in progress, or 0 */
    int fd;    /* its output, or -1 */
    struct buffer output;
    int64_t gap_ms, retry_ms;
    int64_t due_ms; /* that run's deadline, or the next one's start; INT64_MAX for never */
    bool warned;
};

void nvidia_open(struct nvidia *nvidia, int64_t interval_ms);
/* Call when `fd` is readable, on SIGCHLD and at `due_ms`. Calls in between do no harm. */
void nvidia_advance(struct nvidia *nvidia);
void nvidia_close(struct nvidia *nvidia);

#endif
