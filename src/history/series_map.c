#include "history/series_map.h"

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

void *series_map_find(const struct series_map *series_map, struct slice key)
{
    if (!series_map->hints)
        return NULL;
    uint32_t hint = series_map->hints[hint_slot(key)];
    if (slice_equal(series_map_key(series_map, hint), key))
        return series_map->items[hint];
    uint32_t index = intern_find_bytes(&series_map->keys, key.bytes, key.length);
    return index == NOT_FOUND ? NULL : series_map->items[index];
}

static void insert(struct series_map *series_map, struct slice key, void *item)
{
    size_t count = series_map->keys.count;
    uint32_t index = intern_add_bytes(&series_map->keys, key.bytes, key.length);
    if (index == count)
        series_map->items = array_grow(series_map->items, count, sizeof *series_map->items);
    series_map->items[index] = item;
    series_map->present++;
    if (!series_map->hints)
        series_map->hints = xcalloc((size_t)1 << HINT_BITS, sizeof *series_map->hints);
    series_map->hints[hint_slot(key)] = index;
}

static void forget_removed(struct series_map *series_map)
{
    struct series_map fresh = {0};
    for (size_t i = 0; i < series_map->keys.count; i++)
        if (series_map->items[i])
            insert(&fresh, series_map_key(series_map, i), series_map->items[i]);
    series_map_free(series_map);
    *series_map = fresh;
}

void series_map_add(struct series_map *series_map, struct slice key, void *item)
{
    if (series_map->keys.count > 2 * series_map->present + SPARE_KEYS)
        forget_removed(series_map);
    insert(series_map, key, item);
}

void *series_map_remove(struct series_map *series_map, struct slice key)
{
    uint32_t index = intern_find_bytes(&series_map->keys, key.bytes, key.length);
    if (index == NOT_FOUND || !series_map->items[index])
        return NULL;
    void *item = series_map->items[index];
    series_map->items[index] = NULL;
    series_map->present--;
    return item;
}

struct slice series_map_key(const struct series_map *series_map, size_t index)
{
    return (struct slice){series_map->keys.items[index].text, series_map->keys.items[index].length};
}

void series_map_free(struct series_map *series_map)
{
    intern_free(&series_map->keys);
    free(series_map->items);
    free(series_map->hints);
    *series_map = (struct series_map){0};
}
