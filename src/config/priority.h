/* [priority]: the model of priority, for schedulers that show none. */
#ifndef GLUEQ_CONFIG_PRIORITY_H
#define GLUEQ_CONFIG_PRIORITY_H

#include "config/setting.h"

struct priority_config {
    double weight_age, weight_fairshare;
};

extern const struct section priority_section;

#endif
