/* The site's policy, as rows. Backends and the configuration add them, and capacity/ judges them.
 * A row's members that are left zero mean "everyone, always, counted from the jobs". */
#ifndef GLUEQ_MODEL_POLICY_H
#define GLUEQ_MODEL_POLICY_H

#include <stddef.h>
#include <string.h>

#include "base/error.h"
#include "base/intern.h"
#include "model/resources.h"

struct cluster;

#define ALL_QUEUES NOT_FOUND /* in place of a queue set */
#define EVERYONE 0           /* in place of an owner set */

/* The names by which policy knows a job. */
enum holder {
    HOLDER_ALL,
    HOLDER_VO,
    HOLDER_GROUP,     /* the Unix group that the job runs as, by name or number */
    HOLDER_ANY_GROUP, /* that, or any other group of its user */
    HOLDER_USER,
    HOLDER_ACCOUNT,     /* or a project or accounting group. A name covers those beneath it */
    HOLDER_OWN_ACCOUNT, /* the same, without those beneath it */
    HOLDER_QOS,
    HOLDER_ARRAY, /* by its number */
    HOLDER_COUNT,
};

struct owner_term {
    enum holder holder;
    const char *name; /* a shell pattern, if it holds * ? or [ */
    bool excludes;
};

/* The owners who match no term that excludes and, if there are other terms, one of those. */
struct owner_set {
    struct owner_term *terms; /* by holder and name */
    size_t count;
    uint32_t within;  /* an earlier set that they must be in too */
    uint32_t outside; /* an earlier set that they must not be in; or 0, for none */
    bool includes, has_patterns;
    unsigned holders; /* a bit for each that its terms, or those of `within`, use */
};

enum limit_kind {
    /* At its limit, a job waits: */
    LIMIT_RUNNING,
    LIMIT_BUDGET, /* `most` and `used` are the resource times seconds. A job must fit in whole */
    LIMIT_CLOSED, /* no job runs from `from` to `until`: a window, a calendar, dedicated time */
    /* At its last cycle, the scheduler held back a job for a limit on `resource`, of which that
     * job asks for `most`. The other rows may show room there by now, or lack that limit. */
    LIMIT_REACHED,
    /* It is refused: */
    LIMIT_WAITING,
    LIMIT_TOTAL, /* running and waiting */
    LIMIT_PER_JOB,
    LIMIT_PER_NODE, /* of a job */
    LIMIT_PER_CORE, /* likewise */
    LIMIT_LEAST,    /* `most` is the least that a job must ask for */
    LIMIT_ACCESS,   /* whatever it asks for */
};

struct limit {
    enum limit_kind kind;
    enum resource resource;
    /* UNLIMITED where the scheduler shows that there is no limit, as the Max figures tell that from
     * no row at all. UNKNOWN where one may bind by an amount that cannot be read. */
    int64_t most;
    uint32_t queues; /* a queue set or ALL_QUEUES: the jobs of these count together */
    uint32_t among;  /* an owner set: only their jobs count and are bound */
    enum holder holder;
    /* NULL: each holder by itself, except one that has a row of its own which is otherwise alike.
     */
    const char *name;
    bool counts_suspended; /* as running */
    bool own_jobs_only;    /* foreign owners neither count nor are bound */
    bool counts_requests;  /* what a job asks for, though it is given a whole node */
    bool use_is_given;     /* by the scheduler, in `used`; for a row with one holder */
    bool keeps_waits;      /* with an UNKNOWN `most`: nothing says that it exists, so waits stand */
    int64_t used;
    int64_t from, until; /* of LIMIT_CLOSED. The end may be UNKNOWN */
    const char *source;  /* the scheduler's or the configuration's word for it, for people */
};

