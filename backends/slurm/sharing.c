/* How a new job may share a node with those on it: MaxCPUsPerNode, OverSubscribe, nodes of one
 * user, and preemption. squeue gives a job's sums, so each of its nodes is taken to hold an equal
 * part. */
#include <stdlib.h>

#include "backends/slurm/slurm.h"

/* A job that is given longer than this to end frees nothing now. */
#define LONGEST_GRACE_S 30

/* A job on a node. */
struct resident {
    const struct job *job;
    const struct slurm_partition *partition; /* or NULL */
    int64_t parts;
};

struct residents {
    struct resident *items;
    size_t count;
};

struct sharing {
    struct slurm *slurm;
    const struct slurm_partition **partitions; /* by queue; may be NULL */
    struct residents *of_node;                 /* by index in the cluster */
};

static int find_residents(struct sharing *sharing, struct error *err)
{
    struct slurm *slurm = sharing->slurm;
    for (size_t i = 0; i < slurm->place_count; i++) {
        const struct job *job = &slurm->cluster->jobs[slurm->places[i].job];
        const struct queue_set *set = &slurm->cluster->queue_sets[job->queues];
        uint32_t *nodes;
        size_t count;
        if ((job->state != JOB_RUNNING && job->state != JOB_SUSPENDED) || set->count == 0)
            continue;
        if (slurm_list_nodes(slurm, slurm->places[i].nodes, &nodes, &count, err) < 0)
            return fail_within(err, "squeue");
        for (size_t nth = 0; nth < count; nth++) {
            uint32_t index = slurm->nodes[nodes[nth]].index;
            if (index != NOT_FOUND)
                *APPEND(sharing->of_node[index].items, sharing->of_node[index].count) =
                    (struct resident){job, sharing->partitions[set->members[0]], (int64_t)count};
        }
        free(nodes);
    }
    return 0;
}

static struct node_rule rule_for(struct cluster *cluster, enum node_rule_kind kind, int64_t cpus,
                                 const struct slurm_partition *partition)
{
    uint32_t queues =
        partition ? cluster_queue_set(cluster, &(uint32_t){partition->queue}, 1) : ALL_QUEUES;
    return (struct node_rule){kind, RESOURCE_CORES, cpus, .queues = queues};
}

/* `user` may be NULL, for nobody; `partition`, for all. */
static void leave_to(struct cluster *cluster, uint32_t node, const char *user,
                     const struct slurm_partition *partition)
{
    struct node_rule rule = rule_for(cluster, NODE_LEAVES, 0, partition);
    if (user)
        rule.among =
            cluster_owner_set(cluster, &(struct owner_term){HOLDER_USER, user, true}, 1, EVERYONE);
    if (cluster->nodes[node].free.of[RESOURCE_CORES] != 0)
        cluster_add_node_rule(cluster, node, rule);
}

/* NULL if there are several. */
static const char *only_user(const struct cluster *cluster, const struct residents *residents)
{
    const char *user = cluster->owners[residents->items[0].job->owner].user;
    for (size_t i = 1; i < residents->count; i++)
        if (!text_equal(user, cluster->owners[residents->items[i].job->owner].user))
            return NULL;
    return user;
}

/* Jobs that must share their CPUs and jobs that need not are never on one node. */
static bool keeps_apart(const struct residents *residents, const struct slurm_partition *partition)
{
    for (const struct resident *at = residents->items;
         at != END_OF(residents->items, residents->count); at++)
        if (at->job->state == JOB_RUNNING && at->partition &&
            (partition->forces_sharing ? !at->partition->forces_sharing
                                       : at->partition->jobs_per_cpu > 1))
            return true;
    return false;
}

