/* [ce]: who the Computing Element is, and the facts that no scheduler tells.
 * A string or list that is not set is NULL; a number is UNKNOWN. */
#ifndef GLUEQ_CONFIG_CE_H
#define GLUEQ_CONFIG_CE_H

#include "config/setting.h"

enum glue_versions {
    GLUE_1 = 1,
    GLUE_2 = 2,
    GLUE_BOTH = GLUE_1 | GLUE_2,
};

/* The kind of CE that clients are to take it for. */
enum flavour {
    FLAVOUR_NONE,
    FLAVOUR_ARC,
    FLAVOUR_HTCONDOR_CE,
};

/* What a template of an ID may hold, as {host} and so on. */
enum template_field {
    TEMPLATE_HOST,
    TEMPLATE_PORT,
    TEMPLATE_LRMS,
    TEMPLATE_QUEUE,
    TEMPLATE_VO,
    TEMPLATE_FIELD_COUNT,
};

struct ce_config {
    enum flavour flavour;
    const char *host, *site;
    const char **endpoints; /* further hosts */
    int64_t port;
    enum glue_versions glue;
    const char *base, *glue2_base; /* valid DNs, in ASCII */
    int64_t validity_s;

    /* Templates: */
    const char *ce_id, *cluster_id, *subcluster_id;
    const char *service_id, *endpoint_id, *manager_id, *environment_id, *share_id;
    const char *endpoint_url, *information_url;

    const char *lrms_type;
    const char *service_type, *quality_level, *interface, *interface_version;
    const char *implementation, *implementation_version;
    const char *default_se, *application_dir, *data_dir;
    const char **capabilities, **software;

    /* The worker nodes: */
    int64_t physical_cpus, logical_cpus; /* of all nodes */
    int64_t node_cpus, node_memory_mb, node_virtual_memory_mb, cpu_clock_mhz;
    const char *platform, *cpu_vendor, *cpu_model;
    const char *os_family, *os_name, *os_release, *os_codename;
    const char *inbound, *outbound; /* TRUE or FALSE */
    int64_t si00, sf00;
    const char *hepspec06, *hepscore23, *cpu_time_scaling, *wall_time_scaling; /* decimal numbers */

    /* For ldif --plugin: */
    const char **static_ldif;
    const char *scheduler_conf;
};

extern const struct section ce_section;

/* Gives what the file left unset its flavour's default, and checks the keys against each other. */
int ce_complete(struct ce_config *ce, struct error *err);
/* The configured one, or the flavour's. */
int64_t ce_port(const struct ce_config *ce);

setting_parser setting_glue_versions; /* enum glue_versions: 1, 2 or both */
setting_parser setting_dn;            /* const char *, spelt as slapd does */

/* The field that starts at *cursor, which moves past it. TEMPLATE_FIELD_COUNT if none does. */
enum template_field template_scan_field(const char **cursor);

#endif
