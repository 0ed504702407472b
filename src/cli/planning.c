#include "cli/planning.h"

#include <stdlib.h>

#include "base/text.h"
#include "cli/past_use.h"

struct plan *planning_make(struct invocation *call, const struct reading *reading,
                           const struct job *focus)
{
    const struct cluster *cluster = reading->cluster;
    double *past_use = NULL;
    if (reading->state && cluster->vo_count > 0 && priorities_need_model(cluster, call->config))
        past_use = past_use_of_vos(reading->state, cluster, call->config, &call->warnings);
    struct plan *plan = plan_make(cluster, call->config,
                                  (struct plan_options){.past_use = past_use, .focus = focus});
    free(past_use);
    return plan;
}

/* Frees `names`, which ends in NULL. */
static bool choose(struct invocation *call, const char *option, const char *what,
                   const char **names, uint32_t *index)
{
    const char *typed = cli_value(call, option);
    *index = NOT_FOUND;
    for (uint32_t i = 0; typed && names[i]; i++)
        if (text_equal(typed, names[i]))
            *index = i;
    bool valid = !typed || *index != NOT_FOUND;
    if (!valid && names[0])
        error_set(&call->error, "there is no %s '%.200s'; the nearest is '%.200s'", what, typed,
                  text_nearest(typed, names));
    else if (!valid)
        error_set(&call->error, "there is no %s '%.200s', nor any other", what, typed);
    free(names);
    return valid;
}

bool planning_vo(struct invocation *call, uint32_t *vo)
{
    const char **names = xcalloc(call->config->vo_count + 1, sizeof *names);
    for (size_t i = 0; i < call->config->vo_count; i++)
        names[i] = call->config->vos[i].name;
    return choose(call, "vo", "configured VO", names, vo);
}

bool planning_queue(struct invocation *call, const struct cluster *cluster, uint32_t *queue)
{
    const char **names = xcalloc(cluster->queue_count + 1, sizeof *names);
    for (size_t i = 0; i < cluster->queue_count; i++)
        names[i] = cluster->queues[i].name;
    return choose(call, "queue", "queue", names, queue);
}
