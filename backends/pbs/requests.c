/* What jobs ask for, and what a job gets that asks for nothing, as shapes of the model. */
#include <stdlib.h>

#include "backends/pbs/server.h"
#include "base/number.h"
#include "base/text.h"

/* Resources that choose no nodes. */
static const char *const harmless[] = {"select",   "place",      "nodes", "nodect",        "nchunk",
                                       "mpiprocs", "ompthreads", "cput",  "pcput",         "pmem",
                                       "pvmem",    "file",       "nice",  "soft_walltime", NULL};

static bool is_in(const struct intern_table *names, const char *name)
{
    return intern_find(names, name) != NOT_FOUND;
}

static enum named_kind kind_of(const struct pbs_server *server, const char *name)
{
    return is_in(&server->amounts_on_nodes, name) ? NAMED_ON_NODES : NAMED_SHARED;
}

enum resource pbs_resource(const struct pbs_server *server, const char *name)
{
    if (text_equal(name, "ncpus") || text_equal(name, "procct"))
        return RESOURCE_CORES;
    if (text_equal(name, "mem"))
        return RESOURCE_MEMORY;
    if (text_equal(name, "ngpus"))
        return RESOURCE_GPUS;
    return cluster_find_resource(server->cluster, name, kind_of(server, name));
}

/* Gives a resource its place in the model, if nodes or limits count it. */
static enum resource use_resource(struct pbs_server *server, const char *name)
{
    enum resource resource = pbs_resource(server, name);
    bool is_counted = is_in(&server->amounts_on_nodes, name) || is_in(&server->limited, name);
    if (resource != RESOURCE_NONE || !is_counted || text_equal(name, "walltime"))
        return resource;
    resource = cluster_resource(server->cluster, name, kind_of(server, name));
    if (resource == RESOURCE_NONE)
        cluster_note_policy(server->cluster, POLICY_UNJUDGED,
                            "the resource %.80s, as jobs ask for too many kinds", name);
    return resource;
}

static int64_t requested_count(const char *settings, const char *name)
{
    const char *text = pbs_find(settings, "", name);
    int64_t count;
    return text && parse_count(text, INT64_MAX, &count) ? min64(count, CORES_LIMIT) : 0;
}

/* Torque takes nearly any text for a request, and no job's owner may fail the query. A queue's
 * defaults can stand beside the job's own request, so the largest one counts. */
static struct pbs_chunks torque_chunks(const char *settings)
{
    const char *nodes = pbs_find(settings, "", "nodes");
    const char *tasks = pbs_find(settings, "", "L_Request");
    const struct pbs_chunks forms[] = {
        pbs_count_node_request(nodes ? nodes : ""),
        pbs_count_task_request(tasks ? tasks : ""),
        {.cores = requested_count(settings, "procs")},
        {.count = 1, .cores = requested_count(settings, "ncpus")},
    };
    struct pbs_chunks largest = {.cores = 1};
    int64_t gpus = max64(requested_count(settings, "gpus"),
                         pbs_labelled_count(pbs_find(settings, "", "gres"), "gpus:"));
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        gpus = max64(gpus, forms[i].gpus);
        if (forms[i].cores > largest.cores)
            largest = forms[i];
    }
    largest.gpus =
        pbs_find(settings, "", "exec_gpus") ? requested_count(settings, "exec_gpus") : gpus;
    return largest;
}

int pbs_add_request(struct pbs_server *server, uint32_t queue, uint32_t *number, struct error *err)
{
    struct buffer *key = &server->scratch;
    buffer_add_char(key, '\0');
    buffer_add(key, &queue, sizeof queue);
    size_t known = server->request_keys.count;
    *number = intern_add_bytes(&server->request_keys, key->bytes, key->length);
    if (*number < known)
        return 0;

    struct pbs_request *request = APPEND(server->requests, known);
    *request = (struct pbs_request){server->request_keys.items[*number].text, queue, 1};
    const char *sum = pbs_find(request->settings, "", "ncpus");
    if (server->dialect == DIALECT_TORQUE)
        request->cores = torque_chunks(request->settings).cores;
    else if (sum && !parse_integer(sum, &request->cores))
        return fail(err, "a bad Resource_List.ncpus: '%.80s'", sum);
    if (request->cores < 0) /* the server's sum over the chunks has overflowed */
        request->cores = INT64_MAX;
    return 0;
}

static struct shape torque_shape(const char *settings)
{
    struct pbs_chunks chunks = torque_chunks(settings);
    struct shape shape = {.pieces = (uint32_t)chunks.count, .uneven = chunks.uneven};
    int64_t *need = shape.need.of;
    need[RESOURCE_CORES] = chunks.cores;
    need[RESOURCE_GPUS] = chunks.gpus;
    need[RESOURCE_MEMORY] = pbs_amount_asked(pbs_find(settings, "", "mem"));
    if (need[RESOURCE_MEMORY] == UNKNOWN) {
        need[RESOURCE_MEMORY] = max64(pbs_amount_asked(pbs_find(settings, "", "pmem")), 0);
        shape.memory_unit = need[RESOURCE_MEMORY] > 0 ? MEMORY_PER_CPU : MEMORY_PER_JOB;
    }
    return shape;
}

