/* The jobs that have left the local schedd, from its history. */
#include "backends/condor/pool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

/* An ad in the history takes far longer to read than one in the queue. */
#define LATEST_JOBS "300"
/* Those of the scheduler, grid and local universes take no slot. */
#define ON_SLOTS "JobUniverse =!= 7 && JobUniverse =!= 9 && JobUniverse =!= 12"

enum field {
    CLUSTER,
    PROC,
    OWNER,
    SUBMITTED,
    DEFERRAL,
    STARTED,
    ENDED,
    CPUS,
    SUBMITTER,
    VO,
    WALLTIME,
    FIELD_COUNT,
};

struct reader {
    struct condor_pool pool; /* has just what gives accounts their queues */
    struct trace *trace;
    struct condor_rows rows;
};

/* The cluster's first queue is that of jobs without a listed group. */
static void find_group_queues(struct condor_pool *pool)
{
    struct cluster *cluster = pool->cluster;
    pool->ungrouped = cluster_single_queue_set(cluster, cluster->queues[0].name);
    for (size_t i = 1; i < cluster->queue_count; i++) {
        const char *name = cluster->queues[i].name;
        size_t known = pool->queue_groups.count;
        if (intern_add(&pool->queue_groups, condor_lower(arena_strdup(&pool->arena, name))) ==
            known)
            *APPEND(pool->queue_sets, known) = cluster_single_queue_set(cluster, name);
    }
}

static int read_row(void *context, char *line, struct error *err)
{
    struct reader *reader = context;
    struct cluster *cluster = reader->trace->cluster;
    char *field[FIELD_COUNT];
    int result = condor_split_row(&reader->rows, line, field, FIELD_COUNT, err);
    if (result <= 0)
        return result;
    field[PROC][-1] = '.'; /* joins the first two fields */
    struct job job = job_blank();
    job.id = field[CLUSTER];
    const char *account = condor_account(&reader->pool, condor_text(field[SUBMITTER]));
    size_t known = cluster->owner_count;
    job.queues = condor_queue_set(&reader->pool, account);
    job.owner = cluster_add_owner(cluster, &(struct owner){.user = condor_text(field[OWNER]),
                                                           .vo_label = condor_text(field[VO]),
                                                           .account = account});
    if (job.owner == known)
        condor_add_parents(&reader->pool, account);
    job.cores = (uint32_t)min64(max64(condor_count(field[CPUS]), 1), CORES_LIMIT);
    job.submit_time = condor_count(field[SUBMITTED]);
    job.eligible_time = condor_count(field[DEFERRAL]);
    job.start_time = condor_count(field[STARTED]);
    int64_t seconds = condor_count(field[WALLTIME]);
    job.walltime_s = seconds > 0 && seconds <= TIME_LIMIT ? seconds : UNKNOWN;
    return trace_add_job(reader->trace, &job, condor_count(field[ENDED]), err);
}

int condor_read_past_jobs(const struct query *query, int64_t since, struct trace *trace,
                          struct error *err)
{
    const struct condor_settings *settings = query->settings;
    bool latest = query->wants & WANT_WAITS;
    if (settings->all_schedds && !latest)
        warnings_add(query->warnings, "condor_history tells of the local schedd's jobs alone");
    char stop[64], vo[400], walltime[256];
    snprintf(stop, sizeof stop, "EnteredCurrentStatus < %" PRId64, since);
    snprintf(vo, sizeof vo, CONDOR_TEXT("%.200s"),
             settings->vo_attribute ? settings->vo_attribute : CONDOR_CREDENTIAL);
    snprintf(walltime, sizeof walltime, "int(%.200s)",
             settings->walltime_attribute ? settings->walltime_attribute : "undefined");
    struct reader reader = {.pool.cluster = trace->cluster, .trace = trace};
    find_group_queues(&reader.pool);
    const char *owner = CONDOR_TEXT("Owner"), *group = CONDOR_TEXT("AccountingGroup");
    struct command command = {
        .argv = WORDS("condor_history", "-since", stop, "-match", latest ? LATEST_JOBS : "5000000",
                      "-constraint", ON_SLOTS, "-af:t", "ClusterId", "ProcId", owner, "int(QDate)",
                      "int(DeferralTime)", "int(JobStartDate)", "int(EnteredCurrentStatus)",
                      "int(CpusProvisioned ?: RequestCpus)", group, vo, walltime),
        .limit_s = past_jobs_limit_s(query),
        .on_line = read_row,
        .context = &reader,
    };
    int result = runner_run(query->runner, &command, 1, err);
    intern_free(&reader.pool.queue_groups);
    free(reader.pool.queue_sets);
    buffer_free(&reader.pool.account);
    arena_free(&reader.pool.arena);
    return result;
}