/* What makes one node offer some jobs more or less than it has free. */
struct node_rule {
    enum node_rule_kind {
        NODE_REFUSES,  /* these jobs, always */
        NODE_DEMANDS,  /* that they ask for at least `amount` */
        NODE_ALLOWS,   /* them to ask for at most `amount` here */
        NODE_LEAVES,   /* them at most `amount` now, which may be UNKNOWN: a queue's own slots */
        NODE_ADDS,     /* `amount` for them: what they would preempt or oversubscribe */
        NODE_RESERVES, /* `amount` of what is free against them, from `from` to `until` */
        NODE_PLANS,    /* the same, for a waiting job: backfill's plan, a top job */
        NODE_REGAINS,  /* `amount` at `from`, as a job ends: what is kept later takes that first */
    } kind;
    enum resource resource;
    int64_t amount;      /* UNLIMITED, in a reservation or plan, is the whole node */
    uint32_t queues;     /* a queue set or ALL_QUEUES: whose jobs it is about */
    uint32_t among;      /* an owner set: likewise */
    int64_t from, until; /* the end may be UNKNOWN */
    uint32_t next;       /* set by the cluster: the node's next rule, or 0 */
    /* A refusal or bound that a job which waits may get round, by asking for what is not read. */
    bool new_jobs_only;
    /* Above 0: the NODE_LEAVES rules with this number leave `amount` on all their nodes together.
     */
    uint32_t shared_as;
};

/* For `check`: what the backend made of the site's policy. */
struct policy_note {
    enum policy_note_kind {
        POLICY_READ,
        POLICY_UNREAD,   /* a command failed, or the scheduler hides it */
        POLICY_UNJUDGED, /* a rule exists, such as a submit filter, and the figures ignore it */
    } kind;
    const char *text;
};

/* Whose job it is. A string is "" where the scheduler does not tell. */
struct owner {
    const char *user;
    const char *group;    /* Unix group; a number, or "", until accounts are looked up */
    const char *vo_label; /* a VO's name, FQAN or token issuer that the job itself carries */
    const char *account, *qos;
    /* Its jobs belong to another service on the same nodes. They load the estimates and count
     * against limits, and are part of no published count. */
    bool foreign;
    /* The scheduler lists the user with this account and QOS, whether or not it has jobs. */
    enum registration {
        UNREGISTERED,
        REGISTERED_ON_REQUEST, /* a job gets them by asking for the account */
        REGISTERED_DEFAULT,    /* a job gets them by asking for nothing */
    } registration;

    /* Set after the backend: */
    const char *gid;                 /* the group's number, if known; else NULL */
    const char *const *other_groups; /* ends in NULL; NULL unless a row has HOLDER_ANY_GROUP */
    uint32_t vo;                     /* index in vos, or NOT_FOUND */
    bool unresolved;                 /* its group could not be looked up, so its VO may be any */
    bool lacks_answer;               /* likewise, or a recording's accounts do not tell */
};

/* These copy the strings. A user or group that a row or term names becomes an owner, so that it is
 * looked up and is known as a member of its VO. */
void cluster_add_limit(struct cluster *cluster, const struct limit *limit);
/* Equal sets get one index. `within` may be EVERYONE. */
uint32_t cluster_owner_set(struct cluster *cluster, const struct owner_term *terms, size_t count,
                           uint32_t within);
/* The owners of `set` who are not in `other`; and those who are. */
uint32_t cluster_owner_set_without(struct cluster *cluster, uint32_t set, uint32_t other);
uint32_t cluster_owner_set_of_both(struct cluster *cluster, uint32_t set, uint32_t other);
/* Shuts the queues to all but the set's owners; a set of no terms admits everyone. */
void cluster_admit_only(struct cluster *cluster, uint32_t queues, const struct owner_term *terms,
                        size_t count, const char *source);
void cluster_add_node_rule(struct cluster *cluster, uint32_t node, struct node_rule rule);
/* The same for a node that is yet to be added: gives its new `rules` for the old. */
uint32_t cluster_extend_rules(struct cluster *cluster, uint32_t rules, struct node_rule rule);
/* Makes an account part of another. One that has a parent, or would close a loop, stays as it is.
 */
void cluster_set_parent_account(struct cluster *cluster, const char *account, const char *parent);
/* Equal notes count once. */
void cluster_note_policy(struct cluster *cluster, enum policy_note_kind kind, const char *format,
                         ...) PRINTF_LIKE(3);

/* The owner's names of that kind, from 0: an account's parents follow it. NULL after the last. */
const char *owner_name(const struct cluster *cluster, const struct owner *owner, enum holder holder,
                       size_t nth);
bool owner_set_holds(const struct cluster *cluster, uint32_t set, const struct owner *owner);

static inline bool name_is_pattern(const char *name)
{
    return strpbrk(name, "*?[") != NULL;
}

#endif
