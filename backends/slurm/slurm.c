/* Asks Slurm: first for its configuration, which decides the other commands, then for all else at
 * once. Only the jobs, and the partitions and nodes in one of two ways, must be had. */
#include "backends/slurm/slurm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sysexits.h>

/* Jobs come and go between two commands, and a job of one thread for each core shows half of its
 * CPUs. So a list is suspect only if it explains less than a part of what is in use. */
#define SUSPECT_SHARE 0.25
#define SUSPECT_SHARE_IF_PRIVATE 0.9

#define DEFAULT_RESOLUTION_S 60 /* of backfill */

enum {
    CONFIG,
    JOBS,
    PARTITIONS,
    NODES,
    RESERVATIONS,
    SINFO,
    RELEASE,
    ACCOUNTS,
    COMMAND_COUNT = ACCOUNTS + SLURM_ACCOUNT_COMMANDS,
};

uint32_t slurm_queue_set(struct slurm *slurm, char *partitions)
{
    size_t known = slurm->partition_lists.count, count = 0;
    uint32_t number = intern_add(&slurm->partition_lists, partitions), *members = NULL;
    if (number < known)
        return slurm->queue_sets[number];
    for (char *name; (name = text_next_word(&partitions, ","));)
        *APPEND(members, count) = cluster_queue(slurm->cluster, name);
    *APPEND(slurm->queue_sets, known) = cluster_queue_set(slurm->cluster, members, count);
    free(members);
    return slurm->queue_sets[number];
}

uint32_t slurm_set_with(struct slurm *slurm, uint32_t set, uint32_t queue)
{
    struct queue_set old = slurm->cluster->queue_sets[set];
    uint32_t *members = xcalloc(old.count + 1, sizeof *members);
    for (size_t i = 0; i < old.count; i++)
        members[i] = old.members[i];
    members[old.count] = queue;
    set = cluster_queue_set(slurm->cluster, members, old.count + 1);
    free(members);
    return set;
}

void slurm_cannot_read(struct slurm *slurm, uint32_t queues, const char *what, const char *why)
{
    if (!*why)
        return;
    cluster_add_limit(slurm->cluster,
                      &(struct limit){LIMIT_RUNNING, RESOURCE_JOBS, UNKNOWN, queues,
                                      .keeps_waits = slurm->refuses_commands, .source = what});
    cluster_note_policy(slurm->cluster, POLICY_UNREAD, "%s: %s", what, why);
    if (!slurm->lacks_policy)
        warnings_add(slurm->query->warnings,
                     "free slots and response times may be unknown without Slurm's %s: %s", what,
                     why);
    slurm->lacks_policy = true;
}

/* "slurm 23.02.7", or Debian's "slurm-wlm 22.05.8". */
static int read_version(void *context, char *line, struct error *err)
{
    (void)err;
    struct cluster *cluster = context;
    const char *blank = strchr(line, ' ');
    if (text_starts_with(line, "slurm") && blank && blank[1] && !cluster->version)
        cluster->version = arena_strndup(&cluster->arena, blank + 1, strnlen(blank + 1, 40));
    return 0;
}

/* Runs those that are set and have not run, side by side; but no optional one that a recording
 * lacks. */
static int run(struct slurm *slurm, struct command *commands, struct error *err)
{
    struct command due[COMMAND_COUNT];
    size_t places[COMMAND_COUNT], count = 0;
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        const struct command *command = &commands[i];
        if (command->argv && !command->answered && !*command->problem.message &&
            (command->need != COMMAND_OPTIONAL ||
             runner_can_answer(slurm->query->runner, command->argv))) {
            places[count] = i;
            due[count] = *command;
            due[count++].leaves_time = command->need == COMMAND_OPTIONAL;
        }
    }
    int result = count ? runner_run(slurm->query->runner, due, count, err) : 0;
    for (size_t i = 0; i < count; i++) {
        commands[places[i]] = due[i];
        slurm->refuses_commands |= due[i].status == EX_USAGE;
    }
    return result;
}

/* NULL if it answered, and "" if it was not run. */
static const char *problem_of(const struct command *command)
{
    return command->answered ? NULL : command->problem.message;
}

static int ask_config(struct slurm *slurm, struct command *commands, struct error *err)
{
    commands[CONFIG] = slurm_config_command(slurm);
    if (run(slurm, commands, err) < 0)
        return -1;
    if (commands[CONFIG].answered)
        slurm_describe_config(slurm);
    /* Each further command would take ten seconds to say the same. */
    if (!strstr(commands[CONFIG].errors, "Unable to contact slurm controller"))
        return 0;
    return fail(err, "%.900s; so squeue was not run", commands[CONFIG].problem.message);
}

/* For a command that ran in another's place, if that one has failed. */
static int fail_after(const struct command *other, struct error *err)
{
    return *other->problem.message ? fail_within(err, "%.400s; after it", other->problem.message)
                                   : -1;
}

/* An older squeue, or a site's wrapper around it, may refuse a field. */
static bool refuses_form(const struct slurm *slurm, const struct command *squeue)
{
    return slurm->cluster->job_count == 0 &&
           (squeue->status == EX_USAGE || strstr(squeue->errors, "Invalid job format"));
}

