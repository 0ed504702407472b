#include "base/intern.h"

#include <stdlib.h>
#include <string.h>

/* Most tables hold a few keys that are sought for every job. With room to spare, none collide. */
#define FIRST_SLOTS 256

/* FNV-1a. Stored state depends on these values. */
uint64_t hash_bytes(const void *bytes, size_t length)
{
    uint64_t hash = UINT64_C(14695981039346656037);
    for (const unsigned char *next = bytes; length > 0; length--)
        hash = (hash ^ *next++) * UINT64_C(1099511628211);
    return hash;
}

static uint64_t word_at(const unsigned char *bytes, size_t length)
{
    uint64_t word = 0;
    memcpy(&word, bytes, length);
    return word;
}

/* Takes eight bytes at a time; the last ones may overlap. Unlike hash_bytes(), it is never stored.
 */
static inline struct intern_key key_of(const void *bytes, size_t length)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    const unsigned char *next = bytes, *end = next + length;
    uint64_t hash = length * odd;
    for (; end - next > 8; next += 8) {
        hash = (hash ^ word_at(next, 8)) * odd;
        hash ^= hash >> 32;
    }
    if (length >= 8)
        hash ^= word_at(end - 8, 8);
    else if (length >= 4)
        hash ^= word_at(next, 4) << 32 | word_at(end - 4, 4);
    else if (length > 0)
        hash ^= (unsigned)(next[0] << 16 | next[length / 2] << 8 | end[-1]);
    hash *= odd;
    return (struct intern_key){bytes, (uint32_t)length,
                               (uint32_t)((hash ^ hash >> 32) * odd >> 32)};
}

/* The slot that holds the key's number, or the empty one where it belongs. */
static inline uint32_t *slot_of(const struct intern_table *table, struct intern_key key)
{
    for (size_t at = key.hash;; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (*slot == NOT_FOUND)
            return slot;
        const struct intern_key *held = &table->items[*slot];
        if (held->hash == key.hash && held->length == key.length &&
            memcmp(held->text, key.text, key.length) == 0)
            return slot;
    }
}

static void enlarge(struct intern_table *table)
{
    table->slot_count = table->slot_count ? 2 * table->slot_count : FIRST_SLOTS;
    table->slots = xreallocarray(table->slots, table->slot_count, sizeof *table->slots);
    memset(table->slots, 0xff, table->slot_count * sizeof *table->slots);
    for (uint32_t number = 0; number < table->count; number++) {
        size_t at = table->items[number].hash;
        while (table->slots[at & (table->slot_count - 1)] != NOT_FOUND) /* no two keys are equal */
            at++;
        table->slots[at & (table->slot_count - 1)] = number;
    }
}

uint32_t intern_add_bytes(struct intern_table *table, const void *bytes, size_t length)
{
    if (2 * table->count >= table->slot_count)
        enlarge(table);
    struct intern_key key = key_of(bytes, length);
    uint32_t *slot = slot_of(table, key);
    if (*slot == NOT_FOUND) {
        key.text = arena_strndup(&table->arena, bytes, length);
        *slot = (uint32_t)table->count;
        *APPEND(table->items, table->count) = key;
    }
    return *slot;
}

uint32_t intern_add(struct intern_table *table, const char *text)
{
    return intern_add_bytes(table, text, strlen(text));
}

uint32_t intern_find_bytes(const struct intern_table *table, const void *bytes, size_t length)
{
    return table->count ? *slot_of(table, key_of(bytes, length)) : NOT_FOUND;
}

uint32_t intern_find(const struct intern_table *table, const char *text)
{
    return intern_find_bytes(table, text, strlen(text));
}

void intern_free(struct intern_table *table)
{
    free(table->items);
    free(table->slots);
    arena_free(&table->arena);
    *table = (struct intern_table){0};
}
