/* [ldap]: how `send ldap` reaches a directory. A string that is not set is NULL. */
#ifndef GLUEQ_CONFIG_LDAP_H
#define GLUEQ_CONFIG_LDAP_H

#include "config/setting.h"

enum starttls {
    STARTTLS_FOR_PASSWORD, /* where a password would leave this machine */
    STARTTLS_ALWAYS,
    STARTTLS_NEVER,
};

struct ldap_config {
    const char *bind_dn, *password_file;
    const char *glue2_bind_dn, *glue2_password_file; /* where that tree has another owner */
    enum starttls starttls;
    const char *ca_file;
    int64_t timeout_s; /* UNKNOWN: the scheduler's */
};

extern const struct section ldap_section;

#endif
