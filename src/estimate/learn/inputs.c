#include "estimate/learn/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

#define PRIOR_WEIGHT 0.05F /* beside 1 for the newest job, if it is of the very same shape */
#define LIKENESS_PLACES 16 /* so many places back count as much as one doubling of the shape */
#define OWN_SUBMISSIONS (QUEUED_OWN_SUBMISSIONS + STARTED_OWN_SUBMISSIONS)
#define ALL_SUBMISSIONS (QUEUED_SUBMISSIONS + STARTED_SUBMISSIONS)
#define LEAST_WEIGHT 1e-4F

struct input_range input_block(enum target block)
{
    static const size_t firsts[] = {0, QUEUE_INPUTS, QUEUE_INPUTS + JOB_INPUTS,
                                    INPUT_COUNT - USER_INPUTS, INPUT_COUNT};
    return (struct input_range){firsts[block], firsts[block + 1]};
}

static float time_input(double seconds)
{
    return log_wait_input(log_wait_of(seconds));
}

static float count_input(float count)
{
    return fminf(logf(1 + count) / 2 - 1, 3);
}

static float share_input(float share)
{
    return 2 * share - 1;
}

static float share_queued(const struct queue_features *queue, size_t newest)
{
    float queued = 0;
    size_t count = 0;
    for (; count < newest && count < queue->recent_count; count++)
        queued += queue->recent[count].queued ? 1 : 0;
    return count ? queued / (float)count : 0;
}

static float flag_input(bool flag)
{
    return flag ? 1 : -1;
}

/* Queued and started submissions together, newest first, with the weight of each. */
struct submissions {
    const struct submission *items[ALL_SUBMISSIONS];
    float weights[ALL_SUBMISSIONS];
    size_t count;
};

static struct past past_of(const struct inputs *inputs, const struct recent_waits *waits,
                           uint64_t key)
{
    static const struct activity idle = {.free_slots = UNKNOWN};
    const struct activity *activity = activity_find(&inputs->features->activities, key);
    return (struct past){activity ? activity : &idle, wait_list_find(waits, key)};
}

static void list_submissions(struct submissions *list, struct past past, size_t limit)
{
    const struct submission *queued = past.activity->queued, *started = past.waits->started;
    size_t queued_left = past.activity->queued_count, started_left = past.waits->count;
    for (list->count = 0; list->count < limit && queued_left + started_left > 0; list->count++) {
        bool is_queued = started_left == 0 || (queued_left > 0 && queued->time >= started->time);
        list->items[list->count] = is_queued ? queued++ : started++;
        --*(is_queued ? &queued_left : &started_left);
    }
}

/* The weight falls by a factor of e over so many places. */
static void weigh_by_place(struct submissions *list, float places)
{
    float weight = 1, factor = expf(-1 / places);
    for (size_t i = 0; i < list->count; i++) {
        list->weights[i] = weight;
        weight *= factor;
    }
}

/* By the natural logarithms of the ratios. Cores matter more than walltime. */
static float submission_distance(const struct submission *a, const struct submission *b)
{
    return (1.5F * (float)abs(a->cores - b->cores) + (float)abs(a->walltime - b->walltime)) *
           (float)M_LN2 / STEPS_PER_DOUBLING;
}

/* Log waits in ascending order. */
struct distribution {
    struct weighted {
        float log_wait, weight;
    } points[ALL_SUBMISSIONS + 3];
    size_t count;
    float weight;
};

static void add_point(struct distribution *all, float log_wait, float weight)
{
    size_t place = all->count++;
    for (; place > 0 && all->points[place - 1].log_wait > log_wait; place--)
        all->points[place] = all->points[place - 1];
    all->points[place] = (struct weighted){log_wait, weight};
    all->weight += weight;
}

static float point_at(const struct distribution *all, float share)
{
    float left = share * all->weight;
    size_t i = 0;
    for (; i + 1 < all->count && left > all->points[i].weight; i++)
        left -= all->points[i].weight;
    return all->points[i].log_wait;
}

/* Leans on the prior while there is little to go by. */
static struct wait_summary summarize(const struct submissions *list, struct wait_summary prior,
                                     float prior_weight)
{
    struct distribution all;
    all.count = 0;
    all.weight = 0;
    add_point(&all, prior.low, prior_weight / 3);
    add_point(&all, prior.median, prior_weight / 3);
    add_point(&all, prior.high, prior_weight / 3);
    float prompt = prior_weight * prior.prompt, queued = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct submission *one = list->items[i];
        if (list->weights[i] < LEAST_WEIGHT)
            continue;
        add_point(&all, one->log_wait, list->weights[i]);
        if (one->queued)
            queued += list->weights[i];
        else if (one->log_wait < log_wait_of(PROMPT_S))
            prompt += list->weights[i];
    }
    return (struct wait_summary){point_at(&all, 0.2F), point_at(&all, 0.5F), point_at(&all, 0.8F),
                                 prompt / all.weight, queued / all.weight};
}

