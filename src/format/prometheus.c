#include "format/prometheus.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* The samples of one metric must stand together, under one HELP and TYPE. */
struct metric {
    struct buffer *out;
    enum figure figure;
    char *name;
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

static void add_samples(struct metric *metric, const char *labels, const struct figures *figures)
{
    struct buffer *out = metric->out;
    int64_t value = figures->of[metric->figure];
    if (value == UNKNOWN)
        return;
    if (!metric->announced)
        announce(out, metric->name, figure_table[metric->figure].help);
    metric->announced = true;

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
        struct metric metric = {out, figure, metric_name(scope_name, figure), false};
        if (scope == SCOPE_CLUSTER)
            add_samples(&metric, "", &snapshot->cluster);
        for (size_t i = 0; scope != SCOPE_CLUSTER && i < snapshot->queue_count; i++)
            add_queue(&metric, scope, &snapshot->queues[i]);
        free(metric.name);
    }
}

void format_prometheus(const struct snapshot *snapshot, struct buffer *out)
{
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
}
