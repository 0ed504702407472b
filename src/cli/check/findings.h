/* The lines that `glueq check` prints. */
#ifndef GLUEQ_CLI_CHECK_FINDINGS_H
#define GLUEQ_CLI_CHECK_FINDINGS_H

#include <stdbool.h>

#include "base/buffer.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING, /* glueq works, but the site may not get what it wants */
    SEVERITY_PROBLEM,
    SEVERITY_COUNT,
};

struct findings {
    struct buffer *out;
    bool colour;
    size_t counts[SEVERITY_COUNT];
};

void finding(struct findings *findings, enum severity severity, const char *format, ...)
    PRINTF_LIKE(3);
/* How to mend what the last finding told. */
void remedy(struct findings *findings, const char *format, ...) PRINTF_LIKE(2);

#endif
