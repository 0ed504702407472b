/* The expression is tried on made-up jobs: for each name of an owner that it reads, and with sizes
 * that close in on its bounds. */
#include "backends/condor/match.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"

#define OPERAND_LIMIT 20000000 /* in a run: a few seconds */
#define SIZES (RESOURCE_GPUS + 1)

/* The largest that are tried. */
static const int64_t size_limits[SIZES] = {0, 1 << 10, 1 << 24, 1 << 5};

/* What an expression reads of a job, beside a bit for each enum holder. */
#define READS_SIZE (1U << HOLDER_COUNT) /* shifted by the resource */
#define READS_OTHER (READS_SIZE << SIZES)

/* A made-up job. What is NULL or UNKNOWN is not known. */
struct trial {
    struct matcher *matcher;
    const char *expression;
    const char *user, *account, *submitter;
    const struct vo_config *vo;
    bool of_no_vo;
    bool any_job; /* so it may have any attribute */
    int64_t size[SIZES];
    unsigned reads;
    bool undecided; /* some size gave an unknown result */
    struct match *match;
};

static const struct classad_value not_known = {.type = CLASSAD_UNKNOWN};

static bool named(const char *name, const char *wanted)
{
    return wanted && strcasecmp(name, wanted) == 0;
}

static struct classad_value name_value(struct trial *trial, enum holder holder, const char *text)
{
    trial->reads |= 1U << holder;
    if (!text)
        return not_known;
    return *text ? classad_string(text) : (struct classad_value){.type = CLASSAD_UNDEFINED};
}

/* What the VO's jobs carry follows from how the configuration knows them. */
static const char *credential(const struct trial *trial, const char *name)
{
    const struct vo_config *vo = trial->vo;
    if (!vo || (!vo->fqans && !vo->issuers))
        return trial->of_no_vo ? "" : NULL;
    if (text_starts_with(name, "x509") || text_starts_with(name, "X509"))
        return !vo->fqans ? "" : named(name, "x509UserProxyVOName") ? vo->name : NULL;
    return !vo->issuers ? "" : vo->issuers[0] && !vo->issuers[1] ? vo->issuers[0] : NULL;
}

static struct classad_value size_value(struct trial *trial, enum resource resource)
{
    int64_t amount = trial->size[resource];
    trial->reads |= READS_SIZE << resource;
    if (amount == UNKNOWN)
        return not_known;
    return amount ? classad_integer(amount) : (struct classad_value){.type = CLASSAD_UNDEFINED};
}

static struct classad_value other_value(struct trial *trial, const char *name, bool qualified)
{
    static const struct {
        const char *name;
        int64_t value;
    } usual[] = {
        {"JobUniverse", 5},      {"JobStatus", 1},   {"JobPrio", 0},     {"NumJobStarts", 0},
        {"NumRestarts", 0},      {"MinHosts", 1},    {"MaxHosts", 1},    {"ProcId", 0},
        {"ExecutableSize", 100}, {"ImageSize", 100}, {"DiskUsage", 100},
    };
    const struct condor_pool *pool = trial->matcher->pool;
    trial->reads |= READS_OTHER;
    if ((trial->any_job && qualified) || condor_site_sets(pool, name) ||
        named(name, pool->settings->walltime_attribute) ||
        named(name, pool->settings->vo_attribute) ||
        classad_mentions("User ClusterId GlobalJobId Cmd Iwd RoutedJob RouteName", name))
        return not_known;
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (named(name, usual[i].name))
            return trial->any_job ? not_known : classad_integer(usual[i].value);
    if (named(name, "RequestDisk"))
        return trial->any_job ? not_known : classad_integer(pool->default_disk_kb);
    if (classad_mentions("QDate EnteredCurrentStatus", name))
        return trial->any_job ? not_known : classad_integer(pool->cluster->now);
    snprintf(trial->match->assumed, sizeof trial->match->assumed, "%s", name);
    return (struct classad_value){.type = CLASSAD_UNDEFINED};
}

static struct classad_value job_attribute(void *context, const char *name, bool qualified)
{
    static const char *const requests[SIZES] = {NULL, "RequestCpus", "RequestMemory",
                                                "RequestGpus"};
    struct trial *trial = context;
    for (enum resource resource = RESOURCE_CORES; resource < SIZES; resource++)
        if (named(name, requests[resource]))
            return size_value(trial, resource);
    if (named(name, "Owner"))
        return name_value(trial, HOLDER_USER, trial->user);
    if (named(name, "AcctGroup"))
        return name_value(trial, HOLDER_ACCOUNT, trial->account);
    if (named(name, "AccountingGroup"))
        return name_value(trial, HOLDER_ACCOUNT, trial->submitter);
    if (classad_mentions("x509UserProxyVOName x509UserProxyFirstFQAN x509UserProxyFQAN "
                         "x509UserProxySubject AuthTokenIssuer orig_AuthTokenIssuer",
                         name))
        return name_value(trial, HOLDER_VO, credential(trial, name));
    return other_value(trial, name, qualified);
}

