#include "config/priority.h"

static const struct setting settings[] = {
    SETTING(priority_config, weight_age, setting_real),
    SETTING(priority_config, weight_fairshare, setting_real),
    {0},
};

static const struct priority_config defaults = {.weight_age = 1000, .weight_fairshare = 1000};

const struct section priority_section = {"priority", settings, &defaults, sizeof defaults};
