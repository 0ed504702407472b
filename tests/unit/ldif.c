#include <stdlib.h>
#include <string.h>

#include "base/libldap.h"
#include "ldif/attributes.h"
#include "ldif/identity.h"
#include "ldif/ldap_session.h"
#include "ldif/ldif.h"
#include "ldif/reader.h"
#include "unit.h"

static const struct {
    const char *value;
    bool ascii_only;
    const char *line;
} values[] = {
    {"", false, ""},
    {"a, b=c+d", true, "x: a, b=c+d\n"},
    {"dn:dn: DN:", true, "x: d%6E:d%6E: DN:\n"},
    {"a\ndn: o=grid", false, "x: a%0Ad%6E: o=grid\n"},
    {"\xc3\xa9", true, "x: %C3%A9\n"},
    {"\xc3\xa9", false, "x:: w6k=\n"},
    {"\xe9 \xc3", false, "x: %E9 %C3\n"},
    {":a", true, "x:: OmE=\n"},
};

START_TEST(writes_only_what_bdii_takes)
{
    struct buffer out = {0};
    struct ldif_writer writer = {.out = &out, .ascii_only = values[_i].ascii_only};
    ldif_text(&writer, "x", values[_i].value);
    ck_assert_str_eq(buffer_text(&out), values[_i].line);
    ldif_writer_free(&writer);
    buffer_free(&out);
}

static void assert_published(const struct ldif_entries *entries, const char *attribute,
                             const char *expected)
{
    const char *found = NULL;
    for (size_t i = 0; i < entries->count && !found; i++)
        found = ldif_first(&entries->items[i], attribute);
    ck_assert_pstr_eq(found, expected);
}

static void publish(struct snapshot *snapshot, struct ldif_entries *entries)
{
    struct config *config = config_new();
    struct buffer out = {0};
    struct error err;
    format_ldif(snapshot, config, &out, NULL);
    ck_assert_int_eq(ldif_parse(entries, "out", out.bytes, out.length, &err), 0);
    buffer_free(&out);
    config_free(config);
    snapshot_free(snapshot);
}

START_TEST(keeps_unknown_unlimited_and_zero_apart)
{
    struct snapshot *snapshot = snapshot_new(0, "pbs", "torque", NULL);
    int64_t *of = snapshot_add_queue(snapshot, "long")->figures.of;
    of[FIGURE_TOTAL_JOBS] = of[FIGURE_WAITING_JOBS] = INT64_C(1) << 40;
    of[FIGURE_MAX_WALL_TIME] = UNLIMITED;
    of[FIGURE_MAX_CPU_TIME] = 0;
    of[FIGURE_MAX_TOTAL_JOBS] = 5;
    struct ldif_entries entries = {0};
    publish(snapshot, &entries);
    assert_published(&entries, "GlueCEStateFreeCPUs", NULL);
    assert_published(&entries, "GlueCEInfoLRMSVersion", NULL);
    assert_published(&entries, "GlueCEInfoLRMSType", "torque");
    assert_published(&entries, "GlueCEStateWaitingJobs", "2147483647");
    assert_published(&entries, "GlueCEPolicyMaxWallClockTime", "999999999");
    assert_published(&entries, "GlueCEPolicyMaxCPUTime", "0");
    assert_published(&entries, "GLUE2ComputingShareMaxRunningJobs", "5");
    assert_published(&entries, "GLUE2EntityCreationTime", "1970-01-01T00:00:00Z");
    ldif_entries_free(&entries);
}

START_TEST(gives_every_queue_its_own_dn)
{
    static const char *const names[] = {"a,b", "a, b", "A,b", "%41,b", "\xe9", "\\xe9", " ", "dn"};
    struct snapshot *snapshot = snapshot_new(0, "slurm", "slurm", "1");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        snapshot_add_queue(snapshot, names[i]);
    struct ldif_entries entries = {0};
    publish(snapshot, &entries);
    size_t ces = 0, shares = 0;
    for (size_t i = 0; i < entries.count; i++) {
        ces += ldif_is_named_by(&entries.items[i], "GlueCEUniqueID");
        shares += ldif_is_named_by(&entries.items[i], "GLUE2ShareID");
    }
    ck_assert_uint_eq(ces, COUNT_OF(names));
    ck_assert_uint_eq(shares, COUNT_OF(names));
    ck_assert_ptr_nonnull(strstr(entries.items[0].dn, "-slurm-a\\2Cb,"));
    ldif_entries_free(&entries);
}

