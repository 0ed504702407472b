#include "pipeline/planning.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "config/config.h"
#include "history/replay.h"
#include "history/series_table.h"
#include "model/cluster.h"
#include "plan/priority.h"
#include "state/directory.h"

#define HALF_LIVES 5 /* what is older would add 3% */

/* One VO in one queue. */
struct use_series {
    uint32_t vo;
    double cores;
    int64_t since;
};

struct use_sink {
    struct sink sink;
    const struct cluster *cluster;
    int64_t half_life_s, time;
    struct intern_table keys;
    struct use_series *series; /* by number in keys */
    struct members members;
    double *use;
};

static void set_cores(struct use_sink *sum, struct use_series *series, double cores)
{
    int64_t now = sum->cluster->now;
    if (series->cores > 0)
        sum->use[series->vo] +=
            series->cores * decayed_seconds(now - series->since, now - sum->time, sum->half_life_s);
    series->cores = isfinite(cores) ? fmin(cores, CORES_LIMIT) : 0;
    series->since = sum->time;
}

static int on_time(struct sink *sink, int64_t time, struct error *err)
{
    (void)err;
    ((struct use_sink *)sink)->time = time;
    return 0;
}

static int on_record(struct sink *sink, const struct record *record, struct error *err)
{
    (void)err;
    struct use_sink *sum = (struct use_sink *)sink;
    uint32_t number = intern_find_bytes(&sum->keys, record->key.bytes, record->key.length);
    if (number == NOT_FOUND)
        return 0;
    if (record->kind == RECORD_CREATE || record->kind == RECORD_DELETE)
        set_cores(sum, &sum->series[number], 0);
    if (record->kind == RECORD_DELETE)
        return 0;
    if (!record_members(record, &sum->members))
        return SINK_MALFORMED;
    struct slice field = slice_of(figure_table[FIGURE_RUNNING_CORES].name);
    for (size_t i = 0; i < sum->members.count; i++) {
        const struct member *member = &sum->members.items[i];
        double cores;
        if (slice_equal(member->name, field))
            set_cores(sum, &sum->series[number], value_number(member->value, &cores) ? cores : 0);
    }
    return 0;
}

static int on_end(struct sink *sink, struct error *err)
{
    (void)err;
    struct use_sink *sum = (struct use_sink *)sink;
    for (size_t i = 0; i < sum->keys.count; i++)
        set_cores(sum, &sum->series[i], 0);
    return 0;
}

static void add_series(struct use_sink *sum)
{
    const struct cluster *cluster = sum->cluster;
    sum->series = xcalloc(cluster->queue_count * cluster->vo_count, sizeof *sum->series);
    for (size_t queue = 0; queue < cluster->queue_count; queue++)
        for (uint32_t vo = 0; vo < cluster->vo_count; vo++) {
            char *key = history_key(cluster->queues[queue].name, cluster->vos[vo].name);
            sum->series[intern_add(&sum->keys, key)].vo = vo;
            free(key);
        }
}

/* Each VO's decayed core-seconds, for the caller to free. A gap counts as no use, and so does a
 * history that is absent. Trouble is a warning. */
static double *past_use_of_vos(const struct state_dir *state, const struct cluster *cluster,
                               const struct config *config, struct warnings *warnings)
{
    struct use_sink sum = {.sink = {on_time, on_record, on_end},
                           .cluster = cluster,
                           .half_life_s = config->priority.half_life_s,
                           .use = xcalloc(cluster->vo_count, sizeof *sum.use)};
    int64_t reach_s = HALF_LIVES * min64(sum.half_life_s, cluster->now / HALF_LIVES);
    struct history_span span = {cluster->now - reach_s, cluster->now + 1, config->history.gap_s};
    char *path = xasprintf("%s/" HISTORY_DIRECTORY, state->path);
    struct archive archive;
    struct error err;
    if (archive_open(&archive, state->fd, HISTORY_DIRECTORY, path, ARCHIVE_READ, &err) == 0) {
        add_series(&sum);
        if (history_select(&archive, span, &sum.sink, warnings, &err) < 0)
            warnings_add(warnings, "%s", err.message);
        archive_close(&archive);
    } else if (errno != ENOENT) {
        warnings_add(warnings, "%s", err.message);
    }
    free(path);
    free(sum.series);
    intern_free(&sum.keys);
    members_free(&sum.members);
    return sum.use;
}

struct plan *planning_make(const struct query_result *result, struct plan_options options)
{
    const struct cluster *cluster = result->cluster;
    double *past_use = NULL;
    if (result->state && cluster->vo_count > 0 && priorities_need_model(cluster, result->config))
        past_use = past_use_of_vos(result->state, cluster, result->config, result->warnings);
    options.past_use = past_use;
    struct plan *plan = plan_make(result->capacity, result->config, options);
    free(past_use);
    return plan;
}
