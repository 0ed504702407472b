/* The negotiator: whether it runs, its accounting groups and their quotas, its submitters with
 * their ceilings and priorities, and the jobs that other schedds bring to it. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "backends/condor/pool.h"
#include "base/number.h"
#include "base/text.h"
#include "model/tasks.h"

#define ROOT_GROUP "<none>"
#define GROUPS_LIMIT 5000 /* each is held against all records */
#define NEW_PRIORITY 500  /* of a submitter with no past and the default factor */
#define USUAL_CYCLE_S 60  /* NEGOTIATOR_INTERVAL as it comes */
#define AD_INTERVAL_S 300 /* NEGOTIATOR_UPDATE_INTERVAL, likewise */
#define LEAST_SILENCE_S 60

enum column {
    NAME,
    IS_GROUP,
    PRIORITY,
    CEILING,
    USED,
    QUOTA,
    SURPLUS,
    SORT_KEY,
    RECORD_COLUMN_COUNT,
    TYPE = RECORD_COLUMN_COUNT,
    HEARD,
    PERIOD,
    SCHEDD,
    RUNNING, /* each of the two is followed by its weighted sum */
    IDLE = RUNNING + 2,
    COLUMN_COUNT = IDLE + 2,
};

/* An owner chooses a submitter's name. */
static const char name_column[] = CONDOR_TEXT("Name");
#define RECORD_COLUMNS                                                                             \
    name_column, "IsAccountingGroup", "Priority", "Ceiling", "WeightedResourcesUsed",              \
        "SubtreeQuota", "SurplusPolicy", "GroupSortKey"

/* Of a group, or a submitter. */
struct record {
    bool is_group, regroups;
    int64_t most; /* a quota without surplus or a ceiling; else UNLIMITED */
    double priority, sort_key, used;
    int64_t heard;
};

struct records {
    struct condor_rows rows;
    struct intern_table names; /* as accounts: "group" in lower case, "group.user@" or "user@" */
    struct record *items;
    size_t group_count;
};

struct other_jobs {
    const char *schedd, *submitter;
    enum job_state state;
    int64_t jobs, weight;
};

struct condor_negotiator {
    /* The collector has the records only of submitters that have run and still have jobs. */
    struct records own, collected;
    struct other_jobs *others;
    size_t other_count;
    bool lists_schedd;
    int64_t ad_heard, records_heard, period_s; /* 0 if there is none */
};

static double real_of(const char *text, double otherwise)
{
    double real;
    return parse_real(text, &real) && real >= 0 ? fmin(real, INT32_MAX) : otherwise;
}

static char *without_domain(char *name)
{
    char *at = strrchr(name, '@');
    if (at)
        *at = '\0';
    return name;
}

static int add_record(struct records *records, char **field, int64_t heard, struct error *err)
{
    bool is_group = text_equal(field[IS_GROUP], "true");
    if (is_group && ++records->group_count > GROUPS_LIMIT)
        return fail(err, "more than the limit of %d accounting groups", GROUPS_LIMIT);
    char *name = is_group ? xstrdup(condor_lower(field[NAME]))
                          : xasprintf("%s@", without_domain(field[NAME]));
    size_t known = records->names.count;
    uint32_t number = intern_add(&records->names, name);
    free(name);
    double most = !is_group                          ? real_of(field[CEILING], -1)
                  : text_equal(field[SURPLUS], "no") ? real_of(field[QUOTA], -1)
                                                     : -1;
    if (number == known)
        *APPEND(records->items, known) = (struct record){
            .is_group = is_group,
            .regroups = text_equal(field[SURPLUS], "regroup"),
            .most = most < 0 ? UNLIMITED : (int64_t)(most + 1e-6),
            .priority = real_of(field[PRIORITY], NEW_PRIORITY),
            .sort_key = real_of(field[SORT_KEY], 0),
            .used = real_of(field[USED], 0),
            .heard = heard,
        };
    return 0;
}

static int read_record(void *context, char *line, struct error *err)
{
    struct records *records = context;
    char *field[RECORD_COLUMN_COUNT];
    int result = condor_split_row(&records->rows, line, field, RECORD_COLUMN_COUNT, err);
    return result > 0 ? add_record(records, field, UNLIMITED, err) : result;
}