START_TEST(lists_the_placeholders)
{
    struct config *config = config_new();
    struct snapshot *snapshot = snapshot_new(0, "slurm", "slurm", NULL);
    struct buffer keys = {0};
    config->ce.site = config->ce.interface = config->ce.inbound = config->ce.outbound = "set";
    ck_assert_uint_eq(ldif_list_placeholders(snapshot, config, &keys), 3);
    ck_assert_str_eq(keys.bytes, "platform, os_family, node_memory");
    config->ce.glue = GLUE_1;
    ck_assert_uint_eq(ldif_list_placeholders(snapshot, config, &keys), 0);
    buffer_free(&keys);
    snapshot_free(snapshot);
    config_free(config);
}

static const struct {
    const char *hosts, *name;
} hosts_files[] = {
    {"127.0.0.1 localhost\n127.0.1.1\tCE.example.org ce\n", "CE.example.org"},
    {"# 127.0.1.1 ce.old.org\n127.0.1.1 ce ce2.example.org # ce.x", NULL},
    {"", NULL},
};

START_TEST(qualifies_the_host_without_dns)
{
    char *hosts = xstrdup(hosts_files[_i].hosts);
    ck_assert_pstr_eq(hosts_qualify(hosts, "ce"), hosts_files[_i].name);
    free(hosts);
}

/* Planning touches no network. */
static const struct {
    const char *uri;
    bool exposed;
} uris[] = {
    {"ldap://127.0.0.1:2170", false},   {"ldap://[::1]", false},
    {"ldap://LOCALHOST/", false},       {"ldapi://", false},
    {"ldaps://bdii.invalid", false},    {"ldap://bdii.invalid", true},
    {"ldap://localhost.invalid", true}, {"ldap://127.0.0.1.invalid", true},
};

START_TEST(a_password_for_another_host_needs_tls)
{
    struct ldap_config config = {.bind_dn = "o=grid", .password_file = "secret"};
    struct session_plan plan;
    struct error err;
    ck_assert_int_eq(session_prepare(uris[_i].uri, &config, GLUE_1, &plan, &err), 0);
    ck_assert_int_eq(plan.starttls, uris[_i].exposed);
    config.starttls = STARTTLS_NEVER;
    ck_assert_int_eq(session_prepare(uris[_i].uri, &config, GLUE_1, &plan, &err),
                     uris[_i].exposed ? -1 : 0);
}

/* The byte _i / 3 stands first, in the middle or last. */
START_TEST(writes_lines_and_dns_as_libldap_does)
{
    char value[] = "abc", line[64] = "", *end = line, *rdn;
    value[_i % 3] = (char)(_i / 3);
    struct buffer out = {0};
    struct ldif_writer writer = {.out = &out};
    ldif_verbatim(&writer, "x", value);
    ldif_sput_wrap(&end, LDIF_PUT_VALUE, "x", value, 3, LDIF_LINE_WIDTH_MAX);
    ck_assert_str_eq(out.bytes, line);
    ldif_writer_free(&writer);
    buffer_free(&out);
    if (_i / 3 < ' ' || _i / 3 > '~') /* no ID has those */
        return;

    LDAPAVA pair = {{1, "x"}, {3, value}, LDAP_AVA_STRING, NULL};
    ck_assert_int_eq(ldap_rdn2str((LDAPAVA *[]){&pair, NULL}, &rdn, LDAP_DN_FORMAT_LDAPV3), 0);
    char *dn = ldif_child_dn("x", value, "o=grid"), *expected = xasprintf("%s,o=grid", rdn);
    ck_assert_str_eq(dn, expected);
    free(dn);
    free(expected);
    ldap_memfree(rdn);
}

UNIT_SUITE(ldif)
{
    tcase_add_loop_test(tests, writes_lines_and_dns_as_libldap_does, 3, 3 * 129);
    ADD_TABLE_TEST(tests, writes_only_what_bdii_takes, values);
    tcase_add_test(tests, keeps_unknown_unlimited_and_zero_apart);
    tcase_add_test(tests, gives_every_queue_its_own_dn);
    tcase_add_test(tests, lists_the_placeholders);
    ADD_TABLE_TEST(tests, qualifies_the_host_without_dns, hosts_files);
    ADD_TABLE_TEST(tests, a_password_for_another_host_needs_tls, uris);
}
