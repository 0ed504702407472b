#include "meter/process_totals.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/number.h"
#include "base/text.h"

/* Measuring again what processes share gets one part in this many of a core. */
#define SHARING_COST_RATIO 500
/* Mappings change in bursts, mostly at the start, so that time can be saved up to this much. */
#define MAPPED_CREDIT_MS 1000
/* A smaller change in their plain sum is not worth a measurement. */
#define MAPPED_CHANGE 0.02
#define MAPPED_CHANGE_BYTES (4 << 20)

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
                          enum sharing sharing, struct buffer *scratch)
{
    *counter = (struct process_counter){
        .progress = progress,
        .tree = {.root = progress->supervisor,
                 .helpers = {getpid(), progress->filters[FILTER_IN_GROUP].pid,
                             progress->filters[FILTER_APART].pid}},
        .sharing = sharing,
        .mapped = {.credit_ms = MAPPED_CREDIT_MS, .credited_ms = monotonic_ms()},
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

/* The anonymous memory that a family shares counts in its founder, or if that has gone, in one
 * member. A write makes a page private without any change in size, but with a page fault. */
static void find_inherited(struct process_counter *counter, double faults, struct buffer *scratch)
{
    const struct tree *tree = &counter->tree;
    struct intern_table families = {0};
    for (size_t i = 0; i < tree->member_count; i++)
        if (process_is_alive(tree->members[i]) && !tree->members[i]->stat.only_forked)
            founds_family(&families, tree->members[i]);

    bool again =
        ms_until(counter->next_inherited_ms) == 0 &&
        (faults != counter->inherited_faults || tree->member_count != counter->inherited_members);
    double start_ms = thread_cpu_ms();
    for (size_t i = 0; i < tree->member_count; i++) {
        struct process *process = tree->members[i];
        bool inherits = process_is_alive(process) && process->stat.only_forked &&
                        !founds_family(&families, process);
        const struct process *parent = inherits ? tree_find(tree, process->stat.parent) : NULL;
        process->borrows_memory = parent && borrows_memory(process, parent);
        if (!inherits || process->borrows_memory) {
            process->inherited_bytes = 0;
            process->inherited_is_measured = false;
        } else if (again || !process->inherited_is_measured) {
            process_measure_sharing(process, scratch);
        }
    }
    if (again) {
        counter->next_inherited_ms =
            monotonic_ms() + (int64_t)((thread_cpu_ms() - start_ms) * SHARING_COST_RATIO);
        counter->inherited_faults = faults;
        counter->inherited_members = tree->member_count;
    }
    intern_free(&families);
}

static bool has_own_memory(const struct process *process)
{
    return process_is_alive(process) && !process->borrows_memory;
}

static void add_levels(struct process_totals *totals, const struct process *process)
{
    const struct resident *all = &process->resident;
    static const char *const launchers[] = {"srun", "blaunch", "pbsdsh", "pbs_tmrsh", "qrsh", NULL};
    totals->has_launcher |= text_listed(process->stat.name, launchers);
    totals->processes++;
    totals->threads += process->stat.threads;
    totals->descriptors += process->descriptors;
    totals->swap_bytes += process->swap_bytes;
    totals->rss_bytes += all->anon + all->file + all->shared_memory;
    if (!has_own_memory(process))
        return;
    totals->resident.anon += larger(all->anon - process->inherited_bytes, 0);
    totals->resident.file += all->file;
    totals->resident.shared_memory += all->shared_memory;
}

/* Processes are measured one by one, so a page that one maps or drops meanwhile may count twice.
 * All such change is taken off. False if there was enough of it to measure again. */
static bool measure_mapped(const struct tree *tree, struct resident *once, struct buffer *scratch)
{
    struct resident *before = xcalloc(tree->member_count + 1, sizeof *before);
    *once = (struct resident){0};
    for (size_t i = 0; i < tree->member_count; i++) {
        struct process *process = tree->members[i];
        before[i] = process->resident;
        struct resident share = has_own_memory(process) ? process_measure_sharing(process, scratch)
                                                        : (struct resident){0};
        once->file += share.file;
        once->shared_memory += share.shared_memory;
    }
    double changed = 0;
    for (size_t i = 0; i < tree->member_count; i++) {
        struct process *process = tree->members[i];
        process_read_memory(process, scratch);
        double file = fabs(process->resident.file - before[i].file);
        double shared_memory = fabs(process->resident.shared_memory - before[i].shared_memory);
        once->file -= file;
        once->shared_memory -= shared_memory;
        changed += file + shared_memory;
    }
    free(before);
    return changed < MAPPED_CHANGE_BYTES;
}

static bool differs(double now, double before)
{
    return !(fabs(now - before) <= larger(before * MAPPED_CHANGE, MAPPED_CHANGE_BYTES));
}

/* Takes plain sums, and counts each page of mapped files and of shared memory once. */
static void count_mapped_once(struct process_counter *counter, struct resident *sum,
                              struct buffer *scratch)
{
    const struct tree *tree = &counter->tree;
    bool with_tasks = counter->sharing == SHARING_WITH_TASKS;
    struct resident largest = {0};
    for (size_t i = 0; !with_tasks && i < tree->member_count; i++)
        if (has_own_memory(tree->members[i])) {
            const struct resident *own = &tree->members[i]->resident;
            largest.file = larger(largest.file, own->file);
            largest.shared_memory = larger(largest.shared_memory, own->shared_memory);
        }

    struct mapped_memory *mapped = &counter->mapped;
    int64_t now_ms = monotonic_ms();
    mapped->credit_ms += (double)(now_ms - mapped->credited_ms) / SHARING_COST_RATIO;
    mapped->credit_ms = smaller(mapped->credit_ms, MAPPED_CREDIT_MS);
    mapped->credited_ms = now_ms;

    bool may_overlap = sum->file > largest.file || sum->shared_memory > largest.shared_memory;
    bool has_changed = differs(sum->file, mapped->plain_sum.file) ||
                       differs(sum->shared_memory, mapped->plain_sum.shared_memory);
    /* What other tasks map changes our share, and nothing here shows it. */
    bool may_have_changed = with_tasks && sum->shared_memory > MAPPED_CHANGE_BYTES &&
                            mapped->credit_ms > MAPPED_CREDIT_MS / 2.0;
    if (may_overlap && (has_changed || may_have_changed) && mapped->credit_ms > 0) {
        double start_ms = thread_cpu_ms();
        mapped->plain_sum = *sum;
        if (!measure_mapped(tree, &mapped->once, scratch))
            mapped->plain_sum.file = ABSENT;
        mapped->credit_ms -= thread_cpu_ms() - start_ms;
    }
    sum->file = smaller(larger(mapped->once.file, largest.file), sum->file);
    sum->shared_memory =
        smaller(larger(mapped->once.shared_memory, largest.shared_memory), sum->shared_memory);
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
    if (counter->sharing != SHARING_IGNORED)
        find_inherited(counter, totals.minor_faults + totals.major_faults, scratch);
    for (size_t i = 0; i < tree->member_count; i++)
        if (process_is_alive(tree->members[i]))
            add_levels(&totals, tree->members[i]);
    if (counter->sharing != SHARING_IGNORED)
        count_mapped_once(counter, &totals.resident, scratch);
    keep_rising(&totals, &counter->totals);
    counter->totals = totals;
}

void process_counter_free(struct process_counter *counter)
{
    tree_free(&counter->tree);
}
