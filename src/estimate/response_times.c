/* Turns a queue's forecast into the response times of a VO or a job, and holds them to what the
 * capacity engine knows for certain. */
#include "base/number.h"
#include "estimate/estimator.h"

/* Evidence from this many counts half. */
#define HALF_TRUST_JOBS 3
#define HALF_TRUST_SAMPLES 10

static float trust(double count, double half_trust)
{
    return (float)(count / (count + half_trust));
}

static float mean_log_wait(const struct job_totals *totals)
{
    return (float)(totals->log_waits / totals->running_jobs);
}

/* How much longer than all jobs the VO's have waited: those of the past, and those that run. */
static float usual_shift(const struct learned_vo *known, const struct job_totals *own,
                         const struct job_totals *all)
{
    float learned = known ? trust(known->samples, HALF_TRUST_SAMPLES) : 0;
    float shift = known ? known->shift : 0;
    if (own->running_jobs > 0)
        shift += (1 - learned) * trust(own->running_jobs, HALF_TRUST_JOBS) *
                 (mean_log_wait(own) - mean_log_wait(all)) / 2;
    return shift;
}

/* For a VO while no other method has proved better. */
static struct log_waits shift_to_vo(const struct estimator *estimator, uint32_t index, uint32_t vo,
                                    struct log_waits queue)
{
    static const struct job_totals no_jobs;
    const struct features *features = &estimator->tracked.features;
    const struct queue_stats *stats = &estimator->stats.queues[index];
    const struct job_totals *own = stats->vos ? &stats->vos[vo] : &no_jobs;
    const struct learned_vo *known =
        learned_vo_find(&estimator->learned, key_of_name(estimator->cluster->vos[vo].name));

    /* Shares and priorities matter only while jobs compete. */
    bool contended = own->queued_jobs > 0 || queue.typical >= log_wait_of(MINUTE_S);
    float shift = contended ? usual_shift(known, own, &stats->all) : 0;

    /* Its jobs stand in line while those of others pass. */
    float stuck = log_wait_of(own->not_overtaken_s);
    float beyond = stuck - fmaxf(queue.typical, log_wait_of(stats->all.not_overtaken_s));
    if (beyond > 0)
        shift = fmaxf(shift, trust(own->not_overtaken_jobs, HALF_TRUST_JOBS) * beyond / 2);
    float least =
        least_log_wait(&features->queues[index], &features->pools[features->queues[index].pool]);
    return (struct log_waits){fmaxf(least, queue.typical + shift),
                              fmaxf(queue.worst + fmaxf(0, shift), stuck)};
}

static const struct wait_estimate unknown_wait = {UNKNOWN, UNKNOWN};

/* NULL if the job has no wait to tell. */
static const struct pool_forecast *pool_of(const struct estimator *estimator,
                                           const struct verdict *verdict)
{
    const struct features *features = &estimator->tracked.features;
    uint32_t pool = features->queues[verdict->job.queue].pool;
    return verdict->not_before == UNKNOWN || pool == NOT_FOUND ? NULL : &features->pools[pool];
}

/* The forecast counts CPUs. Where idle ones are of no use to the job, it waits for the queue's
 * jobs to end and make way, or for the first end in its pool. */
static double wait_beside_idle_cpus(const struct estimator *estimator,
                                    const struct verdict *verdict, const struct pool_forecast *pool)
{
    uint32_t queue = verdict->job.queue;
    const struct job_totals *jobs = &estimator->stats.queues[queue].all;
    bool lacks_other =
        verdict->limited_by > LIMITED_BY_CPUS && verdict->limited_by < LIMITED_BY_LIMIT;
    if (verdict->starts_now != 0 || !lacks_other || verdict->not_before > estimator->cluster->now)
        return 0;
    if (jobs->running_jobs > 0)
        return estimator->runtimes_s[queue] * (jobs->queued_jobs + 1) / jobs->running_jobs;
    return pool->running.count > 1 ? (double)pool->running.steps[1].time / 2 : 0;
}

static int64_t whole_seconds(double seconds)
{
    return llround(fmin(fmax(seconds, 0), HORIZON_S));
}

static struct wait_estimate settle(const struct estimator *estimator, const struct verdict *verdict,
                                   struct log_waits forecast, double planned_wait_s)
{
    uint32_t queue = verdict->job.queue;
    const struct pool_forecast *pool = pool_of(estimator, verdict);
    double typical_s = seconds_of(forecast.typical), worst_s = seconds_of(forecast.worst);
    if (verdict->starts_first)
        return (struct wait_estimate){typical_s < MINUTE_S - 1 ? whole_seconds(typical_s) : 0,
                                      whole_seconds(fmin(fmax(typical_s, worst_s), HOUR_S))};

    double limit_s = wait_at_limit(verdict->own_rounds, estimator->runtimes_s[queue]);
    double least_s = wait_beside_idle_cpus(estimator, verdict, pool);
    /* Jobs end early, so a plan overstates a wait; but not by more than this. */
    if (planned_wait_s > 0)
        least_s = fmax(least_s, sqrt(MINUTE_S * fmax(planned_wait_s, MINUTE_S)));
    if (verdict->starts_now == 0)
        least_s = fmax(least_s, MINUTE_S);
    typical_s = fmax(typical_s + limit_s, least_s);
    worst_s = fmax(worst_s + 2 * limit_s, 2 * least_s);
    if (verdict->starts_now > 0 && pool->queued_jobs == 0 && limit_s == 0)
        typical_s = fmin(typical_s, MINUTE_S - 1);

