/* Reads bqueues: status, slot limits and totals from -w, and the rest of a queue from -l. */
#include <math.h>

#include "backends/lsf/site.h"
#include "base/number.h"
#include "base/text.h"

enum column {
    NAME,
    STATUS,
    MAX_SLOTS,
    PENDING,
    RUNNING,
    SUSPENDED,
    PRIORITY, /* from here on they may be absent */
    USER_SLOTS,
    HOST_SLOTS,
    ALL_SLOTS,
    PENDING_JOBS,
    COLUMN_COUNT,
};

static const char *const headings[] = {"QUEUE_NAME", "STATUS", "MAX",  "PEND",  "RUN",   "SUSP",
                                       "PRIO",       "JL/U",   "JL/H", "NJOBS", "PJOBS", NULL};

static uint32_t queue_named(struct lsf_site *site, const char *name)
{
    uint32_t index = cluster_queue(site->cluster, name);
    if (index == site->queue_count)
        *APPEND(site->queues, site->queue_count) = (struct lsf_queue){
            .alone = cluster_single_queue_set(site->cluster, name),
            .host_slots = UNLIMITED,
            .slots_per_cpu = NAN,
            .most_memory_mb = UNKNOWN,
        };
    return index;
}

static enum queue_status status_of(const struct lsf_site *site, const char *text)
{
    if (!text_matches(text,
                      WORDS("Open:Active*", "Open:Inact*", "Closed:Active*", "Closed:Inact*"))) {
        warnings_add(site->query->warnings, "bqueues: the unknown status '%.40s' counts as Closed",
                     text);
        return STATUS_CLOSED;
    }
    return queue_status_of(text_starts_with(text, "Open:"), strstr(text, ":Active") != NULL);
}

static int read_totals(const char *const *cell, struct lsf_totals *totals, struct error *err)
{
    int64_t of[COLUMN_COUNT];
    static const enum column counts[] = {PENDING, RUNNING, SUSPENDED, ALL_SLOTS, PENDING_JOBS};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (lsf_cell_count(cell[counts[i]], headings[counts[i]], &of[counts[i]], err) < 0)
            return -1;
    /* NJOBS has the reserved slots too. */
    *totals = (struct lsf_totals){of[PENDING] + of[RUNNING] + of[SUSPENDED],
                                  max64(of[RUNNING] + of[SUSPENDED], of[ALL_SLOTS] - of[PENDING]),
                                  of[PENDING_JOBS]};
    return 0;
}

/* LSF limits slots, and so jobs too, as each takes at least one. */
static void add_slot_limit(struct cluster *cluster, struct limit limit)
{
    limit.resource = RESOURCE_CORES;
    limit.counts_suspended = true;
    cluster_add_limit(cluster, &limit);
    limit.resource = RESOURCE_JOBS;
    limit.use_is_given = false;
    cluster_add_limit(cluster, &limit);
}

struct table_reader {
    struct lsf_site *site;
    struct lsf_table table;
    bool *changed;
};

static int read_row(void *context, char *line, struct error *err)
{
    struct table_reader *reader = context;
    struct lsf_site *site = reader->site;
    const char *cell[COLUMN_COUNT];
    int result = lsf_table_read(&reader->table, line, cell, err);
    if (result <= 0)
        return result;
    uint32_t index = queue_named(site, cell[NAME]);
    struct lsf_queue *item = &site->queues[index];
    struct queue *queue = &site->cluster->queues[index];

    int64_t slots, user_slots;
    if (lsf_cell_limit(cell[MAX_SLOTS], "MAX", &slots, err) < 0 ||
        lsf_cell_limit(cell[USER_SLOTS], "JL/U", &user_slots, err) < 0 ||
        lsf_cell_limit(cell[HOST_SLOTS], "JL/H", &item->host_slots, err) < 0 ||
        read_totals(cell, &item->totals, err) < 0)
        return -1;
    item->in_table = true;
    queue->listed = !text_equal(queue->name, LSF_LOST_AND_FOUND);
    queue->status = status_of(site, cell[STATUS]);
    if (!parse_count(cell[PRIORITY], INT32_MAX, &queue->priority))
        queue->priority = UNKNOWN;
    add_slot_limit(site->cluster, (struct limit){.most = slots,
                                                 .queues = item->alone,
                                                 .use_is_given = true,
                                                 .used = item->totals.started_slots,
                                                 .source = "QJOB_LIMIT"});
    if (user_slots != UNLIMITED)
        add_slot_limit(site->cluster, (struct limit){.most = user_slots,
                                                     .queues = item->alone,
                                                     .holder = HOLDER_USER,
                                                     .source = "UJOB_LIMIT"});
    return 0;
}

