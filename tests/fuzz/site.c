#include "tests/fuzz/site.h"

#include <stdlib.h>

#include "aggregate/aggregate.h"
#include "aggregate/settings.h"
#include "backends/collect.h"
#include "base/number.h"
#include "config/file.h"
#include "estimate/estimator.h"
#include "estimate/learn/state_file.h"
#include "format/nodes.h"
#include "format/pending.h"
#include "format/what_if.h"
#include "report/dashboard.h"

bool site_configure(struct site *site, const struct input *input)
{
    *site = (struct site){.input = input, .config = collect_config_new()};
    site->estimator = xcalloc(1, sizeof *site->estimator);
    const struct input_part *file = input_part(input, "glueq.conf");
    struct error err;
    return config_parse(site->config, file->name, file->bytes, file->length, &err) == 0;
}

void site_free(struct site *site)
{
    estimator_close(site->estimator);
    snapshot_free(site->snapshot);
    capacity_close(site->capacity);
    cluster_free(site->cluster);
    runner_close(site->runner);
    config_free(site->config);
    warnings_free(&site->warnings);
}

static void check_figures(const struct figures *figures)
{
    const int64_t *of = figures->of;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        EXPECT(of[figure] >= 0 || (of[figure] == UNKNOWN &&
                                   (!figure_table[figure].adds_up || figure >= FIGURE_TOTAL_GPUS)));
    EXPECT(of[FIGURE_TOTAL_JOBS] == of[FIGURE_RUNNING_JOBS] + of[FIGURE_WAITING_JOBS]);
    EXPECT(of[FIGURE_WAITING_JOBS] == of[FIGURE_QUEUED_JOBS] + of[FIGURE_HELD_JOBS] +
                                          of[FIGURE_DEFERRED_JOBS] + of[FIGURE_SUSPENDED_JOBS] +
                                          of[FIGURE_OTHER_JOBS]);
    EXPECT(of[FIGURE_ESTIMATED_RESPONSE_TIME] <= of[FIGURE_WORST_RESPONSE_TIME]);
}

static void check_snapshot(const struct snapshot *snapshot)
{
    const int64_t *of = snapshot->cluster.of;
    check_figures(&snapshot->cluster);
    EXPECT(of[FIGURE_TOTAL_CPUS] == UNKNOWN || of[FIGURE_FREE_CPUS] <= of[FIGURE_TOTAL_CPUS]);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        const struct queue_view *queue = &snapshot->queues[i];
        check_figures(&queue->figures);
        EXPECT(queue->figures.of[FIGURE_TOTAL_JOBS] <= of[FIGURE_TOTAL_JOBS]);
        for (size_t vo = 0; vo < queue->vo_count; vo++)
            check_figures(&queue->vos[vo].figures);
    }
}

const struct backend *site_find_backend(struct site *site, const char *name)
{
    struct error err;
    bool ambiguous;
    if (!*name || config_choose_backend(site->config, name, &err) < 0)
        return NULL;
    site->config->scheduler.replay = "the input"; /* or Grid Engine's default files are read */
    static const char *const nowhere[] = {"/dev/null", NULL};
    site->runner = runner_open(&(struct environment){.directories = nowhere}, 1);
    return collect_backend(site->runner, site->config, &ambiguous, &err);
}

static struct cluster *ask(struct site *site, const char *name)
{
    const struct backend *backend = site_find_backend(site, name);
    EXPECT(backend);
    const char *text = input_part(site->input, "wants")->bytes;
    int64_t wants = 0;
    scan_count(&text, &wants);
    struct error err = {0};
    struct cluster *cluster = collect_cluster(backend, site->runner, site->config, (unsigned)wants,
                                              NULL, &site->warnings, &err);
    EXPECT(cluster || err.message[0]);
    return cluster;
}

static void look(struct site *site)
{
    snapshot_free(site->snapshot);
    capacity_close(site->capacity);
    site->capacity = capacity_open(site->cluster);
    site->snapshot = aggregate(site->capacity, site->config);
    estimator_look(site->estimator, site->capacity,
                   is_due(site, STEP_LEARN) && estimator_can_learn(site->estimator, site->cluster));
    estimator_publish(site->estimator, site->snapshot);
    check_snapshot(site->snapshot);
    settings_apply_to_figures(site->snapshot, site->config);
}

