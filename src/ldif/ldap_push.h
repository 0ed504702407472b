/* Brings a Computing Element's entries in a directory up to date. */
#ifndef GLUEQ_LDIF_LDAP_PUSH_H
#define GLUEQ_LDIF_LDAP_PUSH_H

#include "config/config.h"
#include "model/snapshot.h"

struct ldap_push {
    const char *uri;
    const struct config *config;
    const struct snapshot *snapshot;
    bool may_delete; /* the snapshot is the scheduler's answer, so what it lacks is gone */
};

/* What is wrong with the URI or [ldap], found without any connection. */
int ldap_push_check(const char *uri, const struct config *config, struct error *err);
/* An entry or a tree that is refused does not stop the others. Ends within the time-out. */
int ldap_push(const struct ldap_push *push, struct error *err);

#endif
