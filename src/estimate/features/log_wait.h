/* Waits span seconds to weeks, so they are averaged and compared on a logarithmic scale:
 * ln(1 + wait / 1 minute). Differences of a few seconds count for little on it. */
#ifndef GLUEQ_ESTIMATE_FEATURES_LOG_WAIT_H
#define GLUEQ_ESTIMATE_FEATURES_LOG_WAIT_H

#include <math.h>

#include "base/clock.h"

/* No age, walltime or wait counts as longer: 97 days. */
#define HORIZON_S (1 << 23)

static inline float log_wait_of(double seconds)
{
    return logf(1 + (float)(seconds < HORIZON_S ? seconds : HORIZON_S) / MINUTE_S);
}

static inline double seconds_of(float log_wait)
{
    return MINUTE_S * (double)expm1f(log_wait);
}

/* NAN gives `low`. */
static inline float clamp(float value, float low, float high)
{
    return value > high ? high : value >= low ? value : low;
}

/* A typical and a worst wait on that scale. */
struct log_waits {
    float typical, worst;
};

#endif