static void share_cpus(struct sharing *sharing, const struct slurm_node *node,
                       const struct slurm_partition *partition)
{
    struct cluster *cluster = sharing->slurm->cluster;
    const struct residents *residents = &sharing->of_node[node->index];
    /* Jobs that take turns at their CPUs show as suspended. */
    bool take_turns = partition->jobs_per_cpu > 1 && slurm_lists(partition->preempt_mode, "GANG");
    int64_t own = 0, others = 0;
    for (const struct resident *at = residents->items;
         at != END_OF(residents->items, residents->count); at++)
        if (at->job->state == JOB_RUNNING || (take_turns && at->partition == partition))
            *(at->partition == partition ? &own : &others) += divide_up(at->job->cores, at->parts);

    int64_t most = min64(partition->cpus_per_node,
                         capped_product(partition->cpus_per_socket, max64(node->sockets, 1)));
    if (most != UNLIMITED)
        cluster_add_node_rule(cluster, node->index,
                              rule_for(cluster, NODE_LEAVES, max64(most - own, 0), partition));
    if (partition->jobs_per_cpu > 1) { /* only a partition's own jobs share a CPU */
        int64_t cpus = node->cpus - node->system_cpus - min64(others, node->allocated_cpus);
        int64_t idle = cluster->nodes[node->index].free.of[RESOURCE_CORES];
        int64_t more = max64(cpus * partition->jobs_per_cpu - own - idle, 0);
        cluster_add_node_rule(cluster, node->index, rule_for(cluster, NODE_ADDS, more, partition));
    }
    const struct slurm_config *config = &sharing->slurm->config;
    if (!config->preempts_by_tier && !config->preempts_by_qos && keeps_apart(residents, partition))
        cluster_add_node_rule(cluster, node->index, rule_for(cluster, NODE_LEAVES, 0, partition));
    if (partition->one_user_per_node && !node->owner && residents->count > 0)
        leave_to(cluster, node->index, only_user(cluster, residents), partition);
}

/* A job that is suspended keeps its memory and GPUs. */
static void add_victim(const struct slurm *slurm, const struct resident *victim, const char *mode,
                       struct resources *freed)
{
    const struct cluster *cluster = slurm->cluster;
    bool ends = slurm_lists(mode, "CANCEL") || slurm_lists(mode, "REQUEUE");
    if (victim->job->state != JOB_RUNNING || !(ends || slurm_lists(mode, "SUSPEND")) ||
        (ends && cluster->now - victim->job->start_time < slurm->config.preempt_exempt_s))
        return;
    struct shape shape = cluster_job_shape(cluster, victim->job);
    enum resource end = ends ? cluster->resource_count : RESOURCE_MEMORY;
    for (enum resource resource = RESOURCE_CORES; resource < end; resource++)
        if (resource != RESOURCE_NODES && resource != RESOURCE_WALLTIME)
            freed->of[resource] += max64(shape.need.of[resource], 0) / victim->parts;
}

/* Jobs that share CPUs free no more than the node has. */
static void offer(struct cluster *cluster, uint32_t index, struct node_rule rule,
                  const struct resources *freed)
{
    for (rule.resource = RESOURCE_CORES; rule.resource < cluster->resource_count; rule.resource++) {
        const struct node *node = &cluster->nodes[index];
        rule.amount = min64(freed->of[rule.resource],
                            node->size.of[rule.resource] - node->free.of[rule.resource]);
        if (rule.amount > 0)
            cluster_add_node_rule(cluster, index, rule);
    }
}

static void preempt_by_tier(struct sharing *sharing, uint32_t node,
                            const struct slurm_partition *partition)
{
    const struct residents *residents = &sharing->of_node[node];
    struct cluster *cluster = sharing->slurm->cluster;
    struct resources freed = {0};
    for (const struct resident *at = residents->items;
         at != END_OF(residents->items, residents->count); at++)
        if (at->partition && at->partition->tier < partition->tier &&
            at->partition->grace_s <= LONGEST_GRACE_S)
            add_victim(sharing->slurm, at, at->partition->preempt_mode, &freed);
    if (freed.of[RESOURCE_CORES] > 0)
        offer(cluster, node, rule_for(cluster, NODE_ADDS, 0, partition), &freed);
}

