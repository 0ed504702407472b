#include "format/status.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "format/table.h"

struct part {
    const char *label;
    int64_t value;
    bool always; /* shown even if 0 */
};

static void add_title(struct buffer *out, struct status_style style, const char *title)
{
    buffer_printf(out, "%s%-6s%s", style.colour ? COLOUR_BOLD : "", title,
                  style.colour ? COLOUR_RESET : "");
}

/* Ends the line. `separator` goes before the first. */
static void add_parts(struct buffer *out, const char *separator, const struct part *parts,
                      size_t count)
{
    for (const struct part *part = parts; part < parts + count; part++) {
        if (part->value == UNKNOWN || (part->value == 0 && !part->always))
            continue;
        buffer_printf(out, "%s%" PRId64 " %s", separator, part->value, part->label);
        separator = ", ";
    }
    buffer_add_char(out, '\n');
}

static void add_summary(struct buffer *out, struct status_style style, const char *title,
                        const struct part *parts, size_t count)
{
    add_title(out, style, title);
    add_parts(out, " ", parts, count);
}

static void add_gpus(struct buffer *out, struct status_style style, const struct snapshot *snapshot)
{
    const int64_t *of = snapshot->cluster.of;
    const struct part all[] = {
        {"free", of[FIGURE_FREE_GPUS], true},
        {"up", of[FIGURE_TOTAL_GPUS], true},
        {"running", of[FIGURE_RUNNING_GPUS], true},
        {"queued", of[FIGURE_QUEUED_GPUS], true},
    };
    add_summary(out, style, "GPUs", all, COUNT_OF(all));
    for (size_t i = 0; i < snapshot->gpus.count && *snapshot->gpus.types->type; i++) {
        const struct gpu_count *gpus = &snapshot->gpus.types[i];
        const struct part of_type[] = {{"free", gpus->free, true}, {"up", gpus->total, true}};
        buffer_printf(out, "%7s%s", "", *gpus->type ? gpus->type : "others");
        add_parts(out, ": ", of_type, COUNT_OF(of_type));
    }
}

static void add_memory(struct buffer *out, struct status_style style, const int64_t *of)
{
    add_title(out, style, "Memory");
    if (of[FIGURE_FREE_MEMORY] != UNKNOWN)
        buffer_printf(out, " %s free,", describe_megabytes(of[FIGURE_FREE_MEMORY]).text);
    buffer_printf(out, " %s up\n", describe_megabytes(of[FIGURE_TOTAL_MEMORY]).text);
}

static void add_cluster(struct buffer *out, struct status_style style,
                        const struct snapshot *snapshot)
{
    const int64_t *of = snapshot->cluster.of;
    const struct part jobs[] = {
        {"running", of[FIGURE_RUNNING_JOBS] - of[FIGURE_EXITING_JOBS], true},
        {"exiting", of[FIGURE_EXITING_JOBS], false},
        {"queued", of[FIGURE_QUEUED_JOBS], true},
        {"held", of[FIGURE_HELD_JOBS], false},
        {"deferred", of[FIGURE_DEFERRED_JOBS], false},
        {"suspended", of[FIGURE_SUSPENDED_JOBS], false},
        {"transitioning", of[FIGURE_TRANSITIONING_JOBS], false},
        {"other", of[FIGURE_OTHER_JOBS] - of[FIGURE_TRANSITIONING_JOBS], false},
        {"finished", of[FIGURE_FINISHED_JOBS], false},
        {of[FIGURE_ARRAY_PARENTS] == 1 ? "array" : "arrays", of[FIGURE_ARRAY_PARENTS], false},
    };
    const struct part cores[] = {
        {"running", of[FIGURE_RUNNING_CORES], true},
        {"queued", of[FIGURE_QUEUED_CORES], true},
        {"held", of[FIGURE_HELD_CORES], false},
        {"deferred", of[FIGURE_DEFERRED_CORES], false},
        {"suspended", of[FIGURE_SUSPENDED_CORES], false},
        {"other", of[FIGURE_OTHER_CORES], false},
    };
    const struct part cpus[] = {
        {"free", of[FIGURE_FREE_CPUS], true},
        {"up", of[FIGURE_TOTAL_CPUS], true},
        {"in all", of[FIGURE_CAPACITY_CPUS], true},
    };
    const struct part nodes[] = {
        {"busy", of[FIGURE_BUSY_NODES], true},        {"partly free", of[FIGURE_FREE_NODES], true},
        {"idle", of[FIGURE_IDLE_NODES], true},        {"down", of[FIGURE_DOWN_NODES], false},
        {"offline", of[FIGURE_OFFLINE_NODES], false}, {"other", of[FIGURE_OTHER_NODES], false},
    };
    add_summary(out, style, "Jobs", jobs, COUNT_OF(jobs));
    add_summary(out, style, "Cores", cores, COUNT_OF(cores));
    add_summary(out, style, "CPUs", cpus, COUNT_OF(cpus));
    if (snapshot->gpus.count > 0)
        add_gpus(out, style, snapshot);
    if (of[FIGURE_TOTAL_MEMORY] > 0)
        add_memory(out, style, of);
    add_summary(out, style, "Nodes", nodes, COUNT_OF(nodes));
}

