#include "estimate/learn/tracked_jobs.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

/* In samples. */
#define METHOD_ERRORS_MEMORY 500
#define VO_MEMORY 100
/* In log waits. */
#define DRAIN_OFFSET_STEP 0.002F
#define DRAIN_OFFSET_LIMIT 1
#define VO_SHIFT_LIMIT 6

static enum target first_target(const struct training_sample *sample)
{
    return sample->at_own_limit ? TARGET_VO : TARGET_QUEUE;
}

static void train_regressions(struct training_sample *sample, struct learned_state *learned,
                              struct learned_queue *known, int64_t wait_s, bool started)
{
    struct wait_label label = {.first = sample->thresholds_trained, .weight = sample->weight};
    label.passed = label.first;
    while (label.passed < THRESHOLDS && wait_s > threshold_s(label.passed))
        label.passed++;
    label.past = started ? THRESHOLDS : label.passed;
    for (enum target target = first_target(sample);
         label.first < label.past && target < TARGET_COUNT; target++)
        regression_train(&learned->regressions[target], &known->weights[target],
                         (struct example){target, sample->inputs}, label);
    sample->thresholds_trained = (uint32_t)label.past;
}

/* Once a job has outwaited every method, the rest of its wait adds the same to all their errors. */
static bool outwaited_all(const struct training_sample *sample, const struct learned_queue *known,
                          float log_wait)
{
    for (enum target target = 0; target < TARGET_COUNT; target++)
        for (enum method method = 0; method < METHOD_COUNT; method++)
            if (log_wait <= guess_of(&sample->guesses[target], known, method))
                return false;
    return true;
}

static void judge_methods(const struct training_sample *sample, struct learned_state *learned,
                          struct learned_queue *known, float log_wait)
{
    for (enum target target = first_target(sample); target < TARGET_COUNT; target++) {
        const struct guesses *guesses = &sample->guesses[target];
        enum load_class load = guesses_load_class(guesses);
        for (enum method method = 0; method < METHOD_COUNT; method++) {
            float excess = fabsf(log_wait - guess_of(guesses, known, method)) -
                           fabsf(log_wait - guesses->of[METHOD_HEURISTIC]);
            average_add(&known->method_errors[target].excess[load][method], excess, sample->weight,
                        METHOD_ERRORS_MEMORY);
            average_add(&learned->method_errors[target].excess[load][method], excess,
                        sample->weight, METHOD_ERRORS_MEMORY);
        }
    }
    const struct guesses *guesses = &sample->guesses[TARGET_QUEUE];
    if (!sample->at_own_limit && guesses_load_class(guesses) == LOAD_BACKLOG) {
        float step = DRAIN_OFFSET_STEP * sample->weight;
        bool longer = log_wait > guess_of(guesses, known, METHOD_DRAIN);
        known->drain_offset = clamp(known->drain_offset + (longer ? step : -step),
                                    -DRAIN_OFFSET_LIMIT, DRAIN_OFFSET_LIMIT);
    }
}

/* Steps towards the median, boldly at first. It serves until the VOs' regression is better. */
static void shift_vo(const struct training_sample *sample, struct learned_state *learned,
                     float log_wait)
{
    bool contended = sample->guesses[TARGET_QUEUE].of[METHOD_DRAIN] > 0 ||
                     sample->published >= log_wait_of(MINUTE_S);
    if (!sample->vo_key || !contended)
        return;
    struct learned_vo *vo = learned_vo_add(learned, sample->vo_key);
    vo->samples = fminf(vo->samples + sample->weight, VO_MEMORY);
    float share_longer = 0.5F + learned->unseen.mean;
    float error = (log_wait > sample->published + vo->shift ? 1.0F : 0) - share_longer;
    vo->shift = clamp(vo->shift + sample->weight * error / sqrtf(1 + vo->samples), -VO_SHIFT_LIMIT,
                      VO_SHIFT_LIMIT);
}

