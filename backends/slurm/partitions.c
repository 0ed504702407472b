/* Reads `scontrol show partition`: each queue's state, default job, limits and access rules. */
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "backends/slurm/slurm.h"

#define PARTITIONS_LIMIT 10000

/* clang-format off */
#define KEYS(X) \
    X(PartitionName) X(AllowGroups) X(AllowAccounts) X(DenyAccounts) X(AllowQos) X(DenyQos) \
    X(AllocNodes) X(QoS) X(DefaultTime) X(ExclusiveUser) X(Exclusive) X(GraceTime) X(MaxNodes) \
    X(MaxTime) X(MinNodes) X(MaxCPUsPerNode) X(MaxCPUsPerSocket) X(Nodes) X(PriorityTier) \
    X(RootOnly) X(ReqResv) X(OverSubscribe) X(PreemptMode) X(State) X(TotalCPUs) \
    X(SelectTypeParameters) X(JobDefaults) X(DefMemPerCPU) X(DefMemPerNode) X(MaxMemPerCPU) \
    X(MaxMemPerNode) X(TRESBillingWeights)
/* clang-format on */

SLURM_KEYS(KEYS);

static int read_partition(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    if (!text_starts_with(line, "PartitionName="))
        return 0;
    char **field = arena_alloc(&slurm->arena, KEY_COUNT * sizeof *field);
    slurm_pick(arena_strdup(&slurm->arena, line), keys, KEY_COUNT, field);
    if (!*field[PartitionName] || !*field[State] || !*field[MaxTime])
        return fail(err, "a partition has no name, State or MaxTime");
    if (slurm->partition_count == PARTITIONS_LIMIT)
        return fail(err, "more than the limit of %d partitions", PARTITIONS_LIMIT);
    const char *forced = text_starts_with(field[OverSubscribe], "FORCE:")
                             ? field[OverSubscribe] + strlen("FORCE:")
                             : "";
    *APPEND(slurm->partitions, slurm->partition_count) = (struct slurm_partition){
        .fields = field,
        .qos = slurm_is_none(field[QoS]) ? "" : field[QoS],
        .preempt_mode = field[PreemptMode],
        .tier = slurm_amount(field[PriorityTier], 1),
        .grace_s = slurm_amount(field[GraceTime], 0),
        .jobs_per_cpu = max64(min64(slurm_amount(forced, 1), UINT16_MAX), 1),
        .forces_sharing = *forced != '\0',
        .cpus_per_node = slurm_amount(field[MaxCPUsPerNode], UNLIMITED),
        .cpus_per_socket = slurm_amount(field[MaxCPUsPerSocket], UNLIMITED),
        /* 26.05 has one key, Exclusive, for what were several. */
        .whole_nodes = text_equal(field[OverSubscribe], "EXCLUSIVE") ||
                       text_listed(field[Exclusive], WORDS("NODE", "TOPO")),
        .one_user_per_node =
            text_equal(field[ExclusiveUser], "YES") || text_equal(field[Exclusive], "USER"),
    };
    return 0;
}

static int check_not_empty(void *context, struct error *err)
{
    return ((struct slurm *)context)->partition_count ? 0 : fail(err, "no partition is listed");
}

struct command slurm_partitions_command(struct slurm *slurm)
{
    static const char *const argv[] = {"scontrol", "--all",     "--oneliner",
                                       "show",     "partition", NULL};
    return (struct command){.argv = argv,
                            .need = COMMAND_OPTIONAL,
                            .on_line = read_partition,
                            .on_end = check_not_empty,
                            .context = slurm};
}

int slurm_list_queue(struct slurm *slurm, uint32_t index, const char *state, const char *max_time,
                     const char *default_time, struct error *err)
{
    static const char *const words[] = {[STATUS_PRODUCTION] = "up",
                                        [STATUS_QUEUEING] = "down",
                                        [STATUS_DRAINING] = "drain",
                                        [STATUS_CLOSED] = "inactive"};
    struct queue *queue = &slurm->cluster->queues[index];
    queue->listed = true;
    queue->status = STATUS_PRODUCTION;
    while (queue->status < STATUS_CLOSED && strcasecmp(state, words[queue->status]) != 0)
        queue->status++;
    if (strcasecmp(state, words[queue->status]) != 0)
        warnings_add(slurm->query->warnings,
                     "partitions in the unknown state '%.40s' count as closed", state);
    if (slurm_time_limit(max_time, &queue->max_walltime_s, err) < 0 ||
        (*default_time && slurm_time_limit(default_time, &queue->default_walltime_s, err) < 0))
        return -1;
    /* DefaultTime counts as the job's own request, which a QOS may refuse. */
    queue->keeps_default_walltime = is_finite(queue->default_walltime_s);
    if (queue->default_walltime_s == UNKNOWN)
        queue->default_walltime_s = queue->max_walltime_s;
    return 0;
}

