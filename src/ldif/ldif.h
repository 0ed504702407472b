/* Whole entries, as a BDII provider prints them. */
#ifndef GLUEQ_LDIF_LDIF_H
#define GLUEQ_LDIF_LDIF_H

#include <stdio.h>

#include "base/buffer.h"
#include "config/config.h"
#include "model/snapshot.h"

/* The versions of GLUE that the configuration asks for. Of many megabytes, all but the end goes to
 * `overflow`, unless that is NULL; the caller checks it for errors. */
void format_ldif(const struct snapshot *snapshot, const struct config *config, struct buffer *out,
                 FILE *overflow);

/* Adds the [ce] keys for whose lack a placeholder is published, as "site, platform", and gives
 * their number. `snapshot` may be NULL, if the scheduler did not answer. */
size_t ldif_list_placeholders(const struct snapshot *snapshot, const struct config *config,
                              struct buffer *out);

#endif