/* Trains on what is new since the last call. If the job has not started, `wait_s` is its age. */
static void train_on_wait(struct training_sample *sample, struct learned_state *learned,
                          int64_t wait_s, bool started)
{
    struct learned_queue *known = learned_queue_find(learned, sample->queue_key);
    if (!known)
        return;
    float log_wait = log_wait_of((double)wait_s);
    train_regressions(sample, learned, known, wait_s, started);
    if (!sample->judged && (started || outwaited_all(sample, known, log_wait))) {
        judge_methods(sample, learned, known, log_wait);
        sample->judged = true;
    }
    if (started && !sample->at_own_limit) {
        averages_note_start(&known->averages, sample->shape, log_wait, sample->weight);
        shift_vo(sample, learned, log_wait);
    }
}

#define SAMPLES_PER_QUEUE 8 /* in one run */
/* Jobs that start at once and end before the next run are never seen, which makes waits look
 * long. The later a job came, the less that is so: of a long interval, only the end is used. */
#define ARRIVAL_WINDOW_S 600
#define SLOT_COUNT ((size_t)4 * SAMPLE_LIMIT)

/* Finds samples by their jobs' keys. */
struct sample_index {
    uint16_t slots[SLOT_COUNT]; /* 1 + the index in samples, or 0 */
};

/* The jobs that came to one queue since the last run. */
struct arrivals {
    size_t count, passed;
    uint32_t newest_s;
    const struct queue_features *before; /* NULL if no sample is to be taken */
};

/* An array's record changes its id as tasks start, so only the array's part of it counts. The
 * sample is then about the first of its tasks. */
static uint64_t key_of_job(const struct job *job)
{
    size_t length = 0;
    for (const char *id = job->id; *id && *id != '_' && *id != '[' && *id != '.'; id++)
        length++;
    return hash_bytes(job->id, length);
}

static uint16_t *slot_of(struct sample_index *index, const struct tracked_jobs *tracked,
                         uint64_t key)
{
    size_t slot = key % SLOT_COUNT;
    while (index->slots[slot] && tracked->samples[index->slots[slot] - 1].job_key != key)
        slot = (slot + 1) % SLOT_COUNT;
    return &index->slots[slot];
}

/* The queue that a job is taken to have come to, or NOT_FOUND if it is not new. A job that may
 * run in several queues stands for one of them, by chance. */
static uint32_t arrival_queue(const struct cluster *cluster, struct aged_job entry)
{
    const struct job *job = &cluster->jobs[entry.job];
    int64_t known_time = job->state == JOB_QUEUED ? job->submit_time : job->start_time;
    if (known_time == UNKNOWN || job->submit_time > cluster->now)
        return NOT_FOUND;
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    return set->members[set->count == 1 ? 0 : key_of_job(job) % set->count];
}

static const struct queue_features *find_features(const struct features *features, const char *name)
{
    uint64_t key = key_of_name(name);
    for (size_t i = 0; i < features->queue_count; i++)
        if (features->queues[i].key == key && features->queues[i].pool != NOT_FOUND)
            return &features->queues[i];
    return NULL;
}

/* As the list fills, whole queues are skipped by lot. Dropping samples later, or only those of
 * jobs that wait, would favour short waits. */
static bool admitted(const struct tracked_jobs *tracked, size_t promised, int64_t now,
                     uint32_t queue)
{
    const int64_t ticket[] = {now, queue};
    size_t taken = tracked->sample_count + promised + SAMPLES_PER_QUEUE;
    return taken + hash_bytes(ticket, sizeof ticket) % (SAMPLE_LIMIT / 2) <= SAMPLE_LIMIT;
}

