/* Host groups. Only those that a run needs are asked for. */
#ifndef GLUEQ_BACKENDS_SGE_GROUPS_H
#define GLUEQ_BACKENDS_SGE_GROUPS_H

#include "backends/sge/hosts.h"
#include "runner/runner.h"

struct sge_group {
    const struct sge_hosts *known;
    uint32_t *hosts; /* the members that have a queue instance */
    size_t host_count;
    bool has_members; /* with or without one */
};

/* Starts zeroed. */
struct sge_groups {
    struct intern_table names; /* with their @; they number `items` */
    struct sge_group *items;
};

/* Finds the members of each group that one of the expressions matches. Call it once. */
int sge_resolve_groups(struct sge_groups *groups, const struct intern_table *expressions,
                       const struct sge_hosts *hosts, struct runner *runner, struct error *err);
void sge_groups_free(struct sge_groups *groups);

#endif
