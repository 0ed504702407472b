#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/check/checks.h"
#include "ldif/ldif.h"

#define GROUPS_SHOWN 10

void check_queues(struct findings *findings, const struct config *config,
                  const struct cluster *cluster)
{
    const char **listed = xcalloc(cluster->queue_count + 1, sizeof *listed);
    size_t count = 0, published = 0;
    for (size_t i = 0; i < cluster->queue_count; i++) {
        const struct queue *queue = &cluster->queues[i];
        const struct queue_config *settings = config_find_queue(config, queue->name);
        if (queue->listed)
            listed[count++] = queue->name;
        published += queue->listed && !(settings && settings->hidden);
    }
    finding(findings, published ? SEVERITY_OK : SEVERITY_WARNING, "%zu of %zu queues are published",
            published, count);

    const char **unmatched = config_unmatched_queues(config, listed);
    for (size_t i = 0; unmatched[i]; i++) {
        const char *name = unmatched[i];
        finding(findings, SEVERITY_WARNING,
                "[queue %s] is configured, but the scheduler has no such queue", name);
        if (count > 0)
            remedy(findings, "remove the section, or correct its name; the nearest is %s",
                   text_nearest(name, listed));
    }
    free(unmatched);
    free(listed);
}

struct stray_group {
    const char *name;
    int64_t jobs;
};

static int by_jobs_falling(const void *left, const void *right)
{
    const struct stray_group *a = left, *b = right;
    return a->jobs != b->jobs ? (a->jobs < b->jobs ? 1 : -1) : strcmp(a->name, b->name);
}

/* The groups that have live jobs outside every VO, the largest first. */
static struct stray_group *find_strays(const struct cluster *cluster, size_t *count)
{
    struct intern_table names = {0};
    struct stray_group *groups = NULL;
    *count = 0;
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        const struct owner *owner = &cluster->owners[job->owner];
        if (owner->vo != NOT_FOUND || owner->foreign || job->state == JOB_FINISHED)
            continue;
        const char *name = *owner->group ? owner->group : "(unknown)";
        uint32_t number = intern_add(&names, name);
        if (number >= *count)
            *APPEND(groups, *count) = (struct stray_group){name, 0};
        groups[number].jobs += job->tasks;
    }
    intern_free(&names);
    if (groups)
        qsort(groups, *count, sizeof *groups, by_jobs_falling);
    return groups;
}

void check_vos(struct findings *findings, const struct cluster *cluster)
{
    size_t count;
    struct stray_group *strays = find_strays(cluster, &count);
    struct buffer list = {0};
    for (size_t i = 0; i < count && i < GROUPS_SHOWN; i++)
        buffer_printf(&list, "%s%s (%" PRId64 ")", i ? ", " : "", strays[i].name, strays[i].jobs);
    if (count > GROUPS_SHOWN)
        buffer_printf(&list, " and %zu more", count - GROUPS_SHOWN);

    if (cluster->vo_count == 0)
        finding(findings, SEVERITY_WARNING,
                "no VO is configured, and every grid client selects by VO");
    if (count > 0)
        finding(findings, SEVERITY_WARNING, "groups with jobs but no VO: %s", list.bytes);
    if (cluster->vo_count == 0 || count > 0)
        remedy(findings, "add a section [vo NAME] with groups = GROUP, ... for each VO");
    else
        finding(findings, SEVERITY_OK, "every job belongs to a VO");
    buffer_free(&list);
    free(strays);
}

/* For the caller to free. */
static char *words_of_slots(struct capacity *capacity, uint32_t queue, uint32_t vo)
{
    struct verdict verdict = capacity_judge_vo(capacity, queue, vo, DEFAULT_JOB);
    char *why = verdict_words(capacity->cluster, &verdict);
    char *words = verdict.starts_now == UNKNOWN
                      ? xasprintf("unknown slots: it %s", why)
                      : xasprintf("%" PRId64 " slot%s: it %s", verdict.starts_now,
                                  verdict.starts_now == 1 ? "" : "s", why);
    free(why);
    return words;
}

/* VOs that fare alike share a line. */
static void check_slots(struct findings *findings, struct capacity *capacity,
                        const struct queue_view *queue)
{
    struct intern_table answers = {0};
    struct buffer *vos = xcalloc(queue->vo_count + 1, sizeof *vos);
    for (size_t i = 0; i < queue->vo_count || i == 0; i++) {
        char *words =
            words_of_slots(capacity, queue->queue, queue->vo_count ? queue->vos[i].vo : NOT_FOUND);
        struct buffer *alike = &vos[intern_add(&answers, words)];
        buffer_printf(alike, "%s%s", alike->length ? ", " : "",
                      queue->vo_count ? queue->vos[i].name : "anyone");
        free(words);
    }
    for (size_t i = 0; i < answers.count; i++) {
        finding(findings, SEVERITY_OK, "%s gives %s %s", queue->name,
                answers.count == 1 && queue->vo_count > 1 ? "each VO" : vos[i].bytes,
                answers.items[i].text);
        buffer_free(&vos[i]);
    }
    free(vos);
    intern_free(&answers);
}

void check_policy(struct findings *findings, struct capacity *capacity,
                  const struct snapshot *snapshot)
{
    static const char *const lead_ins[] = {
        [POLICY_READ] = "policy read",
        [POLICY_UNREAD] = "policy not read",
        [POLICY_UNJUDGED] = "policy that the figures ignore",
    };
    const struct cluster *cluster = capacity->cluster;
    for (const struct policy_note *note = cluster->notes;
         note != END_OF(cluster->notes, cluster->note_count); note++)
        finding(findings, note->kind == POLICY_READ ? SEVERITY_OK : SEVERITY_WARNING, "%s: %s",
                lead_ins[note->kind], note->text);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        check_slots(findings, capacity, &snapshot->queues[i]);
}

void check_placeholders(struct findings *findings, const struct config *config,
                        const struct snapshot *snapshot)
{
    struct buffer keys = {0};
    if (ldif_list_placeholders(snapshot, config, &keys) == 0) {
        finding(findings, SEVERITY_OK, "the LDIF has every fact that its schemas demand");
    } else {
        finding(findings, SEVERITY_WARNING,
                "the LDIF has placeholders for facts that no scheduler tells");
        remedy(findings, "set these in [ce]: %s", keys.bytes);
    }
    buffer_free(&keys);
}
