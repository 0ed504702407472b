/* Turns the reasons of jobs that wait at a limit into rows. Slurm keeps a reason until its next
 * cycle, and does not show all of its limits: a QOS's LimitFactor scales them unseen. */
#include <stdlib.h>

#include "backends/slurm/slurm.h"

/* RESOURCE_NONE for a limit that a job's other wishes bear on, such as its time or its GPUs. */
static enum resource resource_of(const char *reason)
{
    if (text_listed(reason,
                    WORDS("AssocGrpJobsLimit", "AssocMaxJobsLimit", "QOSGrpJobsLimit",
                          "QOSMaxJobsPerUserLimit", "MaxJobsPerAccount", "QOSUsageThreshold")))
        return RESOURCE_JOBS;
    if (text_listed(reason, WORDS("AssocGrpCpuLimit", "QOSGrpCpuLimit", "QOSMaxCpuPerUserLimit",
                                  "MaxCpuPerAccount")))
        return RESOURCE_CORES;
    if (text_listed(reason, WORDS("AssocGrpMemLimit", "QOSGrpMemLimit", "QOSMaxMemoryPerUser",
                                  "MaxMemoryPerAccount")))
        return RESOURCE_MEMORY;
    return RESOURCE_NONE;
}

/* A job is given whole cores, which mostly have two threads. */
static uint64_t size_key(const struct job *job)
{
    return (uint64_t)job->owner << 32 | (job->cores + 1) / 2;
}

/* While it waits, a job with --exclusive shows fewer CPUs than it will be given. So a size is
 * believed only if its owner has started a job of that size. */
static struct intern_table list_started_sizes(const struct cluster *cluster)
{
    struct intern_table sizes = {0};
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        uint64_t key = size_key(job);
        if (job_holds_cpus(job) || (job->state == JOB_FINISHED && job->start_time != UNKNOWN))
            intern_add_bytes(&sizes, &key, sizeof key);
    }
    return sizes;
}

static void add_row(struct cluster *cluster, const struct job *job, enum resource resource)
{
    const struct owner owner = cluster->owners[job->owner];
    const struct owner_term account = {HOLDER_OWN_ACCOUNT, owner.account, false};
    const struct owner_term qos = {HOLDER_QOS, owner.qos, false};
    uint32_t among = cluster_owner_set(cluster, &account, 1, EVERYONE);
    among = cluster_owner_set(cluster, &qos, *owner.qos != '\0', among);
    cluster_add_limit(cluster, &(struct limit){LIMIT_REACHED, resource, UNLIMITED, job->queues,
                                               among, HOLDER_USER, owner.user,
                                               .source = cluster->reasons.items[job->reason].text});
}

/* One row for each owner, partition and resource, with the least that such a job asks for. */
static void add_rows(struct cluster *cluster, const enum resource *of_reason)
{
    struct intern_table sizes = list_started_sizes(cluster), rows = {0};
    size_t first_row = cluster->limit_count;
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        enum resource resource = of_reason[job->reason];
        uint64_t size = size_key(job);
        if (job->blocked_by != BLOCKED_BY_LIMIT || resource == RESOURCE_NONE ||
            cluster->queue_sets[job->queues].count != 1 ||
            (resource != RESOURCE_JOBS &&
             intern_find_bytes(&sizes, &size, sizeof size) == NOT_FOUND))
            continue;
        int64_t amount = cluster_job_shape(cluster, job).need.of[resource];
        if (amount <= 0)
            continue;
        const uint32_t key[] = {job->owner, job->queues, resource};
        size_t row = first_row + intern_add_bytes(&rows, key, sizeof key);
        if (row == cluster->limit_count)
            add_row(cluster, job, resource);
        cluster->limits[row].most = min64(cluster->limits[row].most, amount);
    }
    intern_free(&sizes);
    intern_free(&rows);
}

void slurm_describe_reached(struct cluster *cluster)
{
    enum resource *of_reason = xcalloc(cluster->reasons.count, sizeof *of_reason);
    bool any = false;
    for (size_t i = 0; i < cluster->reasons.count; i++) {
        of_reason[i] = resource_of(cluster->reasons.items[i].text);
        any |= of_reason[i] != RESOURCE_NONE;
    }
    if (any)
        add_rows(cluster, of_reason);
    free(of_reason);
}
