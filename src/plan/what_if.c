#include "plan/what_if.h"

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

static enum refusal refuse(struct queue_answer *answer, enum refusal refusal, int64_t limit)
{
    answer->limit = limit;
    return refusal;
}

static enum refusal find_refusal(const struct plan *plan, struct new_job job,
                                 struct queue_answer *answer)
{
    const struct queue *queue = &plan->cluster->queues[answer->queue->queue];
    const int64_t *of = answer->queue->figures.of;
    enum plan_outcome outcome = answer->probe.outcome;
    int64_t most_cores = plan_most_cores(plan, answer->queue->queue);
    if (!admits(answer->queue, job.vo))
        return REFUSAL_VO;
    if (job.cores > most_cores)
        return refuse(answer, REFUSAL_CORES, most_cores);
    if (is_finite(queue->max_walltime_s) && job.walltime_s > queue->max_walltime_s)
        return refuse(answer, REFUSAL_WALLTIME, queue->max_walltime_s);
    if (outcome == PLAN_TOO_WIDE || outcome == PLAN_TOO_LONG || outcome == PLAN_NO_QUEUE)
        return REFUSAL_ROUTE;
    if (queue->status == STATUS_DRAINING || queue->status == STATUS_CLOSED)
        return REFUSAL_CLOSED;
    if (is_reached(queue->max_total_jobs, of[FIGURE_TOTAL_JOBS]))
        return refuse(answer, REFUSAL_FULL, queue->max_total_jobs);
    if (is_reached(queue->max_waiting_jobs, of[FIGURE_WAITING_JOBS]))
        return refuse(answer, REFUSAL_FULL, queue->max_waiting_jobs);
    return REFUSAL_NONE;
}

/* UNKNOWN comes last. */
static int compare_times(int64_t a, int64_t b)
{
    return ((uint64_t)a > (uint64_t)b) - ((uint64_t)a < (uint64_t)b);
}

static int compare_queues(const void *left, const void *right)
{
    const struct queue_answer *a = left, *b = right;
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

static struct queue_answer answer_in_queue(const struct plan *plan, const struct queue_view *view,
                                           struct estimator *estimator, struct new_job job)
{
    /* To the planner, an unlimited job is one that gets its queue's limit. */
    int64_t walltime_s = min64(job.walltime_s, TIME_LIMIT + 1);
    struct queue_answer answer = {
        .queue = view,
        .limit = UNKNOWN,
        .wait = no_estimate,
        .probe = plan_probe(plan, view->queue, job.vo, job.cores, walltime_s),
    };
    answer.refusal = find_refusal(plan, job, &answer);
    if (answer.refusal != REFUSAL_NONE)
        answer.probe.start = UNKNOWN;
    else if (answer.probe.outcome <= PLAN_CPUS_UNKNOWN)
        answer.wait = wait_of_shape(
            plan, estimator, (struct job_shape){view->queue, job.vo, job.cores, job.walltime_s, 0},
            answer.probe.start);
    if (answer.probe.start == plan->cluster->now)
        answer.probe.hole_s = 0;
    return answer;
}

struct what_if what_if_submitted(const struct plan *plan, const struct snapshot *snapshot,
                                 struct estimator *estimator, struct new_job job)
{
    struct what_if answer = {job, xcalloc(snapshot->queue_count, sizeof *answer.queues), 0, 0,
                             false};
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        if (job.queue != NOT_FOUND && job.queue != snapshot->queues[i].queue)
            continue;
        struct queue_answer here = answer_in_queue(plan, &snapshot->queues[i], estimator, job);
        answer.queues[answer.queue_count++] = here;
        answer.taker_count += here.refusal == REFUSAL_NONE;
        answer.can_run |= here.refusal < REFUSAL_VO;
    }
    qsort(answer.queues, answer.queue_count, sizeof *answer.queues, compare_queues);
    return answer;
}

/* Among the records of one array, the more a record can tell, the higher. */
static int interest_of(const struct job *job)
{
    if (job->state == JOB_QUEUED)
        return job->blocked_by == BLOCKED_BY_NOTHING ? 3 : 2;
    return !job_holds_cpus(job);
}

bool job_answer_find(const struct cluster *cluster, const char *typed, struct job_answer *answer)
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
            *answer = (struct job_answer){.typed = typed, .job = i, .nth = nth, .vague = vague};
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

static const struct allocation *allocation_at(const struct plan *plan,
                                              const struct planned_job *planned, int64_t start)
{
    for (size_t i = 0; start != UNKNOWN && i < planned->allocation_count; i++) {
        const struct allocation *one = &plan->allocations[planned->first_allocation + i];
        if (one->start <= start && start < one->end &&
            (start - one->start) % ((one->end - one->start) / one->rounds) == 0)
            return one;
    }
    return NULL;
}

void job_answer_fill(const struct plan *plan, struct estimator *estimator,
                     struct job_answer *answer)
{
    const struct job *job = &plan->cluster->jobs[answer->job];
    answer->start = UNKNOWN;
    answer->can_run = true;
    answer->like_it = no_estimate;
    for (size_t i = 0; i < plan->job_count; i++)
        if (plan->jobs[i].rank.job == answer->job)
            answer->planned = &plan->jobs[i];
    if (!answer->planned)
        return;

    answer->start = plan_task_start(plan, answer->planned, answer->nth);
    answer->outcome = answer->start == UNKNOWN ? answer->planned->outcome : PLAN_STARTS;
    answer->allocation = allocation_at(plan, answer->planned, answer->start);
    answer->can_run = answer->outcome != PLAN_TOO_WIDE && answer->outcome != PLAN_TOO_LONG &&
                      answer->outcome != PLAN_NO_QUEUE;
    if (answer->nth == 0 && answer->start != plan->cluster->now)
        answer->hole_s = plan->focus_hole_s;
    if (job->state == JOB_QUEUED && answer->outcome <= PLAN_CPUS_UNKNOWN)
        answer->like_it = wait_of_like_job(plan, job, estimator);
}
