#include "estimate/learn/forecast.h"

/* The samples that a load class needs before anything but the heuristic is published in it, and
 * those that a queue needs before its own count in place of those of all queues. */
#define PROOF_WEIGHT 20
#define OWN_PROOF_WEIGHT 100
#define WORST_LEAST_MARGIN 0.2F /* in log waits */

enum load_class guesses_load_class(const struct guesses *guesses)
{
    if (guesses->of[METHOD_HEURISTIC] < log_wait_of(MINUTE_S))
        return LOAD_QUIET;
    return guesses->of[METHOD_HEURISTIC] < log_wait_of(HOUR_S) ? LOAD_BUSY : LOAD_BACKLOG;
}

float guess_of(const struct guesses *guesses, const struct learned_queue *known, enum method method)
{
    float guess = guesses->of[method];
    return method == METHOD_DRAIN && guess > 0 ? fmaxf(0, guess + known->drain_offset) : guess;
}

/* NULL while there is no proof. */
static const struct average *errors_to_go_by(const struct forecaster *forecaster,
                                             enum target target, enum load_class load)
{
    const struct average *own = forecaster->known->method_errors[target].excess[load];
    const struct average *all = forecaster->learned->method_errors[target].excess[load];
    const struct average *errors = own->weight >= fminf(all->weight, OWN_PROOF_WEIGHT) ? own : all;
    return errors->weight >= PROOF_WEIGHT ? errors : NULL;
}

static struct log_waits predict(struct forecaster *forecaster, enum target target)
{
    if (!forecaster->learned)
        return (struct log_waits){0};
    const struct regression *regression = &forecaster->learned->regressions[target];
    const struct queue_weights *weights = &forecaster->known->weights[target];
    const float *inputs = forecaster->inputs.values;
    if (!forecaster->has_queue_logits[target])
        forecaster->queue_logits[target] = regression_begin(regression, weights, inputs);
    forecaster->has_queue_logits[target] = true;
    return regression_predict(regression, weights, (struct example){target, inputs},
                              forecaster->queue_logits[target],
                              0.5F - forecaster->learned->unseen.mean);
}

static void choose(struct forecaster *forecaster, enum target target, struct log_waits heuristic,
                   struct log_waits regression)
{
    const struct inputs *inputs = &forecaster->inputs;
    struct forecast *forecast = &forecaster->forecasts[target];
    *forecast = (struct forecast){.chosen = heuristic};
    if (!forecaster->learned)
        return;
    forecast->guesses = (struct guesses){{
        [METHOD_HEURISTIC] = heuristic.typical,
        [METHOD_DRAIN] = log_wait_of(inputs->pool->drain_s),
        [METHOD_REGRESSION] = regression.typical,
    }};
    const struct average *excess =
        errors_to_go_by(forecaster, target, guesses_load_class(&forecast->guesses));
    if (!excess)
        return;
    for (enum method method = METHOD_HEURISTIC; method < METHOD_COUNT; method++)
        if (excess[method].mean < excess[forecast->method].mean)
            forecast->method = method;
    float typical = fmaxf(least_log_wait(inputs->queue, inputs->pool),
                          guess_of(&forecast->guesses, forecaster->known, forecast->method));
    forecast->chosen =
        (struct log_waits){typical, fmaxf(regression.worst, typical + WORST_LEAST_MARGIN)};
}

void forecaster_begin(struct forecaster *forecaster, const struct learned_state *learned,
                      const struct recent_waits *user_waits, const struct features *features,
                      size_t queue)
{
    struct inputs *inputs = &forecaster->inputs;
    *forecaster = (struct forecaster){.learned = learned};
    inputs->features = features;
    inputs->queue = &features->queues[queue];
    inputs->pool = &features->pools[inputs->queue->pool];
    struct starts usual = starts_of_usual_job(inputs->queue, inputs->pool);
    if (learned) {
        forecaster->known = learned_queue_or_blank(learned, inputs->queue->key);
        inputs->averages = &forecaster->known->averages;
        inputs->queue_waits = &learned->recent;
        inputs->user_waits = user_waits;
        inputs->end_time = learned->end_time;
        inputs_of_queue(inputs, usual);
    }
    choose(forecaster, TARGET_QUEUE, heuristic_for_queue(inputs->queue, inputs->pool, usual),
           predict(forecaster, TARGET_QUEUE));
}

void forecast_job(struct forecaster *forecaster, int64_t cores, int64_t walltime_s,
                  int64_t planned_wait_s)
{
    struct inputs *inputs = &forecaster->inputs;
    struct starts own = starts_of_job(inputs->pool, cores, walltime_s);
    own.last = fmaxf(own.last, log_wait_of((double)planned_wait_s));
    if (forecaster->learned)
        inputs_of_job(inputs, cores, walltime_s);
    choose(forecaster, TARGET_JOB, heuristic_for_job(inputs->queue, inputs->pool, own),
           predict(forecaster, TARGET_JOB));
}

/* Shares and priorities matter only while jobs compete. */
static struct log_waits shifted(const struct forecaster *forecaster, enum target without,
                                uint64_t vo_key)
{
    struct log_waits waits = forecaster->forecasts[without].chosen;
    const struct learned_vo *vo =
        forecaster->learned ? learned_vo_find(forecaster->learned, vo_key) : NULL;
    if (vo && waits.typical >= log_wait_of(MINUTE_S))
        waits.typical = fmaxf(0, waits.typical + vo->shift);
    return waits;
}

/* On a wide site, most VOs use few of the queues. */
void forecast_vo(struct forecaster *forecaster, uint64_t vo_key)
{
    bool is_absent = !forecaster->learned || vo_is_absent(&forecaster->inputs, vo_key);
    struct log_waits regression = forecaster->absent_vo;
    if (forecaster->learned && !(is_absent && forecaster->has_absent_vo)) {
        inputs_of_vo(&forecaster->inputs, vo_key);
        regression = predict(forecaster, TARGET_VO);
    }
    if (is_absent) {
        forecaster->absent_vo = regression;
        forecaster->has_absent_vo = true;
    }
    choose(forecaster, TARGET_VO, shifted(forecaster, TARGET_QUEUE, vo_key), regression);
}

void forecast_user(struct forecaster *forecaster, struct job_keys keys)
{
    if (forecaster->learned) {
        inputs_of_vo(&forecaster->inputs, keys.vo);
        inputs_of_user(&forecaster->inputs, keys.user);
    }
    choose(forecaster, TARGET_VO, shifted(forecaster, TARGET_QUEUE, keys.vo),
           predict(forecaster, TARGET_VO));
    choose(forecaster, TARGET_USER, shifted(forecaster, TARGET_JOB, keys.vo),
           predict(forecaster, TARGET_USER));
}
