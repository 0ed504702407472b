#ifndef GLUEQ_BACKENDS_LIST_H
#define GLUEQ_BACKENDS_LIST_H

#include "backends/backend.h"

#define BACKEND_COUNT 5

extern const struct backend *const backends[BACKEND_COUNT];

#endif
