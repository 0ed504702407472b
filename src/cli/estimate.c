#include <stdlib.h>

#include "aggregate/settings.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/cli.h"
#include "format/what_if.h"
#include "pipeline/planning.h"

static const char *const job_options[] = {"cores", "walltime", "memory", "gpus",
                                          "queue", "vo",       "user"};

static bool read_option(struct invocation *call, const char *name, setting_parser *parse,
                        struct job_size *size)
{
    const char *text = cli_value(call, name);
    struct arena *arena = &call->config->arena;
    if (!text || parse(arena, arena_strdup(arena, text), size, &call->error) == 0)
        return true;
    error_add_context(&call->error, "--%s", name);
    return false;
}

static enum exit_status read_new_job(struct invocation *call, struct new_job *job)
{
    const char *cores = cli_value(call, "cores");
    *job = (struct new_job){.size = DEFAULT_JOB, .user = cli_value(call, "user")};
    if (cores && (!parse_count(cores, CORES_LIMIT, &job->size.cores) || job->size.cores == 0))
        return usage_error(call, "--cores: expected a number from 1 to %d, found '%.200s'",
                           CORES_LIMIT, cores);
    bool good = read_option(call, "walltime", setting_job_walltime, &job->size) &&
                read_option(call, "memory", setting_job_memory, &job->size) &&
                read_option(call, "gpus", setting_job_gpus, &job->size) &&
                cli_choose_vo(call, &job->vo);
    return good ? EXIT_DONE : EXIT_USAGE;
}

/* It has an account on this host, is registered with the scheduler, or has a job. */
static bool user_exists(const struct cluster *cluster, const char *user)
{
    for (const struct owner *owner = cluster->owners;
         owner != cluster->owners + cluster->owner_count; owner++)
        if (text_equal(owner->user, user) && (*owner->group || owner->registration != UNREGISTERED))
            return true;
    for (size_t i = 0; i < cluster->job_count; i++)
        if (text_equal(cluster->owners[cluster->jobs[i].owner].user, user))
            return true;
    return false;
}

static enum exit_status check_user(struct invocation *call, const struct cluster *cluster,
                                   struct new_job job)
{
    if (!*job.user || !user_exists(cluster, job.user))
        return usage_error(call,
                           "--user: there is no user '%.200s'; expected an account of this host, "
                           "or one that the scheduler lists",
                           job.user);
    struct submitters owners = what_if_submitters(cluster, job.user, job.vo);
    free(owners.owners);
    if (job.vo != NOT_FOUND && owners.count == 0)
        return usage_error(
            call, "--user: '%.200s' is no member of the VO %s; name a member, or leave out --vo",
            job.user, cluster->vos[job.vo].name);
    return EXIT_DONE;
}

static enum exit_status answer_new_job(struct invocation *call, const struct query_result *result,
                                       struct estimator *estimator, struct new_job job)
{
    struct error err;
    if (!cli_choose_queue(call, result->cluster, &job.queue) ||
        (job.user && check_user(call, result->cluster, job) != EXIT_DONE))
        return EXIT_USAGE;
    if (settings_check_gpu_type(result->cluster, job.size.gpu_type, &err) < 0)
        return usage_error(call, "--gpus: %s", err.message);
    struct plan *plan = planning_make(result, (struct plan_options){0});
    struct what_if answer = what_if_submitted(plan, result->snapshot, estimator, job);
    enum exit_status status = EXIT_DONE;
    if (answer.queue_count == 0 && job.queue != NOT_FOUND)
        status = usage_error(call, "the queue '%.200s' is not published", cli_value(call, "queue"));
    else if (cli_value(call, "json"))
        format_what_if_json(plan, &answer, &call->out);
    else
        format_what_if(plan, &answer, cli_use_colour(), &call->out);
    free(answer.queues);
    plan_free(plan);
    return status;
}

static enum exit_status answer_job(struct invocation *call, const struct query_result *result,
                                   struct estimator *estimator, const char *id)
{
    struct job_answer answer = {0};
    if (!job_answer_find(result->cluster, id, &answer)) {
        error_set(&call->error, "no job '%.200s' is waiting or running", id);
        return EXIT_FAILED;
    }
    struct plan *plan =
        planning_make(result, (struct plan_options){.focus = &result->cluster->jobs[answer.job]});
    job_answer_fill(plan, estimator, &answer);
    if (cli_value(call, "json"))
        format_job_answer_json(plan, &answer, &call->out);
    else
        format_job_answer(plan, &answer, &call->out);
    plan_free(plan);
    return EXIT_DONE;
}

static enum exit_status run(struct invocation *call)
{
    const char *id = cli_value(call, "job");
    struct new_job job = {0};
    for (size_t i = 0; id && i < COUNT_OF(job_options); i++)
        if (cli_value(call, job_options[i]))
            return usage_error(call, "--job does not go with --%s", job_options[i]);
    if (!id && read_new_job(call, &job) != EXIT_DONE)
        return EXIT_USAGE;

    struct query_result result;
    struct query_request request = PLANNING_REQUEST;
    request.user = job.user;
    enum exit_status status = cli_query(call, request, &result);
    if (status == EXIT_DONE) {
        struct estimator *estimator =
            estimator_open(result.capacity, result.state, &call->warnings);
        status = id ? answer_job(call, &result, estimator, id)
                    : answer_new_job(call, &result, estimator, job);
        estimator_close(estimator);
    }
    query_result_free(&result);
    return status;
}

const struct cli_command command_estimate = {
    .name = "estimate",
    .summary = "when a job would start",
    .usage = "[OPTIONS] [--json]\n"
             "--job ID [--json]",
    .description = "Gives the wait of a new job in each queue that would take it, best first, and\n"
                   "says why the others would not. What is left out is as for the default job.\n"
                   "With --job, tells of a job that already waits.\n\n"
                   "  TYPICAL, WORST   the median wait of such jobs, and a bound that 95% meet\n"
                   "  PLANNED          its start behind all jobs that wait now, if every job ran\n"
                   "                   to its limit\n"
                   "  START NOW        how many such jobs would start at once\n",
    .options =
        (const struct cli_option[]){
            {"cores", "N", "the cores that the job needs"},
            {"walltime", "TIME", "its time limit: 90m, 2d, 4:30:00, seconds, or unlimited"},
            {"memory", "SIZE", "its memory in all: megabytes, or a size such as 4G"},
            {"gpus", "N[:TYPE]", "its GPUs in all, of any type or of one"},
            {"user", "NAME", "who would submit it"},
            {"queue", "NAME", "only in this queue"},
            {"vo", "NAME", "the job's VO"},
            {"job", "ID", "a job or an array's task: 12, 12_3, 12[3], 12.3"},
            {"json", NULL, "print JSON"},
            {0},
        },
    .run = run,
};
