#include "pipeline/query.h"

#include <stdlib.h>

#include "aggregate/aggregate.h"
#include "aggregate/settings.h"
#include "backends/collect.h"
#include "base/text.h"
#include "estimate/estimate.h"
#include "pipeline/last_snapshot.h"

/* State that cannot be had costs a warning, never the figures. */
static void open_state(struct query_result *result)
{
    const char *path = result->config->snapshot.state_dir;
    struct error err;
    if (path && !(result->state = state_open(path, result->config->scheduler.timeout_s, &err)))
        warnings_add(result->warnings, "%s", err.message);
}

static bool take_stored(struct query_result *result)
{
    const struct config *config = result->config;
    if (!result->state || config->snapshot.max_age_s == 0)
        return false;
    uint64_t fingerprint;
    struct snapshot *stored = last_snapshot_load(result->state, &fingerprint, result->warnings);
    if (stored && fingerprint == config_fingerprint(config) && stored->time <= result->now &&
        result->now - stored->time <= config->snapshot.max_age_s &&
        (!config->scheduler.backend || text_equal(config->scheduler.backend, stored->scheduler)))
        result->snapshot = stored;
    else
        snapshot_free(stored);
    return result->snapshot != NULL;
}

void query_compute(struct query_result *result)
{
    settings_apply_to_model(result->cluster, result->config, result->warnings);
    result->capacity = capacity_open(result->cluster);
    result->snapshot = aggregate(result->capacity, result->config);
    estimate_response_times(result->capacity, result->state, result->snapshot, result->warnings);
    settings_apply_to_figures(result->snapshot, result->config);
}

static enum outcome ask_scheduler(struct runner *runner, struct query_request request,
                                  struct query_result *result)
{
    const struct config *config = result->config;
    bool ambiguous;
    const struct backend *backend = collect_backend(runner, config, &ambiguous, &result->failure);
    if (!backend)
        return ambiguous ? OUTCOME_MISCONFIGURED : OUTCOME_FAILED;
    struct cluster *cluster = collect_cluster(backend, runner, config, request.wants, request.user,
                                              result->warnings, &result->failure);
    if (!cluster)
        return OUTCOME_FAILED;

    result->cluster = cluster;
    query_compute(result);
    return OUTCOME_DONE;
}

static void store(struct query_result *result)
{
    struct error err;
    if (result->state && result->state->owned &&
        last_snapshot_store(result->state, result->snapshot, config_fingerprint(result->config),
                            &err) < 0) {
        warnings_add(result->warnings, "%s", err.message);
        result->not_stored = true;
    }
}

/* A downtime may be declared after the scheduler's last answer. */
static bool status_is_outdated(const struct snapshot *stored, const struct config *config)
{
    for (size_t i = 0; i < stored->queue_count; i++) {
        const struct queue_config *settings = config_find_queue(config, stored->queues[i].name);
        int64_t status = settings ? settings->overrides.of[FIGURE_STATUS] : UNKNOWN;
        if (status != UNKNOWN && status != stored->queues[i].figures.of[FIGURE_STATUS])
            return true;
    }
    return false;
}

static void fall_back(struct query_result *result)
{
    uint64_t fingerprint;
    if (!result->state ||
        !(result->fallback = last_snapshot_load(result->state, &fingerprint, result->warnings)))
        return;
    result->last_answer_time = result->fallback->time;
    /* A snapshot from the future, after a step of the clock, must not last for ever. */
    if (llabs(result->now - result->fallback->time) > result->config->snapshot.stale_after_s ||
        status_is_outdated(result->fallback, result->config))
        snapshot_forget_state(result->fallback, result->now);
}

void query_run(const struct config *config, struct query_request request, struct warnings *warnings,
               struct query_result *result)
{
    *result = (struct query_result){
        .config = config, .warnings = warnings, .now = time(NULL), .last_answer_time = UNKNOWN};
    open_state(result);
    struct runner *runner = collect_runner(result->config, false, &result->failure);
    if (runner) {
        result->now = runner_now(runner);
        runner_cache_in(runner, result->state);
    }

    if (!runner)
        result->outcome = OUTCOME_FAILED;
    else if (request.needs_cluster || !take_stored(result))
        result->outcome = ask_scheduler(runner, request, result);
    runner_close(runner);

    if (result->cluster)
        store(result);
    if (result->outcome != OUTCOME_DONE)
        fall_back(result);
}

const struct snapshot *query_published(const struct query_result *result)
{
    return result->snapshot ? result->snapshot : result->fallback;
}

void query_result_free(struct query_result *result)
{
    capacity_close(result->capacity);
    cluster_free(result->cluster);
    snapshot_free(result->snapshot);
    snapshot_free(result->fallback);
    state_close(result->state);
}
