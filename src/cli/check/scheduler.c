#include <inttypes.h>
#include <stdlib.h>

#include "backends/collect.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/check/checks.h"

static int64_t live_jobs(const struct cluster *cluster)
{
    int64_t jobs = 0;
    for (size_t i = 0; i < cluster->job_count; i++)
        if (cluster->jobs[i].state != JOB_FINISHED &&
            !cluster->owners[cluster->jobs[i].owner].foreign)
            jobs += cluster->jobs[i].tasks;
    return jobs;
}

static void tell_answer(struct findings *findings, const struct config *config,
                        const struct cluster *cluster, int64_t took_ms)
{
    bool slow = 2 * took_ms > 1000 * config->scheduler.timeout_s;
    finding(findings, slow ? SEVERITY_WARNING : SEVERITY_OK,
            "%s%s%s answers in %.2f s, with a timeout of %" PRId64 " s", cluster->product,
            cluster->version ? " " : "", cluster->version ? cluster->version : "",
            (double)took_ms / 1000, config->scheduler.timeout_s);
    if (slow)
        remedy(findings, "raise timeout in [scheduler]; or run glueq snapshot from cron and set "
                         "max_age in [snapshot]");
    int64_t jobs = live_jobs(cluster);
    finding(findings, SEVERITY_OK,
            "%" PRId64 " %s visible, and the scheduler's totals show no hidden ones", jobs,
            jobs == 1 ? "job is" : "jobs are");
}

static struct cluster *ask(struct findings *findings, const struct backend *backend,
                           struct runner *runner, const struct config *config)
{
    struct warnings warnings = {0};
    struct error err;
    int64_t start_ms = monotonic_ms();
    struct cluster *cluster = collect_cluster(backend, runner, config, WANT_GROUPS | WANT_DIAGNOSIS,
                                              NULL, &warnings, &err);
    if (cluster) {
        tell_answer(findings, config, cluster, monotonic_ms() - start_ms);
    } else {
        finding(findings, SEVERITY_PROBLEM, "%s", err.message);
        remedy(findings, "make sure that the scheduler runs and that this account may ask it; "
                         "glueq record DIR keeps its answers");
    }
    for (size_t i = 0; i < warnings.count; i++)
        finding(findings, SEVERITY_WARNING, "%s", warnings.messages[i]);
    warnings_free(&warnings);
    return cluster;
}

/* Another program of the same name is not run: it may belong to another cluster. */
static bool finds_same_programs(struct findings *findings, const struct backend *backend,
                                const struct runner *usual, const struct runner *bare)
{
    char *here = runner_locate(usual, backend->programs[0]);
    char *there = runner_locate(bare, backend->programs[0]);
    char *real_here = here ? realpath(here, NULL) : NULL,
         *real_there = there ? realpath(there, NULL) : NULL;
    bool same = real_here && real_there && text_equal(real_here, real_there);
    if (here && !same) {
        finding(findings, SEVERITY_WARNING, "under cron or BDII, PATH would not lead to %s", here);
        remedy(findings, "set path = %.*s in [scheduler]", (int)(strrchr(here, '/') - here), here);
    }
    free(here);
    free(there);
    free(real_here);
    free(real_there);
    return same;
}

static void ask_as_under_cron(struct findings *findings, const struct backend *backend,
                              const struct runner *usual, const struct config *config)
{
    struct warnings repeated = {0};
    struct error err;
    struct runner *bare = collect_runner(config, true, &err);
    if (finds_same_programs(findings, backend, usual, bare)) {
        struct cluster *cluster = collect_cluster(backend, bare, config, 0, NULL, &repeated, &err);
        if (cluster) {
            finding(findings, SEVERITY_OK,
                    "it answers from an empty environment too, as under cron");
        } else {
            finding(findings, SEVERITY_PROBLEM, "from an empty environment, as under cron: %s",
                    err.message);
            remedy(findings, "put the variables that its commands need in [environment]");
        }
        cluster_free(cluster);
    }
    runner_close(bare);
    warnings_free(&repeated);
}

struct cluster *check_scheduler(struct findings *findings, const struct config *config)
{
    struct error err;
    bool ambiguous;
    struct runner *runner = collect_runner(config, false, &err);
    const struct backend *backend =
        runner ? collect_backend(runner, config, &ambiguous, &err) : NULL;
    if (!backend)
        finding(findings, SEVERITY_PROBLEM, "%s", err.message);
    struct cluster *cluster = backend ? ask(findings, backend, runner, config) : NULL;
    if (cluster && !config->scheduler.replay)
        ask_as_under_cron(findings, backend, runner, config);
    runner_close(runner);
    return cluster;
}
