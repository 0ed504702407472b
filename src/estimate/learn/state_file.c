#include "estimate/learn/state_file.h"

#include <stdlib.h>

#include "estimate/learn/codec.h"

#define STORED_AMOUNT_LIMIT 1e30F
#define WEIGHT_LIMIT 1e4F
#define LOG_WAIT_LIMIT 30.0F
#define SHAPE_CLASS_LIMIT 128
#define PROFILE_STEP_LIMIT 4096

/* Version 1 knew no VO or user, began its thresholds at 10 s, and had only the first inputs of two
 * blocks. The weights of the others begin at 0, which leaves its forecasts as they were. */
#define V1_QUEUE_INPUTS 32
#define V1_JOB_INPUTS 16
#define V1_SAMPLES 5000 /* it did not count them */

static enum target targets_in(const struct codec *codec)
{
    return codec->version > 1 ? TARGET_COUNT : TARGET_VO;
}

static size_t first_threshold_in(const struct codec *codec)
{
    return codec->version > 1 ? 0 : TEN_SECONDS;
}

/* Empty if the target does not use the block. */
static struct input_range inputs_in(const struct codec *codec, enum target target,
                                    enum target block)
{
    struct input_range range = input_block(block);
    if (!target_uses(target, block) || block >= targets_in(codec))
        range.past = range.first;
    else if (codec->version == 1)
        range.past = range.first + (block == TARGET_QUEUE ? V1_QUEUE_INPUTS : V1_JOB_INPUTS);
    return range;
}

/* One value for each input that the target uses, `stride` floats apart. */
static void code_by_input(struct codec *codec, enum target target, float *values, size_t stride,
                          float limit)
{
    for (enum target block = 0; block < TARGET_COUNT; block++) {
        struct input_range range = inputs_in(codec, target, block);
        size_t adjacent = stride == 1 ? range.past - range.first : 1;
        for (size_t i = range.first; i < range.past; i += adjacent)
            codec_floats(codec, &values[i * stride], adjacent, -limit, limit);
    }
}

static void code_time(struct codec *codec, int64_t *time)
{
    codec_int64(codec, time, 0, TIME_LIMIT);
}

static void code_amount(struct codec *codec, float *value)
{
    codec_floats(codec, value, 1, 0, STORED_AMOUNT_LIMIT);
}

static void code_log_wait(struct codec *codec, float *value)
{
    codec_floats(codec, value, 1, -LOG_WAIT_LIMIT, LOG_WAIT_LIMIT);
}

static void code_average(struct codec *codec, struct average *average)
{
    code_log_wait(codec, &average->mean);
    codec_floats(codec, &average->weight, 1, 0, WEIGHT_LIMIT);
}

static void code_shape(struct codec *codec, struct shape_class *shape)
{
    codec_uint32(codec, &shape->cores, 0, SHAPE_CLASS_LIMIT);
    codec_uint32(codec, &shape->walltime, 0, SHAPE_CLASS_LIMIT);
}

static void code_averages(struct codec *codec, struct moving_averages *averages)
{
    code_average(codec, &averages->latest);
    code_average(codec, &averages->usual);
    code_average(codec, &averages->prompt);
    averages->shape_count = codec_count(codec, averages->shape_count, SHAPE_CLASSES);
    for (size_t i = 0; i < averages->shape_count; i++) {
        code_shape(codec, &averages->shapes[i].shape);
        code_average(codec, &averages->shapes[i].log_wait);
    }
    code_amount(codec, &averages->running_cores);
    code_amount(codec, &averages->used_core_s);
    code_amount(codec, &averages->ended_cores);
}

static void code_method_errors(struct codec *codec, struct method_errors *errors)
{
    for (enum load_class load = 0; load < LOAD_COUNT; load++)
        for (enum method method = 0; method < METHOD_COUNT; method++)
            code_average(codec, &errors->excess[load][method]);
}

static void code_queue(struct codec *codec, struct learned_queue *queue)
{
    codec_key(codec, &queue->key);
    code_averages(codec, &queue->averages);
    code_log_wait(codec, &queue->drain_offset);
    size_t first = first_threshold_in(codec);
    for (enum target target = 0; target < targets_in(codec); target++) {
        struct queue_weights *weights = &queue->weights[target];
        codec_floats(codec, weights->biases + first, THRESHOLDS - first, -WEIGHT_LIMIT,
                     WEIGHT_LIMIT);
        code_method_errors(codec, &queue->method_errors[target]);
        if (codec->version > 1)
            code_by_input(codec, target, weights->slopes, 1, WEIGHT_LIMIT);
    }
}

