#include "backends/sge/jobs.h"

#include <stdlib.h>

#include "backends/sge/values.h"
#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

#define JOB_NUMBER_LIMIT (INT64_MAX / 2)

void sge_begin_job(struct sge_jobs *jobs, uint32_t queue)
{
    jobs->job = job_blank();
    jobs->queue = queue;
    jobs->number = jobs->slots = UNKNOWN;
    jobs->has_state = jobs->has_tasks = jobs->has_predecessor = false;
    buffer_truncate(&jobs->id, 0);
}

/* P and N are Univa's letters for a preempted job. */
static enum job_state state_of(const char *letters, bool placed, struct warnings *warnings)
{
    if (letters[strspn(letters, "dEhqrRsStTwPN")]) {
        warnings_add(warnings, "qstat: jobs in the unknown state '%.20s' count as other", letters);
        return JOB_OTHER;
    }
    if (placed && strchr(letters, 'd'))
        return JOB_EXITING;
    if (placed)
        return strpbrk(letters, "sSTPN") ? JOB_SUSPENDED : JOB_RUNNING;
    if (strchr(letters, 'E'))
        return JOB_OTHER;
    if (strchr(letters, 'h'))
        return JOB_HELD;
    return letters[strspn(letters, "Rqw")] ? JOB_OTHER : JOB_QUEUED;
}

static void read_resource_request(struct job *job, const struct xml_element *field)
{
    const char *name = xml_attribute(field, "name");
    int64_t seconds;
    if (name && text_listed(name, WORDS("h_rt", "s_rt")) && sge_parse_limit(field->text, &seconds))
        job->walltime_s = job->walltime_s == UNKNOWN ? seconds : min64(job->walltime_s, seconds);
}

/* Fields that decide no count. One that cannot be read stays unknown. */
static void read_detail(struct sge_jobs *jobs, const struct xml_element *field)
{
    struct job *job = &jobs->job;
    const char *name = field->name;
    double priority;
    if (text_equal(name, "JAT_prio") && parse_real(field->text, &priority))
        job->priority = priority;
    else if (text_equal(name, "JB_submission_time"))
        job->submit_time = sge_time(jobs->query->runner, field->text);
    else if (text_equal(name, "JAT_start_time"))
        job->start_time = sge_time(jobs->query->runner, field->text);
    else if (text_equal(name, "hard_request"))
        read_resource_request(job, field);
    else if (text_equal(name, "predecessor_jobs") || text_equal(name, "ad_predecessor_jobs"))
        jobs->has_predecessor = true;
}

int sge_read_job_field(struct sge_jobs *jobs, const struct xml_element *field, struct error *err)
{
    struct job *job = &jobs->job;
    const char *name = field->name, *text = text_trim(field->text);
    bool placed = jobs->queue != NOT_FOUND;
    if (text_equal(name, "JB_job_number")) {
        if (!parse_count(text, JOB_NUMBER_LIMIT, &jobs->number))
            return fail(err, "bad job number '%.80s'", text);
        buffer_add_text(&jobs->id, text);
    } else if (text_equal(name, "JB_owner")) {
        job->owner = cluster_owner(jobs->cluster, text, "", "");
    } else if (text_equal(name, "state") && *text) {
        job->state = (uint8_t)state_of(text, placed, jobs->query->warnings);
        job->reason = strchr(text, 'E') ? cluster_reason(jobs->cluster, "error state") : 0;
        jobs->has_state = true;
    } else if (text_equal(name, "slots")) {
        if (!sge_parse_unsigned(text, &jobs->slots))
            return fail(err, "bad number of slots '%.80s'", text);
    } else if (text_equal(name, "tasks") && *text) {
        if (!sge_count_tasks(text, &job->tasks))
            return fail(err, "bad list of array tasks '%.80s'", text);
        buffer_printf(&jobs->id, ".%.40s", text);
        jobs->has_tasks = true;
    } else if (text_equal(name, "hard_req_queue") && !placed) {
        sge_add_request(&jobs->requests, text);
    } else {
        read_detail(jobs, field);
    }
    return 0;
}

int sge_end_job(struct sge_jobs *jobs, struct error *err)
{
    struct job *job = &jobs->job;
    bool placed = jobs->queue != NOT_FOUND;
    if (jobs->number == UNKNOWN || jobs->slots == UNKNOWN || !jobs->has_state)
        return fail(err, "a job lacks its number, state or slots");
    job->id = jobs->id.bytes;
    job->cores = cap_cores(jobs->slots, job->tasks);
    if (job->state == JOB_HELD)
        job->reason = cluster_reason(jobs->cluster, jobs->has_predecessor ? "dependency" : "hold");
    /* Until sge_finish_jobs, a waiting job has the number of its requests here. */
    job->queues = placed ? cluster_queue_set(jobs->cluster, &jobs->queue, 1)
                         : sge_end_requests(&jobs->requests);
    if (cluster_add_job(jobs->cluster, job, err) < 0)
        return -1;
    if (jobs->has_tasks)
        *APPEND(jobs->arrays, jobs->array_count) = (uint64_t)jobs->number * 2 + placed;
    if (placed)
        jobs->placed_slots += (int64_t)job->cores * job->tasks;
    return 0;
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(((const struct job *)left)->id, ((const struct job *)right)->id);
}