/* These write at `next`, and give the place after their last value. */

static float *put_summary(float *next, struct wait_summary summary)
{
    *next++ = log_wait_input(summary.low);
    *next++ = log_wait_input(summary.median);
    *next++ = log_wait_input(summary.high);
    *next++ = share_input(summary.prompt);
    *next++ = share_input(summary.queued);
    return next;
}

/* `one` may be NULL. */
static float *put_submission(float *next, const struct inputs *inputs, const struct submission *one,
                             float usual_log_wait)
{
    *next++ = log_wait_input(one ? one->log_wait : usual_log_wait);
    *next++ = time_input(one ? (double)max64(0, inputs->features->time - one->time) : 6 * DAY_S);
    *next++ = one ? flag_input(one->queued) : 0;
    return next;
}

static float *put_activity(float *next, const struct inputs *inputs,
                           const struct activity *activity, float free_slots)
{
    *next++ = count_input(activity->queued_jobs);
    *next++ = count_input(activity->running_jobs);
    *next++ = time_input(activity->oldest_s);
    *next++ = activity->queued_jobs > 0
                  ? flag_input(activity->oldest_cores <= inputs->pool->free_cpus)
                  : 0;
    *next++ = free_slots == 0 && inputs->queue_slots > 0 ? 1 : 0; /* a limit of its own binds */
    return next;
}

static float peak_input(struct past past, int64_t more_cores)
{
    float cores = past.activity->running_cores + (float)more_cores;
    return share_input(fminf(cores / (past.waits->peak_cores + 1), 1.5F));
}

static float free_slots_of(struct past past, float otherwise)
{
    return past.activity->free_slots < 0 ? otherwise : past.activity->free_slots;
}

static float *put_recent_waits(float *next, struct inputs *inputs)
{
    struct submissions list;
    list_submissions(&list, inputs->of_queue, ALL_SUBMISSIONS / 2);
    weigh_by_place(&list, 15);
    inputs->queue_summary = summarize(&list, (struct wait_summary){.prompt = 1}, PRIOR_WEIGHT / 5);
    list_submissions(&list, inputs->of_queue, OWN_SUBMISSIONS);
    weigh_by_place(&list, 3);
    next = put_summary(next, summarize(&list, inputs->queue_summary, PRIOR_WEIGHT / 5));
    *next++ = log_wait_input(inputs->queue_summary.median);
    return next;
}

void inputs_of_queue(struct inputs *inputs, struct starts usual)
{
    const struct queue_features *queue = inputs->queue;
    const struct pool_forecast *pool = inputs->pool;
    const struct moving_averages *averages = inputs->averages;
    struct log_waits heuristic = heuristic_by_line(queue, pool, usual);
    const struct recent_job *newest = queue->recent_count ? &queue->recent[0] : NULL;
    struct starts again = newest ? starts_of_job(pool, newest->cores, newest->walltime_s) : usual;
    const float first[] = {
        1,
        log_wait_input(heuristic.typical),
        log_wait_input(heuristic.worst),
        time_input(queue->not_overtaken_s),
        count_input(queue->not_overtaken_jobs),
        time_input(queue->newest_wait_s),
        time_input(queue->least_wait_s),
        log_wait_input(queue->log_wait),
        log_wait_input(newest_log_wait(queue, 1)),
        log_wait_input(newest_log_wait(queue, NEWEST_FEW)),
        share_input(share_queued(queue, 1)),
        share_input(share_queued(queue, NEWEST_FEW)),
        time_input(newest ? newest->age_s : (double)DAY_S),
        time_input(fminf(queue->since_start_s, DAY_S)),
        time_input(fminf(pool->since_start_s, DAY_S)),
        count_input(queue->queued_jobs),
        count_input(queue->running_jobs),
        count_input(pool->queued_jobs),
        share_input(log1pf((float)pool->free_cpus) / log1pf((float)pool->total_cpus)),
        share_input(pool->free_cpus > 0 ? 1 : 0),
        time_input(pool->remaining_s),
        log_wait_input(usual.first),
        log_wait_input(usual.last),
        log_wait_input(start_of_small_job(pool)),
        time_input(pool->drain_s),
        time_input(pool->not_overtaken_drain_s),
        log_wait_input(averages->latest.mean),
        log_wait_input(averages->usual.mean),
        share_input(averages->prompt.mean),
        log_wait_input(again.first),
        log_wait_input(again.last),
        share_input((float)pool->free_cpus / (float)pool->total_cpus),
    };
    memcpy(inputs->values, first, sizeof first);

    inputs->of_queue = past_of(inputs, inputs->queue_waits, queue->key);
    inputs->queue_slots = free_slots_of(inputs->of_queue, (float)pool->free_cpus);
    float *next = put_recent_waits(inputs->values + COUNT_OF(first), inputs);
    *next++ = time_input((double)min64(max64(0, inputs->features->time - inputs->end_time), DAY_S));
    *next++ = peak_input(inputs->of_queue, 0);
    *next = count_input(inputs->queue_slots);
}

