#include "plan/advice.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "plan/job_name.h"

static const struct wait_estimate no_estimate = {UNKNOWN, UNKNOWN};

static bool admits(const struct queue_view *queue, uint32_t vo)
{
    for (size_t i = 0; i < queue->vo_count; i++)
        if (queue->vos[i].vo == vo)
            return true;
    return vo == NOT_FOUND;
}

static bool is_reached(int64_t limit, int64_t count)
{
    return is_finite(limit) && count >= limit;
}

static enum refusal refuse(struct queue_advice *advice, enum refusal refusal, int64_t limit)
{
    advice->limit = limit;
    return refusal;
}

static enum refusal find_refusal(const struct plan *plan, struct new_job job,
                                 struct queue_advice *advice)
{
    const struct queue *queue = &plan->cluster->queues[advice->queue->queue];
    const int64_t *of = advice->queue->figures.of;
    enum plan_outcome outcome = advice->probe.outcome;
    int64_t most_cores = plan_most_cores(plan, advice->queue->queue);
    if (!admits(advice->queue, job.vo))
        return REFUSAL_VO;
    if (job.cores > most_cores)
        return refuse(advice, REFUSAL_CORES, most_cores);
    if (is_finite(queue->max_walltime_s) && job.walltime_s > queue->max_walltime_s)
        return refuse(advice, REFUSAL_WALLTIME, queue->max_walltime_s);
    if (outcome == PLAN_TOO_WIDE || outcome == PLAN_TOO_LONG || outcome == PLAN_NO_QUEUE)
        return REFUSAL_ROUTE;
    if (queue->status == STATUS_DRAINING || queue->status == STATUS_CLOSED)
        return REFUSAL_CLOSED;
    if (is_reached(queue->max_total_jobs, of[FIGURE_TOTAL_JOBS]))
        return refuse(advice, REFUSAL_FULL, queue->max_total_jobs);
    if (is_reached(queue->max_waiting_jobs, of[FIGURE_WAITING_JOBS]))
        return refuse(advice, REFUSAL_FULL, queue->max_waiting_jobs);
    return REFUSAL_NONE;
}

/* UNKNOWN comes last. */
static int compare_times(int64_t a, int64_t b)
{
    return ((uint64_t)a > (uint64_t)b) - ((uint64_t)a < (uint64_t)b);
}

static int compare_queues(const void *left, const void *right)
{
    const struct queue_advice *a = left, *b = right;
    int order = (a->refusal != REFUSAL_NONE) - (b->refusal != REFUSAL_NONE);
    order = order ? order : compare_times(a->wait.typical_s, b->wait.typical_s);
    order = order ? order : compare_times(a->wait.worst_s, b->wait.worst_s);
    order = order ? order : compare_times(a->probe.start, b->probe.start);
    return order ? order : strcmp(a->queue->name, b->queue->name);
}

static struct wait_estimate wait_of_shape(const struct plan *plan, struct estimator *estimator,
                                          struct job_shape shape, int64_t planned_start)
{
    shape.planned_wait_s = planned_start == UNKNOWN ? 0 : planned_start - plan->cluster->now;
    return estimator_job_wait(estimator, &shape);
}

static struct queue_advice advise_in_queue(const struct plan *plan, const struct queue_view *view,
                                           struct estimator *estimator, struct new_job job)
{
    /* To the planner, an unlimited job is one that gets its queue's limit. */
    int64_t walltime_s = min64(job.walltime_s, TIME_LIMIT + 1);
    struct queue_advice advice = {
        .queue = view,
        .limit = UNKNOWN,
        .wait = no_estimate,
        .probe = plan_probe(plan, view->queue, job.vo, job.cores, walltime_s),
    };
    advice.refusal = find_refusal(plan, job, &advice);
    if (advice.refusal != REFUSAL_NONE)
        advice.probe.start = UNKNOWN;
    else if (advice.probe.outcome <= PLAN_CPUS_UNKNOWN)
        advice.wait = wait_of_shape(
            plan, estimator, (struct job_shape){view->queue, job.vo, job.cores, job.walltime_s, 0},
            advice.probe.start);
    if (advice.probe.start == plan->cluster->now)
        advice.probe.hole_s = 0;
    return advice;
}

