#include "format/prometheus.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "aggregate/node_groups.h"

/* The samples of one metric must stand together, under one HELP and TYPE. */
struct metric {
    struct buffer *out;
    char *name;
    const char *help;
    enum figure figure; /* where it shows one */
    bool announced;
};

static void announce(struct buffer *out, const char *name, const char *help)
{
    buffer_printf(out, "# HELP %s %s.\n# TYPE %s gauge\n", name, help, name);
}

static void add_label(struct buffer *labels, const char *name, const char *value)
{
    buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            buffer_add_char(labels, '\\');
        buffer_add_char(labels, *value);
    }
    buffer_add_char(labels, '"');
}

/* FreeCPUs becomes glueq_queue_free_cpus, and MaxWallTime glueq_queue_max_wall_time_seconds. */
static char *metric_name(const char *scope, enum figure figure)
{
    struct buffer name = {0};
    buffer_printf(&name, "glueq_%s", scope);
    const char *first = figure_table[figure].name;
    for (const char *letter = first; *letter; letter++) {
        bool in_acronym = letter > first && isupper((unsigned char)letter[-1]);
        bool after_acronym = in_acronym && islower((unsigned char)letter[1]) && letter[1] != 's';
        if (isupper((unsigned char)*letter) && (!in_acronym || after_acronym))
            buffer_add_char(&name, '_');
        buffer_add_char(&name, (char)tolower((unsigned char)*letter));
    }
    enum unit unit = figure_table[figure].unit;
    buffer_add_text(&name, unit == UNIT_SECONDS     ? "_seconds"
                           : unit == UNIT_MEGABYTES ? "_bytes"
                                                    : "");
    return buffer_take(&name);
}

static void announce_once(struct metric *metric)
{
    if (!metric->announced)
        announce(metric->out, metric->name, metric->help);
    metric->announced = true;
}

static void add_samples(struct metric *metric, const char *labels, const struct figures *figures)
{
    struct buffer *out = metric->out;
    int64_t value = figures->of[metric->figure];
    if (value == UNKNOWN)
        return;
    announce_once(metric);
    if (metric->figure == FIGURE_STATUS) {
        for (int64_t status = 0; status_names[status]; status++)
            buffer_printf(out, "%s{%s,status=\"%s\"} %d\n", metric->name, labels,
                          status_names[status], status == value);
        return;
    }
    buffer_printf(out, *labels ? "%s{%s} " : "%s%s ", metric->name, labels);
    if (value == UNLIMITED)
        buffer_add_text(out, "+Inf\n");
    else if (figure_table[metric->figure].unit == UNIT_MEGABYTES)
        buffer_printf(out, "%.0f\n", (double)value * 1024 * 1024);
    else
        buffer_printf(out, "%" PRId64 "\n", value);
}

static void add_queue(struct metric *metric, enum scope scope, const struct queue_view *queue)
{
    struct buffer labels = {0};
    add_label(&labels, "queue", queue->name);
    if (scope == SCOPE_QUEUE)
        add_samples(metric, labels.bytes, &queue->figures);
    for (size_t vo = 0, length = labels.length; scope == SCOPE_VO && vo < queue->vo_count; vo++) {
        add_label(&labels, "vo", queue->vos[vo].name);
        add_samples(metric, labels.bytes, &queue->vos[vo].figures);
        buffer_truncate(&labels, length);
    }
    buffer_free(&labels);
}

static void add_scope(const struct snapshot *snapshot, enum scope scope, const char *scope_name,
                      struct buffer *out)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        /* A VO's status is its queue's. */
        if (!figure_applies(figure, scope) || (scope == SCOPE_VO && figure == FIGURE_STATUS))
            continue;
        struct metric metric = {out, metric_name(scope_name, figure), figure_table[figure].help,
                                figure, false};
        if (scope == SCOPE_CLUSTER)
            add_samples(&metric, "", &snapshot->cluster);
        for (size_t i = 0; scope != SCOPE_CLUSTER && i < snapshot->queue_count; i++)
            add_queue(&metric, scope, &snapshot->queues[i]);
        free(metric.name);
    }
}

/* The cluster or a queue, for the metrics that split a figure by a label. */
struct view {
    const char *queue; /* NULL for the cluster */
    const int64_t *of;
    const struct gpu_counts *gpus;
};

static void add_part(struct metric *metric, const struct view *view, const char *label,
                     const char *part, int64_t value)
{
    if (value == UNKNOWN)
        return;
    struct buffer labels = {0};
    if (view->queue)
        add_label(&labels, "queue", view->queue);
    add_label(&labels, label, part);
    announce_once(metric);
    buffer_printf(metric->out, "%s{%s} %" PRId64 "\n", metric->name, labels.bytes, value);
    buffer_free(&labels);
}

