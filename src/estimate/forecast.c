#include "estimate/forecast.h"

/* The lessons that a regime needs before anything but the rule is published in it. */
#define PROOF_WEIGHT 20
/* The model's worst wait is hedged with this much of the rule's, and keeps a distance in levels. */
#define WORST_HEDGE 0.2F
#define WORST_LEAST_MARGIN 0.2F

struct example example_of(enum question question, const float *inputs)
{
    return (struct example){inputs, question == ASK_JOB ? JOB_INPUTS : QUEUE_INPUTS};
}

enum regime forecast_regime(const struct forecast *forecast)
{
    if (forecast->rule.typical < level_of(MINUTE_S))
        return REGIME_QUIET;
    return forecast->rule.typical < level_of(HOUR_S) ? REGIME_BUSY : REGIME_BACKLOG;
}

float forecast_typical(const struct forecast *forecast, const struct queue_knowledge *known,
                       enum method method)
{
    if (method == METHOD_DRAIN)
        return forecast->drain > 0 ? fmaxf(0, forecast->drain + known->drain_offset) : 0;
    return method == METHOD_MODEL ? forecast->model.typical : forecast->rule.typical;
}

static struct levels choose(const struct forecast *forecast, const struct queue_knowledge *known,
                            enum question question, float least)
{
    const struct average *excess = known->standings[question].excess[forecast_regime(forecast)];
    if (excess[METHOD_RULE].weight < PROOF_WEIGHT)
        return forecast->rule;
    enum method best = METHOD_RULE;
    for (enum method method = METHOD_RULE; method < METHOD_COUNT; method++)
        if (excess[method].mean < excess[best].mean)
            best = method;
    float typical = fmaxf(least, forecast_typical(forecast, known, best));
    float worst = (1 - WORST_HEDGE) * forecast->model.worst + WORST_HEDGE * forecast->rule.worst;
    return (struct levels){typical, fmaxf(worst, typical + WORST_LEAST_MARGIN)};
}

/* What all methods go by. */
struct basis {
    const struct knowledge *knowledge;
    const struct queue_knowledge *known;
    const struct situation *situation;
    const struct outlook *outlook;
};

static struct basis basis_of(const struct knowledge *knowledge, const struct survey *survey,
                             size_t queue)
{
    const struct situation *situation = &survey->situations[queue];
    return (struct basis){knowledge, known_or_nothing(knowledge, situation->key), situation,
                          &survey->outlooks[situation->pool]};
}

static struct forecast complete(const struct basis *basis, enum question question,
                                struct levels rule, const float *inputs)
{
    float share = 0.5F - basis->knowledge->unseen.mean;
    struct forecast forecast = {
        .rule = rule,
        .model = model_predict(&basis->knowledge->models[question], basis->known->biases[question],
                               example_of(question, inputs), share),
        .drain = level_of(basis->outlook->drain_s),
    };
    forecast.chosen =
        choose(&forecast, basis->known, question, least_level(basis->situation, basis->outlook));
    return forecast;
}

struct forecast forecast_for_queue(const struct knowledge *knowledge, const struct survey *survey,
                                   size_t queue, float *inputs)
{
    struct basis basis = basis_of(knowledge, survey, queue);
    struct starts usual = starts_of_usual_job(basis.situation, basis.outlook);
    inputs_of_queue(inputs, basis.situation, basis.outlook, &basis.known->habits, usual);
    return complete(&basis, ASK_QUEUE, rule_for_queue(basis.situation, basis.outlook, usual),
                    inputs);
}

struct forecast forecast_for_job(const struct knowledge *knowledge, const struct survey *survey,
                                 size_t queue, int64_t cores, int64_t walltime_s,
                                 int64_t planned_wait_s, float *inputs)
{
    struct basis basis = basis_of(knowledge, survey, queue);
    struct starts own = starts_of_job(basis.outlook, cores, walltime_s);
    own.last = fmaxf(own.last, level_of((double)planned_wait_s));
    inputs_of_job(inputs, basis.situation, basis.outlook, &basis.known->habits, cores, walltime_s);
    return complete(&basis, ASK_JOB, rule_for_job(basis.situation, basis.outlook, own), inputs);
}
