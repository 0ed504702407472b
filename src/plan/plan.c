#include "plan/plan.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/number.h"
#include "estimate/estimate.h"
#include "plan/candidate.h"

#define STEP_BUDGET 900000000
#define PROBE_STEPS 5000000
#define ALLOCATION_COST 1000 /* which bounds their memory too */
/* A job past its limit, or on its way out, is given this long. */
#define GRACE_S 60
/* An array's first allocations are of one round each, which fills small holes best. */
#define SINGLE_ROUNDS 100

struct planner {
    const struct cluster *cluster;
    const struct config *config;
    struct supply supply;
    struct caps caps;
    int64_t step_budget;
    bool cut_short;
    struct candidate *candidates; /* of the job in hand; room for one in each queue */
    size_t candidate_count;
    uint64_t *visits; /* for each queue, the last turn that looked at it */
    uint64_t turn;
};

/* What a job asks for. */
struct request {
    const struct owner *owner;
    const char *name;
    int64_t cores, walltime_s;
};

static int64_t duration_in(const struct planner *planner, uint32_t index, int64_t walltime_s)
{
    const struct queue *queue = index == NOT_FOUND ? NULL : &planner->cluster->queues[index];
    if (queue && walltime_s == UNKNOWN)
        walltime_s = queue->default_walltime_s;
    if (queue && !is_finite(walltime_s))
        walltime_s = queue->max_walltime_s;
    if (!is_finite(walltime_s))
        walltime_s = planner->config->priority.assumed_walltime_s;
    return walltime_s > TIME_LIMIT ? UNLIMITED : max64(walltime_s, 1);
}

static int compare_ends(const void *left, const void *right)
{
    const struct allocation *a = left, *b = right;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    return (a->job > b->job) - (a->job < b->job);
}

static void book_running(struct plan *plan)
{
    const struct cluster *cluster = plan->cluster;
    for (uint32_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        if (!job_holds_cpus(job))
            continue;
        const struct queue_set *set = &cluster->queue_sets[job->queues];
        uint32_t queue = set->count ? set->members[0] : NOT_FOUND;
        int64_t end = end_after(job->start_time == UNKNOWN ? cluster->now : job->start_time,
                                duration_in(plan->planner, queue, job->walltime_s));
        *APPEND(plan->running, plan->running_count) = (struct allocation){
            .job = i,
            .queue = queue,
            .tasks = job->tasks,
            .rounds = 1,
            .start = cluster->now,
            .end = job->state == JOB_EXITING || end <= cluster->now ? cluster->now + GRACE_S : end,
            .cores = (int64_t)job->cores * job->tasks,
        };
    }
    if (plan->running_count > 1)
        qsort(plan->running, plan->running_count, sizeof *plan->running, compare_ends);
}

/* A queue that shows no CPUs at all is disabled or waits for nodes: its size is not known. */
static int64_t most_cores(const struct queue *queue, const struct reach *reach)
{
    bool sized = !reach->unknown && !queue->routes && reach->capacity_cpus > 0;
    int64_t most = sized ? reach->capacity_cpus : UNLIMITED;
    if (queue->max_job_cores != UNKNOWN)
        most = min64(most, queue->max_job_cores);
    return queue->max_running_cores == UNKNOWN ? most : min64(most, queue->max_running_cores);
}

int64_t plan_most_cores(const struct plan *plan, uint32_t queue)
{
    return most_cores(&plan->cluster->queues[queue], &plan->planner->supply.reaches[queue]);
}

static enum plan_outcome judge_queue(const struct queue *queue, const struct reach *reach,
                                     const struct request *request)
{
    if (exceeds(request->walltime_s, queue->max_walltime_s))
        return PLAN_TOO_LONG;
    if (request->cores > most_cores(queue, reach))
        return PLAN_TOO_WIDE;
    if (queue->listed && (queue->status == STATUS_QUEUEING || queue->status == STATUS_CLOSED))
        return PLAN_QUEUE_STOPPED;
    if (reach->unknown)
        return PLAN_CPUS_UNKNOWN;
    if (request->cores > reach->cpus || exceeds(request->cores, queue->total_cpus))
        return PLAN_NODES_DOWN;
    return PLAN_STARTS;
}

