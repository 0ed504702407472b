#include "backends/lsf/job_records.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"

#define SEPARATOR "----------------------------------------"
#define REASON_LENGTH_LIMIT 1000

static bool skip(const char **cursor, const char *text)
{
    if (!text_starts_with(*cursor, text))
        return false;
    *cursor += strlen(text);
    return true;
}

/* Finds `before`, a word and `after`, as in ", User <", "name" and ">, Project <". Gives the word,
 * or NULL. */
static const char *find_word(const char *text, const char *before, const char *after)
{
    while ((text = strstr(text, before))) {
        text += strlen(before);
        if (text_starts_with(text + strcspn(text, "<> "), after))
            return text;
    }
    return NULL;
}

static const char *keep_word(struct buffer *kept, const char *word)
{
    buffer_truncate(kept, 0);
    buffer_add(kept, word, strcspn(word, "<> "));
    return buffer_text(kept);
}

static const char *find_user(const char *text)
{
    return find_word(text, ", User <", ">, Project <");
}

static const char *find_status(const char *text)
{
    return find_word(text, ", Status <", ">, Queue <");
}

/* Job <1>, Job Name <n>, User <u>, Project <p>, Status <S>, Queue <q>, Command <c>
 * The name, the project and the command are not escaped, so parts are matched in pairs. */
static int begin_record(struct lsf_job_records *records, const char *line, struct error *err)
{
    struct lsf_job *job = &records->job;
    *job = (struct lsf_job){.submitted = UNKNOWN, .started = UNKNOWN, .not_before = UNKNOWN};
    const char *cursor = line + strlen("Job <"), *user = find_user(cursor);
    const char *status = user ? find_status(user) : NULL;
    const char *queue = status ? find_word(status, ">, Queue <", ">") : NULL;
    if (!lsf_scan_job_id(&cursor, job) || *cursor != '>' || !queue)
        return fail(err, "expected a job's id, user, status and queue, found '%.120s'", line);
    job->user = keep_word(&records->user, user);
    job->status = keep_word(&records->status, status);
    job->queue = keep_word(&records->queue, queue);
    if (find_user(user) || find_status(queue))
        records->jobs->ambiguous = true;

    records->in_record = true;
    records->in_reasons = records->has_submission = records->has_parameters = false;
    records->allocated_slots = 0;
    records->headings.count = 0;
    records->limits[LSF_RUN_SECONDS] = UNKNOWN;
    buffer_truncate(&records->reason, 0);
    return 0;
}

static int end_record(struct lsf_job_records *records, struct error *err)
{
    struct lsf_job *job = &records->job;
    if (!records->in_record)
        return 0;
    if (!records->has_submission)
        return fail(err,
                    "job %" PRId64 " has no line 'Submitted from host': the output is cut, or "
                    "SECURE_JOB_INFO_LEVEL in lsb.params hides it",
                    job->id);
    if (records->allocated_slots > 0 && !text_listed(job->status, WORDS("PEND", "PSUSP")))
        job->slots = job->most_slots = records->allocated_slots;
    job->run_limit_s = records->limits[LSF_RUN_SECONDS];
    job->reason = buffer_text(&records->reason);
    records->end_in_parameters |= records->has_parameters;
    records->in_record = false;
    records->count++;
    return lsf_add_job(records->jobs, job, err);
}

/* An event's clauses are joined by ", ", which may also be inside a <value>. NULL at the end. */
static const char *next_clause(const char *text)
{
    text += strcspn(text, "<,");
    if (*text == '<')
        text = strstr(text, ">,");
    if (!text || !*text)
        return NULL;
    return text + strspn(text, ">, ");
}

/* 4 Task(s), 2-6 Task(s), or 2 Processors Requested. */
static bool read_request(struct lsf_job *job, const char *clause)
{
    int64_t least, most;
    if (!scan_count(&clause, &least))
        return false;
    if (!skip(&clause, "-") || !scan_count(&clause, &most))
        most = least;
    if (!skip(&clause, " Task(s)") && !skip(&clause, " Processors Requested"))
        return false;
    job->slots = least;
    job->most_slots = most;
    return true;
}

/* A file's name may imitate a request, or hide the true one. The largest is kept for verify.c,
 * which that job must not be able to fail. */
