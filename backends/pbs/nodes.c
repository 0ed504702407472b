/* The nodes (on OpenPBS, the vnodes), with their state and resources. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"

/* clang-format off */
enum field {
    STATE, AVAILABLE, ASSIGNED, QUEUE, PARTITION, SHARING, RESERVATIONS, COMMENT, JOBS,
    MAX_JOBS, MAX_USER_JOBS, MAX_GROUP_JOBS,
    SLOTS, PROPERTIES, STATUS, POWER, NOTE, GPUS, GPU_STATUS, CORES, THREADS, USED_THREADS,
    FIELD_COUNT,
};

static const char *const fields[FIELD_COUNT + 1] = {
    [STATE] = "state", [AVAILABLE] = "resources_available.", [ASSIGNED] = "resources_assigned.",
    [QUEUE] = "queue", [PARTITION] = "partition", [SHARING] = "sharing", [RESERVATIONS] = "resv",
    [COMMENT] = "comment", [JOBS] = "jobs", [MAX_JOBS] = "max_running",
    [MAX_USER_JOBS] = "max_user_run", [MAX_GROUP_JOBS] = "max_group_run",
    /* Torque's: */
    [SLOTS] = "np", [PROPERTIES] = "properties", [STATUS] = "status", [POWER] = "power_state",
    [NOTE] = "note", [GPUS] = "gpus", [GPU_STATUS] = "gpu_status", [CORES] = "total_cores",
    [THREADS] = "total_threads", [USED_THREADS] = "dedicated_threads",
};
/* clang-format on */

enum condition {
    IS_FREE = 0,
    IS_TAKEN = 1, /* up, but not for new jobs */
    IS_BUSY = 2,  /* its jobs or reservations leave no CPU */
    IS_OFFLINE = 4,
    IS_DOWN = 8,
    IS_OUT_OF_TOUCH = 16,
    IS_STRANGE = 32, /* in a state that we do not know */
};

