/* One look at a cluster, and the learned state that the state directory keeps between looks. */
#include "estimate/estimator.h"

#include <signal.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "estimate/learn/state_file.h"

/* A cluster that is further behind the last one means that the clock was set back. */
#define OVERLAP_LIMIT_S 600
#define UNSEEN_MEMORY 100 /* runs */
#define UNSEEN_AT_FIVE_MINUTES 0.1F
#define UNSEEN_AT_MOST 0.25F

bool estimator_can_learn(const struct estimator *estimator, const struct cluster *cluster)
{
    int64_t last_time = estimator->learned.time;
    return last_time == 0 || cluster->now > last_time || cluster->now < last_time - OVERLAP_LIMIT_S;
}

/* Jobs that start at once and end between two runs are missed, unless the scheduler lists them as
 * finished. The median of all jobs then lies lower among those that are seen. */
static float unseen_share(struct learned_state *learned, const struct cluster *cluster,
                          const struct jobs_by_age *by_age, int64_t interval_s)
{
    for (size_t i = 0; learned->finished_time != cluster->now && i < by_age->started_count; i++)
        if (cluster->jobs[by_age->started[i].job].state == JOB_FINISHED)
            learned->finished_time = cluster->now;
    if (learned->finished_time > 0 && llabs(cluster->now - learned->finished_time) < DAY_S)
        return 0;
    return fminf(UNSEEN_AT_FIVE_MINUTES * cbrtf((float)interval_s / (5 * MINUTE_S)),
                 UNSEEN_AT_MOST);
}

static void learn_from(struct estimator *estimator, const struct jobs_by_age *by_age)
{
    const struct cluster *cluster = estimator->cluster;
    struct learned_state *learned = &estimator->learned;
    struct tracked_jobs *tracked = &estimator->tracked;
    learned_state_add_queues(learned, cluster);
    if (tracked->features.time >= cluster->now)
        tracked_jobs_free(tracked);
    if (tracked->features.queue_count > 0) {
        tracked_jobs_learn(tracked, learned, estimator->capacity, by_age, &estimator->skipped);
        periods_add(
            &learned->periods,
            (struct period){max64(tracked->features.time, cluster->now - HOUR_S), cluster->now});
    }

    int64_t interval_s = learned->time > 0 ? max64(0, cluster->now - learned->time) : 0;
    for (size_t i = 0; i < cluster->queue_count; i++) {
        struct learned_queue *known =
            learned_queue_find(learned, key_of_name(cluster->queues[i].name));
        if (known &&
            averages_note_turnover(&known->averages, &estimator->stats.queues[i], interval_s))
            learned->end_time = cluster->now;
    }
    average_add(&learned->unseen, unseen_share(learned, cluster, by_age, interval_s), 1,
                UNSEEN_MEMORY);
    learned->time = cluster->now;
}

/* Those who may not write the state bring their copy of it up to date too. */
static void note_activity(struct estimator *estimator, const struct jobs_by_age *by_age)
{
    struct activities *activities = &estimator->tracked.features.activities;
    activities_take(activities, estimator->capacity, by_age);
    recent_waits_of_queues(&estimator->learned.recent, estimator->cluster, by_age, activities);
    recent_waits_of_users(&estimator->tracked.users, estimator->cluster, by_age);
}

void estimator_look(struct estimator *estimator, struct capacity *capacity, bool learn)
{
    const struct cluster *cluster = estimator->cluster = capacity->cluster;
    estimator->capacity = capacity;
    struct jobs_by_age by_age = jobs_by_age_of(cluster);
    job_stats_free(&estimator->stats);
    job_stats_take(&estimator->stats, cluster, &by_age, estimator->learned.time);
    if (learn)
        learn_from(estimator, &by_age);

    double *runtimes_s = xreallocarray(estimator->runtimes_s, cluster->queue_count, sizeof(double));
    for (size_t i = 0; i < cluster->queue_count; i++) {
        const struct learned_queue *known =
            learned_queue_or_blank(&estimator->learned, key_of_name(cluster->queues[i].name));
        runtimes_s[i] = averages_runtime(&known->averages, &estimator->stats.queues[i].all);
    }
    estimator->runtimes_s = runtimes_s;
    features_free(&estimator->tracked.features);
    features_take(&estimator->tracked.features, capacity, &by_age, &estimator->stats, runtimes_s);
    estimator->has_state = learn || estimator->learned.time > 0;
    if (estimator->has_state)
        note_activity(estimator, &by_age);
    jobs_by_age_free(&by_age);
}

