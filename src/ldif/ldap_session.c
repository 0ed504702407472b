#include "ldif/ldap_session.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/password.h"
#include "base/text.h"

/* By the name alone: what a resolver says of any other name may change. */
static bool is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (!host || !*host || strcasecmp(host, "localhost") == 0)
        return true;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

static int plan_transport(const LDAPURLDesc *url, enum starttls wish, struct session_plan *plan,
                          struct error *err)
{
    plan->over_socket_file = text_equal(url->lud_scheme, "ldapi");
    if (url->lud_dn && *url->lud_dn && plan->over_socket_file && !url->lud_host)
        return fail(err, "write each / of the socket's path as %%2F: ldapi://%%2Frun%%2Fldapi");
    if (url->lud_dn && *url->lud_dn)
        return fail(err, "the URI takes no DN: set base and glue2_base in [ce]");
    if (plan->over_socket_file || text_equal(url->lud_scheme, "ldaps"))
        return 0;
    bool exposed = plan->password_file && !is_loopback(url->lud_host);
    if (exposed && wish == STARTTLS_NEVER)
        return fail(err, "a password goes to another host only over TLS: use ldaps://, or "
                         "starttls = yes in [ldap]");
    plan->starttls = exposed || wish == STARTTLS_ALWAYS;
    return 0;
}

int session_prepare(const char *uri, const struct ldap_config *config, enum glue_versions tree,
                    struct session_plan *plan, struct error *err)
{
    *plan = (struct session_plan){.uri = uri,
                                  .ca_file = config->ca_file,
                                  .bind_dn = config->bind_dn,
                                  .password_file = config->password_file};
    if (tree == GLUE_2 && config->glue2_bind_dn)
        plan->bind_dn = config->glue2_bind_dn;
    if (tree == GLUE_2 && config->glue2_password_file)
        plan->password_file = config->glue2_password_file;
    if (!plan->bind_dn != !plan->password_file)
        return fail(err, "[ldap] needs both bind_dn and password_file, or neither");

    /* libldap takes blanks and commas for a list of servers, which would escape the checks. */
    LDAPURLDesc *url = NULL;
    if (strpbrk(uri, " ,") || ldap_url_parse(uri, &url) != LDAP_URL_SUCCESS)
        return fail(err, "expected one URI, such as ldap://HOST:2170, ldaps://HOST or ldapi://");
    int result = plan_transport(url, config->starttls, plan, err);
    ldap_free_urldesc(url);
    return result;
}

int session_failure(LDAP *ldap, int code, const char *action, const char *object, struct error *err)
{
    char *detail = NULL;
    ldap_get_option(ldap, LDAP_OPT_DIAGNOSTIC_MESSAGE, &detail);
    bool tells = detail && *detail && !strstr(detail, "unknown error code");
    error_set(err, "cannot %s%s: %s%s%s", action, object, ldap_err2string(code), tells ? ": " : "",
              tells ? detail : "");
    ldap_memfree(detail);
    return -1;
}

/* Neither ldap.conf nor LDAPTLS_REQCERT may switch the check of the certificate off. */
static int demand_certificate(const char *ca_file, struct error *err)
{
    if (ca_file && access(ca_file, R_OK) < 0)
        return fail(err, "cannot read %s: %s", ca_file, strerror(errno));
    if (ldap_set_option(NULL, LDAP_OPT_X_TLS_REQUIRE_CERT, &(int){LDAP_OPT_X_TLS_DEMAND}) ||
        (ca_file && (ldap_set_option(NULL, LDAP_OPT_X_TLS_CACERTFILE, ca_file) ||
                     ldap_set_option(NULL, LDAP_OPT_X_TLS_CACERTDIR, NULL))))
        return fail(err, "libldap refuses the TLS settings");
    return 0;
}

/* libldap words a refused certificate like a server that is down. */
static int secure(LDAP *ldap, const struct session_plan *plan, struct error *err)
{
    int code = ldap_connect(ldap);
    if (code != LDAP_SUCCESS && ldap_is_ldaps_url(plan->uri))
        return fail(err, "cannot connect: the server is down, or its certificate is not trusted or "
                         "not for this name (see ca_file in [ldap])");
    if (code != LDAP_SUCCESS)
        return session_failure(ldap, LDAP_SERVER_DOWN, "connect", "", err);
    if (!plan->starttls || (code = ldap_start_tls_s(ldap, NULL, NULL)) == LDAP_SUCCESS)
        return 0;
    if (code == LDAP_CONNECT_ERROR)
        return fail(err, "cannot start TLS: the server's certificate is not trusted or not for "
                         "this name (see ca_file in [ldap]), or the handshake failed");
    return session_failure(ldap, code, "start TLS", "", err);
}

static int log_in(LDAP *ldap, const struct session_plan *plan, const char *password,
                  struct error *err)
{
    struct berval secret = {strlen(password), (char *)password};
    if (!plan->bind_dn && !plan->over_socket_file)
        return 0;
    int code = ldap_sasl_bind_s(ldap, plan->bind_dn, plan->bind_dn ? LDAP_SASL_SIMPLE : "EXTERNAL",
                                &secret, NULL, NULL, NULL);
    if (code == LDAP_SUCCESS)
        return 0;
    return session_failure(ldap, code, "bind as ", plan->bind_dn ? plan->bind_dn : "this account",
                           err);
}

static LDAP *connect_and_bind(const struct session_plan *plan, const char *password,
                              struct error *err)
{
    LDAP *ldap;
    int code = ldap_initialize(&ldap, plan->uri);
    if (code != LDAP_SUCCESS) {
        error_set(err, "%s", ldap_err2string(code));
        return NULL;
    }
    ldap_set_option(ldap, LDAP_OPT_PROTOCOL_VERSION, &(int){LDAP_VERSION3});
    ldap_set_option(ldap, LDAP_OPT_REFERRALS, LDAP_OPT_OFF);
    ldap_set_option(ldap, LDAP_OPT_DEREF, &(int){LDAP_DEREF_NEVER});
    ldap_set_option(ldap, LDAP_OPT_SIZELIMIT, &(int){LDAP_NO_LIMIT});
    if (secure(ldap, plan, err) == 0 && log_in(ldap, plan, password, err) == 0)
        return ldap;
    ldap_unbind_ext(ldap, NULL, NULL);
    return NULL;
}

LDAP *session_open(const struct session_plan *plan, struct error *err)
{
    char *password = plan->password_file ? password_read(plan->password_file, err) : xstrdup("");
    if (!password)
        return NULL;
    LDAP *ldap =
        demand_certificate(plan->ca_file, err) == 0 ? connect_and_bind(plan, password, err) : NULL;
    explicit_bzero(password, strlen(password));
    free(password);
    return ldap;
}
