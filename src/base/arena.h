/* Many small allocations that are freed together. */
#ifndef GLUEQ_BASE_ARENA_H
#define GLUEQ_BASE_ARENA_H

#include <stddef.h>

#include "base/memory.h"

/* Starts zeroed. */
struct arena {
    struct arena_block *newest;
    size_t used, size; /* of the newest block */
};

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size) NEVER_NULL;
char *arena_strdup(struct arena *arena, const char *text) NEVER_NULL;
/* Copies exactly `length` bytes and adds a NUL. */
char *arena_strndup(struct arena *arena, const char *text, size_t length) NEVER_NULL;
void arena_free(struct arena *arena);

#endif
