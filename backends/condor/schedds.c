/* The schedds: which one is asked, whether its list of jobs is whole, and what it and an
 * HTCondor-CE before it admit. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "backends/common/churn.h"
#include "backends/condor/match.h"
#include "base/number.h"
#include "base/text.h"

#define ROUTE_LIMIT 100  /* each is held against all others */
#define ROUTE_JOBS "100" /* the router's own default of MaxJobs */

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
    struct condor_pool *pool = context;
    char *field[COLUMN_COUNT];
    int result = condor_split_row(&pool->schedd_rows, line, field, COLUMN_COUNT, err);
    if (result <= 0)
        return result;
    *APPEND(pool->schedds, pool->schedd_count) = (struct condor_schedd){
        .name = arena_strdup(&pool->arena, field[NAME]),
        .max_running = min64(condor_count(field[MAX_RUNNING]), INT32_MAX),
        .jobs = job_count(field[RUNNING]) + job_count(field[IDLE]) + job_count(field[HELD]),
        .unmaterialized = job_count(field[UNMATERIALIZED]),
    };
    return 0;
}

/* A collector that has just started knows only part of the pool. */
static int expect_schedd(void *context, struct error *err)
{
    const struct condor_pool *pool = context;
    return pool->schedd_count > 0 ? 0 : fail(err, "the collector lists no schedd");
}

struct command condor_schedds_command(struct condor_pool *pool)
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
        .argv = argv, .on_line = read_schedd, .on_end = expect_schedd, .context = pool};
}

/* The value is the last line, as it was configured: perhaps an expression. */
static int read_max_submitted(void *context, char *line, struct error *err)
{
    (void)err;
    struct condor_pool *pool = context;
    line = text_trim(line);
    if (*line) {
        int64_t limit = condor_count(line);
        pool->max_submitted = limit >= INT32_MAX ? UNLIMITED : limit;
        pool->has_max_submitted = true;
    }
    return 0;
}

static int expect_max_submitted(void *context, struct error *err)
{
    const struct condor_pool *pool = context;
    return pool->has_max_submitted ? 0 : fail(err, "no value of MAX_JOBS_SUBMITTED");
}

struct command condor_max_submitted_command(struct condor_pool *pool)
{
    static const char *const argv[] = {"condor_config_val", "-schedd", "MAX_JOBS_SUBMITTED", NULL};
    pool->max_submitted = UNKNOWN;
    return (struct command){.argv = argv,
                            .need = COMMAND_JUDGED,
                            .on_line = read_max_submitted,
                            .on_end = expect_max_submitted,
                            .context = pool};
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

static const struct condor_schedd *only_one(const struct condor_pool *pool, likeness *is_like,
                                            const struct clues *clues)
{
    const struct condor_schedd *found = NULL;
    for (size_t i = 0; i < pool->schedd_count; i++) {
        if (!is_like(&pool->schedds[i], clues))
            continue;
        if (found)
            return NULL;
        found = &pool->schedds[i];
    }
    return found;
}

/* Where all have the same limit it does not matter which; the emptiest raises no false alarm. */
static const struct condor_schedd *any_if_alike(const struct condor_pool *pool)
{
    const struct condor_schedd *emptiest = pool->schedds;
    for (size_t i = 1; i < pool->schedd_count; i++) {
        const struct condor_schedd *schedd = &pool->schedds[i];
        if (schedd->max_running != emptiest->max_running)
            return NULL;
        if (schedd->jobs + schedd->unmaterialized < emptiest->jobs + emptiest->unmaterialized)
            emptiest = schedd;
    }
    return emptiest;
}

/* The schedd that condor_q asks; NULL if that is not clear. */
static const struct condor_schedd *local_schedd(const struct condor_pool *pool)
{
    static likeness *const rules[] = {is_named, is_on_host, has_listed_jobs};
    const struct condor_settings *settings = pool->settings;
    struct clues clues = {settings->schedd ? settings->schedd : runner_host(pool->query->runner),
                          settings->all_schedds ? UNKNOWN : pool->tally.live_rows};
    if (settings->schedd)
        return only_one(pool, is_named, &clues);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const struct condor_schedd *found = only_one(pool, rules[i], &clues);
        if (found)
            return found;
    }
    return any_if_alike(pool);
}