/* Adds a candidate for each queue that could run the job, through routing queues too. */
/* NOLINTNEXTLINE(misc-no-recursion): each queue is visited once */
static enum plan_outcome add_candidates(struct planner *planner, const struct queue_set *set,
                                        const struct request *request)
{
    enum plan_outcome best = PLAN_NO_QUEUE;
    for (size_t i = 0; i < set->count; i++) {
        uint32_t index = set->members[i];
        const struct queue *queue = &planner->cluster->queues[index];
        struct reach *reach = &planner->supply.reaches[index];
        if (planner->visits[index] == planner->turn)
            continue;
        planner->visits[index] = planner->turn;

        enum plan_outcome outcome = PLAN_QUEUE_STOPPED;
        if (!queue->routes)
            outcome = judge_queue(queue, reach, request);
        else if (queue->status == STATUS_PRODUCTION || queue->status == STATUS_DRAINING)
            outcome = add_candidates(planner, &planner->cluster->queue_sets[queue->destinations],
                                     request);
        best = outcome < best ? outcome : best;
        if (outcome == PLAN_STARTS && !queue->routes)
            planner->candidates[planner->candidate_count++] = (struct candidate){
                .queue = index,
                .supply = &planner->supply,
                .reach = reach,
                .caps = caps_of_job(&planner->caps, index, request->owner, request->name,
                                    request->cores),
                .need = {request->cores, duration_in(planner, index, request->walltime_s)},
            };
    }
    return best;
}

static enum plan_outcome find_candidates(struct planner *planner, const struct queue_set *set,
                                         struct request request)
{
    planner->turn++;
    planner->candidate_count = 0;
    request.cores = max64(request.cores, 1);
    return add_candidates(planner, set, &request);
}

/* The candidate where a task starts first, or NULL. */
static struct candidate *first_candidate(struct planner *planner, int64_t not_before,
                                         int64_t *start)
{
    struct candidate *first = NULL;
    *start = UNLIMITED;
    for (size_t i = 0; i < planner->candidate_count && not_before < *start; i++) {
        int64_t here = candidate_earliest(&planner->candidates[i], not_before);
        if (here < *start) {
            *start = here;
            first = &planner->candidates[i];
        }
    }
    return planner->step_budget > 0 ? first : NULL;
}

static enum plan_outcome why_no_start(const struct planner *planner)
{
    if (planner->step_budget <= 0)
        return PLAN_CUT_SHORT;
    for (size_t i = 0; i < planner->candidate_count; i++)
        if (candidate_width(&planner->candidates[i]) > 0)
            return PLAN_BEYOND_HORIZON;
    return PLAN_AT_LIMIT;
}

/* In whole minutes, as people and schedulers count walltimes. */
static int64_t hole_now(const struct planner *planner)
{
    const struct cluster *cluster = planner->cluster;
    int64_t hole_s = 0;
    for (size_t i = 0; i < planner->candidate_count; i++) {
        const struct candidate *candidate = &planner->candidates[i];
        int64_t most_s = min64(candidate->need.duration_s, PLAN_HORIZON_S);
        if (!exceeds(candidate->need.units, cluster->queues[candidate->queue].free_cpus))
            hole_s = max64(hole_s, candidate_longest(candidate, cluster->now, 1, 1, most_s));
    }
    if (cluster->backfill_resolution_s > 0)
        hole_s -=
            (cluster->now + hole_s + planner->supply.margin_s) % cluster->backfill_resolution_s;
    hole_s -= hole_s % MINUTE_S;
    return hole_s > GRACE_S ? hole_s : 0;
}

/* An array cannot be done before this, even with all its queues to itself. Until then each task
 * hands its cores to the next, so that many rounds can be booked at once. */
static int64_t busy_until(const struct planner *planner, int64_t start, int64_t tasks)
{
    int64_t width = 0, shortest_s = PLAN_HORIZON_S;
    for (size_t i = 0; i < planner->candidate_count; i++) {
        width += candidate_width(&planner->candidates[i]);
        shortest_s = min64(shortest_s, planner->candidates[i].need.duration_s);
    }
    return min64(start + tasks / max64(width, 1) * shortest_s,
                 planner->cluster->now + PLAN_HORIZON_S);
}

static struct allocation book(struct candidate *candidate, int64_t start, int64_t tasks_left,
                              int64_t until)
{
    int64_t duration_s = candidate->need.duration_s;
    int64_t tasks =
        tasks_left == 1 ? 1 : min64(tasks_left, candidate_room(candidate, start, duration_s));
    int64_t rounds = min64((until - start) / duration_s, tasks_left / tasks);
    rounds = rounds > 1 ? candidate_longest(candidate, start, tasks, duration_s, rounds) : 1;
    *candidate->supply->step_budget -= ALLOCATION_COST;
    return (struct allocation){
        .queue = candidate->queue,
        .tasks = (uint32_t)tasks,
        .rounds = (uint32_t)rounds,
        .start = start,
        .end = end_after(start, rounds * duration_s),
        .cores = tasks * candidate->need.units,
        .backfills = candidate_take(candidate, start, rounds * duration_s, tasks),
    };
}

