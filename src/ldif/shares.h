/* Which GLUE 2 shares a snapshot makes, and their figures. */
#ifndef GLUEQ_LDIF_SHARES_H
#define GLUEQ_LDIF_SHARES_H

#include "config/ce.h"
#include "model/snapshot.h"

struct share {
    size_t queue;       /* index in the snapshot */
    const char *vo;     /* NULL where none is configured */
    bool of_all_queues; /* it counts the VO's jobs in the other queues too */
    struct figures figures;
    struct shorter_jobs shorter_jobs;
};

typedef void share_visitor(void *context, const struct share *share);

/* One for each queue and each VO that it admits; on an HTCondor-CE, one for each VO. */
void shares_visit(const struct snapshot *snapshot, enum flavour flavour, share_visitor *visit,
                  void *context);

#endif
