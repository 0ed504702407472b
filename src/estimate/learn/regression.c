/* The inner loops run over all thresholds, so that the compiler uses vector instructions. */
#include "estimate/learn/regression.h"

/* Above the 95% that is promised, as waits change faster than they are learned. */
#define WORST_SHARE 0.96F
#define WEIGHT_RATE 0.002F
#define ABOVE_RATE 0.0005F
#define BIAS_RATE 0.03F
#define SLOPE_RATE 0.0003F
/* The weights' rate begins so many times higher; half of that is gone after YOUTH_SAMPLES. */
#define YOUTH_FACTOR 3
#define YOUTH_SAMPLES 500
/* The distance, in inputs, at which one counts as half above a threshold. */
#define ABOVE_WIDTH 0.1F

/* Up to 30 s by hand, then 75 s doubled up to two weeks. */
int64_t threshold_s(size_t threshold)
{
    static const int64_t first_s[] = {1, 2, 5, 10, 30};
    return threshold < COUNT_OF(first_s) ? first_s[threshold]
                                         : INT64_C(75) << (threshold - COUNT_OF(first_s));
}

/* Of each threshold, and of one more. */
static const float *threshold_log_waits(void)
{
    static float log_waits[THRESHOLDS + 1];
    for (size_t i = 0; log_waits[THRESHOLDS] == 0; i++)
        log_waits[i] = log_wait_of((double)threshold_s(i));
    return log_waits;
}

/* Rises from -1 to 1 as the input passes the threshold. */
static float share_above(float input, float threshold)
{
    return (input - threshold) / (ABOVE_WIDTH + fabsf(input - threshold));
}

static struct ladder thresholds_as_inputs(void)
{
    const float *log_waits = threshold_log_waits();
    struct ladder inputs;
    for (size_t k = 0; k < THRESHOLDS; k++)
        inputs.of[k] = log_wait_input(log_waits[k]);
    return inputs;
}

static struct ladder add_block(struct ladder logits, const struct regression *regression,
                               const struct queue_weights *queue, const float *inputs,
                               enum target block)
{
    const struct ladder thresholds = thresholds_as_inputs();
    struct input_range range = input_block(block);
    for (size_t i = range.first; i < range.past; i++) {
        float input = inputs[i], slope = queue->slopes[i], above = regression->above[i];
        for (size_t k = 0; k < THRESHOLDS; k++)
            logits.of[k] += (regression->weights[i][k] + slope) * input +
                            above * share_above(input, thresholds.of[k]);
    }
    return logits;
}

struct ladder regression_begin(const struct regression *regression,
                               const struct queue_weights *queue, const float *inputs)
{
    struct ladder logits;
    for (size_t k = 0; k < THRESHOLDS; k++) /* long waits begin as the rarer */
        logits.of[k] = queue->biases[k] - ((float)k - TEN_SECONDS) / 4;
    return add_block(logits, regression, queue, inputs, TARGET_QUEUE);
}

static struct ladder add_other_blocks(struct ladder logits, const struct regression *regression,
                                      const struct queue_weights *queue, struct example example)
{
    for (enum target block = TARGET_JOB; block < TARGET_COUNT; block++)
        if (target_uses(example.target, block))
            logits = add_block(logits, regression, queue, example.inputs, block);
    return logits;
}

static float chance_of(float logit)
{
    return 1 / (1 + expf(-clamp(logit, -30, 30)));
}

/* Interpolates between thresholds. No job outwaits twice the last one. */
static float quantile(const float *longer, float share)
{
    const float *log_waits = threshold_log_waits();
    size_t above = 0;
    while (above < THRESHOLDS && longer[above] > 1 - share)
        above++;
    float start = above > 0 ? log_waits[above - 1] : 0;
    float at_start = above > 0 ? longer[above - 1] : 1;
    float at_end = above < THRESHOLDS ? longer[above] : 0;
    float part = (at_start - (1 - share)) / (at_start - at_end);
    return start + part * (log_waits[above] - start);
}

struct log_waits regression_predict(const struct regression *regression,
                                    const struct queue_weights *queue, struct example example,
                                    struct ladder logits, float typical_share)
{
    logits = add_other_blocks(logits, regression, queue, example);
    float longer[THRESHOLDS] = {0};
    float chance = 1;
    for (size_t k = 0; k < THRESHOLDS && chance > 1 - WORST_SHARE; k++)
        longer[k] = chance = fminf(chance, chance_of(logits.of[k]));
    return (struct log_waits){quantile(longer, typical_share), quantile(longer, WORST_SHARE)};
}

/* What one threshold learns is half as true of the next, and so on. */
static struct ladder spread(const struct ladder *errors, float rate)
{
    struct ladder steps;
    float from_below = 0, from_above = 0;
    for (size_t k = 0; k < THRESHOLDS; k++)
        steps.of[k] = from_below = from_below / 2 + rate * errors->of[k];
    for (size_t k = THRESHOLDS; k-- > 0;) {
        steps.of[k] += from_above;
        from_above = (from_above + rate * errors->of[k]) / 2;
    }
    return steps;
}

static float error_above(const struct ladder *errors, const struct ladder *thresholds, float input)
{
    float sums[4] = {0};
    for (size_t k = 0; k < THRESHOLDS; k += COUNT_OF(sums))
        for (size_t lane = 0; lane < COUNT_OF(sums); lane++)
            sums[lane] += errors->of[k + lane] * share_above(input, thresholds->of[k + lane]);
    return sums[0] + sums[1] + sums[2] + sums[3];
}

void regression_train(struct regression *regression, struct queue_weights *queue,
                      struct example example, struct wait_label label)
{
    const struct ladder thresholds = thresholds_as_inputs();
    const struct ladder logits = add_other_blocks(
        regression_begin(regression, queue, example.inputs), regression, queue, example);
    struct ladder errors = {{0}};
    float error = 0;
    for (size_t k = label.first; k < label.past; k++) {
        errors.of[k] = label.weight * ((k < label.passed ? 1.0F : 0) - chance_of(logits.of[k]));
        queue->biases[k] += BIAS_RATE * errors.of[k];
        error += errors.of[k];
    }
    const struct ladder steps = spread(
        &errors, WEIGHT_RATE * (1 + YOUTH_FACTOR / (1 + regression->samples / YOUTH_SAMPLES)));
    for (enum target block = 0; block < TARGET_COUNT; block++) {
        struct input_range range = input_block(block);
        for (size_t i = range.first; target_uses(example.target, block) && i < range.past; i++) {
            float input = example.inputs[i];
            for (size_t k = 0; k < THRESHOLDS; k++)
                regression->weights[i][k] += steps.of[k] * input;
            regression->above[i] += ABOVE_RATE * error_above(&errors, &thresholds, input);
            queue->slopes[i] += SLOPE_RATE * error * input;
        }
    }
    regression->samples += label.first == 0 ? label.weight : 0;
}
