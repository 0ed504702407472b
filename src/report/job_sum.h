/* Adds up the logs of one job's meters. What several of them saw counts once: a cgroup that they
 * share, a meter inside another, the node's network, a GPU. */
#ifndef GLUEQ_REPORT_JOB_SUM_H
#define GLUEQ_REPORT_JOB_SUM_H

#include "advice/job_verdict.h"
#include "report/job_log.h"

/* Figures that are counted, or left out, together. */
enum figure_group {
    GROUP_CPU,
    GROUP_MEMORY,
    GROUP_DISK,
    GROUP_PROCESSES,
    GROUP_BOOKING,
    GROUP_NETWORK,
    GROUP_COUNT
};

/* One meter. Texts that are absent are empty, and numbers NAN. */
struct job_meter {
    const struct job_log *log;
    const char *host, *node_name, *step;
    double task, pid, outer_pid;
    double start_s, elapsed_s; /* the first from the start of the earliest meter */
    double cpu_s, needed_bytes, peak_bytes;
    bool reads_cgroup[GROUP_COUNT];
};

/* A GPU, with the first meter that saw it. */
struct job_card {
    const struct job_meter *meter;
    size_t at; /* in that meter's log */
    double mean_use, peak_use;
    bool is_shared;
};

struct job_sum {
    struct job_meter *meters; /* by node, then by start; at least one */
    size_t meter_count, node_count;
    const struct job_meter *worst; /* whose end stands for the job's */
    struct job_card *cards;
    size_t card_count;
    size_t tasks_seen, tasks_missing;
    double start_time;

    struct job_use use;
    double totals[CURVE_MEMORY], major_faults;
    double peak_bytes;       /* with the page cache, on the node of `use.needed_bytes` */
    double all_memory_bytes; /* booked on all nodes */

    /* Of the first JOB_GPUS_MAX cards. There are no windows unless every meter has samples. */
    double curves[CURVE_COUNT][JOB_WINDOWS];
    int64_t window_s;
    size_t window_count;
};

/* NULL if the logs are of different jobs. They must outlast the sum. */
struct job_sum *job_sum_new(struct job_logs *logs, struct error *err);
void job_sum_free(struct job_sum *sum);

/* The name of its node for people. */
const char *job_meter_node(const struct job_meter *meter);
enum job_end job_meter_end(const struct job_meter *meter);

#endif
