/* Puts the nodes into the model: which queues may use each, and how many jobs it takes. */
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"

/* Torque names a running job's GPUs, wn1-gpu/0+wn1-gpu/1, also where a node has no gpu_status. */
static void count_torque_gpus(struct pbs_server *server)
{
    static const char mark[] = "-gpu/";
    struct intern_table seen = {0};
    int64_t *used = xcalloc(server->node_count, sizeof *used);
    for (size_t i = 0; i < server->job_count; i++) {
        if (!server->jobs[i].vnodes || !job_holds_cpus(&server->cluster->jobs[i]))
            continue;
        char *copy = xstrdup(server->jobs[i].vnodes), *cursor = copy;
        for (char *gpu; (gpu = text_next_word(&cursor, "+"));) {
            size_t known = seen.count;
            const char *end = strstr(gpu, mark);
            uint32_t node =
                end ? intern_find_bytes(&server->node_names, gpu, (size_t)(end - gpu)) : NOT_FOUND;
            if (node != NOT_FOUND && intern_add(&seen, gpu) == known)
                server->nodes[node].used_gpus = max64(server->nodes[node].used_gpus, ++used[node]);
        }
        free(copy);
    }
    free(used);
    intern_free(&seen);
}

/* How one execution queue picks its nodes. */
struct choice {
    const struct pbs_queue *queue;
    const char *const *patterns; /* from the configuration, in place of all else; or NULL */
    struct need {
        uint32_t resource; /* number in on_nodes; NOT_FOUND for a property of Torque's */
        const char *value; /* a label or a flag */
    } * needs;
    size_t need_count;
    bool has_own_nodes; /* some node names it */
};

/* Amounts, such as ncpus or ppn=2, say how much a job gets and not where. */
static void read_needs(struct pbs_server *server, struct choice *choice)
{
    for (struct pbs_setting at = {.rest = choice->queue->defaults}; pbs_next_setting(&at, "");) {
        uint32_t resource = intern_find(&server->on_nodes, at.name);
        if (resource != NOT_FOUND && pbs_amount_asked(at.value) == UNKNOWN)
            *APPEND(choice->needs, choice->need_count) = (struct need){resource, at.value};
        if (server->dialect != DIALECT_TORQUE || !text_equal(at.name, "neednodes"))
            continue;
        int64_t count;
        char *cursor = arena_strdup(&server->arena, at.value);
        for (char *word; (word = text_next_word(&cursor, ":"));)
            if (!strchr(word, '=') && !parse_count(word, INT64_MAX, &count))
                *APPEND(choice->needs, choice->need_count) = (struct need){NOT_FOUND, word};
    }
}

static struct choice *make_choices(struct pbs_server *server, size_t *count)
{
    const struct cluster *cluster = server->cluster;
    bool *is_named = xcalloc(cluster->queue_count, sizeof *is_named);
    for (size_t i = 0; i < server->node_count; i++) {
        uint32_t queue = cluster_find_queue(cluster, server->nodes[i].queue);
        if (queue != NOT_FOUND)
            is_named[queue] = true;
    }
    struct choice *choices = xcalloc(server->queue_count, sizeof *choices);
    *count = 0;
    for (size_t i = 0; i < server->queue_count; i++) {
        const struct pbs_queue *own = &server->queues[i];
        const struct queue *queue = &cluster->queues[i];
        const struct queue_config *configured =
            config_find_queue(server->query->config, queue->name);
        if (queue->routes || own->is_reservation)
            continue;
        choices[*count] = (struct choice){.queue = own,
                                          .patterns = configured ? configured->nodes : NULL,
                                          .has_own_nodes = is_named[i]};
        read_needs(server, &choices[(*count)++]);
    }
    free(is_named);
    return choices;
}

