/* Reads the daemons' configuration from condor_config_val -dump. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "backends/condor/classad.h"
#include "backends/condor/pool.h"
#include "base/number.h"
#include "base/text.h"

/* A pattern that starts with ^ means something else to -dump. */
#define SCHEDD_KNOBS                                                                               \
    "(^|^SCHEDD[.])(ARCH|OPSYS|MAX_JOBS_PER_OWNER|JOB_DEFAULT_REQUEST(MEMORY|DISK)|"               \
    "(UPDATE|NEGOTIATOR)_INTERVAL|SUBMIT_ATTRS|SYSTEM_PERIODIC_(HOLD|REMOVE)|"                     \
    "(JOB_TRANSFORM|SUBMIT_REQUIREMENT)_.*)$"
#define CE_KNOBS                                                                                   \
    "(^|^SCHEDD[.])(ARCH|MAX_JOBS_(PER_OWNER|SUBMITTED)|JOB_ROUTER_(ENTRIES|POLLING_PERIOD|"       \
    ".*MAX_JOBS.*)|(JOB_ROUTER_(ROUTE|TRANSFORM)|SUBMIT_REQUIREMENT)_.*)$"
#define LIMIT_KNOBS "(_LIMIT$|^CONCURRENCY_LIMIT_DEFAULT)"

#define SMALL_JOB_MB 128
#define CE_JOB_MB 2000 /* what HTCondor-CE gives a job that asks for none */
#define NAME_LIMIT 300
#define WORD_BREAKS " \t\n,;=[]"

/* "NAME = value", or "NAME @=end" with lines that are indented. */
static int read_knob(void *context, char *line, struct error *err)
{
    (void)err;
    struct condor_knobs *knobs = context;
    if (knobs->open && *line != '@') {
        buffer_printf(knobs->open, "%s\n", text_trim(line));
        return 0;
    }
    knobs->open = NULL;
    size_t length = strcspn(line, " ");
    bool opens = text_starts_with(line + length, " @=");
    if (!opens && !text_starts_with(line + length, " ="))
        return 0;
    line[length] = '\0';
    size_t known = knobs->names.count;
    if (intern_add(&knobs->names, condor_lower(line)) < known)
        return 0;
    struct buffer *value = APPEND(knobs->values, known);
    buffer_add_text(value, opens ? "" : text_trim(line + length + 2));
    knobs->open = opens ? value : NULL;
    return 0;
}

static int expect_witness(void *context, struct error *err)
{
    const struct condor_knobs *knobs = context;
    if (knobs->open || !*condor_knob(knobs, "%s", knobs->witness))
        return fail(err, "the configuration of the %s is incomplete", knobs->daemon);
    return 0;
}

static struct command knobs_command(struct condor_knobs *knobs, const char *daemon,
                                    const char *witness, const char *const *argv)
{
    knobs->daemon = daemon;
    knobs->witness = witness;
    return (struct command){.argv = argv,
                            .need = COMMAND_OPTIONAL,
                            .leaves_time = true,
                            .may_be_cached = true,
                            .on_line = read_knob,
                            .on_end = expect_witness,
                            .context = knobs};
}

struct command condor_schedd_knobs_command(struct condor_pool *pool)
{
    static const char pattern[] = SCHEDD_KNOBS;
    static const char *const argv[] = {"condor_config_val", "-schedd", "-dump",
                                       "-expand",           pattern,   NULL};
    return knobs_command(&pool->schedd_knobs, "schedd", "UPDATE_INTERVAL", argv);
}

/* The CE's schedd shares its configuration with the job router. */
struct command condor_ce_knobs_command(struct condor_pool *pool)
{
    static const char pattern[] = CE_KNOBS;
    const struct condor_ce *ce = &pool->settings->ce;
    const char *const argv[] = {"condor_config_val", "-pool", ce->collector, "-name", ce->host,
                                "-schedd",           "-dump", "-expand",     pattern, NULL};
    return knobs_command(&pool->ce_knobs, "schedd", "MAX_JOBS_SUBMITTED",
                         memcpy(arena_alloc(&pool->arena, sizeof argv), argv, sizeof argv));
}

struct command condor_limit_knobs_command(struct condor_pool *pool)
{
    static const char *const argv[] = {"condor_config_val", "-negotiator", "-dump",
                                       "-expand",           LIMIT_KNOBS,   NULL};
    return knobs_command(&pool->limit_knobs, "negotiator", "CONCURRENCY_LIMIT_DEFAULT", argv);
}

const char *condor_knob(const struct condor_knobs *knobs, const char *format, ...)
{
    char name[NAME_LIMIT];
    int prefix = snprintf(name, sizeof name, "%s.", knobs->daemon ? knobs->daemon : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name + prefix, sizeof name - (size_t)prefix, format, arguments);
    va_end(arguments);
    uint32_t index = intern_find(&knobs->names, condor_lower(name));
    if (index == NOT_FOUND)
        index = intern_find(&knobs->names, name + prefix);
    return index == NOT_FOUND ? "" : buffer_text(&knobs->values[index]);
}

