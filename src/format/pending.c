#include "format/pending.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "format/table.h"
#include "format/waiting_job.h"

#define NAME_WIDTH 24
#define QUEUES_WIDTH 32
#define ESTIMATED_KINDS 300 /* each costs a search in the plan */
#define JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(10))

enum column {
    JOB,
    USER,
    VO,
    QUEUE,
    TASKS,
    CORES,
    WALLTIME,
    PRIORITY,
    AGE,
    SHARE,
    QOS,
    TYPICAL,
    PLANNED,
    SCHEDULER,
    REASON,
    COLUMN_COUNT,
};

static const struct table_column all_columns[COLUMN_COUNT] = {
    {"JOB", false},     {"USER", false},      {"VO", false},      {"QUEUE", false},
    {"TASKS", true},    {"CORES", true},      {"WALLTIME", true}, {"PRIORITY", true},
    {"AGE", true},      {"SHARE", true},      {"QOS", true},      {"TYPICAL", true},
    {"PLANNED", false}, {"SCHEDULER", false}, {"REASON", false},
};

/* What the chosen jobs come to. */
struct listing {
    const struct plan *plan;
    const struct planned_job **jobs;
    size_t count;
    struct intern_table kinds;   /* of jobs that are alike, and were asked about */
    struct wait_estimate *waits; /* of each kind */
    bool shown[COLUMN_COUNT];
    bool any_backfills, any_fits_now;
    int64_t tasks[PLAN_OUTCOME_COUNT];
    struct intern_table holders; /* of fair shares: the model's groups, or users */
};

static bool is_chosen(const struct cluster *cluster, const struct job *job,
                      struct pending_filter filter)
{
    const struct owner *owner = &cluster->owners[job->owner];
    return !owner->foreign &&
           (filter.queue == NOT_FOUND ||
            queue_set_holds(&cluster->queue_sets[job->queues], filter.queue)) &&
           (filter.vo == NOT_FOUND || owner->vo == filter.vo) &&
           (!filter.user || text_equal(owner->user, filter.user));
}

static void list_job(struct listing *list, const struct planned_job *planned)
{
    const struct cluster *cluster = list->plan->cluster;
    const struct job *job = &cluster->jobs[planned->rank.job];
    const struct owner *owner = &cluster->owners[job->owner];
    *APPEND(list->jobs, list->count) = planned;
    list->shown[USER] |= *owner->user != '\0';
    list->shown[VO] |= owner->vo != NOT_FOUND;
    list->shown[TASKS] |= job->tasks > 1;
    list->shown[AGE] |= !isnan(planned->rank.age_points);
    list->shown[SHARE] |= !isnan(planned->rank.fairshare_points);
    list->shown[QOS] |= planned->rank.qos_points > 0;
    list->shown[SCHEDULER] |= scheduler_start_of(job) != UNKNOWN;
    list->shown[REASON] |= job->reason != 0;
    list->any_fits_now |= planned->start == cluster->now;
    list->any_backfills |= planned->backfills;
    list->tasks[PLAN_STARTS] += planned->planned_tasks;
    list->tasks[planned->outcome] += job->tasks - planned->planned_tasks;
    intern_add(&list->holders,
               list->plan->ranking.modelled ? share_group_of(cluster, owner) : owner->user);
}

struct job_kind {
    int64_t walltime_s;
    uint32_t owner, queues, cores, shape;
};

static struct job_kind kind_of(const struct job *job)
{
    return (struct job_kind){job->walltime_s, job->owner, job->queues, job->cores, job->shape};
}

static bool has_typical_wait(const struct planned_job *planned, const struct job *job)
{
    return job->state == JOB_QUEUED &&
           (planned->start != UNKNOWN || planned->outcome <= PLAN_CPUS_UNKNOWN);
}

static void estimate_kinds(struct listing *list, const struct estimator *estimator)
{
    for (size_t i = 0; i < list->count && list->kinds.count < ESTIMATED_KINDS; i++) {
        const struct job *job = &list->plan->cluster->jobs[list->jobs[i]->rank.job];
        const struct job_kind kind = kind_of(job);
        size_t known = list->kinds.count;
        if (has_typical_wait(list->jobs[i], job) &&
            intern_add_bytes(&list->kinds, &kind, sizeof kind) == known)
            *APPEND(list->waits, known) = wait_of_like_job(list->plan, job, estimator);
    }
    list->shown[TYPICAL] = list->kinds.count > 0;
}

static struct wait_estimate wait_of(const struct listing *list, const struct planned_job *planned)
{
    const struct job *job = &list->plan->cluster->jobs[planned->rank.job];
    const struct job_kind kind = kind_of(job);
    uint32_t number = intern_find_bytes(&list->kinds, &kind, sizeof kind);
    return number != NOT_FOUND && has_typical_wait(planned, job)
               ? list->waits[number]
               : (struct wait_estimate){UNKNOWN, UNKNOWN};
}

