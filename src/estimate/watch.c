#include "estimate/watch.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"

#define LESSONS_PER_QUEUE 8 /* in one run */
/* Jobs that start at once and end before the next run are never seen, which makes waits look
 * long. The later a job came, the less that is so: of a long interval, only the end is used. */
#define ARRIVAL_WINDOW_S 600
#define SLOT_COUNT ((size_t)4 * LESSON_LIMIT)

/* Finds lessons by their jobs' keys. */
struct lesson_index {
    uint16_t slots[SLOT_COUNT]; /* 1 + the index in lessons, or 0 */
};

/* The jobs that came to one queue since the last run. */
struct arrivals {
    size_t count, passed;
    uint32_t newest_s;
    const struct situation *before; /* NULL if no lesson is to be taken */
};

/* An array's record changes its id as tasks start, so only the array's part of it counts. The
 * lesson is then about the first of its tasks. */
static uint64_t key_of_job(const struct job *job)
{
    size_t length = 0;
    for (const char *id = job->id; *id && *id != '_' && *id != '[' && *id != '.'; id++)
        length++;
    return hash_bytes(job->id, length);
}

static uint16_t *slot_of(struct lesson_index *index, const struct watch *watch, uint64_t key)
{
    size_t slot = key % SLOT_COUNT;
    while (index->slots[slot] && watch->lessons[index->slots[slot] - 1].job_key != key)
        slot = (slot + 1) % SLOT_COUNT;
    return &index->slots[slot];
}

/* The queue that a job is taken to have come to, or NOT_FOUND if it is not new. A job that may
 * run in several queues stands for one of them, by chance. */
static uint32_t arrival_queue(const struct cluster *cluster, struct lineup_entry entry)
{
    const struct job *job = &cluster->jobs[entry.job];
    int64_t known_time = job->state == JOB_QUEUED ? job->submit_time : job->start_time;
    if (known_time == UNKNOWN || job->submit_time > cluster->now)
        return NOT_FOUND;
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    return set->members[set->count == 1 ? 0 : key_of_job(job) % set->count];
}

static const struct situation *find_situation(const struct survey *survey, const char *name)
{
    uint64_t key = key_of_name(name);
    for (size_t i = 0; i < survey->situation_count; i++)
        if (survey->situations[i].key == key && survey->situations[i].pool != NOT_FOUND)
            return &survey->situations[i];
    return NULL;
}

/* As the watch fills, whole queues are skipped by lot. Dropping lessons later, or only those of
 * jobs that wait, would favour short waits. */
static bool admitted(const struct watch *watch, size_t promised, int64_t now, uint32_t queue)
{
    const int64_t ticket[] = {now, queue};
    size_t taken = watch->lesson_count + promised + LESSONS_PER_QUEUE;
    return taken + hash_bytes(ticket, sizeof ticket) % (LESSON_LIMIT / 2) <= LESSON_LIMIT;
}

/* Returns how many entries at the front of the lineup are new. */
static size_t count_arrivals(const struct watch *watch, const struct cluster *cluster,
                             const struct lineup *lineup, struct arrivals *arrivals)
{
    size_t count = 0;
    for (; count < lineup->count; count++) {
        struct lineup_entry entry = lineup->entries[count];
        if (entry.age_s > cluster->now - watch->survey.time || entry.age_s == HORIZON_S)
            break;
        uint32_t queue = arrival_queue(cluster, entry);
        if (queue == NOT_FOUND)
            continue;
        if (arrivals[queue].count == 0)
            arrivals[queue].newest_s = entry.age_s;
        arrivals[queue].count += entry.age_s <= arrivals[queue].newest_s + ARRIVAL_WINDOW_S;
    }
    /* Each run begins with another queue, so that none is always last. */
    size_t promised = 0, first = hash_bytes(&cluster->now, sizeof cluster->now) % LESSON_LIMIT;
    for (size_t i = 0; i < cluster->queue_count; i++) {
        uint32_t queue = (uint32_t)((first + i) % cluster->queue_count);
        if (arrivals[queue].count == 0 || !admitted(watch, promised, cluster->now, queue))
            continue;
        arrivals[queue].before = find_situation(&watch->survey, cluster->queues[queue].name);
        promised += (size_t)min64((int64_t)arrivals[queue].count, LESSONS_PER_QUEUE);
    }
    return count;
}

