/* The three charts of the present: cores, nodes and jobs. */
#ifndef GLUEQ_REPORT_CURRENT_H
#define GLUEQ_REPORT_CURRENT_H

#include "base/buffer.h"
#include "model/figure.h"

void current_add_section(struct buffer *out, const struct figures *cluster);

#endif
