/* When calendars will close their queues. `year` and `week` each hold entries of the form
 * DAYS=TIMES=STATE, of which any two may be left out. The times are qmaster's local ones. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "backends/common/dates.h"
#include "backends/sge/cell.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#define CLOSINGS_LIMIT 16
#define STEP_LIMIT 50000000 /* days, times changes in a day, times ranges */
#define LAST_YEAR 2200

/* From the first to the last; it wraps round if the last is the earlier. */
struct range {
    int64_t first, last;
};

struct entry {
    bool of_year, opens;
    struct range *days;  /* since 1970, or of the week from Monday */
    struct range *times; /* seconds of the day */
    size_t day_count, time_count;
};

struct calendar {
    struct entry *entries;
    size_t entry_count;
    int64_t *changes; /* the seconds of the day at which an entry begins or ends */
    size_t change_count;
    size_t range_count, steps;
    int64_t last_day; /* that `year` names */
    bool repeats;
};

/* Names may be cut to three letters. */
static bool scan_name(const char **cursor, const char *names, int64_t *number)
{
    for (*number = 0; names[*number * 3]; ++*number)
        if (strncasecmp(*cursor, names + *number * 3, 3) == 0) {
            while (isalpha((unsigned char)**cursor))
                ++*cursor;
            return true;
        }
    return false;
}

static bool scan_weekday(const char **cursor, int64_t *day)
{
    return scan_name(cursor, "montuewedthufrisatsun", day);
}

/* 24.12.2026 or 24.dec.2026 */
static bool scan_day(const char **cursor, int64_t *day)
{
    int64_t of_month, month, year;
    if (!scan_count(cursor, &of_month) || of_month > 31 || **cursor != '.')
        return false;
    ++*cursor;
    if (scan_name(cursor, "janfebmaraprmayjunjulaugsepoctnovdec", &month))
        month++;
    else if (!scan_count(cursor, &month) || month > 12)
        return false;
    if (**cursor != '.' || (++*cursor, !scan_count(cursor, &year)) || year > LAST_YEAR)
        return false;
    struct tm date = {
        .tm_mday = (int)of_month, .tm_mon = (int)month - 1, .tm_year = (int)year - 1900};
    *day = timegm(&date) / DAY_S;
    return true;
}

/* H[:M[:S]] */
static bool scan_time(const char **cursor, int64_t *seconds)
{
    *seconds = 0;
    for (int64_t unit_s = 3600, part; scan_count(cursor, &part) && part < 60; unit_s /= 60) {
        *seconds += part * unit_s;
        if (**cursor != ':' || unit_s == 1)
            return *seconds <= DAY_S;
        ++*cursor;
    }
    return false;
}

static bool read_ranges(const char *text, bool (*scan)(const char **, int64_t *),
                        struct range **ranges, size_t *count)
{
    do {
        struct range *range = APPEND(*ranges, *count);
        if (!scan(&text, &range->first))
            return false;
        range->last = range->first;
        if (*text == '-' && (text++, !scan(&text, &range->last)))
            return false;
    } while (*text == ',' && *++text);
    return !*text;
}

static bool read_entry(struct calendar *calendar, char *text, bool of_year)
{
    struct entry *entry = APPEND(calendar->entries, calendar->entry_count);
    entry->of_year = of_year;
    for (const char *part; (part = text_next_word(&text, "="));) {
        bool good = true;
        if (strcasecmp(part, "on") == 0)
            entry->opens = true;
        else if (strchr(part, '.') && of_year)
            good = read_ranges(part, scan_day, &entry->days, &entry->day_count);
        else if (isdigit((unsigned char)*part))
            good = read_ranges(part, scan_time, &entry->times, &entry->time_count);
        else if (strcasecmp(part, "off") != 0 && strncasecmp(part, "sus", 3) != 0)
            good = !of_year && read_ranges(part, scan_weekday, &entry->days, &entry->day_count);
        if (!good)
            return false;
    }
    for (size_t i = 0; i < entry->time_count; i++) {
        *APPEND(calendar->changes, calendar->change_count) = entry->times[i].first % DAY_S;
        *APPEND(calendar->changes, calendar->change_count) = entry->times[i].last % DAY_S;
        entry->times[i].last--;
    }
    for (size_t i = 0; of_year && i < entry->day_count; i++)
        calendar->last_day = max64(calendar->last_day, entry->days[i].last);
    calendar->range_count += 1 + entry->day_count + entry->time_count;
    calendar->repeats |= !entry->opens && (!of_year || entry->day_count == 0);
    return true;
}

static bool covers(const struct range *ranges, size_t count, int64_t value)
{
    for (const struct range *range = ranges; range != END_OF(ranges, count); range++)
        if (range->first <= range->last ? range->first <= value && value <= range->last
                                        : range->first <= value || value <= range->last)
            return true;
    return count == 0;
}