/* All together stop starting jobs if the local one does, as that is where new jobs arrive. */
static int find_asked(struct condor_pool *pool, struct error *err)
{
    const struct condor_settings *settings = pool->settings;
    const struct condor_schedd *local = local_schedd(pool);
    if (!local && settings->schedd)
        return fail(err, "the collector lists no schedd '%.200s', which [condor] names",
                    settings->schedd);
    if (!local && !settings->all_schedds)
        return fail(err,
                    "cannot tell which of the pool's %zu schedds is the local one: name it "
                    "with schedd in [condor]",
                    pool->schedd_count);
    struct condor_schedd sum = {.name = ""};
    for (size_t i = 0; i < pool->schedd_count; i++) {
        sum.max_running = sum_if_known(sum.max_running, pool->schedds[i].max_running);
        sum.jobs += pool->schedds[i].jobs;
        sum.unmaterialized += pool->schedds[i].unmaterialized;
    }
    pool->asked = settings->all_schedds ? sum : *local;
    pool->starts_jobs = (local ? local : &sum)->max_running != 0;
    return 0;
}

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
    if (runner_run(runner, &command, 1, err) < 0 || condor_check_fetched(&command, 1, err) < 0)
        return -1;
    if (!command.answered)
        *count = UNKNOWN;
    return 0;
}

static int check_factories(const struct condor_pool *pool, struct error *err)
{
    int64_t count = 0, unmaterialized = pool->asked.unmaterialized;
    if (pool->tally.factories_are_local && unmaterialized > pool->tally.unmaterialized)
        return fail(err, "the recording lacks the job factories of the other schedds");
    if (unmaterialized == 0 || pool->tally.factory_rows > 0)
        return 0;
    const char *const *argv =
        pool->settings->all_schedds
            ? WORDS("condor_q", "-global", "-allusers", "-factory", "-af", "ClusterId")
            : WORDS("condor_q", "-allusers", "-factory", "-af", "ClusterId");
    if (recount(pool->query->runner, argv, count_factory, &count, err) < 0)
        return -1;
    if (count == 0)
        return 0;
    error_set(err,
              "condor_q -factory lists nothing, but the schedd has %" PRId64 " jobs to materialize",
              unmaterialized);
    return COLLECT_ASK_AGAIN;
}

/* condor_q prints nothing around its rows, so only totals show that a list is whole. The ad may be
 * old, so a difference is checked with the schedd itself. */
static int check_jobs(struct condor_pool *pool, struct error *err)
{
    struct runner *runner = pool->query->runner;
    int64_t total = UNKNOWN, in_ad = pool->asked.jobs;
    if (!exceeds_churn(in_ad, pool->tally.live_rows) &&
        !exceeds_churn(pool->tally.live_rows, in_ad))
        return 0;
    const char *const *argv = pool->settings->all_schedds
                                  ? WORDS("condor_q", "-global", "-allusers", "-totals")
                                  : WORDS("condor_q", "-allusers", "-totals");
    if (recount(runner, argv, add_total, &total, err) < 0)
        return -1;
    if (total == UNKNOWN) /* only the ad is left, which proves no more than a gross loss */
        total = in_ad > 2 * pool->tally.rows ? in_ad : 0;
    if (!exceeds_churn(total, pool->tally.rows))
        return 0;

    /* While jobs are being submitted, each list is short of the next count, but not of the last. */
    struct command commands[CONDOR_JOB_COMMANDS];
    size_t count = condor_job_commands(pool, commands);
    if (runner_run(runner, commands, count, err) < 0 ||
        condor_check_fetched(commands, count, err) < 0)
        return -1;
    if (!exceeds_churn(total, pool->tally.rows))
        return 0;
    return fail_hidden(err,
                       "jobs are hidden: condor_q lists %" PRId64
                       " jobs, but the schedd's totals show %" PRId64,
                       pool->tally.rows, total);
}

