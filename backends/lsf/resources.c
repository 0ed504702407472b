/* What hosts have besides slots: memory, GPUs, licences and load. With it, which of a queue's hosts
 * meet its select[] and its thresholds. */
#include <math.h>
#include <stdlib.h>

#include "backends/lsf/site.h"
#include "base/number.h"
#include "base/text.h"

/* One index on one node. Each is NAN until it is shown. */
struct level {
    double left, reserved; /* Total and Reserved */
    double threshold;      /* the host's own loadSched */
};

/* A row of bhosts -s: an amount that some hosts share. */
struct instance {
    uint32_t index;
    double left, reserved;
    uint32_t *nodes;
    size_t node_count, host_count;
};

/* The hosts that meet one select[]. */
struct choice {
    struct lsf_site *site;
    enum lsf_outcome outcome;
    struct lsf_table table;
    bool *chosen; /* by node */
};

struct lsf_resources {
    struct lsf_site *site;
    enum lsf_outcome loads, shares, sizes, gpus;
    size_t width;         /* the count of indices */
    struct level *levels; /* by node and index */
    struct detail {
        bool shown; /* by bhosts -l */
        const char *reason, *type;
        double memory_mb, gpus, used_gpus;
    } * details; /* by node */
    struct instance *instances;
    size_t instance_count;
    struct intern_table conditions;
    struct choice *choices; /* of each condition */

    /* While reading: */
    uint32_t node; /* or NOT_FOUND */
    uint32_t columns[LSF_WORDS_MAX];
    size_t column_count;
    bool has_share_header, in_instance;
    struct lsf_table size_table, gpu_table;
};

static struct level *level_of(const struct lsf_resources *resources, uint32_t node, uint32_t index)
{
    return &resources->levels[node * resources->width + index];
}

/* bhosts -l has tables of a header and the rows Total and Reserved, or loadSched and loadStop. */
static int read_load(void *context, char *line, struct error *err)
{
    (void)err;
    struct lsf_resources *resources = context;
    struct lsf_site *site = resources->site;
    if (text_starts_with(line, "HOST ")) {
        resources->node = lsf_node_named(site, text_trim(line + strlen("HOST ")));
        if (resources->node != NOT_FOUND)
            resources->details[resources->node].shown = true;
        return 0;
    }
    line += strspn(line, " ");
    if (resources->node == NOT_FOUND || !*line || text_starts_with(line, "loadStop"))
        return 0;
    if (text_starts_with(line, "ADMIN ACTION COMMENT:")) {
        const char *text = text_trim(strchr(line, ':') + 1);
        bool quoted = strlen(text) > 1 && *text == '"' && text_ends_with(text, "\"");
        resources->details[resources->node].reason =
            arena_strndup(&site->arena, text + quoted, strlen(text) - (quoted ? 2 : 0));
        return 0;
    }
    char *words[LSF_WORDS_MAX];
    size_t count = lsf_split(line, words);
    if (count == 0 || !text_listed(words[0], WORDS("Total", "Reserved", "loadSched"))) {
        for (size_t i = 0; i < count; i++)
            resources->columns[i] = lsf_index(site, words[i], false);
        resources->column_count = count;
        return 0;
    }
    for (size_t i = 0; count == resources->column_count + 1 && i + 1 < count; i++) {
        if (resources->columns[i] == NOT_FOUND)
            continue;
        struct level *level = level_of(resources, resources->node, resources->columns[i]);
        *(*words[0] == 'T'   ? &level->left
          : *words[0] == 'R' ? &level->reserved
                             : &level->threshold) = lsf_parse_amount(words[i + 1]);
    }
    return 0;
}

static int end_loads(void *context, struct error *err)
{
    const struct lsf_resources *resources = context;
    const struct cluster *cluster = resources->site->cluster;
    for (size_t i = 0; i < cluster->node_count; i++)
        if (!resources->details[i].shown && cluster->nodes[i].availability != NODE_ABSENT)
            return fail(err, "it lacks the host '%.200s'", cluster->nodes[i].name);
    return 0;
}

