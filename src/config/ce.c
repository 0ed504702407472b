#include "config/ce.h"

static const struct setting settings[] = {
    SETTING(ce_config, host, setting_text),
    SETTING(ce_config, site, setting_text),
    {0},
};

static const struct ce_config defaults = {0};

const struct section ce_section = {"ce", settings, &defaults, sizeof defaults};
