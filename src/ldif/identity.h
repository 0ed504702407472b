/* The names under which a Computing Element publishes. Every ID is ASCII, free of "dn:", and
 * unlike the others of its kind even when case is ignored, as BDII does. */
#ifndef GLUEQ_LDIF_IDENTITY_H
#define GLUEQ_LDIF_IDENTITY_H

#include "base/intern.h"
#include "config/config.h"
#include "model/snapshot.h"

struct endpoint {
    const char *id, *url;
};

/* Owns its strings, those that the functions below give too. */
struct identity {
    const struct ce_config *ce;
    const char *host, *port, *lrms;
    const char *cluster_id, *subcluster_id;
    const char *service_id, *manager_id, *environment_id;
    const char *information_url; /* may be NULL */
    struct endpoint *endpoints;  /* the first is the host's own */
    size_t endpoint_count;
    const char **queue_words; /* each queue's part of an ID, by index in the snapshot */
    const char **ce_ids;      /* likewise */

    struct intern_table vo_names, share_ids;
    const char ***fqans; /* by number in vo_names */
    struct arena arena;
};

void identity_init(struct identity *identity, const struct config *config,
                   const struct snapshot *snapshot);
void identity_free(struct identity *identity);

/* A VO's part of an ID. */
const char *identity_word(struct identity *identity, const char *name) NEVER_NULL;
/* An ID with a suffix of such words, unlike those that `seen` holds. */
const char *identity_join(struct identity *identity, struct intern_table *seen, const char *id,
                          const char *suffix) NEVER_NULL;
/* Call it once for a share. `queue_word` is NULL for one of all queues, or `vo` for all VOs. */
const char *identity_share_id(struct identity *identity, const char *queue_word,
                              const char *vo) NEVER_NULL;
/* The FQANs whose jobs count for the VO, or NULL. No two VOs have the same. */
const char *const *identity_fqans(const struct identity *identity, const char *vo);
/* Whether some queue of this Computing Element would have that GlueCEUniqueID. */
bool identity_owns_ce_id(struct identity *identity, const char *id);

/* The fully qualified form of `host` in the text of a hosts file, which is changed. Or NULL. */
const char *hosts_qualify(char *hosts, const char *host);

#endif
