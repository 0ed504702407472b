/* Whole entries, read from and written to a directory. */
#ifndef GLUEQ_LDIF_LDAP_ENTRIES_H
#define GLUEQ_LDIF_LDAP_ENTRIES_H

#include <ldap.h>

#include "ldif/reader.h"

enum search_result {
    SEARCH_FAILED = -1,
    SEARCH_NO_BASE,
    SEARCH_WHOLE,
    SEARCH_CUT, /* at the server's limit, with an error that says so */
};

/* Adds what a search finds. */
enum search_result directory_search(LDAP *ldap, const char *base, int scope, const char *filter,
                                    struct ldif_entries *found, struct error *err);

/* These give libldap's result code. */
int directory_add(LDAP *ldap, const struct ldif_entry *entry);
/* Changes the attributes that differ, all at once. Sends nothing if none does. */
int directory_update(LDAP *ldap, const struct ldif_entry *present, const struct ldif_entry *wanted);

#endif
