#include "report/cards.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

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

/* Why jobs wait. */

#define CODES_MAX 5 /* for each cause */
#define CODE_LENGTH_MAX 40

enum cause {
    CAUSE_TURN,
    CAUSE_UNKNOWN,
    CAUSE_LIMIT,
    CAUSE_REQUEST,
    CAUSE_STOPPED_QUEUE,
    CAUSE_HELD,
    CAUSE_DEFERRED,
    CAUSE_SUSPENDED,
    CAUSE_OTHER,
    CAUSE_COUNT,
};

static const char *const cause_labels[CAUSE_COUNT] = {
    [CAUSE_TURN] = "Their turn, or free nodes",
    [CAUSE_UNKNOWN] = "Queued, cause unknown",
    [CAUSE_LIMIT] = "A limit is reached",
    [CAUSE_REQUEST] = "No node can run them",
    [CAUSE_STOPPED_QUEUE] = "Their queue is stopped",
    [CAUSE_HELD] = "A hold or a dependency",
    [CAUSE_DEFERRED] = "A set time",
    [CAUSE_SUSPENDED] = "Suspended",
    [CAUSE_OTHER] = "Other",
};

/* Whether it waits in a stopped queue, and in no other that would start so long a job. */
static bool is_stopped(const struct cluster *cluster, const struct job *job)
{
    const struct queue_set *queues = &cluster->queue_sets[job->queues];
    bool stopped = false;
    for (size_t i = 0; i < queues->count; i++) {
        const struct queue *queue = &cluster->queues[queues->members[i]];
        if (queue->listed && !status_starts(queue->status))
            stopped = true;
        else if (queue->max_walltime_s == UNKNOWN || job->walltime_s <= queue->max_walltime_s)
            return false;
    }
    return stopped;
}

static enum cause cause_of(const struct cluster *cluster, const struct job *job)
{
    if (job->state != JOB_QUEUED)
        return job->state == JOB_HELD        ? CAUSE_HELD
               : job->state == JOB_DEFERRED  ? CAUSE_DEFERRED
               : job->state == JOB_SUSPENDED ? CAUSE_SUSPENDED
                                             : CAUSE_OTHER;
    if (job->blocked_by != BLOCKED_BY_NOTHING)
        return job->blocked_by == BLOCKED_BY_LIMIT ? CAUSE_LIMIT : CAUSE_REQUEST;
    if (is_stopped(cluster, job))
        return CAUSE_STOPPED_QUEUE;
    return cluster->knows & KNOWS_BLOCKED_JOBS ? CAUSE_TURN : CAUSE_UNKNOWN;
}

/* A code is one capitalized word, as Slurm's are. A sentence may name a user or a hidden queue. */
static bool is_code(const char *reason)
{
    size_t length = 0;
    while (isalpha((unsigned char)reason[length]))
        length++;
    return isupper((unsigned char)*reason) && !reason[length] && length <= CODE_LENGTH_MAX;
}

/* `tasks` has a count for each of the cluster's reasons, and is used up. */
static void add_cause(struct buffer *out, const struct cluster *cluster, enum cause cause,
                      int64_t *tasks)
{
    int64_t total = 0;
    for (size_t i = 0; i < cluster->reasons.count; i++) {
        total += tasks[i];
        if (!is_code(cluster->reasons.items[i].text))
            tasks[i] = 0;
    }
    if (total == 0)
        return;
    buffer_add_text(out, "<dl class=\"rows\">\n");
    page_add_count_row(out, cause_labels[cause], total);
    for (int shown = 0; shown < CODES_MAX; shown++) {
        size_t most = 0;
        for (size_t i = 1; i < cluster->reasons.count; i++)
            most = tasks[i] > tasks[most] ? i : most;
        if (tasks[most] == 0)
            break;
        buffer_printf(out, "<div class=\"code\"><dt>%s</dt><dd>",
                      cluster->reasons.items[most].text);
        page_add_count(out, tasks[most]);
        buffer_add_text(out, "</dd></div>\n");
        tasks[most] = 0;
    }
    buffer_add_text(out, "</dl>\n");
}

static void add_waiting(struct buffer *out, const struct cluster *cluster, int64_t waiting)
{
    size_t stride = cluster->reasons.count;
    int64_t *tasks = xcalloc(CAUSE_COUNT * stride, sizeof *tasks);
    for (const struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count);
         job++)
        if (!job_holds_cpus(job) && job->state != JOB_FINISHED &&
            !cluster->owners[job->owner].foreign)
            tasks[cause_of(cluster, job) * stride + job->reason] += job->tasks;
    open_card(out, "waiting", "Why jobs wait");
    page_add_count(out, waiting);
    buffer_add_text(out, "</b> waiting</p>\n<div class=\"causes\">\n");
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        add_cause(out, cluster, cause, &tasks[cause * stride]);
    buffer_add_text(out, "</div></div>\n");
    free(tasks);
}

/* Memory and GPUs. */

static void add_free_share(struct buffer *out, int64_t free_amount, int64_t total,
                           void (*add)(struct buffer *, int64_t))
{
    add(out, free_amount);
    buffer_add_text(out, "</b> free of ");
    add(out, total);
    buffer_add_text(out, "</p>\n");
    if (free_amount != UNKNOWN && total > 0)
        page_add_gauge(out, (double)free_amount / (double)total, CHART_GREEN, 12);
}

static void add_memory(struct buffer *out, const struct figures *cluster)
{
    open_card(out, "memory", "Memory");
    add_free_share(out, cluster->of[FIGURE_FREE_MEMORY], cluster->of[FIGURE_TOTAL_MEMORY],
                   page_add_memory);
    buffer_add_text(
        out, "<p class=\"note\">Free is what jobs have not booked on open nodes.</p></div>\n");
}

static void add_gpus(struct buffer *out, const struct snapshot *snapshot)
{
    const int64_t *of = snapshot->cluster.of;
    open_card(out, "gpus", "GPUs");
    add_free_share(out, of[FIGURE_FREE_GPUS], of[FIGURE_TOTAL_GPUS], page_add_count);
    buffer_add_text(out, "<dl class=\"rows\">\n");
    for (size_t i = 0; i < snapshot->gpus.count; i++) {
        const struct gpu_count *type = &snapshot->gpus.types[i];
        buffer_add_text(out, "<div><dt>");
        chart_add_text(out, *type->type ? type->type : "No type");
        buffer_add_text(out, "</dt><dd>");
        page_add_part(out, type->free, type->total);
        buffer_add_text(out, "</dd></div>\n");
    }
    buffer_add_text(out, "</dl>\n<dl class=\"rows\">\n");
    page_add_count_row(out, "Held by running jobs", of[FIGURE_RUNNING_GPUS]);
    page_add_count_row(out, "Asked for by queued jobs", of[FIGURE_QUEUED_GPUS]);
    buffer_add_text(out, "</dl></div>\n");
}

void cards_add_section(struct buffer *out, const struct cluster *cluster,
                       const struct snapshot *snapshot)
{
    const struct figures *figures = &snapshot->cluster;
    buffer_add_text(
        out, "<section class=\"cards current\" id=\"present\" aria-label=\"The cluster\">\n");
    add_cores(out, figures);
    add_nodes(out, figures);
    add_jobs(out, figures);
    add_waiting(out, cluster, figures->of[FIGURE_WAITING_JOBS]);
    add_memory(out, figures);
    if (snapshot->gpus.count > 0 || figures->of[FIGURE_QUEUED_GPUS] > 0)
        add_gpus(out, snapshot);
    buffer_add_text(out, "</section>\n");
}
