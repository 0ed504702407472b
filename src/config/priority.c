#include "config/priority.h"

#include "model/value.h"

#include "base/clock.h"

static const struct setting settings[] = {
    SETTING(priority_config, always_model, setting_flag),
    SETTING(priority_config, weight_age, setting_real),
    SETTING(priority_config, weight_fairshare, setting_real),
    SETTING_AS("max_age", priority_config, max_age_s, setting_interval),
    SETTING_AS("half_life", priority_config, half_life_s, setting_interval),
    SETTING_AS("assumed_walltime", priority_config, assumed_walltime_s, setting_duration),
    {0},
};

static const struct priority_config defaults = {
    .weight_age = 1000,
    .weight_fairshare = 1000,
    .max_age_s = WEEK_S,
    .half_life_s = WEEK_S,
    .assumed_walltime_s = UNLIMITED,
};

const struct section priority_section = {"priority", settings, &defaults, sizeof defaults};
