#include "ldif/plugin.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "ldif/attributes.h"

/* Of a queue, or of one of its VOs. */
struct view {
    const struct figures *figures;
    struct shorter_jobs shorter_jobs;
    bool refused;
};

struct plugin {
    const struct snapshot *snapshot;
    const struct config *config;
    struct warnings *warnings;
    struct intern_table names; /* of each queue, and of each view as "QUEUE\nVO" */
    struct view *views;        /* by number in names */
    size_t name_count;
    struct buffer name;
    struct glue2_time time;
};

static const char *name_of(struct plugin *plugin, const char *queue, const char *vo)
{
    buffer_truncate(&plugin->name, 0);
    buffer_printf(&plugin->name, "%s\n%s", queue, vo);
    return plugin->name.bytes;
}

static void index_view(struct plugin *plugin, const char *queue, const char *vo, struct view view)
{
    if (intern_add(&plugin->names, name_of(plugin, queue, vo)) == plugin->name_count)
        *APPEND(plugin->views, plugin->name_count) = view;
}

static void index_snapshot(struct plugin *plugin)
{
    for (size_t i = 0; i < plugin->snapshot->queue_count; i++) {
        const struct queue_view *queue = &plugin->snapshot->queues[i];
        index_view(plugin, queue->name, "",
                   (struct view){&queue->figures, queue->shorter_jobs, false});
        for (const struct vo_view *vo = queue->vos; vo != END_OF(queue->vos, queue->vo_count); vo++)
            index_view(plugin, queue->name, vo->name,
                       (struct view){&vo->figures, vo->shorter_jobs, vo->refused});
    }
}

/* GLUE 1 can hold some names only percent-encoded. */
static const struct view *find_view(struct plugin *plugin, const char *queue, const char *vo)
{
    uint32_t number = intern_find(&plugin->names, name_of(plugin, queue, vo));
    if (number == NOT_FOUND)
        number = intern_find(&plugin->names, percent_decode(plugin->name.bytes));
    return number < plugin->name_count ? &plugin->views[number] : NULL;
}

static bool refuses(struct plugin *plugin, const char *queue, const char *vo)
{
    if (!queue || !vo)
        return false;
    const struct view *view = find_view(plugin, queue, vo);
    return view ? view->refused
                : !config_queue_admits(config_find_queue(plugin->config, queue), vo);
}

/* For a share of several VOs. Their jobs add up; of the rest, the larger value holds. */
static void add_vo(struct figures *sum, const struct figures *vo)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        int64_t *value = &sum->of[figure];
        if (figure_table[figure].adds_up && *value != UNKNOWN && vo->of[figure] != UNKNOWN)
            *value = capped_sum(*value, vo->of[figure]);
        else
            *value = max64(*value, vo->of[figure]);
    }
}

static struct figures figures_of_target(struct plugin *plugin, const struct static_entry *item,
                                        struct shorter_jobs *shorter)
{
    const struct view *queue = find_view(plugin, item->queue, "");
    struct figures vos = figures_unknown();
    if (!queue) {
        const struct queue_config *settings = config_find_queue(plugin->config, item->queue);
        if (!settings || !settings->hidden)
            warnings_add(plugin->warnings, "the scheduler has no queue '%s': published as closed",
                         item->queue);
        return vos;
    }
    if (item->vo_count == 0 || item->open_to_all) {
        *shorter = queue->shorter_jobs;
        return *queue->figures;
    }
    bool admits = false;
    for (size_t i = 0; i < item->vo_count; i++) {
        const struct view *vo = find_view(plugin, item->queue, item->vos[i]);
        if (!vo)
            continue;
        if (vo->figures->of[FIGURE_FREE_JOB_SLOTS] > vos.of[FIGURE_FREE_JOB_SLOTS])
            *shorter = vo->shorter_jobs;
        add_vo(&vos, vo->figures);
        admits |= !vo->refused;
    }
    if (!admits)
        vos.of[FIGURE_STATUS] = STATUS_CLOSED;
    return share_figures(queue->figures, &vos);
}

