/* Dates as schedulers print them in the C locale: in local time, without a zone. */
#ifndef GLUEQ_BACKENDS_COMMON_DATES_H
#define GLUEQ_BACKENDS_COMMON_DATES_H

#include <limits.h>
#include <stdbool.h>
#include <time.h>

#include "runner/command.h"

#define DATE_NO_YEAR INT_MIN /* the tm_year of a date that was printed without one */

/* Reads an English month's first three letters and moves past them. January is 0. */
bool scan_month(const char **cursor, int *month);

/* Reads [Www] Mmm D HH:MM[:SS] [YYYY] and moves past it, as in `Fri Dec 25 02:13:30 2026` or
 * `Mar  3 16:46`. What follows is the caller's. On failure the cursor stays. */
bool scan_date(const char **cursor, struct tm *date);

/* Gives a date without a year the last one that puts it no more than `days_ahead` days after
 * `today`: 1 for what has happened, more for what is planned. Other dates stay as they are. */
void date_guess_year(struct tm *date, const struct tm *today, int days_ahead);

/* This process's seconds east of UTC at that time. */
int64_t local_offset_s(int64_t now);
/* Sets *offset_s to that. It passes through the runner so that a recording, whose commands print
 * in UTC, has it too. */
struct command time_zone_command(int64_t now, int64_t *offset_s);

#endif
