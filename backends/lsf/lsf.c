/* Asks LSF for its queues, then its jobs and hosts, then its policy, and holds the list of jobs
 * against the queues' totals. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "backends/common/churn.h"
#include "backends/lsf/site.h"
#include "base/number.h"
#include "base/text.h"

#define VERSION_LENGTH_LIMIT 40
#define FIRST_VERSION_WITH_ROWS 10
#define DRIFT_JOBS 4 /* that may end between two commands, however small the cluster */

static int run(const struct lsf_site *site, struct command *commands, size_t count,
               struct error *err)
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
    struct lsf_site *site = context;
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

/* The queues' totals are read here so that they are older than the list of jobs. */
static int ask_queues(struct lsf_site *site, struct error *err)
{
    struct command commands[] = {
        {.argv = WORDS("lsid"), .on_line = read_identity, .context = site},
        lsf_queue_table_command(site),
        lsf_queue_details_command(site),
    };
    return run(site, commands, COUNT_OF(commands), err) < 0 ? -1 : lsf_check_queues(site, err);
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

/* The first form from that one on which a recording does not lack, or one past the last. */
static enum lsf_job_form form_from(const struct lsf_site *site, enum lsf_job_form form)
{
    while (form <= LSF_RECORDS && !runner_can_answer(site->query->runner, lsf_jobs_argv(form)))
        form++;
    return form;
}

/* A dialect that lsid does not name is first asked as IBM LSF 10. */
static enum lsf_job_form first_form(const struct lsf_site *site)
{
    const char *version = site->cluster->version;
    int64_t major = 0;
    bool has_rows =
        !site->is_lava &&
        (!version || (scan_count(&version, &major) && major >= FIRST_VERSION_WITH_ROWS));
    enum lsf_job_form usual = has_rows ? LSF_FULL_ROWS : LSF_RECORDS, form = form_from(site, usual);
    if (form > LSF_RECORDS)
        form = form_from(site, LSF_FULL_ROWS);
    return form > LSF_RECORDS ? usual : form;
}

/* The exit status for "no jobs" differs between dialects and settings, so the text decides. */
static bool has_no_jobs(const struct lsf_site *site, const struct command *command)
{
    bool in_record = site->listing.form == LSF_RECORDS && site->listing.has_header;
    return site->cluster->job_count == 0 && !in_record &&
           (site->listing.said_none || lsf_says_no_jobs(command->errors));
}

/* LSF 10.1 got some of the fields of -o only with its fix packs, so the next form is tried. */
static int judge_jobs(struct lsf_site *site, struct command *command, struct error *err)
{
    struct error refusal = {0};
    enum lsf_job_form next;
    while (!site->listing.has_header && !has_no_jobs(site, command) &&
           (next = form_from(site, site->listing.form + 1)) <= LSF_RECORDS) {
        refusal = command->problem;
        *command = lsf_jobs_command(site, next);
        if (run(site, command, 1, err) < 0)
            return -1;
    }
    if (has_no_jobs(site, command))
        return 0;
    if (!command->answered) {
        command_failure(command, err);
        return *refusal.message ? fail_within(err, "%.500s; in its place", refusal.message) : -1;
    }
    if (!site->listing.has_header)
        return fail(err, "bjobs lists no job, and does not say 'No unfinished job found'");
    return 0;
}

static int judge_hosts(struct lsf_site *site, struct command *command, bool uncondensed,
                       struct error *err)
{
    if (!command->answered && uncondensed && strstr(command->errors, "option")) {
        *command = lsf_hosts_command(site, false);
        if (run(site, command, 1, err) < 0)
            return -1;
    }
    return command->answered ? 0 : command_failure(command, err);
}

static int ask_jobs_and_hosts(struct lsf_site *site, struct error *err)
{
    enum {
        JOBS,
        HOSTS,
        GROUPS,
        FINISHED,
    };
    int64_t finished = UNKNOWN;
    bool uncondensed = !site->is_lava &&
                       runner_can_answer(site->query->runner, lsf_hosts_command(site, true).argv);
    struct command commands[] = {
        [JOBS] = lsf_jobs_command(site, first_form(site)),
        [HOSTS] = lsf_hosts_command(site, uncondensed),
        [GROUPS] = lsf_groups_command(site),
        [FINISHED] = {.argv = WORDS("bjobs", "-u", "all", "-a", "-w"),
                      .need = COMMAND_OPTIONAL,
                      .on_line = count_finished,
                      .context = &finished},
    };
    if (run(site, commands, COUNT_OF(commands) - !(site->query->wants & WANT_FINISHED), err) < 0 ||
        lsf_check_groups(&commands[GROUPS], err) < 0 ||
        judge_hosts(site, &commands[HOSTS], uncondensed, err) < 0 ||
        judge_jobs(site, &commands[JOBS], err) < 0)
        return -1;
    if (lsf_says_no_jobs(commands[FINISHED].errors))
        site->cluster->finished_jobs = 0;
    else if (commands[FINISHED].answered)
        site->cluster->finished_jobs = finished;
    return 0;
}

/* The slots of the listed jobs, by the cluster's queues, for the caller to free. */
static int64_t *listed_slots(const struct cluster *cluster)
{
    int64_t *slots = xcalloc(cluster->queue_count, sizeof *slots);
    for (size_t i = 0; i < cluster->job_count; i++)
        slots[lsf_queue_of(cluster, &cluster->jobs[i])] += cluster->jobs[i].cores;
    return slots;
}

/* Words what the totals have and the list lacks, beyond `drift` jobs; false if nothing. */
static bool find_shortfall(const struct lsf_site *site, int64_t drift, struct error *err)
{
    const struct cluster *cluster = site->cluster;
    const struct lsf_listing *listing = &site->listing;
    int64_t *listed = listed_slots(cluster), widest = 1, slots = 0, pending = 0;
    for (size_t i = 0; i < cluster->job_count; i++)
        widest = max64(widest, cluster->jobs[i].cores);
    size_t emptied = SIZE_MAX;
    for (size_t i = 0; i < site->queue_count; i++) {
        slots += site->queues[i].totals.slots;
        pending += site->queues[i].totals.pending_jobs;
        if (listed[i] == 0 && site->queues[i].totals.slots > drift * widest && emptied == SIZE_MAX)
            emptied = i;
    }
    free(listed);

    /* A job's name may have moved it to another queue, which must not let its owner stop us. IBM's
     * bqueues counts the slots that a job blocks, such as all those of an exclusive host. */
    if (emptied != SIZE_MAX && !listing->ambiguous)
        error_set(err, "bqueues shows %" PRId64 " slots of jobs in %.200s, but bjobs lists none",
                  site->queues[emptied].totals.slots, cluster->queues[emptied].name);
    else if (exceeds_churn(pending - drift, listing->unstarted))
        error_set(err, "bqueues shows %" PRId64 " pending jobs, but bjobs lists %" PRId64, pending,
                  listing->unstarted);
    else if ((site->is_lava || listing->damaged_line > 0) &&
             exceeds_churn(slots - drift * widest, listing->most_slots))
        error_set(err, "bqueues shows %" PRId64 " slots of jobs, but those of bjobs have %" PRId64,
                  slots, listing->most_slots);
    else
        return false;
    return true;
}

/* Jobs come and go, so a list is short only if the totals before and after it both say so. Where
 * the totals or a second list show that jobs do come and go, it may lack a few even then. */
static int verify_jobs(struct lsf_site *site, struct error *err)
{
    if (!find_shortfall(site, 0, err))
        return 0;
    bool changed = false;
    struct command command = lsf_queue_recount_command(site, &changed);
    if (run(site, &command, 1, err) < 0)
        return -1;
    if (!find_shortfall(site, changed && site->cluster->job_count > 0 ? DRIFT_JOBS : 0, err))
        return 0;
    uint64_t digest = site->listing.digest;
    command = lsf_jobs_command(site, site->listing.form);
    if (run(site, &command, 1, err) < 0 || judge_jobs(site, &command, err) < 0)
        return -1;
    if (!find_shortfall(site, site->listing.digest != digest ? DRIFT_JOBS : 0, err))
        return 0;

    struct error evidence = *err;
    if (site->listing.damaged_line > 0)
        return fail_hidden(
            err,
            "bjobs -UF: the record at line %zu is wrapped, or SECURE_JOB_INFO_LEVEL in "
            "lsb.params hides a part of it: %.600s",
            site->listing.damaged_line, evidence.message);
    return fail_hidden(err,
                       "jobs are hidden: %.600s; with SECURE_JOB_INFO_LEVEL in lsb.params, glueq's "
                       "account must be an LSF administrator",
                       evidence.message);
}

/* A path with line breaks can hold what reads like whole records. They follow a broken record, and
 * bqueues does not count them. A broken one weighs a single slot here, whatever it claims. */
static void drop_imitated_jobs(struct lsf_site *site)
{
    struct cluster *cluster = site->cluster;
    const struct lsf_listing *listing = &site->listing;
    if (listing->broken_count == 0)
        return;
    int64_t *surplus = listed_slots(cluster);
    for (size_t i = 0; i < site->queue_count; i++)
        surplus[i] -= site->queues[i].totals.slots;
    for (size_t i = 0; i < listing->broken_count; i++) {
        const struct job *job = &cluster->jobs[listing->broken[i]];
        surplus[lsf_queue_of(cluster, job)] -= job->cores - 1;
    }
    size_t kept = 0, next = 0;
    bool is_suspect = false;
    for (size_t i = 0; i < cluster->job_count; i++) {
        const struct job *job = &cluster->jobs[i];
        int64_t *spare = &surplus[lsf_queue_of(cluster, job)];
        bool is_broken = next < listing->broken_count && listing->broken[next] == i;
        next += is_broken;
        if (is_suspect && *spare > 0) {
            *spare -= is_broken ? 1 : job->cores;
        } else {
            cluster->jobs[kept++] = *job;
            is_suspect = is_broken;
        }
    }
    cluster->job_count = kept;
    free(surplus);
}

void lsf_ask(struct lsf_site *site, struct command command, const char *none,
             enum lsf_outcome *outcome)
{
    if (!runner_can_answer(site->query->runner, command.argv))
        return;
    size_t count = site->question_count;
    command.need = COMMAND_OPTIONAL;
    command.leaves_time = true;
    *APPEND(site->questions, count) = command;
    *APPEND(site->asked, site->question_count) = (struct lsf_question){none, outcome};
}

void lsf_add_unknown_limit(struct lsf_site *site, uint32_t queues, enum resource resource,
                           const char *source)
{
    cluster_add_limit(site->cluster,
                      &(struct limit){LIMIT_RUNNING, resource, UNKNOWN, queues, .source = source});
}

static void judge_answers(struct lsf_site *site)
{
    bool warned = false;
    for (size_t i = 0; i < site->question_count; i++) {
        const struct command *command = &site->questions[i];
        const struct lsf_question *asked = &site->asked[i];
        bool says_none =
            asked->none && command->status >= 0 && strstr(command->errors, asked->none);
        *asked->outcome = command->answered || says_none ? LSF_READ : LSF_FAILED;
        if (*asked->outcome == LSF_READ)
            continue;
        cluster_note_policy(site->cluster, POLICY_UNREAD, "%.900s", command->problem.message);
        if (!warned)
            warnings_add(site->query->warnings, "%.900s; the figures that need it are unknown",
                         command->problem.message);
        warned = true;
    }
}

/* Comes last, so that a command which hangs here costs no job counts. */
static int ask_policy(struct lsf_site *site, struct error *err)
{
    struct cluster *cluster = site->cluster;
    lsf_parse_requests(site);
    struct lsf_resources *resources = lsf_ask_resources(site);
    struct lsf_users *users = lsf_ask_users(site);
    lsf_ask_time_zone(site);
    int result = site->question_count ? run(site, site->questions, site->question_count, err) : 0;
    if (result == 0) {
        judge_answers(site);
        lsf_describe_resources(resources);
        lsf_describe_users(users);
        lsf_add_run_windows(site);
        lsf_shape_jobs(site);
    }
    lsf_free_users(users);
    lsf_free_resources(resources);
    if (!site->is_lava)
        cluster_note_policy(cluster, POLICY_UNJUDGED,
                            "lsb.resources, until a default job waits at one of its limits");
    /* Slots that LSF keeps for a waiting job count as used on their hosts. */
    cluster->knows |= KNOWS_BLOCKED_JOBS | KNOWS_PLANS | KNOWS_ORDER;
    return result;
}

static int survey(struct lsf_site *site, struct error *err)
{
    if (ask_queues(site, err) < 0 || ask_jobs_and_hosts(site, err) < 0 ||
        lsf_place_hosts(site, err) < 0)
        return -1;
    int result = verify_jobs(site, err);
    if (result < 0)
        return result;
    drop_imitated_jobs(site);
    if (site->listing.ambiguous)
        warnings_add(site->query->warnings,
                     "bjobs -UF: a job shows two states or users; the first ones count");
    if (ask_policy(site, err) < 0)
        return -1;
    cluster_sum_queue_cpus(site->cluster);
    for (size_t i = 0; i < site->queue_count; i++)
        if (site->queues[i].has_unknown_hosts)
            site->cluster->queues[i].total_cpus = site->cluster->queues[i].free_cpus = UNKNOWN;
    return 0;
}

void lsf_open_site(struct lsf_site *site, const struct query *query, struct cluster *cluster)
{
    *site = (struct lsf_site){.query = query, .cluster = cluster};
    time_t now = (time_t)cluster->now;
    gmtime_r(&now, &site->today);
    now += now - (time_t)runner_epoch(query->runner, site->today);
    gmtime_r(&now, &site->today);
    intern_add(&site->indices, "mem");
    intern_add(&site->indices, "ngpus");
}

void lsf_close_site(struct lsf_site *site)
{
    for (size_t i = 0; i < site->queue_count; i++) {
        free(site->queues[i].thresholds);
        free(site->queues[i].shares);
    }
    lsf_free_listing(&site->listing);
    intern_free(&site->indices);
    intern_free(&site->host_names);
    intern_free(&site->group_names);
    free(site->queues);
    free(site->hosts);
    free(site->group_members);
    free(site->questions);
    free(site->asked);
    arena_free(&site->arena);
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    struct lsf_site site;
    lsf_open_site(&site, query, cluster);
    int result = survey(&site, err);
    lsf_close_site(&site);
    return result;
}

const struct backend backend_lsf = {
    .name = "lsf",
    .programs = WORDS("bjobs", "bqueues"),
    .scrubbed = WORDS("LSB_*_FORMAT", "LSB_SHORT_HOSTLIST", "LSB_JOBID_DISP_LENGTH", "LSB_BJOBS_*",
                      "LSB_DEFAULTQUEUE"),
    .collect = collect,
    .read_past_jobs = lsf_read_past_jobs,
    .past_jobs_are_cheap = true,
};
