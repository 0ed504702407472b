/* Lists of indices, as schedulers print them for array tasks and CPU slots. */
#ifndef GLUEQ_MODEL_TASKS_H
#define GLUEQ_MODEL_TASKS_H

#include <stdbool.h>
#include <stdint.h>

/* Counts the indices above `floor` (-1 for all) in a list such as 7, 1,3,5-9 or 0-999:3.
 * A throttle, %N, may end it. False if it is malformed, or holds more than TASKS_LIMIT. */
bool count_indices(const char *list, int64_t floor, uint32_t *count);
/* An owner may ask for any number of cores for each task. This keeps the job within the model's
 * limits, so that it cannot fail the run. */
uint32_t cap_cores(int64_t cores, uint32_t tasks);

#endif
