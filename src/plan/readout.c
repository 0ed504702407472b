/* What can be read off a finished plan. */
#include <math.h>

#include "base/number.h"
#include "plan/plan.h"

const struct plan_outcome_text plan_outcome_texts[] = {
    [PLAN_STARTS] = {"planned", "planned", "its turn comes"},
    [PLAN_CUT_SHORT] = {"cut_short", "not reached", "the plan was cut short to bound its cost"},
    [PLAN_BEYOND_HORIZON] = {"beyond_horizon", "not in sight",
                             "the start lies behind jobs without a time limit, or 360 days away"},
    [PLAN_CPUS_UNKNOWN] = {"cpus_unknown", "CPUs unknown",
                           "the scheduler does not show the queue's free CPUs"},
    [PLAN_QUEUE_STOPPED] = {"queue_stopped", "queue stopped", "the queue starts no jobs"},
    [PLAN_NODES_DOWN] = {"nodes_down", "nodes down",
                         "the queue has too few CPUs that are not down, draining or reserved"},
    [PLAN_TOO_WIDE] = {"too_wide", "too wide", "the queue does not have or allow that many cores"},
    [PLAN_TOO_LONG] = {"too_long", "too long", "the walltime is above the queue's limit"},
    [PLAN_NO_QUEUE] = {"no_queue", "no queue", "no queue matches the request"},
    [PLAN_AT_LIMIT] = {"run_limit", "run limit",
                       "a run limit is reached, and there is no telling until when"},
    [PLAN_UNMET] = {"request_unmet", "request unmet",
                    "the scheduler cannot meet the request as things stand"},
    [PLAN_NOT_ELIGIBLE] = {"not_eligible", "not eligible",
                           "a hold, dependency, suspension or error is in the way"},
};

static int64_t tasks_started_by(const struct booking *bookings, size_t count, int64_t time)
{
    int64_t tasks = 0;
    for (const struct booking *one = bookings; one != END_OF(bookings, count) && one->start <= time;
         one++) {
        int64_t round_s = (one->end - one->start) / one->rounds;
        tasks += one->tasks * min64((time - one->start) / round_s + 1, one->rounds);
    }
    return tasks;
}

int64_t plan_task_start(const struct plan *plan, const struct planned_job *job, uint32_t nth)
{
    if (nth >= job->planned_tasks)
        return UNKNOWN;
    if (nth == 0)
        return job->start;
    int64_t before = job->start - 1, by = plan->cluster->now + PLAN_HORIZON_S;
    while (by - before > 1) {
        int64_t middle = before + (by - before) / 2;
        if (tasks_started_by(plan->bookings + job->first_booking, job->booking_count, middle) > nth)
            by = middle;
        else
            before = middle;
    }
    return by;
}

static void add_load(const struct booking *booking, bool running, int64_t now, double stretch_s,
                     struct plan_load *loads, size_t count)
{
    double from = (double)(booking->start - now) / stretch_s;
    double to = fmin((double)(booking->end - now) / stretch_s, (double)count);
    for (size_t i = (size_t)from; (double)i < to; i++) {
        double *cores = running              ? &loads[i].running
                        : booking->backfills ? &loads[i].backfilled
                                             : &loads[i].planned;
        *cores += (double)booking->cores * (fmin(to, (double)i + 1) - fmax(from, (double)i));
    }
}

void plan_loads(const struct plan *plan, int64_t until, struct plan_load *loads, size_t count)
{
    int64_t now = plan->cluster->now;
    double stretch_s = (double)max64(until - now, 1) / (double)count;
    for (size_t i = 0; i < count; i++)
        loads[i] = (struct plan_load){0};
    for (size_t i = 0; i < plan->running_count; i++)
        add_load(&plan->running[i], true, now, stretch_s, loads, count);
    for (size_t i = 0; i < plan->booking_count; i++)
        add_load(&plan->bookings[i], false, now, stretch_s, loads, count);
}
