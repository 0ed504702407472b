/* A job may wait in hundreds of queues. So jobs are summed by queue set first, and each sum is
 * then added to the set's queues. */
#include "estimate/features/queue_stats.h"

#include <stdlib.h>

#include "base/number.h"
#include "estimate/features/log_wait.h"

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
        return job->blocked_by != BLOCKED_BY_REQUEST && job->cores <= widest[job->queues];
    return job_holds_cpus(job) || (job->state == JOB_FINISHED && job->start_time != UNKNOWN);
}

/* A radix sort, as the time must stay linear in the jobs. */
static void sort_by_age(struct jobs_by_age *by_age, uint32_t oldest_s)
{
    struct aged_job *from = by_age->entries;
    struct aged_job *to = xcalloc(by_age->count, sizeof *to);
    for (int shift = 0; (uint64_t)oldest_s >> shift; shift += DIGIT_BITS) {
        size_t place[DIGIT_VALUES + 1] = {0};
        for (size_t i = 0; i < by_age->count; i++)
            place[(from[i].age_s >> shift) % DIGIT_VALUES + 1]++;
        for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
            place[digit] += place[digit - 1];
        for (size_t i = 0; i < by_age->count; i++)
            to[place[(from[i].age_s >> shift) % DIGIT_VALUES]++] = from[i];
        by_age->entries = to;
        to = from;
        from = by_age->entries;
    }
    free(to);
}

struct jobs_by_age jobs_by_age_of(const struct cluster *cluster)
{
    struct jobs_by_age by_age = {.entries = xcalloc(cluster->job_count, sizeof *by_age.entries)};
    int64_t *widest = find_widest(cluster);
    struct landmarks landmarks = {0};
    bool sorted = true;
    uint32_t oldest_s = 0;
    for (size_t i = cluster->job_count; i-- > 0;) {
        if (!bears_on_waits(&cluster->jobs[i], widest))
            continue;
        uint32_t age_s = age_of(cluster, &cluster->jobs[i], &landmarks);
        by_age.entries[by_age.count++] =
            (struct aged_job){i & INT32_MAX, cluster->jobs[i].state == JOB_QUEUED, age_s};
        sorted = sorted && age_s >= oldest_s;
        oldest_s = age_s > oldest_s ? age_s : oldest_s;
    }
    if (!sorted)
        sort_by_age(&by_age, oldest_s);
    for (size_t i = 0; i < by_age.count; i++)
        if (!by_age.entries[i].is_queued)
            *APPEND(by_age.started, by_age.started_count) = by_age.entries[i];
    free(landmarks.items);
    free(widest);
    return by_age;
}

void jobs_by_age_free(struct jobs_by_age *by_age)
{
    free(by_age->entries);
    free(by_age->started);
}

int64_t aged_job_wait(const struct cluster *cluster, struct aged_job entry)
{
    const struct job *job = &cluster->jobs[entry.job];
    if (job->state == JOB_QUEUED)
        return entry.age_s;
    if (job->start_time == UNKNOWN)
        return 0;
    return max64(0, entry.age_s - max64(0, cluster->now - job->start_time));
}

int64_t assumed_walltime(const struct cluster *cluster, uint32_t queue, int64_t requested_s)
{
    int64_t length_s = cluster_job_length(cluster, queue, requested_s);
    return length_s == UNLIMITED ? HOUR_S : min64(length_s, HORIZON_S);
}

struct counter {
    struct job_stats *stats;
    const struct cluster *cluster;
    struct intern_table vo_groups; /* numbers the groups of single VOs */
};