static enum match_result try_job(struct trial *trial)
{
    struct classad_evaluator *evaluator = &trial->matcher->evaluator;
    evaluator->context = trial;
    struct classad_value value = classad_evaluate(evaluator, trial->expression);
    evaluator->context = NULL;
    trial->undecided |= value.type == CLASSAD_UNKNOWN;
    if (value.type == CLASSAD_UNKNOWN)
        return MATCH_UNKNOWN;
    return classad_is_number(value) && value.number != 0 ? MATCH_YES : MATCH_NO;
}

static bool admits_with(struct trial *trial, enum resource resource, int64_t amount)
{
    int64_t before = trial->size[resource];
    trial->size[resource] = amount;
    bool admitted = try_job(trial) == MATCH_YES;
    trial->size[resource] = before;
    return admitted;
}

/* Doubles the sizes that are read until the job is admitted, and leaves them so. */
static bool grow_job(struct trial *trial)
{
    int64_t first[SIZES];
    memcpy(first, trial->size, sizeof first);
    for (enum resource resource = RESOURCE_CORES; resource < SIZES;) {
        if (!(trial->reads & READS_SIZE << resource) ||
            trial->size[resource] >= size_limits[resource]) {
            trial->size[resource] = first[resource];
            resource++;
            continue;
        }
        trial->size[resource] = max64(2 * trial->size[resource], 1);
        if (try_job(trial) == MATCH_YES)
            return true;
        resource = RESOURCE_CORES;
    }
    return false;
}

/* The last amount that is admitted, on the way from one that is to one that is not. */
static int64_t find_edge(struct trial *trial, enum resource resource, int64_t in, int64_t out)
{
    while (llabs(out - in) > 1) {
        int64_t middle = (in + out) / 2;
        *(admits_with(trial, resource, middle) ? &in : &out) = middle;
    }
    return in;
}

static void find_bounds(struct trial *trial, enum resource resource, struct admission *admission)
{
    int64_t amount = trial->size[resource], smallest = resource == RESOURCE_GPUS ? 0 : 1;
    if (!admits_with(trial, resource, smallest))
        admission->least[resource] = find_edge(trial, resource, amount, smallest);
    /* From above, as a slot may take jobs of one core and of eight, and none between. */
    int64_t large = size_limits[resource];
    while (large > amount && !admits_with(trial, resource, large))
        large /= 2;
    if (large < size_limits[resource])
        admission->most[resource] =
            find_edge(trial, resource, max64(large, amount), max64(2 * large, 1));
}

static struct admission judge_owner(struct trial *trial)
{
    struct admission admission = {.most = {UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED}};
    trial->size[RESOURCE_CORES] = 1;
    trial->size[RESOURCE_MEMORY] = max64(trial->matcher->pool->default_memory_mb, 1);
    trial->size[RESOURCE_GPUS] = 0;
    trial->undecided = false;
    admission.result = try_job(trial);
    if (admission.result == MATCH_NO && grow_job(trial))
        admission.result = MATCH_YES;
    int sizes = 0;
    for (enum resource resource = RESOURCE_CORES; resource < SIZES; resource++) {
        if (!(trial->reads & READS_SIZE << resource))
            continue;
        sizes++;
        if (admission.result == MATCH_YES)
            find_bounds(trial, resource, &admission);
    }
    /* A bound on one size may depend on another. */
    admission.exact = !trial->undecided && !(trial->reads & (READS_OTHER | 1U << HOLDER_ACCOUNT)) &&
                      sizes <= (admission.result == MATCH_YES);
    return admission;
}

static bool are_alike(const struct admission *a, const struct admission *b)
{
    return a->result == b->result && a->exact == b->exact &&
           memcmp(a->least, b->least, sizeof a->least) == 0 &&
           memcmp(a->most, b->most, sizeof a->most) == 0;
}

/* The names that were judged, each with the index of its admission. */
struct verdicts {
    struct named_verdict {
        struct owner_term term;
        size_t admission;
    } * items;
    size_t count;
};

static void judge_name(struct trial trial, struct owner_term term, struct verdicts *verdicts)
{
    struct match *match = trial.match;
    struct admission admission = judge_owner(&trial);
    if (admission.result == MATCH_UNKNOWN)
        return;
    size_t index = 0;
    while (index < match->count && !are_alike(&match->admissions[index], &admission))
        index++;
    if (index == match->count)
        *APPEND(match->admissions, match->count) = admission;
    *APPEND(verdicts->items, verdicts->count) = (struct named_verdict){term, index};
}

/* A job's account is "group.user@", and the configuration's a group. */
static void judge_account(struct trial trial, const char *account, bool is_group,
                          struct verdicts *verdicts)
{
    char *submitter =
        is_group ? xasprintf("%s.user", account) : xstrndup(account, strcspn(account, "@"));
    const char *dot = strrchr(submitter, '.');
    char *group = xstrndup(submitter, dot ? (size_t)(dot - submitter) : strlen(submitter));
    trial.account = group;
    trial.submitter = submitter;
    judge_name(trial, (struct owner_term){HOLDER_ACCOUNT, account, false}, verdicts);
    free(group);
    free(submitter);
}

