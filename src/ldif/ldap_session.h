/* A connection to a directory that keeps its password safe. */
#ifndef GLUEQ_LDIF_LDAP_SESSION_H
#define GLUEQ_LDIF_LDAP_SESSION_H

#include "base/libldap.h"
#include "config/ce.h"
#include "config/sections.h"

/* How a session would be opened. Refers to the configuration. */
struct session_plan {
    const char *uri, *ca_file;
    const char *bind_dn, *password_file; /* both NULL, or neither */
    bool starttls, over_socket_file;
};

/* For one of the two trees. Touches no network, and fails if a password would travel in clear. */
int session_prepare(const char *uri, const struct ldap_config *config, enum glue_versions tree,
                    struct session_plan *plan, struct error *err);

/* Connects and binds, for ldap_unbind_ext(). Sets libldap's process-wide TLS options. */
LDAP *session_open(const struct session_plan *plan, struct error *err);

/* Words the failure of an operation, with what the server added. Gives -1. */
int session_failure(LDAP *ldap, int code, const char *action, const char *object,
                    struct error *err);

#endif