/* RESOURCE TOTAL RESERVED LOCATION, whose hosts go on in indented lines. */
static int read_instance(void *context, char *line, struct error *err)
{
    struct lsf_resources *resources = context;
    struct lsf_site *site = resources->site;
    if (!resources->has_share_header) {
        resources->has_share_header = text_starts_with(line, "RESOURCE ");
        return 0;
    }
    if (*line && *line != ' ') {
        const char *name = text_next_word(&line, " "), *left = text_next_word(&line, " ");
        const char *reserved = text_next_word(&line, " ");
        if (!reserved)
            return fail(err, "expected two amounts after '%.80s'", name);
        struct instance instance = {lsf_index(site, name, false), lsf_parse_amount(left),
                                    .reserved = lsf_parse_amount(reserved)};
        resources->in_instance = instance.index != NOT_FOUND;
        if (resources->in_instance)
            *APPEND(resources->instances, resources->instance_count) = instance;
    }
    for (const char *host; resources->in_instance && (host = text_next_word(&line, " ()"));) {
        struct instance *instance = &resources->instances[resources->instance_count - 1];
        uint32_t node = lsf_node_named(site, host);
        bool everywhere = instance->host_count == 0 && text_listed(host, WORDS("ALL", "all"));
        instance->host_count += everywhere ? site->host_names.count : 1;
        if (node != NOT_FOUND)
            *APPEND(instance->nodes, instance->node_count) = node;
        for (node = 0; everywhere && node < site->cluster->node_count; node++)
            *APPEND(instance->nodes, instance->node_count) = node;
    }
    return 0;
}

static int end_instances(void *context, struct error *err)
{
    return ((struct lsf_resources *)context)->has_share_header
               ? 0
               : fail(err, "found no header that starts with RESOURCE");
}

static int read_size(void *context, char *line, struct error *err)
{
    struct lsf_resources *resources = context;
    const char *cell[3];
    int result = lsf_table_read(&resources->size_table, line, cell, err);
    uint32_t node = result > 0 ? lsf_node_named(resources->site, cell[0]) : NOT_FOUND;
    if (node != NOT_FOUND) {
        resources->details[node].type = arena_strdup(&resources->site->arena, cell[1]);
        resources->details[node].memory_mb = lsf_parse_amount(cell[2]);
    }
    return result < 0 ? -1 : 0;
}

static int end_sizes(void *context, struct error *err)
{
    return lsf_table_end(&((struct lsf_resources *)context)->size_table, err);
}

static int read_gpus(void *context, char *line, struct error *err)
{
    struct lsf_resources *resources = context;
    const char *cell[3];
    int result = lsf_table_read(&resources->gpu_table, line, cell, err);
    uint32_t node = result > 0 ? lsf_node_named(resources->site, cell[0]) : NOT_FOUND;
    if (node != NOT_FOUND) {
        resources->details[node].gpus = fmax(lsf_parse_amount(cell[1]), 0);
        resources->details[node].used_gpus = fmax(lsf_parse_amount(cell[2]), 0);
    }
    return result < 0 ? -1 : 0;
}

static int end_gpus(void *context, struct error *err)
{
    return lsf_table_end(&((struct lsf_resources *)context)->gpu_table, err);
}

static int read_chosen(void *context, char *line, struct error *err)
{
    struct choice *choice = context;
    const char *name;
    int result = lsf_table_read(&choice->table, line, &name, err);
    if (result <= 0)
        return result;
    uint32_t node = lsf_node_named(choice->site, name);
    if (node != NOT_FOUND)
        choice->chosen[node] = true;
    else if (intern_find(&choice->site->group_names, name) != NOT_FOUND)
        return fail(err, "it shows the condensed group '%.80s' in place of its hosts", name);
    return 0;
}

static int end_chosen(void *context, struct error *err)
{
    return lsf_table_end(&((struct choice *)context)->table, err);
}