struct advice advise_new_job(const struct plan *plan, const struct snapshot *snapshot,
                             struct estimator *estimator, struct new_job job)
{
    struct advice advice = {job, xcalloc(snapshot->queue_count, sizeof *advice.queues), 0, 0,
                            false};
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        if (job.queue != NOT_FOUND && job.queue != snapshot->queues[i].queue)
            continue;
        struct queue_advice here = advise_in_queue(plan, &snapshot->queues[i], estimator, job);
        advice.queues[advice.queue_count++] = here;
        advice.taker_count += here.refusal == REFUSAL_NONE;
        advice.can_run |= here.refusal < REFUSAL_VO;
    }
    qsort(advice.queues, advice.queue_count, sizeof *advice.queues, compare_queues);
    return advice;
}

/* Among the records of one array, the more a record can tell, the higher. */
static int interest_of(const struct job *job)
{
    if (job->state == JOB_QUEUED)
        return job->obstacle == OBSTACLE_NONE ? 3 : 2;
    return !job_holds_cpus(job);
}

bool advice_find_job(const struct cluster *cluster, const char *typed, struct job_advice *advice)
{
    int best = 0;
    for (uint32_t i = 0, nth; i < cluster->job_count; i++) {
        enum name_match match = job_name_match(cluster, i, typed, &nth);
        if (match == MATCH_NONE || cluster->jobs[i].state == JOB_FINISHED)
            continue;
        /* Of the records that begin before a task, the last is the one that may hold it. */
        bool vague = match == MATCH_ARRAY;
        int score = vague ? 1 : 4 * (int)match + interest_of(&cluster->jobs[i]);
        if (score + vague > best) {
            best = score;
            *advice = (struct job_advice){.typed = typed, .job = i, .nth = nth, .vague = vague};
        }
    }
    return best > 0;
}

static struct wait_estimate wait_of_like_job(const struct plan *plan, const struct job *job,
                                             struct estimator *estimator)
{
    const struct cluster *cluster = plan->cluster;
    struct wait_estimate best = no_estimate;
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    for (size_t i = 0; i < set->count; i++) {
        struct job_shape shape = {set->members[i], cluster->owners[job->owner].vo, job->cores,
                                  job->walltime_s, 0};
        struct plan_probe probe =
            plan_probe(plan, shape.queue, shape.vo, shape.cores, shape.walltime_s);
        if (probe.outcome > PLAN_CPUS_UNKNOWN)
            continue;
        struct wait_estimate here = wait_of_shape(plan, estimator, shape, probe.start);
        if (compare_times(here.typical_s, best.typical_s) < 0)
            best = here;
    }
    return best;
}

static const struct booking *booking_at(const struct plan *plan, const struct planned_job *planned,
                                        int64_t start)
{
    for (size_t i = 0; start != UNKNOWN && i < planned->booking_count; i++) {
        const struct booking *one = &plan->bookings[planned->first_booking + i];
        if (one->start <= start && start < one->end &&
            (start - one->start) % ((one->end - one->start) / one->rounds) == 0)
            return one;
    }
    return NULL;
}

void advise_job(const struct plan *plan, struct estimator *estimator, struct job_advice *advice)
{
    const struct job *job = &plan->cluster->jobs[advice->job];
    advice->start = UNKNOWN;
    advice->can_run = true;
    advice->like_it = no_estimate;
    for (size_t i = 0; i < plan->job_count; i++)
        if (plan->jobs[i].rank.job == advice->job)
            advice->planned = &plan->jobs[i];
    if (!advice->planned)
        return;

    advice->start = plan_task_start(plan, advice->planned, advice->nth);
    advice->outcome = advice->start == UNKNOWN ? advice->planned->outcome : PLAN_STARTS;
    advice->booking = booking_at(plan, advice->planned, advice->start);
    advice->can_run = advice->outcome != PLAN_TOO_WIDE && advice->outcome != PLAN_TOO_LONG &&
                      advice->outcome != PLAN_NO_QUEUE;
    if (advice->nth == 0 && advice->start != plan->cluster->now)
        advice->hole_s = plan->focus_hole_s;
    if (job->state == JOB_QUEUED && advice->outcome <= PLAN_CPUS_UNKNOWN)
        advice->like_it = wait_of_like_job(plan, job, estimator);
}
