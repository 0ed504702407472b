/* Reads `scontrol show node`, and puts the nodes in the model. */
#include <stdlib.h>
#include <strings.h>

#include "backends/slurm/slurm.h"

#define MENTIONS_LIMIT 20000000
#define NODES_LIMIT 1000000

/* clang-format off */
#define KEYS(X) \
    X(NodeName) X(Arch) X(CoresPerSocket) X(CPUAlloc) X(CPUEfctv) X(CPUTot) X(Gres) X(GresUsed) \
    X(RealMemory) X(AllocMem) X(Sockets) X(CoreSpecCount) X(MemSpecLimit) X(State) \
    X(ThreadsPerCore) X(Owner) X(MCS_label) X(Partitions)
/* clang-format on */

SLURM_KEYS(KEYS);

/* A node in power saving is started for a job, so it is open; one on its way down is not. */
static const char *const state_words[] = {
    [NODES_OPEN] =
        ("idle,mixed,allocated,planned,cloud,dynamic,dynamic_norm,dynamic_future,external,"
         "powered_down,powering_up,power_up,power_down,reboot_requested,reboot_canceled,"
         "resume,undrain,n/a"),
    [NODES_RESERVED] = "reserved,maintenance,maint",
    [NODES_BLOCKED] = "completing,blocked,perfctrs,powering_down",
    [NODES_DRAINING] = "drain,drained,draining,fail,failing,reboot,reboot_issued,invalid_reg,inval",
    [NODES_DOWN] = "down,not_responding",
    [NODES_UNKNOWN] = "unknown,future,error",
};

static enum slurm_availability availability_of(const struct slurm *slurm, const char *word,
                                               bool is_flag)
{
    for (enum slurm_availability i = 0; i < COUNT_OF(state_words); i++)
        if (slurm_lists(state_words[i], word))
            return i;
    warnings_add(slurm->query->warnings, "the unknown node %s '%.40s' %s",
                 is_flag ? "flag" : "state", word, is_flag ? "is skipped" : "gives no CPUs");
    return is_flag ? NODES_OPEN : NODES_UNKNOWN;
}

/* Up to 20.11 a mark stands for a flag: idle*, mixed$, allocated+. */
static enum slurm_availability cut_mark(char *word)
{
    char *mark = word + strcspn(word, "*~#%$@^!-");
    enum slurm_availability availability = *mark == '*'   ? NODES_DOWN
                                           : *mark == '%' ? NODES_BLOCKED
                                           : *mark == '$' ? NODES_RESERVED
                                                          : NODES_OPEN;
    *mark = '\0';
    return availability;
}

struct slurm_state slurm_read_state(const struct slurm *slurm, char *text)
{
    struct slurm_state state = {text_ends_with(text, "+") ? NODES_BLOCKED : NODES_OPEN,
                                strcasestr(text, "completing") != NULL};
    /* A node that is off to save power, or boots for a job, is not expected to respond. */
    bool saves_power = strcasestr(text, "+powered_down") || strcasestr(text, "+powering_");
    bool is_flag = false;
    for (char *word; (word = text_next_word(&text, "+")); is_flag = true) {
        if (saves_power && strcasecmp(word, "not_responding") == 0)
            continue;
        enum slurm_availability marked = cut_mark(word);
        state.availability = (enum slurm_availability)max64(
            state.availability, max64(marked, availability_of(slurm, word, is_flag)));
    }
    return state;
}

static int find_node(struct slurm *slurm, const char *name, uint32_t *number, struct error *err)
{
    size_t known = slurm->node_names.count;
    if (++slurm->node_mentions > MENTIONS_LIMIT || known == NODES_LIMIT)
        return fail(err, "more than the limit of %d nodes, or %d in all lists together",
                    NODES_LIMIT, MENTIONS_LIMIT);
    *number = intern_add(&slurm->node_names, name);
    if (*number == known)
        *APPEND(slurm->nodes, known) = (struct slurm_node){
            .index = NOT_FOUND,
            .cpus = UNKNOWN,
            .allocated_cpus = UNKNOWN,
            .memory_mb = UNKNOWN,
        };
    return 0;
}

struct node_list {
    struct slurm *slurm;
    uint32_t *nodes;
    size_t count;
};

static int add_to_list(void *context, const char *name, struct error *err)
{
    struct node_list *list = context;
    return find_node(list->slurm, name, APPEND(list->nodes, list->count), err);
}

