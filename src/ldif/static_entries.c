#include "ldif/static_entries.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

struct finder {
    struct static_entries *statics;
    struct config *config;
    struct warnings *warnings;
    struct intern_table rules, share_ids;
    const char **vo_of_rule; /* by number in rules */
    size_t rule_count;
    size_t *item_of_share; /* by number in share_ids */
    size_t share_count;
};

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Rules ignore case in GLUE 1, so a new VO:CMS also gets the group cms. */
static const char *vo_named(struct config *config, const char *name)
{
    size_t known = config->vo_count;
    struct vo_config *vo = config_vo(config, name);
    if (config->vo_count > known) {
        char *lower = arena_strdup(&config->arena, name);
        for (char *next = lower; *next; next++)
            *next = (char)tolower((unsigned char)*next);
        vo->groups = arena_alloc(&config->arena, 3 * sizeof *vo->groups);
        vo->groups[0] = vo->name;
        vo->groups[1] = lower;
    }
    return vo->name;
}

/* Jobs of an FQAN without a VO of its own look like any other of its organisation's. */
static const char *vo_of_fqan(struct config *config, const char *fqan)
{
    for (size_t i = 0; i < config->vo_count; i++)
        if (text_listed(fqan, config->vos[i].fqans) || text_matches(fqan, config->vos[i].fqans))
            return config->vos[i].name;
    const char *start = after_prefix(fqan, "/VO=") ? fqan + strlen("/VO=") : fqan + 1;
    char *name = xstrndup(start, strcspn(start, "/"));
    const char *vo = *name ? vo_named(config, name) : NULL;
    free(name);
    return vo;
}

/* NULL for a rule that admits no VO, such as DENY:... or a person's DN. */
static const char *read_rule(struct config *config, const char *rule)
{
    const char *name = after_prefix(rule, "VO:"), *fqan = after_prefix(rule, "VOMS:");
    if (!fqan)
        fqan = after_prefix(rule, "FQAN:");
    if (fqan && *fqan == '/')
        return vo_of_fqan(config, fqan);
    if (!name && !strpbrk(rule, ":/"))
        name = rule;
    return name && *name ? vo_named(config, name) : NULL;
}

static const char *vo_of_rule(struct finder *finder, const char *rule)
{
    uint32_t number = intern_add(&finder->rules, rule);
    if (number == finder->rule_count)
        *APPEND(finder->vo_of_rule, finder->rule_count) = read_rule(finder->config, rule);
    return finder->vo_of_rule[number];
}

static void admit(struct finder *finder, struct static_entry *item, const char *rule)
{
    if (strcasecmp(rule, "ALL") == 0) {
        item->open_to_all = true;
        return;
    }
    const char *vo = vo_of_rule(finder, rule);
    for (size_t i = 0; i < item->vo_count; i++)
        if (item->vos[i] == vo)
            return;
    if (vo)
        *APPEND(item->vos, item->vo_count) = vo;
}

static void admit_all(struct finder *finder, struct static_entry *item,
                      const struct ldif_entry *entry, const char *attribute)
{
    size_t at = 0;
    for (const char *rule; (rule = ldif_next(entry, attribute, &at));)
        admit(finder, item, rule);
}

static struct static_entry *add_target(struct finder *finder, enum static_entry_kind kind,
                                       const struct ldif_entry *entry, const char *queue)
{
    struct static_entry *item = APPEND(finder->statics->items, finder->statics->count);
    *item = (struct static_entry){.kind = kind, .entry = entry, .queue = queue};
    return item;
}

static void find_glue1(struct finder *finder, const struct ldif_entries *entries,
                       const struct ldif_entry *entry)
{
    bool is_view = ldif_is_named_by(entry, "GlueVOViewLocalID");
    if (!is_view && !ldif_is_named_by(entry, "GlueCEUniqueID"))
        return;
    const struct ldif_entry *parent = is_view ? ldif_parent(entries, entry) : NULL;
    const char *queue = ldif_first(parent ? parent : entry, "GlueCEName");
    if (!queue) {
        warnings_add(finder->warnings, "no GlueCEName tells the queue of %s", entry->dn);
        return;
    }
    struct static_entry *item = add_target(finder, is_view ? STATIC_VIEW : STATIC_CE, entry, queue);
    if (is_view)
        admit_all(finder, item, entry, static_rule_attribute(STATIC_VIEW));
}

static void find_glue2(struct finder *finder, const struct ldif_entry *entry)
{
    const char *queue = ldif_first(entry, "GLUE2ComputingShareMappingQueue");
    const char *id = ldif_first(entry, "GLUE2ShareID");
    size_t at = 0;
    for (const char *class; (class = ldif_next(entry, "objectClass", &at));)
        if (strcasecmp(class, "GLUE2ComputingService") == 0)
            add_target(finder, STATIC_SERVICE, entry, NULL);
        else if (strcasecmp(class, "GLUE2ComputingManager") == 0)
            add_target(finder, STATIC_MANAGER, entry, NULL);
        else if (strcasecmp(class, "GLUE2ComputingShare") == 0 && !queue)
            warnings_add(finder->warnings, "no MappingQueue tells the queue of %s", entry->dn);
    if (!queue)
        return;
    if (id && intern_add(&finder->share_ids, id) == finder->share_count)
        *APPEND(finder->item_of_share, finder->share_count) = finder->statics->count;
    add_target(finder, STATIC_SHARE, entry, queue);
}

static void apply_policy(struct finder *finder, const struct ldif_entry *entry)
{
    const char *id = ldif_first(entry, "GLUE2MappingPolicyShareForeignKey");
    uint32_t share = id ? intern_find(&finder->share_ids, id) : NOT_FOUND;
    if (share >= finder->share_count)
        return;
    struct static_entry *item = &finder->statics->items[finder->item_of_share[share]];
    admit_all(finder, item, entry, static_rule_attribute(STATIC_POLICY));
    add_target(finder, STATIC_POLICY, entry, item->queue);
}

static void list_rules(struct finder *finder, struct static_entry *item)
{
    size_t at = 0;
    for (const char *rule; (rule = ldif_next(item->entry, static_rule_attribute(item->kind), &at));)
        *APPEND(item->rules, item->rule_count) = (struct static_rule){
            rule, strcasecmp(rule, "ALL") == 0 ? NULL : vo_of_rule(finder, rule)};
}

void static_entries_find(struct static_entries *statics, const struct ldif_entries *entries,
                         struct config *config, struct warnings *warnings)
{
    struct finder finder = {.statics = statics, .config = config, .warnings = warnings};
    for (size_t i = 0; i < entries->count; i++) {
        if (config->ce.glue & GLUE_1)
            find_glue1(&finder, entries, &entries->items[i]);
        if (config->ce.glue & GLUE_2)
            find_glue2(&finder, &entries->items[i]);
    }
    for (size_t i = 0; i < entries->count; i++)
        apply_policy(&finder, &entries->items[i]);
    for (size_t i = 0; i < statics->count; i++)
        list_rules(&finder, &statics->items[i]);
    intern_free(&finder.rules);
    intern_free(&finder.share_ids);
    free(finder.vo_of_rule);
    free(finder.item_of_share);
}

void static_entries_free(struct static_entries *statics)
{
    for (size_t i = 0; i < statics->count; i++) {
        free(statics->items[i].vos);
        free(statics->items[i].rules);
    }
    free(statics->items);
}
