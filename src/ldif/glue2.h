#ifndef GLUEQ_LDIF_GLUE2_H
#define GLUEQ_LDIF_GLUE2_H

#include "ldif/identity.h"
#include "ldif/writer.h"

/* Each entry's GLUE2EntityOtherInfo. It tells ours from those that others add to the service. */
#define GLUE2_PROVIDER_MARK "InfoProviderName=glueq"

/* GLUE 2: the service, and below it the endpoints, the manager with its software, an execution
 * environment for each kind of node, and the shares. Parents come first. */
void format_glue2(const struct snapshot *snapshot, struct identity *identity, struct buffer *out,
                  FILE *overflow);

#endif