static void book_tasks(struct plan *plan, struct planned_job *planned, int64_t not_before)
{
    struct planner *planner = plan->planner;
    const struct job *job = &plan->cluster->jobs[planned->rank.job];
    int64_t start = not_before, until = 0, awaited_until = 0;
    planned->first_allocation = plan->allocation_count;
    while (planned->planned_tasks < job->tasks) {
        int64_t tasks_left = job->tasks - planned->planned_tasks;
        struct candidate *candidate = first_candidate(planner, start, &start);
        if (!candidate) {
            planned->outcome = why_no_start(planner);
            awaited_until = planned->outcome == PLAN_BEYOND_HORIZON ? UNLIMITED : awaited_until;
            break;
        }
        /* A job that waits for a time or a limit is not overtaken by those that use its CPUs. */
        bool waits_for_cpus = job->state == JOB_QUEUED && candidate->caps.count == 0;
        int64_t cpus_at = waits_for_cpus ? start : candidate_first_cpus(candidate);
        if (start >= until && plan->allocation_count - planned->first_allocation >= SINGLE_ROUNDS)
            until = busy_until(planner, start, tasks_left);
        struct allocation allocation = book(candidate, start, tasks_left, until);
        allocation.job = planned->rank.job;
        *APPEND(plan->allocations, plan->allocation_count) = allocation;
        planned->planned_tasks += allocation.tasks * allocation.rounds;
        if (waits_for_cpus && allocation.rounds > 1)
            cpus_at = allocation.end - candidate->need.duration_s;
        awaited_until = max64(awaited_until, cpus_at);
    }
    for (size_t i = 0; job->state == JOB_QUEUED && i < planner->candidate_count; i++)
        candidate_await(&planner->candidates[i], awaited_until);
    planned->allocation_count = plan->allocation_count - planned->first_allocation;
    if (planned->allocation_count > 0) {
        planned->start = plan->allocations[planned->first_allocation].start;
        planned->backfills = plan->allocations[planned->first_allocation].backfills;
    }
}

/* A limit that stops the job now can be planned for only if it is one that we see used up. */
static bool limit_is_known(const struct planner *planner)
{
    for (size_t i = 0; i < planner->candidate_count; i++)
        if (!candidate_is_capped(&planner->candidates[i]))
            return false;
    return true;
}

static enum plan_outcome judge_job(struct planner *planner, uint32_t index)
{
    const struct cluster *cluster = planner->cluster;
    const struct job *job = &cluster->jobs[index];
    enum plan_outcome outcome = find_candidates(
        planner, &cluster->queue_sets[job->queues],
        (struct request){&cluster->owners[job->owner], cluster_job_detail(cluster, index).name,
                         job->cores, job->walltime_s});
    if (outcome == PLAN_TOO_WIDE || outcome == PLAN_TOO_LONG)
        return outcome;
    if (job->state != JOB_QUEUED && (job->state != JOB_DEFERRED || job->eligible_time == UNKNOWN))
        return PLAN_NOT_ELIGIBLE;
    if (outcome != PLAN_STARTS && outcome != PLAN_CPUS_UNKNOWN)
        return outcome;
    if (job->blocked_by == BLOCKED_BY_REQUEST)
        return PLAN_UNMET;
    return job->blocked_by == BLOCKED_BY_LIMIT && !limit_is_known(planner) ? PLAN_AT_LIMIT
                                                                           : outcome;
}

static void plan_job(struct plan *plan, struct planned_job *planned, const struct job *focus)
{
    const struct job *job = &plan->cluster->jobs[planned->rank.job];
    int64_t now = plan->cluster->now;
    planned->outcome = judge_job(plan->planner, planned->rank.job);
    if (planned->outcome != PLAN_STARTS)
        return;
    if (job == focus && job->state == JOB_QUEUED && plan->planner->step_budget > 0)
        plan->focus_hole_s = hole_now(plan->planner);
    if (plan->planner->step_budget > 0)
        book_tasks(plan, planned, job->state == JOB_QUEUED ? now : max64(now, job->eligible_time));
    else
        planned->outcome = PLAN_CUT_SHORT;
    plan->planner->cut_short |= planned->outcome == PLAN_CUT_SHORT;
}

