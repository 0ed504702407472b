#include "report/job_page.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "report/job_charts.h"
#include "report/page.h"

#define FRACTIONS_BELOW_S 10 /* shorter times keep their decimals */
#define RANKED_ROWS 16       /* of more tasks, the page lists half as many at each end */

typedef void number_writer(struct buffer *out, double number);

static void add_plain(struct buffer *out, double number)
{
    if (number < 1000)
        buffer_printf(out, "%g", round(100 * number) / 100);
    else
        page_add_count(out, llround(fmin(number, 1e18)));
}

static void add_seconds(struct buffer *out, double seconds)
{
    if (seconds < FRACTIONS_BELOW_S)
        buffer_printf(out, "%.2gs", seconds);
    else
        page_add_duration(out, llround(fmin(seconds, 1e18)));
}

static void add_bytes(struct buffer *out, double bytes)
{
    buffer_add_text(out, describe_bytes(bytes).text);
}

static void add_moment(struct buffer *out, double time)
{
    page_add_time(out, (int64_t)fmax(time, 0));
}

static void add_number(struct buffer *out, number_writer *write, double number)
{
    if (isfinite(number))
        write(out, number);
    else
        buffer_add_text(out, PAGE_UNKNOWN);
}

static void add_row(struct buffer *out, const char *label, number_writer *write, double number)
{
    buffer_printf(out, "<div><dt>%s</dt><dd>", label);
    add_number(out, write, number);
    buffer_add_text(out, "</dd></div>\n");
}

/* Adds nothing if the key is absent. */
static void add_text(struct buffer *out, const struct job_log *log, const char *before,
                     const char *key)
{
    struct buffer text = {0};
    value_add_text(&text, job_log_value(log, key));
    if (text.length > 0) {
        buffer_add_text(out, before);
        chart_add_text(out, text.bytes);
    }
    buffer_free(&text);
}

static void add_ending(struct buffer *out, const struct job_sum *sum)
{
    const struct job_log *log = sum->worst->log;
    double status = job_log_number(log, "exit_status"), signal = job_log_number(log, "signal");
    enum job_end end = sum->use.end;
    buffer_printf(out, "<span class=\"pill %s\">",
                  end == JOB_NOT_ENDED   ? "warn"
                  : end == JOB_SUCCEEDED ? "good"
                                         : "bad");
    if (end == JOB_OUT_OF_MEMORY)
        buffer_add_text(out, "Out of memory");
    else if (end == JOB_OUT_OF_TIME)
        buffer_add_text(out, "Out of wall time");
    else if (end == JOB_NOT_ENDED)
        buffer_add_text(out, "No end recorded");
    else if (!isnan(signal))
        buffer_printf(out, "Killed by signal %g", signal);
    else
        buffer_printf(out, "Exit status %g", status);
    if (end != JOB_SUCCEEDED && sum->meter_count > 1 && !isnan(sum->worst->task))
        buffer_printf(out, " in task %.0f", sum->worst->task);
    buffer_add_text(out, "</span>");
}

static void add_header(struct buffer *out, const struct job_sum *sum)
{
    const struct job_meter *first = sum->meters;
    buffer_add_text(out, "<header><div><h1>Job");
    add_text(out, first->log, " ", "job_id");
    buffer_add_text(out, "</h1><p>");
    if (sum->tasks_seen > 1)
        buffer_printf(out, "%zu tasks on ", sum->tasks_seen);
    else if (sum->meter_count == 1 && sum->tasks_seen == 1)
        buffer_printf(out, "task %.0f on ", first->task);
    if (sum->node_count > 1)
        buffer_printf(out, "%zu nodes", sum->node_count);
    else
        chart_add_text(out, first->host);
    add_text(out, first->log, " · ", "scheduler");
    add_text(out, first->log, " · queue ", "queue");
    buffer_add_text(out, "</p></div>\n<div class=\"state\">");
    add_ending(out, sum);
    buffer_printf(out, "<p>%s ", sum->use.end == JOB_NOT_ENDED ? "Last seen" : "Ended");
    add_number(out, add_moment, sum->start_time + sum->use.elapsed_s);
    buffer_add_text(out, "</p></div></header>\n");
}

