/* What only qstat -j tells of a job: its start time, and whether it asks for a reservation or runs
 * in one. The listing shows a job with a start time as plainly queued, and `qstat -s ha` names it
 * even when that time has passed. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/common/xml_stream.h"
#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"

#define ID_LIST_LIMIT 100000 /* bytes; Linux takes 128 KiB in one argument */

static int read_listed(void *context, const struct xml_element *element, struct error *err)
{
    struct sge_numbers *deferred = context;
    if (element->depth == 0 && !text_equal(element->name, "job_info"))
        return fail(err, "expected <job_info>, found <%.40s>", element->name);
    if (!text_equal(element->name, "JB_job_number"))
        return 0;
    int64_t number;
    if (!parse_count(text_trim(element->text), INT64_MAX, &number))
        return fail(err, "bad job number '%.80s'", element->text);
    /* An array's tasks in different states are neighbours. */
    if (deferred->count == 0 || deferred->items[deferred->count - 1] != number)
        *APPEND(deferred->items, deferred->count) = number;
    return 0;
}

struct command sge_deferred_command(struct sge_numbers *deferred)
{
    static const char *const argv[] = {"qstat", "-xml", "-u", "*", "-s", "ha", NULL};
    return (struct command){.argv = argv,
                            .on_bytes = xml_stream_feed,
                            .on_end = xml_stream_end,
                            .context = xml_stream_new(NULL, read_listed, deferred)};
}

struct detail {
    int64_t job_number, start_time;
    bool reserves;
    bool is_outside; /* of any advance reservation */
};

/* The answers of qstat -j. It exits 0 whatever happens, and tells by the root element. */
struct details {
    struct runner *runner;
    bool for_policy; /* so a recording may lack them */
    struct detail current, *items;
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
        details->current.start_time = sge_time(details->runner, text);
        if (details->current.start_time == UNKNOWN)
            return fail(err, "bad start time '%.80s'", text);
    } else if (element->depth == 3 && text_equal(name, "JB_reserve")) {
        details->current.reserves = sge_is_true(text);
    } else if (element->depth == 3 && text_equal(name, "JB_ar")) {
        details->current.is_outside = text_equal(text, "0");
    } else if (element->depth == 2) {
        if (details->current.start_time > 0 || details->current.reserves ||
            details->current.is_outside)
            *APPEND(details->items, details->count) = details->current;
        details->current = (struct detail){0};
    } else if (element->depth == 1 && text_equal(name, "AN_text")) {
        return fail(err, "%.300s", text);
    } else if (element->depth == 0 && !details->all_gone &&
               !text_equal(name, "detailed_job_info")) {
        return fail(err, "expected <detailed_job_info>, found <%.40s>", name);
    }
    return 0;
}

static int ask_for_some(struct details *details, const char *ids, struct error *err)
{
    struct xml_stream *xml = xml_stream_new(check_root, read_detail, details);
    struct command command = {.argv = WORDS("qstat", "-xml", "-j", ids),
                              .leaves_time = details->for_policy,
                              .on_bytes = xml_stream_feed,
                              .on_end = xml_stream_end,
                              .context = xml};
    details->all_gone = false;
    int result = details->for_policy && !runner_can_answer(details->runner, command.argv)
                     ? 0
                     : runner_run(details->runner, &command, 1, err);
    xml_stream_free(xml);
    /* 6.2 lists unknown jobs in elements that have no name, which is not XML. */
    return details->all_gone ? 0 : result;
}

static int compare_details(const void *left, const void *right)
{
    int64_t a = ((const struct detail *)left)->job_number;
    int64_t b = ((const struct detail *)right)->job_number;
    return (a > b) - (a < b);
}

static int ask(struct details *details, const struct sge_numbers *jobs, struct error *err)
{
    struct buffer ids = {0};
    int result = 0;
    for (size_t i = 0; i < jobs->count && result == 0; i++) {
        buffer_printf(&ids, "%s%" PRId64, ids.length ? "," : "", jobs->items[i]);
        if (ids.length > ID_LIST_LIMIT || i + 1 == jobs->count) {
            result = ask_for_some(details, ids.bytes, err);
            buffer_truncate(&ids, 0);
        }
    }
    buffer_free(&ids);
    if (details->count > 0)
        qsort(details->items, details->count, sizeof *details->items, compare_details);
    return result;
}

static struct detail detail_of(const struct details *details, const struct job *job)
{
    const struct detail key = {.job_number = sge_job_number(job)};
    const struct detail *found =
        details->count ? bsearch(&key, details->items, details->count, sizeof key, compare_details)
                       : NULL;
    return found ? *found : key;
}

int sge_defer_jobs(struct sge_cell *cell, const struct sge_numbers *deferred, struct error *err)
{
    struct cluster *cluster = cell->cluster;
    struct details details = {.runner = cell->query->runner};
    int result = ask(&details, deferred, err);
    for (size_t i = cell->placed_count; details.count > 0 && i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        int64_t start_time = detail_of(&details, job).start_time;
        if (start_time == 0 || job->state != JOB_QUEUED)
            continue;
        job->eligible_time = max64(start_time, job->submit_time);
        if (start_time > cluster->now) {
            job->state = JOB_DEFERRED;
            job->reason = cluster_reason(cluster, "start time");
        }
    }
    free(details.items);
    return result;
}

/* Where reservations have all of an instance, its jobs run inside them. */
static bool is_partly_granted(const struct sge_instance *instance)
{
    return instance->granted > 0 && instance->granted < instance->slots;
}

void sge_count_reserved(struct sge_cell *cell)
{
    struct details details = {.runner = cell->query->runner, .for_policy = true};
    struct sge_numbers jobs = {0};
    for (size_t i = 0; i < cell->share_count; i++) {
        int64_t number = sge_job_number(&cell->shares[i].job);
        if (is_partly_granted(&cell->instances[cell->shares[i].instance]) &&
            (jobs.count == 0 || jobs.items[jobs.count - 1] != number))
            *APPEND(jobs.items, jobs.count) = number;
    }
    struct error problem;
    if (ask(&details, &jobs, &problem) < 0) {
        sge_note_unread(cell, "the jobs in advance reservations", &problem);
        sge_doubt(cell, ALL_QUEUES);
    }
    int64_t *outside = xcalloc(cell->instance_count, sizeof *outside);
    for (size_t i = 0; details.count > 0 && i < cell->share_count; i++) {
        const struct sge_share *share = &cell->shares[i];
        if (detail_of(&details, &share->job).is_outside)
            outside[share->instance] += (int64_t)share->job.cores * share->job.tasks;
    }
    for (size_t i = 0; i < cell->instance_count; i++) {
        struct sge_instance *instance = &cell->instances[i];
        instance->reserved = max64(instance->granted - max64(instance->used - outside[i], 0), 0);
    }
    free(outside);
    free(jobs.items);
    free(details.items);
}

int sge_keep_reserving(struct sge_cell *cell, uint32_t *jobs, size_t *count, struct error *err)
{
    const struct cluster *cluster = cell->cluster;
    struct details details = {.runner = cell->query->runner, .for_policy = true};
    struct sge_numbers numbers = {xcalloc(*count, sizeof *numbers.items), *count};
    for (size_t i = 0; i < numbers.count; i++)
        numbers.items[i] = sge_job_number(&cluster->jobs[jobs[i]]);
    int result = ask(&details, &numbers, err);
    *count = 0;
    for (size_t i = 0; i < numbers.count; i++)
        if (detail_of(&details, &cluster->jobs[jobs[i]]).reserves)
            jobs[(*count)++] = jobs[i];
    free(numbers.items);
    free(details.items);
    return result;
}
