/* Whole entries, read from and written to a directory. */
#ifndef GLUEQ_DELIVER_LDAP_ENTRIES_H
#define GLUEQ_DELIVER_LDAP_ENTRIES_H

#include <ldap.h>

#include "format/ldif/reader.h"

/* Adds what a search finds. 1 if the base is there, 0 if not, -1 on failure. */
int directory_search(LDAP *ldap, const char *base, int scope, const char *filter,
                     struct ldif_entries *found, struct error *err);

/* These give libldap's result code. */
int directory_add(LDAP *ldap, const struct ldif_entry *entry);
/* Changes the attributes that differ, all at once. Sends nothing if none does. */
int directory_update(LDAP *ldap, const struct ldif_entry *present, const struct ldif_entry *wanted);

#endif
