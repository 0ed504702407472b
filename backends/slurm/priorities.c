/* Reads the parts of priorities from sprio, and fair shares from sshare. */
#include <math.h>
#include <stdlib.h>

#include "backends/slurm/slurm.h"

#define SHARE_ROWS_LIMIT 1000000
#define SHARE_FIELDS_LIMIT 32
#define SHARE_DEPTH_LIMIT 64
#define PARTITION_WIDTH 9 /* sprio cuts the name there */

enum sprio_column {
    JOBID,
    PARTITION,
    PRIORITY,
    AGE,
    FAIRSHARE,
    QOS,
    SPRIO_COLUMNS,
};

struct sprio {
    struct cluster *cluster;
    struct intern_table ids;
    struct ranked {
        uint32_t job;
        int64_t tier; /* of the row that counts so far; or UNKNOWN */
        double priority;
    } * jobs;                   /* by number in ids */
    size_t ends[SPRIO_COLUMNS]; /* of the headings; 0 until they have come */
};

enum sshare_column {
    ACCOUNT,
    USER,
    RAW_SHARES,
    SHARES,
    USAGE,
    FACTOR,
    SSHARE_COLUMNS,
};

struct sshare {
    struct cluster *cluster;
    size_t places[SSHARE_COLUMNS];
    size_t width; /* 0 until the headings have come */
    bool fair_tree;
    struct part {
        double share, use;
    } above[SHARE_DEPTH_LIMIT]; /* by depth: the last account's, of the whole cluster */
};

static double real_or_nan(const char *text)
{
    double real;
    return parse_real(text, &real) ? real : NAN;
}

static int read_sprio_headings(struct sprio *sprio, const char *line, struct error *err)
{
    static const char *const headings[] = {"JOBID", " PARTITION", " PRIORITY",
                                           " AGE",  " FAIRSHARE", " QOS "};
    for (size_t i = 0; i < SPRIO_COLUMNS; i++) {
        const char *heading = strstr(line, headings[i]);
        if (!heading)
            return fail(err, "the heading%s is missing", headings[i]);
        sprio->ends[i] =
            (size_t)(heading - line) + strlen(headings[i]) - (i == QOS); /* not QOSNAME */
    }
    return 0;
}

/* Versions differ in their columns, and some may be blank. But each has a fixed width, and
 * numbers end where their headings do. */
static const char *cut_cell(char *line, size_t length, size_t end)
{
    if (end > length || (line[end] != ' ' && line[end] != '\0'))
        return "";
    line[end] = '\0';
    while (end > 0 && line[end - 1] != ' ' && line[end - 1] != '\0')
        end--;
    return line + end;
}

/* The highest among those of the job's partitions whose names start as the cell does. */
static int64_t tier_in(const struct cluster *cluster, const struct job *job, const char *cell)
{
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    size_t length = (size_t)min64((int64_t)strcspn(cell, " "), PARTITION_WIDTH);
    int64_t tier = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct queue *queue = &cluster->queues[set->members[i]];
        if (strnlen(queue->name, PARTITION_WIDTH) == length &&
            strncmp(queue->name, cell, length) == 0)
            tier = max64(tier, queue->priority);
    }
    return tier;
}

/* A job has a row for each of its partitions. It starts by the highest PriorityTier, and there by
 * the highest priority, while squeue may show the lowest. */
static int read_sprio(void *context, char *line, struct error *err)
{
    struct sprio *sprio = context;
    if (sprio->ends[JOBID] == 0)
        return strstr(line, "JOBID") ? read_sprio_headings(sprio, line, err) : 0;
    size_t length = strlen(line);
    uint32_t number = intern_find(&sprio->ids, cut_cell(line, length, sprio->ends[JOBID]));
    if (number == NOT_FOUND || length < sprio->ends[PARTITION])
        return 0;
    struct ranked *best = &sprio->jobs[number];
    struct job *job = &sprio->cluster->jobs[best->job];
    int64_t tier = tier_in(sprio->cluster, job, line + sprio->ends[PARTITION] - PARTITION_WIDTH);
    double priority = real_or_nan(cut_cell(line, length, sprio->ends[PRIORITY]));
    if (tier < best->tier || (tier == best->tier && !(priority > best->priority)))
        return 0;
    *best = (struct ranked){best->job, tier, priority};
    if (sprio->cluster->queue_sets[job->queues].count > 1 && job->priority > 0 && priority > 0)
        job->priority = priority;
    struct job_detail *detail = cluster_edit_detail(sprio->cluster, best->job);
    detail->age_points = real_or_nan(cut_cell(line, length, sprio->ends[AGE]));
    detail->fairshare_points = real_or_nan(cut_cell(line, length, sprio->ends[FAIRSHARE]));
    detail->qos_points = real_or_nan(cut_cell(line, length, sprio->ends[QOS]));
    return 0;
}

