/* Reads the hosts of bhosts -w and the host groups of bmgroup, and finds each queue's hosts. */
#include <limits.h>
#include <stdlib.h>

#include "backends/lsf/site.h"
#include "base/number.h"
#include "base/text.h"

#define NO_GROUPS "host group defined" /* after "No " or "No user/" */
/* bmgroup -r lists hosts alone; this is for the groups that it leaves in. */
#define NESTING_LIMIT 16

enum column {
    NAME,
    STATUS,
    SLOTS,
    USED,       /* with the slots of suspended jobs, and reserved ones */
    USER_SLOTS, /* may be absent */
    COLUMN_COUNT,
};

static const char *const headings[] = {"HOST_NAME", "STATUS", "MAX", "NJOBS", "JL/U", NULL};

/* What a host that is not `ok` is like. It has no free slot. */
static enum node_state closed_state(const struct lsf_site *site, const char *status)
{
    static const struct {
        const char *status;
        enum node_state state;
    } states[] = {
        {"closed_Full", NODE_BUSY},     {"closed_Excl", NODE_BUSY},
        {"closed_Cu_excl", NODE_BUSY},  {"closed_Busy", NODE_BUSY},
        {"closed_Adm", NODE_OFFLINE},   {"closed_Lock", NODE_OFFLINE},
        {"closed_LockM", NODE_OFFLINE}, {"closed_Wind", NODE_OFFLINE},
        {"closed_EGO", NODE_OFFLINE},   {"closed_RC", NODE_OFFLINE},
        {"closed_Power", NODE_OFFLINE}, {"closed_LIM", NODE_OTHER},
        {"unlicensed", NODE_OTHER},     {"unavail", NODE_DOWN},
        {"unreach", NODE_DOWN},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(status, states[i].status))
            return states[i].state;
    warnings_add(site->query->warnings, "bhosts: hosts in the unknown state '%.40s' count as other",
                 status);
    return NODE_OTHER;
}

/* `slots` is UNKNOWN where LSF sets no limit. */
static struct node describe(const struct lsf_site *site, const char *status, int64_t slots,
                            int64_t used)
{
    struct node node = node_of_cpus("", slots, 0);
    if (text_equal(status, "ok")) {
        node.state = node_state_by_use(used, slots == UNKNOWN ? UNLIMITED : slots);
        node.free.of[RESOURCE_CORES] = slots == UNKNOWN ? UNKNOWN : max64(slots - used, 0);
        return node;
    }
    node.state = closed_state(site, status);
    if (node.state == NODE_DOWN) {
        node.availability = NODE_ABSENT;
        node.total_cpus = 0;
    } else if (node.state != NODE_BUSY) {
        node.availability = NODE_DRAINING;
        node.total_cpus = slots == UNKNOWN ? used : min64(used, slots);
    } else if (!text_equal(status, "closed_Full")) {
        node.availability = NODE_BLOCKED;
    }
    if (node.state == NODE_OFFLINE && slots > 0 && used >= slots)
        node.state = NODE_BUSY;
    return node;
}

struct reader {
    struct lsf_site *site;
    struct lsf_table table;
    bool has_group_header, has_no_groups;
};

static struct reader *new_reader(struct lsf_site *site)
{
    struct reader *reader = arena_alloc(&site->arena, sizeof *reader);
    *reader =
        (struct reader){.site = site, .table = {.headings = headings, .required = USER_SLOTS}};
    return reader;
}

static int read_host(void *context, char *line, struct error *err)
{
    struct reader *reader = context;
    struct lsf_site *site = reader->site;
    const char *cell[COLUMN_COUNT];
    int result = lsf_table_read(&reader->table, line, cell, err);
    if (result <= 0 || text_equal(cell[NAME], LSF_LOST_AND_FOUND))
        return result < 0 ? -1 : 0;
    struct lsf_host host = {0};
    int64_t slots, used;
    if (lsf_cell_limit(cell[SLOTS], "MAX", &slots, err) < 0 ||
        lsf_cell_count(cell[USED], "NJOBS", &used, err) < 0 ||
        lsf_cell_limit(cell[USER_SLOTS], "JL/U", &host.user_slots, err) < 0)
        return -1;
    host.used_slots = used;
    host.index = slots == 0 && used == 0 ? NOT_FOUND : 0;
    host.node = describe(site, cell[STATUS], slots == UNLIMITED ? UNKNOWN : slots, used);
    if (host.node.total_cpus == UNKNOWN)
        warnings_add(site->query->warnings,
                     "bhosts: some hosts have no MXJ, so their CPUs are unknown");
    else if (slots == UNLIMITED) /* MXJ = ! on a host that has never been up */
        host.node.size.of[RESOURCE_CORES] = host.node.total_cpus;
    size_t known = site->host_names.count;
    if (intern_add(&site->host_names, cell[NAME]) == known)
        *APPEND(site->hosts, known) = host;
    return 0;
}

static int end_hosts(void *context, struct error *err)
{
    return lsf_table_end(&((struct reader *)context)->table, err);
}