static void read_other_requests(struct lsf_job *job, const char *text)
{
    struct lsf_job other;
    while ((text = strstr(text, ", ")))
        if (read_request(&other, text += strlen(", ")))
            job->most_slots = max64(job->most_slots, other.most_slots);
}

static void read_submission(struct lsf_job_records *records, int64_t time, const char *clause)
{
    struct lsf_job *job = &records->job;
    records->has_submission = true;
    job->submitted = time;
    for (bool has_request = false; clause; clause = next_clause(clause)) {
        const char *value = clause;
        if (skip(&value, "Specified Start Time <"))
            job->not_before = lsf_planned_time(records->jobs, value, time);
        else if (!has_request)
            has_request = read_request(job, clause);
    }
}

/* After "Started": " on <h>", " on 2 Hosts/Processors <h> <h>", or
 * " 2 Task(s) on Host(s) <2*h>, Allocated 4 Slot(s) on Host(s) <4*h>". */
static void read_start(struct lsf_job_records *records, int64_t time, const char *text)
{
    records->job.started = time;
    const char *allocated = next_clause(text);
    if (allocated && skip(&allocated, "Allocated "))
        text = allocated;
    else if (!skip(&text, " on ") && !skip(&text, " to "))
        skip(&text, " ");
    int64_t slots;
    if (scan_count(&text, &slots))
        records->allocated_slots = slots;
}

static void read_event(struct lsf_job_records *records, const char *line)
{
    int64_t time = lsf_scan_past_time(records->jobs, &line);
    const char *text = strstr(line, ": ");
    if (!text)
        return;
    text += strlen(": ");
    if (*text == '[') /* an array element's index */
        text += strspn(text, "[0123456789] ");
    if (text_starts_with(text, "Submitted from") && !records->has_submission)
        read_submission(records, time, text);
    else if (time != UNKNOWN && (skip(&text, "Started") || skip(&text, "started") ||
                                 skip(&text, "Dispatched") || skip(&text, "dispatched")))
        read_start(records, time, text);
}

static void add_reason(struct lsf_job_records *records, const char *text)
{
    if (records->reason.length > REASON_LENGTH_LIMIT)
        return;
    if (records->reason.length > 0)
        buffer_add_char(&records->reason, ' ');
    buffer_add_text(&records->reason, text);
}

/* Events start at the margin; the parts that follow them are indented. */
static int read_part(struct lsf_job_records *records, char *line, struct error *err)
{
    if (*line && *line != ' ' && records->headings.count == 0) {
        records->in_reasons = false;
        read_event(records, line);
        read_other_requests(&records->job, line);
        return 0;
    }
    int taken = lsf_read_limits(&records->headings, line, records->limits, err);
    const char *text = taken != 0 ? "" : text_trim(line);
    records->has_parameters = text_equal(text, "SCHEDULING PARAMETERS:");
    if (!*text || text_ends_with(text, ":"))
        records->in_reasons = text_equal(text, "PENDING REASONS:");
    else if (records->in_reasons)
        add_reason(records, text);
    return taken < 0 ? -1 : 0;
}

static int read_line(void *context, char *line, struct error *err)
{
    struct lsf_job_records *records = context;
    if (text_starts_with(line, SEPARATOR))
        return end_record(records, err);
    if (text_starts_with(line, "Job <") && (!records->in_record || records->has_parameters))
        return end_record(records, err) < 0 ? -1 : begin_record(records, line, err);
    if (records->in_record)
        return records->has_parameters ? 0 : read_part(records, line, err);
    records->jobs->said_none |= lsf_says_no_jobs(line);
    return 0;
}

static int read_end(void *context, struct error *err)
{
    struct lsf_job_records *records = context;
    if (records->in_record && records->end_in_parameters && !records->has_parameters)
        return fail(err, "the output is cut in the record of job %" PRId64, records->job.id);
    return end_record(records, err);
}

struct command lsf_job_records_command(struct lsf_job_records *records)
{
    static const char *const argv[] = {"bjobs", "-u", "all", "-UF", NULL};
    return (struct command){.argv = argv,
                            .need = COMMAND_JUDGED,
                            .on_line = read_line,
                            .on_end = read_end,
                            .context = records};
}

void lsf_job_records_free(struct lsf_job_records *records)
{
    buffer_free(&records->user);
    buffer_free(&records->status);
    buffer_free(&records->queue);
    buffer_free(&records->reason);
}