/* LSF evaluates each condition itself. */
static void ask_conditions(struct lsf_resources *resources)
{
    static const char *const headings[] = {"HOST_NAME", NULL};
    struct lsf_site *site = resources->site;
    for (size_t i = 0; i < site->queue_count; i++)
        if (site->queues[i].requirement.select)
            intern_add(&resources->conditions, site->queues[i].requirement.select);
    resources->choices = xcalloc(resources->conditions.count, sizeof *resources->choices);
    for (size_t i = 0; i < resources->conditions.count; i++) {
        struct choice *choice = &resources->choices[i];
        *choice = (struct choice){site, .table = {.headings = headings, .required = 1},
                                  .chosen = arena_alloc(&site->arena, site->cluster->node_count)};
        const char *const words[] = {"bhosts", "-w", "-R", resources->conditions.items[i].text,
                                     NULL};
        lsf_ask(
            site,
            (struct command){memcpy(arena_alloc(&site->arena, sizeof words), words, sizeof words),
                             .on_line = read_chosen, .on_end = end_chosen, .context = choice},
            "Not enough host", &choice->outcome);
    }
}

struct lsf_resources *lsf_ask_resources(struct lsf_site *site)
{
    static const char *const loads[] = {"bhosts", "-l", NULL};
    static const char *const shares[] = {"bhosts", "-s", NULL};
    static const char *const sizes[] = {"lshosts", "-w", NULL};
    static const char *const gpus[] = {"bhosts", "-X", "-o", "host_name ngpus ngpus_alloc", NULL};
    static const char *const size_headings[] = {"HOST_NAME", "type", "maxmem", NULL};
    static const char *const gpu_headings[] = {"HOST_NAME", "NGPUS", "NGPUS_ALLOC", NULL};
    size_t nodes = site->cluster->node_count;
    struct lsf_resources *resources = xcalloc(1, sizeof *resources);
    *resources = (struct lsf_resources){
        .site = site,
        .width = site->indices.count,
        .levels = xcalloc(nodes * site->indices.count, sizeof *resources->levels),
        .details = xcalloc(nodes, sizeof *resources->details),
        .node = NOT_FOUND,
        .size_table = {.headings = size_headings, .required = 3},
        .gpu_table = {.headings = gpu_headings, .required = 3},
    };
    for (size_t i = 0; i < nodes * resources->width; i++)
        resources->levels[i] = (struct level){NAN, NAN, NAN};
    for (size_t i = 0; i < nodes; i++)
        resources->details[i] = (struct detail){false, "", "", NAN, NAN, NAN};

    lsf_ask(
        site,
        (struct command){loads, .on_line = read_load, .on_end = end_loads, .context = resources},
        NULL, &resources->loads);
    lsf_ask(site,
            (struct command){shares, .on_line = read_instance, .on_end = end_instances,
                             .context = resources},
            "resource defined", &resources->shares);
    lsf_ask(
        site,
        (struct command){sizes, .on_line = read_size, .on_end = end_sizes, .context = resources},
        NULL, &resources->sizes);
    if (site->listing.form != LSF_RECORDS)
        lsf_ask(
            site,
            (struct command){gpus, .on_line = read_gpus, .on_end = end_gpus, .context = resources},
            NULL, &resources->gpus);
    ask_conditions(resources);
    return resources;
}

/* What is not shown is none. */
static int64_t whole(double amount)
{
    return (int64_t)fmin(fmax(amount, 0), (double)AMOUNT_LIMIT);
}

static int64_t whole_if_shown(double amount)
{
    return isnan(amount) ? UNKNOWN : whole(amount);
}

static bool is_shared(const struct lsf_resources *resources, uint32_t index)
{
    for (size_t i = 0; i < resources->instance_count; i++)
        if (resources->instances[i].index == index && resources->instances[i].host_count > 1)
            return true;
    return false;
}

/* Drops what came from a command that failed later on. bhosts -s goes before bhosts -l. */
static void merge_answers(struct lsf_resources *resources)
{
    size_t nodes = resources->site->cluster->node_count;
    for (size_t i = 0; resources->loads != LSF_READ && i < nodes * resources->width; i++)
        resources->levels[i] = (struct level){NAN, NAN, NAN};
    while (resources->shares != LSF_READ && resources->instance_count > 0)
        free(resources->instances[--resources->instance_count].nodes);
    for (size_t i = 0; i < resources->instance_count; i++) {
        const struct instance *instance = &resources->instances[i];
        for (size_t place = 0; place < instance->node_count; place++) {
            struct level *level = level_of(resources, instance->nodes[place], instance->index);
            level->left = instance->left;
            level->reserved = instance->reserved;
        }
    }
}

