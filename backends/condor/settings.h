/* The [condor] section of the configuration. */
#ifndef GLUEQ_BACKENDS_CONDOR_SETTINGS_H
#define GLUEQ_BACKENDS_CONDOR_SETTINGS_H

#include "config/setting.h"

struct condor_settings {
    bool queue_per_group;
    bool all_schedds;
    const char *schedd;             /* the local one's Name, or NULL */
    const char *vo_attribute;       /* NULL for those of the job's proxy */
    const char *walltime_attribute; /* or NULL */
};

extern const struct section condor_section;

#endif
