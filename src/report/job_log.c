#include "report/job_log.h"

#include <math.h>
#include <stdlib.h>

#include "base/gzip.h"
#include "base/text.h"

#define FORMAT_VERSION 1
#define METERS_LIMIT 10000 /* each takes some 100 KB */
#define NUMBER_MAX 1e18
#define ELAPSED_MAX_S 1e9
#define SHORTEST_RATE_S 0.2 /* over less, the steps of a counter would make a false peak */

enum key {
    KEY_TOTALS = CURVE_GPU_USE, /* the curves come first, then the totals of the rates */
    KEY_VERSION = KEY_TOTALS + CURVE_MEMORY,
    KEY_HOST,
    KEY_METER,
    KEY_TASK,
    KEY_TYPE,
    KEY_ELAPSED,
    KEY_GPUS,
    KEY_COUNT,
};

static const char *const key_names[KEY_COUNT] = {
    [CURVE_CPU] = "cpu_cores",
    [CURVE_DISK_READ] = "io_read_bytes_per_second",
    [CURVE_DISK_WRITE] = "io_write_bytes_per_second",
    [CURVE_NET_IN] = "net_rx_bytes_per_second",
    [CURVE_NET_OUT] = "net_tx_bytes_per_second",
    [CURVE_MEMORY] = "memory_bytes",
    [CURVE_ANONYMOUS] = "memory_anon_bytes",
    [CURVE_SWAP] = "swap_bytes",
    [CURVE_PROCESSES] = "processes",
    [CURVE_THREADS] = "threads",
    [CURVE_DESCRIPTORS] = "descriptors",
    [KEY_TOTALS + CURVE_CPU] = "cpu_seconds",
    [KEY_TOTALS + CURVE_DISK_READ] = "io_read_bytes",
    [KEY_TOTALS + CURVE_DISK_WRITE] = "io_write_bytes",
    [KEY_TOTALS + CURVE_NET_IN] = "net_rx_bytes",
    [KEY_TOTALS + CURVE_NET_OUT] = "net_tx_bytes",
    [KEY_HOST] = "host",
    [KEY_METER] = "meter_pid",
    [KEY_TASK] = "task",
    [KEY_VERSION] = "version",
    [KEY_TYPE] = "type",
    [KEY_ELAPSED] = "elapsed_seconds",
    [KEY_GPUS] = "gpus",
};

static double number_of(struct slice value)
{
    double number;
    return value.length > 0 && value_number(value, &number) && number >= 0 && number <= NUMBER_MAX
               ? number
               : NAN;
}

static struct slice member_named(const struct members *members, const char *name)
{
    for (size_t i = 0; i < members->count; i++)
        if (slice_equal(members->items[i].name, slice_of(name)))
            return members->items[i].value;
    return slice_of("");
}

static void double_windows(struct job_log *log)
{
    for (size_t curve = 0; curve < CURVE_COUNT; curve++) {
        struct job_window *windows = log->windows[curve];
        if (!windows)
            continue;
        for (size_t i = 0; i < JOB_WINDOWS / 2; i++) {
            struct job_window a = windows[2 * i], b = windows[2 * i + 1];
            windows[i] = (struct job_window){a.sum + b.sum, a.known_s + b.known_s,
                                             fmax(a.highest, b.highest)};
        }
        memset(windows + JOB_WINDOWS / 2, 0, JOB_WINDOWS / 2 * sizeof *windows);
    }
    log->window_s *= 2;
}

/* A sample stands for the time since the one before. */
static void add_value(struct job_log *log, size_t curve, double value, double until_s)
{
    double width_s = (double)log->window_s;
    if (isnan(value))
        return;
    if (!log->windows[curve])
        log->windows[curve] = xcalloc(JOB_WINDOWS, sizeof(struct job_window));
    for (size_t i = (size_t)(log->elapsed_s / width_s); i < log->window_count; i++) {
        struct job_window *window = &log->windows[curve][i];
        double overlap_s =
            fmin(until_s, (double)(i + 1) * width_s) - fmax(log->elapsed_s, (double)i * width_s);
        window->sum += value * overlap_s;
        window->known_s += overlap_s;
        window->highest = fmax(window->highest, value);
    }
}

static const char *keep_text(struct job_logs *logs, struct slice value)
{
    buffer_truncate(&logs->scratch, 0);
    value_add_text(&logs->scratch, value);
    return arena_strdup(&logs->texts, buffer_text(&logs->scratch));
}

static bool is_true(struct slice value)
{
    return slice_equal(value, slice_of("true"));
}

/* The GPU's place in the log, or JOB_GPUS_MAX. */
static size_t find_gpu(struct job_logs *logs, struct job_log *log, const struct members *gpu)
{
    double index = number_of(member_named(gpu, "index"));
    if (isnan(index))
        return JOB_GPUS_MAX;
    size_t at = 0;
    while (at < log->gpu_count && log->gpus[at].index != (int64_t)index)
        at++;
    if (at == log->gpu_count && at < JOB_GPUS_MAX)
        log->gpus[log->gpu_count++] = (struct job_gpu){
            .index = (int64_t)index,
            .name = keep_text(logs, member_named(gpu, "name")),
            .uuid = keep_text(logs, member_named(gpu, "uuid")),
            .mig = is_true(member_named(gpu, "mig")),
            .shared = is_true(member_named(gpu, "shared")),
        };
    return at;
}