static void code_regression(struct codec *codec, enum target target, struct regression *regression)
{
    float *weights = (float *)regression->weights;
    for (size_t k = first_threshold_in(codec); k < THRESHOLDS; k++)
        code_by_input(codec, target, weights + k, THRESHOLDS, WEIGHT_LIMIT);
    if (codec->version == 1)
        return;
    code_by_input(codec, target, regression->above, 1, WEIGHT_LIMIT);
    code_amount(codec, &regression->samples);
}

/* The address of an array's item, which is appended first while reading. */
#define ITEM(codec, items, count, i) ((codec)->out ? &(items)[i] : APPEND(items, count))

/* Its whole numbers go in two, since a file holds thousands. */
static void code_submission(struct codec *codec, struct submission *one, int64_t now)
{
    int64_t age_s = now - one->time;
    uint64_t packed = (uint64_t)one->jobs << 32 | (uint64_t)one->queue << 16 |
                      (uint64_t)one->cores << 8 | one->walltime;
    codec_int64(codec, &age_s, 0, TIME_LIMIT);
    codec_key(codec, &packed);
    codec_float(codec, &one->log_wait, 0, LOG_WAIT_LIMIT);
    one->time = now - age_s;
    one->jobs = (uint16_t)(packed >> 32);
    one->queue = (uint16_t)(packed >> 16);
    one->cores = (uint8_t)(packed >> 8);
    one->walltime = (uint8_t)packed;
}

static void code_recent_waits(struct codec *codec, struct recent_waits *waits)
{
    code_time(codec, &waits->time);
    size_t count = codec_count(codec, waits->count, WAIT_LIST_LIMIT);
    for (size_t i = 0; i < count && !codec->failed; i++) {
        uint64_t key = codec->out ? waits->lists[i].key : 0;
        codec_key(codec, &key);
        struct wait_list *list = codec->out ? &waits->lists[i] : wait_list_add(waits, key);
        code_amount(codec, &list->peak_cores);
        codec_uint32(codec, &list->count, 0, STARTED_SUBMISSIONS);
        if (!codec->out) {
            free(list->started);
            list->started = xcalloc(list->count, sizeof *list->started);
        }
        for (size_t place = 0; place < list->count; place++)
            code_submission(codec, &list->started[place], waits->time);
    }
}

static void code_periods(struct codec *codec, struct periods *periods)
{
    periods->count = codec_count(codec, periods->count, PERIOD_LIMIT);
    for (size_t i = 0; i < periods->count; i++) {
        struct period *period = &periods->items[i];
        codec_int64(codec, &period->from, i ? period[-1].until : 0, TIME_LIMIT);
        codec_int64(codec, &period->until, period->from, TIME_LIMIT);
    }
}

/* The new thresholds begin like the one above them, and the new regressions like those that know
 * nothing of the owner. */
static void upgrade_learned(struct learned_state *learned)
{
    learned->end_time = learned->time;
    for (enum target target = TARGET_QUEUE; target <= TARGET_JOB; target++) {
        enum target heir = target == TARGET_QUEUE ? TARGET_VO : TARGET_USER;
        struct regression *regression = &learned->regressions[target];
        for (size_t k = 0; k < TEN_SECONDS; k++)
            for (size_t i = 0; i < INPUT_COUNT; i++)
                regression->weights[i][k] = regression->weights[i][TEN_SECONDS];
        regression->samples = V1_SAMPLES;
        learned->regressions[heir] = *regression;
        for (size_t i = 0; i < learned->queue_count; i++) {
            struct queue_weights *weights = learned->queues[i].weights;
            for (size_t k = 0; k < TEN_SECONDS; k++)
                weights[target].biases[k] = weights[target].biases[TEN_SECONDS];
            weights[heir] = weights[target];
        }
    }
}

static void code_learned(struct codec *codec, struct learned_state *learned)
{
    code_time(codec, &learned->time);
    codec_floats(codec, &learned->unseen.mean, 1, 0, 0.5F);
    code_amount(codec, &learned->unseen.weight);
    for (enum target target = 0; target < targets_in(codec); target++)
        code_regression(codec, target, &learned->regressions[target]);

    size_t count = codec_count(codec, learned->queue_count, KNOWN_QUEUE_LIMIT);
    for (size_t i = 0; i < count; i++)
        code_queue(codec, ITEM(codec, learned->queues, learned->queue_count, i));
    count = codec_count(codec, learned->vo_count, KNOWN_VO_LIMIT);
    for (size_t i = 0; i < count; i++) {
        struct learned_vo *vo = ITEM(codec, learned->vos, learned->vo_count, i);
        codec_key(codec, &vo->key);
        code_log_wait(codec, &vo->shift);
        code_amount(codec, &vo->samples);
    }
    if (codec->version == 1) {
        upgrade_learned(learned);
        return;
    }
    code_time(codec, &learned->end_time);
    code_time(codec, &learned->finished_time);
    code_periods(codec, &learned->periods);
    for (enum target target = 0; target < TARGET_COUNT; target++)
        code_method_errors(codec, &learned->method_errors[target]);
    code_recent_waits(codec, &learned->recent);
}

