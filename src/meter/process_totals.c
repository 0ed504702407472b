#include "meter/process_totals.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/number.h"

/* Measuring again what forked processes share gets one part in this many of a core. */
#define SHARING_COST_RATIO 500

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

/* The member with this id, or NULL. */
static struct process *tree_find(const struct tree *tree, pid_t pid)
{
    const struct tree_entry *entry = find_entry(tree, pid);
    return entry ? entry->member : NULL;
}

static bool is_helper(const struct tree *tree, pid_t pid)
{
    for (size_t i = 0; i < COUNT_OF(tree->helpers); i++)
        if (tree->helpers[i] == pid)
            return true;
    return false;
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
    } else if (is_helper(old, entry->pid)) {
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

static void tree_free(struct tree *tree)
{
    for (size_t i = 0; i < tree->entry_count; i++)
        process_free(tree->entries[i].member);
    free(tree->entries);
    free(tree->members);
}

static void tree_update(struct tree *tree, struct buffer *scratch)
{
    struct tree old = *tree;
    tree->entries = NULL;
    tree->members = NULL;
    tree->entry_count = tree->member_count = 0;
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

/* The supervisor's counters include its reaped children; those of its thread do not. */
static void read_reaped_io(pid_t supervisor, double io[IO_COUNTER_COUNT], struct buffer *scratch)
{
    double own[IO_COUNTER_COUNT];
    parse_process_io(kernel_read(scratch, "/proc/%d/io", supervisor), io);
    parse_process_io(kernel_read(scratch, "/proc/%d/task/%d/io", supervisor, supervisor), own);
    for (size_t i = 0; i < IO_COUNTER_COUNT; i++)
        io[i] -= own[i];
}

void process_counter_open(struct process_counter *counter, const struct progress *progress,
                          bool measures_sharing, struct buffer *scratch)
{
    *counter = (struct process_counter){
        .progress = progress,
        .tree = {.root = progress->supervisor,
                 .helpers = {getpid(), progress->filters[FILTER_IN_GROUP].pid,
                             progress->filters[FILTER_APART].pid}},
        .measures_sharing = measures_sharing,
    };
    /* A shell that became the meter by exec has left its earlier children's I/O behind. */
    read_reaped_io(progress->supervisor, counter->io_before, scratch);
    for (size_t i = 0; i < IO_COUNTER_COUNT; i++)
        counter->totals.io[i] = is_known(counter->io_before[i]) ? 0 : ABSENT;
}

static struct process_totals reaped_totals(const struct process_counter *counter,
                                           struct buffer *scratch)
{
    const struct reaped_usage *reaped = &counter->progress->reaped;
    struct process_totals totals = {
        .user_s = (double)reaped->user_us / 1e6,
        .system_s = (double)reaped->system_us / 1e6,
        .minor_faults = (double)reaped->minor_faults,
        .major_faults = (double)reaped->major_faults,
        .largest_rss_bytes = (double)reaped->largest_rss_bytes,
    };
    totals.cpu_s = totals.user_s + totals.system_s;
    read_reaped_io(counter->progress->supervisor, totals.io, scratch);
    for (size_t i = 0; i < IO_COUNTER_COUNT; i++)
        totals.io[i] -= counter->io_before[i];
    return totals;
}

static void add_counters(struct process_totals *totals, const struct process *process)
{
    const struct process_stat *stat = &process->stat;
    totals->cpu_s += process->cpu_s + stat->reaped_user + stat->reaped_system;
    totals->user_s += stat->user + stat->reaped_user;
    totals->system_s += stat->system + stat->reaped_system;
    totals->minor_faults += stat->minor_faults;
    totals->major_faults += stat->major_faults;
    /* Only root may read that of a zombie or a setuid program. It comes in when they are reaped. */
    for (size_t i = 0; i < IO_COUNTER_COUNT; i++)
        totals->io[i] += larger(process->io[i], 0);
}

static double thread_cpu_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

/* Between vfork and exec a child runs in its parent's own memory, so no page looks shared. A real
 * fork differs from its parent at once, since it does not inherit the mapped pages of files. */
static bool borrows_memory(const struct process *child, const struct process *parent)
{
    return child->stat.virtual_bytes == parent->stat.virtual_bytes &&
           child->resident.file == parent->resident.file;
}

/* A family is a process and those forked from it. False for one that is there already. */
static bool founds_family(struct intern_table *families, const struct process *process)
{
    size_t count = families->count;
    const double *key = &process->stat.stack_address;
    return intern_add_bytes(families, key, sizeof *key) == count;
}

/* Returns the CPU time that it took. */
static double find_inherited(const struct tree *tree, struct process *process, bool again,
                             struct buffer *scratch)
{
    const struct process *parent = tree_find(tree, process->stat.parent);
    if (parent && borrows_memory(process, parent)) {
        process->inherited = process->resident;
        process->inherited_is_measured = false;
    } else if (again || !process->inherited_is_measured) {
        double start_ms = thread_cpu_ms();
        process_measure_inherited(process, scratch);
        return thread_cpu_ms() - start_ms;
    }
    return 0;
}

/* The memory that a family shares counts in its founder, or if that has gone, in one member. */
static void find_sharing(struct process_counter *counter, struct buffer *scratch)
{
    const struct tree *tree = &counter->tree;
    struct intern_table families = {0};
    for (size_t i = 0; i < tree->member_count; i++)
        if (process_is_alive(tree->members[i]) && !tree->members[i]->stat.only_forked)
            founds_family(&families, tree->members[i]);

    bool again = ms_until(counter->next_sharing_ms) == 0;
    double cost_ms = 0;
    for (size_t i = 0; i < tree->member_count; i++) {
        struct process *process = tree->members[i];
        if (process_is_alive(process) && process->stat.only_forked &&
            !founds_family(&families, process)) {
            cost_ms += find_inherited(tree, process, again, scratch);
        } else {
            process->inherited = (struct resident){0};
            process->inherited_is_measured = false;
        }
    }
    if (again)
        counter->next_sharing_ms = monotonic_ms() + (int64_t)(cost_ms * SHARING_COST_RATIO);
    intern_free(&families);
}

static void add_levels(struct process_totals *totals, const struct process *process)
{
    const struct resident *all = &process->resident, *inherited = &process->inherited;
    totals->processes++;
    totals->threads += process->stat.threads;
    totals->descriptors += process->descriptors;
    totals->swap_bytes += process->swap_bytes;
    totals->rss_bytes += all->anon + all->file + all->shared_memory;
    totals->resident.anon += larger(all->anon - inherited->anon, 0);
    totals->resident.file += larger(all->file - inherited->file, 0);
    totals->resident.shared_memory += larger(all->shared_memory - inherited->shared_memory, 0);
}

/* Parents are read before their children, so a child that is reaped meanwhile is missed for one
 * sample, and never counted twice. The totals keep their old values through such a dip. */
static void keep_rising(struct process_totals *now, const struct process_totals *before)
{
    now->cpu_s = larger(now->cpu_s, before->cpu_s);
    now->user_s = larger(now->user_s, before->user_s);
    now->system_s = larger(now->system_s, before->system_s);
    now->minor_faults = larger(now->minor_faults, before->minor_faults);
    now->major_faults = larger(now->major_faults, before->major_faults);
    for (size_t i = 0; i < IO_COUNTER_COUNT; i++)
        now->io[i] = larger(now->io[i], before->io[i]);
}

void process_counter_update(struct process_counter *counter, struct per_core *core_seconds,
                            struct buffer *scratch)
{
    tree_update(&counter->tree, scratch);
    struct process_totals totals = reaped_totals(counter, scratch);
    const struct tree *tree = &counter->tree;
    for (size_t i = 0; i < tree->member_count; i++)
        if (process_update(tree->members[i], core_seconds, scratch))
            add_counters(&totals, tree->members[i]);
    if (counter->measures_sharing)
        find_sharing(counter, scratch);
    for (size_t i = 0; i < tree->member_count; i++)
        if (process_is_alive(tree->members[i]))
            add_levels(&totals, tree->members[i]);
    keep_rising(&totals, &counter->totals);
    counter->totals = totals;
}

void process_counter_free(struct process_counter *counter)
{
    tree_free(&counter->tree);
}
