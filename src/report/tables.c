#include "report/tables.h"

#include <stdlib.h>
#include <string.h>

#include "aggregate/node_groups.h"
#include "report/page.h"

/* The script sorts a column of the class "text" by the alphabet, and filters by such columns. */

static void add_filter(struct buffer *out, const char *id, const char *hint)
{
    buffer_printf(
        out, "<input type=\"search\" id=\"%s\" placeholder=\"%s\" aria-label=\"%s\" hidden=\"\"/>",
        id, hint, hint);
}

static void close_table(struct buffer *out)
{
    buffer_add_text(
        out, "</table></div>\n<p class=\"note no-match\" hidden=\"\">Nothing matches.</p>\n");
}

/* Queues. */

#define VO_ROWS_MAX 1000    /* keeps the page small */
#define VO_ROWS_UNFOLDED 30 /* more start out hidden */

/* The style sheet knows these by their places. */
static const struct {
    const char *heading;
    enum figure figure;
} columns[] = {
    {"Running", FIGURE_RUNNING_JOBS},
    {"Waiting", FIGURE_WAITING_JOBS},
    {"CPUs free", FIGURE_FREE_CPUS},
    {"Free slots", FIGURE_FREE_JOB_SLOTS},
    {"Typical wait", FIGURE_ESTIMATED_RESPONSE_TIME},
    {"Worst wait", FIGURE_WORST_RESPONSE_TIME},
    {"Recent wait", FIGURE_RECENT_WAIT},
    {"Longest wait", FIGURE_LONGEST_WAIT},
    {"GPUs free", FIGURE_FREE_GPUS},
    {"Memory free", FIGURE_FREE_MEMORY},
    {"Max wall time", FIGURE_MAX_WALL_TIME},
};

static void add_figure(struct buffer *out, const int64_t *of, enum figure figure)
{
    if (figure == FIGURE_FREE_CPUS)
        page_add_part(out, of[figure], of[FIGURE_TOTAL_CPUS]);
    else if (figure == FIGURE_FREE_GPUS && of[FIGURE_TOTAL_GPUS] > 0)
        page_add_part(out, of[figure], of[FIGURE_TOTAL_GPUS]);
    else if (figure_table[figure].unit == UNIT_MEGABYTES)
        page_add_memory(out, of[figure]);
    else if (figure_table[figure].unit == UNIT_SECONDS)
        page_add_duration(out, of[figure]);
    else
        page_add_count(out, of[figure]);
}

static void add_cells(struct buffer *out, const struct figures *figures, enum scope scope)
{
    size_t count = COUNT_OF(columns);
    while (!figure_applies(columns[count - 1].figure, scope))
        count--;
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, "<td>");
        if (figure_applies(columns[i].figure, scope))
            add_figure(out, figures->of, columns[i].figure);
        buffer_add_text(out, "</td>");
    }
    buffer_add_text(out, "</tr>\n");
}

static int busiest_first(const void *left, const void *right)
{
    const struct vo_view *a = left, *b = right;
    int64_t a_jobs = a->figures.of[FIGURE_TOTAL_JOBS], b_jobs = b->figures.of[FIGURE_TOTAL_JOBS];
    return a_jobs != b_jobs ? (a_jobs < b_jobs ? 1 : -1) : strcmp(a->name, b->name);
}

static void add_vos(struct buffer *out, const struct queue_view *queue, size_t limit)
{
    if (queue->vo_count == 0)
        return;
    struct vo_view *vos = xcalloc(queue->vo_count, sizeof *vos);
    memcpy(vos, queue->vos, queue->vo_count * sizeof *vos);
    if (queue->vo_count > limit)
        qsort(vos, queue->vo_count, sizeof *vos, busiest_first);
    for (size_t i = 0; i < queue->vo_count && i < limit; i++) {
        buffer_add_text(out, "<tr class=\"vo\"><th>");
        chart_add_text(out, vos[i].name);
        buffer_add_text(out, "</th><td></td>");
        add_cells(out, &vos[i].figures, SCOPE_VO);
    }
    if (queue->vo_count > limit)
        buffer_printf(out, "<tr class=\"vo rest\"><td colspan=\"%zu\">and %zu more</td></tr>\n",
                      COUNT_OF(columns) + 2, queue->vo_count - limit);
    free(vos);
}

static void add_queue(struct buffer *out, const struct queue_view *queue, size_t vo_limit)
{
    int64_t status = queue->figures.of[FIGURE_STATUS];
    const char *tone = status == STATUS_PRODUCTION ? "good"
                       : status == STATUS_CLOSED   ? "bad"
                                                   : "warn";
    buffer_add_text(out, "<tbody><tr class=\"queue\"><th>");
    chart_add_text(out, queue->name);
    buffer_printf(out, "</th><td><span class=\"pill %s\">%s</span></td>", tone,
                  status_names[status]);
    add_cells(out, &queue->figures, SCOPE_QUEUE);
    add_vos(out, queue, vo_limit);
    buffer_add_text(out, "</tbody>\n");
}