static unsigned condition_named(const char *word, struct warnings *warnings)
{
    static const struct {
        const char *word;
        unsigned condition;
    } states[] = {
        {"free", IS_FREE},
        {"job-busy", IS_BUSY},
        {"job-exclusive", IS_BUSY},
        {"job-excl", IS_BUSY},
        {"job-excl-busy", IS_BUSY | IS_TAKEN},
        {"resv-exclusive", IS_BUSY},
        {"busy", IS_BUSY | IS_TAKEN},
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

static enum node_availability availability_of(unsigned conditions)
{
    if (conditions & (IS_DOWN | IS_OUT_OF_TOUCH))
        return NODE_ABSENT;
    if (conditions & (IS_OFFLINE | IS_STRANGE))
        return NODE_DRAINING;
    return conditions & IS_TAKEN ? NODE_BLOCKED : NODE_OPEN;
}

/* OpenPBS's arch is mostly just "linux". Torque's status has the output of uname. */
static const char *platform_in(const char *text)
{
    static const char *const platforms[] = {"x86_64", "aarch64", "ppc64le", "ppc64", "i686"};
    for (size_t i = 0; text && i < COUNT_OF(platforms); i++)
        if (strstr(text, platforms[i]))
            return platforms[i];
    return "";
}

static int64_t count_word(const char *text, const char *word)
{
    int64_t count = 0;
    while (text && (text = strstr(text, word)) && *++text)
        count++;
    return count;
}

/* With cgroups a job may hold more threads than it has slots. A slot may be a whole core. */
static int64_t dedicated_slots(const struct pbs_record *record, int64_t slots)
{
    int64_t used = pbs_labelled_count(pbs_value(record, USED_THREADS), "");
    int64_t cores = pbs_labelled_count(pbs_value(record, CORES), "");
    int64_t threads = pbs_labelled_count(pbs_value(record, THREADS), "");
    return min64(slots <= cores && cores < threads ? divide_up(used * cores, threads) : used,
                 slots);
}

/* Gives its memory and GPUs the names that OpenPBS has for them. */
static int read_torque_node(struct pbs_server *server, const struct pbs_record *record,
                            struct pbs_node *node, struct error *err)
{
    static const char key[] = "physmem=";
    char *jobs = pbs_value(record, JOBS), *status = pbs_value(record, STATUS);
    const char *gpu_status = pbs_value(record, GPU_STATUS);
    if (!pbs_value(record, SLOTS))
        return pbs_record_lacks(record, SLOTS, err);
    if (jobs && !pbs_count_node_jobs(jobs, &node->used_cpus))
        return pbs_record_is_bad(record, JOBS, err);
    if (pbs_record_count(record, SLOTS, CORES_LIMIT, &node->cpus, err) < 0)
        return -1;
    node->used_cpus = max64(node->used_cpus, dedicated_slots(record, node->cpus));
    node->platform = platform_in(status);
    node->used_gpus =
        count_word(gpu_status, "gpu_state=Exclusive") + count_word(gpu_status, "gpu_state=Shared");

    struct buffer *available = &server->scratch;
    buffer_truncate(available, 0);
    char *memory = status ? strstr(status, key) : NULL;
    if (memory) {
        memory[strcspn(memory, ",")] = '\0';
        pbs_add_setting(available, "mem", memory + strlen(key));
    }
    if (pbs_value(record, GPUS))
        pbs_add_setting(available, "ngpus", pbs_value(record, GPUS));
    node->available = arena_strndup(&server->arena, buffer_text(available), available->length);
    node->assigned = "";
    return 0;
}

/* `jobs` has an entry for each CPU, job by job: 1.ce/0, 1.ce/1, 2.ce/2. */
static int64_t count_jobs(char *jobs)
{
    int64_t count = 0;
    const char *last = "";
    for (char *id; jobs && (id = text_next_word(&jobs, ", ")); last = id) {
        id[strcspn(id, "/")] = '\0';
        count += !text_equal(id, last);
    }
    return count;
}

static void note_resources(struct pbs_server *server, const struct pbs_node *node)
{
    double amount;
    for (struct pbs_setting at = {.rest = node->available}; pbs_next_setting(&at, "");) {
        intern_add(&server->on_nodes, at.name);
        if (pbs_parse_amount(at.value, &amount) && !text_listed(at.name, WORDS("host", "vnode")))
            intern_add(&server->amounts_on_nodes, at.name);
    }
    for (struct pbs_setting at = {.rest = node->assigned}; pbs_next_setting(&at, "");)
        intern_add(&server->assigned_on_nodes, at.name);
}

static int read_vnode(struct pbs_server *server, const struct pbs_record *record,
                      struct pbs_node *node, struct error *err)
{
    node->available = pbs_keep_settings(server, record, AVAILABLE);
    node->assigned = pbs_keep_settings(server, record, ASSIGNED);
    node->platform = platform_in(pbs_find(node->available, "", "arch"));
    node->is_reserved = pbs_value(record, RESERVATIONS);
    note_resources(server, node);
    const char *sharing = pbs_value(record, SHARING);
    node->exclusive = sharing && strstr(sharing, "_excl") && !text_starts_with(sharing, "ignore");
    node->exclusive_host = node->exclusive && text_ends_with(sharing, "host");
    if (pbs_record_count(record, MAX_JOBS, TASKS_LIMIT, &node->max_jobs, err) < 0 ||
        pbs_record_count(record, MAX_USER_JOBS, TASKS_LIMIT, &node->max_user_jobs, err) < 0 ||
        pbs_record_count(record, MAX_GROUP_JOBS, TASKS_LIMIT, &node->max_group_jobs, err) < 0)
        return -1;
    if (node->max_jobs != UNLIMITED)
        node->jobs = count_jobs(pbs_value(record, JOBS));

    /* A vnode that never reported has no count, and @NAME shares those of another vnode. */
    const char *cpus = pbs_find(node->available, "", "ncpus");
    const char *used = pbs_find(node->assigned, "", "ncpus");
    if (!cpus || *cpus == '@')
        return 0;
    if (!parse_count(cpus, CORES_LIMIT, &node->cpus))
        return fail(err, "'%.80s' has a bad resources_available.ncpus: '%.80s'", record->name.bytes,
                    cpus);
    if (used && !parse_integer(used, &node->used_cpus))
        return fail(err, "'%.80s' has a bad resources_assigned.ncpus: '%.80s'", record->name.bytes,
                    used);
    node->used_cpus = max64(node->used_cpus, 0); /* the counter can drift */
    return 0;
}

static const char *keep_text(struct pbs_server *server, const char *text)
{
    return text ? arena_strdup(&server->arena, text) : "";
}

/* Links a vnode to the others that have its resources_available.host. */
static void join_host(struct pbs_server *server, uint32_t index)
{
    struct pbs_node *node = &server->nodes[index];
    const char *host = pbs_find(node->available, "", "host");
    size_t known = server->host_names.count;
    uint32_t number = host ? intern_add(&server->host_names, host) : NOT_FOUND;
    if (number == known)
        *APPEND(server->hosts, known) = index;
    node->host = host ? server->hosts[number] : index;
    node->next = NOT_FOUND;
    if (node->host != index) {
        node->next = server->nodes[node->host].next;
        server->nodes[node->host].next = index;
    }
}

static int read_node(void *context, struct pbs_record *record, struct error *err)
{
    struct pbs_server *server = context;
    bool is_torque = server->dialect == DIALECT_TORQUE;
    char *states = pbs_value(record, STATE);
    if (!states || !*states)
        return pbs_record_lacks(record, STATE, err);
    const char *power = pbs_value(record, POWER);
    struct pbs_node node = {
        .queue = keep_text(server, pbs_value(record, QUEUE)),
        .partition = pbs_partition(server, pbs_value(record, PARTITION)),
        .properties = keep_text(server, pbs_value(record, PROPERTIES)),
        .reason = keep_text(server, pbs_value(record, is_torque ? NOTE : COMMENT)),
        .conditions = power && !text_equal(power, "Running") ? IS_DOWN : IS_FREE,
        .max_jobs = UNLIMITED,
        .max_user_jobs = UNLIMITED,
        .max_group_jobs = UNLIMITED,
    };
    if ((is_torque ? read_torque_node : read_vnode)(server, record, &node, err) < 0)
        return -1;
    for (char *word; (word = text_next_word(&states, ", "));)
        node.conditions |= condition_named(word, server->query->warnings);
    uint32_t index = intern_add(&server->node_names, record->name.bytes);
    if (index < server->node_count)
        return fail(err, "node '%.80s' is listed twice", record->name.bytes);
    *APPEND(server->nodes, server->node_count) = node;
    join_host(server, index);
    return 0;
}

struct command pbs_nodes_command(struct pbs_server *server, struct pbs_listing *listing)
{
    static const char *const xml[] = {"pbsnodes", "-x", NULL};
    static const char *const vnodes[] = {"pbsnodes", "-av", NULL};
    *listing =
        (struct pbs_listing){.record.fields = fields, .handle = read_node, .context = server};
    struct command command = server->dialect == DIALECT_TORQUE
                                 ? pbs_xml_command(listing, xml, "Node", "name")
                                 : pbs_text_command(listing, vnodes, "");
    command.need = COMMAND_JUDGED;
    return command;
}

int pbs_judge_nodes(const struct pbs_server *server, const struct command *command,
                    struct error *err)
{
    bool has_none = server->node_count == 0;
    if (has_none && (strstr(command->errors, "Server has no node list") ||
                     strstr(command->errors, "No nodes found")))
        return 0;
    if (command->answered)
        return has_none ? fail(err, "pbsnodes lists no nodes, and does not say why") : 0;
    return command_failure(command, err);
}

struct pbs_share *pbs_shares_of(const struct pbs_server *server, const char *vnodes, size_t *count)
{
    struct pbs_share *shares = NULL;
    char *copy = xstrdup(vnodes ? vnodes : ""), *cursor = copy;
    *count = 0;
    for (char *part; (part = text_next_word(&cursor, "()+"));) {
        const char *name = text_next_word(&part, ":");
        uint32_t node = name ? intern_find(&server->node_names, name) : NOT_FOUND;
        if (node == NOT_FOUND)
            continue;
        if (*count == 0 || shares[*count - 1].node != node)
            *APPEND(shares, *count) = (struct pbs_share){node, .amounts.of[RESOURCE_JOBS] = 1};
        int64_t *amounts = shares[*count - 1].amounts.of;
        for (char *word, *pair[2]; (word = text_next_word(&part, ":"));) {
            bool is_pair = text_split(word, '=', pair, 2) == 2;
            enum resource resource = is_pair ? pbs_resource(server, pair[0]) : RESOURCE_NONE;
            if (resource != RESOURCE_NONE)
                amounts[resource] =
                    min64(amounts[resource] + max64(pbs_amount_asked(pair[1]), 0), AMOUNT_LIMIT);
        }
    }
    free(copy);
    return shares;
}

void pbs_add_share_rules(struct pbs_server *server, const struct pbs_share *share,
                         struct node_rule rule)
{
    const struct node *node = &server->cluster->nodes[share->node];
    for (rule.resource = 0; rule.resource < server->cluster->resource_count; rule.resource++) {
        rule.amount = share->amounts.of[rule.resource];
        if (rule.amount > 0 && is_finite(node->size.of[rule.resource]))
            cluster_add_node_rule(server->cluster, share->node, rule);
    }
}

/* An amount that a vnode shares with another, @NAME, is not judged. Neither is the memory of one
 * whose host's memory is on another, nor the use of Torque's, which its server does not book. */
static void set_amounts(const struct pbs_server *server, const struct pbs_node *own,
                        struct node *node)
{
    int64_t *size = node->size.of, *left = node->free.of;
    size[RESOURCE_GPUS] = left[RESOURCE_GPUS] = 0;
    for (struct pbs_setting at = {.rest = own->available}; pbs_next_setting(&at, "");) {
        enum resource resource = pbs_resource(server, at.name);
        double amount, used;
        if (resource == RESOURCE_NONE || resource == RESOURCE_CORES)
            continue;
        size[resource] = left[resource] = *at.value == '@' ? UNKNOWN : 0;
        if (!pbs_parse_amount(at.value, &amount))
            continue;
        if (!pbs_parse_amount(pbs_find(own->assigned, "", at.name), &used))
            used = resource == RESOURCE_GPUS ? (double)own->used_gpus : 0;
        size[resource] = pbs_whole(amount);
        left[resource] = pbs_whole(amount - fmax(used, 0));
    }
    if (size[RESOURCE_MEMORY] <= 0)
        size[RESOURCE_MEMORY] = left[RESOURCE_MEMORY] = own->cpus > 0 ? UNKNOWN : 0;
    if (server->dialect == DIALECT_TORQUE)
        left[RESOURCE_MEMORY] = UNKNOWN;
    size[RESOURCE_JOBS] = own->max_jobs;
    left[RESOURCE_JOBS] = max64(own->max_jobs - own->jobs, 0);
}

struct node pbs_describe_node(const struct pbs_server *server, uint32_t index)
{
    const struct pbs_node *own = &server->nodes[index];
    int64_t idle = max64(own->cpus - own->used_cpus, 0);
    struct node node = node_of_cpus(server->node_names.items[index].text, own->cpus, idle);
    node.reason = own->reason;
    node.platform = own->platform;
    node.state = state_of(own->conditions, own->used_cpus, own->cpus);
    node.availability = availability_of(own->conditions);
    node.total_cpus = cpus_up(own->conditions, own->used_cpus, own->cpus);
    node.exclusive = own->exclusive;
    set_amounts(server, own, &node);
    if (own->conditions == IS_BUSY && idle > 0) /* a job or reservation has it to itself */
        node.free.of[RESOURCE_CORES] = node.free.of[RESOURCE_GPUS] = 0;
    return node;
}