bool site_survey(struct site *site, const char *backend)
{
    site->cluster = ask(site, backend);
    if (!site->cluster)
        return false;
    settings_apply_to_model(site->cluster, site->config, &site->warnings);
    look(site);
    return true;
}

static struct plan *make_plan(const struct site *site, const struct job *focus)
{
    return plan_make(site->capacity, site->config,
                     (struct plan_options){.focus = focus, .step_budget = 20000});
}

static void list_pending(const struct site *site, struct buffer *out)
{
    const struct pending_filter all = {NOT_FOUND, NOT_FOUND, NULL, site->estimator};
    struct plan *plan = make_plan(site, NULL);
    for (size_t i = 0; i < plan->allocation_count; i++)
        EXPECT(plan->allocations[i].start >= site->cluster->now);
    format_pending(plan, all, false, out);
    format_pending_json(plan, all, out, NULL);
    plan_free(plan);
}

static void list_nodes(const struct site *site, struct buffer *out)
{
    struct node_groups groups = node_groups_find(site->cluster, site->snapshot, NOT_FOUND);
    format_nodes(site->snapshot, &groups, ALL_NODE_STATES, false, out);
    format_nodes_json(site->snapshot, &groups, ALL_NODE_STATES, out);
    node_groups_free(&groups);
}

static void ask_what_if(const struct site *site, struct buffer *out)
{
    const struct cluster *cluster = site->cluster;
    struct job_answer of_job;
    bool found =
        cluster->job_count > 0 &&
        job_answer_find(cluster, cluster->jobs[site->input->checksum % cluster->job_count].id,
                        &of_job);
    struct plan *plan = make_plan(site, found ? &cluster->jobs[of_job.job] : NULL);
    if (found) {
        job_answer_fill(plan, site->estimator, &of_job);
        format_job_answer(plan, &of_job, out);
        format_job_answer_json(plan, &of_job, out);
    }
    struct what_if answer = what_if_submitted(
        plan, site->snapshot, site->estimator,
        (struct new_job){{2, UNKNOWN, UNKNOWN, 3600, NULL}, NOT_FOUND, NOT_FOUND, NULL});
    format_what_if(plan, &answer, false, out);
    format_what_if_json(plan, &answer, out);
    free(answer.queues);
    plan_free(plan);
}

/* Ten minutes on, every other queued job has started. What is learned must be readable. */
static void learn(struct site *site)
{
    struct cluster *cluster = site->cluster;
    cluster->now = min64(cluster->now + 600, TIME_LIMIT);
    for (size_t i = 0; i < cluster->job_count; i += 2)
        if (cluster->jobs[i].state == JOB_QUEUED) {
            cluster->jobs[i].state = JOB_RUNNING;
            cluster->jobs[i].start_time = cluster->now - 60;
        }
    look(site);

    struct buffer waits = {0}, watched = {0};
    struct error err;
    learned_state_encode(&site->estimator->learned, &waits);
    tracked_jobs_encode(&site->estimator->tracked, &watched);
    struct estimator *next = xcalloc(1, sizeof *next);
    EXPECT(learned_state_decode(&next->learned, waits.bytes, waits.length, &err) == 0);
    EXPECT(tracked_jobs_decode(&next->tracked, watched.bytes, watched.length, &err) == 0);
    estimator_close(next);
    buffer_free(&waits);
    buffer_free(&watched);
}

void site_use(struct site *site)
{
    struct buffer out = {0};
    site_publish(site, site->snapshot);
    if (is_due(site, STEP_NODES))
        list_nodes(site, &out);
    if (is_due(site, STEP_PENDING))
        list_pending(site, &out);
    if (is_due(site, STEP_ADVICE))
        ask_what_if(site, &out);
    if (is_due(site, STEP_DASHBOARD)) {
        struct plan *plan = plan_make(site->capacity, site->config,
                                      (struct plan_options){.step_budget = 200000000});
        dashboard_add_page(&out, &(struct dashboard){.config = site->config,
                                                     .now = site->cluster->now,
                                                     .plan = plan,
                                                     .snapshot = site->snapshot,
                                                     .last_answer_time = UNKNOWN});
        plan_free(plan);
    }
    if (is_due(site, STEP_LEARN))
        learn(site);
    buffer_free(&out);
}
