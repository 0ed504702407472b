/* Judges a job's booking by what it used, and says what to ask for next time. The meter's closing
 * lines and the job's page both show this, so it needs libc alone. */
#ifndef GLUEQ_ADVICE_JOB_VERDICT_H
#define GLUEQ_ADVICE_JOB_VERDICT_H

#include <stdbool.h>

#include "base/buffer.h"

enum job_end {
    JOB_NOT_ENDED,
    JOB_SUCCEEDED,
    JOB_FAILED,
    JOB_OUT_OF_MEMORY,
    JOB_OUT_OF_TIME
};

/* What is not known is NAN or NULL. */
struct job_use {
    const char *scheduler, *parallel_environment, *walltime_attribute;
    bool is_torque;
    enum job_end end;
    bool is_part;      /* these are the figures and the booking of only some tasks or nodes */
    bool misses_tasks; /* the figures leave out work that the booking covers */
    double nodes, tasks;

    double cores, cpu_s, peak_cores, busiest_task_cores;
    double memory_bytes, needed_bytes;   /* on the node that needed most */
    double gpus, gpus_used, gpu_use_sum; /* of the cards that have figures and are its own */
    double shared_gpus, booked_gpus;
    double walltime_s, elapsed_s, earlier_s; /* the last: of the job before the meter started */
};

/* Counts a card by its use, which may be NAN. The figures of GPUs start at 0. */
void job_use_add_gpu(struct job_use *use, bool is_shared, double mean_use, double peak_use);

enum booked_resource {
    BOOKED_CORES,
    BOOKED_MEMORY,
    BOOKED_GPUS,
    BOOKED_TIME,
    BOOKED_COUNT
};

enum fit {
    FIT_UNKNOWN,
    FIT_WELL,
    FIT_OVER,
    FIT_UNDER
};

struct job_verdict {
    struct buffer headline; /* such as "cores over-booked; memory well booked" */
    struct {
        const char *name;
        enum fit fit;
        struct buffer reason; /* empty if there is nothing to say */
    } of[BOOKED_COUNT];
    struct buffer advice;  /* the scheduler's options, or words without one; may be empty... */
    const char *no_advice; /* ...for this reason, or NULL if the booking should stay */
};

void job_verdict_make(struct job_verdict *verdict, const struct job_use *use);
void job_verdict_free(struct job_verdict *verdict);

struct amount_text {
    char text[32];
};

/* Such as 512 B or 3.2 GiB; "unknown" for NAN. */
struct amount_text describe_bytes(double bytes);
/* Such as 0.25s or 2h 30m. */
struct amount_text describe_seconds(double seconds);

#endif
