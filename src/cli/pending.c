#include "format/pending.h"
#include "cli/cli.h"
#include "pipeline/planning.h"

/* An empty list would say that the user has no jobs. */
static bool lacks_user_names(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->owner_count; i++)
        if (*cluster->owners[i].user)
            return false;
    return cluster->job_count > 0;
}

static enum exit_status list(struct invocation *call, const struct query_result *result,
                             struct pending_filter filter)
{
    if (!cli_choose_queue(call, result->cluster, &filter.queue))
        return EXIT_USAGE;
    if (filter.user && lacks_user_names(result->cluster)) {
        error_set(&call->error, "cannot choose by --user: the list of jobs has no user names");
        return EXIT_FAILED;
    }
    struct plan *plan = planning_make(result, (struct plan_options){0});
    struct estimator *estimator =
        result->state ? estimator_open(result->capacity, result->state, &call->warnings) : NULL;
    filter.estimator = estimator && estimator_has_learned(estimator) ? estimator : NULL;
    if (cli_value(call, "json"))
        format_pending_json(plan, filter, &call->out, stdout);
    else
        format_pending(plan, filter, cli_use_colour(), &call->out);
    estimator_close(estimator);
    plan_free(plan);
    return EXIT_DONE;
}

static enum exit_status run(struct invocation *call)
{
    struct pending_filter filter = {.user = cli_value(call, "user")};
    if (!cli_choose_vo(call, &filter.vo))
        return EXIT_USAGE;
    struct query_result result;
    enum exit_status status = cli_query(call, PLANNING_REQUEST, &result);
    if (status == EXIT_DONE)
        status = list(call, &result, filter);
    query_result_free(&result);
    return status;
}

const struct cli_command command_pending = {
    .name = "pending",
    .summary = "the waiting jobs by priority, and when each would start",
    .usage = "[--queue NAME] [--vo NAME] [--user NAME] [--json]",
    .description =
        "Lists the waiting jobs, highest priority first. The priority is the scheduler's;\n"
        "where it shows none, it is modelled from age and fair share, and marked ~.\n"
        "The options choose rows and leave the plan as it is. Empty columns are left out.\n\n"
        "  AGE, SHARE   the parts of the priority that come from age and fair share\n"
        "  TYPICAL      the median wait of such a job of that user, if submitted now;\n"
        "               shown once waits have been learned\n"
        "  PLANNED      the start if every job ran to its limit and no other came;\n"
        "               * marks a job that backfills, starting before one ahead of it\n"
        "  SCHEDULER    the scheduler's own estimate of the start\n",
    .options =
        (const struct cli_option[]){
            {"queue", "NAME", "only jobs that wait in this queue"},
            {"vo", "NAME", "only this VO's jobs"},
            {"user", "NAME", "only this user's jobs"},
            {"json", NULL, "print JSON"},
            {0},
        },
    .run = run,
};
