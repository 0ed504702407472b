/* Which entries of a site's static LDIF take figures, and of which queue and VOs. */
#ifndef GLUEQ_LDIF_STATIC_ENTRIES_H
#define GLUEQ_LDIF_STATIC_ENTRIES_H

#include "config/config.h"
#include "ldif/reader.h"

enum static_entry_kind {
    STATIC_CE,
    STATIC_VIEW,
    STATIC_SHARE,
    STATIC_POLICY, /* of a share */
    STATIC_SERVICE,
    STATIC_MANAGER,
};

struct static_rule {
    const char *text;
    const char *vo; /* that it admits, or NULL */
};

struct static_entry {
    enum static_entry_kind kind;
    const struct ldif_entry *entry;
    const char *queue; /* NULL for a service or a manager */
    const char **vos;  /* as the configuration spells them; none: the whole queue */
    size_t vo_count;
    bool open_to_all;          /* whatever other rules say */
    struct static_rule *rules; /* the entry's own */
    size_t rule_count;
};

static inline const char *static_rule_attribute(enum static_entry_kind kind)
{
    return kind == STATIC_POLICY ? "GLUE2PolicyRule" : "GlueCEAccessControlBaseRule";
}

/* Starts zeroed. Refers to the entries and the configuration. */
struct static_entries {
    struct static_entry *items;
    size_t count;
};

/* Finds those of the configured versions of GLUE. A VO that their access rules name and the
 * configuration lacks is added to it, with the Unix group of its name. */
void static_entries_find(struct static_entries *statics, const struct ldif_entries *entries,
                         struct config *config, struct warnings *warnings);
void static_entries_free(struct static_entries *statics);

#endif
