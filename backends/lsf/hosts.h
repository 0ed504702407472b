/* Reads the hosts of bhosts and the host groups of bmgroup. */
#ifndef GLUEQ_BACKENDS_LSF_HOSTS_H
#define GLUEQ_BACKENDS_LSF_HOSTS_H

#include "backends/backend.h"
#include "backends/lsf/table.h"

/* Set `warnings` and zero the rest. */
struct lsf_hosts {
    struct warnings *warnings;
    struct lsf_table table;
    struct intern_table names;
    struct node *nodes; /* of each name, in no queue yet. A host without slots has no name */

    bool has_group_header, has_no_groups;
    struct intern_table group_names;
    const char **members; /* of each group: its words */
    struct arena arena;
};

/* Both leave the exit status to the caller. Without -X, IBM LSF shows a condensed group as one
 * host; other dialects refuse that option. */
struct command lsf_hosts_command(struct lsf_hosts *hosts, bool uncondensed);
struct command lsf_groups_command(struct lsf_hosts *hosts);
/* Tells "no host group", which is an error to bmgroup, from no answer. */
int lsf_groups_check(const struct lsf_hosts *hosts, const struct command *command,
                     struct error *err);
void lsf_hosts_free(struct lsf_hosts *hosts);

#endif
