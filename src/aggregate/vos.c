#include "aggregate/vos.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

/* An FQAN covers those beneath it: /atlas covers /atlas/Role=pilot. */
static bool by_fqan(const struct vo_config *vo, const struct owner *owner)
{
    for (const char **fqan = vo->fqans; fqan && *fqan; fqan++)
        if (text_starts_with(owner->vo_label, *fqan) && strchr("/", owner->vo_label[strlen(*fqan)]))
            return true;
    return text_matches(owner->vo_label, vo->fqans);
}

static bool by_name(const struct vo_config *vo, const struct owner *owner)
{
    const char *name = owner->vo_label + (*owner->vo_label == '/');
    size_t length = strcspn(name, "/");
    return strlen(vo->name) == length && strncasecmp(vo->name, name, length) == 0;
}

/* With or without a slash at its end, it is the same URL. */
static bool by_issuer(const struct vo_config *vo, const struct owner *owner)
{
    size_t length = strlen(owner->vo_label) - text_ends_with(owner->vo_label, "/");
    for (const char **issuer = vo->issuers; issuer && *issuer; issuer++)
        if (strlen(*issuer) - text_ends_with(*issuer, "/") == length &&
            strncmp(*issuer, owner->vo_label, length) == 0)
            return true;
    return false;
}

static bool by_user(const struct vo_config *vo, const struct owner *owner)
{
    return *owner->user && text_matches(owner->user, vo->users);
}

/* A VO that lists neither groups nor users has the group of its own name. */
static bool by_group(const struct vo_config *vo, const struct owner *owner)
{
    if (!vo->groups && !vo->users)
        return text_equal(owner->group, vo->name);
    return (*owner->group && text_matches(owner->group, vo->groups)) ||
           (owner->gid && text_listed(owner->gid, vo->groups));
}

/* The nearest account decides, so that one beneath a VO's can belong to another VO. Slurm and
 * HTCondor ignore the case of its name. */
static uint32_t vo_by_account(const struct cluster *cluster, const struct config *config,
                              const struct owner *owner)
{
    const char *account;
    for (size_t nth = 0; (account = owner_name(cluster, owner, HOLDER_ACCOUNT, nth)) && *account;
         nth++)
        for (uint32_t vo = 0; vo < config->vo_count; vo++)
            for (const char **name = config->vos[vo].accounts; name && *name; name++)
                if (fnmatch(*name, account, FNM_CASEFOLD) == 0)
                    return vo;
    return NOT_FOUND;
}

typedef bool vo_rule(const struct vo_config *vo, const struct owner *owner);

static uint32_t first_vo(const struct config *config, const struct owner *owner, vo_rule *rule)
{
    for (uint32_t vo = 0; vo < config->vo_count; vo++)
        if (rule(&config->vos[vo], owner))
            return vo;
    return NOT_FOUND;
}

static uint32_t vo_of(const struct cluster *cluster, const struct config *config,
                      const struct owner *owner)
{
    static vo_rule *const of_label[] = {by_fqan, by_issuer, by_name};
    uint32_t vo = NOT_FOUND;
    for (size_t i = 0; *owner->vo_label && i < COUNT_OF(of_label) && vo == NOT_FOUND; i++)
        vo = first_vo(config, owner, of_label[i]);
    if (vo == NOT_FOUND)
        vo = vo_by_account(cluster, config, owner);
    if (vo == NOT_FOUND)
        vo = first_vo(config, owner, by_user);
    return vo == NOT_FOUND ? first_vo(config, owner, by_group) : vo;
}

static const char *first_literal(const char *const *names)
{
    while (names && *names && name_is_pattern(*names))
        names++;
    return names ? *names : NULL;
}

static bool all_literal(const char *const *names)
{
    while (names && *names && !name_is_pattern(*names))
        names++;
    return !names || !*names;
}

struct enrolment {
    struct cluster *cluster;
    const struct config *config;
    struct intern_table members;    /* indices in owners */
    struct intern_table registered; /* users who have a default account */
    struct intern_table taken;      /* groups and accounts that have a member: see key_of() */
    struct buffer key;
};

