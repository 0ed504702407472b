#include "report/page.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "advice/job_verdict.h"
#include "base/buffer.h"
#include "base/number.h"
#include "chart/chart.h"
#include "model/value.h"

/* The style sheet of both pages. */

static const char theme[] =
    ":root{color-scheme:light dark;--paper:#f4f6f9;--card:#fff;--ink:#1a2129;--soft:#59636e;"
    "--rule:#e1e6ec;--track:#e9edf2;--raised:#fff;--good:#00694d;--good-bg:#dcf3eb;--warn:#7a5200;"
    "--warn-bg:#fdf0cf;--bad:#a33a00;--bad-bg:#fde6d8}\n"
    "@media (prefers-color-scheme:dark){:root{--paper:#0c1015;--card:#151b23;--ink:#e6edf3;"
    "--soft:#9aa4af;--rule:#272f3a;--track:#252d38;--raised:#414c5b;--good:#5fd6b0;--good-bg:#"
    "10322a;"
    "--warn:#f3c55b;--warn-bg:#382c0e;--bad:#ffa270;--bad-bg:#40200f}}\n"
    ".good{--tone:var(--good);--tint:var(--good-bg)}.warn{--tone:var(--warn);--tint:var(--warn-bg)}"
    ".bad{--tone:var(--bad);--tint:var(--bad-bg)}\n";

static const char frame[] =
    "*{box-sizing:border-box}[hidden]{display:none!important}\n"
    "body{max-width:1200px;margin:0 auto;padding:32px 24px;background:var(--paper);"
    "color:var(--ink);font:14px/1.5 Inter,system-ui,-apple-system,'Segoe UI',Arial,sans-serif;"
    "overflow-wrap:anywhere}\n"
    "h1,h2,h3,p,dl,dd{margin:0}h1{font-size:26px;line-height:1.25;letter-spacing:-.02em}"
    "h2{font-size:17px;letter-spacing:-.01em}h3{font-size:14px}h2,h3,b{font-weight:600}\n"
    "header,.heading{display:flex;flex-wrap:wrap;justify-content:space-between;"
    "align-items:center;gap:8px 24px}\n"
    "header{margin-bottom:22px}header p,footer,.soft,.note{color:var(--soft)}"
    ".state{text-align:right}.state p{margin-top:4px;font-size:13px}\n"
    "section+section{margin-top:28px}.heading{margin-bottom:10px}"
    ".note{margin-top:10px;font-size:12.5px}footer{margin-top:28px;font-size:12.5px}\n"
    ".cards{display:grid;gap:16px;grid-template-columns:repeat(auto-fit,minmax(min(220px,100%),1fr)"
    ")}"
    ".cards.two{grid-template-columns:repeat(auto-fill,minmax(min(420px,100%),1fr))}\n"
    ".card{min-width:0;padding:18px 20px;background:var(--card);border:1px solid var(--rule);"
    "border-radius:12px}\n"
    ".pill{display:inline-block;padding:1px 10px;border-radius:11px;font-size:12px;font-weight:600;"
    "white-space:nowrap;color:var(--tone);background:var(--tint)}\n"
    ".alert{margin-bottom:22px;padding:16px 20px;border-radius:12px;background:var(--tint)}"
    "code{white-space:nowrap}.alert b{display:block;font-size:17px;color:var(--tone)}\n";

static const char cards[] =
    ".lead{color:var(--soft);margin-bottom:12px}.lead b{margin-right:4px;font-size:32px;"
    "letter-spacing:-.03em;color:var(--ink)}\n"
    ".gauge{display:block;width:100%;fill:currentColor;overflow:visible}"
    ".gauge .track{fill:var(--track)}.gauge .seam{stroke:var(--card);stroke-width:2}"
    ".gauge line{stroke:var(--ink);stroke-width:2}"
    ".grid{max-height:132px}.grid "
    "path{stroke:currentColor;stroke-width:1.6;stroke-linejoin:round}\n"
    ".rows{margin-top:12px}.rows div{display:flex;justify-content:space-between;gap:16px;"
    "padding:2px 0}.rows dt{flex:none}.rows dd{font-weight:600;text-align:right}\n"
    ".rows+.rows{margin-top:8px;padding-top:8px;border-top:1px solid var(--rule)}"
    ".rows .nil{color:var(--soft)}.nil dd{font-weight:400}.nil i{opacity:.35}\n"
    ".rows i{display:inline-block;width:10px;height:10px;margin-right:9px;border-radius:3px;"
    "background:currentColor}.rows i.mark{width:2px;margin:0 13px 0 4px}\n"
    ".current .rows dt{flex:auto}.current dd{white-space:nowrap}\n"
    /* Okabe and Ito's own yellow: too pale for a line, but as an area further from orange. */
    ".current .chart-c6,#history .chart-c6{color:#f0e442}\n"
    "dd,td{font-variant-numeric:tabular-nums}\n"
    ".card .chart{font-family:inherit}.card .chart-area{fill-opacity:.95}"
    ".card .chart-title{font-size:14px}"
    ".card .chart-legend{font-size:12.5px}.card .chart-frame{padding:20px 14px 30px 36px}\n"
    "#verdict h2{margin-bottom:8px}.advice{margin-top:10px}.advice code{white-space:normal}"
    ".ranks div{flex-wrap:wrap;gap:0 16px}.ranks dt{flex:1 1 5em}.ranks .bar{width:100%}\n"
    ".plan{display:grid;gap:18px 32px;grid-template-columns:minmax(0,1fr) 230px}"
    ".plan .lead{margin:0}.reasons dt::first-letter{text-transform:uppercase}\n";

