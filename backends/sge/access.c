/* Who may use the cell, a queue or a host: by access lists and by projects. */
#include <fnmatch.h>
#include <stdlib.h>

#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/text.h"

/* In this order, wherever they stand. */
static const char *const access_keys[] = {"user_lists", "xuser_lists", "projects", "xprojects"};

/* An entry is a user, or @GROUP for a primary Unix group. A set that is only a department includes
 * nobody, as 8.1.9's scheduler is not given it; it still excludes. */
bool sge_add_list_terms(const struct sge_cell *cell, const char *pattern, bool excludes,
                        struct owner_term **terms, size_t *count)
{
    const struct sge_objects *lists = &cell->config[SGE_LISTS];
    for (size_t i = 0; i < lists->names.count; i++) {
        const char *name = lists->names.items[i].text;
        if (fnmatch(pattern, name, 0) != 0 ||
            (!excludes && text_equal(sge_value(lists, name, "type"), "DEPT")))
            continue;
        char *entries = arena_strdup(&cell->cluster->arena, sge_value(lists, name, "entries"));
        for (char *entry; (entry = text_next_word(&entries, " \t,"));)
            *APPEND(*terms, *count) = (struct owner_term){
                *entry == '@' ? HOLDER_GROUP : HOLDER_USER, entry + (*entry == '@'), excludes};
    }
    return sge_knows(cell, SGE_LISTS);
}

/* Those of `within` whom one list of access lists or projects admits. */
static uint32_t narrow(struct sge_cell *cell, uint32_t within, const char *list, bool of_projects,
                       bool excludes)
{
    if (!*list || (!of_projects && !sge_knows(cell, SGE_LISTS)))
        return within;
    struct intern_table names = {0};
    struct owner_term *terms = NULL;
    size_t count = 0;
    sge_add_words(&names, list);
    for (size_t i = 0; i < names.count; i++)
        if (of_projects)
            *APPEND(terms, count) =
                (struct owner_term){HOLDER_ACCOUNT, names.items[i].text, excludes};
        else
            sge_add_list_terms(cell, names.items[i].text, excludes, &terms, &count);
    uint32_t set = count > 0 || excludes
                       ? cluster_owner_set(cell->cluster, terms, count, within)
                       : cluster_owner_set_without(cell->cluster, within, EVERYONE);
    free(terms);
    intern_free(&names);
    return set;
}

/* Many hosts and instances have the same lists, so each combination is worked out once. */
struct access {
    struct sge_cell *cell;
    struct intern_table keys;
    uint32_t *sets;
};

/* `queues` are those whose slots are unknown without the lists' entries. */
static uint32_t admitted_by(struct access *access, const char *const *values, uint32_t queues)
{
    struct sge_cell *cell = access->cell;
    buffer_truncate(&cell->key, 0);
    buffer_add(&cell->key, &queues, sizeof queues);
    for (size_t i = 0; i < COUNT_OF(access_keys); i++)
        buffer_add(&cell->key, values[i], strlen(values[i]) + 1);
    size_t known = access->keys.count;
    uint32_t number = intern_add_bytes(&access->keys, cell->key.bytes, cell->key.length);
    if (number < known)
        return access->sets[number];

    if ((*values[0] || *values[1]) && cell->config[SGE_LISTS].answer == SGE_FAILED)
        sge_doubt(cell, queues);
    /* Without the projects, the listing does not show whose a job is. */
    size_t count = sge_knows(cell, SGE_PROJECTS) ? COUNT_OF(access_keys) : 2;
    uint32_t set = EVERYONE;
    for (size_t i = 0; i < count; i++)
        set = narrow(cell, set, values[i], i >= 2, i % 2);
    return *APPEND(access->sets, known) = set;
}

static uint32_t admitted_to(struct access *access, enum sge_kind kind, const char *name)
{
    const char *values[COUNT_OF(access_keys)];
    for (size_t i = 0; i < COUNT_OF(access_keys); i++)
        values[i] = sge_value(&access->cell->config[kind], name, access_keys[i]);
    return admitted_by(access, values, ALL_QUEUES);
}

uint32_t sge_admitted_by(struct sge_cell *cell, enum sge_kind kind, const char *name)
{
    bool of_project = kind == SGE_PROJECTS;
    const char *listed = sge_value(&cell->config[kind], name, of_project ? "acl" : "user_lists");
    const char *barred = sge_value(&cell->config[kind], name, of_project ? "xacl" : "xuser_lists");
    if (of_project && (*listed || *barred) && cell->config[SGE_LISTS].answer == SGE_FAILED)
        sge_doubt(cell, ALL_QUEUES);
    return narrow(cell, narrow(cell, EVERYONE, listed, false, false), barred, false, true);
}

/* Refuses those of `among` who are not admitted. */
static void refuse_others(struct cluster *cluster, uint32_t queues, uint32_t among,
                          uint32_t admitted, const char *source)
{
    if (admitted != EVERYONE)
        cluster_add_limit(
            cluster, &(struct limit){.kind = LIMIT_ACCESS,
                                     .queues = queues,
                                     .among = cluster_owner_set_without(cluster, among, admitted),
                                     .source = source});
}

