/* The jobs that have ended, from slurmdbd. */
#include "backends/slurm/slurm.h"

#include "backends/slurm/values.h"
#include "base/number.h"
#include "base/text.h"

/* No field is free text of the job's owner. */
static const char format[] =
    "--format=JobIDRaw,Partition,AllocCPUS,ReqCPUS,Timelimit,Submit,Eligible,Start,End,GID,User,"
    "Account,NodeList";

enum field {
    ID,
    PARTITIONS,
    CPUS,
    REQUESTED_CPUS,
    LIMIT,
    SUBMIT,
    ELIGIBLE,
    START,
    END,
    GID,
    USER,
    ACCOUNT,
    NODES,
    FIELD_COUNT,
};

/* Others are Unknown or None. */
static int64_t time_in(const char *field)
{
    int64_t time;
    return parse_count(field, TIME_LIMIT, &time) ? time : UNKNOWN;
}

static int read_row(void *context, char *line, struct error *err)
{
    struct trace *trace = context;
    char *field[FIELD_COUNT];
    if (!*line)
        return 0;
    if (slurm_split(line, field, FIELD_COUNT, err) < 0)
        return -1;
    /* Slurm 22.05 gives a job that was cancelled as it waited a start time, but no nodes. */
    bool started = !text_equal(field[NODES], "None assigned");
    int64_t cores;
    if (slurm_count(field[started ? CPUS : REQUESTED_CPUS], "CPU count", INT64_MAX, &cores, err) <
        0)
        return -1;
    field[PARTITIONS][strcspn(field[PARTITIONS], ",")] = '\0';

    struct job job = job_blank();
    job.id = field[ID];
    job.queues = trace_queue_set(trace, field[PARTITIONS]);
    job.owner = cluster_add_owner(
        trace->cluster,
        &(struct owner){.user = field[USER], .group = field[GID], .account = field[ACCOUNT]});
    job.cores = (uint32_t)min64(max64(cores, 1), CORES_LIMIT);
    job.submit_time = time_in(field[SUBMIT]);
    job.eligible_time = time_in(field[ELIGIBLE]);
    job.start_time = started ? time_in(field[START]) : UNKNOWN;
    if (!parse_clock_duration(field[LIMIT], &job.walltime_s)) /* Partition_Limit, for one */
        job.walltime_s = text_equal(field[LIMIT], "UNLIMITED") ? UNLIMITED : UNKNOWN;
    bool was_held = !started && job.eligible_time == UNKNOWN;
    return was_held ? 0 : trace_add_job(trace, &job, time_in(field[END]), err);
}

int slurm_read_past_jobs(const struct query *query, int64_t since, struct trace *trace,
                         struct error *err)
{
    char start[48];
    struct tm date;
    strftime(start, sizeof start, "--starttime=%Y-%m-%dT%H:%M:%S",
             gmtime_r(&(time_t){since}, &date));
    struct command command = {
        .argv = WORDS("sacct", "--allusers", "--allocations", "--local", "--noheader",
                      "--parsable2", "--noconvert", start, "--endtime=now", format),
        .environment = WORDS("SLURM_TIME_FORMAT=%s"),
        .on_line = read_row,
        .context = trace,
    };
    return runner_run(query->runner, &command, 1, err);
}
