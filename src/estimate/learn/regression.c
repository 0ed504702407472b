#include "estimate/learn/regression.h"

#include <string.h>

#define NEWEST_FEW 5
#define PRIOR_WEIGHT 0.05F /* beside 1 for the newest job, if it is of the very same shape */
#define LIKENESS_PLACES 16 /* so many places back count as much as one doubling of the shape */

static float log_wait_input(float log_wait)
{
    return log_wait / 3 - 1;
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

static float mean_log_wait(const struct queue_features *queue, size_t newest)
{
    float sum = 0;
    size_t count = 0;
    for (; count < newest && count < queue->recent_count; count++)
        sum += log_wait_of(queue->recent[count].wait_s);
    return count ? sum / (float)count : 0;
}

void inputs_of_queue(float *inputs, const struct queue_features *queue,
                     const struct pool_forecast *pool, const struct moving_averages *averages,
                     struct starts usual)
{
    struct log_waits heuristic = heuristic_for_queue(queue, pool, usual);
    const struct recent_job *newest = queue->recent_count ? &queue->recent[0] : NULL;
    struct starts again = newest ? starts_of_job(pool, newest->cores, newest->walltime_s) : usual;
    const float all[QUEUE_INPUTS] = {
        1,
        log_wait_input(heuristic.typical),
        log_wait_input(heuristic.worst),
        time_input(queue->not_overtaken_s),
        count_input(queue->not_overtaken_jobs),
        time_input(queue->newest_wait_s),
        time_input(queue->least_wait_s),
        log_wait_input(queue->log_wait),
        log_wait_input(mean_log_wait(queue, 1)),
        log_wait_input(mean_log_wait(queue, NEWEST_FEW)),
        share_input(share_queued(queue, 1)),
        share_input(share_queued(queue, NEWEST_FEW)),
        time_input(newest ? newest->age_s : DAY_S),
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
    memcpy(inputs, all, sizeof all);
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
    uint32_t
        greater_wait_s; /* the least wait of a running job that is no narrower and no shorter */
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

void inputs_of_job(float *inputs, const struct queue_features *queue,
                   const struct pool_forecast *pool, const struct moving_averages *averages,
                   int64_t cores, int64_t walltime_s)
{
    struct starts own = starts_of_job(pool, cores, walltime_s);
    struct kin kin = find_kin(queue, cores, walltime_s);
    float past = past_log_wait(averages, shape_class_of(cores, walltime_s));
    const float all[JOB_INPUTS - QUEUE_INPUTS] = {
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
    memcpy(inputs + QUEUE_INPUTS, all, sizeof all);
}

#define WORST_SHARE 0.95F
#define LEARNING_RATE 0.005F
#define BIAS_LEARNING_RATE 0.03F
/* What one threshold learns is half as true of the next, and so on for this many. */
#define NEIGHBOURS 4
#define LANES 8

/* 10 s, 30 s, then 75 s doubled up to two weeks. */
int64_t threshold_s(size_t threshold)
{
    return threshold == 0 ? 10 : threshold == 1 ? 30 : INT64_C(75) << (threshold - 2);
}

static float threshold_log_wait(size_t threshold)
{
    return log_wait_of((double)threshold_s(threshold));
}

static float chance_of_longer(const struct regression *regression, const float *biases,
                              struct example example, size_t threshold)
{
    float sums[LANES] = {0}; /* apart, so that the compiler may use vector instructions */
    for (size_t i = 0; i < example.input_count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += regression->weights[threshold][i + lane] * example.inputs[i + lane];
    float logit = biases[threshold] - (float)threshold / 4; /* long waits begin as the rarer */
    for (size_t lane = 0; lane < LANES; lane++)
        logit += sums[lane];
    return 1 / (1 + expf(-clamp(logit, -30, 30)));
}

/* Interpolates between thresholds. No job outwaits twice the last one. */
static float quantile(const float *longer, float share)
{
    size_t above = 0;
    while (above < THRESHOLDS && longer[above] > 1 - share)
        above++;
    float start = above > 0 ? threshold_log_wait(above - 1) : 0;
    float at_start = above > 0 ? longer[above - 1] : 1;
    float at_end = above < THRESHOLDS ? longer[above] : 0;
    float part = (at_start - (1 - share)) / (at_start - at_end);
    return start + part * (threshold_log_wait(above) - start);
}

struct log_waits regression_predict(const struct regression *regression, const float *biases,
                                    struct example example, float typical_share)
{
    float longer[THRESHOLDS] = {0};
    float chance = 1;
    for (size_t i = 0; i < THRESHOLDS && chance > 1 - WORST_SHARE; i++)
        longer[i] = chance = fminf(chance, chance_of_longer(regression, biases, example, i));
    return (struct log_waits){quantile(longer, typical_share), quantile(longer, WORST_SHARE)};
}

void regression_train(struct regression *regression, float *biases, struct example example,
                      size_t threshold, bool waited_longer, float weight)
{
    float chance = chance_of_longer(regression, biases, example, threshold);
    float error = weight * (waited_longer ? 1 - chance : -chance);
    biases[threshold] += BIAS_LEARNING_RATE * error;
    for (size_t other = 0; other < THRESHOLDS; other++) {
        size_t distance = other > threshold ? other - threshold : threshold - other;
        if (distance > NEIGHBOURS)
            continue;
        float step = LEARNING_RATE * error / (float)(1 << distance);
        for (size_t i = 0; i < example.input_count; i++)
            regression->weights[other][i] += step * example.inputs[i];
    }
}
