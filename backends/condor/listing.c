/* condor_q prints a job's values raw, tabs and newlines too, and the job's owner writes them. A
 * ClassAd function around each would guard it, but condor_q parses an expression anew for each job,
 * which doubles its time. So its formats do the guarding: numbers pass %d, texts are cut, and a row
 * starts with more blanks than a text has room for. */
#include "backends/condor/listing.h"

#include <stdio.h>

#include "base/text.h"

#define TEXT_ROOM 250
#define ROW_START "%270d"
#define ROW_END "end"

/* Each gives a label and its format. A column that has no value of its kind is left out with its
 * label. %V quotes a text. */
#define NUMBER(label) label "=", "\\t" label "=%d"
#define NAME(label) label "=", "\\t" label "=%s"
#define TEXT(label) label "=", "\\t" label "=%." TEXT_OF(TEXT_ROOM) "V"

/* One whose jobs will be held counts as held. */
#define FACTORY_MODE                                                                               \
    "JobFactoryPaused =?= 0 ? (JobFactorySubmitOnHoldCode ?: 0) > 0 : JobFactoryPaused"

static const struct column {
    enum {
        OF_BOTH,
        OF_JOBS,
        OF_FACTORIES
    } of;
    const char *label, *format, *expression;
} columns[FIELD_COUNT] = {
    [CLUSTER] = {OF_BOTH, "", ROW_START, "ClusterId"},
    [PROC] = {OF_JOBS, NUMBER("proc"), "ProcId"},
    [STATUS] = {OF_JOBS, NUMBER("status"), "JobStatus"},
    [UNIVERSE] = {OF_JOBS, NUMBER("universe"), "JobUniverse"},
    [OWNER] = {OF_BOTH, NAME("user"), "Owner"},
    [SUBMITTED] = {OF_BOTH, NUMBER("submitted"), "QDate"},
    [SERVER_TIME] = {OF_JOBS, NUMBER("now"), "ServerTime"},
    [STARTED] = {OF_JOBS, NUMBER("started"), "JobCurrentStartDate"},
    [PROVISIONED_CPUS] = {OF_JOBS, NUMBER("provisioned"), "CpusProvisioned"},
    [PROCS] = {OF_FACTORIES, NUMBER("procs"), "TotalSubmitProcs"},
    [NEXT_PROC] = {OF_FACTORIES, NUMBER("made"), "JobMaterializeNextProcId"},
    [CPUS] = {OF_BOTH, NUMBER("cores"), "RequestCpus"},
    [HOSTS] = {OF_JOBS, NUMBER("hosts"), "MaxHosts"},
    [DEFERRAL] = {OF_JOBS, NUMBER("deferral"), "DeferralTime"},
    [MEMORY] = {OF_BOTH, NUMBER("memory"), "RequestMemory"},
    [DISK] = {OF_BOTH, NUMBER("disk"), "RequestDisk"},
    [GPUS] = {OF_BOTH, NUMBER("gpus"), "RequestGpus"},
    [WHOLE_NODE] = {OF_BOTH, NUMBER("whole_node"), "WantWholeNode"},
    [PAUSED] = {OF_FACTORIES, NUMBER("paused"), FACTORY_MODE},
    [WALLTIME] = {OF_BOTH, NUMBER("walltime"), "MaxRuntime"},
    [PRIORITY] = {OF_BOTH, NUMBER("priority"), "JobPrio"},
    [HOLD_CODE] = {OF_BOTH, NUMBER("hold_code"), "HoldReasonCode"},
    [VO] = {OF_BOTH, TEXT("label"), CONDOR_CREDENTIAL},
    [GROUP] = {OF_BOTH, TEXT("group"), "AccountingGroup"},
    [LIMITS] = {OF_BOTH, TEXT("limits"), "ConcurrencyLimits"},
    [ROUTED_TO] = {OF_JOBS, TEXT("routed_to"), "RoutedToJobId"},
    [ROUTED_FROM] = {OF_JOBS, TEXT("routed_from"), "RoutedFromJobId"},
    [FORWARDED] = {OF_JOBS, TEXT("forwarded"),
                   "JobUniverse =?= 9 ? GlobalJobId : SubmitterGlobalJobId"},
};