/* Makes one job of the shares that start at `share`. Gives their count. */
static size_t merge_shares(struct cluster *cluster, struct job *share, const struct job *end)
{
    size_t count = 1;
    while (share + count < end && compare_ids(share, share + count) == 0)
        count++;
    if (count == 1)
        return 1;
    uint32_t *queues = xcalloc(count, sizeof *queues);
    int64_t cores = 0;
    for (size_t i = 0; i < count; i++) {
        queues[i] = cluster->queue_sets[share[i].queues].members[0];
        cores += share[i].cores;
        if (share->state == JOB_RUNNING) /* one suspended instance suspends it all */
            share->state = share[i].state;
    }
    share->tasks = 1;
    share->cores = (uint32_t)min64(cores, CORES_LIMIT);
    share->queues = cluster_queue_set(cluster, queues, count);
    free(queues);
    return count;
}

void sge_merge_placed_jobs(struct sge_jobs *jobs)
{
    struct cluster *cluster = jobs->cluster;
    size_t shares = cluster->job_count, kept = 0;
    if (shares > 0)
        qsort(cluster->jobs, shares, sizeof *cluster->jobs, compare_ids);
    for (size_t at = 0, count; at < shares; at += count) {
        count = merge_shares(cluster, &cluster->jobs[at], cluster->jobs + shares);
        cluster->jobs[kept++] = cluster->jobs[at];
    }
    jobs->placed_count = cluster->job_count = kept;
}

static int compare_arrays(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void count_arrays(struct sge_jobs *jobs)
{
    if (jobs->array_count > 0)
        qsort(jobs->arrays, jobs->array_count, sizeof *jobs->arrays, compare_arrays);
    for (size_t i = 0; i < jobs->array_count; i++)
        jobs->cluster->array_parents += i == 0 || jobs->arrays[i] / 2 != jobs->arrays[i - 1] / 2;
}

/* The scheduler gives no priority to the tasks that their array's -tc keeps back. */
static bool is_throttled(const struct sge_jobs *jobs, const struct job *job)
{
    if (job->priority != 0 || jobs->array_count == 0)
        return false;
    uint64_t placed = (uint64_t)sge_job_number(job) * 2 + 1;
    return bsearch(&placed, jobs->arrays, jobs->array_count, sizeof placed, compare_arrays);
}

/* The largest job that a list of requests could be given. */
struct offer {
    int64_t cores, walltime_s;
};

static struct offer offer_of(const struct cluster *cluster, struct sge_reach reach)
{
    const struct queue_set *set = &cluster->queue_sets[reach.queues];
    struct offer offer = {0, 0};
    for (size_t i = 0; reach.open && i < set->count; i++) {
        const struct queue *queue = &cluster->queues[set->members[i]];
        if (queue->status != STATUS_PRODUCTION)
            continue;
        offer.cores += queue->total_cpus;
        offer.walltime_s = max64(
            offer.walltime_s, queue->max_walltime_s == UNKNOWN ? UNLIMITED : queue->max_walltime_s);
    }
    return offer;
}

void sge_finish_jobs(struct sge_jobs *jobs, const struct sge_hosts *hosts,
                     const struct sge_groups *groups)
{
    struct cluster *cluster = jobs->cluster;
    struct sge_reach *reaches = sge_match_requests(&jobs->requests, hosts, groups);
    struct offer *offers = xcalloc(jobs->requests.lists.count, sizeof *offers);
    for (size_t i = 0; i < jobs->requests.lists.count; i++)
        offers[i] = offer_of(cluster, reaches[i]);
    count_arrays(jobs);

    for (size_t i = jobs->placed_count; i < cluster->job_count; i++) {
        struct job *job = &cluster->jobs[i];
        struct offer offer = offers[job->queues];
        job->queues = reaches[job->queues].queues;
        if (job->state != JOB_QUEUED)
            continue;
        if (job->cores > offer.cores || job->walltime_s > offer.walltime_s)
            job->blocked_by = BLOCKED_BY_REQUEST;
        else if (is_throttled(jobs, job))
            job->blocked_by = BLOCKED_BY_LIMIT;
    }
    free(offers);
    free(reaches);
}

void sge_jobs_free(struct sge_jobs *jobs)
{
    sge_requests_free(&jobs->requests);
    buffer_free(&jobs->id);
    free(jobs->arrays);
}

int64_t sge_job_number(const struct job *job)
{
    const char *cursor = job->id;
    int64_t number;
    return scan_count(&cursor, &number) ? number : 0;
}
