#include "ldif/ldap_entries.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "ldif/ldap_session.h"

static void take_values(LDAP *ldap, LDAPMessage *message, BerElement *ber,
                        struct ldif_entries *found, struct ldif_entry *entry)
{
    struct berval name, *values;
    while (ldap_get_attribute_ber(ldap, message, ber, &name, &values) == LDAP_SUCCESS &&
           name.bv_val) {
        char *attribute = xstrndup(name.bv_val, name.bv_len);
        for (const struct berval *value = values; value && value->bv_val; value++)
            ldif_add_value(found, entry, attribute, value->bv_val, value->bv_len);
        free(attribute);
        ber_memfree(values);
    }
}

static int take_entry(LDAP *ldap, LDAPMessage *message, struct ldif_entries *found,
                      struct error *err)
{
    BerElement *ber = NULL;
    struct berval name;
    if (ldap_get_dn_ber(ldap, message, &ber, &name) != LDAP_SUCCESS)
        return fail(err, "the server sent an entry that cannot be read");
    char *dn = xstrndup(name.bv_val ? name.bv_val : "", name.bv_len);
    struct ldif_entry *entry;
    int result = ldif_add_entry(found, dn, &entry, err);
    if (result == 0 && entry)
        take_values(ldap, message, ber, found, entry);
    free(dn);
    ber_free(ber, 0);
    return result;
}

enum search_result directory_search(LDAP *ldap, const char *base, int scope, const char *filter,
                                    struct ldif_entries *found, struct error *err)
{
    LDAPMessage *answer = NULL;
    int code = ldap_search_ext_s(ldap, base, scope, filter, NULL, 0, NULL, NULL, NULL,
                                 LDAP_NO_LIMIT, &answer);
    enum search_result result = code == LDAP_SUCCESS               ? SEARCH_WHOLE
                                : code == LDAP_NO_SUCH_OBJECT      ? SEARCH_NO_BASE
                                : code == LDAP_SIZELIMIT_EXCEEDED  ? SEARCH_CUT
                                : code == LDAP_ADMINLIMIT_EXCEEDED ? SEARCH_CUT
                                                                   : SEARCH_FAILED;
    if (result == SEARCH_FAILED || result == SEARCH_CUT)
        session_failure(ldap, code, "search ", base, err);
    for (LDAPMessage *message = answer ? ldap_first_entry(ldap, answer) : NULL;
         message && result != SEARCH_FAILED; message = ldap_next_entry(ldap, message))
        if (take_entry(ldap, message, found, err) < 0)
            result = SEARCH_FAILED;
    ldap_msgfree(answer);
    return result;
}

/* Starts zeroed. */
struct changes {
    LDAPMod **items;
    size_t count;
    struct arena arena;
};

static bool is_changed(const struct changes *changes, const char *attribute)
{
    for (size_t i = 0; i < changes->count; i++)
        if (strcasecmp(changes->items[i]->mod_type, attribute) == 0)
            return true;
    return false;
}

/* Gives the attribute the values that it has in `wanted`, which may be none. */
static void change(struct changes *changes, int operation, const char *attribute,
                   const struct ldif_entry *wanted)
{
    if (is_changed(changes, attribute))
        return;
    char **values = arena_alloc(&changes->arena, (wanted->value_count + 1) * sizeof *values);
    LDAPMod *modification = arena_alloc(&changes->arena, sizeof *modification);
    *modification =
        (LDAPMod){.mod_op = operation, .mod_type = (char *)attribute, .mod_values = values};
    for (size_t at = 0; (*values = (char *)ldif_next(wanted, attribute, &at));)
        values++;
    *APPEND(changes->items, changes->count) = modification;
}

typedef int ldap_operation(LDAP *ldap, const char *dn, LDAPMod **changes, LDAPControl **server,
                           LDAPControl **client);

static int send_changes(LDAP *ldap, ldap_operation *operation, const char *dn,
                        struct changes *changes)
{
    *APPEND(changes->items, changes->count) = NULL;
    int code = changes->count > 1 ? operation(ldap, dn, changes->items, NULL, NULL) : LDAP_SUCCESS;
    free(changes->items);
    arena_free(&changes->arena);
    return code;
}

int directory_add(LDAP *ldap, const struct ldif_entry *entry)
{
    struct changes changes = {0};
    for (size_t i = 0; i < entry->value_count; i++)
        change(&changes, LDAP_MOD_ADD, entry->values[i].attribute, entry);
    return send_changes(ldap, ldap_add_ext_s, entry->dn, &changes);
}

static void replace_if_lacking(struct changes *changes, const struct ldif_entry *from,
                               const struct ldif_entry *in, const struct ldif_entry *wanted)
{
    for (size_t i = 0; i < from->value_count; i++)
        if (!ldif_has_value(in, from->values[i].attribute, from->values[i].text))
            change(changes, LDAP_MOD_REPLACE, from->values[i].attribute, wanted);
}

int directory_update(LDAP *ldap, const struct ldif_entry *present, const struct ldif_entry *wanted)
{
    struct changes changes = {0};
    replace_if_lacking(&changes, wanted, present, wanted);
    replace_if_lacking(&changes, present, wanted, wanted);
    return send_changes(ldap, ldap_modify_ext_s, present->dn, &changes);
}
