#include "estimate/stored.h"

#include "estimate/codec.h"

#define AMOUNT_LIMIT 1e30F
#define WEIGHT_LIMIT 1e4F
#define LEVEL_LIMIT 30.0F
#define SHAPE_CLASS_LIMIT 128
#define PROFILE_STEP_LIMIT 4096

static void code_amount(struct codec *codec, float *value)
{
    codec_floats(codec, value, 1, 0, AMOUNT_LIMIT);
}

static void code_level(struct codec *codec, float *value)
{
    codec_floats(codec, value, 1, -LEVEL_LIMIT, LEVEL_LIMIT);
}

static void code_average(struct codec *codec, struct average *average)
{
    code_level(codec, &average->mean);
    codec_floats(codec, &average->weight, 1, 0, WEIGHT_LIMIT);
}

static void code_shape(struct codec *codec, struct shape_class *shape)
{
    codec_uint32(codec, &shape->cores, 0, SHAPE_CLASS_LIMIT);
    codec_uint32(codec, &shape->walltime, 0, SHAPE_CLASS_LIMIT);
}

static void code_habits(struct codec *codec, struct habits *habits)
{
    code_average(codec, &habits->latest);
    code_average(codec, &habits->usual);
    code_average(codec, &habits->prompt);
    habits->shape_count = codec_count(codec, habits->shape_count, SHAPE_CLASSES);
    for (size_t i = 0; i < habits->shape_count; i++) {
        code_shape(codec, &habits->shapes[i].shape);
        code_average(codec, &habits->shapes[i].level);
    }
    code_amount(codec, &habits->running_cores);
    code_amount(codec, &habits->used_core_s);
    code_amount(codec, &habits->ended_cores);
}

static void code_queue(struct codec *codec, struct queue_knowledge *queue)
{
    codec_key(codec, &queue->key);
    code_habits(codec, &queue->habits);
    code_level(codec, &queue->drain_offset);
    for (enum question question = 0; question < QUESTION_COUNT; question++) {
        codec_floats(codec, queue->biases[question], THRESHOLDS, -WEIGHT_LIMIT, WEIGHT_LIMIT);
        for (enum regime regime = 0; regime < REGIME_COUNT; regime++)
            for (enum method method = 0; method < METHOD_COUNT; method++)
                code_average(codec, &queue->standings[question].excess[regime][method]);
    }
}

/* The address of an array's item, which is appended first while reading. */
#define ITEM(codec, items, count, i) ((codec)->out ? &(items)[i] : APPEND(items, count))

static void code_knowledge(struct codec *codec, struct knowledge *knowledge)
{
    codec_int64(codec, &knowledge->time, 0, TIME_LIMIT);
    codec_floats(codec, &knowledge->unseen.mean, 1, 0, 0.5F);
    code_amount(codec, &knowledge->unseen.weight);
    for (enum question question = 0; question < QUESTION_COUNT; question++)
        for (size_t i = 0; i < THRESHOLDS; i++)
            codec_floats(codec, knowledge->models[question].weights[i],
                         example_of(question, NULL).input_count, -WEIGHT_LIMIT, WEIGHT_LIMIT);

    size_t count = codec_count(codec, knowledge->queue_count, KNOWN_QUEUE_LIMIT);
    for (size_t i = 0; i < count; i++)
        code_queue(codec, ITEM(codec, knowledge->queues, knowledge->queue_count, i));
    count = codec_count(codec, knowledge->vo_count, KNOWN_VO_LIMIT);
    for (size_t i = 0; i < count; i++) {
        struct vo_knowledge *vo = ITEM(codec, knowledge->vos, knowledge->vo_count, i);
        codec_key(codec, &vo->key);
        code_level(codec, &vo->shift);
        code_amount(codec, &vo->lessons);
    }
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
        codec_int64(codec, &step->free_cores, i + 1 < count ? 0 : total_cpus, total_cpus);
    }
    codec->failed = codec->failed || count == 0;
}

static void code_outlook(struct codec *codec, struct outlook *outlook)
{
    codec_int64(codec, &outlook->total_cpus, 1, INT64_MAX);
    codec_int64(codec, &outlook->free_cpus, 0, outlook->total_cpus);
    code_profile(codec, &outlook->running, outlook->total_cpus);
    code_profile(codec, &outlook->booked, outlook->total_cpus);
    code_amount(codec, &outlook->overflow_s);
    code_amount(codec, &outlook->queued_jobs);
    code_amount(codec, &outlook->remaining_s);
    code_amount(codec, &outlook->since_start_s);
    code_amount(codec, &outlook->drain_s);
    code_amount(codec, &outlook->unpassed_drain_s);
}

