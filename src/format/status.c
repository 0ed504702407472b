#include "format/status.h"

#include <inttypes.h>
#include <time.h>

#include "format/table.h"

struct part {
    const char *label;
    int64_t value;
    bool always; /* shown even if 0 */
};

static void add_summary(struct buffer *out, struct status_style style, const char *title,
                        const struct part *parts, size_t count)
{
    buffer_printf(out, "%s%-6s%s", style.colour ? COLOUR_BOLD : "", title,
                  style.colour ? COLOUR_RESET : "");
    const char *separator = " ";
    for (const struct part *part = parts; part < parts + count; part++) {
        if (part->value == UNKNOWN || (part->value == 0 && !part->always))
            continue;
        buffer_printf(out, "%s%" PRId64 " %s", separator, part->value, part->label);
        separator = ", ";
    }
    buffer_add_char(out, '\n');
}

static void add_cluster(struct buffer *out, struct status_style style, const int64_t *of)
{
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
};

static void add_figures(struct table *table, const struct figures *figures, enum scope scope)
{
    for (size_t i = 0; i < COUNT_OF(figure_columns); i++) {
        enum figure figure = figure_columns[i].figure;
        if (!figure_applies(figure, scope))
            table_text(table, NULL, "%s", "");
        else if (figure_table[figure].unit == UNIT_SECONDS)
            table_duration(table, figures->of[figure]);
        else
            table_count(table, figures->of[figure]);
    }
}

static void add_queue(struct table *table, struct status_style style,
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
    add_figures(table, &queue->figures, SCOPE_QUEUE);

    for (size_t i = 0; i < queue->vo_count; i++) {
        const struct vo_view *vo = &queue->vos[i];
        if (!style.all_vos && vo->figures.of[FIGURE_TOTAL_JOBS] == 0)
            continue;
        table_text(table, COLOUR_DIM, "  %s", vo->name);
        table_text(table, NULL, "%s", "");
        add_figures(table, &vo->figures, SCOPE_VO);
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
    add_cluster(out, style, snapshot->cluster.of);
    buffer_add_text(out, snapshot->queue_count ? "\n" : "\nNo queue is published.\n");

    struct table_column columns[2 + COUNT_OF(figure_columns)] = {{"QUEUE", false},
                                                                 {"STATUS", false}};
    for (size_t i = 0; i < COUNT_OF(figure_columns); i++)
        columns[2 + i] = (struct table_column){figure_columns[i].heading, true};
    struct table *table = table_new(columns, COUNT_OF(columns), style.colour);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        add_queue(table, style, &snapshot->queues[i]);
    table_finish(table, out);
}