bool estimator_has_learned(const struct estimator *estimator)
{
    return estimator->learned.regressions[TARGET_USER].samples > 0;
}

void estimator_close(struct estimator *estimator)
{
    if (!estimator)
        return;
    learned_state_free(&estimator->learned);
    tracked_jobs_free(&estimator->tracked);
    job_stats_free(&estimator->stats);
    free(estimator->runtimes_s);
    free(estimator);
}

/* 0 if the file was read or is missing. */
static int load(struct estimator *estimator, const struct state_dir *state, const char *name,
                struct error *err)
{
    struct buffer file = {0};
    int result = state_read(state, name, STATE_FILE_SIZE_LIMIT, &file, err);
    if (result > 0) {
        result = text_equal(name, TRACKED_JOBS_FILE)
                     ? tracked_jobs_decode(&estimator->tracked, file.bytes, file.length, err)
                     : learned_state_decode(&estimator->learned, file.bytes, file.length, err);
        if (result < 0)
            error_add_context(err, "%s/%s is damaged", state->path, name);
    }
    buffer_free(&file);
    return result;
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

/* The tracked jobs go first: if the run dies in between, a few samples are lost and none is
 * repeated. */
static int save(struct estimator *estimator, const struct state_dir *state, struct error *err)
{
    struct buffer tracked = {0}, learned = {0};
    tracked_jobs_encode(&estimator->tracked, &tracked);
    learned_state_encode(&estimator->learned, &learned);
    int result = state_replace(state, TRACKED_JOBS_FILE, &tracked, STATE_PRIVATE, err);
    if (result == 0)
        result = state_replace(state, LEARNED_STATE_FILE, &learned, STATE_PUBLIC, err);
    buffer_free(&tracked);
    buffer_free(&learned);
    return result;
}

/* NULL if the lock cannot be had. */
static struct estimator *open_as_owner(struct capacity *capacity, struct state_dir *state,
                                       struct warnings *warnings)
{
    struct error err;
    if (state_lock(state, &err) < 0) {
        warnings_add(warnings, "%s; this run's waits are not learned", err.message);
        return NULL;
    }
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    bool learn = load_as_owner(estimator, state, LEARNED_STATE_FILE, warnings) &&
                 load_as_owner(estimator, state, TRACKED_JOBS_FILE, warnings) &&
                 estimator_can_learn(estimator, capacity->cluster);
    estimator_look(estimator, capacity, learn);
    if (learn && save(estimator, state, &err) < 0)
        warnings_add(warnings, "%s; this run's waits are not learned", err.message);
    state_unlock(state);
    return estimator;
}

static struct estimator *open_as_reader(struct capacity *capacity, const struct state_dir *state,
                                        bool for_users, struct warnings *warnings)
{
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    struct error err;
    if (state && load(estimator, state, LEARNED_STATE_FILE, &err) < 0)
        warnings_add(warnings, "%s; estimating waits without it", err.message);
    /* Most accounts may not read it. A user's running jobs then stand in for the past ones. */
    if (state && for_users)
        load(estimator, state, TRACKED_JOBS_FILE, &err);
    estimator_look(estimator, capacity, false);
    return estimator;
}

struct estimator *estimator_open(struct capacity *capacity, const struct state_dir *state,
                                 struct warnings *warnings)
{
    return open_as_reader(capacity, state, true, warnings);
}

void estimate_response_times(struct capacity *capacity, struct state_dir *state,
                             struct snapshot *snapshot, struct warnings *warnings)
{
    struct estimator *estimator = NULL;
    if (state && state->owned)
        estimator = open_as_owner(capacity, state, warnings);
    if (!estimator)
        estimator = open_as_reader(capacity, state, false, warnings);
    estimator_publish(estimator, snapshot);
    estimator_close(estimator);
}

struct estimator *estimator_for_replay(const struct state_dir *state)
{
    struct estimator *estimator = xcalloc(1, sizeof *estimator);
    struct learned_state *learned = &estimator->learned;
    struct error ignored; /* a damaged file is dealt with when it is to be replaced */
    load(estimator, state, LEARNED_STATE_FILE, &ignored);
    recent_waits_free(&learned->recent);
    learned->time = learned->end_time = learned->finished_time = 0;
    return estimator;
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) kept = (a);                                                                  \
        (a) = (b);                                                                                 \
        (b) = kept;                                                                                \
    } while (0)

