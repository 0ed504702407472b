/* What both pages are made of. They are HTML that is also well-formed XML. */
#ifndef GLUEQ_REPORT_PAGE_H
#define GLUEQ_REPORT_PAGE_H

#include "chart/chart.h"

#define PAGE_UNKNOWN "–"

/* Up to and including <body>. */
void page_open(struct buffer *out, const char *title, const char *own_style);
void page_close(struct buffer *out);

/* These take UNKNOWN and UNLIMITED too. */
void page_add_count(struct buffer *out, int64_t count);
void page_add_duration(struct buffer *out, int64_t seconds);
void page_add_memory(struct buffer *out, int64_t megabytes);
/* "3 of 8", or "3" where the whole is not known. */
void page_add_part(struct buffer *out, int64_t part, int64_t whole);
/* Never rounds to 0% or 100% what is not quite that. */
void page_add_percentage(struct buffer *out, double fraction);
void page_add_time(struct buffer *out, int64_t time);

/* A thin bar, filled to a fraction. */
void page_add_gauge(struct buffer *out, double fraction, enum chart_colour colour, int height);
/* A line in a list of class "rows". The label must be safe as it is. */
void page_add_count_row(struct buffer *out, const char *label, int64_t count);
void page_add_chart_card(struct buffer *out, const struct chart *chart);
/* Whether any value is known and is not 0. */
bool page_worth_drawing(const double *values, size_t count);

#endif