static const struct {
    const char *heading;
    enum figure figure;
} figure_columns[] = {
    {"RUN", FIGURE_RUNNING_JOBS},          {"WAIT", FIGURE_WAITING_JOBS},
    {"CPUS", FIGURE_TOTAL_CPUS},           {"FREE", FIGURE_FREE_CPUS},
    {"SLOTS", FIGURE_FREE_JOB_SLOTS},      {"TYPICAL", FIGURE_ESTIMATED_RESPONSE_TIME},
    {"WORST", FIGURE_WORST_RESPONSE_TIME}, {"MAX WALL", FIGURE_MAX_WALL_TIME},
    {"GPUS", FIGURE_TOTAL_GPUS},           {"FREE GPUS", FIGURE_FREE_GPUS},
};

#define GPU_COLUMNS 2 /* the last ones, shown where there are GPUs */

static void add_figures(struct table *table, size_t columns, const struct figures *figures,
                        enum scope scope)
{
    for (size_t i = 0; i < columns; i++) {
        enum figure figure = figure_columns[i].figure;
        if (!figure_applies(figure, scope))
            table_text(table, NULL, "%s", "");
        else if (figure_table[figure].unit == UNIT_SECONDS)
            table_duration(table, figures->of[figure]);
        else
            table_count(table, figures->of[figure]);
    }
}

static bool is_shown(const struct vo_view *vo, struct status_style style)
{
    return style.all_vos || vo->figures.of[FIGURE_TOTAL_JOBS] != 0;
}

static void add_queue(struct table *table, size_t columns, struct status_style style,
                      const struct queue_view *queue)
{
    static const char *const colours[] = {
        [STATUS_PRODUCTION] = COLOUR_GREEN,
        [STATUS_QUEUEING] = COLOUR_YELLOW,
        [STATUS_DRAINING] = COLOUR_YELLOW,
        [STATUS_CLOSED] = COLOUR_RED,
    };
    int64_t status = queue->figures.of[FIGURE_STATUS];
    table_text(table, NULL, "%s", queue->name);
    table_text(table, colours[status], "%s", status_names[status]);
    add_figures(table, columns, &queue->figures, SCOPE_QUEUE);

    for (size_t i = 0; i < queue->vo_count; i++) {
        const struct vo_view *vo = &queue->vos[i];
        if (!is_shown(vo, style))
            continue;
        table_text(table, COLOUR_DIM, "  %s", vo->name);
        table_text(table, NULL, "%s", "");
        add_figures(table, columns, &vo->figures, SCOPE_VO);
    }
}

/* A queue that is not in Production has its reason in the table. */
static void add_reasons(struct buffer *out, struct status_style style,
                        const struct snapshot *snapshot)
{
    const char *heading = "\nIdle CPUs, but no slot:\n";
    for (const struct queue_view *queue = snapshot->queues;
         queue != END_OF(snapshot->queues, snapshot->queue_count); queue++) {
        if (queue->figures.of[FIGURE_STATUS] != STATUS_PRODUCTION)
            continue;
        if (*queue->why_no_slots) {
            buffer_printf(out, "%s  %s %s\n", heading, queue->name, queue->why_no_slots);
            heading = "";
        }
        for (const struct vo_view *vo = queue->vos; vo != END_OF(queue->vos, queue->vo_count); vo++)
            if (is_shown(vo, style) && *vo->why_no_slots &&
                !text_equal(vo->why_no_slots, queue->why_no_slots)) {
                buffer_printf(out, "%s  for %s, %s %s\n", heading, vo->name, queue->name,
                              vo->why_no_slots);
                heading = "";
            }
    }
}

void format_status(const struct snapshot *snapshot, struct status_style style, struct buffer *out)
{
    char moment[64] = "";
    struct tm local;
    if (localtime_r(&(time_t){snapshot->time}, &local))
        strftime(moment, sizeof moment, "%Y-%m-%d %H:%M:%S %Z", &local);
    buffer_printf(out, "%s%s%s, %s\n\n", snapshot->product, snapshot->version ? " " : "",
                  snapshot->version ? snapshot->version : "", moment);
    add_cluster(out, style, snapshot);
    buffer_add_text(out, snapshot->queue_count ? "\n" : "\nNo queue is published.\n");

    struct table_column columns[2 + COUNT_OF(figure_columns)] = {{"QUEUE", false},
                                                                 {"STATUS", false}};
    for (size_t i = 0; i < COUNT_OF(figure_columns); i++)
        columns[2 + i] = (struct table_column){figure_columns[i].heading, true};
    size_t shown = COUNT_OF(figure_columns) - (snapshot->gpus.count > 0 ? 0 : GPU_COLUMNS);
    struct table *table = table_new(columns, 2 + shown, style.colour);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        add_queue(table, shown, style, &snapshot->queues[i]);
    table_finish(table, out);
    add_reasons(out, style, snapshot);
}
