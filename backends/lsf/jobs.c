#include "backends/lsf/jobs.h"

#include <inttypes.h>
#include <stdio.h>

#include "backends/common/dates.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#define CLOCK_SKEW_DAYS 1
#define PLANNING_DAYS 363

void lsf_jobs_begin(struct lsf_jobs *jobs, const struct query *query, struct cluster *cluster)
{
    *jobs = (struct lsf_jobs){.query = query, .cluster = cluster};
    /* Today in the zone in which the commands print. */
    time_t now = (time_t)cluster->now;
    gmtime_r(&now, &jobs->today);
    now += now - (time_t)runner_epoch(query->runner, jobs->today);
    gmtime_r(&now, &jobs->today);
}

bool lsf_scan_job_id(const char **cursor, struct lsf_job *job)
{
    if (!scan_count(cursor, &job->id))
        return false;
    if (**cursor != '[')
        return true;
    ++*cursor;
    return scan_count(cursor, &job->index) && *(*cursor)++ == ']';
}

int64_t lsf_scan_past_time(const struct lsf_jobs *jobs, const char **cursor)
{
    struct tm date;
    if (!scan_date(cursor, &date))
        return UNKNOWN;
    date_guess_year(&date, &jobs->today, CLOCK_SKEW_DAYS);
    return runner_epoch(jobs->query->runner, date);
}

int64_t lsf_planned_time(const struct lsf_jobs *jobs, const char *text, int64_t submitted)
{
    struct tm date;
    if (!scan_date(&text, &date))
        return UNKNOWN;
    int64_t age_days = submitted == UNKNOWN ? 0 : (jobs->cluster->now - submitted) / DAY_S;
    date_guess_year(&date, &jobs->today,
                    PLANNING_DAYS - (int)min64(max64(age_days, 0), PLANNING_DAYS));
    return runner_epoch(jobs->query->runner, date);
}

bool lsf_says_no_jobs(const char *text)
{
    return strstr(text, "No unfinished job found") || strstr(text, "No job found");
}

static enum job_state state_named(const struct lsf_jobs *jobs, const char *name)
{
    static const struct {
        const char *name;
        enum job_state state;
    } states[] = {
        {"PEND", JOB_QUEUED},     {"RUN", JOB_RUNNING},     {"PSUSP", JOB_HELD},
        {"USUSP", JOB_SUSPENDED}, {"SSUSP", JOB_SUSPENDED}, {"UNKWN", JOB_OTHER},
        {"PROV", JOB_OTHER},      {"WAIT", JOB_OTHER},      {"ZOMBI", JOB_OTHER},
        {"DONE", JOB_FINISHED},   {"EXIT", JOB_FINISHED},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(name, states[i].name))
            return states[i].state;
    warnings_add(jobs->query->warnings, "bjobs: jobs in the unknown state '%.40s' count as other",
                 name);
    return JOB_OTHER;
}

/* The wording differs between versions, so only parts of it are matched. */
static void classify_pending(struct job *job, const char *reason, int64_t now)
{
    if (strstr(reason, "ependency condition"))
        job->state = JOB_HELD;
    else if (strstr(reason, "specified start time") || job->eligible_time > now)
        job->state = JOB_DEFERRED;
    else if (strstr(reason, "array has reached") || strstr(reason, "ser has reached") ||
             strstr(reason, "group has reached") || strstr(reason, "limit defined"))
        job->blocked_by = BLOCKED_BY_LIMIT;
}

int lsf_add_job(struct lsf_jobs *jobs, const struct lsf_job *printed, struct error *err)
{
    struct cluster *cluster = jobs->cluster;
    struct job job = job_blank();
    job.state = (uint8_t)state_named(jobs, printed->status);
    /* bjobs lists no finished job here, unless its name says so: bqueues still counts that one. */
    jobs->most_slots += min64(max64(max64(printed->most_slots, printed->slots), 1), CORES_LIMIT);
    if (job.state == JOB_FINISHED)
        return 0;
    bool pending = job.state == JOB_QUEUED || job.state == JOB_HELD;

    char id[48];
    int length = snprintf(id, sizeof id, "%" PRId64, printed->id);
    if (printed->index > 0) {
        snprintf(id + length, sizeof id - (size_t)length, "[%" PRId64 "]", printed->index);
        intern_add_bytes(&jobs->arrays, &printed->id, sizeof printed->id);
    }
    job.id = id;
    job.queues = cluster_single_queue_set(cluster, printed->queue);
    job.owner = cluster_owner(cluster, printed->user, "", "");
    job.cores = (uint32_t)min64(max64(printed->slots, 1), CORES_LIMIT);
    job.submit_time = printed->submitted;
    job.eligible_time = printed->not_before;
    job.start_time = pending ? UNKNOWN : printed->started;
    job.walltime_s = printed->run_limit_s;
    job.reason = pending ? cluster_reason(cluster, printed->reason) : 0;
    if (job.state == JOB_QUEUED)
        classify_pending(&job, printed->reason, cluster->now);

    jobs->unstarted += job.start_time == UNKNOWN;
    return cluster_add_job(cluster, &job, err);
}

void lsf_jobs_finish(const struct lsf_jobs *jobs)
{
    struct cluster *cluster = jobs->cluster;
    cluster->array_parents = (int64_t)jobs->arrays.count;
    for (size_t i = 0; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        int64_t cpus = cluster->queues[cluster->queue_sets[job->queues].members[0]].total_cpus;
        if (job->state == JOB_QUEUED && cpus != UNKNOWN && job->cores > cpus)
            job->blocked_by = BLOCKED_BY_REQUEST;
    }
}

void lsf_jobs_free(struct lsf_jobs *jobs)
{
    intern_free(&jobs->arrays);
}
