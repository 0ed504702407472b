/* The one table of figures. Every format, the history and the manual follow it. */
#ifndef GLUEQ_MODEL_FIGURE_H
#define GLUEQ_MODEL_FIGURE_H

#include <stdbool.h>
#include <stdint.h>

#include "model/value.h"

enum unit {
    UNIT_STATUS, /* the value is an enum queue_status */
    UNIT_JOBS,
    UNIT_CORES,
    UNIT_GPUS,
    UNIT_NODES,
    UNIT_SECONDS,
    UNIT_MEGABYTES,
    UNIT_NONE,
};

enum scope {
    SCOPE_CLUSTER = 1,
    SCOPE_QUEUE = 2,
    SCOPE_VO = 4,
    SCOPE_CLUSTER_QUEUE = SCOPE_CLUSTER | SCOPE_QUEUE,
    SCOPE_QUEUE_VO = SCOPE_QUEUE | SCOPE_VO,
    SCOPE_ALL = SCOPE_CLUSTER | SCOPE_QUEUE | SCOPE_VO,
};

/* clang-format off */
/* constant, name, unit, scope, whether queues add up, help */
#define FIGURE_TABLE(ROW) \
    ROW(STATUS, Status, STATUS, QUEUE_VO, false, "Production (accepts and starts jobs), Queueing (only accepts), Draining (only starts) or Closed") \
    ROW(RUNNING_JOBS, RunningJobs, JOBS, ALL, true, "Jobs that hold their CPUs: running and exiting") \
    ROW(WAITING_JOBS, WaitingJobs, JOBS, ALL, true, "Every other live job: queued, held, deferred, suspended and other") \
    ROW(TOTAL_JOBS, TotalJobs, JOBS, ALL, true, "Running and waiting jobs; each array task is a job") \
    ROW(FREE_CPUS, FreeCPUs, CORES, CLUSTER_QUEUE, false, "Idle CPUs on open nodes that have memory left, whatever the status and limits") \
    ROW(TOTAL_CPUS, TotalCPUs, CORES, CLUSTER_QUEUE, false, "CPUs of the nodes that are up; a draining node counts its busy CPUs only") \
    ROW(FREE_JOB_SLOTS, FreeJobSlots, JOBS, ALL, false, "Default jobs that would start now if many were submitted") \
    ROW(ESTIMATED_RESPONSE_TIME, EstimatedResponseTime, SECONDS, QUEUE_VO, false, "Typical (median) time from submitting a job now to its start") \
    ROW(WORST_RESPONSE_TIME, WorstResponseTime, SECONDS, QUEUE_VO, false, "Time from submitting a job now to its start that 95% of jobs meet") \
    ROW(EXITING_JOBS, ExitingJobs, JOBS, ALL, true, "Running jobs that are ending") \
    ROW(QUEUED_JOBS, QueuedJobs, JOBS, ALL, true, "Waiting jobs that are ready to start") \
    ROW(HELD_JOBS, HeldJobs, JOBS, ALL, true, "Waiting jobs held by a person or a dependency") \
    ROW(DEFERRED_JOBS, DeferredJobs, JOBS, ALL, true, "Waiting jobs that may not start before a set time") \
    ROW(SUSPENDED_JOBS, SuspendedJobs, JOBS, ALL, true, "Waiting jobs that started and were suspended") \
    ROW(OTHER_JOBS, OtherJobs, JOBS, ALL, true, "Waiting jobs in any other state") \
    ROW(TRANSITIONING_JOBS, TransitioningJobs, JOBS, CLUSTER, false, "Other jobs that are on their way to another queue or server") \
    ROW(FINISHED_JOBS, FinishedJobs, JOBS, CLUSTER, false, "Jobs that have ended and that the scheduler still lists") \
    ROW(ARRAY_PARENTS, ArrayParents, JOBS, CLUSTER, false, "Job arrays that have live tasks; on Slurm, those with several waiting tasks") \
    ROW(RUNNING_CORES, RunningCores, CORES, ALL, true, "Cores of running and exiting jobs") \
    ROW(QUEUED_CORES, QueuedCores, CORES, ALL, true, "Cores that queued jobs ask for") \
    ROW(HELD_CORES, HeldCores, CORES, ALL, true, "Cores that held jobs ask for") \
    ROW(DEFERRED_CORES, DeferredCores, CORES, ALL, true, "Cores that deferred jobs ask for") \
    ROW(SUSPENDED_CORES, SuspendedCores, CORES, ALL, true, "Cores of suspended jobs") \
    ROW(OTHER_CORES, OtherCores, CORES, ALL, true, "Cores that other jobs ask for") \
    ROW(BUSY_NODES, BusyNodes, NODES, CLUSTER, false, "Nodes with no CPU left") \
    ROW(FREE_NODES, FreeNodes, NODES, CLUSTER, false, "Nodes with some CPUs in use and some not") \
    ROW(IDLE_NODES, IdleNodes, NODES, CLUSTER, false, "Nodes with no CPU in use") \
    ROW(DOWN_NODES, DownNodes, NODES, CLUSTER, false, "Nodes that are down or do not answer") \
    ROW(OFFLINE_NODES, OfflineNodes, NODES, CLUSTER, false, "Nodes that are closed by an administrator or being provisioned") \
    ROW(OTHER_NODES, OtherNodes, NODES, CLUSTER, false, "Nodes in any other state") \
    ROW(TOTAL_GPUS, TotalGPUs, GPUS, CLUSTER_QUEUE, false, "GPUs of the nodes that are up; a draining node counts its busy GPUs only") \
    ROW(FREE_GPUS, FreeGPUs, GPUS, CLUSTER_QUEUE, false, "Idle GPUs on open nodes, whatever the status and limits") \
    ROW(RUNNING_GPUS, RunningGPUs, GPUS, ALL, true, "GPUs of running and exiting jobs") \
    ROW(QUEUED_GPUS, QueuedGPUs, GPUS, ALL, true, "GPUs that queued jobs ask for") \
    ROW(TOTAL_MEMORY, TotalMemory, MEGABYTES, CLUSTER_QUEUE, false, "Memory of the nodes that are up") \
    ROW(FREE_MEMORY, FreeMemory, MEGABYTES, CLUSTER_QUEUE, false, "Memory that is not yet booked on open nodes") \
    ROW(LIMITED_JOBS, LimitedJobs, JOBS, ALL, true, "Queued jobs that a limit holds back") \
    ROW(UNRUNNABLE_JOBS, UnrunnableJobs, JOBS, ALL, true, "Queued jobs whose request no node that is up can meet") \
    ROW(LONGEST_WAIT, LongestWait, SECONDS, QUEUE_VO, false, "Time that the oldest queued job has been eligible; 0 with none") \
    ROW(RECENT_WAIT, RecentWait, SECONDS, QUEUE_VO, false, "Median wait of the listed jobs that started in the last 24 hours") \
    /* From here on: hardware and limits, which outlast an outage. */ \
    ROW(CAPACITY_CPUS, CapacityCPUs, CORES, CLUSTER, false, "CPUs of all nodes, whatever their state") \
    ROW(NODE_CPUS, NodeCPUs, CORES, CLUSTER, false, "CPUs of the most common kind of node") \
    ROW(NODE_MEMORY, NodeMemory, MEGABYTES, CLUSTER, false, "Memory of the most common kind of node") \
    ROW(MAX_WALL_TIME, MaxWallTime, SECONDS, QUEUE, false, "Longest wall time of a job") \
    ROW(DEFAULT_WALL_TIME, DefaultWallTime, SECONDS, QUEUE, false, "Wall time of a job that asks for none") \
    ROW(MAX_CPU_TIME, MaxCPUTime, SECONDS, QUEUE, false, "Most CPU time of a job") \
    ROW(DEFAULT_CPU_TIME, DefaultCPUTime, SECONDS, QUEUE, false, "CPU time of a job that asks for none") \
    ROW(MAX_RUNNING_JOBS, MaxRunningJobs, JOBS, QUEUE_VO, false, "Most jobs that may run at once") \
    ROW(MAX_WAITING_JOBS, MaxWaitingJobs, JOBS, QUEUE, false, "Most jobs that may wait") \
    ROW(MAX_TOTAL_JOBS, MaxTotalJobs, JOBS, QUEUE, false, "Most jobs that the queue holds") \
    ROW(MAX_SLOTS_PER_JOB, MaxSlotsPerJob, CORES, QUEUE, false, "Most cores of one job") \
    ROW(MAX_MAIN_MEMORY, MaxMainMemory, MEGABYTES, QUEUE, false, "Most memory of one job") \
    ROW(PRIORITY, Priority, NONE, QUEUE, false, "The queue's priority in the scheduler; higher goes first")

enum figure {
#define FIGURE_CONSTANT(constant, ...) FIGURE_##constant,
    FIGURE_TABLE(FIGURE_CONSTANT)
#undef FIGURE_CONSTANT
    FIGURE_COUNT
};
/* clang-format on */

struct figure_info {
    const char *name;
    enum unit unit;
    enum scope scope;
    bool adds_up; /* over queues, but for jobs that wait in several */
    const char *help;
};

extern const struct figure_info figure_table[FIGURE_COUNT];
/* Indexed by enum queue_status; ends in NULL. */
extern const char *const status_names[];

/* The figure of exactly this name, or FIGURE_COUNT. */
enum figure figure_named(const char *name);

static inline bool figure_applies(enum figure figure, enum scope scope)
{
    return (figure_table[figure].scope & scope) != 0;
}

static inline bool figure_is_lasting(enum figure figure)
{
    return figure >= FIGURE_CAPACITY_CPUS;
}

/* A value for each figure. Those outside the scope are UNKNOWN. */
struct figures {
    int64_t of[FIGURE_COUNT];
};

struct figures figures_unknown(void);

#endif