#define OLD_TEXT(value) "regexps(\"^[-./=0-9A-Z_a-z]{1,200}\\z\", " value ", \"\\0\")"
#define PLAIN_GROUP                                                                                \
    "ifThenElse(regexp(\"^[-.0-9A-Z_a-z]+\\z\", AcctGroup) =?= true, toLower(AcctGroup), \"-\")"

/* The columns of release 1, in their order. */
static const enum job_field old_fields[] = {
    CLUSTER,          PROC,     STATUS,    UNIVERSE, OWNER, SUBMITTED, SERVER_TIME, STARTED,
    PROVISIONED_CPUS, PROCS,    NEXT_PROC, CPUS,     HOSTS, DEFERRAL,  GROUP,       VO,
    WALLTIME,         PRIORITY, HOLD_CODE,
};

enum extra {
    EXTRA_VO = 1,
    EXTRA_WALLTIME = 2,
    EXTRA_DETAILS = 4,
    EXTRA_ALL = 7,
};

static bool has_column(const struct condor_listing *listing, enum job_field field, unsigned extras)
{
    if (field == VO)
        return extras & EXTRA_VO;
    if (field == WALLTIME)
        return extras & EXTRA_WALLTIME;
    if (field == PRIORITY || field == HOLD_CODE)
        return extras & EXTRA_DETAILS;
    return columns[field].of != (listing->kind == FACTORIES ? OF_JOBS : OF_FACTORIES);
}

static const char *expression_of(const struct condor_listing *listing, enum job_field field)
{
    const struct condor_settings *settings = listing->pool->settings;
    const char *vo = settings->vo_attribute;
    bool at_ce = listing->kind == CE_JOBS;
    if (field == CPUS && at_ce)
        return "xcount ?: RequestCpus"; /* as a route will set it */
    if (field == WALLTIME && settings->walltime_attribute)
        return settings->walltime_attribute;
    if (field != VO || !vo)
        return columns[field].expression;
    /* A route puts orig_ before the names that the CE's schedd has set. */
    return at_ce && text_starts_with(vo, "orig_") ? vo + strlen("orig_") : vo;
}

static const char *as_integer(const struct condor_listing *listing, const char *expression)
{
    char text[400];
    snprintf(text, sizeof text, "int(%.200s)", expression);
    return arena_strdup(&listing->pool->arena, text);
}

static const char *old_expression_of(const struct condor_listing *listing, enum job_field field)
{
    const char *expression = expression_of(listing, field);
    bool plain = listing->form == PLAIN;
    char text[400];
    if (field == CLUSTER || field == PROC || field == OWNER || field == SERVER_TIME ||
        (plain && (field == STATUS || field == UNIVERSE || field == SUBMITTED)))
        return expression;
    if (field == GROUP)
        return plain ? PLAIN_GROUP : "toLower(" OLD_TEXT("AcctGroup") ")";
    if (field != VO)
        return as_integer(listing, expression);
    snprintf(text, sizeof text, OLD_TEXT("%.200s"),
             listing->pool->settings->vo_attribute ? expression : CONDOR_PROXY_VO);
    return arena_strdup(&listing->pool->arena, text);
}

static const char **add_words(const char **end, const char *const *words)
{
    while (*words)
        *end++ = *words++;
    return end;
}

static const char **add_columns(struct condor_listing *listing, const char **end, unsigned extras)
{
    for (enum job_field field = 0; field < FIELD_COUNT; field++)
        if (has_column(listing, field, extras)) {
            listing->fields[listing->column_count++] = field;
            const char *expression = expression_of(listing, field);
            if (field == WALLTIME || (field == CPUS && listing->kind == CE_JOBS))
                expression = as_integer(listing, expression); /* people put quotes around these */
            end = add_words(end, WORDS("-format", columns[field].format, expression));
        }
    return add_words(end, WORDS("-format", "\\t" ROW_END "\\n", "ClusterId"));
}

static const char **add_old_columns(struct condor_listing *listing, const char **end,
                                    unsigned extras)
{
    *end++ = "-af:t";
    for (size_t i = 0; i < COUNT_OF(old_fields); i++)
        if (has_column(listing, old_fields[i], extras)) {
            listing->fields[listing->column_count++] = old_fields[i];
            *end++ = old_expression_of(listing, old_fields[i]);
        }
    return end;
}

