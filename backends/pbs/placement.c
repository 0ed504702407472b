#include "backends/pbs/placement.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

/* How one execution queue picks its nodes. */
struct rule {
    const struct pbs_queue *queue;
    const char *const *patterns; /* from the configuration, in place of all else; or NULL */
    bool has_own_nodes;          /* some node names it */
};

/* A node, with what each rule asks about it. */
struct candidate {
    const struct pbs_nodes *all;
    const struct pbs_node *node;
    uint32_t queue; /* the one that it names, or NOT_FOUND */
};

static const char *properties_of(const struct pbs_nodes *nodes, const struct pbs_node *node)
{
    const char *properties = pbs_node_resource(nodes, node, "");
    return properties ? properties : "";
}

static bool matches(const struct candidate *candidate, const char *const *patterns)
{
    bool found = text_matches(candidate->node->name, patterns);
    char *properties = xstrdup(properties_of(candidate->all, candidate->node));
    char *cursor = properties;
    for (char *property; !found && (property = text_next_word(&cursor, ","));)
        found = text_matches(property, patterns);
    free(properties);
    return found;
}

static bool meets(const struct candidate *candidate, const struct pbs_resource *need)
{
    const char *value = pbs_node_resource(candidate->all, candidate->node, need->name);
    if (value && pbs_list_has(value, need->value))
        return true;
    if (!*need->name) /* on Torque, a node's name is a property too */
        return text_equal(candidate->node->name, need->value);
    /* A flag that is not set is false, and a resource that no node has selects none. */
    return !value && (text_equal(need->value, "False") ||
                      intern_find(&candidate->all->resource_names, need->name) == NOT_FOUND);
}

static bool admits(const struct rule *rule, const struct candidate *candidate)
{
    const struct pbs_queue *queue = rule->queue;
    if (rule->patterns)
        return matches(candidate, rule->patterns);
    if (rule->has_own_nodes ? candidate->queue != queue->index : candidate->node->queue != NULL)
        return false;
    for (size_t i = 0; i < queue->need_count; i++)
        if (!meets(candidate, &queue->needs[i]))
            return false;
    return text_equal(queue->partition, candidate->node->partition);
}

static uint32_t queue_named_by(const struct pbs_node *node, const struct cluster *cluster)
{
    return node->queue ? cluster_find_queue(cluster, node->queue) : NOT_FOUND;
}

static struct rule *make_rules(const struct config *config, const struct pbs_queues *queues,
                               const struct pbs_nodes *nodes, size_t *count)
{
    const struct cluster *cluster = queues->cluster;
    bool *is_named = xcalloc(cluster->queue_count, sizeof *is_named);
    for (size_t i = 0; i < nodes->count; i++) {
        uint32_t queue = queue_named_by(&nodes->nodes[i], cluster);
        if (queue != NOT_FOUND)
            is_named[queue] = true;
    }
    struct rule *rules = xcalloc(queues->count, sizeof *rules);
    *count = 0;
    for (size_t i = 0; i < queues->count; i++) {
        const struct pbs_queue *own = &queues->queues[i];
        const struct queue *queue = &cluster->queues[own->index];
        const struct queue_config *settings = config_find_queue(config, queue->name);
        if (!queue->routes && !own->is_reservation)
            rules[(*count)++] =
                (struct rule){own, settings ? settings->nodes : NULL, is_named[own->index]};
    }
    free(is_named);
    return rules;
}

static void add_nodes(struct cluster *cluster, const struct pbs_nodes *nodes,
                      const struct rule *rules, size_t rule_count)
{
    uint32_t *members = xcalloc(rule_count, sizeof *members);
    for (size_t i = 0; i < nodes->count; i++) {
        const struct pbs_node *node = &nodes->nodes[i];
        const struct candidate candidate = {nodes, node, queue_named_by(node, cluster)};
        size_t count = 0;
        for (size_t at = 0; at < rule_count; at++)
            if (admits(&rules[at], &candidate))
                members[count++] = rules[at].queue->index;
        struct node facts = node->facts;
        facts.queues = cluster_queue_set(cluster, members, count);
        cluster_add_node(cluster, &facts);
    }
    free(members);
}

/* While a reservation runs, its nodes show its CPUs as in use, and its queue has them. */
static void size_reservations(const struct pbs_queues *queues)
{
    for (size_t i = 0; i < queues->count; i++) {
        const struct pbs_queue *own = &queues->queues[i];
        struct queue *queue = &queues->cluster->queues[own->index];
        if (!own->is_reservation)
            continue;
        queue->total_cpus = queue->free_cpus = UNKNOWN;
        if (queue->status == STATUS_PRODUCTION || queue->status == STATUS_DRAINING) {
            queue->total_cpus = min64(own->limits.of[PBS_MAX_RUNNING_CORES], CORES_LIMIT);
            queue->free_cpus = max64(queue->total_cpus - own->assigned_cpus, 0);
        }
    }
}

/* Whether the queues may differ in their nodes, and nothing tells how. */
static bool mapping_is_open(const struct pbs_nodes *nodes, const struct rule *rules,
                            size_t rule_count)
{
    for (size_t i = 0; i < rule_count; i++)
        if (rules[i].patterns || rules[i].queue->need_count > 0)
            return false;
    for (size_t i = 1; i < nodes->count; i++)
        if (!text_equal(properties_of(nodes, &nodes->nodes[i]), properties_of(nodes, nodes->nodes)))
            return true;
    return false;
}

void pbs_place_nodes(const struct query *query, const struct pbs_queues *queues,
                     const struct pbs_nodes *nodes, bool needs_hidden)
{
    struct cluster *cluster = queues->cluster;
    size_t rule_count;
    struct rule *rules = make_rules(query->config, queues, nodes, &rule_count);
    add_nodes(cluster, nodes, rules, rule_count);
    cluster_sum_queue_cpus(cluster);
    size_reservations(queues);

    if (needs_hidden && mapping_is_open(nodes, rules, rule_count)) {
        warnings_add(query->warnings,
                     "the queues' CPUs are unknown, since Torque hides resources_default.neednodes "
                     "from this account: make it a manager, or set nodes in [queue NAME]");
        for (size_t i = 0; i < rule_count; i++) {
            struct queue *queue = &cluster->queues[rules[i].queue->index];
            queue->total_cpus = queue->free_cpus = UNKNOWN;
        }
    }
    free(rules);
}
