/* A hash table that numbers distinct keys 0, 1, 2... in the order of their arrival.
 * The number indexes an array of the caller's. */
#ifndef GLUEQ_BASE_INTERN_H
#define GLUEQ_BASE_INTERN_H

#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"

#define NOT_FOUND UINT32_MAX

struct intern_key {
    const char *text; /* owned by the table; stays in place and ends in a NUL */
    uint32_t length, hash;
};

/* Starts zeroed. */
struct intern_table {
    struct intern_key *items;
    size_t count;
    uint32_t *slots;
    size_t slot_count;
    struct arena arena;
};

/* The key's number. A key that is new gets the count from before the call. */
uint32_t intern_add(struct intern_table *table, const char *text);
uint32_t intern_add_bytes(struct intern_table *table, const void *bytes, size_t length);
/* The key's number, or NOT_FOUND. */
uint32_t intern_find(const struct intern_table *table, const char *text);
uint32_t intern_find_bytes(const struct intern_table *table, const void *bytes, size_t length);
void intern_free(struct intern_table *table);

uint64_t hash_bytes(const void *bytes, size_t length);

#endif