static int expect_root(void *context, struct error *err)
{
    const struct records *records = context;
    return intern_find(&records->names, ROOT_GROUP) != NOT_FOUND ? 0 : fail(err, "lists no group");
}

struct command condor_priorities_command(struct condor_pool *pool)
{
    static const char *const argv[] = {"condor_userprio", "-negotiator",  "-allusers",
                                       "-af:t",           RECORD_COLUMNS, NULL};
    return (struct command){.argv = argv,
                            .need = COMMAND_OPTIONAL,
                            .leaves_time = true,
                            .on_line = read_record,
                            .on_end = expect_root,
                            .context = &pool->negotiator->own};
}

static void add_other_jobs(struct condor_pool *pool, char **field)
{
    struct condor_negotiator *negotiator = pool->negotiator;
    const char *name = arena_strdup(&pool->arena, without_domain(field[NAME]));
    for (size_t column = RUNNING; column <= IDLE; column += IDLE - RUNNING)
        if (condor_count(field[column]) > 0)
            *APPEND(negotiator->others, negotiator->other_count) = (struct other_jobs){
                arena_strdup(&pool->arena, field[SCHEDD]), name,
                column == IDLE ? JOB_QUEUED : JOB_RUNNING,
                min64(condor_count(field[column]), TASKS_LIMIT), condor_count(field[column + 1])};
}

static int read_daemon(void *context, char *line, struct error *err)
{
    struct condor_pool *pool = context;
    struct condor_negotiator *negotiator = pool->negotiator;
    char *field[COLUMN_COUNT];
    int result = condor_split_row(&negotiator->collected.rows, line, field, COLUMN_COUNT, err);
    if (result <= 0)
        return result;
    int64_t heard = min64(condor_count(field[HEARD]), TIME_LIMIT);
    pool->last_heard = max64(pool->last_heard, heard);
    negotiator->lists_schedd |= text_equal(field[TYPE], "Scheduler");
    if (text_equal(field[TYPE], "Submitter")) {
        add_other_jobs(pool, field);
    } else if (text_equal(field[TYPE], "Accounting")) {
        negotiator->records_heard = max64(negotiator->records_heard, heard);
        return add_record(&negotiator->collected, field, heard, err);
    } else if (text_equal(field[TYPE], "Negotiator")) {
        negotiator->ad_heard = max64(negotiator->ad_heard, heard);
        negotiator->period_s =
            max64(negotiator->period_s, min64(condor_count(field[PERIOD]), INT32_MAX));
    }
    return 0;
}

/* Without this, an answer that is empty by a fault would read as a dead negotiator. */
static int expect_schedd(void *context, struct error *err)
{
    const struct condor_pool *pool = context;
    return pool->negotiator->lists_schedd ? 0 : fail(err, "the collector lists no schedd");
}

struct command condor_daemons_command(struct condor_pool *pool)
{
    static const char *const argv[] = {
        "condor_status",
        "-any",
        "-constraint",
        "stringListMember(MyType, \"Negotiator,Accounting,Submitter,Scheduler\")",
        "-af:t",
        RECORD_COLUMNS,
        "MyType",
        "LastHeardFrom",
        "LastNegotiationCyclePeriod0",
        "ScheddName",
        "RunningJobs",
        "WeightedRunningJobs",
        "IdleJobs",
        "WeightedIdleJobs",
        NULL};
    return (struct command){.argv = argv,
                            .need = COMMAND_OPTIONAL,
                            .leaves_time = true,
                            .on_line = read_daemon,
                            .on_end = expect_schedd,
                            .context = pool};
}

/* It sends its records after each cycle. Its own ad goes when it stops, but may also expire, and
 * stays when it is killed. */
bool condor_negotiates(struct condor_pool *pool, bool answered)
{
    const struct condor_negotiator *negotiator = pool->negotiator;
    pool->cycle_s =
        max64(condor_number(condor_knob(&pool->schedd_knobs, "NEGOTIATOR_INTERVAL"), USUAL_CYCLE_S),
              negotiator->period_s);
    int64_t silent_s = pool->last_heard - max64(negotiator->ad_heard, negotiator->records_heard);
    if (answered)
        return true;
    if (!negotiator->ad_heard)
        return negotiator->records_heard && silent_s <= condor_settle_s(pool);
    if (!negotiator->records_heard)
        return silent_s <= AD_INTERVAL_S + 5 * pool->cycle_s;
    return silent_s <= max64(5 * pool->cycle_s, LEAST_SILENCE_S);
}

