#include "aggregate/facts.h"

int64_t *queue_fact(struct queue *queue, enum figure figure)
{
    static const size_t offsets[FIGURE_COUNT] = {
        [FIGURE_TOTAL_CPUS] = offsetof(struct queue, total_cpus),
        [FIGURE_FREE_CPUS] = offsetof(struct queue, free_cpus),
        [FIGURE_MAX_WALL_TIME] = offsetof(struct queue, max_walltime_s),
        [FIGURE_DEFAULT_WALL_TIME] = offsetof(struct queue, default_walltime_s),
        [FIGURE_MAX_CPU_TIME] = offsetof(struct queue, max_cputime_s),
        [FIGURE_DEFAULT_CPU_TIME] = offsetof(struct queue, default_cputime_s),
        [FIGURE_MAX_RUNNING_JOBS] = offsetof(struct queue, max_running_jobs),
        [FIGURE_MAX_WAITING_JOBS] = offsetof(struct queue, max_waiting_jobs),
        [FIGURE_MAX_TOTAL_JOBS] = offsetof(struct queue, max_total_jobs),
        [FIGURE_MAX_SLOTS_PER_JOB] = offsetof(struct queue, max_job_cores),
        [FIGURE_MAX_MAIN_MEMORY] = offsetof(struct queue, max_job_memory_mb),
        [FIGURE_PRIORITY] = offsetof(struct queue, priority),
    };
    return offsets[figure] ? (int64_t *)((char *)queue + offsets[figure]) : NULL;
}