/* `form_problem` gets why squeue was asked for less, if it was. */
static int ask(struct slurm *slurm, struct command *commands, struct error *form_problem,
               struct error *err)
{
    const struct command version = {.argv = WORDS("squeue", "--version"),
                                    .need = COMMAND_OPTIONAL,
                                    .on_line = read_version,
                                    .context = slurm->cluster};
    commands[JOBS] = slurm_jobs_command(slurm, false);
    commands[PARTITIONS] = slurm_partitions_command(slurm);
    commands[NODES] = slurm_nodes_command(slurm);
    commands[RESERVATIONS] = slurm_reservations_command(slurm);
    if (slurm->config.has_database)
        slurm_accounts_commands(slurm, &commands[ACCOUNTS]);
    if (slurm_jobs_are_plain(slurm)) {
        commands[SINFO] = slurm_sinfo_command(slurm);
        commands[RELEASE] = version;
    }
    if (run(slurm, commands, err) < 0)
        return fail_after(&commands[CONFIG], err);

    if (!commands[JOBS].answered) {
        if (!refuses_form(slurm, &commands[JOBS]))
            return command_failure(&commands[JOBS], err);
        *form_problem = commands[JOBS].problem;
        commands[JOBS] = slurm_jobs_command(slurm, true);
    }
    if (!commands[PARTITIONS].answered)
        slurm->partition_count = 0;
    if (!commands[NODES].answered)
        slurm_forget_nodes(slurm);
    slurm->knows_reservations = commands[RESERVATIONS].answered;
    const struct command *listing = &commands[commands[PARTITIONS].answered ? NODES : PARTITIONS];
    if (!listing->answered && !commands[SINFO].argv)
        commands[SINFO] = slurm_sinfo_command(slurm);
    return run(slurm, commands, err) < 0 ? fail_after(listing, err) : 0;
}

static bool is_hidden(const struct slurm *slurm, bool is_private)
{
    return is_private && !slurm_is_operator(slurm, runner_uid(slurm->query->runner));
}

static void note_unread(struct slurm *slurm, const struct command *commands,
                        const char *form_problem)
{
    static const char *const facts[] = {[CONFIG] = "configuration",
                                        [PARTITIONS] = "partitions",
                                        [NODES] = "nodes",
                                        [RESERVATIONS] = "reservations"};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (facts[i] && !commands[i].answered)
            slurm_cannot_read(slurm, ALL_QUEUES, facts[i], commands[i].problem.message);
    slurm_cannot_read(slurm, ALL_QUEUES, "plans for waiting jobs", form_problem);
    /* scontrol then lists only those that the caller may use, and exits 0. */
    if (slurm->knows_reservations && is_hidden(slurm, slurm->config.private_reservations)) {
        slurm->knows_reservations = false;
        slurm_cannot_read(slurm, ALL_QUEUES, "reservations",
                          "slurm.conf has PrivateData=reservations, and glueq's account is no "
                          "Slurm operator");
    }
}

static void warn_of_accounts(const struct slurm *slurm)
{
    const struct config *config = slurm->query->config;
    bool plain = slurm_jobs_are_plain(slurm);
    for (size_t i = 0; config && i < config->vo_count; i++)
        if (config->vos[i].accounts && (plain || !slurm->config.enforces_associations))
            warnings_add(slurm->query->warnings, "no job is known by its account: %s",
                         plain
                             ? "squeue's answer has no accounts"
                             : "Slurm checks them only with AccountingStorageEnforce=associations");
}

static int describe(struct slurm *slurm, const struct command *commands, struct error *err)
{
    struct cluster *cluster = slurm->cluster;
    const struct slurm_config *config = &slurm->config;
    bool plain = slurm_jobs_are_plain(slurm);
    if (!cluster->version && config->known && *config->version)
        cluster->version =
            arena_strndup(&cluster->arena, config->version, strnlen(config->version, 40));
    if ((slurm->sinfo && slurm_apply_sinfo(slurm, err) < 0) ||
        slurm_describe_partitions(slurm, !slurm->sinfo, err) < 0 ||
        slurm_add_sleeping_nodes(slurm, err) < 0)
        return -1;
    slurm_describe_nodes(slurm);
    if (slurm_describe_jobs(slurm, err) < 0 || slurm_split_arrays(slurm, err) < 0)
        return -1;

    const char *qos_problem = problem_of(&commands[ACCOUNTS + SLURM_DEFAULT_QOS]);
    slurm_describe_accounts(
        slurm, config->has_database ? problem_of(&commands[ACCOUNTS + SLURM_ASSOCIATIONS]) : NULL,
        qos_problem ? qos_problem : problem_of(&commands[ACCOUNTS + SLURM_QOS]));
    warn_of_accounts(slurm);
    if ((slurm->knows_reservations && slurm_describe_reservations(slurm, err) < 0) ||
        (!plain && slurm_describe_plans(slurm, err) < 0) || slurm_describe_sharing(slurm, err) < 0)
        return -1;
    /* The controller counts a job for as long as it lists it. */
    if (!plain && config->max_jobs != UNKNOWN)
        cluster_add_limit(cluster,
                          &(struct limit){LIMIT_TOTAL, RESOURCE_JOBS, config->max_jobs, ALL_QUEUES,
                                          .use_is_given = true, .used = slurm->listed_jobs,
                                          .source = "MaxJobCount"});
    cluster_sum_queue_cpus(cluster);
    slurm_sum_sinfo(slurm);
    return 0;
}

