/* A queue's RUN_WINDOW as the times at which it is closed. A job starts only if its run limit ends
 * before the next of those. */
#include <stdlib.h>

#include "backends/common/dates.h"
#include "backends/lsf/site.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#define WINDOWS_LIMIT 100 /* of a queue */
#define DAY_MINUTES (24 * 60)
#define WEEK_MINUTES (7 * DAY_MINUTES)

/* [DAY:]HOUR[:MINUTE], where two numbers are an hour and a minute. Sunday is 0 or 7. */
static bool scan_time(const char **cursor, int *minute, bool *has_day)
{
    int64_t part[3] = {0};
    size_t count = 0;
    do {
        *cursor += count > 0;
        if (!scan_count(cursor, &part[count++]))
            return false;
    } while (count < COUNT_OF(part) && **cursor == ':');
    *has_day = count == 3;
    int64_t day = *has_day ? part[0] : 0, hour = part[*has_day], rest = part[*has_day + 1];
    if (day > 7 || hour > 24 || rest > 59)
        return false;
    *minute = (int)(day % 7 * 24 + hour) * 60 + (int)rest;
    return true;
}

/* Marks the minutes of the week, from Sunday 0:00, that lie in a window such as 5:18:30-1:8:30. */
static bool mark_windows(const char *text, bool *open)
{
    int count = 0;
    for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
        int from, until;
        bool weekly, ends_weekly;
        if (++count > WINDOWS_LIMIT || !scan_time(&text, &from, &weekly) || *text++ != '-' ||
            !scan_time(&text, &until, &ends_weekly) || weekly != ends_weekly)
            return false;
        int period = weekly ? WEEK_MINUTES : DAY_MINUTES;
        int length = until >= from ? until - from : until + period - from;
        for (int start = from; start < from + WEEK_MINUTES; start += period)
            for (int minute = start; minute < start + length; minute++)
                open[minute % WEEK_MINUTES] = true;
    }
    return true;
}

/* Windows are in the master's zone, which is taken to be this machine's. */
void lsf_ask_time_zone(struct lsf_site *site)
{
    bool needed = false;
    for (size_t i = 0; i < site->queue_count; i++)
        needed |= site->queues[i].run_window != NULL;
    if (needed)
        lsf_ask(site, time_zone_command(site->cluster->now, &site->zone_offset_s), NULL,
                &site->zone);
}

static int64_t minutes_later(struct tm clock, int minutes)
{
    clock.tm_min += minutes;
    clock.tm_sec = 0;
    clock.tm_isdst = -1;
    return mktime(&clock);
}

/* False if the queue starts jobs at a time that is in no window: the zone is not the master's. */
static bool add_closings(struct lsf_site *site, uint32_t index, const bool *open)
{
    int64_t shift_s =
        site->zone == LSF_READ ? site->zone_offset_s - local_offset_s(site->cluster->now) : 0;
    time_t now = (time_t)(site->cluster->now + shift_s);
    struct tm clock;
    localtime_r(&now, &clock);
    int first = (clock.tm_wday * 24 + clock.tm_hour) * 60 + clock.tm_min;
    if (!open[first] && status_starts(site->cluster->queues[index].status))
        return false;
    for (int from = 0, until; from <= 2 * WEEK_MINUTES; from = until + 1) {
        until = from;
        while (until < from + WEEK_MINUTES && !open[(first + until) % WEEK_MINUTES])
            until++;
        if (until == from)
            continue;
        /* By then each window has come once: a job that fits none must not seem to fit later. */
        bool is_last = from > WEEK_MINUTES;
        cluster_add_limit(
            site->cluster,
            &(struct limit){.kind = LIMIT_CLOSED,
                            .queues = site->queues[index].alone,
                            .from = minutes_later(clock, from) - shift_s,
                            .until = is_last ? UNKNOWN : minutes_later(clock, until) - shift_s,
                            .source = "RUN_WINDOW"});
        if (is_last)
            break;
    }
    return true;
}

void lsf_add_run_windows(struct lsf_site *site)
{
    for (uint32_t i = 0; i < site->queue_count; i++) {
        const struct lsf_queue *item = &site->queues[i];
        struct queue *queue = &site->cluster->queues[i];
        if (!item->run_window || !*item->run_window || item->ignores_deadline)
            continue;
        /* Without a run limit LSF goes by the CPU limit, and without that it starts the job. */
        int64_t *need = queue->default_job.need.of;
        bool has_limit =
            is_finite(queue->default_walltime_s) || is_finite(queue->default_cputime_s);
        if (!is_finite(queue->default_walltime_s))
            need[RESOURCE_WALLTIME] =
                has_limit ? max64(queue->default_cputime_s / need[RESOURCE_CORES], 1) : 1;

        bool *open = xcalloc((size_t)WEEK_MINUTES, sizeof *open);
        if (!mark_windows(item->run_window, open) || !add_closings(site, i, open)) {
            cluster_note_policy(site->cluster, POLICY_UNREAD,
                                "queue %.200s: RUN_WINDOW %.200s in this machine's time zone",
                                queue->name, item->run_window);
            if (has_limit)
                lsf_add_unknown_limit(site, item->alone, RESOURCE_JOBS, "RUN_WINDOW");
        }
        free(open);
    }
}
