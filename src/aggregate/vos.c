#include "aggregate/vos.h"

#include <strings.h>

#include "base/text.h"

typedef bool membership(const struct vo_config *vo, const struct owner *owner);

/* An FQAN covers those beneath it: /atlas covers /atlas/Role=pilot. */
static bool by_fqan(const struct vo_config *vo, const struct owner *owner)
{
    if (!*owner->vo_label)
        return false;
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

static uint32_t vo_of(const struct owner *owner, const struct config *config)
{
    static membership *const rules[] = {by_fqan, by_name, by_user, by_group};
    for (size_t rule = 0; rule < COUNT_OF(rules); rule++)
        for (uint32_t vo = 0; vo < config->vo_count; vo++)
            if (rules[rule](&config->vos[vo], owner))
                return vo;
    return NOT_FOUND;
}

void vos_assign(struct cluster *cluster, const struct config *config)
{
    for (size_t vo = 0; vo < config->vo_count; vo++)
        APPEND(cluster->vos, cluster->vo_count)->name =
            arena_strdup(&cluster->arena, config->vos[vo].name);
    for (size_t i = 0; i < cluster->owner_count; i++)
        cluster->owners[i].vo = vo_of(&cluster->owners[i], config);
}
