/* Policy by user and group: who may submit, their slots in the cluster and on each host, and the
 * order of their jobs. The queues' own limits on a host are here too, as they count the same way.
 */
#include <math.h>
#include <stdlib.h>

#include "backends/lsf/site.h"
#include "base/number.h"
#include "base/text.h"

/* A row of busers: a user, a group, or the default for users. */
struct row {
    const char *name;
    int64_t most, used;   /* slots */
    double slots_per_cpu; /* JL/P, or NAN */
    bool is_group;
    uint32_t among; /* an owner set, once a limit needs it; else NOT_FOUND */
};

struct lsf_users {
    struct lsf_site *site;
    enum lsf_outcome limits, groups, job_hosts;
    struct lsf_table table;
    struct row *rows, usual; /* the latter is that of `default` */
    size_t row_count;
    bool has_group_header, has_host_header;
    struct intern_table group_names;
    const char **members; /* of each group: its words */
};

static int read_user(void *context, char *line, struct error *err)
{
    struct lsf_users *users = context;
    const char *cell[5];
    int result = lsf_table_read(&users->table, line, cell, err);
    if (result <= 0)
        return result;
    struct row row = {.name = arena_strndup(&users->site->arena, cell[0], strcspn(cell[0], "/")),
                      .slots_per_cpu = lsf_parse_amount(cell[4]),
                      .among = NOT_FOUND};
    int64_t all, pending;
    if (lsf_cell_limit(cell[1], "MAX", &row.most, err) < 0 ||
        lsf_cell_count(cell[2], "NJOBS", &all, err) < 0 ||
        lsf_cell_count(cell[3], "PEND", &pending, err) < 0)
        return -1;
    row.used = max64(all - pending, 0);
    *(text_equal(row.name, "default") ? &users->usual : APPEND(users->rows, users->row_count)) =
        row;
    return 0;
}

static int end_users(void *context, struct error *err)
{
    return lsf_table_end(&((struct lsf_users *)context)->table, err);
}

static int read_group(void *context, char *line, struct error *err)
{
    (void)err;
    struct lsf_users *users = context;
    if (!users->has_group_header) {
        users->has_group_header = text_starts_with(line, "GROUP_NAME");
        return 0;
    }
    const char *name = text_next_word(&line, " \t/");
    size_t known = users->group_names.count;
    if (name && intern_add(&users->group_names, name) == known) /* "( ADMIN )" may end the row */
        *APPEND(users->members, known) =
            arena_strndup(&users->site->arena, line, strcspn(line, "("));
    return 0;
}

static int end_groups(void *context, struct error *err)
{
    return ((struct lsf_users *)context)->has_group_header
               ? 0
               : fail(err, "found no header that starts with GROUP_NAME");
}

/* QUEUE|STAT|EXEC_HOST */
static int read_job_hosts(void *context, char *line, struct error *err)
{
    struct lsf_users *users = context;
    char *field[3];
    size_t count = text_split(line, '|', field, COUNT_OF(field));
    if (!users->has_host_header)
        users->has_host_header = count == 3 && text_equal(text_trim(field[0]), "QUEUE");
    else if (count == 3)
        lsf_add_uses(users->site, field[2],
                     (struct lsf_use){
                         .queue = cluster_find_queue(users->site->cluster, text_trim(field[0]))});
    else if (*field[0])
        return fail(err, "expected 3 fields, found %zu after '%.80s'", count, field[0]);
    return 0;
}

static int end_job_hosts(void *context, struct error *err)
{
    return ((struct lsf_users *)context)->has_host_header
               ? 0
               : fail(err, "found no header that starts with QUEUE");
}

static bool limits_each_host(const struct lsf_queue *queue)
{
    return queue->host_slots != UNLIMITED || !isnan(queue->slots_per_cpu);
}

