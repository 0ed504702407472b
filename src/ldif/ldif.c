#include "ldif/ldif.h"

#include "ldif/glue1.h"
#include "ldif/glue2.h"

void format_ldif(const struct snapshot *snapshot, const struct config *config, struct buffer *out,
                 FILE *overflow)
{
    struct identity identity;
    identity_init(&identity, config, snapshot);
    if (config->ce.glue & GLUE_1)
        format_glue1(snapshot, &identity, out, overflow);
    if (config->ce.glue & GLUE_2)
        format_glue2(snapshot, &identity, out, overflow);
    identity_free(&identity);
}

size_t ldif_list_placeholders(const struct snapshot *snapshot, const struct config *config,
                              struct buffer *out)
{
    const struct ce_config *ce = &config->ce;
    bool memory_unseen = snapshot && snapshot->cluster.of[FIGURE_NODE_MEMORY] == UNKNOWN;
    bool platform_unseen = !snapshot || snapshot->kind_count == 0;
    for (size_t i = 0; snapshot && i < snapshot->kind_count; i++)
        platform_unseen |= snapshot->kinds[i].cpus > 0 && !*snapshot->kinds[i].platform;
    const struct {
        const char *key;
        bool lacking;
    } demanded[] = {
        {"site", !ce->site},
        {"interface", !ce->interface},
        {"platform", !ce->platform && platform_unseen},
        {"os_family", !ce->os_family},
        {"inbound", !ce->inbound},
        {"outbound", !ce->outbound},
        {"node_memory", ce->node_memory_mb == UNKNOWN && memory_unseen},
    };
    /* GLUE 1 demands no such fact, and a plugin's site has them in its static files. */
    if (!(ce->glue & GLUE_2) || ce->static_ldif || ce->scheduler_conf)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(demanded); i++)
        if (demanded[i].lacking)
            buffer_printf(out, "%s%s", count++ > 0 ? ", " : "", demanded[i].key);
    return count;
}
