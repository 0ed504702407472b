#include "report/queues.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "report/page.h"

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
    {"Max wall time", FIGURE_MAX_WALL_TIME},
};

static void add_cpus(struct buffer *out, int64_t free_cpus, int64_t total)
{
    page_add_count(out, free_cpus);
    if (!is_finite(total))
        return;
    buffer_add_text(out, " <span class=\"soft\">of ");
    page_add_count(out, total);
    buffer_add_text(out, "</span>");
    page_add_gauge(out, total > 0 ? (double)free_cpus / (double)total : 0, CHART_GREEN, 6);
}

static void add_cells(struct buffer *out, const struct figures *figures, enum scope scope)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        enum figure figure = columns[i].figure;
        buffer_add_text(out, "<td>");
        if (figure_applies(figure, scope)) {
            if (figure == FIGURE_FREE_CPUS)
                add_cpus(out, figures->of[figure], figures->of[FIGURE_TOTAL_CPUS]);
            else if (figure_table[figure].unit == UNIT_SECONDS)
                page_add_duration(out, figures->of[figure]);
            else
                page_add_count(out, figures->of[figure]);
        }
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
        buffer_printf(out, "<tr class=\"vo\"><td colspan=\"%zu\">and %zu more</td></tr>\n",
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
    buffer_add_text(out, "<div class=\"card table\"><table>\n"
                         "<thead><tr><th>Queue</th><th>Status</th>");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        buffer_add_text(out, "<th title=\"");
        chart_add_text(out, figure_table[columns[i].figure].help);
        buffer_printf(out, "\">%s</th>", columns[i].heading);
    }
    buffer_add_text(out, "</tr></thead>\n");
    for (size_t i = 0; i < snapshot->queue_count; i++)
        add_queue(out, &snapshot->queues[i], vo_limit);
    buffer_printf(out,
                  "</table></div>\n<p class=\"note\">Waiting is every job that holds no CPUs. Half "
                  "of new jobs should start within the typical wait, and 95%% within the worst. "
                  "Queues may share nodes.%s</p>\n",
                  vo_limit == SIZE_MAX ? "" : " Each lists the VOs with the most jobs.");
}

void queues_add_section(struct buffer *out, const struct snapshot *snapshot)
{
    size_t vo_rows = 0;
    for (size_t i = 0; i < snapshot->queue_count; i++)
        vo_rows += snapshot->queues[i].vo_count;

    buffer_add_text(out, "<section class=\"current\" id=\"queues\">");
    if (vo_rows > 0)
        buffer_printf(out, "<input type=\"checkbox\" id=\"vos\"%s/>",
                      vo_rows <= VO_ROWS_UNFOLDED ? " checked=\"\"" : "");
    buffer_printf(out, "<div class=\"heading\"><h2>Queues</h2>%s</div>\n",
                  vo_rows ? "<div class=\"switch\"><label for=\"vos\">Show VOs</label></div>" : "");
    if (snapshot->queue_count > 0)
        add_table(out, snapshot, vo_rows);
    else
        buffer_add_text(out, "<p class=\"card soft\">No queue is published.</p>\n");
    buffer_add_text(out, "</section>\n");
}