/* The reasons are ours, so their number is bounded. They add up to WaitingJobs. */
static void add_reasons(struct metric *metric, const struct view *view)
{
    const int64_t *of = view->of;
    int64_t queued = of[FIGURE_QUEUED_JOBS];
    int64_t blocked = sum_if_known(of[FIGURE_LIMITED_JOBS], of[FIGURE_UNRUNNABLE_JOBS]);
    if (blocked == UNKNOWN || queued < blocked) {
        add_part(metric, view, "reason", "unknown", queued);
    } else {
        add_part(metric, view, "reason", "turn", queued - blocked);
        add_part(metric, view, "reason", "limit", of[FIGURE_LIMITED_JOBS]);
        add_part(metric, view, "reason", "unrunnable", of[FIGURE_UNRUNNABLE_JOBS]);
    }
    add_part(metric, view, "reason", "held", of[FIGURE_HELD_JOBS]);
    add_part(metric, view, "reason", "deferred", of[FIGURE_DEFERRED_JOBS]);
    add_part(metric, view, "reason", "suspended", of[FIGURE_SUSPENDED_JOBS]);
    add_part(metric, view, "reason", "other", of[FIGURE_OTHER_JOBS]);
}

static void add_node_states(struct metric *metric, const struct view *view)
{
    for (int state = 0; state < NODE_STATE_COUNT; state++)
        add_part(metric, view, "state", node_state_names[state],
                 view->of[FIGURE_BUSY_NODES + state]);
}

static void add_total_gpus(struct metric *metric, const struct view *view)
{
    for (size_t i = 0; i < view->gpus->count; i++)
        add_part(metric, view, "type", view->gpus->types[i].type, view->gpus->types[i].total);
}

static void add_free_gpus(struct metric *metric, const struct view *view)
{
    for (size_t i = 0; i < view->gpus->count; i++)
        add_part(metric, view, "type", view->gpus->types[i].type, view->gpus->types[i].free);
}

static const struct split {
    const char *name, *help;
    void (*add)(struct metric *metric, const struct view *view);
} splits[] = {
    {"waiting_jobs_by_reason", "Waiting jobs, by what they wait for", add_reasons},
    {"nodes", "Nodes in each state", add_node_states},
    {"total_gpus_by_type", "GPUs of the nodes that are up, by type", add_total_gpus},
    {"free_gpus_by_type", "Idle GPUs on open nodes, by type", add_free_gpus},
};

static void add_split(const struct snapshot *snapshot, const struct split *split,
                      struct buffer *out)
{
    struct metric cluster = {
        .out = out, .name = xasprintf("glueq_cluster_%s", split->name), .help = split->help};
    struct metric queues = {
        .out = out, .name = xasprintf("glueq_queue_%s", split->name), .help = split->help};
    split->add(&cluster, &(struct view){NULL, snapshot->cluster.of, &snapshot->gpus});
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        const struct queue_view *queue = &snapshot->queues[i];
        split->add(&queues, &(struct view){queue->name, queue->figures.of, &queue->gpus});
    }
    free(cluster.name);
    free(queues.name);
}

static void add_attempt(struct query_attempt attempt, struct buffer *out)
{
    announce(out, "glueq_last_attempt_timestamp_seconds",
             "When the scheduler was last asked, with or without an answer");
    buffer_printf(out, "glueq_last_attempt_timestamp_seconds %" PRId64 "\n", attempt.time);
    if (attempt.duration_ms == UNKNOWN)
        return;
    announce(out, "glueq_query_duration_seconds", "How long that query took");
    buffer_printf(out, "glueq_query_duration_seconds %.3f\n", (double)attempt.duration_ms / 1000);
}

void format_prometheus(const struct snapshot *snapshot, struct query_attempt attempt,
                       struct buffer *out)
{
    add_attempt(attempt, out);
    announce(out, "glueq_up", "Whether the scheduler answered");
    buffer_printf(out, "glueq_up %d\n", snapshot != NULL);
    if (!snapshot)
        return;

    struct buffer labels = {0};
    add_label(&labels, "scheduler", snapshot->scheduler);
    add_label(&labels, "product", snapshot->product);
    add_label(&labels, "version", snapshot->version ? snapshot->version : "");
    announce(out, "glueq_scheduler_info", "The scheduler that answered");
    buffer_printf(out, "glueq_scheduler_info{%s} 1\n", labels.bytes);
    buffer_free(&labels);
    announce(out, "glueq_snapshot_timestamp_seconds", "When the scheduler was asked");
    buffer_printf(out, "glueq_snapshot_timestamp_seconds %" PRId64 "\n", snapshot->time);

    add_scope(snapshot, SCOPE_CLUSTER, "cluster", out);
    add_scope(snapshot, SCOPE_QUEUE, "queue", out);
    add_scope(snapshot, SCOPE_VO, "vo", out);
    for (size_t i = 0; i < COUNT_OF(splits); i++)
        add_split(snapshot, &splits[i], out);
}