/* Those whom none of a queue's instances admits are refused. The others need rules on nodes. */
static void refuse_in_queues(struct sge_cell *cell)
{
    struct cluster *cluster = cell->cluster;
    struct of_queue {
        uint32_t refused; /* NOT_FOUND once an instance admits all */
        size_t kinds;     /* of instances */
    } *queues = xcalloc(cluster->queue_count, sizeof *queues);
    struct intern_table seen = {0};
    for (size_t i = 0; i < cell->instance_count; i++) {
        const uint32_t key[] = {cell->instances[i].queue, cell->instances[i].admitted};
        struct of_queue *queue = &queues[key[0]];
        size_t known = seen.count;
        if (intern_add_bytes(&seen, key, sizeof key) < known)
            continue;
        queue->kinds++;
        queue->refused = key[1] == EVERYONE || queue->refused == NOT_FOUND
                             ? NOT_FOUND
                             : cluster_owner_set_without(cluster, queue->refused, key[1]);
    }
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        if (queues[i].kinds > 0 && queues[i].refused != NOT_FOUND)
            cluster_add_limit(cluster, &(struct limit){.kind = LIMIT_ACCESS,
                                                       .queues = sge_queue_alone(cell, i),
                                                       .among = queues[i].refused,
                                                       .source = "user_lists or projects"});
    for (size_t i = 0; i < cell->instance_count; i++) {
        const struct sge_instance *instance = &cell->instances[i];
        if (instance->admitted != EVERYONE && queues[instance->queue].kinds > 1)
            cluster_add_node_rule(
                cluster, instance->host,
                (struct node_rule){
                    NODE_REFUSES, .queues = sge_queue_alone(cell, instance->queue),
                    .among = cluster_owner_set_without(cluster, EVERYONE, instance->admitted)});
    }
    intern_free(&seen);
    free(queues);
}

static void admit_to_instances(struct access *access)
{
    struct sge_cell *cell = access->cell;
    const char *const *settings[COUNT_OF(access_keys)];
    for (size_t key = 0; key < COUNT_OF(access_keys); key++)
        settings[key] = sge_settings(cell, access_keys[key]);
    for (uint32_t host = 0; host < cell->host_names.count; host++) {
        uint32_t to_host = admitted_to(access, SGE_HOSTS, sge_host_name(cell, host));
        FOR_INSTANCES (instance, cell, host) {
            size_t i = (size_t)(instance - cell->instances);
            const char *values[] = {settings[0][i], settings[1][i], settings[2][i], settings[3][i]};
            instance->admitted = cluster_owner_set_of_both(
                cell->cluster, to_host,
                admitted_by(access, values, sge_queue_alone(cell, instance->queue)));
        }
    }
}

/* A job that names no project gets that of sge_request, or else its user's. */
static void register_users(struct sge_cell *cell)
{
    struct cluster *cluster = cell->cluster;
    const struct sge_objects *users = &cell->config[SGE_USERS];
    const struct sge_objects *configuration = &cell->config[SGE_CONFIGURATION];
    const char *enforced = sge_value(configuration, "", "enforce_user");
    const char *project = cell->default_project;
    if (!*project && text_equal(enforced, "auto"))
        project = sge_value(configuration, "", "auto_user_default_project");
    if (*project)
        cluster->default_account = arena_strdup(&cluster->arena, project);
    if (sge_knows(cell, SGE_USERS) && sge_is_true(enforced))
        cluster->knows |= KNOWS_ALL_USERS;
    for (size_t i = 0; i < users->names.count; i++) {
        const char *name = users->names.items[i].text;
        const char *own =
            *cell->default_project ? project : sge_value(users, name, "default_project");
        if (sge_is_true(enforced) || !text_equal(own, project))
            cluster_add_owner(
                cluster, &(struct owner){name, .account = own, .registration = REGISTERED_DEFAULT});
    }
}

static void describe_projects(struct sge_cell *cell)
{
    struct cluster *cluster = cell->cluster;
    const struct intern_table *names = &cell->config[SGE_PROJECTS].names;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i].text;
        uint32_t admitted = sge_admitted_by(cell, SGE_PROJECTS, name);
        if (admitted != EVERYONE)
            refuse_others(cluster, ALL_QUEUES, narrow(cell, EVERYONE, name, true, false), admitted,
                          "the project's acl");
    }
    if (sge_knows(cell, SGE_PROJECTS) &&
        sge_is_true(sge_value(&cell->config[SGE_CONFIGURATION], "", "enforce_project")))
        refuse_others(cluster, ALL_QUEUES, EVERYONE, narrow(cell, EVERYONE, "?*", true, false),
                      "enforce_project");
}

void sge_describe_access(struct sge_cell *cell)
{
    struct access access = {.cell = cell};
    refuse_others(cell->cluster, ALL_QUEUES, EVERYONE, admitted_to(&access, SGE_CONFIGURATION, ""),
                  "the cell's user_lists or projects");
    refuse_others(cell->cluster, ALL_QUEUES, EVERYONE, admitted_to(&access, SGE_HOSTS, "global"),
                  "the host global's user_lists or projects");
    admit_to_instances(&access);
    refuse_in_queues(cell);
    describe_projects(cell);
    register_users(cell);
    intern_free(&access.keys);
    free(access.sets);
}