/* Valid until the next call. */
static const struct buffer *key_of(struct enrolment *enrolment, uint32_t vo, enum holder holder,
                                   const char *name)
{
    buffer_truncate(&enrolment->key, 0);
    buffer_add(&enrolment->key, (uint32_t[]){vo, holder}, sizeof(uint32_t[2]));
    buffer_add_text(&enrolment->key, name);
    return &enrolment->key;
}

static bool is_taken(struct enrolment *enrolment, uint32_t vo, enum holder holder, const char *name)
{
    const struct buffer *key = key_of(enrolment, vo, holder, name);
    return intern_find_bytes(&enrolment->taken, key->bytes, key->length) != NOT_FOUND;
}

static void enrol(struct enrolment *enrolment, uint32_t index)
{
    struct cluster *cluster = enrolment->cluster;
    const struct owner *owner = &cluster->owners[index];
    size_t known = enrolment->members.count;
    if (intern_add_bytes(&enrolment->members, &index, sizeof index) != known)
        return;
    struct submitters *list =
        owner->vo == NOT_FOUND ? &cluster->outsiders : &cluster->vos[owner->vo].members;
    *APPEND(list->owners, list->count) = index;
    const enum holder holders[] = {HOLDER_GROUP, HOLDER_ACCOUNT};
    for (size_t i = 0; i < COUNT_OF(holders) && owner->vo != NOT_FOUND; i++) {
        const char *name;
        for (size_t nth = 0; (name = owner_name(cluster, owner, holders[i], nth)); nth++) {
            const struct buffer *key = key_of(enrolment, owner->vo, holders[i], name);
            intern_add_bytes(&enrolment->taken, key->bytes, key->length);
        }
    }
}

/* Enrols the owner as a job that asks for nothing would show it: under its VO's account, or else
 * the scheduler's default. */
static void enrol_plain(struct enrolment *enrolment, struct owner owner)
{
    struct cluster *cluster = enrolment->cluster;
    const struct vo_config *vo = owner.vo == NOT_FOUND ? NULL : &enrolment->config->vos[owner.vo];
    if (!vo || vo_by_account(cluster, enrolment->config, &owner) != owner.vo) {
        const char *account = vo ? first_literal(vo->accounts) : NULL;
        owner.account = account ? account : cluster->default_account;
    }
    owner.qos = "";
    /* The label keeps it apart from a like owner of another VO. */
    if (vo && !*owner.vo_label)
        owner.vo_label = vo->name;
    size_t known = cluster->owner_count;
    uint32_t index = cluster_add_owner(cluster, &owner);
    if (index == known)
        cluster->owners[index].vo = owner.vo;
    enrol(enrolment, index);
}

static void enrol_user(struct enrolment *enrolment, uint32_t index)
{
    const struct cluster *cluster = enrolment->cluster;
    const struct owner *owner = &cluster->owners[index];
    bool chooses_account = owner->vo == NOT_FOUND || enrolment->config->vos[owner->vo].accounts;
    bool fits =
        owner->vo == NOT_FOUND || vo_by_account(cluster, enrolment->config, owner) == owner->vo;
    if (owner->registration != UNREGISTERED) {
        if (chooses_account ? fits : owner->registration == REGISTERED_DEFAULT)
            enrol(enrolment, index);
    } else if (!(cluster->knows & KNOWS_ALL_USERS) &&
               (*owner->vo_label || (owner->vo != NOT_FOUND && chooses_account) ||
                intern_find(&enrolment->registered, owner->user) == NOT_FOUND)) {
        enrol_plain(enrolment, *owner);
    }
}

/* Someone of a group in which no user is known. */
static void enrol_group(struct enrolment *enrolment, const struct owner *owner)
{
    uint32_t index = owner->vo;
    if (index == NOT_FOUND) {
        enrol_plain(enrolment, *owner);
        return;
    }
    /* A VO's own name stands for its group only until a member is seen. */
    bool is_named =
        enrolment->config->vos[index].groups || enrolment->cluster->vos[index].members.count == 0;
    if (is_named && !is_taken(enrolment, index, HOLDER_GROUP, owner->group))
        enrol_plain(enrolment, *owner);
}

