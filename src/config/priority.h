/* [priority]: the model of priority, for schedulers that show none, and the plan. */
#ifndef GLUEQ_CONFIG_PRIORITY_H
#define GLUEQ_CONFIG_PRIORITY_H

#include "config/setting.h"

struct priority_config {
    bool always_model; /* even where the scheduler shows priorities */
    double weight_age, weight_fairshare;
    int64_t max_age_s;          /* the wait at which the age factor reaches 1 */
    int64_t half_life_s;        /* of past use */
    int64_t assumed_walltime_s; /* of jobs that have no limit; may be UNLIMITED */
};

extern const struct section priority_section;

#endif
