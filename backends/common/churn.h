/* Jobs come and go between two commands, so their counts may differ a little. */
#ifndef GLUEQ_BACKENDS_COMMON_CHURN_H
#define GLUEQ_BACKENDS_COMMON_CHURN_H

#include <stdbool.h>
#include <stdint.h>

/* Whether one count is above the other by more than 1%. */
static inline bool exceeds_churn(int64_t count, int64_t other)
{
    return count - other > other / 100;
}

#endif
