/* [ldap]: how `send ldap` reaches a directory. */
#ifndef GLUEQ_CONFIG_LDAP_H
#define GLUEQ_CONFIG_LDAP_H

#include "config/setting.h"

struct ldap_config {
    const char *bind_dn, *password_file;
};

extern const struct section ldap_section;

#endif