static int read_sdiag(void *context, char *line, struct error *err)
{
    (void)err;
    char *part[2];
    if (text_split(line, ':', part, 2) == 2 &&
        text_listed(line, WORDS("Jobs pending", "Jobs running")))
        *(int64_t *)context += min64(slurm_amount(text_trim(part[1]), 0), TASKS_LIMIT);
    return 0;
}

static int fail_private(const char *whose, int64_t all, const char *what, int64_t listed,
                        struct error *err)
{
    return fail_hidden(
        err,
        "jobs are hidden: %s %" PRId64 " %s, and squeue's jobs make up %" PRId64
        "; with PrivateData=jobs in slurm.conf, glueq's account must be a Slurm operator",
        whose, all, what, listed);
}

/* Jobs that wait hold no CPUs, but sdiag counts them, every 30 s. */
static int check_waiting(const struct slurm *slurm, int64_t listed, struct error *err)
{
    int64_t all = 0;
    struct command sdiag = {
        .argv = WORDS("sdiag"), .need = COMMAND_OPTIONAL, .on_line = read_sdiag, .context = &all};
    if (!runner_can_answer(slurm->query->runner, sdiag.argv))
        return 0;
    if (runner_run(slurm->query->runner, &sdiag, 1, err) < 0)
        return -1;
    if (!sdiag.answered) {
        command_failure(&sdiag, err);
        err->kind = ERROR_JOBS_HIDDEN;
        return fail_within(err, "PrivateData=jobs in slurm.conf may hide jobs from an account that "
                                "is no Slurm operator");
    }
    if ((double)listed < SUSPECT_SHARE_IF_PRIVATE * (double)all)
        return fail_private("sdiag counts", all, "jobs", listed, err);
    return 0;
}

/* With PrivateData=jobs, squeue lists only the caller's own jobs, and exits 0. */
static int check_visible(const struct slurm *slurm, struct error *err)
{
    int64_t allocated = 0, occupying = slurm->occupied_cpus;
    for (size_t i = 0; i < slurm->node_names.count; i++) /* each of a mixed row has a CPU in use */
        if (slurm->nodes[i].index != NOT_FOUND)
            allocated +=
                slurm->nodes[i].allocated_cpus == UNKNOWN ? 1 : slurm->nodes[i].allocated_cpus;
    bool hidden = is_hidden(slurm, slurm->config.private_jobs);
    if (hidden && slurm->query->wants & WANT_DIAGNOSIS)
        warnings_add(slurm->query->warnings, "slurm.conf has PrivateData=jobs: an account that is "
                                             "no Slurm operator sees only its own jobs");
    if ((double)occupying < (hidden ? SUSPECT_SHARE_IF_PRIVATE : SUSPECT_SHARE) * (double)allocated)
        return fail_private("the nodes have", allocated, "CPUs in use", occupying, err);
    return hidden ? check_waiting(slurm, slurm->live_jobs, err) : 0;
}

static void slurm_free(struct slurm *slurm)
{
    slurm_jobs_free(slurm->jobs);
    slurm_sinfo_free(slurm->sinfo);
    slurm_accounts_free(slurm);
    slurm_forget_nodes(slurm);
    intern_free(&slurm->state_texts);
    free(slurm->states);
    intern_free(&slurm->partition_lists);
    free(slurm->queue_sets);
    free(slurm->places);
    free(slurm->mixed_arrays);
    free(slurm->partitions);
    free(slurm->reservations);
    arena_free(&slurm->arena);
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    struct slurm slurm = {.query = query, .cluster = cluster};
    struct command commands[COMMAND_COUNT] = {0};
    struct error form_problem = {0};
    cluster->backfill_resolution_s = DEFAULT_RESOLUTION_S;
    int result = ask_config(&slurm, commands, err);
    if (result == 0)
        result = ask(&slurm, commands, &form_problem, err);
    if (result == 0) {
        note_unread(&slurm, commands, form_problem.message);
        result = describe(&slurm, commands, err);
    }
    if (result == 0)
        result = check_visible(&slurm, err);
    if (result == 0 && query->wants & WANT_DETAILS)
        result = slurm_add_priorities(&slurm, err);
    slurm_free(&slurm);
    return result;
}

const struct backend backend_slurm = {
    .name = "slurm",
    .programs = WORDS("squeue", "sinfo"),
    .scrubbed = WORDS("SQUEUE_*", "SINFO_*", "SCONTROL_*", "SPRIO_*", "SSHARE_*", "SACCTMGR_*",
                      "SACCT_*", "SLURM_CLUSTERS", "SLURM_JSON", "SLURM_YAML"),
    .collect = collect,
    .read_past_jobs = slurm_read_past_jobs,
};
