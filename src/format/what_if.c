#include "format/what_if.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/utf8.h"
#include "format/table.h"
#include "format/waiting_job.h"

#define JSON_FLAGS (JSON_INDENT(2) | JSON_REAL_PRECISION(10))

static const char *const refusal_keys[REFUSAL_COUNT] = {
    [REFUSAL_CLOSED] = "closed",       [REFUSAL_FULL] = "full",
    [REFUSAL_ACCESS] = "vo",           [REFUSAL_WALLTIME] = "too_long",
    [REFUSAL_CORES] = "too_wide",      [REFUSAL_ROUTE] = "no_route",
    [REFUSAL_TOO_LARGE] = "too_large", [REFUSAL_TOO_SMALL] = "too_small",
};

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* For the caller to free. */
static char *words_of(const struct plan *plan, const struct queue_answer *queue)
{
    char *words = verdict_words(plan->cluster, &queue->verdict), *printable = utf8_printable(words);
    free(words);
    return printable;
}

static void add_size(struct buffer *out, struct job_size size)
{
    int64_t cores = size.cores == UNKNOWN ? 1 : size.cores;
    buffer_printf(out, "%" PRId64 " core%s", cores, plural(cores));
    if (size.memory_mb > 0)
        buffer_printf(out, "%s %" PRId64 " MB", size.gpus > 0 ? "," : " and", size.memory_mb);
    if (size.gpus > 0) {
        buffer_printf(out, " and %" PRId64 " ", size.gpus);
        if (size.gpu_type) {
            utf8_add_printable(out, size.gpu_type);
            buffer_add_char(out, ' ');
        }
        buffer_printf(out, "GPU%s", plural(size.gpus));
    }
    if (is_finite(size.walltime_s))
        buffer_printf(out, " for %s", format_duration(size.walltime_s).text);
    else if (size.walltime_s == UNLIMITED)
        buffer_add_text(out, " with no time limit");
}

static void add_note(struct table *table, const struct plan *plan, const struct queue_answer *queue)
{
    char *words = words_of(plan, queue);
    if (queue->probe.hole_s > 0)
        table_text(table, COLOUR_GREEN, "would start now with a walltime of %s or less",
                   format_duration(queue->probe.hole_s).text);
    else if (queue->probe.start == UNKNOWN && queue->verdict.limited_by != LIMITED_BY_LIMIT)
        table_text(table, COLOUR_DIM, "%s", plan_outcome_texts[queue->probe.outcome].reason);
    else
        table_text(table, COLOUR_DIM, "%sthe queue %s",
                   queue->verdict.starts_now > 0 ? "then " : "", words);
    free(words);
}

static void add_takers(const struct plan *plan, const struct what_if *answer, bool colour,
                       struct buffer *out)
{
    static const struct table_column columns[] = {{"QUEUE", false},    {"TYPICAL", true},
                                                  {"WORST", true},     {"PLANNED", false},
                                                  {"START NOW", true}, {"", false}};
    struct table *table = table_new(columns, COUNT_OF(columns), colour);
    bool any_disagree = false;
    for (size_t i = 0; i < answer->taker_count; i++) {
        const struct queue_answer *queue = &answer->queues[i];
        const struct plan_outcome_text *outcome = &plan_outcome_texts[queue->probe.outcome];
        table_text(table, NULL, "%s", queue->queue->name);
        table_duration(table, queue->wait.typical_s);
        table_duration(table, queue->wait.worst_s);
        if (queue->probe.start == UNKNOWN)
            table_text(table, COLOUR_YELLOW, "%s", outcome->label);
        else
            table_text(table, NULL, "%s",
                       words_of_start(queue->probe.start, plan->cluster->now).text);
        if (queue->verdict.starts_now == UNKNOWN)
            table_text(table, NULL, "-");
        else
            table_text(table, NULL, "%" PRId64, queue->verdict.starts_now);
        add_note(table, plan, queue);
        any_disagree |= queue->verdict.starts_now > 0 && queue->probe.start > plan->cluster->now;
    }
    table_finish(table, out);
    if (answer->queues[0].wait.typical_s != UNKNOWN)
        buffer_add_text(
            out, "\nTYPICAL and WORST allow for jobs that end early and for overtaking.\n"
                 "PLANNED is the start behind all waiting jobs, if every job ran to its limit.\n");
    if (any_disagree && !(plan->cluster->knows & KNOWS_PLANS))
        buffer_add_text(out, "START NOW may count CPUs that are kept for waiting jobs: the "
                             "scheduler's own plan is not known.\n");
}

