/* Which entries of a site's static LDIF take figures, and of which queue and VOs. */
#ifndef GLUEQ_FORMAT_LDIF_TARGETS_H
#define GLUEQ_FORMAT_LDIF_TARGETS_H

#include "config/config.h"
#include "format/ldif/reader.h"

enum target_kind {
    TARGET_CE,
    TARGET_VIEW,
    TARGET_SHARE,
    TARGET_SERVICE,
    TARGET_MANAGER,
};

struct target {
    enum target_kind kind;
    const struct ldif_entry *entry;
    const char *queue; /* NULL for a service or a manager */
    const char **vos;  /* as the configuration spells them; none: the whole queue */
    size_t vo_count;
    bool open_to_all; /* whatever other rules say */
};

/* Starts zeroed. Refers to the entries and the configuration. */
struct targets {
    struct target *items;
    size_t count;
};

/* Finds those of the configured versions of GLUE. A VO that their access rules name and the
 * configuration lacks is added to it, with the Unix group of its name. */
void targets_find(struct targets *targets, const struct ldif_entries *entries,
                  struct config *config, struct warnings *warnings);
void targets_free(struct targets *targets);

#endif