static uint32_t min32(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint32_t first_queue(const struct cluster *cluster, const struct job *job)
{
    return cluster->queue_sets[job->queues].members[0];
}

int64_t job_assumed_walltime(const struct cluster *cluster, const struct job *job)
{
    return assumed_walltime(cluster, first_queue(cluster, job), job->walltime_s);
}

static struct job_totals *totals_of(struct counter *counter, uint32_t queue, uint32_t vo)
{
    struct queue_stats *stats = &counter->stats->queues[queue];
    if (vo == NOT_FOUND)
        return &stats->all;
    if (!stats->vos)
        stats->vos = xcalloc(counter->cluster->vo_count, sizeof *stats->vos);
    return &stats->vos[vo];
}

static void add_group(struct counter *counter, uint32_t set, uint32_t vo)
{
    struct job_group group = {.set = set, .vo = vo, .overtaken_s = HORIZON_S};
    const struct queue_set *queues = &counter->cluster->queue_sets[set];
    for (size_t i = 0; i < queues->count; i++) {
        const struct job_totals *totals = totals_of(counter, queues->members[i], vo);
        if (totals->running_jobs > 0)
            group.overtaken_s = min32(group.overtaken_s, totals->newest_running_s);
    }
    *APPEND(counter->stats->groups, counter->stats->group_count) = group;
}

static struct job_group *vo_group(struct counter *counter, uint32_t set, uint32_t vo)
{
    const uint32_t key[] = {set, vo};
    size_t index =
        counter->cluster->queue_set_count + intern_add_bytes(&counter->vo_groups, key, sizeof key);
    if (index == counter->stats->group_count)
        add_group(counter, set, vo);
    return &counter->stats->groups[index];
}

static void add_totals(struct job_totals *sum, const struct job_totals *part)
{
    if (sum->running_jobs == 0)
        sum->newest_running_s = part->newest_running_s;
    sum->running_jobs += part->running_jobs;
    sum->running_cores += part->running_cores;
    sum->elapsed_work += part->elapsed_work;
    sum->remaining_work += part->remaining_work;
    sum->log_waits += part->log_waits;
    sum->queued_jobs += part->queued_jobs;
    sum->queued_cores += part->queued_cores;
    sum->queued_work += part->queued_work;
    sum->not_overtaken_jobs += part->not_overtaken_jobs;
    sum->not_overtaken_cores += part->not_overtaken_cores;
    if (part->not_overtaken_s > sum->not_overtaken_s)
        sum->not_overtaken_s = part->not_overtaken_s;
}

/* Four bins for each doubling. */
static size_t ending_bin(int64_t left_s)
{
    int doublings = 63 - __builtin_clzll((uint64_t)left_s);
    return (size_t)(INT64_C(4) * (doublings - 2) + (left_s >> (doublings - 2)) % 4);
}

static int64_t time_left(const struct cluster *cluster, const struct job *job, int64_t elapsed_s)
{
    int64_t left_s = job_assumed_walltime(cluster, job) - elapsed_s;
    /* With no limit to meet, a job is as likely to be in its first half as in its second. */
    if (!is_finite(job->walltime_s) && left_s <= 0)
        left_s = elapsed_s;
    return job->state == JOB_EXITING ? MINUTE_S : max64(left_s, MINUTE_S);
}

static void count_started(struct counter *counter, struct aged_job entry, int64_t since)
{
    const struct cluster *cluster = counter->cluster;
    const struct job *job = &cluster->jobs[entry.job];
    uint32_t index = first_queue(cluster, job);
    struct queue_stats *queue = &counter->stats->queues[index];
    double cores = (double)job->cores * job->tasks;
    int64_t elapsed_s = 0;
    if (job->start_time != UNKNOWN) {
        elapsed_s = min64(max64(0, cluster->now - job->start_time), HORIZON_S);
        queue->since_start_s = min32(queue->since_start_s, (uint32_t)elapsed_s);
    }
    if (job->state == JOB_FINISHED)
        return;

    queue->lasting_cores += job->start_time < since ? cores : 0;
    uint32_t wait_s = (uint32_t)aged_job_wait(cluster, entry);
    if (queue->all.running_jobs == 0)
        queue->newest_wait_s = queue->least_wait_s = wait_s;
    queue->least_wait_s = min32(queue->least_wait_s, wait_s);
    int64_t left_s = time_left(cluster, job, elapsed_s);
    const struct job_totals own = {
        .running_jobs = job->tasks,
        .running_cores = cores,
        .elapsed_work = cores * (double)elapsed_s,
        .remaining_work = cores * (double)left_s,
        .log_waits = (double)log_wait_of(wait_s) * job->tasks,
        .newest_running_s = entry.age_s,
    };
    struct ending *ending = &queue->endings[ending_bin(left_s)];
    ending->cores += (float)cores;
    ending->work += (float)own.remaining_work;
    add_totals(&queue->all, &own);
    add_totals(&counter->stats->all, &own);
    uint32_t vo = cluster->owners[job->owner].vo;
    if (vo != NOT_FOUND)
        add_totals(totals_of(counter, index, vo), &own);
}

static void add_queued(struct job_group *group, const struct job *job, uint32_t age_s,
                       int64_t walltime_s)
{
    struct job_totals *totals = &group->totals;
    double cores = (double)job->cores * job->tasks;
    totals->queued_jobs += job->tasks;
    totals->queued_cores += cores;
    totals->queued_work += cores * (double)walltime_s;
    if (age_s > group->overtaken_s)
        return;
    totals->not_overtaken_jobs += job->tasks;
    totals->not_overtaken_cores += cores;
    totals->not_overtaken_s = age_s;
}

static void count_queued(struct counter *counter, struct aged_job entry)
{
    const struct job *job = &counter->cluster->jobs[entry.job];
    int64_t walltime_s = job_assumed_walltime(counter->cluster, job);
    /* A job at a run limit delays only those that may share the limit. */
    if (job->blocked_by != BLOCKED_BY_LIMIT)
        add_queued(&counter->stats->groups[job->queues], job, entry.age_s, walltime_s);
    uint32_t vo = counter->cluster->owners[job->owner].vo;
    if (vo != NOT_FOUND)
        add_queued(vo_group(counter, job->queues, vo), job, entry.age_s, walltime_s);
}

static void note_recent(struct counter *counter, struct aged_job entry)
{
    const struct cluster *cluster = counter->cluster;
    const struct job *job = &cluster->jobs[entry.job];
    struct job_group *group = &counter->stats->groups[job->queues];
    bool queued = job->state == JOB_QUEUED;
    if (group->recent_count == RECENT_JOBS || (queued && job->blocked_by == BLOCKED_BY_LIMIT))
        return;
    group->recent_count++;
    const struct recent_job recent = {
        .cores = (uint32_t)max64(1, job->cores),
        .walltime_s = (uint32_t)job_assumed_walltime(cluster, job),
        .age_s = entry.age_s,
        .wait_s = (uint32_t)aged_job_wait(cluster, entry),
        .queued = queued,
    };
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    for (size_t i = 0; i < set->count; i++) {
        struct queue_stats *queue = &counter->stats->queues[set->members[i]];
        if (queue->recent_count < RECENT_JOBS)
            queue->recent[queue->recent_count++] = recent;
    }
}

void job_stats_take(struct job_stats *stats, const struct cluster *cluster,
                    const struct jobs_by_age *by_age, int64_t since)
{
    *stats = (struct job_stats){
        .queues = xcalloc(cluster->queue_count, sizeof *stats->queues),
        .queue_count = cluster->queue_count,
    };
    struct counter counter = {.stats = stats, .cluster = cluster};
    for (size_t i = 0; i < cluster->queue_count; i++)
        stats->queues[i].since_start_s = HORIZON_S;
    for (size_t i = 0; i < by_age->started_count; i++)
        count_started(&counter, by_age->started[i], since);

    for (uint32_t set = 0; set < cluster->queue_set_count; set++)
        add_group(&counter, set, NOT_FOUND);
    for (size_t i = 0; i < by_age->count; i++) {
        if (job_at_place(by_age, cluster, i)->state == JOB_QUEUED)
            count_queued(&counter, by_age->entries[i]);
        note_recent(&counter, by_age->entries[i]);
    }

    for (size_t i = 0; i < stats->group_count; i++) {
        const struct job_group *group = &stats->groups[i];
        const struct queue_set *set = &cluster->queue_sets[group->set];
        if (i < cluster->queue_set_count)
            add_totals(&stats->all, &group->totals);
        for (size_t member = 0; group->totals.queued_jobs > 0 && member < set->count; member++)
            add_totals(totals_of(&counter, set->members[member], group->vo), &group->totals);
    }
    intern_free(&counter.vo_groups);
}

void job_stats_free(struct job_stats *stats)
{
    for (size_t i = 0; i < stats->queue_count; i++)
        free(stats->queues[i].vos);
    free(stats->queues);
    free(stats->groups);
}