/* Returns how many entries at the front of the list are new. */
static size_t count_arrivals(const struct tracked_jobs *tracked, const struct cluster *cluster,
                             const struct jobs_by_age *by_age, struct arrivals *arrivals)
{
    size_t count = 0;
    for (; count < by_age->count; count++) {
        struct aged_job entry = by_age->entries[count];
        if (entry.age_s > cluster->now - tracked->features.time || entry.age_s == HORIZON_S)
            break;
        uint32_t queue = arrival_queue(cluster, entry);
        if (queue == NOT_FOUND)
            continue;
        if (arrivals[queue].count == 0)
            arrivals[queue].newest_s = entry.age_s;
        arrivals[queue].count += entry.age_s <= arrivals[queue].newest_s + ARRIVAL_WINDOW_S;
    }
    /* Each run begins with another queue, so that none is always last. */
    size_t promised = 0, first = hash_bytes(&cluster->now, sizeof cluster->now) % SAMPLE_LIMIT;
    for (size_t i = 0; i < cluster->queue_count; i++) {
        uint32_t queue = (uint32_t)((first + i) % cluster->queue_count);
        if (arrivals[queue].count == 0 || !admitted(tracked, promised, cluster->now, queue))
            continue;
        arrivals[queue].before = find_features(&tracked->features, cluster->queues[queue].name);
        promised += (size_t)min64((int64_t)arrivals[queue].count, SAMPLES_PER_QUEUE);
    }
    return count;
}

static struct training_sample new_sample(struct forecaster *forecaster,
                                         const struct cluster *cluster, struct aged_job entry,
                                         uint32_t queue)
{
    const struct job *job = &cluster->jobs[entry.job];
    const struct owner *owner = &cluster->owners[job->owner];
    struct job_keys keys = job_keys_of(cluster, queue, owner->vo, owner->user);
    int64_t cores = max64(1, job->cores), walltime_s = job_assumed_walltime(cluster, job);
    forecast_job(forecaster, cores, walltime_s, 0);
    forecast_user(forecaster, keys);
    struct training_sample sample = {
        .job_key = key_of_job(job),
        .queue_key = keys.queue,
        .vo_key = keys.vo,
        .ready_time = cluster->now - entry.age_s,
        .shape = shape_class_of(cores, walltime_s),
        .published = forecaster->forecasts[TARGET_QUEUE].chosen.typical,
    };
    memcpy(sample.inputs, forecaster->inputs.values, sizeof sample.inputs);
    for (enum target target = 0; target < TARGET_COUNT; target++)
        sample.guesses[target] = forecaster->forecasts[target].guesses;
    return sample;
}

static void take_samples(struct tracked_jobs *tracked, struct sample_index *index,
                         const struct learned_state *learned, const struct cluster *cluster,
                         const struct jobs_by_age *by_age, const struct periods *skipped)
{
    struct forecaster forecaster = {0};
    struct arrivals *all = xcalloc(cluster->queue_count, sizeof *all);
    size_t count = count_arrivals(tracked, cluster, by_age, all);
    for (size_t i = 0; i < count; i++) {
        struct aged_job entry = by_age->entries[i];
        uint32_t queue = arrival_queue(cluster, entry);
        if (queue == NOT_FOUND || !all[queue].before || all[queue].passed == all[queue].count)
            continue;
        struct arrivals *arrivals = &all[queue];
        size_t stride = (arrivals->count + SAMPLES_PER_QUEUE - 1) / SAMPLES_PER_QUEUE;
        size_t sampled = (arrivals->count + stride - 1) / stride;
        if (arrivals->passed++ % stride != 0)
            continue;
        uint16_t *slot = slot_of(index, tracked, key_of_job(&cluster->jobs[entry.job]));
        if (*slot || periods_hold(skipped, cluster->now - entry.age_s))
            continue;
        if (forecaster.inputs.queue != arrivals->before)
            forecaster_begin(&forecaster, learned, &tracked->users, &tracked->features,
                             (size_t)(arrivals->before - tracked->features.queues));
        struct training_sample sample = new_sample(&forecaster, cluster, entry, queue);
        sample.weight = 1 / (float)sampled;
        *APPEND(tracked->samples, tracked->sample_count) = sample;
        *slot = (uint16_t)tracked->sample_count;
    }
    free(all);
}

/* What has become of a sample's job. Of an array's records, the highest counts. */
struct fate {
    enum {
        FATE_GONE,
        FATE_SIDELINED,
        FATE_LIMITED,
        FATE_WAITING,
        FATE_STARTED
    } kind;
    int64_t start_time;
};

