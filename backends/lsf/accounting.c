/* The jobs that have ended and that bjobs still lists: those of the last CLEAN_PERIOD. */
#include "backends/lsf/site.h"

#include <stdio.h>

#include "base/number.h"
#include "base/text.h"

/* No field is free text of the job's owner. */
static const char format[] = "jobid jobindex queue user nreq_slot submit_time start_time "
                             "finish_time runtimelimit delimiter='|'";

enum field {
    ID,
    INDEX,
    QUEUE,
    USER,
    SLOTS,
    SUBMITTED,
    STARTED,
    ENDED,
    RUN_LIMIT,
    FIELD_COUNT,
};

struct reader {
    struct lsf_site site;
    struct trace *trace;
};

static int64_t time_in(const struct reader *reader, const char *field)
{
    return lsf_scan_past_time(&reader->site, &field);
}

static int read_row(void *context, char *line, struct error *err)
{
    struct reader *reader = context;
    char *field[FIELD_COUNT];
    size_t count = text_split(line, '|', field, FIELD_COUNT);
    for (size_t i = 0; i < count; i++)
        field[i] = text_trim(field[i]);
    if (count == 1 || text_equal(field[ID], "JOBID"))
        return 0;
    if (count != FIELD_COUNT)
        return fail(err, "expected %d fields, found %zu after '%.80s'", FIELD_COUNT, count,
                    field[0]);

    char id[64];
    int64_t number;
    bool is_element = parse_count(field[INDEX], INT64_MAX, &number) && number > 0;
    snprintf(id, sizeof id, is_element ? "%.20s[%.20s]" : "%.20s%.0s", field[ID], field[INDEX]);
    struct job job = job_blank();
    job.id = id;
    job.queues = trace_queue_set(reader->trace, field[QUEUE]);
    job.owner = cluster_owner(reader->trace->cluster, field[USER], "", "");
    if (parse_count(field[SLOTS], INT64_MAX, &number))
        job.cores = (uint32_t)min64(max64(number, 1), CORES_LIMIT);
    job.submit_time = time_in(reader, field[SUBMITTED]);
    job.start_time = time_in(reader, field[STARTED]);
    if (!lsf_parse_run_limit(field[RUN_LIMIT], &job.walltime_s))
        job.walltime_s = UNKNOWN;
    return trace_add_job(reader->trace, &job, time_in(reader, field[ENDED]), err);
}

int lsf_read_past_jobs(const struct query *query, int64_t since, struct trace *trace,
                       struct error *err)
{
    (void)since; /* bjobs cannot choose by time */
    if (!text_equal(trace->cluster->product, "lsf"))
        return fail(err, "the bjobs of %s lacks the fields for past jobs: give a trace",
                    trace->cluster->product);
    struct reader reader = {.trace = trace};
    lsf_open_site(&reader.site, query, trace->cluster);
    struct command command = {.argv = WORDS("bjobs", "-u", "all", "-d", "-o", format),
                              .need = COMMAND_JUDGED,
                              .limit_s = past_jobs_limit_s(query),
                              .on_line = read_row,
                              .context = &reader};
    int result = runner_run(query->runner, &command, 1, err);
    lsf_close_site(&reader.site);
    if (result < 0 || command.answered || lsf_says_no_jobs(command.errors) ||
        strstr(command.errors, "No DONE/EXIT job found"))
        return result;
    return command_failure(&command, err);
}
