#include "config/ce.h"

#include <stdlib.h>
#include <strings.h>

#include "base/libldap.h"
#include "base/number.h"
#include "base/text.h"
#include "base/utf8.h"
#include "model/value.h"

static const char *const field_names[TEMPLATE_FIELD_COUNT] = {"{host}", "{port}", "{lrms}",
                                                              "{queue}", "{vo}"};

enum template_field template_scan_field(const char **cursor)
{
    for (enum template_field field = 0; **cursor == '{' && field < TEMPLATE_FIELD_COUNT; field++) {
        size_t length = strlen(field_names[field]);
        if (strncasecmp(*cursor, field_names[field], length) == 0) {
            *cursor += length;
            return field;
        }
    }
    return TEMPLATE_FIELD_COUNT;
}

static bool is_ascii_word(const char *text)
{
    while (*text > ' ' && *text < 0x7f)
        text++;
    return !*text;
}

/* A template must hold `per`, the fields that tell its entries apart, and no other such field. */
static int check_template(const char *text, unsigned per, struct error *err)
{
    if (!is_ascii_word(text))
        return fail(err, "expected ASCII without blanks, found '%s'", text);
    unsigned found = 0;
    for (const char *next = text; (next = strchr(next, '{'));) {
        enum template_field field = template_scan_field(&next);
        if (field == TEMPLATE_FIELD_COUNT)
            return fail(err, "expected {host}, {port}, {lrms}, {queue} or {vo}, found '%s'", next);
        if (field >= TEMPLATE_QUEUE && (found & 1U << field))
            return fail(err, "%s may stand only once", field_names[field]);
        found |= 1U << field;
    }
    for (enum template_field field = TEMPLATE_QUEUE; field < TEMPLATE_FIELD_COUNT; field++)
        if ((found ^ per) & 1U << field)
            return fail(err, "%s %s in '%s'", field_names[field],
                        per & 1U << field ? "is missing" : "has no meaning", text);
    return 0;
}

static int setting_id(struct arena *arena, char *text, void *field, struct error *err)
{
    return check_template(text, 0, err) < 0 ? -1 : setting_text(arena, text, field, err);
}

static int setting_queue_id(struct arena *arena, char *text, void *field, struct error *err)
{
    unsigned per = 1U << TEMPLATE_QUEUE;
    return check_template(text, per, err) < 0 ? -1 : setting_text(arena, text, field, err);
}

static int setting_share_id(struct arena *arena, char *text, void *field, struct error *err)
{
    unsigned per = 1U << TEMPLATE_QUEUE | 1U << TEMPLATE_VO;
    return check_template(text, per, err) < 0 ? -1 : setting_text(arena, text, field, err);
}

