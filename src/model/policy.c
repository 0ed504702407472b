#include "model/policy.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "model/cluster.h"

static const char *keep(struct cluster *cluster, const char *text)
{
    if (!text)
        return NULL;
    uint32_t number = intern_add(&cluster->words, text);
    return cluster->words.items[number].text;
}

static void add_holder(struct cluster *cluster, enum holder holder, const char *name)
{
    cluster->holders |= 1U << holder;
    if (!name || name_is_pattern(name))
        return;
    if (holder == HOLDER_USER)
        cluster_owner(cluster, name, "", "");
    else if (holder == HOLDER_GROUP || holder == HOLDER_ANY_GROUP)
        cluster_owner(cluster, "", name, "");
}

void cluster_add_limit(struct cluster *cluster, const struct limit *limit)
{
    struct limit *kept = APPEND(cluster->limits, cluster->limit_count);
    *kept = *limit;
    kept->name = keep(cluster, limit->name);
    kept->source = keep(cluster, limit->source ? limit->source : "");
    add_holder(cluster, limit->holder, limit->name);
}

static int compare_terms(const void *left, const void *right)
{
    const struct owner_term *a = left, *b = right;
    if (a->holder != b->holder)
        return a->holder < b->holder ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : a->excludes - b->excludes;
}

uint32_t cluster_owner_set(struct cluster *cluster, const struct owner_term *terms, size_t count,
                           uint32_t within)
{
    if (count == 0 && cluster->owner_set_count > 0)
        return within;
    struct buffer key = {0};
    buffer_add(&key, &within, sizeof within);
    for (size_t i = 0; i < count; i++) {
        buffer_add(&key, (char[]){(char)terms[i].holder, (char)terms[i].excludes}, 2);
        buffer_add(&key, terms[i].name, strlen(terms[i].name) + 1);
    }
    uint32_t index = intern_add_bytes(&cluster->owner_set_keys, key.bytes, key.length);
    buffer_free(&key);
    if (index < cluster->owner_set_count)
        return index;

    struct owner_set *set = APPEND(cluster->owner_sets, cluster->owner_set_count);
    set->terms = arena_alloc(&cluster->arena, count * sizeof *terms);
    set->count = count;
    set->within = within;
    set->holders = cluster->owner_sets[within].holders;
    for (size_t i = 0; i < count; i++) {
        set->terms[i] = terms[i];
        set->terms[i].name = keep(cluster, terms[i].name);
        set->includes |= !terms[i].excludes;
        set->has_patterns |= name_is_pattern(terms[i].name);
        set->holders |= 1U << terms[i].holder;
        add_holder(cluster, terms[i].holder, terms[i].name);
    }
    qsort(set->terms, count, sizeof *terms, compare_terms);
    return index;
}

uint32_t cluster_owner_set_without(struct cluster *cluster, uint32_t set, uint32_t other)
{
    uint32_t nobody =
        cluster_owner_set(cluster, &(struct owner_term){HOLDER_USER, "*", true}, 1, EVERYONE);
    if (other == EVERYONE || set == other || set == nobody)
        return nobody;
    if (other == nobody)
        return set;
    /* No key of a set with terms has this length and end. */
    const uint32_t key[] = {set, other, UINT32_MAX};
    uint32_t index = intern_add_bytes(&cluster->owner_set_keys, key, sizeof key);
    unsigned holders = cluster->owner_sets[set].holders | cluster->owner_sets[other].holders;
    if (index == cluster->owner_set_count)
        *APPEND(cluster->owner_sets, cluster->owner_set_count) =
            (struct owner_set){.within = set, .outside = other, .holders = holders};
    return index;
}

uint32_t cluster_owner_set_of_both(struct cluster *cluster, uint32_t set, uint32_t other)
{
    if (set == EVERYONE || other == EVERYONE || set == other)
        return set == EVERYONE ? other : set;
    return cluster_owner_set_without(cluster, set,
                                     cluster_owner_set_without(cluster, EVERYONE, other));
}

/* One row refuses those who are excluded, and one those who are not listed. */
void cluster_admit_only(struct cluster *cluster, uint32_t queues, const struct owner_term *terms,
                        size_t count, const char *source)
{
    struct owner_term *refused = xcalloc(count, sizeof *refused);
    for (int excluded = 0; excluded <= 1; excluded++) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (terms[i].excludes == excluded)
                refused[kept++] = (struct owner_term){terms[i].holder, terms[i].name, !excluded};
        if (kept > 0)
            cluster_add_limit(cluster, &(struct limit){
                                           .kind = LIMIT_ACCESS,
                                           .queues = queues,
                                           .among = cluster_owner_set(cluster, refused, kept, 0),
                                           .source = source,
                                       });
    }
    free(refused);
}

