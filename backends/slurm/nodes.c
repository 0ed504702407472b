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
};

struct census {
    const struct slurm_partitions *partitions;
    struct intern_table names;
    uint32_t *cohort_of;    /* by number in names */
    struct cohort *cohorts; /* the first is of the nodes in no row */
    size_t cohort_count, mentions;
    uint32_t *row_sizes, row;
};

static int add_node(void *context, const char *name, struct error *err)
{
    struct census *census = context;
    size_t known = census->names.count;
    uint32_t node = intern_add(&census->names, name);
    if (++census->mentions > MENTIONS_LIMIT || node == NODES_LIMIT)
        return fail(err, "more than the limit of %d nodes, or %d in all partitions together",
                    NODES_LIMIT, MENTIONS_LIMIT);
    if (node == known) {
        *APPEND(census->cohort_of, known) = 0;
        census->cohorts[0].nodes++;
    }
    uint32_t old = census->cohort_of[node], split = census->cohorts[old].child;
    if (split == NOT_FOUND || census->cohorts[split].row != census->row) {
        split = census->cohorts[old].child = (uint32_t)census->cohort_count;
        *APPEND(census->cohorts, census->cohort_count) = (struct cohort){
            .parent = old, .row = census->row, .child = NOT_FOUND, .allocated_cpus = UNKNOWN};
    }
    census->cohorts[old].nodes--;
    census->cohorts[split].nodes++;
    census->cohort_of[node] = split;
    census->row_sizes[census->row]++;
    return 0;
}

/* A row tells if it holds just these nodes, or if all of its CPUs are in use or none.
 * With --exact, a row's nodes have the same number of CPUs. */
static int64_t allocated_by_rows(const struct census *census, const struct cohort *cohort)
{
    for (const struct cohort *link = cohort; link != census->cohorts;
         link = &census->cohorts[link->parent]) {
        const struct slurm_row *row = &census->partitions->rows[link->row];
        uint32_t size = census->row_sizes[link->row];
        if (size == cohort->nodes || row->allocated_cpus == 0 || row->full)
            return row->allocated_cpus * cohort->nodes / size;
    }
    return UNKNOWN;
}

/* An administrator's Reason and Comment follow the two fields that are read here. */
static int read_node(void *context, char *line, struct error *err)
{
    (void)err;
    struct census *census = context;
    const char *count = strstr(line, " CPUAlloc=");
    if (!text_starts_with(line, "NodeName=") || !count)
        return 0;
    const char *name = line + strlen("NodeName=");
    uint32_t node = intern_find_bytes(&census->names, name, strcspn(name, " "));
    int64_t cpus;
    count += strlen(" CPUAlloc=");
    if (node != NOT_FOUND && scan_count(&count, &cpus) && cpus <= CORES_LIMIT) {
        census->cohorts[census->cohort_of[node]].nodes_told++;
        census->cohorts[census->cohort_of[node]].cpus_told += cpus;
    }
    return 0;
}

/* The queues' own figures do not depend on this, so without an answer the run goes on. */
static int ask_scontrol(struct census *census, struct runner *runner, struct error *err)
{
    struct command command = {.argv = WORDS("scontrol", "--all", "--oneliner", "show", "node"),
                              .need = COMMAND_OPTIONAL,
                              .on_line = read_node,
                              .context = census};
    if (runner_run(runner, &command, 1, err) < 0)
        return -1;
    if (!command.answered)
        warnings_add(census->partitions->warnings, "the cluster's free CPUs are unknown: %s",
                     command.problem.message);
    for (size_t i = 1; command.answered && i < census->cohort_count; i++) {
        struct cohort *cohort = &census->cohorts[i];
        if (cohort->allocated_cpus == UNKNOWN && cohort->nodes_told == cohort->nodes)
            cohort->allocated_cpus = cohort->cpus_told;
    }
    return 0;
}

static uint32_t queues_of(const struct census *census, const struct cohort *cohort)
{
    uint32_t *members = NULL;
    size_t count = 0;
    for (; cohort != census->cohorts; cohort = &census->cohorts[cohort->parent])
        *APPEND(members, count) = census->partitions->rows[cohort->row].queue;
    uint32_t set = cluster_queue_set(census->partitions->cluster, members, count);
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

static void add_group(const struct census *census, const struct cohort *cohort)
{
    const struct slurm_row *row = &census->partitions->rows[cohort->row];
    uint32_t row_size = census->row_sizes[cohort->row];
    int64_t cpus = row->cpus * cohort->nodes / row_size;
    int64_t allocated = min64(cohort->allocated_cpus, cpus);
    /* Without a full node's specialised cores. */
    int64_t usable = (row->allocated_cpus + row->idle_cpus) * cohort->nodes / row_size;
    int64_t idle = allocated == UNKNOWN ? UNKNOWN : max64(usable - allocated, 0);
    cluster_add_nodes(census->partitions->cluster,
                      &(struct node_group){
                          .nodes = cohort->nodes,
                          .queues = queues_of(census, cohort),
                          .state = state_of(row),
                          /* 1 is the default, where slurm.conf does not give it. */
                          .memory_mb = row->memory_mb > 1 ? row->memory_mb : UNKNOWN,
                          .capacity_cpus = cpus,
                          .total_cpus = slurm_total_cpus(row->availability, cpus, allocated),
                          .free_cpus = slurm_free_cpus(row->availability, idle),
                      });
}

static int take_census(struct census *census, struct runner *runner, struct error *err)
{
    for (; census->row < census->partitions->row_count; census->row++)
        if (hostlist_expand(census->partitions->rows[census->row].nodes, add_node, census, err) < 0)
            return fail_within(err, "sinfo");
    bool all_known = true;
    for (size_t i = 1; i < census->cohort_count; i++) {
        struct cohort *cohort = &census->cohorts[i];
        cohort->allocated_cpus = cohort->nodes ? allocated_by_rows(census, cohort) : 0;
        all_known &= cohort->allocated_cpus != UNKNOWN;
    }
    return all_known ? 0 : ask_scontrol(census, runner, err);
}

int slurm_add_nodes(const struct slurm_partitions *partitions, struct runner *runner,
                    int64_t *allocated_cpus, struct error *err)
{
    struct census census = {.partitions = partitions};
    census.row_sizes = xcalloc(partitions->row_count, sizeof *census.row_sizes);
    *APPEND(census.cohorts, census.cohort_count) =
        (struct cohort){.parent = NOT_FOUND, .row = NOT_FOUND, .child = NOT_FOUND};
    int result = take_census(&census, runner, err);

    *allocated_cpus = 0;
    for (size_t i = 1; result == 0 && i < census.cohort_count; i++) {
        const struct cohort *cohort = &census.cohorts[i];
        if (cohort->nodes == 0)
            continue;
        add_group(&census, cohort);
        /* Each node of a mixed row has a CPU in use. */
        *allocated_cpus +=
            cohort->allocated_cpus == UNKNOWN ? cohort->nodes : cohort->allocated_cpus;
    }
    intern_free(&census.names);
    free(census.cohort_of);
    free(census.cohorts);
    free(census.row_sizes);
    return result;
}