static int lower_totals(void *context, char *line, struct error *err)
{
    struct table_reader *reader = context;
    const char *cell[COLUMN_COUNT];
    struct lsf_totals later;
    int result = lsf_table_read(&reader->table, line, cell, err);
    if (result <= 0)
        return result;
    if (read_totals(cell, &later, err) < 0)
        return -1;
    uint32_t index = cluster_find_queue(reader->site->cluster, cell[NAME]);
    if (index < reader->site->queue_count) {
        struct lsf_totals *totals = &reader->site->queues[index].totals;
        *reader->changed |= memcmp(totals, &later, sizeof later) != 0;
        totals->slots = min64(totals->slots, later.slots);
        totals->pending_jobs = min64(totals->pending_jobs, later.pending_jobs);
    }
    return 0;
}

static int end_table(void *context, struct error *err)
{
    return lsf_table_end(&((struct table_reader *)context)->table, err);
}

struct command lsf_queue_table_command(struct lsf_site *site)
{
    static const char *const argv[] = {"bqueues", "-w", NULL};
    struct table_reader *reader = arena_alloc(&site->arena, sizeof *reader);
    *reader =
        (struct table_reader){.site = site, .table = {.headings = headings, .required = PRIORITY}};
    return (struct command){
        .argv = argv, .on_line = read_row, .on_end = end_table, .context = reader};
}

struct command lsf_queue_recount_command(struct lsf_site *site, bool *changed)
{
    struct command command = lsf_queue_table_command(site);
    ((struct table_reader *)command.context)->changed = changed;
    command.on_line = lower_totals;
    return command;
}

/* The record of bqueues -l that is being read. */
struct record {
    struct lsf_site *site;
    uint32_t index; /* or NOT_FOUND, before the first */
    enum part {
        IN_LIMITS,
        IN_STATISTICS,
        IN_THRESHOLDS,
        IN_SHARES,
        IN_REST,
    } part;
    struct lsf_table statistics;
    bool in_defaults;
    struct lsf_headings headings;
    int64_t defaults[LSF_LIMIT_COUNT], maxima[LSF_LIMIT_COUNT];
    const char *indices[LSF_WORDS_MAX]; /* the header of the thresholds */
    size_t index_count;
};

static void begin_record(struct record *record, const char *name)
{
    static const char *const statistics[] = {"PRIO", "JL/P", NULL};
    *record = (struct record){.site = record->site,
                              .index = queue_named(record->site, name),
                              .statistics = {.headings = statistics, .required = 1}};
    for (size_t i = 0; i < LSF_LIMIT_COUNT; i++)
        record->defaults[i] = record->maxima[i] = UNLIMITED;
    record->maxima[LSF_LEAST_SLOTS] = record->maxima[LSF_DEFAULT_SLOTS] = 1;
}

