#include "estimate/lesson.h"

/* In lessons. */
#define STANDINGS_MEMORY 500
#define VO_MEMORY 100
/* In levels. */
#define DRAIN_OFFSET_STEP 0.002F
#define DRAIN_OFFSET_LIMIT 1
#define VO_SHIFT_LIMIT 6

static void teach_models(struct lesson *lesson, struct knowledge *knowledge,
                         struct queue_knowledge *known, int64_t wait_s, bool started)
{
    for (; lesson->thresholds_taught < THRESHOLDS; lesson->thresholds_taught++) {
        bool longer = wait_s > threshold_s(lesson->thresholds_taught);
        if (!longer && !started)
            return;
        for (enum question question = 0; question < QUESTION_COUNT; question++)
            model_teach(&knowledge->models[question], known->biases[question],
                        example_of(question, lesson->inputs), lesson->thresholds_taught, longer,
                        lesson->weight);
    }
}

/* Once a job has outwaited every method, the rest of its wait adds the same to all their errors. */
static bool outwaited_all(const struct lesson *lesson, const struct queue_knowledge *known,
                          float level)
{
    for (enum question question = 0; question < QUESTION_COUNT; question++)
        for (enum method method = 0; method < METHOD_COUNT; method++)
            if (level <= forecast_typical(&lesson->forecasts[question], known, method))
                return false;
    return true;
}

static void judge_methods(const struct lesson *lesson, struct queue_knowledge *known, float level)
{
    for (enum question question = 0; question < QUESTION_COUNT; question++) {
        const struct forecast *forecast = &lesson->forecasts[question];
        struct average *excess = known->standings[question].excess[forecast_regime(forecast)];
        for (enum method method = 0; method < METHOD_COUNT; method++) {
            float error = fabsf(level - forecast_typical(forecast, known, method));
            average_add(&excess[method], error - fabsf(level - forecast->rule.typical),
                        lesson->weight, STANDINGS_MEMORY);
        }
    }
    const struct forecast *forecast = &lesson->forecasts[ASK_QUEUE];
    if (forecast_regime(forecast) == REGIME_BACKLOG) {
        float step = DRAIN_OFFSET_STEP * lesson->weight;
        bool longer = level > forecast_typical(forecast, known, METHOD_DRAIN);
        known->drain_offset = clamp(known->drain_offset + (longer ? step : -step),
                                    -DRAIN_OFFSET_LIMIT, DRAIN_OFFSET_LIMIT);
    }
}

/* Steps towards the median, boldly at first. */
static void shift_vo(const struct lesson *lesson, struct knowledge *knowledge, float level)
{
    struct vo_knowledge *vo = knowledge_of_vo(knowledge, lesson->vo_key);
    float typical = lesson->forecasts[ASK_QUEUE].chosen.typical;
    bool contended = lesson->forecasts[ASK_QUEUE].drain > 0 || typical >= level_of(MINUTE_S);
    if (!vo || !contended)
        return;
    vo->lessons = fminf(vo->lessons + lesson->weight, VO_MEMORY);
    float share_longer = 0.5F + knowledge->unseen.mean;
    float error = (level > typical + vo->shift ? 1.0F : 0) - share_longer;
    vo->shift = clamp(vo->shift + lesson->weight * error / sqrtf(1 + vo->lessons), -VO_SHIFT_LIMIT,
                      VO_SHIFT_LIMIT);
}

void lesson_teach(struct lesson *lesson, struct knowledge *knowledge, int64_t wait_s, bool started)
{
    struct queue_knowledge *known = knowledge_of_queue(knowledge, lesson->queue_key);
    if (!known)
        return;
    float level = level_of((double)wait_s);
    teach_models(lesson, knowledge, known, wait_s, started);
    if (!lesson->judged && (started || outwaited_all(lesson, known, level))) {
        judge_methods(lesson, known, level);
        lesson->judged = true;
    }
    if (started) {
        habits_note_start(&known->habits, lesson->shape, level, lesson->weight);
        shift_vo(lesson, knowledge, level);
    }
}