static struct lesson new_lesson(const struct watch *watch, const struct knowledge *knowledge,
                                const struct cluster *cluster, struct lineup_entry entry,
                                const struct situation *before)
{
    const struct job *job = &cluster->jobs[entry.job];
    uint32_t vo = cluster->owners[job->owner].vo;
    int64_t cores = max64(1, job->cores), walltime_s = census_walltime(cluster, job);
    struct lesson lesson = {
        .job_key = key_of_job(job),
        .queue_key = before->key,
        .vo_key = vo == NOT_FOUND ? 0 : key_of_name(cluster->vos[vo]),
        .ready_time = cluster->now - entry.age_s,
        .shape = shape_class_of(cores, walltime_s),
    };
    size_t queue = (size_t)(before - watch->survey.situations);
    lesson.forecasts[ASK_QUEUE] =
        forecast_for_queue(knowledge, &watch->survey, queue, lesson.inputs);
    lesson.forecasts[ASK_JOB] =
        forecast_for_job(knowledge, &watch->survey, queue, cores, walltime_s, 0, lesson.inputs);
    return lesson;
}

static void take_lessons(struct watch *watch, struct lesson_index *index,
                         const struct knowledge *knowledge, const struct cluster *cluster,
                         const struct lineup *lineup)
{
    struct arrivals *all = xcalloc(cluster->queue_count, sizeof *all);
    size_t count = count_arrivals(watch, cluster, lineup, all);
    for (size_t i = 0; i < count; i++) {
        struct lineup_entry entry = lineup->entries[i];
        uint32_t queue = arrival_queue(cluster, entry);
        if (queue == NOT_FOUND || !all[queue].before || all[queue].passed == all[queue].count)
            continue;
        struct arrivals *arrivals = &all[queue];
        size_t stride = (arrivals->count + LESSONS_PER_QUEUE - 1) / LESSONS_PER_QUEUE;
        size_t sampled = (arrivals->count + stride - 1) / stride;
        if (arrivals->passed++ % stride != 0)
            continue;
        uint16_t *slot = slot_of(index, watch, key_of_job(&cluster->jobs[entry.job]));
        if (*slot)
            continue;
        struct lesson lesson = new_lesson(watch, knowledge, cluster, entry, arrivals->before);
        lesson.weight = 1 / (float)sampled;
        *APPEND(watch->lessons, watch->lesson_count) = lesson;
        *slot = (uint16_t)watch->lesson_count;
    }
    free(all);
}

/* What has become of a lesson's job. Of an array's records, the highest counts. */
struct fate {
    enum {
        FATE_GONE,
        FATE_SIDELINED,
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
    bool waiting = job->state == JOB_QUEUED && job->obstacle != OBSTACLE_REQUEST;
    return (struct fate){waiting ? FATE_WAITING : FATE_SIDELINED, UNKNOWN};
}

static void find_fates(const struct watch *watch, struct lesson_index *index,
                       const struct cluster *cluster, struct fate *fates)
{
    for (size_t i = 0; i < cluster->job_count; i++) {
        uint16_t slot = *slot_of(index, watch, key_of_job(&cluster->jobs[i]));
        if (!slot)
            continue;
        struct fate fate = fate_of(&cluster->jobs[i]), *known = &fates[slot - 1];
        if (fate.kind > known->kind ||
            (fate.kind == known->kind && fate.start_time < known->start_time))
            *known = fate;
    }
}

/* True if there is more to learn from the job. */
static bool follow(struct lesson *lesson, struct fate fate, struct knowledge *knowledge,
                   int64_t last_time, int64_t now)
{
    if (fate.kind == FATE_GONE) {
        /* It may have run and ended at any time since; that must be short beside its wait. */
        if (now - last_time > max64(HOUR_S, last_time - lesson->ready_time))
            return false;
        fate = (struct fate){FATE_STARTED, last_time + (now - last_time) / 2};
    }
    if (fate.kind == FATE_STARTED)
        lesson_teach(lesson, knowledge, max64(0, fate.start_time - lesson->ready_time), true);
    if (fate.kind != FATE_WAITING)
        return false;
    lesson_teach(lesson, knowledge, max64(0, now - lesson->ready_time), false);
    return now - lesson->ready_time <= threshold_s(THRESHOLDS - 1);
}

void watch_learn(struct watch *watch, struct knowledge *knowledge, const struct cluster *cluster,
                 const struct lineup *lineup)
{
    struct lesson_index index = {{0}};
    for (size_t i = 0; i < watch->lesson_count; i++)
        *slot_of(&index, watch, watch->lessons[i].job_key) = (uint16_t)(i + 1);
    take_lessons(watch, &index, knowledge, cluster, lineup);
    if (watch->lesson_count == 0)
        return;

    struct fate *fates = xcalloc(watch->lesson_count, sizeof *fates);
    find_fates(watch, &index, cluster, fates);
    size_t kept = 0;
    for (size_t i = 0; i < watch->lesson_count; i++)
        if (follow(&watch->lessons[i], fates[i], knowledge, watch->survey.time, cluster->now))
            watch->lessons[kept++] = watch->lessons[i];
    watch->lesson_count = kept;
    free(fates);
}

void watch_free(struct watch *watch)
{
    survey_free(&watch->survey);
    free(watch->lessons);
    *watch = (struct watch){0};
}