static void add_alerts(struct buffer *out, const struct job_sum *sum, size_t skipped_lines)
{
    if (sum->use.end == JOB_NOT_ENDED)
        buffer_add_text(out,
                        "<p class=\"alert warn\"><b>The log has no end</b> The job still runs, "
                        "or was killed together with its meter. The figures are those of "
                        "the last sample.</p>\n");
    if (sum->tasks_missing > 0)
        buffer_printf(out,
                      "<p class=\"alert warn\"><b>Logs are missing</b> The figures and the booking "
                      "are those of %zu of %zu tasks.</p>\n",
                      sum->tasks_seen, sum->tasks_seen + sum->tasks_missing);
    if (skipped_lines > 0)
        buffer_printf(
            out, "<p class=\"alert warn\"><b>The log is damaged</b> Lines left out: %zu.</p>\n",
            skipped_lines);
}

/* Our own words, which are safe as they are. */
static void add_capitalised(struct buffer *out, const char *words)
{
    buffer_printf(out, "%c%s", toupper((unsigned char)*words), words + 1);
}

static void add_verdict(struct buffer *out, const struct job_use *use)
{
    struct job_verdict verdict;
    job_verdict_make(&verdict, use);
    buffer_add_text(out, "<section class=\"card\" id=\"verdict\"><h2>");
    add_capitalised(out, verdict.headline.bytes);
    buffer_add_text(out, "</h2>\n");
    for (size_t i = 0; i < BOOKED_COUNT; i++) {
        if (verdict.of[i].reason.length == 0)
            continue;
        buffer_add_text(out, "<p class=\"soft\">");
        add_capitalised(out, verdict.of[i].name);
        buffer_printf(out, ": %s.</p>\n", verdict.of[i].reason.bytes);
    }
    if (verdict.advice.length > 0) {
        buffer_add_text(out, "<p class=\"advice\"><b>Next time:</b> <code>");
        chart_add_text(out, verdict.advice.bytes);
        buffer_add_text(out, "</code></p>");
    } else if (verdict.no_advice) {
        buffer_printf(out, "<p class=\"advice\">No advice, as %s.</p>", verdict.no_advice);
    }
    buffer_add_text(out, "</section>\n");
    job_verdict_free(&verdict);
}

/* Leads with the share of the booking, or without one with what was used. */
static void open_use(struct buffer *out, const char *title, number_writer *write, double used,
                     double booked)
{
    double share = used / booked;
    buffer_printf(out, "<div class=\"card\"><h3>%s</h3><p class=\"lead\"><b>", title);
    if (isfinite(share)) {
        page_add_percentage(out, share);
        buffer_add_text(out, "</b> of the booking</p>");
        page_add_gauge(out, share, share > 1 ? CHART_RED : CHART_BLUE, 12);
    } else {
        add_number(out, write, used);
        buffer_printf(out, "</b> %s</p>", isnan(booked) ? "with no booking known" : "");
    }
    buffer_add_text(out, "\n<dl class=\"rows\">\n");
}

static void close_card(struct buffer *out)
{
    buffer_add_text(out, "</dl></div>\n");
}

static void add_uses(struct buffer *out, const struct job_sum *sum)
{
    const struct job_use *use = &sum->use;
    open_use(out, "CPU", add_seconds, use->cpu_s, use->cores * use->elapsed_s);
    add_row(out, "CPU time", add_seconds, use->cpu_s);
    add_row(out, "Most cores at once", add_plain, use->peak_cores);
    add_row(out, "Cores booked", add_plain, use->cores);
    close_card(out);

    open_use(out, sum->node_count > 1 ? "Memory of the fullest node" : "Memory", add_bytes,
             use->needed_bytes, use->memory_bytes);
    add_row(out, "Without the page cache", add_bytes, use->needed_bytes);
    add_row(out, "Peak", add_bytes, sum->peak_bytes);
    add_row(out, "Memory booked", add_bytes, use->memory_bytes);
    close_card(out);

    open_use(out, "Wall time", add_seconds, use->elapsed_s, use->walltime_s);
    add_row(out, "Elapsed", add_seconds, use->elapsed_s);
    add_row(out, "Started", add_moment, sum->start_time);
    add_row(out, "Time booked", add_seconds, use->walltime_s);
    close_card(out);
}

struct ranked {
    const struct job_meter *meter;
    double value;
};

static int by_falling_value(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;
    if (a->value != b->value)
        return a->value < b->value ? 1 : -1;
    return (a->meter > b->meter) - (a->meter < b->meter);
}