/* The first object at or after `at` that holds no other, or an empty slice. */
static struct slice next_object(const char *at, const char *end)
{
    const char *start = NULL;
    for (bool quoted = false; at < end; at++) {
        if (*at == '\\' && at + 1 < end)
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (*at == '{' && !quoted)
            start = at;
        else if (*at == '}' && !quoted && start)
            return (struct slice){start, (size_t)(at + 1 - start)};
    }
    return (struct slice){end, 0};
}

static void add_gpus(struct job_logs *logs, struct job_log *log, struct slice list, bool is_sample,
                     double until_s)
{
    static const char *const figures[] = {"utilization", "memory_bytes", "power_watts",
                                          "temperature_celsius"};
    const char *end = list.bytes + list.length;
    struct members *gpu = &logs->gpu_members;
    for (struct slice object = next_object(list.bytes, end); object_members(object, gpu);
         object = next_object(object.bytes + object.length, end)) {
        size_t at = find_gpu(logs, log, gpu);
        if (at == JOB_GPUS_MAX)
            continue;
        log->gpus[at].mean_use = number_of(member_named(gpu, "mean_utilization"));
        log->gpus[at].peak_use = number_of(member_named(gpu, "peak_utilization"));
        for (size_t i = 0; is_sample && i < COUNT_OF(figures); i++)
            add_value(log, CURVE_GPU_USE + i * JOB_GPUS_MAX + at,
                      number_of(member_named(gpu, figures[i])), until_s);
    }
}

/* The last sample may have no rates, as it comes early. */
static double find_rate(struct job_log *log, size_t curve, const struct slice *values,
                        double seconds)
{
    double rate = number_of(values[curve]), total = number_of(values[KEY_TOTALS + curve]);
    if (isnan(rate) && !isnan(total))
        rate = seconds < SHORTEST_RATE_S ? log->latest[curve]
                                         : fmax(total - log->latest_total[curve], 0) / seconds;
    if (!isnan(total))
        log->latest_total[curve] = total;
    return rate;
}

static void add_sample(struct job_log *log, const struct slice *values, double elapsed_s)
{
    /* The last one is taken when the command has gone, and says nothing of what it held. */
    bool has_gone = number_of(values[CURVE_PROCESSES]) == 0;
    for (size_t curve = 0; curve < CURVE_GPU_USE; curve++) {
        if (curve < CURVE_MEMORY)
            log->latest[curve] = find_rate(log, curve, values, elapsed_s - log->elapsed_s);
        else if (!has_gone)
            log->latest[curve] = number_of(values[curve]);
        add_value(log, curve, log->latest[curve], elapsed_s);
    }
}

/* Picks out the values of the keys. Those of a malformed line are all empty. */
static void pick_values(struct job_logs *logs, struct slice line, struct slice values[KEY_COUNT])
{
    for (size_t key = 0; key < KEY_COUNT; key++)
        values[key] = slice_of("");
    if (!object_members(line, &logs->members))
        return;
    for (size_t i = 0; i < logs->members.count; i++) {
        const struct member *member = &logs->members.items[i];
        uint32_t key = intern_find_bytes(&logs->keys, member->name.bytes, member->name.length);
        if (key != NOT_FOUND)
            values[key] = member->value;
    }
}

/* The log of the meter that wrote a line. */
static struct job_log *find_log(struct job_logs *logs, const struct slice *values)
{
    buffer_truncate(&logs->scratch, 0);
    for (size_t key = KEY_HOST; key <= KEY_TASK; key++) {
        buffer_add(&logs->scratch, values[key].bytes, values[key].length);
        buffer_add_char(&logs->scratch, ',');
    }
    size_t first = logs->count - logs->meters.count;
    size_t at = first + intern_add_bytes(&logs->meters, logs->scratch.bytes, logs->scratch.length);
    if (at == logs->count) {
        struct job_log *log = *APPEND(logs->of, logs->count) = xcalloc(1, sizeof *log);
        log->window_s = 1;
        for (size_t curve = 0; curve < CURVE_GPU_USE; curve++)
            log->latest[curve] = NAN;
    }
    return logs->of[at];
}

