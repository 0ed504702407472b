#include "backends/slurm/partitions.h"

#include <stdlib.h>
#include <strings.h>

#include "backends/slurm/values.h"
#include "base/number.h"
#include "base/text.h"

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

/* A node in power saving is started for a job, so it is open; one on its way down is not. */
static const struct {
    const char *word;
    enum availability availability;
} state_words[] = {
    {"idle", NODES_OPEN},
    {"mixed", NODES_OPEN},
    {"allocated", NODES_OPEN},
    {"planned", NODES_OPEN},
    {"cloud", NODES_OPEN},
    {"dynamic", NODES_OPEN},
    {"dynamic_norm", NODES_OPEN},
    {"dynamic_future", NODES_OPEN},
    {"external", NODES_OPEN},
    {"powered_down", NODES_OPEN},
    {"powering_up", NODES_OPEN},
    {"power_up", NODES_OPEN},
    {"power_down", NODES_OPEN},
    {"reboot_requested", NODES_OPEN},
    {"reboot_canceled", NODES_OPEN},
    {"resume", NODES_OPEN},
    {"undrain", NODES_OPEN},
    {"n/a", NODES_OPEN},
    {"reserved", NODES_BLOCKED},
    {"maintenance", NODES_BLOCKED},
    {"maint", NODES_BLOCKED},
    {"completing", NODES_BLOCKED},
    {"blocked", NODES_BLOCKED},
    {"perfctrs", NODES_BLOCKED},
    {"powering_down", NODES_BLOCKED},
    {"drain", NODES_DRAINING},
    {"drained", NODES_DRAINING},
    {"draining", NODES_DRAINING},
    {"fail", NODES_DRAINING},
    {"failing", NODES_DRAINING},
    {"reboot", NODES_DRAINING},
    {"reboot_issued", NODES_DRAINING},
    {"invalid_reg", NODES_DRAINING},
    {"inval", NODES_DRAINING},
    {"down", NODES_DOWN},
    {"not_responding", NODES_DOWN},
    {"unknown", NODES_UNKNOWN},
    {"future", NODES_UNKNOWN},
    {"error", NODES_UNKNOWN},
};

int64_t slurm_total_cpus(enum availability availability, int64_t cpus, int64_t allocated)
{
    return availability <= NODES_BLOCKED ? cpus : availability == NODES_DRAINING ? allocated : 0;
}

int64_t slurm_free_cpus(enum availability availability, int64_t idle)
{
    return availability == NODES_OPEN ? idle : 0;
}

static enum availability availability_of(const struct slurm_partitions *partitions,
                                         const char *word, bool is_flag)
{
    for (size_t i = 0; i < COUNT_OF(state_words); i++)
        if (strcasecmp(word, state_words[i].word) == 0)
            return state_words[i].availability;
    warnings_add(partitions->warnings, "sinfo: the unknown node %s '%.40s' %s",
                 is_flag ? "flag" : "state", word, is_flag ? "is skipped" : "gives no CPUs");
    return is_flag ? NODES_OPEN : NODES_UNKNOWN;
}

/* StateLong has one word, and a mark for a flag: idle*, mixed$, allocated+. */
static enum availability cut_mark(char *state)
{
    char *mark = state + strcspn(state, "*~#%$@^!+-");
    enum availability availability = *mark == '*'                    ? NODES_DOWN
                                     : *mark && strchr("$%+", *mark) ? NODES_BLOCKED
                                                                     : NODES_OPEN;
    *mark = '\0';
    return availability;
}

static void read_state(const struct slurm_partitions *partitions, char *state,
                       struct slurm_row *row)
{
    row->completing = strstr(state, "completing") != NULL;
    /* sinfo counts a full node's specialised cores as idle. It also calls a draining node
     * allocated when it is not full, but then none of its CPUs idle. */
    row->full =
        row->allocated_cpus == row->cpus ||
        (row->allocated_cpus > 0 && row->idle_cpus > 0 && text_starts_with(state, "allocated"));
    if (row->full)
        row->idle_cpus = 0;
    /* A node that is off to save power, or boots for a job, is not expected to respond. */
    bool saves_power = strstr(state, "+powered_down") || strstr(state, "+powering_");
    row->availability = partitions->long_state ? cut_mark(state) : NODES_OPEN;
    bool is_flag = false;
    for (char *word; (word = text_next_word(&state, "+")); is_flag = true) {
        if (saves_power && text_equal(word, "not_responding"))
            continue;
        enum availability availability = availability_of(partitions, word, is_flag);
        if (availability > row->availability)
            row->availability = availability;
    }
}

