#include <sys/stat.h>

#include "cli/outputs.h"
#include "ldif/ldap_push.h"

static void warn_if_public(struct invocation *call, const char *password_file)
{
    struct stat status;
    if (password_file && stat(password_file, &status) == 0 && (status.st_mode & S_IROTH))
        warnings_add(&call->warnings, "everyone may read the password in %s: chmod o-r it",
                     password_file);
}

int send_ldap(struct invocation *call, const struct reading *reading, const char *destination,
              struct error *err)
{
    struct ldap_push push = {
        .uri = destination,
        .config = call->config,
        .snapshot = reading->snapshot ? reading->snapshot : reading->fallback,
        .may_delete = reading->snapshot != NULL,
    };
    warn_if_public(call, call->config->ldap.password_file);
    warn_if_public(call, call->config->ldap.glue2_password_file);
    return push.snapshot ? ldap_push(&push, err) : 0;
}
