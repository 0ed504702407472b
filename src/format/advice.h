/* When a job would start: words, or documents of schema/plan.schema.json. */
#ifndef GLUEQ_FORMAT_ADVICE_H
#define GLUEQ_FORMAT_ADVICE_H

#include "base/buffer.h"
#include "plan/advice.h"

void format_advice(const struct plan *plan, const struct advice *advice, bool colour,
                   struct buffer *out);
void format_advice_json(const struct plan *plan, const struct advice *advice, struct buffer *out);

void format_job_advice(const struct plan *plan, const struct job_advice *advice,
                       struct buffer *out);
void format_job_advice_json(const struct plan *plan, const struct job_advice *advice,
                            struct buffer *out);

#endif
