#include "backends/condor/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

#define CE_PORT 9619

/* The name goes into a ClassAd expression. */
static int setting_attribute(struct arena *arena, char *text, void *field, struct error *err)
{
    for (const char *at = text; *at; at++)
        if (!isalpha((unsigned char)*at) && *at != '_' &&
            (at == text || !isdigit((unsigned char)*at)))
            return fail(err, "expected the name of a job attribute, found '%.60s'", text);
    return setting_text(arena, text, field, err);
}

static int setting_ce(struct arena *arena, char *text, void *field, struct error *err)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (length > 0 && text[length] && strchr("-.", text[length])))
        length++;
    int64_t port = CE_PORT;
    if (length == 0 ||
        (text[length] &&
         (text[length] != ':' || !parse_count(text + length + 1, UINT16_MAX, &port) || !port)))
        return fail(err, "expected HOST or HOST:PORT, found '%.60s'", text);
    char *collector = xasprintf("%.*s:%d", (int)length, text, (int)port);
    *(struct condor_ce *)field =
        (struct condor_ce){arena_strndup(arena, text, length), arena_strdup(arena, collector)};
    free(collector);
    return 0;
}

static const struct setting settings[] = {
    SETTING(condor_settings, queue_per_group, setting_flag),
    SETTING(condor_settings, all_schedds, setting_flag),
    SETTING(condor_settings, schedd, setting_text),
    SETTING(condor_settings, vo_attribute, setting_attribute),
    SETTING(condor_settings, walltime_attribute, setting_attribute),
    SETTING(condor_settings, ce, setting_ce),
    {0},
};

static const struct condor_settings defaults;

const struct section condor_section = {"condor", settings, &defaults, sizeof defaults};
