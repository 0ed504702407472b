#include "backends/sge/hosts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

enum sge_condition sge_condition_of(const char *letters, struct warnings *warnings)
{
    if (letters[strspn(letters, "uadDsCSAEcoP")])
        warnings_add(warnings,
                     "qstat: queue instances in the unknown state '%.20s' count as closed",
                     letters);
    if (strchr(letters, 'u'))
        return SGE_UNREACHABLE;
    if (strpbrk(letters, "dDsC"))
        return SGE_DISABLED;
    if (letters[strspn(letters, "a")])
        return SGE_FAULTY;
    return *letters ? SGE_OVERLOADED : SGE_OPEN;
}

char *sge_fold_host(char *name)
{
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return name;
}

uint32_t sge_host(struct sge_hosts *hosts, char *name)
{
    uint32_t index = intern_add(&hosts->names, sge_fold_host(name));
    if (index == hosts->count)
        *APPEND(hosts->items, hosts->count) = (struct sge_host){NOT_FOUND, UNKNOWN, UNLIMITED};
    return index;
}

static void raise_queue(struct queue *queue, const struct sge_instance_report *report)
{
    queue->listed = true;
    if (queue->status != STATUS_PRODUCTION)
        queue->status = queue_status_of(true, sge_is_open(report->condition));
    /* A job that asks for no limit gets that of the instance. */
    queue->max_walltime_s = max64(queue->max_walltime_s, report->walltime_s);
    queue->default_walltime_s = queue->max_walltime_s;
    queue->max_cputime_s = max64(queue->max_cputime_s, report->cputime_s);
    queue->default_cputime_s = queue->max_cputime_s;
}

void sge_add_instance(struct sge_hosts *hosts, const struct sge_instance_report *report)
{
    struct sge_host *host = &hosts->items[report->host];
    /* The slots of an advance reservation still show as left. */
    int64_t idle_reserved = max64(report->reserved - report->used, 0);
    int64_t left = report->slots - report->used - idle_reserved;
    if (report->limiter)
        left = min64(left, report->slots_left);
    if (report->limiter == 'h')
        host->slots_left = report->slots_left;
    if (report->limiter == 'g') {
        hosts->has_global_limit = true;
        hosts->global_slots_left = max64(report->slots_left, 0);
    }
    if (report->host_cpus > 0)
        host->cpus = report->host_cpus;

    *APPEND(hosts->instances, hosts->instance_count) = (struct sge_instance){
        .queue = report->queue,
        .next = host->first_instance,
        .slots = (int32_t)report->slots,
        .used = (int32_t)report->used,
        .reserved = (int32_t)idle_reserved,
        .free = report->condition == SGE_OPEN ? (int32_t)max64(left, 0) : 0,
        .condition = report->condition,
    };
    host->first_instance = (uint32_t)hosts->instance_count - 1;
    hosts->used_slots += report->used;
    raise_queue(&hosts->cluster->queues[report->queue], report);
}

/* A host as all of its queues use it. */
struct host_use {
    int64_t cpus;
    int64_t usable; /* CPUs within the host's limit on slots */
    int64_t used, free;
    enum sge_condition best;
};

static struct host_use use_of(const struct sge_hosts *hosts, const struct sge_host *host)
{
    struct host_use use = {.best = SGE_UNREACHABLE};
    int64_t most_slots = 0, reserved = 0;
    const struct sge_instance *instance = sge_first_instance(hosts, host);
    for (; instance; instance = sge_next_instance(hosts, instance)) {
        use.used += instance->used;
        reserved += instance->reserved;
        most_slots = max64(most_slots, instance->slots);
        if (instance->condition > use.best)
            use.best = instance->condition;
    }
    use.cpus = use.usable = host->cpus == UNKNOWN ? most_slots : host->cpus;
    if (host->slots_left != UNLIMITED)
        use.usable = max64(min64(use.cpus, use.used + host->slots_left), 0);
    use.free = max64(use.usable - use.used - reserved, 0);
    return use;
}

static enum node_state node_state_of(const struct host_use *use, const struct node *node)
{
    static const enum node_state states[] = {[SGE_UNREACHABLE] = NODE_DOWN,
                                             [SGE_FAULTY] = NODE_OTHER,
                                             [SGE_DISABLED] = NODE_OFFLINE,
                                             [SGE_OVERLOADED] = NODE_BUSY};
    if (use->best != SGE_OPEN)
        return states[use->best];
    return node_state_by_use(use->used, use->used + node->free.of[RESOURCE_CORES]);
}

/* `members` has room for the host's instances. */
static void add_node(const struct sge_hosts *hosts, const struct sge_host *host, uint32_t *members)
{
    struct host_use use = use_of(hosts, host);
    struct node node = node_of_cpus(hosts->names.items[host - hosts->items].text, use.cpus, 0);
    node.total_cpus = 0;
    size_t count = 0;
    const struct sge_instance *instance = sge_first_instance(hosts, host);
    for (; instance; instance = sge_next_instance(hosts, instance)) {
        bool open = sge_is_open(instance->condition);
        if (open || !sge_is_open(use.best))
            members[count++] = instance->queue;
        if (instance->condition == SGE_UNREACHABLE)
            continue;
        int64_t total = open ? min64(instance->slots, use.usable) : min64(instance->used, use.cpus);
        int64_t free_cpus = min64(instance->free, use.free);
        struct queue *queue = &hosts->cluster->queues[instance->queue];
        queue->total_cpus += total;
        queue->free_cpus += free_cpus;
        node.total_cpus += total;
        node.free.of[RESOURCE_CORES] += free_cpus;
    }
    node.total_cpus = min64(node.total_cpus, sge_is_open(use.best) ? use.usable : use.cpus);
    node.free.of[RESOURCE_CORES] = min64(node.free.of[RESOURCE_CORES], use.free);
    node.queues = cluster_queue_set(hosts->cluster, members, count);
    node.state = node_state_of(&use, &node);
    node.availability = node.state == NODE_OFFLINE ? NODE_DRAINING : NODE_OPEN;
    uint32_t index = cluster_add_node(hosts->cluster, &node);
    for (instance = sge_first_instance(hosts, host); instance;
         instance = sge_next_instance(hosts, instance))
        if (instance->free < node.free.of[RESOURCE_CORES])
            cluster_add_node_rule(
                hosts->cluster, index,
                (struct node_rule){
                    NODE_LEAVES, RESOURCE_CORES, instance->free,
                    .queues = cluster_queue_set(hosts->cluster, (uint32_t[]){instance->queue}, 1)});
}

void sge_add_nodes(const struct sge_hosts *hosts)
{
    struct cluster *cluster = hosts->cluster;
    uint32_t *members = xcalloc(hosts->instance_count, sizeof *members);
    for (size_t i = 0; i < cluster->queue_count; i++)
        cluster->queues[i].total_cpus = cluster->queues[i].free_cpus = 0;

    for (size_t i = 0; i < hosts->count; i++)
        add_node(hosts, &hosts->items[i], members);
    if (hosts->has_global_limit)
        cluster_add_limit(cluster,
                          &(struct limit){LIMIT_RUNNING, RESOURCE_CORES,
                                          hosts->used_slots + hosts->global_slots_left, ALL_QUEUES,
                                          .use_is_given = true, .used = hosts->used_slots,
                                          .source = "slots of the host global"});
    free(members);
}

void sge_hosts_free(struct sge_hosts *hosts)
{
    intern_free(&hosts->names);
    free(hosts->items);
    free(hosts->instances);
}