/* Times rise from 0, and all CPUs are free in the end. */
static void code_profile(struct codec *codec, struct profile *profile, int64_t total_cpus)
{
    size_t count = codec_count(codec, profile->count, PROFILE_STEP_LIMIT);
    if (!codec->out)
        *profile = (struct profile){xcalloc(count, sizeof *profile->steps), count, count};
    for (size_t i = 0; i < count; i++) {
        struct profile_step *step = &profile->steps[i];
        codec_int64(codec, &step->time, i ? step[-1].time + 1 : 0, i ? TIME_LIMIT : 0);
        codec_int64(codec, &step->free_units, i + 1 < count ? 0 : total_cpus, total_cpus);
    }
    codec->failed = codec->failed || count == 0;
}

static void code_pool(struct codec *codec, struct pool_forecast *pool)
{
    codec_int64(codec, &pool->total_cpus, 1, INT64_MAX);
    codec_int64(codec, &pool->free_cpus, 0, pool->total_cpus);
    code_profile(codec, &pool->running, pool->total_cpus);
    code_profile(codec, &pool->booked, pool->total_cpus);
    code_amount(codec, &pool->overflow_s);
    code_amount(codec, &pool->queued_jobs);
    code_amount(codec, &pool->remaining_s);
    code_amount(codec, &pool->since_start_s);
    code_amount(codec, &pool->drain_s);
    code_amount(codec, &pool->not_overtaken_drain_s);
}

static void code_queue_features(struct codec *codec, struct queue_features *queue,
                                size_t pool_count)
{
    codec_key(codec, &queue->key);
    codec_uint32(codec, &queue->pool, 0, NOT_FOUND);
    if (queue->pool == NOT_FOUND)
        return;
    codec->failed = codec->failed || queue->pool >= pool_count;
    code_amount(codec, &queue->running_jobs);
    code_amount(codec, &queue->queued_jobs);
    code_amount(codec, &queue->not_overtaken_jobs);
    code_amount(codec, &queue->not_overtaken_s);
    code_amount(codec, &queue->newest_wait_s);
    code_amount(codec, &queue->least_wait_s);
    codec_floats(codec, &queue->log_wait, 1, 0, LOG_WAIT_LIMIT);
    code_amount(codec, &queue->since_start_s);
    code_amount(codec, &queue->own_drain_s);
    code_amount(codec, &queue->limit_s);
    queue->recent_count = codec_count(codec, queue->recent_count, RECENT_JOBS);
    for (size_t i = 0; i < queue->recent_count; i++) {
        struct recent_job *job = &queue->recent[i];
        codec_uint32(codec, &job->cores, 1, CORES_LIMIT);
        codec_uint32(codec, &job->walltime_s, 1, HORIZON_S);
        codec_uint32(codec, &job->age_s, 0, HORIZON_S);
        codec_uint32(codec, &job->wait_s, 0, HORIZON_S);
        codec_flag(codec, &job->queued);
    }
}

static void code_activities(struct codec *codec, struct activities *activities, int64_t now)
{
    size_t count = codec_count(codec, activities->count, ACTIVITY_LIMIT);
    for (size_t i = 0; i < count && !codec->failed; i++) {
        uint64_t key = codec->out ? activities->items[i].key : 0;
        codec_key(codec, &key);
        struct activity *one = codec->out ? &activities->items[i] : activity_add(activities, key);
        code_amount(codec, &one->running_jobs);
        code_amount(codec, &one->running_cores);
        code_amount(codec, &one->queued_jobs);
        codec_float(codec, &one->free_slots, UNKNOWN, AMOUNT_LIMIT);
        codec_uint32(codec, &one->oldest_s, 0, HORIZON_S);
        codec_uint32(codec, &one->oldest_cores, 0, CORES_LIMIT);
        codec_uint32(codec, &one->queued_count, 0, QUEUED_SUBMISSIONS);
        if (!codec->out)
            one->queued = arena_alloc(&activities->arena, one->queued_count * sizeof *one->queued);
        for (size_t place = 0; place < one->queued_count; place++) {
            code_submission(codec, &one->queued[place], now);
            one->queued[place].queued = true;
        }
    }
}