static bool matches(const char *name, const struct pbs_node *node, const char *const *patterns)
{
    bool found = text_matches(name, patterns);
    char *properties = xstrdup(node->properties), *cursor = properties;
    for (char *property; !found && (property = text_next_word(&cursor, ","));)
        found = text_matches(property, patterns);
    free(properties);
    return found;
}

/* On Torque a node's name is a property too. On OpenPBS a flag that is not set is false. */
static bool meets(const struct pbs_server *server, uint32_t index, const char *const *values,
                  const struct need *need)
{
    if (need->resource == NOT_FOUND)
        return pbs_list_has(server->nodes[index].properties, need->value) ||
               text_equal(server->node_names.items[index].text, need->value);
    const char *value = values[need->resource];
    return value ? pbs_list_has(value, need->value) : pbs_is_false(need->value);
}

/* `values` has the node's resources, by number in on_nodes. */
static bool admits(const struct pbs_server *server, const struct choice *choice, uint32_t index,
                   const char *const *values)
{
    const struct pbs_node *node = &server->nodes[index];
    if (choice->patterns)
        return matches(server->node_names.items[index].text, node, choice->patterns);
    const char *name = server->cluster->queues[choice->queue->index].name;
    if ((choice->has_own_nodes ? !text_equal(node->queue, name) : *node->queue) ||
        ((*node->partition || *choice->queue->partition) &&
         !text_equal(node->partition, choice->queue->partition)))
        return false;
    for (size_t i = 0; i < choice->need_count; i++)
        if (!meets(server, index, values, &choice->needs[i]))
            return false;
    return true;
}

/* Whether Torque's queues may differ in their nodes, and nothing tells this account how. */
static bool is_mapping_hidden(const struct pbs_server *server, const struct choice *choices,
                              size_t count)
{
    if (server->dialect != DIALECT_TORQUE || server->listed_jobs == 0 || server->shown_in_full)
        return false;
    for (size_t i = 0; i < count; i++)
        if (choices[i].patterns || choices[i].need_count > 0)
            return false;
    for (size_t i = 1; i < server->node_count; i++)
        if (!text_equal(server->nodes[i].properties, server->nodes[0].properties))
            return true;
    return false;
}

static void leave_jobs(struct pbs_server *server, uint32_t node, int64_t jobs, uint32_t among)
{
    cluster_add_node_rule(server->cluster, node,
                          (struct node_rule){.kind = NODE_LEAVES,
                                             .resource = RESOURCE_JOBS,
                                             .amount = jobs,
                                             .queues = ALL_QUEUES,
                                             .among = among});
}

/* One job takes all vnodes of such a host, so only the first that has CPUs offers a slot. */
static void join_exclusive_host(struct pbs_server *server, uint32_t host)
{
    bool is_exclusive = false, has_offered = false;
    for (uint32_t i = host; i != NOT_FOUND; i = server->nodes[i].next)
        is_exclusive |= server->nodes[i].exclusive_host;
    for (uint32_t i = host; is_exclusive && i != NOT_FOUND; i = server->nodes[i].next) {
        server->cluster->nodes[i].exclusive = true;
        if (has_offered)
            leave_jobs(server, i, 0, EVERYONE);
        has_offered |= server->nodes[i].cpus > 0;
    }
}

static int64_t most_jobs_of(const struct pbs_node *node, enum holder holder)
{
    return holder == HOLDER_USER ? node->max_user_jobs : node->max_group_jobs;
}

