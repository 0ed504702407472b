#include "estimate/rule.h"

#include "base/number.h"

#define USUAL_JOBS 15
#define WORST_MARGIN 1.0F /* in levels */

static float midway(float a, float b)
{
    return (a + b) / 2;
}

static float median(float *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        float value = values[i];
        size_t place = i;
        for (; place > 0 && values[place - 1] > value; place--)
            values[place] = values[place - 1];
        values[place] = value;
    }
    return values[count / 2];
}

struct starts starts_of_job(const struct outlook *outlook, int64_t cores, int64_t walltime_s)
{
    return (struct starts){level_of(outlook_start_first(outlook, cores, walltime_s)),
                           level_of(outlook_start_last(outlook, cores, walltime_s))};
}

struct starts starts_of_usual_job(const struct situation *situation, const struct outlook *outlook)
{
    size_t count = (size_t)min64((int64_t)situation->recent_count, USUAL_JOBS);
    if (count == 0)
        return starts_of_job(outlook, 1, HOUR_S);
    float first[USUAL_JOBS], last[USUAL_JOBS];
    for (size_t i = 0; i < count; i++) {
        const struct recent_job *job = &situation->recent[i];
        first[i] = (float)outlook_start_first(outlook, job->cores, job->walltime_s);
        last[i] = (float)outlook_start_last(outlook, job->cores, job->walltime_s);
    }
    return (struct starts){level_of(median(first, count)), level_of(median(last, count))};
}

float start_of_small_job(const struct outlook *outlook)
{
    return level_of(outlook_start_last(outlook, 1, HOUR_S));
}

/* The wait behind a backlog that leaves no hole before `last`. Priorities may let a queue pass
 * the jobs of others, so those count in full only as far as its own have really waited. */
static float behind_backlog(const struct situation *situation, const struct outlook *outlook,
                            float first, float last)
{
    float seen = level_of(fmaxf(situation->unpassed_s, situation->newest_wait_s));
    if (outlook->free_cpus > 0)
        return fminf(fminf(last, level_of(outlook->unpassed_drain_s)), seen);
    float backlog = fminf(last, level_of(seconds_of(first) + outlook->unpassed_drain_s));
    float own = fminf(backlog, level_of(situation->own_drain_s));
    return fmaxf(own, midway(backlog, fminf(backlog, seen)));
}

float least_level(const struct situation *situation, const struct outlook *outlook)
{
    return outlook->free_cpus == 0 || situation->limit_s > 0 ? level_of(MINUTE_S) : 0;
}

static struct levels with_worst(const struct situation *situation, const struct outlook *outlook,
                                float typical, float bad)
{
    typical = fmaxf(fmaxf(typical, least_level(situation, outlook)), level_of(situation->limit_s));
    bad = fmaxf(fmaxf(typical, bad), level_of(situation->unpassed_s));
    return (struct levels){typical, bad + WORST_MARGIN};
}

/* Walltimes overstate a wait, and the age of the jobs in line understates it. */
struct levels rule_for_queue(const struct situation *situation, const struct outlook *outlook,
                             struct starts usual)
{
    float small = start_of_small_job(outlook);
    float typical = fmaxf(fminf(midway(level_of(situation->unpassed_s), usual.first), small),
                          behind_backlog(situation, outlook, usual.first, small));
    float bad = fmaxf(midway(usual.last, level_of(outlook->drain_s)), situation->wait_level);
    return with_worst(situation, outlook, typical, bad);
}

struct levels rule_for_job(const struct situation *situation, const struct outlook *outlook,
                           struct starts own)
{
    float typical = fmaxf(midway(fminf(level_of(situation->unpassed_s), own.last), own.first),
                          behind_backlog(situation, outlook, own.first, own.last));
    return with_worst(situation, outlook, typical, fmaxf(own.last, situation->wait_level));
}
