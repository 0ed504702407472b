#include <ctype.h>
#include <inttypes.h>

#include "backends/sge/defaults.h"
#include "backends/sge/deferred.h"
#include "backends/sge/listing.h"
#include "backends/sge/queues.h"
#include "base/text.h"

/* The two come from one answer of qmaster. The margin is for jobs that are just ending. */
#define LEAST_SHARE_OF_USED_SLOTS 0.9

/* "SGE 8.1.9", "GE 6.2u5", "OGS/GE 2011.11p1", "UGE 8.6.4" or "AGE 2023.1.0 (8.8.0)". */
static int read_version(void *context, char *line, struct error *err)
{
    (void)err;
    struct cluster *cluster = context;
    const char *product = text_next_word(&line, " "), *version = text_next_word(&line, " ");
    if (!cluster->version && version && isdigit((unsigned char)*version) &&
        (text_ends_with(product, "GE") || text_ends_with(product, "CS")))
        cluster->version = arena_strndup(&cluster->arena, version, strnlen(version, 40));
    return 0;
}

static int check_visible(const struct sge_listing *listing, struct error *err)
{
    int64_t used = listing->hosts.used_slots, listed = listing->jobs.placed_slots;
    if ((double)listed >= LEAST_SHARE_OF_USED_SLOTS * (double)used)
        return 0;
    error_set(err,
              "jobs are hidden: qstat shows %" PRId64 " slots in use, but its jobs hold %" PRId64
              "; is there a filter in an sge_qstat file, or a wrapper around qstat?",
              used, listed);
    return COLLECT_JOBS_HIDDEN;
}

static int finish(struct sge_listing *listing, struct runner *runner, struct error *err)
{
    struct intern_table expressions = {0};
    struct sge_groups groups = {0};
    sge_requested_groups(&listing->jobs.requests, &expressions);
    int result = sge_resolve_groups(&groups, &expressions, &listing->hosts, runner, err);
    if (result == 0) {
        sge_add_nodes(&listing->hosts);
        sge_finish_jobs(&listing->jobs, &listing->hosts, &groups);
    }
    sge_groups_free(&groups);
    intern_free(&expressions);
    return result;
}

static int collect(const struct query *query, struct cluster *cluster, struct error *err)
{
    if (!query->config->scheduler.replay && sge_check_default_files(query->config, err) < 0)
        return -1;

    struct sge_listing listing;
    struct sge_deferred deferred;
    struct sge_queues queues = {.listing = &listing};
    struct command commands[] = {
        sge_listing_command(&listing, query, cluster),
        sge_queue_names_command(&queues),
        sge_deferred_command(&deferred),
        {.argv = WORDS("qstat", "-help"),
         .need = COMMAND_OPTIONAL,
         .on_line = read_version,
         .context = cluster},
        sge_queue_definitions_command(&queues),
    };
    queues.names_command = &commands[1];
    int result = runner_run(query->runner, commands, COUNT_OF(commands), err);
    if (result == 0)
        result = check_visible(&listing, err);
    if (result == 0)
        result = sge_check_queues(&queues, query->runner, err);
    if (result == 0)
        result = sge_defer_jobs(&deferred, &listing.jobs, err);
    if (result == 0)
        result = finish(&listing, query->runner, err);

    sge_queues_free(&queues);
    sge_deferred_free(&deferred);
    sge_listing_free(&listing);
    return result;
}

const struct backend backend_sge = {
    .name = "sge",
    .programs = WORDS("qstat", "qconf"),
    .scrubbed = WORDS("SGE_QSTAT_*", "SGE_LONG_*", "SGE_DEBUG_*", "SGE_ND", "SGE_SINGLE_LINE",
                      "SGE_GDI_REQUEST_REDUCE_LEVEL", "MORE_INFO"),
    .collect = collect,
};
