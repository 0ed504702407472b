#include <inttypes.h>

#include "backends/slurm/jobs.h"
#include "backends/slurm/nodes.h"
#include "backends/slurm/priorities.h"
#include "base/text.h"

/* Jobs come and go between squeue and sinfo, and a job of one thread for each core shows half
 * of its CPUs. So a list is suspect only if it explains less than a part of the CPUs in use. */
#define SUSPECT_SHARE 0.25
#define SUSPECT_SHARE_IF_PRIVATE 0.9

static int read_private_data(void *context, char *line, struct error *err)
{
    (void)err;
    if (text_starts_with(line, "PrivateData ") && strstr(line, "jobs"))
        *(bool *)context = true;
    return 0;
}

/* With PrivateData=jobs, squeue lists only the caller's own jobs, and exits 0. */
static int check_visible(const struct query *query, int64_t listed, int64_t allocated,
                         struct error *err)
{
    double share = allocated ? (double)listed / (double)allocated : 1;
    bool is_private = false;
    struct command config = {.argv = WORDS("scontrol", "show", "config"),
                             .need = COMMAND_OPTIONAL,
                             .on_line = read_private_data,
                             .context = &is_private};
    bool in_doubt = share >= SUSPECT_SHARE && share < SUSPECT_SHARE_IF_PRIVATE;
    if ((in_doubt || query->wants & WANT_DIAGNOSIS) &&
        runner_run(query->runner, &config, 1, err) < 0)
        return -1;
    if (is_private && query->wants & WANT_DIAGNOSIS)
        warnings_add(query->warnings, "slurm.conf has PrivateData=jobs: an account that is no "
                                      "Slurm operator sees only its own jobs");
    if (share >= (is_private ? SUSPECT_SHARE_IF_PRIVATE : SUSPECT_SHARE))
        return 0;
    error_set(err,
              "jobs are hidden: sinfo shows %" PRId64
              " CPUs in use, but squeue's jobs hold %" PRId64
              "; with PrivateData=jobs in slurm.conf, glueq's account must be a Slurm operator",
              allocated, listed);
    return COLLECT_JOBS_HIDDEN;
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

static int ask(const struct query *query, struct slurm_jobs *jobs,
               struct slurm_partitions *partitions, struct error *err)
{
    struct command commands[] = {
        slurm_jobs_command(jobs, query, partitions->cluster),
        slurm_partitions_command(partitions, false),
        {.argv = WORDS("squeue", "--version"),
         .need = COMMAND_OPTIONAL,
         .on_line = read_version,
         .context = partitions->cluster},
    };
    if (runner_run(query->runner, commands, COUNT_OF(commands), err) < 0)
        return -1;
    if (partitions->lacks_state) {
        if (partitions->row_count > 0)
            return fail(err, "sinfo: some rows have no node state");
        struct command again = slurm_partitions_command(partitions, true);
        if (runner_run(query->runner, &again, 1, err) < 0)
            return -1;
    }
    int64_t allocated_cpus;
    if (slurm_add_nodes(partitions, query->runner, &allocated_cpus, err) < 0)
        return -1;
    return check_visible(query, jobs->occupying_cores, allocated_cpus, err);
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    struct slurm_jobs jobs;
    struct slurm_partitions partitions = {.cluster = cluster, .warnings = query->warnings};
    int result = ask(query, &jobs, &partitions, err);
    slurm_jobs_free(&jobs);
    slurm_partitions_free(&partitions);
    if (result == 0 && query->wants & WANT_DETAILS)
        result = slurm_add_priorities(query, cluster, err);
    return result;
}

const struct backend backend_slurm = {
    .name = "slurm",
    .programs = WORDS("squeue", "sinfo"),
    .scrubbed = WORDS("SQUEUE_*", "SINFO_*", "SCONTROL_*", "SPRIO_*", "SSHARE_*", "SLURM_CLUSTERS",
                      "SLURM_JSON", "SLURM_YAML"),
    .collect = collect,
};
