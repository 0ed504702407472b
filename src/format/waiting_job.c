#include "format/waiting_job.h"

#include <math.h>
#include <stdio.h>

const char *const job_state_words[] = {
    [JOB_RUNNING] = "running",
    [JOB_EXITING] = "exiting",
    [JOB_QUEUED] = "queued",
    [JOB_HELD] = "held",
    [JOB_DEFERRED] = "deferred",
    [JOB_SUSPENDED] = "suspended",
    [JOB_TRANSITIONING] = "transitioning",
    [JOB_OTHER] = "other",
    [JOB_FINISHED] = "finished",
};

struct duration_text words_of_start(int64_t start, int64_t now)
{
    struct duration_text words = {"now"};
    if (start > now)
        snprintf(words.text, sizeof words.text, "in %.28s", format_duration(start - now).text);
    return words;
}

struct duration_text words_of_points(double points, double priority)
{
    struct duration_text words = {"-"};
    double scale = fabs(priority) >= 100 ? 1 : fabs(priority) >= 10 ? 100 : 1e5;
    if (!isnan(points))
        snprintf(words.text, sizeof words.text, "%.15g", round(points * scale) / scale);
    return words;
}

char *words_of_queues(const struct cluster *cluster, const struct job *job)
{
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    struct buffer names = {0};
    for (size_t i = 0; i < set->count; i++)
        buffer_printf(&names, "%s%s", i ? "," : "", cluster->queues[set->members[i]].name);
    return buffer_take(&names);
}

/* Other jobs' start_time is that of an earlier run. */
int64_t scheduler_start_of(const struct job *job)
{
    return job->state == JOB_QUEUED || job->state == JOB_DEFERRED ? job->start_time : UNKNOWN;
}

json_t *json_of_real(double number)
{
    if (!isfinite(number))
        return json_null();
    bool whole = number == round(number) && fabs(number) < 1e15;
    return whole ? json_integer((json_int_t)number) : json_real(number);
}

json_t *json_of_name(const char *name)
{
    return *name ? json_of_text(name) : json_null();
}

json_t *json_of_plan_heading(const struct plan *plan)
{
    json_t *document = json_object();
    json_put(document, "version", json_integer(PLAN_FORMAT_VERSION));
    json_put(document, "time", json_integer(plan->cluster->now));
    json_put(document, "scheduler", json_string(plan->cluster->scheduler));
    json_put(document, "priorities",
             json_string(plan->ranking.modelled ? "modelled" : "scheduler"));
    return document;
}

static void put_plan(json_t *object, const struct plan *plan, const struct planned_job *planned)
{
    const struct allocation *first =
        planned->allocation_count ? &plan->allocations[planned->first_allocation] : NULL;
    json_put(object, "position", json_integer(planned - plan->jobs + 1));
    json_put(object, "priority", json_of_real(planned->rank.priority));
    json_put(object, "age", json_of_real(planned->rank.age_points));
    json_put(object, "fairshare", json_of_real(planned->rank.fairshare_points));
    json_put(object, "qos", json_of_real(planned->rank.qos_points));
    json_put(object, "plan", json_string(plan_outcome_texts[planned->outcome].key));
    json_put(object, "planned_tasks", json_integer(planned->planned_tasks));
    json_put(object, "planned_start", json_of_value(planned->start));
    json_put(object, "planned_queue",
             json_of_name(first ? plan->cluster->queues[first->queue].name : ""));
    json_put(object, "backfill", json_boolean(planned->backfills));
    json_put(object, "scheduler_start",
             json_of_value(scheduler_start_of(&plan->cluster->jobs[planned->rank.job])));
}

json_t *json_of_job(const struct plan *plan, uint32_t job, const struct planned_job *planned)
{
    const struct cluster *cluster = plan->cluster;
    const struct job *record = &cluster->jobs[job];
    const struct owner *owner = &cluster->owners[record->owner];
    const struct queue_set *set = &cluster->queue_sets[record->queues];
    json_t *object = json_object(), *queues = json_array();
    for (size_t i = 0; i < set->count; i++)
        json_push(queues, json_of_text(cluster->queues[set->members[i]].name));

    json_put(object, "id", json_of_text(cluster_job_detail(cluster, job).name));
    json_put(object, "user", json_of_name(owner->user));
    json_put(object, "vo",
             json_of_name(owner->vo == NOT_FOUND ? "" : cluster->vos[owner->vo].name));
    json_put(object, "queues", queues);
    json_put(object, "state", json_string(job_state_words[record->state]));
    json_put(object, "reason", json_of_name(cluster->reasons.items[record->reason].text));
    json_put(object, "tasks", json_integer(record->tasks));
    json_put(object, "cores", json_integer(record->cores));
    json_put(object, "walltime", json_of_value(record->walltime_s));
    json_put(object, "submit_time", json_of_value(record->submit_time));
    if (planned)
        put_plan(object, plan, planned);
    else
        json_put(object, "start_time", json_of_value(record->start_time));
    return object;
}