void format_what_if(const struct plan *plan, const struct what_if *answer, bool colour,
                    struct buffer *out)
{
    bool is_default = job_size_is_default(answer->job.size);
    buffer_add_text(out, is_default ? "A default job" : "A job of ");
    if (!is_default)
        add_size(out, answer->job.size);
    if (answer->taker_count > 0) {
        buffer_add_text(out, " would wait:\n\n");
        add_takers(plan, answer, colour, out);
        if (answer->taker_count < answer->queue_count)
            buffer_add_text(out, "\nThe other queues would not take it:\n");
    } else {
        buffer_add_text(out,
                        answer->can_run ? " would not be accepted now:\n" : " can never run:\n");
    }
    if (answer->queue_count == 0)
        buffer_add_text(out, "  no queue is published\n");
    for (size_t i = answer->taker_count; i < answer->queue_count; i++) {
        char *reason = words_of(plan, &answer->queues[i]);
        buffer_printf(out, "  %s %s\n", answer->queues[i].queue->name, reason);
        free(reason);
    }
}

static void put_waits(json_t *object, struct wait_estimate wait, int64_t hole_s)
{
    json_put(object, "typical_wait", json_of_value(wait.typical_s));
    json_put(object, "worst_wait", json_of_value(wait.worst_s));
    json_put(object, "walltime_to_start_now", json_of_value(hole_s > 0 ? hole_s : UNKNOWN));
}

void format_what_if_json(const struct plan *plan, const struct what_if *answer, struct buffer *out)
{
    json_t *document = json_of_plan_heading(plan), *takers = json_array(), *others = json_array();
    for (size_t i = 0; i < answer->queue_count; i++) {
        const struct queue_answer *queue = &answer->queues[i];
        json_t *object = json_object();
        json_put(object, "name", json_string(queue->queue->name));
        const struct verdict *verdict = &queue->verdict;
        bool takes = i < answer->taker_count;
        if (takes) {
            put_waits(object, queue->wait, queue->probe.hole_s);
            json_put(object, "plan", json_string(plan_outcome_texts[queue->probe.outcome].key));
            json_put(object, "planned_start", json_of_value(queue->probe.start));
        } else {
            json_put(object, "refusal", json_string(refusal_keys[verdict->refusal]));
            json_put(object, "limit", json_of_value(verdict->most));
        }
        char *words = words_of(plan, queue);
        json_put(object, "starts_now", json_of_value(verdict->starts_now));
        json_put(object, "limited_by",
                 json_string(takes ? limited_by_keys[verdict->limited_by] : "refusal"));
        json_put(object, "why", json_string(words));
        free(words);
        json_push(i < answer->taker_count ? takers : others, object);
    }
    uint32_t vo = answer->job.vo;
    const struct job_size *size = &answer->job.size;
    json_put(document, "cores", json_integer(size->cores == UNKNOWN ? 1 : size->cores));
    json_put(document, "walltime", json_of_value(size->walltime_s));
    json_put(document, "memory", json_of_value(size->memory_mb));
    json_put(document, "gpus", json_of_value(size->gpus));
    json_put(document, "gpu_type", json_of_name(size->gpu_type ? size->gpu_type : ""));
    json_put(document, "user", json_of_name(answer->job.user ? answer->job.user : ""));
    json_put(document, "vo", json_of_name(vo == NOT_FOUND ? "" : plan->cluster->vos[vo].name));
    json_put(document, "can_run", json_boolean(answer->can_run));
    json_put(document, "queues", takers);
    json_put(document, "refused", others);
    json_add_document(out, document, JSON_FLAGS);
}

static void add_label(struct buffer *out, const char *label)
{
    buffer_printf(out, "\n  %-16s", label);
}

static void add_start(struct buffer *out, int64_t start, int64_t now)
{
    char moment[64];
    struct tm local;
    buffer_add_text(out, words_of_start(start, now).text);
    if (start > now && localtime_r(&(time_t){start}, &local) &&
        strftime(moment, sizeof moment, "%a %Y-%m-%d %H:%M %Z", &local))
        buffer_printf(out, " (%s)", moment);
}

static void add_priority(const struct plan *plan, const struct planned_job *planned,
                         struct buffer *out)
{
    const struct ranked_job *rank = &planned->rank;
    int64_t ahead = 0;
    for (const struct planned_job *other = plan->jobs; other < planned; other++)
        if (plan->cluster->jobs[other->rank.job].state == JOB_QUEUED)
            ahead += plan->cluster->jobs[other->rank.job].tasks;
    add_label(out, "Priority");
    buffer_printf(out, "%s%s", words_of_points(rank->priority, rank->priority).text,
                  plan->ranking.modelled ? ", modelled" : "");
    if (!isnan(rank->age_points)) {
        buffer_printf(out, " (age %s, fair share %s",
                      words_of_points(rank->age_points, rank->priority).text,
                      words_of_points(rank->fairshare_points, rank->priority).text);
        if (rank->qos_points > 0)
            buffer_printf(out, ", QOS %s", words_of_points(rank->qos_points, rank->priority).text);
        buffer_add_char(out, ')');
    }
    if (plan->cluster->jobs[rank->job].state != JOB_QUEUED)
        return;
    if (ahead == 0)
        buffer_add_text(out, ", first in line");
    else
        buffer_printf(out, ", behind %" PRId64 " queued job%s in all queues", ahead, plural(ahead));
}

