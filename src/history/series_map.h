/* Something of the caller's for each series, by key and in the order of arrival.
 * Keys that were removed are forgotten, so series that come and go cost no memory. */
#ifndef GLUEQ_HISTORY_SERIES_MAP_H
#define GLUEQ_HISTORY_SERIES_MAP_H

#include "base/intern.h"
#include "history/record.h"

/* Starts zeroed. To visit all, count to keys.count and skip the items that are NULL. */
struct series_map {
    struct intern_table keys;
    void **items;
    size_t present;
    uint32_t *hints; /* likely indexes, by a quick hash of the key */
};

/* NULL if there is none. */
void *series_map_find(const struct series_map *series_map, struct slice key);
/* The key must be absent. Items may get new indexes. */
void series_map_add(struct series_map *series_map, struct slice key, void *item);
/* Gives the item back, or NULL. */
void *series_map_remove(struct series_map *series_map, struct slice key);
struct slice series_map_key(const struct series_map *series_map, size_t index);
/* Does not free the items. */
void series_map_free(struct series_map *series_map);

#endif
