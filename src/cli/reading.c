#include "cli/reading.h"

#include <stdlib.h>

#include "aggregate/aggregate.h"
#include "aggregate/overrides.h"
#include "aggregate/vos.h"
#include "backends/collect.h"
#include "base/text.h"
#include "estimate/estimate.h"
#include "state/last_snapshot.h"

/* State that cannot be had costs a warning, never the figures. */
static void open_state(struct invocation *call, struct reading_request request,
                       struct reading *reading)
{
    const char *path = call->config->snapshot.state_dir;
    struct error err;
    if (path && !(reading->state = state_open(path, &err)))
        warnings_add(&call->warnings, "%s", err.message);
    if (reading->state && request.read_only)
        reading->state->owned = false;
}

static bool take_stored(struct invocation *call, struct reading *reading)
{
    const struct config *config = call->config;
    if (!reading->state || config->snapshot.max_age_s == 0)
        return false;
    uint64_t fingerprint;
    struct snapshot *stored = last_snapshot_load(reading->state, &fingerprint, &call->warnings);
    if (stored && fingerprint == config_fingerprint(config) && stored->time <= reading->now &&
        reading->now - stored->time <= config->snapshot.max_age_s &&
        (!config->scheduler.backend || text_equal(config->scheduler.backend, stored->scheduler)))
        reading->snapshot = stored;
    else
        snapshot_free(stored);
    return reading->snapshot != NULL;
}

static enum exit_status ask_scheduler(struct invocation *call, struct runner *runner,
                                      unsigned wants, struct reading *reading)
{
    const struct config *config = call->config;
    bool ambiguous;
    const struct backend *backend = collect_backend(runner, config, &ambiguous, &reading->failure);
    if (!backend)
        return ambiguous ? EXIT_USAGE : EXIT_FAILED;
    struct cluster *cluster =
        collect_cluster(backend, runner, config, wants, &call->warnings, &reading->failure);
    if (!cluster)
        return EXIT_FAILED;

    vos_assign(cluster, config);
    overrides_apply_to_model(cluster, config);
    reading->cluster = cluster;
    reading->snapshot = aggregate(cluster, config);
    estimate_response_times(cluster, reading->state, reading->snapshot, &call->warnings);
    overrides_apply_to_figures(reading->snapshot, config);
    return EXIT_DONE;
}

static void store(struct invocation *call, struct reading *reading)
{
    struct error err;
    if (reading->state && reading->state->owned &&
        last_snapshot_store(reading->state, reading->snapshot, config_fingerprint(call->config),
                            &err) < 0) {
        warnings_add(&call->warnings, "%s", err.message);
        reading->not_stored = true;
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

static void fall_back(struct invocation *call, struct reading *reading)
{
    uint64_t fingerprint;
    if (!reading->state ||
        !(reading->fallback = last_snapshot_load(reading->state, &fingerprint, &call->warnings)))
        return;
    reading->last_answer_time = reading->fallback->time;
    /* A snapshot from the future, after a step of the clock, must not last for ever. */
    if (llabs(reading->now - reading->fallback->time) > call->config->snapshot.stale_after_s ||
        status_is_outdated(reading->fallback, call->config))
        snapshot_forget_state(reading->fallback, reading->now);
}

enum exit_status reading_take(struct invocation *call, struct reading_request request,
                              struct reading *reading)
{
    *reading = (struct reading){.now = time(NULL), .last_answer_time = UNKNOWN};
    open_state(call, request, reading);
    struct runner *runner = collect_runner(call->config, false, &reading->failure);
    if (runner)
        reading->now = runner_now(runner);

    if (!runner)
        reading->status = EXIT_FAILED;
    else if (request.needs_cluster || !take_stored(call, reading))
        reading->status = ask_scheduler(call, runner, request.wants, reading);
    runner_close(runner);

    if (reading->cluster)
        store(call, reading);
    if (reading->status != EXIT_DONE) {
        call->error = reading->failure;
        fall_back(call, reading);
    }
    return reading->status;
}

void reading_free(struct reading *reading)
{
    cluster_free(reading->cluster);
    snapshot_free(reading->snapshot);
    snapshot_free(reading->fallback);
    state_close(reading->state);
}

enum exit_status reading_print(struct invocation *call, struct reading_request request,
                               reading_renderer *render)
{
    struct reading reading;
    enum exit_status status = reading_take(call, request, &reading);
    call->print_on_failure = status != EXIT_USAGE;
    if (status != EXIT_USAGE && render(call, &reading, &call->out, &call->error) < 0) {
        call->print_on_failure = false;
        status = EXIT_FAILED;
    }
    reading_free(&reading);
    return status;
}
