#include <ctype.h>

#include "backends/lsf/job_records.h"
#include "backends/lsf/job_rows.h"
#include "backends/lsf/placement.h"
#include "backends/lsf/verify.h"
#include "base/number.h"
#include "base/text.h"

#define VERSION_LENGTH_LIMIT 40
#define FIRST_VERSION_WITH_ROWS 10

struct site {
    const struct query *query;
    struct cluster *cluster;
    bool is_lava, reads_rows;
    struct lsf_queues queues;
    struct lsf_hosts hosts;
    struct lsf_jobs jobs;
    struct lsf_job_rows rows;
    struct lsf_job_records records;
    int64_t finished;
};

static int run(const struct site *site, struct command *commands, size_t count, struct error *err)
{
    /* Else a command waits without end for a daemon that is down. */
    static const char *const environment[] = {"LSB_NTRIES=1", NULL};
    for (size_t i = 0; i < count; i++)
        commands[i].environment = environment;
    return runner_run(site->query->runner, commands, count, err);
}

/* "IBM Spectrum LSF Standard 10.1.0.12, Jun 10 2021", or "volclava project 2.2, Dec 25 2026". */
static int read_identity(void *context, char *line, struct error *err)
{
    (void)err;
    struct site *site = context;
    struct cluster *cluster = site->cluster;
    const char *product = NULL;
    for (char *word; !cluster->version && (word = text_next_word(&line, " ,"));) {
        for (char *at = word; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (text_listed(word, WORDS("lsf", "lava", "openlava", "volclava"))) {
            product = word;
        } else if (product && isdigit((unsigned char)*word) && strchr(word, '.')) {
            cluster->product = arena_strdup(&cluster->arena, product);
            cluster->version =
                arena_strndup(&cluster->arena, word, strnlen(word, VERSION_LENGTH_LIMIT));
            site->is_lava = !text_equal(product, "lsf");
        }
    }
    return 0;
}

/* A dialect that lsid does not name is first asked as IBM LSF 10. The queues' totals are read here
 * so that they are older than the list of jobs. */
static int identify(struct site *site, struct error *err)
{
    struct command commands[] = {
        {.argv = WORDS("lsid"), .on_line = read_identity, .context = site},
        lsf_queue_table_command(&site->queues),
    };
    if (run(site, commands, COUNT_OF(commands), err) < 0)
        return -1;
    const char *version = site->cluster->version;
    int64_t major = 0;
    site->reads_rows =
        !site->is_lava &&
        (!version || (scan_count(&version, &major) && major >= FIRST_VERSION_WITH_ROWS));
    return 0;
}

/* JOBID USER STAT ... */
static int count_finished(void *context, char *line, struct error *err)
{
    (void)err;
    int64_t *finished = context;
    const char *id = text_next_word(&line, " "), *user = text_next_word(&line, " ");
    const char *status = text_next_word(&line, " ");
    if (id && user && status && text_equal(id, "JOBID") && text_equal(status, "STAT"))
        *finished = max64(*finished, 0);
    else if (status && *finished != UNKNOWN && text_listed(status, WORDS("DONE", "EXIT")))
        ++*finished;
    return 0;
}

static void judge_finished(const struct site *site, const struct command *command)
{
    if (lsf_says_no_jobs(command->errors))
        site->cluster->finished_jobs = 0;
    else if (command->answered)
        site->cluster->finished_jobs = site->finished;
}

static int judge_hosts(struct site *site, struct command *command, bool uncondensed,
                       struct error *err)
{
    if (!command->answered && uncondensed && strstr(command->errors, "option")) {
        *command = lsf_hosts_command(&site->hosts, false);
        if (run(site, command, 1, err) < 0)
            return -1;
    }
    return command->answered ? 0 : command_failure(command, err);
}

/* The exit status for "no jobs" differs between dialects and settings, so the text decides. */
static bool has_no_jobs(const struct site *site, const struct command *command)
{
    return site->cluster->job_count == 0 && !site->records.in_record &&
           (site->jobs.said_none || lsf_says_no_jobs(command->errors));
}

static int judge_jobs(struct site *site, struct command *command, struct error *err)
{
    /* LSF 10.1 got some of the fields of -o only with its fix packs. */
    struct command records = lsf_job_records_command(&site->records);
    if (site->reads_rows && !site->rows.has_header && !has_no_jobs(site, command) &&
        runner_can_answer(site->query->runner, records.argv)) {
        site->reads_rows = false;
        if (run(site, &records, 1, err) < 0)
            return -1;
        if (!records.answered && !has_no_jobs(site, &records) && !command->answered) {
            command_failure(&records, err);
            return fail_within(err, "%.500s; in its place", command->problem.message);
        }
        command = &records;
    }
    if (has_no_jobs(site, command))
        return 0;
    if (!command->answered)
        return command_failure(command, err);
    if (!site->rows.has_header && site->records.count == 0)
        return fail(err, "bjobs lists no job, and does not say 'No unfinished job found'");
    return 0;
}

static int ask(struct site *site, struct error *err)
{
    enum {
        JOBS,
        HOSTS,
        GROUPS,
        QUEUE_DETAILS,
        FINISHED,
    };
    const struct runner *runner = site->query->runner;
    struct command rows = lsf_job_rows_command(&site->rows);
    struct command records = lsf_job_records_command(&site->records);
    /* A recording may hold only the other form. */
    if (runner_can_answer(runner, rows.argv) != runner_can_answer(runner, records.argv))
        site->reads_rows = runner_can_answer(runner, rows.argv);
    bool uncondensed =
        !site->is_lava && runner_can_answer(runner, lsf_hosts_command(&site->hosts, true).argv);
    struct command commands[] = {
        [JOBS] = site->reads_rows ? rows : records,
        [HOSTS] = lsf_hosts_command(&site->hosts, uncondensed),
        [GROUPS] = lsf_groups_command(&site->hosts),
        [QUEUE_DETAILS] = lsf_queue_details_command(&site->queues),
        [FINISHED] = {.argv = WORDS("bjobs", "-u", "all", "-a", "-w"),
                      .need = COMMAND_OPTIONAL,
                      .on_line = count_finished,
                      .context = &site->finished},
    };
    bool finished = site->query->wants & WANT_FINISHED;
    if (run(site, commands, COUNT_OF(commands) - !finished, err) < 0 ||
        lsf_queues_check(&site->queues, err) < 0 ||
        lsf_groups_check(&site->hosts, &commands[GROUPS], err) < 0 ||
        judge_hosts(site, &commands[HOSTS], uncondensed, err) < 0 ||
        judge_jobs(site, &commands[JOBS], err) < 0)
        return -1;
    if (finished)
        judge_finished(site, &commands[FINISHED]);
    return 0;
}

/* Jobs come and go, so a list is short only if the totals before and after it both say so. */
static int verify_jobs(struct site *site, struct error *err)
{
    /* IBM's bqueues counts the slots that a job blocks, such as all those of an exclusive host. */
    bool slots_add_up = site->is_lava;
    if (lsf_verify(&site->jobs, &site->queues, slots_add_up, err) == 0)
        return 0;
    struct command recount = lsf_queue_recount_command(&site->queues);
    if (run(site, &recount, 1, err) < 0)
        return -1;
    return lsf_verify(&site->jobs, &site->queues, slots_add_up, err);
}

static int survey(struct site *site, struct error *err)
{
    if (identify(site, err) < 0 || ask(site, err) < 0)
        return -1;
    if (site->jobs.ambiguous)
        warnings_add(site->query->warnings,
                     "bjobs -UF: a job shows two states or users; the first ones count");
    if (lsf_place_hosts(&site->hosts, &site->queues, err) < 0)
        return -1;
    lsf_jobs_finish(&site->jobs);
    return verify_jobs(site, err);
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    struct site site = {
        .query = query,
        .cluster = cluster,
        .queues = {.cluster = cluster, .warnings = query->warnings},
        .hosts.warnings = query->warnings,
        .rows.jobs = &site.jobs,
        .records.jobs = &site.jobs,
        .finished = UNKNOWN,
    };
    lsf_jobs_begin(&site.jobs, query, cluster);
    int result = survey(&site, err);
    lsf_job_records_free(&site.records);
    lsf_jobs_free(&site.jobs);
    lsf_hosts_free(&site.hosts);
    lsf_queues_free(&site.queues);
    return result;
}

const struct backend backend_lsf = {
    .name = "lsf",
    .programs = WORDS("bjobs", "bqueues"),
    .scrubbed = WORDS("LSB_*_FORMAT", "LSB_SHORT_HOSTLIST", "LSB_JOBID_DISP_LENGTH", "LSB_BJOBS_*",
                      "LSB_DEFAULTQUEUE"),
    .collect = collect,
};
