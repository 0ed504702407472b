/* Boils the meter's log, of any length, down to a few hundred windows of time. */
#ifndef GLUEQ_REPORT_JOB_LOG_H
#define GLUEQ_REPORT_JOB_LOG_H

#include "base/intern.h"
#include "base/lines.h"
#include "history/record.h"

#define JOB_WINDOWS 360 /* even */
#define JOB_GPUS_MAX 16

/* Rates and GPU use are means over a window; the others are its highest values. */
enum job_curve {
    CURVE_CPU,
    CURVE_DISK_READ,
    CURVE_DISK_WRITE,
    CURVE_NET_IN,
    CURVE_NET_OUT,
    CURVE_MEMORY,
    CURVE_ANONYMOUS,
    CURVE_SWAP,
    CURVE_PROCESSES,
    CURVE_THREADS,
    CURVE_DESCRIPTORS,
    CURVE_GPU_USE, /* the first GPU's; the others follow */
    CURVE_GPU_MEMORY = CURVE_GPU_USE + JOB_GPUS_MAX,
    CURVE_GPU_POWER = CURVE_GPU_MEMORY + JOB_GPUS_MAX,
    CURVE_GPU_TEMPERATURE = CURVE_GPU_POWER + JOB_GPUS_MAX,
    CURVE_COUNT = CURVE_GPU_TEMPERATURE + JOB_GPUS_MAX,
};

struct job_window {
    double sum, known_s, highest;
};

struct job_gpu {
    int64_t index; /* nvidia-smi's */
    char *name;
    bool mig;
};

struct job_log {
    struct job_window windows[CURVE_COUNT][JOB_WINDOWS];
    int64_t window_s;
    size_t window_count;
    double elapsed_s; /* of the last sample */
    struct job_gpu gpus[JOB_GPUS_MAX];
    size_t gpu_count;
    size_t skipped_lines; /* damaged ones, without a last line that was cut off */

    struct buffer last_line; /* the summary, or else the last sample */
    struct members members;  /* of that line, once the log is finished */
    struct members gpu_members;
    struct intern_table keys;
    struct line_splitter lines;
};

struct job_log *job_log_new(void) NEVER_NULL;
/* Takes the log in pieces of any size, and changes them. */
int job_log_feed(struct job_log *log, char *bytes, size_t length, struct error *err);
int job_log_finish(struct job_log *log, struct error *err);
/* Feeds and finishes it from a file, which may be gzipped; "-" is stdin. */
int job_log_read(struct job_log *log, const char *path, struct error *err);
void job_log_free(struct job_log *log);

/* NAN where nothing is known. */
void job_log_curve(const struct job_log *log, size_t curve, double values[JOB_WINDOWS]);
double job_log_peak(const struct job_log *log, size_t curve);

/* These read the last line. What is absent is NAN, or an empty slice. */
double job_log_number(const struct job_log *log, const char *key);
struct slice job_log_value(const struct job_log *log, const char *key);

#endif