/* A job that asks for no limit gets the maximum, if no default is set. */
static void end_limits(const struct record *record)
{
    struct cluster *cluster = record->site->cluster;
    struct lsf_queue *item = &record->site->queues[record->index];
    struct queue *queue = &cluster->queues[record->index];
    const int64_t *maxima = record->maxima, *defaults = record->defaults;
    queue->max_walltime_s = maxima[LSF_RUN_SECONDS];
    queue->default_walltime_s = min64(defaults[LSF_RUN_SECONDS], maxima[LSF_RUN_SECONDS]);
    queue->max_cputime_s = maxima[LSF_CPU_SECONDS];
    queue->default_cputime_s = min64(defaults[LSF_CPU_SECONDS], maxima[LSF_CPU_SECONDS]);
    queue->default_job.need.of[RESOURCE_CORES] =
        min64(max64(maxima[LSF_DEFAULT_SLOTS], 1), CORES_LIMIT);
    item->most_memory_mb = maxima[LSF_MEMORY_MB];

    struct limit limit = {LIMIT_PER_JOB, RESOURCE_CORES, maxima[LSF_JOB_SLOTS], item->alone,
                          .source = record->site->is_lava ? "PROCLIMIT" : "TASKLIMIT"};
    cluster_add_limit(cluster, &limit);
    limit.kind = LIMIT_LEAST;
    limit.most = maxima[LSF_LEAST_SLOTS];
    if (limit.most > 1)
        cluster_add_limit(cluster, &limit);
}

/* Tables of a header, a row loadSched and a row loadStop. */
static void read_thresholds(struct record *record, char *line)
{
    struct lsf_site *site = record->site;
    struct lsf_queue *item = &site->queues[record->index];
    char *words[LSF_WORDS_MAX];
    size_t count = lsf_split(line, words);
    if (count == 0 || text_equal(words[0], "loadStop"))
        return;
    if (!text_equal(words[0], "loadSched")) {
        for (record->index_count = 0; record->index_count < count; record->index_count++)
            record->indices[record->index_count] =
                arena_strdup(&site->arena, words[record->index_count]);
        return;
    }
    for (size_t i = 1; i < count && i <= record->index_count; i++) {
        struct lsf_amount threshold = {.value = lsf_parse_amount(words[i])};
        if (!isnan(threshold.value) &&
            (threshold.index = lsf_index(site, record->indices[i - 1], true)) != NOT_FOUND)
            *APPEND(item->thresholds, item->threshold_count) = threshold;
    }
}

/* USER/GROUP SHARES PRIORITY ... */
static void read_share(struct record *record, char *line)
{
    struct lsf_queue *item = &record->site->queues[record->index];
    char *words[LSF_WORDS_MAX];
    double priority;
    if (lsf_split(line, words) >= 3 && parse_real(words[2], &priority))
        *APPEND(item->shares, item->share_count) = (struct lsf_share){
            arena_strndup(&record->site->arena, words[0], strcspn(words[0], "/")), priority};
}

static void note_unjudged(const struct record *record, const char *rule)
{
    struct cluster *cluster = record->site->cluster;
    cluster_note_policy(cluster, POLICY_UNJUDGED, "queue %.200s: %s",
                        cluster->queues[record->index].name, rule);
}

static void read_policies(const struct record *record, const char *words)
{
    struct lsf_queue *item = &record->site->queues[record->index];
    item->has_fair_share = strstr(words, "FAIRS") != NULL; /* volclava prints FAIRSAHRE */
    item->ignores_deadline = strstr(words, "IGNORE_DEADLINE") != NULL;
    if (strstr(words, "ONLY_INTERACTIVE"))
        cluster_add_limit(record->site->cluster, &(struct limit){.kind = LIMIT_ACCESS,
                                                                 .queues = item->alone,
                                                                 .source = "INTERACTIVE = ONLY"});
    if (strstr(words, "BACKFILL"))
        note_unjudged(record, "BACKFILL into reserved slots");
}