static void add_plan(const struct plan *plan, const struct job_answer *answer, struct buffer *out)
{
    add_label(out, "Planned start");
    if (!answer->allocation) {
        buffer_printf(out, "%s, because %s", answer->can_run ? "none" : "never",
                      plan_outcome_texts[answer->outcome].reason);
        return;
    }
    if (answer->start == plan->cluster->now) {
        buffer_add_text(out, FITS_NOW_NOTE);
        return;
    }
    add_start(out, answer->start, plan->cluster->now);
    buffer_add_text(out, answer->allocation->backfills ? ", by backfill in " : ", in ");
    utf8_add_printable(out, plan->cluster->queues[answer->allocation->queue].name);
    buffer_add_text(out, ", if every job runs to its limit");
}

/* The scheduler's estimate for an array is of its next task. */
static int64_t scheduler_start_of_task(const struct job *job, const struct job_answer *answer)
{
    return answer->nth == 0 ? scheduler_start_of(job) : UNKNOWN;
}

static void add_outlook(const struct plan *plan, const struct job_answer *answer,
                        struct buffer *out)
{
    const struct job *job = &plan->cluster->jobs[answer->job];
    if (job->reason != 0) {
        add_label(out, "Reason");
        utf8_add_printable(out, plan->cluster->reasons.items[job->reason].text);
    }
    add_priority(plan, answer->planned, out);
    add_plan(plan, answer, out);
    if (scheduler_start_of_task(job, answer) != UNKNOWN) {
        add_label(out, "Scheduler says");
        add_start(out, job->start_time, plan->cluster->now);
    }
    if (answer->like_it.typical_s != UNKNOWN) {
        add_label(out, "Jobs like it");
        buffer_printf(out, "typically wait %s if submitted now, at worst %s",
                      format_duration(answer->like_it.typical_s).text,
                      format_duration(answer->like_it.worst_s).text);
    }
    if (answer->hole_s > 0) {
        add_label(out, "Hint");
        buffer_printf(out, "it would start now with a walltime of %s or less",
                      format_duration(answer->hole_s).text);
    }
}

void format_job_answer(const struct plan *plan, const struct job_answer *answer, struct buffer *out)
{
    const struct cluster *cluster = plan->cluster;
    const struct job *job = &cluster->jobs[answer->job];
    char *queues = words_of_queues(cluster, job);
    buffer_add_text(out, "Job ");
    utf8_add_printable(out, answer->vague ? cluster_job_detail(cluster, answer->job).name
                                          : answer->typed);
    buffer_printf(out, " is %s%s",
                  job->state == JOB_OTHER ? "waiting" : job_state_words[job->state],
                  *queues ? " in " : "");
    utf8_add_printable(out, queues);
    free(queues);
    buffer_add_text(out, ": ");
    const struct shape shape = cluster_job_shape(cluster, job);
    add_size(out, (struct job_size){job->cores, shape_amount(&shape, RESOURCE_MEMORY),
                                    shape.need.of[RESOURCE_GPUS], job->walltime_s, NULL});
    if (job->tasks > 1 && answer->planned) {
        add_label(out, "Task");
        buffer_printf(out, "number %u in line of %u that wait alike%s", answer->nth + 1, job->tasks,
                      answer->vague ? "; the others are not listed by name" : "");
    }
    if (answer->planned) {
        add_outlook(plan, answer, out);
    } else if (job->start_time != UNKNOWN) {
        add_label(out, "Started");
        buffer_printf(out, "%s ago",
                      format_duration(max64(cluster->now - job->start_time, 0)).text);
    }
    buffer_add_char(out, '\n');
}

void format_job_answer_json(const struct plan *plan, const struct job_answer *answer,
                            struct buffer *out)
{
    const struct allocation *allocation = answer->allocation;
    const struct plan_outcome_text *outcome = &plan_outcome_texts[answer->outcome];
    json_t *document = json_of_plan_heading(plan);
    json_t *job = json_of_job(plan, answer->job, answer->planned);
    if (answer->planned) {
        json_put(job, "plan", json_string(outcome->key));
        json_put(job, "planned_start", json_of_value(answer->start));
        json_put(job, "planned_queue",
                 json_of_name(allocation ? plan->cluster->queues[allocation->queue].name : ""));
        json_put(job, "backfill", json_boolean(allocation && allocation->backfills));
        json_put(job, "scheduler_start",
                 json_of_value(scheduler_start_of_task(&plan->cluster->jobs[answer->job], answer)));
    }
    json_put(document, "job", job);
    json_put(document, "tasks_ahead", json_of_value(answer->vague ? UNKNOWN : answer->nth));
    json_put(document, "can_run", json_boolean(answer->can_run));
    json_put(document, "why", json_of_name(answer->outcome == PLAN_STARTS ? "" : outcome->reason));
    put_waits(document, answer->like_it, answer->hole_s);
    json_add_document(out, document, JSON_FLAGS);
}