static const char narrow[] =
    "@media (max-width:760px){body{padding:20px 12px}h1{font-size:22px}.state{text-align:left}"
    ".card{padding:14px 16px}.cards{gap:12px}.cards,.plan{grid-template-columns:minmax(0,1fr)}}\n";

static void style_add(struct buffer *out)
{
    static const char *const sheets[] = {theme, frame, cards, narrow};
    chart_add_style(out);
    for (size_t i = 0; i < COUNT_OF(sheets); i++)
        buffer_add_text(out, sheets[i]);
}

void page_open(struct buffer *out, const char *title, const char *own_style)
{
    /* The policy bars requests, but for the dashboard's look at whether it can be reloaded. Without
     * an icon of its own a browser would ask for one. */
    buffer_add_text(out,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\"/>\n"
                    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\"/>\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';"
                    "connect-src 'self';img-src data:;style-src 'unsafe-inline';script-src "
                    "'unsafe-inline'\"/>\n"
                    "<link rel=\"icon\" href=\"data:,\"/>\n<title>");
    chart_add_text(out, title);
    buffer_add_text(out, "</title>\n<style>\n");
    style_add(out);
    buffer_add_text(out, own_style);
    buffer_add_text(out, "</style>\n</head>\n<body>\n");
}

void page_close(struct buffer *out)
{
    buffer_add_text(out, "<footer>Written by " PACKAGE_STRING ". Times are in UTC. A dash stands "
                         "for an unknown figure.</footer>\n</body>\n</html>\n");
}

void page_add_count(struct buffer *out, int64_t count)
{
    if (!is_finite(count)) {
        buffer_add_text(out, count == UNLIMITED ? "no limit" : PAGE_UNKNOWN);
        return;
    }
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            buffer_add_char(out, ',');
        buffer_add_char(out, digits[i]);
    }
}

void page_add_duration(struct buffer *out, int64_t seconds)
{
    if (is_finite(seconds))
        buffer_add_text(out, format_duration(seconds).text);
    else
        page_add_count(out, seconds);
}

void page_add_memory(struct buffer *out, int64_t megabytes)
{
    if (is_finite(megabytes))
        buffer_add_text(out, describe_bytes((double)megabytes * 1024 * 1024).text);
    else
        page_add_count(out, megabytes);
}

void page_add_part(struct buffer *out, int64_t part, int64_t whole)
{
    page_add_count(out, part);
    if (!is_finite(whole))
        return;
    buffer_add_text(out, " <span class=\"soft\">of ");
    page_add_count(out, whole);
    buffer_add_text(out, "</span>");
}

void page_add_percentage(struct buffer *out, double fraction)
{
    if (!isfinite(100 * fraction))
        buffer_add_text(out, PAGE_UNKNOWN);
    else if (fraction > 0 && fraction < 0.01)
        buffer_add_text(out, "&lt;1%");
    else
        buffer_printf(out, "%.0f%%", 100 * (fraction < 1 ? fmin(fraction, 0.99) : fraction));
}

void page_add_time(struct buffer *out, int64_t time)
{
    struct tm date = {0};
    char text[64] = "";
    if (gmtime_r(&(time_t){time}, &date))
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &date);
    buffer_printf(out, "%s UTC", text);
}

void page_add_gauge(struct buffer *out, double fraction, enum chart_colour colour, int height)
{
    buffer_printf(out,
                  "<svg class=\"gauge chart-c%d\" height=\"%d\" aria-hidden=\"true\">"
                  "<rect class=\"track\" width=\"100%%\" height=\"100%%\" rx=\"3\"/>"
                  "<rect width=\"%.1f%%\" height=\"100%%\" rx=\"3\"/></svg>",
                  colour, height, 100 * fmin(fmax(fraction, 0), 1));
}

void page_add_count_row(struct buffer *out, const char *label, int64_t count)
{
    buffer_printf(out, "<div%s><dt>%s</dt><dd>", count > 0 ? "" : " class=\"nil\"", label);
    page_add_count(out, count);
    buffer_add_text(out, "</dd></div>\n");
}

void page_add_chart_card(struct buffer *out, const struct chart *chart)
{
    buffer_add_text(out, "<div class=\"card\">");
    chart_add_figure(out, chart);
    buffer_add_text(out, "</div>\n");
}

bool page_worth_drawing(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] > 0)
            return true;
    return false;
}
