/* The run so far: totals, peaks, and how it ended. */
#ifndef GLUEQ_METER_SUMMARY_H
#define GLUEQ_METER_SUMMARY_H

#include <stdint.h>

#include "meter/job.h"
#include "meter/kernel.h"
#include "meter/meter_sample.h"
#include "meter/options.h"
#include "meter/progress.h"

enum exit_reason {
    STILL_RUNNING,
    BY_EXIT,
    BY_SIGNAL,
    BY_OUT_OF_MEMORY,
    BY_WALLTIME
};

struct gpu_summary {
    double peak[GPU_FIGURE_COUNT];
    double utilization_sum, utilization_count;
};

struct summary {
    const struct job *job;
    const struct meter_options *options;
    int64_t samples;
    struct meter_sample last;
    double peak[METRIC_COUNT];
    struct per_core peak_core_load;
    struct gpu_summary gpus[GPU_LIMIT]; /* in the order of the samples' */

    enum exit_reason reason;
    int exit_status, signal; /* once it has ended; no signal is 0 */
};

/* Each is what was used over what was booked, or ABSENT. */
struct efficiencies {
    double cpu, memory, walltime;
};

/* `blank` is a sample from before the job. */
void summary_open(struct summary *summary, const struct job *job,
                  const struct meter_options *options, const struct meter_sample *blank);
void summary_add(struct summary *summary, const struct meter_sample *sample,
                 const struct per_core *core_load);
/* After the last sample of a job that has ended. */
void summary_end(struct summary *summary, const struct progress *progress);
struct efficiencies summary_efficiencies(const struct summary *summary);
void summary_free(struct summary *summary);

#endif