static void list_attributes(struct plugin *plugin, const struct static_entry *item,
                            struct attributes *list)
{
    struct shorter_jobs shorter = {0};
    struct figures figures =
        item->queue ? figures_of_target(plugin, item, &shorter) : figures_unknown();
    switch (item->kind) {
    case STATIC_CE:
        glue1_ce_attributes(list, plugin->snapshot, &figures);
        return;
    case STATIC_VIEW:
        glue1_view_attributes(list, &figures);
        return;
    case STATIC_SHARE:
        glue2_share_attributes(list, &figures, shorter);
        break;
    case STATIC_POLICY:
        return;
    case STATIC_SERVICE:
        glue2_service_attributes(list, plugin->snapshot);
        break;
    case STATIC_MANAGER:
        glue2_manager_attributes(list, plugin->snapshot);
        break;
    }
    list->items[list->count++] =
        (struct attribute){.name = "GLUE2EntityCreationTime", .text = plugin->time.text};
}

/* A static count must not pass for the true one when that is unknown. */
static bool must_go(const struct attribute *attribute, const struct ldif_entry *entry)
{
    return attribute_is_absent(attribute) && !attribute->assumed &&
           ldif_first(entry, attribute->name);
}

/* A plugin cannot take an entry away, and the schemas demand a rule of each that stays. */
static void write_admitted(struct plugin *plugin, struct ldif_writer *writer,
                           const struct static_entry *item, bool as_change)
{
    const char *attribute = static_rule_attribute(item->kind);
    if (as_change)
        ldif_verbatim(writer, "replace", attribute);
    size_t kept = 0;
    for (size_t i = 0; i < item->rule_count; i++)
        if (!refuses(plugin, item->queue, item->rules[i].vo)) {
            ldif_verbatim(writer, attribute, item->rules[i].text);
            kept++;
        }
    if (kept == 0)
        ldif_verbatim(writer, attribute, "NONE");
    if (as_change)
        buffer_add_text(writer->out, "-\n");
}

/* The plain form only replaces. To take an attribute away, BDII needs a change record. */
static void write_update(struct plugin *plugin, struct ldif_writer *writer,
                         const struct static_entry *item, const struct attributes *list)
{
    const struct ldif_entry *entry = item->entry;
    bool loses_rules = false;
    for (size_t i = 0; i < item->rule_count; i++)
        loses_rules |= refuses(plugin, item->queue, item->rules[i].vo);
    if (list->count == 0 && !loses_rules)
        return;
    bool as_change = false;
    for (size_t i = 0; i < list->count; i++)
        as_change |= must_go(&list->items[i], entry);
    ldif_verbatim(writer, "dn", entry->dn);
    if (as_change)
        ldif_verbatim(writer, "changetype", "modify");
    for (const struct attribute *next = list->items; next != END_OF(list->items, list->count);
         next++) {
        if (next->assumed || (attribute_is_absent(next) && !must_go(next, entry)))
            continue;
        if (as_change)
            ldif_verbatim(writer, attribute_is_absent(next) ? "delete" : "replace", next->name);
        attribute_write(writer, next);
        if (as_change)
            buffer_add_text(writer->out, "-\n");
    }
    if (loses_rules)
        write_admitted(plugin, writer, item, as_change);
    ldif_end(writer);
}

void format_plugin(const struct snapshot *snapshot, const struct config *config,
                   const struct static_entries *statics, struct buffer *out,
                   struct warnings *warnings)
{
    struct plugin plugin = {.snapshot = snapshot,
                            .config = config,
                            .warnings = warnings,
                            .time = glue2_time(snapshot->time)};
    struct ldif_writer writer = {.out = out, .ascii_only = true};
    index_snapshot(&plugin);
    for (size_t i = 0; i < statics->count; i++) {
        struct attributes list = {0};
        list_attributes(&plugin, &statics->items[i], &list);
        write_update(&plugin, &writer, &statics->items[i], &list);
    }
    ldif_writer_free(&writer);
    buffer_free(&plugin.name);
    intern_free(&plugin.names);
    free(plugin.views);
}
