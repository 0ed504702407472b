#ifndef GLUEQ_LDIF_DEADLINE_H
#define GLUEQ_LDIF_DEADLINE_H

#include <stdint.h>

#include "base/error.h"

typedef int bounded_task(const void *context, struct error *err);

/* Runs the task in a child process that ends after `seconds` at the latest. Only its result comes
 * back. libldap's own time-outs miss the resolver, parts of a TLS handshake and a blocked write. */
int run_with_deadline(bounded_task *task, const void *context, int64_t seconds, struct error *err);

#endif
