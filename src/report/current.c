#include "report/current.h"

#include <math.h>

#include "base/number.h"
#include "report/categories.h"
#include "report/page.h"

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

void current_add_section(struct buffer *out, const struct figures *cluster)
{
    buffer_add_text(out, "<section class=\"cards current\" aria-label=\"The cluster\">\n");
    add_cores(out, cluster);
    add_nodes(out, cluster);
    add_jobs(out, cluster);
    buffer_add_text(out, "</section>\n");
}