    int64_t typical =
        max64(whole_seconds(typical_s), verdict->not_before - estimator->cluster->now);
    return (struct wait_estimate){typical, max64(typical, whole_seconds(worst_s))};
}

/* Does nothing for the queue that it was last called for. */
static void begin(struct forecaster *forecaster, const struct estimator *estimator, uint32_t queue)
{
    const struct features *features = &estimator->tracked.features;
    if (forecaster->inputs.queue != &features->queues[queue])
        forecaster_begin(forecaster, estimator->has_state ? &estimator->learned : NULL,
                         &estimator->tracked.users, features, queue);
}

static void forecast_shape(struct forecaster *forecaster, const struct estimator *estimator,
                           const struct placement *job, int64_t planned_wait_s)
{
    const int64_t *need = job->shape.need.of;
    forecast_job(forecaster, max64(1, need[RESOURCE_CORES]),
                 assumed_walltime(estimator->cluster, job->queue, need[RESOURCE_WALLTIME]),
                 planned_wait_s);
}

/* A regression has learned the waits at the owner's limit, which settle() would add again. */
static struct log_waits less_limit(const struct estimator *estimator, const struct verdict *verdict,
                                   struct log_waits waits)
{
    double limit_s = wait_at_limit(verdict->own_rounds, estimator->runtimes_s[verdict->job.queue]);
    return (struct log_waits){log_wait_of(fmax(0, seconds_of(waits.typical) - limit_s)),
                              log_wait_of(fmax(0, seconds_of(waits.worst) - 2 * limit_s))};
}

/* The most particular forecast that has proved itself. `general` is the queue's or the job's, and
 * `own` the VO's or the user's. */
static struct log_waits owners_forecast(struct forecaster *forecaster,
                                        const struct estimator *estimator,
                                        const struct verdict *verdict, struct submitter who,
                                        enum target general, enum target own)
{
    uint32_t queue = verdict->job.queue;
    struct job_keys keys = job_keys_of(estimator->cluster, queue, who.vo, who.user);
    if (keys.vo || keys.user) {
        if (own == TARGET_USER)
            forecast_user(forecaster, keys);
        else
            forecast_vo(forecaster, keys.vo);
        const struct forecast *forecast = &forecaster->forecasts[own];
        if (forecast->method == METHOD_DRAIN)
            return forecast->chosen;
        if (forecast->method == METHOD_REGRESSION)
            return less_limit(estimator, verdict, forecast->chosen);
    }
    struct log_waits waits = forecaster->forecasts[general].chosen;
    return keys.vo ? shift_to_vo(estimator, queue, who.vo, waits) : waits;
}

static struct wait_estimate default_wait(struct forecaster *forecaster,
                                         const struct estimator *estimator,
                                         const struct verdict *verdict, struct submitter who)
{
    const struct pool_forecast *pool = pool_of(estimator, verdict);
    if (!pool)
        return unknown_wait;
    begin(forecaster, estimator, verdict->job.queue);
    if (who.user)
        forecast_shape(forecaster, estimator, &verdict->job, 0);
    struct log_waits forecast = owners_forecast(forecaster, estimator, verdict, who, TARGET_QUEUE,
                                                who.user ? TARGET_USER : TARGET_VO);
    /* A free CPU is of no use to a job that would delay the jobs ahead of it. */
    const int64_t *need = verdict->job.shape.need.of;
    bool may_delay = verdict->starts_now > 0 && is_finite(need[RESOURCE_WALLTIME]);
    return settle(
        estimator, verdict, forecast,
        may_delay && pool->queued_jobs > 0
            ? pool_start_last(pool, need[RESOURCE_CORES], max64(need[RESOURCE_WALLTIME], 1))
            : 0);
}

struct wait_estimate estimator_default_wait(const struct estimator *estimator,
                                            const struct verdict *verdict, struct submitter who)
{
    return default_wait(&(struct forecaster){0}, estimator, verdict, who);
}

struct wait_estimate estimator_job_wait(const struct estimator *estimator,
                                        const struct verdict *verdict, struct submitter who,
                                        int64_t planned_wait_s)
{
    if (!pool_of(estimator, verdict))
        return unknown_wait;
    struct forecaster forecaster = {0};
    begin(&forecaster, estimator, verdict->job.queue);
    forecast_shape(&forecaster, estimator, &verdict->job, planned_wait_s);
    struct log_waits forecast =
        owners_forecast(&forecaster, estimator, verdict, who, TARGET_JOB, TARGET_USER);
    return settle(estimator, verdict, forecast, (double)planned_wait_s);
}

static void publish(struct forecaster *forecaster, const struct estimator *estimator,
                    uint32_t queue, uint32_t vo, struct figures *figures)
{
    struct verdict verdict = capacity_judge_vo(estimator->capacity, queue, vo, DEFAULT_JOB);
    struct wait_estimate wait =
        default_wait(forecaster, estimator, &verdict, (struct submitter){vo, NULL});
    figures->of[FIGURE_ESTIMATED_RESPONSE_TIME] = wait.typical_s;
    figures->of[FIGURE_WORST_RESPONSE_TIME] = wait.worst_s;
}

void estimator_publish(const struct estimator *estimator, struct snapshot *snapshot)
{
    struct forecaster forecaster = {0};
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *view = &snapshot->queues[i];
        publish(&forecaster, estimator, view->queue, NOT_FOUND, &view->figures);
        for (size_t vo = 0; vo < view->vo_count; vo++)
            publish(&forecaster, estimator, view->queue, view->vos[vo].vo, &view->vos[vo].figures);
    }
}