int slurm_list_nodes(struct slurm *slurm, const char *text, uint32_t **nodes, size_t *count,
                     struct error *err)
{
    struct node_list list = {.slurm = slurm};
    if (!slurm_is_none(text) && slurm_expand_hosts(text, add_to_list, &list, err) < 0) {
        free(list.nodes);
        return -1;
    }
    *nodes = list.nodes;
    *count = list.count;
    return 0;
}

/* NULL for none. */
static const char *keep(struct slurm *slurm, const char *text)
{
    return slurm_is_none(text) ? NULL : arena_strdup(&slurm->arena, text);
}

/* Slurm ends a reason with its author and time: [root@1798516431]. */
static const char *reason_in(char *rest)
{
    if (!text_starts_with(rest, "Reason="))
        return "";
    for (char *stamp = rest; (stamp = strstr(stamp, " [")); stamp++)
        if (stamp[1 + strcspn(stamp + 1, "@] ")] == '@') {
            *stamp = '\0';
            break;
        }
    return rest + strlen("Reason=");
}

static int64_t count_in(const char *text, int64_t otherwise)
{
    return min64(slurm_amount(text, otherwise), CORES_LIMIT);
}

/* Thousands of nodes are in a few states. */
static struct slurm_state find_state(struct slurm *slurm, char *text)
{
    size_t known = slurm->state_texts.count;
    uint32_t number = intern_add(&slurm->state_texts, text);
    if (number == known)
        *APPEND(slurm->states, known) = slurm_read_state(slurm, text);
    return slurm->states[number];
}

static int read_node(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    if (!text_starts_with(line, "NodeName=")) /* a reason may have further lines */
        return 0;
    char *field[KEY_COUNT], *rest = slurm_pick(line, keys, KEY_COUNT, field);
    uint32_t number;
    if (find_node(slurm, field[NodeName], &number, err) < 0)
        return -1;
    struct slurm_node *node = &slurm->nodes[number];
    if (slurm_count(field[CPUTot], "CPU count", CORES_LIMIT, &node->cpus, err) < 0 ||
        slurm_count(field[CPUAlloc], "CPU count", CORES_LIMIT, &node->allocated_cpus, err) < 0)
        return -1;
    node->state = find_state(slurm, field[State]);
    node->queues = slurm_queue_set(slurm, field[Partitions]);
    node->memory_mb = slurm_amount(field[RealMemory], UNKNOWN);
    node->allocated_memory_mb = slurm_amount(field[AllocMem], 0);
    node->system_memory_mb = min64(slurm_amount(field[MemSpecLimit], 0), AMOUNT_LIMIT);
    node->sockets = max64(count_in(field[Sockets], 1), 1);
    /* slurm.conf may count a core as one CPU, whatever its threads. */
    bool counts_threads = node->cpus > node->sockets * count_in(field[CoresPerSocket], node->cpus);
    node->threads = counts_threads ? max64(count_in(field[ThreadsPerCore], 1), 1) : 1;
    int64_t kept_cpus = count_in(field[CoreSpecCount], 0) * node->threads;
    node->system_cpus = max64(node->cpus - count_in(field[CPUEfctv], node->cpus - kept_cpus), 0);
    node->platform = keep(slurm, field[Arch]);
    node->reason = keep(slurm, reason_in(rest));
    field[Owner][strcspn(field[Owner], "(")] = '\0';
    node->owner = keep(slurm, field[Owner]);
    node->has_label = !slurm_is_none(field[MCS_label]);
    node->shows_gpus = *field[Gres] != '\0';
    node->gpus = keep(slurm, field[Gres]);
    node->used_gpus = node->gpus ? keep(slurm, field[GresUsed]) : NULL;
    return 0;
}

static int check_not_empty(void *context, struct error *err)
{
    return ((struct slurm *)context)->node_names.count ? 0 : fail(err, "no node is listed");
}

struct command slurm_nodes_command(struct slurm *slurm)
{
    /* Only --details adds the GPUs in use. */
    static const char *const argv[] = {"scontrol", "--all", "--oneliner", "--details",
                                       "show",     "node",  NULL};
    static const char *const older[] = {"scontrol", "--all", "--oneliner", "show", "node", NULL};
    return (struct command){.argv = runner_can_answer(slurm->query->runner, argv) ? argv : older,
                            .need = COMMAND_OPTIONAL,
                            .on_line = read_node,
                            .on_end = check_not_empty,
                            .context = slurm};
}

