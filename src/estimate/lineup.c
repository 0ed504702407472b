#include "estimate/lineup.h"

#include <stdlib.h>

#include "base/number.h"
#include "estimate/scale.h"

#define LANDMARK_LIMIT 1024
#define DIGIT_BITS 8
#define DIGIT_VALUES (1 << DIGIT_BITS)

/* Grid Engine does not tell when a running job was submitted. Job numbers rise with time, so it
 * was before any waiting job of a higher number. A sample of those serves as landmarks. */
struct landmarks {
    struct landmark {
        int64_t number, submit_time;
    } * items; /* by number; NULL until needed */
    size_t count;
};

static int compare_landmarks(const void *left, const void *right)
{
    const struct landmark *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static bool read_landmark(const struct job *job, struct landmark *landmark)
{
    const char *id = job->id;
    landmark->submit_time = job->submit_time;
    return job->submit_time != UNKNOWN && scan_count(&id, &landmark->number);
}

static void find_landmarks(const struct cluster *cluster, struct landmarks *landmarks)
{
    landmarks->items = xcalloc(LANDMARK_LIMIT, sizeof *landmarks->items);
    size_t stride = cluster->job_count / LANDMARK_LIMIT + 1;
    for (size_t i = 0; i < cluster->job_count; i += stride)
        if (read_landmark(&cluster->jobs[i], &landmarks->items[landmarks->count]))
            landmarks->count++;
    qsort(landmarks->items, landmarks->count, sizeof *landmarks->items, compare_landmarks);
}

static int64_t infer_submit_time(const struct cluster *cluster, const struct job *job,
                                 struct landmarks *landmarks)
{
    const char *id = job->id;
    int64_t number;
    if (!scan_count(&id, &number))
        return job->start_time;
    if (!landmarks->items)
        find_landmarks(cluster, landmarks);
    size_t low = 0, high = landmarks->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (landmarks->items[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == landmarks->count)
        return job->start_time;
    return min64(job->start_time, landmarks->items[low].submit_time);
}

static uint32_t age_of(const struct cluster *cluster, const struct job *job,
                       struct landmarks *landmarks)
{
    int64_t ready = max64(job->submit_time, job->eligible_time);
    if (ready == UNKNOWN && job->state != JOB_QUEUED && job->start_time != UNKNOWN)
        ready = infer_submit_time(cluster, job, landmarks);
    if (ready == UNKNOWN)
        return job->state == JOB_QUEUED ? 0 : HORIZON_S;
    return (uint32_t)min64(max64(0, cluster->now - ready), HORIZON_S);
}

/* For each queue set, the CPUs of its largest queue. */
static int64_t *find_widest(const struct cluster *cluster)
{
    int64_t *widest = xcalloc(cluster->queue_set_count, sizeof *widest);
    for (size_t i = 0; i < cluster->queue_set_count; i++) {
        const struct queue_set *set = &cluster->queue_sets[i];
        for (size_t member = 0; member < set->count; member++)
            widest[i] = max64(widest[i], cluster->queues[set->members[member]].total_cpus);
    }
    return widest;
}

static bool bears_on_waits(const struct job *job, const int64_t *widest)
{
    if (job->queues == NO_QUEUES || job->tasks == 0)
        return false;
    if (job->state == JOB_QUEUED)
        return job->obstacle != OBSTACLE_REQUEST && job->cores <= widest[job->queues];
    return job_holds_cpus(job) || (job->state == JOB_FINISHED && job->start_time != UNKNOWN);
}

/* A radix sort, as the time must stay linear in the jobs. */
static void sort_by_age(struct lineup *lineup)
{
    struct lineup_entry *from = lineup->entries;
    struct lineup_entry *to = xcalloc(lineup->count, sizeof *to);
    for (int shift = 0; HORIZON_S >> shift; shift += DIGIT_BITS) {
        size_t place[DIGIT_VALUES + 1] = {0};
        for (size_t i = 0; i < lineup->count; i++)
            place[(from[i].age_s >> shift) % DIGIT_VALUES + 1]++;
        for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
            place[digit] += place[digit - 1];
        for (size_t i = 0; i < lineup->count; i++)
            to[place[(from[i].age_s >> shift) % DIGIT_VALUES]++] = from[i];
        lineup->entries = to;
        to = from;
        from = lineup->entries;
    }
    free(to);
}

struct lineup lineup_of(const struct cluster *cluster)
{
    struct lineup lineup = {xcalloc(cluster->job_count, sizeof *lineup.entries), 0};
    int64_t *widest = find_widest(cluster);
    struct landmarks landmarks = {0};
    bool sorted = true;
    uint32_t last_age_s = 0;
    for (size_t i = cluster->job_count; i-- > 0;) {
        if (!bears_on_waits(&cluster->jobs[i], widest))
            continue;
        uint32_t age_s = age_of(cluster, &cluster->jobs[i], &landmarks);
        lineup.entries[lineup.count++] = (struct lineup_entry){(uint32_t)i, age_s};
        sorted = sorted && age_s >= last_age_s;
        last_age_s = age_s;
    }
    if (!sorted)
        sort_by_age(&lineup);
    free(landmarks.items);
    free(widest);
    return lineup;
}

int64_t lineup_wait(const struct cluster *cluster, struct lineup_entry entry)
{
    const struct job *job = &cluster->jobs[entry.job];
    if (job->state == JOB_QUEUED)
        return entry.age_s;
    if (job->start_time == UNKNOWN)
        return 0;
    return max64(0, entry.age_s - max64(0, cluster->now - job->start_time));
}

int64_t assumed_walltime(const struct queue *queue, int64_t requested_s)
{
    if (requested_s == UNKNOWN || requested_s == 0)
        requested_s = queue->default_walltime_s;
    if (!is_finite(requested_s))
        requested_s = queue->max_walltime_s;
    return is_finite(requested_s) && requested_s > 0 ? min64(requested_s, HORIZON_S) : HOUR_S;
}
