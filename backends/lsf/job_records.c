/* Reads bjobs -UF, which all dialects have: a record of several lines for each job.
 *
 * Names, paths and commands are printed raw, line breaks included. So nothing in a record is an
 * error, and no record ends before its SCHEDULING PARAMETERS, which follow all of its owner's text.
 * A list that is not whole shows against the totals of bqueues. */
#include <inttypes.h>

#include "backends/lsf/site.h"
#include "base/number.h"
#include "base/text.h"

#define SEPARATOR "----------------------------------------"
#define REASON_LENGTH_LIMIT 1000
#define HEADER_LENGTH_LIMIT 20000

struct lsf_record {
    size_t line, first_line; /* the last that was read, and this record's; 0 before a record */
    bool end_in_parameters;  /* an earlier record had them */

    struct progress {
        bool has_header, has_submission, has_parameters;
        bool in_reasons, after_separator;
        bool broken; /* by a line break in its owner's text */
        int64_t allocated_slots, most_slots;
        struct lsf_headings headings;
        int64_t limits[LSF_LIMIT_COUNT];
    } progress;
    struct lsf_job job;
    struct buffer header, user, status, queue, reason, hosts, requirement;
};

static bool skip(const char **cursor, const char *text)
{
    if (!text_starts_with(*cursor, text))
        return false;
    *cursor += strlen(text);
    return true;
}

