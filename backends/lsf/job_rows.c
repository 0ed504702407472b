#include "backends/lsf/job_rows.h"

#include "backends/lsf/limits.h"
#include "base/number.h"
#include "base/text.h"

enum field {
    ID,
    INDEX,
    STATUS,
    QUEUE,
    USER,
    SLOTS,
    SUBMITTED,
    STARTED,
    RUN_TIME,
    RUN_LIMIT,
    NOT_BEFORE,
    REASON, /* the only free text */
    FIELD_COUNT,
};

static bool is_empty(const char *field)
{
    return !*field || text_equal(field, "-");
}

static int64_t unreadable(const struct lsf_jobs *jobs, const char *what, const char *field)
{
    if (!is_empty(field) && jobs->query->warnings->count == 0)
        warnings_add(jobs->query->warnings, "bjobs: a %s such as '%.40s' stays unknown", what,
                     field);
    return UNKNOWN;
}

/* A letter may follow: L for a time that is exact, E or X for an estimate. */
static int64_t past_time(const struct lsf_jobs *jobs, const char *field)
{
    const char *cursor = field;
    int64_t time = lsf_scan_past_time(jobs, &cursor);
    return time == UNKNOWN ? unreadable(jobs, "time", field) : time;
}

/* 1440.0 or 3.0/HOST in minutes; 00:10:00 with LSB_HMS_TIME_FORMAT. */
static int64_t run_limit(const struct lsf_jobs *jobs, char *field)
{
    int64_t seconds;
    field[strcspn(field, "/ ")] = '\0';
    if (strchr(field, ':') ? parse_clock_duration(field, &seconds)
                           : lsf_parse_minutes(field, &seconds))
        return seconds;
    return unreadable(jobs, "run limit", field);
}

/* 79 second(s), or 00:01:19. */
static int64_t start_by_run_time(const struct lsf_jobs *jobs, char *field)
{
    int64_t seconds;
    field[strcspn(field, " ")] = '\0';
    return parse_clock_duration(field, &seconds) && seconds > 0 ? jobs->cluster->now - seconds
                                                                : UNKNOWN;
}

static int read_job(struct lsf_jobs *jobs, char **field, struct error *err)
{
    struct lsf_job job = {.status = field[STATUS], .queue = field[QUEUE], .user = field[USER]};
    const char *id = field[ID];
    if (!lsf_scan_job_id(&id, &job) || *id)
        return fail(err, "bad job id '%.40s'", field[ID]);
    if (!is_empty(field[INDEX]) && !parse_count(field[INDEX], INT64_MAX, &job.index))
        return fail(err, "bad array index '%.40s'", field[INDEX]);
    if (!is_empty(field[SLOTS]) && !parse_count(field[SLOTS], INT64_MAX, &job.slots))
        return fail(err, "bad slot count '%.40s'", field[SLOTS]);
    if (is_empty(job.status) || is_empty(job.queue))
        return fail(err,
                    "job %s shows no state or no queue: see SECURE_JOB_INFO_LEVEL in lsb.params",
                    field[ID]);

    job.submitted = past_time(jobs, field[SUBMITTED]);
    job.started = past_time(jobs, field[STARTED]);
    if (job.started == UNKNOWN)
        job.started = start_by_run_time(jobs, field[RUN_TIME]);
    job.not_before = lsf_planned_time(jobs, field[NOT_BEFORE], job.submitted);
    job.run_limit_s = run_limit(jobs, field[RUN_LIMIT]);
    job.reason = is_empty(field[REASON]) ? "" : field[REASON];
    return lsf_add_job(jobs, &job, err);
}

static int read_row(void *context, char *line, struct error *err)
{
    struct lsf_job_rows *rows = context;
    char *field[FIELD_COUNT];
    size_t count = text_split(line, '|', field, FIELD_COUNT);
    for (size_t i = 0; i < count; i++)
        field[i] = text_trim(field[i]);
    if (count == 1 && lsf_says_no_jobs(field[0]))
        rows->jobs->said_none = true;
    else if (!rows->has_header)
        rows->has_header = count == FIELD_COUNT && text_equal(field[ID], "JOBID");
    else if (count == FIELD_COUNT)
        return read_job(rows->jobs, field, err);
    else if (count > 1 || *field[0])
        return fail(err, "expected %d fields, found %zu after '%.80s'", FIELD_COUNT, count,
                    field[0]);
    return 0;
}

struct command lsf_job_rows_command(struct lsf_job_rows *rows)
{
    static const char format[] =
        "jobid jobindex stat queue user nreq_slot submit_time start_time run_time runtimelimit "
        "specified_start_time pend_reason delimiter='|'";
    static const char *const argv[] = {"bjobs", "-u", "all", "-o", format, NULL};
    return (struct command){
        .argv = argv, .need = COMMAND_JUDGED, .on_line = read_row, .context = rows};
}
