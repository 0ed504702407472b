#include "estimate/estimator.h"

#include <stdlib.h>

#include "base/number.h"

/* A cluster that is further behind the last one means that the clock was set back. */
#define OVERLAP_LIMIT_S 600
#define UNSEEN_MEMORY 100 /* runs */
#define UNSEEN_AT_FIVE_MINUTES 0.1F
#define UNSEEN_AT_MOST 0.25F

bool estimator_can_learn(const struct estimator *estimator, const struct cluster *cluster)
{
    int64_t last_time = estimator->knowledge.time;
    return last_time == 0 || cluster->now > last_time || cluster->now < last_time - OVERLAP_LIMIT_S;
}

/* Jobs that start at once and end between two runs are missed, unless the scheduler lists them as
 * finished. The median of all jobs then lies lower among those that are seen. */
static float unseen_share(const struct cluster *cluster, const struct lineup *lineup,
                          int64_t interval_s)
{
    for (size_t i = 0; cluster->finished_jobs > 0 && i < lineup->count; i++)
        if (cluster->jobs[lineup->entries[i].job].state == JOB_FINISHED)
            return 0;
    return fminf(UNSEEN_AT_FIVE_MINUTES * cbrtf((float)interval_s / (5 * MINUTE_S)),
                 UNSEEN_AT_MOST);
}

static void learn_from(struct estimator *estimator, const struct lineup *lineup)
{
    const struct cluster *cluster = estimator->cluster;
    struct knowledge *knowledge = &estimator->knowledge;
    knowledge_enrol(knowledge, cluster);
    if (estimator->watch.survey.time >= cluster->now)
        watch_free(&estimator->watch);
    if (estimator->watch.survey.situation_count > 0)
        watch_learn(&estimator->watch, knowledge, cluster, lineup);

    int64_t interval_s = knowledge->time > 0 ? max64(0, cluster->now - knowledge->time) : 0;
    for (size_t i = 0; i < cluster->queue_count; i++) {
        struct queue_knowledge *known =
            knowledge_of_queue(knowledge, key_of_name(cluster->queues[i].name));
        if (known)
            habits_note_turnover(&known->habits, &estimator->census.queues[i], interval_s);
    }
    average_add(&knowledge->unseen, unseen_share(cluster, lineup, interval_s), 1, UNSEEN_MEMORY);
    knowledge->time = cluster->now;
}

void estimator_look(struct estimator *estimator, const struct cluster *cluster,
                    const struct snapshot *snapshot, bool learn)
{
    estimator->cluster = cluster;
    estimator->snapshot = snapshot;
    struct lineup lineup = lineup_of(cluster);
    census_free(&estimator->census);
    census_take(&estimator->census, cluster, &lineup, estimator->knowledge.time);
    if (learn)
        learn_from(estimator, &lineup);

    double *runtimes_s = xreallocarray(estimator->runtimes_s, cluster->queue_count, sizeof(double));
    for (size_t i = 0; i < cluster->queue_count; i++) {
        const struct queue_knowledge *known =
            known_or_nothing(&estimator->knowledge, key_of_name(cluster->queues[i].name));
        runtimes_s[i] = habits_runtime(&known->habits, &estimator->census.queues[i].all);
    }
    estimator->runtimes_s = runtimes_s;
    survey_free(&estimator->watch.survey);
    survey_take(&estimator->watch.survey, cluster, &lineup, &estimator->census, runtimes_s);
    free(lineup.entries);
}

void estimator_close(struct estimator *estimator)
{
    if (!estimator)
        return;
    knowledge_free(&estimator->knowledge);
    watch_free(&estimator->watch);
    census_free(&estimator->census);
    free(estimator->runtimes_s);
    free(estimator);
}