static uint32_t set_of(struct slurm *slurm, uint32_t queue)
{
    return cluster_queue_set(slurm->cluster, &queue, 1);
}

static void add_limit(struct slurm *slurm, uint32_t queue, enum limit_kind kind,
                      enum resource resource, int64_t most, enum key key)
{
    if (most != UNLIMITED)
        cluster_add_limit(
            slurm->cluster,
            &(struct limit){kind, resource, most, set_of(slurm, queue), .source = keys[key]});
}

/* With no default, a job takes all the memory of its nodes. */
static void describe_memory(struct slurm *slurm, uint32_t index, struct slurm_memory usual,
                            struct slurm_memory most)
{
    const struct slurm_config *config = &slurm->config;
    struct queue *queue = &slurm->cluster->queues[index];
    struct shape *job = &queue->default_job;
    usual = usual.mb ? usual : config->default_memory;
    most = most.mb ? most : config->max_memory;
    queue->ignores_memory = config->known && !config->books_memory;
    job->need.of[RESOURCE_MEMORY] = usual.mb * (usual.per_cpu ? 1 : max64(job->pieces, 1));
    job->memory_unit = usual.mb               ? usual.per_cpu ? MEMORY_PER_CPU : MEMORY_PER_JOB
                       : config->books_memory ? MEMORY_WHOLE_NODE
                                              : MEMORY_PER_JOB;
    if (most.per_cpu)
        queue->max_memory_per_cpu_mb = most.mb;
    else if (most.mb)
        add_limit(slurm, index, LIMIT_PER_NODE, RESOURCE_MEMORY, most.mb, MaxMemPerNode);
}

/* Weights read CPU=1.0,Mem=0.25G: the unit of memory is that which the weight is for. */
static double billing_per_cpu(const struct slurm *slurm, char *weights, const struct shape *job)
{
    if (slurm_is_none(weights))
        return 1;
    double billing = 0, mb = (double)job->need.of[RESOURCE_MEMORY];
    for (char *item, *part[2], *unit; (item = text_next_word(&weights, ","));) {
        if (text_split(item, '=', part, 2) < 2 || !slurm_lists("cpu,mem,node", item))
            continue;
        double points = strtod(part[1], &unit);
        if (strcasecmp(item, "mem") == 0)
            points *= mb / (*unit == 'K'   ? 0x1p-10
                            : *unit == 'G' ? 0x1p10
                            : *unit == 'T' ? 0x1p20
                                           : 1);
        billing = slurm->config.bills_the_most ? fmax(billing, points) : billing + points;
    }
    return isfinite(billing) ? fmax(billing, 0) : 0;
}

static void describe_partition(struct slurm *slurm, struct slurm_partition *partition)
{
    char **field = partition->fields;
    struct queue *queue = &slurm->cluster->queues[partition->queue];
    struct shape *job = &queue->default_job;
    int64_t least_nodes = min64(slurm_amount(field[MinNodes], 0), CORES_LIMIT);
    if (least_nodes > 1) {
        job->need.of[RESOURCE_CORES] = least_nodes;
        job->pieces = (uint32_t)least_nodes;
        job->apart = true;
    }
    job->whole_nodes = partition->whole_nodes;
    queue->priority = partition->tier;
    queue->cpus_per_gpu = max64(slurm_amount_in(field[JobDefaults], "DefCpuPerGPU"), 0);
    queue->memory_per_gpu_mb = max64(slurm_amount_in(field[JobDefaults], "DefMemPerGPU"), 0);
    describe_memory(slurm, partition->queue,
                    slurm_memory_of(field[DefMemPerCPU], field[DefMemPerNode]),
                    slurm_memory_of(field[MaxMemPerCPU], field[MaxMemPerNode]));
    partition->billing_per_cpu = billing_per_cpu(slurm, field[TRESBillingWeights], job);
    add_limit(slurm, partition->queue, LIMIT_PER_JOB, RESOURCE_NODES,
              slurm_amount(field[MaxNodes], UNLIMITED), MaxNodes);
    add_limit(slurm, partition->queue, LIMIT_PER_NODE, RESOURCE_CORES, partition->cpus_per_node,
              MaxCPUsPerNode);

    static const enum key unjudged[] = {AllocNodes, SelectTypeParameters};
    for (size_t i = 0; i < COUNT_OF(unjudged); i++)
        if (!slurm_is_none(field[unjudged[i]]) && !text_equal(field[unjudged[i]], "ALL"))
            cluster_note_policy(slurm->cluster, POLICY_UNJUDGED, "%s=%s of the partition %s",
                                keys[unjudged[i]], field[unjudged[i]], queue->name);
}

