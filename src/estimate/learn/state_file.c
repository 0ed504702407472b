/* A state file is read and written through the same calls, so that the two cannot disagree. Each
 * value has a range: writing forces it into the range, and reading fails outside it. */
#include "estimate/learn/state_file.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/number.h"
#include "estimate/features/log_wait.h"

struct codec {
    struct buffer *out; /* NULL while reading */
    const unsigned char *next, *end;
    bool failed; /* from then on, reading gives the lowest value of each range */
};

#define WORD_BYTES 4

static uint32_t checksum(const void *bytes, size_t length)
{
    return (uint32_t)crc32_z(0, bytes, length);
}

static void write_word(struct buffer *out, uint32_t word)
{
    const unsigned char bytes[WORD_BYTES] = {(unsigned char)word, (unsigned char)(word >> 8),
                                             (unsigned char)(word >> 16),
                                             (unsigned char)(word >> 24)};
    buffer_add(out, bytes, sizeof bytes);
}

static uint32_t word_at(const unsigned char *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* A file is the line "glueq KIND VERSION", the values, and a CRC-32 of all before it. Integers are
 * LEB128, and floats IEEE 754 singles, low byte first. */
static void codec_begin_writing(struct codec *codec, struct buffer *out, const char *kind,
                                int version)
{
    *codec = (struct codec){.out = out};
    buffer_printf(out, "glueq %s %d\n", kind, version);
}

static void codec_end_writing(struct codec *codec)
{
    write_word(codec->out, checksum(codec->out->bytes, codec->out->length));
}

static int codec_begin_reading(struct codec *codec, const char *bytes, size_t length,
                               const char *kind, int version, struct error *err)
{
    char header[64];
    size_t header_length = (size_t)snprintf(header, sizeof header, "glueq %s %d\n", kind, version);
    if (length < header_length + WORD_BYTES || memcmp(bytes, header, header_length) != 0)
        return fail(err, "it is not a file of %s in version %d", kind, version);
    const unsigned char *start = (const unsigned char *)bytes;
    *codec = (struct codec){.next = start + header_length, .end = start + length - WORD_BYTES};
    if (word_at(codec->end) != checksum(start, length - WORD_BYTES))
        return fail(err, "its checksum is wrong");
    return 0;
}

static int codec_end_reading(const struct codec *codec, struct error *err)
{
    return codec->failed || codec->next != codec->end ? fail(err, "it holds impossible values") : 0;
}

static bool can_read(struct codec *codec, ptrdiff_t length)
{
    codec->failed = codec->failed || codec->end - codec->next < length;
    return !codec->failed;
}

static void codec_key(struct codec *codec, uint64_t *value)
{
    if (codec->out) {
        uint64_t rest = *value;
        for (; rest >= 0x80; rest >>= 7)
            buffer_add_char(codec->out, (char)(rest | 0x80));
        buffer_add_char(codec->out, (char)rest);
        return;
    }
    *value = 0;
    for (int shift = 0; shift < 64 && can_read(codec, 1); shift += 7) {
        *value |= (uint64_t)(*codec->next & 0x7f) << shift;
        if (*codec->next++ < 0x80)
            return;
    }
    codec->failed = true;
}

static void codec_int64(struct codec *codec, int64_t *value, int64_t low, int64_t high)
{
    uint64_t number = codec->out ? (uint64_t)min64(max64(low, *value), high) : 0;
    codec_key(codec, &number);
    if (codec->out)
        return;
    codec->failed = codec->failed || number < (uint64_t)low || number > (uint64_t)high;
    *value = codec->failed ? low : (int64_t)number;
}

static void codec_uint32(struct codec *codec, uint32_t *value, uint32_t low, uint32_t high)
{
    int64_t number = *value;
    codec_int64(codec, &number, low, high);
    *value = (uint32_t)number;
}

/* The count of an array's items that are in the file. */
static size_t codec_count(struct codec *codec, size_t count, size_t limit)
{
    int64_t number = (int64_t)(count < limit ? count : limit);
    codec_int64(codec, &number, 0, (int64_t)limit);
    return (size_t)number;
}

static void codec_flag(struct codec *codec, bool *value)
{
    *value = codec_count(codec, *value, 1);
}

static void code_float(struct codec *codec, float *value, float low, float high)
{
    union {
        float real;
        uint32_t word;
    } bits = {.real = clamp(*value, low, high)};
    if (codec->out) {
        write_word(codec->out, bits.word);
        return;
    }
    if (can_read(codec, WORD_BYTES)) {
        bits.word = word_at(codec->next);
        codec->next += WORD_BYTES;
    }
    codec->failed = codec->failed || !(bits.real >= low && bits.real <= high);
    *value = codec->failed ? low : bits.real;
}

static void codec_floats(struct codec *codec, float *values, size_t count, float low, float high)
{
    for (size_t i = 0; i < count; i++)
        code_float(codec, &values[i], low, high);
}

#define STORED_AMOUNT_LIMIT 1e30F
#define WEIGHT_LIMIT 1e4F
#define LOG_WAIT_LIMIT 30.0F
#define SHAPE_CLASS_LIMIT 128
#define PROFILE_STEP_LIMIT 4096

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

static void code_queue(struct codec *codec, struct learned_queue *queue)
{
    codec_key(codec, &queue->key);
    code_averages(codec, &queue->averages);
    code_log_wait(codec, &queue->drain_offset);
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        codec_floats(codec, queue->biases[target], THRESHOLDS, -WEIGHT_LIMIT, WEIGHT_LIMIT);
        for (enum load_class load_class = 0; load_class < LOAD_COUNT; load_class++)
            for (enum method method = 0; method < METHOD_COUNT; method++)
                code_average(codec, &queue->method_errors[target].excess[load_class][method]);
    }
}

