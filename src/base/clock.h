#ifndef GLUEQ_BASE_CLOCK_H
#define GLUEQ_BASE_CLOCK_H

#include <stdint.h>

/* Milliseconds on a clock that is never stepped: for deadlines and intervals. */
int64_t monotonic_ms(void);
/* What is left until a deadline on that clock, as poll() takes it: never below 0. */
int ms_until(int64_t deadline_ms);

#endif
