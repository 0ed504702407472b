/* The jobs that have run, from the accounting file through qacct. */
#include "backends/sge/cell.h"

#include "backends/common/dates.h"
#include "backends/sge/values.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

/* qacct chooses by the start, and jobs that started this much earlier may still have run. */
#define LEAD_S (INT64_C(7) * DAY_S)

/* clang-format off */
enum field {
    QUEUE, GROUP, OWNER, PROJECT, NUMBER, TASK, PE_TASK, SUBMITTED, STARTED, ENDED, SLOTS, CATEGORY,
    FIELD_COUNT,
};

static const char *const names[FIELD_COUNT] = {
    "qname", "group", "owner", "project", "jobnumber", "taskid", "pe_taskid", "qsub_time",
    "start_time", "end_time", "slots", "category",
};
/* clang-format on */

struct reader {
    const struct runner *runner;
    struct trace *trace;
    struct buffer values[FIELD_COUNT]; /* of the record at hand */
};

/* Tue Dec 29 04:02:20 2026; Univa prints 12/29/2026 04:02:20.123, and its heirs 2026-12-29 04:02.
 */
static int64_t time_in(struct reader *reader, enum field field)
{
    const char *text = buffer_text(&reader->values[field]), *cursor = text;
    struct tm date = {0};
    if ((scan_date(&cursor, &date) && date.tm_year != DATE_NO_YEAR) ||
        strptime(text, "%m/%d/%Y %T", &date) || strptime(text, "%Y-%m-%d %T", &date))
        return date.tm_year > 70 ? runner_epoch(reader->runner, date) : UNKNOWN;
    return UNKNOWN; /* -/- */
}

/* From the request as in: -U lhc -q short -l h_rt=600,h_vmem=1G -pe smp 2 */
static int64_t walltime_in(char *category)
{
    int64_t least_s = UNKNOWN, seconds;
    for (const char *word; category && (word = text_next_word(&category, " ,"));)
        if ((text_starts_with(word, "h_rt=") || text_starts_with(word, "s_rt=")) &&
            sge_parse_limit(strchr(word, '=') + 1, &seconds))
            least_s = least_s == UNKNOWN ? seconds : min64(least_s, seconds);
    return least_s;
}

/* NULL for the words by which qacct says that there is none. */
static const char *named(struct reader *reader, enum field field)
{
    const char *text = buffer_text(&reader->values[field]);
    return text_listed(text, WORDS("", "NONE", "undefined")) ? NULL : text;
}

static int add_job(struct reader *reader, struct error *err)
{
    struct buffer *id = &reader->values[NUMBER];
    int64_t slots;
    if (!named(reader, QUEUE) ||
        !parse_count(buffer_text(&reader->values[SLOTS]), INT64_MAX, &slots))
        return fail(err, "job %.40s has no queue or no slots", buffer_text(id));
    if (named(reader, TASK))
        buffer_printf(id, ".%s", named(reader, TASK));
    struct job job = job_blank();
    job.id = buffer_text(id);
    job.queues = trace_queue_set(reader->trace, named(reader, QUEUE));
    job.owner = cluster_add_owner(reader->trace->cluster,
                                  &(struct owner){.user = named(reader, OWNER),
                                                  .group = named(reader, GROUP),
                                                  .account = named(reader, PROJECT)});
    job.cores = (uint32_t)min64(max64(slots, 1), CORES_LIMIT);
    job.walltime_s = walltime_in(reader->values[CATEGORY].bytes);
    job.submit_time = time_in(reader, SUBMITTED);
    job.start_time = time_in(reader, STARTED);
    /* A task of a parallel job has no submit time, and a job that failed to start no end. */
    if (named(reader, PE_TASK) || job.submit_time == UNKNOWN)
        return 0;
    return trace_add_job(reader->trace, &job, time_in(reader, ENDED), err);
}

static int end_record(void *context, struct error *err)
{
    struct reader *reader = context;
    int result = named(reader, NUMBER) ? add_job(reader, err) : 0;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        buffer_truncate(&reader->values[i], 0);
    return result;
}

static int read_line(void *context, char *line, struct error *err)
{
    struct reader *reader = context;
    if (text_starts_with(line, "====="))
        return end_record(reader, err);
    const char *name = text_next_word(&line, " ");
    for (size_t i = 0; name && i < FIELD_COUNT; i++)
        if (text_equal(name, names[i]) && reader->values[i].length == 0)
            buffer_add_text(&reader->values[i], text_trim(line));
    return 0;
}

int sge_read_past_jobs(const struct query *query, int64_t since, struct trace *trace,
                       struct error *err)
{
    char begin[32];
    struct tm date;
    strftime(begin, sizeof begin, "%Y%m%d%H%M",
             gmtime_r(&(time_t){max64(since - LEAD_S, DAY_S)}, &date));
    struct reader reader = {.runner = query->runner, .trace = trace};
    struct command command = {.argv = WORDS("qacct", "-j", "-b", begin),
                              .on_line = read_line,
                              .on_end = end_record,
                              .context = &reader};
    int result = runner_run(query->runner, &command, 1, err);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        buffer_free(&reader.values[i]);
    return result;
}