static int read_line(void *context, char *text, struct error *err)
{
    struct job_logs *logs = context;
    struct slice line = slice_of(text), values[KEY_COUNT];
    pick_values(logs, line, values);
    double version = number_of(values[KEY_VERSION]), elapsed_s = number_of(values[KEY_ELAPSED]);
    bool is_sample = slice_equal(values[KEY_TYPE], slice_of("\"sample\""));
    bool is_summary = slice_equal(values[KEY_TYPE], slice_of("\"summary\""));
    if (version > FORMAT_VERSION)
        return fail(err, "the log is of version %g, and this glueq reads version %d", version,
                    FORMAT_VERSION);
    if (version != FORMAT_VERSION || !(elapsed_s <= ELAPSED_MAX_S) || !(is_sample || is_summary)) {
        logs->skipped_lines += line.length > 0;
        return 0;
    }
    struct job_log *log = find_log(logs, values);
    if (logs->count > METERS_LIMIT)
        return fail(err, "more than the limit of %d meters: use one for each node", METERS_LIMIT);
    if (elapsed_s < log->elapsed_s)
        return fail(err, "elapsed_seconds goes back; a log must hold one run");
    if (is_sample) {
        while (elapsed_s > (double)(log->window_s * JOB_WINDOWS))
            double_windows(log);
        log->window_count = (size_t)ceil(elapsed_s / (double)log->window_s);
        add_sample(log, values, elapsed_s);
    }
    add_gpus(logs, log, values[KEY_GPUS], is_sample, elapsed_s);
    if (is_sample)
        log->elapsed_s = elapsed_s;
    buffer_truncate(&log->last_line, 0);
    buffer_add(&log->last_line, line.bytes, line.length);
    return 0;
}

struct job_logs *job_logs_new(void)
{
    struct job_logs *logs = xcalloc(1, sizeof *logs);
    logs->lines = (struct line_splitter){.handle = read_line, .context = logs};
    for (size_t key = 0; key < KEY_COUNT; key++)
        intern_add(&logs->keys, key_names[key]);
    return logs;
}

int job_logs_feed(struct job_logs *logs, char *bytes, size_t length, struct error *err)
{
    return lines_feed(&logs->lines, bytes, length, err);
}

int job_logs_finish_file(struct job_logs *logs, struct error *err)
{
    size_t skipped = logs->skipped_lines;
    if (lines_flush(&logs->lines, err) < 0)
        return -1;
    logs->skipped_lines = skipped;
    logs->lines.number = 0;
    if (logs->meters.count == 0)
        return fail(err, "there is no sample or summary of glueq-meter in it");
    for (size_t i = logs->count - logs->meters.count; i < logs->count; i++)
        object_members(slice_of_buffer(&logs->of[i]->last_line), &logs->of[i]->members);
    intern_free(&logs->meters);
    logs->meters = (struct intern_table){0};
    return 0;
}

int job_logs_read(struct job_logs *logs, const char *path, struct error *err)
{
    struct gzip_reader file = gzip_open_path(path);
    int result = 0;
    for (size_t length; result == 0 && (length = gzip_next(&file)) > 0;)
        result = job_logs_feed(logs, file.chunk, length, err);
    if (result == 0 && file.fault && !file.is_cut)
        result = fail(err, "%s", file.fault);
    gzip_close(&file);
    if (result < 0 || job_logs_finish_file(logs, err) < 0)
        return fail_within(err, "cannot read %s", path);
    return 0;
}

void job_logs_free(struct job_logs *logs)
{
    for (size_t i = 0; i < logs->count; i++) {
        for (size_t curve = 0; curve < CURVE_COUNT; curve++)
            free(logs->of[i]->windows[curve]);
        buffer_free(&logs->of[i]->last_line);
        members_free(&logs->of[i]->members);
        free(logs->of[i]);
    }
    free(logs->of);
    arena_free(&logs->texts);
    intern_free(&logs->keys);
    intern_free(&logs->meters);
    lines_free(&logs->lines);
    members_free(&logs->members);
    members_free(&logs->gpu_members);
    buffer_free(&logs->scratch);
    free(logs);
}

struct job_span job_log_span(const struct job_log *log, size_t curve, double from_s, double until_s)
{
    double width_s = (double)log->window_s, sum = 0, known_s = 0, highest = NAN;
    for (size_t i = (size_t)(fmax(from_s, 0) / width_s);
         log->windows[curve] && i < log->window_count && (double)i * width_s < until_s; i++) {
        const struct job_window *window = &log->windows[curve][i];
        double overlap_s = fmin(fmin(until_s, log->elapsed_s), (double)(i + 1) * width_s) -
                           fmax(from_s, (double)i * width_s);
        if (window->known_s <= 0 || overlap_s <= 0)
            continue;
        sum += overlap_s * window->sum / window->known_s;
        known_s += overlap_s;
        highest = fmax(highest, window->highest);
    }
    return (struct job_span){known_s > 0 ? sum / known_s : NAN, highest};
}

struct slice job_log_value(const struct job_log *log, const char *key)
{
    return member_named(&log->members, key);
}

double job_log_number(const struct job_log *log, const char *key)
{
    return number_of(job_log_value(log, key));
}

bool job_log_holds(const struct job_log *log, const char *key, const char *json)
{
    return slice_equal(job_log_value(log, key), slice_of(json));
}

const char *job_log_text(struct job_logs *logs, const struct job_log *log, const char *key)
{
    return keep_text(logs, job_log_value(log, key));
}

double job_log_total(const struct job_log *log, size_t curve)
{
    return job_log_number(log, key_names[KEY_TOTALS + curve]);
}