static int read_sshare_headings(struct sshare *sshare, char **fields, size_t count,
                                struct error *err)
{
    static const char *const headings[] = {"Account",    "User",         "RawShares",
                                           "NormShares", "EffectvUsage", "FairShare"};
    for (size_t i = 0; i < SSHARE_COLUMNS; i++) {
        size_t *place = &sshare->places[i];
        while (*place < count && !text_equal(fields[*place], headings[i]))
            ++*place;
        if (*place == count)
            return fail(err, "the heading %s is missing", headings[i]);
    }
    sshare->width = count;
    return 0;
}

/* Accounts are indented by their depth, and their own rows have no user. Under Fair Tree, shares
 * and use are parts of the account above, except where the row has those of its parent. */
static struct part part_of_cluster(struct sshare *sshare, char *const *fields)
{
    const size_t *places = sshare->places;
    struct part part = {real_or_nan(fields[places[SHARES]]), real_or_nan(fields[places[USAGE]])};
    size_t depth = strspn(fields[places[ACCOUNT]], " ");
    if (!sshare->fair_tree)
        return part;
    if (depth >= SHARE_DEPTH_LIMIT)
        return (struct part){NAN, NAN};
    const struct part *above = depth > 0 ? &sshare->above[depth - 1] : &(struct part){1, 1};
    if (depth == 0 || text_equal(fields[places[RAW_SHARES]], "parent"))
        part = (struct part){1, 1};
    return sshare->above[depth] = (struct part){part.share * above->share, part.use * above->use};
}

static int read_sshare(void *context, char *line, struct error *err)
{
    struct sshare *sshare = context;
    struct cluster *cluster = sshare->cluster;
    char *fields[SHARE_FIELDS_LIMIT];
    size_t count = text_split(line, '|', fields, SHARE_FIELDS_LIMIT);
    if (sshare->width == 0)
        return count > 1 ? read_sshare_headings(sshare, fields, count, err) : 0;
    if (count != sshare->width)
        return 0;
    struct part part = part_of_cluster(sshare, fields);
    if (!*fields[sshare->places[USER]])
        return 0;
    if (cluster->fair_share_count == SHARE_ROWS_LIMIT)
        return fail(err, "more than the limit of %d users", SHARE_ROWS_LIMIT);
    *APPEND(cluster->fair_shares, cluster->fair_share_count) = (struct fair_share){
        .group = arena_strdup(&cluster->arena, text_trim(fields[sshare->places[ACCOUNT]])),
        .user = arena_strdup(&cluster->arena, fields[sshare->places[USER]]),
        .share = part.share,
        .use = part.use,
        .factor = real_or_nan(fields[sshare->places[FACTOR]]),
    };
    return 0;
}

/* A site without these commands, or without the multifactor plugin, has nothing to mend. */
static void warn_of(const struct query *query, const struct command *command, const char *facts)
{
    if (!command->answered && runner_has_program(query->runner, command->argv[0]) &&
        !strstr(command->errors, "supported priority plugin") &&
        !strstr(command->errors, "supported accounting_storage plugin"))
        warnings_add(query->warnings, "%s may be missing: %s", facts, command->problem.message);
}

int slurm_add_priorities(struct slurm *slurm, struct error *err)
{
    const struct query *query = slurm->query;
    struct cluster *cluster = slurm->cluster;
    struct sprio sprio = {.cluster = cluster};
    struct sshare sshare = {.cluster = cluster, .fair_tree = slurm->config.has_fair_tree};
    for (size_t depth = 0; depth < SHARE_DEPTH_LIMIT; depth++) /* PrivateData hides rows */
        sshare.above[depth] = (struct part){NAN, NAN};
    for (uint32_t i = 0; i < cluster->job_count; i++) {
        size_t known = sprio.ids.count;
        if (!job_holds_cpus(&cluster->jobs[i]) &&
            intern_add(&sprio.ids, cluster->jobs[i].id) == known)
            *APPEND(sprio.jobs, known) = (struct ranked){i, UNKNOWN, NAN};
    }
    struct command commands[] = {
        {.argv = WORDS("sprio", "-l"),
         .need = COMMAND_OPTIONAL,
         .on_line = read_sprio,
         .context = &sprio},
        {.argv = WORDS("sshare", "-a", "-P"),
         .need = COMMAND_OPTIONAL,
         .on_line = read_sshare,
         .context = &sshare},
    };
    int result = 0;
    if (sprio.ids.count > 0 &&
        (result = runner_run(query->runner, commands, COUNT_OF(commands), err)) == 0) {
        warn_of(query, &commands[0], "parts of priorities");
        warn_of(query, &commands[1], "fair shares");
    }
    intern_free(&sprio.ids);
    free(sprio.jobs);
    return result;
}
