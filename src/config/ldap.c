#include "config/ldap.h"

#include "config/ce.h"
#include "model/value.h"

static int setting_starttls(struct arena *arena, char *text, void *field, struct error *err)
{
    bool flag;
    if (setting_flag(arena, text, &flag, err) < 0)
        return -1;
    *(enum starttls *)field = flag ? STARTTLS_ALWAYS : STARTTLS_NEVER;
    return 0;
}

static const struct setting settings[] = {
    SETTING(ldap_config, bind_dn, setting_dn),
    SETTING(ldap_config, password_file, setting_text),
    SETTING(ldap_config, glue2_bind_dn, setting_dn),
    SETTING(ldap_config, glue2_password_file, setting_text),
    SETTING(ldap_config, starttls, setting_starttls),
    SETTING(ldap_config, ca_file, setting_text),
    SETTING_AS("timeout", ldap_config, timeout_s, setting_interval),
    {0},
};

static const struct ldap_config defaults = {.timeout_s = UNKNOWN};

const struct section ldap_section = {"ldap", settings, &defaults, sizeof defaults};