static bool spell(struct condor_listing *listing, enum listing_form form, unsigned extras)
{
    const struct condor_ce *ce = &listing->pool->settings->ce;
    const char **end = listing->argv;
    *end++ = "condor_q";
    if (listing->kind == CE_JOBS)
        end = add_words(end, WORDS("-pool", ce->collector, "-name", ce->host));
    else if (listing->global)
        *end++ = "-global";
    *end++ = "-allusers";
    if (listing->kind == FACTORIES)
        *end++ = "-factory";
    listing->form = form;
    listing->column_count = 0;
    end =
        form == CURRENT ? add_columns(listing, end, extras) : add_old_columns(listing, end, extras);
    *end = NULL;
    return runner_can_answer(listing->pool->query->runner, listing->argv);
}

/* VOs that are defined by accounts alone need no further column. */
static unsigned wanted_extras(const struct condor_pool *pool)
{
    const struct query *query = pool->query;
    bool by_label = pool->settings->vo_attribute != NULL;
    for (size_t i = 0; i < query->config->vo_count; i++)
        by_label |= query->config->vos[i].fqans || query->config->vos[i].issuers;
    return (by_label && query->wants & WANT_VO_LABELS ? EXTRA_VO : 0) |
           (pool->settings->walltime_attribute ? EXTRA_WALLTIME : 0) |
           (query->wants & WANT_DETAILS ? EXTRA_DETAILS : 0);
}

bool condor_choose_listing(struct condor_listing *listing)
{
    unsigned wanted = wanted_extras(listing->pool);
    for (enum listing_form form = 0; form < FORM_COUNT; form++)
        for (unsigned flips = 0; flips <= EXTRA_ALL; flips++)
            if (spell(listing, form, wanted ^ flips))
                return true;
    return spell(listing, CURRENT, wanted); /* for the error message to name */
}

/* What is between the quotes; "" if it is no text, was cut, or is not plain. A quote within a text
 * has a backslash before it, and may end its line. */
static const char *unquote(struct condor_listing *listing, char *value)
{
    char *end = value + (*value == '"');
    while (*end >= ' ' && *end <= '~' && *end != '"')
        end++;
    if (*value == '"' && text_equal(end, "\"") && end[-1] != '\\') {
        *end = '\0';
        return value + 1;
    }
    listing->after_odd_text |= !text_equal(value, "undefined");
    return "";
}

/* The value of the next field, and `row` moves past it; or NULL if it has another label. */
static char *take_field(char **row, const char *label)
{
    return *row && text_starts_with(*row, label) ? strsep(row, "\t") + strlen(label) : NULL;
}

static int split_row(struct condor_listing *listing, char *row, const char **field,
                     struct error *err)
{
    listing->after_odd_text = false;
    listing->rows.count++;
    for (size_t i = 0; i < listing->column_count; i++) {
        enum job_field each = listing->fields[i];
        char *value = take_field(&row, columns[each].label);
        if (value)
            field[each] = each >= FIRST_TEXT ? unquote(listing, value) : value;
    }
    if (listing->after_odd_text || (row && text_equal(row, ROW_END)))
        return 1;
    return row ? fail(err, "unexpected field '%.40s'", row)
               : fail(err, "the row of job %.40s is cut short", field[CLUSTER]);
}

static int split_old_row(struct condor_listing *listing, char *line, const char **field,
                         struct error *err)
{
    char *text[FIELD_COUNT];
    int result = condor_split_row(&listing->rows, line, text, listing->column_count, err);
    for (size_t i = 0; result > 0 && i < listing->column_count; i++)
        field[listing->fields[i]] = condor_text(text[i]);
    return result;
}

int condor_split_job(struct condor_listing *listing, char *line, const char *field[FIELD_COUNT],
                     struct error *err)
{
    for (size_t i = 0; i < FIELD_COUNT; i++)
        field[i] = "";
    if (listing->form != CURRENT)
        return split_old_row(listing, line, field, err);
    size_t blanks = strspn(line, " ");
    if (blanks > TEXT_ROOM)
        return split_row(listing, line + blanks, field, err);
    return listing->after_odd_text ? 0 : condor_skip_banner(&listing->rows, line, err);
}
