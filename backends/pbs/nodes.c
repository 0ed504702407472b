#include "backends/pbs/nodes.h"

#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"

/* clang-format off */
enum field {
    STATE, CPUS, ASSIGNED, MEMORY, RESOURCE, QUEUE, PARTITION,
    SLOTS, JOBS, PROPERTIES, STATUS, POWER, FIELD_COUNT,
};

static const char *const fields[FIELD_COUNT + 1] = {
    [STATE] = "state", [CPUS] = "resources_available.ncpus",
    [ASSIGNED] = "resources_assigned.ncpus", [MEMORY] = "resources_available.mem",
    [RESOURCE] = "resources_available.", [QUEUE] = "queue", [PARTITION] = "partition",
    [SLOTS] = "np", [JOBS] = "jobs", [PROPERTIES] = "properties", [STATUS] = "status",
    [POWER] = "power_state",
};
/* clang-format on */

enum condition {
    IS_FREE = 0,
    IS_TAKEN = 1, /* up, but not for new jobs */
    IS_BUSY = 2,  /* the same, by a busy-type state */
    IS_OFFLINE = 4,
    IS_DOWN = 8,
    IS_OUT_OF_TOUCH = 16,
    IS_STRANGE = 32, /* in a state that we do not know */
};

static unsigned condition_named(const char *word, struct warnings *warnings)
{
    static const struct {
        const char *word;
        enum condition condition;
    } states[] = {
        {"free", IS_FREE},
        {"job-busy", IS_BUSY},
        {"job-exclusive", IS_BUSY},
        {"job-excl", IS_BUSY},
        {"job-excl-busy", IS_BUSY},
        {"resv-exclusive", IS_BUSY},
        {"busy", IS_BUSY},
        {"job-sharing", IS_TAKEN},
        {"time-shared", IS_TAKEN},
        {"reserve", IS_TAKEN},
        {"offline", IS_OFFLINE},
        {"offline_by_mom", IS_OFFLINE},
        {"maintenance", IS_OFFLINE},
        {"provisioning", IS_OFFLINE},
        {"wait-provisioning", IS_OFFLINE},
        {"down", IS_DOWN},
        {"stale", IS_OUT_OF_TOUCH},
        {"state-unknown", IS_OUT_OF_TOUCH},
        {"unresolvable", IS_OUT_OF_TOUCH},
        {"initializing", IS_OUT_OF_TOUCH},
        {"sleep", IS_OUT_OF_TOUCH},
        {"MOM-list-not-sent", IS_OUT_OF_TOUCH},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (strcasecmp(word, states[i].word) == 0)
            return states[i].condition;
    warnings_add(warnings, "pbsnodes: nodes in the unknown state '%.40s' offer no CPUs", word);
    return IS_STRANGE;
}

/* The order in which a node got its states is not shown, so they have a fixed rank. */
static enum node_state state_of(unsigned conditions, int64_t used, int64_t cpus)
{
    if (conditions & IS_BUSY && used >= cpus)
        return NODE_BUSY;
    if (conditions & IS_OFFLINE)
        return NODE_OFFLINE;
    if (conditions & (IS_OUT_OF_TOUCH | IS_STRANGE))
        return NODE_OTHER;
    return conditions & IS_DOWN ? NODE_DOWN : node_state_by_use(used, cpus);
}

static int64_t cpus_up(unsigned conditions, int64_t used, int64_t cpus)
{
    if (conditions & (IS_DOWN | IS_OUT_OF_TOUCH))
        return 0;
    return conditions & (IS_OFFLINE | IS_STRANGE) ? min64(used, cpus) : cpus;
}

static int count_cpus(const struct pbs_record *record, enum pbs_dialect dialect, int64_t *cpus,
                      int64_t *used, struct error *err)
{
    *cpus = *used = 0;
    if (dialect == DIALECT_TORQUE) {
        char *jobs = pbs_value(record, JOBS);
        if (!pbs_value(record, SLOTS))
            return pbs_record_lacks(record, SLOTS, err);
        if (jobs && !pbs_count_node_jobs(jobs, used))
            return pbs_record_is_bad(record, JOBS, err);
        return pbs_record_count(record, SLOTS, CORES_LIMIT, cpus, err);
    }
    /* A vnode that never reported has no count, and @NAME shares those of another vnode. */
    const char *available = pbs_value(record, CPUS);
    if (!available || *available == '@')
        return 0;
    if (pbs_record_count(record, CPUS, CORES_LIMIT, cpus, err) < 0)
        return -1;
    const char *assigned = pbs_value(record, ASSIGNED);
    if (assigned && !parse_integer(assigned, used))
        return pbs_record_is_bad(record, ASSIGNED, err);
    *used = max64(*used, 0); /* the counter can drift */
    return 0;
}

static int64_t memory_of(const struct pbs_record *record)
{
    static const char key[] = "physmem=";
    char *size = pbs_value(record, MEMORY);
    char *status = pbs_value(record, STATUS);
    if (!size && status && (size = strstr(status, key))) {
        size += strlen(key);
        size[strcspn(size, ",")] = '\0';
    }
    int64_t megabytes;
    return size && pbs_parse_megabytes(size, &megabytes) ? megabytes : UNKNOWN;
}

static void keep_resources(struct pbs_nodes *nodes, const struct pbs_record *record,
                           struct pbs_node *node)
{
    node->first_resource = nodes->resource_count;
    for (struct pbs_attribute at = {0}; pbs_record_next(record, &at);) {
        if (at.field != RESOURCE && at.field != PROPERTIES)
            continue;
        uint32_t name = intern_add(&nodes->resource_names, at.suffix);
        *APPEND(nodes->resources, nodes->resource_count) = (struct pbs_resource){
            nodes->resource_names.items[name].text, arena_strdup(&nodes->arena, at.value)};
        node->resource_count++;
    }
}

static int read_node(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_nodes *nodes = context;
    char *states = pbs_value(record, STATE);
    if (!states || !*states)
        return pbs_record_lacks(record, STATE, err);
    const char *queue = pbs_value(record, QUEUE);
    struct pbs_node node = {
        .name = arena_strdup(&nodes->arena, record->name.bytes),
        .queue = queue ? arena_strdup(&nodes->arena, queue) : NULL,
        .partition = pbs_partition(pbs_value(record, PARTITION), &nodes->arena),
    };
    keep_resources(nodes, record, &node);

    int64_t cpus;
    int64_t used;
    if (count_cpus(record, nodes->dialect, &cpus, &used, err) < 0)
        return -1;
    const char *power = pbs_value(record, POWER);
    unsigned conditions = power && !text_equal(power, "Running") ? IS_DOWN : IS_FREE;
    for (char *word; (word = text_next_word(&states, ", "));)
        conditions |= condition_named(word, nodes->warnings);
    node.facts = node_of_cpus(node.name, cpus, conditions == IS_FREE ? max64(cpus - used, 0) : 0);
    node.facts.state = state_of(conditions, used, cpus);
    node.facts.availability = node.facts.state == NODE_OFFLINE ? NODE_DRAINING : NODE_OPEN;
    node.facts.size.of[RESOURCE_MEMORY] = memory_of(record);
    node.facts.total_cpus = cpus_up(conditions, used, cpus);
    *APPEND(nodes->nodes, nodes->count) = node;
    return 0;
}

struct command pbs_nodes_command(struct pbs_nodes *nodes)
{
    static const char *const xml[] = {"pbsnodes", "-x", NULL};
    static const char *const vnodes[] = {"pbsnodes", "-av", NULL};
    nodes->listing =
        (struct pbs_listing){.record = {.fields = fields}, .handle = read_node, .context = nodes};
    struct command command = nodes->dialect == DIALECT_TORQUE
                                 ? pbs_xml_command(&nodes->listing, xml, "Node", "name")
                                 : pbs_text_command(&nodes->listing, vnodes, "");
    command.need = COMMAND_JUDGED;
    return command;
}

int pbs_judge_nodes(const struct pbs_nodes *nodes, const struct command *command, struct error *err)
{
    bool has_none = nodes->listing.count == 0;
    if (has_none && (strstr(command->errors, "Server has no node list") ||
                     strstr(command->errors, "No nodes found")))
        return 0;
    if (command->answered)
        return has_none ? fail(err, "pbsnodes lists no nodes, and does not say why") : 0;
    return command_failure(command, err);
}

const char *pbs_node_resource(const struct pbs_nodes *nodes, const struct pbs_node *node,
                              const char *name)
{
    for (size_t i = node->first_resource; i < node->first_resource + node->resource_count; i++)
        if (text_equal(nodes->resources[i].name, name))
            return nodes->resources[i].value;
    return NULL;
}

void pbs_nodes_free(struct pbs_nodes *nodes)
{
    free(nodes->nodes);
    free(nodes->resources);
    intern_free(&nodes->resource_names);
    pbs_listing_free(&nodes->listing);
    arena_free(&nodes->arena);
}
