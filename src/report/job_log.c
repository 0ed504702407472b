#include "report/job_log.h"

#include <math.h>
#include <stdlib.h>

#include "base/gzip.h"
#include "base/text.h"

#define FORMAT_VERSION 1
#define NUMBER_MAX 1e18
#define ELAPSED_MAX_S 1e9

enum key {
    KEY_VERSION = CURVE_GPU_USE, /* the curves come first */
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
static void add_value(struct job_log *log, size_t curve, struct slice text, double until_s)
{
    double value = number_of(text), width_s = (double)log->window_s;
    if (isnan(value))
        return;
    for (size_t i = (size_t)(log->elapsed_s / width_s); i < log->window_count; i++) {
        struct job_window *window = &log->windows[curve][i];
        double overlap_s =
            fmin(until_s, (double)(i + 1) * width_s) - fmax(log->elapsed_s, (double)i * width_s);
        window->sum += value * overlap_s;
        window->known_s += overlap_s;
        window->highest = fmax(window->highest, value);
    }
}

/* The GPU's place in the log, or JOB_GPUS_MAX. */
static size_t find_gpu(struct job_log *log, const struct members *gpu)
{
    double index = number_of(member_named(gpu, "index"));
    if (isnan(index))
        return JOB_GPUS_MAX;
    size_t at = 0;
    while (at < log->gpu_count && log->gpus[at].index != (int64_t)index)
        at++;
    if (at == log->gpu_count && at < JOB_GPUS_MAX) {
        struct buffer name = {0};
        value_add_text(&name, member_named(gpu, "name"));
        log->gpus[log->gpu_count++] =
            (struct job_gpu){(int64_t)index, buffer_take(&name),
                             slice_equal(member_named(gpu, "mig"), slice_of("true"))};
    }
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

static void add_gpus(struct job_log *log, struct slice list, double until_s)
{
    const char *end = list.bytes + list.length;
    struct members *gpu = &log->gpu_members;
    for (struct slice object = next_object(list.bytes, end); object_members(object, gpu);
         object = next_object(object.bytes + object.length, end)) {
        size_t at = find_gpu(log, gpu);
        if (at == JOB_GPUS_MAX)
            continue;
        add_value(log, CURVE_GPU_USE + at, member_named(gpu, "utilization"), until_s);
        add_value(log, CURVE_GPU_MEMORY + at, member_named(gpu, "memory_bytes"), until_s);
        add_value(log, CURVE_GPU_POWER + at, member_named(gpu, "power_watts"), until_s);
        add_value(log, CURVE_GPU_TEMPERATURE + at, member_named(gpu, "temperature_celsius"),
                  until_s);
    }
}

static void add_sample(struct job_log *log, const struct slice *values, double elapsed_s)
{
    while (elapsed_s > (double)(log->window_s * JOB_WINDOWS))
        double_windows(log);
    log->window_count = (size_t)ceil(elapsed_s / (double)log->window_s);
    for (size_t curve = 0; curve < CURVE_GPU_USE; curve++)
        add_value(log, curve, values[curve], elapsed_s);
    add_gpus(log, values[KEY_GPUS], elapsed_s);
    log->elapsed_s = elapsed_s;
}

/* Picks out the values of the keys. Those of a malformed line are all empty. */
static void pick_values(struct job_log *log, struct slice line, struct slice values[KEY_COUNT])
{
    for (size_t key = 0; key < KEY_COUNT; key++)
        values[key] = slice_of("");
    if (!object_members(line, &log->members))
        return;
    for (size_t i = 0; i < log->members.count; i++) {
        const struct member *member = &log->members.items[i];
        uint32_t key = intern_find_bytes(&log->keys, member->name.bytes, member->name.length);
        if (key != NOT_FOUND)
            values[key] = member->value;
    }
}

static int read_line(void *context, char *text, struct error *err)
{
    struct job_log *log = context;
    struct slice line = slice_of(text), values[KEY_COUNT];
    pick_values(log, line, values);
    double version = number_of(values[KEY_VERSION]), elapsed_s = number_of(values[KEY_ELAPSED]);
    bool is_sample = slice_equal(values[KEY_TYPE], slice_of("\"sample\""));
    bool is_summary = slice_equal(values[KEY_TYPE], slice_of("\"summary\""));
    if (version > FORMAT_VERSION)
        return fail(err, "the log is of version %g, and this glueq reads version %d", version,
                    FORMAT_VERSION);
    if (version != FORMAT_VERSION || !(elapsed_s <= ELAPSED_MAX_S) || !(is_sample || is_summary)) {
        log->skipped_lines += line.length > 0;
        return 0;
    }
    if (elapsed_s < log->elapsed_s)
        return fail(err, "elapsed_seconds goes back; a log must hold one run");
    if (is_sample)
        add_sample(log, values, elapsed_s);
    buffer_truncate(&log->last_line, 0);
    buffer_add(&log->last_line, line.bytes, line.length);
    return 0;
}

struct job_log *job_log_new(void)
{
    struct job_log *log = xcalloc(1, sizeof *log);
    log->window_s = 1;
    log->lines = (struct line_splitter){.handle = read_line, .context = log};
    for (size_t key = 0; key < KEY_COUNT; key++)
        intern_add(&log->keys, key_names[key]);
    return log;
}

int job_log_feed(struct job_log *log, char *bytes, size_t length, struct error *err)
{
    return lines_feed(&log->lines, bytes, length, err);
}

int job_log_finish(struct job_log *log, struct error *err)
{
    size_t skipped = log->skipped_lines;
    if (lines_flush(&log->lines, err) < 0)
        return -1;
    log->skipped_lines = skipped;
    if (!object_members(slice_of_buffer(&log->last_line), &log->members))
        return fail(err, "there is no sample or summary of glueq-meter in it");
    return 0;
}

int job_log_read(struct job_log *log, const char *path, struct error *err)
{
    struct gzip_reader file = gzip_open_path(path);
    int result = 0;
    for (size_t length; result == 0 && (length = gzip_next(&file)) > 0;)
        result = job_log_feed(log, file.chunk, length, err);
    if (result == 0 && file.fault && !file.is_cut)
        result = fail(err, "%s", file.fault);
    gzip_close(&file);
    if (result < 0 || job_log_finish(log, err) < 0)
        return fail_within(err, "cannot read %s", path);
    return 0;
}

void job_log_free(struct job_log *log)
{
    for (size_t i = 0; i < log->gpu_count; i++)
        free(log->gpus[i].name);
    buffer_free(&log->last_line);
    members_free(&log->members);
    members_free(&log->gpu_members);
    intern_free(&log->keys);
    lines_free(&log->lines);
    free(log);
}

void job_log_curve(const struct job_log *log, size_t curve, double values[JOB_WINDOWS])
{
    bool is_mean = curve < CURVE_MEMORY || (curve >= CURVE_GPU_USE && curve < CURVE_GPU_MEMORY);
    for (size_t i = 0; i < JOB_WINDOWS; i++) {
        const struct job_window *window = &log->windows[curve][i];
        values[i] = window->known_s <= 0 ? NAN
                    : is_mean            ? window->sum / window->known_s
                                         : window->highest;
    }
}

double job_log_peak(const struct job_log *log, size_t curve)
{
    double peak = NAN;
    for (size_t i = 0; i < log->window_count; i++)
        if (log->windows[curve][i].known_s > 0)
            peak = fmax(peak, log->windows[curve][i].highest);
    return peak;
}

struct slice job_log_value(const struct job_log *log, const char *key)
{
    return member_named(&log->members, key);
}

double job_log_number(const struct job_log *log, const char *key)
{
    return number_of(job_log_value(log, key));
}
