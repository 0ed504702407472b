/* Keeps track of which of the node's processes descend from the supervisor. Not every kernel
 * lists a process's children, so this lists /proc and looks once at each newcomer. */
#ifndef GLUEQ_METER_TREE_H
#define GLUEQ_METER_TREE_H

#include <stddef.h>
#include <sys/types.h>

#include "meter/process.h"

/* Set the first two members and zero the rest. */
struct tree {
    pid_t root;
    pid_t helpers[2];           /* children of the root that are no part of the job */
    struct tree_entry *entries; /* the node's processes, by id */
    size_t entry_count;
    struct process **members; /* the root's descendants, each after its ancestors */
    size_t member_count;
};

void tree_update(struct tree *tree, struct buffer *scratch);
/* The member with this id, or NULL. */
struct process *tree_find(const struct tree *tree, pid_t pid);
void tree_free(struct tree *tree);

#endif