void slurm_forget_nodes(struct slurm *slurm)
{
    intern_free(&slurm->node_names);
    free(slurm->nodes);
    slurm->node_names = (struct intern_table){0};
    slurm->nodes = NULL;
}

static enum node_state state_of(const struct slurm_node *node, int64_t usable_cpus)
{
    if (node->state.availability >= NODES_DOWN)
        return node->state.availability == NODES_DOWN ? NODE_DOWN : NODE_OTHER;
    enum node_state use = node->allocated_cpus == UNKNOWN
                              ? NODE_FREE
                              : node_state_by_use(node->allocated_cpus, usable_cpus);
    /* Slurm gives the CPUs of a completing job back at once. */
    if (use == NODE_IDLE ? node->state.completing : node->full)
        use = NODE_BUSY;
    return node->state.availability == NODES_DRAINING && use != NODE_BUSY ? NODE_OFFLINE : use;
}

static void describe_memory(const struct slurm *slurm, const struct slurm_node *from,
                            struct node *node)
{
    if (from->memory_mb == UNKNOWN)
        return;
    /* 1 MB is what Slurm assumes where slurm.conf gives none. AllocMem stays 0 unless booked. */
    bool is_real = from->memory_mb > 1 || slurm->config.books_memory;
    int64_t usable = max64(from->memory_mb - from->system_memory_mb, 0);
    node->system_memory_mb = from->system_memory_mb;
    if (is_real)
        node->size.of[RESOURCE_MEMORY] = from->memory_mb;
    if (is_real || from->allocated_memory_mb > 0)
        node->free.of[RESOURCE_MEMORY] = max64(usable - from->allocated_memory_mb, 0);
}

static void describe_gpus(const struct slurm *slurm, const struct slurm_node *from,
                          struct node *node)
{
    if (!from->shows_gpus && !slurm->config.lacks_gpus)
        return;
    struct resources all = {0}, used = {0};
    slurm_add_gpus(slurm->cluster, from->gpus ? from->gpus : "", 1, true, &all);
    slurm_add_gpus(slurm->cluster, from->used_gpus ? from->used_gpus : "", 1, false, &used);
    bool is_told = from->used_gpus || from->allocated_cpus == 0;
    for (enum resource gpus = RESOURCE_GPUS; gpus < slurm->cluster->resource_count; gpus++) {
        node->size.of[gpus] = all.of[gpus];
        node->free.of[gpus] =
            is_told || all.of[gpus] == 0 ? max64(all.of[gpus] - used.of[gpus], 0) : UNKNOWN;
    }
}

static uint32_t describe_node(const struct slurm *slurm, const struct slurm_node *from,
                              const char *name)
{
    static const enum node_availability availabilities[] = {
        NODE_OPEN, NODE_BLOCKED, NODE_BLOCKED, NODE_DRAINING, NODE_ABSENT, NODE_ABSENT};
    int64_t usable = max64(from->cpus - from->system_cpus, 0), allocated = from->allocated_cpus;
    struct node node = node_of_cpus(name, from->cpus,
                                    from->full             ? 0
                                    : allocated == UNKNOWN ? UNKNOWN
                                                           : max64(usable - allocated, 0));
    node.queues = from->queues;
    node.reason = from->reason ? from->reason : "";
    node.platform = from->platform ? from->platform : "";
    node.state = state_of(from, usable);
    /* The flag tells neither how much is reserved nor for whom. */
    node.availability = from->state.availability == NODES_RESERVED && slurm->knows_reservations
                            ? NODE_OPEN
                            : availabilities[from->state.availability];
    if (node.availability >= NODE_DRAINING)
        node.total_cpus = node.availability == NODE_DRAINING ? allocated : 0;
    node.system_cpus = from->system_cpus;
    node.exclusive = slurm->config.books_nodes;
    bool by_socket = slurm->config.books_sockets && from->sockets > 0;
    node.cpus_per_core = (uint32_t)max64(by_socket ? usable / from->sockets : from->threads, 1);
    describe_memory(slurm, from, &node);
    describe_gpus(slurm, from, &node);
    return cluster_add_node(slurm->cluster, &node);
}

void slurm_describe_nodes(struct slurm *slurm)
{
    for (size_t i = 0; i < slurm->node_names.count; i++)
        if (slurm->nodes[i].queues != NO_QUEUES)
            slurm->nodes[i].index =
                describe_node(slurm, &slurm->nodes[i], slurm->node_names.items[i].text);
}