/* `on` beats the other states. `week` counts whenever no entry of `year` does. */
static bool is_closed(const struct calendar *calendar, int64_t day, int64_t second)
{
    for (int of_year = 1; of_year >= 0; of_year--) {
        bool closes = false;
        for (size_t i = 0; i < calendar->entry_count; i++) {
            const struct entry *entry = &calendar->entries[i];
            if (entry->of_year != of_year || !covers(entry->times, entry->time_count, second) ||
                !covers(entry->days, entry->day_count, of_year ? day : (day + 3) % 7))
                continue;
            if (entry->opens)
                return false;
            closes = true;
        }
        if (closes)
            return true;
    }
    return false;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* A closing that has begun shows in the instances' states. After the last one that is listed of
 * a calendar that goes on, the queue counts as closed. */
static struct sge_closings list_closings(struct calendar *calendar, int64_t now, int64_t offset_s)
{
    struct sge_closings list = {0};
    qsort(calendar->changes, calendar->change_count, sizeof *calendar->changes, compare_times);
    int64_t today = (now + offset_s) / DAY_S, last_day = max64(calendar->last_day, today) + 14;
    bool closed = is_closed(calendar, today, (now + offset_s) % DAY_S);
    for (int64_t day = today; day <= last_day && list.count < CLOSINGS_LIMIT; day++)
        for (size_t i = 0; i < calendar->change_count && list.count < CLOSINGS_LIMIT; i++) {
            if ((calendar->steps += calendar->range_count) > STEP_LIMIT)
                return list;
            int64_t time = day * DAY_S + calendar->changes[i] - offset_s;
            if (time <= now || is_closed(calendar, day, calendar->changes[i]) == closed)
                continue;
            closed = !closed;
            if (closed)
                *APPEND(list.items, list.count) = (struct sge_closing){time, UNKNOWN};
            else if (list.count > 0)
                list.items[list.count - 1].until = time;
        }
    if (calendar->repeats && list.count > 0)
        list.items[list.count - 1].until = UNKNOWN;
    return list;
}

static bool read_calendar(struct sge_cell *cell, size_t number, int64_t offset_s)
{
    const struct sge_objects *objects = &cell->config[SGE_CALENDARS];
    struct calendar calendar = {0};
    *APPEND(calendar.changes, calendar.change_count) = 0;
    bool good = true;
    for (int of_year = 0; of_year <= 1; of_year++) {
        char *entries =
            arena_strdup(&cell->arena, sge_value(objects, objects->names.items[number].text,
                                                 of_year ? "year" : "week"));
        for (char *entry; good && (entry = text_next_word(&entries, " \t"));)
            good = read_entry(&calendar, entry, of_year);
    }
    if (good)
        cell->calendars[number] = list_closings(&calendar, cell->cluster->now, offset_s);
    for (size_t i = 0; i < calendar.entry_count; i++) {
        free(calendar.entries[i].days);
        free(calendar.entries[i].times);
    }
    free(calendar.entries);
    free(calendar.changes);
    return good && calendar.steps <= STEP_LIMIT;
}

int sge_read_calendars(struct sge_cell *cell, struct error *err)
{
    struct sge_objects *objects = &cell->config[SGE_CALENDARS];
    if (objects->answer != SGE_READ)
        return 0;
    int64_t offset_s;
    struct command zone = time_zone_command(cell->cluster->now, &offset_s);
    if (runner_run(cell->query->runner, &zone, 1, err) < 0)
        return -1;
    cell->calendars = xcalloc(objects->names.count, sizeof *cell->calendars);
    for (size_t i = 0; i < objects->names.count && objects->answer == SGE_READ; i++)
        if (!read_calendar(cell, i, offset_s)) {
            objects->answer = SGE_FAILED;
            error_set(&objects->problem,
                      "qconf -scal shows %.80s in an unknown form, or with too many changes",
                      objects->names.items[i].text);
            sge_note_unread(cell, sge_kind_words(SGE_CALENDARS), &objects->problem);
        }
    return 0;
}

const struct sge_closings *sge_closings_of(struct sge_cell *cell, uint32_t instance)
{
    if (!sge_knows(cell, SGE_CALENDARS))
        return NULL;
    uint32_t number =
        intern_find(&cell->config[SGE_CALENDARS].names, sge_settings(cell, "calendar")[instance]);
    return number == NOT_FOUND ? NULL : &cell->calendars[number];
}

/* For a whole queue, or else for one of its instances. */
static void add_closings(struct sge_cell *cell, uint32_t instance, bool for_queue)
{
    struct cluster *cluster = cell->cluster;
    const struct sge_closings *closings = sge_closings_of(cell, instance);
    const char *name = sge_settings(cell, "calendar")[instance];
    uint32_t queues = sge_queue_alone(cell, cell->instances[instance].queue);
    if (*name && cell->config[SGE_CALENDARS].answer == SGE_FAILED)
        sge_doubt(cell, queues);
    for (size_t i = 0; closings && i < closings->count; i++) {
        int64_t from = sge_before(cell, closings->items[i].from), until = closings->items[i].until;
        if (for_queue)
            cluster_add_limit(cluster, &(struct limit){LIMIT_CLOSED, .queues = queues, .from = from,
                                                       .until = until, .source = name});
        else
            cluster_add_node_rule(cluster, cell->instances[instance].host,
                                  (struct node_rule){NODE_RESERVES, RESOURCE_CORES, UNLIMITED,
                                                     queues, .from = from, .until = until});
    }
}

void sge_describe_calendars(struct sge_cell *cell)
{
    if (cell->config[SGE_CALENDARS].answer == SGE_UNASKED)
        return;
    const char *const *names = sge_settings(cell, "calendar");
    struct of_queue {
        const char *name;
        bool differs, done;
    } *queues = xcalloc(cell->cluster->queue_count, sizeof *queues);
    for (size_t i = 0; i < cell->instance_count; i++) {
        struct of_queue *queue = &queues[cell->instances[i].queue];
        queue->differs |= queue->name && !text_equal(queue->name, names[i]);
        queue->name = names[i];
    }
    for (uint32_t i = 0; i < cell->instance_count; i++) {
        struct of_queue *queue = &queues[cell->instances[i].queue];
        if (queue->differs || !queue->done)
            add_closings(cell, i, !queue->differs);
        queue->done = true;
    }
    free(queues);
}