/* The address of an array's item, which is appended first while reading. */
#define ITEM(codec, items, count, i) ((codec)->out ? &(items)[i] : APPEND(items, count))

static void code_learned(struct codec *codec, struct learned_state *learned)
{
    codec_int64(codec, &learned->time, 0, TIME_LIMIT);
    codec_floats(codec, &learned->unseen.mean, 1, 0, 0.5F);
    code_amount(codec, &learned->unseen.weight);
    for (enum target target = 0; target < TARGET_COUNT; target++)
        for (size_t i = 0; i < THRESHOLDS; i++)
            codec_floats(codec, learned->regressions[target].weights[i],
                         example_of(target, NULL).input_count, -WEIGHT_LIMIT, WEIGHT_LIMIT);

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

/* No queue's pool has a higher index than the queue, so both lists can be cut at one place. */
static void code_survey(struct codec *codec, struct features *features)
{
    codec_int64(codec, &features->time, 0, TIME_LIMIT);
    size_t pools = codec_count(codec, features->pool_count, KNOWN_QUEUE_LIMIT);
    for (size_t i = 0; i < pools; i++)
        code_pool(codec, ITEM(codec, features->pools, features->pool_count, i));
    size_t count = codec_count(codec, features->queue_count, KNOWN_QUEUE_LIMIT);
    for (size_t i = 0; i < count; i++)
        code_queue_features(codec, ITEM(codec, features->queues, features->queue_count, i), pools);
}

static void code_log_waits(struct codec *codec, struct log_waits *log_waits)
{
    code_log_wait(codec, &log_waits->typical);
    code_log_wait(codec, &log_waits->worst);
}

static void code_sample(struct codec *codec, struct training_sample *sample)
{
    codec_key(codec, &sample->job_key);
    codec_key(codec, &sample->queue_key);
    codec_key(codec, &sample->vo_key);
    codec_int64(codec, &sample->ready_time, 0, TIME_LIMIT);
    codec_floats(codec, &sample->weight, 1, 0, 1);
    code_shape(codec, &sample->shape);
    codec_uint32(codec, &sample->thresholds_trained, 0, THRESHOLDS);
    codec_flag(codec, &sample->judged);
    codec_floats(codec, sample->inputs, JOB_INPUTS, -LOG_WAIT_LIMIT, LOG_WAIT_LIMIT);
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        struct forecast *forecast = &sample->forecasts[target];
        code_log_waits(codec, &forecast->heuristic);
        code_log_waits(codec, &forecast->regression);
        code_log_wait(codec, &forecast->drain);
        code_log_waits(codec, &forecast->chosen);
    }
}

static void code_tracked(struct codec *codec, struct tracked_jobs *tracked)
{
    code_survey(codec, &tracked->features);
    size_t count = codec_count(codec, tracked->sample_count, SAMPLE_LIMIT);
    for (size_t i = 0; i < count; i++)
        code_sample(codec, ITEM(codec, tracked->samples, tracked->sample_count, i));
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