static struct fate fate_of(const struct job *job)
{
    bool ran = job_holds_cpus(job) || job->state == JOB_FINISHED;
    if (ran && job->start_time != UNKNOWN)
        return (struct fate){FATE_STARTED, job->start_time};
    if (job_holds_cpus(job))
        return (struct fate){FATE_GONE, UNKNOWN};
    bool waiting = job->state == JOB_QUEUED && job->blocked_by != BLOCKED_BY_REQUEST;
    if (!waiting)
        return (struct fate){FATE_SIDELINED, UNKNOWN};
    return (struct fate){job->blocked_by == BLOCKED_BY_LIMIT ? FATE_LIMITED : FATE_WAITING,
                         UNKNOWN};
}

static void find_fates(const struct tracked_jobs *tracked, struct sample_index *index,
                       const struct cluster *cluster, struct fate *fates)
{
    for (size_t i = 0; i < cluster->job_count; i++) {
        uint16_t slot = *slot_of(index, tracked, key_of_job(&cluster->jobs[i]));
        if (!slot)
            continue;
        struct fate fate = fate_of(&cluster->jobs[i]), *known = &fates[slot - 1];
        if (fate.kind > known->kind ||
            (fate.kind == known->kind && fate.start_time < known->start_time))
            *known = fate;
    }
}

/* True if there is more to learn from the job. */
static bool follow(struct training_sample *sample, struct fate fate, struct learned_state *learned,
                   int64_t last_time, int64_t now)
{
    if (fate.kind == FATE_GONE) {
        /* It may have run and ended at any time since; that must be short beside its wait. */
        if (now - last_time > max64(HOUR_S, last_time - sample->ready_time))
            return false;
        fate = (struct fate){FATE_STARTED, last_time + (now - last_time) / 2};
    }
    if (fate.kind == FATE_STARTED)
        train_on_wait(sample, learned, max64(0, fate.start_time - sample->ready_time), true);
    if (fate.kind != FATE_WAITING && fate.kind != FATE_LIMITED)
        return false;
    train_on_wait(sample, learned, max64(0, now - sample->ready_time), false);
    return now - sample->ready_time <= threshold_s(THRESHOLDS - 1);
}

static bool is_at_queue_limit(const struct capacity *capacity, uint64_t queue_key)
{
    for (uint32_t i = 0; i < capacity->cluster->queue_count; i++)
        if (key_of_name(capacity->cluster->queues[i].name) == queue_key)
            return capacity_queue_limits(capacity, i).reached;
    return false;
}

void tracked_jobs_learn(struct tracked_jobs *tracked, struct learned_state *learned,
                        const struct capacity *capacity, const struct jobs_by_age *by_age,
                        const struct periods *skipped)
{
    const struct cluster *cluster = capacity->cluster;
    struct sample_index index = {{0}};
    for (size_t i = 0; i < tracked->sample_count; i++)
        *slot_of(&index, tracked, tracked->samples[i].job_key) = (uint16_t)(i + 1);
    take_samples(tracked, &index, learned, cluster, by_age, skipped);
    if (tracked->sample_count == 0)
        return;

    struct fate *fates = xcalloc(tracked->sample_count, sizeof *fates);
    find_fates(tracked, &index, cluster, fates);
    size_t kept = 0;
    for (size_t i = 0; i < tracked->sample_count; i++) {
        struct training_sample *sample = &tracked->samples[i];
        if (fates[i].kind == FATE_LIMITED && !sample->at_own_limit)
            sample->at_own_limit = !is_at_queue_limit(capacity, sample->queue_key);
        if (follow(sample, fates[i], learned, tracked->features.time, cluster->now))
            tracked->samples[kept++] = *sample;
    }
    tracked->sample_count = kept;
    free(fates);
}

void tracked_jobs_free(struct tracked_jobs *tracked)
{
    features_free(&tracked->features);
    free(tracked->samples);
    recent_waits_free(&tracked->users);
    *tracked = (struct tracked_jobs){0};
}
