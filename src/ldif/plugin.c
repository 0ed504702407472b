#include "ldif/plugin.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "ldif/attributes.h"

struct plugin {
    const struct snapshot *snapshot;
    const struct config *config;
    struct warnings *warnings;
    struct intern_table names;         /* of each queue, and of each view as "QUEUE\nVO" */
    const struct figures **figures_of; /* by number in names */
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

static void index_figures(struct plugin *plugin, const char *queue, const char *vo,
                          const struct figures *figures)
{
    if (intern_add(&plugin->names, name_of(plugin, queue, vo)) == plugin->name_count)
        *APPEND(plugin->figures_of, plugin->name_count) = figures;
}

static void index_snapshot(struct plugin *plugin)
{
    for (size_t i = 0; i < plugin->snapshot->queue_count; i++) {
        const struct queue_view *queue = &plugin->snapshot->queues[i];
        index_figures(plugin, queue->name, "", &queue->figures);
        for (size_t vo = 0; vo < queue->vo_count; vo++)
            index_figures(plugin, queue->name, queue->vos[vo].name, &queue->vos[vo].figures);
    }
}

/* GLUE 1 can hold some names only percent-encoded. */
static const struct figures *find_figures(struct plugin *plugin, const char *queue, const char *vo)
{
    uint32_t number = intern_find(&plugin->names, name_of(plugin, queue, vo));
    if (number == NOT_FOUND)
        number = intern_find(&plugin->names, percent_decode(plugin->name.bytes));
    return number < plugin->name_count ? plugin->figures_of[number] : NULL;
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

static struct figures figures_of_target(struct plugin *plugin, const struct static_entry *item)
{
    const struct figures *queue = find_figures(plugin, item->queue, "");
    struct figures vos = figures_unknown();
    if (!queue) {
        const struct queue_config *settings = config_find_queue(plugin->config, item->queue);
        if (!settings || !settings->hidden)
            warnings_add(plugin->warnings, "the scheduler has no queue '%s': published as closed",
                         item->queue);
        return vos;
    }
    if (item->vo_count == 0 || item->open_to_all)
        return *queue;
    for (size_t i = 0; i < item->vo_count; i++) {
        const struct figures *vo = find_figures(plugin, item->queue, item->vos[i]);
        if (vo)
            add_vo(&vos, vo);
    }
    return share_figures(queue, &vos);
}

static void list_attributes(struct plugin *plugin, const struct static_entry *item,
                            struct attributes *list)
{
    struct figures figures = item->queue ? figures_of_target(plugin, item) : figures_unknown();
    switch (item->kind) {
    case STATIC_CE:
        glue1_ce_attributes(list, plugin->snapshot, &figures);
        return;
    case STATIC_VIEW:
        glue1_view_attributes(list, &figures);
        return;
    case STATIC_SHARE:
        glue2_share_attributes(list, &figures);
        break;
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

/* The plain form only replaces. To take an attribute away, BDII needs a change record. */
static void write_update(struct ldif_writer *writer, const struct ldif_entry *entry,
                         const struct attributes *list)
{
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
        write_update(&writer, statics->items[i].entry, &list);
    }
    ldif_writer_free(&writer);
    buffer_free(&plugin.name);
    intern_free(&plugin.names);
    free(plugin.figures_of);
}
