#include "ldif/ldap_push.h"

#include <stdlib.h>
#include <string.h>

#include "ldif/deadline.h"
#include "ldif/glue1.h"
#include "ldif/glue2.h"
#include "ldif/ldap_entries.h"
#include "ldif/ldap_session.h"

#define ANY_ENTRY "(objectClass=*)"

/* The first failure is told, and the rest counted. */
struct failures {
    struct error first;
    size_t count;
};

/* The work on one tree. `present` holds only entries at and below our own IDs. */
struct update {
    LDAP *ldap;
    enum glue_versions version;
    const char *base;
    struct identity *identity;
    struct ldif_entries wanted, present;
    bool present_is_cut; /* by the server's limit on a search */
    struct failures *failures;
};

static void note_failure(struct failures *failures, const struct error *err)
{
    if (failures->count++ == 0)
        failures->first = *err;
}

/* Gives whether to go on: libldap's own errors, such as a lost connection, are negative. */
static bool check(struct update *update, int code, const char *action, const char *dn)
{
    struct error err;
    if (code == LDAP_SUCCESS)
        return true;
    session_failure(update->ldap, code, action, dn, &err);
    note_failure(update->failures, &err);
    return code > 0;
}

static int list_wanted(struct update *update, const struct snapshot *snapshot, struct error *err)
{
    struct buffer text = {0};
    (update->version == GLUE_1 ? format_glue1 : format_glue2)(snapshot, update->identity, &text);
    int result = ldif_parse(&update->wanted, "LDIF", buffer_text(&text), text.length, err);
    buffer_free(&text);
    return result;
}

/* slapd gives 500 entries at most by default. The figures must still arrive. */
static int search(struct update *update, const char *base, int scope, const char *filter,
                  struct ldif_entries *found, struct error *err)
{
    enum search_result result = directory_search(update->ldap, base, scope, filter, found, err);
    if (result == SEARCH_CUT && !update->present_is_cut) {
        struct error cut;
        error_set(&cut, "%s; former entries are not deleted until the server's sizelimit is raised",
                  err->message);
        note_failure(update->failures, &cut);
        update->present_is_cut = true;
    }
    return result;
}

static int fetch_subtree(struct update *update, const char *dn, struct error *err)
{
    return search(update, dn, LDAP_SCOPE_SUBTREE, ANY_ENTRY, &update->present, err);
}

/* Another host's ID may fit our template too, as ce-2-long does {host}-{queue}. */
static int fetch_former_queues(struct update *update, struct error *err)
{
    struct ldif_entries ces = {0};
    char *filter = xasprintf("(GlueCEInfoHostName=%s)", update->identity->host);
    int result = search(update, update->base, LDAP_SCOPE_ONELEVEL, filter, &ces, err);
    for (size_t i = 0; i < ces.count && result >= 0; i++) {
        const struct ldif_entry *ce = &ces.items[i];
        const char *id = ldif_first(ce, "GlueCEUniqueID");
        if (id && ldif_is_named_by(ce, "GlueCEUniqueID") && !ldif_find(&update->wanted, ce->key) &&
            identity_owns_ce_id(update->identity, id))
            result = fetch_subtree(update, ce->dn, err);
    }
    free(filter);
    ldif_entries_free(&ces);
    return result;
}

static int fetch_present(struct update *update, struct error *err)
{
    struct ldif_entries base = {0};
    int result = search(update, update->base, LDAP_SCOPE_BASE, ANY_ENTRY, &base, err);
    ldif_entries_free(&base);
    if (result == SEARCH_NO_BASE)
        return fail(err, "the directory has no %s: add it, or set %s or glue in [ce]", update->base,
                    update->version == GLUE_1 ? "base" : "glue2_base");
    for (size_t i = 0; i < update->wanted.count && result >= 0; i++)
        if (!ldif_parent(&update->wanted, &update->wanted.items[i]))
            result = fetch_subtree(update, update->wanted.items[i].dn, err);
    if (result >= 0 && update->version == GLUE_1)
        result = fetch_former_queues(update, err);
    for (size_t i = 0; update->present_is_cut && i < update->wanted.count && result >= 0; i++)
        if (!ldif_find(&update->present, update->wanted.items[i].key))
            result = search(update, update->wanted.items[i].dn, LDAP_SCOPE_BASE, ANY_ENTRY,
                            &update->present, err);
    return result;
}

