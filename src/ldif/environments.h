/* The kinds of node as GLUE publishes them: each is a SubCluster and an ExecutionEnvironment. */
#ifndef GLUEQ_LDIF_ENVIRONMENTS_H
#define GLUEQ_LDIF_ENVIRONMENTS_H

#include "ldif/identity.h"

struct environment {
    struct node_kind kind; /* with what [ce] says of the nodes. `serves` is NULL for all queues */
    const char *glue1_platform, *glue2_platform; /* NULL if unknown */
    int64_t physical_cpus, logical_cpus;         /* of all its nodes, or UNKNOWN */
    int64_t virtual_memory_mb;                   /* or UNKNOWN */
    const char *subcluster_id, *id;
};

/* At least one. The first has the configured IDs. The identity owns them. */
struct environments {
    struct environment *items;
    size_t count;
};

struct environments environments_list(const struct snapshot *snapshot, struct identity *identity);
/* A queue whose nodes are not known, as one that routes, may use them all. */
bool environment_serves(struct environments all, const struct environment *one, size_t queue);

#endif
