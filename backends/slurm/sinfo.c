/* Reads sinfo, which stands in where scontrol gives no partitions or nodes, as in the recordings of
 * the first release. It has a row for each partition and group of like nodes, with their sums. */
#include <stdlib.h>

#include "backends/slurm/slurm.h"

#define FIELDS_WITH(state)                                                                         \
    "PartitionName:|,Available:|,Time:|,DefaultTime:|,CPUsState:|,Memory:|,AllocMem:|," state      \
    ":|,NodeList:"
#define SINFO "sinfo", "--all", "--local", "--exact", "--noheader", "-O"

enum field {
    NAME,
    AVAILABLE,
    LIMIT,
    DEFAULT_LIMIT,
    CPUS,
    MEMORY,
    ALLOCATED_MEMORY,
    STATE,
    NODES,
    FIELD_COUNT
};

struct row {
    uint32_t queue;
    struct slurm_state state;
    bool full;                               /* though the system's cores are not allocated */
    int64_t allocated_cpus, idle_cpus, cpus; /* sums over its nodes */
    int64_t memory_mb, allocated_memory_mb;  /* of each */
    const char *list;
    uint32_t *nodes;
    size_t node_count;
};

struct slurm_sinfo {
    struct row *rows;
    size_t row_count;
    bool lacks_state; /* Slurm 20.11 and older leave the column StateComplete empty */
    bool long_state;  /* StateLong was asked for in its place */
    bool has_guessed; /* some node's use */
};

/* allocated/idle/other/total */
static int read_cpus(char *text, struct row *row, struct error *err)
{
    char *part[4];
    int64_t other;
    if (text_split(text, '/', part, 4) < 4)
        return fail(err, "expected four CPU counts, found '%.80s'", text);
    if (slurm_count(part[0], "CPU count", INT32_MAX, &row->allocated_cpus, err) < 0 ||
        slurm_count(part[1], "CPU count", INT32_MAX, &row->idle_cpus, err) < 0 ||
        slurm_count(part[2], "CPU count", INT32_MAX, &other, err) < 0 ||
        slurm_count(part[3], "CPU count", INT32_MAX, &row->cpus, err) < 0)
        return -1;
    row->allocated_cpus = min64(row->allocated_cpus, row->cpus);
    row->idle_cpus = min64(row->idle_cpus, row->cpus - row->allocated_cpus);
    return 0;
}

static int read_row(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    struct slurm_sinfo *sinfo = slurm->sinfo;
    if (!*line)
        return 0;
    char *field[FIELD_COUNT];
    if (slurm_split(line, field, FIELD_COUNT, err) < 0)
        return -1;
    if (!*field[STATE]) {
        sinfo->lacks_state = true;
        return sinfo->long_state ? fail(err, "a row has no node state") : 0;
    }

    struct row row = {.queue = cluster_queue(slurm->cluster, field[NAME])};
    if ((!slurm->cluster->queues[row.queue].listed &&
         slurm_list_queue(slurm, row.queue, field[AVAILABLE], field[LIMIT], field[DEFAULT_LIMIT],
                          err) < 0) ||
        read_cpus(field[CPUS], &row, err) < 0 ||
        slurm_count(field[MEMORY], "memory size", INT64_MAX, &row.memory_mb, err) < 0 ||
        slurm_count(field[ALLOCATED_MEMORY], "memory size", INT64_MAX, &row.allocated_memory_mb,
                    err) < 0)
        return -1;
    /* sinfo also calls a draining node allocated when it is not full, but then no CPU idle. */
    row.full = row.allocated_cpus == row.cpus || (row.allocated_cpus > 0 && row.idle_cpus > 0 &&
                                                  text_starts_with(field[STATE], "allocated"));
    row.state = slurm_read_state(slurm, field[STATE]);
    row.list = arena_strdup(&slurm->arena, text_trim(field[NODES]));
    *APPEND(sinfo->rows, sinfo->row_count) = row;
    return 0;
}

static int check_not_empty(void *context, struct error *err)
{
    const struct slurm_sinfo *sinfo = ((struct slurm *)context)->sinfo;
    if (sinfo->row_count == 0 && !sinfo->lacks_state)
        return fail(err, "no partition is listed; PrivateData in slurm.conf can hide them");
    return 0;
}

struct command slurm_sinfo_command(struct slurm *slurm)
{
    static const char *const complete[] = {SINFO, (FIELDS_WITH("StateComplete")), NULL};
    static const char *const old[] = {SINFO, (FIELDS_WITH("StateLong")), NULL};
    if (!slurm->sinfo)
        slurm->sinfo = xcalloc(1, sizeof *slurm->sinfo);
    slurm->sinfo->long_state = slurm->sinfo->lacks_state;
    slurm->sinfo->lacks_state = false;
    return (struct command){.argv = slurm->sinfo->long_state ? old : complete,
                            .on_line = read_row,
                            .on_end = check_not_empty,
                            .context = slurm};
}

