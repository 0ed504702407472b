/* The waiting jobs by priority: a table, or a document of schema/plan.schema.json. */
#ifndef GLUEQ_FORMAT_PENDING_H
#define GLUEQ_FORMAT_PENDING_H

#include "base/buffer.h"
#include "plan/what_if.h"

struct pending_filter {
    uint32_t queue, vo;                /* NOT_FOUND for any */
    const char *user;                  /* NULL for any */
    const struct estimator *estimator; /* NULL to show no typical waits */
};

void format_pending(const struct plan *plan, struct pending_filter filter, bool colour,
                    struct buffer *out);
/* For `overflow`, see buffer_spill(). */
void format_pending_json(const struct plan *plan, struct pending_filter filter, struct buffer *out,
                         FILE *overflow);

#endif
