#include "backends/slurm/priorities.h"

#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

#define SHARE_ROWS_LIMIT 1000000
#define SHARE_FIELDS_LIMIT 32
#define DEFAULT_RESOLUTION_S 60

enum sprio_column {
    JOBID,
    AGE,
    FAIRSHARE,
    SPRIO_COLUMNS,
};

struct sprio {
    struct cluster *cluster;
    struct intern_table ids;
    uint32_t *jobs;             /* by number in ids */
    size_t ends[SPRIO_COLUMNS]; /* of the headings; 0 until they have come */
};

enum sshare_column {
    ACCOUNT,
    USER,
    SHARES,
    USAGE,
    FACTOR,
    SSHARE_COLUMNS,
};

struct sshare {
    struct cluster *cluster;
    size_t places[SSHARE_COLUMNS];
    size_t width; /* 0 until the headings have come */
};

static double real_or_nan(const char *text)
{
    double real;
    return parse_real(text, &real) ? real : NAN;
}

static int read_sprio_headings(struct sprio *sprio, const char *line, struct error *err)
{
    static const char *const headings[] = {"JOBID", " AGE", " FAIRSHARE"};
    for (size_t i = 0; i < SPRIO_COLUMNS; i++) {
        const char *heading = strstr(line, headings[i]);
        if (!heading)
            return fail(err, "the heading%s is missing", headings[i]);
        sprio->ends[i] = (size_t)(heading - line) + strlen(headings[i]);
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

/* A job has a row for each of its partitions, with the same age and fair share. */
static int read_sprio(void *context, char *line, struct error *err)
{
    struct sprio *sprio = context;
    if (sprio->ends[JOBID] == 0)
        return strstr(line, "JOBID") ? read_sprio_headings(sprio, line, err) : 0;
    size_t length = strlen(line);
    uint32_t number = intern_find(&sprio->ids, cut_cell(line, length, sprio->ends[JOBID]));
    if (number == NOT_FOUND)
        return 0;
    struct job_detail *detail = cluster_edit_detail(sprio->cluster, sprio->jobs[number]);
    detail->age_points = real_or_nan(cut_cell(line, length, sprio->ends[AGE]));
    detail->fairshare_points = real_or_nan(cut_cell(line, length, sprio->ends[FAIRSHARE]));
    return 0;
}

static int read_sshare_headings(struct sshare *sshare, char **fields, size_t count,
                                struct error *err)
{
    static const char *const headings[] = {"Account", "User", "NormShares", "EffectvUsage",
                                           "FairShare"};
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

/* Accounts are indented by their depth. Their own rows have no user. */
static int read_sshare(void *context, char *line, struct error *err)
{
    struct sshare *sshare = context;
    struct cluster *cluster = sshare->cluster;
    char *fields[SHARE_FIELDS_LIMIT];
    size_t count = text_split(line, '|', fields, SHARE_FIELDS_LIMIT);
    if (sshare->width == 0)
        return count > 1 ? read_sshare_headings(sshare, fields, count, err) : 0;
    if (count != sshare->width || !*fields[sshare->places[USER]])
        return 0;
    if (cluster->fair_share_count == SHARE_ROWS_LIMIT)
        return fail(err, "more than the limit of %d users", SHARE_ROWS_LIMIT);
    *APPEND(cluster->fair_shares, cluster->fair_share_count) = (struct fair_share){
        .group = arena_strdup(&cluster->arena, text_trim(fields[sshare->places[ACCOUNT]])),
        .user = arena_strdup(&cluster->arena, fields[sshare->places[USER]]),
        .share = real_or_nan(fields[sshare->places[SHARES]]),
        .use = real_or_nan(fields[sshare->places[USAGE]]),
        .factor = real_or_nan(fields[sshare->places[FACTOR]]),
    };
    return 0;
}

static int read_resolution(void *context, char *line, struct error *err)
{
    (void)err;
    static const char key[] = "bf_resolution=";
    const char *value = text_starts_with(line, "SchedulerParameters ") ? strstr(line, key) : NULL;
    int64_t seconds;
    if (value && scan_count(&(const char *){value + strlen(key)}, &seconds) && seconds > 0)
        ((struct cluster *)context)->backfill_resolution_s = min64(seconds, TIME_LIMIT);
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

int slurm_add_priorities(const struct query *query, struct cluster *cluster, struct error *err)
{
    struct sprio sprio = {.cluster = cluster};
    struct sshare sshare = {.cluster = cluster};
    for (uint32_t i = 0; i < cluster->job_count; i++) {
        size_t known = sprio.ids.count;
        if (!job_holds_cpus(&cluster->jobs[i]) &&
            intern_add(&sprio.ids, cluster->jobs[i].id) == known)
            *APPEND(sprio.jobs, known) = i;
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
        {.argv = WORDS("scontrol", "show", "config"),
         .need = COMMAND_OPTIONAL,
         .on_line = read_resolution,
         .context = cluster},
    };
    cluster->backfill_resolution_s = DEFAULT_RESOLUTION_S;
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