struct lsf_users *lsf_ask_users(struct lsf_site *site)
{
    static const char *const headings[] = {"USER/GROUP", "MAX", "NJOBS", "PEND", "JL/P", NULL};
    static const char *const limits[] = {"busers", "all", NULL};
    static const char *const groups[] = {"bugroup", "-w", "-r", NULL};
    static const char *const job_hosts[] = {
        "bjobs", "-u", "all", "-o", "queue stat exec_host delimiter='|'", NULL};
    struct lsf_users *users = xcalloc(1, sizeof *users);
    *users = (struct lsf_users){.site = site,
                                .table = {.headings = headings, .required = 4},
                                .usual = {.most = UNLIMITED, .slots_per_cpu = NAN}};
    lsf_ask(site,
            (struct command){limits, .on_line = read_user, .on_end = end_users, .context = users},
            NULL, &users->limits);
    lsf_ask(site,
            (struct command){groups, .may_be_cached = true, .on_line = read_group,
                             .on_end = end_groups, .context = users},
            "group defined", &users->groups);
    bool needs_hosts = false;
    for (size_t i = 0; i < site->queue_count; i++)
        needs_hosts |= limits_each_host(&site->queues[i]) && site->queues[i].totals.started_slots;
    if (needs_hosts && site->listing.form == LSF_ROWS)
        lsf_ask(site,
                (struct command){job_hosts, .on_line = read_job_hosts, .on_end = end_job_hosts,
                                 .context = users},
                "No unfinished job", &users->job_hosts);
    return users;
}

/* A list of users, being turned into terms. */
struct user_list {
    struct owner_term *terms;
    size_t count;
    bool has_all, needs_groups;
    struct intern_table groups; /* that it has named, as each may be long */
};

/* Words are all, USER or GROUP/, with ~ before them. bugroup -r leaves no group in a group. */
/* NOLINTNEXTLINE(misc-no-recursion): one level deep */
static void add_words(const struct lsf_users *users, const char *words, bool in_group,
                      bool excluded, struct user_list *list)
{
    char *rest = arena_strdup(&users->site->arena, strstr(words, "all users") ? "all" : words);
    for (char *word; (word = text_next_word(&rest, " \t"));) {
        bool negated = *word == '~', is_group = strchr(word, '/') != NULL;
        word += negated;
        word[strcspn(word, "/@")] = '\0';
        uint32_t group = is_group && !in_group && users->groups == LSF_READ
                             ? intern_find(&users->group_names, word)
                             : NOT_FOUND;
        list->needs_groups |= is_group;
        if (group != NOT_FOUND) {
            size_t known = list->groups.count;
            if (intern_add(&list->groups, word - negated) == known)
                add_words(users, users->members[group], true, negated, list);
        } else if (text_equal(word, "all") && !negated && !excluded) {
            list->has_all = true;
        } else if (!negated || !excluded) {
            *APPEND(list->terms, list->count) = (struct owner_term){
                is_group ? HOLDER_ANY_GROUP : HOLDER_USER, word, negated || excluded};
        }
    }
}

/* The caller frees its terms. */
static struct user_list list_users(const struct lsf_users *users, const char *words, bool in_group)
{
    struct user_list list = {0};
    add_words(users, words, in_group, false, &list);
    intern_free(&list.groups);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++)
        if (!list.has_all || list.terms[i].excludes)
            list.terms[kept++] = list.terms[i];
    list.count = kept;
    return list;
}

static void add_access(const struct lsf_users *users, const struct lsf_queue *queue)
{
    struct user_list list = list_users(users, queue->users ? queue->users : "", false);
    if (!list.needs_groups || users->groups == LSF_READ)
        cluster_admit_only(users->site->cluster, queue->alone, list.terms, list.count, "USERS");
    else if (users->groups == LSF_FAILED)
        lsf_add_unknown_limit(users->site, queue->alone, RESOURCE_JOBS, "USERS");
    free(list.terms);
}

static uint32_t set_of_user(struct cluster *cluster, const char *name)
{
    return cluster_owner_set(cluster, &(struct owner_term){HOLDER_USER, name, false}, 1, EVERYONE);
}

/* NOT_FOUND unless bugroup lists it. */
static uint32_t set_of_group(const struct lsf_users *users, const char *name)
{
    uint32_t group = users->groups == LSF_READ ? intern_find(&users->group_names, name) : NOT_FOUND;
    if (group == NOT_FOUND)
        return NOT_FOUND;
    struct user_list list = list_users(users, users->members[group], true);
    uint32_t set = list.count > 0 || list.has_all
                       ? cluster_owner_set(users->site->cluster, list.terms, list.count, EVERYONE)
                       : set_of_user(users->site->cluster, name); /* it has no members */
    free(list.terms);
    return set;
}

