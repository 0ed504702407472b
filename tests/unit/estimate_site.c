#include "estimate_site.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

struct cluster *site_new(int64_t now)
{
    struct cluster *site = cluster_new(now);
    static const char *const vos[] = {"atlas", "cms"};
    for (uint32_t i = 0; i < COUNT_OF(vos); i++) {
        uint32_t member = cluster_owner(site, "", vos[i], "");
        site->owners[member].vo = i;
        struct vo *vo = APPEND(site->vos, site->vo_count);
        *vo = (struct vo){.name = vos[i], .job_size = DEFAULT_JOB};
        *APPEND(vo->members.owners, vo->members.count) = member;
    }
    *APPEND(site->outsiders.owners, site->outsiders.count) = 0;
    return site;
}

struct queue *site_queue(struct cluster *site, const char *name)
{
    uint32_t index = cluster_queue(site, name);
    struct queue *queue = &site->queues[index];
    if (!queue->listed)
        queue->status = STATUS_PRODUCTION;
    queue->listed = true;
    return queue;
}

static uint32_t set_of(struct cluster *site, const char *names)
{
    uint32_t members[8];
    size_t count = 0;
    char *text = xstrdup(names), *cursor = text;
    for (const char *name; (name = text_next_word(&cursor, ","));) {
        site_queue(site, name);
        members[count++] = cluster_queue(site, name);
    }
    free(text);
    return cluster_queue_set(site, members, count);
}

void site_nodes(struct cluster *site, const char *queues, int64_t cpus, int64_t free_cpus)
{
    struct node node = node_of_cpus("", cpus, free_cpus);
    node.queues = set_of(site, queues);
    cluster_add_node(site, &node);
}

void site_route(struct cluster *site, const char *name, const char *destinations)
{
    uint32_t set = set_of(site, destinations);
    site_queue(site, name)->routes = true;
    site_queue(site, name)->destinations = site->queue_sets[set].members;
    site_queue(site, name)->destination_count = site->queue_sets[set].count;
}

struct job *site_queued(struct cluster *site, const char *queues, uint32_t tasks, int64_t age_s)
{
    char id[32];
    snprintf(id, sizeof id, "%zu", site->job_count + 1);
    struct job job = job_blank();
    job.id = id;
    job.queues = set_of(site, queues);
    job.tasks = tasks;
    job.submit_time = site->now - age_s;
    job.walltime_s = INT64_C(4) * HOUR_S;
    struct error err;
    ck_assert_int_eq(cluster_add_job(site, &job, &err), 0);
    return &site->jobs[site->job_count - 1];
}

struct job *site_running(struct cluster *site, const char *queue, uint32_t tasks, int64_t wait_s,
                         int64_t elapsed_s)
{
    struct job *job = site_queued(site, queue, tasks, wait_s + elapsed_s);
    job->state = JOB_RUNNING;
    job->start_time = site->now - elapsed_s;
    return job;
}

void site_give(struct cluster *site, struct job *job, const char *vo)
{
    job->owner = cluster_owner(site, "", vo, "");
}

struct snapshot *site_snapshot(struct cluster *site)
{
    cluster_sum_queue_cpus(site);
    struct snapshot *snapshot = snapshot_new(site->now, "test", "test", NULL);
    for (uint32_t i = 0; i < site->queue_count; i++) {
        struct queue_view *view = snapshot_add_queue(snapshot, site->queues[i].name);
        view->queue = i;
        view->figures.of[FIGURE_STATUS] = site->queues[i].status;
        for (uint32_t vo = 0; vo < site->vo_count; vo++)
            *snapshot_add_vo(snapshot, view, site->vos[vo].name) =
                (struct vo_view){site->vos[vo].name, vo, view->figures, .why_no_slots = ""};
    }
    return snapshot;
}

struct wait_estimate site_published(const struct snapshot *snapshot, const char *queue,
                                    const char *vo)
{
    const struct queue_view *view = snapshot->queues;
    while (!text_equal(view->name, queue))
        view++;
    const int64_t *of = vo ? view->vos[text_equal(vo, "cms")].figures.of : view->figures.of;
    struct wait_estimate wait = {of[FIGURE_ESTIMATED_RESPONSE_TIME],
                                 of[FIGURE_WORST_RESPONSE_TIME]};
    ck_assert_int_le(wait.typical_s, wait.worst_s);
    ck_assert_int_eq(wait.typical_s == UNKNOWN, wait.worst_s == UNKNOWN);
    return wait;
}

struct wait_estimate site_wait(struct cluster *site, const char *queue, const char *vo)
{
    struct snapshot *snapshot = site_snapshot(site);
    struct warnings warnings = {0};
    struct capacity *capacity = capacity_open(site);
    estimate_response_times(capacity, NULL, snapshot, &warnings);
    capacity_close(capacity);
    ck_assert_uint_eq(warnings.count, 0);
    struct wait_estimate wait = site_published(snapshot, queue, vo);
    snapshot_free(snapshot);
    return wait;
}

static void add_steady_jobs(struct cluster *site, const char *vo, int64_t offset_s, int64_t wait_s)
{
    const int64_t run_s = INT64_C(2) * HOUR_S;
    int64_t first = max64(0, (site->now - SITE_TIME - wait_s - run_s) / 300);
    for (int64_t submit = SITE_TIME + 300 * first + offset_s; submit < site->now; submit += 300) {
        int64_t age_s = site->now - submit;
        if (age_s > wait_s + run_s)
            continue;
        struct job *job = age_s <= wait_s ? site_queued(site, "q", 1, age_s)
                                          : site_running(site, "q", 1, wait_s, age_s - wait_s);
        char *id = xasprintf("%lld", (long long)submit);
        job->id = arena_strdup(&site->arena, id);
        free(id);
        site_give(site, job, vo);
    }
}

struct cluster *steady_site(int64_t now, int64_t atlas_wait_s, int64_t cms_wait_s)
{
    struct cluster *site = site_new(now);
    site_nodes(site, "q", 10000, 9950);
    add_steady_jobs(site, "atlas", 100, atlas_wait_s);
    add_steady_jobs(site, "cms", 200, cms_wait_s);
    return site;
}

struct wait_estimate site_train(struct estimator *estimator, struct cluster *site, const char *vo)
{
    struct snapshot *snapshot = site_snapshot(site);
    struct capacity *capacity = capacity_open(site);
    estimator_look(estimator, capacity, estimator_can_learn(estimator, site));
    estimator_publish(estimator, snapshot);
    capacity_close(capacity);
    struct wait_estimate wait = site_published(snapshot, "q", vo);
    snapshot_free(snapshot);
    cluster_free(site);
    return wait;
}
