#include "backends/sge/deferred.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

#define ID_LIST_LIMIT 100000 /* bytes; Linux takes 128 KiB in one argument */

static int read_listed(void *context, const struct xml_element *element, struct error *err)
{
    struct sge_deferred *deferred = context;
    if (element->depth == 0 && !text_equal(element->name, "job_info"))
        return fail(err, "expected <job_info>, found <%.40s>", element->name);
    if (!text_equal(element->name, "JB_job_number"))
        return 0;
    int64_t number;
    if (!parse_count(text_trim(element->text), INT64_MAX, &number))
        return fail(err, "bad job number '%.80s'", element->text);
    /* An array's tasks in different states are neighbours. */
    if (deferred->count == 0 || deferred->numbers[deferred->count - 1] != number)
        *APPEND(deferred->numbers, deferred->count) = number;
    return 0;
}

struct command sge_deferred_command(struct sge_deferred *deferred)
{
    static const char *const argv[] = {"qstat", "-xml", "-u", "*", "-s", "ha", NULL};
    *deferred = (struct sge_deferred){.xml = xml_stream_new(NULL, read_listed, deferred)};
    return (struct command){.argv = argv,
                            .on_bytes = xml_stream_feed,
                            .on_end = xml_stream_end,
                            .context = deferred->xml};
}

struct start {
    int64_t job_number, time;
};

/* The answers of qstat -j. It exits 0 whatever happens, and tells by the root element. */
struct details {
    const struct runner *runner;
    struct start current, *starts;
    size_t count;
    bool all_gone;
};

static int check_root(void *context, const struct xml_element *element, struct error *err)
{
    (void)err;
    struct details *details = context;
    if (element->depth == 0)
        details->all_gone = text_equal(element->name, "unknown_jobs");
    return 0;
}

/* <detailed_job_info> <djob_info> <element> FIELD... */
static int read_detail(void *context, const struct xml_element *element, struct error *err)
{
    struct details *details = context;
    const char *name = element->name, *text = text_trim(element->text);
    if (element->depth == 3 && text_equal(name, "JB_job_number")) {
        if (!parse_count(text, INT64_MAX, &details->current.job_number))
            return fail(err, "bad job number '%.80s'", text);
    } else if (element->depth == 3 && text_equal(name, "JB_execution_time")) {
        details->current.time = sge_time(details->runner, text);
        if (details->current.time == UNKNOWN)
            return fail(err, "bad start time '%.80s'", text);
    } else if (element->depth == 2) {
        if (details->current.time > 0)
            *APPEND(details->starts, details->count) = details->current;
        details->current = (struct start){0};
    } else if (element->depth == 1 && text_equal(name, "AN_text")) {
        return fail(err, "%.300s", text);
    } else if (element->depth == 0 && !details->all_gone &&
               !text_equal(name, "detailed_job_info")) {
        return fail(err, "expected <detailed_job_info>, found <%.40s>", name);
    }
    return 0;
}

static int ask_details(struct details *details, const char *ids, struct runner *runner,
                       struct error *err)
{
    struct xml_stream *xml = xml_stream_new(check_root, read_detail, details);
    struct command command = {.argv = WORDS("qstat", "-xml", "-j", ids),
                              .on_bytes = xml_stream_feed,
                              .on_end = xml_stream_end,
                              .context = xml};
    details->all_gone = false;
    int result = runner_run(runner, &command, 1, err);
    xml_stream_free(xml);
    /* 6.2 lists unknown jobs in elements that have no name, which is not XML. */
    return details->all_gone ? 0 : result;
}

static int gather_starts(struct details *details, const struct sge_deferred *deferred,
                         struct runner *runner, struct error *err)
{
    struct buffer ids = {0};
    int result = 0;
    for (size_t i = 0; i < deferred->count && result == 0; i++) {
        buffer_printf(&ids, "%s%" PRId64, ids.length ? "," : "", deferred->numbers[i]);
        if (ids.length > ID_LIST_LIMIT || i + 1 == deferred->count) {
            result = ask_details(details, ids.bytes, runner, err);
            buffer_truncate(&ids, 0);
        }
    }
    buffer_free(&ids);
    return result;
}

static int compare_starts(const void *left, const void *right)
{
    int64_t a = ((const struct start *)left)->job_number;
    int64_t b = ((const struct start *)right)->job_number;
    return (a > b) - (a < b);
}

static void apply_starts(struct details *details, const struct sge_jobs *jobs)
{
    struct cluster *cluster = jobs->cluster;
    qsort(details->starts, details->count, sizeof *details->starts, compare_starts);
    for (size_t i = jobs->placed_count; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        const struct start key = {.job_number = sge_job_number(job)};
        const struct start *start =
            bsearch(&key, details->starts, details->count, sizeof key, compare_starts);
        if (!start || job->state != JOB_QUEUED)
            continue;
        job->eligible_time = max64(start->time, job->submit_time);
        if (start->time > cluster->now) {
            job->state = JOB_DEFERRED;
            job->reason = cluster_reason(cluster, "start time");
        }
    }
}

int sge_defer_jobs(const struct sge_deferred *deferred, const struct sge_jobs *jobs,
                   struct error *err)
{
    struct details details = {.runner = jobs->query->runner};
    int result = gather_starts(&details, deferred, jobs->query->runner, err);
    if (result == 0 && details.count > 0)
        apply_starts(&details, jobs);
    free(details.starts);
    return result;
}

void sge_deferred_free(struct sge_deferred *deferred)
{
    xml_stream_free(deferred->xml);
    free(deferred->numbers);
}
