/* The nodes (on OpenPBS, the vnodes) and their CPUs. */
#ifndef GLUEQ_BACKENDS_PBS_NODES_H
#define GLUEQ_BACKENDS_PBS_NODES_H

#include "backends/pbs/queues.h"

struct pbs_node {
    const char *name;
    const char *queue; /* the only one that it serves, or NULL */
    const char *partition;
    size_t first_resource, resource_count; /* in the resources of all nodes */
    struct node facts;                     /* but for its queues */
};

/* Set the first two members and zero the rest. */
struct pbs_nodes {
    struct warnings *warnings;
    enum pbs_dialect dialect;

    struct pbs_node *nodes;
    size_t count;
    struct pbs_resource *resources;
    size_t resource_count;
    struct intern_table resource_names; /* those that some node has */

    struct pbs_listing listing;
    struct arena arena;
};

/* A judged command: pbs_judge_nodes tells whether it gave an answer. */
struct command pbs_nodes_command(struct pbs_nodes *nodes);
int pbs_judge_nodes(const struct pbs_nodes *nodes, const struct command *command,
                    struct error *err);
/* The value of a node's resource, or NULL. */
const char *pbs_node_resource(const struct pbs_nodes *nodes, const struct pbs_node *node,
                              const char *name);
void pbs_nodes_free(struct pbs_nodes *nodes);

#endif
