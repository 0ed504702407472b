#include "estimate/backtest/swf.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/gzip.h"
#include "base/lines.h"
#include "base/number.h"
#include "base/text.h"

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
    FIELD_USER = 12,
    FIELD_GROUP = 13,
    FIELD_QUEUE = 15,
};

struct swf_reader {
    struct trace *trace;
    unsigned options;
    int64_t cpus, start_time;
    struct intern_table named_queues; /* by number */
    const char **queue_names;
};

struct number_text {
    char text[24];
};

static struct number_text text_of(int64_t number)
{
    struct number_text result;
    snprintf(result.text, sizeof result.text, "%" PRId64, number);
    return result;
}

static void read_comment(struct swf_reader *reader, char *text)
{
    const char *key = text_next_word(&text, ":" BLANKS), *value = text_next_word(&text, BLANKS);
    int64_t number;
    if (!key || !value || !scan_count(&value, &number))
        return;
    if (text_equal(key, "MaxProcs"))
        reader->cpus = number;
    if (!(reader->options & SWF_REAL_NAMES))
        return;
    if (text_equal(key, "UnixStartTime"))
        reader->start_time = min64(number, TIME_LIMIT);
    const char *name = text_equal(key, "Queue") ? text_next_word(&text, BLANKS) : NULL;
    size_t count = reader->named_queues.count;
    if (name && intern_add_bytes(&reader->named_queues, &number, sizeof number) == count)
        *APPEND(reader->queue_names, count) = arena_strdup(&reader->named_queues.arena, name);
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

static bool is_number(int field)
{
    return field <= FIELD_CORES || field == FIELD_REQUESTED_CORES ||
           field == FIELD_REQUESTED_TIME || field == FIELD_STATUS || field == FIELD_QUEUE;
}

static const char *owner_in(const char *word)
{
    return text_starts_with(word, "-1") ? "" : word;
}

static int add_job(struct swf_reader *reader, const char *const *words, const int64_t *fields,
                   struct error *err)
{
    struct cluster *cluster = reader->trace->cluster;
    int64_t cores = fields[FIELD_CORES] > 0 ? fields[FIELD_CORES] : fields[FIELD_REQUESTED_CORES];
    if (fields[FIELD_SUBMIT] < 0 || fields[FIELD_WAIT] < 0 || cores <= 0)
        return 0;
    const struct number_text id = text_of(fields[FIELD_ID]), queue = text_of(fields[FIELD_QUEUE]);
    uint32_t name = intern_find_bytes(&reader->named_queues, &fields[FIELD_QUEUE], sizeof *fields);
    struct job job = job_blank();
    job.id = id.text;
    job.queues = cluster_single_queue_set(cluster, name == NOT_FOUND ? queue.text
                                                                     : reader->queue_names[name]);
    if (cluster->queue_count > QUEUE_LIMIT)
        return fail(err, "has more than the limit of %d queues", QUEUE_LIMIT);
    job.owner =
        cluster_owner(cluster, owner_in(words[FIELD_USER]), owner_in(words[FIELD_GROUP]), "");
    job.cores = (uint32_t)min64(cores, CORES_LIMIT + 1);
    job.walltime_s = fields[FIELD_REQUESTED_TIME] > 0 ? fields[FIELD_REQUESTED_TIME] : UNKNOWN;
    job.submit_time = reader->start_time + fields[FIELD_SUBMIT];
    int64_t run_s = fields[FIELD_RUN], wait_end = job.submit_time + fields[FIELD_WAIT];
    if (run_s > 0 || (run_s == 0 && fields[FIELD_STATUS] != STATUS_CANCELLED))
        job.start_time = wait_end;
    return trace_add_job(reader->trace, &job, wait_end + max64(0, run_s), err);
}

static int read_line(void *reader, char *line, struct error *err)
{
    line = text_trim(line);
    if (line[0] == ';')
        read_comment(reader, line + 1);
    if (line[0] == ';' || line[0] == '\0')
        return 0;
    const char *words[FIELD_QUEUE + 1];
    int64_t fields[FIELD_QUEUE + 1] = {0};
    for (int field = 1; field <= FIELD_QUEUE; field++) {
        const char *word = words[field] = text_next_word(&line, BLANKS);
        if (!word)
            return fail(err, "not an SWF record: it ends after field %d of 18", field - 1);
        if (is_number(field) && !parse_field(word, &fields[field]))
            return fail(err, "not an SWF record: field %d is '%.40s'", field, word);
    }
    return add_job(reader, words, fields, err);
}

/* Numbers the queues in the order of their first jobs, so that the order of the file's lines makes
 * no difference. */
static struct cluster *renumbered(struct trace *trace)
{
    const struct cluster *old = trace->cluster;
    struct cluster *cluster = cluster_new(0);
    for (struct past_job *past = trace->jobs; past != trace->jobs + trace->job_count; past++) {
        struct job *job = &past->job;
        const struct owner *owner = &old->owners[job->owner];
        job->id = arena_strdup(&cluster->arena, job->id);
        job->owner = cluster_owner(cluster, owner->user, owner->group, "");
        job->queues = cluster_single_queue_set(
            cluster, old->queues[old->queue_sets[job->queues].members[0]].name);
    }
    cluster_free(trace->cluster);
    return trace->cluster = cluster;
}

static void make_vos(struct cluster *cluster)
{
    struct intern_table groups = {0};
    for (uint32_t i = 0; i < cluster->owner_count; i++) {
        struct owner *owner = &cluster->owners[i];
        owner->vo = *owner->group ? intern_add(&groups, owner->group) : NOT_FOUND;
        if (owner->vo != cluster->vo_count)
            continue;
        struct vo *vo = APPEND(cluster->vos, cluster->vo_count);
        *vo = (struct vo){.name = owner->group, .job_size = DEFAULT_JOB};
        *APPEND(vo->members.owners, vo->members.count) = i;
    }
    intern_free(&groups);
}

static int finish(const struct swf_reader *reader, struct error *err)
{
    struct trace *trace = reader->trace;
    if (reader->cpus <= 0 || reader->cpus > CORES_LIMIT)
        return fail(err, "needs a header line '; MaxProcs: N', with N from 1 to %d", CORES_LIMIT);
    if (trace->job_count == 0)
        return fail(err, "has no job with a submit time, a wait and cores");
    trace_sort(trace);
    int64_t span_s =
        trace->jobs[trace->job_count - 1].job.submit_time - trace->jobs->job.submit_time;
    if (span_s > SPAN_LIMIT_YEARS * YEAR_S)
        return fail(err, "its submit times span more than the limit of %d years", SPAN_LIMIT_YEARS);

    struct cluster *cluster = renumbered(trace);
    uint32_t *all = xcalloc(cluster->queue_count, sizeof *all);
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        cluster->queues[i].listed = true;
        all[i] = i;
    }
    struct node node = node_of_cpus("", reader->cpus, reader->cpus);
    node.queues = cluster_queue_set(cluster, all, cluster->queue_count);
    cluster_add_node(cluster, &node);
    free(all);
    *APPEND(cluster->outsiders.owners, cluster->outsiders.count) = 0;
    if (reader->options & SWF_GROUPS_ARE_VOS)
        make_vos(cluster);
    return 0;
}

