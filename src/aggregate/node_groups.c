#include "aggregate/node_groups.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/utf8.h"

const char *const node_state_names[] = {
    [NODE_BUSY] = "busy",      [NODE_FREE] = "free",       [NODE_IDLE] = "idle",
    [NODE_DOWN] = "down",      [NODE_OFFLINE] = "offline", [NODE_OTHER] = "other",
    [NODE_STATE_COUNT] = NULL,
};

const char *node_group_label(const struct node_group *group)
{
    return group->draining ? "busy, draining" : node_state_names[group->state];
}

/* A node, with its name cut around the last number before the domain. */
struct member {
    const struct node *node;
    uint32_t kind;
    size_t head, digits; /* lengths; without such a number, all is head */
    int64_t number;
};

static struct member member_of(const struct node *node, uint32_t kind)
{
    const char *name = node->name;
    size_t end = strcspn(name, "."), start;
    while (end > 0 && !isdigit((unsigned char)name[end - 1]))
        end--;
    for (start = end; start > 0 && isdigit((unsigned char)name[start - 1]);)
        start--;
    struct member member = {node, kind, start, end - start, 0};
    if (strpbrk(name, "[,]") || !scan_count(&(const char *){name + start}, &member.number))
        return (struct member){node, kind, strlen(name), 0, 0};
    return member;
}

static const char *tail_of(const struct member *member)
{
    return member->node->name + member->head + member->digits;
}

static int order(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static bool is_draining(const struct node *node)
{
    return node->state == NODE_BUSY && node->availability == NODE_DRAINING;
}

static int place_of(const struct node *node)
{
    static const int places[NODE_STATE_COUNT] = {
        [NODE_DOWN] = 0, [NODE_OFFLINE] = 1, [NODE_OTHER] = 2,
        [NODE_BUSY] = 4, [NODE_FREE] = 5,    [NODE_IDLE] = 6};
    return places[node->state] - is_draining(node);
}

static int compare_groups(const struct member *a, const struct member *b)
{
    int result = order(place_of(a->node), place_of(b->node));
    result = result ? result : order(a->kind, b->kind);
    return result ? result : strcmp(a->node->reason, b->node->reason);
}

/* 0 for names that differ in their numbers alone. */
static int compare_patterns(const struct member *a, const struct member *b)
{
    int result = memcmp(a->node->name, b->node->name, a->head < b->head ? a->head : b->head);
    result = result ? result : order((int64_t)a->head, (int64_t)b->head);
    result = result ? result : order(a->digits > 0, b->digits > 0);
    return result ? result : strcmp(tail_of(a), tail_of(b));
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int result = compare_groups(a, b);
    result = result ? result : compare_patterns(a, b);
    result = result ? result : order((int64_t)a->digits, (int64_t)b->digits);
    return result ? result : order(a->number, b->number);
}

/* A range keeps the width of its first number: 09-10 and 9-10, but not 9-010. */
static bool follows(const struct member *last, const struct member *next)
{
    return next->number - 1 == last->number &&
           (next->digits == last->digits || next->node->name[next->head] != '0');
}

static void add_number(struct buffer *out, const struct member *member)
{
    buffer_add(out, member->node->name + member->head, member->digits);
}

/* For names of one pattern. */
static void add_ranges(struct buffer *out, const struct member *first, const struct member *end)
{
    if (end - first == 1) {
        buffer_add_text(out, first->node->name);
        return;
    }
    buffer_add(out, first->node->name, first->head);
    for (const struct member *from = first, *to; from != end; from = to + 1) {
        for (to = from; to + 1 != end && follows(to, to + 1);)
            to++;
        buffer_add_char(out, from == first ? '[' : ',');
        add_number(out, from);
        if (to != from) {
            buffer_add_char(out, '-');
            add_number(out, to);
        }
    }
    buffer_printf(out, "]%s", tail_of(first));
}

static const char *keep(struct node_groups *groups, const char *text)
{
    char *printable = utf8_printable(text);
    const char *kept = arena_strdup(&groups->arena, printable);
    free(printable);
    return kept;
}

static void add_group(struct node_groups *groups, const struct cluster *cluster,
                      const struct member *first, const struct member *end)
{
    struct node_group group = {.state = first->node->state,
                               .draining = is_draining(first->node),
                               .kind = first->kind,
                               .reason = keep(groups, first->node->reason),
                               .nodes = end - first};
    struct buffer names = {0};
    for (const struct member *from = first, *next = first; from != end; from = next) {
        for (next++; next != end && from->digits > 0 && compare_patterns(from, next) == 0;)
            next++;
        buffer_add_text(&names, from == first ? "" : ",");
        add_ranges(&names, from, next);
    }
    for (const struct member *member = first; member != end; member++) {
        group.free_cpus =
            sum_if_known(group.free_cpus, node_free(cluster, member->node, RESOURCE_CORES));
        group.free_gpus =
            sum_if_known(group.free_gpus, node_free(cluster, member->node, RESOURCE_GPUS));
    }
    group.names = keep(groups, buffer_text(&names));
    buffer_free(&names);
    *APPEND(groups->items, groups->count) = group;
}

struct node_groups node_groups_find(const struct cluster *cluster, const struct snapshot *snapshot,
                                    uint32_t queue)
{
    struct member *members = xcalloc(cluster->node_count, sizeof *members), *end = members;
    for (size_t i = 0; i < cluster->node_count; i++)
        if (queue == NOT_FOUND || cluster_set_holds(cluster, cluster->nodes[i].queues, queue))
            *end++ = member_of(&cluster->nodes[i], snapshot->kind_of_node[i]);
    qsort(members, (size_t)(end - members), sizeof *members, compare_members);

    struct node_groups groups = {0};
    for (const struct member *first = members, *next = first; first != end; first = next) {
        while (next != end && compare_groups(first, next) == 0)
            next++;
        add_group(&groups, cluster, first, next);
    }
    free(members);
    return groups;
}

void node_groups_free(struct node_groups *groups)
{
    free(groups->items);
    arena_free(&groups->arena);
}
