/* Slurm's lists of hosts: wn[001-003,7],gpu1,r[1-2]n[1-4]. */
#ifndef GLUEQ_BACKENDS_SLURM_HOSTLIST_H
#define GLUEQ_BACKENDS_SLURM_HOSTLIST_H

#include "base/error.h"

typedef int host_handler(void *context, const char *host, struct error *err);

/* Calls `handle` for each host, and stops when it fails. */
int hostlist_expand(const char *list, host_handler *handle, void *context, struct error *err);

#endif
