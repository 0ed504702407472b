/* What `glueq nodes` prints: a row for each group of nodes. */
#ifndef GLUEQ_FORMAT_NODES_H
#define GLUEQ_FORMAT_NODES_H

#include "aggregate/node_groups.h"
#include "base/buffer.h"

#define ALL_NODE_STATES ((1U << NODE_STATE_COUNT) - 1)

/* `states` has a bit for each enum node_state to show. A draining group is offline too. */
void format_nodes(const struct snapshot *snapshot, const struct node_groups *groups,
                  unsigned states, bool colour, struct buffer *out);
void format_nodes_json(const struct snapshot *snapshot, const struct node_groups *groups,
                       unsigned states, struct buffer *out);

#endif