/* A weighted mean of log waits that leans on a prior while there is little to go by. */
struct evidence {
    float sum, weight;
};

static void add_evidence(struct evidence *evidence, float log_wait, float weight)
{
    evidence->sum += weight * log_wait;
    evidence->weight += weight;
}

static float evidence_mean(struct evidence evidence, float prior)
{
    return (evidence.sum + PRIOR_WEIGHT * prior) / (evidence.weight + PRIOR_WEIGHT);
}

static float likeness(struct shape_class a, struct shape_class b, size_t places_back)
{
    return expf(-shape_distance(a, b) - (float)places_back / LIKENESS_PLACES);
}

/* What the queue's newest jobs say about one of a given shape. */
struct kin {
    struct evidence queued, running;
    float twins;       /* queued, and of the same shape */
    uint32_t twin_s;   /* the age of the oldest of them */
    uint32_t lesser_s; /* the age of the oldest queued job that is no wider and no longer */
    /* The least wait of a running job that is no narrower and no shorter. */
    uint32_t greater_wait_s;
};

static struct kin find_kin(const struct queue_features *queue, int64_t cores, int64_t walltime_s)
{
    struct shape_class shape = shape_class_of(cores, walltime_s);
    struct kin kin = {.greater_wait_s = DAY_S};
    for (size_t i = 0; i < queue->recent_count; i++) {
        const struct recent_job *job = &queue->recent[i];
        add_evidence(job->queued ? &kin.queued : &kin.running, log_wait_of(job->wait_s),
                     likeness(shape, shape_class_of(job->cores, job->walltime_s), i));
        if (job->queued && job->cores == cores && job->walltime_s == walltime_s) {
            kin.twins++;
            kin.twin_s = job->age_s;
        }
        if (job->queued && job->cores <= cores && job->walltime_s <= walltime_s)
            kin.lesser_s = job->age_s;
        if (!job->queued && job->cores >= cores && job->walltime_s >= walltime_s &&
            job->wait_s < kin.greater_wait_s)
            kin.greater_wait_s = job->wait_s;
    }
    return kin;
}

static float past_log_wait(const struct moving_averages *averages, struct shape_class shape)
{
    struct evidence past = {0};
    for (size_t i = 0; i < averages->shape_count; i++) {
        const struct shape_average *average = &averages->shapes[i];
        add_evidence(&past, average->log_wait.mean,
                     average->log_wait.weight * likeness(shape, average->shape, i));
    }
    return evidence_mean(past, averages->usual.mean);
}

static const struct submission *newest_alike(const struct submissions *list,
                                             const struct submission *job)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i]->queue == job->queue && submission_distance(list->items[i], job) == 0)
            return list->items[i];
    return NULL;
}

static float *put_like_waits(float *next, struct inputs *inputs)
{
    const struct submission *job = &inputs->job;
    struct submissions list;
    list_submissions(&list, inputs->of_queue, ALL_SUBMISSIONS);
    float weight = 0;
    bool lesser_waits = false;
    for (size_t i = 0; i < list.count; i++) {
        const struct submission *one = list.items[i];
        list.weights[i] = expf(-1.5F * submission_distance(job, one)) / (1 + (float)i / 4);
        weight += list.weights[i];
        lesser_waits |= one->queued && one->cores <= job->cores && one->walltime <= job->walltime;
    }
    inputs->shape_summary = summarize(&list, inputs->queue_summary, PRIOR_WEIGHT / 16);
    next = put_summary(next, inputs->shape_summary);
    *next++ = count_input(30 * weight);
    *next++ = flag_input(lesser_waits);
    return put_submission(next, inputs, newest_alike(&list, job), inputs->shape_summary.median);
}

