#include "backends/condor/settings.h"

#include <ctype.h>

/* The name goes into a ClassAd expression. */
static int setting_attribute(struct arena *arena, char *text, void *field, struct error *err)
{
    for (const char *at = text; *at; at++)
        if (!isalpha((unsigned char)*at) && *at != '_' &&
            (at == text || !isdigit((unsigned char)*at)))
            return fail(err, "expected the name of a job attribute, found '%.60s'", text);
    return setting_text(arena, text, field, err);
}

static const struct setting settings[] = {
    SETTING(condor_settings, queue_per_group, setting_flag),
    SETTING(condor_settings, all_schedds, setting_flag),
    SETTING(condor_settings, schedd, setting_text),
    SETTING(condor_settings, vo_attribute, setting_attribute),
    SETTING(condor_settings, walltime_attribute, setting_attribute),
    {0},
};

static const struct condor_settings defaults;

const struct section condor_section = {"condor", settings, &defaults, sizeof defaults};