/* Whether the commands tell of that index on every host. */
static bool is_read(const struct lsf_resources *resources, uint32_t index)
{
    if (index == LSF_GPUS && resources->gpus != LSF_NOT_ASKED)
        return resources->gpus == LSF_READ;
    bool listed = false;
    for (size_t i = 0; i < resources->instance_count; i++)
        listed |= resources->instances[i].index == index;
    /* Only bhosts -s tells a licence from what each host has for itself. */
    bool may_be_shared = index != LSF_GPUS && resources->shares == LSF_FAILED &&
                         lsf_trend_of(resources->site->indices.items[index].text) == LSF_OWN_INDEX;
    return listed || (resources->loads == LSF_READ && !may_be_shared);
}

static void choose_resource(const struct lsf_resources *resources, uint32_t index)
{
    struct lsf_site *site = resources->site;
    const char *name = site->indices.items[index].text;
    enum resource *resource = &site->resources[index];
    bool read = is_read(resources, index), shared = is_shared(resources, index);
    bool failed = !read && (resources->loads == LSF_FAILED || resources->shares == LSF_FAILED ||
                            (index == LSF_GPUS && resources->gpus == LSF_FAILED));
    if (index == LSF_MEMORY)
        *resource = RESOURCE_MEMORY;
    else if (index == LSF_GPUS && !shared)
        *resource = read || failed ? RESOURCE_GPUS : RESOURCE_NONE;
    else if (lsf_trend_of(name) == LSF_RISES || text_equal(name, "it") || (!read && !failed))
        *resource = RESOURCE_NONE;
    else if ((*resource = cluster_resource(site->cluster, name,
                                           shared || failed ? NAMED_SHARED : NAMED_ON_NODES)) ==
             RESOURCE_NONE)
        cluster_note_policy(site->cluster, POLICY_UNJUDGED, "the resource %.200s", name);
    if (failed && *resource != RESOURCE_NONE)
        lsf_add_unknown_limit(site, ALL_QUEUES, *resource, "rusage");
}

/* A host's type is a name of the site's choice, such as X86_64, LINUXPPC64LE or linux. */
static const char *platform_of(const char *type)
{
    static const char *const platforms[][2] = {
        {"X86_64", "x86_64"}, {"PPC64LE", "ppc64le"}, {"PPC64", "ppc64"},
        {"ARM64", "aarch64"}, {"AARCH64", "aarch64"},
    };
    for (size_t i = 0; i < COUNT_OF(platforms); i++)
        if (strcasestr(type, platforms[i][0]))
            return platforms[i][1];
    return "";
}

static void describe_node(const struct lsf_resources *resources, uint32_t number, bool knows_gpus)
{
    struct lsf_site *site = resources->site;
    struct node *node = &site->cluster->nodes[number];
    const struct detail *detail = &resources->details[number];
    for (uint32_t index = LSF_GPUS; index < resources->width; index++) {
        enum resource resource = site->resources[index];
        const struct level *level = level_of(resources, number, index);
        if (resource == RESOURCE_NONE || (resource == RESOURCE_GPUS && !knows_gpus) ||
            site->cluster->resources[resource].kind == NAMED_SHARED)
            continue;
        node->free.of[resource] = whole(level->left);
        /* Of tmp and swp, what jobs use without a reservation does not show. */
        node->size.of[resource] = lsf_trend_of(site->indices.items[index].text) == LSF_FALLS
                                      ? UNKNOWN
                                      : whole(level->left + fmax(level->reserved, 0));
    }
    if (resources->gpus == LSF_READ && (isnan(detail->gpus) || detail->gpus > 0)) {
        node->size.of[RESOURCE_GPUS] = whole_if_shown(detail->gpus);
        node->free.of[RESOURCE_GPUS] = whole_if_shown(detail->gpus - detail->used_gpus);
    }
    double memory_left = level_of(resources, number, LSF_MEMORY)->left;
    if (resources->sizes == LSF_READ) {
        node->platform = platform_of(detail->type);
        node->size.of[RESOURCE_MEMORY] = whole_if_shown(detail->memory_mb);
        if (memory_left > detail->memory_mb) /* by rounding */
            memory_left = detail->memory_mb;
    }
    node->free.of[RESOURCE_MEMORY] = whole_if_shown(memory_left);
    if (resources->loads == LSF_READ && *detail->reason && node->availability != NODE_OPEN)
        node->reason = arena_strdup(&site->cluster->arena, detail->reason);
}