static void enrol_rest(struct enrolment *enrolment, uint32_t index)
{
    const struct vo_config *vo = &enrolment->config->vos[index];
    struct owner someone = {"", "", "", "", "", .vo = index};
    const struct submitters *members = &enrolment->cluster->vos[index].members;
    if (members->count == 0)
        enrol_plain(enrolment, someone);
    for (const char **account = vo->accounts; account && *account; account++) {
        if (members->count > 0)
            someone = enrolment->cluster->owners[members->owners[0]];
        someone.account = *account;
        someone.registration = UNREGISTERED;
        if (!name_is_pattern(*account) && !is_taken(enrolment, index, HOLDER_ACCOUNT, *account))
            enrol_plain(enrolment, someone);
    }
}

/* Where all users are registered, a VO may still have jobs that run under a secondary group. */
static void enrol_by_jobs(struct enrolment *enrolment)
{
    const struct cluster *cluster = enrolment->cluster;
    for (uint32_t i = 0; i < cluster->owner_count; i++) {
        const struct owner *owner = &cluster->owners[i];
        if (owner->vo != NOT_FOUND && cluster->vos[owner->vo].members.count == 0 &&
            owner->registration == UNREGISTERED && *owner->account && !owner->foreign)
            enrol(enrolment, i);
    }
}

static void find_members(struct cluster *cluster, const struct config *config)
{
    struct enrolment enrolment = {.cluster = cluster, .config = config};
    size_t count = cluster->owner_count;
    bool is_open = !(cluster->knows & KNOWS_ALL_USERS);
    for (size_t i = 0; i < count; i++)
        if (cluster->owners[i].registration == REGISTERED_DEFAULT)
            intern_add(&enrolment.registered, cluster->owners[i].user);
    if (is_open)
        enrol_plain(&enrolment, cluster->owners[0]);
    for (uint32_t i = 0; i < count; i++)
        if (*cluster->owners[i].user && !cluster->owners[i].foreign)
            enrol_user(&enrolment, i);
    for (size_t i = 0; is_open && i < count; i++)
        if (!*cluster->owners[i].user && !cluster->owners[i].foreign)
            enrol_group(&enrolment, &cluster->owners[i]);
    for (uint32_t vo = 0; is_open && vo < config->vo_count; vo++)
        enrol_rest(&enrolment, vo);
    if (!is_open)
        enrol_by_jobs(&enrolment);
    intern_free(&enrolment.members);
    intern_free(&enrolment.registered);
    intern_free(&enrolment.taken);
    buffer_free(&enrolment.key);
}

/* A pattern stands for any number of names. */
static unsigned known_holders(const struct cluster *cluster, const struct vo_config *vo)
{
    if (cluster->knows & KNOWS_ALL_USERS)
        return ~0U;
    unsigned holders = 1U << HOLDER_ALL | 1U << HOLDER_VO;
    if (all_literal(vo->users) && all_literal(vo->groups))
        holders |= 1U << HOLDER_GROUP | 1U << HOLDER_ANY_GROUP;
    if (vo->users && all_literal(vo->users) && !vo->groups)
        holders |= 1U << HOLDER_USER;
    if (all_literal(vo->accounts))
        holders |= 1U << HOLDER_ACCOUNT;
    return holders;
}

void vos_assign(struct cluster *cluster, const struct config *config)
{
    for (const struct vo_config *vo = config->vos; vo != END_OF(config->vos, config->vo_count);
         vo++)
        *APPEND(cluster->vos, cluster->vo_count) = (struct vo){
            .name = arena_strdup(&cluster->arena, vo->name),
            .job_size = vo->job_size,
            .known_holders = known_holders(cluster, vo),
        };
    for (size_t i = 0; i < cluster->owner_count; i++)
        cluster->owners[i].vo = vo_of(cluster, config, &cluster->owners[i]);
    find_members(cluster, config);
}
