#include "backends/lsf/placement.h"

#include <limits.h>
#include <stdlib.h>

#include "base/text.h"

/* bmgroup -r lists hosts alone; this is for the groups that it leaves in. */
#define NESTING_LIMIT 16

/* A bit for each host. */
struct selection {
    unsigned char *bits;
    bool incomplete; /* a word named nothing that we know */
};

struct selector {
    const struct lsf_hosts *hosts;
    size_t size;              /* of a selection's bits */
    struct selection *groups; /* each is made on first use */
    char *missing;            /* the first host that bhosts lacks, or NULL */
};

static void set_bit(unsigned char *bits, size_t index)
{
    bits[index / CHAR_BIT] |= (unsigned char)(1U << index % CHAR_BIT);
}

static bool has_bit(const unsigned char *bits, size_t index)
{
    return bits[index / CHAR_BIT] >> index % CHAR_BIT & 1;
}

static void select_hosts(struct selector *selector, const char *words, unsigned depth,
                         struct selection *selection);

/* NOLINTNEXTLINE(misc-no-recursion): groups nest, to NESTING_LIMIT */
static bool add_named(struct selector *selector, const char *name, unsigned depth,
                      unsigned char *bits)
{
    const struct lsf_hosts *hosts = selector->hosts;
    uint32_t number = intern_find(&hosts->group_names, name);
    if (number != NOT_FOUND && depth < NESTING_LIMIT) {
        struct selection *group = &selector->groups[number];
        if (!group->bits)
            select_hosts(selector, hosts->members[number], depth + 1, group);
        for (size_t i = 0; i < selector->size; i++)
            bits[i] |= group->bits[i];
        return !group->incomplete;
    }
    number = intern_find(&hosts->names, name);
    if (number != NOT_FOUND)
        set_bit(bits, number);
    else if (text_equal(name, "all") || text_equal(name, "others"))
        memset(bits, UCHAR_MAX, selector->size);
    else /* the hosts of other clusters are not ours to count */
        return text_listed(name, WORDS("none", "-", "allremote")) || strchr(name, '@');
    return true;
}

/* An unknown group may be a compute unit. An unknown host means that bhosts is not whole. */
static void note_unknown(struct selector *selector, const char *name, bool is_group)
{
    if (is_group || intern_find(&selector->hosts->group_names, name) != NOT_FOUND)
        warnings_add(selector->hosts->warnings,
                     "bmgroup does not show all of '%.80s': the CPUs of its queues are unknown",
                     name);
    else if (!selector->missing)
        selector->missing = xstrdup(name);
}

/* Words are all, others, HOST or GROUP/, with ~ before them or a preference, +N, after them. */
/* NOLINTNEXTLINE(misc-no-recursion): groups nest, to NESTING_LIMIT */
static void select_hosts(struct selector *selector, const char *words, unsigned depth,
                         struct selection *selection)
{
    char *copy = xstrdup(strstr(words, "all hosts used by") ? "all" : words), *cursor = copy;
    unsigned char *excluded = xcalloc(selector->size, 1);
    selection->bits = xcalloc(selector->size, 1);
    for (char *word; (word = text_next_word(&cursor, " \t"));) {
        bool excludes = *word == '~';
        word += excludes;
        bool is_group = strchr(word, '/') != NULL;
        word[strcspn(word, "/+!")] = '\0';
        if (!add_named(selector, word, depth, excludes ? excluded : selection->bits)) {
            note_unknown(selector, word, is_group);
            selection->incomplete = true;
        }
    }
    for (size_t i = 0; i < selector->size; i++)
        selection->bits[i] &= (unsigned char)~excluded[i];
    free(excluded);
    free(copy);
}

static void add_hosts(const struct lsf_hosts *hosts, const struct lsf_queues *queues,
                      const struct selection *selections)
{
    size_t queue_count = queues->names.count;
    uint32_t *members = xcalloc(queue_count, sizeof *members), *sets = NULL;
    struct intern_table seen = {0}; /* spares the sorting of a list that many hosts share */
    for (size_t host = 0; host < hosts->names.count; host++) {
        struct node node = hosts->nodes[host];
        size_t count = 0, known = seen.count;
        for (size_t i = 0; i < queue_count; i++)
            if (has_bit(selections[i].bits, host))
                members[count++] = queues->items[i].index;
        uint32_t number = intern_add_bytes(&seen, members, count * sizeof *members);
        if (number >= known)
            *APPEND(sets, known) = cluster_queue_set(queues->cluster, members, count);
        node.queues = sets[number];
        if (!node.name)
            continue;
        node.name = hosts->names.items[host].text;
        cluster_add_node(queues->cluster, &node);
    }
    intern_free(&seen);
    free(sets);
    free(members);
}

int lsf_place_hosts(const struct lsf_hosts *hosts, const struct lsf_queues *queues,
                    struct error *err)
{
    struct selector selector = {
        .hosts = hosts,
        .size = hosts->names.count / CHAR_BIT + 1,
        .groups = xcalloc(hosts->group_names.count, sizeof *selector.groups),
    };
    struct cluster *cluster = queues->cluster;
    struct selection *selections = xcalloc(queues->names.count, sizeof *selections);
    for (size_t i = 0; i < queues->names.count; i++) {
        const struct lsf_queue *item = &queues->items[i];
        select_hosts(&selector, cluster->queues[item->index].listed ? item->hosts : "", 0,
                     &selections[i]);
    }
    add_hosts(hosts, queues, selections);
    cluster_sum_queue_cpus(cluster);

    for (size_t i = 0; i < queues->names.count; i++) {
        struct queue *queue = &cluster->queues[queues->items[i].index];
        if (selections[i].incomplete)
            queue->total_cpus = queue->free_cpus = UNKNOWN;
        free(selections[i].bits);
    }
    for (size_t i = 0; i < hosts->group_names.count; i++)
        free(selector.groups[i].bits);
    free(selector.groups);
    free(selections);
    if (!selector.missing)
        return 0;
    error_set(err, "a queue runs on '%.200s', which neither bhosts nor bmgroup lists",
              selector.missing);
    free(selector.missing);
    return -1;
}
