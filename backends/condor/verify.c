#include "backends/condor/verify.h"

#include <inttypes.h>

#include "backends/common/churn.h"
#include "base/number.h"
#include "base/text.h"

/* "Total for query: 26 jobs; 0 completed, ...", once for each schedd. */
static int add_total(void *context, char *line, struct error *err)
{
    (void)err;
    static const char label[] = "Total for query: ";
    int64_t *total = context, count = 0;
    if (text_starts_with(line, label)) {
        const char *cursor = line + strlen(label);
        if (scan_count(&cursor, &count))
            *total = max64(*total, 0) + min64(count, INT32_MAX);
    } else if (text_equal(line, "All queues are empty")) {
        *total = 0;
    }
    return 0;
}

static int count_factory(void *context, char *line, struct error *err)
{
    (void)err;
    *(int64_t *)context += condor_count(line) != UNKNOWN;
    return 0;
}

/* Leaves UNKNOWN in *count if there is no answer. */
static int recount(struct runner *runner, const char *const *argv, line_handler *read,
                   int64_t *count, struct error *err)
{
    struct command command = {
        .argv = argv, .need = COMMAND_OPTIONAL, .on_line = read, .context = count};
    if (runner_run(runner, &command, 1, err) < 0 || condor_check_fetched(&command, err) < 0)
        return -1;
    if (!command.answered)
        *count = UNKNOWN;
    return 0;
}

static int check_jobs(const struct condor_jobs *jobs, const struct condor_schedd *ad,
                      int64_t *total, struct error *err)
{
    if (!exceeds_churn(ad->jobs, jobs->live_rows) && !exceeds_churn(jobs->live_rows, ad->jobs))
        return 0;
    *total = UNKNOWN;
    int64_t rows = (int64_t)jobs->materialized.rows.count;
    const char *const *argv = jobs->materialized.request.global
                                  ? WORDS("condor_q", "-global", "-allusers", "-totals")
                                  : WORDS("condor_q", "-allusers", "-totals");
    if (recount(jobs->query->runner, argv, add_total, total, err) < 0)
        return -1;
    if (*total == UNKNOWN) /* only the ad is left, which proves no more than a gross loss */
        *total = ad->jobs > 2 * rows ? ad->jobs : rows;
    if (exceeds_churn(*total, rows))
        return LIST_SHORT;
    return exceeds_churn(rows - jobs->scheduler_rows, *total) ? LIST_SURPLUS : 0;
}

int condor_check_whole(const struct condor_jobs *jobs, int64_t total, struct error *err)
{
    int64_t rows = (int64_t)jobs->materialized.rows.count;
    if (!exceeds_churn(total, rows))
        return 0;
    error_set(err, "condor_q lists %" PRId64 " jobs, but the schedd's totals show %" PRId64, rows,
              total);
    return COLLECT_JOBS_HIDDEN;
}

static int check_factories(const struct condor_jobs *jobs, const struct condor_schedd *ad,
                           struct error *err)
{
    bool global = jobs->materialized.request.global;
    int64_t listed = (int64_t)jobs->factories.rows.count, count = 0;
    if (ad->unmaterialized == 0)
        return 0;
    if (global && !jobs->factories.request.global && ad->unmaterialized > jobs->unmaterialized)
        return fail(err, "the recording lacks the job factories of the other schedds");
    if (listed > 0)
        return 0;
    const char *const *argv =
        global ? WORDS("condor_q", "-global", "-allusers", "-factory", "-af", "ClusterId")
               : WORDS("condor_q", "-allusers", "-factory", "-af", "ClusterId");
    if (recount(jobs->query->runner, argv, count_factory, &count, err) < 0)
        return -1;
    if (count == 0)
        return 0;
    error_set(err,
              "condor_q -factory lists nothing, but the schedd has %" PRId64 " jobs to materialize",
              ad->unmaterialized);
    return COLLECT_JOBS_HIDDEN;
}

int condor_verify(const struct condor_jobs *jobs, const struct condor_schedd *ad, int64_t *total,
                  struct error *err)
{
    int result = check_factories(jobs, ad, err);
    return result < 0 ? result : check_jobs(jobs, ad, total, err);
}