/* A submitter as an owner. One without a group is a user. */
static struct owner owner_of(struct condor_pool *pool, const char *submitter)
{
    const char *account = condor_account(pool, submitter), *dot = strrchr(submitter, '.');
    const char *user = dot ? dot + 1 : submitter;
    return (struct owner){.user = user[strspn(user, CONDOR_NAME_LETTERS)] ? "" : user,
                          .account = dot ? account : ""};
}

/* They may wait for anything, and their count is minutes old: so they claim no idle slot. */
static void add_foreign_jobs(struct condor_pool *pool)
{
    struct cluster *cluster = pool->cluster;
    const struct condor_negotiator *negotiator = pool->negotiator;
    for (size_t i = 0; pool->schedd_count > 1 && i < negotiator->other_count; i++) {
        const struct other_jobs *other = &negotiator->others[i];
        if (pool->settings->all_schedds || text_equal(other->schedd, pool->asked.name))
            continue;
        struct owner owner = owner_of(pool, other->submitter);
        owner.foreign = true;
        struct job job = job_blank();
        job.id = other->schedd;
        job.state = (uint8_t)other->state;
        job.tasks = (uint32_t)other->jobs;
        int64_t cores = pool->weight == RESOURCE_CORES ? other->weight / other->jobs : 1;
        job.cores = cap_cores(max64(min64(cores, pool->usual_cpus), 1), job.tasks);
        job.owner = cluster_add_owner(cluster, &owner);
        job.queues = condor_queue_set(pool, owner.account);
        job.shape = cluster_shape(cluster, &(struct shape){.pieces = 1, .constrained = true});
        struct error ignored; /* past the limit of records, only the estimates lack it */
        if (cluster_add_job(cluster, &job, &ignored) < 0)
            return;
    }
}

static uint32_t set_of(struct cluster *cluster, enum holder holder, const char *name,
                       uint32_t within)
{
    return cluster_owner_set(cluster, &(struct owner_term){holder, name, false}, 1, within);
}

/* The negotiator counts SlotWeight. If that is a formula, a job's weight is not known. */
static struct limit weighted_limit(const struct condor_pool *pool, int64_t most, double used,
                                   const char *source)
{
    bool known = pool->weight != RESOURCE_NONE;
    return (struct limit){.resource = known ? pool->weight : RESOURCE_JOBS,
                          .most = known || used >= (double)most ? most : UNKNOWN,
                          .queues = ALL_QUEUES,
                          .use_is_given = true,
                          .used = (int64_t)ceil(used - 1e-6),
                          .source = source};
}

static void add_ceiling(struct condor_pool *pool, const struct records *records, size_t index)
{
    const char *account = records->names.items[index].text;
    const struct record *record = &records->items[index];
    struct cluster *cluster = pool->cluster;
    struct limit limit = weighted_limit(pool, record->most, record->used, "ceiling");
    limit.holder = HOLDER_ACCOUNT;
    limit.name = account;
    cluster_add_limit(cluster, &limit);

    /* The same for the user, where no job shows that account: in its group, or in none. */
    char *submitter = without_domain(arena_strdup(&pool->arena, account));
    /* A user's name may hold a dot too. */
    struct owner owner = condor_find_group(&records->names, account) == NOT_FOUND
                             ? (struct owner){.user = submitter, .account = ""}
                             : owner_of(pool, submitter);
    if (*owner.account && condor_site_assigns_groups(pool)) {
        owner.registration = REGISTERED_DEFAULT;
        cluster_add_owner(cluster, &owner);
    }
    const char *group = condor_lower(
        arena_strndup(&pool->arena, submitter,
                      *owner.account ? (size_t)(strrchr(submitter, '.') - submitter) : 0));
    limit.holder = HOLDER_USER;
    limit.name = owner.user;
    limit.among = set_of(cluster, HOLDER_ACCOUNT, group, EVERYONE);
    if (*owner.user)
        cluster_add_limit(cluster, &limit);
}

