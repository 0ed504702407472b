#include "meter/tree.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>

#include "base/number.h"

/* In place of a depth below the root. An outsider stays one: orphans only move up the tree. */
enum {
    UNDECIDED = -1,
    OUTSIDER = -2
};

struct tree_entry {
    pid_t pid, parent;
    ino_t inode; /* of /proc/PID; another one shows that the id may have been reused */
    int depth;
    struct process *member;
};

static int by_pid(const void *a, const void *b)
{
    return ((const struct tree_entry *)a)->pid - ((const struct tree_entry *)b)->pid;
}

static int by_depth(const void *a, const void *b)
{
    return (*(struct process *const *)a)->depth - (*(struct process *const *)b)->depth;
}

static struct tree_entry *find_entry(const struct tree *tree, pid_t pid)
{
    if (tree->entry_count == 0)
        return NULL;
    return bsearch(&(struct tree_entry){.pid = pid}, tree->entries, tree->entry_count,
                   sizeof *tree->entries, by_pid);
}

struct process *tree_find(const struct tree *tree, pid_t pid)
{
    const struct tree_entry *entry = find_entry(tree, pid);
    return entry ? entry->member : NULL;
}

/* Takes over what the old tree knows of the process, or else reads who its parent is. */
static void identify(struct tree_entry *entry, struct tree *old, struct buffer *scratch)
{
    struct tree_entry *known = find_entry(old, entry->pid);
    struct process_stat stat;
    if (known && known->inode == entry->inode && known->depth != UNDECIDED) {
        *entry = *known;
        known->member = NULL;
    } else if (entry->pid == old->root) {
        entry->depth = 0;
    } else if (entry->pid == old->helpers[0] || entry->pid == old->helpers[1]) {
        entry->depth = OUTSIDER;
    } else if (parse_process_stat(kernel_read(scratch, "/proc/%d/stat", entry->pid), &stat)) {
        entry->parent = stat.parent;
        entry->depth = stat.parent == 0 ? OUTSIDER : UNDECIDED;
    }
}

/* /proc lists them in order of their ids. */
static void list_processes(struct tree *tree, struct tree *old, struct buffer *scratch)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        return;
    for (const struct dirent *file; (file = readdir(directory));) {
        int64_t pid;
        if (!parse_count(file->d_name, INT_MAX, &pid))
            continue;
        struct tree_entry *entry = APPEND(tree->entries, tree->entry_count);
        *entry = (struct tree_entry){.pid = (pid_t)pid, .inode = file->d_ino, .depth = UNDECIDED};
        identify(entry, old, scratch);
    }
    closedir(directory);
}

/* One whose parent has just gone stays undecided, and is looked at again next time. */
static bool decide_some(struct tree *tree)
{
    bool decided = false;
    for (size_t i = 0; i < tree->entry_count; i++) {
        struct tree_entry *entry = &tree->entries[i];
        const struct tree_entry *parent =
            entry->depth == UNDECIDED ? find_entry(tree, entry->parent) : NULL;
        if (!parent || parent->depth == UNDECIDED)
            continue;
        entry->depth = parent->depth == OUTSIDER ? OUTSIDER : parent->depth + 1;
        if (entry->depth > 0)
            entry->member = process_new(entry->pid, entry->depth);
        decided = true;
    }
    return decided;
}

void tree_update(struct tree *tree, struct buffer *scratch)
{
    struct tree old = *tree;
    *tree = (struct tree){.root = old.root, .helpers = {old.helpers[0], old.helpers[1]}};
    list_processes(tree, &old, scratch);
    tree_free(&old);
    while (decide_some(tree))
        continue;

    for (size_t i = 0; i < tree->entry_count; i++)
        if (tree->entries[i].member)
            *APPEND(tree->members, tree->member_count) = tree->entries[i].member;
    if (tree->member_count > 0)
        qsort(tree->members, tree->member_count, sizeof(struct process *), by_depth);
}

void tree_free(struct tree *tree)
{
    for (size_t i = 0; i < tree->entry_count; i++)
        process_free(tree->entries[i].member);
    free(tree->entries);
    free(tree->members);
}
