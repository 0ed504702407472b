/* The scheduler.conf of lcg-info-dynamic-scheduler, the plugin that `ldif --plugin` replaces. */
#ifndef GLUEQ_LDIF_SCHEDULER_CONF_H
#define GLUEQ_LDIF_SCHEDULER_CONF_H

#include "config/config.h"

/* Adds its static files to [ce] static_ldif and its vomap to the VOs, and takes its outputformat
 * as [ce] glue. Other keys are ignored. An FQAN in the vomap becomes a VO of that name. */
int scheduler_conf_parse(struct config *config, const char *path, const char *bytes, size_t length,
                         struct error *err);
int scheduler_conf_read(struct config *config, const char *path, struct error *err);

#endif