static bool serves(const struct cluster *cluster, uint32_t node, uint32_t queue)
{
    return cluster_set_holds(cluster, cluster->nodes[node].queues, queue);
}

static bool reaches(const struct cluster *cluster, const struct instance *instance, uint32_t queue)
{
    for (size_t i = 0; i < instance->node_count; i++)
        if (serves(cluster, instance->nodes[i], queue))
            return true;
    return false;
}

/* An instance limits the queues whose hosts have no other. No limit binds a part of a queue's
 * hosts, so the slots of a queue with several are unknown. */
static void add_shared_limits(const struct lsf_resources *resources, uint32_t index)
{
    struct lsf_site *site = resources->site;
    struct cluster *cluster = site->cluster;
    const char *name = site->indices.items[index].text;
    const struct instance **only = xcalloc(site->queue_count, sizeof(struct instance *));
    const struct instance *end = resources->instances + resources->instance_count;
    for (uint32_t queue = 0; queue < site->queue_count; queue++) {
        size_t count = 0;
        for (const struct instance *each = resources->instances; each != end && count < 2; each++)
            if (each->index == index && reaches(cluster, each, queue))
                only[queue] = ++count == 1 ? each : NULL;
        if (count > 1)
            lsf_add_unknown_limit(site, site->queues[queue].alone, site->resources[index], name);
        else if (count == 0)
            cluster_add_limit(cluster, &(struct limit){LIMIT_RUNNING, site->resources[index], 0,
                                                       site->queues[queue].alone, .source = name});
    }
    uint32_t *members = xcalloc(site->queue_count, sizeof *members);
    for (const struct instance *each = resources->instances; each != end; each++) {
        size_t count = 0;
        for (uint32_t queue = 0; queue < site->queue_count; queue++)
            if (only[queue] == each)
                members[count++] = queue;
        int64_t most = whole(each->left + fmax(each->reserved, 0));
        if (count > 0)
            cluster_add_limit(cluster,
                              &(struct limit){LIMIT_RUNNING, site->resources[index], most,
                                              cluster_queue_set(cluster, members, count),
                                              .use_is_given = true,
                                              .used = most - whole(each->left), .source = name});
    }
    free(members);
    free(only);
}

/* Only LIM knows which way an index of the site's goes, but one that jobs reserve falls. */
static void apply_threshold(const struct lsf_resources *resources, uint32_t node, uint32_t queue,
                            struct lsf_amount threshold)
{
    struct lsf_site *site = resources->site;
    enum resource resource = site->resources[threshold.index];
    double load = level_of(resources, node, threshold.index)->left;
    int64_t need =
        resource == RESOURCE_NONE ? 0 : site->cluster->queues[queue].default_job.need.of[resource];
    enum lsf_trend trend =
        need > 0 ? LSF_FALLS : lsf_trend_of(site->indices.items[threshold.index].text);
    struct node_rule rule = {.resource = RESOURCE_CORES, .queues = site->queues[queue].alone};
    if (isnan(load) || isnan(threshold.value))
        return;
    if (trend == LSF_OWN_INDEX) {
        rule.amount = UNKNOWN;
    } else if (trend == LSF_RISES ? load <= threshold.value : load >= threshold.value) {
        if (need == 0 || site->cluster->resources[resource].kind == NAMED_SHARED)
            return;
        /* Each job's reservation takes the host nearer to it. */
        rule.resource = resource;
        rule.amount = whole(load - threshold.value) + need;
    }
    lsf_cap_node(site, node, rule);
}

static bool lacks_shared(const struct lsf_resources *resources, uint32_t node, uint32_t queue)
{
    const struct lsf_site *site = resources->site;
    const struct lsf_requirement *requirement = &site->queues[queue].requirement;
    for (size_t i = 0; i < requirement->usage_count; i++) {
        uint32_t index = requirement->usage[i].index;
        if (requirement->usage[i].value > 0 && isnan(level_of(resources, node, index)->left) &&
            is_shared(resources, index))
            return true;
    }
    return false;
}