static bool is_beneath(const char *name, const char *group)
{
    return text_starts_with(name, group) && strchr(".", name[strlen(group)]);
}

/* A quota binds the group with all beneath it, but for those that may try again without a group. */
static struct limit quota_of(struct condor_pool *pool, const struct records *records, size_t group)
{
    const char *name = records->names.items[group].text;
    struct owner_term *exempt = NULL;
    size_t count = 0;
    double used = 0;
    for (size_t i = 0; i < records->names.count; i++) {
        if (!records->items[i].is_group || !is_beneath(records->names.items[i].text, name))
            continue;
        used += records->items[i].used;
        if (records->items[i].regroups)
            *APPEND(exempt, count) =
                (struct owner_term){HOLDER_ACCOUNT, records->names.items[i].text, true};
    }
    struct limit limit = weighted_limit(pool, records->items[group].most, used, "GROUP_QUOTA");
    limit.holder = HOLDER_ACCOUNT;
    limit.name = name;
    limit.among = cluster_owner_set(pool->cluster, exempt, count, EVERYONE);
    free(exempt);
    return limit;
}

/* The owners who show no group, and have no job to prove that they get none. */
static uint32_t unproven_owners(struct cluster *cluster)
{
    bool *seen = xcalloc(cluster->owner_count, sizeof *seen);
    struct owner_term *terms = NULL;
    size_t count = 0;
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct owner *owner = &cluster->owners[cluster->jobs[i].owner];
        if (!seen[cluster->jobs[i].owner] && !*owner->account && *owner->user && !owner->foreign &&
            job_holds_cpus(&cluster->jobs[i])) {
            *APPEND(terms, count) = (struct owner_term){HOLDER_USER, owner->user, true};
            seen[cluster->jobs[i].owner] = true;
        }
    }
    uint32_t set =
        cluster_owner_set(cluster, terms, count, set_of(cluster, HOLDER_ACCOUNT, "", EVERYONE));
    free(terms);
    free(seen);
    return set;
}

/* Where the site assigns the groups, a VO that shows none gets group_VO if there is one. Else it
 * is not known which quota binds it. */
static void bind_vos(struct condor_pool *pool, const struct records *records)
{
    const struct config *config = pool->query->config;
    uint32_t unproven = unproven_owners(pool->cluster);
    for (const struct vo_config *vo = config->vos; vo != END_OF(config->vos, config->vo_count);
         vo++) {
        char *name = condor_lower(xasprintf("group_%s", vo->name));
        uint32_t group = intern_find(&records->names, name);
        free(name);
        if (group != NOT_FOUND && records->items[group].most == UNLIMITED)
            continue;
        struct limit limit = {.most = UNKNOWN,
                              .queues = ALL_QUEUES,
                              .source =
                                  "GROUP_QUOTA of a group that accounts in [vo] does not name"};
        if (group != NOT_FOUND)
            limit = quota_of(pool, records, group);
        limit.holder = HOLDER_VO;
        limit.name = vo->name;
        limit.among = unproven;
        cluster_add_limit(pool->cluster, &limit);
    }
}

/* Whoever submits to a group's queue, or to that of a group beneath it, is under its quota. */
static void bind_queues(struct condor_pool *pool, const struct records *records, struct limit quota)
{
    for (size_t i = 0; i < pool->queue_groups.count; i++) {
        const char *group = pool->queue_groups.items[i].text;
        uint32_t record = intern_find(&records->names, group);
        if (!is_beneath(group, quota.name) ||
            (record != NOT_FOUND && records->items[record].regroups))
            continue;
        struct limit limit = quota;
        limit.queues = pool->queue_sets[i];
        limit.among = EVERYONE;
        limit.holder = HOLDER_ALL;
        limit.name = NULL;
        cluster_add_limit(pool->cluster, &limit);
    }
}

