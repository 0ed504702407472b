#include "backends/slurm/nodes.h"

#include <stdlib.h>

#include "backends/slurm/hostlist.h"
#include "base/number.h"
#include "base/text.h"

#define MENTIONS_LIMIT 20000000
#define NODES_LIMIT 1000000

/* Nodes that stand in the same rows. Each row splits the cohorts that it touches. */
struct cohort {
    uint32_t parent; /* the cohort that it was split from, or NOT_FOUND */
    uint32_t row;    /* that split it off */
    uint32_t nodes;
    uint32_t child;         /* the last that was split from it, or NOT_FOUND */
    int64_t allocated_cpus; /* or UNKNOWN */
    uint32_t nodes_told;    /* by scontrol */
    int64_t cpus_told;
    uint32_t queues, nodes_added;
};

struct node_counts {
    const struct slurm_partitions *partitions;
    struct intern_table names;
    uint32_t *cohort_of;    /* by number in names */
    struct cohort *cohorts; /* the first is of the nodes in no row */
    size_t cohort_count, mentions;
    uint32_t *row_sizes, row;
};

static int add_node(void *context, const char *name, struct error *err)
{
    struct node_counts *counts = context;
    size_t known = counts->names.count;
    uint32_t node = intern_add(&counts->names, name);
    if (++counts->mentions > MENTIONS_LIMIT || node == NODES_LIMIT)
        return fail(err, "more than the limit of %d nodes, or %d in all partitions together",
                    NODES_LIMIT, MENTIONS_LIMIT);
    if (node == known) {
        *APPEND(counts->cohort_of, known) = 0;
        counts->cohorts[0].nodes++;
    }
    uint32_t old = counts->cohort_of[node], split = counts->cohorts[old].child;
    if (split == NOT_FOUND || counts->cohorts[split].row != counts->row) {
        split = counts->cohorts[old].child = (uint32_t)counts->cohort_count;
        *APPEND(counts->cohorts, counts->cohort_count) = (struct cohort){
            .parent = old, .row = counts->row, .child = NOT_FOUND, .allocated_cpus = UNKNOWN};
    }
    counts->cohorts[old].nodes--;
    counts->cohorts[split].nodes++;
    counts->cohort_of[node] = split;
    counts->row_sizes[counts->row]++;
    return 0;
}

/* A row tells if it holds just these nodes, or if all of its CPUs are in use or none.
 * With --exact, a row's nodes have the same number of CPUs. */
static int64_t allocated_by_rows(const struct node_counts *counts, const struct cohort *cohort)
{
    for (const struct cohort *link = cohort; link != counts->cohorts;
         link = &counts->cohorts[link->parent]) {
        const struct slurm_row *row = &counts->partitions->rows[link->row];
        uint32_t size = counts->row_sizes[link->row];
        if (size == cohort->nodes || row->allocated_cpus == 0 || row->full)
            return row->allocated_cpus * cohort->nodes / size;
    }
    return UNKNOWN;
}

/* An administrator's Reason and Comment follow the two fields that are read here. */
static int read_node(void *context, char *line, struct error *err)
{
    (void)err;
    struct node_counts *counts = context;
    const char *count = strstr(line, " CPUAlloc=");
    if (!text_starts_with(line, "NodeName=") || !count)
        return 0;
    const char *name = line + strlen("NodeName=");
    uint32_t node = intern_find_bytes(&counts->names, name, strcspn(name, " "));
    int64_t cpus;
    count += strlen(" CPUAlloc=");
    if (node != NOT_FOUND && scan_count(&count, &cpus) && cpus <= CORES_LIMIT) {
        counts->cohorts[counts->cohort_of[node]].nodes_told++;
        counts->cohorts[counts->cohort_of[node]].cpus_told += cpus;
    }
    return 0;
}

/* The queues' own figures do not depend on this, so without an answer the run goes on. */
static int ask_scontrol(struct node_counts *counts, struct runner *runner, struct error *err)
{
    struct command command = {.argv = WORDS("scontrol", "--all", "--oneliner", "show", "node"),
                              .need = COMMAND_OPTIONAL,
                              .on_line = read_node,
                              .context = counts};
    if (runner_run(runner, &command, 1, err) < 0)
        return -1;
    if (!command.answered)
        warnings_add(counts->partitions->warnings, "the cluster's free CPUs are unknown: %s",
                     command.problem.message);
    for (size_t i = 1; command.answered && i < counts->cohort_count; i++) {
        struct cohort *cohort = &counts->cohorts[i];
        if (cohort->allocated_cpus == UNKNOWN && cohort->nodes_told == cohort->nodes)
            cohort->allocated_cpus = cohort->cpus_told;
    }
    return 0;
}