static struct listing listing_of(const struct plan *plan, struct pending_filter filter)
{
    struct listing list = {
        .plan = plan,
        .shown =
            {[JOB] = 1, [QUEUE] = 1, [CORES] = 1, [WALLTIME] = 1, [PRIORITY] = 1, [PLANNED] = 1},
    };
    for (size_t i = 0; i < plan->job_count; i++)
        if (is_chosen(plan->cluster, &plan->cluster->jobs[plan->jobs[i].rank.job], filter))
            list_job(&list, &plan->jobs[i]);
    if (filter.estimator)
        estimate_kinds(&list, filter.estimator);
    return list;
}

static void listing_free(struct listing *list)
{
    free(list->jobs);
    free(list->waits);
    intern_free(&list->kinds);
    intern_free(&list->holders);
}

static bool bears_on(const struct listing *list, const struct fair_share *share)
{
    return intern_find(&list->holders, *share->user ? share->user : share->group) != NOT_FOUND;
}

/* One long list of tasks or queues must not widen every row. */
static void add_list(struct table *table, const char *list, size_t width)
{
    const char *comma = strlen(list) > width ? memrchr(list, ',', width) : NULL;
    if (comma)
        table_text(table, NULL, "%.*s,...%s", (int)(comma - list), list,
                   text_ends_with(list, "]") ? "]" : "");
    else
        table_text(table, NULL, "%s", *list ? list : "-");
}

static void add_planned(struct table *table, const struct planned_job *planned,
                        const struct job *job, int64_t now)
{
    if (planned->start != UNKNOWN)
        table_text(table, planned->backfills ? COLOUR_GREEN : NULL, "%s%s",
                   planned->start == now ? "fits now" : words_of_start(planned->start, now).text,
                   planned->backfills ? " *" : "");
    else if (planned->outcome == PLAN_NOT_ELIGIBLE)
        table_text(table, COLOUR_DIM, "%s", job_state_words[job->state]);
    else
        table_text(table, COLOUR_YELLOW, "%s", plan_outcome_texts[planned->outcome].label);
}

static void add_row(struct table *table, const struct listing *list,
                    const struct planned_job *planned)
{
    const struct cluster *cluster = list->plan->cluster;
    const struct job *job = &cluster->jobs[planned->rank.job];
    const struct owner *owner = &cluster->owners[job->owner];
    char *queues = words_of_queues(cluster, job);
    int64_t estimate = scheduler_start_of(job);

    add_list(table, cluster_job_detail(cluster, planned->rank.job).name, NAME_WIDTH);
    if (list->shown[USER])
        table_text(table, NULL, "%s", *owner->user ? owner->user : "-");
    if (list->shown[VO])
        table_text(table, NULL, "%s", owner->vo == NOT_FOUND ? "-" : cluster->vos[owner->vo].name);
    add_list(table, queues, QUEUES_WIDTH);
    if (list->shown[TASKS])
        table_count(table, job->tasks);
    table_count(table, job->cores);
    table_duration(table, job->walltime_s);
    table_text(table, NULL, "%s%s", list->plan->ranking.modelled ? "~" : "",
               words_of_points(planned->rank.priority, planned->rank.priority).text);
    if (list->shown[AGE])
        table_text(table, NULL, "%s",
                   words_of_points(planned->rank.age_points, planned->rank.priority).text);
    if (list->shown[SHARE])
        table_text(table, NULL, "%s",
                   words_of_points(planned->rank.fairshare_points, planned->rank.priority).text);
    if (list->shown[QOS])
        table_text(table, NULL, "%s",
                   words_of_points(planned->rank.qos_points, planned->rank.priority).text);
    if (list->shown[TYPICAL])
        table_duration(table, wait_of(list, planned).typical_s);
    add_planned(table, planned, job, cluster->now);
    if (list->shown[SCHEDULER])
        table_text(table, NULL, "%s",
                   estimate == UNKNOWN ? "-" : words_of_start(estimate, cluster->now).text);
    if (list->shown[REASON])
        table_text(table, NULL, "%s", cluster->reasons.items[job->reason].text);
    free(queues);
}

static void add_jobs(const struct listing *list, bool colour, struct buffer *out)
{
    struct table_column columns[COLUMN_COUNT];
    size_t width = 0;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        if (list->shown[i])
            columns[width++] = all_columns[i];
    struct table *table = table_new(columns, width, colour);
    for (size_t i = 0; i < list->count; i++)
        add_row(table, list, list->jobs[i]);
    table_finish(table, out);
}

