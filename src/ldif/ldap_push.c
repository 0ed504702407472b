#include "ldif/ldap_push.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/libldap.h"
#include "base/text.h"
#include "ldif/glue1.h"
#include "ldif/glue2.h"
#include "ldif/ldap_session.h"
#include "ldif/reader.h"

typedef int bounded_task(const void *context, struct error *err);

#define DONE '+'
#define FAILED '-' /* the message follows */

/* The child keeps its own time, so it ends even if the parent was killed. */
static _Noreturn void run_child(bounded_task *task, const void *context, int64_t seconds, int fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm((unsigned)seconds);
    struct error err = {0};
    char outcome = task(context, &err) == 0 ? DONE : FAILED;
    bool told =
        write_all(fd, &outcome, 1) == 0 && write_all(fd, err.message, strlen(err.message)) == 0;
    _exit(told ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int await_child(pid_t child, int fd, int64_t seconds, struct error *err)
{
    struct buffer answer = {0};
    read_all(fd, sizeof err->message, &answer);
    int status = 0, result = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (*buffer_text(&answer) == DONE)
        result = 0;
    else if (*answer.bytes == FAILED)
        error_set(err, "%s", answer.bytes + 1);
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        error_set(err, "timed out after %" PRId64 " s", seconds);
    else
        error_set(err, "the sending process ended early: %s",
                  WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no reason");
    buffer_free(&answer);
    return result;
}

/* Runs the task in a child process that ends after `seconds` at the latest. Only its result comes
 * back. libldap's own time-outs miss the resolver, parts of a TLS handshake and a blocked write. */
static int run_with_deadline(bounded_task *task, const void *context, int64_t seconds,
                             struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(err, "cannot make a pipe: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0)
        run_child(task, context, seconds, ends[1]);
    int result = child < 0 ? fail(err, "cannot start a process: %s", strerror(errno)) : 0;
    close(ends[1]);
    if (result == 0)
        result = await_child(child, ends[0], seconds, err);
    close(ends[0]);
    return result;
}

/* Whole entries, read from and written to a directory. */

enum search_result {
    SEARCH_FAILED = -1,
    SEARCH_NO_BASE,
    SEARCH_WHOLE,
    SEARCH_CUT, /* at the server's limit, with an error that says so */
};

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

/* Adds what a search finds. */
static enum search_result directory_search(LDAP *ldap, const char *base, int scope,
                                           const char *filter, struct ldif_entries *found,
                                           struct error *err)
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

/* These give libldap's result code. */
static int directory_add(LDAP *ldap, const struct ldif_entry *entry)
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

/* Changes the attributes that differ, all at once. Sends nothing if none does. */
static int directory_update(LDAP *ldap, const struct ldif_entry *present,
                            const struct ldif_entry *wanted)
{
    struct changes changes = {0};
    replace_if_lacking(&changes, wanted, present, wanted);
    replace_if_lacking(&changes, present, wanted, wanted);
    return send_changes(ldap, ldap_modify_ext_s, present->dn, &changes);
}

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
    (update->version == GLUE_1 ? format_glue1 : format_glue2)(snapshot, update->identity, &text,
                                                              NULL);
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
