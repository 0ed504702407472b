#include "report/categories.h"

#define DEFERRED "Waiting (deferred)"

const struct category_info categories[CATEGORY_COUNT] = {
    [CATEGORY_CAPACITY] = {"Capacity", FIGURE_CAPACITY_CPUS, CHART_INK, CHART_DASHED_LINE, 0},
    [CATEGORY_CPUS_UP] = {"CPUs up", FIGURE_TOTAL_CPUS, CHART_GREY, CHART_LINE, 0},
    [CATEGORY_RUNNING_CORES] = {"Running", FIGURE_RUNNING_CORES, CHART_BLUE, CHART_AREA, 0},
    [CATEGORY_QUEUED_CORES] = {"Queued", FIGURE_QUEUED_CORES, CHART_ORANGE, CHART_AREA, 0},
    [CATEGORY_HELD_CORES] = {"Held", FIGURE_HELD_CORES, CHART_PINK, CHART_AREA, 0},
    [CATEGORY_DEFERRED_CORES] = {DEFERRED, FIGURE_DEFERRED_CORES, CHART_YELLOW, CHART_AREA, 0},
    [CATEGORY_SUSPENDED_CORES] = {"Suspended", FIGURE_SUSPENDED_CORES, CHART_RED, CHART_AREA, 0},
    [CATEGORY_OTHER_CORES] = {"Other", FIGURE_OTHER_CORES, CHART_GREY, CHART_AREA, 0},

    [CATEGORY_BUSY_NODES] = {"Busy", FIGURE_BUSY_NODES, CHART_BLUE, CHART_AREA, 0},
    [CATEGORY_FREE_NODES] = {"Partly free", FIGURE_FREE_NODES, CHART_SKY, CHART_AREA, 0},
    [CATEGORY_IDLE_NODES] = {"Idle", FIGURE_IDLE_NODES, CHART_GREEN, CHART_AREA, 0},
    [CATEGORY_DOWN_NODES] = {"Down", FIGURE_DOWN_NODES, CHART_RED, CHART_AREA, 0},
    [CATEGORY_OFFLINE_NODES] = {"Offline", FIGURE_OFFLINE_NODES, CHART_YELLOW, CHART_AREA, 0},
    [CATEGORY_OTHER_NODES] = {"Other", FIGURE_OTHER_NODES, CHART_GREY, CHART_AREA, 0},

    [CATEGORY_RUNNING_JOBS] = {"Running", FIGURE_RUNNING_JOBS, CHART_BLUE, CHART_AREA,
                               CATEGORY_EXITING_JOBS},
    [CATEGORY_EXITING_JOBS] = {"Exiting", FIGURE_EXITING_JOBS, CHART_SKY, CHART_AREA, 0},
    [CATEGORY_QUEUED_JOBS] = {"Queued", FIGURE_QUEUED_JOBS, CHART_ORANGE, CHART_AREA, 0},
    [CATEGORY_HELD_JOBS] = {"Held", FIGURE_HELD_JOBS, CHART_PINK, CHART_AREA, 0},
    [CATEGORY_DEFERRED_JOBS] = {DEFERRED, FIGURE_DEFERRED_JOBS, CHART_YELLOW, CHART_AREA, 0},
    [CATEGORY_SUSPENDED_JOBS] = {"Suspended", FIGURE_SUSPENDED_JOBS, CHART_RED, CHART_AREA, 0},
    [CATEGORY_TRANSITIONING_JOBS] = {"Transitioning", FIGURE_TRANSITIONING_JOBS, CHART_GREEN,
                                     CHART_AREA, 0},
    [CATEGORY_OTHER_JOBS] = {"Other", FIGURE_OTHER_JOBS, CHART_GREY, CHART_AREA,
                             CATEGORY_TRANSITIONING_JOBS},
    [CATEGORY_FINISHED_JOBS] = {"Finished", FIGURE_FINISHED_JOBS, CHART_INK, CHART_LINE, 0},
    [CATEGORY_ARRAY_PARENTS] = {"Array parents", FIGURE_ARRAY_PARENTS, CHART_INK, CHART_DASHED_LINE,
                                0},
};

int64_t category_value(enum category category, const struct figures *cluster)
{
    int64_t value = cluster->of[categories[category].figure];
    int64_t within = categories[category].without
                         ? cluster->of[categories[categories[category].without].figure]
                         : 0;
    return is_finite(value) && is_finite(within) ? value - within : value;
}
