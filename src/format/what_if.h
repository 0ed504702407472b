/* When a job would start: words, or documents of schema/plan.schema.json. */
#ifndef GLUEQ_FORMAT_WHAT_IF_H
#define GLUEQ_FORMAT_WHAT_IF_H

#include "base/buffer.h"
#include "plan/what_if.h"

void format_what_if(const struct plan *plan, const struct what_if *answer, bool colour,
                    struct buffer *out);
void format_what_if_json(const struct plan *plan, const struct what_if *answer, struct buffer *out);

void format_job_answer(const struct plan *plan, const struct job_answer *answer,
                       struct buffer *out);
void format_job_answer_json(const struct plan *plan, const struct job_answer *answer,
                            struct buffer *out);

#endif