/* Adds the resources of the first chunk of [N:]name=value:...+... to settings, and gives its N. */
static int64_t read_chunk(const char *select, struct buffer *settings)
{
    int64_t count = 1;
    char *copy = xstrndup(select, strcspn(select, "+")), *cursor = copy;
    for (char *word; (word = text_next_word(&cursor, ":"));) {
        char *parts[2];
        if (text_split(word, '=', parts, 2) == 2)
            pbs_add_setting(settings, parts[0], parts[1]);
        else if (!parse_count(word, CORES_LIMIT, &count))
            count = CORES_LIMIT;
    }
    free(copy);
    return max64(count, 1);
}

/* A place is words between colons: free, pack, scatter or vscatter; excl, exclhost or shared. */
static void apply_place(struct shape *shape, const char *place)
{
    if (!place)
        return;
    if (strstr(place, "pack")) {
        shape->pieces = 1;
        shape->uneven = false;
    }
    shape->apart = strstr(place, "scatter") && shape->pieces > 1 && !shape->uneven;
    shape->whole_nodes = strstr(place, "excl");
    shape->constrained |= strstr(place, "group=") != NULL;
}

/* Whether the settings ask for something that the model does not hold, and the default does not. */
static bool is_constrained(const struct pbs_server *server, const char *settings,
                           const char *defaults)
{
    for (struct pbs_setting at = {.rest = settings}; pbs_next_setting(&at, "");) {
        const char *usual = pbs_find(defaults, "", at.name);
        if (pbs_resource(server, at.name) == RESOURCE_NONE && !text_listed(at.name, harmless) &&
            !(usual && text_equal(usual, at.value)))
            return true;
    }
    return false;
}

/* A chunk that no vnode holds may take several of one host. */
static bool spans_vnodes(const struct shape *shape, const struct resources *largest)
{
    for (enum resource resource = RESOURCE_CORES; resource <= RESOURCE_GPUS; resource++)
        if (largest->of[RESOURCE_CORES] > 0 &&
            divide_up(shape->need.of[resource], shape->pieces) > largest->of[resource])
            return true;
    return false;
}

/* Of the vnodes that share a host. */
static struct resources largest_vnode(const struct pbs_server *server)
{
    struct resources largest = {0};
    for (uint32_t i = 0; i < server->node_count; i++) {
        const struct pbs_node *node = &server->nodes[i];
        if (node->host == i && node->next == NOT_FOUND)
            continue;
        for (struct pbs_setting at = {.rest = node->available}; pbs_next_setting(&at, "");) {
            enum resource resource = pbs_resource(server, at.name);
            if (resource <= RESOURCE_GPUS)
                largest.of[resource] = max64(largest.of[resource], pbs_amount_asked(at.value));
        }
    }
    return largest;
}

/* The server has summed each amount over the chunks. */
static struct shape openpbs_shape(struct pbs_server *server, const struct pbs_request *request,
                                  const struct resources *largest)
{
    const char *settings = request->settings, *select = pbs_find(settings, "", "select");
    const char *defaults =
        request->queue < server->queue_count ? server->queues[request->queue].defaults : "";
    struct shape shape = {0};
    for (struct pbs_setting at = {.rest = settings}; pbs_next_setting(&at, "");) {
        int64_t amount = pbs_amount_asked(at.value);
        enum resource resource = amount > 0 ? use_resource(server, at.name) : RESOURCE_NONE;
        if (resource != RESOURCE_NONE)
            shape.need.of[resource] = amount;
    }
    shape.constrained = is_constrained(server, settings, defaults);
    if (!select)
        return shape;

    struct buffer *chunk = &server->scratch;
    buffer_truncate(chunk, 0);
    shape.pieces = (uint32_t)read_chunk(select, chunk);
    shape.uneven = strchr(select, '+');
    shape.constrained |= shape.uneven || is_constrained(server, buffer_text(chunk), defaults);
    apply_place(&shape, pbs_find(settings, "", "place"));
    shape.uneven |= spans_vnodes(&shape, largest);
    return shape;
}

/* An earlier value of a resource stands. */
static void add_defaults(struct buffer *defaults, const char *settings, const char *prefix)
{
    bool is_max = text_equal(prefix, "resources_max.");
    for (struct pbs_setting at = {.rest = settings}; pbs_next_setting(&at, prefix);)
        if (!pbs_find(buffer_text(defaults), "", at.name) &&
            !(is_max && text_listed(at.name, WORDS("ncpus", "nodect", "select", "place"))))
            pbs_add_setting(defaults, at.name, at.value);
}

/* Sets the queue's `defaults`, and gives the chunks of its default job. OpenPBS makes one chunk of
 * the defaults, or else the maxima, unless there is a default select. default_chunk fills it up. */