/* A replay of older jobs has improved the regressions, but knows nothing of the site's present. */
static void take_present(struct estimator *replayed, struct estimator *live)
{
    struct learned_state *to = &replayed->learned, *from = &live->learned;
    to->time = from->time;
    to->end_time = from->end_time;
    to->finished_time = from->finished_time;
    to->unseen = from->unseen;
    for (size_t i = 0; i < from->queue_count; i++) {
        struct learned_queue *queue = learned_queue_find(to, from->queues[i].key);
        if (queue)
            queue->averages = from->queues[i].averages;
    }
    SWAP(to->recent, from->recent);
    SWAP(replayed->tracked, live->tracked);
}

/* The replay has skipped these jobs, whose waits are not over. */
static void keep_tracking(struct estimator *replayed, const struct tracked_jobs *live)
{
    struct tracked_jobs *tracked = &replayed->tracked;
    for (size_t i = 0; i < live->sample_count && tracked->sample_count < SAMPLE_LIMIT; i++)
        if (periods_hold(&replayed->skipped, live->samples[i].ready_time))
            *APPEND(tracked->samples, tracked->sample_count) = live->samples[i];
}

/* No interruption comes between the two files, and the first is put back if the second fails. */
static int save_both_or_none(struct estimator *estimator, const struct state_dir *state,
                             struct error *err)
{
    struct buffer before = {0};
    struct error ignored;
    if (state_read(state, TRACKED_JOBS_FILE, STATE_FILE_SIZE_LIMIT, &before, &ignored) <= 0)
        tracked_jobs_encode(&(struct tracked_jobs){0}, &before);
    sigset_t ending, allowed;
    sigemptyset(&ending);
    sigaddset(&ending, SIGHUP);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, &allowed);
    int result = save(estimator, state, err);
    if (result < 0)
        state_replace(state, TRACKED_JOBS_FILE, &before, STATE_PRIVATE, &ignored);
    sigprocmask(SIG_SETMASK, &allowed, NULL);
    buffer_free(&before);
    return result;
}

int estimator_save_replay(struct estimator *estimator, struct state_dir *state,
                          struct warnings *warnings, struct error *err)
{
    if (state_lock(state, err) < 0)
        return -1;
    struct estimator *live = xcalloc(1, sizeof *live);
    int result = 0;
    if (!load_as_owner(live, state, LEARNED_STATE_FILE, warnings) ||
        !load_as_owner(live, state, TRACKED_JOBS_FILE, warnings))
        result = fail(err, "cannot replace the damaged state in %s", state->path);
    /* Runs that came while the accounting was replayed are no reason to drop its recent waits. */
    if (live->learned.time > estimator->learned.time + HOUR_S)
        take_present(estimator, live);
    else
        keep_tracking(estimator, &live->tracked);
    if (result == 0)
        result = save_both_or_none(estimator, state, err);
    estimator_close(live);
    state_unlock(state);
    return result;
}
