/* The finished jobs that the server still lists: for job_history_duration on OpenPBS, and for
 * keep_completed on Torque. */
#include "backends/pbs/server.h"

#include "base/number.h"
#include "base/text.h"

/* clang-format off */
enum field {
    STATE, QUEUE, OWNER, USER, GROUP, PROJECT, CREATED, ELIGIBLE, STARTED, TORQUE_STARTED,
    ENDED, TORQUE_ENDED, MODIFIED, WALLTIME, NCPUS, EXEC_HOST, FIELD_COUNT,
};

static const char *const fields[FIELD_COUNT + 1] = {
    [STATE] = "job_state", [QUEUE] = "queue", [OWNER] = "Job_Owner", [USER] = "euser",
    [GROUP] = "egroup", [PROJECT] = "project", [CREATED] = "ctime", [ELIGIBLE] = "etime",
    [STARTED] = "stime", [TORQUE_STARTED] = "start_time",
    [ENDED] = "obittime", [TORQUE_ENDED] = "comp_time", [MODIFIED] = "mtime",
    [WALLTIME] = "Resource_List.walltime", [NCPUS] = "Resource_List.ncpus",
    [EXEC_HOST] = "exec_host",
};
/* clang-format on */

struct reader {
    const struct query *query;
    struct trace *trace;
    bool is_torque;
};

/* By the first of these fields that the record has. */
static int64_t time_in(const struct reader *reader, const struct pbs_record *record,
                       enum field first, enum field last)
{
    while (first < last && !pbs_value(record, first))
        first++;
    return pbs_time(pbs_value(record, first), reader->query->runner);
}

static uint32_t cores_in(const struct reader *reader, const struct pbs_record *record)
{
    int64_t cores = pbs_amount_asked(pbs_value(record, NCPUS));
    if (reader->is_torque && pbs_value(record, EXEC_HOST))
        pbs_count_exec_host(pbs_value(record, EXEC_HOST), &cores);
    return (uint32_t)min64(max64(cores, 1), CORES_LIMIT);
}

static int read_job(void *context, struct pbs_record *record, struct error *err)
{
    const struct reader *reader = context;
    struct cluster *cluster = reader->trace->cluster;
    const char *state = pbs_value(record, STATE), *queue = pbs_value(record, QUEUE);
    char *id = record->name.bytes, *owner = pbs_value(record, OWNER);
    if (!state || !queue)
        return pbs_record_lacks(record, state ? QUEUE : STATE, err);
    if (!text_listed(state, WORDS("C", "F", "X")) || strstr(id, "[]"))
        return 0;
    id[strcspn(id, ".")] = '\0';
    if (owner)
        owner[strcspn(owner, "@")] = '\0';

    struct job job = job_blank();
    job.id = id;
    job.queues = trace_queue_set(reader->trace, queue);
    job.owner = cluster_add_owner(
        cluster, &(struct owner){.user = pbs_value(record, USER) ? pbs_value(record, USER) : owner,
                                 .group = pbs_value(record, GROUP),
                                 .account = pbs_value(record, PROJECT)});
    job.cores = cores_in(reader, record);
    job.submit_time = time_in(reader, record, CREATED, CREATED);
    job.eligible_time = time_in(reader, record, ELIGIBLE, ELIGIBLE);
    job.start_time = time_in(reader, record, STARTED, TORQUE_STARTED);
    if (!pbs_value(record, WALLTIME) ||
        !parse_clock_duration(pbs_value(record, WALLTIME), &job.walltime_s))
        job.walltime_s = UNLIMITED;
    return trace_add_job(reader->trace, &job, time_in(reader, record, ENDED, MODIFIED), err);
}

int pbs_read_past_jobs(const struct query *query, int64_t since, struct trace *trace,
                       struct error *err)
{
    (void)since; /* qstat cannot choose by time */
    struct reader reader = {query, trace, text_equal(trace->cluster->product, "torque")};
    struct pbs_listing listing = {.record.fields = fields, .handle = read_job, .context = &reader};
    const char *const *xml = WORDS("qstat", "-x", "-t"), *const *text =
                                                             WORDS("qstat", "-fx", "-t", "-w");
    struct command command = reader.is_torque ? pbs_xml_command(&listing, xml, "Job", "Job_Id")
                                              : pbs_text_command(&listing, text, "Job Id: ");
    int result = runner_run(query->runner, &command, 1, err);
    pbs_listing_free(&listing);
    /* OpenPBS refuses -x unless it keeps finished jobs, but may exit 0 all the same. */
    if (strstr(command.errors, "job history"))
        return fail(err, "the server keeps no finished jobs: set job_history_enable = True");
    return result;
}
