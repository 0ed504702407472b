/* The three charts of the present: cores, nodes and jobs. */
#ifndef GLUEQ_REPORT_NOW_H
#define GLUEQ_REPORT_NOW_H

#include "base/buffer.h"
#include "model/figure.h"

void now_add_section(struct buffer *out, const struct figures *cluster);

#endif