static int64_t gather_defaults(struct pbs_server *server, struct pbs_queue *own)
{
    const char *outer = server->own.settings;
    const char *select = pbs_inherited(server, own, "resources_default.", "select");
    const char *chunk_cpus = pbs_find(own->settings, "default_chunk.", "ncpus");
    struct buffer *defaults = &server->scratch;
    buffer_truncate(defaults, 0);
    int64_t chunks = select ? read_chunk(select, defaults) : 1;
    if (select) {
        add_defaults(defaults, own->settings, "default_chunk.");
        add_defaults(defaults, outer, "default_chunk.");
    }
    add_defaults(defaults, own->settings, "resources_default.");
    if (chunk_cpus && !pbs_find(buffer_text(defaults), "", "ncpus"))
        pbs_add_setting(defaults, "ncpus", chunk_cpus);
    add_defaults(defaults, outer, "resources_default.");
    if (server->dialect == DIALECT_OPENPBS) {
        add_defaults(defaults, own->settings, "resources_max.");
        add_defaults(defaults, outer, "resources_max.");
        add_defaults(defaults, own->settings, "default_chunk.");
        add_defaults(defaults, outer, "default_chunk.");
    }
    own->defaults = arena_strndup(&server->arena, buffer_text(defaults), defaults->length);
    return chunks;
}

/* A number that running jobs have not made any node book is a label, such as a rack's. */
static bool is_label(const struct pbs_server *server, const struct pbs_queue *own, const char *name)
{
    return is_in(&server->amounts_on_nodes, name) && !is_in(&server->assigned_on_nodes, name) &&
           pbs_resource(server, name) >= RESOURCE_NAMED &&
           pbs_labelled_count(pbs_find(own->settings, "", "state_count"), "Running:") > 0;
}

/* If no node has a resource of each chunk, the scheduler starts nothing or ignores it, as its
 * hidden list of resources says. That has vmem only at sites whose nodes do. */
static void check_nodes_have(struct pbs_server *server, const struct pbs_queue *own,
                             const struct pbs_setting *need)
{
    const struct queue *queue = &server->cluster->queues[own->index];
    const struct queue_config *configured = config_find_queue(server->query->config, queue->name);
    if (is_in(&server->on_nodes, need->name) || pbs_resource(server, need->name) < RESOURCE_NAMED ||
        !pbs_inherited(server, own, "default_chunk.", need->name) || pbs_is_false(need->value) ||
        text_listed(need->name, harmless) || text_equal(need->name, "vmem") ||
        pbs_amount_asked(need->value) == 0 || queue->routes || (configured && configured->nodes))
        return;
    pbs_add_unknown_limit(server, pbs_queue_alone(server, own), "default_chunk");
    cluster_note_policy(server->cluster, POLICY_UNREAD,
                        "whether the scheduler checks %.80s, which no node has: the slots of %.80s "
                        "are unknown, unless its [queue] section has nodes",
                        need->name, queue->name);
}

static struct shape openpbs_default(struct pbs_server *server, const struct pbs_queue *own,
                                    int64_t chunks)
{
    struct shape shape = {.need.of[RESOURCE_CORES] = chunks, .pieces = (uint32_t)chunks};
    for (struct pbs_setting at = {.rest = own->defaults}; pbs_next_setting(&at, "");) {
        check_nodes_have(server, own, &at);
        int64_t amount = pbs_amount_asked(at.value);
        if (amount <= 0 || is_label(server, own, at.name))
            continue;
        enum resource resource = use_resource(server, at.name);
        bool of_each_chunk =
            resource < RESOURCE_NAMED || kind_of(server, at.name) == NAMED_ON_NODES;
        if (resource != RESOURCE_NONE)
            shape.need.of[resource] =
                min64(amount * (of_each_chunk ? chunks : 1),
                      resource == RESOURCE_CORES ? CORES_LIMIT : AMOUNT_LIMIT);
    }
    enum resource nodect = use_resource(server, "nodect");
    if (nodect != RESOURCE_NONE)
        shape.need.of[nodect] = chunks;
    /* Without a select the server sets its own place. */
    if (pbs_find(own->defaults, "", "select"))
        apply_place(&shape, pbs_find(own->defaults, "", "place"));
    return shape;
}

void pbs_shape_requests(struct pbs_server *server)
{
    struct cluster *cluster = server->cluster;
    bool is_torque = server->dialect == DIALECT_TORQUE;
    for (size_t i = 0; i < server->queue_count; i++) {
        struct pbs_queue *own = &server->queues[i];
        int64_t chunks = gather_defaults(server, own);
        cluster->queues[i].default_job =
            is_torque ? torque_shape(own->defaults) : openpbs_default(server, own, chunks);
        cluster->queues[i].spans_nodes = true;
    }

    const struct resources largest = largest_vnode(server);
    uint32_t *shapes = xcalloc(server->request_keys.count, sizeof *shapes);
    for (size_t i = 0; i < server->request_keys.count; i++) {
        const struct pbs_request *request = &server->requests[i];
        struct shape shape =
            is_torque ? torque_shape(request->settings) : openpbs_shape(server, request, &largest);
        shapes[i] = cluster_shape(cluster, &shape);
    }
    for (size_t i = 0; i < cluster->job_count; i++)
        cluster->jobs[i].shape = shapes[server->jobs[i].request];
    free(shapes);
}
