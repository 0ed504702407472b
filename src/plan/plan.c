#include "plan/plan.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/number.h"
#include "plan/candidate.h"

#define STEP_BUDGET 900000000
#define PROBE_STEPS 5000000
#define JUDGEMENT_COST 1000
#define ALLOCATION_COST 1000 /* which bounds their memory too */
/* A job past its limit, or on its way out, is given this long. */
#define GRACE_S 60
/* An array's first allocations are of one round each, which fills small holes best. */
#define SINGLE_ROUNDS 100

/* Jobs of more kinds than this share no searches. */
#define CACHE_LIMIT 4096

struct planner {
    const struct cluster *cluster;
    struct capacity *capacity;
    struct schedule schedule;
    int64_t step_budget;
    bool cut_short;
    struct candidate *candidates; /* of the job in hand; room for one in each queue */
    size_t candidate_count;
    struct intern_table cache_keys;
    struct search_cache *caches; /* by number in cache_keys */
};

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
                                cluster_job_length(cluster, queue, job->walltime_s));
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

/* What one search learns holds for later jobs whose pieces are the same. */
static struct search_cache *cache_for(struct planner *planner, const struct placement *job)
{
    const struct shape *shape = &job->shape;
    int64_t key[RESOURCE_COUNT + 1] = {
        (int64_t)job->queue << 8 | shape->memory_unit << 3 | shape->whole_nodes << 2 |
        (job->pieces == 1 || shape->apart) << 1 | (job->pieces == 1 || shape->pieces > 0)};
    size_t length = 1;
    for (enum resource resource = RESOURCE_CORES; job->needs >> resource; resource++)
        key[length++] = resource == RESOURCE_MEMORY && shape->memory_unit == MEMORY_PER_CPU
                            ? shape->need.of[resource]
                            : job->piece.of[resource];
    struct intern_table *keys = &planner->cache_keys;
    uint32_t number = keys->count < CACHE_LIMIT
                          ? intern_add_bytes(keys, key, length * sizeof *key)
                          : intern_find_bytes(keys, key, length * sizeof *key);
    return number == NOT_FOUND ? NULL : &planner->caches[number];
}

static enum plan_outcome outcome_of(const struct planner *planner, const struct verdict *verdict)
{
    switch (verdict->refusal) {
    case REFUSAL_NONE:
        break;
    case REFUSAL_CORES:
        return PLAN_TOO_WIDE;
    case REFUSAL_TOO_LARGE:
        return PLAN_TOO_LARGE;
    case REFUSAL_WALLTIME:
        return PLAN_TOO_LONG;
    default:
        return PLAN_NO_QUEUE;
    }
    if (verdict->limited_by == LIMITED_BY_STATUS)
        return PLAN_QUEUE_STOPPED;
    return planner->capacity->pools.of_queue[verdict->job.queue].unknown ? PLAN_CPUS_UNKNOWN
                                                                         : PLAN_STARTS;
}

/* Adds a candidate if the queue, or the one that it routes to, could run the job. */
static enum plan_outcome add_candidate(struct planner *planner, struct request request)
{
    struct verdict verdict = capacity_admit(planner->capacity, request);
    enum plan_outcome outcome = outcome_of(planner, &verdict);
    if (outcome != PLAN_STARTS)
        return outcome;
    const struct placement *job = &verdict.job;
    /* Only the one who submits a job can mean "unlimited": one that waits gets its queue's limit.
     */
    int64_t duration_s = request.size.walltime_s == UNLIMITED
                             ? UNLIMITED
                             : cluster_job_length(planner->cluster, job->queue,
                                                  job->shape.need.of[RESOURCE_WALLTIME]);
    if (!candidate_set(&planner->candidates[planner->candidate_count], &planner->schedule, job,
                       duration_s, cache_for(planner, job)))
        return PLAN_NODES_DOWN;
    planner->candidate_count++;
    return PLAN_STARTS;
}

static struct request request_of(const struct cluster *cluster, const struct job *job,
                                 uint32_t queue)
{
    return (struct request){&cluster->owners[job->owner], queue, DEFAULT_JOB, job};
}

static enum plan_outcome find_candidates(struct planner *planner, const struct job *job)
{
    const struct queue_set *set = &planner->cluster->queue_sets[job->queues];
    enum plan_outcome best = PLAN_NO_QUEUE;
    planner->candidate_count = 0;
    for (size_t i = 0; i < set->count; i++) {
        enum plan_outcome outcome =
            add_candidate(planner, request_of(planner->cluster, job, set->members[i]));
        best = outcome < best ? outcome : best;
    }
    return best;
}

/* A pool's free room may lie on nodes that each have too little, so the nodes have the last word on
 * a start now. `job` is NULL where they have had it. */
