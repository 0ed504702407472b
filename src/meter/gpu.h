/* Which GPUs are the job's, and what nvidia-smi says of them. */
#ifndef GLUEQ_METER_GPU_H
#define GLUEQ_METER_GPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define GPU_LIMIT 64
#define GPU_QUERY                                                                                  \
    "--query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,temperature.gpu,power.draw"

/* In the order of the query. */
enum gpu_figure {
    GPU_UTILIZATION,
    GPU_MEMORY,
    GPU_MEMORY_TOTAL,
    GPU_TEMPERATURE,
    GPU_POWER,
    GPU_FIGURE_COUNT
};

extern const char *const gpu_figure_names[GPU_FIGURE_COUNT];

struct gpu {
    int index;
    char uuid[64], name[96];
    bool mig;    /* the job has only a slice of it */
    bool shared; /* other jobs may be on it, so its figures are not this one's */
    double figures[GPU_FIGURE_COUNT];
};

struct gpus {
    struct gpu of[GPU_LIMIT];
    size_t count;
};

/* Whether a value of CUDA_VISIBLE_DEVICES hides every GPU. NULL, for unset, hides none. */
bool gpus_are_hidden(const char *visible);
/* Picks the visible ones from the output of `nvidia-smi -L`. Like CUDA it stops at an entry that
 * names no single device; then it fails, and keeps those before. */
int gpus_select(struct gpus *chosen, const char *listing, const char *visible, struct error *err);
/* Whether `visible` holds indices that CUDA and nvidia-smi may give to different cards. */
bool gpus_order_is_unsure(const char *listing, const char *visible);

/* Sets the figures from the query's CSV, which it cuts up. False if no line was of our GPUs. */
bool gpus_parse_figures(struct gpus *gpus, char *csv);
void gpus_forget_figures(struct gpus *gpus);

/* Runs nvidia-smi beside the sampling and never waits for it: once to list the GPUs, then again
 * and again for their figures. */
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
