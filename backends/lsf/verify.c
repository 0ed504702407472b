#include "backends/lsf/verify.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backends/common/churn.h"

static int hidden(struct error *err)
{
    struct error evidence = *err;
    error_set(err,
              "jobs are hidden: %.600s; with SECURE_JOB_INFO_LEVEL in lsb.params, glueq's account "
              "must be an LSF administrator",
              evidence.message);
    return COLLECT_JOBS_HIDDEN;
}

/* A queue that has jobs by its totals, and none in the list; or NULL. */
static const struct lsf_queue *find_emptied(const struct lsf_queues *queues)
{
    const struct cluster *cluster = queues->cluster;
    bool *has_jobs = xcalloc(cluster->queue_count, sizeof *has_jobs);
    for (size_t i = 0; i < cluster->job_count; i++)
        has_jobs[cluster->queue_sets[cluster->jobs[i].queues].members[0]] = true;
    const struct lsf_queue *found = NULL;
    for (size_t i = 0; i < queues->names.count && !found; i++)
        if (queues->items[i].slots > 0 && !has_jobs[queues->items[i].index])
            found = &queues->items[i];
    free(has_jobs);
    return found;
}

int lsf_verify(const struct lsf_jobs *jobs, const struct lsf_queues *queues, bool slots_add_up,
               struct error *err)
{
    /* A job's name may have moved it to another queue, which must not let its owner stop us. */
    const struct lsf_queue *emptied = jobs->ambiguous ? NULL : find_emptied(queues);
    if (emptied) {
        error_set(err, "bqueues shows %" PRId64 " slots of jobs in %.200s, but bjobs lists none",
                  emptied->slots, queues->cluster->queues[emptied->index].name);
        return hidden(err);
    }
    int64_t slots = 0, pending = 0;
    for (size_t i = 0; i < queues->names.count; i++) {
        slots += queues->items[i].slots;
        pending += queues->items[i].pending_jobs;
    }
    if (exceeds_churn(pending, jobs->unstarted)) {
        error_set(err, "bqueues shows %" PRId64 " pending jobs, but bjobs lists %" PRId64, pending,
                  jobs->unstarted);
        return hidden(err);
    }
    if (slots_add_up && exceeds_churn(slots, jobs->most_slots)) {
        error_set(err, "bqueues shows %" PRId64 " slots of jobs, but those of bjobs have %" PRId64,
                  slots, jobs->most_slots);
        return hidden(err);
    }
    return 0;
}