static int64_t earliest_start(struct planner *planner, struct candidate *candidate,
                              const struct job *job, int64_t not_before)
{
    int64_t start = candidate_earliest(candidate, not_before);
    if (start != planner->cluster->now || !job ||
        capacity_judge(planner->capacity, request_of(planner->cluster, job, candidate->job.queue))
                .starts_now != 0)
        return start;
    planner->step_budget -= JUDGEMENT_COST;
    return candidate_earliest(candidate, candidate_next_release(candidate));
}

/* The candidate where a task starts first, or NULL. */
static struct candidate *first_candidate(struct planner *planner, const struct job *job,
                                         int64_t not_before, int64_t *start)
{
    struct candidate *first = NULL;
    *start = UNLIMITED;
    for (size_t i = 0; i < planner->candidate_count && not_before < *start; i++) {
        int64_t here = earliest_start(planner, &planner->candidates[i], job, not_before);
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

static int64_t hole_in_plan(const struct planner *planner)
{
    int64_t hole_s = 0;
    for (size_t i = 0; i < planner->candidate_count; i++) {
        const struct candidate *candidate = &planner->candidates[i];
        int64_t most_s = min64(candidate->duration_s, PLAN_HORIZON_S);
        if (!exceeds(candidate->job.shape.need.of[RESOURCE_CORES],
                     planner->cluster->queues[candidate->job.queue].free_cpus))
            hole_s =
                max64(hole_s, candidate_longest(candidate, planner->cluster->now, 1, 1, most_s));
    }
    return hole_s;
}

/* The longest walltime, up to `most_s`, with which the scheduler would start a new job now. */
static int64_t hole_on_nodes(struct planner *planner, struct request request, int64_t most_s)
{
    int64_t fits = 0, fails = most_s + 1;
    for (int64_t tried = 1; fails - fits > 1; tried = fits + (fails - fits) / 2) {
        request.size.walltime_s = tried;
        struct verdict verdict = capacity_judge(planner->capacity, request);
        if (planner->cluster->knows & KNOWS_PLANS ? verdict.starts_first : verdict.starts_now > 0)
            fits = tried;
        else
            fails = tried;
    }
    return fits;
}

/* In whole minutes, as people and schedulers count walltimes. */
static int64_t as_walltime(const struct planner *planner, int64_t hole_s)
{
    const struct cluster *cluster = planner->cluster;
    if (cluster->backfill_resolution_s > 0)
        hole_s -=
            (cluster->now + hole_s + planner->schedule.margin_s) % cluster->backfill_resolution_s;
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
        shortest_s = min64(shortest_s, planner->candidates[i].duration_s);
    }
    return min64(start + tasks / max64(width, 1) * shortest_s,
                 planner->cluster->now + PLAN_HORIZON_S);
}

static struct allocation book(struct candidate *candidate, int64_t start, int64_t tasks_left,
                              int64_t until)
{
    int64_t duration_s = candidate->duration_s;
    int64_t tasks =
        tasks_left == 1 ? 1 : min64(tasks_left, candidate_room(candidate, start, duration_s));
    int64_t rounds = min64((until - start) / duration_s, tasks_left / tasks);
    rounds = rounds > 1 ? candidate_longest(candidate, start, tasks, duration_s, rounds) : 1;
    *candidate->schedule->step_budget -= ALLOCATION_COST;
    return (struct allocation){
        .queue = candidate->job.queue,
        .tasks = (uint32_t)tasks,
        .rounds = (uint32_t)rounds,
        .start = start,
        .end = end_after(start, rounds * duration_s),
        .cores = tasks * candidate->job.shape.need.of[RESOURCE_CORES],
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
        struct candidate *candidate = first_candidate(planner, job, start, &start);
        if (!candidate) {
            planned->outcome = why_no_start(planner);
            awaited_until = planned->outcome == PLAN_BEYOND_HORIZON ? UNLIMITED : awaited_until;
            break;
        }
        /* A job that waits for a time or a limit is not overtaken by those that use its CPUs. */
        bool waits_for_cpus = job->state == JOB_QUEUED && candidate->limit_count == 0;
        int64_t cpus_at = waits_for_cpus ? start : candidate_first_room(candidate);
        if (start >= until && plan->allocation_count - planned->first_allocation >= SINGLE_ROUNDS)
            until = busy_until(planner, start, tasks_left);
        struct allocation allocation = book(candidate, start, tasks_left, until);
        allocation.job = planned->rank.job;
        *APPEND(plan->allocations, plan->allocation_count) = allocation;
        planned->planned_tasks += allocation.tasks * allocation.rounds;
        if (waits_for_cpus && allocation.rounds > 1)
            cpus_at = allocation.end - candidate->duration_s;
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

static enum plan_outcome judge_job(struct planner *planner, const struct job *job)
{
    enum plan_outcome outcome = find_candidates(planner, job);
    if (outcome >= PLAN_TOO_WIDE && outcome <= PLAN_TOO_LONG)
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
    planned->outcome = judge_job(plan->planner, job);
    if (planned->outcome != PLAN_STARTS)
        return;
    if (job == focus && job->state == JOB_QUEUED && plan->planner->step_budget > 0)
        plan->focus_hole_s = as_walltime(plan->planner, hole_in_plan(plan->planner));
    if (plan->planner->step_budget > 0)
        book_tasks(plan, planned, job->state == JOB_QUEUED ? now : max64(now, job->eligible_time));
    else
        planned->outcome = PLAN_CUT_SHORT;
    plan->planner->cut_short |= planned->outcome == PLAN_CUT_SHORT;
}

static void open_planner(struct plan *plan, int64_t step_budget)
{
    struct planner *planner = plan->planner = xcalloc(1, sizeof *planner);
    planner->cluster = plan->cluster;
    planner->capacity = plan->capacity;
    planner->step_budget = step_budget;
    planner->candidates = xcalloc(plan->cluster->queue_count, sizeof *planner->candidates);
    planner->caches = xcalloc(CACHE_LIMIT, sizeof *planner->caches);
    book_running(plan);
    schedule_open(&planner->schedule, plan->capacity, plan->running, plan->running_count,
                  &planner->step_budget);
}

struct plan *plan_make(struct capacity *capacity, const struct config *config,
                       struct plan_options options)
{
    const struct cluster *cluster = capacity->cluster;
    struct plan *plan = xcalloc(1, sizeof *plan);
    plan->cluster = cluster;
    plan->capacity = capacity;
    struct ranked_job *ranks =
        ranking_make(&plan->ranking, cluster, config, options.past_use, &plan->job_count);
    plan->jobs = xcalloc(plan->job_count, sizeof *plan->jobs);
    for (size_t i = 0; i < plan->job_count; i++)
        plan->jobs[i] = (struct planned_job){.rank = ranks[i], .start = UNKNOWN};
    free(ranks);

    open_planner(plan, options.step_budget ? options.step_budget : STEP_BUDGET);
    /* Schedulers keep no room for a deferred job, so those come after all that are queued. */
    for (int queued = 1; queued >= 0; queued--)
        for (size_t i = 0; i < plan->job_count; i++)
            if ((cluster->jobs[plan->jobs[i].rank.job].state == JOB_QUEUED) == queued)
                plan_job(plan, &plan->jobs[i], options.focus);
    return plan;
}

struct plan_probe plan_probe(const struct plan *plan, struct request request,
                             const struct verdict *verdict)
{
    struct planner *planner = plan->planner;
    int64_t now = plan->cluster->now, start;
    if (verdict->starts_first)
        return (struct plan_probe){PLAN_STARTS, now, 0};
    planner->candidate_count = 0;
    planner->step_budget = max64(planner->step_budget, PROBE_STEPS);
    struct plan_probe probe = {add_candidate(planner, request), UNKNOWN, 0};
    if (probe.outcome == PLAN_STARTS && verdict->starts_now == UNKNOWN)
        probe.outcome = PLAN_CPUS_UNKNOWN;
    else if (probe.outcome == PLAN_STARTS && planner->cut_short)
        probe.outcome = PLAN_CUT_SHORT;
    else if (probe.outcome == PLAN_STARTS && verdict->not_before == UNKNOWN)
        probe.outcome = verdict->limited_by == LIMITED_BY_LIMIT ? PLAN_AT_LIMIT : PLAN_NODES_DOWN;
    if (probe.outcome != PLAN_STARTS)
        return probe;

    struct candidate *candidate = planner->candidates;
    int64_t longest_s = plan->cluster->knows & KNOWS_PLANS
                            ? min64(candidate->duration_s, PLAN_HORIZON_S)
                            : hole_in_plan(planner);
    probe.hole_s = as_walltime(planner, hole_on_nodes(planner, request, longest_s));
    bool found = first_candidate(planner, NULL, verdict->not_before, &start);
    if (found && start == now && verdict->starts_now == 0)
        found = first_candidate(planner, NULL, candidate_next_release(candidate), &start);
    if (found)
        probe.start = start;
    else
        probe.outcome = why_no_start(planner);
    return probe;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    struct planner *planner = plan->planner;
    schedule_close(&planner->schedule);
    for (size_t i = 0; i < plan->cluster->queue_count; i++)
        candidate_free(&planner->candidates[i]);
    for (size_t i = 0; i < planner->cache_keys.count; i++)
        search_cache_free(&planner->caches[i]);
    intern_free(&planner->cache_keys);
    free(planner->candidates);
    free(planner->caches);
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
                           "the queue's free CPUs or its limits cannot be read"},
    [PLAN_QUEUE_STOPPED] = {"queue_stopped", "queue stopped", "the queue starts no jobs"},
    [PLAN_NODES_DOWN] = {"nodes_down", "nodes down",
                         "the queue has too few CPUs that are not down, draining or reserved"},
    [PLAN_TOO_WIDE] = {"too_wide", "too wide", "the queue does not have or allow that many cores"},
    [PLAN_TOO_LARGE] = {"too_large", "too large",
                        "the queue does not have or allow that much memory, or such GPUs"},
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