static struct line_splitter begin(struct swf_reader *reader, struct trace *trace, unsigned options)
{
    trace->cluster = cluster_new(0);
    *reader = (struct swf_reader){.trace = trace, .options = options};
    return (struct line_splitter){.handle = read_line, .context = reader};
}

/* `result` is that of feeding the lines. */
static int end(struct swf_reader *reader, struct line_splitter *lines, int result,
               struct error *err)
{
    if (result == 0)
        result = lines_flush(lines, err) < 0 ? -1 : finish(reader, err);
    lines_free(lines);
    intern_free(&reader->named_queues);
    free(reader->queue_names);
    return result;
}

int swf_parse(struct trace *trace, char *bytes, size_t length, unsigned options, struct error *err)
{
    struct swf_reader reader;
    struct line_splitter lines = begin(&reader, trace, options);
    return end(&reader, &lines, lines_feed(&lines, bytes, length, err), err);
}

static int read_stream(struct gzip_reader *file, struct line_splitter *lines, struct error *err)
{
    for (size_t length; (length = gzip_next(file)) > 0;)
        if (lines_feed(lines, file->chunk, length, err) < 0)
            return -1;
    return file->fault ? fail(err, "%s", file->fault) : 0;
}

int swf_read(struct trace *trace, const char *path, unsigned options, struct error *err)
{
    struct gzip_reader file = gzip_open_path(path);
    if (file.fault)
        return fail(err, "cannot read %s: %s", path, file.fault);
    struct swf_reader reader;
    struct line_splitter lines = begin(&reader, trace, options);
    int result = end(&reader, &lines, read_stream(&file, &lines, err), err);
    gzip_close(&file);
    return result < 0 ? fail_within(err, "%s", path) : 0;
}
