#include "plan/caps.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/number.h"
#include "plan/job_name.h"

enum cap_kind {
    CAP_QUEUE_JOBS,
    CAP_QUEUE_CORES,
    CAP_GROUP,
    CAP_USER,
    CAP_VO,
    CAP_ARRAY,
};

struct cap_key {
    enum cap_kind kind;
    uint32_t index; /* of the queue, VO or array */
    const char *name;
};

static void add_cap(struct caps *caps, struct job_caps *job, struct cap_key key, int64_t most,
                    int64_t units)
{
    if (!is_finite(most))
        return;
    struct buffer text = {0};
    buffer_add(&text, (uint32_t[]){key.kind, key.index}, sizeof(uint32_t[2]));
    buffer_add_text(&text, key.name);
    uint32_t number = intern_add_bytes(&caps->keys, text.bytes, text.length);
    buffer_free(&text);
    if (number == caps->timeline_count) {
        struct timeline *places = xcalloc(1, sizeof *places);
        timeline_open(places, caps->cluster->now, most, caps->supply->step_budget);
        *APPEND(caps->timelines, caps->timeline_count) = places;
    }
    job->of[job->count++] = (struct cap){caps->timelines[number], units, most};
}

/* A queue may have fewer slots than its nodes have CPUs. */
static int64_t most_cores(const struct queue *queue, const struct reach *reach)
{
    int64_t most = is_finite(queue->max_running_cores) ? queue->max_running_cores : UNLIMITED;
    if (is_finite(queue->total_cpus) && queue->total_cpus < reach->cpus)
        return min64(most, queue->total_cpus);
    return most;
}

static void add_owner_caps(struct caps *caps, struct job_caps *job, uint32_t queue,
                           const struct queue *limits, const struct owner *owner)
{
    if (*owner->group)
        add_cap(caps, job, (struct cap_key){CAP_GROUP, queue, owner->group},
                queue_run_limit(limits, LIMIT_GROUP, owner->group), 1);
    if (*owner->user)
        add_cap(caps, job, (struct cap_key){CAP_USER, queue, owner->user},
                queue_run_limit(limits, LIMIT_USER, owner->user), 1);
}

struct job_caps caps_of_job(struct caps *caps, uint32_t queue, const struct owner *owner,
                            const char *name, int64_t cores)
{
    const struct queue *limits = &caps->cluster->queues[queue],
                       *shared = caps->cluster->shared_limits;
    struct job_caps job = {0};
    add_cap(caps, &job, (struct cap_key){CAP_QUEUE_JOBS, queue, ""}, limits->max_running_jobs, 1);
    add_cap(caps, &job, (struct cap_key){CAP_QUEUE_CORES, queue, ""},
            most_cores(limits, &caps->supply->reaches[queue]), cores);
    add_owner_caps(caps, &job, queue, limits, owner);
    if (shared) {
        add_cap(caps, &job, (struct cap_key){CAP_QUEUE_JOBS, ALL_QUEUES, ""},
                shared->max_running_jobs, 1);
        add_cap(caps, &job, (struct cap_key){CAP_QUEUE_CORES, ALL_QUEUES, ""},
                shared->max_running_cores, cores);
        add_owner_caps(caps, &job, ALL_QUEUES, shared, owner);
    }
    if (owner->vo != NOT_FOUND)
        add_cap(caps, &job, (struct cap_key){CAP_VO, owner->vo, ""},
                caps->config->vos[owner->vo].max_running_jobs, 1);
    uint32_t array = intern_find_bytes(&caps->throttled, name, job_name_parse(name).base_length);
    if (array != NOT_FOUND)
        add_cap(caps, &job, (struct cap_key){CAP_ARRAY, array, ""}, caps->throttles[array], 1);
    return job;
}

/* Only an array's waiting tasks show its throttle. */
static void find_throttles(struct caps *caps)
{
    for (size_t i = 0; i < caps->cluster->job_count; i++) {
        const char *name = cluster_job_detail(caps->cluster, i).name;
        struct job_name parsed = job_name_parse(name);
        size_t known = caps->throttled.count;
        if (parsed.throttle != UNLIMITED &&
            intern_add_bytes(&caps->throttled, name, parsed.base_length) == known)
            *APPEND(caps->throttles, known) = parsed.throttle;
    }
}

static void free_places(struct caps *caps, const struct allocation *running, int64_t time, int sign)
{
    if (running->queue == NOT_FOUND)
        return;
    const struct job *job = &caps->cluster->jobs[running->job];
    struct job_caps held =
        caps_of_job(caps, running->queue, &caps->cluster->owners[job->owner],
                    cluster_job_detail(caps->cluster, running->job).name, job->cores);
    for (size_t i = 0; i < held.count; i++)
        profile_release(&held.of[i].places->profile, time, sign * held.of[i].units * job->tasks);
}

void caps_open(struct caps *caps, const struct cluster *cluster, const struct config *config,
               const struct supply *supply, const struct allocation *running, size_t running_count)
{
    *caps = (struct caps){.cluster = cluster, .config = config, .supply = supply};
    find_throttles(caps);
    /* In two passes, each change is at the end of its profile. */
    for (size_t i = 0; i < running_count; i++)
        free_places(caps, &running[i], cluster->now, -1);
    for (size_t i = 0; i < running_count; i++)
        free_places(caps, &running[i], running[i].end, 1);
}

void caps_close(struct caps *caps)
{
    for (size_t i = 0; i < caps->timeline_count; i++) {
        timeline_close(caps->timelines[i]);
        free(caps->timelines[i]);
    }
    free(caps->timelines);
    free(caps->throttles);
    intern_free(&caps->keys);
    intern_free(&caps->throttled);
}