static char *keep(struct buffer *kept, const char *text, size_t length)
{
    buffer_truncate(kept, 0);
    buffer_add(kept, text, length);
    return buffer_text(kept);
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
static bool read_header(struct lsf_listing *listing, const char *text)
{
    struct lsf_record *record = listing->record;
    const char *user = find_user(text), *status = user ? find_status(user) : NULL;
    const char *queue = status ? find_word(status, ">, Queue <", ">") : NULL;
    if (!queue)
        return false;
    record->job.user = keep(&record->user, user, strcspn(user, "<> "));
    record->job.status = keep(&record->status, status, strcspn(status, "<> "));
    record->job.queue = keep(&record->queue, queue, strcspn(queue, "<> "));
    listing->ambiguous |= find_user(user) || find_status(queue);
    return true;
}

static void begin_record(struct lsf_listing *listing, const struct lsf_job *id, const char *line)
{
    struct lsf_record *record = listing->record;
    record->first_line = record->line;
    record->progress = (struct progress){.limits[LSF_RUN_SECONDS] = UNKNOWN};
    record->job = (struct lsf_job){id->id, id->index, .submitted = UNKNOWN, .started = UNKNOWN,
                                   .not_before = UNKNOWN};
    buffer_truncate(&record->reason, 0);
    listing->has_header = true;
    record->progress.has_header = read_header(listing, line);
    if (!record->progress.has_header)
        keep(&record->header, line, strlen(line));
}

static void note_damage(struct lsf_listing *listing, size_t line)
{
    if (listing->damaged_line == 0)
        listing->damaged_line = line;
}

static int end_record(struct lsf_site *site, struct error *err)
{
    struct lsf_listing *listing = &site->listing;
    struct lsf_record *record = listing->record;
    struct progress *progress = &record->progress;
    struct lsf_job *job = &record->job;
    progress->broken |= job->started == UNKNOWN && record->reason.length == 0;
    record->end_in_parameters |= progress->has_parameters;
    /* Whatever a broken record says, it must not make the list seem short. */
    listing->unstarted += progress->broken;
    if (!progress->has_header) { /* it may hold the rest of the job before it */
        note_damage(listing, record->first_line);
        listing->most_slots += max64(progress->most_slots - 1, 0);
        return 0;
    }
    if (progress->allocated_slots > 0 && !text_listed(job->status, WORDS("PEND", "PSUSP"))) {
        job->slots = progress->allocated_slots;
        job->most_slots = progress->broken ? progress->most_slots : 0;
    } else {
        job->most_slots = progress->most_slots;
    }
    job->run_limit_s = progress->limits[LSF_RUN_SECONDS];
    job->reason = buffer_text(&record->reason);
    size_t index = site->cluster->job_count;
    int result = lsf_add_job(site, job, err);
    if (progress->broken && site->cluster->job_count > index)
        *APPEND(listing->broken, listing->broken_count) = (uint32_t)index;
    return result;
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
static bool read_request(const char *clause, int64_t *least, int64_t *most)
{
    int64_t low, high;
    if (!scan_count(&clause, &low))
        return false;
    if (!skip(&clause, "-") || !scan_count(&clause, &high))
        high = low;
    if (!skip(&clause, " Task(s)") && !skip(&clause, " Processors Requested"))
        return false;
    *least = low;
    *most = max64(*most, min64(high, CORES_LIMIT));
    return true;
}

/* A file's name may imitate a request or a state, or hide the true one. The check against the
 * totals, which that job must not be able to fail, is told of them all. */
static void read_imitations(struct lsf_listing *listing, const char *text)
{
    int64_t least;
    while ((text = strchr(text, ','))) {
        text += 1 + (text[1] == ' ');
        read_request(text, &least, &listing->record->progress.most_slots);
        listing->ambiguous |= text_starts_with(text, "Status <") &&
                              listing->record->progress.has_header && strstr(text, ">, Queue <");
    }
}

static void read_submission(struct lsf_site *site, int64_t time, const char *clause)
{
    struct lsf_record *record = site->listing.record;
    struct lsf_job *job = &record->job;
    record->progress.has_submission = true;
    job->submitted = time;
    for (bool has_request = false; clause; clause = next_clause(clause)) {
        const char *value = clause;
        if (skip(&value, "Specified Start Time <")) {
            job->not_before = lsf_planned_time(site, value, time);
        } else if (skip(&value, "Requested Resources <")) {
            const char *end = strstr(value, ">,");
            job->requirement =
                keep(&record->requirement, value, end ? (size_t)(end - value) : strlen(value));
        } else if (skip(&value, "Specified Hosts <")) {
            job->names_hosts = true;
        } else if (skip(&value, "Exclusive Execution")) {
            job->exclusive = true;
        } else if (!has_request) {
            has_request = read_request(clause, &job->slots, &record->progress.most_slots);
        }
    }
}

static void read_hosts(struct lsf_record *record, const char *text)
{
    text += strcspn(text, "<");
    record->job.hosts = keep(&record->hosts, text, strcspn(text, ",;"));
}

/* After "Started": " on <h>", " on 2 Hosts/Processors <h> <h>", or
 * " 2 Task(s) on Host(s) <2*h>, Allocated 4 Slot(s) on Host(s) <4*h>". */
static void read_start(struct lsf_record *record, int64_t time, const char *text)
{
    struct progress *progress = &record->progress;
    record->job.started = time;
    const char *allocated = next_clause(text);
    if (allocated && skip(&allocated, "Allocated "))
        text = allocated;
    else if (!skip(&text, " on ") && !skip(&text, " to "))
        skip(&text, " ");
    if (scan_count(&text, &progress->allocated_slots))
        progress->most_slots =
            max64(progress->most_slots, min64(progress->allocated_slots, CORES_LIMIT));
    read_hosts(record, text);
}

static void read_event(struct lsf_site *site, const char *line)
{
    struct lsf_record *record = site->listing.record;
    struct progress *progress = &record->progress;
    int64_t time = lsf_scan_past_time(site, &line);
    const char *text = strstr(line, ": ");
    progress->broken |= time == UNKNOWN;
    if (!text)
        return;
    text += strlen(": ");
    text += strspn(text, " ");
    if (*text == '[') /* an array element's index */
        text += strspn(text, "[0123456789] ");
    if (text_starts_with(text, "Submitted from")) {
        progress->broken |= progress->has_submission || !text_ends_with(text, ";");
        if (!progress->has_submission)
            read_submission(site, time, text);
    } else if (time != UNKNOWN && (skip(&text, "Started") || skip(&text, "started") ||
                                   skip(&text, "Dispatched") || skip(&text, "dispatched"))) {
        progress->broken |= record->job.started != UNKNOWN || !text_ends_with(text, ";");
        read_start(record, time, text);
    } else if (time != UNKNOWN && skip(&text, "Reserved <")) {
        read_hosts(record, text);
    }
}

static void add_reason(struct lsf_record *record, const char *text)
{
    if (record->reason.length > REASON_LENGTH_LIMIT)
        return;
    if (record->reason.length > 0)
        buffer_add_char(&record->reason, ' ');
    buffer_add_text(&record->reason, text);
}

/* What follows the events is indented. */
static void read_part(struct lsf_record *record, char *line)
{
    struct progress *progress = &record->progress;
    if (text_starts_with(line, " Combined: ")) { /* the job's requirement with its queue's */
        line += strlen(" Combined: ");
        if (!text_equal(line, "-"))
            record->job.requirement = keep(&record->requirement, line, strlen(line));
        return;
    }
    if (text_starts_with(line, " SCHEDULING PARAMETERS:")) {
        progress->has_parameters = true;
        progress->in_reasons = false;
        progress->headings.count = 0;
    }
    if (progress->has_parameters && !progress->broken)
        return;
    struct error ignored;
    int taken = lsf_read_limits(&progress->headings, line, progress->limits, &ignored);
    const char *text = taken != 0 ? "" : text_trim(line);
    if (!*text || text_ends_with(text, ":")) {
        progress->in_reasons = text_equal(text, "PENDING REASONS:");
        if (progress->in_reasons) /* the last are the true ones */
            buffer_truncate(&record->reason, 0);
    } else if (progress->in_reasons) {
        add_reason(record, text);
    }
}

static bool starts_record(const char *line, struct lsf_job *id)
{
    return skip(&line, "Job <") && lsf_scan_job_id(&line, id) && *line == '>';
}

int lsf_read_record_line(void *context, char *line, struct error *err)
{
    struct lsf_site *site = context;
    struct lsf_listing *listing = &site->listing;
    if (!listing->record)
        listing->record = arena_alloc(&site->arena, sizeof *listing->record);
    struct lsf_record *record = listing->record;
    struct progress *progress = &record->progress;
    struct lsf_job id = {0};
    record->line++;
    if (starts_record(line, &id)) {
        bool ended = progress->has_parameters && (progress->has_header || find_user(line));
        if (ended && end_record(site, err) < 0)
            return -1;
        if (ended || record->first_line == 0) {
            begin_record(listing, &id, line);
            return 0;
        }
        note_damage(listing, record->first_line);
    }
    if (record->first_line == 0) {
        listing->said_none |= lsf_says_no_jobs(line);
        return 0;
    }

    read_imitations(listing, line);
    if (!progress->has_header && record->header.length < HEADER_LENGTH_LIMIT) {
        buffer_printf(&record->header, " %s", line);
        progress->has_header = read_header(listing, record->header.bytes);
        progress->broken = true;
    }
    if (*line)
        progress->after_separator = text_starts_with(line, SEPARATOR);
    if (!*line || *line == ' ') {
        read_part(record, line);
    } else if (!progress->after_separator) {
        progress->in_reasons = false;
        progress->headings.count = 0;
        read_event(site, line);
    }
    return 0;
}

int lsf_end_records(void *context, struct error *err)
{
    struct lsf_site *site = context;
    const struct lsf_record *record = site->listing.record;
    if (!record || record->first_line == 0)
        return 0;
    const struct progress *progress = &record->progress;
    if (!progress->has_parameters && !progress->has_submission)
        return fail(err,
                    "job %" PRId64 " has no line 'Submitted from host': the output is cut, or "
                    "SECURE_JOB_INFO_LEVEL in lsb.params hides it",
                    record->job.id);
    if (progress->after_separator || (!progress->has_parameters && record->end_in_parameters))
        return fail(err, "the output is cut in or after the record of job %" PRId64,
                    record->job.id);
    return end_record(site, err);
}

void lsf_free_record(struct lsf_record *record)
{
    struct buffer *buffers[] = {&record->header,     &record->user,   &record->status,
                                &record->queue,      &record->reason, &record->hosts,
                                &record->requirement};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}
