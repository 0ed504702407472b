#include "history/roster.h"

#include <stdlib.h>

#define SPARE_KEYS 1024
#define HINT_BITS 12
#define MIXER UINT64_C(0x9e3779b97f4a7c15)

/* A hash that takes eight bytes a step, which is several times as fast as that of the names. */
static size_t hint_slot(struct slice key)
{
    uint64_t hash = key.length, word = 0;
    for (size_t at = 0; at + sizeof word < key.length; at += sizeof word) {
        memcpy(&word, key.bytes + at, sizeof word);
        hash = (hash ^ word ^ hash >> 32) * MIXER;
    }
    if (key.length >= sizeof word)
        memcpy(&word, key.bytes + key.length - sizeof word, sizeof word);
    else
        memcpy(&word, key.bytes, key.length);
    return (size_t)((hash ^ word ^ word >> 32) * MIXER >> (64 - HINT_BITS));
}

void *roster_find(const struct roster *roster, struct slice key)
{
    if (!roster->hints)
        return NULL;
    uint32_t hint = roster->hints[hint_slot(key)];
    if (slice_equal(roster_key(roster, hint), key))
        return roster->items[hint];
    uint32_t index = intern_find_bytes(&roster->keys, key.bytes, key.length);
    return index == NOT_FOUND ? NULL : roster->items[index];
}

static void insert(struct roster *roster, struct slice key, void *item)
{
    size_t count = roster->keys.count;
    uint32_t index = intern_add_bytes(&roster->keys, key.bytes, key.length);
    if (index == count)
        roster->items = array_grow(roster->items, count, sizeof *roster->items);
    roster->items[index] = item;
    roster->present++;
    if (!roster->hints)
        roster->hints = xcalloc((size_t)1 << HINT_BITS, sizeof *roster->hints);
    roster->hints[hint_slot(key)] = index;
}

static void forget_removed(struct roster *roster)
{
    struct roster fresh = {0};
    for (size_t i = 0; i < roster->keys.count; i++)
        if (roster->items[i])
            insert(&fresh, roster_key(roster, i), roster->items[i]);
    roster_free(roster);
    *roster = fresh;
}

void roster_add(struct roster *roster, struct slice key, void *item)
{
    if (roster->keys.count > 2 * roster->present + SPARE_KEYS)
        forget_removed(roster);
    insert(roster, key, item);
}

void *roster_remove(struct roster *roster, struct slice key)
{
    uint32_t index = intern_find_bytes(&roster->keys, key.bytes, key.length);
    if (index == NOT_FOUND || !roster->items[index])
        return NULL;
    void *item = roster->items[index];
    roster->items[index] = NULL;
    roster->present--;
    return item;
}

struct slice roster_key(const struct roster *roster, size_t index)
{
    return (struct slice){roster->keys.items[index].text, roster->keys.items[index].length};
}

void roster_free(struct roster *roster)
{
    intern_free(&roster->keys);
    free(roster->items);
    free(roster->hints);
    *roster = (struct roster){0};
}
