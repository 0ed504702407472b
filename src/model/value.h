/* Counts, times and limits are int64_t and not negative. Unknown, unlimited and zero are three
 * values; only a format turns the first two into a placeholder. */
#ifndef GLUEQ_MODEL_VALUE_H
#define GLUEQ_MODEL_VALUE_H

#include <stdbool.h>
#include <stdint.h>

#define UNKNOWN INT64_C(-1)
#define UNLIMITED INT64_MAX

static inline bool is_finite(int64_t value)
{
    return value != UNKNOWN && value != UNLIMITED;
}

/* False where either is not known or unlimited. */
static inline bool exceeds(int64_t wanted, int64_t limit)
{
    return is_finite(wanted) && is_finite(limit) && wanted > limit;
}

enum queue_status {
    STATUS_PRODUCTION, /* accepts and starts jobs */
    STATUS_QUEUEING,   /* only accepts */
    STATUS_DRAINING,   /* only starts */
    STATUS_CLOSED,
};

static inline bool status_accepts(enum queue_status status)
{
    return status == STATUS_PRODUCTION || status == STATUS_QUEUEING;
}

static inline bool status_starts(enum queue_status status)
{
    return status == STATUS_PRODUCTION || status == STATUS_DRAINING;
}

static inline enum queue_status queue_status_of(bool accepts, bool starts)
{
    if (accepts)
        return starts ? STATUS_PRODUCTION : STATUS_QUEUEING;
    return starts ? STATUS_DRAINING : STATUS_CLOSED;
}

#endif
