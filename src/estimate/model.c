#include "estimate/model.h"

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

static float threshold_level(size_t threshold)
{
    return level_of((double)threshold_s(threshold));
}

static float chance_of_longer(const struct model *model, const float *biases,
                              struct example example, size_t threshold)
{
    float sums[LANES] = {0}; /* apart, so that the compiler may use vector instructions */
    for (size_t i = 0; i < example.input_count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += model->weights[threshold][i + lane] * example.inputs[i + lane];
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
    float start = above > 0 ? threshold_level(above - 1) : 0;
    float at_start = above > 0 ? longer[above - 1] : 1;
    float at_end = above < THRESHOLDS ? longer[above] : 0;
    float part = (at_start - (1 - share)) / (at_start - at_end);
    return start + part * (threshold_level(above) - start);
}

struct levels model_predict(const struct model *model, const float *biases, struct example example,
                            float typical_share)
{
    float longer[THRESHOLDS] = {0};
    float chance = 1;
    for (size_t i = 0; i < THRESHOLDS && chance > 1 - WORST_SHARE; i++)
        longer[i] = chance = fminf(chance, chance_of_longer(model, biases, example, i));
    return (struct levels){quantile(longer, typical_share), quantile(longer, WORST_SHARE)};
}

void model_teach(struct model *model, float *biases, struct example example, size_t threshold,
                 bool waited_longer, float weight)
{
    float chance = chance_of_longer(model, biases, example, threshold);
    float error = weight * (waited_longer ? 1 - chance : -chance);
    biases[threshold] += BIAS_LEARNING_RATE * error;
    for (size_t other = 0; other < THRESHOLDS; other++) {
        size_t distance = other > threshold ? other - threshold : threshold - other;
        if (distance > NEIGHBOURS)
            continue;
        float step = LEARNING_RATE * error / (float)(1 << distance);
        for (size_t i = 0; i < example.input_count; i++)
            model->weights[other][i] += step * example.inputs[i];
    }
}