struct command lsf_hosts_command(struct lsf_site *site, bool uncondensed)
{
    static const char *const with_x[] = {"bhosts", "-w", "-X", NULL};
    static const char *const without_x[] = {"bhosts", "-w", NULL};
    return (struct command){.argv = uncondensed ? with_x : without_x,
                            .need = COMMAND_JUDGED,
                            .on_line = read_host,
                            .on_end = end_hosts,
                            .context = new_reader(site)};
}

static int read_group(void *context, char *line, struct error *err)
{
    (void)err;
    struct reader *reader = context;
    struct lsf_site *site = reader->site;
    if (!reader->has_group_header) {
        reader->has_group_header = text_starts_with(line, "GROUP_NAME");
        reader->has_no_groups |= strstr(line, NO_GROUPS) != NULL;
        return 0;
    }
    const char *name = text_next_word(&line, " \t");
    size_t known = site->group_names.count;
    if (name && intern_add(&site->group_names, name) == known) /* "( ADMIN )" may end the row */
        *APPEND(site->group_members, known) = arena_strndup(&site->arena, line, strcspn(line, "("));
    return 0;
}

struct command lsf_groups_command(struct lsf_site *site)
{
    static const char *const argv[] = {"bmgroup", "-w", "-r", NULL};
    return (struct command){
        .argv = argv, .need = COMMAND_JUDGED, .on_line = read_group, .context = new_reader(site)};
}

int lsf_check_groups(const struct command *command, struct error *err)
{
    const struct reader *reader = command->context;
    if (reader->has_no_groups || strstr(command->errors, NO_GROUPS))
        return 0;
    if (!command->answered)
        return command_failure(command, err);
    return reader->has_group_header
               ? 0
               : fail(err, "bmgroup -w -r: found no header that starts with GROUP_NAME");
}

/* A bit for each host. */
struct selection {
    unsigned char *bits;
    bool incomplete; /* a word named nothing that we know */
};

struct selector {
    const struct lsf_site *site;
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
    const struct lsf_site *site = selector->site;
    uint32_t number = intern_find(&site->group_names, name);
    if (number != NOT_FOUND && depth < NESTING_LIMIT) {
        struct selection *group = &selector->groups[number];
        if (!group->bits)
            select_hosts(selector, site->group_members[number], depth + 1, group);
        for (size_t i = 0; i < selector->size; i++)
            bits[i] |= group->bits[i];
        return !group->incomplete;
    }
    number = intern_find(&site->host_names, name);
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
    if (is_group || intern_find(&selector->site->group_names, name) != NOT_FOUND)
        warnings_add(selector->site->query->warnings,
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

static void add_hosts(struct lsf_site *site, const struct selection *selections)
{
    uint32_t *members = xcalloc(site->queue_count, sizeof *members), *sets = NULL;
    struct intern_table seen = {0}; /* spares the sorting of a list that many hosts share */
    for (size_t number = 0; number < site->host_names.count; number++) {
        struct lsf_host *host = &site->hosts[number];
        size_t count = 0, known = seen.count;
        if (host->index == NOT_FOUND)
            continue;
        for (uint32_t i = 0; i < site->queue_count; i++)
            if (has_bit(selections[i].bits, number))
                members[count++] = i;
        uint32_t list = intern_add_bytes(&seen, members, count * sizeof *members);
        if (list >= known)
            *APPEND(sets, known) = cluster_queue_set(site->cluster, members, count);
        host->node.queues = sets[list];
        host->node.name = site->host_names.items[number].text;
        host->index = cluster_add_node(site->cluster, &host->node);
    }
    intern_free(&seen);
    free(sets);
    free(members);
}

int lsf_place_hosts(struct lsf_site *site, struct error *err)
{
    struct selector selector = {
        .site = site,
        .size = site->host_names.count / CHAR_BIT + 1,
        .groups = xcalloc(site->group_names.count, sizeof *selector.groups),
    };
    struct selection *selections = xcalloc(site->queue_count, sizeof *selections);
    for (size_t i = 0; i < site->queue_count; i++) {
        select_hosts(&selector, site->cluster->queues[i].listed ? site->queues[i].hosts : "", 0,
                     &selections[i]);
        site->queues[i].has_unknown_hosts = selections[i].incomplete;
    }
    add_hosts(site, selections);

    for (size_t i = 0; i < site->queue_count; i++)
        free(selections[i].bits);
    for (size_t i = 0; i < site->group_names.count; i++)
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

uint32_t lsf_node_named(const struct lsf_site *site, const char *name)
{
    uint32_t number = intern_find(&site->host_names, name);
    return number == NOT_FOUND ? NOT_FOUND : site->hosts[number].index;
}

/* Rules that change nothing would only keep alike nodes from being judged together. */
void lsf_cap_node(struct lsf_site *site, uint32_t index, struct node_rule rule)
{
    const struct node *node = &site->cluster->nodes[index];
    int64_t left = node->free.of[rule.resource];
    rule.kind = NODE_LEAVES;
    if (node->availability == NODE_OPEN && node->free.of[RESOURCE_CORES] != 0 &&
        (rule.amount < left || left == UNKNOWN))
        cluster_add_node_rule(site->cluster, index, rule);
}
