#include "ldif/identity.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "ldif/writer.h"

#define HOSTS_LIMIT (64 << 20)
/* Besides letters and digits. The DN escapes some of them. */
#define KEPT_IN_IDS "-_./@=,+"

static char *keep(struct identity *identity, struct buffer *text)
{
    char *kept = arena_strdup(&identity->arena, buffer_text(text));
    buffer_free(text);
    return kept;
}

const char *hosts_qualify(char *hosts, const char *host)
{
    size_t length = strlen(host);
    for (char *line; (line = text_next_word(&hosts, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        text_next_word(&line, " \t"); /* the address */
        for (const char *name; (name = text_next_word(&line, " \t\r"));)
            if (strncasecmp(name, host, length) == 0 && name[length] == '.')
                return name;
    }
    return NULL;
}

/* The resolver is not asked: a name server that is down must not stop the figures. */
static char *machine_name(struct identity *identity)
{
    struct utsname machine = {0};
    uname(&machine);
    const char *name = *machine.nodename ? machine.nodename : "localhost", *qualified = NULL;
    struct buffer hosts = {0}, encoded = {0};
    struct error ignored;
    if (!strchr(name, '.') && file_read(AT_FDCWD, "/etc/hosts", HOSTS_LIMIT, &hosts, &ignored) == 0)
        qualified = hosts_qualify(buffer_text(&hosts), name);
    percent_encode(&encoded, qualified ? qualified : name, ".-_");
    buffer_free(&hosts);
    return keep(identity, &encoded);
}

/* Case means nothing in a host's name, and "dN:2119" is not the "dn:" that BDII trips over. */
static const char *host_name(struct identity *identity, const char *configured)
{
    char *host = configured ? arena_strdup(&identity->arena, configured) : machine_name(identity);
    if (text_ends_with(host, "dn"))
        host[strlen(host) - 1] = 'N';
    return host;
}

/* A field that is NULL takes the separator before it along. */
static char *expand_for(struct identity *identity, const char *template, const char *host,
                        const char *queue, const char *vo)
{
    const char *values[TEMPLATE_FIELD_COUNT] = {host, identity->port, identity->lrms, queue, vo};
    struct buffer text = {0}, safe = {0};
    while (*template) {
        enum template_field field = template_scan_field(&template);
        if (field == TEMPLATE_FIELD_COUNT)
            buffer_add_char(&text, *template ++);
        else if (values[field])
            buffer_add_text(&text, values[field]);
        else if (text.length > 0 && ispunct((unsigned char)text.bytes[text.length - 1]))
            buffer_truncate(&text, text.length - 1);
    }
    ldif_add_safe(&safe, buffer_text(&text), true);
    buffer_free(&text);
    return keep(identity, &safe);
}

static char *expand(struct identity *identity, const char *template, const char *queue,
                    const char *vo)
{
    return expand_for(identity, template, identity->host, queue, vo);
}

static uint32_t add_folded(struct intern_table *names, const char *text)
{
    char *folded = xstrdup(text);
    for (char *next = folded; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    uint32_t number = intern_add(names, folded);
    free(folded);
    return number;
}

static bool is_first(struct intern_table *seen, const char *text)
{
    size_t count = seen->count;
    return add_folded(seen, text) == count;
}

/* The last resort, as for a_b + c and a + b_c under {queue}_{vo}. No word holds a '~'. */
static const char *make_unique(struct identity *identity, struct intern_table *seen, const char *id)
{
    const char *unique = id;
    for (unsigned number = 2; !is_first(seen, unique); number++) {
        struct buffer numbered = {0};
        buffer_printf(&numbered, "%s~%u", id, number);
        unique = keep(identity, &numbered);
    }
    return unique;
}

const char *identity_join(struct identity *identity, struct intern_table *seen, const char *id,
                          const char *suffix)
{
    struct buffer joined = {0}, safe = {0};
    buffer_printf(&joined, "%s%s", id, suffix);
    ldif_add_safe(&safe, buffer_text(&joined), true);
    buffer_free(&joined);
    return make_unique(identity, seen, keep(identity, &safe));
}

static const char *word(struct identity *identity, const char *name, bool hide_capitals)
{
    struct buffer text = {0};
    for (; *name; name++)
        if (hide_capitals && *name >= 'A' && *name <= 'Z')
            buffer_printf(&text, "%%%02X", *name);
        else
            percent_encode(&text, (char[]){*name, '\0'}, KEPT_IN_IDS);
    return keep(identity, &text);
}

const char *identity_word(struct identity *identity, const char *name)
{
    return word(identity, name, false);
}

/* Capitals are encoded only in names that differ from another in nothing else. */
static void name_queues(struct identity *identity, const struct snapshot *snapshot)
{
    size_t count = snapshot->queue_count;
    struct intern_table folded = {0}, words = {0};
    size_t *namesakes = xcalloc(count + 1, sizeof *namesakes);
    for (size_t i = 0; i < count; i++)
        namesakes[add_folded(&folded, snapshot->queues[i].name)]++;

    identity->queue_words = arena_alloc(&identity->arena, (count + 1) * sizeof(const char *));
    identity->ce_ids = arena_alloc(&identity->arena, (count + 1) * sizeof(const char *));
    for (size_t i = 0; i < count; i++) {
        const char *name = snapshot->queues[i].name;
        const char *plain = word(identity, name, namesakes[add_folded(&folded, name)] > 1);
        identity->queue_words[i] = make_unique(identity, &words, plain);
        identity->ce_ids[i] = expand(identity, identity->ce->ce_id, identity->queue_words[i], NULL);
    }
    free(namesakes);
    intern_free(&folded);
    intern_free(&words);
}

/* `endpoints` may name the host itself, so that the hosts can share one file. */
static void list_endpoints(struct identity *identity)
{
    const struct ce_config *ce = identity->ce;
    struct intern_table seen = {0};
    const char *const *further = ce->endpoints;
    for (const char *host = identity->host; host;
         host = further && *further ? host_name(identity, *further++) : NULL)
        if (is_first(&seen, host))
            *APPEND(identity->endpoints, identity->endpoint_count) =
                (struct endpoint){expand_for(identity, ce->endpoint_id, host, NULL, NULL),
                                  expand_for(identity, ce->endpoint_url, host, NULL, NULL)};
    intern_free(&seen);
}

/* An FQAN that two VOs list belongs to the first, as its jobs do. A token issuer among them matches
 * jobs, and is no VOMS rule. */
static void list_fqans(struct identity *identity, const struct config *config)
{
    struct intern_table seen = {0};
    identity->fqans = arena_alloc(&identity->arena, (config->vo_count + 1) * sizeof(const char **));
    for (const struct vo_config *vo = config->vos; vo != END_OF(config->vos, config->vo_count);
         vo++) {
        size_t count = 0;
        while (vo->fqans && vo->fqans[count])
            count++;
        const char **own = arena_alloc(&identity->arena, (count + 1) * sizeof *own);
        identity->fqans[intern_add(&identity->vo_names, vo->name)] = own;
        for (size_t i = 0; i < count; i++)
            if (!strstr(vo->fqans[i], "://") && is_first(&seen, vo->fqans[i]))
                *own++ = vo->fqans[i];
    }
    intern_free(&seen);
}

void identity_init(struct identity *identity, const struct config *config,
                   const struct snapshot *snapshot)
{
    const struct ce_config *ce = &config->ce;
    *identity = (struct identity){.ce = ce};
    struct buffer port = {0};
    buffer_printf(&port, "%" PRId64, ce_port(ce));
    identity->port = keep(identity, &port);
    identity->host = host_name(identity, ce->host);
    identity->lrms = identity_word(identity, ce->lrms_type ? ce->lrms_type : snapshot->scheduler);
    identity->cluster_id = expand(identity, ce->cluster_id, NULL, NULL);
    identity->subcluster_id = expand(identity, ce->subcluster_id, NULL, NULL);
    identity->service_id = expand(identity, ce->service_id, NULL, NULL);
    identity->manager_id = expand(identity, ce->manager_id, NULL, NULL);
    identity->environment_id = expand(identity, ce->environment_id, NULL, NULL);
    if (ce->information_url)
        identity->information_url = expand(identity, ce->information_url, NULL, NULL);
    list_endpoints(identity);
    name_queues(identity, snapshot);
    list_fqans(identity, config);
}

void identity_free(struct identity *identity)
{
    free(identity->endpoints);
    intern_free(&identity->vo_names);
    intern_free(&identity->share_ids);
    arena_free(&identity->arena);
}

const char *identity_share_id(struct identity *identity, const char *queue_word, const char *vo)
{
    const char *id = expand(identity, identity->ce->share_id, queue_word,
                            vo ? identity_word(identity, vo) : NULL);
    return make_unique(identity, &identity->share_ids, id);
}

const char *const *identity_fqans(const struct identity *identity, const char *vo)
{
    uint32_t number = intern_find(&identity->vo_names, vo);
    return number == NOT_FOUND ? NULL : identity->fqans[number];
}

bool identity_owns_ce_id(struct identity *identity, const char *id)
{
    /* A template holds no blank, and {queue} once. */
    const char *head = expand(identity, identity->ce->ce_id, " ", NULL);
    size_t head_length = strcspn(head, " "), length = strlen(id);
    const char *tail = head + head_length + 1;
    return length > head_length + strlen(tail) && strncasecmp(id, head, head_length) == 0 &&
           strcasecmp(id + length - strlen(tail), tail) == 0;
}