static void add_table(struct buffer *out, const struct snapshot *snapshot, size_t vo_rows)
{
    size_t vo_limit = vo_rows <= VO_ROWS_MAX ? SIZE_MAX : VO_ROWS_MAX / snapshot->queue_count + 1;
    buffer_printf(out,
                  "<div class=\"card table%s\"><table>\n"
                  "<thead><tr><th class=\"text\">Queue</th><th class=\"text\">Status</th>",
                  snapshot->gpus.count ? "" : " no-gpus");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        buffer_add_text(out, "<th title=\"");
        chart_add_text(out, figure_table[columns[i].figure].help);
        buffer_printf(out, "\">%s</th>", columns[i].heading);
    }
    buffer_add_text(out, "</tr></thead>\n");
    for (size_t i = 0; i < snapshot->queue_count; i++)
        add_queue(out, &snapshot->queues[i], vo_limit);
    close_table(out);
    buffer_printf(out,
                  "<p class=\"note\">Waiting is every job that holds no CPUs. Half "
                  "of new jobs should start within the typical wait, and 95%% within the worst. "
                  "Recent is the median wait that jobs had in the last 24 hours, and longest that "
                  "of the oldest queued job. Queues may share nodes.%s</p>\n",
                  vo_limit == SIZE_MAX ? "" : " Each lists the VOs with the most jobs.");
}

void tables_add_queues(struct buffer *out, const struct snapshot *snapshot)
{
    size_t vo_rows = 0;
    for (size_t i = 0; i < snapshot->queue_count; i++)
        vo_rows += snapshot->queues[i].vo_count;

    buffer_add_text(out, "<section class=\"current\" id=\"queues\">");
    if (vo_rows > 0)
        buffer_printf(out, "<input type=\"checkbox\" id=\"vos\"%s/>",
                      vo_rows <= VO_ROWS_UNFOLDED ? " checked=\"\"" : "");
    buffer_add_text(out, "<input type=\"checkbox\" id=\"resources\"/>"
                         "<div class=\"heading\"><h2>Queues</h2><div class=\"controls\">");
    add_filter(out, "find-queue", "Filter queues and VOs");
    if (vo_rows > 0)
        buffer_add_text(out, "<div class=\"switch\"><label for=\"vos\">Show VOs</label></div>");
    buffer_add_text(out, "<div class=\"switch columns\"><label for=\"resources\">Resources</label>"
                         "</div></div></div>\n");
    if (snapshot->queue_count > 0)
        add_table(out, snapshot, vo_rows);
    else
        buffer_add_text(out, "<p class=\"card soft\">No queue is published.</p>\n");
    buffer_add_text(out, "</section>\n");
}

/* Nodes. */

/* Thousands of nodes may each have a long reason of their own. */
#define NODE_TABLE_SIZE_MAX 600000

/* Lines may break after a comma, so that they need not within a number. */
static void add_names(struct buffer *out, const char *names)
{
    struct buffer safe = {0};
    chart_add_text(&safe, names);
    for (const char *next = buffer_text(&safe); *next; next++) {
        buffer_add_char(out, *next);
        if (*next == ',')
            buffer_add_text(out, "<wbr/>");
    }
    buffer_free(&safe);
}

static void add_node_group(struct buffer *out, const struct node_group *group,
                           const struct node_kind *kind)
{
    buffer_printf(out, "<tbody><tr><td><span class=\"pill %s\">%s</span></td><td>",
                  group->state == NODE_DOWN ? "bad" : "warn", node_group_label(group));
    page_add_count(out, group->nodes);
    buffer_add_text(out, "</td><td>");
    page_add_count(out, kind->cpus);
    buffer_add_text(out, " CPUs, ");
    page_add_memory(out, kind->memory_mb);
    if (kind->gpus > 0) {
        buffer_add_text(out, ", ");
        page_add_count(out, kind->gpus);
        buffer_add_text(out, kind->gpus == 1 ? " GPU" : " GPUs");
    }
    buffer_add_text(out, "</td><td class=\"names\">");
    add_names(out, group->names);
    buffer_add_text(out, "</td><td>");
    chart_add_text(out, group->reason);
    buffer_add_text(out, "</td></tr></tbody>\n");
}

void tables_add_nodes(struct buffer *out, const struct cluster *cluster,
                      const struct snapshot *snapshot)
{
    struct node_groups groups = node_groups_find(cluster, snapshot, NOT_FOUND);
    struct buffer rows = {0};
    int64_t left_out = 0;
    for (size_t i = 0; i < groups.count && node_group_is_out_of_service(&groups.items[i]); i++) {
        const struct node_group *group = &groups.items[i];
        if (rows.length < NODE_TABLE_SIZE_MAX)
            add_node_group(&rows, group, &snapshot->kinds[group->kind]);
        else
            left_out += group->nodes;
    }
    node_groups_free(&groups);
    if (rows.length == 0)
        return;

    buffer_add_text(out, "<section class=\"current\" id=\"out-of-service\"><div class=\"heading\">"
                         "<h2>Nodes out of service</h2><div class=\"controls\">");
    add_filter(out, "find-node", "Filter nodes");
    buffer_add_text(out,
                    "</div></div>\n<div class=\"card table\"><table>\n<thead><tr>"
                    "<th class=\"text\">State</th><th>Nodes</th><th class=\"text\">Kind</th>"
                    "<th class=\"text\">Names</th><th class=\"text\">Reason</th></tr></thead>\n");
    buffer_add(out, rows.bytes, rows.length);
    close_table(out);
    buffer_add_text(out, "<p class=\"note\">Offline is draining, drained or being provisioned. "
                         "A draining node counts as busy while it is full.");
    if (left_out > 0) {
        buffer_add_text(out, " <b>");
        page_add_count(out, left_out);
        buffer_add_text(out, " more are left out:</b> <code>glueq nodes</code> lists all.");
    }
    buffer_add_text(out, "</p></section>\n");
    buffer_free(&rows);
}
