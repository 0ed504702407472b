#include "backends/sge/requests.h"

#include <stdlib.h>
#include <string.h>

#include "backends/sge/pattern.h"

void sge_add_request(struct sge_requests *requests, const char *text)
{
    uint32_t number = intern_add(&requests->texts, text);
    buffer_add(&requests->current, &number, sizeof number);
}

uint32_t sge_end_requests(struct sge_requests *requests)
{
    if (requests->current.length == 0)
        sge_add_request(requests, "*");
    uint32_t number =
        intern_add_bytes(&requests->lists, requests->current.bytes, requests->current.length);
    buffer_truncate(&requests->current, 0);
    return number;
}

void sge_requested_groups(const struct sge_requests *requests, struct intern_table *expressions)
{
    for (size_t i = 0; i < requests->texts.count; i++) {
        const char *at = strchr(requests->texts.items[i].text, '@');
        if (at && at[1] == '@')
            intern_add(expressions, at + 1);
    }
}

/* The matching of one request. */
struct match {
    const struct sge_hosts *hosts;
    enum {
        UNWANTED,
        WANTED,
        REACHED
    } * queues;
    bool open;
};

static void reach_host(struct match *match, uint32_t host)
{
    const struct sge_hosts *hosts = match->hosts;
    const struct sge_instance *instance = sge_first_instance(hosts, &hosts->items[host]);
    for (; instance; instance = sge_next_instance(hosts, instance))
        if (match->queues[instance->queue] != UNWANTED) {
            match->queues[instance->queue] = REACHED;
            match->open |= sge_is_open(instance->condition);
        }
}

static void reach_groups(struct match *match, const struct sge_groups *groups,
                         const char *expression)
{
    for (size_t i = 0; i < groups->names.count; i++)
        if (sge_pattern_matches_host(expression, groups->names.items[i].text))
            for (size_t member = 0; member < groups->items[i].host_count; member++)
                reach_host(match, groups->items[i].hosts[member]);
}

/* Compares each host's name up to the first of `ends`. Gives whether any matched. */
static bool reach_matching_hosts(struct match *match, const char *expression, const char *ends)
{
    const struct intern_table *names = &match->hosts->names;
    bool found = false;
    for (uint32_t host = 0; host < names->count; host++) {
        char *name = xstrndup(names->items[host].text, strcspn(names->items[host].text, ends));
        if (sge_pattern_matches_host(expression, name)) {
            reach_host(match, host);
            found = true;
        }
        free(name);
    }
    return found;
}

static void reach_hosts(struct match *match, const char *expression)
{
    uint32_t host = intern_find(&match->hosts->names, expression);
    if (host != NOT_FOUND)
        reach_host(match, host);
    else if (!reach_matching_hosts(match, expression, ""))
        reach_matching_hosts(match, expression, "."); /* a cell with ignore_fqdn */
}

/* Without a host, a request reaches each wanted queue that has an instance. */
static void reach_anywhere(struct match *match)
{
    const struct cluster *cluster = match->hosts->cluster;
    for (size_t i = 0; i < cluster->queue_count; i++)
        if (match->queues[i] == WANTED && sge_has_instance(&cluster->queues[i])) {
            match->queues[i] = REACHED;
            match->open |= cluster->queues[i].status == STATUS_PRODUCTION;
        }
}

static void want_queues(struct match *match, const char *expression)
{
    const struct cluster *cluster = match->hosts->cluster;
    uint32_t named = cluster_find_queue(cluster, expression);
    if (named != NOT_FOUND)
        match->queues[named] = WANTED;
    for (size_t i = 0; named == NOT_FOUND && i < cluster->queue_count; i++)
        if (sge_pattern_matches(expression, cluster->queues[i].name))
            match->queues[i] = WANTED;
}

static struct sge_reach reach_of_request(const char *text, const struct sge_hosts *hosts,
                                         const struct sge_groups *groups)
{
    struct cluster *cluster = hosts->cluster;
    struct match match = {hosts, xcalloc(cluster->queue_count, sizeof *match.queues), false};
    char *queue_part = xstrdup(text), *host_part = strchr(queue_part, '@');
    if (host_part)
        *host_part++ = '\0';
    want_queues(&match, queue_part);
    if (!host_part)
        reach_anywhere(&match);
    else if (*host_part == '@')
        reach_groups(&match, groups, host_part);
    else
        reach_hosts(&match, sge_fold_host(host_part));

    uint32_t *members = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        if (match.queues[i] == REACHED)
            *APPEND(members, count) = i;
    struct sge_reach reach = {cluster_queue_set(cluster, members, count), match.open};
    free(members);
    free(queue_part);
    free(match.queues);
    return reach;
}

static struct sge_reach reach_of_list(const struct intern_key *list,
                                      const struct sge_reach *of_request, struct cluster *cluster)
{
    uint32_t *members = NULL, request;
    size_t count = 0;
    bool open = false;
    for (size_t at = 0; at < list->length; at += sizeof request) {
        memcpy(&request, list->text + at, sizeof request);
        const struct queue_set *set = &cluster->queue_sets[of_request[request].queues];
        for (size_t i = 0; i < set->count; i++)
            *APPEND(members, count) = set->members[i];
        open |= of_request[request].open;
    }
    struct sge_reach reach = {cluster_queue_set(cluster, members, count), open};
    free(members);
    return reach;
}

struct sge_reach *sge_match_requests(const struct sge_requests *requests,
                                     const struct sge_hosts *hosts, const struct sge_groups *groups)
{
    struct sge_reach *of_request = xcalloc(requests->texts.count, sizeof *of_request);
    struct sge_reach *of_list = xcalloc(requests->lists.count, sizeof *of_list);
    for (size_t i = 0; i < requests->texts.count; i++)
        of_request[i] = reach_of_request(requests->texts.items[i].text, hosts, groups);
    for (size_t i = 0; i < requests->lists.count; i++)
        of_list[i] = reach_of_list(&requests->lists.items[i], of_request, hosts->cluster);
    free(of_request);
    return of_list;
}

void sge_requests_free(struct sge_requests *requests)
{
    intern_free(&requests->texts);
    intern_free(&requests->lists);
    buffer_free(&requests->current);
}