/* KEYWORD: VALUE, at the margin. */
static void read_setting(struct record *record, const char *key, const char *value)
{
    struct lsf_site *site = record->site;
    struct lsf_queue *item = &site->queues[record->index];
    if (text_ends_with(key, " LIMITS")) {
        record->in_defaults = *key == 'D';
        return;
    }
    if (record->part != IN_LIMITS)
        record->part = text_equal(key, "SHARE_INFO_FOR") ? IN_SHARES : IN_REST;
    if (text_equal(key, "HOSTS") && !item->hosts) { /* it follows all limits */
        item->hosts = arena_strdup(&site->arena, value);
        record->part = IN_REST;
        end_limits(record);
    } else if (text_equal(key, "USERS")) {
        item->users = arena_strdup(&site->arena, value);
    } else if (text_starts_with(key, "RUN_WINDOW")) {
        item->run_window = arena_strdup(&site->arena, value);
    } else if (text_equal(key, "SCHEDULING POLICIES")) {
        read_policies(record, value);
    } else if (text_equal(key, "RES_REQ")) {
        item->requirement = lsf_parse_requirement(site, value);
        if (item->requirement.unjudged)
            note_unjudged(record, "a RES_REQ with alternatives or several parts");
    } else if (text_equal(key, "PREEMPTION") && strstr(value, "PREEMPTIVE")) {
        note_unjudged(record, "slots that its jobs get by PREEMPTION");
    } else if (text_listed(key, WORDS("SLOT_SHARE", "SLOT_POOL", "SEND_JOBS_TO", "GPU_REQ"))) {
        note_unjudged(record, key);
    }
}

/* A description is free text, but indented: keywords count only at the start of a line. */
static int read_detail(void *context, char *line, struct error *err)
{
    struct record *record = context;
    if (text_starts_with(line, "QUEUE: "))
        begin_record(record, text_trim(line + strlen("QUEUE: ")));
    if (record->index == NOT_FOUND || text_starts_with(line, "QUEUE:"))
        return 0;
    char *colon = *line >= 'A' && *line <= 'Z' ? strchr(line, ':') : NULL;
    if (colon) {
        *colon = '\0';
        read_setting(record, text_trim(line), text_trim(colon + 1));
    } else if (text_starts_with(line, "PARAMETERS/STATISTICS")) {
        record->part = IN_STATISTICS;
    } else if (text_starts_with(line, "SCHEDULING PARAMETERS")) {
        record->part = IN_THRESHOLDS;
    } else if (text_starts_with(line, "Interval for a host") && !strstr(line, " is 0 ")) {
        note_unjudged(record, "JOB_ACCEPT_INTERVAL, by which free slots fill slowly");
    } else if (record->part == IN_STATISTICS) { /* -w rounds JL/P */
        const char *cell[2];
        int result = lsf_table_read(&record->statistics, line, cell, err);
        if (result > 0)
            record->site->queues[record->index].slots_per_cpu = lsf_parse_amount(cell[1]);
        record->part = result > 0 ? IN_LIMITS : IN_STATISTICS;
        return result < 0 ? -1 : 0;
    } else if (record->part == IN_THRESHOLDS) {
        read_thresholds(record, line);
    } else if (record->part == IN_SHARES) {
        read_share(record, line);
    } else if (record->part == IN_LIMITS) {
        int64_t *values = record->in_defaults ? record->defaults : record->maxima;
        return lsf_read_limits(&record->headings, line, values, err) < 0 ? -1 : 0;
    }
    return 0;
}

struct command lsf_queue_details_command(struct lsf_site *site)
{
    static const char *const argv[] = {"bqueues", "-l", NULL};
    struct record *record = arena_alloc(&site->arena, sizeof *record);
    *record = (struct record){.site = site, .index = NOT_FOUND};
    return (struct command){.argv = argv, .on_line = read_detail, .context = record};
}

int lsf_check_queues(const struct lsf_site *site, struct error *err)
{
    for (size_t i = 0; i < site->queue_count; i++) {
        const char *name = site->cluster->queues[i].name;
        if (text_equal(name, LSF_LOST_AND_FOUND))
            continue;
        if (!site->queues[i].in_table)
            return fail(err, "bqueues -w lacks the queue '%.200s', which bqueues -l has", name);
        if (!site->queues[i].hosts)
            return fail(err, "bqueues -l lacks the queue '%.200s', or its HOSTS line", name);
    }
    return 0;
}
