#include "report/dashboard.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/number.h"
#include "model/figure.h"
#include "model/snapshot.h"
#include "report/categories.h"
#include "report/history_charts.h"
#include "report/page.h"
#include "report/plan_chart.h"

/* The three charts of the present: cores, nodes and jobs. */

/* The grid of nodes fills a box of this size. */
#define GRID_WIDTH 330
#define GRID_HEIGHT 132
#define GRID_CELLS_MAX 250
#define SEAM_LEAST_PERCENT 1.5 /* a thinner piece of a bar would vanish under its outline */

struct run {
    enum category first, last;
};

static const struct run core_categories = {CATEGORY_RUNNING_CORES, CATEGORY_OTHER_CORES},
                        node_categories = {CATEGORY_BUSY_NODES, CATEGORY_OTHER_NODES},
                        job_categories = {CATEGORY_RUNNING_JOBS, CATEGORY_OTHER_JOBS};

static int64_t drawn_value(enum category category, const struct figures *cluster)
{
    return max64(category_value(category, cluster), 0);
}

static int64_t total_of(struct run run, const struct figures *cluster)
{
    int64_t total = 0;
    for (enum category category = run.first; category <= run.last; category++)
        total = capped_sum(total, drawn_value(category, cluster));
    return total;
}

/* The categories side by side, and a mark at `limit` if that is above 0. */
static void add_bar(struct buffer *out, struct run run, const struct figures *cluster,
                    int64_t limit)
{
    double scale = 100 / (double)max64(max64(total_of(run, cluster), limit), 1), x = 0;
    buffer_add_text(out, "<svg class=\"gauge\" height=\"30\" aria-hidden=\"true\">"
                         "<rect class=\"track seam\" width=\"100%\" height=\"30\" rx=\"4\"/>\n");
    for (enum category category = run.first; category <= run.last; category++) {
        double width = scale * (double)drawn_value(category, cluster);
        bool thin = width < SEAM_LEAST_PERCENT;
        if (width > 0)
            buffer_printf(out,
                          "<rect class=\"chart-c%d%s\" x=\"%.2f%%\" y=\"%d\" width=\"%.2f%%\" "
                          "height=\"%d\" rx=\"%d\"><title>%s</title></rect>\n",
                          categories[category].colour, thin ? "" : " seam", x, thin, width,
                          thin ? 28 : 30, thin ? 0 : 4, categories[category].label);
        x += width;
    }
    if (limit > 0)
        buffer_printf(out, "<line x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"-4\" y2=\"34\"/>",
                      scale * (double)limit, scale * (double)limit);
    buffer_add_text(out, "</svg>\n");
}

/* Shares out the cells. A state that has any node keeps a cell, at the cost of the largest. */
static void share_cells(const struct figures *cluster, int cell_count, int cells[CATEGORY_COUNT])
{
    double cells_per_node = cell_count / (double)total_of(node_categories, cluster);
    enum category largest = node_categories.first;
    for (enum category category = node_categories.first; category <= node_categories.last;
         category++) {
        double nodes = (double)drawn_value(category, cluster);
        cells[category] = nodes > 0 ? (int)fmax(round(nodes * cells_per_node), 1) : 0;
        cell_count -= cells[category];
        largest = cells[category] > cells[largest] ? category : largest;
    }
    cells[largest] += cell_count;
}

/* A square for each node, or for an equal share of very many. */
static void add_grid(struct buffer *out, const struct figures *cluster)
{
    int count = (int)min64(total_of(node_categories, cluster), GRID_CELLS_MAX), rows = 2;
    if (count == 0)
        return;
    while (rows * (rows * GRID_WIDTH / GRID_HEIGHT) < count)
        rows++;
    int columns = rows * GRID_WIDTH / GRID_HEIGHT, cells[CATEGORY_COUNT], at = 0;
    share_cells(cluster, count, cells);
    buffer_printf(out, "<svg class=\"gauge grid\" viewBox=\"0 0 %d %d\" aria-hidden=\"true\">\n",
                  10 * columns - 1, 10 * ((count - 1) / columns + 1) - 1);
    for (enum category category = node_categories.first; category <= node_categories.last;
         category++) {
        buffer_printf(out, "<path class=\"chart-c%d\" d=\"", categories[category].colour);
        for (int end = at + cells[category]; at < end; at++)
            buffer_printf(out, "M%d,%dh7v7h-7z", 10 * (at % columns) + 1, 10 * (at / columns) + 1);
        buffer_printf(out, "\"><title>%s</title></path>\n", categories[category].label);
    }
    buffer_add_text(out, "</svg>\n");
}

