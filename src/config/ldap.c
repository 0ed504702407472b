#include "config/ldap.h"

static const struct setting settings[] = {
    SETTING(ldap_config, bind_dn, setting_text),
    SETTING(ldap_config, password_file, setting_text),
    {0},
};

static const struct ldap_config defaults = {0};

const struct section ldap_section = {"ldap", settings, &defaults, sizeof defaults};