int slurm_describe_partitions(struct slurm *slurm, bool lists_queues, struct error *err)
{
    struct cluster *cluster = slurm->cluster;
    for (size_t i = 0; i < slurm->partition_count; i++) {
        struct slurm_partition *partition = &slurm->partitions[i];
        char **field = partition->fields;
        partition->queue = cluster_queue(cluster, field[PartitionName]);
        if (lists_queues && slurm_list_queue(slurm, partition->queue, field[State], field[MaxTime],
                                             field[DefaultTime], err) < 0)
            return fail_within(err, "scontrol show partition");
        describe_partition(slurm, partition);
        cluster_note_policy(cluster, POLICY_READ, "partitions");
    }
    return 0;
}

/* Slurm ignores the list that denies where there is one that allows. */
static void admit(struct slurm *slurm, const struct slurm_partition *partition, enum holder holder,
                  enum key allowed, enum key denied)
{
    char *list = partition->fields[allowed];
    bool excludes = slurm_is_none(list) || text_equal(list, "ALL");
    if (excludes && (denied == KEY_COUNT || slurm_is_none(list = partition->fields[denied])))
        return;
    struct owner_term *terms = NULL;
    size_t count = 0;
    /* Someone who has no association gets the QOS "normal". */
    if (holder == HOLDER_QOS && slurm_lists(list, "normal"))
        *APPEND(terms, count) = (struct owner_term){holder, "", excludes};
    for (char *name; (name = text_next_word(&list, ","));)
        *APPEND(terms, count) = (struct owner_term){holder, name, excludes};
    cluster_admit_only(slurm->cluster, set_of(slurm, partition->queue), terms, count,
                       keys[excludes ? denied : allowed]);
    free(terms);
}

static bool has_list(const struct slurm_partition *partition, enum key allowed, enum key denied)
{
    return !slurm_is_none(partition->fields[denied]) ||
           !text_listed(partition->fields[allowed], WORDS("", "ALL"));
}

void slurm_describe_access(struct slurm *slurm, const char *accounts_problem,
                           const char *qos_problem)
{
    /* From 23.02 an account covers those beneath it, and counts only where it is enforced. */
    bool is_old = slurm->config.release < 2302;
    bool checks_accounts = slurm->config.known && (is_old || slurm->config.enforces_associations);
    for (size_t i = 0; i < slurm->partition_count; i++) {
        const struct slurm_partition *partition = &slurm->partitions[i];
        uint32_t queues = set_of(slurm, partition->queue);
        static const enum key closing[] = {RootOnly, ReqResv};
        for (size_t nth = 0; nth < COUNT_OF(closing); nth++)
            if (text_equal(partition->fields[closing[nth]], "YES"))
                add_limit(slurm, partition->queue, LIMIT_ACCESS, RESOURCE_JOBS, 0, closing[nth]);
        admit(slurm, partition, HOLDER_ANY_GROUP, AllowGroups, KEY_COUNT);

        if (checks_accounts && !accounts_problem)
            admit(slurm, partition, is_old ? HOLDER_OWN_ACCOUNT : HOLDER_ACCOUNT, AllowAccounts,
                  DenyAccounts);
        else if (checks_accounts && has_list(partition, AllowAccounts, DenyAccounts))
            slurm_cannot_read(slurm, queues, "associations", accounts_problem);
        if (slurm->config.has_database && !qos_problem)
            admit(slurm, partition, HOLDER_QOS, AllowQos, DenyQos);
        else if (slurm->config.has_database && has_list(partition, AllowQos, DenyQos))
            slurm_cannot_read(slurm, queues, "QOS", qos_problem);
    }
}

/* The partition's totals give their CPUs. Their threads and memory are not known. */
static void add_hidden(struct slurm *slurm, const struct slurm_partition *partition,
                       const uint32_t *nodes, size_t count)
{
    int64_t cpus = slurm_amount(partition->fields[TotalCPUs], 0), unsized = 0;
    for (size_t i = 0; i < count; i++) {
        cpus -= max64(slurm->nodes[nodes[i]].cpus, 0);
        unsized += slurm->nodes[nodes[i]].cpus == UNKNOWN;
    }
    for (size_t i = 0; i < count; i++) {
        struct slurm_node *node = &slurm->nodes[nodes[i]];
        if (node->cpus == UNKNOWN && node->queues == NO_QUEUES && cpus > 0 && unsized > 0) {
            node->cpus = min64(cpus / unsized--, CORES_LIMIT);
            cpus -= node->cpus;
            node->allocated_cpus = 0;
            node->hidden = true;
        }
        if (node->hidden)
            node->queues = slurm_set_with(slurm, node->queues, partition->queue);
    }
}

int slurm_add_sleeping_nodes(struct slurm *slurm, struct error *err)
{
    for (size_t i = 0; slurm->config.hides_sleeping_nodes && i < slurm->partition_count; i++) {
        const char *list = slurm->partitions[i].fields[Nodes];
        uint32_t *nodes;
        size_t count;
        if (slurm_list_nodes(slurm, list, &nodes, &count, err) < 0)
            return fail_within(err, "scontrol show partition");
        add_hidden(slurm, &slurm->partitions[i], nodes, count);
        free(nodes);
    }
    return 0;
}
