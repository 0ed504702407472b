#include "backends/condor/slots.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

enum column {
    MACHINE,
    SLOT_TYPE,
    STATE,
    ACTIVITY,
    CPUS,
    MEMORY,
    NEVER_STARTS,
    COLUMN_COUNT,
};

enum slot_use {
    SLOT_FREE,
    SLOT_UNUSABLE, /* open and idle, but without memory */
    SLOT_TAKEN,
    SLOT_CLOSED,
    SLOT_USE_COUNT,
};

/* A partitionable slot shows what is left, and its dynamic slots the rest: all simply add up. */
struct condor_machine {
    int64_t cpus[SLOT_USE_COUNT];
    int64_t memory_mb;
};

static enum slot_use use_of(const struct condor_slots *slots, char *const *field)
{
    if (text_equal(field[STATE], "Unclaimed")) {
        if (text_equal(field[NEVER_STARTS], "true"))
            return SLOT_CLOSED;
        return condor_count(field[MEMORY]) > 0 ? SLOT_FREE : SLOT_UNUSABLE;
    }
    if (text_listed(field[STATE], WORDS("Owner", "Drained")))
        return SLOT_CLOSED;
    if (!text_listed(field[STATE], WORDS("Claimed", "Matched", "Preempting", "Backfill")))
        warnings_add(slots->warnings,
                     "condor_status: slots in the unknown state '%.40s' count as in use",
                     field[STATE]);
    return SLOT_TAKEN;
}

static int read_slot(void *context, char *line, struct error *err)
{
    struct condor_slots *slots = context;
    char *field[COLUMN_COUNT];
    int result = condor_split_row(&slots->rows, line, field, COLUMN_COUNT, err);
    if (result <= 0)
        return result;
    int64_t cpus = condor_count(field[CPUS]), memory = condor_count(field[MEMORY]);
    if (cpus == UNKNOWN || cpus > CORES_LIMIT)
        return fail(err, "bad CPU count '%.40s' of %.80s", field[CPUS], field[MACHINE]);

    size_t known = slots->names.count;
    uint32_t number = intern_add(&slots->names, field[MACHINE]);
    struct condor_machine *machine =
        number < known ? &slots->machines[number] : APPEND(slots->machines, known);
    machine->cpus[use_of(slots, field)] += cpus;
    machine->memory_mb = sum_if_known(machine->memory_mb, memory > INT32_MAX ? UNKNOWN : memory);
    return 0;
}

struct command condor_slots_command(struct condor_slots *slots)
{
    static const char *const argv[] = {"condor_status",   "-af:t",    "Machine", "SlotType",
                                       "State",           "Activity", "Cpus",    "Memory",
                                       "Start =?= false", NULL};
    return (struct command){.argv = argv, .on_line = read_slot, .context = slots};
}

static uint32_t all_queues(struct cluster *cluster)
{
    uint32_t *members = xcalloc(cluster->queue_count, sizeof *members);
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        members[i] = i;
    uint32_t set = cluster_queue_set(cluster, members, cluster->queue_count);
    free(members);
    return set;
}

int64_t condor_add_machines(const struct condor_slots *slots, struct cluster *cluster)
{
    uint32_t queues = all_queues(cluster);
    int64_t largest = 0;
    for (size_t i = 0; i < slots->names.count; i++) {
        const int64_t *cpus = slots->machines[i].cpus;
        int64_t idle = cpus[SLOT_FREE] + cpus[SLOT_UNUSABLE], total = idle + cpus[SLOT_TAKEN];
        bool offline = cpus[SLOT_CLOSED] > 0 && idle == 0;
        struct node node = node_of_cpus(slots->names.items[i].text, total, cpus[SLOT_FREE]);
        node.queues = queues;
        node.state = offline ? NODE_OFFLINE : node_state_by_use(cpus[SLOT_TAKEN], total);
        node.availability = offline ? NODE_DRAINING : NODE_OPEN;
        node.size.of[RESOURCE_CORES] += cpus[SLOT_CLOSED];
        node.size.of[RESOURCE_MEMORY] = slots->machines[i].memory_mb;
        cluster_add_node(cluster, &node);
        largest = max64(largest, total);
    }
    cluster_sum_queue_cpus(cluster);
    condor_rows_warn(&slots->rows, "condor_status", slots->warnings);
    return largest;
}

void condor_slots_free(struct condor_slots *slots)
{
    intern_free(&slots->names);
    free(slots->machines);
}