/* A node's rules are a list whose equal tails are one, so nodes with equal rules have one index. */
uint32_t cluster_extend_rules(struct cluster *cluster, uint32_t rules, struct node_rule rule)
{
    rule.next = rules;
    if (is_finite(rule.amount))
        rule.amount = rule.amount < 0 ? 0 : rule.amount > AMOUNT_LIMIT ? AMOUNT_LIMIT : rule.amount;
    const int64_t key[] = {rule.kind,          rule.resource, rule.amount, rule.queues,
                           rule.among,         rule.from,     rule.until,  rule.next,
                           rule.new_jobs_only, rule.shared_as};
    uint32_t index = intern_add_bytes(&cluster->node_rule_keys, key, sizeof key) + 1;
    if (index == cluster->node_rule_count)
        *APPEND(cluster->node_rules, cluster->node_rule_count) = rule;
    return index;
}

void cluster_add_node_rule(struct cluster *cluster, uint32_t node, struct node_rule rule)
{
    cluster->nodes[node].rules = cluster_extend_rules(cluster, cluster->nodes[node].rules, rule);
}

static uint32_t add_account(struct cluster *cluster, const char *name)
{
    size_t known = cluster->accounts.count;
    uint32_t number = intern_add(&cluster->accounts, name);
    if (number == known)
        *APPEND(cluster->parent_accounts, known) = NOT_FOUND;
    return number;
}

void cluster_set_parent_account(struct cluster *cluster, const char *account, const char *parent)
{
    uint32_t lower = add_account(cluster, account), upper = add_account(cluster, parent);
    uint32_t above = upper;
    for (int depth = 0; depth < ACCOUNT_DEPTH_LIMIT && above != NOT_FOUND && above != lower;
         depth++)
        above = cluster->parent_accounts[above];
    if (above != lower && cluster->parent_accounts[lower] == NOT_FOUND)
        cluster->parent_accounts[lower] = upper;
}

void cluster_note_policy(struct cluster *cluster, enum policy_note_kind kind, const char *format,
                         ...)
{
    char text[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (intern_find(&cluster->words, text) == NOT_FOUND)
        *APPEND(cluster->notes, cluster->note_count) =
            (struct policy_note){kind, keep(cluster, text)};
}

static const char *account_above(const struct cluster *cluster, const char *account, size_t steps)
{
    if (steps == 0)
        return account;
    if (steps > ACCOUNT_DEPTH_LIMIT)
        return NULL;
    uint32_t number = intern_find(&cluster->accounts, account);
    for (; steps > 0 && number != NOT_FOUND; steps--)
        number = cluster->parent_accounts[number];
    return number == NOT_FOUND ? NULL : cluster->accounts.items[number].text;
}

const char *owner_name(const struct cluster *cluster, const struct owner *owner, enum holder holder,
                       size_t nth)
{
    size_t own_groups = owner->gid ? 2 : 1;
    switch (holder) {
    case HOLDER_VO:
        return nth == 0 && owner->vo != NOT_FOUND ? cluster->vos[owner->vo].name : NULL;
    case HOLDER_GROUP:
    case HOLDER_ANY_GROUP:
        if (nth < own_groups)
            return nth == 0 ? owner->group : owner->gid;
        return holder == HOLDER_ANY_GROUP && owner->other_groups
                   ? owner->other_groups[nth - own_groups]
                   : NULL;
    case HOLDER_USER:
        return nth == 0 ? owner->user : NULL;
    case HOLDER_ACCOUNT:
        return account_above(cluster, owner->account, nth);
    case HOLDER_OWN_ACCOUNT:
        return nth == 0 ? owner->account : NULL;
    case HOLDER_QOS:
        return nth == 0 ? owner->qos : NULL;
    default:
        return NULL;
    }
}

static bool has_term(const struct owner_set *set, struct owner_term wanted)
{
    if (!set->has_patterns)
        return bsearch(&wanted, set->terms, set->count, sizeof wanted, compare_terms) != NULL;
    for (const struct owner_term *term = set->terms; term != set->terms + set->count; term++)
        if (term->holder == wanted.holder && term->excludes == wanted.excludes &&
            fnmatch(term->name, wanted.name, FNM_NOESCAPE) == 0)
            return true;
    return false;
}

static bool meets_terms(const struct cluster *cluster, const struct owner_set *set,
                        const struct owner *owner)
{
    bool included = !set->includes;
    for (enum holder holder = 0; holder < HOLDER_COUNT; holder++) {
        const char *name;
        for (size_t nth = 0;
             set->holders >> holder & 1 && (name = owner_name(cluster, owner, holder, nth));
             nth++) {
            if (has_term(set, (struct owner_term){holder, name, true}))
                return false;
            included = included || has_term(set, (struct owner_term){holder, name, false});
        }
    }
    return included;
}

/* NOLINTNEXTLINE(misc-no-recursion): a set names only earlier ones */
bool owner_set_holds(const struct cluster *cluster, uint32_t set, const struct owner *owner)
{
    for (; set != EVERYONE; set = cluster->owner_sets[set].within) {
        const struct owner_set *own = &cluster->owner_sets[set];
        if (own->outside ? owner_set_holds(cluster, own->outside, owner)
                         : !meets_terms(cluster, own, owner))
            return false;
    }
    return true;
}
