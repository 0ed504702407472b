/* The style sheet of both pages. */
#ifndef GLUEQ_REPORT_STYLE_H
#define GLUEQ_REPORT_STYLE_H

#include "base/buffer.h"

void style_add(struct buffer *out);

#endif
