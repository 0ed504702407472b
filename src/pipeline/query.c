#include "pipeline/query.h"

#include <stdlib.h>

#include "aggregate/aggregate.h"
#include "aggregate/settings.h"
#include "backends/collect.h"
#include "base/clock.h"
#include "base/number.h"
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

static bool is_fresh(const struct query_result *result, int64_t time)
{
    return time <= result->now && result->now - time <= result->config->snapshot.max_age_s;
}

static void warn_of_sections(const struct query_result *result, const char *const *unmatched)
{
    for (; *unmatched; unmatched++)
        warnings_add(result->warnings, "[queue %s] matches none of the scheduler's queues",
                     *unmatched);
}

/* A scheduler that has just failed is not asked again by each consumer. */
static bool take_stored_failure(struct query_result *result)
{
    struct last_failure failure;
    if (!result->state || result->config->snapshot.max_age_s == 0 ||
        !last_failure_load(result->state, &failure) ||
        failure.fingerprint != config_scheduler_fingerprint(result->config) ||
        !is_fresh(result, failure.time))
        return false;
    error_set(&result->failure, "%s (%s ago)", failure.cause.message,
              format_duration(result->now - failure.time).text);
    result->failure.kind = failure.cause.kind;
    result->asked_time = failure.time;
    return true;
}

static bool take_stored(struct query_result *result)
{
    const struct config *config = result->config;
    if (!result->state || config->snapshot.max_age_s == 0)
        return false;
    struct snapshot_notes notes;
    struct snapshot *stored = last_snapshot_load(result->state, &notes, result->warnings);
    if (stored && notes.fingerprint == config_fingerprint(config) &&
        is_fresh(result, stored->time) &&
        (!config->scheduler.backend || text_equal(config->scheduler.backend, stored->scheduler)))
        result->snapshot = stored;
    else
        snapshot_free(stored);
    if (!result->snapshot)
        return false;
    warn_of_sections(result, notes.unmatched);
    result->asked_time = result->snapshot->time;
    return true;
}

/* Jobs whose owner could not be looked up may be any VO's. */
static void forget_doubtful_counts(const struct capacity *capacity, struct snapshot *snapshot)
{
    const struct cluster *cluster = capacity->cluster;
    bool *doubtful = xcalloc(cluster->queue_count, sizeof *doubtful);
    for (size_t alike = 0; alike < capacity->job_count; alike++) {
        const struct job *job = &cluster->jobs[capacity->jobs[alike].job];
        const struct owner *owner = &cluster->owners[job->owner];
        if (!owner->unresolved || owner->vo != NOT_FOUND)
            continue;
        const struct queue_set *queues = &cluster->queue_sets[job->queues];
        for (size_t i = 0; i < queues->count; i++)
            doubtful[queues->members[i]] = true;
    }
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *queue = &snapshot->queues[i];
        for (size_t vo = 0; doubtful[queue->queue] && vo < queue->vo_count; vo++)
            for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
                if (figure_table[figure].adds_up)
                    queue->vos[vo].figures.of[figure] = UNKNOWN;
    }
    free(doubtful);
}

void query_compute(struct query_result *result)
{
    settings_apply_to_model(result->cluster, result->config, result->warnings);
    result->capacity = capacity_open(result->cluster);
    result->snapshot = aggregate(result->capacity, result->config);
    estimate_response_times(result->capacity, result->state, result->snapshot, result->warnings);
    forget_doubtful_counts(result->capacity, result->snapshot);
    settings_apply_to_figures(result->snapshot, result->config);
}

static const char **unmatched_sections(const struct config *config, const struct cluster *cluster)
{
    const char **queues = xcalloc(cluster->queue_count + 1, sizeof *queues);
    for (size_t i = 0, count = 0; i < cluster->queue_count; i++)
        if (cluster->queues[i].listed)
            queues[count++] = cluster->queues[i].name;
    const char **unmatched = config_unmatched_queues(config, queues);
    free(queues);
    return unmatched;
}

static void store_figures(struct query_result *result)
{
    struct snapshot_notes notes = {config_fingerprint(result->config),
                                   unmatched_sections(result->config, result->cluster)};
    warn_of_sections(result, notes.unmatched);
    struct error err;
    if (result->state && result->state->owned &&
        last_snapshot_store(result->state, result->snapshot, notes, result->started_ms, &err) < 0) {
        warnings_add(result->warnings, "%s", err.message);
        result->not_stored = true;
    }
    free(notes.unmatched);
}

static void store_failure(const struct query_result *result)
{
    struct last_failure failure = {result->now, config_scheduler_fingerprint(result->config),
                                   result->failure};
    if (!result->config->scheduler.replay)
        failure.time = time(NULL);
    struct error err;
    if (result->state && result->state->owned &&
        last_failure_store(result->state, &failure, result->started_ms, &err) < 0)
        warnings_add(result->warnings, "%s", err.message);
}

static enum outcome ask_scheduler(struct runner *runner, struct query_request request,
                                  struct query_result *result)
{
    const struct config *config = result->config;
    bool ambiguous, is_plain = request.wants == 0;
    const struct backend *backend = collect_backend(runner, config, &ambiguous, &result->failure);
    if (!backend)
        return ambiguous ? OUTCOME_MISCONFIGURED : OUTCOME_FAILED;
    result->backend = backend->name;
    if (result->state && result->state->owned)
        request.wants |= WANT_WAITS;
    struct cluster *cluster = collect_cluster(backend, runner, config, request.wants, request.user,
                                              result->warnings, &result->failure);
    if (!config->scheduler.replay)
        result->query_ms = monotonic_ms() - result->started_ms;
    if (!cluster) {
        if (is_plain) /* else it may be only a further command that fails */
            store_failure(result);
        return OUTCOME_FAILED;
    }

    result->cluster = cluster;
    query_compute(result);
    store_figures(result);
    return OUTCOME_DONE;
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
    struct snapshot_notes notes;
    if (!result->state ||
        !(result->fallback = last_snapshot_load(result->state, &notes, result->warnings)))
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
    *result = (struct query_result){.config = config,
                                    .warnings = warnings,
                                    .now = time(NULL),
                                    .query_ms = UNKNOWN,
                                    .last_answer_time = UNKNOWN};
    open_state(result);
    result->started_ms = monotonic_ms();
    struct runner *runner = collect_runner(result->config, false, &result->failure);
    if (runner) {
        result->now = runner_now(runner);
        runner_cache_in(runner, result->state);
    }
    result->asked_time = result->now;

    if (runner && !request.needs_cluster && take_stored(result))
        result->outcome = OUTCOME_DONE;
    else if (!runner || (!request.always_asks && take_stored_failure(result)))
        result->outcome = OUTCOME_FAILED;
    else
        result->outcome = ask_scheduler(runner, request, result);
    runner_close(runner);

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
