#include "ldif/attributes.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/number.h"

#define OF(figure) (figures->of[FIGURE_##figure])

static void add(struct attributes *list, struct attribute attribute)
{
    assert(list->count < COUNT_OF(list->items));
    list->items[list->count++] = attribute;
}

static void add_number(struct attributes *list, const char *name, int64_t number)
{
    add(list, (struct attribute){.name = name, .number = number});
}

static void add_text(struct attributes *list, const char *name, const char *text)
{
    add(list, (struct attribute){.name = name, .text = text, .number = UNKNOWN, .assumed = !text});
}

/* A limit also keeps within a wider one that implies it: no default lies above the maximum. */
static void add_limit(struct attributes *list, const char *name, int64_t limit, int64_t wider)
{
    int64_t number = min64(known_or(limit, UNLIMITED), known_or(wider, UNLIMITED));
    add(list, (struct attribute){.name = name,
                                 .number = min64(number, UNDEFINED_NUMBER),
                                 .assumed = limit == UNKNOWN});
}

/* GLUE 1 has no way to leave an outage's figures out, as its clients read that as 0. */
static bool has_data(const struct figures *figures)
{
    return OF(TOTAL_JOBS) != UNKNOWN;
}

static void add_glue1_count(struct attributes *list, const char *name,
                            const struct figures *figures, enum figure figure)
{
    int64_t no_data = figure == FIGURE_WAITING_JOBS ? NO_DATA_JOBS : 0;
    add_number(list, name, has_data(figures) ? figures->of[figure] : no_data);
}

static int64_t minutes(int64_t seconds)
{
    return is_finite(seconds) ? seconds / 60 : seconds;
}

static size_t status_index(int64_t status)
{
    return status < 0 || status > STATUS_CLOSED ? STATUS_CLOSED : (size_t)status;
}

struct figures share_figures(const struct figures *queue, const struct figures *vo)
{
    struct figures share = *queue;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (figure_applies(figure, SCOPE_VO) &&
            (!figure_is_lasting(figure) || vo->of[figure] != UNKNOWN))
            share.of[figure] = vo->of[figure];
    return share;
}

void glue1_view_attributes(struct attributes *list, const struct figures *figures)
{
    add_text(list, "GlueCEStateStatus", status_names[status_index(OF(STATUS))]);
    add_glue1_count(list, "GlueCEStateRunningJobs", figures, FIGURE_RUNNING_JOBS);
    add_glue1_count(list, "GlueCEStateWaitingJobs", figures, FIGURE_WAITING_JOBS);
    add_glue1_count(list, "GlueCEStateTotalJobs", figures, FIGURE_TOTAL_JOBS);
    add_glue1_count(list, "GlueCEStateFreeJobSlots", figures, FIGURE_FREE_JOB_SLOTS);
    add_number(list, "GlueCEStateEstimatedResponseTime",
               min64(known_or(OF(ESTIMATED_RESPONSE_TIME), UNLIMITED), NO_DATA_SECONDS));
    add_number(list, "GlueCEStateWorstResponseTime",
               min64(known_or(OF(WORST_RESPONSE_TIME), UNLIMITED), NO_DATA_SECONDS));
    add_limit(list, "GlueCEPolicyMaxRunningJobs", OF(MAX_RUNNING_JOBS), OF(MAX_TOTAL_JOBS));
}

/* GLUE 1's "Max" is what a job gets without asking, and "MaxObtainable" what it may ask for. */
static void add_glue1_times(struct attributes *list, const char *name, const char *obtainable,
                            int64_t default_s, int64_t most_s)
{
    add_limit(list, name, minutes(known_or(default_s, most_s)), minutes(most_s));
    add_limit(list, obtainable, minutes(most_s), UNLIMITED);
}

void glue1_ce_attributes(struct attributes *list, const struct snapshot *snapshot,
                         const struct figures *figures)
{
    add_text(list, "GlueCEInfoLRMSVersion", snapshot->version);
    add_glue1_count(list, "GlueCEInfoTotalCPUs", figures, FIGURE_TOTAL_CPUS);
    add_glue1_count(list, "GlueCEStateFreeCPUs", figures, FIGURE_FREE_CPUS);
    glue1_view_attributes(list, figures);
    add_glue1_count(list, "GlueCEPolicyAssignedJobSlots", figures, FIGURE_TOTAL_CPUS);
    add_glue1_times(list, "GlueCEPolicyMaxWallClockTime", "GlueCEPolicyMaxObtainableWallClockTime",
                    OF(DEFAULT_WALL_TIME), OF(MAX_WALL_TIME));
    add_glue1_times(list, "GlueCEPolicyMaxCPUTime", "GlueCEPolicyMaxObtainableCPUTime",
                    OF(DEFAULT_CPU_TIME), OF(MAX_CPU_TIME));
    add_limit(list, "GlueCEPolicyMaxWaitingJobs", OF(MAX_WAITING_JOBS), OF(MAX_TOTAL_JOBS));
    add_limit(list, "GlueCEPolicyMaxTotalJobs", OF(MAX_TOTAL_JOBS), UNLIMITED);
    add_limit(list, "GlueCEPolicyMaxSlotsPerJob", OF(MAX_SLOTS_PER_JOB), UNLIMITED);
}

const char *glue2_serving_state(int64_t status)
{
    static const char *const states[] = {"production", "queueing", "draining", "closed"};
    return states[status_index(status)];
}

/* GLUE 2 counts suspended jobs apart. */
static int64_t glue2_waiting_jobs(const struct figures *figures)
{
    if (OF(WAITING_JOBS) == UNKNOWN)
        return UNKNOWN;
    return max64(OF(WAITING_JOBS) - known_or(OF(SUSPENDED_JOBS), 0), 0);
}