int condor_verify_jobs(struct condor_pool *pool, struct error *err)
{
    if (find_asked(pool, err) < 0)
        return -1;
    condor_rows_warn(&pool->schedd_rows, "condor_status", pool->query->warnings);
    int result = check_factories(pool, err);
    return result < 0 ? result : check_jobs(pool, err);
}

static void add_limit(struct cluster *cluster, struct limit limit)
{
    limit.queues = ALL_QUEUES;
    limit.own_jobs_only = true;
    if (limit.most != UNKNOWN)
        cluster_add_limit(cluster, &limit);
}

/* False if it rests on what a job may or may not have: then the figures stand. */
static bool add_requirement(struct cluster *cluster, const struct admission *admission,
                            const char *source)
{
    struct limit limit = {.kind = LIMIT_ACCESS, .among = admission->among, .source = source};
    if (admission->result == MATCH_UNKNOWN || !admission->exact)
        return false;
    if (admission->result == MATCH_NO) {
        add_limit(cluster, limit);
        return true;
    }
    for (limit.resource = RESOURCE_CORES; limit.resource <= RESOURCE_GPUS; limit.resource++) {
        limit.kind = LIMIT_LEAST;
        if ((limit.most = admission->least[limit.resource]) > 0)
            add_limit(cluster, limit);
        limit.kind = LIMIT_PER_JOB;
        if ((limit.most = admission->most[limit.resource]) != UNLIMITED)
            add_limit(cluster, limit);
    }
    return true;
}

static void add_requirements(struct condor_pool *pool, struct matcher *matcher,
                             const struct condor_knobs *knobs)
{
    char *cursor = arena_strdup(&pool->arena, condor_knob(knobs, "SUBMIT_REQUIREMENT_NAMES"));
    for (const char *name; (name = text_next_word(&cursor, ", \t"));) {
        const char *expression = condor_knob(knobs, "SUBMIT_REQUIREMENT_%s", name);
        if (!*expression ||
            condor_number(condor_knob(knobs, "SUBMIT_REQUIREMENT_%s_IS_WARNING", name), 0))
            continue;
        char *source = xasprintf("SUBMIT_REQUIREMENT_%s", name);
        struct match match = matcher_judge(matcher, NULL, expression);
        bool judged = false;
        for (size_t i = 0; i < match.count; i++)
            judged |= add_requirement(pool->cluster, &match.admissions[i], source);
        cluster_note_policy(pool->cluster, judged ? POLICY_READ : POLICY_UNJUDGED, "%s: %.300s",
                            source, expression);
        free(match.admissions);
        free(source);
    }
}

/* What follows a keyword at the start of a line of a route, and its = if it has one; or NULL. */
static const char *route_value(struct condor_pool *pool, const char *route, const char *keyword)
{
    char *cursor =
        arena_strdup(&pool->arena, condor_knob(&pool->ce_knobs, "JOB_ROUTER_ROUTE_%s", route));
    for (char *line; (line = text_next_word(&cursor, "\n"));)
        if (strcspn(line, " \t=") == strlen(keyword) &&
            strncasecmp(line, keyword, strlen(keyword)) == 0)
            return line + strlen(keyword) + strspn(line + strlen(keyword), " \t=");
    return NULL;
}

struct route {
    const char *name, *requirements;
};

