#include "base/names.h"

#include <stdlib.h>
#include <string.h>

/* FNV-1a. Stored state depends on these values. */
uint64_t hash_bytes(const void *bytes, size_t length)
{
    uint64_t hash = UINT64_C(14695981039346656037);
    for (const unsigned char *next = bytes; length > 0; length--)
        hash = (hash ^ *next++) * UINT64_C(1099511628211);
    return hash;
}

static struct name name_of(const void *bytes, size_t length)
{
    uint64_t hash = hash_bytes(bytes, length);
    return (struct name){bytes, (uint32_t)length, (uint32_t)(hash ^ hash >> 32)};
}

/* The slot that holds the key's number, or the empty one where it belongs. */
static uint32_t *slot_of(const struct names *names, struct name key)
{
    for (size_t at = key.hash;; at++) {
        uint32_t *slot = &names->slots[at & (names->slot_count - 1)];
        if (*slot == NOT_FOUND)
            return slot;
        const struct name *held = &names->items[*slot];
        if (held->hash == key.hash && held->length == key.length &&
            memcmp(held->text, key.text, key.length) == 0)
            return slot;
    }
}

static void enlarge(struct names *names)
{
    names->slot_count = names->slot_count ? 2 * names->slot_count : 16;
    names->slots = xreallocarray(names->slots, names->slot_count, sizeof *names->slots);
    memset(names->slots, 0xff, names->slot_count * sizeof *names->slots);
    for (uint32_t number = 0; number < names->count; number++)
        *slot_of(names, names->items[number]) = number;
}

uint32_t names_add_bytes(struct names *names, const void *bytes, size_t length)
{
    if (2 * names->count >= names->slot_count)
        enlarge(names);
    struct name key = name_of(bytes, length);
    uint32_t *slot = slot_of(names, key);
    if (*slot == NOT_FOUND) {
        key.text = arena_strndup(&names->arena, bytes, length);
        *slot = (uint32_t)names->count;
        *APPEND(names->items, names->count) = key;
    }
    return *slot;
}

uint32_t names_add(struct names *names, const char *text)
{
    return names_add_bytes(names, text, strlen(text));
}

uint32_t names_find_bytes(const struct names *names, const void *bytes, size_t length)
{
    return names->count ? *slot_of(names, name_of(bytes, length)) : NOT_FOUND;
}

uint32_t names_find(const struct names *names, const char *text)
{
    return names_find_bytes(names, text, strlen(text));
}

void names_free(struct names *names)
{
    free(names->items);
    free(names->slots);
    arena_free(&names->arena);
    *names = (struct names){0};
}