static void add_quotas(struct condor_pool *pool, struct records *records)
{
    bool any_quota = false;
    for (size_t i = 0; i < records->names.count; i++) {
        struct record *record = &records->items[i];
        const char *name = records->names.items[i].text;
        /* The collector keeps those of groups that are gone, and of submitters who have left. */
        bool is_old = record->heard < pool->negotiator->records_heard - condor_settle_s(pool);
        record->used = is_old ? 0 : record->used;
        if (record->most == UNLIMITED || text_equal(name, ROOT_GROUP) || name_is_pattern(name))
            continue;
        if (!record->is_group) {
            add_ceiling(pool, records, i);
        } else if (!is_old) {
            struct limit limit = quota_of(pool, records, i);
            cluster_add_limit(pool->cluster, &limit);
            bind_queues(pool, records, limit);
            any_quota = true;
        }
    }
    if (any_quota && condor_site_assigns_groups(pool))
        bind_vos(pool, records);
}

/* The negotiator serves the groups by their sort keys, then the submitters by their priorities,
 * lowest first. JobPrio orders only one submitter's jobs. */
struct turn {
    double sort_key, priority, below_top;
};

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    double order = a->sort_key != b->sort_key   ? a->sort_key - b->sort_key
                   : a->priority != b->priority ? a->priority - b->priority
                                                : a->below_top - b->below_top;
    return (order > 0) - (order < 0);
}

static struct turn turn_of(const struct records *records, const struct owner *owner)
{
    char *name = *owner->account ? xstrdup(owner->account) : xasprintf("%s@", owner->user);
    uint32_t own = intern_find(&records->names, name),
             group = condor_find_group(&records->names, name);
    free(name);
    group = group == NOT_FOUND ? intern_find(&records->names, ROOT_GROUP) : group;
    return (struct turn){group == NOT_FOUND ? 0 : records->items[group].sort_key,
                         own == NOT_FOUND ? NEW_PRIORITY : records->items[own].priority, 0};
}

static double job_priority(const struct job *job)
{
    return isnan(job->priority) ? 0 : job->priority;
}

/* Gives each waiting job the count of turns from its own to the last. */
static void rank_jobs(struct cluster *cluster, const struct records *records)
{
    struct turn *owners = xcalloc(cluster->owner_count, sizeof *owners);
    struct turn *turns = xcalloc(cluster->job_count, sizeof *turns);
    double *top = xcalloc(cluster->owner_count, sizeof *top);
    for (size_t i = 0; i < cluster->owner_count; i++) {
        owners[i] = turn_of(records, &cluster->owners[i]);
        top[i] = -DBL_MAX;
    }
    for (size_t i = 0; i < cluster->job_count; i++)
        if (cluster->jobs[i].state == JOB_QUEUED)
            top[cluster->jobs[i].owner] =
                fmax(top[cluster->jobs[i].owner], job_priority(&cluster->jobs[i]));
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        turns[i] = owners[job->owner];
        turns[i].below_top = fmax(top[job->owner] - job_priority(job), 0);
    }
    qsort(turns, cluster->job_count, sizeof *turns, compare_turns);
    size_t count = 0;
    for (size_t i = 0; i < cluster->job_count; i++)
        if (count == 0 || compare_turns(&turns[count - 1], &turns[i]) != 0)
            turns[count++] = turns[i];
    for (struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count); job++) {
        struct turn turn = owners[job->owner];
        turn.below_top = fmax(top[job->owner] - job_priority(job), 0);
        const struct turn *found = bsearch(&turn, turns, count, sizeof turn, compare_turns);
        job->priority = (double)(turns + count - found);
    }
    free(top);
    free(turns);
    free(owners);
}

bool condor_describe_shares(struct condor_pool *pool, bool answered)
{
    struct condor_negotiator *negotiator = pool->negotiator;
    struct records *records = answered ? &negotiator->own : &negotiator->collected;
    add_foreign_jobs(pool);
    add_quotas(pool, records);
    if (records->names.count > 0 && pool->query->wants & WANT_DETAILS)
        rank_jobs(pool->cluster, records);
    return records->names.count > 0;
}

struct condor_negotiator *condor_negotiator_new(void)
{
    return xcalloc(1, sizeof(struct condor_negotiator));
}

void condor_negotiator_free(struct condor_negotiator *negotiator)
{
    intern_free(&negotiator->own.names);
    intern_free(&negotiator->collected.names);
    free(negotiator->own.items);
    free(negotiator->collected.items);
    free(negotiator->others);
    free(negotiator);
}