/* EGI's profile demands both times of a share, and refuses GLUE 1's placeholder. */
static int64_t glue2_waiting_time(const struct figures *figures, enum figure figure)
{
    if (!has_data(figures))
        return UNKNOWN;
    return min64(known_or(figures->of[figure], UNLIMITED), UNDEFINED_NUMBER);
}

static int64_t requested_slots(const struct figures *figures)
{
    if (OF(QUEUED_CORES) == UNKNOWN)
        return UNKNOWN;
    return capped_sum(capped_sum(OF(QUEUED_CORES), known_or(OF(HELD_CORES), 0)),
                      capped_sum(known_or(OF(DEFERRED_CORES), 0), known_or(OF(OTHER_CORES), 0)));
}

/* "4 12:1740": the default job's slots, then slots:seconds for shorter jobs. */
static void add_slots_with_duration(struct attributes *list, const char *name, int64_t slots,
                                    struct shorter_jobs shorter)
{
    char *text = list->slots_with_duration;
    size_t size = sizeof list->slots_with_duration;
    size_t length = (size_t)snprintf(text, size, "%" PRId64, slots);
    for (size_t i = 0; i < shorter.count; i++)
        length += (size_t)snprintf(text + length, size - length, " %" PRId64 ":%" PRId64,
                                   shorter.steps[i].slots, shorter.steps[i].walltime_s);
    add(list, (struct attribute){name, slots == UNKNOWN ? NULL : text, UNKNOWN, false});
}

void glue2_share_attributes(struct attributes *list, const struct figures *figures,
                            struct shorter_jobs shorter)
{
#define SHARE(name) list, "GLUE2ComputingShare" name
    add_text(SHARE("ServingState"), glue2_serving_state(OF(STATUS)));
    add_number(SHARE("RunningJobs"), OF(RUNNING_JOBS));
    add_number(SHARE("WaitingJobs"), glue2_waiting_jobs(figures));
    add_number(SHARE("SuspendedJobs"), OF(SUSPENDED_JOBS));
    add_number(SHARE("TotalJobs"), OF(TOTAL_JOBS));
    add_number(SHARE("FreeSlots"), OF(FREE_JOB_SLOTS));
    add_slots_with_duration(SHARE("FreeSlotsWithDuration"), OF(FREE_JOB_SLOTS), shorter);
    add_number(SHARE("UsedSlots"), OF(RUNNING_CORES));
    add_number(SHARE("RequestedSlots"), requested_slots(figures));
    add_number(SHARE("EstimatedAverageWaitingTime"),
               glue2_waiting_time(figures, FIGURE_ESTIMATED_RESPONSE_TIME));
    add_number(SHARE("EstimatedWorstWaitingTime"),
               glue2_waiting_time(figures, FIGURE_WORST_RESPONSE_TIME));
    add_limit(SHARE("MaxWallTime"), OF(MAX_WALL_TIME), UNLIMITED);
    add_limit(SHARE("DefaultWallTime"), OF(DEFAULT_WALL_TIME), OF(MAX_WALL_TIME));
    add_limit(SHARE("MaxCPUTime"), OF(MAX_CPU_TIME), UNLIMITED);
    add_limit(SHARE("DefaultCPUTime"), OF(DEFAULT_CPU_TIME), OF(MAX_CPU_TIME));
    add_limit(SHARE("MaxRunningJobs"), OF(MAX_RUNNING_JOBS), OF(MAX_TOTAL_JOBS));
    add_limit(SHARE("MaxWaitingJobs"), OF(MAX_WAITING_JOBS), OF(MAX_TOTAL_JOBS));
    add_limit(SHARE("MaxTotalJobs"), OF(MAX_TOTAL_JOBS), UNLIMITED);
    add_limit(SHARE("MaxSlotsPerJob"), OF(MAX_SLOTS_PER_JOB), UNLIMITED);
    add_limit(SHARE("MaxMainMemory"), OF(MAX_MAIN_MEMORY), UNLIMITED);
#undef SHARE
}

void glue2_service_attributes(struct attributes *list, const struct snapshot *snapshot)
{
    const struct figures *figures = &snapshot->cluster;
    add_number(list, "GLUE2ComputingServiceRunningJobs", OF(RUNNING_JOBS));
    add_number(list, "GLUE2ComputingServiceWaitingJobs", glue2_waiting_jobs(figures));
    add_number(list, "GLUE2ComputingServiceSuspendedJobs", OF(SUSPENDED_JOBS));
    add_number(list, "GLUE2ComputingServiceTotalJobs", OF(TOTAL_JOBS));
}

void glue2_manager_attributes(struct attributes *list, const struct snapshot *snapshot)
{
    add_text(list, "GLUE2ManagerProductVersion", snapshot->version);
    add_number(list, "GLUE2ComputingManagerTotalSlots", snapshot->cluster.of[FIGURE_TOTAL_CPUS]);
}

void attribute_write(struct ldif_writer *writer, const struct attribute *attribute)
{
    if (attribute->text)
        ldif_text(writer, attribute->name, attribute->text);
    else
        ldif_number(writer, attribute->name, attribute->number);
}

void attributes_write(struct ldif_writer *writer, const struct attributes *list)
{
    for (size_t i = 0; i < list->count; i++)
        attribute_write(writer, &list->items[i]);
}

struct glue2_time glue2_time(int64_t time)
{
    struct glue2_time formatted = {""};
    struct tm utc;
    if (gmtime_r(&(time_t){time}, &utc))
        strftime(formatted.text, sizeof formatted.text, "%Y-%m-%dT%H:%M:%SZ", &utc);
    return formatted;
}