static void add_fraction(struct table *table, double fraction, bool percent)
{
    if (isnan(fraction))
        table_text(table, COLOUR_DIM, "-");
    else if (percent)
        table_text(table, NULL, "%.1f%%", 100 * fraction);
    else
        table_text(table, NULL, "%.3f", fraction);
}

static void add_shares(const struct listing *list, bool colour, struct buffer *out)
{
    static const struct table_column columns[] = {
        {"FAIR SHARE OF", false}, {"DUE", true}, {"USED", true}, {"FACTOR", true}};
    const struct ranking *ranking = &list->plan->ranking;
    struct table *table = table_new(columns, COUNT_OF(columns), colour);
    const char *gap = "";
    for (size_t i = 0; i < ranking->share_count; i++) {
        const struct fair_share *share = &ranking->shares[i];
        if (!bears_on(list, share))
            continue;
        gap = "\n";
        table_text(table, NULL, "%s%s%s", share->user, *share->user ? " in " : "",
                   *share->group ? share->group : "-");
        add_fraction(table, share->share, true);
        add_fraction(table, share->use, true);
        add_fraction(table, share->factor, false);
    }
    buffer_add_text(out, gap);
    table_finish(table, out);
}

static void add_notes(const struct listing *list, struct buffer *out)
{
    buffer_add_char(out, '\n');
    if (list->plan->ranking.modelled)
        buffer_add_text(
            out, "~ modelled from age and fair share; the scheduler's own order may differ\n");
    if (list->any_backfills)
        buffer_add_text(out, "* backfills: starts before a job ahead of it, without delaying it\n");
    if (list->any_fits_now)
        buffer_add_text(out, "A job with free CPUs " FITS_NOW_NOTE ".\n");
    if (list->plan->ranking.by_queue)
        buffer_add_text(out, "Jobs of a queue with a higher priority come first.\n");
    for (size_t i = 0; i < PLAN_OUTCOME_COUNT; i++) {
        if (list->tasks[i] == 0)
            continue;
        buffer_printf(out, "%" PRId64 " %s ", list->tasks[i],
                      list->tasks[i] == 1 ? "job is" : "jobs are");
        if (i == PLAN_STARTS)
            buffer_add_text(out, "planned, as if every job ran to its limit and no other came.\n");
        else
            buffer_printf(out, "not planned, because %s.\n", plan_outcome_texts[i].reason);
    }
}

void format_pending(const struct plan *plan, struct pending_filter filter, bool colour,
                    struct buffer *out)
{
    struct listing list = listing_of(plan, filter);
    if (list.count == 0) {
        buffer_printf(out, "No %sjob is waiting.\n", plan->job_count ? "such " : "");
    } else {
        add_jobs(&list, colour, out);
        add_shares(&list, colour, out);
        add_notes(&list, out);
    }
    listing_free(&list);
}

static json_t *json_of_shares(const struct listing *list)
{
    json_t *shares = json_array();
    for (size_t i = 0; i < list->plan->ranking.share_count; i++) {
        const struct fair_share *share = &list->plan->ranking.shares[i];
        if (bears_on(list, share))
            json_push(shares, json_pack("{so so so so so}", "group", json_of_name(share->group),
                                        "user", json_of_name(share->user), "share",
                                        json_of_real(share->share), "use", json_of_real(share->use),
                                        "factor", json_of_real(share->factor)));
    }
    return shares;
}

/* Jobs are written one at a time, a line each: as one tree they would take 2 KB apiece. */
void format_pending_json(const struct plan *plan, struct pending_filter filter, struct buffer *out,
                         FILE *overflow)
{
    struct listing list = listing_of(plan, filter);
    json_t *heading = json_of_plan_heading(plan);
    json_put(heading, "fair_shares", json_of_shares(&list));
    buffer_add_char(out, '{');
    json_add_document(out, heading, JSON_FLAGS | JSON_EMBED);
    buffer_truncate(out, out->length - 1);
    buffer_add_text(out, ",\"jobs\":[");
    for (size_t i = 0; i < list.count; i++) {
        buffer_add_text(out, i ? ",\n" : "\n");
        json_t *job = json_of_job(plan, list.jobs[i]->rank.job, list.jobs[i]);
        struct wait_estimate wait = wait_of(&list, list.jobs[i]);
        if (wait.typical_s != UNKNOWN) {
            json_put(job, "typical_wait", json_of_value(wait.typical_s));
            json_put(job, "worst_wait", json_of_value(wait.worst_s));
        }
        json_add_document(out, job, JSON_FLAGS);
        buffer_truncate(out, out->length - 1);
        buffer_spill(out, overflow);
    }
    buffer_add_text(out, "]}\n");
    listing_free(&list);
}
