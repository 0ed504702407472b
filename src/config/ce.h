/* [ce]: who the Computing Element is, and the facts that no scheduler tells. */
#ifndef GLUEQ_CONFIG_CE_H
#define GLUEQ_CONFIG_CE_H

#include "config/setting.h"

struct ce_config {
    const char *host, *site;
};

extern const struct section ce_section;

#endif
