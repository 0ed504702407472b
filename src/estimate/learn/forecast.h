/* Asks each method about a job to come, and chooses the answer to publish. */
#ifndef GLUEQ_ESTIMATE_LEARN_FORECAST_H
#define GLUEQ_ESTIMATE_LEARN_FORECAST_H

#include "estimate/learn/learned_state.h"

/* The typical log wait by each method, kept so that the real wait can judge them. For a VO or a
 * user, the heuristic is the answer without them, plus the VO's shift. */
struct guesses {
    float of[METHOD_COUNT]; /* the drain's lacks the queue's drain_offset */
};

enum load_class guesses_load_class(const struct guesses *guesses);
float guess_of(const struct guesses *guesses, const struct learned_queue *known,
               enum method method);

struct forecast {
    struct guesses guesses;
    enum method method; /* that was chosen */
    struct log_waits chosen;
};

/* The forecasts for one queue. Those for a job or an owner may be asked for again and again. */
struct forecaster {
    const struct learned_state *learned; /* NULL without state: then there are no inputs */
    const struct learned_queue *known;
    struct inputs inputs;
    struct forecast forecasts[TARGET_COUNT];

    /* Worked out once for the queue, when first needed: */
    struct ladder queue_logits[TARGET_COUNT];
    struct log_waits absent_vo; /* the regression's answer for a VO with no job in it */
    bool has_queue_logits[TARGET_COUNT], has_absent_vo;
};

/* Begins with the forecast for the queue, which must start jobs. */
void forecaster_begin(struct forecaster *forecaster, const struct learned_state *learned,
                      const struct recent_waits *user_waits, const struct features *features,
                      size_t queue);
/* `planned_wait_s` is the job's wait in a plan, or 0. */
void forecast_job(struct forecaster *forecaster, int64_t cores, int64_t walltime_s,
                  int64_t planned_wait_s);
void forecast_vo(struct forecaster *forecaster, uint64_t vo_key);
/* Follows forecast_job(), and forecasts for the VO too. */
void forecast_user(struct forecaster *forecaster, struct job_keys keys);

#endif
