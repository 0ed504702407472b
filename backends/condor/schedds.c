#include "backends/condor/schedds.h"

#include <stdlib.h>
#include <strings.h>

#include "backends/condor/settings.h"
#include "base/number.h"
#include "base/text.h"

enum column {
    NAME,
    MAX_RUNNING,
    UNMATERIALIZED,
    RUNNING,
    IDLE,
    HELD,
    COLUMN_COUNT,
};

static int64_t job_count(const char *text)
{
    return min64(max64(condor_count(text), 0), INT32_MAX);
}

static int read_schedd(void *context, char *line, struct error *err)
{
    struct condor_schedds *schedds = context;
    char *field[COLUMN_COUNT];
    int result = condor_split_row(&schedds->rows, line, field, COLUMN_COUNT, err);
    if (result <= 0)
        return result;
    *APPEND(schedds->ads, schedds->count) = (struct condor_schedd){
        .name = arena_strdup(&schedds->arena, field[NAME]),
        .max_running = min64(condor_count(field[MAX_RUNNING]), INT32_MAX),
        .jobs = job_count(field[RUNNING]) + job_count(field[IDLE]) + job_count(field[HELD]),
        .unmaterialized = job_count(field[UNMATERIALIZED]),
    };
    return 0;
}

/* A collector that has just started knows only part of the pool. */
static int expect_schedd(void *context, struct error *err)
{
    const struct condor_schedds *schedds = context;
    return schedds->count > 0 ? 0 : fail(err, "the collector lists no schedd");
}

struct command condor_schedds_command(struct condor_schedds *schedds)
{
    static const char *const argv[] = {"condor_status",
                                       "-schedd",
                                       "-af:t",
                                       "Name",
                                       "MaxJobsRunning",
                                       "JobsUnmaterialized",
                                       "TotalRunningJobs",
                                       "TotalIdleJobs",
                                       "TotalHeldJobs",
                                       NULL};
    return (struct command){
        .argv = argv, .on_line = read_schedd, .on_end = expect_schedd, .context = schedds};
}

/* The value is the last line, as it was configured: perhaps an expression. */
static int read_max_submitted(void *context, char *line, struct error *err)
{
    (void)err;
    struct condor_schedds *schedds = context;
    line = text_trim(line);
    if (*line) {
        int64_t limit = condor_count(line);
        schedds->max_submitted = limit >= INT32_MAX ? UNLIMITED : limit;
        schedds->has_max_submitted = true;
    }
    return 0;
}

static int expect_max_submitted(void *context, struct error *err)
{
    const struct condor_schedds *schedds = context;
    return schedds->has_max_submitted ? 0 : fail(err, "no value of MAX_JOBS_SUBMITTED");
}

struct command condor_max_submitted_command(struct condor_schedds *schedds)
{
    static const char *const argv[] = {"condor_config_val", "-schedd", "MAX_JOBS_SUBMITTED", NULL};
    schedds->max_submitted = UNKNOWN;
    return (struct command){.argv = argv,
                            .need = COMMAND_JUDGED,
                            .on_line = read_max_submitted,
                            .on_end = expect_max_submitted,
                            .context = schedds};
}

/* Either name may lack its domain. */
static bool same_host(const char *a, const char *b)
{
    size_t length = (size_t)min64((int64_t)strlen(a), (int64_t)strlen(b));
    return strncasecmp(a, b, length) == 0 && strchr(".", a[length]) && strchr(".", b[length]);
}

struct clues {
    const char *name;
    int64_t listed;
};

typedef bool likeness(const struct condor_schedd *schedd, const struct clues *clues);

static bool is_named(const struct condor_schedd *schedd, const struct clues *clues)
{
    return same_host(schedd->name, clues->name);
}

/* With SCHEDD_NAME set, the Name is that, '@' and the host. */
static bool is_on_host(const struct condor_schedd *schedd, const struct clues *clues)
{
    const char *at = strrchr(schedd->name, '@');
    return at && same_host(at + 1, clues->name);
}

static bool has_listed_jobs(const struct condor_schedd *schedd, const struct clues *clues)
{
    return schedd->jobs == clues->listed;
}

static const struct condor_schedd *only_one(const struct condor_schedds *schedds, likeness *is_like,
                                            const struct clues *clues)
{
    const struct condor_schedd *found = NULL;
    for (size_t i = 0; i < schedds->count; i++) {
        if (!is_like(&schedds->ads[i], clues))
            continue;
        if (found)
            return NULL;
        found = &schedds->ads[i];
    }
    return found;
}

/* Where all have the same limit it does not matter which; the emptiest raises no false alarm. */
static const struct condor_schedd *any_if_alike(const struct condor_schedds *schedds)
{
    const struct condor_schedd *emptiest = schedds->ads;
    for (size_t i = 1; i < schedds->count; i++) {
        const struct condor_schedd *schedd = &schedds->ads[i];
        if (schedd->max_running != emptiest->max_running)
            return NULL;
        if (schedd->jobs + schedd->unmaterialized < emptiest->jobs + emptiest->unmaterialized)
            emptiest = schedd;
    }
    return emptiest;
}

const struct condor_schedd *condor_local_schedd(const struct condor_schedds *schedds,
                                                const struct query *query, int64_t listed)
{
    static likeness *const rules[] = {is_named, is_on_host, has_listed_jobs};
    const struct condor_settings *settings = query->settings;
    struct clues clues = {settings->schedd ? settings->schedd : runner_host(query->runner),
                          settings->all_schedds ? UNKNOWN : listed};
    if (settings->schedd)
        return only_one(schedds, is_named, &clues);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const struct condor_schedd *found = only_one(schedds, rules[i], &clues);
        if (found)
            return found;
    }
    return any_if_alike(schedds);
}

struct condor_schedd condor_sum_schedds(const struct condor_schedds *schedds)
{
    struct condor_schedd sum = {.name = ""};
    for (size_t i = 0; i < schedds->count; i++) {
        sum.max_running = sum_if_known(sum.max_running, schedds->ads[i].max_running);
        sum.jobs += schedds->ads[i].jobs;
        sum.unmaterialized += schedds->ads[i].unmaterialized;
    }
    return sum;
}

void condor_schedds_free(struct condor_schedds *schedds)
{
    free(schedds->ads);
    arena_free(&schedds->arena);
}