static void open_planner(struct plan *plan, const struct config *config, int64_t step_budget)
{
    const struct cluster *cluster = plan->cluster;
    struct planner *planner = plan->planner = xcalloc(1, sizeof *planner);
    planner->cluster = cluster;
    planner->config = config;
    planner->step_budget = step_budget;
    planner->candidates = xcalloc(cluster->queue_count, sizeof *planner->candidates);
    planner->visits = xcalloc(cluster->queue_count, sizeof *planner->visits);
    book_running(plan);
    supply_open(&planner->supply, cluster, plan->running, plan->running_count,
                &planner->step_budget);
    caps_open(&planner->caps, cluster, config, &planner->supply, plan->running,
              plan->running_count);
}

struct plan *plan_make(const struct cluster *cluster, const struct config *config,
                       struct plan_options options)
{
    struct plan *plan = xcalloc(1, sizeof *plan);
    plan->cluster = cluster;
    struct ranked_job *ranks =
        ranking_make(&plan->ranking, cluster, config, options.past_use, &plan->job_count);
    plan->jobs = xcalloc(plan->job_count, sizeof *plan->jobs);
    for (size_t i = 0; i < plan->job_count; i++)
        plan->jobs[i] = (struct planned_job){.rank = ranks[i], .start = UNKNOWN};
    free(ranks);

    open_planner(plan, config, options.step_budget ? options.step_budget : STEP_BUDGET);
    /* Schedulers keep no room for a deferred job, so those come after all that are queued. */
    for (int queued = 1; queued >= 0; queued--)
        for (size_t i = 0; i < plan->job_count; i++)
            if ((cluster->jobs[plan->jobs[i].rank.job].state == JOB_QUEUED) == queued)
                plan_job(plan, &plan->jobs[i], options.focus);
    return plan;
}

struct plan_probe plan_probe(const struct plan *plan, uint32_t queue, uint32_t vo, int64_t cores,
                             int64_t walltime_s)
{
    struct planner *planner = plan->planner;
    const struct owner owner = {.user = "", .group = "", .vo_label = "", .vo = vo};
    struct plan_probe probe = {.start = UNKNOWN};
    probe.outcome = find_candidates(planner, &(struct queue_set){&queue, 1},
                                    (struct request){&owner, "", cores, walltime_s});
    if (probe.outcome == PLAN_STARTS && planner->cut_short)
        probe.outcome = PLAN_CUT_SHORT;
    if (probe.outcome != PLAN_STARTS)
        return probe;

    int64_t start;
    planner->step_budget = max64(planner->step_budget, PROBE_STEPS);
    probe.hole_s = hole_now(planner);
    if (first_candidate(planner, plan->cluster->now, &start))
        probe.start = start;
    else
        probe.outcome = why_no_start(planner);
    return probe;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    caps_close(&plan->planner->caps);
    supply_close(&plan->planner->supply);
    free(plan->planner->candidates);
    free(plan->planner->visits);
    free(plan->planner);
    ranking_free(&plan->ranking);
    free(plan->jobs);
    free(plan->running);
    free(plan->allocations);
    free(plan);
}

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

static int64_t tasks_started_by(const struct allocation *allocations, size_t count, int64_t time)
{
    int64_t tasks = 0;
    for (const struct allocation *one = allocations;
         one != END_OF(allocations, count) && one->start <= time; one++) {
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
        if (tasks_started_by(plan->allocations + job->first_allocation, job->allocation_count,
                             middle) > nth)
            by = middle;
        else
            before = middle;
    }
    return by;
}

static void add_load(const struct allocation *allocation, bool running, int64_t now,
                     double stretch_s, struct plan_load *loads, size_t count)
{
    double from = (double)(allocation->start - now) / stretch_s;
    double to = fmin((double)(allocation->end - now) / stretch_s, (double)count);
    for (size_t i = (size_t)from; (double)i < to; i++) {
        double *cores = running                 ? &loads[i].running
                        : allocation->backfills ? &loads[i].backfilled
                                                : &loads[i].planned;
        *cores += (double)allocation->cores * (fmin(to, (double)i + 1) - fmax(from, (double)i));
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
    for (size_t i = 0; i < plan->allocation_count; i++)
        add_load(&plan->allocations[i], false, now, stretch_s, loads, count);
}