static void add_legend(struct buffer *out, struct run run, const struct figures *cluster)
{
    struct buffer label = {0};
    buffer_add_text(out, "<dl class=\"rows\">\n");
    for (enum category category = run.first; category <= run.last; category++) {
        buffer_truncate(&label, 0);
        buffer_printf(&label, "<i class=\"chart-c%d\"></i>%s", categories[category].colour,
                      categories[category].label);
        page_add_count_row(out, label.bytes, category_value(category, cluster));
    }
    buffer_add_text(out, "</dl>\n");
    buffer_free(&label);
}

static void open_card(struct buffer *out, const char *id, const char *title)
{
    buffer_printf(out, "<div class=\"card\" id=\"%s\"><h3>%s</h3>\n<p class=\"lead\"><b>", id,
                  title);
}

static void add_cores(struct buffer *out, const struct figures *cluster)
{
    int64_t capacity = cluster->of[FIGURE_CAPACITY_CPUS];
    int64_t running = cluster->of[FIGURE_RUNNING_CORES];
    open_card(out, "cores", "Cores");
    if (capacity > 0 && running != UNKNOWN) {
        page_add_percentage(out, (double)running / (double)capacity);
        buffer_add_text(out, "</b> of capacity in use</p>\n");
    } else {
        page_add_count(out, running);
        buffer_add_text(out, "</b> in use</p>\n");
    }
    add_bar(out, core_categories, cluster, capacity);
    add_legend(out, core_categories, cluster);
    buffer_add_text(out, "<dl class=\"rows\">\n");
    page_add_count_row(out, "<i class=\"mark\"></i>Capacity", capacity);
    page_add_count_row(out, categories[CATEGORY_CPUS_UP].label,
                       category_value(CATEGORY_CPUS_UP, cluster));
    page_add_count_row(out, "CPUs free", cluster->of[FIGURE_FREE_CPUS]);
    page_add_count_row(out, "Free job slots", cluster->of[FIGURE_FREE_JOB_SLOTS]);
    buffer_add_text(out, "</dl></div>\n");
}

static void add_nodes(struct buffer *out, const struct figures *cluster)
{
    bool known = cluster->of[FIGURE_BUSY_NODES] != UNKNOWN;
    open_card(out, "nodes", "Nodes");
    page_add_count(out,
                   known ? total_of((struct run){CATEGORY_BUSY_NODES, CATEGORY_IDLE_NODES}, cluster)
                         : UNKNOWN);
    buffer_add_text(out, "</b> of ");
    page_add_count(out, known ? total_of(node_categories, cluster) : UNKNOWN);
    buffer_add_text(out, " in service</p>\n");
    add_grid(out, cluster);
    add_legend(out, node_categories, cluster);
    buffer_add_text(out, "</div>\n");
}

static void add_jobs(struct buffer *out, const struct figures *cluster)
{
    open_card(out, "jobs", "Jobs");
    page_add_count(out, cluster->of[FIGURE_TOTAL_JOBS]);
    buffer_add_text(out, "</b> in the system</p>\n");
    add_bar(out, job_categories, cluster, 0);
    add_legend(out, job_categories, cluster);
    buffer_add_text(out, "<dl class=\"rows\">\n");
    for (enum category category = CATEGORY_FINISHED_JOBS; category <= CATEGORY_ARRAY_PARENTS;
         category++)
        page_add_count_row(out, categories[category].label, category_value(category, cluster));
    buffer_add_text(out, "</dl></div>\n");
}

static void current_add_section(struct buffer *out, const struct figures *cluster)
{
    buffer_add_text(out, "<section class=\"cards current\" aria-label=\"The cluster\">\n");
    add_cores(out, cluster);
    add_nodes(out, cluster);
    add_jobs(out, cluster);
    buffer_add_text(out, "</section>\n");
}

/* The table of queues and their VOs. */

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

static void queues_add_section(struct buffer *out, const struct snapshot *snapshot)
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

