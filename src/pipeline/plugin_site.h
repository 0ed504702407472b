/* A site that keeps its static LDIF: its entries, and the VOs that they and its vomap name. */
#ifndef GLUEQ_PIPELINE_PLUGIN_SITE_H
#define GLUEQ_PIPELINE_PLUGIN_SITE_H

#include "ldif/static_entries.h"
#include "pipeline/query.h"

/* Starts zeroed. */
struct plugin_site {
    struct ldif_entries entries;
    struct static_entries statics;
};

/* Where to look, in place of the configuration. Each may be NULL or 0. */
struct plugin_choice {
    const char *scheduler_conf;
    const char **files;
    size_t file_count;
    enum glue_versions glue;
};

/* Adds the site's VOs to the configuration. */
enum outcome plugin_site_read(struct plugin_site *site, struct config *config,
                              struct plugin_choice choice, struct warnings *warnings,
                              struct error *err);
void plugin_site_free(struct plugin_site *site);

/* For every command but the plugin. With the same VOs, its stored snapshot serves the plugin. */
void plugin_site_share_vos(struct config *config, struct warnings *warnings);

#endif