static void add_ranked_row(struct buffer *out, struct ranked row, bool with_step,
                           number_writer *write, double most)
{
    buffer_add_text(out, "<div><dt>");
    if (with_step && *row.meter->step) {
        buffer_add_text(out, "Step ");
        chart_add_text(out, row.meter->step);
        buffer_add_text(out, " on ");
    } else if (!isnan(row.meter->task)) {
        buffer_printf(out, "Task %.0f on ", row.meter->task);
    }
    chart_add_text(out, job_meter_node(row.meter));
    buffer_add_text(out, "</dt><dd>");
    write(out, row.value);
    buffer_add_text(out, "</dd><dd class=\"bar\">");
    page_add_gauge(out, most > 0 ? row.value / most : 0, CHART_BLUE, 4);
    buffer_add_text(out, "</dd></div>\n");
}

/* Leads with the imbalance: how far the first lies above the mean. */
static void add_ranking(struct buffer *out, const char *title, number_writer *write,
                        struct ranked *rows, size_t count, bool with_step)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += rows[i].value;
    if (!isfinite(total))
        return;
    qsort(rows, count, sizeof *rows, by_falling_value);
    buffer_printf(
        out,
        "<div class=\"card\"><h3>%s</h3><p class=\"lead\"><b>%.2f×</b> the mean at most</p>\n"
        "<dl class=\"rows ranks\">\n",
        title, total > 0 ? rows[0].value * (double)count / total : 1);
    for (size_t i = 0; i < count; i++)
        if (i < RANKED_ROWS / 2 || i + RANKED_ROWS / 2 >= count)
            add_ranked_row(out, rows[i], with_step, write, rows[0].value);
        else if (i == RANKED_ROWS / 2)
            buffer_printf(out, "<div class=\"nil\"><dt>Between them</dt><dd>%zu more</dd></div>\n",
                          count - RANKED_ROWS);
    close_card(out);
}

/* Of the steps with several tasks, the one that used most CPU time. NULL if there is none. */
static const char *find_main_step(const struct job_sum *sum)
{
    struct intern_table names = {0};
    struct {
        double cpu_s, tasks;
    } *steps = xcalloc(sum->meter_count, sizeof *steps), most = {-1, 0};
    const char *found = NULL;
    for (const struct job_meter *meter = sum->meters; meter < sum->meters + sum->meter_count;
         meter++) {
        if (isnan(meter->task))
            continue;
        size_t at = intern_add(&names, meter->step);
        steps[at].cpu_s += fmax(meter->cpu_s, 0);
        if (++steps[at].tasks > 1 && steps[at].cpu_s > most.cpu_s) {
            most = steps[at];
            found = meter->step;
        }
    }
    free(steps);
    intern_free(&names);
    return found;
}

/* Compares the tasks of one step; or steps of one task; or, without tasks, the meters. */
static void add_imbalance(struct buffer *out, const struct job_sum *sum)
{
    const char *step = find_main_step(sum);
    struct ranked *rows = xcalloc(sum->meter_count, sizeof *rows);
    size_t count = 0;
    for (const struct job_meter *meter = sum->meters; meter < sum->meters + sum->meter_count;
         meter++)
        if (sum->tasks_seen == 0 ||
            (!isnan(meter->task) && (!step || text_equal(meter->step, step))))
            rows[count++].meter = meter;
    if (count > 1 && (sum->tasks_seen > 0 || sum->node_count > 1)) {
        buffer_printf(out, "<section id=\"tasks\"><div class=\"heading\"><h2>Imbalance between %s",
                      sum->tasks_seen ? "tasks" : "nodes");
        if (step && *step) {
            buffer_add_text(out, " of step ");
            chart_add_text(out, step);
        }
        buffer_add_text(out, "</h2></div>\n<div class=\"cards\">\n");
        for (size_t i = 0; i < count; i++)
            rows[i].value = rows[i].meter->cpu_s;
        add_ranking(out, "CPU time", add_seconds, rows, count, !step);
        for (size_t i = 0; i < count; i++)
            rows[i].value = rows[i].meter->needed_bytes;
        add_ranking(out, "Memory needed", add_bytes, rows, count, !step);
        for (size_t i = 0; i < count; i++)
            rows[i].value = rows[i].meter->elapsed_s;
        add_ranking(out, "Elapsed", add_seconds, rows, count, !step);
        buffer_add_text(out, "</div></section>\n");
    }
    free(rows);
}

