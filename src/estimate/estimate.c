/* Keeps the estimator's memory in the state directory. */
#include "estimate/estimate.h"

#include "base/text.h"
#include "estimate/estimator.h"
#include "estimate/stored.h"

/* 0 if the file was read or is missing. */
static int load(struct estimator *estimator, const struct state_dir *state, const char *name,
                struct error *err)
{
    struct buffer file = {0};
    int result = state_read(state, name, STORED_SIZE_LIMIT, &file, err);
    if (result > 0) {
        result = text_equal(name, WATCH_FILE)
                     ? watch_decode(&estimator->watch, file.bytes, file.length, err)
                     : knowledge_decode(&estimator->knowledge, file.bytes, file.length, err);
        if (result < 0)
            error_add_context(err, "%s/%s is damaged", state->path, name);
    }
    buffer_free(&file);
    return result;
}

static void load_as_reader(struct estimator *estimator, const struct state_dir *state,
                           struct warnings *warnings)
{
    struct error err;
    if (load(estimator, state, KNOWLEDGE_FILE, &err) < 0)
        warnings_add(warnings, "%s; estimating waits without it", err.message);
}

/* False if the file is bad and still in the way. */
static bool load_as_owner(struct estimator *estimator, const struct state_dir *state,
                          const char *name, struct warnings *warnings)
{
    struct error err, aside_err;
    if (load(estimator, state, name, &err) == 0)
        return true;
    if (state_set_aside(state, name, &aside_err) < 0) {
        warnings_add(warnings, "%s; %s", err.message, aside_err.message);
        return false;
    }
    warnings_add(warnings, "%s; set aside as %s.damaged", err.message, name);
    return true;
}

/* The watch goes first: if the run dies in between, a few lessons are lost and none is repeated. */
static void save(struct estimator *estimator, const struct state_dir *state,
                 struct warnings *warnings)
{
    struct buffer watch = {0}, knowledge = {0};
    struct error err;
    watch_encode(&estimator->watch, &watch);
    knowledge_encode(&estimator->knowledge, &knowledge);
    if (state_replace(state, WATCH_FILE, &watch, STATE_PRIVATE, &err) < 0 ||
        state_replace(state, KNOWLEDGE_FILE, &knowledge, STATE_PUBLIC, &err) < 0)
        warnings_add(warnings, "%s; this run's waits are not learned", err.message);
    buffer_free(&watch);
    buffer_free(&knowledge);
}

/* NULL if the lock cannot be had. */
static struct estimator *open_as_owner(const struct cluster *cluster, struct state_dir *state,
                                       const struct snapshot *snapshot, struct warnings *warnings)
{
    struct error err;
    if (state_lock(state, &err) < 0) {
        warnings_add(warnings, "%s; this run's waits are not learned", err.message);
        return NULL;
    }
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    bool learn = load_as_owner(estimator, state, KNOWLEDGE_FILE, warnings) &&
                 load_as_owner(estimator, state, WATCH_FILE, warnings) &&
                 estimator_can_learn(estimator, cluster);
    estimator_look(estimator, cluster, snapshot, learn);
    if (learn)
        save(estimator, state, warnings);
    state_unlock(state);
    return estimator;
}

struct estimator *estimator_open(const struct cluster *cluster, const struct state_dir *state,
                                 const struct snapshot *snapshot, struct warnings *warnings)
{
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    if (state)
        load_as_reader(estimator, state, warnings);
    estimator_look(estimator, cluster, snapshot, false);
    return estimator;
}

void estimate_response_times(const struct cluster *cluster, struct state_dir *state,
                             struct snapshot *snapshot, struct warnings *warnings)
{
    struct estimator *estimator = NULL;
    if (state && state->owned)
        estimator = open_as_owner(cluster, state, snapshot, warnings);
    if (!estimator)
        estimator = estimator_open(cluster, state, snapshot, warnings);
    estimator_publish(estimator, snapshot);
    estimator_close(estimator);
}