/* The defaults of requests grow with a job's files and use. */
static struct classad_value of_small_job(void *context, const char *name, bool qualified)
{
    (void)context;
    (void)qualified;
    if (classad_mentions("ImageSize DiskUsage TransferInputSizeMB", name))
        return classad_integer(0);
    return (struct classad_value){.type = CLASSAD_UNDEFINED};
}

int64_t condor_number(const char *expression, int64_t otherwise)
{
    struct classad_evaluator evaluator = {.target = of_small_job, .steps = NAME_LIMIT};
    struct classad_value value = classad_evaluate(&evaluator, expression);
    classad_evaluator_free(&evaluator);
    if (!classad_is_number(value) || value.number < 0)
        return otherwise;
    return value.number < (double)AMOUNT_LIMIT ? (int64_t)value.number : AMOUNT_LIMIT;
}

/* "SET Name value" and "COPY Old Name", or "set_Name = value" in the older syntax. */
static void note_set_attributes(struct condor_pool *pool, const char *rules, bool is_list)
{
    char *copy = condor_lower(xstrdup(rules)), *cursor = copy;
    int ahead = 0;
    for (char *word; (word = text_next_word(&cursor, WORD_BREAKS));) {
        const char *older = strstr(word, "set_");
        if (is_list || ahead == 1 || older)
            intern_add(&pool->site_attributes,
                       older ? older + strlen("set_") : word + (*word == '+'));
        ahead = text_listed(word, WORDS("set", "evalset", "default")) ? 1
                : text_listed(word, WORDS("copy", "rename"))          ? 2
                                                                      : (ahead == 2);
    }
    free(copy);
}

static void study_transforms(struct condor_pool *pool)
{
    const struct condor_knobs *knobs = &pool->schedd_knobs;
    char *cursor = arena_strdup(&pool->arena, condor_knob(knobs, "JOB_TRANSFORM_NAMES"));
    for (const char *name; (name = text_next_word(&cursor, WORD_BREAKS));) {
        note_set_attributes(pool, condor_knob(knobs, "JOB_TRANSFORM_%s", name), false);
        cluster_note_policy(pool->cluster, POLICY_UNJUDGED,
                            "JOB_TRANSFORM_%s rewrites new jobs: if it changes their requests, "
                            "set job_memory or job_gpus",
                            name);
    }
    note_set_attributes(pool, condor_knob(knobs, "SUBMIT_ATTRS"), true);
    for (size_t i = 0; i < pool->ce_knobs.names.count; i++)
        if (text_starts_with(pool->ce_knobs.names.items[i].text, "job_router_"))
            note_set_attributes(pool, buffer_text(&pool->ce_knobs.values[i]), false);
}

/* A size with its unit, such as "2 GB", or an expression. 0 if it gives none. */
static int64_t default_request(const struct condor_knobs *knobs, const char *name, int64_t unit)
{
    const char *text = condor_knob(knobs, "%s", name);
    size_t digits = strspn(text, "0123456789.");
    char *size = xasprintf("%.*s%s", (int)digits, text, text + digits + strspn(text + digits, " "));
    int64_t bytes;
    bool has_unit = size[digits] && parse_size(size, &bytes);
    free(size);
    return has_unit ? min64(divide_up(bytes, unit), AMOUNT_LIMIT) : condor_number(text, 0);
}

void condor_study_knobs(struct condor_pool *pool)
{
    const struct condor_knobs *knobs = &pool->schedd_knobs;
    int64_t memory_mb = default_request(knobs, "JOB_DEFAULT_REQUESTMEMORY", 1 << 20);
    pool->default_memory_mb = pool->settings->ce.host ? CE_JOB_MB
                              : memory_mb > 0         ? memory_mb
                                                      : SMALL_JOB_MB;
    pool->default_disk_kb = max64(default_request(knobs, "JOB_DEFAULT_REQUESTDISK", 1 << 10), 1);
    study_transforms(pool);
    for (const char *const *name = WORDS("SYSTEM_PERIODIC_HOLD", "SYSTEM_PERIODIC_REMOVE"); *name;
         name++)
        if (*condor_knob(knobs, "%s", *name) &&
            strcasecmp(condor_knob(knobs, "%s", *name), "false") != 0)
            cluster_note_policy(pool->cluster, POLICY_UNJUDGED,
                                "%s may end jobs: if it limits their wall time, set MaxWallTime",
                                *name);
}

bool condor_site_sets(const struct condor_pool *pool, const char *attribute)
{
    char name[NAME_LIMIT];
    if (pool->site_attributes.count == 0)
        return false;
    snprintf(name, sizeof name, "%s", attribute);
    return intern_find(&pool->site_attributes, condor_lower(name)) != NOT_FOUND;
}

bool condor_site_assigns_groups(const struct condor_pool *pool)
{
    return condor_site_sets(pool, "AccountingGroup") || condor_site_sets(pool, "AcctGroup");
}

void condor_knobs_free(struct condor_knobs *knobs)
{
    for (size_t i = 0; i < knobs->names.count; i++)
        buffer_free(&knobs->values[i]);
    free(knobs->values);
    intern_free(&knobs->names);
}
