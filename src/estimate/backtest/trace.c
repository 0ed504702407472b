#include "estimate/backtest/trace.h"

#include <math.h>
#include <stdlib.h>

#include "base/gzip.h"
#include "base/lines.h"
#include "base/number.h"
#include "base/text.h"
#include "model/cluster.h"

#define BLANKS " \t\r\v\f"
#define STATUS_CANCELLED 5
#define QUEUE_LIMIT 1000
#define SPAN_LIMIT_YEARS 30
#define YEAR_S INT64_C(31557600)

/* The format numbers its fields from 1. */
enum field {
    FIELD_ID = 1,
    FIELD_SUBMIT = 2,
    FIELD_WAIT = 3,
    FIELD_RUN = 4,
    FIELD_CORES = 5,
    FIELD_REQUESTED_CORES = 8,
    FIELD_REQUESTED_TIME = 9,
    FIELD_STATUS = 11,
    FIELD_QUEUE = 15,
};

static bool is_used(int field)
{
    return field <= FIELD_CORES || field == FIELD_REQUESTED_CORES ||
           field == FIELD_REQUESTED_TIME || field == FIELD_STATUS || field == FIELD_QUEUE;
}

static void read_comment(struct trace *trace, char *text)
{
    text = text_trim(text);
    if (!text_starts_with(text, "MaxProcs:"))
        return;
    const char *value = text_trim(text + strlen("MaxProcs:"));
    int64_t cpus;
    if (scan_count(&value, &cpus))
        trace->capacity_cpus = cpus;
}

/* Some logs give fractions of a second. */
static bool parse_field(const char *word, int64_t *value)
{
    double real;
    if (parse_integer(word, value))
        return *value >= -TIME_LIMIT && *value <= TIME_LIMIT;
    if (!parse_real(word, &real) || fabs(real) > (double)TIME_LIMIT)
        return false;
    *value = (int64_t)real;
    return true;
}

static int add_job(struct trace *trace, const int64_t *fields, struct error *err)
{
    int64_t cores = fields[FIELD_CORES] > 0 ? fields[FIELD_CORES] : fields[FIELD_REQUESTED_CORES];
    if (fields[FIELD_SUBMIT] < 0 || fields[FIELD_WAIT] < 0 || cores <= 0)
        return 0;
    if (cores > CORES_LIMIT)
        return fail(err, "a job has more than the limit of %d cores", CORES_LIMIT);
    if (trace->job_count == JOB_RECORD_LIMIT)
        return fail(err, "more than the limit of %d million jobs", JOB_RECORD_LIMIT / 1000000);
    *APPEND(trace->jobs, trace->job_count) = (struct trace_job){
        .id = fields[FIELD_ID],
        .queue = fields[FIELD_QUEUE],
        .submit_time = fields[FIELD_SUBMIT],
        .wait_s = fields[FIELD_WAIT],
        .run_s = max64(0, fields[FIELD_RUN]),
        .walltime_s = fields[FIELD_REQUESTED_TIME] > 0 ? fields[FIELD_REQUESTED_TIME] : UNKNOWN,
        .cores = (uint32_t)cores,
        .started = fields[FIELD_RUN] > 0 ||
                   (fields[FIELD_RUN] == 0 && fields[FIELD_STATUS] != STATUS_CANCELLED),
    };
    return 0;
}

static int read_line(void *trace, char *line, struct error *err)
{
    line = text_trim(line);
    if (line[0] == ';')
        read_comment(trace, line + 1);
    if (line[0] == ';' || line[0] == '\0')
        return 0;
    int64_t fields[FIELD_QUEUE + 1] = {0};
    for (int field = 1; field <= FIELD_QUEUE; field++) {
        const char *word = text_next_word(&line, BLANKS);
        if (!word)
            return fail(err, "not an SWF record: it ends after field %d of 18", field - 1);
        if (is_used(field) && !parse_field(word, &fields[field]))
            return fail(err, "not an SWF record: field %d is '%.40s'", field, word);
    }
    return add_job(trace, fields, err);
}

static int compare_jobs(const void *left, const void *right)
{
    const struct trace_job *a = left, *b = right;
    if (a->submit_time != b->submit_time)
        return a->submit_time < b->submit_time ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static size_t count_queues(const struct trace *trace)
{
    struct intern_table queues = {0};
    for (size_t i = 0; i < trace->job_count && queues.count <= QUEUE_LIMIT; i++)
        intern_add_bytes(&queues, &trace->jobs[i].queue, sizeof trace->jobs[i].queue);
    size_t count = queues.count;
    intern_free(&queues);
    return count;
}

static int finish(struct trace *trace, struct error *err)
{
    if (trace->capacity_cpus <= 0 || trace->capacity_cpus > CORES_LIMIT)
        return fail(err, "needs a header line '; MaxProcs: N', with N from 1 to %d", CORES_LIMIT);
    if (trace->job_count == 0)
        return fail(err, "has no job with a submit time, a wait and cores");
    qsort(trace->jobs, trace->job_count, sizeof *trace->jobs, compare_jobs);
    int64_t span_s = trace->jobs[trace->job_count - 1].submit_time - trace->jobs[0].submit_time;
    if (span_s > SPAN_LIMIT_YEARS * YEAR_S)
        return fail(err, "its submit times span more than the limit of %d years", SPAN_LIMIT_YEARS);
    if (count_queues(trace) > QUEUE_LIMIT)
        return fail(err, "has more than the limit of %d queues", QUEUE_LIMIT);
    return 0;
}

int trace_parse(struct trace *trace, char *bytes, size_t length, struct error *err)
{
    struct line_splitter lines = {.handle = read_line, .context = trace};
    bool read = lines_feed(&lines, bytes, length, err) == 0 && lines_flush(&lines, err) == 0;
    lines_free(&lines);
    return read ? finish(trace, err) : -1;
}

static int read_stream(struct gzip_reader *file, struct line_splitter *lines, struct error *err)
{
    for (size_t length; (length = gzip_next(file)) > 0;)
        if (lines_feed(lines, file->chunk, length, err) < 0)
            return -1;
    return file->fault ? fail(err, "%s", file->fault) : lines_flush(lines, err);
}

int trace_read(struct trace *trace, const char *path, struct error *err)
{
    struct gzip_reader file = gzip_open_path(path);
    if (file.fault)
        return fail(err, "cannot read %s: %s", path, file.fault);
    struct line_splitter lines = {.handle = read_line, .context = trace};
    int result = read_stream(&file, &lines, err);
    lines_free(&lines);
    gzip_close(&file);
    if (result < 0 || finish(trace, err) < 0)
        return fail_within(err, "%s", path);
    return 0;
}

void trace_free(struct trace *trace)
{
    free(trace->jobs);
    *trace = (struct trace){0};
}
