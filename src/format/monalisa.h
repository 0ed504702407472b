/* A snapshot in MonALISA's terms, clusters of nodes with parameters, for its three formats. */
#ifndef GLUEQ_FORMAT_MONALISA_H
#define GLUEQ_FORMAT_MONALISA_H

#include "base/buffer.h"
#include "base/error.h"
#include "model/snapshot.h"

#define MONALISA_QUEUES "Queues"     /* a node for each queue */
#define MONALISA_VOS "QueueVOs"      /* a node QUEUE/VO for each VO view */
#define MONALISA_CLUSTER "Scheduler" /* one node, named after the backend */

/* Every node has the parameter Up. In an outage that is 0, and all that it has. */
struct monalisa_news {
    const struct snapshot *snapshot; /* in an outage the last good one, for its names; or NULL */
    bool up;
    const char *scheduler; /* names the node in MONALISA_CLUSTER */
    int64_t time;
};

struct monalisa_parameter {
    enum unit unit;
    const char *name;
    const char *text; /* NULL for a number */
    int64_t number;
};

struct monalisa_node {
    const char *cluster, *name;
    int64_t time;
    /* Unknown and unlimited figures are left out: a placeholder would be plotted as data. */
    struct monalisa_parameter parameters[FIGURE_COUNT + 1];
    size_t parameter_count;
};

static inline struct monalisa_news monalisa_figures(const struct snapshot *snapshot)
{
    return (struct monalisa_news){snapshot, true, snapshot->scheduler, snapshot->time};
}

typedef int monalisa_visitor(void *context, const struct monalisa_node *node, struct error *err);

/* Visits the nodes cluster by cluster, in the order above, and stops at a failure. */
int monalisa_visit(struct monalisa_news news, monalisa_visitor *visit, void *context,
                   struct error *err);

/* The document of schema/monalisa.xsd. */
int format_xml(const struct snapshot *snapshot, struct buffer *out, struct error *err);

/* Text for MonALISA's stock module monStatusCmd, which feeds one of the clusters above. */
void format_statuscmd(struct monalisa_news news, const char *cluster, struct buffer *out);

#endif
