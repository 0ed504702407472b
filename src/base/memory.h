/* Allocation that never returns NULL: running out of memory ends the program with status 1. */
#ifndef GLUEQ_BASE_MEMORY_H
#define GLUEQ_BASE_MEMORY_H

#include <stddef.h>

#include "base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* Just past the last item. An empty array may be NULL, to which C lets us add not even 0. */
#define END_OF(array, count) ((count) ? (array) + (count) : (array))
#define NEVER_NULL __attribute__((returns_nonnull))

_Noreturn void out_of_memory(void);

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *items, size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t length) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* Appends a zeroed item to an array that has only ever grown this way, from NULL and 0.
 * The capacity follows from the count, so it need not be kept. Returns the moved array. */
void *array_grow(void *items, size_t count, size_t size) NEVER_NULL;

/* The new item's address: `*APPEND(list, count) = item`. Older addresses go stale. */
#define APPEND(items, count)                                                                       \
    ((items) = array_grow((items), (count), sizeof(__typeof__(*(items)))), &(items)[(count)++])

#endif
