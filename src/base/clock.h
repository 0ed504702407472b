#ifndef GLUEQ_BASE_CLOCK_H
#define GLUEQ_BASE_CLOCK_H

#include <stdint.h>

#define MINUTE_S INT64_C(60)
#define HOUR_S INT64_C(3600)
#define DAY_S INT64_C(86400)
#define WEEK_S (7 * DAY_S)

/* Milliseconds on a clock that is never stepped: for deadlines and intervals. */
int64_t monotonic_ms(void);
/* What is left until a deadline on that clock, as poll() takes it: never below 0. */
int ms_until(int64_t deadline_ms);

#endif
