/* The changing attributes of a site's static entries, as a BDII plugin prints them. */
#ifndef GLUEQ_LDIF_PLUGIN_H
#define GLUEQ_LDIF_PLUGIN_H

#include "base/buffer.h"
#include "ldif/static_entries.h"
#include "model/snapshot.h"

/* A queue or VO that the snapshot lacks is given as closed, without data. */
void format_plugin(const struct snapshot *snapshot, const struct config *config,
                   const struct static_entries *statics, struct buffer *out,
                   struct warnings *warnings);

#endif