/* A node's max_user_run or max_group_run. A job whose group is hidden leaves an unknown number. */
static void limit_holders(struct pbs_server *server, enum holder holder)
{
    struct cluster *cluster = server->cluster;
    bool any = false;
    for (uint32_t i = 0; i < server->node_count; i++)
        if (most_jobs_of(&server->nodes[i], holder) != UNLIMITED) {
            leave_jobs(server, i, most_jobs_of(&server->nodes[i], holder), EVERYONE);
            any = true;
        }
    struct intern_table keys = {0};
    int64_t *running = NULL; /* by number in keys */
    size_t counted = 0;
    for (size_t i = 0; any && i < cluster->job_count; i++) {
        const char *name = owner_name(cluster, &cluster->owners[cluster->jobs[i].owner], holder, 0);
        size_t count;
        struct pbs_share *shares = pbs_shares_of(
            server, job_holds_cpus(&cluster->jobs[i]) ? server->jobs[i].vnodes : NULL, &count);
        for (const struct pbs_share *share = shares; share != END_OF(shares, count); share++) {
            int64_t most = most_jobs_of(&server->nodes[share->node], holder);
            if (most == UNLIMITED)
                continue;
            const struct owner_term term = {holder, name, false};
            uint32_t among = cluster_owner_set(cluster, &term, *name != '\0', EVERYONE);
            uint32_t number =
                intern_add_bytes(&keys, (uint32_t[]){share->node, among}, sizeof(uint32_t[2]));
            while (counted <= number)
                *APPEND(running, counted) = 0;
            leave_jobs(server, share->node, *name ? max64(most - ++running[number], 0) : UNKNOWN,
                       among);
        }
        free(shares);
    }
    free(running);
    intern_free(&keys);
}

void pbs_add_nodes(struct pbs_server *server)
{
    size_t choice_count;
    struct choice *choices = make_choices(server, &choice_count);
    uint32_t *members = xcalloc(choice_count, sizeof *members);
    const char **values = xcalloc(server->on_nodes.count, sizeof *values);
    if (server->dialect == DIALECT_TORQUE)
        count_torque_gpus(server);
    for (uint32_t i = 0; i < server->node_count; i++) {
        memset(values, 0, server->on_nodes.count * sizeof *values);
        for (struct pbs_setting at = {.rest = server->nodes[i].available};
             server->on_nodes.count > 0 && pbs_next_setting(&at, "");)
            values[intern_find(&server->on_nodes, at.name)] = at.value;
        size_t count = 0;
        for (size_t at = 0; at < choice_count; at++)
            if (admits(server, &choices[at], i, values))
                members[count++] = choices[at].queue->index;
        struct node node = pbs_describe_node(server, i);
        node.queues = cluster_queue_set(server->cluster, members, count);
        cluster_add_node(server->cluster, &node);
    }
    server->mapping_is_hidden = is_mapping_hidden(server, choices, choice_count);
    free(values);
    free(members);
    for (size_t i = 0; i < choice_count; i++)
        free(choices[i].needs);
    free(choices);

    for (size_t i = 0; i < server->host_names.count; i++)
        join_exclusive_host(server, server->hosts[i]);
    limit_holders(server, HOLDER_USER);
    limit_holders(server, HOLDER_GROUP);
}

/* While a reservation runs, its queue has its CPUs. */
void pbs_sum_cpus(struct pbs_server *server)
{
    cluster_sum_queue_cpus(server->cluster);
    if (server->mapping_is_hidden)
        warnings_add(server->query->warnings,
                     "the queues' CPUs are unknown, since Torque hides resources_default.neednodes "
                     "from this account: make it a manager, or set nodes in [queue NAME]");
    for (size_t i = 0; i < server->queue_count; i++) {
        const struct pbs_queue *own = &server->queues[i];
        struct queue *queue = &server->cluster->queues[i];
        if (own->is_reservation || (server->mapping_is_hidden && !queue->routes))
            queue->total_cpus = queue->free_cpus = UNKNOWN;
        if (!own->is_reservation || !pbs_is_true(pbs_find(own->settings, "", "started")))
            continue;
        const char *cpus = pbs_find(own->settings, "resources_available.", "ncpus");
        const char *used = pbs_find(own->settings, "resources_assigned.", "ncpus");
        queue->total_cpus = min64(pbs_labelled_count(cpus, ""), CORES_LIMIT);
        queue->free_cpus = max64(queue->total_cpus - pbs_labelled_count(used, ""), 0);
    }
}