/* No queue's pool has a higher index than the queue, so both lists can be cut at one place. */
static void code_features(struct codec *codec, struct features *features)
{
    code_time(codec, &features->time);
    size_t pools = codec_count(codec, features->pool_count, KNOWN_QUEUE_LIMIT);
    for (size_t i = 0; i < pools; i++)
        code_pool(codec, ITEM(codec, features->pools, features->pool_count, i));
    size_t count = codec_count(codec, features->queue_count, KNOWN_QUEUE_LIMIT);
    for (size_t i = 0; i < count; i++)
        code_queue_features(codec, ITEM(codec, features->queues, features->queue_count, i), pools);
    if (codec->version > 1)
        code_activities(codec, &features->activities, features->time);
}

/* Version 1 kept a worst wait beside each typical one. As it has no guesses for an owner, theirs
 * are all alike, and judge no method. */
static void upgrade_sample(struct codec *codec, struct training_sample *sample)
{
    enum {
        HEURISTIC,
        REGRESSION = 2,
        DRAIN = 4,
        CHOSEN,
        VALUES = 7
    };
    for (enum target target = TARGET_QUEUE; target <= TARGET_JOB; target++) {
        float old[VALUES] = {0};
        codec_floats(codec, old, VALUES, -LOG_WAIT_LIMIT, LOG_WAIT_LIMIT);
        sample->guesses[target] = (struct guesses){{[METHOD_HEURISTIC] = old[HEURISTIC],
                                                    [METHOD_DRAIN] = old[DRAIN],
                                                    [METHOD_REGRESSION] = old[REGRESSION]}};
        if (target == TARGET_QUEUE)
            sample->published = old[CHOSEN];
    }
    if (sample->thresholds_trained > 0)
        sample->thresholds_trained += TEN_SECONDS;
}

static void code_sample(struct codec *codec, struct training_sample *sample)
{
    codec_key(codec, &sample->job_key);
    codec_key(codec, &sample->queue_key);
    codec_key(codec, &sample->vo_key);
    code_time(codec, &sample->ready_time);
    codec_floats(codec, &sample->weight, 1, 0, 1);
    code_shape(codec, &sample->shape);
    codec_uint32(codec, &sample->thresholds_trained, 0,
                 (uint32_t)(THRESHOLDS - first_threshold_in(codec)));
    codec_flag(codec, &sample->judged);
    code_by_input(codec, TARGET_USER, sample->inputs, 1, LOG_WAIT_LIMIT);
    if (codec->version == 1) {
        upgrade_sample(codec, sample);
        return;
    }
    for (enum target target = 0; target < TARGET_COUNT; target++)
        codec_floats(codec, sample->guesses[target].of, METHOD_COUNT, -LOG_WAIT_LIMIT,
                     LOG_WAIT_LIMIT);
    code_log_wait(codec, &sample->published);
    codec_flag(codec, &sample->at_own_limit);
}

static void code_tracked(struct codec *codec, struct tracked_jobs *tracked)
{
    code_features(codec, &tracked->features);
    size_t count = codec_count(codec, tracked->sample_count, SAMPLE_LIMIT);
    for (size_t i = 0; i < count; i++)
        code_sample(codec, ITEM(codec, tracked->samples, tracked->sample_count, i));
    if (codec->version > 1)
        code_recent_waits(codec, &tracked->users);
}

void learned_state_encode(struct learned_state *learned, struct buffer *out)
{
    struct codec codec;
    codec_begin_writing(&codec, out, LEARNED_STATE_FILE, STATE_FILE_VERSION);
    code_learned(&codec, learned);
    codec_end_writing(&codec);
}

void tracked_jobs_encode(struct tracked_jobs *tracked, struct buffer *out)
{
    struct codec codec;
    codec_begin_writing(&codec, out, TRACKED_JOBS_FILE, STATE_FILE_VERSION);
    code_tracked(&codec, tracked);
    codec_end_writing(&codec);
}

int learned_state_decode(struct learned_state *learned, const char *bytes, size_t length,
                         struct error *err)
{
    struct codec codec;
    if (codec_begin_reading(&codec, bytes, length, LEARNED_STATE_FILE, STATE_FILE_VERSION, err) < 0)
        return -1;
    code_learned(&codec, learned);
    if (codec_end_reading(&codec, err) == 0)
        return 0;
    learned_state_free(learned);
    return -1;
}

int tracked_jobs_decode(struct tracked_jobs *tracked, const char *bytes, size_t length,
                        struct error *err)
{
    struct codec codec;
    if (codec_begin_reading(&codec, bytes, length, TRACKED_JOBS_FILE, STATE_FILE_VERSION, err) < 0)
        return -1;
    code_tracked(&codec, tracked);
    if (codec_end_reading(&codec, err) == 0)
        return 0;
    tracked_jobs_free(tracked);
    return -1;
}
