/* Reads the meter's logs, and boils each, of any length, down to a few hundred windows of time. */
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

static inline bool job_curve_is_mean(size_t curve)
{
    return curve < CURVE_MEMORY || (curve >= CURVE_GPU_USE && curve < CURVE_GPU_MEMORY);
}

struct job_gpu {
    int64_t index; /* nvidia-smi's */
    const char *name, *uuid;
    bool mig, shared;
    double mean_use, peak_use; /* the summary's, or NAN */
};

/* What one meter wrote. */
struct job_log {
    struct job_window *windows[CURVE_COUNT]; /* JOB_WINDOWS of each, or NULL without a value */
    int64_t window_s;
    size_t window_count;
    double elapsed_s; /* of the last sample */
    double latest[CURVE_GPU_USE], latest_total[CURVE_MEMORY];
    struct job_gpu gpus[JOB_GPUS_MAX];
    size_t gpu_count;

    struct buffer last_line; /* the summary, or else the last sample */
    struct members members;  /* of that line, once its file is finished */
};

struct job_logs {
    struct job_log **of;
    size_t count;
    size_t skipped_lines; /* damaged ones, without a last line that was cut off */
    struct arena texts;

    struct intern_table keys;
    struct intern_table meters; /* of the file that is being read: the last of `of` */
    struct line_splitter lines;
    struct members members, gpu_members;
    struct buffer scratch;
};

struct job_logs *job_logs_new(void) NEVER_NULL;
/* Takes a file in pieces of any size, and changes them. It may hold the lines of many meters. */
int job_logs_feed(struct job_logs *logs, char *bytes, size_t length, struct error *err);
int job_logs_finish_file(struct job_logs *logs, struct error *err);
/* Feeds and finishes a file, which may be gzipped; "-" is stdin. */
int job_logs_read(struct job_logs *logs, const char *path, struct error *err);
void job_logs_free(struct job_logs *logs);

/* A curve's mean and its highest value over a span of the log's time. NAN if nothing is known. */
struct job_span {
    double mean, highest;
};
struct job_span job_log_span(const struct job_log *log, size_t curve, double from_s,
                             double until_s);

/* These read the last line. What is absent is NAN, or an empty slice or text. */
double job_log_number(const struct job_log *log, const char *key);
struct slice job_log_value(const struct job_log *log, const char *key);
bool job_log_holds(const struct job_log *log, const char *key, const char *json);
const char *job_log_text(struct job_logs *logs, const struct job_log *log, const char *key);
/* The total of which a curve before CURVE_MEMORY is the rate. */
double job_log_total(const struct job_log *log, size_t curve);

#endif