/* A user is bound by its own row, or else by the default, and by the rows of all its groups. */
static void add_slot_limits(struct lsf_users *users)
{
    struct cluster *cluster = users->site->cluster;
    struct limit limit = {LIMIT_RUNNING,
                          RESOURCE_CORES,
                          users->usual.most,
                          ALL_QUEUES,
                          .holder = HOLDER_USER,
                          .counts_suspended = true,
                          .source = "MAX_JOBS in lsb.users"};
    if (limit.most != UNLIMITED)
        cluster_add_limit(cluster, &limit);
    limit.use_is_given = true;
    bool may_be_group = false;
    for (struct row *row = users->rows; row != END_OF(users->rows, users->row_count); row++) {
        bool limits = row->most != UNLIMITED || !isnan(row->slots_per_cpu);
        row->is_group =
            users->groups == LSF_READ && intern_find(&users->group_names, row->name) != NOT_FOUND;
        may_be_group |= limits && users->groups == LSF_FAILED;
        if (row->is_group && limits)
            row->among = set_of_group(users, row->name);
        if (row->most == (row->is_group ? UNLIMITED : users->usual.most))
            continue;
        limit.most = row->most;
        limit.used = row->used;
        limit.among = row->is_group ? row->among : EVERYONE;
        limit.holder = row->is_group ? HOLDER_ALL : HOLDER_USER;
        limit.name = row->is_group ? NULL : row->name;
        cluster_add_limit(cluster, &limit);
    }
    if (may_be_group)
        lsf_add_unknown_limit(users->site, ALL_QUEUES, RESOURCE_JOBS, limit.source);
}

/* One node, with the slots that jobs hold on it. */
struct host_view {
    uint32_t node;
    const struct lsf_host *host;
    const struct lsf_use *uses, *end;
    bool knows_queues, knows_users; /* of those jobs */
};

/* A limit for each of a host's slots is rounded up. */
static int64_t slots_by_ratio(const struct host_view *view, double slots_per_cpu)
{
    int64_t cpus = view->host->node.size.of[RESOURCE_CORES];
    if (isnan(slots_per_cpu) || cpus == UNKNOWN)
        return UNLIMITED;
    return (int64_t)fmin(ceil(fmax(slots_per_cpu, 0) * (double)cpus - 1e-6), CORES_LIMIT);
}

/* Lets the jobs of a queue, or of all with NOT_FOUND, and of some owners hold `most` slots here. */
static void cap_slots(struct lsf_site *site, const struct host_view *view, uint32_t queue,
                      uint32_t among, int64_t most)
{
    if (most == UNLIMITED)
        return;
    const struct cluster *cluster = site->cluster;
    int64_t held = 0;
    for (const struct lsf_use *use = view->uses; use != view->end; use++)
        if ((queue == NOT_FOUND || use->queue == queue) &&
            owner_set_holds(cluster, among, &cluster->owners[use->owner]))
            held += use->slots;
    /* bhosts has the last word on how many are in use. */
    struct node_rule rule = {.resource = RESOURCE_CORES,
                             .amount = max64(most - min64(held, view->host->used_slots), 0),
                             .queues = queue == NOT_FOUND ? ALL_QUEUES : site->queues[queue].alone,
                             .among = among};
    lsf_cap_node(site, view->node, rule);
    bool is_known = queue == NOT_FOUND ? view->knows_users : view->knows_queues;
    if (!is_known && view->host->used_slots > 0 &&
        most < view->host->node.size.of[RESOURCE_CORES]) {
        rule.amount = UNKNOWN;
        lsf_cap_node(site, view->node, rule);
    }
}