static int check_name(const char *text, struct error *err)
{
    if (text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_")])
        return fail(err, "expected letters, digits, '.', '-' and '_' only, found '%s'", text);
    return 0;
}

static int setting_name(struct arena *arena, char *text, void *field, struct error *err)
{
    return check_name(text, err) < 0 ? -1 : setting_text(arena, text, field, err);
}

static int setting_printable(struct arena *arena, char *text, void *field, struct error *err)
{
    char *printable = utf8_printable(text);
    int result = text_equal(text, printable)
                     ? setting_text(arena, text, field, err)
                     : fail(err, "expected printable UTF-8, found '%s'", printable);
    free(printable);
    return result;
}

/* slapd refuses an entry that repeats a value, in any letter case. */
static int setting_tags(struct arena *arena, char *text, void *field, struct error *err)
{
    if (setting_list(arena, text, field, err) < 0)
        return -1;
    const char **tags = *(const char ***)field;
    for (size_t i = 0; tags[i]; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcasecmp(tags[earlier], tags[i]) == 0)
                return fail(err, "'%s' is listed twice", tags[i]);
    return 0;
}

static int setting_hosts(struct arena *arena, char *text, void *field, struct error *err)
{
    if (setting_tags(arena, text, field, err) < 0)
        return -1;
    for (const char **host = *(const char ***)field; *host; host++)
        if (check_name(*host, err) < 0)
            return -1;
    return 0;
}

static int setting_flavour(struct arena *arena, char *text, void *field, struct error *err)
{
    (void)arena;
    int index = setting_choice(text, (const char *const[]){"arc", "htcondor-ce", NULL}, err);
    if (index < 0)
        return -1;
    *(enum flavour *)field = (enum flavour)(index + 1);
    return 0;
}

static int setting_port(struct arena *arena, char *text, void *field, struct error *err)
{
    (void)arena;
    if (!parse_count(text, UINT16_MAX, field) || *(int64_t *)field == 0)
        return fail(err, "expected a port from 1 to 65535, found '%s'", text);
    return 0;
}

static int setting_boolean(struct arena *arena, char *text, void *field, struct error *err)
{
    bool flag;
    if (setting_flag(arena, text, &flag, err) < 0)
        return -1;
    *(const char **)field = flag ? "TRUE" : "FALSE";
    return 0;
}

static int setting_decimal(struct arena *arena, char *text, void *field, struct error *err)
{
    double real;
    if (setting_real(arena, text, &real, err) < 0)
        return -1;
    return setting_text(arena, text + (*text == '+'), field, err);
}

static int setting_quality(struct arena *arena, char *text, void *field, struct error *err)
{
    static const char *const levels[] = {"development", "testing", "pre-production", "production",
                                         NULL};
    (void)arena;
    int index = setting_choice(text, levels, err);
    if (index < 0)
        return -1;
    *(const char **)field = levels[index];
    return 0;
}

int setting_glue_versions(struct arena *arena, char *text, void *field, struct error *err)
{
    (void)arena;
    int index = setting_choice(text, (const char *const[]){"1", "2", "both", NULL}, err);
    if (index < 0)
        return -1;
    *(enum glue_versions *)field = (enum glue_versions)(index + 1);
    return 0;
}

int setting_dn(struct arena *arena, char *text, void *field, struct error *err)
{
    char *normal = NULL;
    if (!*text ||
        ldap_dn_normalize(text, LDAP_DN_FORMAT_LDAP, &normal, LDAP_DN_FORMAT_LDAPV3) !=
            LDAP_SUCCESS ||
        !normal)
        return fail(err, "expected a DN such as Mds-Vo-name=local,o=grid, found '%s'", text);
    *(const char **)field = arena_strdup(arena, normal);
    ldap_memfree(normal);
    return 0;
}

static int setting_base(struct arena *arena, char *text, void *field, struct error *err)
{
    bool ascii = true;
    for (const char *next = text; *next; next++)
        ascii &= (unsigned char)*next < 0x7f;
    if (!ascii || strstr(text, "dn:"))
        return fail(err, "BDII takes no DN with 'dn:' or other than ASCII in it, found '%s'", text);
    return setting_dn(arena, text, field, err);
}

static const struct setting settings[] = {
    SETTING(ce_config, flavour, setting_flavour),
    SETTING(ce_config, host, setting_name),
    SETTING(ce_config, endpoints, setting_hosts),
    SETTING(ce_config, site, setting_printable),
    SETTING(ce_config, port, setting_port),
    SETTING(ce_config, glue, setting_glue_versions),
    SETTING(ce_config, base, setting_base),
    SETTING(ce_config, glue2_base, setting_base),
    SETTING_AS("validity", ce_config, validity_s, setting_interval),
    SETTING(ce_config, ce_id, setting_queue_id),
    SETTING(ce_config, cluster_id, setting_id),
    SETTING(ce_config, subcluster_id, setting_id),
    SETTING(ce_config, service_id, setting_id),
    SETTING(ce_config, endpoint_id, setting_id),
    SETTING(ce_config, manager_id, setting_id),
    SETTING(ce_config, environment_id, setting_id),
    SETTING(ce_config, share_id, setting_share_id),
    SETTING(ce_config, endpoint_url, setting_id),
    SETTING(ce_config, information_url, setting_id),
    SETTING(ce_config, lrms_type, setting_name),
    SETTING(ce_config, service_type, setting_printable),
    SETTING(ce_config, quality_level, setting_quality),
    SETTING(ce_config, interface, setting_printable),
    SETTING(ce_config, interface_version, setting_printable),
    SETTING(ce_config, implementation, setting_printable),
    SETTING(ce_config, implementation_version, setting_printable),
    SETTING(ce_config, default_se, setting_printable),
    SETTING(ce_config, application_dir, setting_printable),
    SETTING(ce_config, data_dir, setting_printable),
    SETTING(ce_config, capabilities, setting_tags),
    SETTING(ce_config, software, setting_tags),
    SETTING(ce_config, physical_cpus, setting_count),
    SETTING(ce_config, logical_cpus, setting_count),
    SETTING(ce_config, node_cpus, setting_count),
    SETTING_AS("node_memory", ce_config, node_memory_mb, setting_memory),
    SETTING_AS("node_virtual_memory", ce_config, node_virtual_memory_mb, setting_memory),
    SETTING(ce_config, cpu_clock_mhz, setting_count),
    SETTING(ce_config, platform, setting_printable),
    SETTING(ce_config, cpu_vendor, setting_printable),
    SETTING(ce_config, cpu_model, setting_printable),
    SETTING(ce_config, os_family, setting_printable),
    SETTING(ce_config, os_name, setting_printable),
    SETTING(ce_config, os_release, setting_printable),
    SETTING(ce_config, os_codename, setting_printable),
    SETTING(ce_config, inbound, setting_boolean),
    SETTING(ce_config, outbound, setting_boolean),
    SETTING(ce_config, si00, setting_count),
    SETTING(ce_config, sf00, setting_count),
    SETTING(ce_config, hepspec06, setting_decimal),
    SETTING(ce_config, hepscore23, setting_decimal),
    SETTING(ce_config, cpu_time_scaling, setting_decimal),
    SETTING(ce_config, wall_time_scaling, setting_decimal),
    SETTING(ce_config, static_ldif, setting_list),
    SETTING(ce_config, scheduler_conf, setting_text),
    {0},
};

static const struct ce_config defaults = {
    .port = UNKNOWN,
    .glue = GLUE_BOTH,
    .base = "Mds-Vo-name=resource,o=grid",
    .glue2_base = "GLUE2GroupID=resource,o=glue",
    .validity_s = UNKNOWN,
    .ce_id = "{host}:{port}/jobmanager-{lrms}-{queue}",
    .cluster_id = "{host}",
    .subcluster_id = "{host}",
    .service_id = "urn:ogf:ComputingService:{host}",
    .endpoint_id = "urn:ogf:ComputingEndpoint:{host}:{port}",
    .manager_id = "urn:ogf:ComputingManager:{host}:{lrms}",
    .environment_id = "urn:ogf:ExecutionEnvironment:{host}",
    .share_id = "urn:ogf:ComputingShare:{host}:{queue}:{vo}",
    .endpoint_url = "https://{host}:{port}/",
    .service_type = "CE",
    .quality_level = "production",
    .physical_cpus = UNKNOWN,
    .logical_cpus = UNKNOWN,
    .node_cpus = UNKNOWN,
    .node_memory_mb = UNKNOWN,
    .node_virtual_memory_mb = UNKNOWN,
    .cpu_clock_mhz = UNKNOWN,
    .si00 = UNKNOWN,
    .sf00 = UNKNOWN,
};

const struct section ce_section = {"ce", settings, &defaults, sizeof defaults};

/* DIRAC knows an ARC CE by "emies" in an endpoint's ID, and an HTCondor-CE by that ID's end. */
static const struct ce_config flavours[] = {
    [FLAVOUR_NONE] = {.port = 2119},
    [FLAVOUR_ARC] =
        {
            .port = 443,
            .endpoint_id = "urn:ogf:ComputingEndpoint:{host}:emies:https://{host}:{port}/arex",
            .endpoint_url = "https://{host}:{port}/arex",
            .service_type = "org.nordugrid.arex",
            .interface = "org.nordugrid.arcrest",
            .implementation = "nordugrid-arc",
        },
    [FLAVOUR_HTCONDOR_CE] =
        {
            .port = 9619,
            .endpoint_id = "{host}_HTCondorCE",
            .endpoint_url = "condor://{host}:{port}",
            .service_type = "org.opensciencegrid.htcondorce",
            .interface = "org.opensciencegrid.htcondorce",
            .implementation = "HTCondor",
        },
};

int ce_complete(struct ce_config *ce, struct error *err)
{
    const struct ce_config *flavour = &flavours[ce->flavour];
    /* A key that the file has set no longer points to the default's own text. */
#define TAKE(key) (ce->key = ce->key == defaults.key && flavour->key ? flavour->key : ce->key)
    TAKE(endpoint_id);
    TAKE(endpoint_url);
    TAKE(service_type);
    TAKE(interface);
    TAKE(implementation);
#undef TAKE
    if (ce->endpoints && *ce->endpoints &&
        !(strcasestr(ce->endpoint_id, "{host}") && strcasestr(ce->endpoint_url, "{host}")))
        return fail(err, "with endpoints, endpoint_id and endpoint_url must hold {host}");
    return 0;
}

int64_t ce_port(const struct ce_config *ce)
{
    return ce->port != UNKNOWN ? ce->port : flavours[ce->flavour].port;
}
