/* Something of the caller's for each series, by key and in the order of arrival.
 * Keys that were removed are forgotten, so series that come and go cost no memory. */
#ifndef GLUEQ_HISTORY_ROSTER_H
#define GLUEQ_HISTORY_ROSTER_H

#include "base/intern.h"
#include "history/record.h"

/* Starts zeroed. To visit all, count to keys.count and skip the items that are NULL. */
struct roster {
    struct intern_table keys;
    void **items;
    size_t present;
    uint32_t *hints; /* likely indexes, by a quick hash of the key */
};

/* NULL if there is none. */
void *roster_find(const struct roster *roster, struct slice key);
/* The key must be absent. Items may get new indexes. */
void roster_add(struct roster *roster, struct slice key, void *item);
/* Gives the item back, or NULL. */
void *roster_remove(struct roster *roster, struct slice key);
struct slice roster_key(const struct roster *roster, size_t index);
/* Does not free the items. */
void roster_free(struct roster *roster);

#endif