static void describe_queue(const struct lsf_resources *resources, uint32_t index)
{
    struct lsf_site *site = resources->site;
    struct cluster *cluster = site->cluster;
    const struct lsf_queue *item = &site->queues[index];
    const struct lsf_requirement *requirement = &item->requirement;
    struct shape *job = &cluster->queues[index].default_job;
    *job = lsf_shape(site, requirement, NULL, job->need.of[RESOURCE_CORES]);
    /* MEMLIMIT does not refuse what the queue itself reserves. */
    if (item->most_memory_mb != UNKNOWN)
        cluster_add_limit(
            cluster, &(struct limit){LIMIT_PER_JOB, RESOURCE_MEMORY,
                                     max64(item->most_memory_mb, job->need.of[RESOURCE_MEMORY]),
                                     item->alone, .source = "MEMLIMIT"});

    const struct choice *choice =
        requirement->select
            ? &resources->choices[intern_find(&resources->conditions, requirement->select)]
            : &(struct choice){.outcome = LSF_NOT_ASKED};
    if (choice->outcome == LSF_FAILED)
        lsf_add_unknown_limit(site, item->alone, RESOURCE_JOBS, "RES_REQ");
    if (item->threshold_count > 0 && resources->loads == LSF_FAILED)
        lsf_add_unknown_limit(site, item->alone, RESOURCE_JOBS, "loadSched");
    if (!requirement->select && requirement->usage_count == 0 && item->threshold_count == 0)
        return;

    bool by_load = requirement->select && lsf_selects_by_load(requirement->select);
    struct node_rule none = {NODE_REFUSES, RESOURCE_CORES, .queues = item->alone};
    for (uint32_t node = 0; node < cluster->node_count; node++) {
        if (!serves(cluster, node, index))
            continue;
        bool passed_over = choice->outcome == LSF_READ && !choice->chosen[node];
        if ((passed_over && !by_load) || lacks_shared(resources, node, index))
            cluster_add_node_rule(cluster, node, none);
        else if (passed_over)
            lsf_cap_node(site, node, none);
        for (size_t i = 0; i < item->threshold_count; i++)
            apply_threshold(resources, node, index, item->thresholds[i]);
        for (size_t i = 0; i < requirement->usage_count; i++) {
            struct lsf_amount own = requirement->usage[i];
            own.value = level_of(resources, node, own.index)->threshold;
            if (site->resources[own.index] != RESOURCE_NONE && requirement->usage[i].value > 0)
                apply_threshold(resources, node, index, own);
        }
    }
}

void lsf_describe_resources(struct lsf_resources *resources)
{
    struct lsf_site *site = resources->site;
    struct cluster *cluster = site->cluster;
    merge_answers(resources);
    for (uint32_t index = 0; index < resources->width; index++) {
        choose_resource(resources, index);
        if (site->resources[index] >= RESOURCE_NAMED && site->resources[index] != RESOURCE_NONE &&
            is_shared(resources, index))
            add_shared_limits(resources, index);
    }
    bool knows_gpus = is_read(resources, LSF_GPUS);
    for (uint32_t node = 0; node < cluster->node_count; node++) {
        describe_node(resources, node, knows_gpus);
        const char *type = resources->details[node].type, *first = resources->details[0].type;
        if (!text_equal(type, first) && *type && !text_starts_with(type, "UNKNOWN"))
            cluster_note_policy(cluster, POLICY_UNJUDGED,
                                "that by default a job runs on its submission host's type alone");
    }
    for (uint32_t queue = 0; queue < site->queue_count; queue++)
        describe_queue(resources, queue);
    if (site->resources[LSF_GPUS] == RESOURCE_GPUS && site->listing.form != LSF_ROWS)
        cluster->knows |= KNOWS_JOB_GPUS;
}

void lsf_free_resources(struct lsf_resources *resources)
{
    for (size_t i = 0; i < resources->instance_count; i++)
        free(resources->instances[i].nodes);
    intern_free(&resources->conditions);
    free(resources->instances);
    free(resources->choices);
    free(resources->levels);
    free(resources->details);
    free(resources);
}