static bool write_wanted(struct update *update)
{
    bool go_on = true;
    for (size_t i = 0; i < update->wanted.count && go_on; i++) {
        const struct ldif_entry *wanted = &update->wanted.items[i];
        const struct ldif_entry *present = ldif_find(&update->present, wanted->key);
        int code = present ? directory_update(update->ldap, present, wanted)
                           : directory_add(update->ldap, wanted);
        go_on = check(update, code, present ? "modify " : "add ", wanted->dn);
    }
    return go_on;
}

/* Others may hang entries below ours, such as software tags or a second endpoint. */
static bool is_ours(const struct ldif_entry *entry)
{
    return ldif_is_named_by(entry, "GlueCEUniqueID") ||
           ldif_is_named_by(entry, "GlueVOViewLocalID") ||
           ldif_is_named_by(entry, "GlueSubClusterUniqueID") ||
           ldif_has_value(entry, "GLUE2EntityOtherInfo", GLUE2_PROVIDER_MARK);
}

static int children_first(const void *a, const void *b)
{
    size_t first = strlen((*(const struct ldif_entry *const *)a)->key);
    size_t second = strlen((*(const struct ldif_entry *const *)b)->key);
    return (first < second) - (first > second);
}

static void delete_unwanted(struct update *update)
{
    const struct ldif_entry **unwanted = NULL;
    size_t count = 0;
    for (size_t i = 0; i < update->present.count; i++) {
        const struct ldif_entry *entry = &update->present.items[i];
        if (is_ours(entry) && !ldif_find(&update->wanted, entry->key))
            *APPEND(unwanted, count) = entry;
    }
    if (count > 0)
        qsort(unwanted, count, sizeof(const struct ldif_entry *), children_first);
    bool go_on = true;
    for (size_t i = 0; i < count && go_on; i++) {
        int code = ldap_delete_ext_s(update->ldap, unwanted[i]->dn, NULL, NULL);
        go_on = code == LDAP_NO_SUCH_OBJECT || check(update, code, "delete ", unwanted[i]->dn);
    }
    free(unwanted);
}

static void push_tree(const struct ldap_push *push, struct update *update)
{
    struct session_plan plan;
    struct error err;
    if (session_prepare(push->uri, &push->config->ldap, update->version, &plan, &err) < 0 ||
        !(update->ldap = session_open(&plan, &err)) ||
        list_wanted(update, push->snapshot, &err) < 0 || fetch_present(update, &err) < 0) {
        if (update->failures->count == 0 ||
            strcmp(err.message, update->failures->first.message) != 0)
            note_failure(update->failures, &err);
    } else if (write_wanted(update) && push->may_delete && !update->present_is_cut) {
        delete_unwanted(update);
    }
    if (update->ldap)
        ldap_unbind_ext(update->ldap, NULL, NULL);
    ldif_entries_free(&update->wanted);
    ldif_entries_free(&update->present);
}

static int push_trees(const void *context, struct error *err)
{
    const struct ldap_push *push = context;
    const struct ce_config *ce = &push->config->ce;
    struct failures failures = {0};
    struct identity identity;
    identity_init(&identity, push->config, push->snapshot);
    for (enum glue_versions version = GLUE_1; version <= GLUE_2; version++)
        if (ce->glue & version)
            push_tree(push, &(struct update){.version = version,
                                             .base = version == GLUE_1 ? ce->base : ce->glue2_base,
                                             .identity = &identity,
                                             .failures = &failures});
    identity_free(&identity);
    if (failures.count > 1)
        return fail(err, "%s (and %zu more)", failures.first.message, failures.count - 1);
    return failures.count == 0 ? 0 : fail(err, "%s", failures.first.message);
}

int ldap_push_check(const char *uri, const struct config *config, struct error *err)
{
    struct session_plan plan;
    for (enum glue_versions version = GLUE_1; version <= GLUE_2; version++)
        if ((config->ce.glue & version) &&
            session_prepare(uri, &config->ldap, version, &plan, err) < 0)
            return fail_within(err, "%s", uri);
    return 0;
}

int ldap_push(const struct ldap_push *push, struct error *err)
{
    const struct config *config = push->config;
    int64_t timeout_s = config->ldap.timeout_s;
    if (ldap_push_check(push->uri, config, err) < 0)
        return -1;
    if (run_with_deadline(push_trees, push,
                          timeout_s == UNKNOWN ? config->scheduler.timeout_s : timeout_s, err) < 0)
        return fail_within(err, "%s", push->uri);
    return 0;
}
