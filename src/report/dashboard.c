#include "report/dashboard.h"

#include <inttypes.h>

#include "base/number.h"
#include "report/current.h"
#include "report/history_charts.h"
#include "report/page.h"
#include "report/plan_chart.h"
#include "report/queues.h"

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
