#include "format/nodes.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/json.h"
#include "format/table.h"

enum column {
    STATE,
    NODES,
    CPUS,
    MEMORY,
    GPUS,
    PLATFORM,
    FREE_CPUS,
    FREE_GPUS,
    REASON,
    NAMES, /* last, as it may be long */
    COLUMN_COUNT,
};

static const struct table_column all_columns[COLUMN_COUNT] = {
    {"STATE", false},  {"NODES", true},     {"CPUS", true},      {"MEMORY", true},
    {"GPUS", false},   {"PLATFORM", false}, {"FREE CPUS", true}, {"FREE GPUS", true},
    {"REASON", false}, {"NAMES", false},
};

static bool is_chosen(const struct node_group *group, unsigned states)
{
    return states >> group->state & 1 || (group->draining && states >> NODE_OFFLINE & 1);
}

static void add_gpus(struct table *table, const struct node_kind *kind)
{
    struct buffer text = {0};
    for (size_t i = 0; i < kind->gpu_types.count; i++) {
        const struct gpu_count *gpus = &kind->gpu_types.types[i];
        buffer_printf(&text, "%s%" PRId64 "%s%s", i ? " + " : "", gpus->total,
                      *gpus->type ? " " : "", gpus->type);
    }
    if (text.length > 0)
        table_text(table, NULL, "%s", text.bytes);
    else
        table_count(table, kind->gpus);
    buffer_free(&text);
}

static void add_row(struct table *table, const struct node_group *group,
                    const struct node_kind *kind, const bool *shown)
{
    static const char *const colours[NODE_STATE_COUNT] = {
        [NODE_DOWN] = COLOUR_RED, [NODE_OFFLINE] = COLOUR_YELLOW, [NODE_OTHER] = COLOUR_YELLOW};
    table_text(table, colours[group->draining ? NODE_OFFLINE : group->state], "%s",
               node_group_label(group));
    table_count(table, group->nodes);
    table_count(table, kind->cpus);
    if (shown[MEMORY] && kind->memory_mb == UNKNOWN)
        table_count(table, UNKNOWN);
    else if (shown[MEMORY])
        table_text(table, NULL, "%s", describe_megabytes(kind->memory_mb).text);
    if (shown[GPUS])
        add_gpus(table, kind);
    if (shown[PLATFORM])
        table_text(table, NULL, "%s", kind->platform);
    table_count(table, group->free_cpus);
    if (shown[FREE_GPUS])
        table_count(table, group->free_gpus);
    if (shown[REASON])
        table_text(table, NULL, "%s", group->reason);
    table_text(table, NULL, "%s", group->names);
}

void format_nodes(const struct snapshot *snapshot, const struct node_groups *groups,
                  unsigned states, bool colour, struct buffer *out)
{
    const struct node_group *end = END_OF(groups->items, groups->count);
    bool shown[COLUMN_COUNT] = {[STATE] = true, [NODES] = true, [CPUS] = true, [FREE_CPUS] = true};
    for (const struct node_group *group = groups->items; group != end; group++) {
        const struct node_kind *kind = &snapshot->kinds[group->kind];
        if (!is_chosen(group, states))
            continue;
        shown[MEMORY] |= kind->memory_mb != UNKNOWN;
        shown[FREE_GPUS] = shown[GPUS] |= kind->gpus > 0;
        shown[PLATFORM] |=
            *kind->platform && !text_equal(kind->platform, snapshot->kinds->platform);
        shown[REASON] |= *group->reason != '\0';
        shown[NAMES] = true;
    }
    if (!shown[NAMES]) {
        buffer_add_text(out, "The scheduler shows no such node.\n");
        return;
    }

    struct table_column columns[COLUMN_COUNT];
    size_t count = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (shown[column])
            columns[count++] = all_columns[column];
    struct table *table = table_new(columns, count, colour);
    for (const struct node_group *group = groups->items; group != end; group++)
        if (is_chosen(group, states))
            add_row(table, group, &snapshot->kinds[group->kind], shown);
    table_finish(table, out);
}

void format_nodes_json(const struct snapshot *snapshot, const struct node_groups *groups,
                       unsigned states, struct buffer *out)
{
    json_t *array = json_array();
    for (const struct node_group *group = groups->items;
         group != END_OF(groups->items, groups->count); group++) {
        if (!is_chosen(group, states))
            continue;
        json_t *object =
            json_pack("{ss sb sI ss ss?}", "state", node_state_names[group->state], "draining",
                      group->draining, "nodes", (json_int_t)group->nodes, "names", group->names,
                      "reason", *group->reason ? group->reason : NULL);
        json_put_hardware(object, &snapshot->kinds[group->kind]);
        json_put(object, "free_cpus", json_of_value(group->free_cpus));
        json_put(object, "free_gpus", json_of_value(group->free_gpus));
        json_push(array, object);
    }
    json_add_document(out,
                      json_pack("{si sI so}", "version", JSON_FORMAT_VERSION, "time",
                                (json_int_t)snapshot->time, "groups", array),
                      JSON_INDENT(2));
}
