/* The cluster's last month as averages over ten minutes. A month of a large history takes seconds
 * to read, so a bookmark keeps them. */
#ifndef GLUEQ_REPORT_TREND_H
#define GLUEQ_REPORT_TREND_H

#include "report/categories.h"
#include "state/directory.h"

#define TREND_WINDOW_S 600
#define TREND_WINDOWS 4320 /* 30 days */

struct trend {
    int64_t end; /* of the last window */
    /* Of each category's figure, with nothing taken off. NAN where it was not known. */
    float values[CATEGORY_COUNT][TREND_WINDOWS];
};

/* The windows that have ended by `now`, for the caller to free. Trouble costs a warning. */
struct trend *trend_read(struct state_dir *state, int64_t now, int64_t gap_s,
                         struct warnings *warnings) NEVER_NULL;

#endif