void inputs_of_job(struct inputs *inputs, int64_t cores, int64_t walltime_s)
{
    const struct queue_features *queue = inputs->queue;
    const struct pool_forecast *pool = inputs->pool;
    struct starts own = starts_of_job(pool, cores, walltime_s);
    struct kin kin = find_kin(queue, cores, walltime_s);
    float past = past_log_wait(inputs->averages, shape_class_of(cores, walltime_s));
    const float first[] = {
        log_wait_input(heuristic_for_job(queue, pool, own).typical),
        share_input(logf((float)cores) / log1pf((float)pool->total_cpus)),
        time_input((double)walltime_s),
        share_input(cores <= pool->free_cpus ? 1 : 0),
        clamp(logf(((float)pool->free_cpus + 0.5F) / (float)cores) / 2, -2, 2),
        log_wait_input(own.first),
        log_wait_input(own.last),
        share_input(own.last == 0 ? 1 : 0),
        count_input(kin.twins),
        time_input(kin.twin_s),
        time_input(kin.lesser_s),
        time_input(kin.greater_wait_s),
        log_wait_input(evidence_mean(kin.queued, 0)),
        log_wait_input(evidence_mean(kin.running, past)),
        share_input(kin.queued.weight / (kin.queued.weight + kin.running.weight + PRIOR_WEIGHT)),
        log_wait_input(past),
    };
    float *next = inputs->values + input_block(TARGET_JOB).first;
    memcpy(next, first, sizeof first);

    inputs->job = submission_of(queue->key, 0, cores, walltime_s);
    next = put_like_waits(next + COUNT_OF(first), inputs);
    *next = flag_input((float)cores <= inputs->queue_slots);
}

/* A VO's next job is most often like its last. */
static float *put_likely_job(float *next, const struct inputs *inputs,
                             const struct submission *newest)
{
    int64_t cores = newest ? submission_cores(newest) : 1;
    int64_t walltime_s = newest ? submission_walltime(newest) : HOUR_S;
    struct starts starts = starts_of_job(inputs->pool, cores, walltime_s);
    *next++ = log_wait_input(starts.first);
    *next++ = log_wait_input(starts.last);
    *next++ = share_input(fminf(logf((float)cores) / log1pf((float)inputs->pool->total_cpus), 1));
    *next++ = time_input((double)walltime_s);
    *next++ = peak_input(inputs->of_vo, cores);
    return next;
}

static struct past past_of_vo(const struct inputs *inputs, uint64_t vo_key)
{
    if (!vo_key)
        return inputs->of_queue;
    return past_of(inputs, inputs->queue_waits, key_of_vo_in_queue(vo_key, inputs->queue->key));
}

bool vo_is_absent(const struct inputs *inputs, uint64_t vo_key)
{
    struct past past = past_of_vo(inputs, vo_key);
    return !past.activity->key && !past.waits->key;
}

void inputs_of_vo(struct inputs *inputs, uint64_t vo_key)
{
    inputs->of_vo = past_of_vo(inputs, vo_key);
    inputs->vo_slots = free_slots_of(inputs->of_vo, inputs->queue_slots);
    struct submissions list;
    list_submissions(&list, inputs->of_vo, OWN_SUBMISSIONS);
    weigh_by_place(&list, 5);
    const struct submission *newest = list.count ? list.items[0] : NULL;

    float *next = inputs->values + input_block(TARGET_VO).first;
    next = put_summary(next, summarize(&list, inputs->queue_summary, PRIOR_WEIGHT));
    next = put_submission(next, inputs, newest, inputs->queue_summary.median);
    next = put_activity(next, inputs, inputs->of_vo.activity, inputs->vo_slots);
    put_likely_job(next, inputs, newest);
}

void inputs_of_user(struct inputs *inputs, uint64_t user_key)
{
    struct past own = user_key ? past_of(inputs, inputs->user_waits, user_key) : inputs->of_vo;
    struct submissions list;
    list_submissions(&list, own, OWN_SUBMISSIONS);
    weigh_by_place(&list, 5);
    for (size_t i = 0; i < list.count; i++)
        list.weights[i] *= expf(-0.7F * submission_distance(&inputs->job, list.items[i]) -
                                (list.items[i]->queue == inputs->job.queue ? 0 : 2.0F));
    struct wait_summary summary = summarize(&list, inputs->shape_summary, PRIOR_WEIGHT / 2);

    float *next = put_summary(inputs->values + input_block(TARGET_USER).first, summary);
    next = put_submission(next, inputs, list.count ? list.items[0] : NULL,
                          inputs->shape_summary.median);
    next = put_submission(next, inputs, newest_alike(&list, &inputs->job), summary.median);
    put_activity(next, inputs, own.activity, free_slots_of(own, inputs->vo_slots));
}