static void preempt_by_qos(struct sharing *sharing, uint32_t node, const struct slurm_qos *qos)
{
    const struct residents *residents = &sharing->of_node[node];
    struct slurm *slurm = sharing->slurm;
    struct resources freed = {0};
    for (const struct resident *at = residents->items;
         at != END_OF(residents->items, residents->count); at++) {
        const struct slurm_qos *victim =
            slurm_find_qos(slurm, slurm->cluster->owners[at->job->owner].qos);
        if (victim && victim != qos && slurm_lists(qos->preempts, victim->name) &&
            victim->grace_s <= LONGEST_GRACE_S)
            add_victim(slurm, at,
                       text_equal(victim->preempt_mode, "cluster") ? slurm->config.preempt_mode
                                                                   : victim->preempt_mode,
                       &freed);
    }
    struct node_rule rule = rule_for(slurm->cluster, NODE_ADDS, 0, NULL);
    if (freed.of[RESOURCE_CORES] == 0)
        return;
    rule.among = cluster_owner_set(slurm->cluster,
                                   &(struct owner_term){HOLDER_QOS, qos->name, false}, 1, EVERYONE);
    offer(slurm->cluster, node, rule, &freed);
}

static void share_node(struct sharing *sharing, const struct slurm_node *node)
{
    struct slurm *slurm = sharing->slurm;
    struct cluster *cluster = slurm->cluster;
    for (size_t i = 0; i < cluster->queue_sets[node->queues].count; i++) {
        const struct slurm_partition *partition =
            sharing->partitions[cluster->queue_sets[node->queues].members[i]];
        if (partition)
            share_cpus(sharing, node, partition);
        if (partition && slurm->config.preempts_by_tier)
            preempt_by_tier(sharing, node->index, partition);
    }
    for (size_t i = 0; slurm->config.preempts_by_qos && i < slurm->qos_names.count; i++)
        if (*slurm->qos[i].preempts)
            preempt_by_qos(sharing, node->index, &slurm->qos[i]);
}

static bool depends_on_jobs(const struct slurm *slurm)
{
    bool depends = slurm->config.preempts_by_tier || slurm->config.preempts_by_qos;
    for (const struct slurm_partition *at = slurm->partitions;
         at != END_OF(slurm->partitions, slurm->partition_count); at++)
        depends |= at->cpus_per_node != UNLIMITED || at->cpus_per_socket != UNLIMITED ||
                   at->forces_sharing || at->one_user_per_node;
    return depends;
}

static void add_own_rules(struct cluster *cluster, const struct slurm_node *node)
{
    if (node->owner)
        leave_to(cluster, node->index, node->owner, NULL);
    if (node->hidden)
        cluster_note_policy(cluster, POLICY_UNREAD,
                            "sleeping cloud nodes: Slurm shows them with PrivateData=cloud");
    else if (node->has_label)
        cluster_note_policy(cluster, POLICY_UNREAD, "who may use the nodes that have an MCS label");
    if (node->hidden || node->has_label)
        cluster_add_node_rule(cluster, node->index, rule_for(cluster, NODE_LEAVES, UNKNOWN, NULL));
}

int slurm_describe_sharing(struct slurm *slurm, struct error *err)
{
    struct cluster *cluster = slurm->cluster;
    struct sharing sharing = {slurm, xcalloc(cluster->queue_count, sizeof(void *)),
                              xcalloc(cluster->node_count, sizeof *sharing.of_node)};
    for (size_t i = 0; i < slurm->partition_count; i++)
        sharing.partitions[slurm->partitions[i].queue] = &slurm->partitions[i];
    bool shares = !slurm_jobs_are_plain(slurm) && depends_on_jobs(slurm);
    int result = shares ? find_residents(&sharing, err) : 0;
    for (size_t i = 0; result == 0 && i < slurm->node_names.count; i++) {
        if (slurm->nodes[i].index == NOT_FOUND)
            continue;
        add_own_rules(cluster, &slurm->nodes[i]);
        if (shares)
            share_node(&sharing, &slurm->nodes[i]);
    }
    for (size_t i = 0; i < cluster->node_count; i++)
        free(sharing.of_node[i].items);
    free(sharing.of_node);
    free(sharing.partitions);
    return result;
}
