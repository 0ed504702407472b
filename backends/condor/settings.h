/* The [condor] section of the configuration. */
#ifndef GLUEQ_BACKENDS_CONDOR_SETTINGS_H
#define GLUEQ_BACKENDS_CONDOR_SETTINGS_H

#include "config/setting.h"

/* An HTCondor-CE. Both are NULL without one. */
struct condor_ce {
    const char *host;      /* also the name of its schedd */
    const char *collector; /* HOST:PORT */
};

struct condor_settings {
    bool queue_per_group;
    bool all_schedds;
    const char *schedd;             /* the local one's Name, or NULL */
    const char *vo_attribute;       /* NULL for those of the job's proxy or token */
    const char *walltime_attribute; /* or NULL */
    struct condor_ce ce;
};

extern const struct section condor_section;

#endif
