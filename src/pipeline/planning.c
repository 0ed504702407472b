#include "pipeline/planning.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "history/bookmark.h"
#include "plan/priority.h"

#define HALF_LIVES 5 /* what is older would add 3% */
#define USE_FIELD (figure_table[FIGURE_RUNNING_CORES].name)

/* Of one series. */
struct series_use {
    uint64_t key; /* a hash of it */
    double cores;
    double core_seconds; /* decayed up to the sink's time */
};

struct use_sink {
    struct sink sink;
    int64_t half_life_s;
    int64_t time;             /* UNKNOWN before the first */
    struct buffer uses;       /* of the series that have had any */
    struct intern_table keys; /* numbers them */
    struct members members;
};

static struct series_use *uses_of(const struct use_sink *sum)
{
    return (struct series_use *)sum->uses.bytes;
}

/* Numbers the series of a bookmark, and forgets those whose use has faded. */
static void take_stored_uses(struct use_sink *sum)
{
    struct series_use *uses = uses_of(sum);
    for (size_t i = 0; i < sum->uses.length / sizeof *uses; i++) {
        struct series_use use = {uses[i].key, 0, uses[i].core_seconds};
        if (use.core_seconds >= 1 && isfinite(use.core_seconds))
            uses[intern_add_bytes(&sum->keys, &use.key, sizeof use.key)] = use;
    }
    buffer_truncate(&sum->uses, sum->keys.count * sizeof *uses);
}

static int on_time(struct sink *sink, int64_t time, struct error *err)
{
    (void)err;
    struct use_sink *sum = (struct use_sink *)sink;
    if (sum->time == UNKNOWN) {
        take_stored_uses(sum);
        sum->time = time;
    }
    double left = exp2((double)(sum->time - time) / (double)sum->half_life_s);
    double added_s = decayed_seconds(time - sum->time, 0, sum->half_life_s);
    struct series_use *uses = uses_of(sum);
    for (size_t i = 0; i < sum->keys.count; i++)
        uses[i].core_seconds = uses[i].core_seconds * left + uses[i].cores * added_s;
    sum->time = time;
    return 0;
}

/* NULL if the series has had no use. */
static struct series_use *find_use(const struct use_sink *sum, struct slice key)
{
    uint64_t hash = hash_bytes(key.bytes, key.length);
    uint32_t number = intern_find_bytes(&sum->keys, &hash, sizeof hash);
    return number == NOT_FOUND ? NULL : &uses_of(sum)[number];
}

static void set_cores(struct use_sink *sum, struct slice key, double cores)
{
    cores = isfinite(cores) ? fmin(fmax(cores, 0), CORES_LIMIT) : 0;
    struct series_use *use = find_use(sum, key);
    if (use) {
        use->cores = cores;
    } else if (cores > 0) {
        struct series_use first = {hash_bytes(key.bytes, key.length), cores, 0};
        intern_add_bytes(&sum->keys, &first.key, sizeof first.key);
        buffer_add(&sum->uses, &first, sizeof first);
    }
}

static int on_record(struct sink *sink, const struct record *record, struct error *err)
{
    (void)err;
    struct use_sink *sum = (struct use_sink *)sink;
    if (record->kind == RECORD_CREATE || record->kind == RECORD_DELETE)
        set_cores(sum, record->key, 0);
    if (!record_members(record, &sum->members))
        return SINK_MALFORMED;
    struct slice field = slice_of(USE_FIELD);
    for (size_t i = 0; i < sum->members.count; i++) {
        const struct member *member = &sum->members.items[i];
        double cores;
        if (slice_equal(member->name, field))
            set_cores(sum, record->key, value_number(member->value, &cores) ? cores : 0);
    }
    return 0;
}

static int on_end(struct sink *sink, struct error *err)
{
    (void)sink, (void)err;
    return 0;
}

/* A gap counts as no use, and so does a history that is absent. False, with a warning, if it cannot
 * be read. The sink must be freed either way. */
static bool read_use(const struct query_result *result, struct use_sink *sum)
{
    int64_t settings[] = {result->config->priority.half_life_s, result->config->history.gap_s};
    *sum = (struct use_sink){
        .sink = {on_time, on_record, on_end}, .half_life_s = settings[0], .time = UNKNOWN};
    int64_t reach_s = HALF_LIVES * min64(sum->half_life_s, result->now / HALF_LIVES);
    struct summed_span span = {
        .span = {result->now - reach_s, result->now + 1, result->config->history.gap_s},
        .sink = &sum->sink,
        .bookmark = {"use.cache", hash_bytes(settings, sizeof settings), sizeof(struct series_use),
                     &sum->uses, (const char *const[]){USE_FIELD, NULL}},
    };
    return history_sum(result->state, &span, result->warnings);
}

static void use_sink_free(struct use_sink *sum)
{
    buffer_free(&sum->uses);
    intern_free(&sum->keys);
    members_free(&sum->members);
}

void planning_note_use(const struct query_result *result)
{
    struct use_sink sum = {0};
    if (result->config->vo_count > 0)
        read_use(result, &sum);
    use_sink_free(&sum);
}

/* Each VO's decayed core-seconds in the queues that there are now, for the caller to free. */
static double *past_use_of_vos(const struct query_result *result)
{
    const struct cluster *cluster = result->cluster;
    double *past_use = xcalloc(cluster->vo_count, sizeof *past_use);
    struct use_sink sum;
    bool is_read = read_use(result, &sum);
    for (size_t queue = 0; is_read && queue < cluster->queue_count; queue++)
        for (size_t vo = 0; vo < cluster->vo_count; vo++) {
            char *key = history_key(cluster->queues[queue].name, cluster->vos[vo].name);
            const struct series_use *use = find_use(&sum, slice_of(key));
            past_use[vo] += use ? use->core_seconds : 0;
            free(key);
        }
    use_sink_free(&sum);
    return past_use;
}

struct plan *planning_make(const struct query_result *result, struct plan_options options)
{
    const struct cluster *cluster = result->cluster;
    double *past_use = NULL;
    if (result->state && cluster->vo_count > 0 && priorities_need_model(cluster, result->config))
        past_use = past_use_of_vos(result);
    options.past_use = past_use;
    struct plan *plan = plan_make(result->capacity, result->config, options);
    free(past_use);
    return plan;
}
