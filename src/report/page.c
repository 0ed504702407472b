#include "report/page.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/number.h"
#include "model/value.h"
#include "report/style.h"

void page_open(struct buffer *out, const char *title)
{
    /* The policy bars every request; without an icon of its own a browser would ask for one. */
    buffer_add_text(out,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\"/>\n"
                    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\"/>\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';"
                    "img-src data:;style-src 'unsafe-inline';script-src 'unsafe-inline'\"/>\n"
                    "<link rel=\"icon\" href=\"data:,\"/>\n<title>");
    chart_add_text(out, title);
    buffer_add_text(out, "</title>\n<style>\n");
    style_add(out);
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