static void judge_names(const struct trial *anyone, struct verdicts *verdicts)
{
    const struct matcher *matcher = anyone->matcher;
    const struct config *config = matcher->pool->query->config;
    for (size_t i = 0; anyone->reads & 1U << HOLDER_USER && i < matcher->users.count; i++) {
        struct trial trial = *anyone;
        trial.user = matcher->users.items[i].text;
        judge_name(trial, (struct owner_term){HOLDER_USER, trial.user, false}, verdicts);
    }
    bool by_account = anyone->reads & 1U << HOLDER_ACCOUNT;
    for (size_t i = 0; by_account && i < matcher->accounts.count; i++)
        judge_account(*anyone, matcher->accounts.items[i].text, false, verdicts);
    for (size_t i = 0; i < config->vo_count; i++) {
        struct trial trial = *anyone;
        trial.vo = &config->vos[i];
        if (anyone->reads & 1U << HOLDER_VO)
            judge_name(trial, (struct owner_term){HOLDER_VO, trial.vo->name, false}, verdicts);
        for (const char **name = trial.vo->accounts; by_account && name && *name; name++)
            if (!name_is_pattern(*name))
                judge_account(trial, *name, true, verdicts);
    }
}

/* Of the owners whom no name decides, a VO's members stay unknown, and the others are taken for
 * strangers. */
static void judge_owners(const struct trial *anyone)
{
    struct cluster *cluster = anyone->matcher->pool->cluster;
    struct match *match = anyone->match;
    struct verdicts verdicts = {0};
    judge_names(anyone, &verdicts);
    struct owner_term *terms = xcalloc(verdicts.count + 1, sizeof *terms);
    for (size_t index = 0; index < match->count; index++) {
        size_t count = 0;
        for (size_t i = 0; i < verdicts.count; i++)
            if (verdicts.items[i].admission == index)
                terms[count++] = verdicts.items[i].term;
        match->admissions[index].among = cluster_owner_set(cluster, terms, count, EVERYONE);
    }
    for (size_t i = 0; i < verdicts.count; i++) {
        terms[i] = verdicts.items[i].term;
        terms[i].excludes = true;
    }
    uint32_t rest = cluster_owner_set(cluster, terms, verdicts.count, EVERYONE);

    struct trial stranger = *anyone;
    stranger.user = "-";
    stranger.account = stranger.submitter = "";
    stranger.of_no_vo = true;
    struct admission admission = judge_owner(&stranger);
    admission.exact = false;
    match->undecided = verdicts.count == 0 && admission.result == MATCH_UNKNOWN;
    admission.among =
        cluster_owner_set(cluster, &(struct owner_term){HOLDER_VO, "*", true}, 1, rest);
    *APPEND(match->admissions, match->count) = admission;
    *APPEND(match->admissions, match->count) = (struct admission){
        .among = cluster_owner_set(cluster, &(struct owner_term){HOLDER_VO, "*", false}, 1, rest),
        .result = MATCH_UNKNOWN};
    free(terms);
    free(verdicts.items);
}

struct match matcher_judge(struct matcher *matcher, const struct classad *my,
                           const char *expression)
{
    struct match match = {0};
    struct trial anyone = {matcher, expression, .any_job = true,
                           .size = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN}, .match = &match};
    matcher->evaluator.my = my;
    match.closed = try_job(&anyone) == MATCH_NO;
    anyone.any_job = false;
    struct admission admission = judge_owner(&anyone);
    match.undecided = admission.result == MATCH_UNKNOWN;
    if (anyone.undecided && anyone.reads & (READS_SIZE - 1))
        judge_owners(&anyone);
    else
        *APPEND(match.admissions, match.count) = admission;
    return match;
}

void matcher_open(struct matcher *matcher, const struct condor_pool *pool)
{
    const struct cluster *cluster = pool->cluster;
    *matcher = (struct matcher){
        pool, .evaluator = {.target = job_attribute, .now = cluster->now, .steps = OPERAND_LIMIT}};
    /* Where the site assigns groups, an owner who shows none may well get one. */
    if (!condor_site_assigns_groups(pool))
        intern_add(&matcher->accounts, "");
    for (size_t i = 0; i < cluster->owner_count; i++) {
        const struct owner *owner = &cluster->owners[i];
        if (*owner->user && !owner->foreign && !name_is_pattern(owner->user))
            intern_add(&matcher->users, owner->user);
        if (owner->registration == REGISTERED_DEFAULT)
            intern_add(&matcher->accounts, owner->account);
    }
}

void matcher_close(struct matcher *matcher)
{
    classad_evaluator_free(&matcher->evaluator);
    intern_free(&matcher->users);
    intern_free(&matcher->accounts);
}