/* allocated/idle/other/total */
static int read_cpus(char *text, struct slurm_row *row, struct error *err)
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

static int read_partition(const struct slurm_partitions *partitions, char *const *field,
                          struct queue *queue, struct error *err)
{
    static const char *const words[] = {[STATUS_PRODUCTION] = "up",
                                        [STATUS_QUEUEING] = "down",
                                        [STATUS_DRAINING] = "drain",
                                        [STATUS_CLOSED] = "inactive"};
    queue->listed = true;
    queue->total_cpus = queue->free_cpus = 0;
    queue->status = STATUS_PRODUCTION;
    while (queue->status < STATUS_CLOSED && !text_equal(field[AVAILABLE], words[queue->status]))
        queue->status++;
    if (!text_equal(field[AVAILABLE], words[queue->status]))
        warnings_add(partitions->warnings,
                     "sinfo: partitions in the unknown state '%.40s' count as closed",
                     field[AVAILABLE]);
    if (slurm_time_limit(field[LIMIT], &queue->max_walltime_s, err) < 0 ||
        slurm_time_limit(field[DEFAULT_LIMIT], &queue->default_walltime_s, err) < 0)
        return -1;
    if (queue->default_walltime_s == UNKNOWN)
        queue->default_walltime_s = queue->max_walltime_s;
    return 0;
}

static int read_row(void *context, char *line, struct error *err)
{
    struct slurm_partitions *partitions = context;
    struct cluster *cluster = partitions->cluster;
    if (!*line)
        return 0;
    char *field[FIELD_COUNT];
    if (slurm_split(line, field, FIELD_COUNT, err) < 0)
        return -1;
    if (!*field[STATE]) {
        partitions->lacks_state = true;
        return partitions->long_state ? fail(err, "a row has no node state") : 0;
    }

    struct slurm_row row = {.queue = cluster_queue(cluster, field[NAME])};
    struct queue *queue = &cluster->queues[row.queue];
    int64_t allocated_memory_mb;
    if ((!queue->listed && read_partition(partitions, field, queue, err) < 0) ||
        read_cpus(field[CPUS], &row, err) < 0 ||
        slurm_count(field[MEMORY], "memory size", INT64_MAX, &row.memory_mb, err) < 0 ||
        slurm_count(field[ALLOCATED_MEMORY], "memory size", INT64_MAX, &allocated_memory_mb, err) <
            0)
        return -1;
    read_state(partitions, field[STATE], &row);
    /* AllocMem stays 0 where memory is not a consumable resource. */
    if (row.availability == NODES_OPEN && allocated_memory_mb >= max64(row.memory_mb, 1))
        row.availability = NODES_BLOCKED;

    queue->total_cpus += slurm_total_cpus(row.availability, row.cpus, row.allocated_cpus);
    queue->free_cpus += slurm_free_cpus(row.availability, row.idle_cpus);
    row.nodes = arena_strdup(&cluster->arena, text_trim(field[NODES]));
    *APPEND(partitions->rows, partitions->row_count) = row;
    return 0;
}

static int check_not_empty(void *context, struct error *err)
{
    const struct slurm_partitions *partitions = context;
    if (partitions->row_count == 0 && !partitions->lacks_state)
        return fail(err, "no partition is listed; PrivateData in slurm.conf can hide them");
    return 0;
}

struct command slurm_partitions_command(struct slurm_partitions *partitions, bool long_state)
{
    static const char *const complete[] = {SINFO, (FIELDS_WITH("StateComplete")), NULL};
    static const char *const old[] = {SINFO, (FIELDS_WITH("StateLong")), NULL};
    partitions->long_state = long_state;
    partitions->lacks_state = false;
    return (struct command){.argv = long_state ? old : complete,
                            .on_line = read_row,
                            .on_end = check_not_empty,
                            .context = partitions};
}

void slurm_partitions_free(struct slurm_partitions *partitions)
{
    free(partitions->rows);
}
