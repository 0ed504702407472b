#include "plan/what_if.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "model/job_name.h"

static const struct wait_estimate no_estimate = {UNKNOWN, UNKNOWN};

/* UNKNOWN comes last. */
static int compare_times(int64_t a, int64_t b)
{
    return ((uint64_t)a > (uint64_t)b) - ((uint64_t)a < (uint64_t)b);
}

static int compare_queues(const void *left, const void *right)
{
    const struct queue_answer *a = left, *b = right;
    int order = (a->verdict.refusal != REFUSAL_NONE) - (b->verdict.refusal != REFUSAL_NONE);
    order = order ? order : compare_times(a->wait.typical_s, b->wait.typical_s);
    order = order ? order : compare_times(a->wait.worst_s, b->wait.worst_s);
    order = order ? order : compare_times(a->probe.start, b->probe.start);
    return order ? order : strcmp(a->queue->name, b->queue->name);
}

static int64_t planned_wait(const struct plan *plan, struct plan_probe probe)
{
    return probe.start == UNKNOWN ? 0 : probe.start - plan->cluster->now;
}

/* Whether the job is what its owner would get by asking for nothing. */
static bool is_default_job(const struct plan *plan, struct request request,
                           const struct placement *job)
{
    request.size = DEFAULT_JOB;
    const struct placement plain = capacity_admit(plan->capacity, request).job;
    return plain.queue == job->queue && plain.length_s == job->length_s &&
           plain.shape.memory_unit == job->shape.memory_unit &&
           memcmp(&plain.shape.need, &job->shape.need, sizeof job->shape.need) == 0;
}

static void answer_in_queue(const struct plan *plan, const struct estimator *estimator,
                            struct new_job job, struct queue_answer *answer)
{
    const struct verdict *verdict = &answer->verdict;
    const struct request request = {verdict->job.owner, answer->queue->queue, job.size, NULL};
    const struct submitter who = {job.user ? request.owner->vo : job.vo, job.user};
    answer->probe = plan_probe(plan, request, verdict);
    if (!is_default_job(plan, request, &verdict->job)) {
        answer->wait =
            estimator_job_wait(estimator, verdict, who, planned_wait(plan, answer->probe));
    } else {
        answer->wait = estimator_default_wait(estimator, verdict, who);
        /* The plan keeps room for every waiting job, and the published wait says that here the
         * scheduler does not. */
        if (verdict->starts_now > 0 && is_finite(answer->wait.typical_s) &&
            answer->wait.typical_s < MINUTE_S && planned_wait(plan, answer->probe) > 0)
            answer->probe.start = plan->cluster->now;
    }
    if (answer->probe.start == plan->cluster->now)
        answer->probe.hole_s = 0;
}

static void add_submitters(struct submitters *found, const struct cluster *cluster,
                           const struct submitters *among, const char *user)
{
    for (size_t i = 0; i < among->count; i++)
        if (text_equal(cluster->owners[among->owners[i]].user, user))
            *APPEND(found->owners, found->count) = among->owners[i];
}

struct submitters what_if_submitters(const struct cluster *cluster, const char *user, uint32_t vo)
{
    struct submitters found = {0};
    for (size_t i = 0; i < cluster->vo_count; i++)
        if (vo == NOT_FOUND || vo == i)
            add_submitters(&found, cluster, &cluster->vos[i].members, user);
    if (vo == NOT_FOUND && found.count == 0)
        add_submitters(&found, cluster, &cluster->outsiders, user);
    return found;
}

struct what_if what_if_submitted(const struct plan *plan, const struct snapshot *snapshot,
                                 struct estimator *estimator, struct new_job job)
{
    struct what_if answer = {job, xcalloc(snapshot->queue_count, sizeof *answer.queues), 0, 0,
                             false};
    struct submitters owners = {0};
    if (job.user)
        owners = what_if_submitters(plan->cluster, job.user, job.vo);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        uint32_t queue = snapshot->queues[i].queue;
        if (job.queue != NOT_FOUND && job.queue != queue)
            continue;
        struct queue_answer *here = &answer.queues[answer.queue_count++];
        *here = (struct queue_answer){
            .queue = &snapshot->queues[i],
            .verdict = job.user ? capacity_judge_best(plan->capacity, queue, &owners, job.size)
                                : capacity_judge_vo(plan->capacity, queue, job.vo, job.size),
            .wait = no_estimate,
            .probe.start = UNKNOWN,
        };
        if (here->verdict.refusal == REFUSAL_NONE)
            answer_in_queue(plan, estimator, job, here);
        answer.taker_count += here->verdict.refusal == REFUSAL_NONE;
        answer.can_run |= here->verdict.refusal < REFUSAL_ROUTE;
    }
    free(owners.owners);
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

struct wait_estimate wait_of_like_job(const struct plan *plan, const struct job *job,
                                      const struct estimator *estimator)
{
    const struct cluster *cluster = plan->cluster;
    struct wait_estimate best = no_estimate;
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    for (size_t i = 0; i < set->count; i++) {
        const struct request request = {&cluster->owners[job->owner], set->members[i], DEFAULT_JOB,
                                        job};
        struct verdict verdict = capacity_judge(plan->capacity, request);
        verdict.starts_first = false; /* or it would not be waiting */
        struct plan_probe probe = plan_probe(plan, request, &verdict);
        if (probe.outcome > PLAN_CPUS_UNKNOWN)
            continue;
        const struct submitter who = {request.owner->vo, request.owner->user};
        struct wait_estimate here =
            estimator_job_wait(estimator, &verdict, who, planned_wait(plan, probe));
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
    answer->can_run = answer->outcome < PLAN_TOO_WIDE || answer->outcome > PLAN_NO_QUEUE;
    if (answer->nth == 0 && answer->start != plan->cluster->now)
        answer->hole_s = plan->focus_hole_s;
    if (job->state == JOB_QUEUED && answer->outcome <= PLAN_CPUS_UNKNOWN)
        answer->like_it = wait_of_like_job(plan, job, estimator);
}
