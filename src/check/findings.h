/* The lines that `glueq check` prints. */
#ifndef GLUEQ_CHECK_FINDINGS_H
#define GLUEQ_CHECK_FINDINGS_H

#include <stdbool.h>

#include "base/buffer.h"

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING, /* glueq works, but the site may not get what it wants */
    VERDICT_PROBLEM,
    VERDICT_COUNT,
};

struct findings {
    struct buffer *out;
    bool colour;
    size_t counts[VERDICT_COUNT];
};

void finding(struct findings *findings, enum verdict verdict, const char *format, ...)
    PRINTF_LIKE(3);
/* How to mend what the last finding told. */
void remedy(struct findings *findings, const char *format, ...) PRINTF_LIKE(2);

#endif
