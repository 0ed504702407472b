#include "estimate/vo.h"

/* Evidence from this many counts half. */
#define HALF_TRUST_JOBS 3
#define HALF_TRUST_LESSONS 10

static float trust(double count, double half_trust)
{
    return (float)(count / (count + half_trust));
}

static float mean_wait_level(const struct tally *tally)
{
    return (float)(tally->wait_levels / tally->running_jobs);
}

/* How much longer than all jobs the VO's have waited: those of the past, and those that run. */
static float usual_shift(const struct vo_case *vo, const struct tally *own)
{
    float learned = vo->known ? trust(vo->known->lessons, HALF_TRUST_LESSONS) : 0;
    float shift = vo->known ? vo->known->shift : 0;
    if (own->running_jobs > 0)
        shift += (1 - learned) * trust(own->running_jobs, HALF_TRUST_JOBS) *
                 (mean_wait_level(own) - mean_wait_level(vo->all)) / 2;
    return shift;
}

struct levels vo_adjust(struct levels queue, const struct vo_case *vo)
{
    static const struct tally no_jobs;
    const struct tally *own = vo->own ? vo->own : &no_jobs;
    if (vo->clear_road)
        return (struct levels){vo->least, queue.worst};

    /* Shares and priorities matter only while jobs compete. */
    bool contended = own->queued_jobs > 0 || queue.typical >= level_of(MINUTE_S);
    float shift = contended ? usual_shift(vo, own) : 0;

    /* Its jobs stand in line while those of others pass. */
    float stuck = level_of(own->unpassed_s);
    float beyond = stuck - fmaxf(queue.typical, level_of(vo->all->unpassed_s));
    if (beyond > 0)
        shift = fmaxf(shift, trust(own->unpassed_jobs, HALF_TRUST_JOBS) * beyond / 2);

    double running = own->running_jobs;
    if (vo->at_limit && is_finite(vo->max_running_jobs))
        running = fmax(running, (double)vo->max_running_jobs);
    double limit_s = wait_at_limit(running + own->queued_jobs, vo->max_running_jobs, vo->runtime_s);
    float typical = level_of(seconds_of(fmaxf(vo->least, queue.typical + shift)) + limit_s);
    float worst = level_of(seconds_of(queue.worst + fmaxf(0, shift)) + 2 * limit_s);
    return (struct levels){typical, fmaxf(worst, stuck)};
}