static void add_totals(struct buffer *out, const struct job_sum *sum)
{
    bool is_one = sum->node_count == 1;
    buffer_add_text(out, "<div class=\"card\"><h3>Totals</h3><dl class=\"rows\">\n");
    add_row(out, "Read from disk", add_bytes, sum->totals[CURVE_DISK_READ]);
    add_row(out, "Written to disk", add_bytes, sum->totals[CURVE_DISK_WRITE]);
    add_row(out, is_one ? "Received by the node" : "Received by the nodes", add_bytes,
            sum->totals[CURVE_NET_IN]);
    add_row(out, is_one ? "Sent by the node" : "Sent by the nodes", add_bytes,
            sum->totals[CURVE_NET_OUT]);
    add_row(out, "Major page faults", add_plain, round(sum->major_faults));
    close_card(out);
}

static void add_sources(struct buffer *out, const struct job_sum *sum)
{
    static const char *const sources[][2] = {
        {"CPU", "cpu_source"}, {"Memory", "memory_source"}, {"Disk", "io_source"}};
    const struct job_meter *first = sum->meters;
    buffer_add_text(out, "<div class=\"card\"><h3>What was measured</h3><dl class=\"rows\">\n");
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        bool differ = false;
        for (size_t at = 1; at < sum->meter_count; at++)
            differ |= !slice_equal(job_log_value(first[at].log, sources[i][1]),
                                   job_log_value(first->log, sources[i][1]));
        buffer_printf(out, "<div><dt>%s</dt><dd>", sources[i][0]);
        if (differ)
            buffer_add_text(out, "cgroups and processes");
        else
            add_text(out, first->log, isnan(first->task) ? "the job&#39;s " : "each task&#39;s ",
                     sources[i][1]);
        buffer_add_text(out, "</dd></div>\n");
    }
    buffer_add_text(out, "<div><dt>Network</dt><dd>the whole node</dd></div>\n");
    if (sum->card_count > 0)
        buffer_printf(out, "<div><dt>GPUs</dt><dd>%s</dd></div>\n",
                      job_log_holds(sum->cards->meter->log, "gpu_is_node_scoped", "true")
                          ? "all of the node&#39;s"
                          : "those given to the job");
    if (sum->use.nodes > 1)
        buffer_printf(out, "<div><dt>Nodes</dt><dd>%zu of the job&#39;s %g</dd></div>\n",
                      sum->node_count, sum->use.nodes);
    close_card(out);
}

static void add_gpus(struct buffer *out, const struct job_sum *sum)
{
    if (sum->card_count == 0)
        return;
    buffer_add_text(out, "<div class=\"card\"><h3>GPUs</h3><dl class=\"rows ranks\">\n");
    for (size_t i = 0; i < sum->card_count && i < JOB_GPUS_MAX; i++) {
        const struct job_card *card = &sum->cards[i];
        const struct job_gpu *gpu = &card->meter->log->gpus[card->at];
        struct buffer label = {0};
        job_card_add_label(&label, sum, card);
        buffer_add_text(out, "<div><dt>");
        chart_add_text(out, label.bytes);
        buffer_free(&label);
        buffer_add_text(out, "</dt><dd>");
        chart_add_text(out, gpu->name);
        buffer_printf(out, "%s</dd></div>\n",
                      gpu->mig          ? ", the whole card of which the job has a slice"
                      : card->is_shared ? ", the whole card, with any other job on it"
                                        : "");
    }
    close_card(out);
}

int job_page_add(struct buffer *out, struct job_logs *logs, struct error *err)
{
    struct job_sum *sum = job_sum_new(logs, err);
    if (!sum)
        return -1;
    char *title = xasprintf("Job %s", job_log_text(logs, sum->meters->log, "job_id"));
    page_open(out, title, "");
    free(title);

    add_header(out, sum);
    add_alerts(out, sum, logs->skipped_lines);
    buffer_add_text(out, "<main>\n");
    add_verdict(out, &sum->use);
    buffer_add_text(out, "<section class=\"cards\" id=\"use\" aria-label=\"Use\">\n");
    add_uses(out, sum);
    buffer_add_text(out, "</section>\n");
    add_imbalance(out, sum);
    if (sum->window_count > 0)
        job_charts_add_section(out, sum);
    buffer_add_text(out, "<section class=\"cards\" id=\"facts\" aria-label=\"Details\">\n");
    add_totals(out, sum);
    add_sources(out, sum);
    add_gpus(out, sum);
    buffer_add_text(out, "</section>\n</main>\n");
    page_close(out);
    job_sum_free(sum);
    return 0;
}
