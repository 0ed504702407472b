#include "estimate/inputs.h"

#include <string.h>

#define NEWEST_FEW 5
#define PRIOR_WEIGHT 0.05F /* beside 1 for the newest job, if it is of the very same shape */
#define LIKENESS_PLACES 16 /* so many places back count as much as one doubling of the shape */

static float level_input(float level)
{
    return level / 3 - 1;
}

static float time_input(double seconds)
{
    return level_input(level_of(seconds));
}

static float count_input(float count)
{
    return fminf(logf(1 + count) / 2 - 1, 3);
}

static float share_input(float share)
{
    return 2 * share - 1;
}

static float share_queued(const struct situation *situation, size_t newest)
{
    float queued = 0;
    size_t count = 0;
    for (; count < newest && count < situation->recent_count; count++)
        queued += situation->recent[count].queued ? 1 : 0;
    return count ? queued / (float)count : 0;
}

static float mean_wait_level(const struct situation *situation, size_t newest)
{
    float sum = 0;
    size_t count = 0;
    for (; count < newest && count < situation->recent_count; count++)
        sum += level_of(situation->recent[count].wait_s);
    return count ? sum / (float)count : 0;
}

void inputs_of_queue(float *inputs, const struct situation *situation,
                     const struct outlook *outlook, const struct habits *habits,
                     struct starts usual)
{
    struct levels rule = rule_for_queue(situation, outlook, usual);
    const struct recent_job *newest = situation->recent_count ? &situation->recent[0] : NULL;
    struct starts again =
        newest ? starts_of_job(outlook, newest->cores, newest->walltime_s) : usual;
    const float all[QUEUE_INPUTS] = {
        1,
        level_input(rule.typical),
        level_input(rule.worst),
        time_input(situation->unpassed_s),
        count_input(situation->unpassed_jobs),
        time_input(situation->newest_wait_s),
        time_input(situation->least_wait_s),
        level_input(situation->wait_level),
        level_input(mean_wait_level(situation, 1)),
        level_input(mean_wait_level(situation, NEWEST_FEW)),
        share_input(share_queued(situation, 1)),
        share_input(share_queued(situation, NEWEST_FEW)),
        time_input(newest ? newest->age_s : DAY_S),
        time_input(fminf(situation->since_start_s, DAY_S)),
        time_input(fminf(outlook->since_start_s, DAY_S)),
        count_input(situation->queued_jobs),
        count_input(situation->running_jobs),
        count_input(outlook->queued_jobs),
        share_input(log1pf((float)outlook->free_cpus) / log1pf((float)outlook->total_cpus)),
        share_input(outlook->free_cpus > 0 ? 1 : 0),
        time_input(outlook->remaining_s),
        level_input(usual.first),
        level_input(usual.last),
        level_input(start_of_small_job(outlook)),
        time_input(outlook->drain_s),
        time_input(outlook->unpassed_drain_s),
        level_input(habits->latest.mean),
        level_input(habits->usual.mean),
        share_input(habits->prompt.mean),
        level_input(again.first),
        level_input(again.last),
        share_input((float)outlook->free_cpus / (float)outlook->total_cpus),
    };
    memcpy(inputs, all, sizeof all);
}

/* A weighted mean of levels that leans on a prior while there is little to go by. */
struct evidence {
    float sum, weight;
};

static void add_evidence(struct evidence *evidence, float level, float weight)
{
    evidence->sum += weight * level;
    evidence->weight += weight;
}

static float evidence_mean(struct evidence evidence, float prior)
{
    return (evidence.sum + PRIOR_WEIGHT * prior) / (evidence.weight + PRIOR_WEIGHT);
}

static float likeness(struct shape_class a, struct shape_class b, size_t places_back)
{
    return expf(-shape_distance(a, b) - (float)places_back / LIKENESS_PLACES);
}

/* What the queue's newest jobs say about one of a given shape. */
struct kin {
    struct evidence queued, running;
    float twins;       /* queued, and of the same shape */
    uint32_t twin_s;   /* the age of the oldest of them */
    uint32_t lesser_s; /* the age of the oldest queued job that is no wider and no longer */
    uint32_t
        greater_wait_s; /* the least wait of a running job that is no narrower and no shorter */
};

static struct kin find_kin(const struct situation *situation, int64_t cores, int64_t walltime_s)
{
    struct shape_class shape = shape_class_of(cores, walltime_s);
    struct kin kin = {.greater_wait_s = DAY_S};
    for (size_t i = 0; i < situation->recent_count; i++) {
        const struct recent_job *job = &situation->recent[i];
        add_evidence(job->queued ? &kin.queued : &kin.running, level_of(job->wait_s),
                     likeness(shape, shape_class_of(job->cores, job->walltime_s), i));
        if (job->queued && job->cores == cores && job->walltime_s == walltime_s) {
            kin.twins++;
            kin.twin_s = job->age_s;
        }
        if (job->queued && job->cores <= cores && job->walltime_s <= walltime_s)
            kin.lesser_s = job->age_s;
        if (!job->queued && job->cores >= cores && job->walltime_s >= walltime_s &&
            job->wait_s < kin.greater_wait_s)
            kin.greater_wait_s = job->wait_s;
    }
    return kin;
}

static float past_level(const struct habits *habits, struct shape_class shape)
{
    struct evidence past = {0};
    for (size_t i = 0; i < habits->shape_count; i++) {
        const struct shape_habit *habit = &habits->shapes[i];
        add_evidence(&past, habit->level.mean,
                     habit->level.weight * likeness(shape, habit->shape, i));
    }
    return evidence_mean(past, habits->usual.mean);
}

void inputs_of_job(float *inputs, const struct situation *situation, const struct outlook *outlook,
                   const struct habits *habits, int64_t cores, int64_t walltime_s)
{
    struct starts own = starts_of_job(outlook, cores, walltime_s);
    struct kin kin = find_kin(situation, cores, walltime_s);
    float past = past_level(habits, shape_class_of(cores, walltime_s));
    const float all[JOB_INPUTS - QUEUE_INPUTS] = {
        level_input(rule_for_job(situation, outlook, own).typical),
        share_input(logf((float)cores) / log1pf((float)outlook->total_cpus)),
        time_input((double)walltime_s),
        share_input(cores <= outlook->free_cpus ? 1 : 0),
        clamp(logf(((float)outlook->free_cpus + 0.5F) / (float)cores) / 2, -2, 2),
        level_input(own.first),
        level_input(own.last),
        share_input(own.last == 0 ? 1 : 0),
        count_input(kin.twins),
        time_input(kin.twin_s),
        time_input(kin.lesser_s),
        time_input(kin.greater_wait_s),
        level_input(evidence_mean(kin.queued, 0)),
        level_input(evidence_mean(kin.running, past)),
        share_input(kin.queued.weight / (kin.queued.weight + kin.running.weight + PRIOR_WEIGHT)),
        level_input(past),
    };
    memcpy(inputs + QUEUE_INPUTS, all, sizeof all);
}