static void code_situation(struct codec *codec, struct situation *situation, size_t outlook_count)
{
    codec_key(codec, &situation->key);
    codec_uint32(codec, &situation->pool, 0, NOT_FOUND);
    if (situation->pool == NOT_FOUND)
        return;
    codec->failed = codec->failed || situation->pool >= outlook_count;
    code_amount(codec, &situation->running_jobs);
    code_amount(codec, &situation->queued_jobs);
    code_amount(codec, &situation->unpassed_jobs);
    code_amount(codec, &situation->unpassed_s);
    code_amount(codec, &situation->newest_wait_s);
    code_amount(codec, &situation->least_wait_s);
    codec_floats(codec, &situation->wait_level, 1, 0, LEVEL_LIMIT);
    code_amount(codec, &situation->since_start_s);
    code_amount(codec, &situation->own_drain_s);
    code_amount(codec, &situation->limit_s);
    situation->recent_count = codec_count(codec, situation->recent_count, RECENT_JOBS);
    for (size_t i = 0; i < situation->recent_count; i++) {
        struct recent_job *job = &situation->recent[i];
        codec_uint32(codec, &job->cores, 1, CORES_LIMIT);
        codec_uint32(codec, &job->walltime_s, 1, HORIZON_S);
        codec_uint32(codec, &job->age_s, 0, HORIZON_S);
        codec_uint32(codec, &job->wait_s, 0, HORIZON_S);
        codec_flag(codec, &job->queued);
    }
}

/* No queue's pool has a higher index than the queue, so both lists can be cut at one place. */
static void code_survey(struct codec *codec, struct survey *survey)
{
    codec_int64(codec, &survey->time, 0, TIME_LIMIT);
    size_t outlooks = codec_count(codec, survey->outlook_count, KNOWN_QUEUE_LIMIT);
    for (size_t i = 0; i < outlooks; i++)
        code_outlook(codec, ITEM(codec, survey->outlooks, survey->outlook_count, i));
    size_t count = codec_count(codec, survey->situation_count, KNOWN_QUEUE_LIMIT);
    for (size_t i = 0; i < count; i++)
        code_situation(codec, ITEM(codec, survey->situations, survey->situation_count, i),
                       outlooks);
}

static void code_levels(struct codec *codec, struct levels *levels)
{
    code_level(codec, &levels->typical);
    code_level(codec, &levels->worst);
}

static void code_lesson(struct codec *codec, struct lesson *lesson)
{
    codec_key(codec, &lesson->job_key);
    codec_key(codec, &lesson->queue_key);
    codec_key(codec, &lesson->vo_key);
    codec_int64(codec, &lesson->ready_time, 0, TIME_LIMIT);
    codec_floats(codec, &lesson->weight, 1, 0, 1);
    code_shape(codec, &lesson->shape);
    codec_uint32(codec, &lesson->thresholds_taught, 0, THRESHOLDS);
    codec_flag(codec, &lesson->judged);
    codec_floats(codec, lesson->inputs, JOB_INPUTS, -LEVEL_LIMIT, LEVEL_LIMIT);
    for (enum question question = 0; question < QUESTION_COUNT; question++) {
        struct forecast *forecast = &lesson->forecasts[question];
        code_levels(codec, &forecast->rule);
        code_levels(codec, &forecast->model);
        code_level(codec, &forecast->drain);
        code_levels(codec, &forecast->chosen);
    }
}

static void code_watch(struct codec *codec, struct watch *watch)
{
    code_survey(codec, &watch->survey);
    size_t count = codec_count(codec, watch->lesson_count, LESSON_LIMIT);
    for (size_t i = 0; i < count; i++)
        code_lesson(codec, ITEM(codec, watch->lessons, watch->lesson_count, i));
}

void knowledge_encode(struct knowledge *knowledge, struct buffer *out)
{
    struct codec codec;
    codec_begin_writing(&codec, out, KNOWLEDGE_FILE, STORED_VERSION);
    code_knowledge(&codec, knowledge);
    codec_end_writing(&codec);
}

void watch_encode(struct watch *watch, struct buffer *out)
{
    struct codec codec;
    codec_begin_writing(&codec, out, WATCH_FILE, STORED_VERSION);
    code_watch(&codec, watch);
    codec_end_writing(&codec);
}

int knowledge_decode(struct knowledge *knowledge, const char *bytes, size_t length,
                     struct error *err)
{
    struct codec codec;
    if (codec_begin_reading(&codec, bytes, length, KNOWLEDGE_FILE, STORED_VERSION, err) < 0)
        return -1;
    code_knowledge(&codec, knowledge);
    if (codec_end_reading(&codec, err) == 0)
        return 0;
    knowledge_free(knowledge);
    return -1;
}

int watch_decode(struct watch *watch, const char *bytes, size_t length, struct error *err)
{
    struct codec codec;
    if (codec_begin_reading(&codec, bytes, length, WATCH_FILE, STORED_VERSION, err) < 0)
        return -1;
    code_watch(&codec, watch);
    if (codec_end_reading(&codec, err) == 0)
        return 0;
    watch_free(watch);
    return -1;
}
