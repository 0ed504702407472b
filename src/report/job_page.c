#include "report/job_page.h"

#include <inttypes.h>
#include <math.h>

#include "report/job_charts.h"
#include "report/page.h"

#define FRACTIONS_BELOW_S 10 /* shorter times keep their decimals */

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
    struct byte_unit unit = byte_unit_for(bytes);
    double amount = bytes / unit.size;
    buffer_printf(out, "%.*f %s", unit.size > 1 && amount < 100, amount, unit.name);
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

static bool holds(const struct job_log *log, const char *key, const char *json)
{
    return slice_equal(job_log_value(log, key), slice_of(json));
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

/* The summary's, or else that of the samples. */
static double peak_of(const struct job_log *log, const char *key, enum job_curve curve)
{
    return fmax(job_log_number(log, key), job_log_peak(log, curve));
}

static bool has_ended(const struct job_log *log)
{
    return !isnan(job_log_number(log, "exit_status"));
}

static void add_ending(struct buffer *out, const struct job_log *log)
{
    double status = job_log_number(log, "exit_status"), signal = job_log_number(log, "signal");
    const char *tone = !has_ended(log) ? "warn" : status == 0 ? "good" : "bad";
    if (holds(log, "exit_reason", "\"out_of_memory\""))
        buffer_add_text(out, "<span class=\"pill bad\">Out of memory");
    else if (holds(log, "exit_reason", "\"walltime\""))
        buffer_add_text(out, "<span class=\"pill bad\">Out of wall time");
    else if (!isnan(signal))
        buffer_printf(out, "<span class=\"pill bad\">Killed by signal %g", signal);
    else if (has_ended(log))
        buffer_printf(out, "<span class=\"pill %s\">Exit status %g", tone, status);
    else
        buffer_printf(out, "<span class=\"pill %s\">No end recorded", tone);
    buffer_add_text(out, "</span>");
}

static void add_header(struct buffer *out, const struct job_log *log)
{
    buffer_add_text(out, "<header><div><h1>Job");
    add_text(out, log, " ", "job_id");
    buffer_add_text(out, "</h1><p>");
    add_text(out, log, "", "host");
    add_text(out, log, " · ", "scheduler");
    add_text(out, log, " · queue ", "queue");
    buffer_add_text(out, "</p></div>\n<div class=\"state\">");
    add_ending(out, log);
    buffer_printf(out, "<p>%s ", has_ended(log) ? "Ended" : "Last seen");
    add_number(out, add_moment, job_log_number(log, "time"));
    buffer_add_text(out, "</p></div></header>\n");
    if (!has_ended(log))
        buffer_add_text(out,
                        "<p class=\"alert warn\"><b>The log has no end</b> The job still runs, "
                        "or was killed together with its meter. The figures are those of "
                        "the last sample.</p>\n");
    if (log->skipped_lines > 0)
        buffer_printf(
            out, "<p class=\"alert warn\"><b>The log is damaged</b> Lines left out: %zu.</p>\n",
            log->skipped_lines);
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

static void add_uses(struct buffer *out, const struct job_log *log)
{
    double elapsed_s = job_log_number(log, "elapsed_seconds");
    double cpu_s = job_log_number(log, "cpu_seconds"), cores = job_log_number(log, "booked_cores");
    open_use(out, "CPU", add_seconds, cpu_s, cores * elapsed_s);
    add_row(out, "CPU time", add_seconds, cpu_s);
    add_row(out, "Most cores at once", add_plain, peak_of(log, "peak_cpu_cores", CURVE_CPU));
    add_row(out, "Cores booked", add_plain, cores);
    close_card(out);

    double peak =
        fmax(job_log_number(log, "peak_memory_bytes"), job_log_number(log, "memory_peak_bytes"));
    double memory = job_log_number(log, "booked_memory_bytes");
    open_use(out, "Memory", add_bytes, peak, memory);
    add_row(out, "Peak", add_bytes, peak);
    add_row(out, "Without the page cache", add_bytes,
            peak_of(log, "peak_memory_anon_bytes", CURVE_ANONYMOUS));
    add_row(out, "Memory booked", add_bytes, memory);
    close_card(out);

    double walltime_s = job_log_number(log, "booked_walltime_seconds");
    open_use(out, "Wall time", add_seconds, elapsed_s, walltime_s);
    add_row(out, "Elapsed", add_seconds, elapsed_s);
    add_row(out, "Started", add_moment, job_log_number(log, "time") - elapsed_s);
    add_row(out, "Time booked", add_seconds, walltime_s);
    close_card(out);
}

static void add_totals(struct buffer *out, const struct job_log *log)
{
    static const struct {
        const char *label, *key;
        number_writer *write;
    } totals[] = {
        {"Read from disk", "io_read_bytes", add_bytes},
        {"Written to disk", "io_write_bytes", add_bytes},
        {"Received by the node", "net_rx_bytes", add_bytes},
        {"Sent by the node", "net_tx_bytes", add_bytes},
        {"Major page faults", "major_faults", add_plain},
    };
    buffer_add_text(out, "<div class=\"card\"><h3>Totals</h3><dl class=\"rows\">\n");
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        add_row(out, totals[i].label, totals[i].write, job_log_number(log, totals[i].key));
    close_card(out);
}

static void add_scope(struct buffer *out, const struct job_log *log)
{
    static const char *const sources[][2] = {
        {"CPU", "cpu_source"}, {"Memory", "memory_source"}, {"Disk", "io_source"}};
    buffer_add_text(out, "<div class=\"card\"><h3>What was measured</h3><dl class=\"rows\">\n");
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        buffer_printf(out, "<div><dt>%s</dt><dd>", sources[i][0]);
        add_text(out, log, "the job&#39;s ", sources[i][1]);
        buffer_add_text(out, "</dd></div>\n");
    }
    buffer_add_text(out, "<div><dt>Network</dt><dd>the whole node</dd></div>\n");
    if (log->gpu_count > 0)
        buffer_printf(out, "<div><dt>GPUs</dt><dd>%s</dd></div>\n",
                      holds(log, "gpu_is_node_scoped", "true") ? "all of the node&#39;s"
                                                               : "those given to the job");
    if (job_log_number(log, "nodes") > 1)
        buffer_printf(out, "<div><dt>Nodes</dt><dd>1 of the job&#39;s %g</dd></div>\n",
                      job_log_number(log, "nodes"));
    close_card(out);
}

static void add_gpus(struct buffer *out, const struct job_log *log)
{
    if (log->gpu_count == 0)
        return;
    buffer_add_text(out, "<div class=\"card\"><h3>GPUs</h3><dl class=\"rows\">\n");
    for (const struct job_gpu *gpu = log->gpus; gpu != END_OF(log->gpus, log->gpu_count); gpu++) {
        buffer_printf(out, "<div><dt>GPU %" PRId64 "</dt><dd>", gpu->index);
        chart_add_text(out, gpu->name);
        buffer_printf(out, "%s</dd></div>\n",
                      gpu->mig ? ", the whole card of which the job has a slice" : "");
    }
    close_card(out);
}

void job_page_add(struct buffer *out, const struct job_log *log)
{
    struct buffer title = {0};
    buffer_add_text(&title, "Job ");
    value_add_text(&title, job_log_value(log, "job_id"));
    page_open(out, title.bytes);
    buffer_free(&title);

    add_header(out, log);
    buffer_add_text(out, "<main>\n<section class=\"cards\" id=\"use\" aria-label=\"Use\">\n");
    add_uses(out, log);
    buffer_add_text(out, "</section>\n");
    if (log->window_count > 0)
        job_charts_add_section(out, log);
    buffer_add_text(out, "<section class=\"cards\" id=\"facts\" aria-label=\"Details\">\n");
    add_totals(out, log);
    add_scope(out, log);
    add_gpus(out, log);
    buffer_add_text(out, "</section>\n</main>\n");
    page_close(out);
}