static void cap_queues(struct lsf_site *site, const struct host_view *view)
{
    const struct cluster *cluster = site->cluster;
    /* In the Lava family, a job that waits to resume keeps out queues of no higher priority. */
    int64_t resuming = INT64_MIN;
    for (const struct lsf_use *use = view->uses; site->is_lava && use != view->end; use++)
        if (use->suspended_by_system && status_starts(cluster->queues[use->queue].status))
            resuming = max64(resuming, cluster->queues[use->queue].priority);
    const struct queue_set *set = &cluster->queue_sets[cluster->nodes[view->node].queues];
    for (size_t i = 0; i < set->count; i++) {
        const struct lsf_queue *queue = &site->queues[set->members[i]];
        struct host_view own = *view;
        own.knows_queues |= queue->totals.started_slots == 0;
        cap_slots(site, &own, set->members[i], EVERYONE,
                  cluster->queues[set->members[i]].priority <= resuming
                      ? 0
                      : min64(queue->host_slots, slots_by_ratio(view, queue->slots_per_cpu)));
    }
}

static bool same_ratio(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

/* Limits that each user has alike on a host. */
struct user_caps {
    struct row **special; /* groups with a JL/P, and users whose JL/P is not the default's */
    size_t special_count;
    uint32_t ordinary; /* the set of all other users */
};

static void cap_users(const struct lsf_users *users, const struct user_caps *caps,
                      const struct host_view *view)
{
    struct lsf_site *site = users->site;
    struct cluster *cluster = site->cluster;
    int64_t any = view->host->user_slots;
    int64_t usual = min64(any, slots_by_ratio(view, users->usual.slots_per_cpu));
    for (size_t i = 0; i < caps->special_count; i++) {
        const struct row *row = caps->special[i];
        cap_slots(site, view, NOT_FOUND, row->among,
                  min64(row->is_group ? UNLIMITED : any, slots_by_ratio(view, row->slots_per_cpu)));
    }
    struct host_view newcomer = *view;
    newcomer.end = newcomer.uses;
    cap_slots(site, &newcomer, NOT_FOUND, caps->ordinary, usual);
    for (const struct lsf_use *use = view->uses; usual != UNLIMITED && use != view->end; use++) {
        const struct owner *owner = &cluster->owners[use->owner];
        if ((use == view->uses || use[-1].owner != use->owner) && *owner->user &&
            owner_set_holds(cluster, caps->ordinary, owner))
            cap_slots(site, view, NOT_FOUND, set_of_user(cluster, owner->user), usual);
    }
}

static struct user_caps find_user_caps(struct lsf_users *users)
{
    struct cluster *cluster = users->site->cluster;
    struct user_caps caps = {0};
    struct user_list others = {0};
    for (struct row *row = users->rows; row != END_OF(users->rows, users->row_count); row++) {
        if (same_ratio(row->slots_per_cpu, row->is_group ? NAN : users->usual.slots_per_cpu))
            continue;
        *APPEND(caps.special, caps.special_count) = row;
        if (row->is_group)
            continue;
        row->among = set_of_user(cluster, row->name);
        *APPEND(others.terms, others.count) = (struct owner_term){HOLDER_USER, row->name, true};
    }
    caps.ordinary = cluster_owner_set(cluster, others.terms, others.count, EVERYONE);
    free(others.terms);
    return caps;
}

static int compare_uses(const void *left, const void *right)
{
    const struct lsf_use *a = left, *b = right;
    if (a->host != b->host)
        return a->host < b->host ? -1 : 1;
    return (a->owner > b->owner) - (a->owner < b->owner);
}

static void add_host_limits(struct lsf_users *users)
{
    struct lsf_site *site = users->site;
    struct lsf_listing *listing = &site->listing;
    for (struct lsf_use *use = listing->uses; use != END_OF(listing->uses, listing->use_count);
         use++)
        use->host = intern_find(&site->host_names, listing->used_hosts.items[use->host].text);
    if (listing->use_count > 1)
        qsort(listing->uses, listing->use_count, sizeof *listing->uses, compare_uses);

    struct user_caps caps = find_user_caps(users);
    /* A recording without the jobs' hosts is taken to have none there. */
    struct host_view view = {.end = listing->uses,
                             .knows_queues = users->job_hosts != LSF_FAILED,
                             .knows_users = listing->form != LSF_ROWS || users->limits != LSF_READ};
    for (uint32_t number = 0; number < site->host_names.count; number++) {
        view.host = &site->hosts[number];
        view.node = view.host->index;
        view.uses = view.end;
        while (view.end != END_OF(listing->uses, listing->use_count) && view.end->host == number)
            view.end++;
        if (view.node == NOT_FOUND || view.host->node.free.of[RESOURCE_CORES] == 0)
            continue;
        cap_queues(site, &view);
        cap_users(users, &caps, &view);
    }
    free(caps.special);
}

/* The dynamic priority of the user, or of the first group that has the user. */
static double share_priority(const struct lsf_users *users, const struct lsf_queue *queue,
                             const char *user)
{
    double priority = NAN;
    for (const struct lsf_share *share = queue->shares;
         share != END_OF(queue->shares, queue->share_count); share++) {
        if (text_equal(share->name, user))
            return share->priority;
        uint32_t group =
            users->groups == LSF_READ ? intern_find(&users->group_names, share->name) : NOT_FOUND;
        const char *members = group == NOT_FOUND ? "" : users->members[group];
        for (const char *at = members; *user && (at = strstr(at, user)); at++)
            if ((at == members || at[-1] == ' ') && strchr(" ", at[strlen(user)]))
                priority = isnan(priority) ? share->priority : priority;
        if (text_equal(share->name, "others") && isnan(priority))
            priority = share->priority;
    }
    return priority;
}

/* Among queues of one priority, jobs start as they are listed. That is by age unless btop or a
 * job's priority says otherwise, and only then is a job given a priority here. */
static void order_jobs(const struct lsf_users *users)
{
    const struct lsf_site *site = users->site;
    struct cluster *cluster = site->cluster;
    struct level {
        uint32_t peer; /* the first queue of the same priority, which holds the rest */
        int64_t later_submitted, steps;
    } *levels = xcalloc(site->queue_count, sizeof *levels);
    for (uint32_t i = 0; i < site->queue_count; i++) {
        levels[i].later_submitted = UNLIMITED;
        while (cluster->queues[levels[i].peer].priority != cluster->queues[i].priority)
            levels[i].peer++;
    }
    struct intern_table sharers = {0};
    double *priorities = NULL;
    for (size_t i = cluster->job_count; i-- > 0;) {
        struct job *job = &cluster->jobs[i];
        const uint32_t key[] = {lsf_queue_of(cluster, job), job->owner};
        if ((job->state != JOB_QUEUED && job->state != JOB_DEFERRED) || key[0] >= site->queue_count)
            continue;
        if (site->queues[key[0]].has_fair_share) {
            size_t known = sharers.count;
            uint32_t number = intern_add_bytes(&sharers, key, sizeof key);
            if (number >= known)
                *APPEND(priorities, known) =
                    share_priority(users, &site->queues[key[0]], cluster->owners[job->owner].user);
            job->priority = priorities[number];
            continue;
        }
        struct level *level = &levels[levels[key[0]].peer];
        level->steps += job->submit_time > level->later_submitted;
        level->later_submitted = job->submit_time;
        job->priority = level->steps > 0 ? (double)level->steps : NAN;
    }
    intern_free(&sharers);
    free(priorities);
    free(levels);
}

void lsf_describe_users(struct lsf_users *users)
{
    struct lsf_site *site = users->site;
    if (users->limits != LSF_READ) {
        users->row_count = 0;
        users->usual = (struct row){.most = UNLIMITED, .slots_per_cpu = NAN};
    }
    if (users->limits == LSF_FAILED)
        cluster_add_limit(site->cluster, &(struct limit){.most = UNKNOWN,
                                                         .queues = ALL_QUEUES,
                                                         .keeps_waits = !runner_has_program(
                                                             site->query->runner, "busers"),
                                                         .source = "lsb.users"});
    for (size_t i = 0; i < site->queue_count; i++)
        add_access(users, &site->queues[i]);
    add_slot_limits(users);
    add_host_limits(users);
    order_jobs(users);
    /* Where users differ, one who has no jobs may be the best placed of its VO. */
    for (size_t i = 0; site->cluster->holders >> HOLDER_USER & 1 && i < users->row_count; i++)
        if (!users->rows[i].is_group)
            cluster_owner(site->cluster, users->rows[i].name, "", "");
}

void lsf_free_users(struct lsf_users *users)
{
    intern_free(&users->group_names);
    free(users->members);
    free(users->rows);
    free(users);
}
