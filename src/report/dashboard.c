#include "report/dashboard.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/number.h"
#include "report/assets.h"
#include "report/cards.h"
#include "report/history_charts.h"
#include "report/page.h"
#include "report/plan_chart.h"
#include "report/tables.h"

#define LEAST_STALE_AFTER_S 120 /* cron runs once a minute at most */
/* Where no history tells how often the page is written: */
#define ASSUMED_INTERVAL_S MINUTE_S
#define ASSUMED_MISSED_AFTER_S (10 * MINUTE_S)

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

/* Tells the script when the next page is due, and when this one is out of date. */
static void add_age(struct buffer *out, const struct dashboard *dashboard, int64_t time)
{
    int64_t interval_s = dashboard->trend ? trend_interval_s(dashboard->trend) : UNKNOWN;
    int64_t missed_s =
        interval_s == UNKNOWN ? ASSUMED_MISSED_AFTER_S : trend_missed_after_s(interval_s);
    int64_t stale_s = max64(dashboard->config->snapshot.stale_after_s, LEAST_STALE_AFTER_S);
    buffer_printf(out,
                  "<span id=\"age\" data-time=\"%" PRId64 "\" data-interval=\"%" PRId64
                  "\" data-limit=\"%" PRId64 "\"></span>",
                  time, interval_s == UNKNOWN ? ASSUMED_INTERVAL_S : interval_s,
                  min64(missed_s, stale_s));
}

static void add_header(struct buffer *out, const struct dashboard *dashboard)
{
    int64_t time = dashboard->snapshot ? dashboard->snapshot->time : dashboard->now;
    buffer_add_text(out, "<header><div><h1>");
    chart_add_text(out, title_of(&dashboard->config->ce));
    buffer_add_text(out, "</h1><p>");
    add_subtitle(out, dashboard);
    buffer_printf(out, "</p></div>\n<div class=\"state\"><span class=\"pill %s</span><p>As of ",
                  dashboard->snapshot          ? "good\">Scheduler answered"
                  : dashboard->jobs_are_hidden ? "bad\">Jobs hidden"
                                               : "bad\">No answer");
    page_add_time(out, time);
    add_age(out, dashboard, time);
    buffer_add_text(out, "</p></div></header>\n"
                         "<p class=\"alert warn\" id=\"stale\" role=\"alert\" hidden=\"\">"
                         "<b>This page is out of date</b> It shows how things stood on ");
    page_add_time(out, time);
    buffer_add_text(out, ". No newer one has come: runs of <code>glueq snapshot</code> are being "
                         "missed, or the web server cannot be reached.</p>\n");
}

static void add_outage(struct buffer *out, const struct dashboard *dashboard)
{
    int64_t last = dashboard->last_answer_time;
    buffer_add_text(out, "<p class=\"alert bad\" id=\"outage\" role=\"alert\">");
    buffer_add_text(out, dashboard->jobs_are_hidden
                             ? "<b>Jobs are hidden from glueq</b> The scheduler answers, but does "
                               "not show glueq's account all of its jobs."
                             : "<b>The scheduler is not answering</b>");
    buffer_add_text(out, " There are no current figures.");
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
    page_open(out, title_of(&dashboard->config->ce), (const char *)dashboard_css);
    add_header(out, dashboard);
    buffer_add_text(out, "<main>\n");
    if (snapshot) {
        cards_add_section(out, dashboard->plan->cluster, snapshot);
        tables_add_queues(out, snapshot);
        tables_add_nodes(out, dashboard->plan->cluster, snapshot);
        plan_chart_add_section(out, dashboard->plan, snapshot->cluster.of[FIGURE_TOTAL_CPUS]);
    } else {
        add_outage(out, dashboard);
    }
    history_charts_add_section(out, dashboard->trend,
                               snapshot ? snapshot : dashboard->last_snapshot);
    buffer_printf(out, "</main>\n<script>//<![CDATA[\n%s//]]></script>\n", dashboard_js);
    page_close(out);
}