static uint32_t queues_of(const struct node_counts *counts, const struct cohort *cohort)
{
    uint32_t *members = NULL;
    size_t count = 0;
    for (; cohort != counts->cohorts; cohort = &counts->cohorts[cohort->parent])
        *APPEND(members, count) = counts->partitions->rows[cohort->row].queue;
    uint32_t set = cluster_queue_set(counts->partitions->cluster, members, count);
    free(members);
    return set;
}

static enum node_state state_of(const struct slurm_row *row)
{
    if (row->availability == NODES_DOWN)
        return NODE_DOWN;
    if (row->availability == NODES_UNKNOWN)
        return NODE_OTHER;
    /* sinfo gives the CPUs of a completing job back at once. */
    enum node_state use = node_state_by_use(row->allocated_cpus, row->cpus);
    if (use == NODE_IDLE ? row->completing : row->full)
        use = NODE_BUSY;
    return row->availability == NODES_DRAINING && use != NODE_BUSY ? NODE_OFFLINE : use;
}

/* sinfo gives only sums, so each of a cohort's nodes gets an equal part. */
static int64_t part_of(const struct cohort *cohort, int64_t sum)
{
    return sum == UNKNOWN ? sum : sum / cohort->nodes + (cohort->nodes_added < sum % cohort->nodes);
}

static void describe_node(const struct node_counts *counts, struct cohort *cohort, const char *name)
{
    const struct slurm_row *row = &counts->partitions->rows[cohort->row];
    uint32_t row_size = counts->row_sizes[cohort->row];
    int64_t cpus = row->cpus * cohort->nodes / row_size;
    int64_t allocated = min64(cohort->allocated_cpus, cpus);
    /* Without a full node's specialised cores. */
    int64_t usable = (row->allocated_cpus + row->idle_cpus) * cohort->nodes / row_size;
    int64_t idle = allocated == UNKNOWN ? UNKNOWN : max64(usable - allocated, 0);
    static const enum node_availability availabilities[] = {NODE_OPEN, NODE_BLOCKED, NODE_DRAINING,
                                                            NODE_ABSENT, NODE_ABSENT};
    struct node node = node_of_cpus(name, part_of(cohort, cpus),
                                    part_of(cohort, slurm_free_cpus(row->availability, idle)));
    node.queues = cohort->queues;
    node.state = state_of(row);
    node.availability = availabilities[row->availability];
    node.total_cpus = part_of(cohort, slurm_total_cpus(row->availability, cpus, allocated));
    /* 1 is the default, where slurm.conf does not give it. */
    node.size.of[RESOURCE_MEMORY] = row->memory_mb > 1 ? row->memory_mb : UNKNOWN;
    cluster_add_node(counts->partitions->cluster, &node);
    cohort->nodes_added++;
}

static int count_nodes(struct node_counts *counts, struct runner *runner, struct error *err)
{
    for (; counts->row < counts->partitions->row_count; counts->row++)
        if (hostlist_expand(counts->partitions->rows[counts->row].nodes, add_node, counts, err) < 0)
            return fail_within(err, "sinfo");
    bool all_known = true;
    for (size_t i = 1; i < counts->cohort_count; i++) {
        struct cohort *cohort = &counts->cohorts[i];
        cohort->allocated_cpus = cohort->nodes ? allocated_by_rows(counts, cohort) : 0;
        all_known &= cohort->allocated_cpus != UNKNOWN;
    }
    return all_known ? 0 : ask_scontrol(counts, runner, err);
}

int slurm_add_nodes(const struct slurm_partitions *partitions, struct runner *runner,
                    int64_t *allocated_cpus, struct error *err)
{
    struct node_counts counts = {.partitions = partitions};
    counts.row_sizes = xcalloc(partitions->row_count, sizeof *counts.row_sizes);
    *APPEND(counts.cohorts, counts.cohort_count) =
        (struct cohort){.parent = NOT_FOUND, .row = NOT_FOUND, .child = NOT_FOUND};
    int result = count_nodes(&counts, runner, err);

    *allocated_cpus = 0;
    for (size_t i = 1; result == 0 && i < counts.cohort_count; i++) {
        struct cohort *cohort = &counts.cohorts[i];
        if (cohort->nodes == 0)
            continue;
        cohort->queues = queues_of(&counts, cohort);
        /* Each node of a mixed row has a CPU in use. */
        *allocated_cpus +=
            cohort->allocated_cpus == UNKNOWN ? cohort->nodes : cohort->allocated_cpus;
    }
    for (size_t i = 0; result == 0 && i < counts.names.count; i++)
        describe_node(&counts, &counts.cohorts[counts.cohort_of[i]], counts.names.items[i].text);
    intern_free(&counts.names);
    free(counts.cohort_of);
    free(counts.cohorts);
    free(counts.row_sizes);
    return result;
}
