#include "aggregate/slots.h"

#include <stdlib.h>

/* The wall times at which a job just ends before nodes are kept or closed. Ascending, and in whole
 * minutes, as some schedulers round up to those. */
struct walltimes {
    int64_t *seconds;
    size_t count;
};

static void add_walltime(struct walltimes *walltimes, int64_t seconds)
{
    if (seconds >= 60 && seconds <= TIME_LIMIT)
        *APPEND(walltimes->seconds, walltimes->count) = seconds - seconds % 60;
}

static int compare_seconds(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static struct walltimes list_walltimes(const struct cluster *cluster)
{
    struct walltimes all = {0};
    for (size_t i = 1; i < cluster->node_rule_count; i++) {
        const struct node_rule *rule = &cluster->node_rules[i];
        if (rule->kind == NODE_RESERVES || rule->kind == NODE_PLANS)
            add_walltime(&all, rule->from - cluster->now);
        else if (rule->kind == NODE_ALLOWS && rule->resource == RESOURCE_WALLTIME)
            add_walltime(&all, rule->amount);
    }
    for (size_t i = 0; i < cluster->limit_count; i++)
        if (cluster->limits[i].kind == LIMIT_CLOSED)
            add_walltime(&all, cluster->limits[i].from - cluster->now);
    if (all.count == 0)
        return all;
    qsort(all.seconds, all.count, sizeof *all.seconds, compare_seconds);
    size_t last = 0;
    for (size_t i = 1; i < all.count; i++)
        if (all.seconds[i] != all.seconds[last])
            all.seconds[++last] = all.seconds[i];
    all.count = last + 1;
    return all;
}

struct judge {
    struct capacity *capacity;
    struct snapshot *snapshot;
    struct walltimes walltimes;
    uint32_t queue, vo;
};

static struct slots_for slots_at(const struct judge *judge, size_t index)
{
    struct job_size size = DEFAULT_JOB;
    size.walltime_s = judge->walltimes.seconds[index];
    return (struct slots_for){
        size.walltime_s,
        capacity_judge_vo(judge->capacity, judge->queue, judge->vo, size).starts_now};
}

/* The longest of the wall times before `*end` that gets `wanted` slots, as the shortest does.
 * Moves `*end` to it. */
static struct slots_for longest_with(const struct judge *judge, struct slots_for shortest,
                                     int64_t wanted, size_t *end)
{
    struct slots_for found = shortest;
    size_t low = 0;
    for (size_t high = *end; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        struct slots_for tried = slots_at(judge, middle);
        if (tried.slots >= wanted) {
            low = middle;
            found = tried;
        } else {
            high = middle;
        }
    }
    *end = low;
    return found;
}

/* The first gains as the wall time shrinks, and the greatest. */
static struct shorter_jobs judge_shorter_jobs(const struct judge *judge,
                                              const struct verdict *usual)
{
    struct shorter_jobs shorter = {0};
    int64_t slots = usual->starts_now;
    size_t end = 0;
    while (end < judge->walltimes.count && judge->walltimes.seconds[end] < usual->job.length_s)
        end++;
    if (end == 0 || slots == UNKNOWN || usual->refusal != REFUSAL_NONE)
        return shorter;
    struct slots_for shortest = slots_at(judge, 0);
    if (shortest.slots > slots)
        shorter.steps =
            arena_alloc(&judge->snapshot->arena, SHORTER_JOBS_MAX * sizeof *shorter.steps);
    while (shortest.slots > slots) {
        int64_t wanted = shorter.count + 1 < SHORTER_JOBS_MAX ? slots + 1 : shortest.slots;
        shorter.steps[shorter.count] = longest_with(judge, shortest, wanted, &end);
        slots = shorter.steps[shorter.count++].slots;
    }
    return shorter;
}

/* "" unless a job would wait beside idle CPUs. */
static const char *explain(const struct judge *judge, const struct verdict *verdict)
{
    const struct cluster *cluster = judge->capacity->cluster;
    if (verdict->starts_now != 0 || cluster->queues[verdict->job.queue].free_cpus <= 0)
        return "";
    char *words = verdict_words(cluster, verdict);
    const char *kept = snapshot_keep(judge->snapshot, words);
    free(words);
    return kept;
}

static void judge_view(const struct judge *judge, struct vo_view *vo)
{
    struct verdict verdict = capacity_judge_vo(judge->capacity, judge->queue, vo->vo, DEFAULT_JOB);
    vo->figures.of[FIGURE_FREE_JOB_SLOTS] = verdict.starts_now;
    vo->figures.of[FIGURE_MAX_RUNNING_JOBS] =
        capacity_most_jobs_of_vo(judge->capacity, judge->queue, vo->vo);
    vo->refused = verdict.refusal == REFUSAL_ACCESS;
    vo->why_no_slots = explain(judge, &verdict);
    vo->shorter_jobs = judge_shorter_jobs(judge, &verdict);
}

void aggregate_slots(struct capacity *capacity, struct snapshot *snapshot)
{
    struct judge judge = {capacity, snapshot, list_walltimes(capacity->cluster), 0, 0};
    struct verdict *verdicts = xcalloc(snapshot->queue_count, sizeof *verdicts);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        struct queue_view *queue = &snapshot->queues[i];
        judge.queue = queue->queue;
        judge.vo = NOT_FOUND;
        verdicts[i] = capacity_judge_vo(capacity, queue->queue, NOT_FOUND, DEFAULT_JOB);
        queue->figures.of[FIGURE_FREE_JOB_SLOTS] = verdicts[i].starts_now;
        queue->why_no_slots = explain(&judge, &verdicts[i]);
        queue->shorter_jobs = judge_shorter_jobs(&judge, &verdicts[i]);
        for (struct vo_view *vo = queue->vos; vo != END_OF(queue->vos, queue->vo_count); vo++) {
            judge.vo = vo->vo;
            judge_view(&judge, vo);
        }
    }
    snapshot->cluster.of[FIGURE_FREE_JOB_SLOTS] =
        capacity_together(capacity, verdicts, snapshot->queue_count);
    free(verdicts);
    free(judge.walltimes.seconds);
}
