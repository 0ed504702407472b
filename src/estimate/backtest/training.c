#include "estimate/backtest/training.h"

#include "base/number.h"

#define SCORED_S (INT64_C(7) * DAY_S)

static void count_jobs(struct training *training, const struct trace *trace,
                       const struct periods *known)
{
    training->new_jobs = training->known_jobs = 0;
    for (size_t i = 0; i < trace->job_count; i++) {
        int64_t time = past_job_ready_time(&trace->jobs[i]);
        if (time >= training->period.from && time < training->period.until)
            ++*(periods_hold(known, time) ? &training->known_jobs : &training->new_jobs);
    }
}

/* `judged` starts from nothing, and `taught` from the state. They may be one, and the latter NULL.
 */
static void replay_all(struct training *training, const struct trace *trace,
                       struct estimator *judged, struct estimator *taught)
{
    struct trace_replay replay;
    trace_replay_open(&replay, trace, true);
    struct comparison *comparison = comparison_new(&replay);
    const struct period period = training->period;
    for (int64_t now = period.from / REPLAY_INTERVAL_S * REPLAY_INTERVAL_S;;) {
        trace_replay_advance(&replay, now);
        estimator_look(judged, replay.capacity, true);
        if (taught && taught != judged)
            estimator_look(taught, replay.capacity, true);
        comparison_look(comparison);
        training->progress(replay.submitted, trace->job_count);
        if (training->ends_now ? now >= period.until : trace_replay_is_over(&replay))
            break;
        now = min64(now + REPLAY_INTERVAL_S, training->ends_now ? period.until : UNLIMITED);
        if (now > period.until - SCORED_S)
            comparison_score(comparison, judged, now);
    }
    training->scores = comparison_end(comparison);
    trace_replay_close(&replay);
}

int train_on_trace(struct training *training, const struct trace *trace, struct state_dir *state,
                   struct warnings *warnings, struct error *err)
{
    struct estimator *taught = estimator_for_replay(state), *judged = taught;
    const struct periods known = taught->learned.periods;
    taught->skipped = known;
    count_jobs(training, trace, &known);
    if (known.count > 0 || taught->learned.queue_count > 0)
        judged = xcalloc(1, sizeof *judged);
    replay_all(training, trace, judged, training->new_jobs > 0 ? taught : NULL);

    taught->learned.periods = known;
    periods_add(&taught->learned.periods, training->period);
    int result = training->new_jobs > 0 ? estimator_save_replay(taught, state, warnings, err) : 0;
    if (judged != taught)
        estimator_close(judged);
    estimator_close(taught);
    return result;
}