/* A route's MaxJobs binds the owners whom no other route takes. */
static void add_route(struct condor_pool *pool, struct matcher *matcher, const struct route *routes,
                      size_t count, const struct route *route)
{
    const char *most = route_value(pool, route->name, "MaxJobs");
    most = most ? most : condor_knob(&pool->ce_knobs, "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE");
    struct buffer alone = {0};
    for (const struct route *other = routes; other != routes + count; other++)
        buffer_printf(&alone, "%s(%s) %s true", other == routes ? "" : " && ", other->requirements,
                      other == route ? "=?=" : "=!=");
    struct match match = matcher_judge(matcher, NULL, alone.bytes);
    char *source = xasprintf("MaxJobs of the route %s", route->name);
    struct limit limit = {.kind = LIMIT_TOTAL,
                          .most = condor_number(*most ? most : ROUTE_JOBS, UNKNOWN),
                          .use_is_given = count == 1,
                          .used = pool->tally.routed,
                          .source = source};
    bool judged = false;
    for (size_t i = 0; i < match.count; i++) {
        limit.among = match.admissions[i].among;
        if (match.admissions[i].result == MATCH_YES && match.admissions[i].exact &&
            (count == 1 || limit.among != EVERYONE)) {
            add_limit(pool->cluster, limit);
            judged = true;
        }
    }
    cluster_note_policy(pool->cluster, judged ? POLICY_READ : POLICY_UNJUDGED, "%s", source);
    free(source);
    free(match.admissions);
    buffer_free(&alone);
}

static void add_routes(struct condor_pool *pool, struct matcher *matcher)
{
    char *cursor =
        arena_strdup(&pool->arena, condor_knob(&pool->ce_knobs, "JOB_ROUTER_ROUTE_NAMES"));
    struct route routes[ROUTE_LIMIT];
    size_t count = 0;
    for (const char *name; (name = text_next_word(&cursor, ", \t"));) {
        if (count == ROUTE_LIMIT) {
            cluster_note_policy(pool->cluster, POLICY_UNJUDGED, "MaxJobs of more than %d routes",
                                ROUTE_LIMIT);
            return;
        }
        const char *requirements = route_value(pool, name, "REQUIREMENTS");
        routes[count++] = (struct route){name, requirements ? requirements : "true"};
    }
    for (size_t i = 0; i < count; i++)
        add_route(pool, matcher, routes, count, &routes[i]);
}

void condor_describe_schedds(struct condor_pool *pool, struct matcher *matcher)
{
    struct cluster *cluster = pool->cluster;
    int64_t at_ce = condor_number(condor_knob(&pool->ce_knobs, "MAX_JOBS_SUBMITTED"), UNKNOWN);
    pool->accepts_jobs = pool->max_submitted != 0 && at_ce != 0;
    add_limit(cluster,
              (struct limit){.most = pool->asked.max_running, .source = "MAX_JOBS_RUNNING"});
    if (!pool->settings->all_schedds)
        add_limit(cluster, (struct limit){.kind = LIMIT_TOTAL,
                                          .most = pool->max_submitted,
                                          .source = "MAX_JOBS_SUBMITTED"});
    add_limit(cluster,
              (struct limit){.kind = LIMIT_TOTAL,
                             .most = condor_number(
                                 condor_knob(&pool->ce_knobs, "JOB_ROUTER_MAX_JOBS"), UNKNOWN),
                             .use_is_given = true,
                             .used = pool->tally.routed,
                             .source = "JOB_ROUTER_MAX_JOBS"});
    const struct condor_knobs *both[] = {&pool->schedd_knobs, &pool->ce_knobs};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        add_requirements(pool, matcher, both[i]);
        if (!pool->settings->all_schedds)
            add_limit(cluster,
                      (struct limit){.kind = LIMIT_TOTAL,
                                     .most = condor_number(
                                         condor_knob(both[i], "MAX_JOBS_PER_OWNER"), UNKNOWN),
                                     .holder = HOLDER_USER,
                                     .source = "MAX_JOBS_PER_OWNER"});
    }
    add_routes(pool, matcher);
}
