#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "cli/cli.h"
#include "format/what_if.h"
#include "pipeline/planning.h"

static enum exit_status read_new_job(struct invocation *call, struct new_job *job)
{
    const char *cores = cli_value(call, "cores"), *walltime = cli_value(call, "walltime");
    if (!cores || !walltime)
        return usage_error(call, "estimate needs --cores and --walltime, or --job");
    if (!parse_count(cores, CORES_LIMIT, &job->cores) || job->cores == 0)
        return usage_error(call, "--cores: expected a number from 1 to %d, found '%.200s'",
                           CORES_LIMIT, cores);
    if (strcasecmp(walltime, "unlimited") == 0)
        job->walltime_s = UNLIMITED;
    else if (!parse_duration(walltime, &job->walltime_s) || job->walltime_s == 0 ||
             job->walltime_s > TIME_LIMIT)
        return usage_error(call,
                           "--walltime: expected a time such as 90m, 2d or 4:30:00, found '%.200s'",
                           walltime);
    return cli_choose_vo(call, &job->vo) ? EXIT_DONE : EXIT_USAGE;
}

static enum exit_status answer_new_job(struct invocation *call, const struct query_result *result,
                                       struct estimator *estimator, struct new_job job)
{
    if (!cli_choose_queue(call, result->cluster, &job.queue))
        return EXIT_USAGE;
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
    if (id && (cli_value(call, "cores") || cli_value(call, "walltime") ||
               cli_value(call, "queue") || cli_value(call, "vo")))
        return usage_error(call, "--job does not go with --cores, --walltime, --queue or --vo");
    if (!id && read_new_job(call, &job) != EXIT_DONE)
        return EXIT_USAGE;

    struct query_result result;
    enum exit_status status = cli_query(call, PLANNING_REQUEST, &result);
    if (status == EXIT_DONE) {
        struct estimator *estimator =
            estimator_open(result.cluster, result.state, result.snapshot, &call->warnings);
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
    .usage = "--cores N --walltime TIME [--queue NAME] [--vo NAME] [--json]\n"
             "--job ID [--json]",
    .description =
        "Gives the wait of a new job in each queue that would take it, best first, and\n"
        "says why the others would not. With --job, tells of a job that already waits.\n\n"
        "  TYPICAL, WORST   the median wait of such jobs, and a bound that 95% meet\n"
        "  PLANNED          its start behind all jobs that wait now, if every job ran\n"
        "                   to its limit\n",
    .options =
        (const struct cli_option[]){
            {"cores", "N", "the cores that the job needs"},
            {"walltime", "TIME", "its time limit: 90m, 2d, 4:30:00, seconds, or unlimited"},
            {"queue", "NAME", "only in this queue"},
            {"vo", "NAME", "the job's VO"},
            {"job", "ID", "a job or an array's task: 12, 12_3, 12[3], 12.3"},
            {"json", NULL, "print JSON"},
            {0},
        },
    .run = run,
};
