#ifndef GLUEQ_BACKENDS_LIST_H
#define GLUEQ_BACKENDS_LIST_H

#include "backends/backend.h"

/* Ends in NULL. */
extern const struct backend *const backends[];

#endif