#define LEAST_STALE_AFTER_S 120 /* cron runs once a minute at most */

/* Only the reader's clock can tell that nothing has replaced the page. */
static const char age_script[] =
    "<script>\n"
    "(function tick(){\n"
    "const age=document.getElementById('age'),s=Date.now()/1e3-age.dataset.time,\n"
    "[size,unit]=[[86400,'day'],[3600,'hour'],[60,'minute']].find(u=>s>=u[0])||[1,'second'],\n"
    "stale=Math.abs(s)>age.dataset.limit;\n"
    "age.textContent=0>s?'':"
    "', '+new Intl.RelativeTimeFormat('en').format(-Math.floor(s/size),unit);\n"
    "document.body.classList.toggle('stale',stale);\n"
    "document.getElementById('stale').hidden=!stale;\n"
    "setTimeout(tick,1e3)})()\n"
    "</script>\n";

static const char *title_of(const struct ce_config *ce)
{
    return ce->site ? ce->site : ce->host ? ce->host : "Batch queues";
}

static void add_subtitle(struct buffer *out, const struct dashboard *dashboard)
{
    const struct ce_config *ce = &dashboard->config->ce;
    const struct snapshot *snapshot = dashboard->snapshot;
    bool has_host = ce->site && ce->host;
    chart_add_text(out, has_host ? ce->host : "");
    if (!snapshot)
        return;
    buffer_add_text(out, has_host ? " · " : "");
    chart_add_text(out, snapshot->product);
    buffer_add_char(out, ' ');
    chart_add_text(out, snapshot->version ? snapshot->version : "");
}

static void add_header(struct buffer *out, const struct dashboard *dashboard)
{
    int64_t time = dashboard->snapshot ? dashboard->snapshot->time : dashboard->now;
    buffer_add_text(out, "<header><div><h1>");
    chart_add_text(out, title_of(&dashboard->config->ce));
    buffer_add_text(out, "</h1><p>");
    add_subtitle(out, dashboard);
    buffer_printf(out, "</p></div>\n<div class=\"state\"><span class=\"pill %s</span><p>As of ",
                  dashboard->snapshot ? "good\">Scheduler answered" : "bad\">No answer");
    page_add_time(out, time);
    buffer_printf(out,
                  "<span id=\"age\" data-time=\"%" PRId64 "\" data-limit=\"%" PRId64 "\"></span>"
                  "</p></div></header>\n"
                  "<p class=\"alert warn\" id=\"stale\" role=\"alert\" hidden=\"\">"
                  "<b>This page is out of date</b> It shows how things stood on ",
                  time, max64(dashboard->config->snapshot.stale_after_s, LEAST_STALE_AFTER_S));
    page_add_time(out, time);
    buffer_add_text(out, ". If reloading does not help, whatever writes it has stopped.</p>\n");
    buffer_add_text(out, age_script);
}

static void add_outage(struct buffer *out, const struct dashboard *dashboard)
{
    int64_t last = dashboard->last_answer_time;
    buffer_add_text(out, "<p class=\"alert bad\" id=\"outage\" role=\"alert\">"
                         "<b>The scheduler is not answering</b> There are no current figures.");
    if (last != UNKNOWN) {
        buffer_add_text(out, " Its last good answer came on ");
        page_add_time(out, last);
        if (last < dashboard->now) {
            buffer_add_text(out, ", ");
            page_add_duration(out, dashboard->now - last);
            buffer_add_text(out, " before this page was written");
        }
        buffer_add_char(out, '.');
    }
    buffer_add_text(out, " Administrators get the cause from <code>glueq check</code>.</p>\n");
}

void dashboard_add_page(struct buffer *out, const struct dashboard *dashboard)
{
    const struct snapshot *snapshot = dashboard->snapshot;
    page_open(out, title_of(&dashboard->config->ce));
    add_header(out, dashboard);
    buffer_add_text(out, "<main>\n");
    if (snapshot) {
        current_add_section(out, &snapshot->cluster);
        queues_add_section(out, snapshot);
        plan_chart_add_section(out, dashboard->plan, snapshot->cluster.of[FIGURE_TOTAL_CPUS]);
    } else {
        add_outage(out, dashboard);
    }
    history_charts_add_section(out, dashboard->trend);
    buffer_add_text(out, "</main>\n");
    page_close(out);
}