static int64_t part_of(int64_t sum, size_t parts, size_t nth)
{
    return sum / (int64_t)parts + ((int64_t)nth < sum % (int64_t)parts);
}

/* With --exact, a row's nodes have the same number of CPUs. */
static void apply_row(struct slurm *slurm, const struct row *row)
{
    bool is_exact = row->node_count == 1 || row->allocated_cpus == 0 || row->full;
    uint32_t before = NOT_FOUND, after = NO_QUEUES; /* most of them have the same queues */
    for (size_t i = 0; i < row->node_count; i++) {
        struct slurm_node *node = &slurm->nodes[row->nodes[i]];
        if (node->queues != before)
            after = slurm_set_with(slurm, before = node->queues, row->queue);
        node->queues = after;
        node->state = row->state;
        node->full = row->full;
        node->cpus = part_of(row->cpus, row->node_count, i);
        node->memory_mb = row->memory_mb;
        node->allocated_memory_mb = row->allocated_memory_mb;
        if (is_exact)
            node->allocated_cpus = part_of(row->allocated_cpus, row->node_count, i);
    }
}

/* The nodes of a partly used row get equal parts, unless another row has told some of them. */
static void guess_use(struct slurm *slurm, const struct row *row)
{
    size_t untold = 0;
    for (size_t i = 0; i < row->node_count; i++)
        untold += slurm->nodes[row->nodes[i]].allocated_cpus == UNKNOWN;
    slurm->sinfo->has_guessed |= untold > 0;
    for (size_t i = 0; untold == row->node_count && i < untold; i++)
        slurm->nodes[row->nodes[i]].allocated_cpus = part_of(row->allocated_cpus, untold, i);
}

static int compare_sizes(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->node_count != b->node_count)
        return a->node_count < b->node_count ? -1 : 1;
    return strcmp(a->list, b->list);
}

int slurm_apply_sinfo(struct slurm *slurm, struct error *err)
{
    struct slurm_sinfo *sinfo = slurm->sinfo;
    if (sinfo->lacks_state) {
        if (sinfo->row_count > 0)
            return fail(err, "sinfo: some rows have no node state");
        struct command again = slurm_sinfo_command(slurm);
        if (runner_run(slurm->query->runner, &again, 1, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < slurm->node_names.count; i++)
        slurm->nodes[i].queues = NO_QUEUES;
    for (struct row *row = sinfo->rows; row != END_OF(sinfo->rows, sinfo->row_count); row++) {
        if (slurm_list_nodes(slurm, row->list, &row->nodes, &row->node_count, err) < 0)
            return fail_within(err, "sinfo");
        apply_row(slurm, row);
    }
    qsort(sinfo->rows, sinfo->row_count, sizeof *sinfo->rows, compare_sizes);
    for (size_t i = 0; i < sinfo->row_count; i++)
        guess_use(slurm, &sinfo->rows[i]);
    for (size_t i = 0; i < slurm->node_names.count; i++)
        if (slurm->nodes[i].allocated_cpus == UNKNOWN)
            warnings_add(slurm->query->warnings,
                         "the cluster's free CPUs are unknown without scontrol's list of nodes");
    return 0;
}

void slurm_sum_sinfo(struct slurm *slurm)
{
    const struct slurm_sinfo *sinfo = slurm->sinfo;
    if (!sinfo || !sinfo->has_guessed)
        return;
    struct queue *queues = slurm->cluster->queues;
    for (size_t i = 0; i < sinfo->row_count; i++)
        queues[sinfo->rows[i].queue].total_cpus = queues[sinfo->rows[i].queue].free_cpus = 0;
    for (const struct row *row = sinfo->rows; row != END_OF(sinfo->rows, sinfo->row_count); row++) {
        enum slurm_availability availability = row->state.availability;
        bool has_room = !row->full && row->allocated_memory_mb < max64(row->memory_mb, 1);
        queues[row->queue].total_cpus += availability <= NODES_BLOCKED    ? row->cpus
                                         : availability == NODES_DRAINING ? row->allocated_cpus
                                                                          : 0;
        queues[row->queue].free_cpus += availability == NODES_OPEN && has_room ? row->idle_cpus : 0;
    }
}

void slurm_sinfo_free(struct slurm_sinfo *sinfo)
{
    if (!sinfo)
        return;
    for (size_t i = 0; i < sinfo->row_count; i++)
        free(sinfo->rows[i].nodes);
    free(sinfo->rows);
    free(sinfo);
}
