/* Entries in memory, and LDIF read into them through libldap. */
#ifndef GLUEQ_LDIF_READER_H
#define GLUEQ_LDIF_READER_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/intern.h"

struct ldif_value {
    const char *attribute, *text;
};

struct ldif_entry {
    const char *dn;  /* as it was written */
    const char *key; /* the same for every spelling of the DN */
    struct ldif_value *values;
    size_t value_count;
};

/* Starts zeroed, and owns its strings. */
struct ldif_entries {
    struct ldif_entry *items;
    size_t count;
    struct intern_table keys; /* numbered as the items */
    struct intern_table attributes;
    struct arena arena;
};

/* Adds the entries of an LDIF file. Of two with one DN the first counts, as in BDII.
 * An error starts with "PATH:LINE: ". */
int ldif_parse(struct ldif_entries *entries, const char *path, const char *bytes, size_t length,
               struct error *err);
int ldif_read(struct ldif_entries *entries, const char *path, struct error *err);
void ldif_entries_free(struct ldif_entries *entries);

/* Sets *entry to the new entry, which holds until the next is added, or to NULL if the DN is there
 * already. */
int ldif_add_entry(struct ldif_entries *entries, const char *dn, struct ldif_entry **entry,
                   struct error *err);
void ldif_add_value(struct ldif_entries *entries, struct ldif_entry *entry, const char *attribute,
                    const char *text, size_t length);

/* These give NULL if there is none. */
const struct ldif_entry *ldif_find(const struct ldif_entries *entries, const char *key);
const struct ldif_entry *ldif_parent(const struct ldif_entries *entries,
                                     const struct ldif_entry *entry);
const char *ldif_first(const struct ldif_entry *entry, const char *attribute);
/* The attribute's next value from *at on, which starts as 0. */
const char *ldif_next(const struct ldif_entry *entry, const char *attribute, size_t *at);

bool ldif_has_value(const struct ldif_entry *entry, const char *attribute, const char *text);
/* Whether the DN starts with this attribute, which tells the entry's kind. */
bool ldif_is_named_by(const struct ldif_entry *entry, const char *attribute);

#endif
